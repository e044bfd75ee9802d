use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{SurvivalEstimate, label_key};

/// A range that holds a true value with the chance `level`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Interval {
    /// The lower end.
    pub low: f64,
    /// The upper end.
    pub high: f64,
    /// How often such a range holds the truth, such as 0.95.
    pub level: f64,
}

impl Interval {
    /// The level of intervals, unless the user gives another.
    pub const DEFAULT_LEVEL: f64 = 0.95;

    /// The range from `low` to `high`.
    pub fn new(low: f64, high: f64, level: f64) -> Self {
        Self { low, high, level }
    }

    /// The range that reaches `margin` to either side of `centre`.
    pub fn around(centre: f64, margin: f64, level: f64) -> Self {
        Self::new(centre - margin, centre + margin, level)
    }

    /// The range of a rising or falling `function` of the value.
    pub fn map(self, function: impl Fn(f64) -> f64) -> Self {
        let (a, b) = (function(self.low), function(self.high));
        Self::new(a.min(b), a.max(b), self.level)
    }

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

impl Estimate {
    /// The level of its intervals, if it has any.
    pub fn level(&self) -> Option<f64> {
        match self {
            Self::Class(it) => it.intervals.iter().flatten().next().map(|first| first.level).or(it.set_level),
            Self::Number(it) => Some(it.interval?.level),
            Self::Survival(it) => {
                Some(it.interval.or_else(|| it.steps.iter().find_map(|step| step.band))?.level)
            }
            Self::Abstained(_) => None,
        }
    }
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
    /// How often such a set holds the true class.
    pub set_level: Option<f64>,
}

impl ClassEstimate {
    /// Probabilities alone, one per class.
    pub fn new(classes: impl Into<Arc<[String]>>, probabilities: Vec<f64>) -> Self {
        Self {
            classes: classes.into(),
            probabilities,
            intervals: None,
            counts: None,
            set: None,
            set_level: None,
        }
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
