//! Boosted trees, for outcomes that follow rules. A criterion's part of their score is its exact Shapley value.

mod bins;
mod grow;
mod tree;

use fearless_simd::f32x16;
use fearless_simd::prelude::*;
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rayon::prelude::*;
use sain_core::{Result, Table};
use serde::{Deserialize, Serialize};

pub(crate) use bins::Binned;
use bins::Feature;
use grow::{Grower, Settings};
use tree::{BATCH, GAP, POINTS, Tree, integral};

use crate::component::{Component, Fit, Records, Sink};
use crate::lanes::{FOLDS, Lanes, add_scaled, dot, vectorised};
use crate::likelihood::Problem;
use crate::tuning::TUNING;

const ROUNDS_PER_CHECK: usize = 5;
/// Importance is measured on this many rows.
const IMPORTANCE_ROWS: usize = 64;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Trees {
    /// The criteria that some tree splits.
    features: Vec<Feature>,
    /// Each fold's trees, or only the first folds'.
    folds: Vec<Vec<Tree>>,
    outputs: usize,
}

impl Component for Trees {
    /// The rows' codes, and the scores that the trees add to.
    type Plan<'a> = (&'a Binned, &'a [Lanes]);

    fn fit(
        (binned, offsets): Self::Plan<'_>,
        records: Records,
        problem: &Problem,
        rng: &mut ChaCha8Rng,
    ) -> Result<Fit<Self>> {
        let (mut folds, mut scores) = boost(binned, offsets, problem, rng);
        add_scaled(&mut scores, Lanes::splat(-1.0), offsets);
        folds.truncate(if problem.rows() > TUNING.tree_bagged_rows { 2 } else { FOLDS });
        let (mut features, mut places) = (Vec::new(), vec![None; binned.features.len()]);
        for tree in folds.iter_mut().flatten() {
            tree.renumber(|feature| {
                *places[feature].get_or_insert_with(|| {
                    features.push(binned.features[feature].clone());
                    features.len() - 1
                })
            });
        }
        let component = Self { features, folds, outputs: problem.outputs() };
        let mut intercepts = vec![Lanes::ZERO; problem.outputs()];
        for (fold, trees) in component.folds.iter().enumerate() {
            let mut means = vec![0.0; problem.outputs()];
            trees.iter().for_each(|tree| tree.add_means(&mut means));
            intercepts.iter_mut().zip(means).for_each(|(intercept, mean)| intercept.0[fold] = mean);
        }
        intercepts.iter_mut().for_each(|intercept| *intercept = component.in_every_lane(*intercept));

        let sample = records.table.select(&Vec::from_iter(0..problem.rows().min(IMPORTANCE_ROWS)));
        let mut squares = vec![Lanes::ZERO; sample.columns().len()];
        component
            .shapley(&sample, None, &mut |criterion, _, amounts| squares[criterion] += dot(amounts, amounts));
        let importance = squares.iter().map(|&sum| (sum / sample.len() as f32).map(f32::sqrt)).collect();
        Ok(Fit { component, intercepts, scores, importance })
    }

    fn name(&self) -> String {
        "trees".into()
    }

    fn outputs(&self) -> usize {
        self.outputs
    }

    fn attribute(&self, queries: Records, add: &mut Sink) -> Result<()> {
        self.shapley(queries.table, None, add);
        Ok(())
    }

    fn is_sound(&self, criteria: Records) -> bool {
        let is_sound = |tree: &Tree| {
            tree.leaf_count().checked_mul(self.outputs) == Some(tree.values.len())
                && tree.nodes.iter().flatten().all(|split| split.feature < self.features.len())
        };
        self.features.iter().all(|feature| feature.criterion < criteria.table.columns().len())
            && (1..=FOLDS).contains(&self.folds.len())
            && self.folds.iter().flatten().all(is_sound)
    }
}

impl Trees {
    /// Hands each criterion's Shapley values to `add`, for a game in which the criterion `unknown` takes no part.
    pub(crate) fn shapley(&self, queries: &Table, unknown: Option<usize>, add: &mut Sink) {
        let read = |feature: &Feature| {
            let (codes, gap) = (feature.codes(&queries.columns()[feature.criterion]), feature.gap_code());
            Vec::from_iter(codes.into_iter().map(|code| if code == gap { GAP } else { code.into() }))
        };
        let codes = Vec::from_iter(self.features.iter().map(read));
        let unknown = self.features.iter().position(|feature| Some(feature.criterion) == unknown);
        let rows = queries.len();
        let mut amounts = vec![vec![Lanes::ZERO; rows]; self.features.len() * self.outputs];
        vectorised!(simd => {
            let (mut visits, mut integrands) = (Vec::new(), Vec::new());
            let batch = |first: usize| {
                let repeated = |codes: &Vec<f32>| f32x16::from_fn(simd, |at| codes[(first + at / POINTS).min(rows - 1)]);
                Vec::from_iter(codes.iter().map(repeated))
            };
            let batches = Vec::from_iter((0..rows).step_by(BATCH).map(batch));
            for (fold, trees) in self.folds.iter().enumerate() {
                for (first, codes) in (0..rows).step_by(BATCH).zip(&batches) {
                    integrands.clear();
                    integrands.resize(amounts.len(), f32x16::splat(simd, 0.0));
                    for tree in trees {
                        tree.add_shapley(simd, codes, unknown, &mut visits, &mut integrands);
                    }
                    for (amounts, integrands) in amounts.iter_mut().zip(&integrands) {
                        for (amount, integrand) in amounts[first..].iter_mut().zip(integrands.as_slice().chunks(POINTS)) {
                            amount.0[fold] = integral(integrand);
                        }
                    }
                }
            }
        });
        for (at, amounts) in amounts.iter_mut().enumerate() {
            amounts.iter_mut().for_each(|amount| *amount = self.in_every_lane(*amount));
            add(self.features[at / self.outputs].criterion, at % self.outputs, amounts);
        }
    }

    /// Fills the lanes of the folds whose trees were not kept.
    fn in_every_lane(&self, kept: Lanes) -> Lanes {
        if self.folds.len() == FOLDS { kept } else { Lanes::from_fn(|lane| kept.0[lane % self.folds.len()]) }
    }
}

/// Each fold's trees, as many as suit the out-of-fold rows best, and their scores.
fn boost(
    binned: &Binned,
    offsets: &[Lanes],
    problem: &Problem,
    rng: &mut ChaCha8Rng,
) -> (Vec<Vec<Tree>>, Vec<Lanes>) {
    let mut settings = settings(problem, binned.features.len());
    let mut growers: [Grower; FOLDS] =
        std::array::from_fn(|lane| Grower::new(binned, lane, ChaCha8Rng::from_rng(rng)));
    let (mut scores, outputs) = (offsets.to_vec(), problem.outputs());
    let mut derivatives = problem.derivatives(&scores);
    let (mut least, mut best_rounds, mut best_scores) = (f64::INFINITY, 0, scores.clone());
    for rounds in (0..=TUNING.tree_rounds).step_by(ROUNDS_PER_CHECK) {
        let out_of_fold = problem.out_of_fold(&scores);
        let loss = problem.loss(&out_of_fold);
        if loss < least {
            (least, best_rounds) = (loss, rounds);
            best_scores.copy_from_slice(&scores);
        }
        if rounds == TUNING.tree_rounds || rounds >= best_rounds + 2 * ROUNDS_PER_CHECK + best_rounds / 10 {
            break;
        }
        settings.least_gain = TUNING.tree_least_gain * problem.dispersion(&out_of_fold);
        for _ in 0..ROUNDS_PER_CHECK {
            growers.par_iter_mut().for_each(|grower| grower.grow(problem, &derivatives, &settings));
            for (output, scores) in scores.chunks_mut(problem.rows()).enumerate() {
                for (lane, Grower { ends, values, .. }) in growers.iter().enumerate() {
                    for (score, &node) in scores.iter_mut().zip(ends) {
                        score.0[lane] += values[usize::from(node) * outputs + output];
                    }
                }
            }
            problem.update(&mut derivatives, &scores);
        }
    }
    (growers.map(|grower| grower.trees.into_iter().take(best_rounds).collect()).into(), best_scores)
}

fn settings(problem: &Problem, features: usize) -> Settings {
    let size = problem.rows() as f32 / 1000.0;
    let class_factor = if problem.has_many_classes() { TUNING.tree_class_rate } else { 1.0 };
    let tried = (features as f32 * TUNING.tree_criterion_share).min(2.0 * (features as f32).sqrt());
    Settings {
        rate: TUNING.tree_rate * class_factor,
        depth: ((TUNING.tree_depth + size.log2() / 2.0).round() as usize).clamp(2, TUNING.tree_most_depth),
        step: TUNING.tree_step,
        penalty: TUNING.tree_penalty,
        least_gain: TUNING.tree_least_gain,
        row_share: TUNING.tree_row_share,
        tried: (tried.ceil() as usize).max(2).min(features),
    }
}
