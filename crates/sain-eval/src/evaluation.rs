use std::fmt;

use sain_core::Task;
use serde::Serialize;

use crate::{Case, Curves, Folds, Measure, Score, Scores, Subgroup};

/// How an evaluation was run: enough to run it again.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Settings {
    /// The folds; `None` for an outside cohort.
    pub folds: Option<Folds>,
    /// The level of the intervals.
    pub level: f64,
    /// The number of bootstrap resamples behind them.
    pub resamples: usize,
    /// The seed of the resampling.
    pub seed: u64,
}

/// How well a method predicted records that it had not seen.
///
/// It displays as a table. It serialises without its [`cases`](Self::cases), which are patients' data.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Evaluation {
    /// The kind of outcome.
    pub task: Task,
    /// The number of different records that were tested.
    pub records: usize,
    /// Each measure that has a value. An abstention is scored as the trivial guess.
    pub metrics: Scores,
    /// The same over the answered cases alone, if the model abstained on some but not all.
    pub when_answered: Option<Scores>,
    /// The classes, in the order of the probabilities and the confusion matrix.
    pub classes: Vec<String>,
    /// The positive class.
    pub positive: Option<String>,
    /// The time at which survival scores stop.
    pub horizon: Option<f64>,
    /// The times at which survival curves were read. The last is the horizon.
    pub times: Vec<f64>,
    /// The confusion matrix, and the ROC, calibration and decision curves.
    pub curves: Curves,
    /// The scores of each subgroup that was asked for.
    pub subgroups: Vec<Subgroup>,
    /// How the evaluation was run.
    pub settings: Settings,
    /// What the reader should know, such as why a measure is withheld.
    pub notes: Vec<String>,
    /// Every out-of-fold prediction, fold by fold.
    #[serde(skip)]
    pub cases: Vec<Case>,
}

impl Evaluation {
    /// One measure's score, if it applies and has a value.
    pub fn score(&self, measure: Measure) -> Option<Score> {
        self.metrics.get(&measure).copied()
    }
}

fn write_scores(f: &mut fmt::Formatter<'_>, scores: &Scores) -> fmt::Result {
    for (measure, score) in scores {
        match (measure, score.trivial) {
            (Measure::Answered, _) if score.value == 1.0 => {}
            (_, Some(trivial)) => write!(f, "\n  {measure:<18} {score:<27} trivial guess {trivial:.3}")?,
            (_, None) => write!(f, "\n  {measure:<18} {score}")?,
        }
    }
    Ok(())
}

impl fmt::Display for Evaluation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let design = self.settings.folds.as_ref().map_or("an outside cohort".to_owned(), Folds::to_string);
        write!(
            f,
            "{} records, {design}, {}% intervals",
            self.records,
            (self.settings.level * 1e4).round() / 1e2
        )?;
        self.positive.iter().try_for_each(|class| write!(f, ", positive class {class}"))?;
        self.horizon
            .iter()
            .try_for_each(|horizon| write!(f, ", horizon {}", (horizon * 1e6).round() / 1e6))?;
        write_scores(f, &self.metrics)?;
        if let Some(scores) = &self.when_answered {
            f.write_str("\nwhen answered")?;
            write_scores(f, scores)?;
        }
        for Subgroup { column, value, records, metrics } in &self.subgroups {
            write!(f, "\n{column} {value}: {records} records")?;
            write_scores(f, metrics)?;
        }
        self.notes.iter().try_for_each(|note| write!(f, "\nnote: {note}"))
    }
}
