use sain_core::{Cohort, Error, ErrorKind, Learner, Progress, Result};

use crate::frame::{Frame, Terms};
use crate::scoring::{Sample, can_rank};
use crate::{Folds, Measure, Split, run};

/// Validation inside a training cohort, on one split for all candidates.
pub(super) struct Inner {
    frame: Frame,
    split: Split,
    is_ranked: bool,
    pub(super) measure: Measure,
}

impl Inner {
    /// `None` where the cohort cannot tell candidates apart: it has one record, one group, one class or no event.
    pub(super) fn new(cohort: &Cohort, folds: &Folds, measure: Option<Measure>) -> Result<Option<Self>> {
        cohort.require(1)?;
        let planned = folds.split(cohort).and_then(|split| {
            let terms = Terms { follow_up: Terms::follow_up_in(&split, cohort), ..Terms::default() };
            Ok((split, Frame::new(cohort, cohort, &terms)?))
        });
        let (split, frame) = match planned {
            Err(error) if error.kind() == ErrorKind::TooFewRecords => return Ok(None),
            other => other?,
        };
        let measure = measure.unwrap_or(Measure::default_for(cohort.outcome().task()));
        Ok(Some(Self { is_ranked: can_rank(&split, cohort.outcome()), frame, split, measure }))
    }

    /// The learner's cross-validated score on `cohort`, which has this one's rows but may have fewer criteria.
    /// Where causes compete, it is the mean of their scores.
    pub(super) fn score(&self, learner: &impl Learner, cohort: &Cohort) -> Result<f64> {
        let frame = self.frame.with_cohort(cohort);
        let cases = run::cross_predict(&frame, learner, &self.split, &Progress::default())?.cases;
        let sample = Sample::new(&frame, &cases, self.is_ranked);
        let mut scores = Vec::new();
        for cause in 0..frame.causes.len() {
            scores.extend(sample.of_cause(cause).value(self.measure)?);
        }
        let score = if scores.is_empty() {
            sample.value(self.measure)?
        } else {
            Some(sain_stats::mean(&scores, None))
        };
        let expected = || format!("one with a value for {} on these inner folds", cohort.outcome().task());
        score.ok_or_else(|| Error::parameter("the measure", self.measure, expected()))
    }
}
