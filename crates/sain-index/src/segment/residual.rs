//! A tighter bound from the same four bits, for records with many ordered criteria.
//!
//! Measuring from a bin's near edge loses half its width on average. Measuring from its middle, and
//! taking off the record's own weighted distance from its bins' middles, loses a quarter, and is
//! still a bound by the triangle inequality. That distance is the record's residual.

use std::borrow::Cow;

use rayon::prelude::*;
use sain_encode::ScalarCriterion;
use serde::{Deserialize, Serialize};

use super::bins::{Binned, Bins, CODES};

/// With fewer criteria of like width, one record's residual is too far from the next one's to help.
const LEAST_CRITERIA: f64 = 10.0;
const ROWS_AT_ONCE: usize = 4096;

/// What a segment's residual codes stand for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Residuals {
    /// The scalar criteria's weights. The residuals hold for these alone.
    pub(crate) weights: Vec<f64>,
    /// A record with code `c` has a residual of at most `greatest − c × step`.
    pub(crate) greatest: f64,
    pub(crate) step: f64,
}

impl Bins {
    /// Each bin's middle, or NaN where it is measured from its edges. A wide bin of outliers is, or
    /// its records' residuals would dwarf the others'.
    pub(super) fn middles(&self) -> [f64; CODES] {
        let (mut middles, widest) = ([f64::NAN; CODES], 2.5 * self.typical_width());
        for (middle, [low, high]) in middles.iter_mut().zip(&self.spans).filter(|_| self.fine_grid.is_some())
        {
            *middle = if high - low <= widest { (low + high) / 2.0 } else { f64::NAN };
        }
        middles
    }

    fn typical_width(&self) -> f64 {
        let mut widths: Vec<f64> =
            self.spans.iter().map(|[low, high]| high - low).filter(|width| !width.is_nan()).collect();
        widths.sort_by(f64::total_cmp);
        widths.get(widths.len() / 2).copied().filter(|_| self.fine_grid.is_some()).unwrap_or(0.0)
    }
}

impl Residuals {
    /// The residuals and each row's code, if they are worth having.
    pub(super) fn fit(
        criteria: &[&ScalarCriterion],
        cells: &[Cow<[f64]>],
        binned: &[Binned],
        weights: &[f64],
    ) -> Option<(Self, Vec<u8>)> {
        let widths = binned.iter().zip(weights).map(|(column, weight)| weight * column.bins.typical_width());
        let (sum, squares) =
            widths.fold((0.0, 0.0), |(sum, squares), width| (sum + width, squares + width * width));
        if sum * sum <= LEAST_CRITERIA * squares {
            return None;
        }
        let middles: Vec<[f64; CODES]> = binned.iter().map(|column| column.bins.middles()).collect();
        let mut residuals = vec![0.0; cells.first()?.len()];
        residuals.par_chunks_mut(ROWS_AT_ONCE).enumerate().for_each(|(chunk, residuals)| {
            let first = chunk * ROWS_AT_ONCE;
            for slot in (0..binned.len()).filter(|&slot| binned[slot].bins.fine_grid.is_some()) {
                for ((residual, &cell), &bin) in
                    residuals.iter_mut().zip(&cells[slot][first..]).zip(&binned[slot].coarse[first..])
                {
                    // `max` turns the NaN of a gap, or of a bin without a middle, into 0.
                    *residual += weights[slot]
                        * (criteria[slot].bounded(cell) - middles[slot][usize::from(bin) % CODES])
                            .abs()
                            .max(0.0);
                }
            }
        });
        let (least, greatest) =
            residuals.iter().fold((f64::MAX, 0.0f64), |(low, high), &x| (low.min(x), high.max(x)));
        let step = (greatest - least) / CODES as f64;
        let codes = residuals
            .iter()
            .map(|residual| (((greatest - residual) / step) as u8).min(CODES as u8 - 1))
            .collect();
        Some((Self { weights: weights.to_vec(), greatest, step }, codes))
    }
}
