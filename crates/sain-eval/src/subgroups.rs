use std::collections::HashMap;

use sain_core::{Cells, Cohort, Column, Error, Labels, Result, Table};
use serde::Serialize;

use crate::Scores;

/// A numeric column with more values than this is cut at its quartiles.
const MOST_VALUES: usize = 10;
const MOST_SUBGROUPS: usize = 200;

/// The scores of the records that share a value of one column.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Subgroup {
    /// The column's name.
    pub column: String,
    /// The value, a range such as `40 to 55`, or `missing`.
    pub value: String,
    /// The number of records scored.
    pub records: usize,
    /// Their scores.
    pub metrics: Scores,
}

/// The rows of a cohort, divided by one column.
pub(crate) struct Division {
    pub(crate) column: String,
    pub(crate) values: Vec<String>,
    /// Each row's position in `values`.
    pub(crate) of_row: Vec<usize>,
}

impl Division {
    /// Divides by the column `name` of `source`, whose rows are matched to the cohort's by id.
    pub(crate) fn new(cohort: &Cohort, source: &Table, name: &str) -> Result<Self> {
        let column = source.column(name)?;
        if source.ids() == cohort.table().ids() {
            return Self::by(column);
        }
        let rows: HashMap<_, usize> = source.ids().iter().zip(0..).collect();
        let absent =
            |id| Error::data(format!("record {id} is absent"), "give the table that the cohort came from");
        let row = |id| rows.get(id).copied().ok_or_else(|| absent(id).in_column(name));
        Self::by(&column.select(&cohort.table().ids().iter().map(row).collect::<Result<Vec<_>>>()?))
    }

    fn by(column: &Column) -> Result<Self> {
        let labels = match column.cells() {
            Cells::Numbers(numbers) => ranges(numbers),
            _ => column.to_labels(),
        };
        if labels.levels().len() > MOST_SUBGROUPS {
            return Err(Error::limit(MOST_SUBGROUPS as u64, "subgroups").in_column(column.name()));
        }
        let of_row = (0..labels.len()).map(|row| labels.code(row).unwrap_or(labels.levels().len())).collect();
        let values = labels.levels().iter().cloned().chain(["missing".to_owned()]).collect();
        Ok(Self { column: column.name().to_owned(), values, of_row })
    }
}

/// A label for each value or, where there are many, for each quarter of the rows.
fn ranges(numbers: &[f64]) -> Labels {
    let sorted: Vec<f64> =
        sain_stats::rising_order(numbers).into_iter().map(|row| numbers[row] + 0.0).collect();
    let mut starts = sorted.clone();
    starts.dedup();
    if starts.len() > MOST_VALUES {
        starts = (0..4).map(|quarter| sorted[quarter * sorted.len() / 4]).collect();
        starts.dedup();
    }
    let name = |(at, &start): (usize, &f64)| {
        let end = starts.get(at + 1).map_or(sorted.len(), |next| sorted.partition_point(|x| x < next));
        if sorted[end - 1] == start { start.to_string() } else { format!("{start} to {}", sorted[end - 1]) }
    };
    let code = |x: &f64| {
        (starts.partition_point(|start| start <= x) as u32).checked_sub(1).unwrap_or(Labels::MISSING)
    };
    Labels::from_codes(
        &Vec::from_iter(starts.iter().enumerate().map(name)),
        numbers.iter().map(code).collect(),
    )
}
