use std::ops::Range;

use sain_core::{Outcome, Result, SurvivalEstimate, SurvivalStep};
use sain_stats::{rising_order, risk_table};

use super::{Gauge, Sample, mean_defined, mean_of};
use crate::Measure;

/// The cases' follow-up, with the chance of staying uncensored that corrects scores for censoring.
pub(super) struct FollowUp {
    pub(super) times: Vec<f64>,
    pub(super) events: Vec<bool>,
    /// The chance of staying uncensored up to each case's own time.
    until_own_time: Vec<f64>,
    uncensored: SurvivalEstimate,
}

impl FollowUp {
    pub(super) fn of(sample: &Sample) -> Result<Self> {
        let rows = sample.each(|at| sample.cases[at].row);
        let (times, events) = match sample.frame.cohort.outcome().select(&rows) {
            Outcome::Survival { times, events } => (times, events),
            _ => Default::default(),
        };
        let (mut steps, mut probability) = (Vec::new(), 1.0);
        for step in
            risk_table(&times, &events, Some(&sample.weights()))?.iter().filter(|step| step.censored > 0.0)
        {
            // At a shared time, events come before censorings.
            probability *= (1.0 - step.censored / (step.at_risk - step.events)).max(0.0);
            steps.push(SurvivalStep { time: step.time, probability, band: None, at_risk: step.at_risk });
        }
        let uncensored = SurvivalEstimate::new(steps, f64::INFINITY);
        let until_own_time = times.iter().map(|&time| uncensored.at_least(time)).collect();
        Ok(Self { times, events, until_own_time, uncensored })
    }

    /// For each case, whether it had the event within `time`, and how many records it stands for then.
    pub(super) fn status(&self, time: f64) -> impl Iterator<Item = (bool, f64)> {
        let of_survivor = 1.0 / self.uncensored.beyond(time);
        (0..self.times.len()).map(move |at| match self.times[at] > time {
            true => (false, of_survivor),
            false if self.events[at] => (true, 1.0 / self.until_own_time[at]),
            false => (false, 0.0),
        })
    }

    /// Each case's part of the Brier score at one of the frame's times. NaN once all are censored.
    pub(super) fn squared_errors(&self, sample: &Sample, step: usize) -> Vec<f64> {
        let time = sample.frame.times[step];
        if self.uncensored.beyond(time) < 1e-12 {
            return vec![f64::NAN; sample.len()];
        }
        let error = |(at, (had_event, weight)): (usize, (bool, f64))| {
            weight * (sample.forecast(at).probabilities()[step] - f64::from(!had_event)).powi(2)
        };
        self.status(time).enumerate().map(error).collect()
    }
}

pub(super) fn gauges(sample: &Sample) -> Result<Vec<Gauge>> {
    let (follow_up, last) = (FollowUp::of(sample)?, sample.frame.times.len() - 1);
    let mut integrated = vec![0.0; sample.len()];
    for step in 0..=last {
        let trapezoid = if step == 0 || step == last { 0.5 } else { 1.0 } / last as f64;
        let errors = follow_up.squared_errors(sample, step);
        integrated.iter_mut().zip(errors).for_each(|(sum, error)| *sum += trapezoid * error);
    }
    let at_horizon = follow_up.squared_errors(sample, last);
    let mut gauges = vec![mean_of(Measure::Brier, at_horizon), mean_of(Measure::IntegratedBrier, integrated)];
    if sample.is_ranked {
        let folds: Vec<_> = sample.folds().map(|fold| entries(sample, &follow_up, fold)).collect();
        gauges.push(Box::new(move |weights| {
            let both: Vec<[f64; 2]> = folds.iter().map(|fold| concordances(fold, weights)).collect();
            let mean = |which: usize| mean_defined(both.iter().map(|pair| pair[which]));
            vec![(Measure::HarrellC, mean(0)), (Measure::UnoC, mean(1))]
        }));
    }
    Ok(gauges)
}

struct Entry {
    at: usize,
    time: f64,
    is_event: bool,
    /// The place of its expected time among the fold's distinct ones, from 0.
    rank: usize,
    uno_weight: f64,
}

/// A fold's cases from the last time to the first, with the censored first at a shared time.
fn entries(sample: &Sample, follow_up: &FollowUp, fold: Range<usize>) -> Vec<Entry> {
    let expected: Vec<f64> = fold.clone().map(|at| sample.forecast(at).value()).collect();
    let horizon = sample.frame.horizon().unwrap_or(0.0);
    let mut entries = Vec::with_capacity(fold.len());
    for (rank, tied) in rising_order(&expected).chunk_by(|&a, &b| expected[a] == expected[b]).enumerate() {
        entries.extend(tied.iter().map(|offset| {
            let (at, time) = (fold.start + offset, follow_up.times[fold.start + offset]);
            let uno_weight = if time < horizon { follow_up.until_own_time[at].powi(-2) } else { 0.0 };
            Entry { at, time, is_event: follow_up.events[at], rank, uno_weight }
        }));
    }
    entries.sort_by(|a, b| b.time.total_cmp(&a.time).then(a.is_event.cmp(&b.is_event)));
    entries
}

/// Harrell's and Uno's C. Each event is compared with all who outlived it through a Fenwick tree over ranks.
fn concordances(entries: &[Entry], weights: &[f64]) -> [f64; 2] {
    let (mut tree, mut at_rank) = (vec![0.0; entries.len() + 1], vec![0.0; entries.len()]);
    let (mut outliving, mut wrong, mut pairs) = (0.0, [0.0; 2], [0.0; 2]);
    for tied in entries.chunk_by(|a, b| a.time == b.time && a.is_event == b.is_event) {
        let present = || tied.iter().filter(|entry| weights[entry.at] > 0.0);
        for entry in present().filter(|entry| entry.is_event) {
            let (mut node, mut expected_sooner) = (entry.rank, at_rank[entry.rank] / 2.0);
            while node > 0 {
                expected_sooner += tree[node];
                node &= node - 1;
            }
            for (which, weight) in
                [weights[entry.at], weights[entry.at] * entry.uno_weight].into_iter().enumerate()
            {
                wrong[which] += weight * expected_sooner;
                pairs[which] += weight * outliving;
            }
        }
        for entry in present() {
            let (mut node, weight) = (entry.rank + 1, weights[entry.at]);
            while node < tree.len() {
                tree[node] += weight;
                node += node & node.wrapping_neg();
            }
            at_rank[entry.rank] += weight;
            outliving += weight;
        }
    }
    [0, 1].map(|which| 1.0 - wrong[which] / pairs[which])
}
