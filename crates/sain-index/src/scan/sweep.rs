//! One query's pass over one segment.

use std::ops::Range;

use fearless_simd::Level;

use super::fine::Fine;
use super::kernel::{self, Codes, Scratch, SetTables};
use super::tables::Tables;
use super::{Pursuit, Scan};
use crate::Hit;
use crate::collector::Collector;
use crate::search::Goal;
use crate::segment::{BLOCK_ROWS, Segment, TILE_BLOCKS};

/// With fewer records than this for each one wanted, bounds cost more than they save.
const LEAST_ROWS_PER_HIT: usize = 8;
/// The first reach comes from the nearest block of every this many.
const BLOCKS_PER_SEED: usize = 256;
/// Survivors are refined this many at a time: enough to overlap their cache misses, and few
/// enough for the reach to shrink in between.
const REFINED_AT_ONCE: usize = 256;

struct Bounds {
    tables: Tables,
    sets: Vec<SetTables>,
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
            sets: Vec::new(),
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
        let mut least_among = |codes: Codes, blocks: &mut dyn Iterator<Item = u32>, count: usize| {
            scratch.blocks.clear();
            scratch.blocks.extend(blocks);
            kernel::scan(level, &tables.stages, true, codes, None, scratch);
            kernel::least_rows(level, scratch, codes.rows, count)
                .into_iter()
                .map(|ranked| ranked as u32)
                .collect::<Vec<u32>>()
        };
        let seed_count = (4 + blocks / BLOCKS_PER_SEED + k / 16).min(TILE_BLOCKS);
        let seeds = match blocks <= seed_count {
            true => (0..blocks as u32).collect(),
            false => {
                let centres = Codes { by_stage: segment.centres(), rows: blocks };
                least_among(centres, &mut (0..blocks.div_ceil(BLOCK_ROWS) as u32), seed_count)
            }
        };
        let wanted = if self.scan.search.filter.is_some() { 16 * k } else { k + k / 2 + 2 };
        scratch.positions = least_among(
            Codes { by_stage: segment.codes(), rows: segment.len() },
            &mut seeds.into_iter(),
            wanted,
        );

        // The sweep meets these records again, so only their reach is kept.
        let collector =
            std::mem::replace(&mut self.pursuit.collector, Collector::new(Goal::Nearest(k), false));
        self.score(&mut scratch.positions, &mut scratch.totals);
        let reach = std::mem::replace(&mut self.pursuit.collector, collector).reach();
        self.pursuit.collector.tighten(reach);
    }

    /// Offers the collector every record of `blocks`, which lie in one tile, that may be within reach.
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
        let has_summaries = !tables.is_wide && segment.block_count() > 4;
        if is_remade && has_summaries {
            kernel::make_set_tables(level, &tables.stages, sets);
        }
        let Some(limit) = limit else { return };
        let tile = blocks.start / TILE_BLOCKS;
        let mut promising = (u64::MAX >> (TILE_BLOCKS - blocks.len())) << (blocks.start % TILE_BLOCKS);
        if has_summaries {
            promising &=
                kernel::promising_blocks(level, &tables.stages, sets, segment.summaries(tile), limit as u8);
        }
        if promising == 0 {
            return;
        }
        scratch.blocks.clear();
        while promising != 0 {
            scratch.blocks.push((tile * TILE_BLOCKS) as u32 + promising.trailing_zeros());
            promising &= promising - 1;
        }
        let codes = Codes { by_stage: segment.codes(), rows: segment.len() };
        kernel::scan(level, &tables.stages, tables.is_wide, codes, Some(limit), scratch);

        // The list of blocks is done with, and serves as the buffer.
        let refined = &mut scratch.blocks;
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
