//! The scan over four-bit codes, written once for every instruction set. In scalar terms:
//!
//! ```text
//! for each stage of eight lanes, most telling first:
//!     for each block still alive:
//!         for each record: sum[record] += Σ over lanes of table[lane][code[lane][record]]
//!         the block stays alive if any of its sums is within the limit
//! ```
//!
//! A table has 16 bytes, so one shuffle looks up a vector of codes. Sums saturate, which only lowers them.

use std::cell::RefCell;

use fearless_simd::{Level, dispatch, prelude::*, u8x16, u8x64, u16x32};
use sain_metric::Total;

use super::tables::Stage;
use crate::segment::{BLOCK_ROWS, CODES, LaneSummary, STAGE_LANES, StageCodes, TILE_BLOCKS};

/// One block's sums, as bytes or as 16-bit numbers.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Aligned<T>(pub(super) T);

/// A thread's working memory.
pub(super) struct Scratch {
    narrow: Vec<Aligned<[[u8; 64]; 2]>>,
    pub(super) wide: Vec<Aligned<[[u16; 32]; 4]>>,
    /// The blocks to scan, at most [`TILE_BLOCKS`].
    pub(super) blocks: Vec<u32>,
    /// The records that no bound has ruled out yet.
    pub(super) positions: Vec<u32>,
    pub(super) totals: Vec<Total>,
}

impl Scratch {
    pub(super) fn with<T>(work: impl FnOnce(&mut Self) -> T) -> T {
        thread_local!(static SPARE: RefCell<Option<Scratch>> = const { RefCell::new(None) });
        // It is taken, not borrowed, as a user's filter or distance may itself search.
        let mut scratch = SPARE.take().unwrap_or_else(|| Self {
            narrow: vec![Aligned([[0; 64]; 2]); TILE_BLOCKS],
            wide: vec![Aligned([[0; 32]; 4]); TILE_BLOCKS],
            blocks: Vec::new(),
            positions: Vec::new(),
            totals: Vec::new(),
        });
        let result = work(&mut scratch);
        SPARE.set(Some(scratch));
        result
    }
}

/// For each lane, four tables: the least entry of any set of codes within each quarter of its table.
pub(super) type SetTables = Aligned<[[u8; CODES]; 4]>;

pub(super) fn make_set_tables(level: Level, stages: &[Stage], sets: &mut Vec<SetTables>) {
    sets.resize(stages.len() * STAGE_LANES, Aligned([[0; CODES]; 4]));
    dispatch!(level, simd => set_tables(simd, stages, sets));
}

#[inline(always)]
fn set_tables<S: Simd>(simd: S, stages: &[Stage], sets: &mut [SetTables]) {
    let positions = u8x64::from_fn(simd, |at| at as u8);
    for (stage, sets) in stages.iter().zip(sets.chunks_mut(STAGE_LANES)) {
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

/// A bit for each of a tile's blocks that may hold a record whose sum is within `limit`.
pub(super) fn promising_blocks(
    level: Level,
    stages: &[Stage],
    sets: &[SetTables],
    summaries: &[LaneSummary],
    limit: u8,
) -> u64 {
    dispatch!(level, simd => promising(simd, stages, sets, summaries, limit))
}

#[inline(always)]
fn promising<S: Simd>(
    simd: S,
    stages: &[Stage],
    sets: &[SetTables],
    summaries: &[LaneSummary],
    limit: u8,
) -> u64 {
    let mut sums = u8x64::splat(simd, 0);
    for (stage, sets) in stages.iter().zip(sets.chunks(STAGE_LANES)) {
        for ([low, high], Aligned(set)) in summaries[stage.index * STAGE_LANES..].iter().zip(sets) {
            let (first, second) = look_up(simd, broadcast(simd, &set[0]), broadcast(simd, &set[1]), low);
            let (third, fourth) = look_up(simd, broadcast(simd, &set[2]), broadcast(simd, &set[3]), high);
            sums = sums.saturating_add(first.min(second).min(third.min(fourth)));
        }
        if !sums.simd_le(limit).any_true() {
            break;
        }
    }
    sums.simd_le(limit).to_bitmask()
}

#[inline(always)]
fn broadcast<S: Simd>(simd: S, table: &[u8; CODES]) -> u8x64<S> {
    u8x64::block_splat(u8x16::load_array_ref(simd, table))
}

/// Looks up each byte's low four bits in one table, and its high four in the other.
#[inline(always)]
fn look_up<S: Simd>(simd: S, low: u8x64<S>, high: u8x64<S>, codes: &[u8; 64]) -> (u8x64<S>, u8x64<S>) {
    let codes = u8x64::load_array_ref(simd, codes);
    (low.swizzle_dyn_within_blocks(codes & 0x0F), high.swizzle_dyn_within_blocks(codes >> 4))
}

/// What one stage adds for one half of a block.
#[inline(always)]
fn stage_sums<S: Simd>(
    simd: S,
    tables: &[u8x64<S>; STAGE_LANES],
    codes: &StageCodes,
    half: usize,
) -> u8x64<S> {
    let mut pairs = [u8x64::splat(simd, 0); STAGE_LANES / 2];
    for (pair, sum) in pairs.iter_mut().enumerate() {
        let (low, high) = look_up(simd, tables[2 * pair], tables[2 * pair + 1], &codes[pair][half]);
        *sum = low.saturating_add(high);
    }
    pairs[0].saturating_add(pairs[1]).saturating_add(pairs[2].saturating_add(pairs[3]))
}

/// Adds every stage to the sums of `scratch.blocks`, and lists the records within `limit` in
/// `scratch.positions`. Wide sums stay in `scratch.wide`, in the order of the blocks.
pub(super) fn scan(
    level: Level,
    stages: &[Stage],
    is_wide: bool,
    codes: Codes,
    limit: Option<u16>,
    scratch: &mut Scratch,
) {
    scratch.positions.clear();
    match is_wide {
        true => dispatch!(level, simd => scan_blocks::<_, true>(simd, stages, codes, limit, scratch)),
        false => dispatch!(level, simd => scan_blocks::<_, false>(simd, stages, codes, limit, scratch)),
    }
}

/// The codes of `rows` records, or of as many blocks' centres.
#[derive(Clone, Copy)]
pub(super) struct Codes<'a> {
    pub(super) by_stage: &'a [StageCodes],
    pub(super) rows: usize,
}

#[inline(always)]
fn scan_blocks<S: Simd, const WIDE: bool>(
    simd: S,
    stages: &[Stage],
    codes: Codes,
    listed_up_to: Option<u16>,
    scratch: &mut Scratch,
) {
    let (block_count, limit) = (codes.rows.div_ceil(BLOCK_ROWS), listed_up_to.unwrap_or(u16::MAX));
    let (narrow, wide) = (&mut scratch.narrow[..TILE_BLOCKS], &mut scratch.wide[..TILE_BLOCKS]);
    let (blocks, mut alive_count) = (&scratch.blocks[..], scratch.blocks.len());
    let mut alive: [u8; TILE_BLOCKS] = std::array::from_fn(|at| at as u8);
    for (stages_done, stage) in stages.iter().enumerate() {
        let mut tables = [u8x64::splat(simd, 0); STAGE_LANES];
        for (vector, table) in tables.iter_mut().zip(&stage.tables) {
            *vector = broadcast(simd, table);
        }
        let stage_codes = &codes.by_stage[stage.index * block_count..][..block_count];
        let (visited, visits) = (alive, std::mem::take(&mut alive_count));
        for &at in &visited[..visits] {
            let at = usize::from(at) % TILE_BLOCKS;
            let block = &stage_codes[blocks[at] as usize];
            let mut halves = [stage_sums(simd, &tables, block, 0), stage_sums(simd, &tables, block, 1)];
            let is_alive = if WIDE {
                let ((first, second), (third, fourth)) = (halves[0].widen(), halves[1].widen());
                let mut quarters = [first, second, third, fourth];
                for (sums, stored) in quarters.iter_mut().zip(&mut wide[at].0) {
                    if stages_done > 0 {
                        *sums = sums.saturating_add(u16x32::load_array_ref(simd, stored));
                    }
                    sums.store_array(stored);
                }
                quarters[0].min(quarters[1]).min(quarters[2].min(quarters[3])).simd_le(limit).any_true()
            } else {
                for (sums, stored) in halves.iter_mut().zip(&mut narrow[at].0) {
                    if stages_done > 0 {
                        *sums = sums.saturating_add(u8x64::load_array_ref(simd, stored));
                    }
                    sums.store_array(stored);
                }
                halves[0].min(halves[1]).simd_le(limit as u8).any_true()
            };
            // Writing first and counting after spares a branch that could not be predicted.
            alive[alive_count % TILE_BLOCKS] = at as u8;
            alive_count += usize::from(is_alive);
        }
    }
    if listed_up_to.is_none() {
        return;
    }
    for &at in &alive[..alive_count] {
        let (at, mut within) = (usize::from(at), 0u128);
        if WIDE {
            for (quarter, sums) in wide[at].0.iter().enumerate() {
                within |= u128::from(u16x32::load_array_ref(simd, sums).simd_le(limit).to_bitmask())
                    << (32 * quarter);
            }
        } else {
            for (half, sums) in narrow[at].0.iter().enumerate() {
                within |= u128::from(u8x64::load_array_ref(simd, sums).simd_le(limit as u8).to_bitmask())
                    << (64 * half);
            }
        }
        let first = blocks[at] * BLOCK_ROWS as u32;
        within &= u128::MAX >> (first as usize + BLOCK_ROWS).saturating_sub(codes.rows);
        while within != 0 {
            scratch.positions.push(first + within.trailing_zeros());
            within &= within - 1;
        }
    }
}

/// The `count` rows with the least wide sums, least first, each as `sum << 32 | row`.
pub(super) fn least_rows(level: Level, scratch: &Scratch, rows: usize, count: usize) -> Vec<u64> {
    let mut least = dispatch!(level, simd => rows_near_least(simd, scratch, rows, count));
    if least.len() > count {
        least.select_nth_unstable(count);
        least.truncate(count);
    }
    least.sort_unstable();
    least
}

/// Finds a sum that at least `count` rows are within by bisection, which needs no branch per row.
#[inline(always)]
fn rows_near_least<S: Simd>(simd: S, scratch: &Scratch, rows: usize, count: usize) -> Vec<u64> {
    let blocks = &scratch.wide[..scratch.blocks.len()];
    let padding = if scratch.blocks.contains(&((rows / BLOCK_ROWS) as u32)) {
        BLOCK_ROWS - rows % BLOCK_ROWS
    } else {
        0
    };
    let (mut low, mut high) = (0u32, u32::from(u16::MAX));
    while low < high {
        let (middle, mut within) =
            (if high == u32::from(u16::MAX) { (2 * low + 64).min(high - 1) } else { (low + high) / 2 }, 0);
        for block in blocks {
            for sums in &block.0 {
                within += u16x32::load_array_ref(simd, sums).simd_le(middle as u16).to_bitmask().count_ones()
                    as usize;
            }
        }
        (low, high) = match within {
            _ if within < count + padding => (middle + 1, high),
            _ if within < 2 * (count + padding) => (middle, middle),
            _ => (low, middle),
        };
    }
    let mut least = Vec::with_capacity(2 * (count + padding));
    for (block, &first) in blocks.iter().zip(&scratch.blocks) {
        for (quarter, sums) in block.0.iter().enumerate() {
            let mut within = u16x32::load_array_ref(simd, sums).simd_le(high as u16).to_bitmask();
            while within != 0 {
                let at = within.trailing_zeros() as usize;
                let row = first as usize * BLOCK_ROWS + quarter * 32 + at;
                if row < rows {
                    least.push(u64::from(sums[at]) << 32 | row as u64);
                }
                within &= within - 1;
            }
        }
    }
    least
}
