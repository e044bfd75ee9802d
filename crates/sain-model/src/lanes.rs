//! One number per inner fold, side by side in a vector register, so that fitting every fold costs
//! about as much as fitting one. Lane `f` always belongs to the fit that never saw fold `f`.

use std::iter::Sum;
use std::ops::{Add, AddAssign, Div, Mul, Sub};

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8};
use serde::{Deserialize, Serialize};

/// The number of inner folds.
pub(crate) const FOLDS: usize = 8;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[repr(align(32))]
pub(crate) struct Lanes(pub [f32; FOLDS]);

impl Lanes {
    pub(crate) const ZERO: Self = Self([0.0; FOLDS]);

    #[inline(always)]
    pub(crate) fn splat(value: f32) -> Self {
        Self([value; FOLDS])
    }

    #[inline(always)]
    pub(crate) fn from_fn(value: impl FnMut(usize) -> f32) -> Self {
        Self(std::array::from_fn(value))
    }

    #[inline(always)]
    pub(crate) fn map(self, change: impl Fn(f32) -> f32) -> Self {
        Self::from_fn(|lane| change(self.0[lane]))
    }

    #[inline(always)]
    pub(crate) fn zip(self, other: Self, join: impl Fn(f32, f32) -> f32) -> Self {
        Self::from_fn(|lane| join(self.0[lane], other.0[lane]))
    }

    /// `self / other`, and 0 where `other` is not positive, as in a fold with no rows to learn from.
    pub(crate) fn over(self, other: Self) -> Self {
        self.zip(other, |above, below| if below > f32::MIN_POSITIVE { above / below } else { 0.0 })
    }

    pub(crate) fn mean(self) -> f64 {
        self.0.iter().map(|&value| f64::from(value)).sum::<f64>() / FOLDS as f64
    }

    /// One row's own value of something that carries its training weights, which are 0 in its own fold's lane.
    pub(crate) fn per_row(self) -> f64 {
        self.mean() * FOLDS as f64 / (FOLDS - 1) as f64
    }

    /// The jackknife's variance of the mean: how far it would move with another sample of patients.
    pub(crate) fn jackknife(self) -> f64 {
        let deviations = self - self.mean() as f32;
        (deviations * deviations).mean() * (FOLDS - 1) as f64
    }

    pub(crate) fn highest(self) -> f32 {
        self.0.into_iter().fold(f32::MIN, f32::max)
    }

    #[inline(always)]
    pub(crate) fn load<S: Simd>(&self, simd: S) -> f32x8<S> {
        f32x8::load_array_ref(simd, &self.0)
    }

    #[inline(always)]
    pub(crate) fn set<S: Simd>(&mut self, value: f32x8<S>) {
        value.store_array(&mut self.0);
    }

    #[inline(always)]
    pub(crate) fn raise<S: Simd>(&mut self, simd: S, amount: f32x8<S>) {
        self.set(self.load(simd) + amount);
    }
}

impl<S: Simd> From<f32x8<S>> for Lanes {
    #[inline(always)]
    fn from(value: f32x8<S>) -> Self {
        Self(value.to_array())
    }
}

macro_rules! lanewise {
    ($($operator:ident $method:ident),*) => {$(
        impl $operator for Lanes {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                self.zip(other, f32::$method)
            }
        }

        impl $operator<f32> for Lanes {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: f32) -> Self {
                self.zip(Self::splat(other), f32::$method)
            }
        }
    )*};
}

lanewise!(Add add, Sub sub, Mul mul, Div div);

impl AddAssign for Lanes {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Lanes {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::ZERO, Add::add)
    }
}

/// Runs `body` compiled for the CPU's vector instructions. Only separate multiplications and
/// additions are used inside, so every instruction set gives the same bits.
macro_rules! vectorised {
    ($simd:ident => $body:expr) => {
        fearless_simd::dispatch!(fearless_simd::Level::new(), $simd => $body)
    };
}
pub(crate) use vectorised;

pub(crate) fn dot(left: &[Lanes], right: &[Lanes]) -> Lanes {
    vectorised!(simd => {
        let mut sum = Lanes::ZERO.load(simd);
        for (left, right) in left.iter().zip(right) {
            sum += left.load(simd) * right.load(simd);
        }
        sum.into()
    })
}

/// `target += factor · source`.
pub(crate) fn add_scaled(target: &mut [Lanes], factor: Lanes, source: &[Lanes]) {
    vectorised!(simd => {
        for (target, source) in target.iter_mut().zip(source) {
            target.raise(simd, factor.load(simd) * source.load(simd));
        }
    });
}

/// The largest size in each lane.
pub(crate) fn largest_size(values: &[Lanes]) -> Lanes {
    vectorised!(simd => {
        let mut largest = Lanes::ZERO.load(simd);
        for value in values {
            largest = largest.max(value.load(simd).abs());
        }
        largest.into()
    })
}

/// Scales each lane so that its largest is 1, and sets all but its `most` largest to 0.
pub(crate) fn keep_largest(values: &mut [Lanes], most: usize) {
    for lane in 0..FOLDS {
        let mut order = Vec::from_iter(0..values.len());
        order.sort_by(|&a, &b| values[b].0[lane].total_cmp(&values[a].0[lane]));
        let largest = order.first().map_or(0.0, |&at| values[at].0[lane]).max(f32::MIN_POSITIVE);
        for (place, at) in order.into_iter().enumerate() {
            values[at].0[lane] = if place < most { values[at].0[lane] / largest } else { 0.0 };
        }
    }
}

/// `e^x` to 6 digits, with `x` held within ±30.
#[inline(always)]
pub(crate) fn exp<S: Simd>(x: f32x8<S>) -> f32x8<S> {
    let x = x.max(-30.0).min(30.0);
    let twos = (x * std::f32::consts::LOG2_E).round_ties_even();
    let r = x - twos * std::f32::consts::LN_2;
    let series = ((((r * (1.0 / 120.0) + 1.0 / 24.0) * r + 1.0 / 6.0) * r + 0.5) * r + 1.0) * r + 1.0;
    let power: f32x8<S> = ((twos.to_int::<i32x8<S>>() + 127) << 23).bitcast();
    series * power
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_agrees_with_the_standard_library() {
        for step in -290..290 {
            let x = Lanes::from_fn(|lane| step as f32 / 10.0 + lane as f32 / 80.0);
            let ours: Lanes = vectorised!(simd => exp(x.load(simd)).into());
            assert!((ours / x.map(f32::exp)).map(|ratio| (ratio - 1.0).abs()).highest() < 1e-5);
        }
    }
}
