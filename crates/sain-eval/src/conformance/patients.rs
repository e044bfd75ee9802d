//! The checks that rows are not taken for patients.

use rand::seq::SliceRandom;
use sain_core::{Cohort, Column, DEFAULT_SEED, Learner, Prediction};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::checks::{Trial, queries, same_bits, severity};
use super::data::{Patients, with_column};
use super::{Verdict, ensure, validity};
use crate::Folds;

/// A leak gives a correlation near 1. On 40 patients of noise this one is three standard deviations above 0.
const MOST_CORRELATION: f64 = 0.5;
/// Counting four copies as four patients would quadruple the support and halve the intervals.
const MOST_SUPPORT_RATIO: f64 = 1.5;
const LEAST_WIDTH_RATIO: f64 = 0.75;

/// `copies` rows for each row of `cohort`, which a column of identifiers ties together.
fn repeated(cohort: &Cohort, copies: usize, identifier: impl Fn(usize) -> usize) -> Verdict<Cohort> {
    let patients: Vec<usize> = (0..cohort.len() * copies).map(|row| row % cohort.len()).collect();
    let names = patients.iter().map(|&patient| format!("P{:03}", identifier(patient)));
    let rows = cohort.select(&patients);
    let table = with_column(&rows.table().renumbered(), Column::nominal("patient_id", names))?;
    Ok(Cohort::new(&table, rows.outcome().clone())?)
}

fn mean(values: impl Iterator<Item = f64>) -> f64 {
    sain_stats::mean(&Vec::from_iter(values), None)
}

impl<L: Learner<Model: Serialize + DeserializeOwned>> Trial<'_, L> {
    pub(super) fn shuffled_identifier(&self) -> Verdict {
        let (cohort, queries) = (Patients::new(20, 2)?.cohort(self.task)?, queries()?);
        let plain = self.fit(repeated(&cohort, 2, |patient| patient)?)?.ask(&queries)?;
        let shuffled = self.fit(repeated(&cohort, 2, |patient| (7 * patient + 5) % 20)?)?.ask(&queries)?;
        same_bits(&plain, &shuffled, "shuffling the identifiers")
    }

    pub(super) fn repeated_patients(&self) -> Verdict {
        const PATIENTS: usize = 40;
        let patients = Patients::new(PATIENTS, 3)?;
        let mut order = Vec::from_iter(0..PATIENTS);
        order.shuffle(&mut sain_stats::stream(DEFAULT_SEED, 4));
        let noise = Cohort::new(&patients.table, patients.cohort(self.task)?.outcome().select(&order))?;
        let cohort = repeated(&noise, 3, |patient| patient)?;
        let is_chance = |answers: &[f64], how: &str| {
            let truths: Vec<f64> =
                (0..cohort.len()).map(|row| patients.severities[order[row % PATIENTS]]).collect();
            let correlation = sain_stats::pearson(answers, &truths, None).unwrap_or(0.0);
            ensure(
                correlation < MOST_CORRELATION,
                format!("{how}, answers correlate {correlation:.2} with noise"),
            )
        };

        let mut answers = vec![f64::NAN; cohort.len()];
        for fold in Folds::k_fold(2).split(&cohort)?.folds() {
            let tested = self.fit(cohort.select(&fold.train()))?.ask(&cohort.table().select(fold.test()))?;
            for (&row, answer) in fold.test().iter().zip(&tested) {
                answers[row] = severity(answer);
            }
        }
        is_chance(&answers, "in folds")?;
        let Some(answers) = self.learner.leave_one_out(&cohort).transpose()? else { return Ok(()) };
        for (row, answer) in answers.iter().enumerate() {
            let is_own = answer.neighbours.iter().any(|near| near.id.0 as usize % PATIENTS == row % PATIENTS);
            ensure(!is_own, "leaving one out, a patient's other rows are among the neighbours")?;
        }
        is_chance(&Vec::from_iter(answers.iter().map(severity)), "leaving one out")
    }

    pub(super) fn copied_rows(&self) -> Verdict {
        const PATIENTS: usize = 24;
        let (cohort, queries) = (Patients::new(PATIENTS, 5)?.cohort(self.task)?, Patients::queries()?.table);
        let once = self.fit(repeated(&cohort, 1, |patient| patient)?)?.ask(&queries)?;
        let copied = self.fit(repeated(&cohort, 4, |patient| patient)?)?.ask(&queries)?;

        let steps = copied.iter().filter_map(Prediction::survival).flat_map(|curve| &curve.steps);
        let counts = copied.iter().filter_map(|answer| answer.support).chain(steps.map(|step| step.at_risk));
        let most = counts.fold(0.0, f64::max);
        ensure(
            most <= PATIENTS as f64 + 1e-6,
            format!("{PATIENTS} patients give a support or number at risk of {most}"),
        )?;

        // Where the method has no such figure the mean is NaN, and compares as false.
        let [before, after] =
            [&once, &copied].map(|answers| mean(answers.iter().filter_map(|it| it.support)));
        let has_risen = after > MOST_SUPPORT_RATIO * before;
        ensure(!has_risen, format!("the mean support rises from {before:.1} to {after:.1}"))?;
        let [before, after] = [&once, &copied].map(|answers| {
            let intervals = answers.iter().flat_map(|answer| validity::intervals(&answer.estimate));
            mean(intervals.map(|interval| interval.high - interval.low))
        });
        let has_narrowed = after < LEAST_WIDTH_RATIO * before;
        ensure(!has_narrowed, format!("the intervals' mean width falls from {before:.3} to {after:.3}"))
    }
}
