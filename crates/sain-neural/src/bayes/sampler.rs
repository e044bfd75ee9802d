//! The posterior density, and its sampling by `nuts-rs`.

use std::collections::HashMap;

use nuts_rs::{Chain, CpuLogpFunc, CpuMath, CpuMathError, DiagNutsSettings, HasDims, LogpError, Settings};
use rand::RngExt;
use sain_core::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::network::{Backprop, Block, Loss, Network};

/// The standard deviation of a standardised number about the network's output.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Noise {
    /// The outcome is a class.
    None,
    Known(f64),
    /// Its log is the last coordinate.
    Learned,
}

pub(super) struct Problem<'a> {
    pub(super) network: &'a Network,
    pub(super) blocks: Vec<Block>,
    /// Each weight's prior mean and standard deviation.
    pub(super) priors: Vec<(f64, f64)>,
    pub(super) noise: Noise,
}

/// Draws from the posterior, chain after chain.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Draws {
    /// All the network's weights for each draw in turn.
    pub(super) weights: Vec<f64>,
    /// Each draw's noise, which is 0 for classes.
    pub(super) noise: Vec<f64>,
    pub(super) chains: usize,
    pub(super) divergences: usize,
}

impl Draws {
    pub(super) fn joined(mut self, other: Self) -> Self {
        self.weights.extend(other.weights);
        self.noise.extend(other.noise);
        Self { chains: self.chains + other.chains, divergences: self.divergences + other.divergences, ..self }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Plan {
    pub(super) warm_up: usize,
    pub(super) draws: usize,
    /// The transitions made for each draw that is kept.
    pub(super) thinning: usize,
    pub(super) acceptance: f64,
    pub(super) seed: u64,
}

impl Plan {
    pub(super) fn transitions(&self) -> usize {
        self.warm_up + self.draws * self.thinning
    }
}

impl Problem<'_> {
    /// A position counts each weight in prior standard deviations from its prior mean. Its next
    /// coordinate is the log of a gain on the hidden units, by which the data say how much they bend.
    fn weights_at(&self, position: &[f64], weights: &mut Vec<f64>) {
        weights.clear();
        weights
            .extend(self.priors.iter().zip(position).map(|((mean, spread), offset)| mean + spread * offset));
        let gain = position[self.priors.len()].exp();
        self.gained().for_each(|weight| weights[weight] *= gain);
    }

    /// The weights from hidden units to outputs.
    fn gained(&self) -> impl Iterator<Item = usize> {
        let Network { inputs, output, .. } = self.network;
        let width = output.sources.len() + 1;
        output.weights.clone().step_by(width).flat_map(move |unit| unit + 1 + inputs..unit + width)
    }

    fn noise_at(&self, position: &[f64]) -> f64 {
        match self.noise {
            Noise::None => 0.0,
            Noise::Known(noise) => noise,
            Noise::Learned => position[self.priors.len() + 1].exp(),
        }
    }

    /// Runs one chain, and calls `tick` after each transition.
    pub(super) fn sample(&self, plan: Plan, chain: usize, tick: impl Fn() -> Result<()>) -> Result<Draws> {
        let failed = |reason| {
            Error::data(
                format!("the sampler failed ({reason})"),
                "narrow the prior, or check the noise and the rows' weights",
            )
        };
        let mut settings =
            DiagNutsSettings { num_tune: plan.warm_up as u64, maxdepth: 8, ..Default::default() };
        settings.adapt_options.step_size_settings.target_accept = plan.acceptance;
        let mut random = sain_stats::stream(plan.seed, chain);
        let density = Density::new(self);
        // Scattered starts let R-hat expose chains that stay where they began.
        let start: Vec<f64> = (0..density.dim()).map(|_| random.random_range(-1.0..1.0)).collect();
        let mut sampler =
            settings.new_chain(chain as u64, CpuMath::new(density), &mut random).map_err(failed)?;
        sampler.set_position(&start).map_err(failed)?;

        let (mut draws, mut weights) = (Draws { chains: 1, ..Draws::default() }, Vec::new());
        for _ in 0..plan.warm_up {
            sampler.draw().map_err(failed)?;
            tick()?;
        }
        for _ in 0..plan.draws {
            let (mut position, mut has_diverged) = (Box::default(), false);
            for _ in 0..plan.thinning {
                let (next, transition) = sampler.draw().map_err(failed)?;
                (position, has_diverged) = (next, has_diverged || transition.diverging);
                tick()?;
            }
            self.weights_at(&position, &mut weights);
            draws.weights.extend(&weights);
            draws.noise.push(self.noise_at(&position));
            draws.divergences += usize::from(has_diverged);
        }
        Ok(draws)
    }
}

struct Density<'a> {
    problem: &'a Problem<'a>,
    backprop: Backprop<'a>,
    weights: Vec<f64>,
}

impl<'a> Density<'a> {
    fn new(problem: &'a Problem<'a>) -> Self {
        let loss = if problem.noise == Noise::None { Loss::CrossEntropy } else { Loss::Squared };
        Self { problem, backprop: Backprop::new(problem.network, loss), weights: Vec::new() }
    }

    /// The log of the posterior density, up to a constant.
    fn log_density(&mut self, position: &[f64], gradient: &mut [f64]) -> f64 {
        /// Keeps the noise from 0 where the outcome is an exact function of the inputs.
        const FLOOR: f64 = 1e-3;
        let Problem { blocks, priors, noise, .. } = self.problem;
        self.problem.weights_at(position, &mut self.weights);
        let loss = self.backprop.run(&self.weights, blocks, gradient);
        let variance = if *noise == Noise::None { 1.0 } else { self.problem.noise_at(position).powi(2) };
        // The log of the gain has a standard normal prior.
        let (log_gain, gain) = (position[priors.len()], position[priors.len()].exp());
        gradient[priors.len()] = -log_gain;
        for weight in self.problem.gained() {
            gradient[priors.len()] -= gradient[weight] * self.weights[weight] / variance;
            gradient[weight] *= gain;
        }
        let mut squares = log_gain * log_gain;
        for ((slope, offset), (_, spread)) in gradient.iter_mut().zip(position).zip(priors) {
            *slope = -*slope * spread * variance.recip() - offset;
            squares += offset * offset;
        }
        let mut log_density = -loss / variance - squares / 2.0;
        if *noise == Noise::Learned {
            // A standard half-normal prior on the noise, with the Jacobian of its log.
            let rows: f64 = blocks.iter().map(|block| block.total_weight).sum();
            log_density += (1.0 - rows) * position[priors.len() + 1] - variance / 2.0 - FLOOR / variance;
            gradient[priors.len() + 1] = 1.0 - rows - variance + 2.0 * (loss + FLOOR) / variance;
        }
        log_density
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the density overflows")]
struct Overflow;

impl LogpError for Overflow {
    /// The sampler then counts the step as a divergence.
    fn is_recoverable(&self) -> bool {
        true
    }
}

impl HasDims for Density<'_> {
    fn dim_sizes(&self) -> HashMap<String, u64> {
        HashMap::from([("unconstrained_parameter".to_owned(), self.dim() as u64)])
    }
}

impl CpuLogpFunc for Density<'_> {
    type LogpError = Overflow;
    type FlowParameters = ();
    type ExpandedVector = Vec<f64>;

    fn dim(&self) -> usize {
        self.problem.priors.len() + 1 + usize::from(self.problem.noise == Noise::Learned)
    }

    fn logp(&mut self, position: &[f64], gradient: &mut [f64]) -> Result<f64, Overflow> {
        Some(self.log_density(position, gradient)).filter(|density| density.is_finite()).ok_or(Overflow)
    }

    fn expand_vector<R: rand::Rng + ?Sized>(
        &mut self,
        _: &mut R,
        position: &[f64],
    ) -> Result<Vec<f64>, CpuMathError> {
        Ok(position.to_vec())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::network::tests::{assert_gradient, blocks, wobble};

    #[test]
    fn the_gradient_matches_finite_differences() {
        let network = Network::new(3, &[3, 2], 1, crate::Activation::Tanh, true).unwrap();
        for noise in [Noise::None, Noise::Known(0.7), Noise::Learned] {
            let priors =
                (0..network.weight_count()).map(|at| (wobble(at), 0.7 + wobble(at + 5) / 2.0)).collect();
            let problem = Problem { network: &network, blocks: blocks(1), priors, noise };
            let mut density = Density::new(&problem);
            assert_gradient(density.dim(), |at, gradient| density.log_density(at, gradient));
        }
    }
}
