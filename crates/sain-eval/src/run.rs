//! Fitting and predicting fold by fold.

use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;
use sain_core::{Cohort, Error, Learner, Model, Prediction, Progress, Result, Task};

use crate::frame::{Frame, no_causes};
use crate::{Case, FoldChoices, Scheme, Split};

/// The queries that are predicted together.
pub(crate) const BATCH: usize = 4096;
/// Above this many cells, only as many folds as there are threads are held in memory at once.
const MANY_CELLS: usize = 200_000;

pub(crate) fn require_support(learner: &impl Learner, cohort: &Cohort) -> Result<()> {
    let task = cohort.outcome().task();
    if !learner.supports(task) {
        return Err(Error::unsupported("the method", task));
    }
    if cohort.causes().is_some() && !learner.supports_causes() { Err(no_causes()) } else { Ok(()) }
}

/// What came of testing a method.
#[derive(Default)]
pub(crate) struct Tested {
    pub(crate) cases: Vec<Case>,
    pub(crate) choices: Vec<FoldChoices>,
}

impl Tested {
    /// Adds the results of one model as those of a fold.
    pub(crate) fn add(&mut self, mut other: Self, split: &Split, fold: usize) {
        let repeat = split.folds()[fold].repeat();
        other.cases.iter_mut().for_each(|case| (case.repeat, case.fold) = (repeat, fold));
        other.choices.iter_mut().for_each(|chosen| (chosen.repeat, chosen.fold) = (repeat, fold));
        self.cases.append(&mut other.cases);
        self.choices.append(&mut other.choices);
    }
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
pub(crate) fn predict(frame: &Frame, model: &impl Model, rows: &[usize]) -> Result<Tested> {
    let batch = if frame.cohort.outcome().task() == Task::Survival { BATCH / 8 } else { BATCH };
    let mut cases = Vec::with_capacity(rows.len());
    for rows in rows.chunks(batch) {
        let predictions = one_each(model.predict(&frame.cohort.table().select(rows))?, rows.len())?;
        for (&row, prediction) in rows.iter().zip(predictions) {
            cases.push(frame.case(row, prediction)?);
        }
    }
    let chosen = Some(model.choices()).filter(|choices| !choices.is_empty());
    Ok(Tested {
        cases,
        choices: Vec::from_iter(chosen.map(|choices| FoldChoices { repeat: 0, fold: 0, choices })),
    })
}

/// The cases of every row of the frame's cohort.
pub(crate) fn predict_all(frame: &Frame, model: &impl Model) -> Result<Tested> {
    predict(frame, model, &Vec::from_iter(0..frame.cohort.len()))
}

/// The cases from the learner's own leave-one-out, if it has one and that is the split.
pub(crate) fn shortcut(frame: &Frame, learner: &impl Learner, split: &Split) -> Result<Option<Tested>> {
    if split.scheme != Scheme::LeaveOneOut {
        return Ok(None);
    }
    // The learner leaves out a patient at a time, so it is told the split's patients, copies included.
    let mut cohort = frame.cohort.clone();
    if split.units.len() < cohort.len() || cohort.groups().is_some() {
        cohort = cohort.with_groups(split.units.of_row.clone())?;
    }
    let Some(predictions) = learner.leave_one_out(&cohort) else { return Ok(None) };
    let mut cases = Vec::new();
    for (row, prediction) in one_each(predictions?, cohort.len())?.into_iter().enumerate() {
        cases.push(Case { fold: split.units.of_row[row], ..frame.case(row, prediction)? });
    }
    cases.sort_by_key(|case| case.fold);
    Ok(Some(Tested { cases, choices: Vec::new() }))
}

/// The cases of every fold, in order.
pub(crate) fn cross_predict(
    frame: &Frame,
    learner: &impl Learner,
    split: &Split,
    progress: &Progress,
) -> Result<Tested> {
    let (cohort, total, done) = (&frame.cohort, split.folds().len(), AtomicUsize::new(0));
    progress.report(0, total)?;
    if let Some(tested) = shortcut(frame, learner, split)? {
        progress.report(total, total)?;
        return Ok(tested);
    }
    let run = |number: usize| -> Result<Tested> {
        let fold = &split.folds()[number];
        let tested = predict(frame, &learner.fit(&cohort.select(&fold.train()))?, fold.test())?;
        progress.report(done.fetch_add(1, Ordering::Relaxed) + 1, total)?;
        Ok(tested)
    };
    let is_large = cohort.len() * cohort.table().columns().len() > MANY_CELLS;
    let wave = if is_large { rayon::current_num_threads() } else { 256 };
    let mut tested = Tested::default();
    for start in (0..total).step_by(wave) {
        // Collecting first makes the error that of the earliest fold, whichever thread meets one first.
        let folds: Vec<_> = (start..total.min(start + wave)).into_par_iter().map(run).collect();
        for (number, fold) in (start..).zip(folds) {
            tested.add(fold?, split, number);
        }
    }
    Ok(tested)
}
