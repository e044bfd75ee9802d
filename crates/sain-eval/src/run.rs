//! Fitting and predicting fold by fold.

use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;
use sain_core::{Cohort, Error, Learner, Model, Prediction, Progress, Result, Task};

use crate::case::{Case, Frame};
use crate::{Scheme, Split};

/// The queries that are predicted together.
pub(crate) const BATCH: usize = 4096;
/// Above this many cells, only as many folds as there are threads are held in memory at once.
const MANY_CELLS: usize = 200_000;

pub(crate) fn require_support(learner: &impl Learner, cohort: &Cohort) -> Result<()> {
    let task = cohort.outcome().task();
    if learner.supports(task) { Ok(()) } else { Err(Error::unsupported("the method", task)) }
}

pub(crate) fn one_each(predictions: Vec<Prediction>, queries: usize) -> Result<Vec<Prediction>> {
    match predictions.len() {
        given if given == queries => Ok(predictions),
        given => {
            Err(Error::External(format!("the model gave {given} predictions for {queries} queries").into()))
        }
    }
}

/// The cases of `rows`. Whole predictions are large, so only a batch of them exists at a time.
pub(crate) fn predict(frame: &Frame, model: &impl Model, rows: &[usize]) -> Result<Vec<Case>> {
    let batch = if frame.cohort.outcome().task() == Task::Survival { BATCH / 8 } else { BATCH };
    let mut cases = Vec::with_capacity(rows.len());
    for rows in rows.chunks(batch) {
        let predictions = one_each(model.predict(&frame.cohort.table().select(rows))?, rows.len())?;
        for (&row, prediction) in rows.iter().zip(predictions) {
            cases.push(frame.case(row, prediction)?);
        }
    }
    Ok(cases)
}

/// Every row's case from the learner's own leave-one-out, if it has one and the split can use it.
pub(crate) fn shortcut(frame: &Frame, learner: &impl Learner, split: &Split) -> Result<Vec<Case>> {
    let is_useful =
        split.scheme == Scheme::LeaveOneOut && split.folds().iter().any(|fold| fold.test().len() == 1);
    let Some(predictions) = is_useful.then(|| learner.leave_one_out(frame.cohort)).flatten() else {
        return Ok(Vec::new());
    };
    let predictions = one_each(predictions?, frame.cohort.len())?;
    predictions.into_iter().enumerate().map(|(row, prediction)| frame.case(row, prediction)).collect()
}

/// One fold's cases. The shortcut serves lone rows only, as it would let a group's rows see each other.
pub(crate) fn fold_cases(
    split: &Split,
    number: usize,
    shortcut: &[Case],
    refit: impl FnOnce(&[usize], &[usize]) -> Result<Vec<Case>>,
) -> Result<Vec<Case>> {
    let fold = &split.folds()[number];
    let mut cases = match fold.test() {
        &[row] if !shortcut.is_empty() => vec![shortcut[row].clone()],
        test => refit(&fold.train(), test)?,
    };
    cases.iter_mut().for_each(|case| (case.repeat, case.fold) = (fold.repeat(), number));
    Ok(cases)
}

/// The cases of every fold, in order.
pub(crate) fn cross_predict(
    frame: &Frame,
    learner: &impl Learner,
    split: &Split,
    progress: &Progress,
) -> Result<Vec<Case>> {
    let (cohort, total, done) = (frame.cohort, split.folds().len(), AtomicUsize::new(0));
    progress.report(0, total)?;
    let shortcut = shortcut(frame, learner, split)?;
    let run = |number: usize| {
        let refit =
            |train: &[usize], test: &[usize]| predict(frame, &learner.fit(&cohort.select(train))?, test);
        let cases = fold_cases(split, number, &shortcut, refit)?;
        progress.report(done.fetch_add(1, Ordering::Relaxed) + 1, total)?;
        Ok::<_, Error>(cases)
    };
    let is_large = cohort.len() * cohort.table().columns().len() > MANY_CELLS && shortcut.is_empty();
    let wave = if is_large { rayon::current_num_threads() } else { 256 };
    let mut cases = Vec::new();
    for start in (0..total).step_by(wave) {
        // Collecting first makes the error that of the earliest fold, whichever thread meets one first.
        for fold in (start..total.min(start + wave)).into_par_iter().map(run).collect::<Vec<_>>() {
            cases.extend(fold?);
        }
    }
    Ok(cases)
}
