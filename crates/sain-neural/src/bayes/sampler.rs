//! The posterior density, and its sampling by NUTS.

use rand::RngExt;
use sain_core::{Error, Result};
use serde::{Deserialize, Serialize};

use super::nuts::Chain;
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
    pub(super) fn sample(&self, plan: Plan, number: usize, tick: impl Fn() -> Result<()>) -> Result<Draws> {
        let (mut random, mut density) = (sain_stats::stream(plan.seed, number), Density::new(self));
        // Scattered starts let R-hat expose chains that stay where they began.
        let start = (0..density.dim()).map(|_| random.random_range(-1.0..1.0)).collect();
        let log_density = |position: &[f64], gradient: &mut [f64]| density.log_density(position, gradient);
        let mut chain = Chain::new(log_density, start, random).ok_or_else(|| {
            Error::data(
                "the posterior overflows",
                "narrow the prior, or check the noise and the rows' weights",
            )
        })?;
        chain.warm_up(plan.warm_up, plan.acceptance, &tick)?;

        let (mut draws, mut weights) = (Draws { chains: 1, ..Draws::default() }, Vec::new());
        for _ in 0..plan.draws {
            let mut has_diverged = false;
            for _ in 0..plan.thinning {
                has_diverged |= chain.advance().has_diverged;
                tick()?;
            }
            self.weights_at(chain.position(), &mut weights);
            draws.weights.extend(&weights);
            draws.noise.push(self.noise_at(chain.position()));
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

    fn dim(&self) -> usize {
        self.problem.priors.len() + 1 + usize::from(self.problem.noise == Noise::Learned)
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
