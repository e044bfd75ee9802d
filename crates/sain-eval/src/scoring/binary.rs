//! The yes-or-no question that calibration, the ROC curve and net benefit are about.

use sain_core::{Result, Task};

use super::Sample;
use super::survival::FollowUp;

/// Whether each case is of the positive class; where there is none, of its likeliest class; and for
/// survival, whether it has the event, or the sample's cause of it, by the horizon.
pub(super) struct Binary {
    pub(super) probabilities: Vec<f64>,
    pub(super) outcomes: Vec<bool>,
    /// Each case's censoring weight, which is 0 where the answer is not known.
    pub(super) factors: Vec<f64>,
    pub(super) follow_up: Option<FollowUp>,
}

impl Binary {
    /// `None` for numbers, and where the cases are not followed until the horizon.
    pub(super) fn of(sample: &Sample) -> Result<Option<Self>> {
        let frame = sample.frame;
        Ok(match frame.cohort.outcome().task() {
            Task::Regression => None,
            Task::Classification => {
                let truths = sample.true_classes();
                let asked =
                    sample.each(|at| frame.positive.unwrap_or_else(|| sample.forecast(at).likeliest()));
                Some(Self {
                    probabilities: sample.each(|at| sample.forecast(at).probabilities()[asked[at]]),
                    outcomes: sample.each(|at| truths[at] == asked[at]),
                    factors: vec![1.0; sample.len()],
                    follow_up: None,
                })
            }
            Task::Survival => {
                let (follow_up, last) = (FollowUp::of(sample)?, frame.times.len() - 1);
                let (outcomes, factors) = follow_up.status(frame.times[last]).unzip();
                let probabilities = sample.each(|at| sample.risk(at, last));
                follow_up.reaches(frame.times[last]).then_some(Self {
                    probabilities,
                    outcomes,
                    factors,
                    follow_up: Some(follow_up),
                })
            }
        })
    }

    /// The cases' weights times their censoring weights.
    pub(super) fn weighted(&self, weights: &[f64]) -> Vec<f64> {
        weights.iter().zip(&self.factors).map(|(weight, factor)| weight * factor).collect()
    }

    /// The share of yes among some cases: for survival by Kaplan-Meier or Aalen-Johansen on those cases alone.
    /// `None` if there are none, or if they are not followed until the horizon.
    pub(super) fn observed_among(&self, weights: &[f64], is_in: impl Fn(usize) -> bool) -> Option<f64> {
        if let Some(follow_up) = &self.follow_up {
            return follow_up.risk_among(weights, is_in);
        }
        let (mut yes, mut all) = (0.0, 0.0);
        for at in (0..weights.len()).filter(|&at| is_in(at)) {
            yes += weights[at] * f64::from(self.outcomes[at]);
            all += weights[at];
        }
        (all > 0.0).then(|| yes / all)
    }

    /// Distinct probabilities that cut the cases into at most `count` parts of about equal size, and each case's part.
    pub(super) fn bins(&self, count: usize) -> (Vec<f64>, Vec<usize>) {
        let mut sorted = self.probabilities.clone();
        sorted.sort_unstable_by(f64::total_cmp);
        let mut cuts = sorted.clone();
        cuts.dedup();
        if cuts.len() > count {
            cuts = sain_core::evenly(sorted.len(), count).map(|at| sorted[at]).collect();
            cuts.dedup();
        }
        let bins = self.probabilities.iter().map(|p| cuts.partition_point(|cut| cut <= p) - 1).collect();
        (cuts, bins)
    }
}
