//! The curves that a set of follow-up times shows by itself, with no model.

use sain_core::{
    Cohort, CurvePoint, Error, Incidence, Interval, Labels, Outcome, Result, SurvivalEstimate, SurvivalStep,
};
use serde::{Deserialize, Serialize};

use crate::check::{check_finite, check_length, row_weights};
use crate::{Patients, check_level, rising_order, wilson, z_score};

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

/// The Kaplan-Meier curve, with Greenwood's log-log bands, and Wilson's where it has reached 0.
///
/// The mean is restricted to `horizon`, or to the last time if that is earlier. The bands take weights
/// as counts, so scale votes to their effective size first.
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
    if horizon.is_nan() || horizon < 0.0 {
        return Err(Error::parameter("the horizon", horizon, "at least 0"));
    }
    let table = risk_table(times, events, weights)?;
    let (z, mut probability, mut greenwood) = (z_score(level), 1.0, 0.0);
    let (mut steps, mut terms) = (Vec::new(), Vec::new());
    for step in table.iter().filter(|step| step.events > 0.0) {
        let trials = step.at_risk / probability;
        probability *= (step.at_risk - step.events) / step.at_risk;
        greenwood += step.greenwood();
        let band = log_log_band(probability, probability * greenwood.sqrt() * z, level)
            .unwrap_or_else(|| wilson(probability * trials, trials, level));
        steps.push(SurvivalStep { time: step.time, probability, band: Some(band), at_risk: step.at_risk });
        terms.push(step.greenwood());
    }
    let follow_up = table.last().map_or(0.0, |step| step.time);
    let mut curve = SurvivalEstimate::new(steps, follow_up).restricted_to(horizon);

    let (mut area_after, mut until, mut variance) = (0.0, curve.horizon, 0.0);
    for (step, term) in curve.steps.iter().zip(terms).rev().filter(|(step, _)| step.time < curve.horizon) {
        area_after += step.probability * (until - step.time);
        (until, variance) = (step.time, variance + area_after * area_after * term);
    }
    // With no event before the horizon the formula gives 0, which is no measure of certainty.
    if variance > 0.0 {
        let (mean, margin) = (curve.expected_time(), z * f64::sqrt(variance));
        let high = (mean + margin).min(curve.horizon.max(mean));
        curve.interval = Some(Interval::new((mean - margin).max(0.0), high, level));
    }
    Ok(curve)
}

impl RiskStep {
    /// What this time adds to Greenwood's variance of the log of survival.
    fn greenwood(&self) -> f64 {
        let left = self.at_risk - self.events;
        if left > 0.0 { self.events / (self.at_risk * left) } else { 0.0 }
    }
}

/// The band `probability ± margin`, formed on the log-log scale so that it stays within 0 and 1.
/// That scale has no place for 0 and 1 themselves, and a margin of 0 gives no band.
///
/// ```
/// assert_eq!(sain_stats::log_log_band(0.9, 0.1, 0.95).unwrap().to_string(), "0.739 to 0.964");
/// ```
pub fn log_log_band(probability: f64, margin: f64, level: f64) -> Option<Interval> {
    let power = (margin / (probability * -probability.ln())).exp();
    (probability > 0.0 && probability < 1.0 && margin > 0.0)
        .then(|| Interval::new(probability.powf(power), probability.powf(power.recip()), level))
}

/// The Aalen-Johansen estimate: the [`kaplan_meier`] curve of the first event, with the incidence of each
/// level of `causes`. A censored row has no cause. The bands are by the delta method, on the log-log scale.
///
/// ```
/// let causes = sain_core::Labels::new([Some("relapse"), None, Some("death"), Some("relapse")]);
/// let curve = sain_stats::aalen_johansen(&[1.0, 2.0, 3.0, 4.0], &causes, None, 4.0, 0.95)?;
/// assert_eq!(curve.incidence_at("death", 3.0).map(|point| point.probability), Some(0.375));
/// # Ok::<(), sain_core::Error>(())
/// ```
pub fn aalen_johansen(
    times: &[f64],
    causes: &Labels,
    weights: Option<&[f64]>,
    horizon: f64,
    level: f64,
) -> Result<SurvivalEstimate> {
    let events = Vec::from_iter((0..causes.len()).map(|row| causes.code(row).is_some()));
    let mut curve = kaplan_meier(times, &events, weights, horizon, level)?;
    let (any_cause, z) = (risk_table(times, &events, weights)?, z_score(level));
    for (code, cause) in causes.levels().iter().enumerate() {
        let is_own = Vec::from_iter((0..causes.len()).map(|row| causes.code(row) == Some(code)));
        let own_cause = risk_table(times, &is_own, weights)?;
        let (mut points, mut survival, mut incidence) = (Vec::new(), 1.0, 0.0);
        // The variance is a quadratic in the incidence so far, and these are its coefficients.
        let (mut constant, mut linear, mut square) = (0.0, 0.0, 0.0);
        for (any, own) in any_cause.iter().zip(own_cause).filter(|(any, _)| any.events > 0.0) {
            let (rise, trials) = (survival * own.events / any.at_risk, any.at_risk / survival);
            incidence = f64::min(incidence + rise, 1.0);
            let shared = rise / any.at_risk;
            constant += shared * (survival - rise) + incidence * (incidence * any.greenwood() + 2.0 * shared);
            linear -= 2.0 * (incidence * any.greenwood() + shared);
            square += any.greenwood();
            survival *= (any.at_risk - any.events) / any.at_risk;
            let variance = (square * incidence + linear) * incidence + constant;
            let band = log_log_band(1.0 - incidence, z * variance.sqrt(), level)
                .filter(|_| variance > 1e-14)
                .map_or_else(|| wilson(incidence * trials, trials, level), |band| band.map(|it| 1.0 - it));
            points.push(CurvePoint { probability: incidence, band: Some(band) });
        }
        curve.incidence.push(Incidence { cause: cause.clone(), points });
    }
    Ok(curve)
}

/// A cohort's own curve: [`aalen_johansen`] where causes compete, else [`kaplan_meier`].
/// The rows of one patient count as one between them.
///
/// ```
/// use sain_core::{Column, Table, Target};
/// let table = Table::new([Column::numeric("days", [5.0, 5.0, 9.0]), Column::numeric("died", [1.0, 1.0, 0.0])])?;
/// let cohort = table.cohort(&Target::survival("days", "died"))?.with_groups(vec![0, 0, 1])?;
/// let curve = sain_stats::observed_curve(&cohort, f64::INFINITY, 0.95)?;
/// assert_eq!((curve.beyond(5.0), curve.steps[0].at_risk), (0.5, 2.0));
/// # Ok::<(), sain_core::Error>(())
/// ```
pub fn observed_curve(cohort: &Cohort, horizon: f64, level: f64) -> Result<SurvivalEstimate> {
    let Outcome::Survival { times, events } = cohort.outcome() else {
        return Err(Error::unsupported("a survival curve", cohort.outcome().task()));
    };
    let patients = Patients::of(cohort);
    let weights = patients.shared_weights(cohort.weights());
    let mut curve = match cohort.causes() {
        Some(causes) => aalen_johansen(times, causes, Some(&weights), horizon, level)?,
        None => kaplan_meier(times, events, Some(&weights), horizon, level)?,
    };
    if cohort.groups().is_some() {
        let at_risk = patients.at_risk(times);
        curve.steps.iter_mut().for_each(|step| step.at_risk = at_risk(step.time));
    }
    Ok(curve)
}
