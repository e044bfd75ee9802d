//! Bounds for the criteria that are no scalars.
//!
//! A vector's [`points`] bound, or a [`lookup`] of a text, set or bit string, gives every record a *floor*: the
//! least that the criterion can add to its distance. Only records whose floors are within reach are compared in
//! full. Beside scalar criteria the floors serve the usual sweep. Without any, they lead the search.

mod lookup;
mod points;
mod postings;

use std::borrow::Cow;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use sain_encode::{ComplexCriterion, Geometry};
use sain_metric::Total;

use self::lookup::Lookup;
use self::points::PointBounds;
use super::{Pursuit, Scan};
use crate::Hit;
use crate::search::Goal;
use crate::segment::{SKETCH_TILE, Segment, set_bits};

/// In a smaller segment, comparing every record costs no more than its floor would.
const LEAST_ROWS: usize = 256;
/// Making a lookup takes about as long as this many queries do without one.
const QUERIES_BEFORE_LOOKUP: usize = 4;
/// If fewer records than one in this many are accepted, they are quicker compared in full.
const ROWS_PER_ACCEPTED: usize = 128;
/// This many queries share each load of a sketch.
const TEAM: usize = 4;
/// The most floors that a batch holds.
const BATCH_FLOORS: usize = 1 << 21;
/// This outweighs the rounding of a floor, as a share of its criterion's weight.
const ROUNDING: f32 = 2e-6;

/// What searches work out about a segment's other criteria, and keep for the next.
#[derive(Default)]
pub(super) struct Aids {
    queries: AtomicUsize,
    /// By slot.
    lookups: OnceLock<Vec<OnceLock<Option<Lookup>>>>,
}

/// The least that the criteria that are no scalars add to each record's distance from one query.
#[derive(Clone, Default)]
pub(super) struct Floors {
    /// By position. It is empty where nothing is known.
    each: Arc<Vec<f32>>,
    pub(super) least: f64,
}

impl Floors {
    #[inline]
    pub(super) fn at(&self, position: usize) -> f64 {
        self.each.get(position).map_or(0.0, |&floor| f64::from(floor))
    }
}

fn has_scalars(scan: &Scan) -> bool {
    scan.scalars.iter().any(|&(_, weight)| weight > 0.0)
}

/// The batch size to take in place of `usual`.
pub(super) fn batch_size(scan: &Scan, usual: usize) -> usize {
    match scan.complexes.iter().all(|(criterion, ..)| criterion.geometry() == Geometry::Other) {
        true => usual,
        false if has_scalars(scan) => usual.min(BATCH_FLOORS / scan.repository.len().max(1)).max(2),
        false => usual.max(256),
    }
}

/// Searches one segment, or else gives `false`, and leaves each query its floors for the sweep.
pub(super) fn search<'a>(scan: &Scan<'a>, level: Level, at: usize, pursuits: &mut [Pursuit<'a>]) -> bool {
    if scan.complexes.is_empty() {
        return false;
    }
    pursuits.iter_mut().for_each(|pursuit| pursuit.exact.floors = Floors::default());
    let (segment, accepted) = (&scan.repository.segments[at], &scan.accepted[at]);
    let count: u32 = accepted.mask.records.iter().map(|records| records.count_ones()).sum();
    let can_pay = segment.rows() >= LEAST_ROWS
        && count as usize * ROWS_PER_ACCEPTED >= segment.rows()
        && !matches!(scan.goal, Goal::Beyond(_) | Goal::Within(1.0));
    if !can_pay {
        return false;
    }
    let asked =
        segment.body().aids.rich.queries.fetch_add(pursuits.len(), Ordering::Relaxed) + pursuits.len();
    let search = Search { scan, level, at, segment, has_lookups: asked > QUERIES_BEFORE_LOOKUP };
    if !scan.complexes.iter().any(|&(criterion, slot, _)| search.has_floors(criterion, slot)) {
        return false;
    }
    if has_scalars(scan) {
        for pursuit in pursuits {
            let mut each = Vec::new();
            search.write_floors(pursuit, &mut each);
            let least = dispatch!(level, simd => least_of(simd, &each));
            pursuit.exact.floors = Floors { each: Arc::new(each), least: f64::from(least).max(0.0) };
        }
        return false;
    }
    let (mut floors, mut by_sketch) = (Vec::new(), Vec::new());
    for pursuit in pursuits {
        let lone =
            if let [(criterion, slot, _)] = scan.complexes[..] { Some((criterion, slot)) } else { None };
        match lone.and_then(|(criterion, slot)| search.point_bounds(criterion, slot, pursuit)) {
            Some(bounds) => by_sketch.push((pursuit, bounds)),
            None => search.by_floors(pursuit, &mut floors),
        }
    }
    search.by_sketch(by_sketch);
    true
}

/// A query that is searched for by its codes.
type Sketched<'p, 'a> = (&'p mut Pursuit<'a>, PointBounds<'a>);

/// A batch's search of one segment.
struct Search<'s, 'a> {
    scan: &'s Scan<'a>,
    level: Level,
    at: usize,
    segment: &'a Segment,
    has_lookups: bool,
}

impl<'a> Search<'_, 'a> {
    fn has_floors(&self, criterion: &ComplexCriterion, slot: usize) -> bool {
        self.segment.body().sketches[slot].is_some() || self.lookup(criterion, slot).is_some()
    }

    fn lookup(&self, criterion: &ComplexCriterion, slot: usize) -> Option<&'a Lookup> {
        if !self.has_lookups || matches!(criterion.geometry(), Geometry::Point { .. } | Geometry::Other) {
            return None;
        }
        let body = self.segment.body();
        let lookups =
            body.aids.rich.lookups.get_or_init(|| body.sketches.iter().map(|_| OnceLock::new()).collect());
        let make = || {
            let cells: Vec<Cow<[u64]>> =
                (0..self.segment.rows()).map(|at| self.segment.words(criterion, slot, at)).collect();
            Lookup::new(criterion.geometry(), &Vec::from_iter(cells.iter().map(|words| &**words)))
        };
        lookups[slot].get_or_init(make).as_ref()
    }

    fn point_bounds(
        &self,
        criterion: &ComplexCriterion,
        slot: usize,
        pursuit: &Pursuit,
    ) -> Option<PointBounds<'a>> {
        let Geometry::Point { typical } = criterion.geometry() else { return None };
        let sketch = self.segment.body().sketches[slot].as_ref()?;
        PointBounds::new(self.level, sketch, &pursuit.query.point.complexes[slot], typical)
    }

    /// Each record's floor under all the criteria together.
    fn write_floors(&self, pursuit: &Pursuit, floors: &mut Vec<f32>) {
        floors.clear();
        let mut terms = Vec::new();
        for &(criterion, slot, weight) in &self.scan.complexes {
            // The first criterion writes straight into the floors.
            let is_first = floors.is_empty();
            let own = if is_first { &mut *floors } else { &mut terms };
            own.clear();
            own.resize(self.segment.rows(), 0.0);
            let query = &pursuit.query.point.complexes[slot];
            let mut missing: &[u32] = &[];
            if let Some(bounds) = self.point_bounds(criterion, slot, pursuit) {
                bounds.write_floors(own);
                missing = bounds.missing();
            } else if let Some(lookup) = self.lookup(criterion, slot) {
                lookup.write_floors(self.level, query, own);
                missing = &lookup.missing;
            }
            let gap = criterion.gap(query.is_empty()).unwrap_or(0.0) as f32;
            missing.iter().for_each(|&position| own[position as usize] = gap);
            let weight = weight as f32;
            match is_first {
                true => {
                    dispatch!(self.level, _ => floors.iter_mut().for_each(|it| *it = weight * (*it - ROUNDING)))
                }
                false => {
                    dispatch!(self.level, _ => floors.iter_mut().zip(&terms).for_each(|(it, term)| *it += weight * (term - ROUNDING)))
                }
            }
        }
    }

    /// Offers the collector one record, if it is accepted.
    fn score(&self, pursuit: &mut Pursuit<'a>, position: usize) {
        let accepted = &self.scan.accepted[self.at];
        if accepted.mask.has(position)
            && pursuit.query.own != Some((self.at, position))
            && accepted.passes(position)
        {
            let reach = pursuit.collector.reach();
            if let Some(distance) =
                pursuit.exact.finish(self.scan, self.segment, position, Total::default(), reach)
            {
                pursuit.collector.offer(Hit { id: self.segment.roster.id_at(position), distance });
            }
        }
    }

    fn by_floors(&self, pursuit: &mut Pursuit<'a>, floors: &mut Vec<f32>) {
        self.write_floors(pursuit, floors);
        floors.resize(floors.len().next_multiple_of(16), f32::INFINITY);
        dispatch!(self.level, simd => self.score_within_reach(simd, pursuit, floors));
    }

    #[inline(always)]
    fn score_within_reach<S: Simd>(&self, simd: S, pursuit: &mut Pursuit<'a>, floors: &[f32]) {
        let limit_of = |pursuit: &Pursuit| pursuit.collector.reach() as f32 + ROUNDING;
        let mut limit = limit_of(pursuit);
        for (run, floors) in floors.as_chunks::<16>().0.iter().enumerate() {
            for row in set_bits(!f32x16::load_array_ref(simd, floors).simd_gt(limit).to_bitmask() & 0xFFFF) {
                if floors[row] <= limit || floors[row].is_nan() {
                    self.score(pursuit, run * 16 + row);
                    limit = limit_of(pursuit);
                }
            }
        }
    }

    /// The search under one vector alone. Each query takes its likeliest tiles first, and then all take turns.
    fn by_sketch(&self, mut pursuits: Vec<Sketched<'_, 'a>>) {
        let (mut alone, mut together) = ([Vec::new()], [const { Vec::new() }; TEAM]);
        let visited = Vec::from_iter(pursuits.iter().map(|(_, bounds)| bounds.first_tiles()));
        // After its very first tile, a query waits for the others that want the same ones, to share their loads.
        let mut turns = Vec::new();
        for (query, tiles) in visited.iter().enumerate() {
            let order =
                |rank: usize, tile| if pursuits.len() > TEAM { (rank.min(1), tile) } else { (rank, 0) };
            turns.extend(tiles.iter().enumerate().map(|(rank, &tile)| (order(rank, tile), tile, query)));
        }
        turns.sort_unstable();
        for (_, tile, query) in turns {
            self.visit(std::array::from_mut(&mut pursuits[query]), [false], tile, false, &mut alone);
        }
        for tile in 0..pursuits.first().map_or(0, |(_, bounds)| bounds.block_count().div_ceil(SKETCH_TILE)) {
            let (mut are_done, mut is_cold) = (visited.iter().map(|tiles| tiles.contains(&tile)), true);
            let (teams, rest) = pursuits.as_chunks_mut::<TEAM>();
            for team in teams {
                let are_done = std::array::from_fn(|_| are_done.next() == Some(true));
                self.visit(team, are_done, tile, std::mem::take(&mut is_cold), &mut together);
            }
            for (pursuit, _) in rest.iter_mut().zip(are_done).filter(|(_, is_done)| !is_done) {
                self.visit(
                    std::array::from_mut(pursuit),
                    [false],
                    tile,
                    std::mem::take(&mut is_cold),
                    &mut alone,
                );
            }
        }
        let gap = self.scan.complexes[0].0.gap(false);
        for (pursuit, bounds) in pursuits {
            if gap.is_some_and(|gap| gap <= pursuit.collector.reach() + 1e-9) {
                bounds.missing().iter().for_each(|&position| self.score(pursuit, position as usize));
            }
        }
    }

    /// Scores the records of a tile that may be within reach, the likeliest first.
    fn visit<const N: usize>(
        &self,
        team: &mut [Sketched<'_, 'a>; N],
        are_done: [bool; N],
        tile: usize,
        is_cold: bool,
        found: &mut [Vec<(f32, u32)>; N],
    ) {
        let limit =
            |at: usize| if are_done[at] { -1.0 } else { team[at].1.limit(team[at].0.collector.reach()) };
        PointBounds::sift(team.each_ref().map(|it| &it.1), std::array::from_fn(limit), tile, is_cold, found);
        for ((pursuit, bounds), found) in team.iter_mut().zip(found) {
            found.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
            for (squared, position) in found.drain(..) {
                if squared > bounds.limit(pursuit.collector.reach()) {
                    break;
                }
                self.score(pursuit, position as usize);
            }
        }
    }
}

#[inline(always)]
fn least_of<S: Simd>(simd: S, floors: &[f32]) -> f32 {
    let (whole, rest) = floors.as_chunks::<16>();
    let mut least = f32x16::splat(simd, 1.0);
    for floors in whole {
        least = least.min(f32x16::load_array_ref(simd, floors));
    }
    rest.iter().fold(least.reduce_min(), |least, &floor| least.min(floor))
}
