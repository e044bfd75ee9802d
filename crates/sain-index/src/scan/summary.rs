//! Rules out whole blocks by which codes they hold, a vector of blocks at a time.

use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

use super::scratch::{Aligned, MOST_BLOCKS, Scratch};
use super::tables::Stage;
use super::vector::{broadcast, look_up};
use crate::segment::{CODES, STAGE_LANES, Segment, TILE_BLOCKS};

/// Later stages seldom repay the lookups.
const MOST_STAGES: usize = 3;

/// For each lane, four tables: the least entry of any set of codes within each quarter of its table.
#[derive(Default)]
pub(super) struct SetTables(Vec<Aligned<[[u8; CODES]; 4]>>);

impl SetTables {
    pub(super) fn make(&mut self, level: Level, stages: &[Stage]) {
        self.0.resize(stages.len().min(MOST_STAGES) * STAGE_LANES, Aligned([[0; CODES]; 4]));
        dispatch!(level, simd => self.fill(simd, stages));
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

    /// Lists in `scratch.blocks` those of `blocks` that may hold a record whose sum is within `limit`.
    pub(super) fn list_promising(
        &self,
        level: Level,
        stages: &[Stage],
        segment: &Segment,
        blocks: Range<usize>,
        limit: u8,
        scratch: &mut Scratch,
    ) {
        dispatch!(level, simd => self.list(simd, stages, segment, blocks, limit, scratch));
    }

    #[inline(always)]
    fn list<S: Simd>(
        &self,
        simd: S,
        stages: &[Stage],
        segment: &Segment,
        blocks: Range<usize>,
        limit: u8,
        scratch: &mut Scratch,
    ) {
        let mut count = 0;
        for tile in blocks.start / TILE_BLOCKS..blocks.end.div_ceil(TILE_BLOCKS) {
            let (summaries, mut sums) = (segment.summaries(tile), u8x64::splat(simd, 0));
            for (stage, sets) in stages.iter().zip(self.0.as_chunks::<STAGE_LANES>().0) {
                for ([low, high], Aligned(set)) in
                    summaries[stage.index * STAGE_LANES..][..STAGE_LANES].iter().zip(sets)
                {
                    let (first, second) =
                        look_up(simd, broadcast(simd, &set[0]), broadcast(simd, &set[1]), low);
                    let (third, fourth) =
                        look_up(simd, broadcast(simd, &set[2]), broadcast(simd, &set[3]), high);
                    sums = sums.saturating_add(first.min(second).min(third.min(fourth)));
                }
                if !sums.simd_le(limit).any_true() {
                    break;
                }
            }
            let first = tile * TILE_BLOCKS;
            let wanted = (u64::MAX << blocks.start.saturating_sub(first))
                & (u64::MAX >> (first + TILE_BLOCKS).saturating_sub(blocks.end));
            let mut promising = sums.simd_le(limit).to_bitmask() & wanted;
            while promising != 0 {
                scratch.blocks[count % MOST_BLOCKS] = (first as u32 + promising.trailing_zeros()) as u16;
                (count, promising) = (count + 1, promising & (promising - 1));
            }
        }
        scratch.block_count = count;
    }
}
