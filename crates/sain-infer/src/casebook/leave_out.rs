//! Which rows may not inform each row's answer in leave-one-out.

use std::collections::HashMap;

use sain_core::Outcome;
use sain_stats::Patients;

use crate::vote::Outcomes;

/// Identical rows all vote on each other, which takes quadratic time. Past this many they are left out in folds.
const MOST_COPIES: usize = 500;
const FOLDS: usize = 100;

pub(super) struct LeaveOut<'a> {
    outcomes: &'a Outcomes,
    patients: Patients,
    /// For the row that is asked for a fold of identical rows, all the rows of the fold's patients.
    folds: HashMap<usize, Vec<usize>>,
}

impl<'a> LeaveOut<'a> {
    /// `originals` holds the first row that is identical to each row. It is changed to the row whose answer
    /// each row takes, which is its own unless it lies in a fold.
    pub(super) fn new(outcomes: &'a Outcomes, originals: &mut [usize]) -> Self {
        let (patients, mut folds) = (Patients::of(outcomes.cohort()), HashMap::new());
        for copies in Patients::new(originals.len(), Some(originals)).iter() {
            if copies.len() <= MOST_COPIES {
                copies.iter().for_each(|&row| originals[row] = row);
                continue;
            }
            // Dealt in the order of the outcomes, so that each fold has its share of them.
            let mut copies = copies.to_vec();
            copies.sort_by(|&a, &b| outcome_of(outcomes, a).total_cmp(&outcome_of(outcomes, b)));
            let (mut asked_for, mut asked) = (HashMap::new(), Vec::new());
            for row in copies {
                let (patient, dealt) = (outcomes.patient(row), asked_for.len());
                originals[row] = *asked_for.entry(patient).or_insert_with(|| {
                    asked.extend((dealt < FOLDS).then_some(row));
                    let fold: &mut Vec<usize> = folds.entry(asked[dealt % FOLDS]).or_default();
                    fold.extend_from_slice(patients.rows(patient));
                    asked[dealt % FOLDS]
                });
            }
        }
        folds.values_mut().for_each(|rows| rows.sort_unstable());
        Self { outcomes, patients, folds }
    }

    /// The rows left out of a row's answer, in rising order.
    pub(super) fn rows(&self, row: usize) -> &[usize] {
        self.folds.get(&row).map_or_else(|| self.patients.rows(self.outcomes.patient(row)), Vec::as_slice)
    }
}

fn outcome_of(outcomes: &Outcomes, row: usize) -> f64 {
    match outcomes.cohort().outcome() {
        Outcome::Classes(labels) => f64::from(labels.codes()[row]),
        Outcome::Numbers(numbers) | Outcome::Survival { times: numbers, .. } => numbers[row],
    }
}
