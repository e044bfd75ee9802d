//! Exact Euclidean search over the rows of a matrix.
//!
//! The points are cut into leaves by a k-d partition. A batch of queries skips the leaves whose box
//! is out of reach, screens the others with one `f32` matrix product each, and measures the few
//! survivors in `f64`. The screen errs only towards keeping a point, so it never changes a result.

use std::ops::Range;

use ndarray::linalg::general_mat_mul;
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, s};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

const LEAF_POINTS: usize = 256;
const BATCH_QUERIES: usize = 256;
/// Boxes span only the widest axes: with more, they cost more and rule nothing out.
const BOX_AXES: usize = 8;
/// Screened distances are compared this many at a time, which the compiler turns into vector code.
const LANES: usize = 16;

type Corner = [f64; BOX_AXES];

/// A point near a query.
#[derive(Clone, Copy, Debug)]
pub(super) struct Near {
    pub(super) squared: f64,
    pub(super) point: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Leaf {
    points: Range<usize>,
    low: Corner,
    high: Corner,
    /// The axis and value of the split whose upper part begins with this leaf.
    cut: (usize, f64),
}

impl Leaf {
    /// No point of the leaf has a squared distance below this.
    fn gap(&self, query: &Corner) -> f64 {
        let outside = |axis: usize| {
            let (below, above) = (self.low[axis] - query[axis], query[axis] - self.high[axis]);
            // Twice the positive part, without a branch.
            (below + below.abs()) + (above + above.abs())
        };
        let twice: Corner = std::array::from_fn(outside);
        twice.iter().map(|gap| gap * gap).sum::<f64>() / 4.0
    }
}

/// The distinct rows of a matrix, arranged for search.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct PointIndex {
    points: Array2<f64>,
    /// The rows that are copies of point `i` are `rows[starts[i]..starts[i + 1]]`.
    rows: Vec<usize>,
    starts: Vec<usize>,
    masses: Vec<f64>,
    centre: Array1<f64>,
    /// The root mean square distance between two rows.
    spread: f64,
    /// Each point centred and in units of `spread`, then its squared length.
    screen: Array2<f32>,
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

        let mut sorted: Vec<(f64, usize)> = (0..matrix.nrows()).map(|at| (row(at)[axes[0]], at)).collect();
        let order = |a: usize, b: usize| row(a).partial_cmp(row(b)).unwrap_or(std::cmp::Ordering::Equal);
        sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then_with(|| order(a.1, b.1).then(a.1.cmp(&b.1))));
        let mut distinct: Vec<(Corner, &[(f64, usize)])> = sorted
            .chunk_by(|a, b| a.0 == b.0 && row(a.1) == row(b.1))
            .map(|copies| (corner(&axes, row(copies[0].1)), copies))
            .collect();
        let mut leaves = Vec::new();
        partition(&mut distinct, 0, (0, 0.0), &mut leaves);

        let (mut rows, mut starts, mut masses) = (Vec::new(), vec![0], Vec::new());
        let mut points = Array2::zeros((distinct.len(), width));
        for ((_, copies), mut point) in distinct.iter().zip(points.rows_mut()) {
            point.assign(&ArrayView1::from(row(copies[0].1)));
            rows.extend(copies.iter().map(|copy| copy.1));
            starts.push(rows.len());
            masses.push(copies.iter().map(|copy| weights[copy.1]).sum());
        }
        let screen = Array2::zeros((0, 0));
        let index = Self { points, rows, starts, masses, centre, spread, screen, axes, leaves };
        let mut screen = Array2::zeros((index.masses.len(), width + 1));
        for (point, coarse) in screen.rows_mut().into_iter().enumerate() {
            let coarse = coarse.into_slice().unwrap_or_default();
            coarse[width] = index.coarsen(index.point(point), 1.0, coarse) as f32;
        }
        Self { screen, ..index }
    }

    pub(super) fn width(&self) -> usize {
        self.points.ncols()
    }

    pub(super) fn spread(&self) -> f64 {
        self.spread
    }

    /// The matrix rows that are copies of a point, lowest first.
    pub(super) fn rows_of(&self, point: usize) -> &[usize] {
        &self.rows[self.starts[point]..self.starts[point + 1]]
    }

    pub(super) fn mass(&self, point: usize) -> f64 {
        self.masses[point]
    }

    /// How far a squared distance may be from `squared` and still count as equal to it. A rotation
    /// rounds equal distances apart, and that must not decide a vote.
    pub(super) fn slack(&self, squared: f64) -> f64 {
        1e-10 * squared + 1e-22 * self.spread * self.spread
    }

    /// The squared distance at which the sorted `found` hold a mass of `k`.
    pub(super) fn kth(&self, found: &[Near], k: f64) -> Option<f64> {
        let mut mass = 0.0;
        let fills = |near: &&Near| {
            mass += self.masses[near.point];
            mass >= k * (1.0 - 1e-12)
        };
        found.iter().find(fills).map(|near| near.squared)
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
            self.search_batch(&mut seekers);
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

    fn search_batch(&self, seekers: &mut [Seeker]) {
        let mut gathered = Array2::zeros((seekers.len(), self.width() + 1));
        let mut screened = Array2::zeros((seekers.len(), LEAF_POINTS.min(self.masses.len())));
        let mut visit = |leaf: &Leaf, visitors: &mut [&mut Seeker]| {
            for (seeker, mut row) in visitors.iter().zip(gathered.rows_mut()) {
                row.assign(&ArrayView1::from(&seeker.coarse));
            }
            let mut screened = screened.slice_mut(s![..visitors.len(), ..leaf.points.len()]);
            let points = self.screen.slice(s![leaf.points.clone(), ..]);
            general_mat_mul(1.0, &gathered.slice(s![..visitors.len(), ..]), &points.t(), 0.0, &mut screened);
            for (seeker, row) in visitors.iter_mut().zip(screened.axis_iter(Axis(0))) {
                seeker.sift(row.as_slice().unwrap_or_default(), leaf.points.start);
            }
        };
        for together in seekers.chunk_by_mut(|a, b| a.home == b.home) {
            visit(&self.leaves[together[0].home], &mut Vec::from_iter(together));
        }
        let middle = seekers[seekers.len() / 2].corner;
        let mut order: Vec<(f64, usize)> =
            self.leaves.iter().map(|leaf| leaf.gap(&middle)).zip(0..).collect();
        order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        for (_, at) in order {
            let leaf = &self.leaves[at];
            let reaches =
                |seeker: &&mut Seeker| seeker.home != at && leaf.gap(&seeker.corner) <= seeker.reach;
            let mut visitors: Vec<&mut Seeker> = seekers.iter_mut().filter(reaches).collect();
            if !visitors.is_empty() {
                visit(leaf, &mut visitors);
            }
        }
        seekers.iter_mut().for_each(Seeker::prune);
    }

    fn point(&self, point: usize) -> &[f64] {
        &self.points.as_slice().unwrap_or_default()[point * self.width()..][..self.width()]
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

/// One query and the best points it has met.
struct Seeker<'a> {
    index: &'a PointIndex,
    query: &'a [f64],
    corner: Corner,
    home: usize,
    k: f64,
    /// Its product with a row of the screen, plus `length`, is at most their squared distance.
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
        let mut coarse = vec![1.0; query.len() + 1];
        let length = index.coarsen(query, -2.0, &mut coarse);
        let (corner, found) = (corner(&index.axes, query), Vec::new());
        let (prune_at, reach, threshold) = (k as usize, f64::INFINITY, f32::INFINITY);
        Self { index, query, corner, home, k, coarse, length, found, prune_at, reach, threshold }
    }

    /// Measures the points that the screen could not rule out. NaN, from overflow, rules out nothing.
    fn sift(&mut self, screened: &[f32], first: usize) {
        let (chunks, rest) = screened.as_chunks::<LANES>();
        let before = self.found.len();
        for (chunk, start) in chunks.iter().zip((first..).step_by(LANES)) {
            let threshold = self.threshold;
            if !chunk.iter().fold(true, |all, &lower| all & (lower > threshold)) {
                self.measure(chunk, start);
            }
        }
        self.measure(rest, first + chunks.len() * LANES);
        if self.found.len() > before + before / 16 {
            self.prune();
        }
    }

    fn measure(&mut self, screened: &[f32], first: usize) {
        for (&lower, point) in screened.iter().zip(first..) {
            if lower > self.threshold {
                continue;
            }
            let squared = squared_distance(self.query, self.index.point(point));
            if squared <= self.reach {
                self.found.push(Near { squared, point });
                if self.found.len() >= self.prune_at {
                    self.prune();
                }
            }
        }
    }

    fn prune(&mut self) {
        self.found.sort_unstable_by(|a, b| a.squared.total_cmp(&b.squared).then(a.point.cmp(&b.point)));
        if let Some(kth) = self.index.kth(&self.found, self.k) {
            let last = kth + self.index.slack(kth);
            self.found.truncate(self.found.partition_point(|near| near.squared <= last));
            // A box's gap is summed in another order than a distance, so it may round above it.
            self.reach = last * (1.0 + 1e-12);
            let threshold = self.reach / self.index.spread.powi(2) - self.length;
            self.threshold = (threshold as f32).next_up() + 1e-30;
        }
        self.prune_at = self.found.len() * 3 / 2 + 2;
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
fn partition<T>(points: &mut [(Corner, T)], first: usize, cut: (usize, f64), leaves: &mut Vec<Leaf>) {
    let (mut low, mut high) = (points[0].0, points[0].0);
    for (corner, _) in points.iter() {
        low = std::array::from_fn(|axis| low[axis].min(corner[axis]));
        high = std::array::from_fn(|axis| high[axis].max(corner[axis]));
    }
    if points.len() <= LEAF_POINTS {
        return leaves.push(Leaf { points: first..first + points.len(), low, high, cut });
    }
    let extent = |axis: usize| high[axis] - low[axis];
    let axis = (0..BOX_AXES).max_by(|&a, &b| extent(a).total_cmp(&extent(b))).unwrap_or(0);
    let middle = points.len().div_ceil(LEAF_POINTS) / 2 * LEAF_POINTS;
    let at = points.select_nth_unstable_by(middle, |a, b| a.0[axis].total_cmp(&b.0[axis])).1.0[axis];
    let (lower, upper) = points.split_at_mut(middle);
    partition(lower, first, cut, leaves);
    partition(upper, first + middle, (axis, at), leaves);
}
