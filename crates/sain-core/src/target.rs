use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::event::refuse_unnamed_event;
use crate::{
    Column, Error, ErrorKind, EventCoding, Field, Kind, Labels, Observed, Outcome, Result, Table, Task,
};

/// A target of more whole numbers than this is a number to predict, not a set of classes.
const MOST_INFERRED_CLASSES: usize = 10;
/// Fewer rows with no outcome than this show no pattern.
const FEWEST_DROPPED: usize = 3;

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

    /// The outcome as front ends name it, if they do: a `target` with its `task`, or a `time` with an `event` or a `cause`.
    ///
    /// `event` is `COL` or `COL=VALUE,…`. `cause` is `COL`, in which 0 is censoring, or `COL=VALUE`, which names another.
    ///
    /// ```
    /// use sain_core::Target;
    /// let named = Target::named(None, None, Some("days"), Some("status=2,3"), None)?;
    /// assert_eq!(named, Some(Target::survival_when("days", "status", ["2", "3"])));
    /// # Ok::<(), sain_core::Error>(())
    /// ```
    pub fn named(
        target: Option<&str>,
        task: Option<Task>,
        time: Option<&str>,
        event: Option<&str>,
        cause: Option<&str>,
    ) -> Result<Option<Self>> {
        Ok(Some(match (target, task, time, event, cause) {
            (None, None, None, None, None) => return Ok(None),
            (Some(column), None, None, None, None) => Self::inferred(column),
            (Some(column), Some(Task::Classification), None, None, None) => Self::classes(column),
            (Some(column), Some(Task::Regression), None, None, None) => Self::numbers(column),
            (None, None | Some(Task::Survival), Some(time), event, None) => match event
                .and_then(|it| it.split_once('='))
            {
                Some((column, values)) => Self::survival_when(time, column, values.split(',').map(str::trim)),
                None => Self::Survival {
                    time: time.into(),
                    event: event.map(Into::into),
                    coding: EventCoding::Flag,
                },
            },
            (None, None | Some(Task::Survival), Some(time), None, Some(cause)) => {
                let (column, censored) = cause.split_once('=').unwrap_or((cause, "0"));
                Self::competing(time, column, censored)
            }
            _ => {
                let remedy = "give a target, or else a time with either an event or a cause";
                return Err(Error::new(
                    ErrorKind::Parameter,
                    "the outcome's settings do not go together",
                    remedy,
                ));
            }
        }))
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

    /// What happened to each row, where that is known. Unlike [`Table::cohort`], this serves any few rows.
    ///
    /// ```
    /// use sain_core::{Column, Observed, Table, Target};
    /// let table = Table::new([Column::numeric("stay", [3.0, f64::NAN])])?;
    /// assert_eq!(Target::numbers("stay").observed(&table)?, [Some(Observed::Number(3.0)), None]);
    /// # Ok::<(), sain_core::Error>(())
    /// ```
    pub fn observed(&self, table: &Table) -> Result<Vec<Option<Observed>>> {
        let Known { rows, outcome, causes } = self.read(table)?;
        let mut observed = vec![None; table.len()];
        for (at, row) in rows.into_iter().enumerate() {
            observed[row] = outcome.observed(causes.as_ref(), at);
        }
        Ok(observed)
    }

    /// The outcome of the rows that have one.
    pub(crate) fn read(&self, table: &Table) -> Result<Known> {
        let columns: Vec<&Column> =
            self.columns().into_iter().map(|name| table.column(name)).collect::<Result<_>>()?;
        let rows: Vec<usize> =
            (0..table.len()).filter(|&row| !columns.iter().any(|c| c.is_missing(row))).collect();
        let pick = |numbers: Vec<f64>| rows.iter().map(|&row| numbers[row]).collect::<Vec<_>>();
        let (outcome, causes) = match self {
            Self::Inferred(_) => return self.resolved(table)?.read(table),
            Self::Classes(_) => (Outcome::Classes(columns[0].to_labels().select(&rows).sorted()), None),
            Self::Numbers(_) => (Outcome::Numbers(pick(numbers_of(columns[0])?)), None),
            Self::Survival { coding, .. } => {
                let (events, causes) = match columns.get(1) {
                    Some(column) => coding.read(column, &rows)?,
                    None => (vec![true; rows.len()], None),
                };
                (Outcome::Survival { times: pick(times_of(columns[0])?), events }, causes)
            }
        };
        Ok(Known { rows, outcome, causes })
    }

    /// Refuses a whole table from which this target would learn something that is not so.
    pub(crate) fn check(&self, table: &Table, known: &Known) -> Result<()> {
        let columns = self.columns();
        match self {
            Self::Survival { event: Some(event), coding, .. } => {
                coding.check(table.column(event)?)?;
                refuse_selective_times(table.column(columns[0])?, table.column(event)?)?;
            }
            Self::Survival { event: None, .. } => refuse_unnamed_event(table, columns[0])?,
            _ => {}
        }
        let is_one_sided = match &known.outcome {
            Outcome::Classes(labels) => labels.levels().len() == 1,
            Outcome::Survival { events, .. } => !events.is_empty() && !events.contains(&false),
            Outcome::Numbers(_) => false,
        };
        let dropped = table.len() - known.rows.len();
        if is_one_sided && dropped >= FEWEST_DROPPED && dropped * 10 >= table.len() {
            let problem = format!(
                "{dropped} of {} rows have no outcome and all the others have the same one, \
                 so an empty cell seems to mean that nothing happened",
                table.len()
            );
            let remedy = "fill in the outcome and any time of last contact, or remove those rows";
            return Err(Error::data(problem, remedy).in_column(columns[columns.len() - 1]));
        }
        Ok(())
    }
}

/// The rows that have an outcome, with that outcome.
pub(crate) struct Known {
    pub(crate) rows: Vec<usize>,
    pub(crate) outcome: Outcome,
    pub(crate) causes: Option<Labels>,
}

fn numbers_of(column: &Column) -> Result<Vec<f64>> {
    let column = column.with_field(Field::new(column.name(), Kind::Numeric))?;
    column.check()?;
    Ok(column.numbers().unwrap_or_default().into_owned())
}

fn times_of(column: &Column) -> Result<Vec<f64>> {
    if *column.kind() == Kind::Date {
        let remedy = "give the time from the start of each patient's follow-up, such as a count of days";
        return Err(Error::data("it holds dates, and not lengths of time", remedy).in_column(column.name()));
    }
    let times = numbers_of(column)?;
    match times.iter().position(|&time| time < 0.0) {
        Some(row) => {
            let error = Error::data(format!("the time {} is negative", times[row]), "mend the cell");
            Err(error.in_column(column.name()).in_row(row))
        }
        None => Ok(times),
    }
}

/// Leaving out the rows with no time would leave out most of those who lived, or of those who did not.
fn refuse_selective_times(time: &Column, event: &Column) -> Result<()> {
    let labels = event.to_labels();
    let (counts, mut timeless) = (labels.counts(), vec![0; labels.levels().len()]);
    for code in (0..time.len()).filter(|&row| time.is_missing(row)).filter_map(|row| labels.code(row)) {
        timeless[code] += 1;
    }
    let share_of_others = |code: usize| {
        let others = |all: &[usize]| (all.iter().sum::<usize>() - all[code]) as f64;
        others(&timeless) / others(&counts).max(1.0)
    };
    for (code, level) in labels.levels().iter().enumerate() {
        let share = timeless[code] as f64 / counts[code] as f64;
        if timeless[code] >= FEWEST_DROPPED && share > 0.5 && share > 1.5 * share_of_others(code) {
            let problem = format!(
                "it is empty in {} of the {} rows where {} is {level}, and leaving them out would skew every risk",
                timeless[code],
                counts[code],
                event.name()
            );
            let remedy = "give each row the time of its event or of its last contact";
            return Err(Error::data(problem, remedy).in_column(time.name()));
        }
    }
    Ok(())
}
