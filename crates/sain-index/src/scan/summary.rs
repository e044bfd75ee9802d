//! Rules out whole blocks by which codes they hold, a vector of blocks at a time.

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

use super::tables::Stage;
use super::vector::{Aligned, broadcast, look_up};
use crate::segment::{CODES, STAGE_LANES, Segment};

/// Later stages seldom repay the lookups.
const MOST_STAGES: usize = 2;

/// For each lane, four tables: the least entry of any set of codes within each quarter of its table.
pub(super) struct SetTables(Vec<Aligned<[[u8; CODES]; 4]>>);

impl SetTables {
    pub(super) fn new(level: Level, stages: &[Stage]) -> Self {
        let mut sets = Self(vec![Aligned([[0; CODES]; 4]); stages.len().min(MOST_STAGES) * STAGE_LANES]);
        dispatch!(level, simd => sets.fill(simd, stages));
        sets
    }

    #[inline(always)]
    fn fill<S: Simd>(&mut self, simd: S, stages: &[Stage]) {
        let positions = u8x64::from_fn(simd, |at| at as u8);
        for (stage, sets) in stages.iter().zip(self.0.chunks_mut(STAGE_LANES)) {
            for (table, set) in stage.tables.iter().zip(sets) {
                let (table, mut least) = (broadcast(simd, table), u8x64::splat(simd, u8::MAX));
                for bit in 0..4u8 {
                    let entries = table.swizzle_dyn_within_blocks(((positions >> 2) & 0b1100) + bit);
                    least = (positions & (1 << bit)).simd_eq(0).select(least, least.min(entries));
                }
                least.store_slice(set.0.as_flattened_mut());
            }
        }
    }

    /// A bit for each of the tile's blocks that may hold a record whose sum is within `limit`.
    #[inline(always)]
    pub(super) fn promising<S: Simd>(
        &self,
        simd: S,
        stages: &[Stage],
        segment: &Segment,
        tile: usize,
        limit: u8,
    ) -> u64 {
        let (summaries, mut sums) = (segment.codes().summaries(tile), u8x64::splat(simd, 0));
        for (stage, sets) in stages.iter().zip(self.0.as_chunks::<STAGE_LANES>().0) {
            for ([low, high], Aligned(set)) in
                summaries[stage.index * STAGE_LANES..][..STAGE_LANES].iter().zip(sets)
            {
                let (first, second) = look_up(simd, broadcast(simd, &set[0]), broadcast(simd, &set[1]), low);
                let (third, fourth) = look_up(simd, broadcast(simd, &set[2]), broadcast(simd, &set[3]), high);
                sums = sums.saturating_add(first.min(second).min(third.min(fourth)));
            }
            if !sums.simd_le(limit).any_true() {
                return 0;
            }
        }
        sums.simd_le(limit).to_bitmask()
    }
}
