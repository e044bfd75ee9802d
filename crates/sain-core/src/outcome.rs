use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Error, Labels, Result, positive_by_name};

/// The kind of outcome to predict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Task {
    /// One of several classes.
    Classification,
    /// A number.
    Regression,
    /// The time to an event, which may be censored.
    Survival,
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Classification => "classification",
            Self::Regression => "regression",
            Self::Survival => "survival",
        })
    }
}

/// What happened to each record of a [`Cohort`](crate::Cohort). None is missing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    /// Classes. A cohort's levels are sorted, and each has at least one row.
    Classes(Labels),
    /// Numbers.
    Numbers(Vec<f64>),
    /// Follow-up times.
    Survival {
        /// When follow-up ended.
        times: Vec<f64>,
        /// Whether it ended in the event, not in censoring.
        events: Vec<bool>,
    },
}

impl Outcome {
    /// The kind of outcome.
    pub fn task(&self) -> Task {
        match self {
            Self::Classes(_) => Task::Classification,
            Self::Numbers(_) => Task::Regression,
            Self::Survival { .. } => Task::Survival,
        }
    }

    /// The number of records.
    pub fn len(&self) -> usize {
        match self {
            Self::Classes(labels) => labels.len(),
            Self::Numbers(numbers) | Self::Survival { times: numbers, .. } => numbers.len(),
        }
    }

    /// Whether there are no records.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// One record's outcome.
    pub fn get(&self, row: usize) -> Option<Observed> {
        Some(match self {
            Self::Classes(labels) => Observed::Class(labels.get(row)?.to_owned()),
            Self::Numbers(numbers) => Observed::Number(*numbers.get(row)?),
            Self::Survival { times, events } => {
                Observed::Survival { time: *times.get(row)?, event: *events.get(row)?, cause: None }
            }
        })
    }

    pub(crate) fn observed(&self, causes: Option<&Labels>, row: usize) -> Option<Observed> {
        let mut observed = self.get(row)?;
        if let (Observed::Survival { cause, .. }, Some(causes)) = (&mut observed, causes) {
            *cause = causes.get(row).map(str::to_owned);
        }
        Some(observed)
    }

    /// The given rows. Classes that none of them has are dropped, so match classes by label, not position.
    ///
    /// # Panics
    /// If a row is past the end.
    pub fn select(&self, rows: &[usize]) -> Self {
        fn pick<T: Copy>(all: &[T], rows: &[usize]) -> Vec<T> {
            rows.iter().map(|&row| all[row]).collect()
        }
        match self {
            Self::Classes(labels) => Self::Classes(labels.select(rows)),
            Self::Numbers(numbers) => Self::Numbers(pick(numbers, rows)),
            Self::Survival { times, events } => {
                Self::Survival { times: pick(times, rows), events: pick(events, rows) }
            }
        }
    }

    /// Of two classes, the position of the one whose [name](positive_by_name) is a finding, else of the rarer.
    pub fn positive_class(&self) -> Option<usize> {
        let Self::Classes(labels) = self else { return None };
        let [first, second] = labels.counts()[..] else { return None };
        Some(positive_by_name(labels.levels()).unwrap_or(usize::from(second <= first)))
    }

    /// Refuses gaps and impossible values, and sorts the classes.
    pub(crate) fn checked(self) -> Result<Self> {
        let fault = match &self {
            Self::Classes(labels) => labels.iter().position(|label| label.is_none()),
            Self::Numbers(numbers) => numbers.iter().position(|number| !number.is_finite()),
            Self::Survival { times, events } => (0..times.len().max(events.len())).find(|&row| {
                row >= events.len() || !times.get(row).is_some_and(|t| t.is_finite() && *t >= 0.0)
            }),
        };
        match (fault, self) {
            (Some(row), _) => {
                Err(Error::data("the outcome is missing or impossible", "mend or drop the row").in_row(row))
            }
            (None, Self::Classes(labels)) => {
                Ok(Self::Classes(labels.select(&Vec::from_iter(0..labels.len())).sorted()))
            }
            (None, outcome) => Ok(outcome),
        }
    }
}

/// What happened to one record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Observed {
    /// Its class.
    Class(String),
    /// Its number.
    Number(f64),
    /// Its follow-up.
    Survival {
        /// When follow-up ended.
        time: f64,
        /// Whether it ended in the event.
        event: bool,
        /// The event's cause, where causes compete.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        cause: Option<String>,
    },
}

impl fmt::Display for Observed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Class(label) => label.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::Survival { time, cause: Some(cause), .. } => write!(f, "cause {cause} at {time}"),
            Self::Survival { time, event: true, .. } => write!(f, "event at {time}"),
            Self::Survival { time, event: false, .. } => write!(f, "censored at {time}"),
        }
    }
}
