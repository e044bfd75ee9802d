//! The steps of fitting.

use std::sync::atomic::{AtomicUsize, Ordering};

use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use rayon::prelude::*;
use sain_core::{Cohort, Column, Outcome, Result, Table};

use crate::answer::Reporter;
use crate::component::{Component, Encoding, Records};
use crate::ensemble::Ensemble;
use crate::lanes::Lanes;
use crate::likelihood::{Link, Problem, Response, path_weights};
use crate::linear::{Linear, Plan, viewed};
use crate::model::Form;
use crate::neighbours::{Evidence, Neighbourhood, residuals};
use crate::scalar::Bins;
use crate::stacking::Stack;
use crate::training::{arranged, design_effect, inner_folds, relative_weights};
use crate::trees::Binned;
use crate::tuning::TUNING;
use crate::uncertainty::Uncertainty;
use crate::{Sain, SainModel, interactions};

/// What every draw of the inner folds learns from.
struct Training<'a> {
    cohort: &'a Cohort,
    response: Response,
    base: Vec<f32>,
    row_weights: Vec<f32>,
    criterion_weights: &'a [f64],
    /// The first rows, from which the components learn.
    records: Records<'a>,
    bins: Vec<Bins>,
    binned: Binned,
}

pub(crate) fn fit(sain: &Sain, cohort: &Cohort) -> Result<SainModel> {
    let schema = cohort.table().schema();
    let (arranged, order) = arranged(cohort, sain.seed)?;
    // An error must name the user's own row.
    let mut metric =
        sain.metric.fit(arranged.table()).or_else(|error| sain.metric.fit(cohort.table()).and(Err(error)))?;
    let mut cohort = arranged;
    let weights = relative_weights(&cohort);
    let (mut reporter, response) = Reporter::new(&cohort, &weights, sain.horizon);
    let rows = cohort.len().min(TUNING.most_rows).min(TUNING.most_row_scores / response.outputs());
    let sample = if rows < cohort.len() { cohort.select(&Vec::from_iter(0..rows)) } else { cohort.clone() };
    let encoding = Encoding::fit(sample.table(), metric.weights());
    let records = Records { table: sample.table(), encoding: &encoding };

    let mut training = Training::new(&cohort, response, &weights, metric.weights(), records);
    if let Reporter::Numbers(numbers) = &reporter {
        training.choose_link(numbers.positive_ratio(), sain.seed)?;
    }
    let (repeats, done) = (training.repeats(), AtomicUsize::new(0));
    let step = || sain.progress.report(done.fetch_add(1, Ordering::Relaxed) + 1, 2 * repeats + 2);
    step()?;
    let draws: Vec<_> = (1..=repeats)
        .into_par_iter()
        .map(|at| training.draw(sain_stats::stream(sain.seed, at), &step))
        .collect();
    let (mut ensembles, mut draws): (Vec<_>, Vec<_>) = draws.into_iter().collect::<Result<_>>()?;
    let Training { response, base, .. } = training;

    if let Some(table) = through_best_views(cohort.table(), &ensembles[0])? {
        (metric, cohort) = (sain.metric.fit(&table)?, cohort.with_table(&table)?);
    }
    let patients = cohort.patient_count();
    let k = sain.k.unwrap_or((4 * patients).isqrt().min(TUNING.most_neighbours)).min(patients);
    let (neighbourhood, index, trials) = Neighbourhood::fit(&cohort, metric, k, &draws)?;

    let mut out_of_fold = vec![0.0; draws[0].out_of_fold.len()];
    for ((ensemble, draw), trial) in ensembles.iter_mut().zip(&mut draws).zip(&trials) {
        ensemble.rescale(trial.blend.weights[0], &trial.blend.intercepts);
        for (scores, blended) in
            draw.out_of_fold.chunks_mut(rows).zip(trial.blend.out_of_fold.chunks(trial.hits.len()))
        {
            scores[..blended.len()].copy_from_slice(blended);
        }
        out_of_fold
            .iter_mut()
            .zip(&draw.out_of_fold)
            .for_each(|(mean, score)| *mean += score / repeats as f32);
    }
    reporter.calibrate(&sample, &response.select(0..rows), &weights[..rows], &out_of_fold, sain.level)?;
    if let (Reporter::Classes(classes), Outcome::Classes(labels)) = (&mut reporter, cohort.outcome()) {
        classes.tune_pool(labels, &trials[0].hits, &neighbourhood.kernels);
    }
    let uncertainty = Uncertainty::fit(&ensembles, records, &draws[0].problem)?;
    step()?;

    let intercept =
        |output: usize| ensembles.iter().map(|it| it.intercepts[output].mean()).sum::<f64>() / repeats as f64;
    let form = Form {
        base: base.iter().enumerate().map(|(output, &base)| f64::from(base) + intercept(output)).collect(),
        ids: cohort.table().ids().to_vec(),
        outcome: cohort.outcome().clone(),
        causes: cohort.causes().cloned(),
        level: sain.level,
        shares: sain.shares,
        schema,
        order,
        encoding,
        ensembles,
        neighbourhood,
        uncertainty,
        reporter,
    };
    Ok(SainModel { form, index })
}

impl<'a> Training<'a> {
    fn new(
        cohort: &'a Cohort,
        response: Response,
        weights: &[f64],
        criterion_weights: &'a [f64],
        records: Records<'a>,
    ) -> Self {
        let row_weights = Vec::from_iter(weights.iter().map(|&weight| weight as f32));
        let scalars = records.encoding.scalars.iter().zip(records.table.columns());
        let bins = scalars.filter_map(|(scalar, column)| Some(scalar.as_ref()?.bins(column))).collect();
        let (base, binned) = (response.base(&row_weights), Binned::new(records));
        let mut it = Self { cohort, response, base, row_weights, criterion_weights, records, bins, binned };
        let rows = records.table.len();
        let effect = design_effect(cohort, &it.problem(0..rows, &vec![0; rows]));
        it.row_weights.iter_mut().for_each(|weight| *weight /= effect);
        it
    }

    fn problem(&self, rows: std::ops::Range<usize>, folds: &[usize]) -> Problem {
        Problem::new(
            self.response.select(rows.clone()),
            &self.base,
            &self.row_weights[rows.clone()],
            &folds[rows],
        )
    }

    /// Bends the link of an outcome that is never negative, as far as lines predict it better for that.
    fn choose_link(&mut self, positive_ratio: Option<f64>, seed: u64) -> Result<()> {
        const BENDS: [f64; 3] = [0.0, 1.5, 4.0];
        // Far from 0, the bend could change nothing.
        let Some(ratio) = positive_ratio.filter(|&ratio| ratio < 4.0) else { return Ok(()) };
        let Response::Numbers { values, .. } = &self.response else { return Ok(()) };
        let link = |bend: f64| if bend < 0.2 { Link::Identity } else { Link::Positive { ratio, bend } };
        let rows = self.records.table.len();
        let problem = self.problem(0..rows, &inner_folds(self.cohort, seed));
        let mut losses = Vec::new();
        for bend in BENDS {
            let problem = problem
                .with_response(Response::Numbers { values: values[..rows].to_vec(), link: link(bend) });
            let lines = Linear::fit(Plan::Lines, self.records, &problem, &mut sain_stats::stream(seed, 0))?;
            losses.push(
                problem.loss(&problem.out_of_fold(&lines.scores))
                    + if bend > 0.0 { TUNING.bend_cost } else { 0.0 },
            );
        }
        let bend =
            path_weights(&losses).iter().zip(BENDS).map(|(&weight, bend)| f64::from(weight) * bend).sum();
        self.response = Response::Numbers { values: values.clone(), link: link(bend) };
        Ok(())
    }

    /// How many times the inner folds are drawn. Views cost too much to fit again.
    fn repeats(&self) -> usize {
        let (rows, columns) = (self.cohort.len(), self.records.table.columns());
        let cells = rows * columns.len() * self.response.outputs();
        let most =
            if columns.iter().all(|column| column.kind().is_scalar()) { TUNING.most_repeats } else { 1 };
        (TUNING.repeated_rows.pow(2) / rows / rows).min(TUNING.repeated_cells / cells).clamp(1, most)
    }

    /// Fits and blends the components on one draw of the inner folds.
    fn draw(
        &self,
        mut rng: ChaCha8Rng,
        step: &(impl Fn() -> Result<()> + Sync),
    ) -> Result<(Ensemble, Evidence)> {
        let (folds, fitted) = (inner_folds(self.cohort, rng.random()), self.records.table.len());
        let problem = self.problem(0..fitted, &folds);
        let additive = Stack::additive(self.records, &self.bins, self.criterion_weights, &problem, &mut rng)?;
        step()?;

        let references = |problem: &Problem, scores: &[Lanes]| {
            [&problem.zeros()[..], scores].map(|it| problem.derivatives(it))
        };
        let own = references(&problem, &additive.scores);
        let mut all = residuals(&problem, &own);
        let rest = self.cohort.len() - fitted;
        let chunks = rest.div_ceil(fitted / 4 + 1);
        for rows in (0..chunks).map(|at| fitted + rest * at / chunks..fitted + rest * (at + 1) / chunks) {
            let table = self.cohort.table().select(&Vec::from_iter(rows.clone()));
            let scores = additive.ensemble.scores(Records { table: &table, ..self.records }, |_| true)?;
            let problem = self.problem(rows, &folds);
            all.extend(residuals(&problem, &references(&problem, &scores)));
        }
        let interactions = interactions::strengths(
            &problem,
            &own[1],
            &additive,
            &self.records.encoding.criteria(),
            &self.bins,
        );

        let stack = additive.with_trees(self.records, &self.binned, &problem, &mut rng)?;
        let Stack { ensemble, out_of_fold, importance, .. } =
            stack.with_groups(self.records, &problem, &mut rng)?;
        step()?;
        Ok((
            ensemble,
            Evidence {
                folds,
                problem,
                out_of_fold,
                references: own,
                residuals: all,
                importance,
                interactions,
            },
        ))
    }
}

/// The table with each signal, image or text seen through the view that earned the most weight, if that changes any.
fn through_best_views(table: &Table, ensemble: &Ensemble) -> Result<Option<Table>> {
    let mut views =
        Vec::from_iter(ensemble.parts.iter().filter_map(|part| Some((part.weight(), part.view()?))));
    views.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut kinds = Vec::from_iter(table.columns().iter().map(Column::kind));
    for (_, (kind, criteria)) in views {
        criteria.iter().for_each(|&at| kinds[at] = kind);
    }
    if table.columns().iter().map(Column::kind).eq(kinds.iter().copied()) {
        return Ok(None);
    }
    let columns = table.columns().iter().zip(kinds).map(|(column, kind)| viewed(column, kind));
    table.with_columns(columns.collect::<Result<Vec<_>>>()?).map(Some)
}
