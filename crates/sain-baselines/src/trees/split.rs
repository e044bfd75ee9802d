//! The best cut of one column: by entropy for classes, by squared error for numbers and gradients.

use super::bins::{BIN_COUNT, Occupied};

/// Gains this close, relative to a node's size, are equal, so that rounding never chooses a split.
const TIE: f64 = 1e-10;

/// A cut between two neighbouring bins that a node's rows occupy.
#[derive(Clone, Copy)]
pub(super) struct Cut {
    pub(super) lower: u8,
    pub(super) upper: u8,
}

/// What trying a column found.
pub(super) enum Trial {
    /// All of the node's rows share a bin.
    Constant,
    NoBetter,
    /// The best cut of the node so far.
    Better(Cut),
}

/// What a tree is grown to predict.
pub(super) trait Splitter {
    /// A training row with its target and weight.
    type Sample: Copy;
    type Leaf;

    fn row(sample: &Self::Sample) -> usize;
    /// Begins a node, and says whether a split could improve it.
    fn enter(&mut self, samples: &[Self::Sample]) -> bool;
    fn try_column(&mut self, samples: &[Self::Sample], codes: &[u8]) -> Trial;
    /// The answer of the node that was entered last.
    fn leaf(&self) -> Self::Leaf;
}

/// The best gain of a node so far, and the rule that each side of a cut keeps `min_leaf` of weight.
#[derive(Default)]
struct Contest {
    min_leaf: f64,
    weight: f64,
    margin: f64,
    best: f64,
}

impl Contest {
    fn new(min_leaf: usize) -> Self {
        Self { min_leaf: min_leaf as f64 * (1.0 - TIE), ..Self::default() }
    }

    fn has_room(&self) -> bool {
        self.weight >= 2.0 * self.min_leaf
    }

    fn is_won_by(&mut self, lower_weight: f64, gain: impl FnOnce() -> f64) -> bool {
        if lower_weight.min(self.weight - lower_weight) < self.min_leaf {
            return false;
        }
        let gain = gain();
        let wins = gain > self.best + self.margin;
        if wins {
            self.best = gain;
        }
        wins
    }
}

#[derive(Clone, Copy)]
pub(super) struct Labelled {
    pub(super) row: u32,
    pub(super) class: u32,
    pub(super) weight: f64,
}

/// Moves rows across the cut one at a time, so the work does not grow with the number of classes.
pub(super) struct Entropy {
    contest: Contest,
    /// `x ln x` of the small whole numbers that weights nearly always sum to.
    table: Vec<f64>,
    present: Vec<usize>,
    totals: Vec<f64>,
    /// Each class's weight below the cut, and its part of the two sides' `Σ x ln x`.
    below: Vec<(f64, f64)>,
    buckets: Vec<Vec<(u32, f64)>>,
    arriving: Vec<f64>,
    moved: Vec<usize>,
    bins: Vec<u8>,
}

impl Entropy {
    pub(super) fn new(class_count: usize, min_leaf: usize, rows: usize) -> Self {
        Self {
            contest: Contest::new(min_leaf),
            table: (0..=rows.min(4096)).map(|x| x as f64 * (x.max(1) as f64).ln()).collect(),
            present: Vec::new(),
            totals: vec![0.0; class_count],
            below: vec![(0.0, 0.0); class_count],
            buckets: vec![Vec::new(); BIN_COUNT],
            arriving: vec![0.0; class_count],
            moved: Vec::new(),
            bins: Vec::new(),
        }
    }
}

fn x_ln_x(table: &[f64], x: f64) -> f64 {
    let whole = x as u32;
    match table.get(whole as usize) {
        Some(&known) if f64::from(whole) == x => known,
        _ if x > 0.0 => x * x.ln(),
        _ => 0.0,
    }
}

impl Splitter for Entropy {
    type Sample = Labelled;
    /// The share of each class that is present.
    type Leaf = Vec<(usize, f64)>;

    fn row(sample: &Labelled) -> usize {
        sample.row as usize
    }

    fn enter(&mut self, samples: &[Labelled]) -> bool {
        self.present.drain(..).for_each(|class| self.totals[class] = 0.0);
        for sample in samples {
            let class = sample.class as usize;
            self.present.extend((self.totals[class] == 0.0).then_some(class));
            self.totals[class] += sample.weight;
        }
        self.contest.weight = self.present.iter().map(|&class| self.totals[class]).sum();
        // A cut that gains nothing is still taken, as those below it may: the classes of XOR need one.
        (self.contest.best, self.contest.margin) = (f64::NEG_INFINITY, TIE * self.contest.weight);
        self.present.len() > 1 && self.contest.has_room()
    }

    fn try_column(&mut self, samples: &[Labelled], codes: &[u8]) -> Trial {
        let mut occupied = Occupied::NONE;
        for sample in samples {
            let bin = codes[sample.row as usize];
            occupied.mark(bin);
            self.buckets[usize::from(bin)].push((sample.class, sample.weight));
        }
        occupied.list(&mut self.bins);
        let x_ln_x = |x: f64| x_ln_x(&self.table, x);
        self.present.iter().for_each(|&class| self.below[class] = (0.0, x_ln_x(self.totals[class])));
        let mut trial = if self.bins.len() > 1 { Trial::NoBetter } else { Trial::Constant };
        let (mut weight, mut change, total) = (0.0, 0.0, self.contest.weight);
        for pair in self.bins.windows(2) {
            for &(class, added) in &self.buckets[usize::from(pair[0])] {
                let class = class as usize;
                self.moved.extend((self.arriving[class] == 0.0).then_some(class));
                self.arriving[class] += added;
            }
            for class in self.moved.drain(..) {
                let added = std::mem::take(&mut self.arriving[class]);
                let (below, before) = (self.below[class].0 + added, self.below[class].1);
                self.below[class] = (below, x_ln_x(below) + x_ln_x(self.totals[class] - below));
                (weight, change) = (weight + added, change + self.below[class].1 - before);
            }
            if self.contest.is_won_by(weight, || change - x_ln_x(weight) - x_ln_x(total - weight)) {
                trial = Trial::Better(Cut { lower: pair[0], upper: pair[1] });
            }
        }
        self.bins.iter().for_each(|&bin| self.buckets[usize::from(bin)].clear());
        trial
    }

    fn leaf(&self) -> Self::Leaf {
        self.present.iter().map(|&class| (class, self.totals[class] / self.contest.weight)).collect()
    }
}

/// Weighted sums over rows. The step that suits them best is `pull / curvature`.
#[derive(Clone, Copy, Default)]
pub(super) struct Sums {
    pub(super) weight: f64,
    pub(super) curvature: f64,
    pub(super) pull: f64,
}

impl std::ops::AddAssign for Sums {
    fn add_assign(&mut self, other: Self) {
        self.weight += other.weight;
        self.curvature += other.curvature;
        self.pull += other.pull;
    }
}

/// Least squares, or a Newton step, with `penalty` added to each leaf's curvature.
pub(super) struct Squares {
    contest: Contest,
    penalty: f64,
    total: Sums,
    histogram: Box<[Sums; BIN_COUNT]>,
    bins: Vec<u8>,
}

impl Squares {
    pub(super) fn new(min_leaf: usize, penalty: f64) -> Self {
        let histogram = Box::new([Sums::default(); BIN_COUNT]);
        Self { contest: Contest::new(min_leaf), penalty, total: Sums::default(), histogram, bins: Vec::new() }
    }
}

impl Splitter for Squares {
    type Sample = (usize, Sums);
    type Leaf = f64;

    fn row(sample: &Self::Sample) -> usize {
        sample.0
    }

    fn enter(&mut self, samples: &[Self::Sample]) -> bool {
        self.total = Sums::default();
        samples.iter().for_each(|sample| self.total += sample.1);
        self.contest.weight = self.total.weight;
        self.contest.margin =
            TIE * samples.iter().map(|(_, sums)| sums.pull * sums.pull / sums.weight).sum::<f64>();
        self.contest.best = self.total.pull * self.leaf();
        self.contest.has_room()
    }

    fn try_column(&mut self, samples: &[Self::Sample], codes: &[u8]) -> Trial {
        let mut occupied = Occupied::NONE;
        for &(row, sums) in samples {
            let bin = codes[row];
            occupied.mark(bin);
            self.histogram[usize::from(bin)] += sums;
        }
        occupied.list(&mut self.bins);
        let worth = |pull: f64, curvature: f64| pull * pull / (curvature + self.penalty);
        let mut trial = if self.bins.len() > 1 { Trial::NoBetter } else { Trial::Constant };
        let (mut below, total) = (Sums::default(), self.total);
        for pair in self.bins.windows(2) {
            below += self.histogram[usize::from(pair[0])];
            let gain = || {
                worth(below.pull, below.curvature)
                    + worth(total.pull - below.pull, total.curvature - below.curvature)
            };
            if self.contest.is_won_by(below.weight, gain) {
                trial = Trial::Better(Cut { lower: pair[0], upper: pair[1] });
            }
        }
        self.bins.iter().for_each(|&bin| self.histogram[usize::from(bin)] = Sums::default());
        trial
    }

    fn leaf(&self) -> f64 {
        self.total.pull / (self.total.curvature + self.penalty)
    }
}
