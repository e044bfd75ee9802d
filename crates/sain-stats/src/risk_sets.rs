//! Cox's partial likelihood, with Efron's rule for tied times.
//!
//! A row's risk is its weight times `e^score`. Where `m` rows have their event at one time, they are taken to
//! leave one after another in an unknown order: at turn `r`, the share `r / m` of their risk has gone.

use sain_core::Result;

use crate::check::{check_finite, check_length};
use crate::survival::check_follow_up;
use crate::{BaselineHazard, dot, rising_order};

/// A score counts as at most this far below the highest, so that squares of risks stay above 0.
const WIDEST_SCORES: f64 = 300.0;

/// The events at one distinct time.
#[derive(Clone, Copy, Debug)]
struct EventTime {
    time: f64,
    rows: u32,
    weight: f64,
}

/// Follow-up times, sorted once, so that the partial likelihood of any scores takes one pass.
///
/// ```
/// let sets = sain_stats::RiskSets::new(&[1.0, 2.0, 3.0], &[true, true, false], None)?;
/// let likelihood = sets.likelihood(&[0.0; 3])?;
/// assert!((likelihood.loss - 6f64.ln()).abs() < 1e-12);
/// assert_eq!(likelihood.baseline().at(1.0), 1.0 / 3.0);
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct RiskSets {
    weights: Vec<f64>,
    /// Each row's weight if it is an event, else 0.
    observed: Vec<f64>,
    /// For each row, the number of event times at which it is at risk.
    exposures: Vec<usize>,
    event_times: Vec<EventTime>,
}

/// Sums over the turns of one event time, each times the events' mean weight.
/// `R` is the risk that is left at a turn, and `f` the share of the events' risk that has gone.
#[derive(Clone, Copy, Debug, Default)]
struct Turns {
    /// `Σ 1 / R` and `Σ f / R`.
    first: [f64; 2],
    /// `Σ 1 / R²`, `Σ f / R²` and `Σ f² / R²`.
    second: [f64; 3],
}

/// The partial likelihood at some scores, with its derivatives.
#[derive(Clone, Debug)]
pub struct PartialLikelihood<'a> {
    /// Minus its log.
    pub loss: f64,
    /// Each row's expected number of events, times its weight. It also bounds the Hessian's diagonal from above.
    pub expected: Vec<f64>,
    sets: &'a RiskSets,
    /// The highest score, which the risks are relative to.
    highest: f64,
    risks: Vec<f64>,
    turns: Vec<Turns>,
}

impl RiskSets {
    /// Sorts the rows.
    pub fn new(times: &[f64], events: &[bool], weights: Option<&[f64]>) -> Result<Self> {
        let weights = check_follow_up(times, events, weights)?;
        let observed = Vec::from_iter(weights.iter().zip(events).map(|(w, &event)| w * f64::from(event)));
        let (mut exposures, mut event_times) = (vec![0; times.len()], Vec::new());
        for tied in rising_order(times).chunk_by(|&a, &b| times[a] == times[b]) {
            let rows = tied.iter().filter(|&&row| observed[row] > 0.0).count() as u32;
            if rows > 0 {
                let weight = tied.iter().map(|&row| observed[row]).sum();
                event_times.push(EventTime { time: times[tied[0]], rows, weight });
            }
            tied.iter().for_each(|&row| exposures[row] = event_times.len());
        }
        Ok(Self { weights, observed, exposures, event_times })
    }

    /// The partial likelihood of these log hazards, one per row.
    pub fn likelihood(&self, scores: &[f64]) -> Result<PartialLikelihood<'_>> {
        check_length("scores", scores.len(), self.weights.len())?;
        check_finite("scores", scores)?;
        Ok(self.evaluate(scores))
    }

    /// Each row's event, as 1 or 0, less the events expected of it were all hazards equal.
    /// A criterion that goes with these residuals goes with the hazard.
    pub fn martingale_residuals(&self) -> Vec<f64> {
        let gradient = self.evaluate(&vec![0.0; self.weights.len()]).gradient();
        gradient.iter().zip(&self.weights).map(|(slope, &w)| if w > 0.0 { -slope / w } else { 0.0 }).collect()
    }

    pub(crate) fn evaluate(&self, scores: &[f64]) -> PartialLikelihood<'_> {
        let highest = crate::link::highest(scores);
        let scores = Vec::from_iter(scores.iter().map(|score| (score - highest).max(-WIDEST_SCORES)));
        let risks = Vec::from_iter(scores.iter().zip(&self.weights).map(|(score, w)| w * score.exp()));
        let (mut loss, mut turns) = (-dot(&self.observed, &scores), Vec::new());
        for (events, [at_risk, leaving]) in self.event_times.iter().zip(self.totals(|row| risks[row])) {
            let (mean_weight, mut sums) = (events.weight / f64::from(events.rows), Turns::default());
            for turn in 0..events.rows {
                let gone = f64::from(turn) / f64::from(events.rows);
                let left = at_risk - gone * leaving;
                let (first, second) = (mean_weight / left, mean_weight / left / left);
                loss += mean_weight * left.ln();
                sums.first[0] += first;
                sums.first[1] += first * gone;
                sums.second[0] += second;
                sums.second[1] += second * gone;
                sums.second[2] += second * gone * gone;
            }
            turns.push(sums);
        }
        let mut expected = self.accumulated(turns.iter().map(|sums| sums.first));
        expected.iter_mut().zip(&risks).for_each(|(hazard, risk)| *hazard *= risk);
        PartialLikelihood { loss, expected, sets: self, highest, risks, turns }
    }

    /// For each event time, the sums of `amount` over the rows at risk, and over those with their event then.
    fn totals(&self, amount: impl Fn(usize) -> f64) -> Vec<[f64; 2]> {
        let mut totals = vec![[0.0; 2]; self.event_times.len()];
        for (row, &exposure) in self.exposures.iter().enumerate().filter(|(_, exposure)| **exposure > 0) {
            let amount = amount(row);
            totals[exposure - 1][0] += amount;
            totals[exposure - 1][1] += if self.observed[row] > 0.0 { amount } else { 0.0 };
        }
        (1..totals.len()).rev().for_each(|at| totals[at - 1][0] += totals[at][0]);
        totals
    }

    /// For each row, the sum of the first term of each time that it is at risk, less the second of its event's.
    fn accumulated(&self, terms: impl Iterator<Item = [f64; 2]>) -> Vec<f64> {
        let mut sums = vec![[0.0; 2]];
        for [whole, spared] in terms {
            let sum = sums[sums.len() - 1][0] + whole;
            sums.push([sum, sum - spared]);
        }
        let rows = self.exposures.iter().zip(&self.observed);
        rows.map(|(&exposure, &observed)| sums[exposure][usize::from(observed > 0.0)]).collect()
    }
}

impl PartialLikelihood<'_> {
    /// The loss's derivative by each row's score: expected less observed events, times the weight.
    pub fn gradient(&self) -> Vec<f64> {
        self.expected.iter().zip(&self.sets.observed).map(|(expected, seen)| expected - seen).collect()
    }

    /// Multiplies `change`, a number for each row, by the loss's Hessian.
    pub fn times_hessian(&self, change: &mut [f64]) {
        let totals = self.sets.totals(|row| self.risks[row] * change[row]);
        let terms = self.turns.iter().zip(totals).map(|(Turns { second, .. }, [at_risk, leaving])| {
            [at_risk * second[0] - leaving * second[1], at_risk * second[1] - leaving * second[2]]
        });
        for (row, shared) in self.sets.accumulated(terms).into_iter().enumerate() {
            change[row] = change[row] * self.expected[row] - self.risks[row] * shared;
        }
    }

    /// Turns a column into each row's part of the log likelihood's derivative by that column's slope.
    pub(crate) fn score_residuals(&self, column: &mut [f64]) {
        let totals = self.sets.totals(|row| self.risks[row] * column[row]);
        let mut expected = column.to_vec();
        self.times_hessian(&mut expected);
        for (row, value) in column.iter_mut().enumerate() {
            let mut observed = self.sets.observed[row];
            if observed > 0.0 {
                let at = self.sets.exposures[row] - 1;
                let ([at_risk, leaving], first) = (totals[at], self.turns[at].first);
                observed *=
                    *value - (at_risk * first[0] - leaving * first[1]) / self.sets.event_times[at].weight;
            }
            *value = observed - expected[row];
        }
    }

    /// The derivative of the [baseline](Self::baseline) at each of its times by the slope of a column.
    pub fn baseline_derivative(&self, column: &[f64]) -> Vec<f64> {
        let (totals, scale, mut sum) =
            (self.sets.totals(|row| self.risks[row] * column[row]), self.scale(), 0.0);
        let add = |(Turns { second, .. }, [at_risk, leaving]): (&Turns, [f64; 2])| {
            sum -= (at_risk * second[0] - leaving * second[1]) * scale;
            sum
        };
        self.turns.iter().zip(totals).map(add).collect()
    }

    /// What turns a hazard at the highest score into one at a score of 0.
    fn scale(&self) -> f64 {
        (-self.highest).clamp(-WIDEST_SCORES, WIDEST_SCORES).exp()
    }

    /// The cumulative hazard at a score of 0.
    pub fn baseline(&self) -> BaselineHazard {
        let scale = self.scale();
        let at_risk = self.sets.totals(|row| self.sets.weights[row]);
        let (mut hazard, mut sum, mut variance) = (BaselineHazard::default(), 0.0, 0.0);
        for ((events, turns), [at_risk, _]) in self.sets.event_times.iter().zip(&self.turns).zip(at_risk) {
            sum += turns.first[0] * scale;
            variance += turns.second[0] * scale * scale;
            hazard.times.push(events.time);
            hazard.cumulative.push(sum);
            hazard.variances.push(variance);
            hazard.at_risk.push(at_risk);
        }
        hazard
    }
}
