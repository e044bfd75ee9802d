//! The patient report of `sain predict`.

use sain::Model;
use sain::report::{Page, PatientReport};

use super::{Case, Predict};
use crate::failure::Result;
use crate::output::notes;

/// The patients who get a full account; the others get a line each.
const DETAILED: usize = 20;
const MOST_REPORTED: usize = 1000;

impl Predict {
    pub(super) fn page(&self, case: &Case, seed: u64, flags: &str) -> Result<Page> {
        let Case { file, queries, question, cohort } = case;
        let reported = queries.select(&Vec::from_iter(0..queries.len().min(MOST_REPORTED)));
        if reported.len() < queries.len() {
            notes([format!("the report covers the first {MOST_REPORTED} queries")]);
        }
        let mut predictions = Vec::new();
        for answers in file.answer_in_parts(&reported, question) {
            for answer in answers?.iter() {
                let mut prediction = answer.prediction.clone();
                if predictions.len() >= DETAILED {
                    prediction.neighbours = Vec::new();
                }
                predictions.push(prediction);
            }
        }
        let report = PatientReport::new(file.model.schema(), &reported, &predictions);
        let report = report.target(&file.target).detailed(DETAILED).at(self.at.clone());
        let report = match cohort {
            Some(cohort) => report
                .cohort(cohort)
                .setting("method", self.choice.recipe(seed).label())
                .setting("seed", seed),
            None => report.setting("method", "a stored model"),
        };
        Ok(report.setting("flags", flags).render()?)
    }
}
