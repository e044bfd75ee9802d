use rand::RngExt;
use rayon::prelude::*;
use sain_core::Interval;
use sain_stats::Units;

use super::Sample;
use crate::Score;

/// Resamples come from the streams after those of the folds' repeats.
const FIRST_STREAM: usize = 1 << 20;

/// Percentile intervals that resample whole patients, each with all their rows and repeats.
/// The same settings on the same rows draw the same resamples, which pairs two learners' scores.
#[derive(Clone, Copy)]
pub(crate) struct Bootstrap<'a> {
    pub(crate) units: &'a Units,
    pub(crate) resamples: usize,
    pub(crate) level: f64,
    pub(crate) seed: u64,
}

/// Some statistics, on the sample and on each resample.
#[derive(Clone)]
pub(crate) struct Replicates {
    values: Vec<f64>,
    resampled: Vec<Vec<f64>>,
    level: f64,
}

/// A case's part in a share: whether it is a success, and how many records it stands for. `None` if it has no part.
pub(super) type Trial = Option<(bool, f64)>;

impl Bootstrap<'_> {
    /// The patient of each case.
    pub(crate) fn patients(&self, sample: &Sample) -> Units {
        Units::new(sample.cases.iter().map(|case| self.units.of_row[case.row]))
    }

    pub(crate) fn run(&self, sample: &Sample, statistics: impl Fn(&[f64]) -> Vec<f64> + Sync) -> Replicates {
        let (patients, weights) = (self.patients(sample), sample.weights());
        let resample = |number: usize| {
            let mut rng = sain_stats::stream(self.seed, FIRST_STREAM + number);
            let mut copies = vec![0u32; patients.len()];
            (0..patients.len()).for_each(|_| copies[rng.random_range(0..patients.len())] += 1);
            let weights =
                weights.iter().zip(&patients.of_row).map(|(weight, &it)| weight * f64::from(copies[it]));
            statistics(&Vec::from_iter(weights))
        };
        let resampled = (0..self.resamples).into_par_iter().map(resample).collect();
        Replicates { values: statistics(&weights), resampled, level: self.level }
    }

    /// Wilson's interval for a share, on the share's own count.
    pub(super) fn share(&self, sample: &Sample, trial: impl Fn(usize) -> Trial) -> Interval {
        let (share, count) = self.trials(sample, trial);
        sain_stats::wilson(share * count, count, self.level)
    }

    /// A share and its count. Where patients have several cases, the count is the number of
    /// independent ones that would vary as much as the patients' totals do.
    pub(super) fn trials(&self, sample: &Sample, trial: impl Fn(usize) -> Trial) -> (f64, f64) {
        let mut parts = Vec::new();
        for (at, case) in sample.cases.iter().enumerate() {
            if let Some((is_success, factor)) = trial(at).filter(|trial| trial.1 > 0.0) {
                let weight = factor * sample.frame.cohort.weight(case.row);
                parts.push((self.units.of_row[case.row], case.row, weight * f64::from(is_success), weight));
            }
        }
        parts.sort_by_key(|part| (part.0, part.1));
        let rows = parts.chunk_by(|a, b| a.1 == b.1).count() as f64;
        let sums = |parts: &[(usize, usize, f64, f64)]| {
            parts.iter().fold((0.0, 0.0), |sum, it| (sum.0 + it.2, sum.1 + it.3))
        };
        let (successes, total) = sums(&parts);
        let (share, mut spread, mut squares) = (successes / total, 0.0, 0.0);
        for (successes, total) in parts.chunk_by(|a, b| a.0 == b.0).map(sums) {
            spread += (successes - share * total).powi(2);
            squares += total * total;
        }
        // A share of 0 or 1 shows no variation, so a patient's cases are then taken to go together.
        let count = total
            * total
            * if share > 0.0 && share < 1.0 { share * (1.0 - share) / spread } else { 1.0 / squares };
        (share, count.min(rows))
    }
}

impl Replicates {
    /// One statistic with its interval, if it has a value.
    pub(crate) fn score(&self, at: usize) -> Option<Score> {
        self.summarise(self.values[at], self.resampled.iter().map(|values| values[at]))
    }

    /// One statistic less another's, resample by resample.
    pub(crate) fn difference(&self, at: usize, other: &Self, other_at: usize) -> Option<Score> {
        let pairs = self.resampled.iter().zip(&other.resampled);
        self.summarise(self.values[at] - other.values[other_at], pairs.map(|(a, b)| a[at] - b[other_at]))
    }

    /// The standard deviation of one statistic over the resamples.
    pub(super) fn standard_error(&self, at: usize) -> f64 {
        sain_stats::variance(&Vec::from_iter(self.resampled.iter().map(|values| values[at])), None).sqrt()
    }

    fn summarise(&self, value: f64, resampled: impl Iterator<Item = f64>) -> Option<Score> {
        let mut sorted: Vec<f64> = resampled.filter(|value| value.is_finite()).collect();
        sorted.sort_unstable_by(f64::total_cmp);
        let end = |share| sain_stats::quantile_of_sorted(&sorted, share);
        let interval = Interval::new(end(0.5 - self.level / 2.0), end(0.5 + self.level / 2.0), self.level);
        value.is_finite().then(|| Score::new(value, interval))
    }
}
