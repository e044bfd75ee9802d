//! A neighbourhood's Kaplan-Meier or Aalen-Johansen curve, carried on to the end of follow-up by the
//! hazard of all the records that its neighbours could have been.

use sain_core::{
    Cohort, CurvePoint, Incidence, Interval, Labels, Outcome, Result, SurvivalEstimate, SurvivalStep,
};
use sain_stats::{
    Patients, RiskStep, aalen_johansen, kaplan_meier, risk_table, steps_to_keep, t_quantile, thin_curve,
    wilson, z_score,
};

use crate::settings::Rules;
use crate::vote::{Member, Outcomes, relative_votes};

/// The events of all the records that neighbours are taken from.
#[derive(Clone, Debug)]
pub(crate) struct Baseline {
    /// The times with an event.
    drops: Vec<RiskStep>,
    /// Each competing cause, with its events at each of those times.
    causes: Vec<(String, Vec<f64>)>,
    /// Each row's weight, in which a patient's rows count as one between them.
    weights: Vec<f64>,
    follow_up: f64,
}

/// What happens to the records that are still followed after some time, as shares of them.
struct Tail {
    times: Vec<f64>,
    survival: Vec<f64>,
    /// For each cause of the baseline.
    incidence: Vec<Vec<f64>>,
}

fn follow_up_of(cohort: &Cohort) -> Option<(&[f64], &[bool])> {
    let Outcome::Survival { times, events } = cohort.outcome() else { return None };
    Some((times, events))
}

impl Baseline {
    /// `None` unless the outcome is survival, and there are records.
    pub(crate) fn fit(cohort: &Cohort) -> Result<Option<Self>> {
        let Some((times, events)) = follow_up_of(cohort).filter(|_| !cohort.is_empty()) else {
            return Ok(None);
        };
        let weights = Patients::of(cohort).shared_weights(cohort.weights());
        let mut drops = risk_table(times, events, Some(&weights))?;
        let follow_up = drops.last().map_or(0.0, |step| step.time);
        drops.retain(|step| step.events > 0.0);
        let mut causes = Vec::new();
        if let Some(labels) = cohort.causes() {
            causes.extend(labels.levels().iter().map(|cause| (cause.clone(), vec![0.0; drops.len()])));
            for (row, cause) in (0..cohort.len()).filter_map(|row| Some((row, labels.code(row)?))) {
                if let Some(events) =
                    causes[cause].1.get_mut(drops.partition_point(|it| it.time < times[row]))
                {
                    *events += weights[row];
                }
            }
        }
        Ok(Some(Self { drops, causes, weights, follow_up }))
    }

    pub(crate) fn has_events(&self) -> bool {
        !self.drops.is_empty()
    }

    /// The members' curve. Rows are `left_out` only of a baseline that was fitted on all the `outcomes`.
    pub(crate) fn estimate(
        &self,
        outcomes: &Outcomes,
        members: &[Member],
        left_out: &[usize],
        rules: &Rules,
    ) -> Result<SurvivalEstimate> {
        let (horizon, level) = (rules.horizon.unwrap_or(f64::INFINITY).min(self.follow_up), rules.level);
        let support = outcomes.support(members);
        let (own, own_error) = self.own_curve(outcomes.cohort(), members, support, horizon, level)?;
        let mut curve = thin_curve(own);
        let [fall, rise] = match curve.steps.last().copied().filter(|last| last.probability > 0.0) {
            Some(last) if last.time < self.follow_up => {
                let tail = self.tail(last.time, outcomes.cohort(), left_out);
                self.borrow(&mut curve, last, &tail, rules.tail_factor)
            }
            _ => [0.0; 2],
        };
        // Few events understate the spread, so count one more record that has its event at any time.
        let error = own_error.hypot(horizon / support / 3f64.sqrt());
        let margin = t_quantile(0.5 + level / 2.0, (support - 1.0).max(1.0)) * error;
        let mean = curve.expected_time();
        let (low, high) = (mean - margin.hypot(fall), mean + margin.hypot(rise));
        curve.interval = Some(Interval::new(low.max(0.0), high.min(horizon.max(mean)), level));
        Ok(curve)
    }

    /// The curve of the members alone, and the standard error of its mean. It has a step at every
    /// member's time, so that it holds all the numbers at risk.
    fn own_curve(
        &self,
        cohort: &Cohort,
        members: &[Member],
        support: f64,
        horizon: f64,
        level: f64,
    ) -> Result<(SurvivalEstimate, f64)> {
        let (times, events) = follow_up_of(cohort).unwrap_or_default();
        let (mut times, mut events): (Vec<f64>, Vec<bool>) =
            members.iter().map(|member| (times[member.row], events[member.row])).unzip();
        let mut votes = relative_votes(members);
        let total: f64 = votes.iter().sum();
        votes.iter_mut().for_each(|vote| *vote *= support / total);
        let voted = risk_table(&times, &events, Some(&votes))?;
        let counted = risk_table(&times, &events, Some(&Vec::from_iter(members.iter().map(|it| it.place))))?;

        // A censored record of negligible weight makes the estimate's mean run to the shared horizon.
        times.push(self.follow_up);
        events.push(false);
        votes.push(f64::MIN_POSITIVE);
        let estimate = match cohort.causes() {
            Some(causes) => {
                let codes = members.iter().map(|member| causes.codes()[member.row]).chain([Labels::MISSING]);
                let causes = Labels::from_codes(causes.levels(), codes.collect());
                aalen_johansen(&times, &causes, Some(&votes), horizon, level)?
            }
            None => kaplan_meier(&times, &events, Some(&votes), horizon, level)?,
        };

        let mut curve = SurvivalEstimate::new(Vec::new(), self.follow_up).restricted_to(horizon);
        let empty = |it: &Incidence| Incidence { cause: it.cause.clone(), points: Vec::new() };
        curve.incidence = estimate.incidence.iter().map(empty).collect();
        for RiskStep { time, at_risk: followed, .. } in voted {
            let drop = estimate.steps.partition_point(|step| step.time <= time).checked_sub(1);
            let before_any_event = |probability: f64| {
                let followed = followed.min(support);
                CurvePoint { probability, band: Some(wilson(probability * followed, followed, level)) }
            };
            let CurvePoint { probability, band } =
                drop.and_then(|_| estimate.at(time)).unwrap_or_else(|| before_any_event(1.0));
            let at_risk =
                counted.get(counted.partition_point(|it| it.time < time)).map_or(0.0, |it| it.at_risk);
            curve.steps.push(SurvivalStep { time, probability, band, at_risk });
            for (incidence, estimated) in curve.incidence.iter_mut().zip(&estimate.incidence) {
                incidence.points.push(drop.map_or_else(|| before_any_event(0.0), |at| estimated.points[at]));
            }
        }
        let mean = estimate.expected_time();
        let margin =
            estimate.interval.map_or(0.0, |interval| (interval.high - mean).max(mean - interval.low));
        Ok((curve, margin / z_score(level)))
    }

    /// The tail after `start`, without the rows of `cohort` that are `left_out`.
    fn tail(&self, start: f64, cohort: &Cohort, left_out: &[usize]) -> Tail {
        let (times, events) = follow_up_of(cohort).unwrap_or_default();
        let mut left_out = left_out.to_vec();
        left_out.sort_by(|&a, &b| times[b].total_cmp(&times[a]));
        let mut left_out_at_risk: f64 = left_out.iter().map(|&row| self.weights[row]).sum();
        let (mut survival, mut incidence) = (1.0, vec![0.0; self.causes.len()]);
        let mut tail =
            Tail { times: Vec::new(), survival: Vec::new(), incidence: vec![Vec::new(); incidence.len()] };
        for at in self.drops.partition_point(|drop| drop.time <= start)..self.drops.len() {
            let drop = self.drops[at];
            while let Some(row) = left_out.pop_if(|row| times[*row] < drop.time) {
                left_out_at_risk -= self.weights[row];
            }
            let left_out_events = |cause: Option<usize>| -> f64 {
                let ended = left_out.iter().rev().take_while(|&&row| times[row] == drop.time);
                let counts =
                    |row: usize| cause.is_none() || cohort.causes().and_then(|it| it.code(row)) == cause;
                ended.filter(|&&row| events[row] && counts(row)).map(|&row| self.weights[row]).sum()
            };
            let all_events = drop.events - left_out_events(None);
            if all_events <= drop.events * 1e-9 {
                continue;
            }
            let at_risk = (drop.at_risk - left_out_at_risk).max(all_events);
            for (cause, (_, events)) in self.causes.iter().enumerate() {
                incidence[cause] += survival * (events[at] - left_out_events(Some(cause))).max(0.0) / at_risk;
                tail.incidence[cause].push(incidence[cause]);
            }
            survival *= 1.0 - all_events / at_risk;
            tail.times.push(drop.time);
            tail.survival.push(survival);
        }
        tail
    }

    /// Extends a curve from its `last` step. The bands allow the tail's hazard to be `factor` times greater
    /// or smaller. Gives how far the mean would then fall and rise.
    fn borrow(&self, curve: &mut SurvivalEstimate, last: SurvivalStep, tail: &Tail, factor: f64) -> [f64; 2] {
        curve.borrowed_after = (last.time < curve.horizon || !tail.times.is_empty()).then_some(last.time);
        let kept = steps_to_keep(tail.times.len(), |step| tail.survival[step]);
        let (mut fall, mut rise) = (0.0, 0.0);
        for (place, &step) in kept.iter().enumerate() {
            let (time, survival) = (tail.times[step], tail.survival[step]);
            let (worst, best) = (survival.powf(factor), survival.powf(factor.recip()));
            let until =
                kept.get(place + 1).map_or(curve.horizon, |&next| tail.times[next].min(curve.horizon));
            fall += last.probability * (survival - worst) * (until - time).max(0.0);
            rise += last.probability * (best - survival) * (until - time).max(0.0);
            let band = last.band.map(|band| Interval::new(band.low * worst, band.high * best, band.level));
            curve.steps.push(SurvivalStep {
                time,
                probability: last.probability * survival,
                band,
                at_risk: 0.0,
            });
        }
        for incidence in &mut curve.incidence {
            let Some(&reached) = incidence.points.last() else { continue };
            let cause = self.causes.iter().position(|(cause, _)| *cause == incidence.cause);
            for &step in &kept {
                let added = last.probability * cause.map_or(0.0, |cause| tail.incidence[cause][step]);
                let probability = (reached.probability + added).min(1.0);
                let widened = |band: Interval| {
                    Interval::new(
                        (band.low + added / factor).min(probability),
                        (band.high + added * factor).min(1.0),
                        band.level,
                    )
                };
                incidence.points.push(CurvePoint { probability, band: reached.band.map(widened) });
            }
        }
        [fall, rise]
    }
}
