use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;

use sain_core::{Interval, Task};
use serde::{Deserialize, Serialize};

/// A way to score predictions.
///
/// Precision, recall, specificity, F1 and AUC are those of the positive class. Where there is
/// none, they are averaged one against the rest over the classes present. For survival, a positive
/// record is one that has the event by the horizon, and no measure looks past that time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Measure {
    /// The share of records whose predicted class is the true one.
    Accuracy,
    /// The mean recall of the classes present.
    BalancedAccuracy,
    /// The share of positive predictions that are right.
    Precision,
    /// The share of positive records that are found; sensitivity.
    Recall,
    /// The share of negative records that are cleared.
    Specificity,
    /// The share of negative predictions that are right; the negative predictive value.
    Npv,
    /// The harmonic mean of precision and recall.
    F1,
    /// The area under the ROC curve, averaged over folds.
    Auc,
    /// Harrell's concordance of expected times with observed ones, averaged over folds. For one of
    /// several causes it is Wolbers' concordance of the incidence at the horizon.
    HarrellC,
    /// Uno's concordance up to the horizon, which corrects for censoring; averaged over folds.
    UnoC,
    /// The mean squared error of the probability. It is summed over classes where there are more
    /// than two. For survival it is taken at the horizon, and weighted for censoring.
    Brier,
    /// The censoring-weighted Brier score, averaged over time up to the horizon.
    IntegratedBrier,
    /// Minus the mean log of the true class's probability.
    LogLoss,
    /// The observed share of positive records over their mean predicted probability: 1 is ideal, and
    /// less means that the risks are too high.
    ObservedExpected,
    /// What would have to be added to every predicted log-odds, or number, to be right on average: 0 is ideal.
    CalibrationIntercept,
    /// The slope of outcomes on predicted log-odds, or numbers: 1 is ideal, and less means overconfident.
    CalibrationSlope,
    /// The integrated calibration index: the mean gap between a predicted probability and the
    /// smoothed share of positive records among those with about that probability.
    Ici,
    /// The mean absolute error.
    Mae,
    /// The root of the mean squared error.
    Rmse,
    /// The share of the outcome's variance that is explained.
    R2,
    /// The share of prediction intervals, or conformal sets, that hold the truth.
    Coverage,
    /// The mean length of those intervals, or the mean number of classes in those sets.
    Width,
    /// The share of records on which the model did not abstain.
    Answered,
}

impl Measure {
    /// The proper score that tuning and selection minimise unless told otherwise.
    pub fn default_for(task: Task) -> Self {
        match task {
            Task::Classification => Self::Brier,
            Task::Regression => Self::Rmse,
            Task::Survival => Self::IntegratedBrier,
        }
    }

    /// A number that falls as `value` gets better.
    ///
    /// ```
    /// use sain_eval::Measure;
    /// assert!(Measure::Auc.loss(0.9) < Measure::Auc.loss(0.8) && Measure::Mae.loss(1.0) < Measure::Mae.loss(2.0));
    /// ```
    pub fn loss(self, value: f64) -> f64 {
        match self {
            Self::Brier
            | Self::IntegratedBrier
            | Self::LogLoss
            | Self::Mae
            | Self::Rmse
            | Self::Width
            | Self::Ici => value,
            Self::CalibrationSlope => (value - 1.0).abs(),
            Self::CalibrationIntercept => value.abs(),
            Self::ObservedExpected => value.ln().abs(),
            _ => -value,
        }
    }

    /// The values that the measure can take. No interval leaves them.
    pub fn bounds(self) -> RangeInclusive<f64> {
        use Measure::*;
        match self {
            Accuracy | BalancedAccuracy | Precision | Recall | Specificity | Npv | F1 => 0.0..=1.0,
            Auc | HarrellC | UnoC | Coverage | Answered => 0.0..=1.0,
            Brier | IntegratedBrier => 0.0..=2.0,
            LogLoss | ObservedExpected | Ici | Mae | Rmse | Width => 0.0..=f64::INFINITY,
            R2 => f64::NEG_INFINITY..=1.0,
            CalibrationIntercept | CalibrationSlope => f64::NEG_INFINITY..=f64::INFINITY,
        }
    }
}

impl fmt::Display for Measure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Accuracy => "accuracy",
            Self::BalancedAccuracy => "balanced accuracy",
            Self::Precision => "precision",
            Self::Recall => "recall",
            Self::Specificity => "specificity",
            Self::Npv => "NPV",
            Self::F1 => "F1",
            Self::Auc => "AUC",
            Self::HarrellC => "Harrell's C",
            Self::UnoC => "Uno's C",
            Self::Brier => "Brier score",
            Self::IntegratedBrier => "integrated Brier",
            Self::LogLoss => "log loss",
            Self::CalibrationSlope => "calibration slope",
            Self::ObservedExpected => "observed / expected",
            Self::CalibrationIntercept => "calibration intercept",
            Self::Ici => "ICI",
            Self::Mae => "MAE",
            Self::Rmse => "RMSE",
            Self::R2 => "R²",
            Self::Coverage => "coverage",
            Self::Width => "width",
            Self::Answered => "answered",
        })
    }
}

/// A value with its interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Score {
    /// The value on the records as they are.
    pub value: f64,
    /// The interval's lower end.
    pub low: f64,
    /// The interval's upper end.
    pub high: f64,
    /// The interval's level.
    pub level: f64,
    /// What always guessing the class shares, the mean, or the overall survival curve would score.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trivial: Option<f64>,
}

impl Score {
    /// `value` with an interval, which is widened if need be to hold it.
    pub(crate) fn new(value: f64, Interval { low, high, level }: Interval) -> Self {
        Self { value, low: low.min(value), high: high.max(value), level, trivial: None }
    }

    /// The interval.
    pub fn interval(&self) -> Interval {
        Interval::new(self.low, self.high, self.level)
    }
}

impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{:.3} ({})", self.value, self.interval()))
    }
}

/// The score of each measure that has one, in the order of [`Measure`].
pub type Scores = BTreeMap<Measure, Score>;
