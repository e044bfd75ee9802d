//! The training rows as every component sees them: their order, their weights and their inner folds.

use std::borrow::Cow;
use std::cmp;

use rand::seq::SliceRandom;
use sain_core::{Cohort, Column, Labels, Outcome, Result};
use sain_stats::{Folds, Patients};

use crate::lanes::FOLDS;
use crate::likelihood::Problem;

/// The cohort with its criteria sorted by name and its rows shuffled, whatever their order was before, and
/// where each criterion came from. The first rows are then a fair sample, and so are the first of many tied ones.
pub(crate) fn arranged(cohort: &Cohort, seed: u64) -> Result<(Cohort, Vec<usize>)> {
    let columns = cohort.table().columns();
    let mut order = Vec::from_iter(0..columns.len());
    order.sort_by_key(|&at| columns[at].name());
    let cohort =
        cohort.with_table(&cohort.table().with_columns(order.iter().map(|&at| columns[at].clone()))?)?;
    let mut rows = by_content(&cohort);
    rows.shuffle(&mut sain_stats::stream(seed, 0));
    Ok((cohort.select(&rows), order))
}

/// The rows sorted by their numbers and categories, so that the order of a file plays no part in the fit.
fn by_content(cohort: &Cohort) -> Vec<usize> {
    fn key(column: &Column) -> Option<Cow<'_, [f64]>> {
        match column.labels() {
            Some(labels) => {
                let mut sorted = Vec::from_iter(labels.levels());
                sorted.sort_unstable();
                let place = |level| sorted.partition_point(|&other| other < level) as f64;
                Some(labels.spread(&Vec::from_iter(labels.levels().iter().map(place))).into())
            }
            None => column.numbers(),
        }
    }
    // The names of classes and causes must play no part either.
    let by_frequency = |labels: &Labels| {
        labels.spread(&Vec::from_iter(labels.counts().into_iter().map(|count| count as f64)))
    };
    let mut keys: Vec<Cow<[f64]>> = cohort.table().columns().iter().filter_map(key).collect();
    match cohort.outcome() {
        Outcome::Classes(labels) => keys.push(by_frequency(labels).into()),
        Outcome::Numbers(numbers) => keys.push(numbers.into()),
        Outcome::Survival { times, events } => {
            keys.extend([times.into(), events.iter().map(|&event| f64::from(event)).collect()]);
        }
    }
    keys.extend(cohort.causes().map(|causes| by_frequency(causes).into()));
    let mut order = Vec::from_iter(0..cohort.len());
    order.sort_by(|&a, &b| {
        keys.iter()
            .map(|key| key[a].total_cmp(&key[b]))
            .find(|order| order.is_ne())
            .unwrap_or(cmp::Ordering::Equal)
    });
    order
}

/// The rows' weights, scaled to a mean of 1, so that their unit does not pass for evidence.
pub(crate) fn relative_weights(cohort: &Cohort) -> Vec<f64> {
    let heaviest = (0..cohort.len()).map(|row| cohort.weight(row)).fold(0.0, f64::max);
    let weights = Vec::from_iter((0..cohort.len()).map(|row| (cohort.weight(row) / heaviest).max(1e-12)));
    let mean = sain_stats::mean(&weights, None);
    weights.iter().map(|weight| weight / mean).collect()
}

/// How many rows are worth one independent observation: 1 if each is a patient, and 4 if each has 4 equal copies.
/// It is Kish's design effect, from the gradients at the base.
pub(crate) fn design_effect(cohort: &Cohort, problem: &Problem) -> f32 {
    let patients = Patients::new(problem.rows(), cohort.groups());
    if !patients.repeat() {
        return 1.0;
    }
    let (mut together, mut apart) = (0.0, 0.0);
    for gradients in problem.derivatives(&problem.zeros()).gradients.chunks(problem.rows()) {
        for rows in patients.iter() {
            together += rows.iter().map(|&row| gradients[row].mean()).sum::<f64>().powi(2);
            apart += rows.iter().map(|&row| gradients[row].mean().powi(2)).sum::<f64>();
        }
    }
    let most = problem.rows() as f64 / patients.len() as f64;
    if apart > 0.0 { (together / apart).clamp(1.0, most) as f32 } else { 1.0 }
}

/// Each row's inner fold. Patients and copies stay whole, unless there is only one, which leaves nothing to hold out.
pub(crate) fn inner_folds(cohort: &Cohort, seed: u64) -> Vec<usize> {
    let folds = Folds::k_fold(FOLDS).seed(seed);
    let split = folds.split(cohort).or_else(|_| folds.ungrouped().split(cohort));
    let mut of_row = vec![0; cohort.len()];
    for (at, fold) in split.iter().flat_map(|split| split.folds()).enumerate() {
        fold.test().iter().for_each(|&row| of_row[row] = at);
    }
    of_row
}
