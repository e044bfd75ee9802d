//! Threads that share one pass over the records, when there are too few queries to give each its own.
//!
//! Each takes the next turn that nobody has, and collects for itself. What one has found limits the
//! reach of all. A collector keeps the same hits in any order, so the answer does not depend on the timing.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use sain_encode::ComplexCriterion;

use crate::collector::Collector;

/// A thread takes longer to wake than to sweep fewer cells than this.
const LEAST_CELLS_PER_THREAD: f64 = (1 << 22) as f64;
/// About how many scalar cells are swept in a nanosecond of a complex criterion's cost.
const CELLS_PER_NANOSECOND: f64 = 10.0;
/// With fewer turns, threads would wait long for the last.
const LEAST_TURNS_EACH: usize = 4;

pub(super) struct Team {
    size: usize,
    /// For each segment, the first tile that nobody has taken.
    next_tiles: Vec<AtomicUsize>,
    /// For each query, the bits of the least reach so far. Empty for a team of one.
    reaches: Vec<AtomicU64>,
}

impl Team {
    pub(super) fn size(
        rows: usize,
        scalars: usize,
        complexes: &[(&ComplexCriterion, usize, f64)],
        queries: usize,
    ) -> usize {
        let cost: f64 = complexes.iter().map(|complex| complex.0.cost().min(1e3)).sum();
        let cells = rows as f64 * (scalars as f64 + CELLS_PER_NANOSECOND * cost);
        let spare = rayon::current_num_threads().div_ceil(queries.max(1));
        spare.min((cells / LEAST_CELLS_PER_THREAD) as usize)
    }

    pub(super) fn new(size: usize, segments: usize, queries: usize) -> Self {
        let reaches =
            (0..if size > 1 { queries } else { 0 }).map(|_| AtomicU64::new(1f64.to_bits())).collect();
        Self { size, next_tiles: (0..segments).map(|_| AtomicUsize::new(0)).collect(), reaches }
    }

    /// Runs `work` on every thread, and joins what they collected for each query.
    pub(super) fn run(&self, work: impl Fn() -> Vec<Collector> + Sync) -> Vec<Collector> {
        if self.size == 1 {
            return work();
        }
        let mut others = Vec::from_iter((1..self.size).map(|_| Vec::new()));
        let mut own = rayon::in_place_scope(|scope| {
            others.iter_mut().for_each(|collectors| scope.spawn(|_| *collectors = work()));
            work()
        });
        for collectors in others {
            for (own, other) in own.iter_mut().zip(collectors) {
                other.finish().into_iter().for_each(|hit| own.offer(hit));
            }
        }
        own
    }

    /// The runs of a segment's tiles that fall to the caller.
    pub(super) fn turns(
        &self,
        segment: usize,
        tiles: usize,
        each: usize,
    ) -> impl Iterator<Item = Range<usize>> {
        let each = if self.size > 1 { each.min(tiles.div_ceil(LEAST_TURNS_EACH * self.size)) } else { each };
        std::iter::from_fn(move || {
            let first = self.next_tiles[segment].fetch_add(each, Relaxed);
            (first < tiles).then(|| first..tiles.min(first + each))
        })
    }

    /// Tells the others each query's reach, and takes theirs if it is less.
    pub(super) fn share_reaches<'c>(&self, collectors: impl Iterator<Item = &'c mut Collector>) {
        for (least, collector) in self.reaches.iter().zip(collectors) {
            // Distances are never negative, so their bits sort as they do.
            collector.tighten(f64::from_bits(least.fetch_min(collector.reach().to_bits(), Relaxed)));
        }
    }
}
