use std::fmt;

use sain_core::{Choice, Task};
use serde::Serialize;

use crate::scoring::Scored;
use crate::{Case, Curves, Folds, Forecast, MeanRisk, Measure, Outside, Score, Scores, Subgroup};

/// Which records a model was fitted on, and which it was tested on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Design {
    /// Parts of one cohort, drawn at random.
    Folds,
    /// Two parts of one cohort, divided by a column.
    Split {
        /// The column.
        column: String,
        /// The first value that is tested, or the only one.
        value: String,
        /// Whether the column has an order, as a date has and a site has not.
        is_ordered: bool,
    },
    /// Fitted on one cohort, and tested on another.
    Outside,
    /// A model that was fitted earlier, tested on an outside cohort.
    SavedModel,
}

/// What tuning and selection chose from one fold's training records.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct FoldChoices {
    /// The repeat, from 0.
    pub repeat: usize,
    /// The fold, counted from 0 across all repeats.
    pub fold: usize,
    /// The choices, from the outermost step inwards.
    pub choices: Vec<Choice>,
}

/// How an evaluation was run: enough to run it again.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Settings {
    /// Which records were tested.
    pub design: Design,
    /// The folds, if that is the design.
    pub folds: Option<Folds>,
    /// The risk from which a record was called positive, if not by its likeliest class.
    pub threshold: Option<f64>,
    /// The level of the intervals.
    pub level: f64,
    /// The number of bootstrap resamples behind them.
    pub resamples: usize,
    /// The seed of the resampling.
    pub seed: u64,
}

/// The design, in a few words.
impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.design, &self.folds) {
            (_, Some(folds)) => folds.fmt(f),
            (Design::Split { column, value, is_ordered: true }, _) => {
                write!(f, "tested from {column} {value} on")
            }
            (Design::Split { column, value, .. }, _) => write!(f, "tested on {column} {value}"),
            _ => f.write_str("an outside cohort"),
        }
    }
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
    /// The number of patients that they belong to. Copies of a record count as one.
    pub patients: usize,
    /// Each measure that has a value. An abstention is scored as the trivial guess.
    pub metrics: Scores,
    /// The same over the answered cases alone, if the model abstained on some but not all.
    pub when_answered: Option<Scores>,
    /// The mean predicted and observed risk of the positive class, or of the event by the horizon.
    pub mean_risk: Option<MeanRisk>,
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
    /// The competing cause that is scored, in one of another evaluation's [`causes`](Self::causes).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// Where causes compete, each one's scores, curves and subgroups. Those above are of the first event of any cause.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub causes: Vec<Evaluation>,
    /// How the tested cohort stands to the training one, unless they were folds.
    pub outside: Option<Outside>,
    /// What each fold's tuning and selection chose, where they chose anything.
    pub choices: Vec<FoldChoices>,
    /// How the evaluation was run.
    pub settings: Settings,
    /// What the reader should know, such as why a measure is withheld.
    pub notes: Vec<String>,
    /// Every out-of-fold prediction, fold by fold.
    #[serde(skip)]
    pub cases: Vec<Case>,
    #[serde(skip)]
    pub(crate) scored: Scored,
}

impl Evaluation {
    /// One measure's score, if it applies and has a value.
    pub fn score(&self, measure: Measure) -> Option<Score> {
        self.metrics.get(&measure).copied()
    }

    /// The class that one of the [`cases`](Self::cases) was given, under the threshold if there is one, and its probability.
    pub fn label(&self, case: &Case) -> Option<(&str, f64)> {
        let Forecast::Classes { probabilities, .. } = &case.forecast else { return None };
        let positive = self
            .positive
            .as_ref()
            .and_then(|positive| self.classes.iter().position(|class| class == positive));
        let label = case.forecast.label(positive, self.settings.threshold);
        Some((self.classes.get(label)?, probabilities[label]))
    }

    /// Each distinct choice with the number of folds that made it: name by name, the commonest first.
    pub fn choice_counts(&self) -> Vec<(&Choice, usize)> {
        let mut all = Vec::from_iter(self.choices.iter().flat_map(|fold| &fold.choices));
        all.sort_by_key(|choice| (&choice.name, &choice.value));
        let mut counts = Vec::from_iter(all.chunk_by(|a, b| a == b).map(|same| (same[0], same.len())));
        counts.sort_by_key(|&(choice, count)| (&choice.name, std::cmp::Reverse(count)));
        counts
    }

    /// Who was scored and how, in one line.
    pub fn summary(&self) -> String {
        let plural = if self.records == 1 { "" } else { "s" };
        let mut line = format!("{} record{plural}", self.records);
        if self.patients < self.records {
            line += &format!(" of {} patients", self.patients);
        }
        line += &format!(", {}, {}% intervals", self.settings, (self.settings.level * 1e6).round() / 1e4);
        line.extend(self.positive.iter().map(|class| format!(", positive class {class}")));
        line.extend(
            self.horizon.map(|horizon| format!(", scored up to time {}", (horizon * 1e6).round() / 1e6)),
        );
        line.extend(self.settings.threshold.map(|threshold| format!(", threshold {threshold}")));
        line
    }
}

fn write_scores(f: &mut fmt::Formatter<'_>, scores: &Scores) -> fmt::Result {
    for (measure, score) in scores {
        match (measure, score.trivial) {
            (Measure::Answered, _) if score.value == 1.0 => {}
            (_, Some(trivial)) => write!(f, "\n  {measure:<21} {score:<27} trivial guess {trivial:.3}")?,
            (_, None) => write!(f, "\n  {measure:<21} {score}")?,
        }
    }
    Ok(())
}

impl fmt::Display for Evaluation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.cause {
            Some(cause) => write!(f, "cause {cause}")?,
            None => f.write_str(&self.summary())?,
        }
        write_scores(f, &self.metrics)?;
        self.mean_risk.iter().try_for_each(|risk| write!(f, "\n  {risk}"))?;
        if let Some(scores) = &self.when_answered {
            f.write_str("\nwhen answered")?;
            write_scores(f, scores)?;
        }
        for Subgroup { column, value, records, metrics, .. } in &self.subgroups {
            write!(f, "\n{column} {value}: {records} records")?;
            write_scores(f, metrics)?;
        }
        self.causes.iter().try_for_each(|cause| write!(f, "\n{cause}"))?;
        self.outside.iter().try_for_each(|outside| write!(f, "\n{outside}"))?;
        for (Choice { name, value }, folds) in self.choice_counts() {
            write!(f, "\nchosen in {folds} of {} fits: {name} {value}", self.choices.len())?;
        }
        self.notes.iter().try_for_each(|note| write!(f, "\nnote: {note}"))
    }
}
