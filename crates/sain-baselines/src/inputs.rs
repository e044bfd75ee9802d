//! What every baseline does on the way in and on the way out.

use std::sync::Arc;

use ndarray::{Array2, ArrayView2, Axis};
use rayon::prelude::*;
use sain_core::{ClassEstimate, Cohort, Error, Labels, NumberEstimate, Outcome, Prediction, Result, Table};
use sain_encode::{Dense, FittedDense, Scaling};
use serde::{Deserialize, Serialize};

/// More classes than this are nearly always a key or a number taken for a class.
const MOST_CLASSES: usize = 2000;
const BLOCK_ROWS: usize = 128;

/// The fitted encoding of a cohort's criteria, and their matrix.
pub(crate) fn encode(cohort: &Cohort, scaling: Scaling) -> Result<(FittedDense, Array2<f64>)> {
    encode_sample(cohort, cohort, scaling)
}

/// As [`encode`], with the matrix of a sample alone. The flags still know every record's values.
pub(crate) fn encode_sample(
    cohort: &Cohort,
    sample: &Cohort,
    scaling: Scaling,
) -> Result<(FittedDense, Array2<f64>)> {
    cohort.require(1)?;
    let dense = Dense::new().scaling(scaling).fit(cohort.table())?;
    let matrix = dense.transform(sample.table())?;
    Ok((dense, matrix))
}

pub(crate) fn labels_of<'a>(method: &str, cohort: &'a Cohort) -> Result<&'a Labels> {
    match cohort.outcome() {
        Outcome::Classes(labels) if labels.levels().len() > MOST_CLASSES => {
            Err(Error::limit(MOST_CLASSES as u64, "classes"))
        }
        Outcome::Classes(labels) => Ok(labels),
        other => Err(Error::unsupported(method, other.task())),
    }
}

pub(crate) fn weights_of(cohort: &Cohort) -> Vec<f64> {
    (0..cohort.len()).map(|row| cohort.weight(row)).collect()
}

/// What the outputs of a model for classes or numbers stand for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Outputs {
    Classes(Arc<[String]>),
    Number,
}

impl Outputs {
    pub(crate) fn of(method: &str, cohort: &Cohort) -> Result<Self> {
        match cohort.outcome() {
            Outcome::Numbers(_) => Ok(Self::Number),
            _ => Ok(Self::Classes(labels_of(method, cohort)?.levels().into())),
        }
    }

    pub(crate) fn count(&self) -> usize {
        if let Self::Classes(classes) = self { classes.len() } else { 1 }
    }

    /// The prediction of an ensemble whose members' outputs have these sums.
    pub(crate) fn mean_prediction(&self, mut sums: Vec<f64>, members: usize) -> Prediction {
        sums.iter_mut().for_each(|sum| *sum /= members as f64);
        self.prediction(sums)
    }

    /// `outputs` is a probability per class, or the one number.
    pub(crate) fn prediction(&self, outputs: Vec<f64>) -> Prediction {
        match self {
            Self::Classes(classes) => ClassEstimate::new(Arc::clone(classes), outputs).into(),
            Self::Number => NumberEstimate { value: outputs[0], interval: None }.into(),
        }
    }
}

/// `answer` of the queries' matrix, with their flags and abstentions.
pub(crate) fn predict_matrix(
    dense: &FittedDense,
    queries: &Table,
    answer: impl FnOnce(ArrayView2<f64>) -> Result<Vec<Prediction>>,
) -> Result<Vec<Prediction>> {
    let queries = queries.conform(dense.schema())?;
    dense.qualify(&queries, answer(dense.transform(&queries)?.view())?)
}

/// As [`predict_matrix`], a block of rows at a time and in parallel.
pub(crate) fn predict_blocks(
    dense: &FittedDense,
    queries: &Table,
    answer: impl Fn(ArrayView2<f64>) -> Vec<Prediction> + Sync,
) -> Result<Vec<Prediction>> {
    predict_matrix(dense, queries, |matrix| {
        let blocks = Vec::from_iter(matrix.axis_chunks_iter(Axis(0), BLOCK_ROWS));
        Ok(blocks.into_par_iter().flat_map_iter(&answer).collect())
    })
}

/// As [`predict_matrix`], a row at a time and in parallel.
pub(crate) fn predict_rows(
    dense: &FittedDense,
    queries: &Table,
    answer: impl Fn(&[f64]) -> Prediction + Sync,
) -> Result<Vec<Prediction>> {
    predict_blocks(dense, queries, |block| rows_of(&block).map(&answer).collect())
}

/// The rows of a row-major matrix.
pub(crate) fn rows_of<'a>(matrix: &'a ArrayView2<f64>) -> impl Iterator<Item = &'a [f64]> {
    matrix.rows().into_iter().map(|row| row.to_slice().unwrap_or_default())
}
