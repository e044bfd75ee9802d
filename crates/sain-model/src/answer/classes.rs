//! The probability of each class.

use std::sync::Arc;

use sain_core::{ClassEstimate, Cohort, Interval, Labels, Outcome, Prediction, ScoreScale};
use sain_index::Hit;
use sain_stats::{Patients, log_odds, sigmoid, softmax, z_score};
use serde::{Deserialize, Serialize};

use super::{Context, Explained, Reporter, Score, Shown, in_order_of_appearance, linearise};
use crate::lanes::Lanes;
use crate::likelihood::Response;
use crate::neighbours::{KERNELS, Kernels};
use crate::tuning::TUNING;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Classes {
    pub names: Arc<[String]>,
    /// Each class's code in the fit. With one output, code 0 has the score 0 and code 1 has that output.
    pub codes: Vec<usize>,
    pub positive: Option<usize>,
    /// The sampling variance of each class's log-odds in the cohort.
    pub variances: Vec<f64>,
    pub pool: Option<Pool>,
}

/// The rare classes of a cohort that has too many to score each. They share a code, and the neighbours divide it:
/// a class's part is its votes plus `strength` times its share of the pool, over the same for the whole pool.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Pool {
    /// Each class's share of the pool, which is 0 for one that has its own score.
    shares: Vec<f64>,
    kernel: usize,
    strength: f64,
}

impl Pool {
    /// What the votes add to the log of each class's share, and what they take from all, per unit of weight.
    fn effects(&self, voters: impl Iterator<Item = (usize, f64)>) -> (Vec<f64>, f64) {
        let (mut votes, mut total) = (vec![0.0; self.shares.len()], 0.0);
        for (class, weight) in voters.filter(|voter| self.shares[voter.0] > 0.0) {
            votes[class] += weight;
            total += weight;
        }
        let per_vote =
            |votes: f64, prior: f64| if votes > 0.0 { (votes / prior).ln_1p() / votes } else { 0.0 };
        let gains =
            votes.iter().zip(&self.shares).map(|(&votes, share)| per_vote(votes, self.strength * share));
        (gains.collect(), per_vote(total, self.strength))
    }
}

/// The class and the kernel weight of each hit.
fn voters<'a>(
    labels: &'a Labels,
    hits: &'a [Hit],
    kernel: &'a [f64],
) -> impl Iterator<Item = (usize, f64)> + Clone + 'a {
    hits.iter().zip(kernel).map(|(hit, &weight)| (labels.code(hit.id.0 as usize).unwrap_or(0), weight))
}

impl Classes {
    pub(super) fn prepare(cohort: &Cohort, labels: &Labels, weights: &[f64]) -> (Reporter, Response) {
        let (mut codes, totals) = (in_order_of_appearance(labels), labels.totals(Some(weights)));
        let count = codes.len().min(TUNING.least_class_scores.max(TUNING.most_row_scores / cohort.len()));
        let pool = (count < codes.len()).then(|| {
            let mut order = Vec::from_iter(0..codes.len());
            order.sort_by(|&a, &b| totals[b].total_cmp(&totals[a]).then(codes[a].cmp(&codes[b])));
            let (mut shares, pooled) = (vec![0.0; codes.len()], &order[count - 1..]);
            let total: f64 = pooled.iter().map(|&class| totals[class]).sum();
            pooled.iter().for_each(|&class| shares[class] = totals[class] / total);
            order.iter().enumerate().for_each(|(place, &class)| codes[class] = place.min(count - 1));
            Pool { shares, kernel: 0, strength: 1.0 }
        });
        let patients = labels.totals(Some(&Patients::of(cohort).shared_weights(Some(weights))));
        let all: f64 = patients.iter().sum();
        let variances = patients.iter().map(|own| (own + 0.5).recip() + (all - own + 0.5).recip()).collect();
        let response = Response::Classes {
            codes: labels.codes().iter().map(|&class| codes[class as usize]).collect(),
            count,
        };
        let (names, positive) = (labels.levels().into(), cohort.outcome().positive_class());
        (Reporter::Classes(Self { names, codes, positive, variances, pool }), response)
    }

    /// Chooses the pool's kernel and strength by how well the first rows' out-of-fold `hits` foretell their classes.
    pub(crate) fn tune_pool(&mut self, labels: &Labels, hits: &[Vec<Hit>], kernels: &Kernels) {
        let Some(pool) = &mut self.pool else { return };
        let strengths = Vec::from_iter((-4..=10).map(|power| 2_f64.powi(power)));
        let mut likelihoods = vec![0.0; KERNELS * strengths.len()];
        for (class, hits) in
            labels.codes().iter().map(|&class| class as usize).zip(hits).filter(|it| pool.shares[it.0] > 0.0)
        {
            for (kernel, likelihoods) in
                kernels.weights(hits).iter().zip(likelihoods.chunks_mut(strengths.len()))
            {
                let pooled = voters(labels, hits, kernel).filter(|voter| pool.shares[voter.0] > 0.0);
                let own: f64 = pooled.clone().filter(|voter| voter.0 == class).map(|voter| voter.1).sum();
                let all: f64 = pooled.map(|voter| voter.1).sum();
                for (likelihood, strength) in likelihoods.iter_mut().zip(&strengths) {
                    *likelihood += ((own + strength * pool.shares[class]) / (all + strength)).ln();
                }
            }
        }
        let best =
            (0..likelihoods.len()).max_by(|&a, &b| likelihoods[a].total_cmp(&likelihoods[b])).unwrap_or(0);
        (pool.kernel, pool.strength) = (best / strengths.len(), strengths[best % strengths.len()]);
    }

    pub(super) fn is_sound(&self, outputs: usize, labels: &Labels) -> bool {
        let count = labels.levels().len();
        count > 0
            && [self.names.len(), self.codes.len(), self.variances.len()] == [count; 3]
            && self.codes.iter().all(|&code| code < outputs.max(2))
            && self.positive.is_none_or(|class| class < count)
            && self.pool.as_ref().is_none_or(|pool| pool.shares.len() == count && pool.kernel < KERNELS)
    }

    fn output(&self, class: usize, outputs: usize) -> Option<usize> {
        self.codes[class].checked_sub(usize::from(outputs == 1))
    }

    pub(super) fn report(&self, outputs: &[Score], context: &Context) -> (Prediction, Option<Explained>) {
        if self.names.len() == 1 {
            return (ClassEstimate::new(self.names.clone(), vec![1.0]).into(), None);
        }
        let output = |class: usize| self.output(class, outputs.len());
        let mut scores = Vec::from_iter(
            (0..self.names.len()).map(|class| output(class).map_or_else(Score::default, |at| outputs[at])),
        );
        // For each neighbour: its class, what it adds to that class, and what it takes from all in the pool.
        let mut votes = Vec::new();
        if let (Some(pool), Outcome::Classes(labels)) = (&self.pool, context.outcome) {
            let voters = voters(labels, &context.vote.hits, &context.vote.kernels[pool.kernel]);
            let (gains, loss) = pool.effects(voters.clone());
            let loss = |class: usize| if pool.shares[class] > 0.0 { loss } else { 0.0 };
            votes.extend(voters.map(|(class, weight)| (class, weight * gains[class], weight * loss(class))));
            let lost: f64 = votes.iter().map(|vote| vote.2).sum();
            for (score, share) in scores.iter_mut().zip(&pool.shares).filter(|it| *it.1 > 0.0) {
                (score.base, score.total) = (score.base + share.ln(), score.total + share.ln() - lost);
            }
            for &(class, gain, _) in &votes {
                scores[class].total += gain;
                scores[class].variance += gain * gain;
            }
        }

        let mut probabilities = Vec::from_iter(scores.iter().map(|score| score.total));
        softmax(&mut probabilities);
        let mut estimate = ClassEstimate::new(self.names.clone(), probabilities);
        estimate.intervals = Some(self.intervals(&scores, &estimate, context.level));

        let class = self.positive.unwrap_or_else(|| estimate.likeliest());
        let (base, score, by_class) = linearise(&scores, |scores| log_odds(scores, class));
        let mut slopes = vec![0.0; outputs.len()];
        for (class, slope) in by_class.iter().enumerate() {
            output(class).into_iter().for_each(|at| slopes[at] += slope);
        }
        let shares = self.pool.iter().flat_map(|pool| &pool.shares);
        let pooled: f64 = shares.zip(&by_class).filter(|it| *it.0 > 0.0).map(|it| it.1).sum();
        let by_neighbour =
            votes.iter().map(|&(class, gain, loss)| by_class[class] * gain - pooled * loss).collect();
        let class = Some(self.names[class].clone());
        (
            estimate.into(),
            Some(Explained {
                scale: ScoreScale::LogOdds,
                class,
                time: None,
                base,
                score,
                slopes,
                by_neighbour,
            }),
        )
    }

    /// By the delta method, on each class's log-odds against the rest.
    fn intervals(&self, scores: &[Score], estimate: &ClassEstimate, level: f64) -> Vec<Interval> {
        let (likeliest, probabilities, z) = (estimate.likeliest(), &estimate.probabilities, z_score(level));
        let weighted = |weights: &[f64]| {
            let deviations: Lanes =
                scores.iter().zip(weights).map(|(score, &weight)| score.deviations * weight as f32).sum();
            (
                deviations,
                scores
                    .iter()
                    .zip(weights)
                    .map(|(score, weight)| score.variance * weight * weight)
                    .sum::<f64>(),
            )
        };
        let all = weighted(probabilities);
        let interval = |(class, own): (usize, &Score)| {
            // The sums over the rest follow from those over all, except where the rest is too small to subtract for.
            let (odds, (deviations, variance)) = if class == likeliest || scores.len() == 2 {
                let (odds, slopes) = log_odds(&Vec::from_iter(scores.iter().map(|score| score.total)), class);
                (odds, weighted(&slopes))
            } else {
                let (share, rest) = (probabilities[class], 1.0 - probabilities[class]);
                let rivals = (all.1 - share * share * own.variance).max(0.0) / (rest * rest);
                ((share / rest).ln(), ((own.deviations - all.0) / rest as f32, own.variance + rivals))
            };
            let variance = deviations.jackknife() + variance + self.variances[class];
            Interval::around(odds, z * variance.sqrt(), level).map(sigmoid)
        };
        scores.iter().enumerate().map(interval).collect()
    }

    pub(super) fn shown(&self, outputs: usize) -> Shown {
        let has_own_score = |&class: &usize| self.pool.as_ref().is_none_or(|pool| pool.shares[class] == 0.0);
        let shown = |class: usize| {
            let slope = match (outputs, self.output(class, outputs)) {
                (1, output) => (0, if output.is_some() { 1.0 } else { -1.0 }),
                // The classes' scores sum to about 0, so this is the log-odds against the mean of the others.
                (_, output) => (output.unwrap_or(0), outputs as f64 / (outputs - 1) as f64),
            };
            (Some(self.names[class].clone()), vec![slope])
        };
        let classes = self.positive.map_or(0..self.names.len(), |class| class..class + 1);
        Shown {
            scale: ScoreScale::LogOdds,
            time: None,
            scores: classes.filter(has_own_score).map(shown).collect(),
        }
    }
}
