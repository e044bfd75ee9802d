//! The product of centred rows and the loadings.
//!
//! A general matrix product would first rearrange the loadings, which takes longer than one query's whole
//! answer. Here they are arranged once. Each score is summed in column order, so batches change no bit.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use ndarray::ArrayView2;

/// Components lie side by side in strips of this many: two of the widest vectors.
const STRIP: usize = 16;
/// This many rows share each load of the loadings.
pub(super) const TILE_ROWS: usize = 4;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Loadings {
    /// For each strip of components, their loadings on each column.
    strips: Vec<Vec<[f64; STRIP]>>,
}

impl Loadings {
    /// `loadings` has a row per component.
    pub(super) fn new(loadings: ArrayView2<f64>) -> Self {
        let strip = |components: ArrayView2<f64>| {
            let mut strip = vec![[0.0; STRIP]; components.ncols()];
            for (at, component) in components.rows().into_iter().enumerate() {
                strip.iter_mut().zip(&component).for_each(|(cells, &loading)| cells[at] = loading);
            }
            strip
        };
        Self { strips: loadings.axis_chunks_iter(ndarray::Axis(0), STRIP).map(strip).collect() }
    }

    /// Writes the scores of up to [`TILE_ROWS`] rows. Both slices hold one row after another.
    pub(super) fn score(&self, rows: &[f64], scores: &mut [f64]) {
        dispatch!(Level::new(), simd => self.score_with(simd, rows, scores));
    }

    #[inline(always)]
    fn score_with<S: Simd>(&self, simd: S, rows: &[f64], scores: &mut [f64]) {
        let (lanes, width) = (S::f64s::LEN, self.strips[0].len());
        let count = rows.len() / width;
        let components = scores.len() / count;
        let rows: [&[f64]; TILE_ROWS] = std::array::from_fn(|at| &rows[at.min(count - 1) * width..][..width]);
        for first in (0..components).step_by(2 * lanes) {
            let (strip, lane) =
                (&self.strips[first / STRIP][..width], first % STRIP / (2 * lanes) * (2 * lanes));
            let mut sums = [[S::f64s::splat(simd, 0.0); 2]; TILE_ROWS];
            for column in 0..width {
                let left = S::f64s::from_slice(simd, &strip[column][lane..][..lanes]);
                let right = S::f64s::from_slice(simd, &strip[column][lane + lanes..][..lanes]);
                for row in 0..TILE_ROWS {
                    let x = S::f64s::splat(simd, rows[row][column]);
                    sums[row] = [left.mul_add(x, sums[row][0]), right.mul_add(x, sums[row][1])];
                }
            }
            for (scores, [left, right]) in scores.chunks_exact_mut(components).zip(sums) {
                let (mut cells, taken) = ([0.0; STRIP], (components - first).min(2 * lanes));
                left.store_slice(&mut cells[..lanes]);
                right.store_slice(&mut cells[lanes..][..lanes]);
                scores[first..][..taken].copy_from_slice(&cells[..taken]);
            }
        }
    }
}
