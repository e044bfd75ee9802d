//! One query's pass over one segment.

use std::ops::Range;

use fearless_simd::Level;
use sain_metric::Total;

use super::accepted::Accepted;
use super::exact::announce_cells;
use super::fine::Fine;
use super::kernel::{Sieve, TileSums};
use super::ranges::Ranges;
use super::seed::likely_nearest;
use super::shape::Shape;
use super::summary::SetTables;
use super::tables::Tables;
use super::tally::Tally;
use super::vector::{Aligned, announce};
use super::{Pursuit, Scan};
use crate::Hit;
use crate::collector::Collector;
use crate::search::Goal;
use crate::segment::{BLOCK_ROWS, LEAST_BOUNDED_BLOCKS, Mask, Segment, TILE_BLOCKS};

/// With fewer records than this for each one wanted, bounds cost more than they save.
const LEAST_ROWS_PER_HIT: usize = 8;
/// So few cells are compared exactly in less time than their tables take to make.
const MOST_DIRECT_CELLS: usize = 2048;
/// The same holds where conditions leave one record in this many.
const LEAST_ROWS_PER_ACCEPTED: usize = 400;
/// A bound on blocks costs about as much as scanning this share of them.
const LEAST_SHARE_RULED_OUT: f64 = 0.25;
/// Survivors are refined this many at a time: enough to overlap their cache misses, and few
/// enough for the reach to shrink in between.
const REFINED_AT_ONCE: usize = 64;

/// Working memory that a batch's sweeps share.
pub(super) struct Scratch {
    sums: TileSums,
    positions: Vec<u32>,
    totals: Vec<Total>,
}

impl Scratch {
    pub(super) fn new() -> Self {
        Self { sums: [Aligned([[0; BLOCK_ROWS]; 2]); TILE_BLOCKS], positions: Vec::new(), totals: Vec::new() }
    }
}

struct Bounds<'a> {
    mask: &'a Mask,
    tables: Tables,
    ranges: Option<Ranges>,
    tally: Option<Tally<'a>>,
    sets: Option<SetTables>,
    fine: Option<Fine>,
    /// What the terms that have no shape add to every record.
    floor: f64,
}

impl<'a> Bounds<'a> {
    fn sieve(&self, limit: u16) -> Sieve<'_> {
        let Self { tables, ranges, tally, sets, .. } = self;
        Sieve {
            mask: self.mask,
            stages: &tables.stages,
            ranges: ranges.as_ref(),
            tally: tally.as_ref(),
            sets: sets.as_ref(),
            residuals: tables.residual_table(),
            is_wide: tables.is_wide,
            limit,
        }
    }

    fn set_reach(&mut self, level: Level, reach: f64) {
        self.ranges.iter_mut().for_each(|ranges| ranges.set_reach(reach - self.floor));
        self.tally.iter_mut().for_each(|tally| tally.set_reach(level, reach));
    }

    /// Keeps each way of ruling out whole blocks only if, on trial, it repays its cost.
    fn choose_block_bounds(
        &mut self,
        level: Level,
        segment: &'a Segment,
        shapes: &[Shape],
        reach: f64,
        limit: u16,
    ) {
        (self.tally, self.sets) =
            (self.tally.take().or_else(|| Tally::new(segment, shapes, self.floor)), None);
        self.set_reach(level, reach);
        let mut left = self.sieve(limit).share_left(level, segment);
        if self.tally.is_some() && left > 1.0 - LEAST_SHARE_RULED_OUT {
            (self.tally, left) = (None, 1.0);
        }
        if !self.tables.is_wide && left > LEAST_SHARE_RULED_OUT {
            self.sets = Some(SetTables::new(level, &self.tables.stages));
            if left - self.sieve(limit).share_left(level, segment) < LEAST_SHARE_RULED_OUT {
                self.sets = None;
            }
        }
    }
}

pub(super) struct Sweep<'s, 'a> {
    scan: &'s Scan<'a>,
    level: Level,
    segment_index: usize,
    segment: &'a Segment,
    pursuit: &'s mut Pursuit<'a>,
    accepted: &'s Accepted<'a>,
    bounds: Option<Bounds<'s>>,
    /// The records that passed the codes, and those that passed the fine bound too. Each waits for
    /// the next turn, by when its row has arrived in the cache.
    awaiting_fine: Vec<u32>,
    awaiting_exact: Vec<u32>,
}

impl<'s, 'a> Sweep<'s, 'a> {
    pub(super) fn new(
        scan: &'s Scan<'a>,
        level: Level,
        segment_index: usize,
        pursuit: &'s mut Pursuit<'a>,
        scratch: &mut Scratch,
    ) -> Self {
        let (segment, accepted) = (&scan.repository.segments[segment_index], &scan.accepted[segment_index]);
        let count = accepted.mask.count;
        let are_few = count * scan.scalars.len() <= MOST_DIRECT_CELLS
            || count * LEAST_ROWS_PER_ACCEPTED <= segment.rows();
        let can_pay = match pursuit.collector.unbounded_count() {
            _ if are_few && pursuit.exact.is_cheap() => false,
            Some(k) => count / LEAST_ROWS_PER_HIT > k,
            None => pursuit.collector.reach() < 1.0 && count > LEAST_ROWS_PER_HIT,
        };
        let profiles = if can_pay { scan.profiles(segment_index, &pursuit.shapes) } else { Vec::new() };
        let tables =
            can_pay.then(|| Tables::new(scan, level, segment.codebook(), &pursuit.shapes, &profiles));
        let bounds = tables.filter(Tables::is_telling).map(|tables| Bounds {
            mask: &accepted.mask,
            tables,
            ranges: Ranges::new(segment, &pursuit.shapes, scan.weights.sum()),
            tally: None,
            sets: None,
            fine: segment
                .codebook()
                .has_fine_codes()
                .then(|| Fine::new(segment, &pursuit.shapes, &profiles, scan.weights.sum())),
            floor: profiles.iter().map(|(slot, profile)| pursuit.shapes[*slot].weight * profile.least).sum(),
        });
        let mut sweep = Self {
            scan,
            level,
            segment_index,
            segment,
            pursuit,
            accepted,
            bounds,
            awaiting_fine: Vec::new(),
            awaiting_exact: Vec::new(),
        };
        if let Some(k) = sweep.pursuit.collector.unbounded_count() {
            sweep.seed(k, scratch);
        }
        sweep
    }

    pub(super) fn collector(&mut self) -> &mut Collector {
        &mut self.pursuit.collector
    }

    /// Finds a first reach.
    fn seed(&mut self, k: usize, scratch: &mut Scratch) {
        let Some(Bounds { tables, .. }) = &mut self.bounds else { return };
        tables.make_for_ranking(self.level);
        let count = match self.accepted.is_settled() {
            true => k + k / 4 + 2,
            false => ((2 * k + 8) as f64 / self.accepted.share) as usize,
        };
        let mut seeds =
            likely_nearest(self.level, &tables.stages, self.segment, &self.accepted.mask, k, count);
        // The sweep meets these records again, so only their reach is kept.
        let collector =
            std::mem::replace(&mut self.pursuit.collector, Collector::new(Goal::Nearest(k), false));
        self.score(&mut seeds, &mut scratch.totals);
        let reach = std::mem::replace(&mut self.pursuit.collector, collector).reach();
        self.pursuit.collector.tighten(reach);
    }

    /// Offers the collector every record of `tiles` that may be within reach.
    pub(super) fn visit(&mut self, tiles: Range<usize>, scratch: &mut Scratch) {
        let (level, segment) = (self.level, self.segment);
        // Until a filter has let enough records through, no bound can rule one out.
        let Some(bounds) = self.bounds.as_mut().filter(|_| self.pursuit.collector.reach() < 1.0) else {
            return self.score_all(tiles, scratch);
        };
        let reach = self.pursuit.scalar_reach();
        let (Some(limit), is_remade) = bounds.tables.limit(level, reach) else { return };
        if is_remade && segment.block_count() >= LEAST_BOUNDED_BLOCKS {
            bounds.choose_block_bounds(level, segment, &self.pursuit.shapes, reach, limit);
        }
        bounds.set_reach(level, reach);
        let sieve = bounds.sieve(limit);
        let sieve_is_wide = sieve.is_wide;
        scratch.positions.clear();
        sieve.sift(level, segment, tiles, &mut scratch.sums, &mut scratch.positions);
        let mut chunks = scratch.positions.chunks(REFINED_AT_ONCE);
        self.refine(chunks.next().unwrap_or_default(), &mut scratch.totals);
        chunks.for_each(|survivors| self.refine(survivors, &mut scratch.totals));
        // The next turn over such long rows would push them out of the cache again.
        if sieve_is_wide {
            self.finish(scratch);
        }
    }

    /// Offers the collector the records that are still waiting.
    pub(super) fn finish(&mut self, scratch: &mut Scratch) {
        self.refine(&[], &mut scratch.totals);
        self.refine(&[], &mut scratch.totals);
    }

    /// Moves every waiting record one step on, and lets `survivors` wait in turn.
    fn refine(&mut self, survivors: &[u32], totals: &mut Vec<Total>) {
        let (level, segment, width) = (self.level, self.segment, self.scan.scalars.len());
        let mut ready = std::mem::take(&mut self.awaiting_exact);
        if !ready.is_empty() {
            self.score(&mut ready, totals);
            ready.clear();
        }
        ready.extend(survivors);
        if let Some(fine) = self.bounds.as_ref().and_then(|bounds| bounds.fine.as_ref()) {
            announce(level, &segment.codes().fine, width, survivors);
            std::mem::swap(&mut ready, &mut self.awaiting_fine);
            fine.retain(level, segment, self.pursuit.scalar_reach(), &mut ready);
        }
        announce_cells(self.scan, level, segment, &ready);
        self.awaiting_exact = ready;
    }

    fn accepts(&self, position: usize) -> bool {
        self.pursuit.query.own != Some((self.segment_index, position)) && self.accepted.passes(position)
    }

    /// Drops the positions that are not accepted, and scores the rest.
    fn score(&mut self, positions: &mut Vec<u32>, totals: &mut Vec<Total>) {
        if self.pursuit.query.own.is_some() || !self.accepted.is_settled() {
            positions.retain(|&position| self.accepts(position as usize));
        }
        self.score_accepted(positions, totals);
    }

    /// Scores every accepted record of `tiles`.
    fn score_all(&mut self, tiles: Range<usize>, scratch: &mut Scratch) {
        let mut accepted = self.accepted.mask.positions_in(tiles);
        loop {
            scratch.positions.clear();
            scratch
                .positions
                .extend(accepted.by_ref().take(4 * REFINED_AT_ONCE).map(|position| position as u32));
            if scratch.positions.is_empty() {
                return;
            }
            self.score(&mut scratch.positions, &mut scratch.totals);
        }
    }

    fn score_accepted(&mut self, positions: &[u32], totals: &mut Vec<Total>) {
        let (scan, segment, Pursuit { exact, collector, .. }) = (self.scan, self.segment, &mut *self.pursuit);
        exact.begin(scan, self.level, segment, positions, totals);
        for (&position, &total) in positions.iter().zip(totals.iter()) {
            if let Some(distance) = exact.finish(scan, segment, position as usize, total, collector.reach()) {
                collector.offer(Hit { id: segment.roster.id_at(position as usize), distance });
            }
        }
    }
}
