//! A neighbourhood's Kaplan-Meier curve, carried on to the horizon by the whole repository's hazard.

use sain_core::{Cohort, Interval, Outcome, Result, SurvivalEstimate, SurvivalStep};
use sain_stats::{RiskStep, effective_size, kaplan_meier, normal_quantile, risk_table, t_quantile, wilson};
use serde::{Deserialize, Serialize};

use crate::neighbourhood::Member;
use crate::vote::relative_votes;

/// A borrowed tail is thinned to this many steps, so that a curve's size does not grow with the repository.
const MOST_TAIL_STEPS: usize = 200;
/// Bands on a borrowed tail allow its hazard to be this many times greater or smaller.
const TAIL_DOUBT: f64 = 2.0;

/// One record's time, event flag and weight.
type FollowUp = (f64, bool, f64);

/// The whole repository's events.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Baseline {
    drops: Vec<RiskStep>,
    horizon: f64,
}

impl Baseline {
    /// `None` unless the outcome is survival and some record has had the event.
    pub(crate) fn fit(cohort: &Cohort, horizon: Option<f64>) -> Result<Option<Self>> {
        let Outcome::Survival { times, events } = cohort.outcome() else { return Ok(None) };
        let mut drops = risk_table(times, events, cohort.weights())?;
        let horizon = horizon.or(drops.last().map(|step| step.time)).unwrap_or_default();
        drops.retain(|step| step.events > 0.0);
        Ok((!drops.is_empty()).then_some(Self { drops, horizon }))
    }

    /// The members' curve. It has a step at every member's time, so that it holds all the numbers at risk.
    pub(crate) fn estimate(
        &self,
        times: &[f64],
        events: &[bool],
        members: &[Member],
        left_out: Option<FollowUp>,
        level: f64,
    ) -> Result<SurvivalEstimate> {
        let (times, events): (Vec<f64>, Vec<bool>) =
            members.iter().map(|m| (times[m.row], events[m.row])).unzip();
        let mut votes = relative_votes(members);
        let (support, total) = (effective_size(&votes), votes.iter().sum::<f64>());
        votes.iter_mut().for_each(|vote| *vote *= support / total);
        let own = kaplan_meier(&times, &events, Some(&votes), self.horizon, level)?;
        let places: Vec<f64> = members.iter().map(|member| member.place).collect();
        let counted = risk_table(&times, &events, Some(&places))?;
        let step = |risk: RiskStep| {
            let drop = own.step_before(risk.time.next_up());
            let probability = drop.map_or(1.0, |drop| drop.probability);
            // Greenwood's band has no width at 0 and 1, where Wilson's has.
            let band = drop.and_then(|drop| drop.band).unwrap_or_else(|| {
                let followed = (risk.at_risk / own.at_least(risk.time).max(1e-12)).min(support);
                wilson(probability * followed, followed, level)
            });
            let at_risk = counted[counted.partition_point(|count| count.time < risk.time)].at_risk;
            SurvivalStep { time: risk.time, probability, band: Some(band), at_risk }
        };
        let steps = risk_table(&times, &events, Some(&votes))?.into_iter().map(step).collect();
        let mut curve = SurvivalEstimate::new(steps, self.horizon);
        let doubt = self.borrow_tail(&mut curve, left_out);
        let mean = curve.expected_time();
        let reach = own.interval.map_or(0.0, |interval| {
            (interval.high - own.expected_time()).max(own.expected_time() - interval.low)
        });
        // Few events understate the spread, so count one more record that has its event at any time.
        let error = (reach / normal_quantile(0.5 + level / 2.0)).hypot(self.horizon / support / 3f64.sqrt());
        let reach = t_quantile(0.5 + level / 2.0, (support - 1.0).max(1.0)) * error;
        curve.interval = Some(Interval {
            low: (mean - reach.hypot(doubt.low)).max(0.0),
            high: (mean + reach.hypot(doubt.high)).min(self.horizon.max(mean)),
            level,
        });
        Ok(curve)
    }

    /// Extends a curve that ends on a censored time. Gives how far the mean would fall and rise
    /// were the borrowed hazard as wrong as the bands allow.
    fn borrow_tail(&self, curve: &mut SurvivalEstimate, left_out: Option<FollowUp>) -> Interval {
        let mut doubt = Interval { low: 0.0, high: 0.0, level: f64::NAN };
        let Some(&last) = curve.steps.last().filter(|last| last.probability > 0.0) else { return doubt };
        let drops = &self.drops[self.drops.partition_point(|drop| drop.time <= last.time)..];
        curve.borrowed_after = (last.time < self.horizon || !drops.is_empty()).then_some(last.time);
        let (own_time, own_event, own_weight) = left_out.unwrap_or_default();
        let mut ratio = 1.0_f64;
        let mut runs = drops.chunks(drops.len().div_ceil(MOST_TAIL_STEPS).max(1)).peekable();
        while let Some(run) = runs.next() {
            let before = ratio;
            for drop in run {
                let events = drop.events - if own_event && own_time == drop.time { own_weight } else { 0.0 };
                let at_risk = drop.at_risk - if own_time >= drop.time { own_weight } else { 0.0 };
                if events > drop.events * 1e-9 {
                    ratio *= (1.0 - events / at_risk).max(0.0);
                }
            }
            let (time, worst, best) =
                (run[run.len() / 2].time, ratio.powf(TAIL_DOUBT), ratio.powf(1.0 / TAIL_DOUBT));
            let until = runs.peek().map_or(self.horizon, |next| next[next.len() / 2].time.min(self.horizon));
            doubt.low += last.probability * (ratio - worst) * (until - time).max(0.0);
            doubt.high += last.probability * (best - ratio) * (until - time).max(0.0);
            if ratio < before {
                let band =
                    last.band.map(|band| Interval { low: band.low * worst, high: band.high * best, ..band });
                curve.steps.push(SurvivalStep {
                    time,
                    probability: last.probability * ratio,
                    band,
                    at_risk: 0.0,
                });
            }
        }
        doubt
    }
}
