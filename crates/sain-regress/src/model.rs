use std::sync::atomic::{AtomicUsize, Ordering};

use ndarray::{Array1, Array2, ArrayView2, Axis, s};
use rayon::prelude::*;
use sain_core::{Cohort, Model, Prediction, Result, Schema, Stored, Table};
use sain_encode::{Dense, FittedDense};
use sain_stats::{Moments, sigmoid};

use crate::tuning::{Blend, Grid, Rows, weigh};
use crate::validation::{Margin, Split, Validation, targets};
use crate::{Form, Rbf};

const QUERIES_PER_TASK: usize = 256;

sain_stats::stored_struct! {
    /// A fitted [`Rbf`] or [`InputDoubling`](crate::InputDoubling). Sampled centres are training rows, so
    /// keep a saved model as private as the records.
    #[derive(Clone, Debug)]
    pub struct RbfModel {
        dense: FittedDense,
        mean: f64,
        blends: Vec<Blend>,
        margin: Margin,
        /// The settings tried, and the number that their weights amount to.
        settings: (usize, f64),
    }
}

impl Stored for RbfModel {}

impl RbfModel {
    fn is_sound(&self) -> bool {
        self.blends.iter().all(|blend| blend.suits(self.dense.width()))
    }
}

impl RbfModel {
    pub(crate) fn fit(network: &Rbf, form: Option<Form>, cohort: &Cohort) -> Result<Self> {
        network.check()?;
        let y = targets(cohort, if form.is_some() { "input-doubling" } else { "rbf" })?;
        let dense = Dense::new().scaling(network.scaling.unwrap_or_default()).fit(cohort.table())?;
        let x = dense.transform(cohort.table())?;
        let rows_of = |rows: &[usize]| {
            let (targets, weights) = rows.iter().map(|&row| (y[row], cohort.weight(row))).unzip();
            Rows::new(x.select(Axis(0), rows), targets, weights)
        };
        let (grid, validation) = (Grid::new(network, form, x.dim()), Validation::new(cohort, network.seed));
        let (views, per_view) = (grid.recipes.len(), grid.settings_per_view());
        let of_view = |view: usize| view * per_view..(view + 1) * per_view;
        let (done, steps) = (AtomicUsize::new(0), validation.splits.len() + 1);

        let held_out = |Split { train, test }: &Split| -> Result<Array2<f64>> {
            let (rows, queries) = (rows_of(train), x.select(Axis(0), test));
            let mut residuals =
                Array2::from_shape_fn((test.len(), views * per_view), |(at, _)| y[test[at]] - rows.mean);
            for view in 0..views {
                residuals
                    .slice_mut(s![.., of_view(view)])
                    .scaled_add(-1.0, &grid.fit(view, &rows)?.predict(queries.view()));
            }
            network.progress.report(done.fetch_add(1, Ordering::Relaxed) + 1, steps)?;
            Ok(residuals)
        };
        let residuals: Vec<Result<_>> = validation.splits.par_iter().map(held_out).collect();
        let residuals: Vec<Array2<f64>> = residuals.into_iter().collect::<Result<_>>()?;
        let mut errors = Array2::zeros((residuals.len(), views * per_view));
        for ((split, residuals), mut errors) in
            validation.splits.iter().zip(&residuals).zip(errors.outer_iter_mut())
        {
            errors.assign(
                &Array1::from_iter(split.test.iter().map(|&row| cohort.weight(row))).dot(&residuals.pow2()),
            );
        }
        // A fold's residuals are blended by the other folds' errors, or tuning would flatter them.
        let blended = |(fold, residuals): (usize, &Array2<f64>)| {
            let others = errors.slice(s![..fold, ..]).sum_axis(Axis(0))
                + errors.slice(s![fold + 1.., ..]).sum_axis(Axis(0));
            residuals.dot(&weigh(others.view(), validation.independent_rows))
        };
        let mut blended = Vec::from_iter(residuals.iter().enumerate().flat_map(blended));
        let share =
            if views * per_view > 1 { shrink_to_mean(&mut blended, &validation, y, cohort) } else { 1.0 };
        let margin = validation.margin(blended, cohort, network.level);

        let weights = weigh(errors.sum_axis(Axis(0)).view(), validation.independent_rows);
        let rows = rows_of(&Vec::from_iter(0..cohort.len()));
        let blend =
            |view| Ok(grid.fit(view, &rows)?.blend((&weights.slice(s![of_view(view)]) * share).view()));
        let blends: Vec<Result<Blend>> = (0..views).into_par_iter().map(blend).collect();
        network.progress.report(steps, steps)?;
        Ok(Self {
            dense,
            mean: rows.mean,
            blends: blends.into_iter().collect::<Result<_>>()?,
            margin,
            settings: (weights.len(), 1.0 / weights.dot(&weights)),
        })
    }

    fn predict_rows(&self, x: ArrayView2<f64>) -> Vec<Prediction> {
        let mut values = vec![self.mean; x.nrows()];
        self.blends.iter().for_each(|blend| blend.add_to(x, &mut values));
        values.into_iter().map(|value| self.margin.around(value)).collect()
    }
}

/// The share of the networks' answer to keep against the plain mean, by the two's held-out likelihoods, and the
/// `residuals` that then remain. Nearly every setting fits noise a little, so their average would too.
fn shrink_to_mean(residuals: &mut [f64], validation: &Validation, y: &[f64], cohort: &Cohort) -> f64 {
    let (mut of_mean, mut weights) = (Vec::new(), Vec::new());
    for Split { train, test } in &validation.splits {
        let mut trained = Moments::default();
        train.iter().for_each(|&row| trained.add(y[row], cohort.weight(row)));
        of_mean.extend(test.iter().map(|&row| y[row] - trained.mean()));
        weights.extend(test.iter().map(|&row| cohort.weight(row)));
    }
    let error = |residuals: &[f64]| residuals.iter().zip(&weights).map(|(r, w)| w * r * r).sum::<f64>();
    let log_odds = validation.independent_rows as f64 / 2.0 * (error(&of_mean) / error(residuals)).ln();
    let share = if log_odds.is_nan() { 1.0 } else { sigmoid(log_odds) };
    residuals
        .iter_mut()
        .zip(of_mean)
        .for_each(|(residual, plain)| *residual += (1.0 - share) * (plain - *residual));
    share
}

impl Model for RbfModel {
    fn schema(&self) -> &Schema {
        self.dense.schema()
    }

    fn predict(&self, queries: &Table) -> Result<Vec<Prediction>> {
        let queries = queries.conform(self.schema())?;
        let x = self.dense.transform(&queries)?;
        let chunks = Vec::from_iter(x.axis_chunks_iter(Axis(0), QUERIES_PER_TASK));
        let answers: Vec<Prediction> =
            chunks.into_par_iter().flat_map_iter(|rows| self.predict_rows(rows)).collect();
        self.dense.qualify(&queries, answers)
    }

    fn notes(&self) -> Vec<String> {
        let (tried, effective) = self.settings;
        let tuning = (tried > 1).then(|| {
            format!("{tried} settings are averaged by their held-out error, in effect {effective:.0} of them")
        });
        tuning.into_iter().chain(self.margin.notes()).collect()
    }
}
