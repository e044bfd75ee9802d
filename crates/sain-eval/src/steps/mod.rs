//! Steps that wrap a [`Learner`] and are one, so that cross-validation refits them in each fold.

mod class_weights;
mod conformal;
mod genetic;
mod inner;
mod screening;
mod smote;
mod tuned;

use sain_core::{
    Choice, Cohort, Learner, Model, Overview, Prediction, Request, Result, Schema, Stored, Table,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use class_weights::ClassWeights;
pub use conformal::{Conformal, ConformalModel};
pub use genetic::GeneticSelection;
pub use screening::PearsonScreen;
pub use smote::Smote;
pub use tuned::{Tuned, TunedModel};

/// A model fitted on some of the criteria. Queries need only those.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SelectionModel<M> {
    inner: M,
    selected: Vec<String>,
    offered: usize,
}

impl<M> SelectionModel<M> {
    fn fit(learner: &impl Learner<Model = M>, cohort: &Cohort, kept: &[bool]) -> Result<Self> {
        let cohort = with_criteria(cohort, kept)?;
        let selected = cohort.table().columns().iter().map(|column| column.name().to_owned()).collect();
        Ok(Self { inner: learner.fit(&cohort)?, selected, offered: kept.len() })
    }

    /// The names of the chosen criteria, in the table's order.
    pub fn selected(&self) -> &[String] {
        &self.selected
    }

    /// The model of those criteria.
    pub fn inner(&self) -> &M {
        &self.inner
    }
}

fn with_criteria(cohort: &Cohort, kept: &[bool]) -> Result<Cohort> {
    let mut kept = kept.iter();
    cohort.with_table(&cohort.table().retain(|_| kept.next() == Some(&true)))
}

impl<M: Serialize + DeserializeOwned> Stored for SelectionModel<M> {}

impl<M: Model> Model for SelectionModel<M> {
    fn schema(&self) -> &Schema {
        self.inner.schema()
    }

    fn predict(&self, queries: &Table) -> Result<Vec<Prediction>> {
        self.inner.predict(queries)
    }

    fn predict_with(&self, queries: &Table, request: &Request) -> Result<Vec<Prediction>> {
        self.inner.predict_with(queries, request)
    }

    fn overview(&self, time: Option<f64>) -> Result<Option<Overview>> {
        self.inner.overview(time)
    }

    fn choices(&self) -> Vec<Choice> {
        [vec![Choice::new("criteria", self.selected.join(", "))], self.inner.choices()].concat()
    }

    fn notes(&self) -> Vec<String> {
        const NAMES_SHOWN: usize = 20;
        let (count, shown) = (self.selected.len(), &self.selected[..self.selected.len().min(NAMES_SHOWN)]);
        let more = if count > NAMES_SHOWN { ", ..." } else { "" };
        let note = format!("{count} of {} criteria are selected: {}{more}", self.offered, shown.join(", "));
        [vec![note], self.inner.notes()].concat()
    }
}
