//! The scan over four-bit codes, written once for every instruction set. In scalar terms:
//!
//! ```text
//! for each tile of 64 blocks:
//!     for each two or three stages of eight lanes, most telling first:
//!         for each block still alive:
//!             for each record: sum[record] += Σ over lanes of table[lane][code[lane][record]]
//!             the block stays alive if any of its sums is within the limit
//! ```
//!
//! A table has 16 bytes, so one shuffle looks up a vector of codes. Sums saturate, which only lowers them.

use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*, u8x64, u16x32};

use super::ranges::Ranges;
use super::summary::SetTables;
use super::tables::Stage;
use super::tally::Tally;
use super::vector::{Aligned, broadcast, look_up};
use crate::segment::{BLOCK_ROWS, CODES, Mask, STAGE_LANES, Segment, StageCodes, TILE_BLOCKS, set_bits};

const TRIAL_TILES: usize = 4;
/// Fewer blocks than this are scanned sooner than their tile is tallied.
const LEAST_TALLIED_BLOCKS: u32 = 12;

/// One query's tables, as the kernel takes them.
#[derive(Clone, Copy)]
pub(super) struct Sieve<'a> {
    /// The records to look at.
    pub(super) mask: &'a Mask,
    pub(super) stages: &'a [Stage],
    pub(super) ranges: Option<&'a Ranges>,
    pub(super) tally: Option<&'a Tally<'a>>,
    pub(super) sets: Option<&'a SetTables>,
    /// What each residual code adds.
    pub(super) residuals: Option<[u8; CODES]>,
    /// Whether sums need 16 bits.
    pub(super) is_wide: bool,
    pub(super) limit: u16,
}

/// One tile's running sums. Narrow sums use the first half of each block's bytes.
pub(super) type TileSums = [Aligned<[[u8; BLOCK_ROWS]; 2]>; TILE_BLOCKS];

impl Sieve<'_> {
    /// The share of the blocks that the bounds on blocks leave, judged on a few tiles.
    pub(super) fn share_left(self, level: Level, segment: &Segment) -> f64 {
        let tiles = segment.block_count().div_ceil(TILE_BLOCKS);
        let tried = (0..tiles).step_by(tiles.div_ceil(TRIAL_TILES).max(8));
        let left = |tile| dispatch!(level, simd => self.promising(simd, segment, tile)).count_ones();
        let all: u32 = tried.clone().map(|tile| self.mask.blocks[tile].count_ones()).sum();
        f64::from(tried.map(left).sum::<u32>() + 1) / f64::from(all + 1)
    }

    /// A bit for each of the tile's blocks that the bounds on blocks leave.
    #[inline(always)]
    fn promising<S: Simd>(self, simd: S, segment: &Segment, tile: usize) -> u64 {
        let mut alive = self.mask.blocks[tile];
        if let Some(ranges) = self.ranges.filter(|_| alive != 0) {
            alive &= ranges.promising(simd, segment, tile);
        }
        if let Some(sets) = self.sets.filter(|_| alive != 0) {
            alive &= sets.promising(simd, self.stages, segment, tile, self.limit as u8);
        }
        if let Some(tally) = self.tally.filter(|_| alive.count_ones() >= LEAST_TALLIED_BLOCKS) {
            alive &= tally.promising(simd, tile);
        }
        alive
    }

    /// Appends the positions of the records in `tiles` whose sums are within the limit.
    pub(super) fn sift(
        self,
        level: Level,
        segment: &Segment,
        tiles: Range<usize>,
        sums: &mut TileSums,
        positions: &mut Vec<u32>,
    ) {
        match self.is_wide {
            true => dispatch!(level, simd => self.scan::<_, true>(simd, segment, tiles, sums, positions)),
            false => dispatch!(level, simd => self.scan::<_, false>(simd, segment, tiles, sums, positions)),
        }
    }

    #[inline(always)]
    fn scan<S: Simd, const WIDE: bool>(
        self,
        simd: S,
        segment: &Segment,
        tiles: Range<usize>,
        sums: &mut TileSums,
        positions: &mut Vec<u32>,
    ) {
        let (codes, block_count) = (&*segment.codes().coarse, segment.block_count());
        // Blocks that the ranges leave are near, and it takes more to abandon them.
        let is_near = self.ranges.is_some() && !WIDE && self.stages.len() > 2;
        let (first, later) = self.stages.split_at(if is_near { 3 } else { self.stages.len().min(2) });
        for tile in tiles {
            let blocks = tile * TILE_BLOCKS..block_count.min((tile + 1) * TILE_BLOCKS);
            let mut pass = Pass {
                simd,
                codes: &codes[blocks.start..],
                records: &self.mask.records.as_chunks().0[tile],
                block_count,
                limit: self.limit,
                alive: self.promising(simd, segment, tile),
                sums: &mut *sums,
            };
            let residuals =
                self.residuals.as_ref().map(|table| (table, &segment.codes().residuals[blocks.clone()]));
            pass.run::<WIDE, true>(first, residuals);
            // A check after every second stage abandons nearly as early, at two thirds of the cost.
            for stages in later.chunks(2) {
                if pass.alive == 0 {
                    break;
                }
                pass.run::<WIDE, false>(stages, None);
            }
            for at in set_bits(pass.alive) {
                let first = (blocks.start + at) * BLOCK_ROWS;
                let records = self.mask.records[blocks.start + at];
                let within = add::<S, WIDE>(simd, &mut sums[at].0, u8x64::splat(simd, 0), false, self.limit);
                positions.extend(set_bits(within & records).map(|row| (first + row) as u32));
            }
        }
    }
}

/// A table, and the codes of a tile's records to look up in it.
type Residuals<'a> = (&'a [u8; CODES], &'a [[u8; BLOCK_ROWS]]);

/// One tile on its way through the stages.
struct Pass<'a, S> {
    simd: S,
    /// The codes from the tile's first block on.
    codes: &'a [StageCodes],
    records: &'a [u64; TILE_BLOCKS],
    block_count: usize,
    limit: u16,
    alive: u64,
    sums: &'a mut TileSums,
}

impl<S: Simd> Pass<'_, S> {
    /// Adds up to three stages to the sums of the living blocks, or starts the sums with them.
    #[inline(always)]
    fn run<const WIDE: bool, const STARTS: bool>(&mut self, stages: &[Stage], residuals: Option<Residuals>) {
        match stages {
            _ if self.alive == 0 => {}
            [a, b, c] if STARTS && !WIDE => self.add_up::<3, WIDE, STARTS>([a, b, c], residuals),
            [a, b] => self.add_up::<2, WIDE, STARTS>([a, b], residuals),
            [a] => self.add_up::<1, WIDE, STARTS>([a], residuals),
            _ => unreachable!("a pass has one to three stages"),
        }
    }

    #[inline(always)]
    fn add_up<const N: usize, const WIDE: bool, const STARTS: bool>(
        &mut self,
        stages: [&Stage; N],
        residuals: Option<Residuals>,
    ) {
        let (simd, zero) = (self.simd, u8x64::splat(self.simd, 0));
        let (mut tables, mut codes) = ([[zero; STAGE_LANES]; N], [self.codes; N]);
        for (at, stage) in stages.into_iter().enumerate() {
            (tables[at], codes[at]) = (loaded(simd, stage), &self.codes[stage.index * self.block_count..]);
        }
        let residual_table = if let Some((table, _)) = residuals { broadcast(simd, table) } else { zero };
        let mut alive = 0;
        for at in set_bits(self.alive) {
            let mut addend = stage_sums(simd, &tables[0], &codes[0][at]);
            for stage in 1..N {
                addend = addend.saturating_add(stage_sums(simd, &tables[stage], &codes[stage][at]));
            }
            if let Some((_, codes)) = residuals {
                let codes = u8x64::load_array_ref(simd, &codes[at]);
                addend = addend.saturating_add(residual_table.swizzle_dyn_within_blocks(codes));
            }
            alive |= u64::from(
                add::<S, WIDE>(simd, &mut self.sums[at].0, addend, STARTS, self.limit) & self.records[at]
                    != 0,
            ) << at;
        }
        self.alive = alive;
    }
}

/// A stage's tables, in registers.
#[inline(always)]
pub(super) fn loaded<S: Simd>(simd: S, stage: &Stage) -> [u8x64<S>; STAGE_LANES] {
    let mut tables = [u8x64::splat(simd, 0); STAGE_LANES];
    for (vector, table) in tables.iter_mut().zip(&stage.tables) {
        *vector = broadcast(simd, table);
    }
    tables
}

/// What one stage adds for one block.
#[inline(always)]
pub(super) fn stage_sums<S: Simd>(simd: S, tables: &[u8x64<S>; STAGE_LANES], codes: &StageCodes) -> u8x64<S> {
    let mut pairs = [u8x64::splat(simd, 0); STAGE_LANES / 2];
    for (pair, sum) in pairs.iter_mut().enumerate() {
        let (low, high) = look_up(simd, tables[2 * pair], tables[2 * pair + 1], &codes[pair]);
        *sum = low.saturating_add(high);
    }
    pairs[0].saturating_add(pairs[1]).saturating_add(pairs[2].saturating_add(pairs[3]))
}

/// Adds to a block's sums, or starts them, and gives a bit for each that is within the limit.
#[inline(always)]
pub(super) fn add<S: Simd, const WIDE: bool>(
    simd: S,
    stored: &mut [[u8; BLOCK_ROWS]; 2],
    mut addend: u8x64<S>,
    is_start: bool,
    limit: u16,
) -> u64 {
    if WIDE {
        let ((mut low, mut high), stored) = (addend.widen(), bytemuck::cast_mut::<_, [[u16; 32]; 2]>(stored));
        if !is_start {
            low = low.saturating_add(u16x32::load_array_ref(simd, &stored[0]));
            high = high.saturating_add(u16x32::load_array_ref(simd, &stored[1]));
        }
        low.store_array(&mut stored[0]);
        high.store_array(&mut stored[1]);
        low.simd_le(limit).to_bitmask() | high.simd_le(limit).to_bitmask() << 32
    } else {
        if !is_start {
            addend = addend.saturating_add(u8x64::load_array_ref(simd, &stored[0]));
        }
        addend.store_array(&mut stored[0]);
        addend.simd_le(limit as u8).to_bitmask()
    }
}
