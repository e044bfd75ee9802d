use sain_core::{Cohort, Learner, Model, Prediction, Result, Schema, Table, Task};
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

impl<M: Model> Model for WithPcaModel<M> {
    fn schema(&self) -> &Schema {
        self.pca.schema()
    }

    fn predict(&self, queries: &Table) -> Result<Vec<Prediction>> {
        self.pca.dense.qualify(queries, self.model.predict(&self.pca.transform(queries)?)?)
    }

    fn notes(&self) -> Vec<String> {
        [vec![self.pca.note()], self.model.notes()].concat()
    }
}
