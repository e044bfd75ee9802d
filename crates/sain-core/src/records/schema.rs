use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::date;
use crate::{DateReadings, Error, ImageView, Result, SignalView, TextView, Value, label_key, truth_of};

/// How numbers are brought into [0, 1]. Every scale is frozen when it is fitted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Scale {
    /// From the repository's least value to its greatest.
    #[default]
    Range,
    /// The repository's smoothed distribution function.
    Rank,
    /// From the repository's 1st percentile to its 99th.
    Robust,
    /// A range known beforehand.
    Declared {
        /// The value that becomes 0.
        low: f64,
        /// The value that becomes 1.
        high: f64,
    },
}

/// What a column holds, and so how its cells are compared.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// Measurements and counts.
    Numeric,
    /// Dates and times, held as days since 1970-01-01.
    Date,
    /// Yes or no, however it is spelled.
    Boolean,
    /// Yes or no, where two absences are no evidence of likeness.
    AsymmetricBinary,
    /// Categories in no order.
    Nominal,
    /// Categories in the given order, lowest first.
    Ordinal(Vec<String>),
    /// Categories whose distances an expert has given.
    Expert {
        /// The categories.
        labels: Vec<String>,
        /// A symmetric matrix over them, in [0, 1], with a zero diagonal.
        distances: Vec<Vec<f64>>,
    },
    /// Recordings of one or many channels.
    Signal(SignalView),
    /// Grey images.
    Image(ImageView),
    /// Free text.
    Text(TextView),
    /// Sets of codes or keywords.
    Set,
    /// Distributions over fixed bins.
    Distribution,
    /// A user's own vectors.
    Embedding,
    /// Bit strings.
    Bits,
    /// Red, green and blue from 0 to 255.
    Colour,
}

impl Kind {
    /// Categories in the given order, lowest first.
    pub fn ordinal<S: Into<String>>(order: impl IntoIterator<Item = S>) -> Self {
        Self::Ordinal(order.into_iter().map(Into::into).collect())
    }

    /// Whether cells are held as [`Cells::Numbers`](crate::Cells::Numbers).
    pub fn holds_numbers(&self) -> bool {
        matches!(self, Self::Numeric | Self::Date)
    }

    /// Whether cells are held as [`Cells::Labels`](crate::Cells::Labels).
    pub fn holds_labels(&self) -> bool {
        use Kind::*;
        matches!(self, Boolean | AsymmetricBinary | Nominal | Ordinal(_) | Expert { .. })
    }

    /// Whether a cell is one number or one label.
    pub fn is_scalar(&self) -> bool {
        self.holds_numbers() || self.holds_labels()
    }

    /// Reads one number, date, category or text. Yes and no are the numbers 1 and 0.
    ///
    /// ```
    /// use sain_core::Kind;
    /// let day = Kind::Date.parse("13 Feb 2024")?;
    /// assert_eq!((day.as_number(), Kind::Date.print(&day)), (Some(19_766.0), "2024-02-13".into()));
    /// # Ok::<(), sain_core::Error>(())
    /// ```
    pub fn parse(&self, text: &str) -> Result<Value> {
        let unfit = |what: &str, remedy: &str| Error::data(format!("{text:?} is not {what}"), remedy);
        match self {
            Self::Numeric => {
                let number = text.trim().parse().ok().or_else(|| truth_of(text).map(f64::from));
                let remedy = "mend the cell, or declare the column categorical";
                number.map(Value::from).ok_or_else(|| unfit("a number", remedy).setting("categorical", ""))
            }
            Self::Date => {
                let days = DateReadings::of(text).clear();
                days.map(Value::from)
                    .ok_or_else(|| unfit("a date with one reading", "write it like 2024-12-31"))
            }
            _ if self.holds_labels() || matches!(self, Self::Text(_)) => Ok(text.into()),
            _ => Err(unfit(&format!("a {self} value"), "mend the cell or the kind")),
        }
    }

    /// A cell as people write it. [`Self::parse`] reads a number, date or category back.
    pub fn print(&self, value: &Value) -> String {
        match (self, value) {
            (Self::Date, Value::Number(days)) => date::written(*days),
            _ => value.to_string(),
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Numeric => "numeric",
            Self::Date => "date",
            Self::Boolean => "boolean",
            Self::AsymmetricBinary => "asymmetric-binary",
            Self::Nominal => "nominal",
            Self::Ordinal(_) => "ordinal",
            Self::Expert { .. } => "expert",
            Self::Signal(_) => "signal",
            Self::Image(_) => "image",
            Self::Text(_) => "text",
            Self::Set => "set",
            Self::Distribution => "distribution",
            Self::Embedding => "embedding",
            Self::Bits => "bits",
            Self::Colour => "colour",
        })
    }
}

/// What a column is used for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// Records are compared on it, and models learn from it.
    #[default]
    Criterion,
    /// Left out, and never carried into a repository, model or report.
    Ignored,
    /// The user's own record key. A repository stores it; models do not.
    Key,
    /// Rows that share its value are one patient's, and stay in one fold. Never shown.
    Group,
    /// Part of an outcome. A repository stores it, but does not compare on it.
    Outcome,
}

/// The columns of a file that together gave one signal, image or vector, by which queries are read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    /// The columns' names, in order.
    pub columns: Arc<[String]>,
    /// The pixels in a row, if they are an image.
    pub width: Option<usize>,
}

/// What a field's role rests on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Basis {
    /// Nobody has said whether the column is a criterion.
    Open,
    /// It was taken for an identifier.
    Guessed,
    /// It was declared, or was judged and is no identifier.
    #[default]
    Settled,
}

/// A column's name, kind and use.
///
/// Setting its role, weight or scale declares it, so that it is never [taken for an identifier](crate::Table::identified).
///
/// ```
/// use sain_core::{Field, Kind, Scale};
/// let age = Field::new("age", Kind::Numeric).scale(Scale::Declared { low: 0.0, high: 120.0 }).weight(2.0);
/// assert!(age.check().is_ok() && age.weight(-1.0).check().is_err());
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Field {
    /// The column's name.
    pub name: String,
    /// What it holds.
    pub kind: Kind,
    /// What it is used for.
    pub role: Role,
    /// Its weight in the distance, relative to the other criteria's. The default is 1.
    pub weight: f64,
    /// The scale of a numeric criterion, where it differs from the metric's.
    pub scale: Option<Scale>,
    /// Whether a numeric or ordinal criterion takes the lattice distance, not the absolute difference.
    pub lattice: bool,
    /// The file's columns that it was gathered from, if it is named by their prefix.
    #[serde(default)]
    pub span: Option<Span>,
    /// Spellings of a missing cell, such as `-999`. They apply to queries and added records too.
    #[serde(default)]
    pub missing: Vec<String>,
    /// The unit that its numbers were written with, such as `kg`. A query may write it too, but no other.
    #[serde(default)]
    pub unit: Option<String>,
    #[serde(default)]
    pub(super) basis: Basis,
}

impl PartialEq for Field {
    /// Whether a role was declared or guessed makes no difference.
    fn eq(&self, other: &Self) -> bool {
        let Self { name, kind, role, weight, scale, lattice, span, missing, unit, basis: _ } = self;
        (name, kind, role, weight, unit)
            == (&other.name, &other.kind, &other.role, &other.weight, &other.unit)
            && (scale, lattice, span, missing) == (&other.scale, &other.lattice, &other.span, &other.missing)
    }
}

impl Field {
    /// A criterion of weight 1.
    pub fn new(name: impl Into<String>, kind: Kind) -> Self {
        Self {
            name: name.into(),
            kind,
            role: Role::Criterion,
            weight: 1.0,
            scale: None,
            lattice: false,
            span: None,
            missing: Vec::new(),
            unit: None,
            basis: Basis::Open,
        }
    }

    /// Sets what the column is used for. A key or group holds labels, never numbers.
    pub fn role(mut self, role: Role) -> Self {
        if matches!(role, Role::Key | Role::Group) && self.kind == Kind::Numeric {
            self.kind = Kind::Nominal;
        }
        Self { role, basis: Basis::Settled, ..self }
    }

    /// Sets the weight.
    pub fn weight(self, weight: f64) -> Self {
        Self { weight, basis: Basis::Settled, ..self }
    }

    /// Sets the scale.
    pub fn scale(self, scale: Scale) -> Self {
        Self { scale: Some(scale), basis: Basis::Settled, ..self }
    }

    /// Selects the lattice distance.
    pub fn lattice(self) -> Self {
        Self { lattice: true, basis: Basis::Settled, ..self }
    }

    /// Adds spellings of a missing cell. A number matches however it is written.
    pub fn missing<S: Into<String>>(mut self, spellings: impl IntoIterator<Item = S>) -> Self {
        for spelling in spellings.into_iter().map(Into::into) {
            if !self.missing.contains(&spelling) {
                self.missing.push(spelling);
            }
        }
        self
    }

    /// Whether a text is one of the [spellings of a missing cell](Self::missing).
    pub fn means_missing(&self, text: &str) -> bool {
        self.missing.iter().any(|spelling| label_key(spelling) == label_key(text))
    }

    /// The numbers that stand for a missing cell.
    pub fn missing_numbers(&self) -> Vec<f64> {
        self.missing.iter().filter_map(|spelling| self.missing_number(spelling)).collect()
    }

    fn missing_number(&self, spelling: &str) -> Option<f64> {
        match self.kind {
            Kind::Date => DateReadings::of(spelling).clear(),
            _ => spelling.trim().parse().ok(),
        }
    }

    /// A cell without the field's unit, in any letter case, in the singular or the plural.
    pub fn without_unit<'a>(&self, cell: &'a str) -> &'a str {
        let Some(unit) = &self.unit else { return cell };
        let stem = |unit: &str| if unit.len() > 2 { unit.trim_end_matches('s') } else { unit }.to_lowercase();
        let number = cell.trim_end_matches(|c: char| !c.is_ascii_digit());
        let written = cell.find(|c: char| c.is_alphabetic() || "%°".contains(c)).unwrap_or(number.len());
        match cell.strip_prefix(unit.as_str()) {
            Some(amount) => amount.trim(),
            None if stem(cell[written..].trim()) == stem(unit) => cell[..written].trim(),
            None => cell,
        }
    }

    /// Whether its role is a [guess](crate::Table::identified) that it is an identifier.
    pub fn is_guessed(&self) -> bool {
        self.basis == Basis::Guessed
    }

    /// Checks the weight, the declared range, and the order or matrix of the categories.
    pub fn check(&self) -> Result<()> {
        let fault = |problem: String, remedy: &str| Err(Error::data(problem, remedy).in_column(&self.name));
        if !(self.weight.is_finite() && self.weight >= 0.0) {
            return fault(format!("the weight is {}", self.weight), "give a finite weight of 0 or more");
        }
        if let Some(Scale::Declared { low, high }) = self.scale
            && !(low < high && (high - low).is_finite())
        {
            return fault(
                format!("the declared range is {low} to {high}"),
                "give a finite range, low end first",
            );
        }
        if let Kind::Ordinal(labels) | Kind::Expert { labels, .. } = &self.kind {
            let distinct: HashSet<&str> = labels.iter().map(|label| label_key(label)).collect();
            if labels.is_empty() || distinct.len() < labels.len() {
                return fault(
                    "the declared categories are empty or repeat".into(),
                    "list each category once",
                );
            }
        }
        if let Kind::Expert { labels, distances } = &self.kind {
            let size = labels.len();
            let is_square = distances.len() == size && distances.iter().all(|row| row.len() == size);
            let fits = |i: usize, j: usize| {
                (0.0..=1.0).contains(&distances[i][j]) && distances[i][j] == distances[j][i]
            };
            if !(is_square && (0..size).all(|i| distances[i][i] == 0.0 && (0..i).all(|j| fits(i, j)))) {
                let remedy = "give a symmetric matrix in [0, 1] with a row per category and a zero diagonal";
                return fault("the expert's matrix is not a table of distances".into(), remedy);
            }
        }
        Ok(())
    }
}

/// The fields of a table, in order. Queries are [conformed](crate::Table::conform) to a model's schema.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Schema(Vec<Field>);

impl Schema {
    /// The fields.
    pub fn fields(&self) -> &[Field] {
        &self.0
    }

    /// The field called `name`.
    pub fn field(&self, name: &str) -> Option<&Field> {
        self.0.iter().find(|field| field.name == name)
    }
}

impl FromIterator<Field> for Schema {
    fn from_iter<I: IntoIterator<Item = Field>>(fields: I) -> Self {
        Self(fields.into_iter().collect())
    }
}
