//! Checks on what is read from a file, so that no changed field leads to a panic or a huge allocation.

use serde::{Deserialize, Deserializer};

/// The most numbers, bits or pixels in one cell.
pub(crate) const MOST_CELL_SIZE: usize = 1 << 26;

pub(crate) trait Valid {
    /// Whether fitting could have given this.
    fn is_valid(&self) -> bool;
}

/// For `#[serde(deserialize_with)]`.
pub(crate) fn valid<'de, D: Deserializer<'de>, T: Deserialize<'de> + Valid>(form: D) -> Result<T, D::Error> {
    let invalid = || serde::de::Error::custom("an encoder holds values that no fit gives");
    Some(T::deserialize(form)?).filter(T::is_valid).ok_or_else(invalid)
}

pub(crate) fn all_finite<T: Copy + Into<f64>>(numbers: &[T]) -> bool {
    numbers.iter().all(|&number| number.into().is_finite())
}

pub(crate) fn is_positive(number: f64) -> bool {
    number.is_finite() && number > 0.0
}
