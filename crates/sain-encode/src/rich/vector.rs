//! Cells that are numbers or bits already: embeddings, distributions, colours and bit strings.

use sain_core::{Column, Error, Result, Value};
use sain_metric::cielab;
use serde::{Deserialize, Serialize};

use super::Encoder;
use super::encoder::unsuited;
use super::sample::{commonest, divisor};
use crate::valid::{MOST_CELL_SIZE, Valid};

/// The length that a column's cells share. None when it held no cell; then any length passes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Length(Option<usize>);

impl Length {
    pub(super) fn fit(column: &Column) -> Self {
        Self(commonest(column.values().filter_map(|value| match value {
            Value::Vector(numbers) => Some(numbers.len()),
            Value::Bits(bits) => Some(bits.len()),
            _ => None,
        })))
    }

    pub(super) fn get(self) -> usize {
        self.0.unwrap_or(0).max(1)
    }

    fn check(self, found: usize, unit: &str) -> Result<()> {
        match self.0 {
            _ if found == 0 => {
                Err(Error::data(format!("the cell has no {unit}"), "give some, or mark it missing"))
            }
            _ if found > MOST_CELL_SIZE => {
                Err(Error::limit(MOST_CELL_SIZE as u64, "numbers or bits in a cell"))
            }
            Some(usual) if usual != found => Err(Error::data(
                format!("the cell has {found} {unit}, and the column's others have {usual}"),
                "give every cell the same number",
            )),
            _ => Ok(()),
        }
    }

    /// The numbers, divided by the largest in size so that no sum of them overflows.
    fn numbers(self, value: &Value) -> Result<Vec<f64>> {
        let Value::Vector(numbers) = value else { return Err(unsuited(value, "a vector")) };
        self.check(numbers.len(), "numbers")?;
        // Sizes sort as their bits do, with NaN last, and whole numbers are far quicker to compare.
        let largest = f64::from_bits(numbers.iter().map(|number| number.abs().to_bits()).max().unwrap_or(0));
        if !largest.is_finite() {
            return Err(Error::data("the vector holds a number that is not finite", "mend the cell"));
        }
        let largest = divisor(largest);
        Ok(numbers.iter().map(|number| number / largest).collect())
    }

    /// Masses or counts, scaled to sum to 1.
    pub(super) fn distribution(self, value: &Value) -> Result<Vec<f64>> {
        let masses = self.numbers(value)?;
        let sum: f64 = masses.iter().sum();
        if sum == 0.0 || masses.iter().any(|&mass| mass < 0.0) {
            let remedy = "give counts or shares of 0 or more, or mark the cell missing";
            return Err(Error::data("the distribution has a negative bin, or no mass at all", remedy));
        }
        Ok(masses.iter().map(|mass| mass / sum).collect())
    }

    pub(super) fn bits(self, value: &Value) -> Result<&[bool]> {
        let Value::Bits(bits) = value else { return Err(unsuited(value, "a bit string")) };
        self.check(bits.len(), "bits").map(|()| &bits[..])
    }
}

/// An embedding at length 1, where the Euclidean distance rises with the cosine distance.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Direction(pub(super) Length);

impl Encoder for Direction {
    fn feature_count(&self) -> usize {
        self.0.get()
    }

    fn encode(&self, value: &Value) -> Result<Vec<f64>> {
        let mut numbers = self.0.numbers(value)?;
        let length = divisor(numbers.iter().map(|number| number * number).sum::<f64>().sqrt());
        numbers.iter_mut().for_each(|number| *number /= length);
        Ok(numbers)
    }
}

/// A colour in CIELAB, where the Euclidean distance is how different colours look.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Lab;

impl Encoder for Lab {
    fn feature_count(&self) -> usize {
        3
    }

    fn encode(&self, value: &Value) -> Result<Vec<f64>> {
        let rgb =
            if let Value::Vector(numbers) = value { <[f64; 3]>::try_from(&numbers[..]).ok() } else { None };
        let rgb = rgb.filter(|rgb| rgb.iter().all(|part| (0.0..=255.0).contains(part)));
        let fault =
            || Error::data("the cell is not a colour", "give red, green and blue, each from 0 to 255");
        Ok(cielab(rgb.ok_or_else(fault)?).to_vec())
    }
}

impl Valid for Length {
    fn is_valid(&self) -> bool {
        self.get() <= MOST_CELL_SIZE
    }
}
