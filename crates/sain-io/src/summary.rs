use std::cmp::Reverse;

use sain_core::{Cells, Column, Role, Table, Value};
use serde::Serialize;

const LABELS_SHOWN: usize = 5;

/// What a table holds, column by column.
///
/// ```
/// let table = sain_io::Reader::new().read_bytes("age,sex\n63,f\n41,m\n?,f\n")?;
/// let summary = sain_io::Summary::of(&table);
/// assert_eq!((summary.columns[0].missing, summary.columns[0].range), (1, Some((41.0, 63.0))));
/// assert_eq!(summary.columns[1].values, "f (2), m (1)");
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// The number of rows.
    pub rows: usize,
    /// Each column, in order.
    pub columns: Vec<ColumnSummary>,
    /// What the user should know about how the table was read.
    pub notes: Vec<String>,
}

/// What one column holds. The values of keys, groups and ignored columns are not shown.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ColumnSummary {
    /// The column's name.
    pub name: String,
    /// The name of its kind.
    pub kind: String,
    /// What it is used for.
    pub role: Role,
    /// The number of missing cells.
    pub missing: usize,
    /// The number of different numbers or labels.
    pub distinct: Option<usize>,
    /// The least and the greatest number.
    pub range: Option<(f64, f64)>,
    /// The range, the commonest labels or the size, in words.
    pub values: String,
}

impl Summary {
    /// Summarises a table.
    pub fn of(table: &Table) -> Self {
        let columns = table.columns().iter().map(ColumnSummary::of).collect();
        Self { rows: table.len(), columns, notes: table.notes().to_vec() }
    }
}

impl ColumnSummary {
    fn of(column: &Column) -> Self {
        let (distinct, range, values) = match column.cells() {
            Cells::Numbers(numbers) => {
                let mut sorted: Vec<f64> =
                    numbers.iter().copied().filter(|number| !number.is_nan()).collect();
                sorted.sort_unstable_by(f64::total_cmp);
                sorted.dedup();
                let range = sorted.first().copied().zip(sorted.last().copied());
                let written = |x: f64| column.kind().print(&x.into());
                (
                    Some(sorted.len()),
                    range,
                    range.map(|(low, high)| format!("{} to {}", written(low), written(high))),
                )
            }
            Cells::Labels(labels) => {
                let mut counted: Vec<_> = labels.levels().iter().zip(labels.counts()).collect();
                counted.sort_by_key(|(_, count)| Reverse(*count));
                let shown =
                    counted.iter().take(LABELS_SHOWN).map(|(label, count)| format!("{label} ({count})"));
                let more = (counted.len() > LABELS_SHOWN).then(|| "...".to_owned());
                (Some(counted.len()), None, Some(shown.chain(more).collect::<Vec<_>>().join(", ")))
            }
            Cells::Values(values) => (None, None, values.iter().find_map(size)),
        };
        let role = column.field().role;
        let is_shown = matches!(role, Role::Criterion | Role::Outcome);
        Self {
            name: column.name().to_owned(),
            kind: column.kind().to_string(),
            role,
            missing: column.missing_count(),
            distinct,
            range: range.filter(|_| is_shown),
            values: values.filter(|_| is_shown).unwrap_or_default(),
        }
    }
}

fn size(value: &Value) -> Option<String> {
    match value {
        Value::Signal(_) | Value::Image(_) | Value::Vector(_) => Some(value.to_string()),
        Value::Bits(bits) => Some(format!("{} bits", bits.len())),
        _ => None,
    }
}
