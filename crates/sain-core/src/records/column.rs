use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::value::is_exact;
use crate::{Error, Field, Kind, Labels, Result, Role, Value, truth_of};

/// A column's cells, in the form its [`Kind`] calls for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Cells {
    /// Numbers and dates. NaN is missing.
    Numbers(Vec<f64>),
    /// Categories.
    Labels(Labels),
    /// Signals, images, text and the other kinds that are more than one number or label.
    Values(Vec<Value>),
}

impl PartialEq for Cells {
    /// Cells are equal when they hold the same values, gaps included.
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && (0..self.len()).all(|row| self.get(row) == other.get(row))
    }
}

impl Cells {
    fn len(&self) -> usize {
        match self {
            Self::Numbers(numbers) => numbers.len(),
            Self::Labels(labels) => labels.len(),
            Self::Values(values) => values.len(),
        }
    }

    fn get(&self, row: usize) -> Value {
        match self {
            Self::Numbers(numbers) => numbers.get(row).copied().into(),
            Self::Labels(labels) => labels.get(row).into(),
            Self::Values(values) => values.get(row).cloned().unwrap_or_default(),
        }
    }

    fn suit(&self, kind: &Kind) -> bool {
        match self {
            Self::Numbers(_) => kind.holds_numbers(),
            Self::Labels(_) => kind.holds_labels(),
            Self::Values(values) => !kind.is_scalar() && values.iter().all(|value| value_suits(value, kind)),
        }
    }

    /// The cells without the field's spellings of a missing cell, if they hold any.
    fn without_gap_codes(&self, field: &Field) -> Option<Self> {
        if field.missing.is_empty() {
            return None;
        }
        let codes = field.missing_numbers();
        let is_gap = |value: &Value| match value {
            Value::Number(number) => codes.contains(number),
            Value::Text(text) => field.means_missing(text),
            _ => false,
        };
        match self {
            Self::Numbers(numbers) if numbers.iter().any(|x| codes.contains(x)) => Some(Self::Numbers(
                numbers.iter().map(|x| if codes.contains(x) { f64::NAN } else { *x }).collect(),
            )),
            Self::Labels(labels) if labels.levels().iter().any(|level| field.means_missing(level)) => {
                Some(Self::Labels(Labels::new(
                    labels.iter().map(|cell| cell.filter(|it| !field.means_missing(it))),
                )))
            }
            Self::Values(values) if values.iter().any(is_gap) => Some(Self::Values(
                values.iter().map(|it| if is_gap(it) { Value::Missing } else { it.clone() }).collect(),
            )),
            _ => None,
        }
    }

    fn converted(&self, from: &Kind, field: &Field) -> Result<Self> {
        let kind = &field.kind;
        let values = || (0..self.len()).map(|row| self.get(row));
        let convert = |(row, value)| converted_value(value, field).map_err(|error| error.in_row(row));
        if matches!(field.role, Role::Key | Role::Group)
            && let Some(row) = values().position(|value| value.as_number().is_some_and(|x| !is_exact(x)))
        {
            let problem = "the key is held as a floating-point number, which has lost its last digits";
            return Err(Error::data(problem, "give keys as integers or as text").in_row(row));
        }
        match self {
            Self::Numbers(_) if kind.holds_labels() && *from == Kind::Date => {
                let dates = values().map(|day| (!day.is_missing()).then(|| from.print(&day)));
                return Ok(Self::Labels(Labels::new(dates)));
            }
            Self::Numbers(numbers) if kind.holds_labels() => {
                return Ok(Self::Labels(Labels::from_numbers(numbers)));
            }
            _ => {}
        }
        let values: Vec<Value> = values().enumerate().map(convert).collect::<Result<_>>()?;
        Ok(if kind.holds_numbers() {
            Self::Numbers(values.iter().map(|value| value.as_number().unwrap_or(f64::NAN)).collect())
        } else if kind.holds_labels() {
            Self::Labels(Labels::new(values.iter().map(Value::as_text)))
        } else {
            Self::Values(values)
        })
    }
}

fn value_suits(value: &Value, kind: &Kind) -> bool {
    match value {
        Value::Missing => true,
        Value::Number(_) => kind.holds_numbers(),
        Value::Text(_) => kind.holds_labels() || matches!(kind, Kind::Text(_)),
        Value::Signal(_) => matches!(kind, Kind::Signal(_)),
        Value::Image(_) => matches!(kind, Kind::Image(_)),
        Value::Set(_) => matches!(kind, Kind::Set),
        Value::Vector(_) => matches!(kind, Kind::Distribution | Kind::Embedding | Kind::Colour),
        Value::Bits(_) => matches!(kind, Kind::Bits),
    }
}

fn converted_value(value: Value, field: &Field) -> Result<Value> {
    let kind = &field.kind;
    match &value {
        _ if value_suits(&value, kind) => Ok(value),
        Value::Number(number) if value_suits(&"".into(), kind) => Ok((number + 0.0).to_string().into()),
        Value::Text(text) => kind.parse(field.without_unit(text)),
        Value::Vector(samples) if matches!(kind, Kind::Signal(_)) => Ok(crate::Signal::new(samples)?.into()),
        _ => Err(Error::data(
            format!("\"{value}\" does not suit a {kind} column"),
            "mend the cell or the kind",
        )),
    }
}

/// A [`Field`] and its cells. Clones share their cells.
///
/// ```
/// use sain_core::{Column, Field, Kind};
/// let stage = Column::from_values(Field::new("stage", Kind::ordinal(["I", "II", "IV"])), ["IV", "I"])?;
/// assert_eq!(stage.numbers().as_deref(), Some(&[2.0, 0.0][..]));
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    field: Field,
    cells: Arc<Cells>,
}

impl Column {
    /// A column of `cells`, converted to the field's kind.
    pub fn new(field: Field, cells: Cells) -> Result<Self> {
        Self { field: field.clone(), cells: Arc::new(cells) }.with_field(field)
    }

    /// A column of Rust values, converted to the field's kind.
    pub fn from_values<V: Into<Value>>(field: Field, values: impl IntoIterator<Item = V>) -> Result<Self> {
        Self::new(field, Cells::Values(values.into_iter().map(Into::into).collect()))
    }

    /// A numeric criterion. NaN is missing.
    pub fn numeric(name: impl Into<String>, numbers: impl IntoIterator<Item = f64>) -> Self {
        Self {
            field: Field::new(name, Kind::Numeric),
            cells: Arc::new(Cells::Numbers(numbers.into_iter().collect())),
        }
    }

    /// A nominal criterion. An empty label is missing.
    pub fn nominal<S: AsRef<str>>(name: impl Into<String>, labels: impl IntoIterator<Item = S>) -> Self {
        let labels =
            Labels::new(labels.into_iter().map(|label| (!label.as_ref().is_empty()).then_some(label)));
        Self { field: Field::new(name, Kind::Nominal), cells: Arc::new(Cells::Labels(labels)) }
    }

    /// The same cells under another field, converted to its kind.
    pub fn with_field(&self, field: Field) -> Result<Self> {
        // Before converting, a word may stand for a gap among numbers; after it, a number may be spelled anew.
        let mut cells =
            self.cells.without_gap_codes(&field).map_or_else(|| Arc::clone(&self.cells), Arc::new);
        if !cells.suit(&field.kind) {
            let converted =
                cells.converted(self.kind(), &field).map_err(|error| error.in_column(&field.name))?;
            cells = Arc::new(converted.without_gap_codes(&field).unwrap_or(converted));
        }
        Ok(Self { field, cells })
    }

    /// Refuses infinite numbers, and categories that the kind has no place for.
    pub(crate) fn check(&self) -> Result<()> {
        self.field.check()?;
        let infinite = || "the value is infinite".to_owned();
        let fault = match (&*self.cells, &self.field.kind) {
            // Without an early exit, the usual case is vectorised.
            (Cells::Numbers(numbers), _) if !numbers.iter().fold(false, |any, x| any | x.is_infinite()) => {
                None
            }
            (Cells::Numbers(numbers), _) => {
                numbers.iter().position(|x| x.is_infinite()).map(|row| (row, infinite()))
            }
            (Cells::Labels(labels), Kind::Ordinal(_) | Kind::AsymmetricBinary) => {
                let numbers = self.numbers().unwrap_or_default();
                let stray = |(row, x): (usize, &f64)| Some((row, labels.get(row).filter(|_| x.is_nan())?));
                let problem =
                    |label| format!("{label:?} is not a category of this {} column", self.field.kind);
                numbers.iter().enumerate().find_map(stray).map(|(row, label)| (row, problem(label)))
            }
            (Cells::Labels(_), _) => None,
            (Cells::Values(values), _) => values
                .iter()
                .position(
                    |value| matches!(value, Value::Vector(numbers) if !numbers.iter().all(|x| x.is_finite())),
                )
                .map(|row| (row, "the vector holds a number that is not finite".to_owned())),
        };
        fault.map_or(Ok(()), |(row, problem)| {
            let remedy = "mend the cell, leave it empty, or declare the column differently";
            Err(Error::data(problem, remedy).in_column(self.name()).in_row(row))
        })
    }

    /// The name, kind and use.
    pub fn field(&self) -> &Field {
        &self.field
    }

    /// The name.
    pub fn name(&self) -> &str {
        &self.field.name
    }

    /// What the column holds.
    pub fn kind(&self) -> &Kind {
        &self.field.kind
    }

    /// The cells.
    pub fn cells(&self) -> &Cells {
        &self.cells
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.cells.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// One cell. A row past the end is missing.
    pub fn get(&self, row: usize) -> Value {
        self.cells.get(row)
    }

    /// Every cell.
    pub fn values(&self) -> impl ExactSizeIterator<Item = Value> {
        (0..self.len()).map(|row| self.get(row))
    }

    /// Whether one cell is missing.
    pub fn is_missing(&self, row: usize) -> bool {
        match &*self.cells {
            Cells::Numbers(numbers) => numbers.get(row).is_none_or(|number| number.is_nan()),
            Cells::Labels(labels) => labels.code(row).is_none(),
            Cells::Values(values) => values.get(row).is_none_or(Value::is_missing),
        }
    }

    /// The number of missing cells.
    pub fn missing_count(&self) -> usize {
        (0..self.len()).filter(|&row| self.is_missing(row)).count()
    }

    /// The cells as numbers, where they have an order: numbers and dates as they are, ordinal
    /// categories by position, and no and yes as 0 and 1. NaN is missing.
    pub fn numbers(&self) -> Option<Cow<'_, [f64]>> {
        let (labels, by_level): (_, Vec<Option<f64>>) = match (&*self.cells, &self.field.kind) {
            (Cells::Numbers(numbers), _) => return Some(Cow::Borrowed(numbers)),
            (Cells::Labels(labels), Kind::Ordinal(order)) => {
                (labels, labels.positions_in(order).into_iter().map(|at| at.map(|at| at as f64)).collect())
            }
            (Cells::Labels(labels), Kind::Boolean | Kind::AsymmetricBinary) => {
                (labels, labels.levels().iter().map(|level| truth_of(level).map(f64::from)).collect())
            }
            _ => return None,
        };
        let by_level: Vec<f64> = by_level.into_iter().map(|number| number.unwrap_or(f64::NAN)).collect();
        Some(Cow::Owned(labels.spread(&by_level)))
    }

    /// The cells as categories, if that is how they are held.
    pub fn labels(&self) -> Option<&Labels> {
        if let Cells::Labels(labels) = &*self.cells { Some(labels) } else { None }
    }

    /// The cells as categories, numbers included, such as for a key or a group.
    pub fn to_labels(&self) -> Labels {
        match &*self.cells {
            Cells::Numbers(numbers) => Labels::from_numbers(numbers),
            Cells::Labels(labels) => labels.clone(),
            Cells::Values(values) => {
                Labels::new(values.iter().map(|v| (!v.is_missing()).then(|| v.to_string())))
            }
        }
    }

    /// The given rows, in that order.
    ///
    /// # Panics
    /// If a row is past the end.
    pub fn select(&self, rows: &[usize]) -> Self {
        let cells = match &*self.cells {
            Cells::Numbers(numbers) => Cells::Numbers(rows.iter().map(|&row| numbers[row]).collect()),
            Cells::Labels(labels) => Cells::Labels(labels.select(rows)),
            Cells::Values(values) => Cells::Values(rows.iter().map(|&row| values[row].clone()).collect()),
        };
        Self { field: self.field.clone(), cells: Arc::new(cells) }
    }

    /// These rows, then `other`'s converted to this kind.
    pub fn concat(&self, other: &Self) -> Result<Self> {
        let other = other.with_field(self.field.clone())?;
        let cells = match (&*self.cells, &*other.cells) {
            (Cells::Numbers(ours), Cells::Numbers(theirs)) => Cells::Numbers([&ours[..], theirs].concat()),
            (Cells::Labels(ours), Cells::Labels(theirs)) => {
                Cells::Labels(Labels::new(ours.iter().chain(theirs.iter())))
            }
            _ => Cells::Values(self.values().chain(other.values()).collect()),
        };
        Ok(Self { field: other.field, cells: Arc::new(cells) })
    }
}
