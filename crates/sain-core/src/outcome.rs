use std::collections::HashSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Column, Error, Field, Kind, Labels, Result, Table, truth_of};

/// A target of more whole numbers than this is a number to predict, not a set of classes.
const MOST_INFERRED_CLASSES: usize = 10;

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

/// Which columns of a table hold the outcome.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Target {
    /// Classes or numbers, as the column's values suggest.
    Inferred(String),
    /// Classes.
    Classes(String),
    /// Numbers.
    Numbers(String),
    /// Times to an event.
    Survival {
        /// The column of follow-up times.
        time: String,
        /// The column that is 1 for an event and 0 for censoring. Without it, all are events.
        event: Option<String>,
    },
}

impl Target {
    /// Classes or numbers, as the column's values suggest.
    pub fn inferred(column: impl Into<String>) -> Self {
        Self::Inferred(column.into())
    }

    /// Classes.
    pub fn classes(column: impl Into<String>) -> Self {
        Self::Classes(column.into())
    }

    /// Numbers.
    pub fn numbers(column: impl Into<String>) -> Self {
        Self::Numbers(column.into())
    }

    /// Follow-up times, with a column that is 1 for an event and 0 for censoring.
    pub fn survival(time: impl Into<String>, event: impl Into<String>) -> Self {
        Self::Survival { time: time.into(), event: Some(event.into()) }
    }

    /// The names of the outcome's columns.
    pub fn columns(&self) -> Vec<&str> {
        match self {
            Self::Inferred(name) | Self::Classes(name) | Self::Numbers(name) => vec![name],
            Self::Survival { time, event } => {
                [Some(time), event.as_ref()].into_iter().flatten().map(|s| &**s).collect()
            }
        }
    }

    /// The same target with [`Self::Inferred`] settled by the values in `table`.
    pub fn resolved(&self, table: &Table) -> Result<Self> {
        let Self::Inferred(name) = self else { return Ok(self.clone()) };
        let Ok(numbers) = numbers_of(table.column(name)?) else { return Ok(Self::classes(name)) };
        let present = numbers.iter().filter(|number| !number.is_nan());
        let distinct: HashSet<u64> = present.clone().map(|number| (number + 0.0).to_bits()).collect();
        let is_coded =
            distinct.len() <= MOST_INFERRED_CLASSES && present.clone().all(|number| number.fract() == 0.0);
        let has_words = table
            .column(name)?
            .labels()
            .is_some_and(|labels| labels.levels().iter().any(|level| level.parse::<f64>().is_err()));
        Ok(if distinct.len() <= 2 || is_coded || has_words {
            Self::classes(name)
        } else {
            Self::numbers(name)
        })
    }

    /// The outcome of the rows that have one, and those rows.
    pub(crate) fn read(&self, table: &Table) -> Result<(Outcome, Vec<usize>)> {
        let columns: Vec<&Column> =
            self.columns().into_iter().map(|name| table.column(name)).collect::<Result<_>>()?;
        let rows: Vec<usize> =
            (0..table.len()).filter(|&row| !columns.iter().any(|c| c.is_missing(row))).collect();
        let pick = |numbers: Vec<f64>| rows.iter().map(|&row| numbers[row]).collect::<Vec<_>>();
        let outcome = match self {
            Self::Inferred(_) => return self.resolved(table)?.read(table),
            Self::Classes(_) => Outcome::Classes(columns[0].to_labels().select(&rows).sorted()),
            Self::Numbers(_) => Outcome::Numbers(pick(numbers_of(columns[0])?)),
            Self::Survival { .. } => {
                let times = numbers_of(columns[0])?;
                if let Some(row) = times.iter().position(|&time| time < 0.0) {
                    let error = Error::data(format!("the time {} is negative", times[row]), "mend the cell");
                    return Err(error.in_column(columns[0].name()).in_row(row));
                }
                let events =
                    columns.get(1).map_or(Ok(vec![true; rows.len()]), |column| events_of(column, &rows))?;
                Outcome::Survival { times: pick(times), events }
            }
        };
        Ok((outcome, rows))
    }
}

fn numbers_of(column: &Column) -> Result<Vec<f64>> {
    let column = column.with_field(Field::new(column.name(), Kind::Numeric))?;
    column.check()?;
    Ok(column.numbers().unwrap_or_default().into_owned())
}

fn events_of(column: &Column, rows: &[usize]) -> Result<Vec<bool>> {
    let labels = column.to_labels();
    let event = |&row: &usize| {
        let label = labels.get(row).unwrap_or_default();
        let fault = || {
            Error::data(format!("{label:?} is not an event flag"), "write 1 for an event and 0 for censoring")
        };
        truth_of(label).ok_or_else(|| fault().in_column(column.name()).in_row(row))
    };
    rows.iter().map(event).collect()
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
                Observed::Survival { time: *times.get(row)?, event: *events.get(row)? }
            }
        })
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

    /// Of two classes, the position of the one that reads as yes, true or 1, else of the rarer.
    pub fn positive_class(&self) -> Option<usize> {
        let Self::Classes(labels) = self else { return None };
        let [first, second] = labels.levels() else { return None };
        let counts = labels.counts();
        let by_truth = [first, second].iter().position(|level| truth_of(level) == Some(true));
        Some(by_truth.unwrap_or(usize::from(counts[1] <= counts[0])))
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
    },
}

impl fmt::Display for Observed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Class(label) => label.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::Survival { time, event: true } => write!(f, "event at {time}"),
            Self::Survival { time, event: false } => write!(f, "censored at {time}"),
        }
    }
}
