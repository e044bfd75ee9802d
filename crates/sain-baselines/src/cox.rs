use sain_core::{
    Cohort, Configurable, Error, Learner, Model, Outcome, Parameter, Prediction, Result, Run, Schema, Stored,
    Table, Task,
};
use sain_encode::{FittedDense, Scaling};
use sain_stats::{BaselineHazard, Linear};
use serde::{Deserialize, Serialize};

use crate::inputs::{encode, predict_rows};

/// Cox's proportional hazards with a ridge penalty. Tied times follow Breslow's rule in the slopes, and
/// Efron's in the baseline.
///
/// ```
/// use sain_baselines::Cox;
/// use sain_core::{Column, Learner, Model, Table, Target, record};
///
/// let table = Table::new([
///     Column::numeric("age", [80.0, 70.0, 60.0, 50.0]),
///     Column::numeric("days", [10.0, 40.0, 90.0, 120.0]),
///     Column::numeric("died", [1.0, 1.0, 1.0, 0.0]),
/// ])?;
/// let model = Cox::new().fit(&table.cohort(&Target::survival("days", "died"))?)?;
/// let chance = |age: i32| model.predict_one(&record! { "age" => age }).map(|p| p.survival().unwrap().at_least(60.0));
/// assert!(chance(50)? > chance(80)?);
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cox {
    penalty: f64,
    scaling: Scaling,
}

impl Default for Cox {
    fn default() -> Self {
        Self { penalty: 1.0, scaling: Scaling::Standard }
    }
}

impl Cox {
    /// A penalty of 1 on standardised inputs.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets λ, which adds `λ‖β‖² / 2` to minus the log of the partial likelihood.
    pub fn penalty(self, penalty: f64) -> Self {
        Self { penalty, ..self }
    }

    /// Sets how numbers are scaled, and so the units of the slopes.
    pub fn scaling(self, scaling: Scaling) -> Self {
        Self { scaling, ..self }
    }
}

impl Configurable for Cox {
    fn parameters() -> Vec<Parameter<Self>> {
        vec![Parameter::number("penalty", "The ridge penalty", 0.0.., |it: &Self| it.penalty, Self::penalty)]
    }

    fn for_run(self, _run: &Run) -> Self {
        self
    }
}

impl Learner for Cox {
    type Model = CoxModel;

    fn fit(&self, cohort: &Cohort) -> Result<CoxModel> {
        let Outcome::Survival { times, events } = cohort.outcome() else {
            return Err(Error::unsupported("cox", cohort.outcome().task()));
        };
        let (dense, matrix) = encode(cohort, self.scaling)?;
        let fit = sain_stats::Cox::new().penalty(self.penalty).fit(
            matrix.view(),
            times,
            events,
            cohort.weights(),
        )?;
        let scores = fit.line.scores(matrix.view());
        let baseline = BaselineHazard::efron(times, events, cohort.weights(), &scores)?;
        Ok(CoxModel { dense, line: fit.line, baseline, horizon: times.iter().copied().fold(0.0, f64::max) })
    }

    fn supports(&self, task: Task) -> bool {
        task == Task::Survival
    }
}

/// A fitted [`Cox`]. Life expectancy is restricted to the last training time.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CoxModel {
    dense: FittedDense,
    line: Linear,
    baseline: BaselineHazard,
    horizon: f64,
}

impl CoxModel {
    /// The log of the hazard, relative to the mean record's.
    pub fn line(&self) -> &Linear {
        &self.line
    }

    /// What each slope multiplies, such as `age` or `sex = male`.
    pub fn names(&self) -> Vec<String> {
        self.dense.names()
    }
}

impl Stored for CoxModel {}

impl Model for CoxModel {
    fn schema(&self) -> &Schema {
        self.dense.schema()
    }

    fn predict(&self, queries: &Table) -> Result<Vec<Prediction>> {
        predict_rows(&self.dense, queries, |row| match self.baseline.times() {
            [] => Prediction::abstain("no record had the event, so there is no hazard to estimate"),
            _ => self.baseline.curve(self.line.score(row), self.horizon).into(),
        })
    }
}
