use std::borrow::Cow;
use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use memmap2::MmapMut;
use rayon::prelude::*;
use sain_core::{Column, Error, RecordId, Result, Table};
use sain_encode::{Criterion, FittedMetric};
use sain_metric::ScalarDistance;

use super::bins::{Binned, Bins, CODES};
use super::residual::Residuals;
use super::{
    BLOCK_ROWS, Codebook, Header, IdRun, LaneSummary, Layout, Ragged, STAGE_LANES, Segment, StageCodes,
    TILE_BLOCKS, VECTOR_WORDS, bundles, order,
};

/// Rows are turned from columns this many at a time, so that the reads stay in cache.
const TRANSPOSE_ROWS: usize = 64;

impl Segment {
    /// Lays out `rows` of a table that is conformed to the repository's schema. There is at least one.
    pub(crate) fn build(metric: &FittedMetric, table: &Table, rows: Range<usize>) -> Result<Self> {
        let part = match rows.len() == table.len() {
            true => Cow::Borrowed(table),
            false => Cow::Owned(table.select(&Vec::from_iter(rows))),
        };
        let (columns, rows) = (part.columns(), part.len());

        let scalars: Vec<_> = metric.scalars().collect();
        let weights: Vec<f64> = scalars.iter().map(|&(at, _)| metric.weights()[at]).collect();
        let cells: Vec<Cow<[f64]>> =
            scalars.par_iter().map(|&(at, scalar)| scalar.cells(&columns[at])).collect();
        let binned: Vec<Binned> =
            scalars.par_iter().zip(&cells).map(|(&(_, scalar), cells)| Bins::fit(scalar, cells)).collect();
        let by_spread = order::by_spread(&binned, &weights);
        let (mut codebook, lanes) = Codebook::pack(&binned, &by_spread, rows);
        let slope = |slot: usize| {
            let is_difference = *scalars[slot].1.term().distance() == ScalarDistance::Difference;
            let [_, step] = binned[slot].bins.fine_grid.filter(|_| is_difference && weights[slot] > 0.0)?;
            Some(weights[slot] * step)
        };
        codebook.strands = bundles::fit(&binned, &Vec::from_iter((0..binned.len()).map(slope)), &by_spread);
        let (order, ranges) = match codebook.strands.is_empty() {
            true => (order::clustered(&binned, &weights, &by_spread, rows), Vec::new()),
            false => bundles::arranged(&codebook.strands, &binned, rows),
        };
        let residual_codes;
        (codebook.residuals, residual_codes) = Residuals::fit(
            &Vec::from_iter(scalars.iter().map(|&(_, scalar)| scalar)),
            &cells,
            &binned,
            &weights,
        )
        .unzip();

        let complexes: Vec<Vec<Vec<u64>>> =
            metric.complexes().map(|(at, complex)| complex.cells(&columns[at])).collect::<Result<_>>()?;
        let mut criteria = metric.criteria();
        let kept = columns.iter().filter(|_| !matches!(criteria.next(), Some((Criterion::Scalar(_), _))));
        let kept: Vec<Vec<Vec<u8>>> = kept.map(serialised).collect::<Result<_>>()?;
        let (ranks, id_runs) = ranked(part.ids());

        let header = Header {
            rows,
            first_id: part.ids().iter().copied().min().unwrap_or(RecordId(0)),
            last_id: part.ids().iter().copied().max().unwrap_or(RecordId(0)),
            id_runs: id_runs.len(),
            codebook,
            complex_bytes: complexes
                .iter()
                .map(|cells| cells.iter().map(|words| size_of_val(&words[..])).sum())
                .collect(),
            kept_bytes: kept.iter().map(|cells| cells.iter().map(Vec::len).sum()).collect(),
        };
        let layout = Layout::of(&header);
        let no_memory = |error| Error::io("the repository's memory", error);
        let mut body = MmapMut::map_anon(layout.size).map_err(no_memory)?;
        // Large pages spare both the faults of filling it and the address misses of searching it.
        #[cfg(target_os = "linux")]
        let _ = body.advise(memmap2::Advice::HugePage);

        write_codes(&mut body, &layout, &lanes, &order);
        body[layout.ranges.clone()].copy_from_slice(cast_slice(&ranges));
        let mut positions = vec![0; rows];
        (0..).zip(&order).for_each(|(position, &row)| positions[row as usize] = position);
        if header.codebook.has_fine_codes() {
            write_rows(
                &mut body[layout.fine.clone()],
                &binned.iter().map(|column| &column.fine[..]).collect::<Vec<_>>(),
                &positions,
            );
        } else {
            let tallied = header.codebook.tallied.iter().map(|&slot| &binned[slot]);
            write_bitmaps(&mut body, &layout, tallied, &order);
        }
        write_rows(
            cast_slice_mut(&mut body[layout.cells.clone()]),
            &cells.iter().map(|cells| &cells[..]).collect::<Vec<_>>(),
            &positions,
        );
        write_rows(cast_slice_mut(&mut body[layout.ranks.clone()]), &[&ranks], &positions);
        if let Some(codes) = residual_codes {
            write_rows(&mut body[layout.residuals.clone()], &[&codes], &positions);
        }
        body[layout.id_runs.clone()].copy_from_slice(cast_slice(&id_runs));
        layout
            .complexes
            .iter()
            .zip(&complexes)
            .for_each(|(ragged, cells)| write_ragged(&mut body, ragged, cells, &order));
        layout
            .kept
            .iter()
            .zip(&kept)
            .for_each(|(ragged, cells)| write_ragged(&mut body, ragged, cells, &order));
        Ok(Self::new(header, body.make_read_only().map_err(no_memory)?, None))
    }
}

fn serialised(column: &Column) -> Result<Vec<Vec<u8>>> {
    column
        .values()
        .map(|value| rmp_serde::to_vec_named(&value).map_err(|error| Error::External(error.into())))
        .collect()
}

/// Each row's rank among the ids, and the runs that turn ranks back into ids.
fn ranked(ids: &[RecordId]) -> (Vec<u32>, Vec<IdRun>) {
    let mut rows: Vec<u32> = (0..ids.len() as u32).collect();
    rows.sort_by_key(|&row| ids[row as usize]);
    let (mut ranks, mut runs) = (vec![0; ids.len()], Vec::<IdRun>::new());
    for (rank, row) in (0..).zip(rows) {
        let id = ids[row as usize].0;
        ranks[row as usize] = rank as u32;
        if runs.last().is_none_or(|&[first_rank, first_id]| id - first_id != rank - first_rank) {
            runs.push([rank, id]);
        }
    }
    (ranks, runs)
}

/// Writes each row's cells side by side, at the row's position.
fn write_rows<T: Copy>(section: &mut [T], columns: &[&[T]], positions: &[u32]) {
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

fn write_bitmaps<'a>(
    body: &mut [u8],
    layout: &Layout,
    columns: impl Iterator<Item = &'a Binned>,
    order: &[u32],
) {
    let Ok([bitmaps, by_block]) =
        body.get_disjoint_mut([&layout.bitmaps, &layout.block_bitmaps].map(Range::clone))
    else {
        return;
    };
    let (bitmaps, by_block): (&mut [u64], &mut [u64]) = (cast_slice_mut(bitmaps), cast_slice_mut(by_block));
    let (blocks, mut first_bitmap) = (order.len().div_ceil(BLOCK_ROWS).next_multiple_of(TILE_BLOCKS), 1);
    for column in columns {
        for (position, &row) in order.iter().enumerate() {
            bitmaps[(first_bitmap + usize::from(column.coarse[row as usize])) * blocks
                + position / BLOCK_ROWS] |= 1 << (position % BLOCK_ROWS);
        }
        first_bitmap += column.bins.spans.len();
    }
    let words = (blocks / TILE_BLOCKS).next_multiple_of(VECTOR_WORDS);
    for (by_block, bitmap) in by_block.chunks_mut(words).zip(bitmaps.chunks(blocks)) {
        for (block, &records) in bitmap.iter().enumerate() {
            by_block[block / TILE_BLOCKS] |= u64::from(records != 0) << (block % TILE_BLOCKS);
        }
    }
}

fn write_ragged<T: bytemuck::Pod>(body: &mut [u8], ragged: &Ragged, cells: &[Vec<T>], order: &[u32]) {
    let mut end = 0;
    for (position, &row) in order.iter().enumerate() {
        let bytes: &[u8] = cast_slice(&cells[row as usize]);
        body[ragged.bytes.start + end..][..bytes.len()].copy_from_slice(bytes);
        end += bytes.len();
        cast_slice_mut(&mut body[ragged.offsets.clone()])[position + 1] = end as u64;
    }
}

/// Writes the lanes' codes, and each block's centre and summary.
fn write_codes(body: &mut [u8], layout: &Layout, lanes: &[Vec<u8>], order: &[u32]) {
    let Ok([codes, centres, summaries]) =
        body.get_disjoint_mut([&layout.codes, &layout.centres, &layout.summaries].map(Range::clone))
    else {
        return;
    };
    let (codes, centres): (&mut [StageCodes], &mut [StageCodes]) =
        (cast_slice_mut(codes), cast_slice_mut(centres));
    let summaries: &mut [LaneSummary] = cast_slice_mut(summaries);
    let (blocks, padded_lanes) =
        (order.len().div_ceil(BLOCK_ROWS), lanes.len().next_multiple_of(STAGE_LANES));
    let put = |block: &mut StageCodes, lane: usize, row: usize, code: u8| {
        block[lane % STAGE_LANES / 2][row] |= code << (lane % 2 * 4);
    };
    // The lanes that only fill up the last stage hold code 0.
    summaries.chunks_mut(padded_lanes.max(1)).for_each(|tile| tile[lanes.len()..].fill([[1; 64], [0; 64]]));
    for (lane, lane_codes) in lanes.iter().enumerate() {
        let stage = lane / STAGE_LANES;
        for (block, rows) in order.chunks(BLOCK_ROWS).enumerate() {
            let mut counts = [0u8; CODES];
            for (at, &row) in rows.iter().enumerate() {
                let code = lane_codes[row as usize];
                put(&mut codes[stage * blocks + block], lane, at, code);
                counts[usize::from(code) % CODES] += 1;
            }
            let commonest = (0..CODES).max_by_key(|&code| counts[code]).unwrap_or(0) as u8;
            put(
                &mut centres[stage * blocks.div_ceil(BLOCK_ROWS) + block / BLOCK_ROWS],
                lane,
                block % BLOCK_ROWS,
                commonest,
            );
            let present =
                (0..CODES).fold(0u16, |present, code| present | u16::from(counts[code] > 0) << code);
            let [low, high] = &mut summaries[block / TILE_BLOCKS * padded_lanes + lane];
            [low[block % TILE_BLOCKS], high[block % TILE_BLOCKS]] = present.to_le_bytes();
        }
    }
}
