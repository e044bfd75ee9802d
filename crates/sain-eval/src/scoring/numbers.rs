use sain_core::Outcome;
use sain_stats::Moments;

use super::{Gauge, Sample, mean_of, weighted_mean};
use crate::Measure;

pub(super) fn gauges(sample: &Sample) -> Vec<Gauge> {
    let Outcome::Numbers(numbers) = sample.frame.cohort.outcome() else { return Vec::new() };
    let truths = sample.each(|at| numbers[sample.cases[at].row]);
    let errors = sample.each(|at| (truths[at] - sample.forecast(at).value()).abs());
    let squares = sample.each(|at| errors[at] * errors[at]);
    let squared = move |weights: &[f64]| {
        let error = weighted_mean(&squares, weights);
        let spread = Moments::of(&truths, Some(weights)).population_variance();
        vec![(Measure::Rmse, error.sqrt()), (Measure::R2, 1.0 - error / spread)]
    };
    vec![mean_of(Measure::Mae, errors), Box::new(squared)]
}
