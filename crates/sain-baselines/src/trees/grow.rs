//! Growing one tree.

use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use sain_core::{Error, Outcome, Result};
use serde::{Deserialize, Serialize};

use super::bins::Bins;
use super::split::{Cut, Entropy, Labelled, Splitter, Squares, Sums, Trial};

/// Beyond this, the square of a sum of outcomes may overflow.
const LARGEST_OUTCOME: f64 = 1e120;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Node<Leaf> {
    /// A column, a threshold, and the node for values at or below it. The node after that takes the rest.
    Split(usize, f64, usize),
    Leaf(Leaf),
}

/// A tree's nodes, the root first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Nodes<Leaf>(pub(super) Vec<Node<Leaf>>);

/// A leaf's value for each output where it is not 0: the shares of classes, or the one number.
pub(super) type Answer = Vec<(usize, f64)>;

impl<Leaf> Nodes<Leaf> {
    /// Whether stored nodes form a tree over `width` columns, with leaves that are sound too.
    pub(super) fn is_sound(&self, width: usize, is_sound_leaf: impl Fn(&Leaf) -> bool) -> bool {
        let mut has_parent = vec![false; self.0.len()];
        let is_sound = |(at, node): (usize, &Node<Leaf>)| match *node {
            Node::Leaf(ref leaf) => is_sound_leaf(leaf),
            Node::Split(column, _, lower) => {
                column < width
                    && (at + 1..self.0.len() - 1).contains(&lower)
                    && has_parent[lower..][..2].iter_mut().all(|it| !std::mem::replace(it, true))
            }
        };
        !self.0.is_empty() && self.0.iter().enumerate().all(is_sound)
    }

    pub(super) fn leaf(&self, row: &[f64]) -> &Leaf {
        let mut at = 0;
        loop {
            match self.0[at] {
                Node::Split(column, threshold, lower) => at = lower + usize::from(row[column] > threshold),
                Node::Leaf(ref leaf) => return leaf,
            }
        }
    }
}

impl Nodes<Answer> {
    pub(super) fn suits(&self, width: usize, outputs: usize) -> bool {
        outputs > 0 && self.is_sound(width, |leaf| leaf.iter().all(|&(output, _)| output < outputs))
    }

    pub(super) fn add_answer(&self, row: &[f64], sums: &mut [f64]) {
        self.leaf(row).iter().for_each(|&(output, value)| sums[output] += value);
    }
}

pub(super) fn check_numbers(outcome: &Outcome) -> Result<()> {
    let Outcome::Numbers(numbers) = outcome else { return Ok(()) };
    match numbers.iter().position(|number| number.abs() > LARGEST_OUTCOME) {
        Some(row) => {
            Err(Error::data("the outcome is too large to square", "mend it, or change the unit").in_row(row))
        }
        None => Ok(()),
    }
}

pub(super) struct Grower<'a> {
    pub(super) columns: &'a [Bins],
    pub(super) max_depth: usize,
    /// A node tries this many of the columns that vary in it, drawn at random unless it is all of them.
    pub(super) tried: usize,
    pub(super) generator: ChaCha8Rng,
}

impl Grower<'_> {
    /// A tree for classes or numbers on these rows, each with its weight.
    pub(super) fn predictor(
        self,
        outcome: &Outcome,
        rows: &[(usize, f64)],
        min_leaf: usize,
    ) -> Nodes<Answer> {
        match outcome {
            Outcome::Classes(labels) => {
                let sample = |&(row, weight): &(usize, f64)| Labelled {
                    row: row as u32,
                    class: labels.codes()[row],
                    weight,
                };
                let splitter = Entropy::new(labels.levels().len(), min_leaf, rows.len());
                self.grow(splitter, rows.iter().map(sample).collect(), |shares| shares)
            }
            Outcome::Numbers(numbers) | Outcome::Survival { times: numbers, .. } => {
                // Measuring from the median keeps an offset, or one wild outcome, from drowning the gains.
                let centre =
                    sain_stats::quantile(&Vec::from_iter(rows.iter().map(|row| numbers[row.0])), None, 0.5);
                let sample = |&(row, weight): &(usize, f64)| {
                    (row, Sums { weight, curvature: weight, pull: weight * (numbers[row] - centre) })
                };
                self.grow(Squares::new(min_leaf, 0.0), rows.iter().map(sample).collect(), |mean| {
                    vec![(0, centre + mean)]
                })
            }
        }
    }

    pub(super) fn grow<S: Splitter, Leaf>(
        mut self,
        mut splitter: S,
        mut samples: Vec<S::Sample>,
        finish: impl Fn(S::Leaf) -> Leaf,
    ) -> Nodes<Leaf> {
        let mut order = Vec::from_iter(0..self.columns.len());
        let (mut nodes, mut upper) = (vec![Node::Split(0, 0.0, 0)], Vec::new());
        let mut waiting = vec![(0, 0..samples.len(), 0, 0)];
        while let Some((node, range, depth, mut constants)) = waiting.pop() {
            let samples = &mut samples[range.clone()];
            let may_split = splitter.enter(samples) && depth < self.max_depth;
            let best = may_split.then(|| self.best_cut(&mut splitter, samples, &mut order, &mut constants));
            let Some((column, cut)) = best.flatten() else {
                nodes[node] = Node::Leaf(finish(splitter.leaf()));
                continue;
            };
            // Both sides keep their rows in rising order, so that a column is read front to back.
            let (bins, mut lower) = (&self.columns[column], 0);
            for at in 0..samples.len() {
                if bins.codes[S::row(&samples[at])] <= cut.lower {
                    samples[lower] = samples[at];
                    lower += 1;
                } else {
                    upper.push(samples[at]);
                }
            }
            samples[lower..].copy_from_slice(&upper);
            upper.clear();
            nodes[node] = Node::Split(column, bins.threshold(cut.lower, cut.upper), nodes.len());
            for side in [range.start..range.start + lower, range.start + lower..range.end] {
                waiting.push((nodes.len(), side, depth + 1, constants));
                nodes.push(Node::Split(0, 0.0, 0));
            }
        }
        Nodes(nodes)
    }

    /// The first `constants` columns of `order` do not vary in this node, nor so in any below it.
    fn best_cut<S: Splitter>(
        &mut self,
        splitter: &mut S,
        samples: &[S::Sample],
        order: &mut [usize],
        constants: &mut usize,
    ) -> Option<(usize, Cut)> {
        let mut best = None;
        for at in *constants..order.len() {
            if at - *constants == self.tried {
                break;
            }
            if self.tried < order.len() {
                order.swap(at, self.generator.random_range(at..order.len()));
            }
            match splitter.try_column(samples, &self.columns[order[at]].codes) {
                Trial::Better(cut) => best = Some((order[at], cut)),
                Trial::NoBetter => {}
                Trial::Constant => {
                    order.swap(at, *constants);
                    *constants += 1;
                }
            }
        }
        best
    }
}
