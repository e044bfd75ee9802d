use sain_core::{Cohort, Error, ErrorKind, Learner, Progress, Result};

use crate::case::Frame;
use crate::scoring::{Sample, can_rank};
use crate::{Folds, Measure, Split, run};

/// Validation inside a training cohort, on one split for all candidates.
pub(super) struct Inner<'a> {
    frame: Frame<'a>,
    split: Split,
    is_ranked: bool,
    pub(super) measure: Measure,
}

impl<'a> Inner<'a> {
    /// `None` where the cohort cannot tell candidates apart: it has one record, one group, one class or no event.
    pub(super) fn new(cohort: &'a Cohort, folds: &Folds, measure: Option<Measure>) -> Result<Option<Self>> {
        cohort.require(1)?;
        let (split, frame) = match folds
            .split(cohort)
            .and_then(|split| Ok((split, Frame::new(cohort, cohort, None, None)?)))
        {
            Err(error) if error.kind() == ErrorKind::TooFewRecords => return Ok(None),
            other => other?,
        };
        let measure = measure.unwrap_or(Measure::default_for(cohort.outcome().task()));
        Ok(Some(Self { is_ranked: can_rank(&split, cohort.outcome()), frame, split, measure }))
    }

    /// The learner's cross-validated score on `cohort`, which has this one's rows but may have fewer criteria.
    pub(super) fn score(&self, learner: &impl Learner, cohort: &Cohort) -> Result<f64> {
        let frame = self.frame.with_cohort(cohort);
        let cases = run::cross_predict(&frame, learner, &self.split, &Progress::default())?;
        let score = Sample::new(&frame, &cases, self.is_ranked).value(self.measure)?;
        let expected = || format!("one with a value for {} on these inner folds", cohort.outcome().task());
        score.ok_or_else(|| Error::parameter("the measure", self.measure, expected()))
    }
}
