use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;
use sain_core::{
    Choice, Cohort, Configurable, Error, ErrorKind, Learner, Model, Overview, Parameter, Prediction,
    Progress, Request, Result, Run, Schema, Stored, Table, Task,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::inner::Inner;
use crate::{Folds, Measure};

/// Chooses among settings by cross-validation inside the training cohort, then refits the best on
/// all of it. Evaluating this learner is nested cross-validation.
///
/// ```
/// # fn wrap<L: sain_core::Learner>(with_k: impl Fn(usize) -> L) -> impl sain_core::Learner {
/// use sain_eval::{Measure, Tuned};
/// Tuned::over("k", [3, 7, 15, 31], with_k).measure(Measure::Auc)
/// # }
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tuned<L> {
    candidates: Vec<L>,
    /// What it means to choose each candidate.
    #[serde(default)]
    choices: Vec<Choice>,
    folds: Folds,
    measure: Option<Measure>,
    #[serde(skip)]
    progress: Progress,
}

impl<L> Tuned<L> {
    /// Chooses among `candidates` with 5 inner folds. A tie goes to the earlier one.
    pub fn new(candidates: impl IntoIterator<Item = L>) -> Self {
        let candidates: Vec<L> = candidates.into_iter().collect();
        let choices = (1..=candidates.len()).map(|number| Choice::new("candidate", number)).collect();
        Self { candidates, choices, folds: Folds::k_fold(5), measure: None, progress: Progress::default() }
    }

    /// Chooses among the `values` of one setting, and reports the choice under its `name`.
    pub fn over<V: ToString>(
        name: &str,
        values: impl IntoIterator<Item = V>,
        learner: impl Fn(V) -> L,
    ) -> Self {
        let both = values.into_iter().map(|value| (Choice::new(name, value.to_string()), learner(value)));
        let (choices, candidates): (_, Vec<L>) = both.unzip();
        Self { choices, ..Self::new(candidates) }
    }

    /// Sets the inner folds.
    pub fn folds(self, folds: Folds) -> Self {
        Self { folds, ..self }
    }

    /// Sets what to choose by, in place of [`Measure::default_for`] the task.
    pub fn measure(self, measure: Measure) -> Self {
        Self { measure: Some(measure), ..self }
    }

    /// Sets the seed of the inner folds.
    pub fn seed(self, seed: u64) -> Self {
        Self { folds: self.folds.seed(seed), ..self }
    }

    /// Reports each candidate that is scored.
    pub fn progress(self, progress: Progress) -> Self {
        Self { progress, ..self }
    }
}

impl<L: 'static> Configurable for Tuned<L> {
    fn parameters() -> Vec<Parameter<Self>> {
        Vec::new()
    }

    fn for_run(self, run: &Run) -> Self {
        self.seed(run.seed).progress(run.progress.clone())
    }
}

/// The model of the candidate that [`Tuned`] chose.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TunedModel<M> {
    inner: M,
    chosen: usize,
    scores: Vec<Option<f64>>,
    #[serde(default)]
    choice: Option<Choice>,
}

impl<M> TunedModel<M> {
    /// The position of the chosen candidate.
    pub fn chosen(&self) -> usize {
        self.chosen
    }

    /// Each candidate's inner score; `None` if it could not be validated. The best of them flatters the model.
    pub fn scores(&self) -> &[Option<f64>] {
        &self.scores
    }

    /// The chosen candidate's model.
    pub fn inner(&self) -> &M {
        &self.inner
    }
}

impl<L: Learner> Learner for Tuned<L> {
    type Model = TunedModel<L::Model>;

    fn fit(&self, cohort: &Cohort) -> Result<Self::Model> {
        let (count, done) = (self.candidates.len(), AtomicUsize::new(0));
        if count == 0 {
            return Err(Error::parameter("the number of candidates", 0, "at least 1"));
        }
        crate::run::require_support(self, cohort)?;
        let (mut chosen, mut scores) = (0, vec![None; count]);
        if let Some(inner) = Inner::new(cohort, &self.folds, self.measure)? {
            let score = |candidate: &L| {
                let score = match inner.score(candidate, cohort) {
                    // An inner fold may be too small for a candidate that the whole cohort suits.
                    Err(error) if error.kind() == ErrorKind::TooFewRecords => None,
                    score => Some(score?),
                };
                self.progress.report(done.fetch_add(1, Ordering::Relaxed) + 1, count)?;
                Ok(score)
            };
            scores = self
                .candidates
                .par_iter()
                .map(score)
                .collect::<Vec<_>>()
                .into_iter()
                .collect::<Result<_>>()?;
            let loss = |at: usize| scores[at].map_or(f64::INFINITY, |score| inner.measure.loss(score));
            chosen = (0..count)
                .fold(0, |best, at| if loss(at) < loss(best) - 1e-9 * loss(at).abs() { at } else { best });
        }
        let choice = self.choices.get(chosen).cloned();
        Ok(TunedModel { inner: self.candidates[chosen].fit(cohort)?, chosen, scores, choice })
    }

    fn supports(&self, task: Task) -> bool {
        self.candidates.iter().all(|candidate| candidate.supports(task))
    }

    fn supports_causes(&self) -> bool {
        self.candidates.iter().all(L::supports_causes)
    }
}

impl<M: Serialize + DeserializeOwned> Stored for TunedModel<M> {}

impl<M: Model> Model for TunedModel<M> {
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
        self.choice.iter().cloned().chain(self.inner.choices()).collect()
    }

    fn notes(&self) -> Vec<String> {
        let note = match self.scores.get(self.chosen) {
            Some(Some(_)) => format!("tuning chose candidate {} of {}", self.chosen + 1, self.scores.len()),
            _ => "the records are too few or too alike to tune on, so the first candidate is used".to_owned(),
        };
        [vec![note], self.inner.notes()].concat()
    }
}
