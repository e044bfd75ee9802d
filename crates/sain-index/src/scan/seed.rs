//! Guesses the nearest records: the best-looking records of the best-looking blocks. The nearer
//! their reach is to the final one, the less the scan lets through.

use fearless_simd::{Level, dispatch, mask16x32, prelude::*, u16x32};

use super::kernel::{add, loaded, stage_sums};
use super::tables::Stage;
use super::vector::Aligned;
use crate::segment::{BLOCK_ROWS, Mask, Segment, StageCodes, set_bits};

type BlockSums = Aligned<[[u8; BLOCK_ROWS]; 2]>;

/// The positions of at least `count` records that are likely to be near, if there are as many.
pub(super) fn likely_nearest(
    level: Level,
    stages: &[Stage],
    segment: &Segment,
    mask: &Mask,
    k: usize,
    count: usize,
) -> Vec<u32> {
    let (block_count, codes) = (segment.block_count(), segment.codes());
    let occupied: usize = mask.blocks.iter().map(|blocks| blocks.count_ones() as usize).sum();
    // Blocks that a condition has thinned out hold fewer good records each.
    let thinning = ((occupied * BLOCK_ROWS) as f64 / mask.count as f64).sqrt();
    let seed_blocks =
        (((block_count / 32).clamp(4, 32) + block_count / 512 + k / 4) as f64 * thinning) as usize;
    let holding =
        |rows: &[u64]| Vec::from_iter((0..rows.len() as u32).filter(|&block| rows[block as usize] != 0));
    let blocks = match occupied <= 2 * seed_blocks {
        true => holding(&mask.records),
        false => {
            let most_telling = &stages[..stages.len().div_ceil(2).max(2).min(stages.len())];
            let centres =
                Rows { codes: &codes.centres, block_count: mask.blocks.len(), wanted: &mask.blocks };
            least_rows(level, most_telling, centres, &holding(&mask.blocks), seed_blocks)
        }
    };
    least_rows(
        level,
        stages,
        Rows { codes: &codes.coarse, block_count, wanted: &mask.records },
        &blocks,
        count,
    )
}

/// The codes of records, or of blocks' centres, with a bit for each that may be chosen.
#[derive(Clone, Copy)]
struct Rows<'a> {
    codes: &'a [StageCodes],
    block_count: usize,
    wanted: &'a [u64],
}

/// Among `blocks`, about `count` rows with the least sums.
fn least_rows(level: Level, stages: &[Stage], rows: Rows, blocks: &[u32], count: usize) -> Vec<u32> {
    let mut sums = vec![Aligned([[0; BLOCK_ROWS]; 2]); blocks.len()];
    dispatch!(level, simd => add_up(simd, stages, rows, blocks, &mut sums));
    let mut least = dispatch!(level, simd => near_least(simd, &sums, blocks, count));
    if least.len() > 2 * count {
        least.select_nth_unstable(count);
        least.truncate(count);
    }
    least.into_iter().map(|ranked| ranked as u32).collect()
}

#[inline(always)]
fn add_up<S: Simd>(simd: S, stages: &[Stage], rows: Rows, blocks: &[u32], sums: &mut [BlockSums]) {
    for stage in stages {
        let (tables, codes) = (loaded(simd, stage), &rows.codes[stage.index * rows.block_count..]);
        for (Aligned(sums), &block) in sums.iter_mut().zip(blocks) {
            add::<S, true>(simd, sums, stage_sums(simd, &tables, &codes[block as usize]), false, 0);
        }
    }
    for (sums, &block) in sums.iter_mut().zip(blocks) {
        let (wanted, [low, high]) = (rows.wanted[block as usize], halves(simd, sums));
        let (never, stored) =
            (u16x32::splat(simd, u16::MAX), bytemuck::cast_mut::<_, [[u16; 32]; 2]>(&mut sums.0));
        mask16x32::from_bitmask(simd, wanted & 0xFFFF_FFFF).select(low, never).store_array(&mut stored[0]);
        mask16x32::from_bitmask(simd, wanted >> 32).select(high, never).store_array(&mut stored[1]);
    }
}

#[inline(always)]
fn halves<S: Simd>(simd: S, sums: &BlockSums) -> [u16x32<S>; 2] {
    let [low, high] = bytemuck::cast_ref::<_, [[u16; 32]; 2]>(&sums.0);
    [u16x32::load_array_ref(simd, low), u16x32::load_array_ref(simd, high)]
}

#[inline(always)]
fn within<S: Simd>(simd: S, sums: &BlockSums, limit: u16) -> u64 {
    let [low, high] = halves(simd, sums);
    low.simd_le(limit).to_bitmask() | high.simd_le(limit).to_bitmask() << 32
}

/// Rows as `sum << 32 | row`. A sum that enough rows are within is found by bisection, with no branch per row.
#[inline(always)]
fn near_least<S: Simd>(simd: S, sums: &[BlockSums], blocks: &[u32], count: usize) -> Vec<u64> {
    let mut least_by_column = u16x32::splat(simd, u16::MAX);
    for sums in sums {
        let [low, high] = halves(simd, sums);
        least_by_column = least_by_column.min(low.min(high));
    }
    // Each of the vector's 32 columns has a sum within the greatest of their minimums.
    let (mut low, mut high) =
        (least_by_column.reduce_min(), if count <= 32 { least_by_column.reduce_max() } else { u16::MAX });
    high = high.min(u16::MAX - 1);
    while low < high {
        let (middle, mut rows) = (low + ((high - low) / 2).min(low / 2 + 64), 0);
        for sums in sums {
            rows += within(simd, sums, middle).count_ones() as usize;
        }
        (low, high) = match rows {
            _ if rows < count => (middle + 1, high),
            _ if rows <= count + count / 2 => (middle, middle),
            _ => (low, middle),
        };
    }
    let mut least = Vec::with_capacity(2 * count);
    for (sums, &block) in sums.iter().zip(blocks) {
        let each: &[u16] = bytemuck::cast_slice(&sums.0);
        // Among very many equal sums, any will do.
        let limit = if least.len() < 16 * count { Some(high) } else { high.checked_sub(1) };
        let Some(limit) = limit else { break };
        least.extend(
            set_bits(within(simd, sums, limit))
                .map(|at| u64::from(each[at]) << 32 | (block as usize * BLOCK_ROWS + at) as u64),
        );
    }
    least
}
