use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::label_key;

/// A range that holds an estimate's true value, at the 95% level unless the method was told otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Interval {
    /// The lower end.
    pub low: f64,
    /// The upper end.
    pub high: f64,
}

impl Interval {
    /// Whether `value` lies inside, ends included.
    pub fn contains(&self, value: f64) -> bool {
        (self.low..=self.high).contains(&value)
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3} to {:.3}", self.low, self.high)
    }
}

/// A model's answer for one query.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Estimate {
    /// The probability of each class.
    Class(ClassEstimate),
    /// A number.
    Number(NumberEstimate),
    /// A survival curve.
    Survival(SurvivalEstimate),
    /// No answer, and why.
    Abstained(String),
}

impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let interval = match self {
            Self::Class(classes) => {
                write!(
                    f,
                    "{}, probability {:.3}",
                    classes.label(),
                    classes.probabilities[classes.likeliest()]
                )?;
                classes.intervals.as_ref().map(|intervals| intervals[classes.likeliest()])
            }
            Self::Number(number) => write!(f, "{:.3}", number.value).map(|()| number.interval)?,
            Self::Survival(curve) => {
                write!(f, "expected time {:.3} within {}", curve.expected_time(), curve.horizon)?;
                curve.interval
            }
            Self::Abstained(reason) => return write!(f, "abstained: {reason}"),
        };
        interval.map_or(Ok(()), |interval| write!(f, " ({interval})"))
    }
}

/// The probability of each class.
///
/// ```
/// let estimate = sain_core::ClassEstimate::new(["no".to_owned(), "yes".to_owned()], vec![0.2, 0.8]);
/// assert_eq!((estimate.label(), estimate.probability("no")), ("yes", 0.2));
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClassEstimate {
    /// The classes of the training cohort, in its order.
    pub classes: Arc<[String]>,
    /// A probability per class. They sum to 1.
    pub probabilities: Vec<f64>,
    /// An interval for each probability.
    pub intervals: Option<Vec<Interval>>,
    /// The neighbours in each class. Records that share the k-th place count in part.
    pub counts: Option<Vec<f64>>,
    /// The classes of a conformal set, if one was asked for.
    pub set: Option<Vec<String>>,
}

impl ClassEstimate {
    /// Probabilities alone, one per class.
    pub fn new(classes: impl Into<Arc<[String]>>, probabilities: Vec<f64>) -> Self {
        Self { classes: classes.into(), probabilities, intervals: None, counts: None, set: None }
    }

    /// The position of the likeliest class; the first of them in a tie.
    pub fn likeliest(&self) -> usize {
        let better = |best: usize, class: usize| {
            if self.probabilities[class] > self.probabilities[best] { class } else { best }
        };
        (0..self.probabilities.len()).fold(0, better)
    }

    /// The likeliest class.
    pub fn label(&self) -> &str {
        self.classes.get(self.likeliest()).map_or("", String::as_str)
    }

    /// The probability of the class called `label`, which is 0 for one the model never saw.
    pub fn probability(&self, label: &str) -> f64 {
        let position = self.classes.iter().position(|class| label_key(class) == label_key(label));
        position.map_or(0.0, |position| self.probabilities[position])
    }

    /// Whether several classes share the highest probability.
    pub fn is_tied(&self) -> bool {
        let highest = self.probabilities.get(self.likeliest()).copied().unwrap_or(0.0);
        self.probabilities.iter().filter(|&&probability| highest - probability < 1e-12).count() > 1
    }
}

/// A predicted number.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NumberEstimate {
    /// The best single guess.
    pub value: f64,
    /// Where a new patient's own value should fall.
    pub interval: Option<Interval>,
}

/// One drop of a survival curve.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SurvivalStep {
    /// When the curve drops.
    pub time: f64,
    /// `P(T > time)`.
    pub probability: f64,
    /// The band around that probability.
    pub band: Option<Interval>,
    /// The records still followed just before `time`.
    pub at_risk: f64,
}

/// A survival curve, which starts at 1 and drops at each step.
///
/// ```
/// use sain_core::{SurvivalEstimate, SurvivalStep};
/// let step = |time, probability| SurvivalStep { time, probability, band: None, at_risk: 2.0 };
/// let curve = SurvivalEstimate::new(vec![step(10.0, 0.5), step(30.0, 0.0)], 30.0);
/// assert_eq!((curve.at_least(10.0), curve.beyond(10.0), curve.expected_time()), (1.0, 0.5, 20.0));
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SurvivalEstimate {
    /// The drops, by rising time.
    pub steps: Vec<SurvivalStep>,
    /// The time that the mean is restricted to, the same for all of a model's queries.
    pub horizon: f64,
    /// An interval for the restricted mean.
    pub interval: Option<Interval>,
    /// The time after which the curve follows the whole repository's hazard, not the neighbours'.
    pub borrowed_after: Option<f64>,
}

impl SurvivalEstimate {
    /// A curve of these steps, with its mean restricted to `horizon`.
    pub fn new(steps: Vec<SurvivalStep>, horizon: f64) -> Self {
        Self { steps, horizon, interval: None, borrowed_after: None }
    }

    /// The last step before `time`, which holds `P(T ≥ time)` and its band.
    pub fn step_before(&self, time: f64) -> Option<&SurvivalStep> {
        self.steps[..self.steps.partition_point(|step| step.time < time)].last()
    }

    /// `P(T ≥ time)`.
    pub fn at_least(&self, time: f64) -> f64 {
        self.step_before(time).map_or(1.0, |step| step.probability)
    }

    /// `P(T > time)`.
    pub fn beyond(&self, time: f64) -> f64 {
        self.at_least(time.next_up())
    }

    /// `P(T = time)`.
    pub fn mass_at(&self, time: f64) -> f64 {
        self.at_least(time) - self.beyond(time)
    }

    /// `P(T ≤ time)`: the risk of the event within `time`.
    pub fn risk_within(&self, time: f64) -> f64 {
        1.0 - self.beyond(time)
    }

    /// The first time at which the curve is at or below one half, if it gets there.
    pub fn median(&self) -> Option<f64> {
        self.steps.iter().find(|step| step.probability <= 0.5 + 1e-12).map(|step| step.time)
    }

    /// The life expectancy: the area under the curve up to the horizon.
    pub fn expected_time(&self) -> f64 {
        let (mut area, mut since, mut level) = (0.0, 0.0, 1.0);
        for step in self.steps.iter().take_while(|step| step.time < self.horizon) {
            area += level * (step.time - since);
            (since, level) = (step.time, step.probability);
        }
        area + level * (self.horizon - since)
    }
}
