//! Grows one tree on the gradients of all outputs at once, from histograms.
//!
//! The baselines have a grower of their own, which finds the exact best cut of one output, as the textbook does.
//! This one trades that for speed, and has leaves of several outputs, categories, and a side for gaps.

use std::ops::Range;

use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;
use rand::{Rng, RngExt};

use super::bins::{Binned, GAP_SLOT, SLOTS};
use super::tree::{Split, Tree};
use crate::lanes::vectorised;
use crate::likelihood::{Derivatives, Problem};
use crate::tuning::TUNING;

/// Outputs are summed this many at a time.
const BLOCK: usize = 4;

/// The gradients of a block of outputs, then their hessians: one vector register.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Sums([f32; 2 * BLOCK]);

impl Sums {
    #[inline(always)]
    fn plus(mut self, other: &Self, factor: f32) -> Self {
        for at in 0..2 * BLOCK {
            self.0[at] += other.0[at] * factor;
        }
        self
    }

    /// For each output, twice the log-likelihood that a Newton step gains.
    #[inline(always)]
    fn gains(&self, penalty: f32) -> [f32; BLOCK] {
        let mut gains = [0.0; BLOCK];
        for (at, gain) in gains.iter_mut().enumerate() {
            *gain = self.0[at] * self.0[at] / (self.0[BLOCK + at] + penalty);
        }
        gains
    }
}

#[derive(Clone, Copy)]
pub(super) struct Settings {
    pub rate: f32,
    pub step: f32,
    pub depth: usize,
    pub penalty: f32,
    pub least_gain: f32,
    pub row_share: f32,
    /// The number of features that a split is chosen among.
    pub tried: usize,
}

/// A feature that a node tries, and how its bins fall into slots.
#[derive(Clone, Copy)]
struct Candidate {
    feature: usize,
    offset: u8,
    shift: u8,
}

/// A split of a training node.
#[derive(Clone, Copy, Default)]
struct Rule {
    feature: usize,
    /// The codes that go left: `lowest` and the next `span`.
    lowest: u8,
    span: u8,
    gap_code: u8,
    gaps_go_left: bool,
    has_gaps: bool,
}

impl Rule {
    #[inline(always)]
    fn goes_left(&self, codes: &[u8]) -> bool {
        let code = codes[self.feature];
        (code.wrapping_sub(self.lowest) <= self.span) | ((code == self.gap_code) & self.gaps_go_left)
    }
}

/// One fold's trees, and the memory that growing them reuses.
pub(super) struct Grower<'a> {
    binned: &'a Binned,
    lane: usize,
    rng: ChaCha8Rng,
    order: Vec<usize>,
    /// By block, then row.
    derivatives: Vec<Sums>,
    /// The sampled rows, node by node, each with the factor that makes up for the sampling.
    sample: Vec<(u32, f32)>,
    spare: Vec<(u32, f32)>,
    /// By block, then candidate.
    histograms: Vec<[Sums; SLOTS]>,
    /// The node of the last tree that each row ends in, and what each node adds to each output.
    pub ends: Vec<u16>,
    pub values: Vec<f32>,
    pub trees: Vec<Tree>,
}

impl<'a> Grower<'a> {
    pub(super) fn new(binned: &'a Binned, lane: usize, rng: ChaCha8Rng) -> Self {
        let order = Vec::from_iter(0..binned.features.len());
        let (derivatives, sample, spare, histograms, ends, values, trees) = Default::default();
        Self { binned, lane, rng, order, derivatives, sample, spare, histograms, ends, values, trees }
    }

    /// Adds a tree. A sample of the rows chooses its splits, and all of them set its leaves.
    pub(super) fn grow(&mut self, problem: &Problem, derivatives: &Derivatives, settings: &Settings) {
        self.draw_sample(problem, derivatives, settings.row_share);
        // Nodes are numbered level by level, so the children of the n-th split are 2n + 1 and 2n + 2.
        let (mut nodes, mut rules) = (vec![(0..self.sample.len(), 0)], Vec::new());
        while let Some((range, depth)) = nodes.get(rules.len()).cloned() {
            let may_split = depth < settings.depth && range.len() > 1;
            let rule = may_split.then(|| self.best_rule(range.clone(), problem.rows(), settings)).flatten();
            let left = rule.map_or(0, |rule| self.partition(range.clone(), &rule));
            let rule = rule.filter(|_| 0 < left && left < range.len());
            if rule.is_some() {
                let middle = range.start + left;
                nodes.extend([(range.start..middle, depth + 1), (middle..range.end, depth + 1)]);
            }
            // A gap that no sampled row had follows the greater number.
            rules.push(rule.map(|it| Rule {
                gaps_go_left: if it.has_gaps { it.gaps_go_left } else { 2 * left > range.len() },
                ..it
            }));
        }
        self.route_rows(&rules, problem.rows(), nodes[nodes.len() - 1].1);
        self.finish(&rules, problem, settings);
    }

    /// Rows that the scores fit well already are drawn seldom, and count for more when they are.
    fn draw_sample(&mut self, problem: &Problem, derivatives: &Derivatives, share: f32) {
        let (rows, lane) = (problem.rows(), self.lane);
        self.derivatives.resize(problem.outputs().div_ceil(BLOCK) * rows, Sums::default());
        let mut sizes = vec![0.0; rows];
        let by_output = derivatives.gradients.chunks(rows).zip(derivatives.hessians.chunks(rows));
        for (output, (gradients, hessians)) in by_output.enumerate() {
            let wanted = self.derivatives[output / BLOCK * rows..].iter_mut().zip(&mut sizes);
            for ((sums, size), (gradient, hessian)) in wanted.zip(gradients.iter().zip(hessians)) {
                (sums.0[output % BLOCK], sums.0[BLOCK + output % BLOCK]) =
                    (gradient.0[lane], hessian.0[lane]);
                *size += gradient.0[lane].abs() + hessian.0[lane];
            }
        }
        let scale = share * rows as f32 / sizes.iter().sum::<f32>().max(f32::MIN_POSITIVE);
        let mut draws = vec![0; rows];
        self.rng.fill_bytes(&mut draws);
        self.sample.resize(rows, (0, 0.0));
        let (mut count, most_chance) = (0, TUNING.tree_most_chance);
        for (row, (size, draw)) in sizes.into_iter().zip(draws).enumerate() {
            let chance = (size * scale).min(most_chance);
            self.sample[count] = (row as u32, most_chance / chance.max(1.0 / 256.0));
            count += usize::from(f32::from(draw) < chance * 256.0);
        }
        self.sample.truncate(count);
    }

    fn best_rule(&mut self, range: Range<usize>, rows: usize, settings: &Settings) -> Option<Rule> {
        let (tried, _) = self.order.partial_shuffle(&mut self.rng, settings.tried);
        let candidate = |&feature: &usize| {
            let shift = self.binned.features[feature].shift();
            Candidate { feature, shift, offset: self.rng.random::<u8>() & ((1 << shift) - 1) }
        };
        let candidates = Vec::from_iter(tried.iter().map(candidate));
        self.histograms.clear();
        self.histograms.resize(candidates.len() * self.derivatives.len() / rows, [Sums::default(); SLOTS]);
        vectorised!(_simd => {
            for (histograms, derivatives) in self.histograms.chunks_mut(candidates.len()).zip(self.derivatives.chunks(rows)) {
                for &(row, factor) in &self.sample[range.clone()] {
                    let (codes, sums) = (self.binned.row(row as usize), Sums::default().plus(&derivatives[row as usize], factor));
                    for (histogram, it) in histograms.iter_mut().zip(&candidates) {
                        let slot = usize::from(codes[it.feature].wrapping_add(it.offset) >> (it.shift & 7)) % SLOTS;
                        histogram[slot] = histogram[slot].plus(&sums, 1.0);
                    }
                }
            }
            let (mut most, mut best) = (settings.least_gain, None);
            for (at, candidate) in candidates.iter().enumerate() {
                let (gain, rule) = self.best_cut(candidate, at, candidates.len(), settings.penalty);
                if gain > most {
                    (most, best) = (gain, Some(rule));
                }
            }
            best
        })
    }

    /// The best split of the candidate whose histograms are every `stride`-th from `first`, and its gain.
    #[inline(always)]
    fn best_cut(&self, candidate: &Candidate, first: usize, stride: usize, penalty: f32) -> (f32, Rule) {
        let feature = &self.binned.features[candidate.feature];
        let slots =
            (((feature.known_bins() + usize::from(candidate.offset)) >> candidate.shift) + 1).min(GAP_SLOT);
        let blocks = || self.histograms[first..].iter().step_by(stride);
        let has_gaps = blocks().any(|histogram| histogram[GAP_SLOT].0[BLOCK] > 0.0);
        // An ordered feature is cut after a slot. A category stands alone against the rest.
        let kept = f32::from(feature.is_ordered());
        let (mut most, mut best) = (0.0, (0, false));
        for &gaps_go_left in &[false, true][..1 + usize::from(has_gaps)] {
            let (mut gains, mut unsplit) = ([[0.0; BLOCK]; SLOTS], 0.0);
            for histogram in blocks() {
                let mut total = histogram[GAP_SLOT];
                for sums in &histogram[..slots] {
                    total = total.plus(sums, 1.0);
                }
                unsplit += total.gains(penalty).iter().sum::<f32>();
                let mut below = Sums::default();
                for (sums, gains) in histogram[..slots].iter().zip(&mut gains) {
                    below = sums.plus(&below, kept);
                    let left = below.plus(&histogram[GAP_SLOT], f32::from(gaps_go_left));
                    let sides = [left.gains(penalty), total.plus(&left, -1.0).gains(penalty)];
                    for (at, gain) in gains.iter_mut().enumerate() {
                        *gain += sides[0][at] + sides[1][at];
                    }
                }
            }
            for (slot, [a, b, c, d]) in gains[..slots].iter().enumerate() {
                let gain = (a + c) + (b + d) - unsplit;
                if gain > most {
                    (most, best) = (gain, (slot, gaps_go_left));
                }
            }
        }
        let highest = (((best.0 + 1) << candidate.shift) - 1 - usize::from(candidate.offset)) as u8;
        let (lowest, span) = if feature.is_ordered() { (0, highest) } else { (highest, 0) };
        let gap_code = (GAP_SLOT as u8) << candidate.shift;
        (most, Rule { feature: candidate.feature, lowest, span, gap_code, gaps_go_left: best.1, has_gaps })
    }

    /// Moves the rows that go left to the front, in their order, and counts them.
    fn partition(&mut self, range: Range<usize>, rule: &Rule) -> usize {
        let rows = &mut self.sample[range];
        self.spare.resize(self.spare.len().max(rows.len()), (0, 0.0));
        let mut left = 0;
        for at in 0..rows.len() {
            // Writing to both sides spares a branch that cannot be foreseen.
            let row = rows[at];
            (rows[left], self.spare[at - left]) = (row, row);
            left += usize::from(rule.goes_left(self.binned.row(row.0 as usize)));
        }
        let right = rows.len() - left;
        rows[left..].copy_from_slice(&self.spare[..right]);
        left
    }

    /// Sends every row down the tree, a level at a time. A leaf leads to itself.
    fn route_rows(&mut self, rules: &[Option<Rule>], rows: usize, depth: usize) {
        let mut next = 1;
        let step = |(node, rule): (u16, &Option<Rule>)| match rule {
            Some(rule) => {
                next += 2;
                (*rule, [next - 1, next - 2])
            }
            None => (Rule::default(), [node; 2]),
        };
        let steps = Vec::from_iter((0..).zip(rules).map(step));
        self.ends.clear();
        self.ends.resize(rows, 0);
        for _ in 0..depth {
            for (node, codes) in
                self.ends.iter_mut().zip(self.binned.codes.chunks_exact(self.binned.features.len()))
            {
                let (rule, children) = &steps[usize::from(*node)];
                *node = children[usize::from(rule.goes_left(codes))];
            }
        }
    }

    /// Sets each leaf to one damped Newton step, and each split's shares to those of the training rows.
    fn finish(&mut self, rules: &[Option<Rule>], problem: &Problem, settings: &Settings) {
        let outputs = problem.outputs();
        self.values.clear();
        self.values.resize(rules.len() * outputs, 0.0);
        for (block, derivatives) in self.derivatives.chunks(problem.rows()).enumerate() {
            let mut totals = vec![Sums::default(); rules.len()];
            for (&node, sums) in self.ends.iter().zip(derivatives) {
                totals[usize::from(node)] = totals[usize::from(node)].plus(sums, 1.0);
            }
            for (values, Sums(total)) in self.values.chunks_mut(outputs).zip(totals) {
                for (at, value) in values[block * BLOCK..].iter_mut().take(BLOCK).enumerate() {
                    let step = total[at] / (total[BLOCK + at] + settings.penalty);
                    *value = settings.rate * step.clamp(-settings.step, settings.step);
                }
            }
        }
        let mut weights = vec![0.0; rules.len()];
        for (&node, weight) in self.ends.iter().zip(&problem.training) {
            weights[usize::from(node)] += weight.0[self.lane];
        }
        let (mut nodes, mut next) = (vec![None; rules.len()], rules.len());
        for (node, rule) in rules.iter().enumerate().rev() {
            let Some(rule) = rule else { continue };
            next -= 2;
            weights[node] = weights[next] + weights[next + 1];
            let left_share =
                (weights[next] / weights[node]).clamp(Split::LEAST_SHARE, 1.0 - Split::LEAST_SHARE);
            let gap_share = if rule.has_gaps { f32::from(rule.gaps_go_left) } else { left_share };
            let (feature, lowest, highest) = (rule.feature, rule.lowest, rule.lowest + rule.span);
            nodes[node] = Some(Split { feature, lowest, highest, gap_share, left_share });
        }
        let leaves = self.values.chunks(outputs).zip(rules).filter(|(_, rule)| rule.is_none());
        self.trees.push(Tree::new(nodes, leaves.flat_map(|(values, _)| values).copied().collect()));
    }
}
