use std::sync::atomic::{AtomicUsize, Ordering};

use sain_core::{
    Cohort, Estimate, Interval, Learner, Model, NumberEstimate, Outcome, Prediction, Result, Schema, Table,
    Task,
};
use sain_eval::conformance::{Check, Suite};
use serde::{Deserialize, Serialize};

use crate::support::{Line, LineModel};

#[test]
fn a_sound_learner_passes() {
    Suite::new().assert(&Line(1.0));
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Fault {
    Drifts,
    DropsWeights,
    PanicsOnOneRow,
    SeesItself,
    ClaimsNoSurvival,
    SortsQueries,
    ForgetsOnSaving,
    CountsRows,
    RecallsOtherVisits,
    DropsEarlySteps,
    Extrapolates,
    WideIntervals,
    ClaimsCauses,
    TrustsItsFile,
}

#[derive(Serialize, Deserialize)]
struct FaultyModel {
    inner: LineModel,
    fault: Fault,
    #[serde(skip)]
    is_fresh: bool,
    rows: usize,
}

impl Learner for Fault {
    type Model = FaultyModel;

    fn fit(&self, cohort: &Cohort) -> Result<FaultyModel> {
        static FITS: AtomicUsize = AtomicUsize::new(0);
        let inner = match self {
            Self::Drifts => Line(1.0 + FITS.fetch_add(1, Ordering::Relaxed) as f64 * 1e-9).fit(cohort),
            Self::DropsWeights => Line(1.0).fit(&Cohort::new(cohort.table(), cohort.outcome().clone())?),
            Self::PanicsOnOneRow if cohort.len() == 1 => std::panic::resume_unwind(Box::new(())),
            _ => Line(1.0).fit(cohort),
        }?;
        Ok(FaultyModel { inner, fault: *self, is_fresh: true, rows: cohort.len() })
    }

    fn supports(&self, task: Task) -> bool {
        (*self, task) != (Self::ClaimsNoSurvival, Task::Survival)
    }

    fn supports_causes(&self) -> bool {
        *self == Self::ClaimsCauses
    }

    fn leave_one_out(&self, cohort: &Cohort) -> Option<Result<Vec<Prediction>>> {
        if let (Self::RecallsOtherVisits, Outcome::Numbers(numbers)) = (self, cohort.outcome()) {
            return Some(Ok(numbers
                .iter()
                .map(|&value| NumberEstimate { value, interval: None }.into())
                .collect()));
        }
        (*self == Self::SeesItself).then(|| self.fit(cohort)?.predict(cohort.table()))
    }
}

impl Model for FaultyModel {
    fn schema(&self) -> &Schema {
        self.inner.schema()
    }

    fn predict(&self, queries: &Table) -> Result<Vec<Prediction>> {
        let mut answers = self.inner.predict(queries)?;
        match self.fault {
            Fault::SortsQueries => answers.sort_by_key(Prediction::to_string),
            Fault::ForgetsOnSaving if !self.is_fresh => answers.fill(Prediction::blank()),
            Fault::TrustsItsFile if self.rows == 0 => std::panic::resume_unwind(Box::new(())),
            _ => {}
        }
        for answer in &mut answers {
            match (self.fault, &mut answer.estimate) {
                (Fault::CountsRows, _) => answer.support = Some(self.rows as f64),
                (Fault::DropsEarlySteps, Estimate::Survival(curve)) => curve.steps.retain(|it| it.time > 2.5),
                (Fault::Extrapolates, Estimate::Survival(curve)) => curve.horizon *= 2.0,
                (Fault::WideIntervals, Estimate::Number(number)) => {
                    number.interval = Some(Interval::around(number.value, 5.0, f64::NAN));
                }
                _ => {}
            }
        }
        Ok(answers)
    }
}

#[test]
fn each_fault_fails_its_check_unless_exempt_with_a_reason() {
    for (fault, check) in [
        (Fault::Drifts, Check::Refit),
        (Fault::Drifts, Check::Threads),
        (Fault::DropsWeights, Check::RowWeights),
        (Fault::PanicsOnOneRow, Check::OneRow),
        (Fault::SeesItself, Check::LeaveOneOut),
        (Fault::ClaimsNoSurvival, Check::UnsupportedTask),
        (Fault::SortsQueries, Check::QueryOrder),
        (Fault::SortsQueries, Check::Batch),
        (Fault::SortsQueries, Check::LearnsSignal),
        (Fault::ForgetsOnSaving, Check::SaveLoad),
        (Fault::RecallsOtherVisits, Check::RepeatedPatients),
        (Fault::CountsRows, Check::CopiedRows),
        (Fault::DropsEarlySteps, Check::KaplanMeier),
        (Fault::Extrapolates, Check::FollowUp),
        (Fault::WideIntervals, Check::NeverNegative),
        (Fault::WideIntervals, Check::Level),
        (Fault::ClaimsCauses, Check::Causes),
        (Fault::TrustsItsFile, Check::ChangedField),
    ] {
        let fails = |suite: Suite| !suite.only([check]).failures(&fault).is_empty();
        assert!(fails(Suite::new().exempt(check, "")), "{fault:?} passes {check:?}");
        assert!(!fails(Suite::new().exempt(check, "it is meant to fail")));
    }
}
