//! Whether probabilities can be taken at face value.

use sain_core::ndarray::{Axis, aview1};
use sain_stats::{Logistic, dot, logit, sigmoid};

use super::Gauge;
use super::binary::Binary;
use crate::Measure;

/// Probabilities of 0 and 1 have no log-odds, so they are taken as this far inside.
const LEAST_PROBABILITY: f64 = 1e-6;
/// The smooth calibration curve is LOWESS with its usual span, and a local line for each of at most this many bins.
const SPAN: f64 = 2.0 / 3.0;
const MOST_LINES: usize = 100;

/// The slope and ICI compare cases with each other, so they need `is_ranked`.
pub(super) fn gauges(binary: &Binary, weights: &[f64], is_ranked: bool) -> Vec<Gauge> {
    let clamped = binary.probabilities.iter().map(|p| p.clamp(LEAST_PROBABILITY, 1.0 - LEAST_PROBABILITY));
    let (log_odds, weights) = (Vec::from_iter(clamped.map(logit)), binary.weighted(weights));
    let mut gauges = vec![observed_over_expected(binary)];
    let has = |outcome: bool| {
        binary.outcomes.iter().zip(&weights).any(|(&it, &weight)| it == outcome && weight > 0.0)
    };
    if has(true) && has(false) {
        gauges.extend(intercept(binary, &log_odds, &weights));
        if is_ranked {
            gauges.extend(slope(binary, &log_odds, &weights));
            gauges.push(ici(binary, &weights));
        }
    }
    gauges
}

fn observed_over_expected(binary: &Binary) -> Gauge {
    let (probabilities, factors) = (binary.probabilities.clone(), binary.factors.clone());
    let events = binary.weighted(&Vec::from_iter(binary.outcomes.iter().map(|&outcome| f64::from(outcome))));
    Box::new(move |weights| {
        let observed = dot(&events, weights) / dot(&factors, weights);
        let expected = dot(&probabilities, weights) / weights.iter().sum::<f64>();
        vec![(Measure::ObservedExpected, observed / expected)]
    })
}

/// Each case's part of the log-likelihood's slope and curvature, at these log-odds.
fn derivatives(binary: &Binary, log_odds: impl Iterator<Item = f64>) -> (Vec<f64>, Vec<f64>) {
    let cases = log_odds.map(sigmoid).zip(&binary.outcomes).zip(&binary.factors);
    cases.map(|((p, &outcome), factor)| (factor * (f64::from(outcome) - p), factor * p * (1.0 - p))).unzip()
}

fn fit(binary: &Binary, logistic: Logistic, x: &[f64], weights: &[f64]) -> Option<sain_stats::Linear> {
    let outcomes: Vec<usize> = binary.outcomes.iter().map(|&outcome| outcome.into()).collect();
    logistic.fit(aview1(x).insert_axis(Axis(1)), &outcomes, 2, Some(weights)).ok()?.lines.pop()
}

/// The intercept and the slope are fitted once. A resample takes one Newton step from there, which has
/// the same spread as a refit to first order and needs no exponentials.
fn intercept(binary: &Binary, log_odds: &[f64], weights: &[f64]) -> Option<Gauge> {
    let intercept =
        fit(binary, Logistic::new().offsets(log_odds), &vec![0.0; log_odds.len()], weights)?.intercept;
    let (errors, curvatures) = derivatives(binary, log_odds.iter().map(|x| x + intercept));
    Some(Box::new(move |weights| {
        vec![(Measure::CalibrationIntercept, intercept + dot(&errors, weights) / dot(&curvatures, weights))]
    }))
}

fn slope(binary: &Binary, log_odds: &[f64], weights: &[f64]) -> Option<Gauge> {
    log_odds.iter().find(|&&x| (x - log_odds[0]).abs() > 1e-9)?;
    // Probabilities that separate the outcomes have no finite slope.
    let line = fit(binary, Logistic::new().penalty(0.0), log_odds, weights)?;
    let (errors, curvatures) = derivatives(binary, log_odds.iter().map(|&x| line.score(&[x])));
    let times_x = |terms: &[f64]| Vec::from_iter(terms.iter().zip(log_odds).map(|(term, x)| term * x));
    let terms = [times_x(&errors), errors, times_x(&times_x(&curvatures)), times_x(&curvatures), curvatures];
    Some(Box::new(move |weights| {
        let [g1, g0, h11, h01, h00] = terms.each_ref().map(|terms| dot(terms, weights));
        vec![(Measure::CalibrationSlope, line.slopes[0] + (h00 * g1 - h01 * g0) / (h00 * h11 - h01 * h01))]
    }))
}

/// The weighted sums of 1, p, p², y and py, from which a line of y on p follows.
type Sums = [f64; 5];

fn add(sums: &mut Sums, terms: &Sums, weight: f64) {
    for (sum, term) in sums.iter_mut().zip(terms) {
        *sum += weight * term;
    }
}

/// The intercept and slope. Where all have one probability, the line is level.
fn line([count, p, pp, y, py]: Sums) -> (f64, f64) {
    let spread = pp - p * p / count;
    let slope = if spread > 1e-10 * pp { (py - p * y / count) / spread } else { 0.0 };
    ((y - slope * p) / count, slope)
}

/// For each bin, the tricube weight of every bin among the nearest [`SPAN`] of the cases.
fn kernels(centres: &[f64], totals: &[f64]) -> Vec<Vec<f64>> {
    let wanted = SPAN * totals.iter().sum::<f64>() * (1.0 - 1e-12);
    let kernel = |centre: &f64| {
        let gaps = Vec::from_iter(centres.iter().map(|other| (other - centre).abs()));
        let (mut radius, mut held) = (0.0, 0.0);
        for bin in sain_stats::rising_order(&gaps) {
            if held < wanted {
                (radius, held) = (gaps[bin], held + totals[bin]);
            }
        }
        let tricube = |&gap: &f64| {
            if gap < radius { (1.0 - (gap / radius).powi(3)).powi(3) } else { f64::from(gap == 0.0) }
        };
        gaps.iter().map(tricube).collect()
    };
    centres.iter().map(kernel).collect()
}

fn ici(binary: &Binary, weights: &[f64]) -> Gauge {
    let ((cuts, bins), probabilities) = (binary.bins(MOST_LINES), binary.probabilities.clone());
    let (mut centres, mut totals) = (vec![sain_stats::Moments::default(); cuts.len()], vec![0.0; cuts.len()]);
    let mut terms = Vec::new();
    for (at, &bin) in bins.iter().enumerate() {
        let (p, y) = (probabilities[at], f64::from(binary.outcomes[at]));
        terms.push([1.0, p, p * p, y, p * y].map(|term| term * binary.factors[at]));
        centres[bin].add(p, 1.0);
        totals[bin] += weights[at];
    }
    let kernels = kernels(&Vec::from_iter(centres.iter().map(|centre| centre.mean())), &totals);
    Box::new(move |weights| {
        let mut by_bin = vec![Sums::default(); kernels.len()];
        for ((&bin, terms), &weight) in bins.iter().zip(&terms).zip(weights) {
            add(&mut by_bin[bin], terms, weight);
        }
        let mut lines = Vec::with_capacity(kernels.len());
        for kernel in &kernels {
            let mut sums = Sums::default();
            by_bin.iter().zip(kernel).for_each(|(terms, &weight)| add(&mut sums, terms, weight));
            lines.push(line(sums));
        }
        let (mut gaps, mut total) = (0.0, 0.0);
        for ((&bin, p), &weight) in
            bins.iter().zip(&probabilities).zip(weights).filter(|(_, weight)| **weight > 0.0)
        {
            gaps += weight * (lines[bin].0 + lines[bin].1 * p - p).abs();
            total += weight;
        }
        vec![(Measure::Ici, gaps / total)]
    })
}
