//! Rules out blocks by counting matching categories, with one bit per record and criterion.
//!
//! Each mismatch adds its whole weight, so a record within reach has few of them. Carry-save
//! adders count 512 records' matches at once, for a tenth of the work of the four-bit codes. The
//! same count over a bit per block first rules out the blocks that lack too many categories.

use fearless_simd::{Level, dispatch, prelude::*, u64x8};

use super::shape::{Form, Shape};
use super::tables::MARGIN;
use super::vector::add_bits;
use crate::segment::{Bitmap, Segment, TALLIED_COLUMNS, VECTOR_WORDS};

pub(super) struct Tally<'a> {
    /// For each criterion, the records in the query's bin, and those whose gap may cost less than a mismatch.
    bitmaps: [[Bitmap<'a>; 2]; TALLIED_COLUMNS],
    /// Whether any gap may.
    has_cheap_gaps: bool,
    criteria: usize,
    /// The least weight among those criteria.
    least_weight: f64,
    /// What the criteria that are not counted add to every record.
    floor: f64,
    /// The fewest matches that a record within reach has.
    needed: usize,
    /// For each tile, the blocks that hold enough of the categories.
    blocks: Vec<u64>,
}

impl<'a> Tally<'a> {
    pub(super) fn new(segment: &'a Segment, shapes: &[Shape], floor: f64) -> Option<Self> {
        let (codebook, mut first_bitmap) = (segment.codebook(), 1);
        let usable = |slot: usize| if shapes[slot].form == Form::Exact { shapes[slot].weight } else { 0.0 };
        let mut weights = Vec::from_iter(codebook.tallied.iter().map(|&slot| usable(slot)));
        weights.sort_unstable_by(|a, b| b.total_cmp(a));
        let counted = (1..).zip(weights).map(|(count, least)| (f64::from(count) * least, least));
        let (_, least_weight) = counted.max_by(|a, b| a.0.total_cmp(&b.0)).filter(|best| best.0 > 0.0)?;

        let mut tally = Self {
            bitmaps: [[segment.codes().bitmap(0); 2]; TALLIED_COLUMNS],
            has_cheap_gaps: false,
            criteria: 0,
            least_weight,
            floor,
            needed: 0,
            blocks: vec![u64::MAX; segment.codes().bitmap(0).blocks.len()],
        };
        for &slot in &codebook.tallied {
            let (shape, bins) = (&shapes[slot], &codebook.columns[slot]);
            if usable(slot) >= least_weight {
                let own = bins.of_category(shape.centre).map(usize::from);
                let gap = (bins.has_gaps() && shape.gap != Some(1.0)).then(|| bins.spans.len() - 1);
                if let Some(first) = own.or(gap) {
                    let bitmap = |bin| segment.codes().bitmap(first_bitmap + bin);
                    let [own, cheap] = &mut tally.bitmaps[tally.criteria];
                    (*own, *cheap) = (bitmap(first), gap.map_or(*cheap, bitmap));
                }
                tally.has_cheap_gaps |= own.is_some() && gap.is_some();
                tally.criteria += 1;
            }
            first_bitmap += bins.spans.len();
        }
        Some(tally)
    }

    pub(super) fn set_reach(&mut self, level: Level, reach: f64) {
        let needed =
            self.criteria.saturating_sub(((reach - self.floor + MARGIN) / self.least_weight) as usize);
        if needed != std::mem::replace(&mut self.needed, needed) {
            dispatch!(level, simd => self.sift_blocks(simd));
        }
    }

    #[inline(always)]
    fn sift_blocks<S: Simd>(&mut self, simd: S) {
        for first in (0..self.blocks.len()).step_by(VECTOR_WORDS) {
            let enough =
                self.have_enough::<S, true>(simd, |bitmap| &bitmap.blocks[first..first + VECTOR_WORDS]);
            enough.store_slice(&mut self.blocks[first..first + VECTOR_WORDS]);
        }
    }

    /// A bit for each of the tile's blocks that holds a record with enough matches.
    #[inline(always)]
    pub(super) fn promising<S: Simd>(&self, simd: S, tile: usize) -> u64 {
        let (mut promising, mut untried) = (0, self.blocks[tile]);
        while untried != 0 {
            let first = untried.trailing_zeros() as usize / VECTOR_WORDS * VECTOR_WORDS;
            untried &= !(0xFF << first);
            let words = |bitmap: &Bitmap<'a>| &bitmap.records[tile][first..first + VECTOR_WORDS];
            let enough = match self.has_cheap_gaps {
                true => self.have_enough::<S, true>(simd, words),
                false => self.have_enough::<S, false>(simd, words),
            };
            promising |= (!enough.simd_eq(0)).to_bitmask() << first;
        }
        promising
    }

    /// Which of 512 bits are set for at least the needed number of criteria.
    #[inline(always)]
    fn have_enough<S: Simd, const GAPS: bool>(
        &self,
        simd: S,
        words: impl Fn(&Bitmap<'a>) -> &'a [u64],
    ) -> u64x8<S> {
        let zero = u64x8::splat(simd, 0);
        let mut bits = [zero; TALLIED_COLUMNS];
        for (bits, [own, gap]) in bits.iter_mut().zip(&self.bitmaps) {
            *bits = u64x8::from_slice(simd, words(own));
            if GAPS {
                *bits |= u64x8::from_slice(simd, words(gap));
            }
        }
        // Each round leaves one binary digit of the count, and half as many carries for the next.
        let mut is_enough = !zero;
        for (place, carries) in [8, 4, 2, 1, 0].into_iter().enumerate() {
            let mut digit = if carries == 0 { bits[0] } else { zero };
            for at in 0..carries {
                (digit, bits[at]) = add_bits(simd, bits[2 * at], bits[2 * at + 1], digit);
            }
            let is_spare = u64x8::splat(simd, (self.needed as u64 >> place & 1).wrapping_sub(1));
            (_, is_enough) = add_bits(simd, digit, is_enough, is_spare);
        }
        is_enough
    }
}
