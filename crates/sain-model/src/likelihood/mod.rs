//! The outcome as the fitting sees it: a likelihood over scores, and the inner folds.
//!
//! A row has one score for each *output*. Two classes and a number have one output, more classes have
//! one each, and [hazards](Hazards) have one for each cause and term. Scores are laid out output by output.

mod hazards;
mod link;

use std::ops::Range;

pub(crate) use hazards::{Hazards, Periods};
pub(crate) use link::Link;

use crate::lanes::{Lanes, exp, vectorised};

/// The least share of a number's variance that is taken to be noise.
const LEAST_DISPERSION: f64 = 1e-8;

#[derive(Clone, Debug)]
pub(crate) enum Response {
    /// Codes below `count`.
    Classes {
        codes: Vec<usize>,
        count: usize,
    },
    /// Numbers with mean 0 and variance 1.
    Numbers {
        values: Vec<f32>,
        link: Link,
    },
    Hazards(Hazards),
}

impl Response {
    pub(crate) fn outputs(&self) -> usize {
        match self {
            Self::Classes { count: count @ 3.., .. } => *count,
            Self::Hazards(hazards) => hazards.outputs(),
            _ => 1,
        }
    }

    pub(crate) fn select(&self, rows: Range<usize>) -> Self {
        match self {
            Self::Classes { codes, count } => Self::Classes { codes: codes[rows].to_vec(), count: *count },
            Self::Numbers { values, link } => Self::Numbers { values: values[rows].to_vec(), link: *link },
            Self::Hazards(hazards) => Self::Hazards(hazards.select(rows)),
        }
    }

    /// Each output's score before anything is known of a row.
    pub(crate) fn base(&self, weights: &[f32]) -> Vec<f32> {
        let Self::Classes { codes, count } = self else { return vec![0.0; self.outputs()] };
        let mut totals = vec![0.25_f64; (*count).max(2)];
        codes.iter().zip(weights).for_each(|(&code, &weight)| totals[code] += f64::from(weight));
        let scored = &totals[totals.len() - self.outputs()..];
        scored.iter().map(|total| (total / totals[0]).ln() as f32).collect()
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Problem {
    pub response: Response,
    /// Each row's weight, about 1 on average where each row is a patient.
    pub weights: Vec<f32>,
    pub folds: Vec<usize>,
    /// Each row's weight in each lane, which is 0 in its own fold's.
    pub training: Vec<Lanes>,
    /// What scores are measured from.
    pub base: Vec<f32>,
}

/// The derivatives of the log-likelihood in each score, under the training weights.
#[derive(Clone, Debug)]
pub(crate) struct Derivatives {
    /// Observed less expected, which is the direction in which a score should move.
    pub gradients: Vec<Lanes>,
    /// How fast each gradient falls as its own score rises.
    pub hessians: Vec<Lanes>,
    /// The probabilities of classes, or the expected events in each period.
    expected: Vec<Lanes>,
}

impl Problem {
    pub(crate) fn new(response: Response, base: &[f32], weights: &[f32], folds: &[usize]) -> Self {
        let lanes = |(&weight, &fold)| Lanes::from_fn(|lane| if lane == fold { 0.0 } else { weight });
        let training = weights.iter().zip(folds).map(lanes).collect();
        Self { response, weights: weights.to_vec(), folds: folds.to_vec(), training, base: base.to_vec() }
    }

    /// The first `rows` rows.
    pub(crate) fn head(&self, rows: usize) -> Self {
        Self::new(self.response.select(0..rows), &self.base, &self.weights[..rows], &self.folds[..rows])
    }

    /// The same rows with another likelihood.
    pub(crate) fn with_response(&self, response: Response) -> Self {
        let base = response.base(&self.weights);
        Self::new(response, &base, &self.weights, &self.folds)
    }

    pub(crate) fn rows(&self) -> usize {
        self.weights.len()
    }

    pub(crate) fn outputs(&self) -> usize {
        self.base.len()
    }

    /// The number of outputs that do not describe a change with time. They come first.
    pub(crate) fn constant_outputs(&self) -> usize {
        if let Response::Hazards(hazards) = &self.response { hazards.cause_count() } else { self.outputs() }
    }

    pub(crate) fn has_many_classes(&self) -> bool {
        matches!(self.response, Response::Classes { count: 3.., .. })
    }

    pub(crate) fn zeros(&self) -> Vec<Lanes> {
        vec![Lanes::ZERO; self.rows() * self.outputs()]
    }

    pub(crate) fn derivatives(&self, scores: &[Lanes]) -> Derivatives {
        let mut derivatives =
            Derivatives { gradients: self.zeros(), hessians: self.zeros(), expected: Vec::new() };
        self.update(&mut derivatives, scores);
        derivatives
    }

    pub(crate) fn update(&self, derivatives: &mut Derivatives, scores: &[Lanes]) {
        match &self.response {
            Response::Classes { codes, .. } => self.update_classes(codes, derivatives, scores),
            Response::Numbers { values, link } => {
                for (row, (&score, &weight)) in scores.iter().zip(&self.training).enumerate() {
                    derivatives.gradients[row] =
                        score.map(|score| values[row] - link.mean(score.into()) as f32) * weight;
                    derivatives.hessians[row] = score.map(|score| link.slope(score.into()) as f32) * weight;
                }
            }
            Response::Hazards(hazards) => hazards.update(&self.training, derivatives, scores),
        }
    }

    fn update_classes(&self, codes: &[usize], derivatives: &mut Derivatives, scores: &[Lanes]) {
        let Derivatives { gradients, hessians, expected } = derivatives;
        // Of two classes, the first has the score 0.
        let (rows, first_class) = (self.rows(), usize::from(self.outputs() == 1));
        let mut totals = vec![Lanes::splat(first_class as f32); rows];
        expected.resize(scores.len(), Lanes::ZERO);
        vectorised!(simd => {
            for ((odds, scores), &base) in expected.chunks_mut(rows).zip(scores.chunks(rows)).zip(&self.base) {
                for ((odds, score), total) in odds.iter_mut().zip(scores).zip(&mut totals) {
                    odds.set(exp(score.load(simd) + base));
                    total.raise(simd, odds.load(simd));
                }
            }
            for (output, odds) in expected.chunks_mut(rows).enumerate() {
                let known = totals.iter().zip(codes).zip(&self.training);
                let wanted = gradients[output * rows..].iter_mut().zip(&mut hessians[output * rows..]);
                for ((odds, ((total, &code), weight)), (gradient, hessian)) in odds.iter_mut().zip(known).zip(wanted) {
                    let (probability, weight) = (odds.load(simd) / total.load(simd), weight.load(simd));
                    odds.set(probability);
                    gradient.set((f32::from(code == first_class + output) - probability) * weight);
                    hessian.set((1.0 - probability) * probability * weight);
                }
            }
        });
    }

    /// How fast the gradients fall as the scores move along `direction`. For hazards, an upper bound.
    pub(crate) fn times_hessian(
        &self,
        derivatives: &Derivatives,
        direction: &[Lanes],
        product: &mut [Lanes],
    ) {
        if let (Response::Hazards(hazards), 2..) = (&self.response, self.outputs()) {
            return hazards.times_hessian(derivatives, direction, product);
        }
        let rows = self.rows();
        vectorised!(simd => {
            if self.outputs() == 1 {
                for ((product, along), hessian) in product.iter_mut().zip(direction).zip(&derivatives.hessians) {
                    product.set(along.load(simd) * hessian.load(simd));
                }
                return;
            }
            let by_class = || direction.chunks(rows).zip(derivatives.expected.chunks(rows));
            let mut means = vec![Lanes::ZERO; rows];
            for (along, shares) in by_class() {
                for ((mean, along), share) in means.iter_mut().zip(along).zip(shares) {
                    mean.raise(simd, along.load(simd) * share.load(simd));
                }
            }
            for (product, (along, shares)) in product.chunks_mut(rows).zip(by_class()) {
                let by_row = shares.iter().zip(&means).zip(&self.training);
                for ((product, along), ((share, mean), weight)) in product.iter_mut().zip(along).zip(by_row) {
                    product.set((along.load(simd) - mean.load(simd)) * share.load(simd) * weight.load(simd));
                }
            }
        });
    }

    /// Each row's scores from the fit that never saw it.
    pub(crate) fn out_of_fold(&self, scores: &[Lanes]) -> Vec<f32> {
        scores.iter().zip(self.folds.iter().cycle()).map(|(score, &fold)| score.0[fold]).collect()
    }

    /// The negative log-likelihood of out-of-fold scores, up to a constant.
    pub(crate) fn loss(&self, scores: &[f32]) -> f64 {
        let rows = self.rows();
        match &self.response {
            Response::Classes { codes, .. } => {
                let odds = |output: usize, row: usize| {
                    (scores[output * rows + row] + self.base[output]).clamp(-30.0, 30.0).exp()
                };
                let loss = |row: usize| match self.outputs() {
                    1 if codes[row] == 1 => odds(0, row).recip().ln_1p(),
                    1 => odds(0, row).ln_1p(),
                    all => ((0..all).map(|class| odds(class, row)).sum::<f32>() / odds(codes[row], row)).ln(),
                };
                (0..rows).map(|row| f64::from(self.weights[row]) * f64::from(loss(row))).sum()
            }
            Response::Numbers { .. } => self.total_weight() / 2.0 * f64::from(self.dispersion(scores)).ln(),
            Response::Hazards(hazards) => hazards.loss(&self.weights, &self.folds, scores),
        }
    }

    fn total_weight(&self) -> f64 {
        self.weights.iter().map(|&weight| f64::from(weight)).sum()
    }

    /// What gradients and hessians must be divided by to be in units of log-likelihood: the variance
    /// around out-of-fold `scores` for numbers, and 1 for the other outcomes.
    pub(crate) fn dispersion(&self, scores: &[f32]) -> f32 {
        let Response::Numbers { values, link } = &self.response else { return 1.0 };
        let square = |((&value, &score), &weight): ((&f32, &f32), &f32)| {
            f64::from(weight) * (f64::from(value) - link.mean(score.into())).powi(2)
        };
        let squares: f64 = values.iter().zip(scores).zip(&self.weights).map(square).sum();
        (squares / self.total_weight()).max(LEAST_DISPERSION) as f32
    }

    /// The largest change of a score for which one Newton step is trusted.
    pub(crate) fn trusted_step(&self) -> f32 {
        match self.response {
            Response::Numbers { link: Link::Identity, .. } => f32::MAX,
            Response::Classes { .. } | Response::Numbers { .. } => 5.0,
            Response::Hazards(_) => 2.0,
        }
    }
}

/// Weighs the models along a path by their out-of-fold likelihood, which is steadier than picking the best.
pub(crate) fn path_weights(losses: &[f64]) -> Vec<f32> {
    let mut weights = Vec::from_iter(losses.iter().map(|loss| -loss));
    sain_stats::softmax(&mut weights);
    weights.iter().map(|&weight| weight as f32).collect()
}
