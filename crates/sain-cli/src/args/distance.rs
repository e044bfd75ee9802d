//! The flags that shape the distance between records.

use clap::Args;
use sain::prelude::*;

use super::{not_negative, one_of};

const RULES: [(&str, MissingRule); 3] =
    [("worst", MissingRule::Worst), ("skip", MissingRule::Skip), ("expected", MissingRule::Expected)];
const SCALES: [(&str, Scale); 3] =
    [("range", Scale::Range), ("rank", Scale::Rank), ("robust", Scale::Robust)];

#[derive(Args, Clone, Default, PartialEq)]
#[command(next_help_heading = "Distance")]
pub(crate) struct Distance {
    /// What a missing cell adds to a distance
    #[arg(long, value_name = "RULE", value_parser = one_of(&RULES))]
    missing: Option<MissingRule>,
    /// How numbers are brought into [0, 1]
    #[arg(long, value_parser = one_of(&SCALES))]
    scale: Option<Scale>,
    /// Relative weights of criteria; the others have 1
    #[arg(long, value_name = "COL=W,…", value_delimiter = ',', value_parser = named_weight)]
    pub(crate) weights: Vec<(String, f64)>,
}

fn named_weight(text: &str) -> std::result::Result<(String, f64), &'static str> {
    let (name, weight) = text.rsplit_once('=').ok_or("write a column and its weight, such as age=2")?;
    Ok((name.to_owned(), not_negative(weight)?))
}

impl Distance {
    /// Each flag, and whether it was given.
    pub(crate) fn flags(&self) -> [(&'static str, bool); 3] {
        [
            ("--missing", self.missing.is_some()),
            ("--scale", self.scale.is_some()),
            ("--weights", !self.weights.is_empty()),
        ]
    }

    /// `metric`, changed as far as the flags say.
    pub(crate) fn over(&self, metric: Metric) -> Metric {
        let metric = self.missing.into_iter().fold(metric, Metric::missing);
        self.scale.into_iter().fold(metric, Metric::scale).weights(self.weights.clone())
    }
}
