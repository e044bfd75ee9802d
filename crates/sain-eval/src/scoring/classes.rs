use sain_core::ndarray::Axis;
use sain_core::ndarray::aview1;
use sain_stats::{Logistic, logit, rising_order, sigmoid};

use super::curves::Binary;
use super::{Gauge, Sample, mean_defined, mean_of};
use crate::Measure;

/// Probabilities of 0 and 1 have no log-odds, so the calibration slope takes them as this far inside.
const LEAST_PROBABILITY: f64 = 1e-6;

pub(super) fn gauges(sample: &Sample, with_slope: bool) -> Vec<Gauge> {
    let truths = sample.true_classes();
    let scale = if sample.frame.classes.len() == 2 { 0.5 } else { 1.0 };
    let squared_errors = sample.each(|at| {
        let errors = sample.forecast(at).probabilities().iter().enumerate();
        scale * errors.map(|(class, p)| (p - f64::from(class == truths[at])).powi(2)).sum::<f64>()
    });
    let surprises = sample.each(|at| -sample.forecast(at).probabilities()[truths[at]].max(f64::EPSILON).ln());
    let mut gauges = vec![
        labels(sample, &truths),
        mean_of(Measure::Brier, squared_errors),
        mean_of(Measure::LogLoss, surprises),
    ];
    if sample.is_ranked {
        gauges.push(auc(sample, &truths));
        gauges.extend(
            with_slope.then(|| calibration_slope(Binary::of_classes(sample), &sample.weights())).flatten(),
        );
    }
    gauges
}

#[derive(Clone, Copy, Default)]
struct Tally {
    actual: f64,
    predicted: f64,
    right: f64,
}

/// The measures of the likeliest class.
fn labels(sample: &Sample, truths: &[usize]) -> Gauge {
    let pairs = sample.each(|at| (truths[at] as u32, sample.forecast(at).likeliest() as u32));
    let (classes, positive) = (sample.frame.classes.len(), sample.frame.positive);
    Box::new(move |weights| {
        let mut tallies = vec![Tally::default(); classes];
        for (&(truth, label), weight) in pairs.iter().zip(weights) {
            tallies[truth as usize].actual += weight;
            tallies[truth as usize].right += weight * f64::from(truth == label);
            tallies[label as usize].predicted += weight;
        }
        let total: f64 = tallies.iter().map(|tally| tally.actual).sum();
        let averaged =
            |of: &dyn Fn(&Tally) -> f64| mean_defined(tallies.iter().filter(|t| t.actual > 0.0).map(of));
        let of_positive =
            |of: &dyn Fn(&Tally) -> f64| positive.map_or_else(|| averaged(of), |at| of(&tallies[at]));
        vec![
            (Measure::Accuracy, tallies.iter().map(|tally| tally.right).sum::<f64>() / total),
            (Measure::BalancedAccuracy, averaged(&|t| t.right / t.actual)),
            (
                Measure::Precision,
                of_positive(&|t| if t.predicted > 0.0 { t.right / t.predicted } else { 0.0 }),
            ),
            (Measure::Recall, of_positive(&|t| t.right / t.actual)),
            (Measure::Specificity, of_positive(&|t| 1.0 - (t.predicted - t.right) / (total - t.actual))),
            (Measure::F1, of_positive(&|t| 2.0 * t.right / (t.actual + t.predicted))),
        ]
    })
}

/// One case's place in a ranking by rising probability.
struct Ranked {
    at: u32,
    is_positive: bool,
    ends_tie: bool,
}

fn auc(sample: &Sample, truths: &[usize]) -> Gauge {
    let of_fold = |fold: std::ops::Range<usize>| {
        let mut classes =
            sample.frame.positive.map_or_else(|| truths[fold.clone()].to_vec(), |class| vec![class]);
        classes.sort_unstable();
        classes.dedup();
        let ranking = |class: usize| {
            let scores: Vec<f64> =
                fold.clone().map(|at| sample.forecast(at).probabilities()[class]).collect();
            let order = rising_order(&scores);
            let ranked = |(place, &offset): (usize, &usize)| Ranked {
                at: (fold.start + offset) as u32,
                is_positive: truths[fold.start + offset] == class,
                ends_tie: order.get(place + 1).is_none_or(|&next| scores[next] != scores[offset]),
            };
            order.iter().enumerate().map(ranked).collect::<Vec<_>>()
        };
        classes.into_iter().map(ranking).collect::<Vec<_>>()
    };
    let folds: Vec<_> = sample.folds().map(of_fold).collect();
    Box::new(move |weights| {
        let areas = folds.iter().map(|fold| mean_defined(fold.iter().map(|ranking| area(ranking, weights))));
        vec![(Measure::Auc, mean_defined(areas))]
    })
}

/// The share of pairs in which the positive case ranks higher, with ties as halves.
fn area(ranking: &[Ranked], weights: &[f64]) -> f64 {
    let (mut wins, mut positives, mut below, mut tied) = (0.0, 0.0, 0.0, [0.0; 2]);
    for case in ranking {
        let (weight, share) = (weights[case.at as usize], f64::from(case.is_positive));
        tied = [tied[0] + weight * (1.0 - share), tied[1] + weight * share];
        if case.ends_tie {
            wins += tied[1] * (below + tied[0] / 2.0);
            (positives, below, tied) = (positives + tied[1], below + tied[0], [0.0; 2]);
        }
    }
    wins / (positives * below)
}

/// The slope is fitted once. A resample takes one Newton step from there, which has the same
/// spread as a refit to first order and needs no exponentials.
fn calibration_slope(binary: Binary, weights: &[f64]) -> Option<Gauge> {
    let clamped = binary.probabilities.iter().map(|p| p.clamp(LEAST_PROBABILITY, 1.0 - LEAST_PROBABILITY));
    let log_odds: Vec<f64> = clamped.map(logit).collect();
    log_odds.iter().find(|&&x| (x - log_odds[0]).abs() > 1e-9)?;
    let outcomes: Vec<usize> = binary.outcomes.iter().map(|&outcome| outcome.into()).collect();
    let x = aview1(&log_odds).insert_axis(Axis(1));
    // Probabilities that separate the outcomes have no finite slope.
    let line = Logistic::new().penalty(0.0).fit(x, &outcomes, 2, Some(weights)).ok()?.lines.pop()?;
    let term = |(&x, outcome): (&f64, usize)| {
        let p = sigmoid(line.score(&[x]));
        [x, outcome as f64 - p, p * (1.0 - p)]
    };
    let terms: Vec<[f64; 3]> = log_odds.iter().zip(outcomes).map(term).collect();
    Some(Box::new(move |weights| {
        let mut sums = [0.0; 5];
        for (&[x, error, curvature], weight) in terms.iter().zip(weights) {
            let parts = [error, error * x, curvature, curvature * x, curvature * x * x];
            sums.iter_mut().zip(parts).for_each(|(sum, part)| *sum += weight * part);
        }
        let [g0, g1, h00, h01, h11] = sums;
        vec![(Measure::CalibrationSlope, line.slopes[0] + (h00 * g1 - h01 * g0) / (h00 * h11 - h01 * h01))]
    }))
}
