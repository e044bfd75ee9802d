use std::cmp::Reverse;
use std::sync::Arc;

use ndarray::{Array2, s};
use sain_core::{
    ClassEstimate, Cohort, Configurable, DEFAULT_SEED, Interval, Learner, Model, Overview, Parameter,
    Prediction, Result, Run, Schema, ScoreScale, Stored, Table, Task,
};
use sain_encode::{FittedDense, Scaling};
use sain_stats::{FittedLogistic, Linear, SlopeCovariance, log_odds, secant};
use serde::{Deserialize, Serialize};

use super::explain::{column_means, predict_explained};
use super::overview::{Score, Training};
use super::{affords_intervals, per_patient};
use crate::inputs::{encode_sample, labels_of};
use crate::sample::{sample_note, thinned};

/// With more than two classes, the default sample is the first over the classes, but at least the second.
const MULTINOMIAL_ROWS: (usize, usize) = (750_000, 10_000);

/// Logistic regression with a ridge penalty; multinomial for more than two classes.
///
/// Its [overview](Model::overview) has the log-odds of the positive class. With more classes, it has those of
/// each class against the commonest.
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
    level: f64,
    explained: bool,
    seed: u64,
}

impl Default for Logistic {
    fn default() -> Self {
        Self {
            penalty: 1.0,
            scaling: Scaling::Standard,
            max_rows: None,
            level: Interval::DEFAULT_LEVEL,
            explained: true,
            seed: DEFAULT_SEED,
        }
    }
}

impl Logistic {
    /// A penalty of 1 on standardised inputs.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets λ, which adds `λ‖β‖² / 2` to the summed loss. With 0, separable classes are an error.
    /// Where patients repeat, it is multiplied by their mean number of rows.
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

    /// Sets the level of the coefficients' intervals. The default is 0.95.
    pub fn level(self, level: f64) -> Self {
        Self { level, ..self }
    }

    /// Sets whether answers are explained and the model keeps an [overview](Model::overview). By default they are.
    pub fn explained(self, explained: bool) -> Self {
        Self { explained, ..self }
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
            Parameter::level(|it| it.level, Self::level),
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
        self.seed(run.seed).explained(run.listed.is_some())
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
        let penalty = per_patient(self.penalty, &sample);
        let solver = sain_stats::Logistic::new().penalty(penalty);
        let fit = solver.fit(matrix.view(), &codes, labels.levels().len(), sample.weights())?;
        let note = sample_note("logistic regression", sample.len(), cohort.len());
        let (classes, positive) = (labels.levels().into(), cohort.outcome().positive_class());
        let means = self.explained.then(|| column_means(matrix.view(), &sample));
        let mut model = LogisticModel { dense, classes, fit, note, positive, means, overview: None };
        if let Some(means) = &model.means {
            let errors = SlopeCovariance::new(matrix.view(), sample.weights(), sample.groups(), penalty)?;
            let covariance = affords_intervals(sample.len(), model.fit.lines.len() * matrix.ncols())
                .then(|| errors.of_logistic(&model.fit, &codes).ok())
                .flatten();
            let counts = labels.counts();
            let commonest = (0..counts.len()).min_by_key(|&class| Reverse(counts[class])).unwrap_or(0);
            let reference = positive.map_or(commonest, |positive| 1 - positive);
            let others = Vec::from_iter((0..counts.len()).filter(|&class| class != reference));
            let scores = others.into_iter().map(|class| model.against(class, reference, covariance.as_ref()));
            let training = Training {
                dense: &model.dense,
                table: cohort.table(),
                cohort: &sample,
                matrix: matrix.view(),
                means,
            };
            model.overview = training.overview(ScoreScale::LogOdds, scores, self.level, errors.freedom());
        }
        Ok(model)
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
        /// Of two classes, the one whose odds are explained.
        #[serde(default)]
        positive: Option<usize>,
        /// The mean training record's row of the matrix, if answers are explained.
        #[serde(default)]
        means: Option<Vec<f64>>,
        #[serde(default)]
        overview: Option<Overview>,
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
        self.positive.is_none_or(|class| class < self.classes.len())
            && self.fit.lines.len() == lines
            && self.fit.lines.iter().all(|line| line.slopes.len() == self.dense.width())
    }

    /// The mix of the lines that has these `shares` of each class's score. Of two classes, the first scores 0.
    fn mixed(&self, shares: &[f64]) -> Linear {
        let mut mixed = Linear { intercept: 0.0, slopes: vec![0.0; self.dense.width()] };
        for (line, share) in
            self.fit.lines.iter().rev().zip(shares.iter().rev()).filter(|(_, share)| **share != 0.0)
        {
            mixed.intercept += share * line.intercept;
            mixed.slopes.iter_mut().zip(&line.slopes).for_each(|(sum, slope)| *sum += share * slope);
        }
        mixed
    }

    /// The log of one class's odds against another's, given the covariance of all the lines' slopes.
    fn against(&self, class: usize, reference: usize, covariance: Option<&Array2<f64>>) -> Score {
        let mut shares = vec![0.0; self.classes.len()];
        (shares[class], shares[reference]) = (1.0, -1.0);
        let width = self.dense.width();
        let covariance = covariance.map(|all| {
            let block =
                |a: usize, b: usize| all.slice(s![a * width..(a + 1) * width, b * width..(b + 1) * width]);
            if self.fit.lines.len() == 1 {
                return all.clone();
            }
            &block(class, class) + &block(reference, reference)
                - block(class, reference)
                - block(reference, class)
        });
        let name = format!("ln(P({}) / P({}))", self.classes[class], self.classes[reference]);
        Score { name, class: Some(self.classes[class].clone()), line: self.mixed(&shares), covariance }
    }

    /// The log-odds of `class` against all the others, as a line that is exact at `row` and at `means`.
    fn against_all(&self, class: usize, row: &[f64], means: &[f64]) -> Linear {
        let scores = |row: &[f64]| {
            let unscored = std::iter::repeat_n(0.0, self.classes.len() - self.fit.lines.len());
            Vec::from_iter(unscored.chain(self.fit.lines.iter().map(|line| line.score(row))))
        };
        let in_scores = secant(&scores(means), &scores(row), |scores| log_odds(scores, class));
        let mixed = self.mixed(&in_scores.slopes);
        Linear { intercept: mixed.intercept + in_scores.intercept, ..mixed }
    }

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
        predict_explained(&self.dense, self.means.as_deref(), queries, |row, explainer| {
            let estimate = ClassEstimate::new(Arc::clone(&self.classes), self.fit.probabilities(row));
            let class = self.positive.unwrap_or_else(|| estimate.likeliest());
            let mut prediction = Prediction::from(estimate);
            prediction.explanation = explainer.filter(|_| self.classes.len() > 1).map(|explainer| {
                let line = self.against_all(class, row, explainer.means);
                explainer.explain(&line, row, ScoreScale::LogOdds, Some(&self.classes[class]))
            });
            prediction
        })
    }

    fn notes(&self) -> Vec<String> {
        Vec::from_iter(self.note.clone())
    }

    fn overview(&self, _time: Option<f64>) -> Result<Option<Overview>> {
        Ok(self.overview.clone())
    }
}
