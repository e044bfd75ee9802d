//! Cleaning steps. None fits a value to the data, so they may run before the rows are split into folds.

use std::collections::HashMap;
use std::fmt::Debug;
use std::ops::RangeBounds;

use crate::{Cells, Column, Error, Result, Table};

impl Table {
    /// The rows that `keep` accepts, with their ids.
    ///
    /// ```
    /// use sain_core::{Column, RecordId, Table};
    /// let table = Table::new([Column::numeric("age", [9.0, 41.0])])?;
    /// let age = table.column("age")?;
    /// assert_eq!(table.filter(|row| age.get(row).as_number() >= Some(18.0)).ids(), [RecordId(1)]);
    /// # Ok::<(), sain_core::Error>(())
    /// ```
    pub fn filter(&self, mut keep: impl FnMut(usize) -> bool) -> Self {
        self.select(&(0..self.len()).filter(|&row| keep(row)).collect::<Vec<_>>())
    }

    /// Drops each row that repeats an earlier one in every column, identifiers and gaps included.
    ///
    /// ```
    /// use sain_core::{Column, RecordId, Table};
    /// let table = Table::new([Column::numeric("age", [63.0, 63.0, 41.0])])?;
    /// assert_eq!(table.without_duplicates().ids(), [RecordId(0), RecordId(2)]);
    /// # Ok::<(), sain_core::Error>(())
    /// ```
    pub fn without_duplicates(&self) -> Self {
        self.first_copies(self.columns())
    }

    /// Keeps the first of the rows that agree in the named columns, such as each patient's first visit.
    /// A row in which all of them are missing is kept.
    pub fn without_duplicates_in<S: AsRef<str>>(&self, names: impl IntoIterator<Item = S>) -> Result<Self> {
        let columns: Result<Vec<Column>> =
            names.into_iter().map(|name| self.column(name.as_ref()).cloned()).collect();
        Ok(self.first_copies(&columns?))
    }

    /// For each row, the first row that equals it in every column.
    ///
    /// ```
    /// let table = sain_core::Table::new([sain_core::Column::numeric("age", [40.0, 55.0, 40.0])])?;
    /// assert_eq!(table.originals(), [0, 1, 0]);
    /// # Ok::<(), sain_core::Error>(())
    /// ```
    pub fn originals(&self) -> Vec<usize> {
        self.originals_in(self.columns())
    }

    fn originals_in(&self, columns: &[Column]) -> Vec<usize> {
        let mut firsts = vec![0; self.len()];
        for column in columns {
            let mut known = HashMap::new();
            for (row, code) in exact_codes(column).into_iter().enumerate() {
                firsts[row] = *known.entry((firsts[row], code)).or_insert(row);
            }
            if known.len() == self.len() {
                break;
            }
        }
        firsts
    }

    fn first_copies(&self, columns: &[Column]) -> Self {
        let firsts = self.originals_in(columns);
        let kept =
            self.filter(|row| firsts[row] == row || columns.iter().all(|column| column.is_missing(row)));
        match self.len() - kept.len() {
            0 => kept,
            dropped => kept.with_note(format!("{dropped} rows repeat an earlier one and are dropped")),
        }
    }

    /// Makes the numbers of a column that lie outside `range` missing, and counts them in a note.
    ///
    /// ```
    /// use sain_core::{Column, Table};
    /// let table = Table::new([Column::numeric("height", [172.0, 780.0])])?.plausible("height", 40.0..=250.0)?;
    /// assert!(table.column("height")?.is_missing(1));
    /// # Ok::<(), sain_core::Error>(())
    /// ```
    pub fn plausible(&self, name: &str, range: impl RangeBounds<f64> + Debug) -> Result<Self> {
        use std::ops::Bound::{Excluded, Included};
        let end = |bound, open| if let Included(&end) | Excluded(&end) = bound { end } else { open };
        let (low, high) =
            (end(range.start_bound(), f64::NEG_INFINITY), end(range.end_bound(), f64::INFINITY));
        if low.is_nan() || high.is_nan() || low > high {
            return Err(Error::parameter("the plausible range", format!("{range:?}"), "low end first"));
        }
        let column = self.column(name)?;
        let Cells::Numbers(numbers) = column.cells() else { return Err(not_numeric(column)) };
        let kept = numbers.iter().map(|x| if range.contains(x) { *x } else { f64::NAN }).collect();
        let cleaned = Column::new(column.field().clone(), Cells::Numbers(kept))?;
        let replace = |old: &Column| if old.name() == column.name() { &cleaned } else { old }.clone();
        let table = self.with_columns(self.columns().iter().map(replace))?;
        Ok(match cleaned.missing_count() - column.missing_count() {
            0 => table,
            count => table
                .with_note(format!("{count} values of {name:?} lie outside {range:?} and are now missing")),
        })
    }

    /// Adds a numeric criterion computed from other columns. It is missing where one of them is,
    /// and where the result is not finite.
    ///
    /// ```
    /// use sain_core::{Column, Table};
    /// let table = Table::new([Column::numeric("kg", [81.0]), Column::numeric("cm", [180.0])])?
    ///     .derive("bmi", ["kg", "cm"], |[kg, cm]| kg * 1e4 / (cm * cm))?;
    /// assert_eq!(table.column("bmi")?.get(0).as_number(), Some(25.0));
    /// # Ok::<(), sain_core::Error>(())
    /// ```
    pub fn derive<const N: usize>(
        &self,
        name: &str,
        inputs: [&str; N],
        formula: impl Fn([f64; N]) -> f64,
    ) -> Result<Self> {
        let numbers_of =
            |name: &&str| self.column(name).and_then(|c| c.numbers().ok_or_else(|| not_numeric(c)));
        let inputs: Vec<_> = inputs.iter().map(numbers_of).collect::<Result<_>>()?;
        let mut undefined = 0;
        let derived = (0..self.len()).map(|row| {
            let values: [f64; N] = std::array::from_fn(|input| inputs[input][row]);
            let result = values.iter().all(|value| !value.is_nan()).then(|| formula(values));
            undefined += usize::from(result.is_some_and(|result| !result.is_finite()));
            result.filter(|result| result.is_finite()).unwrap_or(f64::NAN)
        });
        let derived = Column::numeric(name, derived);
        let table = self.with_columns(self.columns().iter().cloned().chain([derived]))?;
        Ok(match undefined {
            0 => table,
            count => {
                table.with_note(format!("{count} values of {name:?} are not finite and are left missing"))
            }
        })
    }
}

fn not_numeric(column: &Column) -> Error {
    Error::data(format!("the column is {}", column.kind()), "choose a column of numbers")
        .in_column(column.name())
}

/// Codes that are equal exactly where the cells are.
fn exact_codes(column: &Column) -> Vec<u64> {
    match column.cells() {
        // Adding zero turns -0 into 0.
        Cells::Numbers(numbers) => {
            numbers.iter().map(|x| if x.is_nan() { u64::MAX } else { (x + 0.0).to_bits() }).collect()
        }
        Cells::Labels(labels) => labels.codes().iter().map(|&code| code.into()).collect(),
        Cells::Values(values) => {
            let mut known = HashMap::new();
            values
                .iter()
                .zip(0..)
                .map(|(value, row)| *known.entry(format!("{value:?}")).or_insert(row))
                .collect()
        }
    }
}
