use sain_core::Outcome;
use sain_stats::Moments;

use super::{Gauge, Sample, mean_of, weighted_mean};
use crate::Measure;

pub(super) fn gauges(sample: &Sample, with_calibration: bool) -> Vec<Gauge> {
    let Outcome::Numbers(numbers) = sample.frame.cohort.outcome() else { return Vec::new() };
    let truths = sample.each(|at| numbers[sample.cases[at].row]);
    let errors = sample.each(|at| (truths[at] - sample.forecast(at).value()).abs());
    let squares = sample.each(|at| errors[at] * errors[at]);
    let calibration = with_calibration.then(|| calibration(sample, truths.clone()));
    let squared = move |weights: &[f64]| {
        let error = weighted_mean(&squares, weights);
        let spread = Moments::of(&truths, Some(weights)).population_variance();
        vec![(Measure::Rmse, error.sqrt()), (Measure::R2, 1.0 - error / spread)]
    };
    [mean_of(Measure::Mae, errors), Box::new(squared)].into_iter().chain(calibration).collect()
}

/// The mean of truth less prediction, and the least-squares slope of truth on prediction.
fn calibration(sample: &Sample, truths: Vec<f64>) -> Gauge {
    let (values, is_ranked) = (sample.each(|at| sample.forecast(at).value()), sample.is_ranked);
    Box::new(move |weights| {
        let (mean_truth, mean_value) = (weighted_mean(&truths, weights), weighted_mean(&values, weights));
        let (mut product, mut square) = (0.0, 0.0);
        for ((truth, value), weight) in truths.iter().zip(&values).zip(weights) {
            product += weight * (value - mean_value) * (truth - mean_truth);
            square += weight * (value - mean_value).powi(2);
        }
        let has_slope = is_ranked && values.iter().any(|&value| value != values[0]);
        let slope = if has_slope { product / square } else { f64::NAN };
        vec![(Measure::CalibrationIntercept, mean_truth - mean_value), (Measure::CalibrationSlope, slope)]
    })
}
