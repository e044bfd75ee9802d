use rand::RngExt;
use rayon::prelude::*;

use super::Sample;
use crate::Score;
use sain_stats::Units;

/// Resamples come from the streams after those of the folds' repeats.
const FIRST_STREAM: usize = 1 << 20;

/// Percentile intervals that resample whole units, each with all its repeats.
/// The same settings on the same rows draw the same resamples, which pairs two learners' scores.
pub(crate) struct Bootstrap<'a> {
    pub(crate) units: &'a Units,
    pub(crate) resamples: usize,
    pub(crate) level: f64,
    pub(crate) seed: u64,
}

/// Some statistics, on the sample and on each resample.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Replicates {
    values: Vec<f64>,
    resampled: Vec<Vec<f64>>,
    level: f64,
}

impl Bootstrap<'_> {
    pub(crate) fn run(&self, sample: &Sample, statistics: impl Fn(&[f64]) -> Vec<f64> + Sync) -> Replicates {
        let units = Units::new(sample.cases.iter().map(|case| self.units.of_row[case.row]));
        let weights = sample.weights();
        let resample = |number: usize| {
            let mut rng = sain_stats::stream(self.seed, FIRST_STREAM + number);
            let mut copies = vec![0u32; units.len()];
            (0..units.len()).for_each(|_| copies[rng.random_range(0..units.len())] += 1);
            let weights =
                weights.iter().zip(&units.of_row).map(|(weight, &unit)| weight * f64::from(copies[unit]));
            statistics(&Vec::from_iter(weights))
        };
        let resampled = (0..self.resamples).into_par_iter().map(resample).collect();
        Replicates { values: statistics(&weights), resampled, level: self.level }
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

    fn summarise(&self, value: f64, resampled: impl Iterator<Item = f64>) -> Option<Score> {
        let mut sorted: Vec<f64> = resampled.filter(|value| value.is_finite()).collect();
        sorted.sort_unstable_by(f64::total_cmp);
        let end = |share| sain_stats::quantile_of_sorted(&sorted, share);
        let (low, high) = (end(0.5 - self.level / 2.0), end(0.5 + self.level / 2.0));
        // Resamples lose rare classes, which moves a mean over classes but says nothing of its spread.
        let bias = if (end(0.25)..=end(0.75)).contains(&value) { 0.0 } else { end(0.5) - value };
        let least = if sorted.first().is_some_and(|&first| first.min(value) >= 0.0) { 0.0 } else { f64::MIN };
        let most = if sorted.last().is_some_and(|&last| last.max(value) <= 1.0) { 1.0 } else { f64::MAX };
        let (low, high) = ((low - bias).max(least).min(value), (high - bias).min(most).max(value));
        value.is_finite().then_some(Score { value, low, high, trivial: None })
    }
}
