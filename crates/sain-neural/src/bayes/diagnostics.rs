//! Rank-normalised split R-hat and bulk effective sample size (Vehtari and others, 2021).

use std::fmt;

use sain_stats::{Moments, dot, mean, normal_quantile, rising_order, variance};
use serde::{Deserialize, Serialize};

/// How well the chains agree on predictions. Weights are not judged: hidden units can swap places and
/// signs, so chains that agree on every prediction still differ in their weights.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Diagnostics {
    /// The greatest R-hat, which nears 1 as the chains come to agree.
    pub r_hat: f64,
    /// The least effective sample size.
    pub effective_draws: f64,
    /// The draws whose trajectory diverged, after warm-up.
    pub divergences: usize,
    /// The draws of all chains together.
    pub draws: usize,
}

impl Diagnostics {
    /// Whether R-hat is under 1.05, at least 100 draws are effective, and at most 1 in 100 diverged.
    pub fn has_converged(&self) -> bool {
        self.r_hat < 1.05 && self.effective_draws >= 100.0 && self.divergences <= self.draws / 100
    }

    pub(super) fn worst(self, other: Self) -> Self {
        Self {
            r_hat: self.r_hat.max(other.r_hat),
            effective_draws: self.effective_draws.min(other.effective_draws),
            ..self
        }
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { r_hat, effective_draws, divergences, draws } = self;
        write!(
            f,
            "R-hat {r_hat:.3}, {effective_draws:.0} effective draws of {draws}, {divergences} divergent"
        )
    }
}

/// Judges series of draws, chain after chain, each chain of one even length.
pub(super) struct Judge {
    half_chain: usize,
    divergences: usize,
    /// The normal score of each rank.
    scores: Vec<f64>,
}

impl Judge {
    pub(super) fn new(draws: usize, chains: usize, divergences: usize) -> Self {
        let score = |rank: usize| normal_quantile((rank as f64 + 0.625) / (draws as f64 + 0.25));
        Self { half_chain: draws / chains / 2, divergences, scores: (0..draws).map(score).collect() }
    }

    pub(super) fn judge(&self, series: &[f64]) -> Diagnostics {
        let order = rising_order(series);
        if order.len() < series.len() {
            let (divergences, draws) = (self.divergences, series.len());
            return Diagnostics { r_hat: f64::MAX, effective_draws: 0.0, divergences, draws };
        }
        let median = series[order[(order.len() - 1) / 2]].midpoint(series[order[order.len() / 2]]);
        // Folding about the median exposes chains that differ in spread alone.
        let folded: Vec<f64> = series.iter().map(|draw| (draw - median).abs()).collect();
        let (bulk, tails) =
            (self.normalised(series, &order), self.normalised(&folded, &rising_order(&folded)));
        Diagnostics {
            r_hat: self.r_hat(&bulk).max(self.r_hat(&tails)),
            effective_draws: self.effective_draws(bulk),
            divergences: self.divergences,
            draws: series.len(),
        }
    }

    fn normalised(&self, series: &[f64], order: &[usize]) -> Vec<f64> {
        let (mut normalised, mut rank) = (vec![0.0; series.len()], 0);
        for tied in order.chunk_by(|&a, &b| series[a] == series[b]) {
            let score = self.scores[rank + (tied.len() - 1) / 2].midpoint(self.scores[rank + tied.len() / 2]);
            tied.iter().for_each(|&draw| normalised[draw] = score);
            rank += tied.len();
        }
        normalised
    }

    /// The mean variance within half chains, and the estimate of the whole posterior's.
    fn variances(&self, series: &[f64]) -> (f64, f64) {
        let halves = series.chunks(self.half_chain).map(|half| Moments::of(half, None));
        let (means, variances): (Vec<f64>, Vec<f64>) =
            halves.map(|half| (half.mean(), half.variance())).unzip();
        let within = mean(&variances, None);
        (within, within * (1.0 - 1.0 / self.half_chain as f64) + variance(&means, None))
    }

    fn r_hat(&self, series: &[f64]) -> f64 {
        let (within, whole) = self.variances(series);
        if whole == 0.0 { 1.0 } else { (whole / within).min(f64::MAX).sqrt() }
    }

    /// Sums pairs of autocorrelations while they stay positive and falling (Geyer's rule).
    fn effective_draws(&self, mut series: Vec<f64>) -> f64 {
        let ((within, whole), count) = (self.variances(&series), series.len() as f64);
        if whole == 0.0 {
            return count;
        }
        for half in series.chunks_mut(self.half_chain) {
            let centre = mean(half, None);
            half.iter_mut().for_each(|draw| *draw -= centre);
        }
        let correlation = |lag: usize| {
            let products: f64 = series.chunks(self.half_chain).map(|half| dot(half, &half[lag..])).sum();
            if lag == 0 { 1.0 } else { 1.0 - (within - products / count) / whole }
        };
        let (mut time, mut pair) = (-1.0, f64::INFINITY);
        for lag in (0..self.half_chain - 1).step_by(2) {
            pair = pair.min(correlation(lag) + correlation(lag + 1));
            if pair <= 0.0 {
                break;
            }
            time += 2.0 * pair;
        }
        count / f64::max(time, 1.0 / count.log10())
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

    use super::*;

    /// Four autoregressive chains of unit variance, the first of them then changed.
    fn judged(correlation: f64, change: fn(f64) -> f64) -> Diagnostics {
        let (mut random, mut last) = (ChaCha8Rng::seed_from_u64(1), 0.0);
        let draw = |position| {
            let shock: f64 = random.sample(rand_distr::StandardNormal);
            last = correlation * last + (1.0 - correlation * correlation).sqrt() * shock;
            if position < 10_000 { change(last) } else { last }
        };
        Judge::new(40_000, 4, 0).judge(&(0..40_000).map(draw).collect::<Vec<_>>())
    }

    #[test]
    fn effective_draws_match_the_autoregressive_closed_form() {
        for correlation in [0.0, 0.5, 0.8] {
            let found = judged(correlation, |draw| draw);
            let expected = 40_000.0 * (1.0 - correlation) / (1.0 + correlation);
            approx::assert_relative_eq!(found.effective_draws, expected, max_relative = 0.1);
            assert!(found.r_hat < 1.005 && found.has_converged());
        }
    }

    #[test]
    fn a_chain_that_is_shifted_wider_or_stuck_is_caught() {
        for change in [|draw| draw + 1.0, |draw| draw * 4.0, |_| 0.0] as [fn(f64) -> f64; 3] {
            assert!(judged(0.0, change).r_hat > 1.05);
        }
    }
}
