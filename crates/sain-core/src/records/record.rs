use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Value;

/// A record's number: data rows count from 0 in the order added, and a number is never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct RecordId(pub u64);

impl RecordId {
    const FIRST_SYNTHETIC: u64 = 1 << 52;

    /// The id of the `count`-th made-up record, such as one from SMOTE. No real record has it.
    pub fn synthetic(count: u64) -> Self {
        Self(Self::FIRST_SYNTHETIC + count)
    }

    /// Whether the record was made up.
    pub fn is_synthetic(self) -> bool {
        self.0 >= Self::FIRST_SYNTHETIC
    }
}

impl fmt::Display for RecordId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// One patient's named values. Write one with [`record!`](crate::record!).
///
/// It serialises as a plain map, such as `{"age":61,"stage":"II","chol":null}`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record(Vec<(String, Value)>);

impl Record {
    /// The record with `name` set to `value`.
    pub fn with(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        let (name, value) = (name.into(), value.into());
        match self.0.iter_mut().find(|(known, _)| *known == name) {
            Some((_, old)) => *old = value,
            None => self.0.push((name, value)),
        }
        self
    }

    /// The value under `name`.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.iter().find_map(|(known, value)| (known == name).then_some(value))
    }

    /// Every name and value.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Value)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }
}

impl<N: Into<String>, V: Into<Value>> FromIterator<(N, V)> for Record {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(cells: I) -> Self {
        Self(cells.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

/// Writes a [`Record`].
///
/// ```
/// use sain_core::{Missing, Value, record};
/// let patient = record! { "age" => 63, "stage" => "II", "chol" => Missing };
/// assert_eq!(patient.get("age"), Some(&Value::Number(63.0)));
/// ```
#[macro_export]
macro_rules! record {
    ($($name:expr => $value:expr),* $(,)?) => {
        $crate::Record::default()$(.with($name, $value))*
    };
}
