//! The exact search.
//!
//! A record is kept only if its distance is within the collector's reach. Four ever finer lower
//! bounds rule records out, each rounded down so that none is ever lost:
//!
//! 1. a block's [`ranges`], the codes it holds ([`summary`]), or how many categories its records match ([`tally`]);
//! 2. a record's four-bit codes, looked up in the query's [`tables`] ([`kernel`]);
//! 3. its byte per criterion ([`fine`]);
//! 4. its exact scalar terms, and then its signals, images and text, cheapest first ([`exact`]).
//!
//! Vectors, texts, sets and bit strings have bounds of their own ([`rich`]).
//! Narrow and small tables need none of that: their queries make a [`descent`] through a [`tree`] of boxes.

mod accepted;
mod descent;
mod exact;
mod fine;
mod kernel;
mod profile;
mod ranges;
mod rich;
mod seed;
mod shape;
mod summary;
mod sweep;
mod tables;
mod tally;
mod team;
mod tree;
mod vector;

use std::sync::OnceLock;

use fearless_simd::Level;
use sain_core::Result;
use sain_encode::{ComplexCriterion, FittedMetric, Point, ScalarCriterion};
use sain_metric::{Total, Weights};

use self::accepted::Accepted;
use self::descent::Descent;
use self::exact::{Exact, Scaling};
use self::profile::KnownProfiles;
use self::shape::Shape;
use self::sweep::{Scratch, Sweep};
use self::team::Team;
use self::tree::Tree;
use crate::collector::Collector;
use crate::search::Goal;
use crate::segment::{Segment, StageCodes, TILE_BLOCKS};
use crate::{Hit, Repository, Search};

/// A batch's queries take turns on about this many bytes of codes, which then stay in cache.
const TURN_BYTES: usize = 256 << 10;
/// By default, a batch holds at most this many cells of queries.
const BATCH_CELLS: usize = 1 << 15;
/// Few records stay in cache anyway, and then a large batch only crowds it.
const CELLS_PER_BATCHED_QUERY: usize = 1 << 15;
const DESCENTS_AT_ONCE: usize = 64;

/// What searches work out about a segment and keep for the next. None of it is stored.
#[derive(Default)]
pub(crate) struct Aids {
    coordinates: OnceLock<Vec<f64>>,
    rich: rich::Aids,
    tree: OnceLock<Tree>,
}

#[derive(Clone, Copy)]
pub(crate) struct Query<'a> {
    pub(crate) point: Point<'a>,
    /// The segment and position of the query's own record, which is no hit.
    pub(crate) own: Option<(usize, usize)>,
}

/// What all the queries of one search share.
pub(crate) struct Scan<'a> {
    repository: &'a Repository,
    search: &'a Search,
    goal: Goal,
    weights: &'a Weights,
    /// Each scalar criterion, with its weight.
    scalars: Vec<(&'a ScalarCriterion, f64)>,
    /// Each complex criterion that has weight, with its slot and weight, cheapest first.
    complexes: Vec<(&'a ComplexCriterion, usize, f64)>,
    scaling: Vec<Scaling>,
    /// Whether every segment is searched through its tree.
    descends: bool,
    /// How many threads share each batch.
    team_size: usize,
    known_profiles: KnownProfiles,
    /// For each segment.
    accepted: Vec<Accepted<'a>>,
}

/// One query on its way through the segments.
struct Pursuit<'a> {
    query: Query<'a>,
    shapes: Vec<Shape>,
    exact: Exact<'a>,
    collector: Collector,
}

impl Pursuit<'_> {
    /// How much the scalar criteria may add to a distance that is still within reach.
    fn scalar_reach(&self) -> f64 {
        (self.collector.reach() - self.exact.floors.least).max(0.0)
    }
}

impl<'a> Scan<'a> {
    pub(crate) fn new(
        repository: &'a Repository,
        search: &'a Search,
        weights: &'a Weights,
        queries: usize,
    ) -> Result<Self> {
        let metric = repository.metric();
        let scalars: Vec<_> = metric.scalars().map(|(at, scalar)| (scalar, weights[at])).collect();
        let complexes =
            metric.complexes().enumerate().map(|(slot, (at, complex))| (complex, slot, weights[at]));
        let mut complexes: Vec<_> = complexes.filter(|&(_, _, weight)| weight > 0.0).collect();
        complexes.sort_by(|a, b| (a.0.cost() / a.2).total_cmp(&(b.0.cost() / b.2)));
        let (goal, scaling) = (search.checked_goal()?, Scaling::of(&scalars));
        let accepted = Accepted::all(repository, search, queries)?;
        let descends =
            complexes.is_empty() && repository.segments.iter().all(|it| Tree::suits(it, scalars.len()));
        let team_size = match search.engine.threads {
            // Without scalars, the other criteria's bounds take a segment whole.
            _ if scalars.iter().all(|&(_, weight)| weight == 0.0) => 1,
            Some(threads) => threads,
            None => Team::size(repository.len(), scalars.len(), &complexes, queries),
        };
        let team_size = team_size.clamp(1, rayon::current_num_threads());
        Ok(Self {
            repository,
            search,
            goal,
            weights,
            scalars,
            complexes,
            scaling,
            descends,
            team_size,
            known_profiles: KnownProfiles::default(),
            accepted,
        })
    }

    fn metric(&self) -> &'a FittedMetric {
        self.repository.metric()
    }

    /// Unless the user chose it: large enough to share the cost of reading the codes, and small enough
    /// to give every thread the same work and to bound the hits in memory.
    pub(crate) fn batch_size(&self, queries: usize) -> usize {
        let most =
            if matches!(self.goal, Goal::Nearest(..=1000)) && !self.search.keeps_ties { 1024 } else { 32 };
        let wanted = (BATCH_CELLS / self.weights.len())
            .min(self.repository.len() * self.weights.len() / CELLS_PER_BATCHED_QUERY)
            .clamp(4, most);
        let wanted = if self.descends { most.min(DESCENTS_AT_ONCE) } else { rich::batch_size(self, wanted) };
        let batches = queries.div_ceil(wanted).next_multiple_of(rayon::current_num_threads());
        // Descents share no pass over the records, so there a batch is only a thread's next piece of work.
        let chosen = self.search.batch.filter(|_| !self.descends);
        chosen.unwrap_or(queries.div_ceil(batches.max(1))).clamp(1, queries.max(1))
    }

    fn collector(&self) -> Collector {
        Collector::new(self.goal, self.search.keeps_ties)
    }

    /// Each query's hits.
    pub(crate) fn answer(&self, queries: &[Query<'a>]) -> Vec<Vec<Hit>> {
        let Some(level) = self.search.engine.level else {
            return queries.iter().map(|query| self.answer_plainly(query)).collect();
        };
        if !self.descends {
            return self.sweep(level, queries);
        }
        let mut descent = Descent::new(self, level);
        let answer = |query: &Query<'a>| {
            descent.answer(query).unwrap_or_else(|| self.sweep(level, &[*query]).concat())
        };
        queries.iter().map(answer).collect()
    }

    fn sweep(&self, level: Level, queries: &[Query<'a>]) -> Vec<Vec<Hit>> {
        let team = Team::new(self.team_size, self.repository.segments.len(), queries.len());
        let collectors = team.run(|| self.sweep_turns(level, queries, &team));
        collectors.into_iter().map(Collector::finish).collect()
    }

    /// What each query finds in the turns that this thread takes.
    fn sweep_turns(&self, level: Level, queries: &[Query<'a>], team: &Team) -> Vec<Collector> {
        let pursuit = |&query: &Query<'a>| {
            let shapes = Vec::from_iter(Shape::each(self, query.point.scalars));
            Pursuit {
                query,
                exact: Exact::new(self, query.point, &shapes),
                shapes,
                collector: self.collector(),
            }
        };
        let mut pursuits: Vec<Pursuit> = queries.iter().map(pursuit).collect();
        let scratch = &mut Scratch::new();
        for (at, segment) in self.repository.segments.iter().enumerate() {
            let mut turns =
                team.turns(at, segment.block_count().div_ceil(TILE_BLOCKS), turn_tiles(segment)).peekable();
            if turns.peek().is_none() {
                continue;
            }
            team.share_reaches(pursuits.iter_mut().map(|pursuit| &mut pursuit.collector));
            if rich::search(self, level, at, &mut pursuits) {
                continue;
            }
            let mut sweeps: Vec<Sweep> =
                pursuits.iter_mut().map(|pursuit| Sweep::new(self, level, at, pursuit, scratch)).collect();
            for tiles in turns {
                team.share_reaches(sweeps.iter_mut().map(Sweep::collector));
                sweeps.iter_mut().for_each(|sweep| sweep.visit(tiles.clone(), scratch));
            }
            sweeps.iter_mut().for_each(|sweep| sweep.finish(scratch));
        }
        pursuits.into_iter().map(|pursuit| pursuit.collector).collect()
    }

    /// Every distance in full, one criterion at a time: plainly right, and the oracle of the tests.
    fn answer_plainly(&self, query: &Query) -> Vec<Hit> {
        let coordinates: Vec<f64> = self
            .scalars
            .iter()
            .zip(query.point.scalars)
            .map(|((scalar, _), &cell)| scalar.coordinate(cell))
            .collect();
        let mut probes: Vec<_> = self
            .complexes
            .iter()
            .map(|&(complex, slot, _)| complex.probe(&query.point.complexes[slot]))
            .collect();
        let mut collector = self.collector();
        for (at, segment) in self.repository.segments.iter().enumerate() {
            let accepts =
                |&position: &usize| query.own != Some((at, position)) && self.accepted[at].passes(position);
            for position in self.accepted[at].mask.positions().filter(accepts) {
                let mut total = Total::default();
                for ((&(scalar, weight), &coordinate), cell) in
                    self.scalars.iter().zip(&coordinates).zip(segment.body().cells.row(position))
                {
                    total.add(weight, scalar.term().between(coordinate, scalar.coordinate(cell)));
                }
                for (&(complex, slot, weight), probe) in self.complexes.iter().zip(&mut probes) {
                    total.add(weight, probe.term(&segment.words(complex, slot, position), 1.0));
                }
                if let Some(distance) =
                    total.distance(self.weights).filter(|&distance| distance <= collector.reach())
                {
                    collector.offer(Hit { id: segment.roster.id_at(position), distance });
                }
            }
        }
        collector.finish()
    }
}

fn turn_tiles(segment: &Segment) -> usize {
    let tile_bytes = segment.codebook().stage_count().max(1) * size_of::<StageCodes>() * TILE_BLOCKS;
    (TURN_BYTES / tile_bytes).clamp(1, 4)
}
