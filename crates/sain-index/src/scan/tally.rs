//! Rules out blocks by counting matching categories, with one bit per record and criterion.
//!
//! Each mismatch adds its whole weight, so a record within reach has few of them. Carry-save
//! adders count 512 records' matches at once, for a tenth of the work of the four-bit codes.

use fearless_simd::{prelude::*, u64x8};

use super::shape::{Form, Shape};
use super::tables::MARGIN;
use crate::segment::{Segment, TALLIED_COLUMNS, TILE_BLOCKS};

type Bitmap<'a> = &'a [[u64; TILE_BLOCKS]];

pub(super) struct Tally<'a> {
    /// For each criterion, the records in the query's bin, and those whose gap may cost less than a mismatch.
    bitmaps: [[Bitmap<'a>; 2]; TALLIED_COLUMNS],
    /// Whether any gap may.
    has_cheap_gaps: bool,
    criteria: usize,
    /// The least weight among those criteria.
    least_weight: f64,
    /// The fewest matches that a record within reach has.
    needed: usize,
}

impl<'a> Tally<'a> {
    pub(super) fn new(segment: &'a Segment, shapes: &[Shape]) -> Option<Self> {
        let (codebook, mut first_bitmap) = (segment.codebook(), 1);
        let usable = |slot: usize| if shapes[slot].form == Form::Exact { shapes[slot].weight } else { 0.0 };
        let weights = || codebook.tallied.iter().map(|&slot| usable(slot)).filter(|&weight| weight > 0.0);
        let counted_weight = |least: &f64| weights().filter(|weight| weight >= least).count() as f64 * least;
        let least_weight = weights().max_by(|a, b| counted_weight(a).total_cmp(&counted_weight(b)))?;

        let mut tally = Self {
            bitmaps: [[segment.bitmap(0); 2]; TALLIED_COLUMNS],
            has_cheap_gaps: false,
            criteria: 0,
            least_weight,
            needed: 0,
        };
        for &slot in &codebook.tallied {
            let (shape, bins) = (&shapes[slot], &codebook.columns[slot]);
            if usable(slot) >= least_weight {
                let own = bins.of_category(shape.centre).map(usize::from);
                let gap =
                    bins.spans.iter().position(|span| span[0].is_nan()).filter(|_| shape.gap != Some(1.0));
                tally.bitmaps[tally.criteria] =
                    [own.or(gap), gap].map(|bin| segment.bitmap(bin.map_or(0, |bin| first_bitmap + bin)));
                tally.has_cheap_gaps |= own.is_some() && gap.is_some();
                tally.criteria += 1;
            }
            first_bitmap += bins.spans.len();
        }
        Some(tally)
    }

    pub(super) fn set_reach(&mut self, reach: f64) {
        self.needed = self.criteria.saturating_sub(((reach + MARGIN) / self.least_weight) as usize);
    }

    /// A bit for each of the tile's blocks that holds a record with enough matches.
    #[inline(always)]
    pub(super) fn promising<S: Simd>(&self, simd: S, tile: usize) -> u64 {
        match self.has_cheap_gaps {
            true => self.count::<S, true>(simd, tile),
            false => self.count::<S, false>(simd, tile),
        }
    }

    #[inline(always)]
    fn count<S: Simd, const GAPS: bool>(&self, simd: S, tile: usize) -> u64 {
        let (zero, mut promising) = (u64x8::splat(simd, 0), 0);
        for first in (0..TILE_BLOCKS).step_by(8) {
            let mut bits = [zero; TALLIED_COLUMNS];
            for (bits, [own, gap]) in bits.iter_mut().zip(&self.bitmaps) {
                *bits = u64x8::from_slice(simd, &own[tile][first..first + 8]);
                if GAPS {
                    *bits |= u64x8::from_slice(simd, &gap[tile][first..first + 8]);
                }
            }
            // Each round leaves one binary digit of the count, and half as many carries for the next.
            let mut is_enough = !zero;
            for (place, carries) in [8, 4, 2, 1, 0].into_iter().enumerate() {
                let mut digit = if carries == 0 { bits[0] } else { zero };
                for at in 0..carries {
                    let (a, b) = (bits[2 * at], bits[2 * at + 1]);
                    (bits[at], digit) = ((a & b) | (digit & (a ^ b)), digit ^ a ^ b);
                }
                let is_spare = u64x8::splat(simd, (self.needed as u64 >> place & 1).wrapping_sub(1));
                is_enough = (digit & is_enough) | (is_spare & (digit | is_enough));
            }
            promising |= (!is_enough.simd_eq(zero)).to_bitmask() << first;
        }
        promising
    }
}
