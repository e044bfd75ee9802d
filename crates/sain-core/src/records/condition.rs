//! Conditions on records, written as text.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Column, Error, Field, RecordId, Result, Table};

/// Longer signs come first.
const SIGNS: [(&str, Test); 7] = [
    ("<=", Test::AtMost),
    (">=", Test::AtLeast),
    ("!=", Test::NoneOf),
    ("==", Test::OneOf),
    ("<", Test::Below),
    (">", Test::Above),
    ("=", Test::OneOf),
];

/// How a cell must stand to a [`Condition`]'s values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Test {
    /// `<`
    Below,
    /// `<=`
    AtMost,
    /// `>`
    Above,
    /// `>=`
    AtLeast,
    /// `=`
    OneOf,
    /// `!=`
    NoneOf,
}

impl Test {
    /// Whether a cell passes, as a number or a position in an order. NaN is missing, and never does.
    pub fn accepts(self, cell: f64, values: &[f64]) -> bool {
        match self {
            Self::Below => values.iter().all(|&value| cell < value),
            Self::AtMost => values.iter().all(|&value| cell <= value),
            Self::Above => values.iter().all(|&value| cell > value),
            Self::AtLeast => values.iter().all(|&value| cell >= value),
            Self::OneOf => values.contains(&cell),
            Self::NoneOf => !cell.is_nan() && !values.contains(&cell),
        }
    }

    /// Whether it applies only to cells that have an order.
    pub fn needs_order(self) -> bool {
        !matches!(self, Self::OneOf | Self::NoneOf)
    }
}

/// A test of one column, such as `age>=60`, `stage<III`, `seen>2024-01-31` or `cp=3,4`.
///
/// `=` and `!=` take a list of values. `<`, `<=`, `>` and `>=` take one, and need a column with an order.
/// A missing cell meets no condition. It serialises as its text.
///
/// ```
/// use sain_core::{Column, Condition, Table};
///
/// let table = Table::new([Column::numeric("age", [40.0, 62.0, f64::NAN])])?;
/// assert_eq!("age>=60".parse::<Condition>()?.test(&table)?, [false, true, false]);
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Condition {
    column: String,
    test: Test,
    values: Vec<String>,
}

impl FromStr for Condition {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parsed = text.char_indices().find_map(|(at, _)| {
            let (sign, test) = SIGNS.into_iter().find(|(sign, _)| text[at..].starts_with(sign))?;
            let values = text[at + sign.len()..].split(',').map(|value| value.trim().to_owned()).collect();
            Some(Self { column: text[..at].trim().to_owned(), test, values })
        });
        let is_whole = |it: &Self| !it.column.is_empty() && (it.values.len() == 1 || !it.test.needs_order());
        let expected = "a column, one of = != < <= > >=, and a value, such as age>=60";
        parsed.filter(is_whole).ok_or_else(|| Error::parameter("the condition", text, expected))
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = SIGNS.iter().rfind(|(_, test)| *test == self.test).map_or("", |(sign, _)| sign);
        write!(f, "{}{sign}{}", self.column, self.values.join(","))
    }
}

impl From<Condition> for String {
    fn from(condition: Condition) -> Self {
        condition.to_string()
    }
}

impl TryFrom<String> for Condition {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl Condition {
    /// The column that it tests.
    pub fn column(&self) -> &str {
        &self.column
    }

    /// How a cell must stand to the values.
    pub fn sign(&self) -> Test {
        self.test
    }

    /// Whether each row of `table` meets the condition.
    pub fn test(&self, table: &Table) -> Result<Vec<bool>> {
        let column = table.column(&self.column)?;
        let values = self.values(column.field())?;
        if let Some((cells, values)) = column.numbers().zip(values.numbers()) {
            return Ok(cells.iter().map(|&cell| self.test.accepts(cell, &values)).collect());
        }
        let Some(labels) = column.labels().filter(|_| !self.test.needs_order()) else {
            let problem = format!("its {} cells cannot be compared in this way", column.kind());
            let remedy = "test numbers or ordered categories with < and >, and others with =";
            return Err(Error::data(problem, remedy).in_column(column.name()));
        };
        let (listed, wants_listed) = (labels.positions_in(&self.values), self.test == Test::OneOf);
        let meets = |row| labels.code(row).is_some_and(|code| listed[code].is_some() == wants_listed);
        Ok((0..table.len()).map(meets).collect())
    }

    /// A filter that accepts the ids of the records of `table` that meet all the conditions.
    pub fn filter(conditions: &[Self], table: &Table) -> Result<impl Fn(RecordId) -> bool + use<>> {
        let tests: Vec<Vec<bool>> = conditions.iter().map(|it| it.test(table)).collect::<Result<_>>()?;
        let rows = (0..table.len()).filter(|&row| tests.iter().all(|meets| meets[row]));
        let mut ids: Vec<RecordId> = rows.map(|row| table.ids()[row]).collect();
        ids.sort_unstable();
        Ok(move |id| ids.binary_search(&id).is_ok())
    }

    /// The values, read as cells of the column that `field` describes.
    pub fn values(&self, field: &Field) -> Result<Column> {
        let unfit = || {
            let expected = format!("a known {} value", field.kind);
            Error::parameter(format!("the value for {}", field.name), self.values.join(","), expected)
        };
        let texts = self.values.iter().map(String::as_str);
        let values =
            Column::from_values(Field::new(&field.name, field.kind.clone()), texts).map_err(|_| unfit())?;
        let is_known = values.numbers().is_none_or(|numbers| !numbers.iter().any(|number| number.is_nan()));
        if is_known && !self.values.contains(&String::new()) { Ok(values) } else { Err(unfit()) }
    }
}
