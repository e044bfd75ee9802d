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

use fearless_simd::{Level, dispatch, prelude::*, u8x64, u16x32};

use super::scratch::{Aligned, MOST_BLOCKS, Scratch};
use super::tables::Stage;
use super::vector::{broadcast, look_up};
use crate::segment::{BLOCK_ROWS, CODES, STAGE_LANES, StageCodes};

/// The codes of `rows` records, or of as many blocks' centres.
#[derive(Clone, Copy)]
pub(super) struct Codes<'a> {
    pub(super) by_stage: &'a [StageCodes],
    pub(super) rows: usize,
    /// Each block's residual codes, and what each code adds.
    pub(super) residuals: Option<(&'a [[u8; BLOCK_ROWS]], [u8; CODES])>,
}

/// Adds up `stages` for `scratch.blocks`, and lists the records within `limit` in `scratch.positions`.
pub(super) fn list_within(
    level: Level,
    stages: &[Stage],
    is_wide: bool,
    codes: Codes,
    limit: u16,
    scratch: &mut Scratch,
) {
    scratch.positions.clear();
    match is_wide {
        true => dispatch!(level, simd => scan::<_, true>(simd, stages, codes, Some(limit), scratch)),
        false => dispatch!(level, simd => scan::<_, false>(simd, stages, codes, Some(limit), scratch)),
    }
}

/// Adds up `stages` for `scratch.blocks`, and gives about `count` rows with the least sums, least first.
pub(super) fn least_rows(
    level: Level,
    stages: &[Stage],
    codes: Codes,
    count: usize,
    scratch: &mut Scratch,
) -> Vec<u32> {
    dispatch!(level, simd => scan::<_, true>(simd, stages, codes, None, scratch));
    let mut least = dispatch!(level, simd => rows_near_least(simd, scratch, codes.rows, count));
    least.sort_unstable();
    least.iter().take(count + count / 2).map(|&ranked| ranked as u32).collect()
}

/// What one stage adds for one block.
#[inline(always)]
fn stage_sums<S: Simd>(simd: S, tables: &[u8x64<S>; STAGE_LANES], codes: &StageCodes) -> u8x64<S> {
    let mut pairs = [u8x64::splat(simd, 0); STAGE_LANES / 2];
    for (pair, sum) in pairs.iter_mut().enumerate() {
        let (low, high) = look_up(simd, tables[2 * pair], tables[2 * pair + 1], &codes[pair]);
        *sum = low.saturating_add(high);
    }
    pairs[0].saturating_add(pairs[1]).saturating_add(pairs[2].saturating_add(pairs[3]))
}

/// A block's running sums, in 8 or 16 bits.
struct Sums<'a, const WIDE: bool> {
    narrow: &'a mut [Aligned<[u8; BLOCK_ROWS]>; MOST_BLOCKS],
    wide: &'a mut [Aligned<[[u16; 32]; 2]>; MOST_BLOCKS],
    limit: u16,
}

impl<const WIDE: bool> Sums<'_, WIDE> {
    /// Adds to the sums, or starts them, and says whether any is within the limit.
    #[inline(always)]
    fn add<S: Simd>(&mut self, simd: S, at: u8, mut addend: u8x64<S>, is_start: bool) -> bool {
        if WIDE {
            let ((mut low, mut high), Aligned(stored)) = (addend.widen(), &mut self.wide[usize::from(at)]);
            if !is_start {
                low = low.saturating_add(u16x32::load_array_ref(simd, &stored[0]));
                high = high.saturating_add(u16x32::load_array_ref(simd, &stored[1]));
            }
            low.store_array(&mut stored[0]);
            high.store_array(&mut stored[1]);
            low.min(high).simd_le(self.limit).any_true()
        } else {
            let Aligned(stored) = &mut self.narrow[usize::from(at)];
            if !is_start {
                addend = addend.saturating_add(u8x64::load_array_ref(simd, stored));
            }
            addend.store_array(stored);
            addend.simd_le(self.limit as u8).any_true()
        }
    }

    /// A bit for each sum within the limit.
    #[inline(always)]
    fn within<S: Simd>(&self, simd: S, at: u8) -> u64 {
        if WIDE {
            let Aligned([low, high]) = &self.wide[usize::from(at)];
            u16x32::load_array_ref(simd, low).simd_le(self.limit).to_bitmask()
                | u16x32::load_array_ref(simd, high).simd_le(self.limit).to_bitmask() << 32
        } else {
            u8x64::load_array_ref(simd, &self.narrow[usize::from(at)].0)
                .simd_le(self.limit as u8)
                .to_bitmask()
        }
    }
}

#[inline(always)]
fn scan<S: Simd, const WIDE: bool>(
    simd: S,
    stages: &[Stage],
    codes: Codes,
    limit: Option<u16>,
    scratch: &mut Scratch,
) {
    let Scratch { narrow, wide, blocks, block_count, positions, .. } = scratch;
    let mut sums = Sums::<WIDE> { narrow, wide, limit: limit.unwrap_or(u16::MAX) };
    let all_blocks = codes.rows.div_ceil(BLOCK_ROWS);
    let (mut alive, mut alive_count): ([u8; MOST_BLOCKS], _) =
        (std::array::from_fn(|at| at as u8), *block_count);
    let mut spare = [0; MOST_BLOCKS];
    let (mut alive, mut spare) = (&mut alive, &mut spare);
    for (stages_done, stage) in stages.iter().enumerate() {
        let mut tables = [u8x64::splat(simd, 0); STAGE_LANES];
        for (vector, table) in tables.iter_mut().zip(&stage.tables) {
            *vector = broadcast(simd, table);
        }
        let stage_codes = &codes.by_stage[stage.index * all_blocks..][..all_blocks];
        let mut kept = 0;
        for &at in &alive[..alive_count] {
            let addend = stage_sums(simd, &tables, &stage_codes[usize::from(blocks[usize::from(at)])]);
            // Writing first and counting after spares a branch that could not be predicted.
            spare[kept % MOST_BLOCKS] = at;
            kept += usize::from(sums.add(simd, at, addend, stages_done == 0));
        }
        (alive, spare, alive_count) = (spare, alive, kept);
        if kept == 0 {
            return;
        }
    }
    if limit.is_none() {
        return;
    }
    if let Some((residuals, table)) = &codes.residuals {
        let (table, mut kept) = (broadcast(simd, table), 0);
        for &at in &alive[..alive_count] {
            let residuals = u8x64::load_array_ref(simd, &residuals[usize::from(blocks[usize::from(at)])]);
            spare[kept % MOST_BLOCKS] = at;
            kept += usize::from(sums.add(simd, at, table.swizzle_dyn_within_blocks(residuals), false));
        }
        (alive, alive_count) = (spare, kept);
    }
    for &at in &alive[..alive_count] {
        let first = usize::from(blocks[usize::from(at)]) * BLOCK_ROWS;
        let mut within = sums.within(simd, at) & u64::MAX >> (first + BLOCK_ROWS).saturating_sub(codes.rows);
        while within != 0 {
            positions.push(first as u32 + within.trailing_zeros());
            within &= within - 1;
        }
    }
}

/// Rows as `sum << 32 | row`. A sum that enough rows are within is found by bisection, with no branch per row.
#[inline(always)]
fn rows_near_least<S: Simd>(simd: S, scratch: &mut Scratch, rows: usize, count: usize) -> Vec<u64> {
    let (sums, blocks) = (&mut scratch.wide[..scratch.block_count], &scratch.blocks[..scratch.block_count]);
    let mut least_by_column = u16x32::splat(simd, u16::MAX);
    for (Aligned(sums), &block) in sums.iter_mut().zip(blocks) {
        if usize::from(block) == rows / BLOCK_ROWS {
            sums.as_flattened_mut()[rows % BLOCK_ROWS..].fill(u16::MAX);
        }
        least_by_column = least_by_column
            .min(u16x32::load_array_ref(simd, &sums[0]).min(u16x32::load_array_ref(simd, &sums[1])));
    }
    // Each of the vector's 32 columns has a sum within its greatest minimum.
    let (mut low, mut high) =
        (least_by_column.reduce_min(), if count <= 32 { least_by_column.reduce_max() } else { u16::MAX });
    high = high.min(u16::MAX - 1);
    while low < high {
        let (middle, mut within) = (low + ((high - low) / 2).min(low / 2 + 64), 0);
        for Aligned(halves) in sums.iter() {
            for half in halves {
                within +=
                    u16x32::load_array_ref(simd, half).simd_le(middle).to_bitmask().count_ones() as usize;
            }
        }
        (low, high) = match within {
            _ if within < count => (middle + 1, high),
            _ if within <= count + count / 2 => (middle, middle),
            _ => (low, middle),
        };
    }
    let mut least = Vec::with_capacity(2 * count);
    for (Aligned(halves), &block) in sums.iter().zip(blocks) {
        let mut within = u16x32::load_array_ref(simd, &halves[0]).simd_le(high).to_bitmask()
            | u16x32::load_array_ref(simd, &halves[1]).simd_le(high).to_bitmask() << 32;
        // Among very many equal sums, any will do.
        while within != 0 && least.len() < 16 * count {
            let at = within.trailing_zeros() as usize;
            least.push(
                u64::from(halves.as_flattened()[at]) << 32 | (usize::from(block) * BLOCK_ROWS + at) as u64,
            );
            within &= within - 1;
        }
    }
    least
}
