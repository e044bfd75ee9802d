//! Fits the components, and blends them by their out-of-fold scores.

use std::ops::Range;

use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use rayon::prelude::*;
use sain_core::Result;

use crate::blend::{Prior, Term, blend};
use crate::component::{Component, Fit, Records};
use crate::ensemble::{AnyComponent, Ensemble, Part};
use crate::lanes::{Lanes, add_scaled, keep_largest};
use crate::likelihood::{Problem, Response};
use crate::linear::{Linear, Plan};
use crate::scalar::{Bins, Scalar};
use crate::trees::{Binned, Trees};
use crate::tuning::TUNING;

/// The prior variance of a factor that all the weights of a blend share.
const SHARED_VARIANCE: f32 = 0.1;
/// Even a component that gets no weight says a little about which criteria matter.
const LEAST_SAY: f32 = 0.02;

/// An ensemble, and what it makes of the training rows.
pub(crate) struct Stack {
    pub ensemble: Ensemble,
    pub scores: Vec<Lanes>,
    /// Scores for which neither the components nor their weights saw the row.
    pub out_of_fold: Vec<f32>,
    pub importance: Vec<Lanes>,
}

/// Some outputs of one stack, which enter a blend with one weight.
struct Input {
    stack: usize,
    outputs: Range<usize>,
    /// The output of the blend that the first of them adds to.
    first: usize,
    prior: Prior,
}

impl Input {
    fn new(stack: usize, outputs: Range<usize>, prior: Prior) -> Self {
        Self { stack, first: outputs.start, outputs, prior }
    }
}

impl Stack {
    fn of<C: Component>(fit: Fit<C>, problem: &Problem, wrap: fn(C) -> AnyComponent) -> Self {
        let routes = (0..problem.outputs()).map(|output| vec![(output, Lanes::splat(1.0))]).collect();
        Self {
            ensemble: Ensemble {
                parts: vec![Part { component: wrap(fit.component), routes }],
                intercepts: fit.intercepts,
            },
            out_of_fold: problem.out_of_fold(&fit.scores),
            scores: fit.scores,
            importance: fit.importance,
        }
    }

    /// The sum of what each criterion says alone. `weights` are the user's, one per criterion.
    pub(crate) fn additive(
        records: Records,
        bins: &[Bins],
        weights: &[f64],
        problem: &Problem,
        rng: &mut ChaCha8Rng,
    ) -> Result<Self> {
        let views = Plan::views(records.table.columns(), weights);
        let Response::Hazards(hazards) = &problem.response else {
            return Self::linear(records, bins, views, problem, rng);
        };
        let (causes, outputs) = (problem.constant_outputs(), problem.outputs());
        let proportional = problem.with_response(Response::Hazards(hazards.proportional()));
        let proportional = Self::linear(records, bins, views, &proportional, rng)?;

        // All of a cause's effects may fade or grow together, which one weight for each term can say.
        let mut inputs = Vec::new();
        for first in 0..outputs {
            let expected = f32::from(first < causes);
            let variance = if first < causes && causes == 1 { 0.001 } else { TUNING.fading_variance };
            let prior = Prior { least: expected - 1.0, ..Prior::new(expected, variance) };
            inputs.push(Input { stack: 0, outputs: first % causes..first % causes + 1, first, prior });
        }
        let fading = Self::blend(problem, vec![proportional], &inputs, 0.0);
        if outputs == causes {
            return Ok(fading);
        }
        let departing = problem.with_response(Response::Hazards(hazards.departing_from(&fading.scores, 1)));
        let departure = Self::linear(records, bins, Vec::new(), &departing, rng)?;
        let inputs = [
            Input::new(0, 0..outputs, Prior::new(1.0, 0.01)),
            Input { stack: 1, outputs: 0..outputs - causes, first: causes, prior: Prior::new(0.8, 0.1) },
        ];
        Ok(Self::blend(problem, vec![fading, departure], &inputs, 0.0))
    }

    /// Lines, steps, curves and views, blended.
    fn linear(
        records: Records,
        bins: &[Bins],
        views: Vec<Plan>,
        problem: &Problem,
        rng: &mut ChaCha8Rng,
    ) -> Result<Self> {
        let seed = rng.random();
        let fit = |plan: Plan| -> Result<Self> {
            Ok(Self::of(
                Linear::fit(plan, records, problem, &mut sain_stats::stream(seed, 0))?,
                problem,
                AnyComponent::Linear,
            ))
        };
        let mut stacks = Vec::new();
        if !bins.is_empty() {
            let (lines, steps) = rayon::join(|| fit(Plan::Lines), || fit(Plan::Steps(bins)));
            let (lines, steps) = (lines?, steps?);
            // A curve's prior variance is high where lines or steps found its criterion to matter.
            let mut variances =
                Vec::from_iter(lines.importance.iter().zip(&steps.importance).map(|(&a, &b)| a + b));
            keep_largest(&mut variances, TUNING.most_curves);
            stacks.extend([lines, steps, fit(Plan::Curves(&variances))?]);
        }
        for view in views.into_par_iter().map(fit).collect::<Vec<_>>() {
            stacks.push(view?);
        }

        // Components that read the same criteria are expected to share a weight of 1, and the better to take more.
        let losses = Vec::from_iter(stacks.iter().map(|stack| problem.loss(&stack.out_of_fold)));
        let subject = |at: usize| stacks[at].ensemble.parts[0].view().map(|(_, criteria)| criteria[0]);
        let input = |at: usize| {
            // Views differ widely in worth, so the best one leads. The shapes of a number do best averaged.
            let temperature = if subject(at).is_some() { 1.0 } else { TUNING.component_temperature };
            let rivals = (0..stacks.len()).filter(|&other| subject(other) == subject(at));
            let odds: f64 = rivals.map(|other| ((losses[at] - losses[other]) / temperature).exp()).sum();
            let expected = odds.recip() as f32;
            let variance = match subject(at) {
                Some(_) => 0.002 + 0.1 * expected * expected,
                None => TUNING.component_weight_variance,
            };
            Input::new(at, 0..problem.outputs(), Prior::new(expected, variance))
        };
        let inputs = Vec::from_iter((0..stacks.len()).map(input));
        let mut stack = Self::blend(problem, stacks, &inputs, SHARED_VARIANCE);
        stack.importance.resize(records.table.columns().len(), Lanes::ZERO);
        Ok(stack)
    }

    /// The blend of this stack with boosted trees.
    pub(crate) fn with_trees(
        self,
        records: Records,
        binned: &Binned,
        problem: &Problem,
        rng: &mut ChaCha8Rng,
    ) -> Result<Self> {
        if binned.is_empty()
            || problem.rows() < TUNING.tree_least_rows
            || problem.outputs() > TUNING.tree_most_scores
        {
            return Ok(self);
        }
        let offsets = Vec::from_iter(self.scores.iter().map(|&score| score * TUNING.tree_offset));
        let trees = Self::of(Trees::fit((binned, &offsets), records, problem, rng)?, problem, |it| {
            AnyComponent::Trees(it.into())
        });
        let boosted = trees
            .out_of_fold
            .iter()
            .zip(&self.out_of_fold)
            .map(|(own, offset)| own + offset * TUNING.tree_offset);
        let lead = problem.loss(&self.out_of_fold) - problem.loss(&Vec::from_iter(boosted));
        let log_odds = sain_stats::logit(TUNING.tree_weight.into()) + lead / TUNING.tree_temperature;
        let expected = sain_stats::sigmoid(log_odds) as f32;
        let mut inputs = Vec::new();
        for outputs in [0..problem.constant_outputs(), problem.constant_outputs()..problem.outputs()] {
            if !outputs.is_empty() {
                inputs.push(Input::new(
                    0,
                    outputs.clone(),
                    Prior::new(1.0 - expected * (1.0 - TUNING.tree_offset), TUNING.tree_weight_variance),
                ));
                inputs.push(Input::new(1, outputs, Prior::new(expected, TUNING.tree_weight_variance)));
            }
        }
        Ok(Self::blend(problem, vec![self, trees], &inputs, SHARED_VARIANCE))
    }

    /// Corrects what hazards still miss in each category, such as a diagnosis.
    ///
    /// Penalties draw a small group towards the rest, and over years of follow-up that adds up to a curve that its
    /// own Kaplan-Meier estimate belies.
    pub(crate) fn with_groups(
        self,
        records: Records,
        problem: &Problem,
        rng: &mut ChaCha8Rng,
    ) -> Result<Self> {
        let Response::Hazards(hazards) = &problem.response else { return Ok(self) };
        let variance = |(scalar, &importance): (&Option<Scalar>, &Lanes)| match scalar {
            Some(Scalar::Nominal { levels, .. }) if levels.len() > 2 => importance * importance,
            _ => Lanes::ZERO,
        };
        let mut variances =
            Vec::from_iter(records.encoding.scalars.iter().zip(&self.importance).map(variance));
        keep_largest(&mut variances, TUNING.most_curves);
        if variances.iter().all(|&variance| variance == Lanes::ZERO) {
            return Ok(self);
        }
        let offsets = Vec::from_iter(self.out_of_fold.iter().map(|&score| Lanes::splat(score)));
        let left = problem.with_response(Response::Hazards(hazards.departing_from(&offsets, 0)));
        let groups = Self::of(
            Linear::fit(Plan::Curves(&variances), records, &left, rng)?,
            &left,
            AnyComponent::Linear,
        );
        let weight = if problem.rows() > TUNING.group_rows { TUNING.group_weight } else { 1.0 };
        let inputs = [(0, 1.0), (1, weight)]
            .map(|(at, weight)| Input::new(at, 0..problem.outputs(), Prior::new(weight, 0.001)));
        Ok(Self::blend(problem, vec![self, groups], &inputs, 0.0))
    }

    fn blend(problem: &Problem, stacks: Vec<Self>, inputs: &[Input], shared_variance: f32) -> Self {
        let rows = problem.rows();
        let cells = |outputs: &Range<usize>| outputs.start * rows..outputs.end * rows;
        let term = |input: &Input| {
            let (mut scores, own) = (
                vec![0.0; rows * problem.outputs()],
                &stacks[input.stack].out_of_fold[cells(&input.outputs)],
            );
            scores[input.first * rows..][..own.len()].copy_from_slice(own);
            Term { scores, prior: input.prior }
        };
        let blend = blend(problem, &Vec::from_iter(inputs.iter().map(term)), shared_variance);

        let mut scores =
            Vec::from_iter(blend.intercepts.iter().flat_map(|&it| std::iter::repeat_n(it, rows)));
        let mut ensemble = Ensemble { parts: Vec::new(), intercepts: blend.intercepts };
        let mut importance = Vec::new();
        for (at, stack) in stacks.into_iter().enumerate() {
            let (mut onward, mut say) = (vec![Vec::new(); stack.ensemble.intercepts.len()], None);
            for (input, &weight) in inputs.iter().zip(&blend.weights).filter(|(input, _)| input.stack == at) {
                say.get_or_insert(weight.map(|weight| weight.max(LEAST_SAY)));
                add_scaled(&mut scores[input.first * rows..], weight, &stack.scores[cells(&input.outputs)]);
                add_scaled(
                    &mut ensemble.intercepts[input.first..],
                    weight,
                    &stack.ensemble.intercepts[input.outputs.clone()],
                );
                for (own, output) in
                    input.outputs.clone().zip(input.first..).filter(|_| weight != Lanes::ZERO)
                {
                    onward[own].push((output, weight));
                }
            }
            importance.resize(stack.importance.len(), Lanes::ZERO);
            add_scaled(&mut importance, say.unwrap_or_default(), &stack.importance);
            for mut part in stack.ensemble.parts {
                let follow = |&(own, weight): &(usize, Lanes)| {
                    onward[own].iter().map(move |&(to, more)| (to, weight * more))
                };
                part.routes =
                    part.routes.iter().map(|routes| routes.iter().flat_map(follow).collect()).collect();
                if part.routes.iter().any(|routes| !routes.is_empty()) {
                    ensemble.parts.push(part);
                }
            }
        }
        Self { ensemble, scores, out_of_fold: blend.out_of_fold, importance }
    }
}
