//! One query's pass over one segment.

use std::ops::Range;

use fearless_simd::Level;

use super::fine::Fine;
use super::kernel::{self, Codes};
use super::scratch::{MOST_BLOCKS, Scratch};
use super::summary::SetTables;
use super::tables::Tables;
use super::{Pursuit, Scan};
use crate::Hit;
use crate::collector::Collector;
use crate::search::Goal;
use crate::segment::{BLOCK_ROWS, Segment};

/// With fewer records than this for each one wanted, bounds cost more than they save.
const LEAST_ROWS_PER_HIT: usize = 8;
/// In fewer blocks than this, summaries cost more than they save.
const LEAST_SUMMARISED_BLOCKS: usize = 32;
/// Survivors are refined this many at a time: enough to overlap their cache misses, and few
/// enough for the reach to shrink in between.
const REFINED_AT_ONCE: usize = 256;

struct Bounds {
    tables: Tables,
    sets: SetTables,
    fine: Fine,
}

pub(super) struct Sweep<'s, 'a> {
    scan: &'s Scan<'a>,
    level: Level,
    segment_index: usize,
    segment: &'a Segment,
    pursuit: &'s mut Pursuit<'a>,
    bounds: Option<Bounds>,
}

impl<'s, 'a> Sweep<'s, 'a> {
    pub(super) fn new(
        scan: &'s Scan<'a>,
        level: Level,
        segment_index: usize,
        pursuit: &'s mut Pursuit<'a>,
        scratch: &mut Scratch,
    ) -> Self {
        let segment = &*scan.repository.segments[segment_index];
        let can_pay = match pursuit.collector.unbounded_count() {
            Some(k) => segment.len() / LEAST_ROWS_PER_HIT > k,
            None => pursuit.collector.reach() < 1.0 && segment.len() > LEAST_ROWS_PER_HIT,
        };
        let tables = can_pay.then(|| Tables::new(scan, level, segment.codebook(), &pursuit.shapes));
        let bounds = tables.filter(Tables::is_telling).map(|tables| Bounds {
            tables,
            sets: SetTables::default(),
            fine: Fine::new(segment, &pursuit.shapes, scan.weights.sum()),
        });
        let mut sweep = Self { scan, level, segment_index, segment, pursuit, bounds };
        if let Some(k) = sweep.pursuit.collector.unbounded_count() {
            sweep.seed(k, scratch);
        }
        sweep
    }

    /// Finds a first reach among the best-looking records of the best-looking blocks. The nearer it
    /// is to the final one, the less the sweep lets through.
    fn seed(&mut self, k: usize, scratch: &mut Scratch) {
        let Some(Bounds { tables, .. }) = &mut self.bounds else { return };
        let (level, segment, blocks) = (self.level, self.segment, self.segment.block_count());
        tables.make_for_ranking(level);
        let seed_count = ((blocks / 32).clamp(4, 32) + blocks / 256 + k / 8).min(MOST_BLOCKS / 2);
        if blocks <= 2 * seed_count {
            scratch.set_blocks(0..blocks);
        } else {
            scratch.set_blocks(0..blocks.div_ceil(BLOCK_ROWS));
            let centres = Codes { by_stage: segment.centres(), rows: blocks, residuals: None };
            let seeds = kernel::least_rows(level, &tables.stages, centres, seed_count, scratch);
            scratch.set_blocks(seeds.into_iter().map(|block| block as usize));
        }
        let wanted = if self.scan.search.filter.is_some() { 16 * k } else { k + k / 4 + 2 };
        let codes = Codes { by_stage: segment.codes(), rows: segment.len(), residuals: None };
        let mut seeds = kernel::least_rows(level, &tables.stages, codes, wanted, scratch);

        // The sweep meets these records again, so only their reach is kept.
        let collector =
            std::mem::replace(&mut self.pursuit.collector, Collector::new(Goal::Nearest(k), false));
        self.score(&mut seeds, &mut scratch.totals);
        let reach = std::mem::replace(&mut self.pursuit.collector, collector).reach();
        self.pursuit.collector.tighten(reach);
    }

    /// Offers the collector every record of `blocks` that may be within reach.
    pub(super) fn visit(&mut self, blocks: Range<usize>, scratch: &mut Scratch) {
        let (level, segment) = (self.level, self.segment);
        let Some(Bounds { tables, sets, .. }) = &mut self.bounds else {
            for block in blocks {
                scratch.positions.clear();
                scratch
                    .positions
                    .extend((block * BLOCK_ROWS) as u32..segment.len().min((block + 1) * BLOCK_ROWS) as u32);
                self.score(&mut scratch.positions, &mut scratch.totals);
            }
            return;
        };
        let (limit, is_remade) = tables.limit(level, self.pursuit.collector.reach());
        let has_summaries = !tables.is_wide && segment.block_count() >= LEAST_SUMMARISED_BLOCKS;
        if is_remade && has_summaries {
            sets.make(level, &tables.stages);
        }
        let Some(limit) = limit else { return };
        match has_summaries {
            true => sets.list_promising(level, &tables.stages, segment, blocks, limit as u8, scratch),
            false => scratch.set_blocks(blocks),
        }
        if scratch.block_count == 0 {
            return;
        }
        let residuals = tables.residual_table().map(|table| (segment.residuals(), table));
        let codes = Codes { by_stage: segment.codes(), rows: segment.len(), residuals };
        kernel::list_within(level, &tables.stages, tables.is_wide, codes, limit, scratch);

        let refined = &mut scratch.refined;
        for survivors in scratch.positions.chunks(REFINED_AT_ONCE) {
            refined.clear();
            refined.extend(survivors);
            if let Some(bounds) = &self.bounds {
                bounds.fine.retain(level, segment, self.pursuit.collector.reach(), refined);
            }
            self.score(refined, &mut scratch.totals);
        }
    }

    fn score(&mut self, positions: &mut Vec<u32>, totals: &mut Vec<sain_metric::Total>) {
        let (scan, segment, Pursuit { query, exact, collector, .. }) =
            (self.scan, self.segment, &mut *self.pursuit);
        if query.own.is_some() || scan.search.filter.is_some() {
            positions.retain(|&position| scan.accepts(query, (self.segment_index, position as usize)));
        }
        exact.begin(scan, self.level, segment, positions, totals);
        for (&position, &total) in positions.iter().zip(totals.iter()) {
            if let Some(distance) = exact.finish(scan, segment, position as usize, total, collector.reach()) {
                collector.offer(Hit { id: segment.id(position as usize), distance });
            }
        }
    }
}
