//! The measures of class probabilities, and the area under the ROC curve.

use std::ops::Range;

use sain_stats::rising_order;

use super::binary::Binary;
use super::{Gauge, Sample, mean_defined, mean_of};
use crate::Measure;

pub(super) fn gauges(sample: &Sample) -> Vec<Gauge> {
    let truths = sample.true_classes();
    let scale = if sample.frame.classes.len() == 2 { 0.5 } else { 1.0 };
    let squared_errors = sample.each(|at| {
        let errors = sample.forecast(at).probabilities().iter().enumerate();
        scale * errors.map(|(class, p)| (p - f64::from(class == truths[at])).powi(2)).sum::<f64>()
    });
    let surprises = sample.each(|at| -sample.forecast(at).probabilities()[truths[at]].max(f64::EPSILON).ln());
    vec![mean_of(Measure::Brier, squared_errors), mean_of(Measure::LogLoss, surprises)]
}

/// The mean over folds of the area for one yes-or-no question.
pub(super) fn auc(sample: &Sample, binary: &Binary) -> Gauge {
    let of_fold = |fold| ranking(fold, |at| (binary.probabilities[at], binary.outcomes[at]));
    let (folds, factors) = (Vec::from_iter(sample.folds().map(of_fold)), binary.factors.clone());
    Box::new(move |weights| {
        let areas = folds.iter().map(|ranking| area(ranking, |at| weights[at] * factors[at]));
        vec![(Measure::Auc, mean_defined(areas))]
    })
}

/// The mean over folds and their classes of each class's area against the rest.
pub(super) fn mean_auc(sample: &Sample) -> Gauge {
    let (truths, weights) = (sample.true_classes(), sample.weights());
    let mut folds = Vec::new();
    for fold in sample.folds() {
        let mut classes = truths[fold.clone()].to_vec();
        classes.sort_unstable();
        classes.dedup();
        let of_class = |class: usize| {
            let ranking =
                ranking(fold.clone(), |at| (sample.forecast(at).probabilities()[class], truths[at] == class));
            (area(&ranking, |at| weights[at]), ranking)
        };
        folds.push(Vec::from_iter(classes.into_iter().map(of_class)));
    }
    Box::new(move |weights| {
        // A resample that loses a rare class keeps that class's own area, or the mean would be of other classes.
        let of_class = |(whole, ranking): &(f64, Vec<Ranked>)| {
            Some(area(ranking, |at| weights[at])).filter(|area| area.is_finite()).unwrap_or(*whole)
        };
        vec![(Measure::Auc, mean_defined(folds.iter().map(|fold| mean_defined(fold.iter().map(of_class)))))]
    })
}

/// One case's place in a ranking by rising probability.
struct Ranked {
    at: u32,
    is_positive: bool,
    ends_tie: bool,
}

/// `case` gives a case's probability, and whether it is positive.
fn ranking(fold: Range<usize>, case: impl Fn(usize) -> (f64, bool)) -> Vec<Ranked> {
    let (scores, outcomes): (Vec<f64>, Vec<bool>) = fold.clone().map(case).unzip();
    let order = rising_order(&scores);
    let ranked = |(place, &offset): (usize, &usize)| Ranked {
        at: (fold.start + offset) as u32,
        is_positive: outcomes[offset],
        ends_tie: order.get(place + 1).is_none_or(|&next| scores[next] != scores[offset]),
    };
    order.iter().enumerate().map(ranked).collect()
}

/// The share of pairs in which the positive case ranks higher, with ties as halves.
fn area(ranking: &[Ranked], weight: impl Fn(usize) -> f64) -> f64 {
    let (mut wins, mut positives, mut below, mut tied) = (0.0, 0.0, 0.0, [0.0; 2]);
    for case in ranking {
        let (weight, share) = (weight(case.at as usize), f64::from(case.is_positive));
        tied = [tied[0] + weight * (1.0 - share), tied[1] + weight * share];
        if case.ends_tie {
            wins += tied[1] * (below + tied[0] / 2.0);
            (positives, below, tied) = (positives + tied[1], below + tied[0], [0.0; 2]);
        }
    }
    wins / (positives * below)
}
