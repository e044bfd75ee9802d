//! Guesses the nearest records: the best-looking records of the best-looking blocks. The nearer
//! their reach is to the final one, the less the scan lets through.

use fearless_simd::{Level, dispatch, prelude::*, u16x32};

use super::kernel::{add, loaded, stage_sums};
use super::tables::Stage;
use super::vector::{Aligned, set_bits};
use crate::segment::{BLOCK_ROWS, Segment, StageCodes};

type BlockSums = Aligned<[[u8; BLOCK_ROWS]; 2]>;

/// The positions of at least `count` records that are likely to be near, if there are as many.
pub(super) fn likely_nearest(
    level: Level,
    stages: &[Stage],
    segment: &Segment,
    k: usize,
    count: usize,
) -> Vec<u32> {
    let block_count = segment.block_count();
    let seed_blocks = (block_count / 32).clamp(4, 32) + block_count / 512 + k / 4;
    let all_of = |count: usize| Vec::from_iter(0..count as u32);
    let blocks = match block_count <= 2 * seed_blocks {
        true => all_of(block_count),
        false => {
            let most_telling = &stages[..stages.len().div_ceil(2).max(2).min(stages.len())];
            let centre_blocks = all_of(block_count.div_ceil(BLOCK_ROWS));
            least_rows(level, most_telling, segment.centres(), block_count, &centre_blocks, seed_blocks)
        }
    };
    least_rows(level, stages, segment.codes(), segment.len(), &blocks, count)
}

/// Among `blocks` of the codes of `rows` rows, about `count` with the least sums.
fn least_rows(
    level: Level,
    stages: &[Stage],
    codes: &[StageCodes],
    rows: usize,
    blocks: &[u32],
    count: usize,
) -> Vec<u32> {
    let mut sums = vec![Aligned([[0; BLOCK_ROWS]; 2]); blocks.len()];
    dispatch!(level, simd => add_up(simd, stages, codes, rows, blocks, &mut sums));
    let mut least = dispatch!(level, simd => near_least(simd, &sums, blocks, count));
    if least.len() > 2 * count {
        least.select_nth_unstable(count);
        least.truncate(count);
    }
    least.into_iter().map(|ranked| ranked as u32).collect()
}

#[inline(always)]
fn add_up<S: Simd>(
    simd: S,
    stages: &[Stage],
    codes: &[StageCodes],
    rows: usize,
    blocks: &[u32],
    sums: &mut [BlockSums],
) {
    for stage in stages {
        let (tables, codes) = (loaded(simd, stage), &codes[stage.index * rows.div_ceil(BLOCK_ROWS)..]);
        for (Aligned(sums), &block) in sums.iter_mut().zip(blocks) {
            add::<S, true>(simd, sums, stage_sums(simd, &tables, &codes[block as usize]), false, 0);
        }
    }
    if let Some(last) = blocks.iter().position(|&block| block as usize == rows / BLOCK_ROWS) {
        sums[last].0.as_flattened_mut()[rows % BLOCK_ROWS * size_of::<u16>()..].fill(u8::MAX);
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
