//! The measures of predicted classes, as against probabilities.

use sain_core::Interval;

use super::binary::Binary;
use super::bootstrap::Trial;
use super::{Bootstrap, Gauge, Sample, mean_defined};
use crate::{Measure, Score};

/// Each case's true and predicted class.
#[derive(Clone)]
pub(super) struct Calls {
    pairs: Vec<(u32, u32)>,
    /// Each case's censoring weight.
    factors: Vec<f64>,
    classes: usize,
    positive: Option<usize>,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    actual: f64,
    predicted: f64,
    right: f64,
}

impl Tally {
    /// One class against the rest of `total`. NaN where the share has no count.
    fn share(&self, measure: Measure, total: f64) -> f64 {
        match measure {
            Measure::Precision => self.right / self.predicted,
            Measure::Specificity => 1.0 - (self.predicted - self.right) / (total - self.actual),
            Measure::Npv => 1.0 - (self.actual - self.right) / (total - self.predicted),
            Measure::F1 => 2.0 * self.right / (self.actual + self.predicted),
            _ => self.right / self.actual,
        }
    }
}

impl Calls {
    /// `None` unless the outcome is classes, or a risk with a threshold.
    pub(super) fn of(sample: &Sample, binary: Option<&Binary>) -> Option<Self> {
        let frame = sample.frame;
        if frame.classes.is_empty() {
            let (binary, threshold) = binary.zip(frame.threshold)?;
            let pairs = sample
                .each(|at| (binary.outcomes[at].into(), (binary.probabilities[at] >= threshold).into()));
            return Some(Self { pairs, factors: binary.factors.clone(), classes: 2, positive: Some(1) });
        }
        let truths = sample.true_classes();
        let pairs = sample.each(|at| {
            (truths[at] as u32, sample.forecast(at).label(frame.positive, frame.threshold) as u32)
        });
        Some(Self {
            pairs,
            factors: vec![1.0; sample.len()],
            classes: frame.classes.len(),
            positive: frame.positive,
        })
    }

    fn tallies(&self, weights: &[f64]) -> (Vec<Tally>, f64) {
        let mut tallies = vec![Tally::default(); self.classes];
        for ((&(truth, label), weight), factor) in self.pairs.iter().zip(weights).zip(&self.factors) {
            let weight = weight * factor;
            tallies[truth as usize].actual += weight;
            tallies[truth as usize].right += weight * f64::from(truth == label);
            tallies[label as usize].predicted += weight;
        }
        let total = tallies.iter().map(|tally| tally.actual).sum();
        (tallies, total)
    }

    /// The classes that `measure` is averaged over.
    fn classes_of(&self, measure: Measure, tallies: &[Tally]) -> Vec<usize> {
        match self.positive {
            Some(positive) if measure != Measure::BalancedAccuracy => vec![positive],
            _ => (0..self.classes).filter(|&class| tallies[class].actual > 0.0).collect(),
        }
    }

    pub(super) fn gauge(self, weights: &[f64]) -> Gauge {
        use Measure::*;
        let (whole, whole_total) = self.tallies(weights);
        let measures = [BalancedAccuracy, Precision, Recall, Specificity, F1]
            .into_iter()
            .chain(self.positive.map(|_| Npv));
        let measures = Vec::from_iter(measures.map(|measure| (measure, self.classes_of(measure, &whole))));
        Box::new(move |weights| {
            let (tallies, total) = self.tallies(weights);
            let mut values = vec![(Accuracy, tallies.iter().map(|tally| tally.right).sum::<f64>() / total)];
            for &(measure, ref classes) in &measures {
                // A resample that loses a rare class keeps that class's own share, or the mean would be of other classes.
                let share = |&class: &usize| {
                    let shares =
                        [tallies[class].share(measure, total), whole[class].share(measure, whole_total)];
                    let undefined = if measure == Precision { 0.0 } else { f64::NAN };
                    shares.into_iter().find(|share| share.is_finite()).unwrap_or(undefined)
                };
                values.push((measure, mean_defined(classes.iter().map(share))));
            }
            values
        })
    }

    fn trial(&self, measure: Measure, class: usize, at: usize) -> Trial {
        let (truth, label) = self.pairs[at];
        let (is_actual, is_predicted) = (truth as usize == class, label as usize == class);
        let is_success = match measure {
            Measure::Accuracy => Some(truth == label),
            Measure::Precision => is_predicted.then_some(is_actual),
            Measure::Specificity => (!is_actual).then_some(!is_predicted),
            Measure::Npv => (!is_predicted).then_some(!is_actual),
            _ => is_actual.then_some(is_predicted),
        };
        Some((is_success?, self.factors[at]))
    }

    /// Wilson's interval for a plain share. A mean of shares, or F1, takes its ends from theirs
    /// where the resamples show no spread, as they do for a flawless record.
    pub(super) fn interval(
        &self,
        measure: Measure,
        score: Score,
        sample: &Sample,
        bootstrap: &Bootstrap,
    ) -> Option<Interval> {
        use Measure::*;
        let share = |measure, class| bootstrap.share(sample, |at| self.trial(measure, class, at));
        match (measure, self.positive) {
            (Accuracy, _) => return Some(share(measure, 0)),
            (Precision | Recall | Specificity | Npv, Some(positive)) => {
                return Some(share(measure, positive));
            }
            (BalancedAccuracy | Precision | Recall | Specificity | F1, _)
                if score.high - score.low < 1e-12 => {}
            _ => return None,
        }
        let harmonic = |a: f64, b: f64| if a + b > 0.0 { 2.0 * a * b / (a + b) } else { 0.0 };
        let ends = |class: usize| {
            if measure == F1 {
                let [precision, recall] = [Precision, Recall].map(|part| share(part, class));
                return (harmonic(precision.low, recall.low), harmonic(precision.high, recall.high));
            }
            let interval = share(measure, class);
            (interval.low, interval.high)
        };
        let classes = self.classes_of(measure, &self.tallies(&sample.weights()).0);
        let (lows, highs): (Vec<f64>, Vec<f64>) = classes.into_iter().map(ends).unzip();
        Some(Interval::new(sain_stats::mean(&lows, None), sain_stats::mean(&highs, None), bootstrap.level))
    }

    /// Records by true class and predicted class, averaged over repeats.
    pub(super) fn confusion(&self, sample: &Sample) -> Vec<Vec<f64>> {
        let repeats = sample.cases.last().map_or(1, |case| case.repeat + 1);
        let mut counts = vec![vec![0.0; self.classes]; self.classes];
        for (&(truth, label), weight) in self.pairs.iter().zip(sample.weights()) {
            counts[truth as usize][label as usize] += weight;
        }
        counts.iter_mut().flatten().for_each(|count| *count /= repeats as f64);
        counts
    }
}
