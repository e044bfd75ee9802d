//! Splits a line's score exactly among the criteria, each measured from the mean training record.

use std::sync::Arc;

use ndarray::{ArrayView2, aview1};
use sain_core::{Cohort, Explanation, Prediction, Result, ScoreScale, Share, Table};
use sain_encode::FittedDense;
use sain_stats::Linear;

use crate::inputs::{predict_rows, weights_of};

/// The mean training record's row of the matrix.
pub(super) fn column_means(matrix: ArrayView2<f64>, cohort: &Cohort) -> Vec<f64> {
    let weights = weights_of(cohort);
    (aview1(&weights).dot(&matrix) / weights.iter().sum::<f64>()).to_vec()
}

pub(super) struct Explainer<'a> {
    pub(super) means: &'a [f64],
    sources: &'a [usize],
    /// A share of 0 for each criterion.
    shares: Vec<Share>,
}

impl Explainer<'_> {
    pub(super) fn explain(
        &self,
        line: &Linear,
        row: &[f64],
        scale: ScoreScale,
        class: Option<&str>,
    ) -> Explanation {
        let mut criteria = self.shares.clone();
        for (((slope, value), mean), &source) in line.slopes.iter().zip(row).zip(self.means).zip(self.sources)
        {
            criteria[source].amount += slope * (value - mean);
        }
        let (class, score, base) = (class.map(str::to_owned), line.score(row), line.score(self.means));
        Explanation { scale, class, time: None, score, base, criteria }
    }
}

/// Each query's `answer`, which is given an explainer if the model kept its `means`.
pub(super) fn predict_explained(
    dense: &FittedDense,
    means: Option<&[f64]>,
    queries: &Table,
    answer: impl Fn(&[f64], Option<&Explainer>) -> Prediction + Sync,
) -> Result<Vec<Prediction>> {
    let queries = queries.conform(dense.schema())?;
    let share = |name: &str| Share { criterion: Arc::from(name), amount: 0.0, from_missing: false };
    let explainer = means.map(|means| Explainer {
        means,
        sources: dense.sources(),
        shares: queries.columns().iter().map(|column| share(column.name())).collect(),
    });
    let mut answers = predict_rows(dense, &queries, |row| answer(row, explainer.as_ref()))?;
    for (row, answer) in answers.iter_mut().enumerate() {
        let shares = answer.explanation.iter_mut().flat_map(|explanation| &mut explanation.criteria);
        shares.zip(queries.columns()).for_each(|(share, column)| share.from_missing = column.is_missing(row));
    }
    Ok(answers)
}
