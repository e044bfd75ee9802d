//! Predictions cut down to what scoring needs, on the classes or times of the whole cohort.

use sain_core::{Flag, Interval, Observed, RecordId};
use serde::Serialize;

/// One record's prediction by a model that did not see it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Case {
    /// The record.
    pub id: RecordId,
    /// Its row in the cohort.
    pub row: usize,
    /// The repeat, from 0.
    pub repeat: usize,
    /// The fold, counted from 0 across all repeats.
    pub fold: usize,
    /// What happened.
    pub observed: Observed,
    /// What was predicted; the trivial guess, where the model abstained.
    pub forecast: Forecast,
    /// Why the model abstained, if it did.
    pub abstained: Option<String>,
    /// What the model said to beware of.
    pub flags: Vec<Flag>,
}

/// What was predicted for a [`Case`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Forecast {
    /// Classes.
    Classes {
        /// A probability for each of [`Evaluation::classes`](crate::Evaluation::classes).
        probabilities: Vec<f64>,
        /// The positions of the classes in the conformal set, if there is one.
        set: Option<Vec<usize>>,
    },
    /// A number.
    Number {
        /// The prediction.
        value: f64,
        /// Its interval, if there is one.
        interval: Option<Interval>,
    },
    /// A survival curve.
    Survival {
        /// The area under the curve, up to the horizon.
        expected_time: f64,
        /// `P(T > t)` at each of [`Evaluation::times`](crate::Evaluation::times).
        beyond: Vec<f64>,
        /// For each of [`Evaluation::causes`](crate::Evaluation::causes), its incidence at those times.
        incidence: Vec<Vec<f64>>,
        /// The time that conformal prediction says the patient will reach without the event.
        event_free_until: Option<f64>,
    },
}

impl Forecast {
    /// By class, or by time.
    pub(crate) fn probabilities(&self) -> &[f64] {
        match self {
            Self::Classes { probabilities, .. } | Self::Survival { beyond: probabilities, .. } => {
                probabilities
            }
            Self::Number { .. } => &[],
        }
    }

    /// The number, the expected time, or the probability of the likeliest class.
    pub(crate) fn value(&self) -> f64 {
        match self {
            Self::Classes { probabilities, .. } => probabilities[self.likeliest()],
            Self::Number { value, .. } | Self::Survival { expected_time: value, .. } => *value,
        }
    }

    /// The chance of the event, or of one cause of it, by the time of one step.
    pub(crate) fn risk(&self, cause: Option<usize>, step: usize) -> f64 {
        match (self, cause) {
            (Self::Survival { incidence, .. }, Some(cause)) => incidence[cause][step],
            _ => 1.0 - self.probabilities()[step],
        }
    }

    /// The first of the likeliest classes, as in a prediction's label.
    pub(crate) fn likeliest(&self) -> usize {
        self.likeliest_but(None)
    }

    fn likeliest_but(&self, excluded: Option<usize>) -> usize {
        let probabilities = self.probabilities();
        let classes = (0..probabilities.len()).filter(|&class| Some(class) != excluded);
        classes
            .reduce(|best, class| if probabilities[class] > probabilities[best] { class } else { best })
            .unwrap_or(0)
    }

    /// The predicted class. With a threshold, it is the positive one exactly if that reaches the threshold.
    pub(crate) fn label(&self, positive: Option<usize>, threshold: Option<f64>) -> usize {
        match positive.zip(threshold) {
            Some((positive, threshold)) if self.probabilities()[positive] >= threshold => positive,
            Some(_) => self.likeliest_but(positive),
            None => self.likeliest(),
        }
    }
}
