//! From each cause's Cox fit to one patient's survival and incidence curves, with bands.
//!
//! Survival is `exp(−Σ hazards)`, and each of its drops goes to the causes in proportion to their hazards,
//! so the curves sum to 1. The bands are by the delta method. A hazard errs in two independent ways:
//! by the chance in the events behind its baseline, and by the error of the slopes (Tsiatis 1981).

use ndarray::{Array1, Array2, ArrayView2, aview1};
use sain_core::{CurvePoint, Incidence, Interval, SurvivalEstimate, SurvivalStep, evenly};
use sain_stats::{Cholesky, Linear, PartialLikelihood, dot, log_log_band, steps_to_keep, z_score};
use serde::{Deserialize, Serialize};

/// The slopes' effect on the baseline changes slowly, so it is kept at this many times and interpolated.
const MOST_KNOTS: usize = 64;

/// The hazard of one cause, or of the only event.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Hazard {
    pub(super) cause: Option<String>,
    pub(super) line: Linear,
    /// The baseline's cumulative hazard at each of the model's times.
    pub(super) cumulative: Vec<f64>,
    pub(super) error: Option<HazardError>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct HazardError {
    /// The baseline's variance at each of the model's times, were the slopes exact.
    variances: Vec<f64>,
    /// A root of the slopes' covariance. Times it, a derivative by the slopes has its error as its length.
    root: Array2<f64>,
    /// Values of the baseline from 0 upwards, each with its derivative by the slopes, times the root.
    knots: Vec<(f64, Vec<f64>)>,
}

impl HazardError {
    pub(super) fn new(
        likelihood: &PartialLikelihood,
        matrix: ArrayView2<f64>,
        covariance: ArrayView2<f64>,
        variances: Vec<f64>,
    ) -> Option<Self> {
        let (root, baseline) = (Cholesky::new(covariance).ok()?.upper(), likelihood.baseline());
        let last = baseline.times().len().checked_sub(1)?;
        let kept = Vec::from_iter(evenly(last, MOST_KNOTS).chain([last]));
        let mut derivatives = Array2::zeros((kept.len(), matrix.ncols()));
        for (column, mut by_knot) in matrix.columns().into_iter().zip(derivatives.columns_mut()) {
            let all = likelihood.baseline_derivative(&column.to_vec());
            by_knot.assign(&Array1::from_iter(kept.iter().map(|&at| all[at])));
        }
        let mut knots = vec![(0.0, vec![0.0; matrix.ncols()])];
        for (&at, derivative) in kept.iter().zip(derivatives.outer_iter()) {
            knots.push((baseline.cumulative()[at], root.dot(&derivative).to_vec()));
        }
        Some(Self { variances, root, knots })
    }
}

impl Hazard {
    pub(super) fn has_shape(&self, times: usize, width: usize) -> bool {
        let suits = |HazardError { variances, root, knots }: &HazardError| {
            variances.len() == times
                && root.dim() == (width, width)
                && knots.len() >= 2
                && knots.iter().all(|(_, derivative)| derivative.len() == width)
        };
        self.cumulative.len() == times && self.line.slopes.len() == width && self.error.iter().all(suits)
    }
}

/// One patient's cumulative hazard of one cause at one time, with its errors.
#[derive(Clone)]
struct Reading {
    hazard: f64,
    /// The variance that the baseline's events leave.
    variance: f64,
    /// The derivative by the slopes, times the root of their covariance.
    derivative: Vec<f64>,
}

/// A [`Hazard`] as it applies to one patient.
struct Personal<'a> {
    hazard: &'a Hazard,
    ratio: f64,
    /// The patient's row, times the root.
    row: Vec<f64>,
}

impl<'a> Personal<'a> {
    fn new(hazard: &'a Hazard, row: &[f64]) -> Self {
        let rooted = hazard.error.as_ref().map(|error| error.root.dot(&aview1(row)).to_vec());
        Self {
            hazard,
            ratio: hazard.line.score(row).clamp(-300.0, 300.0).exp(),
            row: rooted.unwrap_or_default(),
        }
    }

    fn read(&self, step: usize) -> Reading {
        let baseline = self.hazard.cumulative[step];
        let mut reading = Reading { hazard: self.ratio * baseline, variance: 0.0, derivative: Vec::new() };
        if let Some(HazardError { variances, knots, .. }) = &self.hazard.error {
            let after = knots.partition_point(|knot| knot.0 < baseline).clamp(1, knots.len() - 1);
            let ((from, first), (to, second)) = (&knots[after - 1], &knots[after]);
            let share = if to > from { (baseline - from) / (to - from) } else { 0.0 };
            let derivative =
                |((x, a), b): ((&f64, &f64), &f64)| self.ratio * (baseline * x + a + share * (b - a));
            reading.derivative = self.row.iter().zip(first).zip(second).map(derivative).collect();
            reading.variance = self.ratio * self.ratio * variances[step];
        }
        reading
    }
}

/// The error that one cause's hazard brings to one cause's incidence.
///
/// A rise of the hazard at an earlier step moves the incidence `F` of now by `c − F` times that rise,
/// where `c` was known at that step. So running sums over `c` give the variance for any later `F`.
#[derive(Clone, Default)]
struct Influence {
    /// `Σ c` and `Σ c²`, each times the rise of the variance.
    sums: [f64; 2],
    /// `Σ c` times the rise of the derivative.
    derivative: Vec<f64>,
}

impl Influence {
    /// Takes in one step, and gives the variance after it.
    fn add(&mut self, c: f64, incidence: f64, before: &Reading, now: &Reading) -> f64 {
        let rise = now.variance - before.variance;
        self.sums = [self.sums[0] + c * rise, self.sums[1] + c * c * rise];
        self.derivative.resize(now.derivative.len(), 0.0);
        let mut variance = self.sums[1] + incidence * (incidence * now.variance - 2.0 * self.sums[0]);
        for ((sum, before), now) in self.derivative.iter_mut().zip(&before.derivative).zip(&now.derivative) {
            *sum += c * (now - before);
            variance += (*sum - incidence * now).powi(2);
        }
        variance
    }
}

/// Every cause's hazard, on the times of all their events.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Hazards {
    pub(super) causes: Vec<Hazard>,
    pub(super) times: Vec<f64>,
    /// The patients at risk just before each time.
    pub(super) at_risk: Vec<f64>,
    pub(super) follow_up: f64,
    pub(super) horizon: f64,
    pub(super) level: f64,
}

impl Hazards {
    pub(super) fn has_bands(&self) -> bool {
        self.causes.iter().all(|hazard| hazard.error.is_some())
    }

    /// The curves of the patient whose row of the matrix this is.
    pub(super) fn curve(&self, row: &[f64]) -> SurvivalEstimate {
        let causes = Vec::from_iter(self.causes.iter().map(|hazard| Personal::new(hazard, row)));
        let total = |step: usize| causes.iter().map(|it| it.ratio * it.hazard.cumulative[step]).sum::<f64>();
        let kept = steps_to_keep(self.times.len(), |step| (-total(step)).exp());
        let readings =
            Vec::from_iter(kept.iter().map(|&step| Vec::from_iter(causes.iter().map(|it| it.read(step)))));

        let (z, mut steps) = (z_score(self.level), Vec::new());
        for (&step, readings) in kept.iter().zip(&readings) {
            let variance: f64 =
                readings.iter().map(|it| it.variance + dot(&it.derivative, &it.derivative)).sum();
            let (hazard, factor) = (total(step), (z * variance.sqrt() / total(step)).exp());
            let band = (self.has_bands() && factor > 1.0)
                .then(|| Interval::new((-hazard * factor).exp(), (-hazard / factor).exp(), self.level));
            let (time, at_risk) = (self.times[step], self.at_risk[step]);
            steps.push(SurvivalStep { time, probability: (-hazard).exp(), band, at_risk });
        }
        let mut curve = SurvivalEstimate::new(steps, self.follow_up).restricted_to(self.horizon);
        curve.interval = area_between_bands(&curve);
        for (own, hazard) in self.causes.iter().enumerate() {
            let incidence = |cause| Incidence { cause, points: self.incidence(own, &curve.steps, &readings) };
            curve.incidence.extend(hazard.cause.clone().map(incidence));
        }
        curve
    }

    /// One cause's incidence at each step, given every cause's readings there.
    fn incidence(&self, own: usize, steps: &[SurvivalStep], readings: &[Vec<Reading>]) -> Vec<CurvePoint> {
        let width = self.causes[own].line.slopes.len();
        let start =
            vec![Reading { hazard: 0.0, variance: 0.0, derivative: vec![0.0; width] }; self.causes.len()];
        let (mut influences, z) = (vec![Influence::default(); self.causes.len()], z_score(self.level));
        let (mut points, mut before, mut survival, mut incidence) = (Vec::new(), &start, 1.0, 0.0);
        for (step, now) in steps.iter().zip(readings) {
            let rise = |cause: usize| now[cause].hazard - before[cause].hazard;
            let total = (0..now.len()).map(rise).sum::<f64>().max(f64::MIN_POSITIVE);
            let (share, drop) = (rise(own) / total, survival - step.probability);
            (incidence, survival) = (f64::min(incidence + share * drop, 1.0), step.probability);
            let mut variance = 0.0;
            for (cause, influence) in influences.iter_mut().enumerate() {
                let c = incidence + survival * share + (f64::from(cause == own) - share) * drop / total;
                variance += influence.add(c, incidence, &before[cause], &now[cause]);
            }
            let band =
                log_log_band(1.0 - incidence, z * variance.sqrt(), self.level).filter(|_| self.has_bands());
            points
                .push(CurvePoint { probability: incidence, band: band.map(|band| band.map(|it| 1.0 - it)) });
            before = now;
        }
        points
    }
}

/// An interval for the restricted mean: the areas under the band's two edges.
fn area_between_bands(curve: &SurvivalEstimate) -> Option<Interval> {
    let level = curve.steps.first()?.band?.level;
    let area = |edge: fn(Interval) -> f64| {
        let along = |step: &SurvivalStep| SurvivalStep {
            probability: step.band.map_or(step.probability, edge),
            ..*step
        };
        SurvivalEstimate::new(curve.steps.iter().map(along).collect(), curve.horizon).expected_time()
    };
    Some(Interval::new(area(|band| band.low), area(|band| band.high), level)).filter(|it| it.high > it.low)
}
