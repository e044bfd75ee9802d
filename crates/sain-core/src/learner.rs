use std::fmt;
use std::sync::Arc;

use crate::{Cohort, Error, Prediction, Record, Result, Schema, Table, Task};

/// The seed of everything random, unless the user gives another.
pub const DEFAULT_SEED: u64 = 0x5A1;

/// A method with its settings. Steps such as SMOTE or PCA wrap a learner and are one, so
/// cross-validation refits them inside each fold.
pub trait Learner: Send + Sync {
    /// What fitting gives.
    type Model: Model;

    /// Learns everything the model needs from `cohort` alone.
    fn fit(&self, cohort: &Cohort) -> Result<Self::Model>;

    /// Whether the method predicts this kind of outcome.
    fn supports(&self, _task: Task) -> bool {
        true
    }

    /// Each record's prediction from all the others, where that takes less than a fit per record.
    fn leave_one_out(&self, _cohort: &Cohort) -> Option<Result<Vec<Prediction>>> {
        None
    }
}

/// A fitted method, which owns all that it learned.
pub trait Model: Send + Sync {
    /// The criteria that a query must have.
    fn schema(&self) -> &Schema;

    /// One prediction per row. Criteria are matched by name, and other columns are ignored.
    /// A row's answer does not depend on the other rows, and a blank row gets an abstention.
    fn predict(&self, queries: &Table) -> Result<Vec<Prediction>>;

    /// The prediction for one patient.
    fn predict_one(&self, query: &Record) -> Result<Prediction> {
        let mut predictions = self.predict(&Table::from_records(std::slice::from_ref(query))?)?;
        predictions.pop().ok_or_else(|| Error::External("the model gave no prediction for the query".into()))
    }

    /// What the user should know about the fit, such as a constant column or the settings chosen.
    fn notes(&self) -> Vec<String> {
        Vec::new()
    }
}

impl<L: Learner + ?Sized> Learner for &L {
    type Model = L::Model;

    fn fit(&self, cohort: &Cohort) -> Result<Self::Model> {
        (**self).fit(cohort)
    }

    fn supports(&self, task: Task) -> bool {
        (**self).supports(task)
    }

    fn leave_one_out(&self, cohort: &Cohort) -> Option<Result<Vec<Prediction>>> {
        (**self).leave_one_out(cohort)
    }
}

/// A callback that long work tells how many of its steps are done. The default does nothing.
///
/// ```
/// let progress = sain_core::Progress::new(|done, total| eprintln!("{done} of {total}"));
/// progress.report(1, 10);
/// ```
#[derive(Clone, Default)]
pub struct Progress(Option<Arc<dyn Fn(usize, usize) + Send + Sync>>);

impl Progress {
    /// Calls `callback` with the steps done and the steps in all, from any thread.
    pub fn new(callback: impl Fn(usize, usize) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(callback)))
    }

    /// Says that `done` of `total` steps are done.
    pub fn report(&self, done: usize, total: usize) {
        if let Some(callback) = &self.0 {
            callback(done, total);
        }
    }
}

impl fmt::Debug for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Progress")
    }
}
