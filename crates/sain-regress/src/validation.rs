//! Inner folds of rows, and the prediction intervals that their residuals give.

use std::collections::BTreeSet;

use sain_core::{Cohort, Error, Flag, Interval, Outcome, Prediction, Result};
use sain_stats::{ConformalQuantile, Folds, Moments, OutcomeBound, t_quantile, variance};
use serde::{Deserialize, Serialize};

/// Up to this many patients, losing a fifth of them would matter, so there are 10 folds and not 5.
const FEW_ROWS: usize = 100;
/// A large cohort gives enough residuals from fewer folds, and from part of each.
const ENOUGH_RESIDUALS: usize = 1500;
const FEWEST_FOLDS: usize = 3;
const FEWEST_FOR_INTERVAL: usize = 10;

/// The outcome of a cohort that `method` can learn from.
pub(crate) fn targets<'a>(cohort: &'a Cohort, method: &str) -> Result<&'a [f64]> {
    let Outcome::Numbers(targets) = cohort.outcome() else {
        return Err(Error::unsupported(method, cohort.outcome().task()));
    };
    cohort.require(1)?;
    match variance(targets, cohort.weights()) < 1e250 {
        true => Ok(targets),
        false => {
            Err(Error::data("the outcome's spread overflows", "mend the extreme values, or change the unit"))
        }
    }
}

pub(crate) struct Split {
    pub(crate) train: Vec<usize>,
    pub(crate) test: Vec<usize>,
}

pub(crate) struct Validation {
    /// Empty if the cohort is one record or group.
    pub(crate) splits: Vec<Split>,
    /// The held-out rows, where a group counts once.
    pub(crate) independent_rows: usize,
}

impl Validation {
    pub(crate) fn new(cohort: &Cohort, seed: u64) -> Self {
        // Folds balanced on the outcome would be more alike than new patients are, and narrow the intervals.
        let split = Folds::k_fold(if cohort.patient_count() <= FEW_ROWS { 10 } else { 5 })
            .unstratified()
            .seed(seed)
            .split(cohort);
        let (mut splits, mut held_out) = (Vec::new(), 0);
        for fold in split.iter().flat_map(|split| split.folds()) {
            if splits.len() < FEWEST_FOLDS || held_out < ENOUGH_RESIDUALS {
                let step = (fold.test().len() / ENOUGH_RESIDUALS).max(1);
                let test: Vec<usize> = fold.test().iter().copied().step_by(step).collect();
                held_out += test.len();
                splits.push(Split { train: fold.train(), test });
            }
        }
        let rows = splits.iter().flat_map(|split| &split.test);
        let groups: BTreeSet<usize> =
            rows.map(|&row| cohort.groups().map_or(row, |groups| groups[row])).collect();
        Self { splits, independent_rows: groups.len() }
    }

    /// `residuals` are those of the test rows, split after split, and NaN where there was no answer.
    pub(crate) fn margin(
        &self,
        residuals: impl IntoIterator<Item = f64>,
        cohort: &Cohort,
        level: f64,
    ) -> Margin {
        let tested = Vec::from_iter(self.splits.iter().flat_map(|split| &split.test).copied());
        let weights = Vec::from_iter(tested.iter().map(|&row| cohort.weight(row)));
        let groups = cohort.groups().map(|groups| Vec::from_iter(tested.iter().map(|&row| groups[row])));
        let sizes = Vec::from_iter(residuals.into_iter().map(f64::abs));
        let quantile = ConformalQuantile::new(&sizes, Some(&weights), groups.as_deref(), level);
        let (rows, moments) = (quantile.patients, Moments::of(&sizes, Some(&weights)));
        let error = (rows > 0).then(|| moments.mean().hypot(moments.population_variance().sqrt()));
        let normal = error.filter(|_| rows >= FEWEST_FOR_INTERVAL).map(|error| {
            sizes.iter().copied().fold(error * t_quantile(0.5 + level / 2.0, rows as f64 - 1.0), f64::max)
        });
        let bound = match cohort.outcome() {
            Outcome::Numbers(numbers) => OutcomeBound::of(numbers),
            _ => OutcomeBound::None,
        };
        let (half_width, is_conformal) = (quantile.value.or(normal), quantile.value.is_some());
        Margin { half_width, is_conformal, level, rows, error, bound }
    }
}

/// How far a new patient's number may lie from its prediction.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Margin {
    half_width: Option<f64>,
    /// Whether the rows were enough to need no assumption about the errors' distribution.
    is_conformal: bool,
    level: f64,
    /// The patients who were held out.
    rows: usize,
    /// The root mean square residual.
    error: Option<f64>,
    #[serde(default)]
    bound: OutcomeBound,
}

impl Margin {
    pub(crate) fn around(&self, value: f64) -> Prediction {
        let interval = self.half_width.map(|half| Interval::around(value, half, self.level));
        let mut prediction = Prediction::from(self.bound.estimate(value, interval));
        prediction.flags.extend((!self.is_conformal).then_some(Flag::TooFewRecords));
        prediction
    }

    pub(crate) fn notes(&self) -> Vec<String> {
        let Self { level, rows, .. } = *self;
        let error =
            self.error.map(|error| format!("the root mean square error on held-out records is {error:.4}"));
        let shortage = (!self.is_conformal).then(|| {
            let needed = ConformalQuantile::patients_needed(level);
            let instead = match self.half_width {
                Some(_) => "the interval given assumes normal errors",
                None => "none is given",
            };
            format!("an interval at level {level} needs {needed} independent records to hold out, and there are {rows}; {instead}")
        });
        error.into_iter().chain(shortage).collect()
    }
}
