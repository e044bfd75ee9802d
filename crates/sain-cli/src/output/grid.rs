//! Rows of cells, aligned for people or exact for CSV.

use std::borrow::Cow;

use sain::{Table, Value};
use unicode_width::UnicodeWidthStr;

use super::printable;

/// The most characters of a cell that are shown to people.
const WIDEST_CELL: usize = 100;

#[derive(Clone, Debug)]
pub(crate) enum Cell {
    Empty,
    Text(String),
    Count(u64),
    Number(f64),
    /// A number whose sign is the point, so that a plus is shown too.
    Signed(f64),
}

/// A row from values of any type that makes a [`Cell`].
macro_rules! cells {
    ($($value:expr),* $(,)?) => { Vec::from([$($crate::output::Cell::from($value)),*]) };
}
pub(crate) use cells;

impl Cell {
    pub(super) fn exact(&self) -> Cow<'_, str> {
        match self {
            Self::Empty => "".into(),
            Self::Text(text) => text.into(),
            Self::Count(count) => count.to_string().into(),
            Self::Number(number) | Self::Signed(number) if number.fract() == 0.0 => number.to_string().into(),
            // Several times as fast as `to_string`, and a tiny number gets an exponent.
            Self::Number(number) | Self::Signed(number) => serde_json::json!(number).to_string().into(),
        }
    }

    fn size(&self) -> Option<f64> {
        if let Self::Number(number) | Self::Signed(number) = self { Some(number.abs()) } else { None }
    }

    fn shown(&self, is_tiny: bool) -> String {
        match self {
            Self::Number(number) if is_tiny => format!("{number:.2e}"),
            Self::Signed(number) if is_tiny => format!("{number:+.2e}"),
            Self::Number(number) => format!("{number:.3}"),
            Self::Signed(number) => format!("{number:+.3}"),
            Self::Text(text) => match text.char_indices().nth(WIDEST_CELL) {
                Some((end, _)) => format!("{}...", printable(&text[..end])),
                None => printable(text).into_owned(),
            },
            _ => self.exact().into_owned(),
        }
    }
}

/// A number in the user's own unit, which may be tiny: three decimals, or else three digits.
pub(crate) fn rounded(number: f64) -> String {
    Cell::Number(number).shown(is_tiny(number))
}

fn is_tiny(number: f64) -> bool {
    number != 0.0 && number.abs() < 0.005
}

macro_rules! cell_from {
    ($($source:ty => $convert:expr;)*) => {$(
        impl From<$source> for Cell {
            fn from(source: $source) -> Self {
                ($convert)(source)
            }
        }
    )*};
}

cell_from! {
    String => Self::Text;
    &String => |text: &String| Self::Text(text.clone());
    &str => |text: &str| Self::Text(text.to_owned());
    u64 => Self::Count;
    usize => |count| Self::Count(count as u64);
    f64 => Self::Number;
}

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(source: Option<T>) -> Self {
        source.map_or(Self::Empty, Into::into)
    }
}

impl From<Value> for Cell {
    fn from(value: Value) -> Self {
        match value {
            Value::Missing => Self::Empty,
            Value::Number(number) => Self::Number(number),
            other => Self::Text(other.to_string()),
        }
    }
}

pub(crate) fn row_of(table: &Table, row: usize) -> Vec<Cell> {
    table.columns().iter().map(|column| column.get(row).into()).collect()
}

/// A header and its rows.
pub(crate) struct Grid(Vec<Vec<Cell>>);

impl Grid {
    pub(crate) fn new<C: Into<Cell>>(header: impl IntoIterator<Item = C>) -> Self {
        Self(vec![header.into_iter().map(Into::into).collect()])
    }

    pub(crate) fn with(mut self, rows: impl IntoIterator<Item = Vec<Cell>>) -> Self {
        self.0.extend(rows);
        self
    }

    pub(crate) fn push(&mut self, row: Vec<Cell>) {
        self.0.push(row);
    }

    pub(super) fn rows(&self) -> &[Vec<Cell>] {
        &self.0
    }

    /// The lines, with numbers to the right and without the columns that no row fills.
    pub(super) fn aligned(&self) -> impl Iterator<Item = String> {
        let layout = |column: usize| {
            let mut body =
                self.0[1..].iter().map(|row| &row[column]).filter(|cell| !matches!(cell, Cell::Empty));
            let is_text = matches!(body.next()?, Cell::Text(_));
            let greatest = self.0.iter().filter_map(|row| row[column].size()).fold(0.0, f64::max);
            let is_tiny = is_tiny(greatest);
            Some((
                column,
                self.0.iter().map(|row| row[column].shown(is_tiny).width()).max()?,
                is_text,
                is_tiny,
            ))
        };
        let columns: Vec<_> = (0..self.0[0].len()).filter_map(layout).collect();
        self.0.iter().map(move |row| {
            let mut line = String::new();
            for &(column, width, is_text, is_tiny) in &columns {
                let text = row[column].shown(is_tiny);
                let padding = " ".repeat(width - text.width());
                line.extend(if is_text { ["  ", &text, &padding] } else { ["  ", &padding, &text] });
            }
            line.trim_end().to_owned()
        })
    }
}
