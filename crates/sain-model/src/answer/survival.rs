//! A survival curve, and the incidence of each competing cause.
//!
//! A patient's hazard is the baseline's times `e^s`, where `s` is their log hazard of that cause in that period.

use sain_core::{
    Cohort, CurvePoint, Incidence, Interval, Prediction, Result, ScoreScale, SurvivalEstimate, SurvivalStep,
};
use sain_stats::{BaselineHazard, Patients, dot, quantile_of_sorted, softmax, steps_to_keep, z_score};
use serde::{Deserialize, Serialize};

use super::{Context, Explained, Reporter, Score, Shown, in_order_of_appearance, linearise};
use crate::likelihood::{Hazards, Periods, Response};

/// The change of a score by which a curve's slopes are measured.
const NUDGE: f64 = 1e-4;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Survival {
    /// Each competing cause, with its number in the fit. Empty if there is one kind of event.
    pub causes: Vec<(String, usize)>,
    pub follow_up: f64,
    pub horizon: f64,
    /// The time that an explanation is for, unless another is asked.
    pub explained_at: f64,
    /// By period, then term: what a unit of the term adds to the log hazard.
    pub loadings: Vec<Vec<f64>>,
    /// The number of steps up to the end of each period.
    pub period_ends: Vec<usize>,
    /// The baseline's steps: the times of events, and the patients who are followed until each.
    pub times: Vec<f64>,
    pub at_risk: Vec<f64>,
    /// By cause, then step: the cumulative hazard, and the variance of its log.
    pub baselines: Vec<Vec<[f64; 2]>>,
}

impl Survival {
    pub(super) fn prepare(
        cohort: &Cohort,
        times: &[f64],
        events: &[bool],
        horizon: Option<f64>,
    ) -> (Reporter, Response) {
        let numbers = cohort.causes().map(in_order_of_appearance).unwrap_or_default();
        let names = cohort.causes().iter().flat_map(|causes| causes.levels()).cloned().collect::<Vec<_>>();
        let cause = |row: usize| match cohort.causes() {
            Some(causes) => causes.code(row).map(|level| numbers[level]),
            None => events[row].then_some(0),
        };
        let mut event_times = Vec::from_iter(times.iter().zip(events).filter(|it| *it.1).map(|it| *it.0));
        event_times.sort_unstable_by(f64::total_cmp);
        let with_event =
            Patients::of(cohort).iter().filter(|rows| rows.iter().any(|&row| events[row])).count();
        let periods = Periods::new(&event_times, with_event);
        let follow_up = times.iter().copied().fold(0.0, f64::max);
        let (cause_count, median) = (names.len().max(1), quantile_of_sorted(&event_times, 0.5));
        let causes = (0..times.len()).map(cause).collect();
        let it = Self {
            causes: names.into_iter().zip(numbers).collect(),
            follow_up,
            horizon: horizon.unwrap_or(follow_up),
            explained_at: horizon.unwrap_or(median).min(follow_up),
            loadings: periods.loadings.clone(),
            period_ends: Vec::new(),
            times: Vec::new(),
            at_risk: Vec::new(),
            baselines: Vec::new(),
        };
        (
            Reporter::Survival(it),
            Response::Hazards(Hazards::new(times.to_vec(), causes, cause_count, periods)),
        )
    }

    /// Efron's baseline of each cause in each period.
    pub(super) fn calibrate(
        &mut self,
        cohort: &Cohort,
        hazards: &Hazards,
        weights: &[f64],
        scores: &[f32],
    ) -> Result<()> {
        let (times, rows, patients) = (&hazards.times, 0..hazards.times.len(), Patients::of(cohort));
        self.times =
            rows.clone().filter(|&row| hazards.causes[row].is_some()).map(|row| times[row]).collect();
        self.times.sort_unstable_by(f64::total_cmp);
        self.times.dedup();
        self.at_risk = self.times.iter().copied().map(patients.at_risk(times)).collect();
        let end = |period: usize| self.times.partition_point(|&time| hazards.periods.of(time) <= period);
        self.period_ends = (0..self.loadings.len()).map(end).collect();
        let shared = patients.shared_weights(Some(weights));
        for cause in 0..hazards.cause_count() {
            let mut events = vec![0.0; self.times.len()];
            for row in rows.clone().filter(|&row| hazards.causes[row] == Some(cause)) {
                events[self.times.partition_point(|&time| time < times[row])] += shared[row];
            }
            let (mut baseline, mut cumulative, mut variance) = (Vec::new(), 0.0, 0.0);
            for (period, &end) in self.period_ends.iter().enumerate() {
                let is_event = |row: usize| {
                    hazards.causes[row] == Some(cause) && hazards.periods.of(times[row]) == period
                };
                let scores = Vec::from_iter(
                    rows.clone().map(hazards.log_hazard(scores, cause, period)).map(f64::from),
                );
                let own = BaselineHazard::efron(
                    times,
                    &Vec::from_iter(rows.clone().map(is_event)),
                    Some(weights),
                    &scores,
                )?;
                let carried = cumulative;
                for (&time, &events) in self.times[..end].iter().zip(&events).skip(baseline.len()) {
                    let jump = carried + own.at(time) - cumulative;
                    if events > 0.0 {
                        (cumulative, variance) = (cumulative + jump, variance + jump * jump / events);
                    }
                    baseline.push([
                        cumulative,
                        if cumulative > 0.0 { variance / cumulative.powi(2) } else { 0.0 },
                    ]);
                }
            }
            self.baselines.push(baseline);
        }
        Ok(())
    }

    pub(super) fn is_sound(&self, outputs: usize) -> bool {
        let (steps, causes) = (self.times.len(), self.baselines.len());
        causes == self.causes.len().max(1)
            && self.causes.iter().all(|cause| cause.1 < causes)
            && self.at_risk.len() == steps
            && self.baselines.iter().all(|baseline| baseline.len() == steps)
            && self.period_ends.is_sorted()
            && self.period_ends.last() == Some(&steps)
            && self.loadings.len() == self.period_ends.len()
            && self.loadings.iter().all(|terms| terms.len() * causes == outputs)
    }

    /// A cause's baseline hazard, summed over the first `steps`.
    fn cumulative(&self, cause: usize, steps: usize) -> f64 {
        steps.checked_sub(1).map_or(0.0, |last| self.baselines[cause][last][0])
    }

    /// A cause's log hazard in each period.
    fn log_hazards(&self, scores: &[f64], cause: usize) -> impl Iterator<Item = f64> {
        let terms = Vec::from_iter(scores[cause..].iter().step_by(self.baselines.len()).copied());
        self.loadings.iter().map(move |loadings| dot(loadings, &terms))
    }

    /// A patient's cumulative hazard of a cause, after any step.
    fn hazard(&self, scores: &[f64], cause: usize) -> impl Fn(usize) -> f64 {
        let (mut periods, mut carried, mut before) = (Vec::new(), 0.0, 0.0);
        for (log_hazard, &end) in self.log_hazards(scores, cause).zip(&self.period_ends) {
            let (ratio, after) = (log_hazard.clamp(-100.0, 100.0).exp(), self.cumulative(cause, end));
            periods.push((carried, before, ratio));
            (carried, before) = (carried + (after - before) * ratio, after);
        }
        move |step| {
            let (carried, before, ratio) = periods[self.period_ends.partition_point(|&end| end <= step)];
            carried + (self.baselines[cause][step][0] - before) * ratio
        }
    }

    /// The cumulative hazard of any event after each of `steps`, and then `−ln(1 − incidence)` of each competing cause.
    fn paths(&self, scores: &[f64], steps: &[usize]) -> Vec<Vec<f64>> {
        let own = |cause: usize| Vec::from_iter(steps.iter().copied().map(self.hazard(scores, cause)));
        let hazards = Vec::from_iter((0..self.baselines.len()).map(own));
        let total = Vec::from_iter((0..steps.len()).map(|at| hazards.iter().map(|own| own[at]).sum::<f64>()));
        let mut paths = Vec::new();
        for own in self.causes.iter().map(|cause| &hazards[cause.1]) {
            // Each fall of survival is divided among the causes as their hazards are.
            let (mut incidence, mut before) = (0.0, (0.0_f64, 0.0));
            let next = |(&total, &own): (&f64, &f64)| {
                if total > before.0 {
                    let fall = (-before.0).exp() * -(before.0 - total).exp_m1();
                    incidence = f64::min(
                        incidence + fall * (own - before.1) / (total - before.0),
                        1.0 - f64::EPSILON,
                    );
                }
                before = (total, own);
                -(-incidence).ln_1p()
            };
            paths.push(total.iter().zip(own).map(next).collect());
        }
        paths.insert(0, total);
        paths
    }

    pub(super) fn report(&self, scores: &[Score], context: &Context) -> (Prediction, Option<Explained>) {
        if self.times.is_empty() {
            return (
                Prediction::abstain("no record had the event, so there is no estimate of when it comes"),
                None,
            );
        }
        let (curve, time) = (self.curve(scores, context.level), self.time(context.time));
        let incidence = |cause: &&(String, usize)| {
            curve.incidence_at(&cause.0, time.max(self.times[0])).map_or(0.0, |it| it.probability)
        };
        let likeliest = self.causes.iter().max_by(|a, b| incidence(a).total_cmp(&incidence(b)));
        let (base, score, slopes) =
            linearise(scores, |scores| self.log_ratio(scores, likeliest.map_or(0, |it| it.1), time));
        let (scale, class) = (ScoreScale::LogHazard, likeliest.map(|cause| cause.0.clone()));
        (
            curve.into(),
            Some(Explained { scale, class, time: Some(time), base, score, slopes, by_neighbour: Vec::new() }),
        )
    }

    fn time(&self, asked: Option<f64>) -> f64 {
        asked.unwrap_or(self.explained_at).min(self.follow_up)
    }

    /// The log of a cause's cumulative hazard by `time` over the baseline's, and its slope in each output.
    fn log_ratio(&self, scores: &[f64], cause: usize, time: f64) -> (f64, Vec<f64>) {
        let steps = self.times.partition_point(|&step| step <= time);
        let (mut weights, mut before, whole) = (Vec::new(), 0.0, self.cumulative(cause, steps));
        for (period, (log_hazard, &end)) in self.log_hazards(scores, cause).zip(&self.period_ends).enumerate()
        {
            let after = self.cumulative(cause, end.min(steps));
            // Before the first event, it is the first period's ratio.
            let share = if whole > 0.0 { (after - before) / whole } else { f64::from(period == 0) };
            weights.push(share.ln() + log_hazard);
            before = after;
        }
        let (ratio, mut slopes) = (softmax(&mut weights), vec![0.0; scores.len()]);
        for (weight, loadings) in weights.iter().zip(&self.loadings) {
            let terms = slopes[cause..].iter_mut().step_by(self.baselines.len());
            terms.zip(loadings).for_each(|(slope, loading)| *slope += weight * loading);
        }
        (ratio, slopes)
    }

    fn curve(&self, scores: &[Score], level: f64) -> SurvivalEstimate {
        let totals = Vec::from_iter(scores.iter().map(|score| score.total));
        let hazards = Vec::from_iter((0..self.baselines.len()).map(|cause| self.hazard(&totals, cause)));
        let steps =
            steps_to_keep(self.times.len(), |step| (-hazards.iter().map(|own| own(step)).sum::<f64>()).exp());

        // The delta method, on the log of each path. A cause's baseline errs as its constant term does.
        let paths = self.paths(&totals, &steps);
        let mut variances = vec![vec![0.0; steps.len()]; paths.len()];
        for (output, score) in scores.iter().enumerate() {
            let (mut nudged, own) = (totals.clone(), score.deviations.jackknife() + score.variance);
            nudged[output] += NUDGE;
            for ((variances, path), moved) in
                variances.iter_mut().zip(&paths).zip(self.paths(&nudged, &steps))
            {
                for (at, &step) in steps.iter().enumerate().filter(|it| path[it.0] > 0.0) {
                    let baseline = self.baselines.get(output).map_or(0.0, |baseline| baseline[step][1]);
                    variances[at] += ((moved[at] / path[at]).ln() / NUDGE).powi(2) * (own + baseline);
                }
            }
        }
        let mut curves =
            paths.iter().zip(&variances).map(|(path, variances)| falling_curve(path, variances, level));

        let step = |(&step, point): (&usize, CurvePoint)| SurvivalStep {
            time: self.times[step],
            probability: point.probability,
            band: point.band,
            at_risk: self.at_risk[step],
        };
        let survival = steps.iter().zip(curves.next().unwrap_or_default()).map(step).collect();
        let mut curve = SurvivalEstimate::new(survival, self.follow_up).restricted_to(self.horizon);
        let rising = |it: &CurvePoint| CurvePoint {
            probability: 1.0 - it.probability,
            band: it.band.map(|band| band.map(|end| 1.0 - end)),
        };
        for (cause, points) in self.causes.iter().zip(curves) {
            curve
                .incidence
                .push(Incidence { cause: cause.0.clone(), points: points.iter().map(rising).collect() });
        }
        let area = |edge: fn(Interval) -> f64| {
            let along = |step: &SurvivalStep| SurvivalStep {
                probability: step.band.map_or(step.probability, edge),
                ..*step
            };
            SurvivalEstimate::new(curve.steps.iter().map(along).collect(), curve.horizon).expected_time()
        };
        curve.interval = Some(Interval::new(area(|band| band.low), area(|band| band.high), level))
            .filter(|it| it.low < it.high);
        curve
    }

    pub(super) fn shown(&self, base: &[f64], time: Option<f64>) -> Shown {
        let time = self.time(time);
        let shown = |name: Option<&String>, cause: usize| {
            (
                name.cloned(),
                self.log_ratio(base, cause, time)
                    .1
                    .into_iter()
                    .enumerate()
                    .filter(|it| it.1 != 0.0)
                    .collect(),
            )
        };
        let scores = match &self.causes[..] {
            [] => vec![shown(None, 0)],
            causes => causes.iter().map(|(name, cause)| shown(Some(name), *cause)).collect(),
        };
        Shown { scale: ScoreScale::LogHazard, time: Some(time), scores }
    }
}

/// `e^−x` along a rising path, with a band that never rises, from the variances of `ln x`.
fn falling_curve(path: &[f64], variances: &[f64], level: f64) -> Vec<CurvePoint> {
    let (z, mut band) = (z_score(level), Interval::new(1.0, 1.0, level));
    let point = |(&hazard, variance): (&f64, &f64)| {
        let spread = (z * variance.sqrt()).exp();
        band = Interval::new(
            band.low.min((-hazard * spread).exp()),
            band.high.min((-hazard / spread).exp()),
            level,
        );
        CurvePoint { probability: (-hazard).exp(), band: (band.low < band.high).then_some(band) }
    };
    path.iter().zip(variances).map(point).collect()
}
