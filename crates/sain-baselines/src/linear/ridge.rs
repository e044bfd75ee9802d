use ndarray::{ArrayView2, Axis};
use sain_core::{
    Choice, Cohort, Configurable, DEFAULT_SEED, Error, Flag, Interval, Learner, Model, Outcome, Overview,
    Parameter, Prediction, Result, Run, Schema, ScoreScale, Stored, Table, Task,
};
use sain_encode::{FittedDense, Scaling};
use sain_stats::{ConformalQuantile, FittedRidge, Folds, Linear, OutcomeBound, SlopeCovariance, Split};
use serde::{Deserialize, Serialize};

use super::affords_intervals;
use super::explain::{column_means, predict_explained};
use super::overview::{Score, Training};
use crate::inputs::{encode, weights_of};

const PENALTIES: [f64; 15] =
    [0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1e3, 3e3, 1e4, 3e4, 1e5];
const GROUPED_FOLDS: usize = 5;

/// Ridge regression, with an interval from its held-out errors.
///
/// By default the penalty is the one with the least leave-one-out error, or the least error over
/// five grouped folds where patients repeat. If no training outcome is negative, no answer is; the
/// explanation is then of the line itself, before it is raised to 0.
///
/// ```
/// use sain_baselines::Ridge;
/// use sain_core::{Column, Learner, Model, Table, Target, record};
///
/// let table = Table::new([Column::numeric("dose", [0.0, 1.0, 2.0, 3.0]), Column::numeric("level", [1.0, 3.0, 5.0, 7.0])])?;
/// let model = Ridge::new().fit(&table.cohort(&Target::numbers("level"))?)?;
/// assert!((model.predict_one(&record! { "dose" => 4 })?.number().unwrap().value - 9.0).abs() < 0.1);
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ridge {
    penalty: Option<f64>,
    scaling: Scaling,
    level: f64,
    explained: bool,
    seed: u64,
}

impl Default for Ridge {
    fn default() -> Self {
        Self {
            penalty: None,
            scaling: Scaling::Standard,
            level: Interval::DEFAULT_LEVEL,
            explained: true,
            seed: DEFAULT_SEED,
        }
    }
}

impl Ridge {
    /// A chosen penalty on standardised inputs, and 95% intervals.
    pub fn new() -> Self {
        Self::default()
    }

    /// Fixes λ, which adds `λ‖β‖²` to the summed squared error.
    pub fn penalty(self, penalty: f64) -> Self {
        Self { penalty: Some(penalty), ..self }
    }

    /// Sets how numbers are scaled, and so the units of the slopes.
    pub fn scaling(self, scaling: Scaling) -> Self {
        Self { scaling, ..self }
    }

    /// Sets the share of new patients that the intervals should hold.
    pub fn level(self, level: f64) -> Self {
        Self { level, ..self }
    }

    /// Sets whether answers are explained and the model keeps an [overview](Model::overview). By default they are.
    pub fn explained(self, explained: bool) -> Self {
        Self { explained, ..self }
    }

    /// Sets the seed of the grouped folds.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }
}

/// The penalty with the least error on the folds, and its residuals.
fn best_on_folds(
    split: &Split,
    matrix: ArrayView2<f64>,
    targets: &[f64],
    weights: &[f64],
    penalties: &[f64],
) -> Result<(f64, Vec<f64>)> {
    let mut trials: Vec<(f64, Vec<f64>)> =
        penalties.iter().map(|&penalty| (penalty, targets.to_vec())).collect();
    for fold in split.folds() {
        let (train, tested) = (fold.train(), matrix.select(Axis(0), fold.test()));
        let pick = |all: &[f64]| Vec::from_iter(train.iter().map(|&row| all[row]));
        let solver = sain_stats::Ridge::new(matrix.select(Axis(0), &train).view(), Some(&pick(weights)))?;
        for (penalty, residuals) in &mut trials {
            let predicted = solver.fit(&pick(targets), *penalty)?.scores(tested.view());
            fold.test().iter().zip(predicted).for_each(|(&row, predicted)| residuals[row] -= predicted);
        }
    }
    let error =
        |trial: &(f64, Vec<f64>)| trial.1.iter().zip(weights).map(|(r, weight)| weight * r * r).sum::<f64>();
    Ok(trials.into_iter().min_by(|a, b| error(a).total_cmp(&error(b))).unwrap_or_default())
}

impl Configurable for Ridge {
    fn parameters() -> Vec<Parameter<Self>> {
        vec![
            Parameter::number("penalty", "The ridge penalty", 0.0.., |it: &Self| it.penalty, Self::penalty),
            Parameter::level(|it| it.level, Self::level),
        ]
    }

    fn for_run(self, run: &Run) -> Self {
        self.seed(run.seed).explained(run.listed.is_some())
    }
}

impl Learner for Ridge {
    type Model = RidgeModel;

    fn fit(&self, cohort: &Cohort) -> Result<RidgeModel> {
        let Outcome::Numbers(targets) = cohort.outcome() else {
            return Err(Error::unsupported("ridge", cohort.outcome().task()));
        };
        self.check_parameters()?;
        let (dense, matrix) = encode(cohort, self.scaling)?;
        let (solver, weights) =
            (sain_stats::Ridge::new(matrix.view(), cohort.weights())?, weights_of(cohort));
        let penalties = if self.penalty.is_some() { self.penalty.as_slice() } else { &PENALTIES };
        // A single group cannot be split, and then rows are left out one by one.
        let split = cohort
            .groups()
            .filter(|_| cohort.patient_count() < cohort.len())
            .and_then(|_| Folds::k_fold(GROUPED_FOLDS).seed(self.seed).split(cohort).ok());
        let (penalty, residuals) = match split {
            Some(split) => best_on_folds(&split, matrix.view(), targets, &weights, penalties)?,
            None => solver
                .best(targets, penalties)
                .map(|FittedRidge { penalty, residuals, .. }| (penalty, residuals))?,
        };
        let sizes = Vec::from_iter(residuals.iter().map(|residual| residual.abs()));
        let line = solver.fit(targets, penalty)?;
        let (means, mut overview) = (self.explained.then(|| column_means(matrix.view(), cohort)), None);
        if let Some(means) = &means {
            let errors = SlopeCovariance::new(matrix.view(), cohort.weights(), cohort.groups(), penalty)?;
            let found =
                affords_intervals(cohort.len(), matrix.ncols()).then(|| errors.of_ridge(&line, targets).ok());
            let (covariance, freedom) = found.flatten().filter(|&(_, freedom)| freedom > 0.5).unzip();
            let name = cohort.target().columns().concat();
            let scores = [Score { name, class: None, line: line.clone(), covariance }].into_iter();
            let training =
                Training { dense: &dense, table: cohort.table(), cohort, matrix: matrix.view(), means };
            overview = training.overview(ScoreScale::Value, scores, self.level, freedom.unwrap_or(0.0));
        }
        Ok(RidgeModel {
            dense,
            line,
            means,
            overview,
            penalty,
            margin: ConformalQuantile::new(&sizes, cohort.weights(), cohort.groups(), self.level).value,
            level: self.level,
            bound: OutcomeBound::of(targets),
            is_tuned: self.penalty.is_none(),
        })
    }

    fn supports(&self, task: Task) -> bool {
        task == Task::Regression
    }
}

sain_stats::stored_struct! {
    /// A fitted [`Ridge`].
    #[derive(Clone, Debug)]
    pub struct RidgeModel {
        dense: FittedDense,
        line: Linear,
        penalty: f64,
        margin: Option<f64>,
        #[serde(default = "usual_level")]
        level: f64,
        #[serde(default)]
        bound: OutcomeBound,
        #[serde(default)]
        is_tuned: bool,
        /// The mean training record's row of the matrix, if answers are explained.
        #[serde(default)]
        means: Option<Vec<f64>>,
        #[serde(default)]
        overview: Option<Overview>,
    }
}

/// Release 0.1.0 did not store the level.
fn usual_level() -> f64 {
    Interval::DEFAULT_LEVEL
}

impl Stored for RidgeModel {}

impl RidgeModel {
    fn is_sound(&self) -> bool {
        self.line.slopes.len() == self.dense.width()
    }

    /// The intercept and slopes.
    pub fn line(&self) -> &Linear {
        &self.line
    }

    /// What each slope multiplies, such as `age` or `sex = male`.
    pub fn names(&self) -> Vec<String> {
        self.dense.names()
    }

    /// The penalty that was given or chosen.
    pub fn penalty(&self) -> f64 {
        self.penalty
    }
}

impl Model for RidgeModel {
    fn schema(&self) -> &Schema {
        self.dense.schema()
    }

    fn predict(&self, queries: &Table) -> Result<Vec<Prediction>> {
        predict_explained(&self.dense, self.means.as_deref(), queries, |row, explainer| {
            let value = self.line.score(row);
            let interval = self.margin.map(|margin| Interval::around(value, margin, self.level));
            let mut prediction = Prediction::from(self.bound.estimate(value, interval));
            prediction.explanation = explainer.map(|it| it.explain(&self.line, row, ScoreScale::Value, None));
            prediction.flags.extend(interval.is_none().then_some(Flag::TooFewRecords));
            prediction
        })
    }

    fn notes(&self) -> Vec<String> {
        vec![format!("the ridge penalty is {}", self.penalty)]
    }

    fn choices(&self) -> Vec<Choice> {
        Vec::from_iter(self.is_tuned.then(|| Choice::new("penalty", self.penalty)))
    }

    fn overview(&self, _time: Option<f64>) -> Result<Option<Overview>> {
        Ok(self.overview.clone())
    }
}
