use sain_core::{Result, SurvivalEstimate, SurvivalStep};
use serde::{Deserialize, Serialize};

use crate::{RiskSets, steps_to_keep};

/// A cumulative hazard, which rises at each time with an event.
///
/// ```
/// let hazard = sain_stats::BaselineHazard::nelson_aalen(&[1.0, 2.0], &[true, true], None)?;
/// assert_eq!((hazard.at(0.5), hazard.at(1.0), hazard.at(9.0)), (0.0, 0.5, 1.5));
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BaselineHazard {
    pub(crate) times: Vec<f64>,
    pub(crate) cumulative: Vec<f64>,
    pub(crate) at_risk: Vec<f64>,
    #[serde(default)]
    pub(crate) variances: Vec<f64>,
}

impl BaselineHazard {
    /// The Nelson-Aalen estimate, which takes all rows to share one hazard, with Efron's rule for ties.
    pub fn nelson_aalen(times: &[f64], events: &[bool], weights: Option<&[f64]>) -> Result<Self> {
        Self::efron(times, events, weights, &vec![0.0; times.len()])
    }

    /// Efron's estimate of the hazard at a score of 0, given each row's log hazard. See [`RiskSets`].
    pub fn efron(times: &[f64], events: &[bool], weights: Option<&[f64]>, scores: &[f64]) -> Result<Self> {
        Ok(RiskSets::new(times, events, weights)?.likelihood(scores)?.baseline())
    }

    /// The times of the events, in rising order.
    pub fn times(&self) -> &[f64] {
        &self.times
    }

    /// The cumulative hazard at each of [`Self::times`].
    pub fn cumulative(&self) -> &[f64] {
        &self.cumulative
    }

    /// The variance of each of [`Self::cumulative`], were the scores known without error.
    pub fn variances(&self) -> &[f64] {
        &self.variances
    }

    /// The weight of the rows that are still followed just before each of [`Self::times`].
    pub fn at_risk(&self) -> &[f64] {
        &self.at_risk
    }

    /// The cumulative hazard up to and including `time`.
    pub fn at(&self, time: f64) -> f64 {
        self.cumulative[..self.times.partition_point(|&event| event <= time)].last().copied().unwrap_or(0.0)
    }

    /// The curve `exp(−H(t) · e^score)` of a patient with this log hazard, [thinned](steps_to_keep).
    pub fn curve(&self, score: f64, follow_up: f64) -> SurvivalEstimate {
        let relative = score.clamp(-300.0, 300.0).exp();
        let probability = |at: usize| (-self.cumulative[at] * relative).exp();
        let step = |at: usize| SurvivalStep {
            time: self.times[at],
            probability: probability(at),
            band: None,
            at_risk: self.at_risk[at],
        };
        let kept = steps_to_keep(self.times.len(), probability);
        SurvivalEstimate::new(kept.into_iter().map(step).collect(), follow_up)
    }
}
