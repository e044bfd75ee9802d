//! Boosted stumps: a step function of each criterion, which finds thresholds and ignores the many
//! criteria that do not matter.

use fearless_simd::prelude::*;
use rand::Rng;
use rand::seq::SliceRandom;

use crate::lanes::{FOLDS, Lanes, largest_size, vectorised};
use crate::likelihood::{Derivatives, Problem, path_weights};
use crate::scalar::Bins;
use crate::tuning::TUNING;

const ROUNDS_PER_CHECK: usize = 10;

/// A split of one criterion's bins in two.
#[derive(Clone, Copy, Default)]
struct Split {
    criterion: usize,
    bin: usize,
}

impl Split {
    /// 1 on the left and −1 on the right. Ordered bins go left up to the split's, and a gap goes
    /// neither way; any other bin stands alone against the rest.
    fn sides(self, bins: &Bins) -> Vec<f32> {
        let side = |bin: usize| match self.bin < bins.ordered {
            true if bin >= bins.ordered => 0.0,
            true => f32::from(bin <= self.bin) * 2.0 - 1.0,
            false => f32::from(bin == self.bin) * 2.0 - 1.0,
        };
        (0..bins.count).map(side).collect()
    }
}

/// One round: each lane's split, and what it adds to each output on its left and its right.
struct Stump {
    splits: [Split; FOLDS],
    leaves: Vec<[Lanes; 2]>,
}

/// A gradient and a hessian, summed over some rows.
pub(crate) type Totals = [Lanes; 2];

/// Each criterion's value in each bin, output by output; empty for a criterion that no stump uses.
pub(crate) fn boost(problem: &Problem, criteria: &[Bins], rng: &mut impl Rng) -> Vec<Vec<Lanes>> {
    let mut order = Vec::from_iter(0..criteria.len());
    // Offering each round a random few of the criteria spreads the credit among correlated ones.
    let tried = criteria.len().isqrt().max(criteria.len() / 10) + 1;
    // More rows, or more classes, need more from each round and can bear it.
    let rate = match problem.has_many_classes() {
        false => TUNING.stump_rate * (problem.rows() as f32 / 500.0).cbrt().clamp(1.0, 5.0),
        true => TUNING.stump_class_rate,
    };
    let most_rounds = (TUNING.stump_rounds * 2 / (problem.outputs() + 1)).max(TUNING.stump_rounds / 6);
    let most_rounds = if problem.rows() > TUNING.stump_full_rows { most_rounds / 2 } else { most_rounds };
    let mut scores = problem.zeros();
    let mut derivatives = problem.derivatives(&scores);
    let (mut stumps, mut losses) = (Vec::new(), vec![problem.loss(&problem.out_of_fold(&scores))]);
    let mut best = 0;
    while stumps.len() < most_rounds && losses.len() <= best + 3 + best / 4 {
        for _ in 0..ROUNDS_PER_CHECK {
            let (candidates, _) = order.partial_shuffle(rng, tried.min(criteria.len()));
            let stump = best_stump(problem, &derivatives, criteria, candidates, rate);
            stump.apply(criteria, &mut scores);
            problem.update(&mut derivatives, &scores);
            stumps.push(stump);
        }
        losses.push(problem.loss(&problem.out_of_fold(&scores)));
        if losses[losses.len() - 1] < losses[best] - 0.1 {
            best = losses.len() - 1;
        }
    }
    let mut shapes = vec![Vec::new(); criteria.len()];
    // A stump belongs to every model further along the path.
    let mut share = 0.0;
    for (stumps, weight) in stumps.chunks(ROUNDS_PER_CHECK).zip(&path_weights(&losses)[1..]).rev() {
        share += weight;
        if share > 1e-3 {
            stumps.iter().for_each(|stump| stump.record(criteria, share, &mut shapes));
        }
    }
    shapes
}

/// Sums the gradients and hessians of the rows in each cell.
pub(crate) fn histogram(cells: &[u16], gradients: &[Lanes], hessians: &[Lanes], totals: &mut [Totals]) {
    totals.fill([Lanes::ZERO; 2]);
    vectorised!(simd => {
        for ((&cell, gradient), hessian) in cells.iter().zip(gradients).zip(hessians) {
            let total = &mut totals[usize::from(cell)];
            total[0].raise(simd, gradient.load(simd));
            total[1].raise(simd, hessian.load(simd));
        }
    });
}

fn best_stump(
    problem: &Problem,
    derivatives: &Derivatives,
    criteria: &[Bins],
    candidates: &[usize],
    rate: f32,
) -> Stump {
    let mut stump = Stump { splits: Default::default(), leaves: vec![[Lanes::ZERO; 2]; problem.outputs()] };
    let (mut most, mut totals, mut gains, mut leaves) = (Lanes::ZERO, Vec::new(), Vec::new(), Vec::new());
    for &criterion in candidates {
        let bins = &criteria[criterion];
        totals.resize(bins.count, [Lanes::ZERO; 2]);
        leaves.resize(bins.count * problem.outputs(), [Lanes::ZERO; 2]);
        gains.clear();
        gains.resize(bins.count, Lanes::ZERO);
        for (output, leaves) in leaves.chunks_mut(bins.count).enumerate() {
            let start = output * problem.rows();
            histogram(
                &bins.codes,
                &derivatives.gradients[start..],
                &derivatives.hessians[start..],
                &mut totals,
            );
            weigh_splits(&totals, bins.ordered, &mut gains, leaves);
        }
        let highest = largest_size(&gains);
        for lane in 0..FOLDS {
            if highest.0[lane] <= most.0[lane] {
                continue;
            }
            let bin = gains.iter().position(|gain| gain.0[lane] == highest.0[lane]).unwrap_or(0);
            (most.0[lane], stump.splits[lane]) = (highest.0[lane], Split { criterion, bin });
            for (kept, found) in stump.leaves.iter_mut().zip(leaves[bin..].iter().step_by(bins.count)) {
                (kept[0].0[lane], kept[1].0[lane]) = (found[0].0[lane] * rate, found[1].0[lane] * rate);
            }
        }
    }
    stump
}

/// Adds what splitting at each bin would gain, and sets its leaves: one damped Newton step on each side.
fn weigh_splits(totals: &[Totals], ordered: usize, gains: &mut [Lanes], leaves: &mut [[Lanes; 2]]) {
    let penalty = TUNING.stump_penalty;
    vectorised!(simd => {
        let zero = Lanes::ZERO.load(simd);
        let (mut whole, mut left) = ([zero; 2], [zero; 2]);
        for total in &totals[..ordered] {
            whole = [whole[0] + total[0].load(simd), whole[1] + total[1].load(simd)];
        }
        for (bin, ((total, gain), leaves)) in totals.iter().zip(gains).zip(leaves).enumerate() {
            if bin == ordered {
                for total in &totals[ordered..] {
                    whole = [whole[0] + total[0].load(simd), whole[1] + total[1].load(simd)];
                }
            }
            if bin >= ordered {
                left = [zero; 2];
            }
            left = [left[0] + total[0].load(simd), left[1] + total[1].load(simd)];
            let right = [whole[0] - left[0], whole[1] - left[1]];
            let steps = [left[0] / (left[1] + penalty), right[0] / (right[1] + penalty)];
            gain.raise(simd, steps[0] * left[0] + steps[1] * right[0]);
            *leaves = [steps[0].into(), steps[1].into()];
        }
    });
}

impl Stump {
    fn apply(&self, criteria: &[Bins], scores: &mut [Lanes]) {
        let rows = scores.len() / self.leaves.len();
        let mut sides = vec![Lanes::ZERO; rows];
        for (lane, split) in self.splits.iter().enumerate() {
            let bins = &criteria[split.criterion];
            let by_bin = split.sides(bins);
            sides
                .iter_mut()
                .zip(&bins.codes)
                .for_each(|(side, &bin)| side.0[lane] = by_bin[usize::from(bin)]);
        }
        vectorised!(simd => {
            for (scores, [left, right]) in scores.chunks_mut(rows).zip(&self.leaves) {
                for (score, side) in scores.iter_mut().zip(&sides) {
                    let side = side.load(simd);
                    score.raise(simd, side.max(0.0) * left.load(simd) - side.min(0.0) * right.load(simd));
                }
            }
        });
    }

    fn record(&self, criteria: &[Bins], share: f32, shapes: &mut [Vec<Lanes>]) {
        for (lane, split) in self.splits.iter().enumerate() {
            let (sides, shape) = (split.sides(&criteria[split.criterion]), &mut shapes[split.criterion]);
            shape.resize(sides.len() * self.leaves.len(), Lanes::ZERO);
            for (values, [left, right]) in shape.chunks_mut(sides.len()).zip(&self.leaves) {
                for (value, side) in values.iter_mut().zip(&sides) {
                    value.0[lane] += share * (side.max(0.0) * left.0[lane] - side.min(0.0) * right.0[lane]);
                }
            }
        }
    }
}
