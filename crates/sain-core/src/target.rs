use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::{Column, Error, Field, Kind, Outcome, Result, Table, truth_of};

/// A target of more whole numbers than this is a number to predict, not a set of classes.
const MOST_INFERRED_CLASSES: usize = 10;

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
        /// How that column is written.
        #[serde(default)]
        coding: EventCoding,
    },
}

/// How the event column of a survival outcome is written.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum EventCoding {
    /// 1, true, yes or dead is the event, and its opposite is censoring.
    #[default]
    Flag,
    /// These values are the event, and all others are censoring.
    Values(Vec<String>),
    /// Each value is a competing cause, except one.
    Causes {
        /// The value that means censoring.
        censored: String,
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
        Self::Survival { time: time.into(), event: Some(event.into()), coding: EventCoding::Flag }
    }

    /// Follow-up times, with a column in which `values` are the event and all others are censoring.
    pub fn survival_when<S: Into<String>>(
        time: impl Into<String>,
        event: impl Into<String>,
        values: impl IntoIterator<Item = S>,
    ) -> Self {
        let coding = EventCoding::Values(values.into_iter().map(Into::into).collect());
        Self::Survival { time: time.into(), event: Some(event.into()), coding }
    }

    /// Follow-up times, with a column that names the cause of each event, and is `censored` where there was none.
    pub fn competing(time: impl Into<String>, cause: impl Into<String>, censored: impl ToString) -> Self {
        let coding = EventCoding::Causes { censored: censored.to_string() };
        Self::Survival { time: time.into(), event: Some(cause.into()), coding }
    }

    /// The names of the outcome's columns.
    pub fn columns(&self) -> Vec<&str> {
        match self {
            Self::Inferred(name) | Self::Classes(name) | Self::Numbers(name) => vec![name],
            Self::Survival { time, event, .. } => {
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
