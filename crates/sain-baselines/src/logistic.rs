use std::sync::Arc;

use sain_core::{
    ClassEstimate, Cohort, Configurable, DEFAULT_SEED, Learner, Model, Parameter, Prediction, Result, Run,
    Schema, Stored, Table, Task,
};
use sain_encode::{FittedDense, Scaling};
use sain_stats::{FittedLogistic, Linear};
use serde::{Deserialize, Serialize};

use crate::inputs::{encode_sample, labels_of, predict_rows};
use crate::sample::{sample_note, thinned};

/// With more than two classes, the default sample is the first over the classes, but at least the second.
const MULTINOMIAL_ROWS: (usize, usize) = (750_000, 10_000);

/// Logistic regression with a ridge penalty; multinomial for more than two classes.
///
/// ```
/// use sain_baselines::Logistic;
/// use sain_core::{Column, Learner, Table};
///
/// let table = Table::new([Column::numeric("ldl", [1.6, 2.2, 3.8, 5.1]), Column::nominal("ill", ["0", "0", "1", "1"])])?;
/// let model = Logistic::new().penalty(0.5).fit(&table.labelled("ill")?)?;
/// assert!(model.names() == ["ldl"] && model.lines()[0].slopes[0] > 0.0);
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Logistic {
    penalty: f64,
    scaling: Scaling,
    max_rows: Option<usize>,
    seed: u64,
}

impl Default for Logistic {
    fn default() -> Self {
        Self { penalty: 1.0, scaling: Scaling::Standard, max_rows: None, seed: DEFAULT_SEED }
    }
}

impl Logistic {
    /// A penalty of 1 on standardised inputs.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets λ, which adds `λ‖β‖² / 2` to the summed loss. With 0, separable classes are an error.
    pub fn penalty(self, penalty: f64) -> Self {
        Self { penalty, ..self }
    }

    /// Sets how numbers are scaled, and so the units of the slopes.
    pub fn scaling(self, scaling: Scaling) -> Self {
        Self { scaling, ..self }
    }

    /// Sets about how many records are used at most. By default two classes use all, and more use
    /// 750,000 divided by the classes, but at least 10,000.
    pub fn max_rows(self, max_rows: usize) -> Self {
        Self { max_rows: Some(max_rows), ..self }
    }

    /// Sets the seed of the sample.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }
}

impl Configurable for Logistic {
    fn parameters() -> Vec<Parameter<Self>> {
        vec![
            Parameter::number("penalty", "The ridge penalty", 0.0.., |it: &Self| it.penalty, Self::penalty),
            Parameter::count(
                "max-rows",
                "The most records that are used at once",
                1..=usize::MAX,
                |it: &Self| it.max_rows,
                Self::max_rows,
            ),
        ]
    }

    fn for_run(self, run: &Run) -> Self {
        self.seed(run.seed)
    }
}

impl Learner for Logistic {
    type Model = LogisticModel;

    fn fit(&self, cohort: &Cohort) -> Result<LogisticModel> {
        let labels = labels_of("logistic", cohort)?;
        let max_rows = self.max_rows.unwrap_or(match labels.levels().len() {
            ..=2 => usize::MAX,
            classes => (MULTINOMIAL_ROWS.0 / classes).max(MULTINOMIAL_ROWS.1),
        });
        self.check_parameters()?;
        let sample = thinned(cohort, labels, max_rows, self.seed)?;
        let labels = labels_of("logistic", &sample)?;
        let (dense, matrix) = encode_sample(cohort, &sample, self.scaling)?;
        let codes: Vec<usize> = labels.codes().iter().map(|&code| code as usize).collect();
        let solver = sain_stats::Logistic::new().penalty(self.penalty);
        let fit = solver.fit(matrix.view(), &codes, labels.levels().len(), sample.weights())?;
        let note = sample_note("logistic regression", sample.len(), cohort.len());
        Ok(LogisticModel { dense, classes: labels.levels().into(), fit, note })
    }

    fn supports(&self, task: Task) -> bool {
        task == Task::Classification
    }
}

sain_stats::stored_struct! {
    /// A fitted [`Logistic`].
    #[derive(Clone, Debug)]
    pub struct LogisticModel {
        dense: FittedDense,
        classes: Arc<[String]>,
        fit: FittedLogistic,
        note: Option<String>,
    }
}

impl Stored for LogisticModel {}

impl LogisticModel {
    fn is_sound(&self) -> bool {
        let lines = match self.classes.len() {
            0 => return false,
            count @ ..=2 => count - 1,
            count => count,
        };
        self.fit.lines.len() == lines
            && self.fit.lines.iter().all(|line| line.slopes.len() == self.dense.width())
    }
}

impl LogisticModel {
    /// For two classes, the log-odds of the second in sorted order. For more, a softmax score per class.
    pub fn lines(&self) -> &[Linear] {
        &self.fit.lines
    }

    /// What each slope multiplies, such as `age` or `sex = male`.
    pub fn names(&self) -> Vec<String> {
        self.dense.names()
    }
}

impl Model for LogisticModel {
    fn schema(&self) -> &Schema {
        self.dense.schema()
    }

    fn predict(&self, queries: &Table) -> Result<Vec<Prediction>> {
        predict_rows(&self.dense, queries, |row| {
            ClassEstimate::new(Arc::clone(&self.classes), self.fit.probabilities(row)).into()
        })
    }

    fn notes(&self) -> Vec<String> {
        Vec::from_iter(self.note.clone())
    }
}
