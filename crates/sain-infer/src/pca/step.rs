use sain_core::{
    Choice, Cohort, Configurable, Learner, Model, Overview, Parameter, Prediction, Request, Result, Run,
    Schema, Stored, Table, Task,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{FittedPca, Pca};

/// Principal components as a step before any learner, so that each fold fits its own.
///
/// ```
/// use sain_core::{Column, Learner, Table};
/// use sain_infer::{Pca, PcaKnn};
///
/// let table = Table::new([
///     Column::numeric("height", [150.0, 160.0, 170.0, 180.0]),
///     Column::numeric("weight", [52.0, 58.0, 71.0, 79.0]),
///     Column::nominal("sex", ["f", "f", "m", "m"]),
/// ])?;
/// let model = Pca::new().components(1).before(PcaKnn::new()).fit(&table.labelled("sex")?)?;
/// assert_eq!(model.pca().projection().component_count(), 1);
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct WithPca<L> {
    pca: Pca,
    learner: L,
}

impl<L> WithPca<L> {
    pub(super) fn new(pca: Pca, learner: L) -> Self {
        Self { pca, learner }
    }
}

impl<L: 'static> Configurable for WithPca<L> {
    fn parameters() -> Vec<Parameter<Self>> {
        let within = |own: Parameter<Pca>| own.within(|it: &Self| &it.pca, |it, pca| Self { pca, ..it });
        Pca::parameters().into_iter().map(within).collect()
    }

    fn for_run(self, _run: &Run) -> Self {
        self
    }
}

impl<L: Learner> Learner for WithPca<L> {
    type Model = WithPcaModel<L::Model>;

    fn fit(&self, cohort: &Cohort) -> Result<Self::Model> {
        cohort.require(1)?;
        let (pca, _) = self.pca.fit_weighted(cohort.table(), cohort.weights())?;
        let model = self.learner.fit(&cohort.with_table(&pca.transform(cohort.table())?)?)?;
        Ok(WithPcaModel { pca, model })
    }

    fn supports(&self, task: Task) -> bool {
        self.learner.supports(task)
    }

    fn supports_causes(&self) -> bool {
        self.learner.supports_causes()
    }
}

/// A fitted [`WithPca`]. Its explanations speak of the components, `pc1` onwards.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WithPcaModel<M> {
    pca: FittedPca,
    model: M,
}

impl<M> WithPcaModel<M> {
    /// The components.
    pub fn pca(&self) -> &FittedPca {
        &self.pca
    }

    /// The model that was fitted on their scores.
    pub fn model(&self) -> &M {
        &self.model
    }
}

impl<M: Serialize + DeserializeOwned> Stored for WithPcaModel<M> {}

impl<M: Model> Model for WithPcaModel<M> {
    fn schema(&self) -> &Schema {
        self.pca.schema()
    }

    fn predict(&self, queries: &Table) -> Result<Vec<Prediction>> {
        self.predict_with(queries, &Request::new())
    }

    fn predict_with(&self, queries: &Table, request: &Request) -> Result<Vec<Prediction>> {
        self.pca.dense.qualify(queries, self.model.predict_with(&self.pca.transform(queries)?, request)?)
    }

    fn choices(&self) -> Vec<Choice> {
        [vec![self.pca.choice()], self.model.choices()].concat()
    }

    fn overview(&self, time: Option<f64>) -> Result<Option<Overview>> {
        self.model.overview(time)
    }

    fn notes(&self) -> Vec<String> {
        [vec![self.pca.note()], self.model.notes()].concat()
    }
}
