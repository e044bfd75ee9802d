use serde::{Deserialize, Serialize};

use crate::{Cohort, Error, Overview, Prediction, Record, Request, Result, Schema, Table, Task};

/// The seed of everything random, unless the user gives another.
pub const DEFAULT_SEED: u64 = 0x5A1;

/// A method with its settings. Steps such as SMOTE or PCA wrap a learner and are one, so
/// cross-validation refits them inside each fold.
pub trait Learner: Send + Sync {
    /// What fitting gives.
    type Model: Model;

    /// Learns everything the model needs from `cohort` alone.
    fn fit(&self, cohort: &Cohort) -> Result<Self::Model>;

    /// Whether the method predicts this kind of outcome. List those that it does.
    fn supports(&self, _task: Task) -> bool {
        true
    }

    /// Whether the method tells [competing causes](Cohort::causes) of an event apart.
    fn supports_causes(&self) -> bool {
        false
    }

    /// Each record's prediction from all the other patients, where that takes less than a fit per patient.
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

    /// As [`Self::predict`], with more asked. A model that has no neighbours refuses conditions on them.
    fn predict_with(&self, queries: &Table, request: &Request) -> Result<Vec<Prediction>> {
        request.refuse_conditions()?;
        self.predict(queries)
    }

    /// The prediction for one patient.
    fn predict_one(&self, query: &Record) -> Result<Prediction> {
        let mut predictions = self.predict(&Table::from_records(std::slice::from_ref(query))?)?;
        predictions.pop().ok_or_else(|| Error::External("the model gave no prediction for the query".into()))
    }

    /// What the user should know about the fit, such as a constant column or the settings chosen.
    fn notes(&self) -> Vec<String> {
        Vec::new()
    }

    /// What tuning and selection chose, from the outermost step inwards.
    fn choices(&self) -> Vec<Choice> {
        Vec::new()
    }

    /// What the model learned, if it can say. For survival, `time` is when the effects are wanted.
    fn overview(&self, _time: Option<f64>) -> Result<Option<Overview>> {
        Ok(None)
    }
}

/// Something that a fit chose by looking at its training records, such as `k` or a subset of the criteria.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Choice {
    /// What was to be chosen.
    pub name: String,
    /// What was chosen.
    pub value: String,
}

impl Choice {
    /// The choice of `value` for `name`.
    pub fn new(name: impl Into<String>, value: impl ToString) -> Self {
        Self { name: name.into(), value: value.to_string() }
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

    fn supports_causes(&self) -> bool {
        (**self).supports_causes()
    }

    fn leave_one_out(&self, cohort: &Cohort) -> Option<Result<Vec<Prediction>>> {
        (**self).leave_one_out(cohort)
    }
}
