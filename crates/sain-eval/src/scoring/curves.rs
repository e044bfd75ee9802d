//! The tables and curves of a validation report. They pool the cases of all folds.

use sain_core::{Result, Task};
use sain_stats::{Moments, wilson};
use serde::Serialize;

use super::survival::FollowUp;
use super::{Bootstrap, Sample, weighted_mean};
use crate::Score;
use sain_stats::Units;

const MOST_ROC_POINTS: usize = 200;
const CALIBRATION_BINS: usize = 10;
/// The decision curve's thresholds are the multiples of one over this.
const DECISION_STEPS: usize = 100;

/// The tables and curves of an evaluation. Those that do not apply are empty.
///
/// The ROC, calibration and decision curves are of the positive class or, for survival, of the
/// event within the horizon. With many classes and no positive one there is only the calibration
/// curve, which is then of the likeliest class.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Curves {
    /// Records by true class (rows) and likeliest class (columns), averaged over repeats.
    pub confusion: Vec<Vec<f64>>,
    /// From calling everyone positive to calling nobody so.
    pub roc: Vec<RocPoint>,
    /// Up to ten bins of about equal size, by rising probability.
    pub calibration: Vec<CalibrationBin>,
    /// Net benefit at thresholds from 0.01 to 0.99.
    pub decision: Vec<DecisionPoint>,
    /// The Brier score at each of [`Evaluation::times`](crate::Evaluation::times).
    pub brier_by_time: Vec<Score>,
}

/// What follows from calling a record positive when its probability is at least a threshold.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct RocPoint {
    /// The threshold. The last point's is above every probability.
    pub threshold: f64,
    /// The share of positive records that are found.
    pub sensitivity: Score,
    /// The share of negative records that are cleared.
    pub specificity: Score,
}

/// Records of similar probability.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct CalibrationBin {
    /// Their mean probability.
    pub predicted: f64,
    /// The share of them that were positive, with Wilson's interval.
    pub observed: Score,
    /// The number of different records, or groups.
    pub records: usize,
}

/// The worth of treating those whose probability is at least a threshold. Treating nobody is worth 0.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct DecisionPoint {
    /// The threshold, whose odds are the cost of a needless treatment.
    pub threshold: f64,
    /// True positives less the cost of the false ones, per record.
    pub net_benefit: Score,
    /// The same for treating everyone.
    pub treat_all: f64,
}

/// A yes-or-no question about each case.
pub(super) struct Binary {
    pub(super) probabilities: Vec<f64>,
    pub(super) outcomes: Vec<bool>,
    /// Each case's censoring weight.
    factors: Vec<f64>,
}

impl Binary {
    /// Whether the case is of the positive class; if there is none, of its likeliest class.
    pub(super) fn of_classes(sample: &Sample) -> Self {
        let truths = sample.true_classes();
        let asked =
            sample.each(|at| sample.frame.positive.unwrap_or_else(|| sample.forecast(at).likeliest()));
        Self {
            probabilities: sample.each(|at| sample.forecast(at).probabilities()[asked[at]]),
            outcomes: sample.each(|at| truths[at] == asked[at]),
            factors: vec![1.0; sample.len()],
        }
    }

    /// Whether the case had the event within the horizon.
    fn of_survival(sample: &Sample, follow_up: &FollowUp) -> Self {
        let last = sample.frame.times.len() - 1;
        let (outcomes, factors) = follow_up.status(sample.frame.times[last]).unzip();
        Self {
            probabilities: sample.each(|at| 1.0 - sample.forecast(at).probabilities()[last]),
            outcomes,
            factors,
        }
    }

    /// Distinct probabilities that cut the cases into at most `count` parts of about equal size.
    fn cuts(&self, count: usize) -> Vec<f64> {
        let mut sorted = self.probabilities.clone();
        sorted.sort_unstable_by(f64::total_cmp);
        let mut cuts: Vec<f64> = (0..count).map(|part| sorted[part * sorted.len() / count]).collect();
        cuts.dedup();
        cuts
    }

    /// For rising thresholds, a function from weights to the negatives and positives at or above
    /// each. The first pair it gives is that of all cases.
    fn counter(&self, thresholds: &[f64]) -> impl Fn(&[f64]) -> Vec<[f64; 2]> + Sync {
        let bins: Vec<usize> =
            self.probabilities.iter().map(|p| thresholds.partition_point(|t| t <= p)).collect();
        move |weights| {
            let mut counts = vec![[0.0; 2]; thresholds.len() + 1];
            for (at, &bin) in bins.iter().enumerate() {
                counts[bin][usize::from(self.outcomes[at])] += weights[at] * self.factors[at];
            }
            for bin in (0..thresholds.len()).rev() {
                counts[bin] = [0, 1].map(|side| counts[bin][side] + counts[bin + 1][side]);
            }
            counts
        }
    }

    fn roc_and_decision(
        &self,
        sample: &Sample,
        bootstrap: &Bootstrap,
    ) -> (Vec<RocPoint>, Vec<DecisionPoint>) {
        let mut cuts = self.cuts(MOST_ROC_POINTS);
        cuts.push(1f64.next_up());
        let steps: Vec<f64> = (1..DECISION_STEPS).map(|step| step as f64 / DECISION_STEPS as f64).collect();
        let (by_cut, by_step) = (self.counter(&cuts), self.counter(&steps));
        let benefit =
            |[no, yes]: [f64; 2], all: [f64; 2], t: f64| (yes - no * t / (1.0 - t)) / (all[0] + all[1]);
        let replicates = bootstrap.run(sample, |weights| {
            let (roc, decision) = (by_cut(weights), by_step(weights));
            let benefits =
                decision[1..].iter().zip(&steps).map(|(&above, &t)| benefit(above, decision[0], t));
            benefits
                .chain(roc[1..].iter().flat_map(|[no, yes]| [yes / roc[0][1], 1.0 - no / roc[0][0]]))
                .collect()
        });
        let all = by_step(&sample.weights())[0];
        let decision = steps.iter().enumerate().filter_map(|(at, &threshold)| {
            Some(DecisionPoint {
                threshold,
                net_benefit: replicates.score(at)?,
                treat_all: benefit(all, all, threshold),
            })
        });
        let roc = cuts.iter().enumerate().filter(|_| sample.is_ranked).filter_map(|(cut, &threshold)| {
            let at = steps.len() + 2 * cut;
            Some(RocPoint {
                threshold,
                sensitivity: replicates.score(at)?,
                specificity: replicates.score(at + 1)?,
            })
        });
        (roc.collect(), decision.collect())
    }

    fn calibration(&self, sample: &Sample, bootstrap: &Bootstrap) -> Vec<CalibrationBin> {
        let (cuts, weights) = (self.cuts(CALIBRATION_BINS), sample.weights());
        let mut bins = vec![(Moments::default(), Moments::default(), Vec::new()); cuts.len()];
        for (at, &probability) in
            self.probabilities.iter().enumerate().filter(|(at, _)| self.factors[*at] > 0.0)
        {
            let (predicted, observed, units) = &mut bins[cuts.partition_point(|&cut| cut <= probability) - 1];
            predicted.add(probability, weights[at] * self.factors[at]);
            observed.add(self.outcomes[at].into(), weights[at] * self.factors[at]);
            units.push(bootstrap.units.of_row[sample.cases[at].row]);
        }
        let finish = |(predicted, observed, units): (Moments, Moments, Vec<usize>)| {
            let (value, records) = (observed.mean(), Units::new(units).len());
            let interval = wilson(value * records as f64, records as f64, bootstrap.level);
            let observed =
                Score { value, low: interval.low.min(value), high: interval.high.max(value), trivial: None };
            CalibrationBin { predicted: predicted.mean(), observed, records }
        };
        bins.into_iter().map(finish).filter(|bin| bin.records > 0).collect()
    }
}

impl Curves {
    pub(crate) fn of(sample: &Sample, bootstrap: &Bootstrap) -> Result<Self> {
        let (mut curves, task) = (Self::default(), sample.frame.cohort.outcome().task());
        let binary = match task {
            Task::Regression => return Ok(curves),
            Task::Classification => {
                curves.confusion = confusion(sample);
                Binary::of_classes(sample)
            }
            Task::Survival => {
                let follow_up = FollowUp::of(sample)?;
                curves.brier_by_time = brier_by_time(sample, &follow_up, bootstrap);
                Binary::of_survival(sample, &follow_up)
            }
        };
        curves.calibration = binary.calibration(sample, bootstrap);
        if task == Task::Survival || sample.frame.positive.is_some() {
            (curves.roc, curves.decision) = binary.roc_and_decision(sample, bootstrap);
        }
        Ok(curves)
    }
}

fn confusion(sample: &Sample) -> Vec<Vec<f64>> {
    let (size, repeats) = (sample.frame.classes.len(), sample.cases.last().map_or(1, |case| case.repeat + 1));
    let mut counts = vec![vec![0.0; size]; size];
    for (at, (truth, weight)) in sample.true_classes().into_iter().zip(sample.weights()).enumerate() {
        counts[truth][sample.forecast(at).likeliest()] += weight;
    }
    counts.iter_mut().flatten().for_each(|count| *count /= repeats as f64);
    counts
}

fn brier_by_time(sample: &Sample, follow_up: &FollowUp, bootstrap: &Bootstrap) -> Vec<Score> {
    let (steps, trivial, weights) = (0..sample.frame.times.len(), sample.trivial(), sample.weights());
    let errors: Vec<Vec<f64>> = steps.clone().map(|step| follow_up.squared_errors(sample, step)).collect();
    let replicates = bootstrap.run(sample, |weights| {
        let total: f64 = weights.iter().sum();
        errors.iter().map(|errors| sain_stats::dot(errors, weights) / total).collect()
    });
    let score = |step: usize| {
        let trivial = Some(weighted_mean(&follow_up.squared_errors(&trivial, step), &weights));
        Some(Score { trivial, ..replicates.score(step)? })
    };
    steps.map_while(score).collect()
}
