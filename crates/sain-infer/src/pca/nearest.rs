//! Exact Euclidean search over the rows of a matrix.
//!
//! The points are cut into leaves by a k-d partition. A batch of queries skips the leaves whose box
//! is out of reach, screens the others with `f32` dot products, and measures the few
//! survivors in `f64`. The screen errs only towards keeping a point, so it never changes a result.
//!
//! A `Repository` cannot serve here. Its distance is a mean of capped terms, which a Euclidean one is not, and
//! it takes 3 to 9 times as long to build, which every fold and every member of an ensemble would pay.

use std::cmp::Ordering;
use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use ndarray::ArrayView2;
use rayon::prelude::*;

const LEAF_POINTS: usize = 256;
const BATCH_QUERIES: usize = 256;
/// Boxes span only the widest axes: with more, they cost more and rule nothing out.
const BOX_AXES: usize = 8;
/// The screen holds points in blocks of this many, column by column: two of the widest vectors.
const BLOCK: usize = 32;
/// This many queries share each load of the screen.
const TEAM: usize = 4;
/// A split takes the widest axis of about this many of its points.
const SPLIT_SAMPLE: usize = 32;

/// Squared distances this close, relative to their size, are equal. A rotation rounds equal distances
/// apart, and that must not decide a vote.
pub(super) const TIE: f64 = 1e-10;

type Corner = [f64; BOX_AXES];

/// A point near a query.
#[derive(Clone, Copy, Debug)]
pub(super) struct Near {
    pub(super) squared: f64,
    pub(super) point: usize,
    /// The weight of the rows that are copies of the point.
    mass: f64,
}

#[derive(Clone, Debug)]
struct Leaf {
    points: Range<usize>,
    low: Corner,
    high: Corner,
    /// The axis and value of the split whose upper part begins with this leaf.
    cut: (usize, f64),
}

impl Leaf {
    /// How far outside the box a coordinate lies.
    #[inline(always)]
    fn outside(&self, axis: usize, x: f64) -> f64 {
        let (below, above) = (self.low[axis] - x, x - self.high[axis]);
        // The positive parts, without a branch.
        ((below + below.abs()) + (above + above.abs())) / 2.0
    }
}

/// The squared distance at which the sorted `found` hold a mass of `k`.
fn kth(found: &[Near], k: f64) -> Option<f64> {
    let mut mass = 0.0;
    let fills = |near: &&Near| {
        mass += near.mass;
        mass >= k * (1.0 - 1e-12)
    };
    found.iter().find(fills).map(|near| near.squared)
}

/// The distinct rows of a matrix, arranged for search.
#[derive(Clone, Debug)]
pub(super) struct PointIndex {
    points: Vec<f64>,
    /// The rows that are copies of point `i` are `rows[starts[i]..starts[i + 1]]`.
    rows: Vec<usize>,
    starts: Vec<usize>,
    masses: Vec<f64>,
    centre: Vec<f64>,
    /// The root mean square distance between two rows.
    spread: f64,
    /// Each point centred and in units of `spread`, then its squared length, in blocks.
    screen: Vec<[f32; BLOCK]>,
    axes: Vec<usize>,
    leaves: Vec<Leaf>,
}

impl PointIndex {
    /// `matrix` has at least one row and one column, and `weights` a number per row.
    pub(super) fn new(matrix: ArrayView2<f64>, weights: &[f64]) -> Self {
        let matrix = matrix.as_standard_layout();
        let width = matrix.ncols();
        let cells = matrix.as_slice().unwrap_or_default();
        let row = |row: usize| &cells[row * width..][..width];

        let (centre, variances) = super::projection::moments(matrix.view(), Some(weights));
        let spread = (2.0 * variances.sum() / weights.iter().sum::<f64>()).sqrt();
        let spread = if spread.is_normal() { spread } else { 1.0 };
        let mut axes = Vec::from_iter(0..width);
        axes.sort_by(|&a, &b| variances[b].total_cmp(&variances[a]));
        axes.truncate(BOX_AXES);

        let mut keyed: Vec<(f64, usize)> = (0..matrix.nrows()).map(|at| (row(at)[axes[0]], at)).collect();
        keyed.sort_unstable_by_key(|&(key, _)| (key + 0.0).to_bits());
        for alike in keyed.chunk_by_mut(|a, b| a.0 == b.0).filter(|alike| alike.len() > 1) {
            alike.sort_unstable_by(|a, b| {
                (row(a.1), a.1).partial_cmp(&(row(b.1), b.1)).unwrap_or(Ordering::Equal)
            });
        }
        let mut next_copy = vec![None; keyed.len()];
        keyed.dedup_by(|copy, kept| {
            let is_copy = copy.0 == kept.0 && row(copy.1) == row(kept.1);
            if is_copy {
                next_copy[copy.1] = next_copy[kept.1].replace(copy.1);
            }
            is_copy
        });
        let mut leaves = Vec::new();
        partition(&mut keyed, (&row, &axes), 0, (0, 0.0), &mut leaves);

        let (mut rows, mut starts, mut masses) = (Vec::with_capacity(next_copy.len()), vec![0], Vec::new());
        let mut points = Vec::with_capacity(keyed.len() * width);
        for &(_, first) in &keyed {
            points.extend_from_slice(row(first));
            let copies = std::iter::successors(Some(first), |&at| next_copy[at]);
            masses.push(copies.inspect(|&at| rows.push(at)).map(|at| weights[at]).sum());
            starts.push(rows.len());
        }
        let (centre, screen) = (centre.to_vec(), Vec::new());
        let index = Self { points, rows, starts, masses, centre, spread, screen, axes, leaves };
        Self { screen: index.coarse_points(), ..index }
    }

    /// The same search where matrix row `i` stands for the rows `copies[i]`.
    pub(super) fn standing_for(self, copies: &[Vec<usize>]) -> Self {
        let (mut rows, mut starts) = (Vec::new(), vec![0]);
        for point in 0..self.len() {
            rows.extend(self.rows_of(point).iter().flat_map(|&row| &copies[row]));
            starts.push(rows.len());
        }
        Self { rows, starts, ..self }
    }

    /// The number of distinct points.
    pub(super) fn len(&self) -> usize {
        self.masses.len()
    }

    fn coarse_points(&self) -> Vec<[f32; BLOCK]> {
        let (count, width) = (self.masses.len(), self.width());
        let (mut screen, mut coarse) =
            (vec![[0.0; BLOCK]; count.div_ceil(BLOCK) * (width + 1)], vec![0.0; width + 1]);
        for point in 0..count {
            coarse[width] = self.coarsen(self.point(point), 1.0, &mut coarse) as f32;
            let block = &mut screen[point / BLOCK * (width + 1)..];
            block.iter_mut().zip(&coarse).for_each(|(column, &x)| column[point % BLOCK] = x);
        }
        screen
    }

    pub(super) fn width(&self) -> usize {
        self.centre.len()
    }

    pub(super) fn spread(&self) -> f64 {
        self.spread
    }

    /// The matrix rows that are copies of a point.
    pub(super) fn rows_of(&self, point: usize) -> &[usize] {
        &self.rows[self.starts[point]..self.starts[point + 1]]
    }

    /// For each query, `answer` of the points up to a mass of `k` and of those tied with the last,
    /// nearest first.
    pub(super) fn search<T: Send>(
        &self,
        queries: &[&[f64]],
        k: f64,
        answer: impl Fn(&[Near]) -> T + Sync,
    ) -> Vec<T> {
        // Queries that start in the same leaf go on to the same leaves, so they share a batch.
        let mut homes: Vec<(usize, usize)> = queries.iter().map(|query| self.home(query)).zip(0..).collect();
        homes.sort_unstable();
        let answer_batch = |batch: &[(usize, usize)]| -> Vec<(usize, T)> {
            let seeker = |&(home, at): &(usize, usize)| Seeker::new(self, queries[at], home, k);
            let mut seekers: Vec<Seeker> = batch.iter().map(seeker).collect();
            dispatch!(Level::new(), simd => self.search_batch(simd, &mut seekers));
            seekers.iter().zip(batch).map(|(seeker, &(_, at))| (at, answer(&seeker.found))).collect()
        };
        let mut answers: Vec<_> = homes.par_chunks(BATCH_QUERIES).flat_map_iter(answer_batch).collect();
        answers.sort_by_cached_key(|(at, _)| *at);
        answers.into_iter().map(|(_, answer)| answer).collect()
    }

    /// A leaf at or near the query, found by halving as `partition` did.
    fn home(&self, query: &[f64]) -> usize {
        let (corner, mut range) = (corner(&self.axes, query), 0..self.leaves.len());
        while range.len() > 1 {
            let middle = range.start + range.len() / 2;
            range = match self.leaves[middle].cut {
                (axis, at) if corner[axis] < at => range.start..middle,
                _ => middle..range.end,
            };
        }
        range.start
    }

    #[inline(always)]
    fn search_batch<S: Simd>(&self, simd: S, seekers: &mut [Seeker]) {
        let (mut screened, mut visitors) = ([[0.0; LEAF_POINTS]; TEAM], Vec::from_iter(0..seekers.len()));
        let homes: Vec<usize> = seekers.iter().map(|seeker| seeker.home).collect();
        for together in visitors.chunk_by(|&a, &b| homes[a] == homes[b]) {
            self.visit(simd, &self.leaves[homes[together[0]]], seekers, together, &mut screened);
        }
        let along = |&axis: &usize| Vec::from_iter(seekers.iter().map(|seeker| seeker.query[axis]));
        let corners: Vec<Vec<f64>> = self.axes.iter().map(along).collect();
        let mut reaches: Vec<f64> = seekers.iter().map(|seeker| seeker.reach).collect();
        let from_middle = |leaf: &Leaf| -> f64 {
            corners.iter().enumerate().map(|(axis, xs)| leaf.outside(axis, xs[xs.len() / 2]).powi(2)).sum()
        };
        let mut order: Vec<(f64, usize)> = self.leaves.iter().map(from_middle).zip(0..).collect();
        order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));

        let mut margins = reaches.clone();
        for (_, at) in order {
            let leaf = &self.leaves[at];
            margins.copy_from_slice(&reaches);
            for (axis, xs) in corners.iter().enumerate() {
                for (margin, &x) in margins.iter_mut().zip(xs) {
                    *margin -= leaf.outside(axis, x).powi(2);
                }
            }
            visitors.clear();
            visitors
                .extend((0..margins.len()).filter(|&seeker| margins[seeker] >= 0.0 && homes[seeker] != at));
            self.visit(simd, leaf, seekers, &visitors, &mut screened);
            visitors.iter().for_each(|&seeker| reaches[seeker] = seekers[seeker].reach);
        }
        seekers.iter_mut().for_each(Seeker::prune);
    }

    /// Screens a leaf's points for the `visitors` among `seekers`, who then measure the survivors.
    #[inline(always)]
    fn visit<S: Simd>(
        &self,
        simd: S,
        leaf: &Leaf,
        seekers: &mut [Seeker],
        visitors: &[usize],
        screened: &mut [[f32; LEAF_POINTS]; TEAM],
    ) {
        let (lanes, width) = (S::f32s::LEN, self.width());
        for team in visitors.chunks(TEAM) {
            let queries: [&[f32]; TEAM] =
                std::array::from_fn(|at| &seekers[team[at.min(team.len() - 1)]].coarse[..width]);
            for offset in (0..leaf.points.len()).step_by(2 * lanes) {
                let block = &self.screen[(leaf.points.start + offset) / BLOCK * (width + 1)..][..=width];
                let lane = offset % BLOCK / (2 * lanes) * (2 * lanes);
                let mut sums = [two_vectors(simd, &block[width][lane..]); TEAM];
                for column in 0..width {
                    let [left, right] = two_vectors(simd, &block[column][lane..]);
                    for member in 0..TEAM {
                        let x = S::f32s::splat(simd, queries[member][column]);
                        sums[member] = [left.mul_add(x, sums[member][0]), right.mul_add(x, sums[member][1])];
                    }
                }
                for (screened, [left, right]) in screened.iter_mut().zip(sums) {
                    left.store_slice(&mut screened[offset..][..lanes]);
                    right.store_slice(&mut screened[offset + lanes..][..lanes]);
                }
            }
            for (&seeker, screened) in team.iter().zip(&*screened) {
                seekers[seeker].sift(simd, screened, leaf.points.clone());
            }
        }
    }

    pub(super) fn point(&self, point: usize) -> &[f64] {
        &self.points[point * self.width()..][..self.width()]
    }

    /// Writes `factor` times the centred, scaled point. Returns its squared length, less a margin that
    /// covers every `f32` rounding in the screen's sum.
    fn coarsen(&self, point: &[f64], factor: f64, coarse: &mut [f32]) -> f64 {
        let (mut length, unit) = (0.0, self.spread.recip());
        for ((x, centre), coarse) in point.iter().zip(&self.centre).zip(coarse) {
            let scaled = (x - centre) * unit;
            length += scaled * scaled;
            *coarse = (factor * scaled) as f32;
        }
        length * (1.0 - (point.len() + 8) as f64 * f64::from(f32::EPSILON))
    }
}

#[inline(always)]
fn two_vectors<S: Simd>(simd: S, cells: &[f32]) -> [S::f32s; 2] {
    let lanes = S::f32s::LEN;
    [S::f32s::from_slice(simd, &cells[..lanes]), S::f32s::from_slice(simd, &cells[lanes..][..lanes])]
}

/// One query and the best points it has met.
struct Seeker<'a> {
    index: &'a PointIndex,
    query: &'a [f64],
    home: usize,
    k: f64,
    /// Its product with a point of the screen, plus both lengths, is at most their squared distance.
    coarse: Vec<f32>,
    length: f64,
    found: Vec<Near>,
    prune_at: usize,
    /// The greatest squared distance that may still count, and the same in the screen's terms.
    reach: f64,
    threshold: f32,
}

impl<'a> Seeker<'a> {
    fn new(index: &'a PointIndex, query: &'a [f64], home: usize, k: f64) -> Self {
        let mut coarse = vec![0.0; query.len()];
        let length = index.coarsen(query, -2.0, &mut coarse);
        let found = Vec::with_capacity(16);
        let (prune_at, reach, threshold) = (BLOCK, f64::INFINITY, f32::INFINITY);
        Self { index, query, home, k, coarse, length, found, prune_at, reach, threshold }
    }

    /// Measures the points that the screen cannot rule out. NaN, from overflow, rules out nothing.
    #[inline(always)]
    fn sift<S: Simd>(&mut self, simd: S, screened: &[f32; LEAF_POINTS], points: Range<usize>) {
        let (lanes, before) = (S::f32s::LEN, self.found.len());
        let likeliest =
            self.reach.is_infinite().then(|| self.measure_likeliest(&screened[..points.len()], points.start));
        for (chunk, start) in screened.chunks_exact(lanes).zip(points.clone().step_by(lanes)) {
            let ruled_out = S::f32s::from_slice(simd, chunk).simd_gt(self.threshold).to_bitmask();
            let mut survivors = !ruled_out & ((1 << lanes.min(points.end - start)) - 1);
            while survivors != 0 {
                let lane = survivors.trailing_zeros() as usize;
                if !likeliest.is_some_and(|measured| chunk[lane] <= measured) {
                    self.measure(start + lane);
                }
                survivors &= survivors - 1;
            }
        }
        if self.found.len() > before + before / 16 {
            self.prune();
        }
    }

    /// Measures about k of the points that screen lowest, so that a threshold is tight from the start.
    /// Returns the screened value up to which all were measured.
    #[inline(always)]
    fn measure_likeliest(&mut self, screened: &[f32], first: usize) -> f32 {
        let mut lowest = [f32::INFINITY; BLOCK];
        for chunk in screened.as_chunks::<BLOCK>().0 {
            for (lowest, &x) in lowest.iter_mut().zip(chunk) {
                *lowest = if x < *lowest { x } else { *lowest };
            }
        }
        let limit = *lowest.select_nth_unstable_by((self.k as usize).min(BLOCK) - 1, f32::total_cmp).1;
        screened.iter().zip(first..).filter(|(x, _)| **x <= limit).for_each(|(_, point)| self.measure(point));
        self.prune();
        limit
    }

    fn measure(&mut self, point: usize) {
        let squared = squared_distance(self.query, self.index.point(point));
        if squared <= self.reach {
            self.found.push(Near { squared, point, mass: self.index.masses[point] });
            if self.found.len() >= self.prune_at {
                self.prune();
            }
        }
    }

    fn prune(&mut self) {
        self.found.sort_unstable_by(|a, b| a.squared.total_cmp(&b.squared).then(a.point.cmp(&b.point)));
        if let Some(kth) = kth(&self.found, self.k) {
            let last = kth + TIE * kth;
            self.found.truncate(self.found.partition_point(|near| near.squared <= last));
            // A box's gap is summed in another order than a distance, so it may round above it.
            self.reach = last * (1.0 + 1e-12);
            let threshold = self.reach / self.index.spread.powi(2) - self.length;
            self.threshold = (threshold as f32).next_up() + 1e-30;
        }
        self.prune_at = self.found.len() * 2 + 4;
    }
}

fn squared_distance(a: &[f64], b: &[f64]) -> f64 {
    let ((a_fours, a_rest), (b_fours, b_rest)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
    let mut sums = [0.0; 4];
    for (a, b) in a_fours.iter().zip(b_fours) {
        sums = std::array::from_fn(|lane| sums[lane] + (a[lane] - b[lane]) * (a[lane] - b[lane]));
    }
    a_rest.iter().zip(b_rest).map(|(a, b)| (a - b) * (a - b)).chain(sums).sum()
}

fn corner(axes: &[usize], point: &[f64]) -> Corner {
    std::array::from_fn(|at| axes.get(at).map_or(0.0, |&axis| point[axis]))
}

/// Splits `points` along their widest axis until each part fits a leaf. The first part gets half the
/// leaves, rounded down, and each of them is full.
fn partition<'a>(
    points: &mut [(f64, usize)],
    (row, axes): (&impl Fn(usize) -> &'a [f64], &[usize]),
    first: usize,
    cut: (usize, f64),
    leaves: &mut Vec<Leaf>,
) {
    let corner_of = |at: usize| corner(axes, row(at));
    let is_leaf = points.len() <= LEAF_POINTS;
    let (mut low, mut high) = (corner_of(points[0].1), corner_of(points[0].1));
    for &(_, row) in points.iter().step_by(if is_leaf { 1 } else { points.len() / SPLIT_SAMPLE }) {
        for (axis, x) in corner_of(row).into_iter().enumerate() {
            (low[axis], high[axis]) = (low[axis].min(x), high[axis].max(x));
        }
    }
    if is_leaf {
        return leaves.push(Leaf { points: first..first + points.len(), low, high, cut });
    }
    let extent = |axis: usize| high[axis] - low[axis];
    let axis = (0..axes.len()).max_by(|&a, &b| extent(a).total_cmp(&extent(b))).unwrap_or(0);
    points.iter_mut().for_each(|(key, at)| *key = row(*at)[axes[axis]]);
    let middle = points.len().div_ceil(LEAF_POINTS) / 2 * LEAF_POINTS;
    let at = points.select_nth_unstable_by(middle, |a, b| a.0.total_cmp(&b.0)).1.0;
    let (lower, upper) = points.split_at_mut(middle);
    partition(lower, (row, axes), first, cut, leaves);
    partition(upper, (row, axes), first + middle, (axis, at), leaves);
}
