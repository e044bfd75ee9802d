//! A small linear learner and made-up cohorts.

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use sain_core::ndarray::Array2;
use sain_core::{
    ClassEstimate, Cohort, Column, Error, Labels, Learner, Model, NumberEstimate, Outcome, Prediction,
    Result, Schema, Table,
};
use sain_stats::{Cox, FittedCox, FittedLogistic, Linear, Logistic, Moments, Ridge};
use serde::{Deserialize, Serialize};

/// Logistic, ridge or Cox regression with this penalty, on the standardised numeric columns.
#[derive(Clone, Debug)]
pub(crate) struct Line(pub(crate) f64);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(into = "Sealed", try_from = "Sealed")]
pub(crate) struct LineModel {
    schema: Schema,
    scales: Vec<(f64, f64)>,
    fit: Fit,
}

/// The stored form holds the model twice, so that a change to either copy shows.
#[derive(Serialize, Deserialize)]
struct Sealed(Vec<u8>, Vec<u8>);

impl From<LineModel> for Sealed {
    fn from(model: LineModel) -> Self {
        let bytes = rmp_serde::to_vec_named(&(model.schema, model.scales, model.fit)).unwrap();
        Self(bytes.clone(), bytes)
    }
}

impl TryFrom<Sealed> for LineModel {
    type Error = &'static str;

    fn try_from(Sealed(bytes, copy): Sealed) -> Result<Self, Self::Error> {
        let parts = rmp_serde::from_slice(&bytes).ok().filter(|_| bytes == copy);
        parts.map(|(schema, scales, fit)| Self { schema, scales, fit }).ok_or("the copies differ")
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Fit {
    Classes(Vec<String>, FittedLogistic),
    /// With the least that the outcome can be.
    Numbers(Linear, f64),
    Survival(FittedCox, f64),
}

fn matrix(table: &Table, scales: &[(f64, f64)]) -> Array2<f64> {
    let columns: Vec<_> = table.columns().iter().filter_map(Column::numbers).collect();
    Array2::from_shape_fn((table.len(), columns.len()), |(row, column)| {
        let cell = (columns[column][row] - scales[column].0) / scales[column].1;
        if cell.is_finite() { cell } else { 0.0 }
    })
}

impl Learner for Line {
    type Model = LineModel;

    fn fit(&self, cohort: &Cohort) -> Result<LineModel> {
        cohort.require(1)?;
        let moments =
            cohort.table().columns().iter().filter_map(Column::numbers).map(|x| Moments::of(&x, None));
        let scales: Vec<_> = moments.map(|moments| (moments.mean(), moments.variance().sqrt())).collect();
        let (x, weights) = (matrix(cohort.table(), &scales), cohort.weights());
        let patients = cohort.patients();
        let share = |row: usize| {
            cohort.weight(row) / patients.iter().filter(|&&it| it == patients[row]).count() as f64
        };
        let fit = match cohort.outcome() {
            Outcome::Classes(labels) => {
                let (classes, names) =
                    (Vec::from_iter(labels.codes().iter().map(|&c| c as usize)), labels.levels());
                let fit = Logistic::new().penalty(self.0).fit(x.view(), &classes, names.len(), weights)?;
                Fit::Classes(names.to_vec(), fit)
            }
            Outcome::Numbers(numbers) => Fit::Numbers(
                Ridge::new(x.view(), weights)?.fit(numbers, self.0)?,
                if numbers.iter().all(|&number| number >= 0.0) { 0.0 } else { f64::MIN },
            ),
            Outcome::Survival { events, .. } if !events.contains(&true) => {
                return Err(Error::too_few("there is no event", "add records"));
            }
            Outcome::Survival { times, events } => Fit::Survival(
                Cox::new().penalty(self.0).fit(
                    x.view(),
                    times,
                    events,
                    Some(&Vec::from_iter((0..cohort.len()).map(share))),
                )?,
                times.iter().copied().fold(0.0, f64::max),
            ),
        };
        Ok(LineModel { schema: cohort.table().schema(), scales, fit })
    }
}

impl Model for LineModel {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn predict(&self, queries: &Table) -> Result<Vec<Prediction>> {
        let queries = queries.conform(&self.schema)?;
        let x = matrix(&queries, &self.scales);
        let answer = |row: usize| match (&self.fit, x.row(row).to_vec()) {
            _ if queries.is_blank(row) => Prediction::blank(),
            (Fit::Classes(names, fit), x) => ClassEstimate::new(names.clone(), fit.probabilities(&x)).into(),
            (Fit::Numbers(line, least), x) => {
                NumberEstimate { value: line.score(&x).max(*least), interval: None }.into()
            }
            (Fit::Survival(fit, horizon), x) => fit.baseline.curve(fit.line.score(&x), *horizon).into(),
        };
        Ok((0..queries.len()).map(answer).collect())
    }
}

pub(crate) fn quick() -> sain_eval::Evaluator {
    sain_eval::Evaluator::new().resamples(200)
}

pub(crate) fn rng(seed: u64) -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(seed)
}

/// Columns `x0`, `x1`, ... of uniform numbers from -1 to 1.
pub(crate) fn uniform(rows: usize, columns: usize, rng: &mut ChaCha8Rng) -> Table {
    let column = |at| Column::numeric(format!("x{at}"), (0..rows).map(|_| rng.random_range(-1.0..1.0)));
    Table::new((0..columns).map(column)).unwrap()
}

pub(crate) fn classes(table: &Table, is_yes: impl IntoIterator<Item = bool>) -> Cohort {
    let labels = Labels::new(is_yes.into_iter().map(|yes| Some(if yes { "yes" } else { "no" })));
    Cohort::new(table, Outcome::Classes(labels)).unwrap()
}

/// Classes whose log-odds are `strength` times the first of four columns.
pub(crate) fn with_signal(rows: usize, strength: f64, rng: &mut ChaCha8Rng) -> Cohort {
    let table = uniform(rows, 4, rng);
    let first = table.columns()[0].numbers().unwrap();
    classes(&table, first.iter().map(|x| rng.random_bool(sain_stats::sigmoid(strength * x))))
}

/// A learner that learns nothing, and answers from the first column's number.
#[derive(Clone)]
pub(crate) struct Rule(pub(crate) fn(f64) -> Prediction, pub(crate) Schema);

impl Rule {
    pub(crate) fn new(answer: fn(f64) -> Prediction) -> Self {
        Self(answer, Schema::default())
    }
}

impl Learner for Rule {
    type Model = Self;

    fn fit(&self, _: &Cohort) -> Result<Self> {
        Ok(self.clone())
    }
}

impl Model for Rule {
    fn schema(&self) -> &Schema {
        &self.1
    }

    fn predict(&self, queries: &Table) -> Result<Vec<Prediction>> {
        Ok(queries.columns()[0].numbers().unwrap().iter().copied().map(self.0).collect())
    }
}

pub(crate) fn yes_with(probability: f64) -> Prediction {
    ClassEstimate::new(["no", "yes"].map(String::from), vec![1.0 - probability, probability]).into()
}
