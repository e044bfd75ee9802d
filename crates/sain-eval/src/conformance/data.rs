//! Made-up patients whose outcome follows one hidden severity.

use rand::RngExt;
use sain_core::{Cohort, Column, DEFAULT_SEED, Labels, Outcome, RecordId, Result, Table, Task};

pub(super) struct Patients {
    /// From 0 to 1. `marker` and `dose` show it with a little noise, and `age` and `ward` do not.
    pub(super) severities: Vec<f64>,
    pub(super) table: Table,
    /// From 0 to 1, and unrelated to the rest.
    pub(super) luck: Vec<f64>,
}

impl Patients {
    pub(super) fn training() -> Result<Self> {
        Self::new(48, 0)
    }

    pub(super) fn queries() -> Result<Self> {
        Self::new(18, 1)
    }

    /// `rows` must be no multiple of 11.
    pub(super) fn new(rows: usize, stream: usize) -> Result<Self> {
        let mut rng = sain_stats::stream(DEFAULT_SEED, stream);
        // A stride that shares no factor with the size visits every severity once.
        let severities: Vec<f64> =
            (0..rows).map(|row| ((row * 11 + 3) % rows) as f64 / (rows - 1) as f64).collect();
        let mut draws =
            || severities.iter().map(|&severity| (severity, rng.random::<f64>())).collect::<Vec<_>>();
        let table = Table::new([
            Column::numeric("marker", draws().iter().map(|(s, u)| 117.63331139400017 + 40.0 * s + u)),
            Column::numeric("age", draws().iter().map(|(_, u)| (40.0 + 40.0 * u).round())),
            Column::nominal("ward", draws().iter().map(|(_, u)| ["north", "south"][usize::from(*u < 0.4)])),
            Column::numeric("dose", draws().iter().map(|(s, u)| -5.0 * s - 0.5 * u)),
        ])?;
        let luck = draws().iter().map(|(_, u)| *u).collect();
        // Ids that are not row numbers show a model that confuses the two.
        let table = table.with_ids((0..rows as u64).map(|row| RecordId(1000 + 2 * row)))?;
        Ok(Self { severities, table, luck })
    }

    pub(super) fn cohort(&self, task: Task) -> Result<Cohort> {
        let both = || self.severities.iter().zip(&self.luck);
        let outcome = match task {
            Task::Classification => return self.graded(&["a", "b"]),
            Task::Regression => Outcome::Numbers(both().map(|(s, u)| 20.0 + 10.0 * s + 0.5 * u).collect()),
            Task::Survival => Outcome::Survival {
                times: both().map(|(s, u)| (10.0 + 90.0 * s + 8.0 * u).round()).collect(),
                events: (0..self.severities.len()).map(|row| row % 5 != 4).collect(),
            },
        };
        Cohort::new(&self.table, outcome)
    }

    /// Classes of uneven sizes that rise with severity.
    pub(super) fn graded(&self, names: &[&str]) -> Result<Cohort> {
        let name = |severity: &f64| Some(names[(severity * 0.9 * names.len() as f64) as usize]);
        Cohort::new(&self.table, Outcome::Classes(Labels::new(self.severities.iter().map(name))))
    }
}

/// The table with the cells that `is_gap` picks by column and row made missing.
pub(super) fn with_gaps(table: &Table, is_gap: impl Fn(usize, usize) -> bool) -> Result<Table> {
    let gapped = |(position, column): (usize, &Column)| {
        let cells = column.values().enumerate().map(|(row, cell)| (!is_gap(position, row)).then_some(cell));
        Column::from_values(column.field().clone(), cells)
    };
    table.with_columns(table.columns().iter().enumerate().map(gapped).collect::<Result<Vec<_>>>()?)
}

/// The table with `column` added, in place of any column of that name.
pub(super) fn with_column(table: &Table, column: Column) -> Result<Table> {
    let others = table.retain(|other| other.name() != column.name());
    table.with_columns(others.columns().iter().cloned().chain([column]))
}
