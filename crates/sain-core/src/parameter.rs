//! A method's parameters, declared once. Flags, keywords, range checks and the reference all come from here.

use std::fmt;
use std::ops::{Bound, RangeBounds, RangeInclusive};

use serde::{Deserialize, Serialize};

use crate::{DEFAULT_SEED, Error, Progress, Result};

/// A method or step whose settings can be listed, and set by name.
///
/// ```
/// use sain_core::{Configurable, Parameter, Run};
///
/// struct Vote {
///     k: usize,
/// }
///
/// impl Configurable for Vote {
///     fn parameters() -> Vec<Parameter<Self>> {
///         vec![Parameter::count("k", "The number of neighbours", 1..=100, |it: &Self| it.k, |_, k| Self { k })]
///     }
///
///     fn for_run(self, _run: &Run) -> Self {
///         self
///     }
/// }
///
/// assert_eq!(Vote::parameters()[0].set(Vote { k: 5 }, &21.into())?.k, 21);
/// assert!(Vote { k: 0 }.check_parameters().is_err());
/// # Ok::<(), sain_core::Error>(())
/// ```
pub trait Configurable: Sized + 'static {
    /// The parameters, in the order in which they are applied. Their defaults are those of a new builder.
    fn parameters() -> Vec<Parameter<Self>>;

    /// Takes from `run` whatever the method has a use for.
    fn for_run(self, run: &Run) -> Self;

    /// Refuses a parameter that lies outside its declared range. `fit` calls this first.
    fn check_parameters(&self) -> Result<()> {
        for parameter in Self::parameters() {
            if let Some(value) = parameter.get(self) {
                parameter.accepts.read(parameter.name, &value)?;
            }
        }
        Ok(())
    }
}

/// What every method and step of a pipeline is given alike.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Run {
    /// The seed of everything random.
    pub seed: u64,
    /// Hears of the steps of fitting.
    pub progress: Progress,
    /// The most neighbours that an answer lists, or `None` if only the estimates are wanted.
    pub listed: Option<usize>,
}

impl Default for Run {
    fn default() -> Self {
        Self { seed: DEFAULT_SEED, progress: Progress::default(), listed: Some(100) }
    }
}

/// The value of a parameter. Text is read as whatever the parameter takes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum ParameterValue {
    /// On or off.
    Switch(bool),
    /// A whole number.
    Count(usize),
    /// A number.
    Number(f64),
    /// One of a few words.
    Word(String),
    /// Whole numbers.
    Counts(Vec<usize>),
}

impl fmt::Display for ParameterValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Switch(is_on) => is_on.fmt(f),
            Self::Count(count) => count.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::Word(word) => word.fmt(f),
            Self::Counts(counts) if counts.is_empty() => f.write_str("0"),
            Self::Counts(counts) => Vec::from_iter(counts.iter().map(usize::to_string)).join(",").fmt(f),
        }
    }
}

macro_rules! parameter_values_from {
    ($($source:ty => $convert:expr;)*) => {$(
        impl From<$source> for ParameterValue {
            fn from(source: $source) -> Self {
                ($convert)(source)
            }
        }
    )*};
}

parameter_values_from! {
    bool => Self::Switch;
    usize => Self::Count;
    i32 => |count| usize::try_from(count).map_or(Self::Number(f64::from(count)), Self::Count);
    f64 => Self::Number;
    String => Self::Word;
    &str => |word: &str| Self::Word(word.to_owned());
    Vec<usize> => Self::Counts;
}

/// The values that a parameter takes.
#[derive(Clone, Debug, PartialEq)]
pub enum Accepts {
    /// On or off.
    Switch,
    /// A whole number in this range.
    Count(RangeInclusive<usize>),
    /// A finite number between these bounds.
    Number(Bound<f64>, Bound<f64>),
    /// One of these words.
    Word(Vec<&'static str>),
    /// Whole numbers, each in this range.
    Counts(RangeInclusive<usize>),
}

impl Accepts {
    /// `value` in the form that the parameter `name` takes, or an error that says what it takes.
    pub fn read(&self, name: &str, value: &ParameterValue) -> Result<ParameterValue> {
        // Numbers print and parse without loss, so text serves as the common form.
        let text = value.to_string();
        let count = |text: &str, range: &RangeInclusive<usize>| {
            text.trim().parse().ok().filter(|n| range.contains(n))
        };
        let read = match self {
            Self::Switch => text.parse().ok().map(ParameterValue::Switch),
            Self::Count(range) => count(&text, range).map(ParameterValue::Count),
            Self::Number(low, high) => {
                let number = text.trim().parse().ok();
                number
                    .filter(|x: &f64| x.is_finite() && (*low, *high).contains(x))
                    .map(ParameterValue::Number)
            }
            Self::Word(words) => words.contains(&text.as_str()).then(|| text.as_str().into()),
            Self::Counts(_) if text == "0" => Some(ParameterValue::Counts(Vec::new())),
            Self::Counts(range) => {
                text.split(',').map(|it| count(it, range)).collect::<Option<_>>().map(ParameterValue::Counts)
            }
        };
        read.ok_or_else(|| Error::parameter(name, text, self.to_string()))
    }
}

impl fmt::Display for Accepts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let span = |range: &RangeInclusive<usize>| match *range.end() {
            usize::MAX => format!("of {} or more", range.start()),
            end => format!("from {} to {end}", range.start()),
        };
        let end = |bound: &Bound<f64>, closed: &str, open: &str| match bound {
            Bound::Included(end) => Some(format!("{closed} {end}")),
            Bound::Excluded(end) => Some(format!("{open} {end}")),
            Bound::Unbounded => None,
        };
        match self {
            Self::Switch => f.write_str("true or false"),
            Self::Count(range) => write!(f, "a whole number {}", span(range)),
            Self::Number(low, high) => {
                let ends = [end(low, "at least", "above"), end(high, "at most", "below")];
                write!(f, "a finite number, {}", Vec::from_iter(ends.into_iter().flatten()).join(" and "))
            }
            Self::Word(words) => write!(f, "one of {}", words.join(", ")),
            Self::Counts(range) => write!(f, "whole numbers {}, or 0 for none", span(range)),
        }
    }
}

type Getter<L> = Box<dyn Fn(&L) -> Option<ParameterValue>>;
type Setter<L> = Box<dyn Fn(L, ParameterValue) -> L>;

/// One parameter of the builder `L`. Its getter gives `None` where the method chooses the value itself.
pub struct Parameter<L> {
    /// Its name, in lower case with hyphens. Methods that share a name share its meaning.
    pub name: &'static str,
    /// One line that says what it does.
    pub help: &'static str,
    /// The values that it takes.
    pub accepts: Accepts,
    get: Getter<L>,
    set: Setter<L>,
}

/// A constructor for the parameters that hold one variant of [`ParameterValue`].
macro_rules! constructor {
    ($(#[$doc:meta])* $name:ident($($range:ident: $range_type:ty)?) -> $variant:ident($value:ty), $accepts:expr) => {
        $(#[$doc])*
        pub fn $name<V: Into<Option<$value>> + 'static>(
            name: &'static str,
            help: &'static str,
            $($range: $range_type,)?
            get: fn(&L) -> V,
            set: fn(L, $value) -> L,
        ) -> Self {
            let get = Box::new(move |it: &L| get(it).into().map(ParameterValue::$variant));
            let set = Box::new(move |it, value| match value {
                ParameterValue::$variant(value) => set(it, value),
                _ => it,
            });
            Self { name, help, accepts: $accepts, get, set }
        }
    };
}

impl<L: 'static> Parameter<L> {
    constructor! {
        /// A parameter that is on or off.
        switch() -> Switch(bool), Accepts::Switch
    }
    constructor! {
        /// A whole number in `range`.
        count(range: RangeInclusive<usize>) -> Count(usize), Accepts::Count(range)
    }
    constructor! {
        /// A finite number in `range`.
        number(range: impl RangeBounds<f64>) -> Number(f64),
        Accepts::Number(range.start_bound().cloned(), range.end_bound().cloned())
    }
    constructor! {
        /// A list of whole numbers, each in `range`.
        counts(range: RangeInclusive<usize>) -> Counts(Vec<usize>), Accepts::Counts(range)
    }

    /// A finite number above 0.
    pub fn positive<V: Into<Option<f64>> + 'static>(
        name: &'static str,
        help: &'static str,
        get: fn(&L) -> V,
        set: fn(L, f64) -> L,
    ) -> Self {
        Self::number(name, help, (Bound::Excluded(0.0), Bound::Unbounded), get, set)
    }

    /// `level`: how often the method's intervals hold the truth.
    pub fn level(get: fn(&L) -> f64, set: fn(L, f64) -> L) -> Self {
        let range = (Bound::Excluded(0.0), Bound::Excluded(1.0));
        Self::number("level", "The level of intervals and conformal sets", range, get, set)
    }

    /// `horizon`: the time that expected survival is restricted to.
    pub fn horizon(get: fn(&L) -> Option<f64>, set: fn(L, f64) -> L) -> Self {
        Self::positive("horizon", "The time that expected survival is restricted to", get, set)
    }

    /// One of a few `choices`, each under its word.
    pub fn word<T: Copy + PartialEq, V: Into<Option<T>> + 'static>(
        name: &'static str,
        help: &'static str,
        choices: &'static [(&'static str, T)],
        get: fn(&L) -> V,
        set: fn(L, T) -> L,
    ) -> Self {
        let get = Box::new(move |it: &L| {
            let chosen = get(it).into()?;
            choices.iter().find(|(_, choice)| *choice == chosen).map(|&(word, _)| word.into())
        });
        let set = Box::new(move |it, value| match choices.iter().find(|(word, _)| value == (*word).into()) {
            Some(&(_, choice)) => set(it, choice),
            None => it,
        });
        Self { name, help, accepts: Accepts::Word(choices.iter().map(|(word, _)| *word).collect()), get, set }
    }

    /// The same parameter of a builder that holds an `L` as one of its parts.
    pub fn within<W: 'static>(self, part: fn(&W) -> &L, replace: fn(W, L) -> W) -> Parameter<W>
    where
        L: Clone,
    {
        let Self { name, help, accepts, get, set } = self;
        let set = Box::new(move |whole: W, value| {
            let changed = set(part(&whole).clone(), value);
            replace(whole, changed)
        });
        Parameter { name, help, accepts, get: Box::new(move |whole| get(part(whole))), set }
    }

    /// Its value in `builder`, unless the method chooses it.
    pub fn get(&self, builder: &L) -> Option<ParameterValue> {
        (self.get)(builder)
    }

    /// `builder` with this value, which is checked first.
    pub fn set(&self, builder: L, value: &ParameterValue) -> Result<L> {
        Ok((self.set)(builder, self.accepts.read(self.name, value)?))
    }
}
