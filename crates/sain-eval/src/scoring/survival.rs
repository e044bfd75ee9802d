use std::ops::Range;

use sain_core::{Outcome, Result, SurvivalEstimate, SurvivalStep};
use sain_stats::{rising_order, risk_table};

use super::bootstrap::Trial;
use super::{Gauge, Sample, mean_defined, mean_of};
use crate::Measure;

/// The cases' follow-up, with the chance of staying uncensored that corrects scores for censoring.
pub(super) struct FollowUp {
    times: Vec<f64>,
    /// Whether follow-up ended in an event of any cause.
    events: Vec<bool>,
    /// Whether it ended in the event that is scored.
    is_own: Vec<bool>,
    /// The cases by rising time.
    order: Vec<usize>,
    horizon: f64,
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
        let is_own = match sample.cause.zip(sample.frame.cohort.causes()) {
            Some((cause, causes)) => rows.iter().map(|&row| causes.code(row) == Some(cause)).collect(),
            None => events.clone(),
        };
        let (order, horizon) = (rising_order(&times), sample.frame.horizon().unwrap_or(0.0));
        Ok(Self { times, events, is_own, order, horizon, until_own_time, uncensored })
    }

    /// Whether the cases say what happens by `time`, which they do not once the last of them is censored.
    pub(super) fn reaches(&self, time: f64) -> bool {
        self.uncensored.beyond(time) > 1e-12
    }

    /// Whether a case stayed free of any event until `time`, or the horizon, if that is known.
    pub(super) fn stays_until(&self, at: usize, time: f64) -> Trial {
        let time = time.min(self.horizon);
        match self.times[at] >= time {
            true => Some((true, 1.0 / self.uncensored.at_least(time))),
            false => self.events[at].then(|| (false, 1.0 / self.until_own_time[at])),
        }
    }

    /// The Aalen-Johansen risk by the horizon among some cases, which with one cause is Kaplan-Meier's.
    /// A decision curve needs it for 99 sets of cases, so it reuses one sorting and draws no bands.
    pub(super) fn risk_among(&self, weights: &[f64], is_in: impl Fn(usize) -> bool) -> Option<f64> {
        let members = Vec::from_iter(self.order.iter().copied().filter(|&at| is_in(at)));
        let mut at_risk: f64 = members.iter().map(|&at| weights[at]).sum();
        let (mut survival, mut risk) = (1.0, 0.0);
        for tied in members.chunk_by(|&a, &b| self.times[a] == self.times[b]) {
            if self.times[tied[0]] > self.horizon {
                break;
            }
            let total =
                |flags: &[bool]| tied.iter().filter(|&&at| flags[at]).map(|&at| weights[at]).sum::<f64>();
            risk += survival * total(&self.is_own) / at_risk;
            survival *= 1.0 - total(&self.events) / at_risk;
            at_risk -= tied.iter().map(|&at| weights[at]).sum::<f64>();
        }
        (self.times[*members.last()?] >= self.horizon || survival < 1e-9)
            .then_some(f64::clamp(risk, 0.0, 1.0))
    }

    /// For each case, whether it had the event within `time`, and how many records it stands for then.
    pub(super) fn status(&self, time: f64) -> impl Iterator<Item = (bool, f64)> {
        let of_survivor = 1.0 / self.uncensored.beyond(time);
        (0..self.times.len()).map(move |at| match self.times[at] > time {
            true => (false, of_survivor),
            false if self.events[at] => (self.is_own[at], 1.0 / self.until_own_time[at]),
            false => (false, 0.0),
        })
    }

    /// Each case's part of the Brier score at one of the frame's times. NaN once all are censored.
    pub(super) fn squared_errors(&self, sample: &Sample, step: usize) -> Vec<f64> {
        let time = sample.frame.times[step];
        if !self.reaches(time) {
            return vec![f64::NAN; sample.len()];
        }
        let error = |(at, (had_event, weight)): (usize, (bool, f64))| {
            weight * (sample.risk(at, step) - f64::from(had_event)).powi(2)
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
        let has_uno = sample.cause.is_none();
        gauges.push(Box::new(move |weights| {
            let both: Vec<[f64; 2]> = folds.iter().map(|fold| concordances(fold, weights)).collect();
            let mean = |which: usize| mean_defined(both.iter().map(|pair| pair[which]));
            vec![(Measure::HarrellC, mean(0)), (Measure::UnoC, if has_uno { mean(1) } else { f64::NAN })]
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
/// Follow-up stops at the horizon, and a case with a competing event never has the one that is scored.
fn entries(sample: &Sample, follow_up: &FollowUp, fold: Range<usize>) -> Vec<Entry> {
    let (horizon, last) = (follow_up.horizon, sample.frame.times.len() - 1);
    let expected =
        |at: usize| if sample.cause.is_some() { -sample.risk(at, last) } else { sample.forecast(at).value() };
    let expected: Vec<f64> = fold.clone().map(expected).collect();
    let mut entries = Vec::with_capacity(fold.len());
    for (rank, tied) in rising_order(&expected).chunk_by(|&a, &b| expected[a] == expected[b]).enumerate() {
        entries.extend(tied.iter().map(|offset| {
            let at = fold.start + offset;
            let time = if follow_up.events[at] == follow_up.is_own[at] {
                follow_up.times[at]
            } else {
                f64::INFINITY
            };
            let uno_weight = if time < horizon { follow_up.until_own_time[at].powi(-2) } else { 0.0 };
            Entry { at, time, is_event: follow_up.is_own[at] && time <= horizon, rank, uno_weight }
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
