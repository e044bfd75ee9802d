//! The groups of flags that several commands share.

mod data;
mod distance;
mod method;
mod reading;
mod report;
mod validation;

use clap::builder::{PossibleValuesParser, TypedValueParser};

pub(crate) use self::data::{Data, Opened, Queries};
pub(crate) use self::distance::Distance;
pub(crate) use self::method::{Choice, Settings, method_name};
pub(crate) use self::reading::{Layout, Reading};
pub(crate) use self::report::{Report, command_line, stated_flags};
pub(crate) use self::validation::Validation;

/// A parser of a library's enum, from the word for each of its values.
pub(crate) fn one_of<T: Clone + Send + Sync + 'static>(
    choices: &'static [(&'static str, T)],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.iter().map(|(word, _)| *word)).try_map(|given| {
        choices
            .iter()
            .find(|(word, _)| *word == given)
            .map(|(_, value)| value.clone())
            .ok_or("unknown choice")
    })
}

pub(crate) fn at_least_one(text: &str) -> Result<usize, &'static str> {
    text.parse().ok().filter(|&count| count > 0).ok_or("give a whole number of 1 or more")
}

pub(crate) fn share(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|x| 0.0 < *x && *x < 1.0).ok_or("give a number between 0 and 1, such as 0.9")
}

pub(crate) fn not_negative(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|x: &f64| x.is_finite() && *x >= 0.0).ok_or("give a finite number of 0 or more")
}
