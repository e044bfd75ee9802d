use sain_core::{Error, Interval, Result, SurvivalEstimate, SurvivalStep};
use serde::{Deserialize, Serialize};

use crate::check::{check_finite, check_length, row_weights};
use crate::{check_level, normal_quantile, rising_order};

/// What happened at one distinct time, in weights.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RiskStep {
    /// The time.
    pub time: f64,
    /// The records still followed just before it.
    pub at_risk: f64,
    /// Those that had the event then.
    pub events: f64,
    /// Those that were censored then.
    pub censored: f64,
}

pub(crate) fn check_follow_up(times: &[f64], events: &[bool], weights: Option<&[f64]>) -> Result<Vec<f64>> {
    check_length("events", events.len(), times.len())?;
    check_finite("times", times)?;
    row_weights(weights, times.len())
}

/// The numbers at risk, events and censorings at each distinct time, in rising order.
///
/// ```
/// let table = sain_stats::risk_table(&[5.0, 2.0, 5.0], &[true, true, false], None)?;
/// assert_eq!((table[1].at_risk, table[1].events, table[1].censored), (2.0, 1.0, 1.0));
/// # Ok::<(), sain_core::Error>(())
/// ```
pub fn risk_table(times: &[f64], events: &[bool], weights: Option<&[f64]>) -> Result<Vec<RiskStep>> {
    let weights = check_follow_up(times, events, weights)?;
    let (mut table, mut at_risk) = (Vec::new(), 0.0);
    // Summing from the last time makes a final event leave exactly nobody.
    for tied in rising_order(times).chunk_by(|&a, &b| times[a] == times[b]).rev() {
        let total = |event| {
            tied.iter().filter(|&&row| events[row] == event).fold(0.0, |sum, &row| sum + weights[row])
        };
        let (events, censored) = (total(true), total(false));
        at_risk += events + censored;
        if events + censored > 0.0 {
            table.push(RiskStep { time: times[tied[0]], at_risk, events, censored });
        }
    }
    table.reverse();
    Ok(table)
}

/// The Kaplan-Meier curve, with Greenwood's log-log bands and an interval for the mean restricted
/// to `horizon`. The bands take weights as counts, so scale votes to their effective size first.
///
/// ```
/// let curve = sain_stats::kaplan_meier(&[1.0, 2.0, 3.0, 4.0], &[true, false, true, false], None, 4.0, 0.95)?;
/// assert_eq!((curve.beyond(1.0), curve.beyond(3.0), curve.expected_time()), (0.75, 0.375, 2.875));
/// # Ok::<(), sain_core::Error>(())
/// ```
pub fn kaplan_meier(
    times: &[f64],
    events: &[bool],
    weights: Option<&[f64]>,
    horizon: f64,
    level: f64,
) -> Result<SurvivalEstimate> {
    check_level(level)?;
    if !(horizon.is_finite() && horizon >= 0.0) {
        return Err(Error::parameter("the horizon", horizon, "finite and at least 0"));
    }
    let z = normal_quantile(0.5 + level / 2.0);
    let (mut probability, mut greenwood) = (1.0, 0.0);
    let (mut steps, mut terms) = (Vec::new(), Vec::new());
    for RiskStep { time, at_risk, events, .. } in risk_table(times, events, weights)? {
        if events > 0.0 {
            let left = at_risk - events;
            let term = if left > 0.0 { events / (at_risk * left) } else { 0.0 };
            (probability, greenwood) = (probability * (left / at_risk), greenwood + term);
            steps.push(SurvivalStep {
                time,
                probability,
                band: log_log_band(probability, greenwood, z),
                at_risk,
            });
            terms.push(term);
        }
    }
    let (mut area_after, mut until, mut variance) = (0.0, horizon, 0.0);
    for (step, term) in steps.iter().zip(terms).rev().filter(|(step, _)| step.time < horizon) {
        area_after += step.probability * (until - step.time);
        (until, variance) = (step.time, variance + area_after * area_after * term);
    }
    let mut curve = SurvivalEstimate::new(steps, horizon);
    let (mean, reach) = (curve.expected_time(), z * f64::sqrt(variance));
    // With no event before the horizon the formula gives 0, which is no measure of certainty.
    curve.interval = (variance > 0.0).then(|| Interval {
        low: (mean - reach).max(0.0),
        high: (mean + reach).min(horizon.max(mean)),
        level,
    });
    Ok(curve)
}

/// The transformation has no value where the curve is at 0 or 1.
fn log_log_band(probability: f64, greenwood: f64, z: f64) -> Option<Interval> {
    let power = (z * greenwood.sqrt() / -probability.ln()).exp();
    (probability > 0.0 && probability < 1.0).then(|| Interval {
        low: probability.powf(power),
        high: probability.powf(1.0 / power),
        level: Interval::DEFAULT_LEVEL,
    })
}

/// A cumulative hazard, which rises at each time with an event.
///
/// ```
/// let hazard = sain_stats::BaselineHazard::nelson_aalen(&[1.0, 2.0], &[true, true], None)?;
/// assert_eq!((hazard.at(0.5), hazard.at(1.0), hazard.at(9.0)), (0.0, 0.5, 1.5));
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BaselineHazard {
    times: Vec<f64>,
    cumulative: Vec<f64>,
    at_risk: Vec<f64>,
}

impl BaselineHazard {
    /// The Nelson-Aalen estimate, which takes all rows to share one hazard.
    pub fn nelson_aalen(times: &[f64], events: &[bool], weights: Option<&[f64]>) -> Result<Self> {
        Self::breslow(times, events, weights, &vec![0.0; times.len()])
    }

    /// Breslow's estimate of the hazard at a score of 0, given each row's log hazard.
    pub fn breslow(times: &[f64], events: &[bool], weights: Option<&[f64]>, scores: &[f64]) -> Result<Self> {
        Self::estimate(times, events, weights, scores, |_| 1)
    }

    /// Efron's estimate, in which events at one time come one after another. Without ties it is
    /// Breslow's, whose curves lie too high where follow-up is counted in years or visits.
    pub fn efron(times: &[f64], events: &[bool], weights: Option<&[f64]>, scores: &[f64]) -> Result<Self> {
        let rows = risk_table(times, events, None)?;
        let tied = |time: f64| rows[rows.partition_point(|step| step.time < time)].events as u32;
        Self::estimate(times, events, weights, scores, tied)
    }

    /// The events at each time leave the risk set in `turns(time)` equal parts.
    fn estimate(
        times: &[f64],
        events: &[bool],
        weights: Option<&[f64]>,
        scores: &[f64],
        turns: impl Fn(f64) -> u32,
    ) -> Result<Self> {
        let weights = check_follow_up(times, events, weights)?;
        check_length("scores", scores.len(), times.len())?;
        check_finite("scores", scores)?;
        let risks: Vec<f64> =
            weights.iter().zip(scores).map(|(w, &score)| w * relative_hazard(score)).collect();
        let (counted, exposed) =
            (risk_table(times, events, Some(&weights))?, risk_table(times, events, Some(&risks))?);
        let (mut hazard, mut sum) = (Self::default(), 0.0);
        for (step, exposure) in counted.iter().zip(exposed).filter(|(step, _)| step.events > 0.0) {
            let count = turns(step.time);
            let left = |turn| f64::from(count) * exposure.at_risk - f64::from(turn) * exposure.events;
            sum += (0..count).map(|turn| step.events / left(turn)).sum::<f64>();
            hazard.times.push(step.time);
            hazard.cumulative.push(sum);
            hazard.at_risk.push(step.at_risk);
        }
        Ok(hazard)
    }

    /// The same hazard at no more than `most` of its times, evenly spread and the last among them.
    pub fn thinned(&self, most: usize) -> Self {
        let stride = self.times.len().div_ceil(most.max(1)).max(1);
        let kept = |all: &[f64]| all.rchunks(stride).rev().filter_map(<[_]>::last).copied().collect();
        Self { times: kept(&self.times), cumulative: kept(&self.cumulative), at_risk: kept(&self.at_risk) }
    }

    /// The times of the events, in rising order.
    pub fn times(&self) -> &[f64] {
        &self.times
    }

    /// The cumulative hazard at each of [`Self::times`].
    pub fn cumulative(&self) -> &[f64] {
        &self.cumulative
    }

    /// The cumulative hazard up to and including `time`.
    pub fn at(&self, time: f64) -> f64 {
        self.cumulative[..self.times.partition_point(|&event| event <= time)].last().copied().unwrap_or(0.0)
    }

    /// The curve `exp(−H(t) · e^score)` of a patient with this log hazard.
    pub fn curve(&self, score: f64, horizon: f64) -> SurvivalEstimate {
        let relative = relative_hazard(score);
        let step = |at: usize| SurvivalStep {
            time: self.times[at],
            probability: (-self.cumulative[at] * relative).exp(),
            band: None,
            at_risk: self.at_risk[at],
        };
        SurvivalEstimate::new((0..self.times.len()).map(step).collect(), horizon)
    }
}

/// Bounded, so that sums and products of hazards stay finite and above 0.
fn relative_hazard(score: f64) -> f64 {
    score.clamp(-300.0, 300.0).exp()
}
