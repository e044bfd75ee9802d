use std::ops::Deref;

use sain_core::{Error, Result};
use serde::{Deserialize, Serialize};

/// Adding this and taking it away again rounds a number in [0, 1] to a multiple of 2⁻⁵².
///
/// Sums of such multiples are exact, so a distance has the same bits in whatever order, and on
/// whatever instruction set, its terms are added.
pub const GRID_SHIFT: f64 = 1.0;

#[inline]
fn on_grid(value: f64) -> f64 {
    (value + GRID_SHIFT) - GRID_SHIFT
}

/// Rounds a distance to 12 decimals. Ranking, ties and δ all use the rounded value.
///
/// ```
/// assert_eq!(sain_metric::rounded(0.1 + 0.1 + 0.1), 0.3);
/// ```
#[inline]
pub fn rounded(distance: f64) -> f64 {
    // From 2⁵² up every number is whole, so this rounds without a call into the maths library.
    const WHOLE: f64 = (1u64 << 52) as f64;
    ((distance * 1e12 + WHOLE) - WHOLE) / 1e12
}

/// Non-negative weights, scaled to sum to 1.
///
/// ```
/// assert_eq!(*sain_metric::Weights::new(&[1.0, 3.0])?, [0.25, 0.75]);
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Weights {
    each: Vec<f64>,
    sum: f64,
}

impl Weights {
    /// Scales `relative` weights, of which at least one is above 0.
    pub fn new(relative: &[f64]) -> Result<Self> {
        if let Some(weight) = relative.iter().find(|weight| !(weight.is_finite() && **weight >= 0.0)) {
            return Err(Error::parameter("a criterion's weight", weight, "finite and 0 or more"));
        }
        // Dividing by the largest first keeps huge weights from overflowing the sum.
        let largest = relative.iter().copied().fold(0.0, f64::max);
        if largest == 0.0 {
            return Err(Error::parameter("every criterion's weight", 0, "above 0 for at least one"));
        }
        let sum: f64 = relative.iter().map(|weight| weight / largest).sum();
        let each: Vec<f64> = relative.iter().map(|weight| on_grid(weight / largest / sum)).collect();
        Ok(Self { sum: each.iter().sum(), each })
    }

    /// Their exact sum, which is 1 but for rounding.
    pub fn sum(&self) -> f64 {
        self.sum
    }
}

impl Deref for Weights {
    type Target = [f64];

    fn deref(&self) -> &[f64] {
        &self.each
    }
}

/// A distance while its terms are added.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Total {
    /// The sum of the weighted terms so far.
    pub sum: f64,
    /// The weight of the criteria left out so far.
    pub left_out: f64,
}

impl Total {
    /// Adds a criterion's term, or leaves the criterion out if it has none.
    #[inline]
    pub fn add(&mut self, weight: f64, term: Option<f64>) {
        match term {
            Some(term) => self.sum += on_grid(weight * term),
            None => self.left_out += weight,
        }
    }

    /// The weight of the criteria that are not left out.
    #[inline]
    pub fn shared(&self, weights: &Weights) -> f64 {
        weights.sum - self.left_out
    }

    /// The rounded distance, unless every criterion was left out.
    #[inline]
    pub fn distance(&self, weights: &Weights) -> Option<f64> {
        let shared = self.shared(weights);
        (shared > 0.0).then(|| rounded(self.sum / shared))
    }
}
