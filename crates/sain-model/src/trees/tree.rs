//! A fitted tree, and its exact Shapley values.
//!
//! Where a feature is not known, a query takes both sides of a split, in the shares of the training rows. A leaf's
//! weight is then a product, over the features on its path, of `s` if the feature is known and `w` if not: `s` says
//! whether the query follows the path at that feature's splits, and `w` is the training rows' share that did.
//!
//! Let each feature be known with chance `t`, so that its factor is `w + t (s − w)`. A feature's Shapley value is the
//! integral over `t`, from 0 to 1, of what knowing it changes (Owen 1972). That is a polynomial of degree below 8,
//! which four Gauss-Legendre points integrate exactly. One pass down the tree multiplies the factors, and one pass
//! up sums the leaves, so the cost is that of visiting each node (as in Yu et al. 2022).

use fearless_simd::f32x16;
use fearless_simd::prelude::*;
use serde::{Deserialize, Serialize};

/// The deepest tree for which the integral is exact.
const MOST_DEPTH: usize = 8;
pub(super) const POINTS: usize = 4;
/// The points of this many queries fill a vector.
pub(super) const BATCH: usize = 4;
const CHANCES: [f32; POINTS] = [0.069_431_84, 0.330_009_5, 0.669_990_5, 0.930_568_16];
const POINT_WEIGHTS: [f32; POINTS] = [0.173_927_42, 0.326_072_58, 0.326_072_58, 0.173_927_42];
/// The code of a gap in a query.
pub(super) const GAP: f32 = -1.0;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(from = "SplitForm", into = "SplitForm")]
pub(super) struct Split {
    pub feature: usize,
    /// The codes that go left.
    pub lowest: u8,
    pub highest: u8,
    /// How much of a gap goes left: all, none, or `left_share` where training had no gap.
    pub gap_share: f32,
    /// The share of the training rows that went left.
    pub left_share: f32,
}

impl Split {
    pub(super) const LEAST_SHARE: f32 = 1e-4;

    #[inline(always)]
    fn shares(&self) -> [f32; 2] {
        [self.left_share, 1.0 - self.left_share]
    }
}

/// A split's fields in order. Their names would take most of a model file.
type SplitForm = (usize, u8, u8, f32, f32);

impl From<SplitForm> for Split {
    fn from((feature, lowest, highest, gap_share, left_share): SplitForm) -> Self {
        Self { feature, lowest, highest, gap_share, left_share }
    }
}

impl From<Split> for SplitForm {
    fn from(it: Split) -> Self {
        (it.feature, it.lowest, it.highest, it.gap_share, it.left_share)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "TreeForm")]
pub(super) struct Tree {
    /// Level by level, so the children of the n-th split are 2n + 1 and 2n + 2. A leaf is `None`.
    pub nodes: Vec<Option<Split>>,
    /// By leaf, then output.
    pub values: Vec<f32>,
    #[serde(skip)]
    forks: Vec<Fork>,
    #[serde(skip)]
    leaves: Vec<u16>,
}

#[derive(Deserialize)]
struct TreeForm {
    nodes: Vec<Option<Split>>,
    values: Vec<f32>,
}

impl TryFrom<TreeForm> for Tree {
    type Error = &'static str;

    fn try_from(TreeForm { nodes, values }: TreeForm) -> Result<Self, Self::Error> {
        let mut depths = vec![0];
        for (node, split) in nodes.iter().enumerate() {
            match (depths.get(node), split) {
                (Some(&depth), Some(_)) if depth < MOST_DEPTH => depths.extend([depth + 1; 2]),
                (Some(_), None) => {}
                _ => return Err("a tree is too deep, or has a node that no split leads to"),
            }
        }
        if depths.len() == nodes.len() { Ok(Self::new(nodes, values)) } else { Err("a tree lacks a node") }
    }
}

/// A split, with its place in the tree.
#[derive(Clone, Copy, Debug)]
struct Fork {
    split: Split,
    node: u16,
    /// The nearest node at or above it that a split of the same feature leads to, or the root.
    earlier: u16,
    /// That node's `w` of the feature.
    earlier_share: f32,
}

/// A node's numbers for [`BATCH`] queries, at each point of the integral. They concern the feature of the split above it.
#[derive(Clone, Copy)]
pub(super) struct Visit<S: Simd> {
    /// `s`.
    follows: f32x16<S>,
    /// One over the feature's factor.
    inverse: f32x16<S>,
    /// The product of all the features' factors.
    weight: f32x16<S>,
    /// What knowing the feature changes, relative to the weight, less what its earlier split has counted.
    change: f32x16<S>,
    /// The weighted sum of the leaves below.
    total: f32x16<S>,
}

impl Tree {
    pub(super) fn new(nodes: Vec<Option<Split>>, values: Vec<f32>) -> Self {
        let (mut forks, mut leaves) = (Vec::<Fork>::new(), Vec::new());
        for (node, split) in (0_u16..).zip(&nodes) {
            let Some(split) = *split else {
                leaves.push(node);
                continue;
            };
            let (mut earlier, mut earlier_share) = (node, 1.0);
            while earlier > 0 {
                let above = &forks[usize::from(earlier - 1) / 2];
                if above.split.feature == split.feature {
                    earlier_share = above.earlier_share * above.split.shares()[usize::from(earlier - 1) % 2];
                    break;
                }
                earlier = above.node;
            }
            forks.push(Fork { split, node, earlier, earlier_share });
        }
        Self { nodes, values, forks, leaves }
    }

    /// Gives each split the feature that `renumber` names for its own.
    pub(super) fn renumber(&mut self, mut renumber: impl FnMut(usize) -> usize) {
        for (split, fork) in self.nodes.iter_mut().flatten().zip(&mut self.forks) {
            split.feature = renumber(split.feature);
            fork.split = *split;
        }
    }

    pub(super) fn leaf_count(&self) -> usize {
        self.leaves.len()
    }

    /// Adds each output's mean over the training rows.
    pub(super) fn add_means(&self, means: &mut [f32]) {
        let (mut shares, mut leaves) = (vec![1.0], self.values.chunks(means.len()));
        for (node, split) in self.nodes.iter().enumerate() {
            let share = shares[node];
            match split {
                Some(split) => shares.extend(split.shares().map(|side| share * side)),
                None => means
                    .iter_mut()
                    .zip(leaves.next().unwrap_or_default())
                    .for_each(|(mean, value)| *mean += share * value),
            }
        }
    }

    /// Adds the integrand of each feature's Shapley value, by feature and then output. Each query's `codes` are
    /// repeated for each point. The feature `unknown` takes both sides always.
    #[inline(always)]
    pub(super) fn add_shapley<S: Simd>(
        &self,
        simd: S,
        codes: &[f32x16<S>],
        unknown: Option<usize>,
        visits: &mut Vec<Visit<S>>,
        integrands: &mut [f32x16<S>],
    ) {
        let (zero, one) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 1.0));
        if visits.len() < self.nodes.len() {
            visits.resize(
                self.nodes.len(),
                Visit { follows: one, inverse: one, weight: one, change: zero, total: zero },
            );
        }
        let (visits, chances) = (&mut visits[..], f32x16::from_slice(simd, [CHANCES; BATCH].as_flattened()));
        for (at, Fork { split, node, earlier, earlier_share }) in self.forks.iter().enumerate() {
            let code = codes[split.feature];
            let is_inside = code.simd_ge(f32::from(split.lowest)) & code.simd_le(f32::from(split.highest));
            let known =
                code.simd_eq(GAP).select(f32x16::splat(simd, split.gap_share), is_inside.select(one, zero));
            let left =
                if unknown == Some(split.feature) { f32x16::splat(simd, split.left_share) } else { known };

            // The factor of the feature's earlier split is replaced by this one's.
            let Visit { follows: followed, inverse: undone, .. } = visits[usize::from(*earlier)];
            let (others, counted) =
                (visits[usize::from(*node)].weight * undone, (followed - *earlier_share) * undone);
            let (children, sides, shares) =
                (&mut visits[2 * at + 1..][..2], [left, one - left], split.shares());
            for side in 0..2 {
                let (visit, share) = (&mut children[side], earlier_share * shares[side]);
                visit.follows = followed * sides[side];
                let factor = chances * (visit.follows - share) + share;
                visit.inverse = one / factor;
                visit.weight = others * factor;
                visit.change = (visit.follows - share) * visit.inverse - counted;
            }
        }

        let outputs = self.values.len() / self.leaves.len();
        for output in 0..outputs {
            for (leaf, &node) in self.leaves.iter().enumerate() {
                let visit = &mut visits[usize::from(node)];
                visit.total = visit.weight * self.values[leaf * outputs + output];
            }
            for (at, fork) in self.forks.iter().enumerate().rev() {
                let (right, left) = (&visits[2 * at + 2], &visits[2 * at + 1]);
                integrands[fork.split.feature * outputs + output] +=
                    left.total * left.change + right.total * right.change;
                visits[usize::from(fork.node)].total = left.total + right.total;
            }
        }
    }
}

/// One query's Shapley value, from its integrand at the points.
pub(super) fn integral(integrand: &[f32]) -> f32 {
    integrand.iter().zip(POINT_WEIGHTS).map(|(value, weight)| value * weight).sum()
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    const FEATURES: usize = 8;

    /// The tree's value when only the features in the bits of `known` are known.
    fn value(tree: &Tree, node: usize, codes: &[f32], known: usize) -> f64 {
        let splits_before = tree.nodes[..node].iter().flatten().count();
        let Some(split) = tree.nodes[node] else { return tree.values[node - splits_before].into() };
        let left = f64::from(match codes[split.feature] {
            _ if known >> split.feature & 1 == 0 => split.left_share,
            GAP => split.gap_share,
            code => f32::from((split.lowest..=split.highest).contains(&(code as u8))),
        });
        let child = 2 * splits_before + 1;
        left * value(tree, child, codes, known) + (1.0 - left) * value(tree, child + 1, codes, known)
    }

    #[test]
    fn shapley_values_equal_their_definition() {
        let factorial = |n: usize| (1..=n).product::<usize>() as f64;
        let mut rng = sain_stats::stream(1, 0);
        for _ in 0..20 {
            let (mut depths, mut nodes) = (vec![0], Vec::new());
            while let Some(&depth) = depths.get(nodes.len()) {
                let splits = depth < 2 || (depth < MOST_DEPTH && rng.random_bool(0.55));
                depths.extend(splits.then_some([depth + 1; 2]).into_iter().flatten());
                let (feature, left_share) = (rng.random_range(0..FEATURES), rng.random_range(0.05..0.95));
                let gap_share = [0.0, 1.0, left_share][rng.random_range(0..3)];
                let (lowest, highest) = (rng.random_range(0..2), rng.random_range(1..3));
                nodes.push(splits.then_some(Split { feature, lowest, highest, gap_share, left_share }));
            }
            let values = (0..nodes.len().div_ceil(2)).map(|_| rng.random_range(-1.0..1.0)).collect();
            let tree = Tree::new(nodes, values);
            let codes = [(); FEATURES].map(|()| rng.random_range(-1..4) as f32);
            let integrands = crate::lanes::vectorised!(simd => {
                let mut integrands = [f32x16::splat(simd, 0.0); FEATURES];
                tree.add_shapley(simd, &codes.map(|code| f32x16::splat(simd, code)), None, &mut Vec::new(), &mut integrands);
                integrands.map(|integrand| integrand.to_array())
            });

            let games = Vec::from_iter((0..1 << FEATURES).map(|known| value(&tree, 0, &codes, known)));
            for (feature, integrand) in integrands.iter().enumerate() {
                let gain = |known: usize| {
                    let size = known.count_ones() as usize;
                    let orders = factorial(size) * factorial(FEATURES - 1 - size) / factorial(FEATURES);
                    orders * (games[known | 1 << feature] - games[known])
                };
                let expected: f64 =
                    (0..games.len()).filter(|known| known >> feature & 1 == 0).map(gain).sum();
                assert!((f64::from(integral(integrand)) - expected).abs() < 1e-5);
            }
            let mut mean = [0.0];
            tree.add_means(&mut mean);
            assert!((f64::from(mean[0]) - games[0]).abs() < 1e-5);
        }
    }
}
