//! Bounded lattices with a complement, and the metric `(x ∧ ¬y) ∨ (¬x ∧ y)` that they carry.
//!
//! ```
//! use sain_metric::lattice::{Lattice, Rational};
//! let unit = Rational::UNIT;
//! assert_eq!(unit.size(&unit.distance(&0.40, &0.41)), 0.41);
//! assert_eq!(unit.extended(Some(&0.25), None), 0.75);
//! ```

use sain_core::{Error, Result};

/// A bounded distributive lattice whose complement reverses the order.
pub trait Lattice {
    /// A value of the domain.
    type Element: Clone + PartialEq;

    /// The least element.
    fn bottom(&self) -> Self::Element;

    /// `x ∧ y`.
    fn meet(&self, x: &Self::Element, y: &Self::Element) -> Self::Element;

    /// `x ∨ y`.
    fn join(&self, x: &Self::Element, y: &Self::Element) -> Self::Element;

    /// `¬x`.
    fn complement(&self, x: &Self::Element) -> Self::Element;

    /// An element as a number, from 0 for the least to 1 for the greatest.
    fn size(&self, x: &Self::Element) -> f64;

    /// `(x ∧ ¬y) ∨ (¬x ∧ y)` for different elements, and the least element for equal ones.
    fn distance(&self, x: &Self::Element, y: &Self::Element) -> Self::Element {
        if x == y {
            return self.bottom();
        }
        self.join(&self.meet(x, &self.complement(y)), &self.meet(&self.complement(x), y))
    }

    /// The distance where `None` is missing: `x ∨ ¬x` for one gap, and the least element for two.
    fn extended(&self, x: Option<&Self::Element>, y: Option<&Self::Element>) -> Self::Element {
        match (x, y) {
            (Some(x), Some(y)) => self.distance(x, y),
            (Some(known), None) | (None, Some(known)) => self.join(known, &self.complement(known)),
            (None, None) => self.bottom(),
        }
    }
}

/// False and true.
#[derive(Clone, Copy, Debug, Default)]
pub struct Boolean;

impl Lattice for Boolean {
    type Element = bool;

    fn bottom(&self) -> bool {
        false
    }

    fn meet(&self, x: &bool, y: &bool) -> bool {
        x & y
    }

    fn join(&self, x: &bool, y: &bool) -> bool {
        x | y
    }

    fn complement(&self, x: &bool) -> bool {
        !x
    }

    fn size(&self, x: &bool) -> f64 {
        f64::from(*x)
    }
}

/// The whole numbers from 0 to a greatest one. A larger element counts as the greatest.
#[derive(Clone, Copy, Debug)]
pub struct Natural {
    greatest: u64,
}

impl Natural {
    /// The numbers from 0 to `greatest`, which is at least 1.
    pub fn new(greatest: u64) -> Result<Self> {
        if greatest == 0 {
            Err(Error::parameter("the greatest element", 0, "at least 1"))
        } else {
            Ok(Self { greatest })
        }
    }

    /// N-valued logic: element `i` stands for the truth value `i / (values − 1)`, which is its [size](Lattice::size).
    pub fn n_valued(values: u64) -> Result<Self> {
        Self::new(values.saturating_sub(1))
            .map_err(|_| Error::parameter("the number of truth values", values, "at least 2"))
    }
}

impl Lattice for Natural {
    type Element = u64;

    fn bottom(&self) -> u64 {
        0
    }

    fn meet(&self, x: &u64, y: &u64) -> u64 {
        *x.min(y)
    }

    fn join(&self, x: &u64, y: &u64) -> u64 {
        *x.max(y)
    }

    fn complement(&self, x: &u64) -> u64 {
        self.greatest.saturating_sub(*x)
    }

    fn size(&self, x: &u64) -> f64 {
        self.greatest.min(*x) as f64 / self.greatest as f64
    }
}

/// The numbers of a closed interval. The complement mirrors it: `¬x = low + high − x`.
#[derive(Clone, Copy, Debug)]
pub struct Rational {
    low: f64,
    high: f64,
}

impl Rational {
    /// The interval [0, 1].
    pub const UNIT: Self = Self { low: 0.0, high: 1.0 };

    /// The numbers from `low` to `high`.
    pub fn new(low: f64, high: f64) -> Result<Self> {
        match low < high && (high - low).is_finite() {
            true => Ok(Self { low, high }),
            false => {
                Err(Error::parameter("the interval", format!("{low} to {high}"), "finite, low end first"))
            }
        }
    }
}

impl Lattice for Rational {
    type Element = f64;

    fn bottom(&self) -> f64 {
        self.low
    }

    fn meet(&self, x: &f64, y: &f64) -> f64 {
        x.min(*y)
    }

    fn join(&self, x: &f64, y: &f64) -> f64 {
        x.max(*y)
    }

    fn complement(&self, x: &f64) -> f64 {
        self.high - (x - self.low)
    }

    fn size(&self, x: &f64) -> f64 {
        ((x - self.low) / (self.high - self.low)).clamp(0.0, 1.0)
    }
}

/// Bit strings of one length, bit by bit. The size of a distance is the Hamming distance over that length.
#[derive(Clone, Copy, Debug)]
pub struct BitStrings {
    /// The bits in a string.
    pub length: usize,
}

impl Lattice for BitStrings {
    type Element = Vec<bool>;

    fn bottom(&self) -> Vec<bool> {
        vec![false; self.length]
    }

    fn meet(&self, x: &Vec<bool>, y: &Vec<bool>) -> Vec<bool> {
        x.iter().zip(y).map(|(x, y)| x & y).collect()
    }

    fn join(&self, x: &Vec<bool>, y: &Vec<bool>) -> Vec<bool> {
        x.iter().zip(y).map(|(x, y)| x | y).collect()
    }

    fn complement(&self, x: &Vec<bool>) -> Vec<bool> {
        x.iter().map(|bit| !bit).collect()
    }

    fn size(&self, x: &Vec<bool>) -> f64 {
        x.iter().filter(|&&bit| bit).count() as f64 / self.length.max(1) as f64
    }
}
