use std::ops::Bound::Excluded;

use rayon::prelude::*;
use sain_core::{
    Choice, Cohort, Configurable, DEFAULT_SEED, ErrorKind, Estimate, Flag, Interval, Learner, Model,
    Observed, Outcome, Overview, Parameter, Prediction, Request, Result, Run, Schema, Stored, Table, Task,
};
use sain_stats::{ConformalQuantile, OutcomeBound};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Folds, run};

/// Adds a set of classes, an interval around a number, or a time that the patient should reach without
/// the event. It holds a new patient's outcome at least as often as the level says, whatever the learner.
/// A censored record counts as an event here, so heavy censoring makes that time cautious.
///
/// By default the learner is fitted on all the records, and the sets are calibrated on its
/// out-of-fold errors. That wastes no data, and covers well in practice. [`Self::hold_out`] gives
/// split conformal prediction, whose coverage is proven. Both promise it on average over patients
/// like the cohort's, not for each kind of patient. Each patient counts once in the calibration,
/// whatever the number or the weights of their rows.
///
/// ```
/// # fn wrap<L: sain_core::Learner>(learner: L) -> impl sain_core::Learner {
/// sain_eval::Conformal::new(learner).level(0.9)
/// # }
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Conformal<L> {
    learner: L,
    level: f64,
    hold_out: Option<f64>,
    seed: u64,
}

impl<L: Default> Default for Conformal<L> {
    fn default() -> Self {
        Self::new(L::default())
    }
}

impl<L> Conformal<L> {
    /// 95% sets or intervals, calibrated on 10 folds.
    pub fn new(learner: L) -> Self {
        Self { learner, level: 0.95, hold_out: None, seed: DEFAULT_SEED }
    }

    /// Sets how often the truth must be covered.
    pub fn level(self, level: f64) -> Self {
        Self { level, ..self }
    }

    /// Calibrates on this share of the records, and fits the learner once, on the rest.
    pub fn hold_out(self, share: f64) -> Self {
        Self { hold_out: Some(share), ..self }
    }

    /// Sets the seed of the split.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }
}

impl<L: 'static> Configurable for Conformal<L> {
    fn parameters() -> Vec<Parameter<Self>> {
        vec![
            Parameter::level(|it: &Self| it.level, Self::level),
            Parameter::number(
                "calibration-share",
                "The share of the patients that is set aside for calibration, in place of folds",
                (Excluded(0.0), Excluded(1.0)),
                |it: &Self| it.hold_out,
                Self::hold_out,
            ),
        ]
    }

    fn for_run(self, run: &Run) -> Self {
        self.seed(run.seed)
    }
}

/// A model whose answers carry conformal sets or intervals.
///
/// With too few patients for the level, a set holds every class and a number or time has no interval; both
/// are [flagged](Flag::TooFewRecords). A set always holds the likeliest class.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ConformalModel<M> {
    inner: M,
    /// The greatest error that counts as covered.
    threshold: Option<f64>,
    level: f64,
    /// The number of patients.
    calibrated_on: usize,
    #[serde(default)]
    bound: OutcomeBound,
}

impl<M> ConformalModel<M> {
    /// The model underneath.
    pub fn inner(&self) -> &M {
        &self.inner
    }
}

/// Each of the rows that the model answers, with how far off it is.
fn errors(model: &impl Model, cohort: &Cohort, rows: &[usize]) -> Result<Vec<(usize, f64)>> {
    let mut errors = Vec::new();
    for rows in rows.chunks(run::BATCH) {
        let predictions = run::one_each(model.predict(&cohort.table().select(rows))?, rows.len())?;
        for (&row, prediction) in rows.iter().zip(predictions) {
            let error = match (prediction.estimate, cohort.outcome().get(row)) {
                (Estimate::Class(classes), Some(Observed::Class(truth))) => 1.0 - classes.probability(&truth),
                (Estimate::Number(number), Some(Observed::Number(truth))) => (number.value - truth).abs(),
                // The earlier the time, the higher the curve still is.
                (Estimate::Survival(curve), Some(Observed::Survival { time, .. })) => {
                    curve.beyond(time.min(curve.follow_up))
                }
                _ => continue,
            };
            errors.push((row, error));
        }
    }
    Ok(errors)
}

impl<L: Learner> Learner for Conformal<L> {
    type Model = ConformalModel<L::Model>;

    fn fit(&self, cohort: &Cohort) -> Result<Self::Model> {
        let Self { level, hold_out, seed, .. } = *self;
        Conformal { learner: (), level, hold_out, seed }.check_parameters()?;
        // The proof needs calibration records drawn like new ones, which stratified ones are not.
        let folds = hold_out.map_or(Folds::new(), |share| Folds::hold_out(share).unstratified());
        let split = match folds.seed(seed).split(cohort) {
            Err(error) if error.kind() == ErrorKind::TooFewRecords => None,
            split => Some(split?),
        };
        let folds = split.as_ref().map_or(&[][..], |split| split.folds());
        let fit_without = |fold: &crate::Fold| self.learner.fit(&cohort.select(&fold.train()));
        let (inner, errors) = if let [fold] = folds {
            let inner = fit_without(fold)?;
            let errors = errors(&inner, cohort, fold.test())?;
            (inner, errors)
        } else {
            let inner = self.learner.fit(cohort)?;
            let by_fold: Vec<_> =
                folds.par_iter().map(|fold| errors(&fit_without(fold)?, cohort, fold.test())).collect();
            (inner, by_fold.into_iter().collect::<Result<Vec<_>>>()?.concat())
        };
        let (rows, errors): (Vec<usize>, Vec<f64>) = errors.into_iter().unzip();
        let patients = split.map(|split| Vec::from_iter(rows.iter().map(|&row| split.units.of_row[row])));
        let quantile = ConformalQuantile::new(&errors, None, patients.as_deref(), level);
        let bound = match cohort.outcome() {
            Outcome::Numbers(numbers) => OutcomeBound::of(numbers),
            _ => OutcomeBound::None,
        };
        Ok(ConformalModel {
            inner,
            threshold: quantile.value,
            level,
            calibrated_on: quantile.patients,
            bound,
        })
    }

    fn supports(&self, task: Task) -> bool {
        self.learner.supports(task)
    }

    fn supports_causes(&self) -> bool {
        self.learner.supports_causes()
    }
}

impl<M> ConformalModel<M> {
    fn calibrated(&self, mut prediction: Prediction) -> Prediction {
        match &mut prediction.estimate {
            Estimate::Class(estimate) => {
                let least_error =
                    estimate.probabilities.iter().fold(1.0, |least, p| f64::min(least, 1.0 - p));
                let limit = self.threshold.unwrap_or(1.0).max(least_error);
                let classes = estimate.classes.iter().zip(&estimate.probabilities);
                estimate.set =
                    Some(classes.filter(|(_, p)| 1.0 - **p <= limit).map(|pair| pair.0.clone()).collect());
                estimate.set_level = Some(self.level);
            }
            Estimate::Number(number) => {
                let interval =
                    self.threshold.map(|margin| Interval::around(number.value, margin, self.level));
                *number = self.bound.estimate(number.value, interval);
            }
            Estimate::Survival(curve) => {
                curve.own_time = self.threshold.map(|height| {
                    let reached = curve.steps.iter().find(|step| step.probability <= height);
                    let time =
                        if height < 1.0 { reached.map_or(curve.follow_up, |step| step.time) } else { 0.0 };
                    Interval::new(time, f64::INFINITY, self.level)
                });
            }
            Estimate::Abstained(_) => return prediction,
        }
        if self.threshold.is_none() && !prediction.flags.contains(&Flag::TooFewRecords) {
            prediction.flags.push(Flag::TooFewRecords);
        }
        prediction
    }
}

impl<M: Serialize + DeserializeOwned> Stored for ConformalModel<M> {}

impl<M: Model> Model for ConformalModel<M> {
    fn schema(&self) -> &Schema {
        self.inner.schema()
    }

    fn predict(&self, queries: &Table) -> Result<Vec<Prediction>> {
        self.predict_with(queries, &Request::new())
    }

    fn predict_with(&self, queries: &Table, request: &Request) -> Result<Vec<Prediction>> {
        let predictions = self.inner.predict_with(queries, request)?;
        Ok(predictions.into_iter().map(|prediction| self.calibrated(prediction)).collect())
    }

    fn overview(&self, time: Option<f64>) -> Result<Option<Overview>> {
        self.inner.overview(time)
    }

    fn choices(&self) -> Vec<Choice> {
        self.inner.choices()
    }

    fn notes(&self) -> Vec<String> {
        let (level, count) = (self.level, self.calibrated_on);
        let note = match self.threshold {
            Some(_) => format!("conformal prediction at level {level} is calibrated on {count} patients"),
            None => format!("{count} patients are too few for conformal prediction at level {level}"),
        };
        [vec![note], self.inner.notes()].concat()
    }
}
