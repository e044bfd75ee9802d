//! The checks that every [`Learner`] passes, on small made-up cohorts of each task it supports.
//!
//! ```no_run
//! # fn test<L: sain_core::Learner>(my_learner: L) where L::Model: serde::Serialize + serde::de::DeserializeOwned {
//! use sain_eval::conformance::{Check, Suite};
//!
//! Suite::new().exempt(Check::OneRow, "a variance needs two records").assert(&my_learner);
//! # }
//! ```

mod checks;
mod data;
mod outcomes;
mod patients;
mod stored;
mod validity;

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use sain_core::{Learner, Task};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// One promise of a [`Learner`]. Wherever answers are asked for, they must be well formed: one per
/// query, finite, with probabilities that sum to 1, curves that fall, and explanations that add up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Check {
    /// New patients' answers follow an obvious signal, with two classes and with three.
    LearnsSignal,
    /// The order of queries, and of their columns, changes no bit. Nor does an extra column.
    QueryOrder,
    /// A query gets the same bits alone as beside others, an extreme one included.
    Batch,
    /// Fitting and predicting give the same bits on one thread and on many.
    Threads,
    /// A second fit gives the same model file.
    Refit,
    /// A model gives the same bits after a round trip through MessagePack.
    SaveLoad,
    /// A cohort of one record works.
    OneRow,
    /// One numeric criterion works, and so does one nominal criterion.
    OneColumn,
    /// One class, or one value of a numeric outcome, is predicted as it is.
    OneClass,
    /// With every time censored, there is an error or an abstention, not a curve.
    NoEvents,
    /// An empty cohort, or one with no criterion, is an error. No queries give no answers.
    EmptyInput,
    /// Missing cells, a constant column and a wholly empty column all work.
    Gaps,
    /// A query with every criterion missing abstains, and the others are answered.
    BlankQuery,
    /// A category that no record has is answered.
    UnseenCategory,
    /// A criterion absent from the queries is an error that names it.
    AbsentColumn,
    /// Renaming the classes, and so reordering them, moves no probability by more than 10⁻⁶.
    RenamedClasses,
    /// Weighting the records with high outcomes raises the answers.
    RowWeights,
    /// Where [`Learner::leave_one_out`] is offered, a record's own outcome does not reach its answer.
    LeaveOneOut,
    /// Giving the patients other identifiers changes no bit.
    ShuffledIdentifier,
    /// On noise, with several rows for each patient, the answers in folds and from
    /// [`Learner::leave_one_out`] do not follow the outcome.
    RepeatedPatients,
    /// Copies of each patient's row do not raise the support or the numbers at risk, nor narrow the intervals.
    CopiedRows,
    /// The mean survival curve follows Kaplan-Meier's, deaths on the first days included.
    KaplanMeier,
    /// No step, horizon or interval of a curve lies past follow-up.
    FollowUp,
    /// An outcome that is never negative has no prediction or interval below 0.
    NeverNegative,
    /// Every interval and conformal set has a level, which is the [suite's](Suite::level) if it has one.
    Level,
    /// Where [causes](Learner::supports_causes) are supported, each has a rising incidence that
    /// follows the records', and with survival they sum to 1.
    Causes,
    /// A stored form with one field changed is an error, or a model that neither panics nor hangs.
    ChangedField,
    /// A task that the learner does not support is [`Error::Unsupported`](sain_core::Error::Unsupported).
    UnsupportedTask,
}

impl Check {
    /// The checks of a supported task.
    const OF_SUPPORTED: [Self; 27] = [
        Self::LearnsSignal,
        Self::QueryOrder,
        Self::Batch,
        Self::Threads,
        Self::Refit,
        Self::SaveLoad,
        Self::OneRow,
        Self::OneColumn,
        Self::OneClass,
        Self::NoEvents,
        Self::EmptyInput,
        Self::Gaps,
        Self::BlankQuery,
        Self::UnseenCategory,
        Self::AbsentColumn,
        Self::RenamedClasses,
        Self::RowWeights,
        Self::LeaveOneOut,
        Self::ShuffledIdentifier,
        Self::RepeatedPatients,
        Self::CopiedRows,
        Self::KaplanMeier,
        Self::FollowUp,
        Self::NeverNegative,
        Self::Level,
        Self::Causes,
        Self::ChangedField,
    ];
}

/// A check that a learner did not pass.
#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    /// The check.
    pub check: Check,
    /// The task it ran on.
    pub task: Task,
    /// What was found.
    pub problem: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} ({}): {}", self.check, self.task, self.problem)
    }
}

/// Every [`Check`], less those that are declared exempt.
#[derive(Clone, Debug, Default)]
pub struct Suite {
    exemptions: Vec<(Check, String)>,
    only: Option<Vec<Check>>,
    level: Option<f64>,
}

impl Suite {
    /// Every check.
    pub fn new() -> Self {
        Self::default()
    }

    /// Skips a check, for the reason given. An empty reason exempts nothing.
    pub fn exempt(mut self, check: Check, reason: impl Into<String>) -> Self {
        self.exemptions.push((check, reason.into()));
        self
    }

    /// Runs only these checks, as when mending one.
    pub fn only(self, checks: impl IntoIterator<Item = Check>) -> Self {
        Self { only: Some(checks.into_iter().collect()), ..self }
    }

    /// States the level that the learner was set to, which all its intervals must then carry.
    pub fn level(self, level: f64) -> Self {
        Self { level: Some(level), ..self }
    }

    /// Runs the checks, and lists those that fail. A panic in the learner is a failure too.
    #[must_use]
    pub fn failures<L>(&self, learner: &L) -> Vec<Failure>
    where
        L: Learner<Model: Serialize + DeserializeOwned>,
    {
        let mut failures = Vec::new();
        for task in [Task::Classification, Task::Regression, Task::Survival] {
            let trial = checks::Trial::new(learner, task, self.level);
            let checks =
                if learner.supports(task) { &Check::OF_SUPPORTED[..] } else { &[Check::UnsupportedTask] };
            for &check in checks.iter().filter(|&&check| !self.is_exempt(check)) {
                let verdict = catch_unwind(AssertUnwindSafe(|| trial.run(check)));
                if let Err(problem) = verdict.unwrap_or_else(|_| Err("the learner panicked".into())) {
                    failures.push(Failure { check, task, problem: problem.to_string() });
                }
            }
        }
        failures
    }

    /// Runs the checks in a test.
    ///
    /// # Panics
    /// With a line for each check that fails.
    #[track_caller]
    pub fn assert<L>(&self, learner: &L)
    where
        L: Learner<Model: Serialize + DeserializeOwned>,
    {
        let lines: Vec<String> = self.failures(learner).iter().map(Failure::to_string).collect();
        assert!(lines.is_empty(), "the learner does not conform:\n{}", lines.join("\n"));
    }

    fn is_exempt(&self, check: Check) -> bool {
        self.only.as_ref().is_some_and(|only| !only.contains(&check))
            || self.exemptions.iter().any(|(exempt, reason)| *exempt == check && !reason.trim().is_empty())
    }
}

/// The result of one check.
type Verdict<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

fn ensure(holds: bool, problem: impl Into<String>) -> Verdict {
    if holds { Ok(()) } else { Err(problem.into().into()) }
}
