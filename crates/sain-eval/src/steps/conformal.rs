use rayon::prelude::*;
use sain_core::{
    Cohort, DEFAULT_SEED, Error, Estimate, Flag, Interval, Learner, Model, Observed, Prediction, Result,
    Schema, Table, Task,
};
use serde::{Deserialize, Serialize};

use crate::{Folds, run};

/// Adds a set of classes, or an interval around a number, that holds a new patient's outcome at
/// least as often as the level says, whatever the learner.
///
/// By default the learner is fitted on all the records, and the sets are calibrated on its
/// out-of-fold errors. That wastes no data, and covers well in practice. [`Self::hold_out`] gives
/// split conformal prediction, whose coverage is proven. Both promise it on average over patients
/// like the cohort's, not for each kind of patient. Row weights reach the learner but not the calibration.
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

/// A model whose answers carry conformal sets or intervals.
///
/// With too few records for the level, a set holds every class and a number has no interval; both
/// are [flagged](Flag::TooFewRecords). A set always holds the likeliest class.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ConformalModel<M> {
    inner: M,
    /// The greatest error that counts as covered.
    threshold: Option<f64>,
    level: f64,
    calibrated_on: usize,
}

impl<M> ConformalModel<M> {
    /// The model underneath.
    pub fn inner(&self) -> &M {
        &self.inner
    }
}

/// How far off the model is on each of the rows that it answers.
fn errors(model: &impl Model, cohort: &Cohort, rows: &[usize]) -> Result<Vec<f64>> {
    let mut errors = Vec::new();
    for rows in rows.chunks(run::BATCH) {
        let predictions = run::one_each(model.predict(&cohort.table().select(rows))?, rows.len())?;
        errors.extend(rows.iter().zip(predictions).filter_map(|(&row, prediction)| {
            match (prediction.estimate, cohort.outcome().get(row)?) {
                (Estimate::Class(classes), Observed::Class(truth)) => Some(1.0 - classes.probability(&truth)),
                (Estimate::Number(number), Observed::Number(truth)) => Some((number.value - truth).abs()),
                _ => None,
            }
        }));
    }
    Ok(errors)
}

impl<L: Learner> Learner for Conformal<L> {
    type Model = ConformalModel<L::Model>;

    fn fit(&self, cohort: &Cohort) -> Result<Self::Model> {
        sain_stats::check_level(self.level)?;
        if cohort.outcome().task() == Task::Survival {
            return Err(Error::unsupported("conformal prediction", Task::Survival));
        }
        // The proof needs calibration records drawn like new ones, which stratified ones are not.
        let folds = self.hold_out.map_or(Folds::new(), |share| Folds::hold_out(share).unstratified());
        let split = match folds.seed(self.seed).split(cohort) {
            Err(Error::Data { .. }) => None,
            split => Some(split?),
        };
        let folds = split.as_ref().map_or(&[][..], |split| split.folds());
        let fit_without = |fold: &crate::Fold| self.learner.fit(&cohort.select(&fold.train()));
        let (inner, mut errors) = if let [fold] = folds {
            let inner = fit_without(fold)?;
            let errors = errors(&inner, cohort, fold.test())?;
            (inner, errors)
        } else {
            let inner = self.learner.fit(cohort)?;
            let by_fold: Vec<_> =
                folds.par_iter().map(|fold| errors(&fit_without(fold)?, cohort, fold.test())).collect();
            (inner, by_fold.into_iter().collect::<Result<Vec<_>>>()?.concat())
        };
        errors.sort_unstable_by(f64::total_cmp);
        // The small step keeps a product such as 20 × 0.95 from being rounded up to 20.
        let rank = ((errors.len() + 1) as f64 * self.level - 1e-9).ceil().max(1.0) as usize;
        let threshold = errors.get(rank - 1).copied();
        Ok(ConformalModel { inner, threshold, level: self.level, calibrated_on: errors.len() })
    }

    fn supports(&self, task: Task) -> bool {
        task != Task::Survival && self.learner.supports(task)
    }
}

impl<M: Model> Model for ConformalModel<M> {
    fn schema(&self) -> &Schema {
        self.inner.schema()
    }

    fn predict(&self, queries: &Table) -> Result<Vec<Prediction>> {
        let mut predictions = self.inner.predict(queries)?;
        for prediction in &mut predictions {
            match &mut prediction.estimate {
                Estimate::Class(estimate) => {
                    let least_error =
                        estimate.probabilities.iter().fold(1.0, |least, p| f64::min(least, 1.0 - p));
                    let limit = self.threshold.unwrap_or(1.0).max(least_error);
                    let classes = estimate.classes.iter().zip(&estimate.probabilities);
                    estimate.set = Some(
                        classes.filter(|(_, p)| 1.0 - **p <= limit).map(|pair| pair.0.clone()).collect(),
                    );
                }
                Estimate::Number(number) => {
                    let value = number.value;
                    number.interval =
                        self.threshold.map(|reach| Interval::around(value, reach, Interval::DEFAULT_LEVEL));
                }
                _ => continue,
            }
            if self.threshold.is_none() && !prediction.flags.contains(&Flag::TooFewRecords) {
                prediction.flags.push(Flag::TooFewRecords);
            }
        }
        Ok(predictions)
    }

    fn notes(&self) -> Vec<String> {
        let (level, count) = (self.level, self.calibrated_on);
        let note = match self.threshold {
            Some(_) => format!("conformal prediction at level {level} is calibrated on {count} records"),
            None => format!("{count} records are too few for conformal prediction at level {level}"),
        };
        [vec![note], self.inner.notes()].concat()
    }
}
