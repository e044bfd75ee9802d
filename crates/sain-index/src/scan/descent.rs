//! One query's way through a [`Tree`]: the nearest child first, and then the others that are still within reach.
//!
//! A record's distance and rank make one whole number, its *key*, which sorts as hits do. So the nearest
//! few stay sorted in two vectors, and a record enters them without a branch.

use fearless_simd::{Level, dispatch, f32x16, f64x8, mask32x16, prelude::*, u32x16, u64x8};
use sain_encode::ScalarCriterion;
use sain_metric::{GRID_SHIFT, MissingRule, ScalarDistance, Total};

use super::accepted::Accepted;
use super::shape::{Form, Shape};
use super::tree::{Edges, FAN, Line, MOST_HEIGHT, Occupancy, Tree, at_least, at_most};
use super::vector::fetch;
use super::{Query, Scan};
use crate::Hit;
use crate::collector::Collector;
use crate::search::Goal;
use crate::segment::{GROUP, MOST_ROWS, Segment, set_bits};

/// Distances are rounded to whole units, of which this many make 1.
const UNITS: f64 = 1e12;
/// Adding this rounds a number to a whole one, which is then the low bits of the sum.
const WHOLE: f64 = (1u64 << 52) as f64;
const RANK_BITS: u32 = MOST_ROWS.ilog2();
const RANKS: u64 = (1 << RANK_BITS) - 1;
const SHORTLIST: usize = 2 * GROUP;
/// Outweighs the rounding of the terms and of the distance.
const ROUNDING: f64 = 1e-11;
/// The leaves that are fetched before any reach is known.
const FIRST_LEAVES: usize = 4;
/// Where boxes rule out little, a sweep is quicker than this many terms that vector code cannot add.
const MOST_OTHER_TERMS: usize = 1024;
/// A box that spans more categories than this is taken to hold the nearest.
const MOST_SPANNED_CATEGORIES: f64 = 48.0;

/// A [`Shape`] that has weight, as the leaves and the boxes take it.
#[derive(Clone, Copy)]
struct Term {
    slot: usize,
    weight: f64,
    base: f64,
    centre: f64,
    gap: f64,
    rough: RoughTerm,
}

#[derive(Clone, Copy)]
struct RoughTerm {
    weight: f32,
    base: f32,
    centre: [f32; 2],
    gap: f32,
}

/// One segment's tree, with the records that may be found in it.
struct SegmentTree<'s> {
    segment: &'s Segment,
    tree: &'s Tree,
    occupancy: &'s Occupancy,
    accepted: &'s Accepted<'s>,
}

/// Answers queries one after another.
pub(super) struct Descent<'s, 'a> {
    scan: &'s Scan<'a>,
    level: Level,
    parts: Vec<SegmentTree<'s>>,
    terms: Vec<Term>,
    /// The terms of another form, each with its slot.
    others: Vec<(usize, Shape)>,
    /// The weight of the criteria that are not left out for every record.
    shared: f64,
}

/// Where the records within reach go.
enum Sink<'c> {
    /// The least keys, rising. The reach is that of the `k`-th, and its rank too is let through where `ties` has bits.
    Shortlist {
        keys: &'c mut [u64; SHORTLIST],
        k: usize,
        ties: u64,
    },
    Collector(&'c mut Collector),
}

fn last_key_within(reach: f64) -> u64 {
    (reach * UNITS + WHOLE).to_bits() << RANK_BITS | RANKS
}

#[inline]
fn hit(segment: &Segment, key: u64) -> Hit {
    Hit { id: segment.roster.id((key & RANKS) as usize), distance: (key >> RANK_BITS) as i64 as f64 / UNITS }
}

impl<'s, 'a> Descent<'s, 'a> {
    pub(super) fn new(scan: &'s Scan<'a>, level: Level) -> Self {
        let part = |(segment, accepted): (&'s Segment, &'s Accepted<'a>)| {
            let tree = segment.body().aids.tree.get_or_init(|| Tree::new(segment, &scan.scalars));
            SegmentTree { segment, tree, occupancy: accepted.occupancy().unwrap_or(&tree.present), accepted }
        };
        let parts = scan.repository.segments.iter().zip(&scan.accepted).map(part).collect();
        Self {
            scan,
            level,
            parts,
            terms: Vec::with_capacity(scan.scalars.len()),
            others: Vec::new(),
            shared: 0.0,
        }
    }

    /// The query's hits, unless a sweep is quicker.
    pub(super) fn answer(&mut self, query: &Query) -> Option<Vec<Hit>> {
        self.set_terms(query);
        let is_slow = |part: &SegmentTree| {
            let rows = part.segment.rows();
            self.others.len() * rows > MOST_OTHER_TERMS && !part.segment.codebook().is_narrow(rows)
        };
        if self.parts.iter().all(is_slow) {
            return None;
        }
        let (mut collector, keeps_ties) = (self.scan.collector(), self.scan.search.keeps_ties);
        for (at, part) in self.parts.iter().enumerate() {
            let own = query.own.filter(|own| own.0 == at).map(|own| own.1);
            let descend = |limit: u64, sink: Sink| {
                dispatch!(self.level, simd => self.descend(simd, part, own, limit, sink));
            };
            if let Goal::Nearest(k @ ..SHORTLIST) = self.scan.goal {
                let (limit, ties) = (last_key_within(collector.reach()), if keeps_ties { RANKS } else { 0 });
                let mut keys = [u64::MAX; SHORTLIST];
                descend(limit, Sink::Shortlist { keys: &mut keys, k, ties });
                let last = limit.min(keys[k - 1] | ties);
                let count = keys.iter().filter(|&&key| key <= last).count();
                if count < SHORTLIST {
                    let hits = keys[..count].iter().map(|&key| hit(part.segment, key));
                    if self.parts.len() == 1 {
                        return Some(hits.collect());
                    }
                    hits.for_each(|hit| collector.offer(hit));
                    continue;
                }
                // More records tie than the shortlist holds.
                collector.tighten(hit(part.segment, keys[k - 1]).distance);
            }
            descend(last_key_within(collector.reach()), Sink::Collector(&mut collector));
        }
        Some(collector.finish())
    }

    fn set_terms(&mut self, query: &Query) {
        self.terms.clear();
        self.others.clear();
        self.shared = self.scan.weights.sum();
        for (slot, shape) in Shape::each(self.scan, query.point.scalars).enumerate() {
            let Shape { weight, base, exact_centre: centre, .. } = shape;
            match shape.form {
                _ if weight == 0.0 => {}
                Form::LeftOut => self.shared -= weight,
                Form::Exact => {
                    let gap = shape.gap.unwrap_or(0.0);
                    let rough = RoughTerm {
                        weight: weight as f32,
                        base: base as f32,
                        centre: [at_most(centre), at_least(centre)],
                        gap: gap as f32,
                    };
                    self.terms.push(Term { slot, weight, base, centre, gap, rough });
                }
                Form::Other => self.others.push((slot, shape)),
            }
        }
    }

    /// Gives the sink every accepted record whose key is at most `limit`, which falls as the sink fills.
    #[inline(always)]
    fn descend<S: Simd>(
        &self,
        simd: S,
        part: &SegmentTree,
        own: Option<usize>,
        mut limit: u64,
        mut sink: Sink,
    ) {
        let (tree, width) = (part.tree, self.scan.scalars.len());
        let (leaves, root): (&[Line], _) = (&tree.leaves, tree.levels.len() - 1);
        let leaf_lines = |leaf: usize| &leaves[leaf * (2 * width + 1)..][..2 * width + 1];
        let slack = self.shared * (1.0 + f64::from(f32::EPSILON) * (width + 8) as f64);
        // As `limit`, for the children's bounds.
        let rough = |limit: u64| {
            let reach = (limit >> RANK_BITS) as i64 as f64 * UNITS.recip();
            (((reach + ROUNDING) * slack) as f32).to_bits() | (FAN as u32 - 1)
        };
        let (first_limit, mut rough_limit) = (limit, rough(limit));
        let is_checked = own.is_some() || !part.accepted.is_settled();
        let (zero, never) = (u64x8::splat(simd, 0), u32x16::splat(simd, u32::MAX));
        let mut shortlist = [!zero; 2];

        // At each height, the bounds of the children that are still to be visited.
        let (mut waiting, mut height, mut node) = ([never; MOST_HEIGHT], root, 0);
        let (mut children, mut is_announced) = (self.bounds(simd, part, root, 0), false);
        loop {
            let nearest = children.reduce_min();
            if nearest > rough_limit {
                if height == root {
                    break;
                }
                (height, node, is_announced) = (height + 1, node / FAN, true);
                children = waiting[height];
                continue;
            }
            if height == 0 && !is_announced {
                is_announced = limit < first_limit;
                let mut wanted = children.simd_le(rough_limit).to_bitmask();
                if !is_announced {
                    let mut rest = children;
                    for _ in 0..FIRST_LEAVES {
                        rest = rest.simd_eq(rest.reduce_min()).select(never, rest);
                    }
                    wanted &= rest.simd_eq(never).to_bitmask();
                }
                for child in set_bits(wanted) {
                    fetch(simd, leaf_lines(node * FAN + child));
                }
            }
            children = children.simd_eq(nearest).select(never, children);
            let child = node * FAN + nearest as usize % FAN;
            if height > 0 {
                waiting[height] = children;
                (height, node, is_announced) = (height - 1, child, false);
                children = self.bounds(simd, part, height, node);
                continue;
            }

            let ([low, high], mut keys) = (self.keys(simd, tree, leaf_lines(child)), [0; FAN]);
            let mut within = low.simd_le(limit).to_bitmask() | high.simd_le(limit).to_bitmask() << GROUP;
            within &= u64::from(part.occupancy.0[0][child]);
            if is_checked {
                for (row, position) in set_bits(within).map(|row| (row, child * FAN + row)) {
                    within ^= u64::from(own == Some(position) || !part.accepted.passes(position)) << row;
                }
            }
            low.store_slice(&mut keys[..GROUP]);
            high.store_slice(&mut keys[GROUP..]);
            match &mut sink {
                Sink::Shortlist { keys: sorted, k, ties } => {
                    for row in set_bits(within) {
                        let (key, [low, high]) = (u64x8::splat(simd, keys[row % FAN]), shortlist);
                        shortlist = [
                            low.min(zero.slide::<{ GROUP - 1 }>(low).max(key)),
                            high.min(low.slide::<{ GROUP - 1 }>(high).max(key)),
                        ];
                    }
                    shortlist[0].store_slice(&mut sorted[..GROUP]);
                    shortlist[1].store_slice(&mut sorted[GROUP..]);
                    limit = limit.min(sorted[(*k - 1) % SHORTLIST] | *ties);
                }
                Sink::Collector(collector) => {
                    set_bits(within).for_each(|row| collector.offer(hit(part.segment, keys[row % FAN])));
                    limit = last_key_within(collector.reach());
                }
            }
            rough_limit = rough(limit);
        }
    }

    /// The bits of each child's least sum, with its place in the lowest four. All ones where a child holds nothing.
    #[inline(always)]
    fn bounds<S: Simd>(&self, simd: S, part: &SegmentTree, height: usize, node: usize) -> u32x16<S> {
        let (nodes, first) = (&part.tree.levels[height], node * self.scan.scalars.len());
        let (edges, mut sums): (&[Edges], _) = (&nodes.edges[first..], f32x16::splat(simd, 0.0));
        for Term { slot, rough, .. } in &self.terms {
            let [lows, highs] = &edges[*slot];
            let (lows, highs) = (f32x16::load_array_ref(simd, lows), f32x16::load_array_ref(simd, highs));
            let apart = (lows - rough.centre[1]).max(f32x16::splat(simd, rough.centre[0]) - highs).max(0.0);
            let mut terms = (apart + rough.base).min(1.0);
            if part.tree.has_gaps {
                let gaps = mask32x16::from_bitmask(simd, nodes.gaps[first + slot].into());
                terms = gaps.select(terms.min(rough.gap), terms);
            }
            sums += terms * rough.weight;
        }
        if !self.others.is_empty() {
            sums += f32x16::load_array(simd, self.other_bounds(edges, &nodes.gaps[first..]));
        }
        let places = u32x16::from_fn(simd, |at| at as u32);
        let bounds = sums.abs().bitcast::<u32x16<S>>() & !(FAN as u32 - 1) | places;
        let is_occupied = mask32x16::from_bitmask(simd, part.occupancy.0[height + 1][node].into());
        is_occupied.select(bounds, u32x16::splat(simd, u32::MAX))
    }

    /// A leaf's keys, by the same operations as [`Total`], and so with the same bits.
    #[inline(always)]
    fn keys<S: Simd>(&self, simd: S, tree: &Tree, lines: &[Line]) -> [u64x8<S>; 2] {
        let zero = f64x8::splat(simd, 0.0);
        let (mut sums, mut left_out) = ([zero; 2], [zero; 2]);
        let (columns, ranks) = lines.as_chunks::<2>();
        for term in &self.terms {
            let (column, weight) = (&columns[term.slot], f64x8::splat(simd, term.weight));
            for half in 0..2 {
                let coordinates = f64x8::load_array_ref(simd, &column[half]);
                let mut terms = ((coordinates - term.centre).abs() + term.base).min(1.0);
                if tree.has_gaps {
                    terms = coordinates.is_nan().select(f64x8::splat(simd, term.gap), terms);
                    left_out[half] += coordinates.is_nan().select(weight, zero);
                }
                sums[half] += (weight * terms + GRID_SHIFT) - GRID_SHIFT;
            }
        }
        if self.scan.metric().missing() != MissingRule::Skip {
            left_out = [zero; 2];
        }
        if !self.others.is_empty() {
            let totals = self.other_totals(columns);
            for half in 0..2 {
                sums[half] += f64x8::from_fn(simd, |row| totals[half * GROUP + row].sum);
                left_out[half] += f64x8::from_fn(simd, |row| totals[half * GROUP + row].left_out);
            }
        }
        let (low, high) = u32x16::load_array_ref(simd, bytemuck::cast_ref(&ranks[0])).widen();
        let mut keys = [low, high];
        for half in 0..2 {
            let shared = f64x8::splat(simd, self.shared) - left_out[half];
            let units = (sums[half] / shared * UNITS + WHOLE).bitcast::<u64x8<S>>();
            keys[half] =
                shared.simd_gt(zero).select(units << RANK_BITS | keys[half], u64x8::splat(simd, u64::MAX));
        }
        keys
    }

    #[inline(never)]
    fn other_bounds(&self, edges: &[Edges], gaps: &[u16]) -> [f32; FAN] {
        let mut sums = [0.0; FAN];
        for &(slot, Shape { weight, query, gap, .. }) in &self.others {
            let (criterion, [lows, highs]) = (self.scan.scalars[slot].0, &edges[slot]);
            for (child, sum) in sums.iter_mut().enumerate() {
                let mut least = least_term(criterion, query, lows[child].into(), highs[child].into());
                if gaps[slot] >> child & 1 == 1 {
                    least = least.min(gap.unwrap_or(0.0));
                }
                *sum += (weight * least) as f32;
            }
        }
        sums
    }

    #[inline(never)]
    fn other_totals(&self, columns: &[[Line; 2]]) -> [Total; FAN] {
        let mut totals = [Total::default(); FAN];
        for &(slot, Shape { weight, query, .. }) in &self.others {
            let term = self.scan.scalars[slot].0.term();
            for (total, &coordinate) in totals.iter_mut().zip(columns[slot].as_flattened()) {
                total.add(weight, term.between(query, coordinate));
            }
        }
        totals
    }
}

/// The least term between the query and a known coordinate from `low` to `high`.
fn least_term(criterion: &ScalarCriterion, query: f64, low: f64, high: f64) -> f64 {
    let term = criterion.term();
    let row = match term.distance() {
        ScalarDistance::Matrix(rows) if query >= 0.0 && low >= 0.0 => rows.get(query as usize),
        _ => None,
    };
    match criterion.code_count() {
        _ if low > high => 1.0,
        Some(_) if (low..=high).contains(&query) => 0.0,
        Some(_) if let Some(terms) = row.and_then(|row| row.get(low as usize..=high as usize)) => {
            terms.iter().fold(1.0, |least, &term| if term < least { term } else { least })
        }
        Some(_) if high - low > MOST_SPANNED_CATEGORIES => 0.0,
        Some(_) => {
            let terms =
                (low as i64..=high as i64).map(|code| term.between(query, code as f64).unwrap_or(0.0));
            terms.fold(1.0, f64::min)
        }
        None if criterion.is_scaled() => {
            term.least(query, low.clamp(0.0, 1.0), high.clamp(0.0, 1.0)).unwrap_or(0.0)
        }
        None => term.least(query, low, high).unwrap_or(0.0),
    }
}
