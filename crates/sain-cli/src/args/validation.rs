//! The flags that `evaluate` and `compare` share.

use clap::Args;
use sain::eval::Evaluator;
use sain::prelude::*;

use super::{Settings, at_least_one, share};
use crate::failure::{Result, refuse};

#[derive(Clone, Copy, PartialEq)]
enum FoldCount {
    Of(usize),
    LeaveOneOut,
}

fn fold_count(text: &str) -> std::result::Result<FoldCount, &'static str> {
    let count = text.parse().ok().filter(|&count| count >= 2).map(FoldCount::Of);
    count.or((text == "loo").then_some(FoldCount::LeaveOneOut)).ok_or("give 2 or more, or `loo`")
}

#[derive(Args)]
#[command(next_help_heading = "Validation")]
pub(crate) struct Validation {
    /// The number of stratified folds, or `loo` to leave one out [default: 10]
    #[arg(long, value_name = "N|loo", value_parser = fold_count)]
    folds: Option<FoldCount>,
    /// Test once, on this share of the records
    #[arg(long, value_name = "SHARE", conflicts_with = "folds", value_parser = share)]
    hold_out: Option<f64>,
    /// Split this many times, each with another shuffle
    #[arg(long, value_name = "N", value_parser = at_least_one)]
    repeats: Option<usize>,
    /// Split groups and copies at random; scores are then too high wherever rows are related
    #[arg(long)]
    random_folds: bool,
    /// The positive class [default: the one that reads as yes, true or 1, else the rarer]
    #[arg(long, value_name = "CLASS")]
    positive: Option<String>,
    /// Also score the records of each value of these columns, which may be ignored ones
    #[arg(long, visible_alias = "subgroup", value_name = "A,B", value_delimiter = ',')]
    pub(crate) subgroups: Vec<String>,
    /// The bootstrap resamples behind the intervals [default: 1000, fewer on large cohorts]
    #[arg(long, value_name = "N", value_parser = at_least_one)]
    resamples: Option<usize>,
}

impl Validation {
    /// Each flag that shapes the folds, and whether it was given.
    pub(crate) fn fold_flags(&self) -> [(&'static str, bool); 4] {
        [
            ("--folds", self.folds.is_some()),
            ("--hold-out", self.hold_out.is_some()),
            ("--repeats", self.repeats.is_some()),
            ("--random-folds", self.random_folds),
        ]
    }

    /// `tested` is the table that the scored records come from.
    pub(crate) fn evaluator(
        &self,
        settings: &Settings,
        task: Task,
        tested: &Table,
        seed: u64,
    ) -> Result<Evaluator> {
        let is_loo = self.folds == Some(FoldCount::LeaveOneOut);
        refuse([("--repeats", is_loo && self.repeats.is_some())], "does not apply to leave-one-out")?;
        let has_stray_class = self.positive.is_some() && task != Task::Classification;
        refuse([("--positive", has_stray_class)], &format!("does not apply to {task}"))?;
        let folds = match self.folds {
            Some(FoldCount::Of(count)) => Folds::k_fold(count),
            Some(FoldCount::LeaveOneOut) => Folds::leave_one_out(),
            None => self.hold_out.map_or_else(Folds::new, Folds::hold_out),
        };
        let folds = self.repeats.into_iter().fold(folds, Folds::repeats);
        let evaluator =
            Evaluator::new().folds(if self.random_folds { folds.ungrouped() } else { folds }).seed(seed);
        let evaluator = self.positive.iter().fold(evaluator, Evaluator::positive);
        let evaluator = self.resamples.into_iter().fold(evaluator, Evaluator::resamples);
        let evaluator = settings.level.into_iter().fold(evaluator, Evaluator::level);
        let evaluator = settings.horizon.into_iter().fold(evaluator, Evaluator::horizon);
        Ok(evaluator.subgroups(&self.subgroups).subgroup_source(tested))
    }
}
