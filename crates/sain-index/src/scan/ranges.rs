//! Rules out blocks by the ranges of their records' sums of correlated criteria.

use fearless_simd::{f32x16, prelude::*};

use super::shape::{Form, Shape};
use super::tables::MARGIN;
use crate::segment::{BUNDLES, FINE_MISSING, Segment, TILE_BLOCKS};

const WIDTH: usize = 16;

pub(super) struct Ranges {
    /// The query's own sums.
    sums: [f32; BUNDLES],
    /// The sums differ by at most this many times the distance, plus the slack.
    stretch: f64,
    slack: f64,
    limit: f32,
}

impl Ranges {
    pub(super) fn new(segment: &Segment, shapes: &[Shape], total_weight: f64) -> Option<Self> {
        let codebook = segment.codebook();
        let (mut sums, mut stretch, mut slack) = ([0.0; BUNDLES], 0.0f64, 0.0);
        for strand in &codebook.strands {
            let (shape, bins) = (&shapes[strand.slot], &codebook.columns[strand.slot]);
            let (slope, step) = (f64::from(strand.factor.abs()), bins.fine_grid?[1]);
            let middle = f64::from(FINE_MISSING) / 2.0;
            // By how many fine codes a record may differ from `centre` beyond what its term accounts for.
            let (centre, unaccounted) = if shape.form == Form::Exact && shape.weight > 0.0 {
                stretch = stretch.max(slope / (shape.weight * step));
                let (centre, gap) = (bins.fine(shape.centre), shape.gap.unwrap_or(0.0) / step);
                let of_gap = strand.stand_in.map_or(0.0, |code| (centre - f64::from(code)).abs() - gap);
                (centre, of_gap.max(0.5))
            } else {
                (middle, middle)
            };
            sums[strand.bundle] += f64::from(strand.factor) * centre;
            slack += slope * unaccounted + f64::from(f32::EPSILON);
        }
        let (sums, slack) = (sums.map(|sum| sum as f32), slack + MARGIN);
        (stretch > 0.0).then_some(Self { sums, stretch: stretch * total_weight, slack, limit: f32::MAX })
    }

    pub(super) fn set_reach(&mut self, reach: f64) {
        self.limit = ((reach + MARGIN) * self.stretch + self.slack) as f32;
    }

    /// A bit for each of the tile's blocks whose ranges come within reach of the query's sums.
    #[inline(always)]
    pub(super) fn promising<S: Simd>(&self, simd: S, segment: &Segment, tile: usize) -> u64 {
        let (ranges, mut promising) = (&segment.codes().ranges[tile], 0);
        for first in (0..TILE_BLOCKS).step_by(WIDTH) {
            let mut apart = f32x16::splat(simd, 0.0);
            for ([lows, highs], &sum) in ranges.iter().zip(&self.sums) {
                let nearest = f32x16::from_slice(simd, &lows[first..first + WIDTH]).max(sum);
                apart += (nearest.min(f32x16::from_slice(simd, &highs[first..first + WIDTH])) - sum).abs();
            }
            promising |= apart.simd_le(self.limit).to_bitmask() << first;
        }
        promising
    }
}
