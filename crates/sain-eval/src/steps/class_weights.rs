use sain_core::{Cohort, Configurable, Error, Learner, Outcome, Parameter, Result, Run, Task, label_key};
use serde::{Deserialize, Serialize};

/// Weights the training records by class: by default so that each class has the same total.
/// Probabilities are then those of that balance, not of the cohort.
///
/// ```
/// # fn wrap<L: sain_core::Learner>(learner: L) -> impl sain_core::Learner {
/// sain_eval::ClassWeights::new(learner).weights([("yes", 5.0)])
/// # }
/// ```
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ClassWeights<L> {
    learner: L,
    weights: Option<Vec<(String, f64)>>,
}

impl<L> ClassWeights<L> {
    /// Balances the classes for `learner`.
    pub fn new(learner: L) -> Self {
        Self { learner, weights: None }
    }

    /// Gives the named classes these weights instead, and the others 1. At least one must be in the cohort.
    pub fn weights<S: Into<String>>(self, weights: impl IntoIterator<Item = (S, f64)>) -> Self {
        Self { weights: Some(weights.into_iter().map(|(class, w)| (class.into(), w)).collect()), ..self }
    }
}

impl<L: 'static> Configurable for ClassWeights<L> {
    fn parameters() -> Vec<Parameter<Self>> {
        Vec::new()
    }

    fn for_run(self, _run: &Run) -> Self {
        self
    }
}

impl<L: Learner> Learner for ClassWeights<L> {
    type Model = L::Model;

    fn fit(&self, cohort: &Cohort) -> Result<L::Model> {
        let Outcome::Classes(labels) = cohort.outcome() else {
            return Err(Error::unsupported("class weighting", cohort.outcome().task()));
        };
        cohort.require(1)?;
        let by_class: Vec<f64> = match &self.weights {
            Some(given) => {
                let find =
                    |level: &String| given.iter().find(|(class, _)| label_key(class) == label_key(level));
                // A fold may lack a rare class, but a list that matches no class is a slip.
                if let Some((class, _)) =
                    given.first().filter(|_| labels.levels().iter().all(|l| find(l).is_none()))
                {
                    return Err(Error::parameter(
                        "a weighted class",
                        class,
                        format!("one of {}", labels.levels().join(", ")),
                    ));
                }
                labels.levels().iter().map(|level| find(level).map_or(1.0, |pair| pair.1)).collect()
            }
            None => {
                let totals = labels.totals(cohort.weights());
                let share =
                    (0..cohort.len()).map(|row| cohort.weight(row)).sum::<f64>() / totals.len() as f64;
                totals.iter().map(|total| share / total).collect()
            }
        };
        let weights = labels.spread(&by_class).into_iter().enumerate().map(|(row, w)| w * cohort.weight(row));
        self.learner.fit(&cohort.clone().with_weights(weights.collect())?)
    }

    fn supports(&self, task: Task) -> bool {
        task == Task::Classification && self.learner.supports(task)
    }
}
