//! Cox's partial likelihood for each cause, with log hazards that may change from one period to the next.
//!
//! A cause's log hazard in a period is a sum of *terms*, each a score times the period's loading. The first
//! term is constant, and alone gives proportional hazards. The others are ever smaller cosines of time.
//! The output of a term and a cause is `term × causes + cause`.

use std::f64::consts::{PI, SQRT_2};
use std::ops::Range;

use sain_stats::{quantile_of_sorted, rising_order};

use super::Derivatives;
use crate::lanes::{Lanes, exp, vectorised};
use crate::tuning::TUNING;

const MOST_TERMS: usize = 4;
const PERIODS_PER_TERM: usize = 2;

/// Follow-up, cut into periods with about equally many events.
#[derive(Clone, Debug)]
pub(crate) struct Periods {
    /// The last time of every period but the last.
    cuts: Vec<f64>,
    /// By period, then term.
    pub loadings: Vec<Vec<f64>>,
}

impl Periods {
    /// Periods for events at these rising times, which `patients` had between them.
    pub(crate) fn new(event_times: &[f64], patients: usize) -> Self {
        let terms =
            (patients / TUNING.least_varying_events).checked_ilog10().map_or(1, |more| 2 + more as usize);
        let count = if terms > 1 { terms.min(MOST_TERMS) * PERIODS_PER_TERM } else { 1 };
        let mut cuts =
            Vec::from_iter((1..count).map(|at| quantile_of_sorted(event_times, at as f64 / count as f64)));
        // Tied times can leave a period with no event.
        let events_by = |time: f64| event_times.partition_point(|&event| event <= time);
        cuts.dedup_by_key(|cut| events_by(*cut));
        cuts.retain(|&cut| events_by(cut) < event_times.len());
        let count = cuts.len() + 1;
        let loading = |period: usize, term: usize| match term {
            0 => 1.0,
            _ => {
                let cosine = (PI * term as f64 * (period as f64 + 0.5) / count as f64).cos();
                SQRT_2 * cosine * f64::from(TUNING.varying_size) / term as f64
            }
        };
        let terms = terms.min(MOST_TERMS).min(count);
        let loadings = (0..count).map(|period| (0..terms).map(|term| loading(period, term)).collect());
        Self { cuts, loadings: loadings.collect() }
    }

    pub(crate) fn of(&self, time: f64) -> usize {
        self.cuts.partition_point(|&cut| cut < time)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Hazards {
    pub times: Vec<f64>,
    /// Each row's cause, unless it is censored.
    pub causes: Vec<Option<usize>>,
    cause_count: usize,
    pub periods: Periods,
    /// The terms whose scores are fitted.
    terms: Range<usize>,
    /// Fixed scores of all terms, to which the fitted ones are added. Empty if there are none.
    offsets: Vec<Lanes>,
    /// The rows, latest first.
    order: Vec<usize>,
    /// For each period, the runs of `order` that share a time in it. All that come before them outlast it.
    ties: Vec<Vec<Range<usize>>>,
}

impl Hazards {
    pub(crate) fn new(
        times: Vec<f64>,
        causes: Vec<Option<usize>>,
        cause_count: usize,
        periods: Periods,
    ) -> Self {
        let mut order = rising_order(&times);
        order.reverse();
        let (mut ties, mut start) = (vec![Vec::new(); periods.loadings.len()], 0);
        for tied in order.chunk_by(|&a, &b| times[a] == times[b]) {
            ties[periods.of(times[tied[0]])].push(start..start + tied.len());
            start += tied.len();
        }
        let terms = 0..periods.loadings[0].len();
        Self { times, causes, cause_count, periods, terms, offsets: Vec::new(), order, ties }
    }

    pub(super) fn select(&self, rows: Range<usize>) -> Self {
        let (times, causes) = (self.times[rows.clone()].to_vec(), self.causes[rows].to_vec());
        Self::new(times, causes, self.cause_count, self.periods.clone())
    }

    /// The same events, with the constant term alone.
    pub(crate) fn proportional(&self) -> Self {
        Self::new(self.times.clone(), self.causes.clone(), self.cause_count, Periods::new(&[], 0))
    }

    /// The same events, with only what the terms from `first_term` on add to `offsets` left to fit.
    pub(crate) fn departing_from(&self, offsets: &[Lanes], first_term: usize) -> Self {
        Self { terms: first_term..self.terms.end, offsets: offsets.to_vec(), ..self.clone() }
    }

    pub(crate) fn cause_count(&self) -> usize {
        self.cause_count
    }

    pub(crate) fn outputs(&self) -> usize {
        self.terms.len() * self.cause_count
    }

    /// The periods that have rows, each with its ties and the rows that are followed into it.
    fn occupied(&self) -> impl Iterator<Item = (usize, &[Range<usize>], &[usize])> {
        let periods = self.ties.iter().enumerate();
        periods.filter_map(|(period, ties)| Some((period, &ties[..], &self.order[..ties.last()?.end])))
    }

    /// For each of `terms`, where a cause's scores start and their loading in a period.
    fn loaded(&self, terms: Range<usize>, cause: usize, period: usize) -> Vec<(usize, f32)> {
        let loadings = self.periods.loadings[period][terms].iter().enumerate();
        loadings
            .map(|(at, &loading)| ((at * self.cause_count + cause) * self.times.len(), loading as f32))
            .collect()
    }

    /// The same for the offsets.
    fn loaded_offsets(&self, cause: usize, period: usize) -> Vec<(usize, f32)> {
        self.loaded(0..if self.offsets.is_empty() { 0 } else { self.terms.end }, cause, period)
    }

    /// The gradients are the martingale residuals under Breslow's baseline.
    pub(super) fn update(&self, weights: &[Lanes], derivatives: &mut Derivatives, scores: &[Lanes]) {
        let Derivatives { gradients, hessians, expected } = derivatives;
        gradients.fill(Lanes::ZERO);
        hessians.fill(Lanes::ZERO);
        expected.clear();
        let mut jumps = Vec::new();
        for cause in 0..self.cause_count {
            for (period, ties, followed) in self.occupied() {
                let (fitted, fixed) =
                    (self.loaded(self.terms.clone(), cause, period), self.loaded_offsets(cause, period));
                let (start, outlasting) = (expected.len(), ties[0].start);
                expected.resize(start + followed.len(), Lanes::ZERO);
                let risks = &mut expected[start..];
                jumps.resize(ties.len(), Lanes::ZERO);
                vectorised!(simd => {
                    let zero = Lanes::ZERO.load(simd);
                    for (risk, &row) in risks.iter_mut().zip(followed) {
                        let mut score = zero;
                        for &(start, loading) in &fitted {
                            score += scores[start + row].load(simd) * loading;
                        }
                        for &(start, loading) in &fixed {
                            score += self.offsets[start + row].load(simd) * loading;
                        }
                        risk.set(exp(score) * weights[row].load(simd));
                    }
                    let mut at_risk = zero + 1e-20;
                    for risk in &risks[..outlasting] {
                        at_risk += risk.load(simd);
                    }
                    for (tied, jump) in ties.iter().zip(&mut jumps) {
                        let mut events = zero;
                        for at in tied.clone() {
                            at_risk += risks[at].load(simd);
                            events += weights[followed[at]].load(simd) * f32::from(self.causes[followed[at]] == Some(cause));
                        }
                        jump.set(events / at_risk);
                    }
                    let mut hazard = zero;
                    for (tied, jump) in ties.iter().zip(&jumps).rev() {
                        hazard += jump.load(simd);
                        for risk in &mut risks[tied.clone()] {
                            risk.set(risk.load(simd) * hazard);
                        }
                    }
                    for risk in &mut risks[..outlasting] {
                        risk.set(risk.load(simd) * hazard);
                    }
                    for (at, (expected, &row)) in risks.iter().zip(followed).enumerate() {
                        let is_event = at >= outlasting && self.causes[row] == Some(cause);
                        let residual = weights[row].load(simd) * f32::from(is_event) - expected.load(simd);
                        for &(start, loading) in &fitted {
                            gradients[start + row].raise(simd, residual * loading);
                            hessians[start + row].raise(simd, expected.load(simd) * (loading * loading));
                        }
                    }
                });
            }
        }
    }

    pub(super) fn times_hessian(
        &self,
        derivatives: &Derivatives,
        direction: &[Lanes],
        product: &mut [Lanes],
    ) {
        product.fill(Lanes::ZERO);
        let mut expected = derivatives.expected.iter();
        for cause in 0..self.cause_count {
            for (period, _, followed) in self.occupied() {
                let fitted = self.loaded(self.terms.clone(), cause, period);
                vectorised!(simd => {
                    for (&row, expected) in followed.iter().zip(&mut expected) {
                        let mut change = Lanes::ZERO.load(simd);
                        for &(start, loading) in &fitted {
                            change += direction[start + row].load(simd) * loading;
                        }
                        for &(start, loading) in &fitted {
                            product[start + row].raise(simd, change * expected.load(simd) * loading);
                        }
                    }
                });
            }
        }
    }

    /// A row's log hazard of a cause in a period, from one score for each output and row.
    pub(crate) fn log_hazard(&self, scores: &[f32], cause: usize, period: usize) -> impl Fn(usize) -> f32 {
        let fitted = self.loaded(self.terms.clone(), cause, period);
        move |row| fitted.iter().map(|&(start, loading)| scores[start + row] * loading).sum()
    }

    pub(super) fn loss(&self, weights: &[f32], folds: &[usize], scores: &[f32]) -> f64 {
        let mut loss = 0.0;
        for cause in 0..self.cause_count {
            for (period, ties, followed) in self.occupied() {
                let (fitted, fixed) =
                    (self.log_hazard(scores, cause, period), self.loaded_offsets(cause, period));
                let score = |row: usize| {
                    let offsets = fixed
                        .iter()
                        .map(|&(start, loading)| self.offsets[start + row].0[folds[row]] * loading);
                    (fitted(row) + offsets.sum::<f32>()).clamp(-30.0, 30.0)
                };
                let risk = |rows: &[usize]| {
                    rows.iter().map(|&row| f64::from(weights[row] * score(row).exp())).sum::<f64>()
                };
                let mut at_risk = risk(&followed[..ties[0].start]);
                for tied in ties.iter().map(|tied| &followed[tied.clone()]) {
                    at_risk += risk(tied);
                    for &row in tied.iter().filter(|&&row| self.causes[row] == Some(cause)) {
                        loss += f64::from(weights[row]) * (at_risk.ln() - f64::from(score(row)));
                    }
                }
            }
        }
        loss
    }
}
