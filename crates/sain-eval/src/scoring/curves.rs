//! The tables and curves of a validation report. They pool the cases of all folds.

use std::fmt;

use sain_core::{Interval, Result};
use serde::Serialize;

use super::binary::Binary;
use super::calls::Calls;
use super::survival::FollowUp;
use super::{Bootstrap, Sample, weighted_mean};
use crate::Score;

const MOST_ROC_POINTS: usize = 200;
const CALIBRATION_BINS: usize = 10;
const SUBGROUP_BINS: usize = 5;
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
    /// Records by true class (rows) and predicted class (columns), averaged over repeats.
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
    /// The share of them that were positive, with Wilson's interval. For survival it is their own
    /// Kaplan-Meier or Aalen-Johansen risk.
    pub observed: Score,
    /// The number of different records.
    pub records: usize,
}

/// The worth of treating those whose probability is at least a threshold. Treating nobody is worth 0.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct DecisionPoint {
    /// The threshold, whose odds are the cost of a needless treatment.
    pub threshold: f64,
    /// True positives less the cost of the false ones, per record. For survival they are counted by
    /// Kaplan-Meier or Aalen-Johansen among the treated, who must be followed until the horizon.
    pub net_benefit: Score,
    /// The same for treating everyone.
    pub treat_all: f64,
}

/// The mean predicted risk beside the observed one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct MeanRisk {
    /// The mean probability of the positive class, or of the event by the horizon.
    pub predicted: f64,
    /// The share of the records that had it, corrected for censoring.
    pub observed: f64,
}

impl MeanRisk {
    pub(crate) fn of(sample: &Sample) -> Result<Option<Self>> {
        let Some(binary) = Binary::of(sample)?.filter(|_| sample.has_one_risk()) else { return Ok(None) };
        let weights = sample.weights();
        let predicted = weighted_mean(&binary.probabilities, &weights);
        Ok(binary.observed_among(&weights, |_| true).map(|observed| Self { predicted, observed }))
    }
}

impl fmt::Display for MeanRisk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "mean risk: {:.1}% predicted, {:.1}% observed",
            100.0 * self.predicted,
            100.0 * self.observed
        )
    }
}

impl Binary {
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
        let mut cuts = self.bins(MOST_ROC_POINTS).0;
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
        let weights = sample.weights();
        let all = by_step(&weights)[0];
        let decision = steps.iter().enumerate().filter_map(|(at, &threshold)| {
            let net_benefit = match self.follow_up {
                None => replicates.score(at)?,
                // The resamples hold the censoring weights fixed, so they give only the spread.
                Some(_) => {
                    let value = self.net_benefit(&weights, threshold)?;
                    let margin = sain_stats::z_score(bootstrap.level) * replicates.standard_error(at);
                    Score::new(value, Interval::around(value, margin, bootstrap.level))
                }
            };
            Some(DecisionPoint { threshold, net_benefit, treat_all: benefit(all, all, threshold) })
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

    fn net_benefit(&self, weights: &[f64], threshold: f64) -> Option<f64> {
        let is_treated = |at: usize| self.probabilities[at] >= threshold;
        let treated =
            weighted_mean(&Vec::from_iter((0..weights.len()).map(|at| f64::from(is_treated(at)))), weights);
        let risk = if treated > 0.0 { self.observed_among(weights, is_treated)? } else { 1.0 };
        Some(treated * (risk - (1.0 - risk) * threshold / (1.0 - threshold)))
    }

    fn calibration(&self, sample: &Sample, bootstrap: &Bootstrap, count: usize) -> Vec<CalibrationBin> {
        let ((cuts, bins), weights) = (self.bins(count), sample.weights());
        let of_bin = |bin: usize| {
            let is_in = |at: usize| bins[at] == bin;
            let (observed, own) =
                (self.observed_among(&weights, is_in)?, sample.each(|at| weights[at] * f64::from(is_in(at))));
            let trials =
                bootstrap.trials(sample, |at| is_in(at).then_some((self.outcomes[at], self.factors[at]))).1;
            Some(CalibrationBin {
                predicted: weighted_mean(&self.probabilities, &own),
                observed: Score::new(
                    observed,
                    sain_stats::wilson(observed * trials, trials, bootstrap.level),
                ),
                records: sain_stats::Units::new(
                    (0..sample.len()).filter(|&at| is_in(at)).map(|at| sample.cases[at].row),
                )
                .len(),
            })
        };
        (0..cuts.len()).filter_map(of_bin).collect()
    }
}

impl Curves {
    pub(crate) fn of(sample: &Sample, bootstrap: &Bootstrap) -> Result<Self> {
        let mut curves = Self::default();
        let Some(binary) = Binary::of(sample)? else { return Ok(curves) };
        match &binary.follow_up {
            Some(follow_up) => curves.brier_by_time = brier_by_time(sample, follow_up, bootstrap),
            None => {
                curves.confusion = Calls::of(sample, None).map_or(Vec::new(), |calls| calls.confusion(sample))
            }
        }
        curves.calibration = binary.calibration(sample, bootstrap, CALIBRATION_BINS);
        if sample.has_one_risk() {
            (curves.roc, curves.decision) = binary.roc_and_decision(sample, bootstrap);
        }
        Ok(curves)
    }
}

pub(crate) fn subgroup_calibration(sample: &Sample, bootstrap: &Bootstrap) -> Result<Vec<CalibrationBin>> {
    Ok(Binary::of(sample)?.map_or(Vec::new(), |binary| binary.calibration(sample, bootstrap, SUBGROUP_BINS)))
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
