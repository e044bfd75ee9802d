//! Conditions on records, written as text.

use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::str::FromStr;

use sain_core::{Column, Error, Field, RecordId, Result, Schema, Table};
use sain_io::{CsvWriter, Decimal, Reader};

/// Each sign, with the ways in which a cell may stand to the value. Longer signs come first.
const SIGNS: [(&str, &[Ordering]); 7] = [
    ("<=", &[Less, Equal]),
    (">=", &[Greater, Equal]),
    ("!=", &[Less, Greater]),
    ("==", &[Equal]),
    ("<", &[Less]),
    (">", &[Greater]),
    ("=", &[Equal]),
];

/// A test of one column, such as `age>=60`, `stage<III`, `seen>2024-01-31` or `cp=3,4`.
///
/// `=` and `!=` take a list of values. `<`, `<=`, `>` and `>=` take one, and need a column with an order.
/// A missing cell meets no condition.
///
/// ```
/// use sain::prelude::*;
///
/// let table = Table::new([Column::numeric("age", [40.0, 62.0, 80.0]), Column::nominal("sex", ["f", "m", "f"])])?;
/// let filter = sain::Condition::filter(&["age>=60".parse()?, "sex=f".parse()?], &table)?;
/// let patient = record! { "age" => 41, "sex" => "f" };
/// let matches = Repository::new(&table)?.search_one(&patient, &Search::nearest(1).filter(filter))?;
/// assert_eq!(matches.hits[0].id, RecordId(2));
/// # Ok::<(), sain::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Condition {
    column: String,
    accepted: &'static [Ordering],
    values: Vec<String>,
}

impl FromStr for Condition {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parsed = text.char_indices().find_map(|(at, _)| {
            let (sign, accepted) = SIGNS.into_iter().find(|(sign, _)| text[at..].starts_with(sign))?;
            let values = text[at + sign.len()..].split(',').map(|value| value.trim().to_owned()).collect();
            Some(Self { column: text[..at].trim().to_owned(), accepted, values })
        });
        let is_whole = |it: &Self| !it.column.is_empty() && (it.values.len() == 1 || !it.needs_order());
        let expected = "a column, one of = != < <= > >=, and a value, such as age>=60";
        parsed.filter(is_whole).ok_or_else(|| Error::parameter("the condition", text, expected))
    }
}

impl Condition {
    /// The column that it tests.
    pub fn column(&self) -> &str {
        &self.column
    }

    /// Whether each row of `table` meets the condition.
    pub fn test(&self, table: &Table) -> Result<Vec<bool>> {
        let column = table.column(&self.column)?;
        let values = self.values_like(column)?;
        let wants_equal = self.accepted.contains(&Equal);
        if let Some((cells, values)) = column.numbers().zip(values.numbers()) {
            let meets = |cell: &f64| match self.needs_order() {
                true => cell.partial_cmp(&values[0]).is_some_and(|order| self.accepted.contains(&order)),
                false => !cell.is_nan() && values.contains(cell) == wants_equal,
            };
            return Ok(cells.iter().map(meets).collect());
        }
        let Some(labels) = column.labels().filter(|_| !self.needs_order()) else {
            let problem = format!("its {} cells cannot be compared in this way", column.kind());
            return Err(Error::data(
                problem,
                "test numbers or ordered categories with < and >, and others with =",
            )
            .in_column(column.name()));
        };
        let listed = labels.positions_in(&self.values);
        let meets = |row| labels.code(row).is_some_and(|code| listed[code].is_some() == wants_equal);
        Ok((0..table.len()).map(meets).collect())
    }

    /// A [filter](sain_index::Search::filter) that accepts the records of `table` that meet all the conditions.
    pub fn filter(conditions: &[Self], table: &Table) -> Result<impl Fn(RecordId) -> bool + use<>> {
        let tests: Vec<Vec<bool>> = conditions.iter().map(|it| it.test(table)).collect::<Result<_>>()?;
        let rows = (0..table.len()).filter(|&row| tests.iter().all(|meets| meets[row]));
        let mut ids: Vec<RecordId> = rows.map(|row| table.ids()[row]).collect();
        ids.sort_unstable();
        Ok(move |id| ids.binary_search(&id).is_ok())
    }

    fn needs_order(&self) -> bool {
        self.accepted.contains(&Less) != self.accepted.contains(&Greater)
    }

    /// The values, read as a query's cells of that column would be.
    fn values_like(&self, column: &Column) -> Result<Column> {
        const NAME: &str = "value";
        let unfit = || {
            let expected = format!("a known {} value", column.kind());
            Error::parameter(format!("the value for {}", column.name()), self.values.join(","), expected)
        };
        let mut text = Vec::new();
        for value in &self.values {
            CsvWriter::new(&mut text).row([value]).map_err(|_| unfit())?;
        }
        let schema = Schema::from_iter([Field::new(NAME, column.kind().clone())]);
        let reader = Reader::new().header(false).names([NAME]).delimiter(',').decimal(Decimal::Point);
        let table = reader.queries(&schema).read_bytes(text).map_err(|_| unfit())?;
        let values = table.column(NAME)?;
        let is_known = values.numbers().is_none_or(|numbers| !numbers.iter().any(|number| number.is_nan()));
        let is_complete = values.len() == self.values.len() && values.missing_count() == 0;
        if is_known && is_complete { Ok(values.clone()) } else { Err(unfit()) }
    }
}
