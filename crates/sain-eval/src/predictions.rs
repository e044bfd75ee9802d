//! An evaluation's own predictions, as a table to analyse elsewhere.

use sain_core::{Column, Observed, Result, Role, Table, Task};

use crate::subgroups::column_for;
use crate::{Case, Evaluation, Forecast};

impl Evaluation {
    /// The first columns of [`Self::predictions`].
    pub const PREDICTION_COLUMNS: [&str; 3] = ["record", "repeat", "fold"];

    /// A row for each of the [`cases`](Self::cases), by repeat and then in the cohort's order, under the record's id.
    ///
    /// After `record`, `repeat` and `fold` come the outcome and the prediction, and last the reason for
    /// an abstention. An abstention's prediction is the trivial guess that was scored in its place.
    ///
    /// | Outcome | Columns |
    /// |---|---|
    /// | Classes | `observed`, `predicted`, and `probability_C` for each class |
    /// | Numbers | `observed`, `predicted`, `low`, `high` |
    /// | Survival | `time`, `event`, `cause`; and by the horizon `risk`, `expected_time`, `incidence_C` for each cause |
    pub fn predictions(&self) -> Result<Table> {
        let mut cases = Vec::from_iter(&self.cases);
        cases.sort_by_key(|case| (case.repeat, case.row));
        let numbers = |name: &str, cell: &dyn Fn(&Case) -> Option<f64>| {
            Column::numeric(name, cases.iter().map(|case| cell(case).unwrap_or(f64::NAN)))
        };
        let words = |name: &str, cell: &dyn Fn(&Case) -> Option<String>| {
            Column::nominal(name, cases.iter().map(|case| cell(case).unwrap_or_default()))
        };
        let [record, repeat, fold] = Self::PREDICTION_COLUMNS;
        let mut columns = vec![
            words(record, &|case| Some(case.id.to_string())),
            numbers(repeat, &|case| Some(case.repeat as f64)),
            numbers(fold, &|case| Some(case.fold as f64)),
        ];
        match self.task {
            Task::Classification => {
                columns.push(words("observed", &|case| Some(case.observed.to_string())));
                columns.push(words("predicted", &|case| Some(self.label(case)?.0.to_owned())));
                for (at, class) in self.classes.iter().enumerate() {
                    columns.push(numbers(&format!("probability_{class}"), &|case| {
                        Some(case.forecast.probabilities()[at])
                    }));
                }
            }
            Task::Regression => {
                let interval = |case: &Case| {
                    if let Forecast::Number { interval, .. } = case.forecast { interval } else { None }
                };
                columns.extend([
                    numbers("observed", &|case| {
                        if let Observed::Number(it) = case.observed { Some(it) } else { None }
                    }),
                    numbers("predicted", &|case| Some(case.forecast.value())),
                    numbers("low", &|case| Some(interval(case)?.low)),
                    numbers("high", &|case| Some(interval(case)?.high)),
                ]);
            }
            Task::Survival => {
                let (last, end) = (self.times.len() - 1, |case: &Case| match case.observed.clone() {
                    Observed::Survival { time, event, cause } => Some((time, event, cause)),
                    _ => None,
                });
                columns.push(numbers("time", &|case| Some(end(case)?.0)));
                columns.push(numbers("event", &|case| Some(end(case)?.1.into())));
                columns.extend(self.causes.first().map(|_| words("cause", &|case| end(case)?.2)));
                columns.push(numbers("risk", &|case| Some(case.forecast.risk(None, last))));
                columns.push(numbers("expected_time", &|case| Some(case.forecast.value())));
                for (at, cause) in self.causes.iter().filter_map(|it| it.cause.as_ref()).enumerate() {
                    columns.push(numbers(&format!("incidence_{cause}"), &|case| {
                        Some(case.forecast.risk(Some(at), last))
                    }));
                }
            }
        }
        columns.push(words("abstained", &|case| case.abstained.clone()));
        Table::of_ids(cases.iter().map(|case| case.id)).with_columns(columns)
    }

    /// The same with the records' keys after `fold`, if `source`, the table that they came from, has a [key](Role::Key).
    pub fn predictions_with_keys(&self, source: &Table) -> Result<Table> {
        let table = self.predictions()?;
        let Some(key) = source.column_with_role(Role::Key) else { return Ok(table) };
        let mut columns = table.columns().to_vec();
        columns.insert(Self::PREDICTION_COLUMNS.len(), column_for(&table, source, key.name())?.into_owned());
        table.with_columns(columns)
    }
}
