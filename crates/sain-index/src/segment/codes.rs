//! What the scan reads in place of the cells: a few bits of each, and summaries of each block.

use std::borrow::Cow;

use rayon::prelude::*;
use sain_encode::ScalarCriterion;
use sain_metric::ScalarDistance;
use serde::{Deserialize, Serialize};

use super::array::Array;
use super::bins::{Binned, Bins, CODES};
use super::bundles::TileRanges;
use super::residual::Residuals;
use super::{
    BLOCK_ROWS, BUNDLES, Codebook, Mask, OVERRUN, STAGE_LANES, TILE_BLOCKS, VECTOR_WORDS, bundles, order,
    set_bits,
};

/// Rows are turned from columns this many at a time, so that the reads stay in cache.
const TRANSPOSE_ROWS: usize = 64;

/// One stage of one block: for each pair of lanes, a byte per record that holds both codes.
pub(crate) type StageCodes = [[u8; BLOCK_ROWS]; STAGE_LANES / 2];
/// One lane of one tile: for each block, the low and the high byte of the set of codes it holds.
type LaneSummary = [[u8; 64]; 2];

/// The records in one bin.
#[derive(Clone, Copy)]
pub(crate) struct Bitmap<'a> {
    /// For each tile and block, a bit per record.
    pub(crate) records: &'a [[u64; TILE_BLOCKS]],
    /// For each tile, a bit per block that holds any of them, padded to whole vectors.
    pub(crate) blocks: &'a [u64],
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Codes {
    pub(crate) codebook: Codebook,
    blocks: usize,
    /// For each stage, every block.
    pub(crate) coarse: Array<StageCodes>,
    /// Each block's most typical codes, laid out as if the blocks were records.
    pub(crate) centres: Array<StageCodes>,
    summaries: Array<LaneSummary>,
    /// Each tile's ranges of sums, if the codebook has strands.
    pub(crate) ranges: Array<TileRanges>,
    /// Each block's residual codes, if the codebook has residuals.
    pub(crate) residuals: Array<[u8; BLOCK_ROWS]>,
    bitmaps: Array<[u64; TILE_BLOCKS]>,
    block_bitmaps: Array<u64>,
    /// Every record's byte per scalar criterion, then the overrun, if the codebook has fine codes.
    pub(crate) fine: Array<u8>,
}

/// The arrays' lengths, in the order of their fields.
fn lengths(codebook: &Codebook, rows: usize) -> [usize; 8] {
    let (stages, blocks, bitmaps) =
        (codebook.stage_count(), rows.div_ceil(BLOCK_ROWS), codebook.bitmap_count());
    let tiles = blocks.div_ceil(TILE_BLOCKS);
    [
        stages * blocks,
        stages * tiles,
        stages * STAGE_LANES * tiles,
        if codebook.strands.is_empty() { 0 } else { tiles },
        if codebook.residuals.is_some() { blocks } else { 0 },
        bitmaps * tiles,
        bitmaps * tiles.next_multiple_of(VECTOR_WORDS),
        if codebook.has_fine_codes() { rows * codebook.columns.len() + OVERRUN } else { 0 },
    ]
}

impl Codes {
    /// Codes the criteria's cells, and gives the row at each position and the position of each row.
    pub(super) fn new(
        criteria: &[&ScalarCriterion],
        weights: &[f64],
        cells: &[Cow<[f64]>],
        rows: usize,
    ) -> (Self, [Vec<u32>; 2]) {
        let binned: Vec<Binned> =
            criteria.par_iter().zip(cells).map(|(scalar, cells)| Bins::fit(scalar, cells)).collect();
        let by_spread = order::by_spread(&binned, weights);
        let (mut codebook, lanes) = Codebook::pack(&binned, &by_spread, rows);
        let slope = |slot: usize| {
            let is_difference = *criteria[slot].term().distance() == ScalarDistance::Difference;
            let [_, step] = binned[slot].bins.fine_grid.filter(|_| is_difference && weights[slot] > 0.0)?;
            Some(weights[slot] * step)
        };
        let is_narrow = codebook.is_narrow(rows);
        codebook.is_curved = criteria.iter().any(|it| it.is_scaled() && it.range().is_none());
        if codebook.tallied.is_empty() && !is_narrow {
            codebook.strands =
                bundles::fit(&binned, &Vec::from_iter((0..binned.len()).map(slope)), &by_spread);
        }
        let (order, ranges) = match codebook.strands.is_empty() {
            _ if is_narrow => (order::halved(criteria, weights, cells, rows), Vec::new()),
            true => (order::clustered(&binned, weights, &by_spread, rows), Vec::new()),
            false => bundles::arranged(&codebook.strands, &binned, rows),
        };
        let residual_codes;
        (codebook.residuals, residual_codes) = Residuals::fit(criteria, cells, &binned, weights).unzip();
        let mut positions = vec![0; rows];
        (0..).zip(&order).for_each(|(position, &row)| positions[row as usize] = position);

        let [coarse, centres, summaries, _, residuals, bitmaps, block_bitmaps, fine] =
            lengths(&codebook, rows);
        let mut codes = Self {
            codebook,
            blocks: rows.div_ceil(BLOCK_ROWS),
            coarse: Array::zeroed(coarse),
            centres: Array::zeroed(centres),
            summaries: Array::zeroed(summaries),
            ranges: Array::of(&ranges),
            residuals: Array::zeroed(residuals),
            bitmaps: Array::zeroed(bitmaps),
            block_bitmaps: Array::zeroed(block_bitmaps),
            fine: Array::zeroed(fine),
        };
        codes.write_lanes(&lanes, &order);
        codes.write_bitmaps(&binned, &order);
        if codes.codebook.has_fine_codes() {
            write_rows(
                &mut codes.fine,
                &Vec::from_iter(binned.iter().map(|column| &column.fine[..])),
                &positions,
            );
        }
        if let Some(residuals) = residual_codes {
            write_rows(codes.residuals.as_flattened_mut(), &[&residuals], &positions);
        }
        for (block, rows) in order.chunks(BLOCK_ROWS).enumerate() {
            codes.summarise(block, u64::MAX >> (BLOCK_ROWS - rows.len()));
        }
        (codes, [order, positions])
    }

    pub(super) fn has_shape(&self, rows: usize, scalars: usize) -> bool {
        let Self {
            codebook,
            blocks,
            coarse,
            centres,
            summaries,
            ranges,
            residuals,
            bitmaps,
            block_bitmaps,
            fine,
        } = self;
        let found = [
            coarse.len(),
            centres.len(),
            summaries.len(),
            ranges.len(),
            residuals.len(),
            bitmaps.len(),
            block_bitmaps.len(),
            fine.len(),
        ];
        codebook.columns.len() == scalars
            && codebook.is_consistent()
            && *blocks == rows.div_ceil(BLOCK_ROWS)
            && found == lengths(codebook, rows)
    }

    /// One tile's summary of each lane.
    #[inline]
    pub(crate) fn summaries(&self, tile: usize) -> &[LaneSummary] {
        let lanes = self.codebook.stage_count() * STAGE_LANES;
        &self.summaries[tile * lanes..][..lanes]
    }

    /// Bitmap 0 is empty; each bin of each tallied column follows.
    #[inline]
    pub(crate) fn bitmap(&self, index: usize) -> Bitmap<'_> {
        let tiles = self.blocks.div_ceil(TILE_BLOCKS);
        let words = tiles.next_multiple_of(VECTOR_WORDS);
        Bitmap {
            records: &self.bitmaps[index * tiles..][..tiles],
            blocks: &self.block_bitmaps[index * words..][..words],
        }
    }

    fn write_lanes(&mut self, lanes: &[Vec<u8>], order: &[u32]) {
        for (lane, codes) in lanes.iter().enumerate() {
            let stage = &mut self.coarse[lane / STAGE_LANES * self.blocks..];
            for (block, rows) in stage.iter_mut().zip(order.chunks(BLOCK_ROWS)) {
                for (pair, &row) in block[lane % STAGE_LANES / 2].iter_mut().zip(rows) {
                    *pair |= codes[row as usize] << (lane % 2 * 4);
                }
            }
        }
    }

    fn write_bitmaps(&mut self, binned: &[Binned], order: &[u32]) {
        let (bitmaps, blocks, mut first) =
            (self.bitmaps.as_flattened_mut(), self.blocks.next_multiple_of(TILE_BLOCKS), 1);
        for column in self.codebook.tallied.iter().map(|&slot| &binned[slot]) {
            for (position, &row) in order.iter().enumerate() {
                let bitmap = first + usize::from(column.coarse[row as usize]);
                bitmaps[bitmap * blocks + position / BLOCK_ROWS] |= 1 << (position % BLOCK_ROWS);
            }
            first += column.bins.spans.len();
        }
    }

    /// Writes a block's centre, its sets of codes and its bits in the block bitmaps, from its `present` records.
    fn summarise(&mut self, block: usize, present: u64) {
        let (tiles, lanes) = (self.blocks.div_ceil(TILE_BLOCKS), self.codebook.stage_count() * STAGE_LANES);
        let (tile, at) = (block / TILE_BLOCKS, block % TILE_BLOCKS);
        let (coarse, centres, summaries) = (&*self.coarse, &mut *self.centres, &mut *self.summaries);
        for lane in 0..lanes {
            let (stage, pair, shift) = (lane / STAGE_LANES, lane % STAGE_LANES / 2, lane % 2 * 4);
            let (codes, mut counts) = (&coarse[stage * self.blocks + block][pair], [0u8; CODES]);
            // The lanes that only fill up the last stage hold code 0.
            let rows =
                if lane < self.codebook.lanes.len() { present } else { present & present.wrapping_neg() };
            set_bits(rows).for_each(|row| counts[usize::from(codes[row] >> shift) % CODES] += 1);
            let commonest = (0..CODES).max_by_key(|&code| counts[code]).unwrap_or(0) as u8;
            let centre = &mut centres[stage * tiles + tile][pair][at];
            *centre = *centre & 0xF0 >> shift | commonest << shift;
            let held = (0..CODES).fold(0u16, |held, code| held | u16::from(counts[code] > 0) << code);
            let [low, high] = &mut summaries[tile * lanes + lane];
            [low[at], high[at]] = held.to_le_bytes();
        }
        for (bitmap, by_block) in self
            .bitmaps
            .chunks(tiles)
            .zip(self.block_bitmaps.chunks_mut(tiles.next_multiple_of(VECTOR_WORDS)))
        {
            by_block[tile] = by_block[tile] & !(1 << at) | u64::from(bitmap[tile][at] != 0) << at;
        }
    }

    /// Overwrites the codes at the sorted `positions`, and summarises their blocks from what is still `present`.
    pub(super) fn erase(&mut self, positions: &[u32], present: &Mask) {
        let (width, tiles) = (self.codebook.columns.len(), self.blocks.div_ceil(TILE_BLOCKS));
        for positions in positions.chunk_by(|a, b| a / BLOCK_ROWS as u32 == b / BLOCK_ROWS as u32) {
            let block = positions[0] as usize / BLOCK_ROWS;
            let (tile, at, rest) = (block / TILE_BLOCKS, block % TILE_BLOCKS, present.records[block]);
            for position in positions.iter().map(|&position| position as usize) {
                let stages = self.coarse.iter_mut().skip(block).step_by(self.blocks).flatten();
                stages
                    .chain(self.residuals.get_mut(block))
                    .for_each(|codes| codes[position % BLOCK_ROWS] = 0);
                self.fine
                    .get_mut(position * width..(position + 1) * width)
                    .filter(|_| self.codebook.has_fine_codes())
                    .unwrap_or_default()
                    .fill(0);
            }
            self.bitmaps.chunks_mut(tiles).for_each(|bitmap| bitmap[tile][at] &= rest);
            self.summarise(block, rest);
            if let Some(ranges) = self.ranges.get_mut(tile) {
                let sums = |row: usize| {
                    let (codes, mut sums) =
                        (&self.fine[(block * BLOCK_ROWS + row) * width..], [0.0; BUNDLES]);
                    self.codebook
                        .strands
                        .iter()
                        .for_each(|strand| sums[strand.bundle] += strand.adds(codes[strand.slot]));
                    sums
                };
                bundles::set_ranges(ranges, at, set_bits(rest).map(sums));
            }
        }
    }
}

/// Writes each row's cells side by side, at the row's position.
fn write_rows(section: &mut [u8], columns: &[&[u8]], positions: &[u32]) {
    const COLUMNS_AT_ONCE: usize = 16;
    for (first_row, positions) in (0..).step_by(TRANSPOSE_ROWS).zip(positions.chunks(TRANSPOSE_ROWS)) {
        for (first_slot, group) in (0..).step_by(COLUMNS_AT_ONCE).zip(columns.chunks(COLUMNS_AT_ONCE)) {
            for (row, &position) in (first_row..).zip(positions) {
                let target = &mut section[position as usize * columns.len() + first_slot..][..group.len()];
                target.iter_mut().zip(group).for_each(|(cell, column)| *cell = column[row]);
            }
        }
    }
}
