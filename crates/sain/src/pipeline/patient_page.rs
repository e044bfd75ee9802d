//! The patient report of a fitted model.

use sain_core::{Cohort, Model, Result, Table, Task};
use sain_infer::{Delta, Ranking};
use sain_report::{Page, PatientReport};

use crate::{ModelFile, Question, Recipe};

/// The patients who get a full account; the others get a line each.
const DETAILED: usize = 20;
const MOST_REPORTED: usize = 1000;

impl ModelFile {
    /// The patient report of the first 1,000 `queries`, each under its key if it has one.
    ///
    /// With the cohort and the recipe that the model was `fitted` by, it also shows the neighbours' values
    /// and checks each answer against a plain vote. `settings` are further lines for its last table.
    ///
    /// ```
    /// use sain::prelude::*;
    /// use sain::{ModelFile, Question, Recipe};
    ///
    /// # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../data/heart-failure.csv");
    /// let (cohort, recipe) = (read_table(path)?.cohort(&Target::survival("time", "DEATH_EVENT"))?, Recipe::new().method("cox"));
    /// let (file, patient) = (ModelFile::fit(&recipe, &cohort)?, cohort.table().select(&[0]));
    /// let page = file.patient_page(&patient, &Question::new().at([90.0]), Some((&cohort, &recipe)), Some("days"), &[])?;
    /// assert!(page.to_string().contains("by 90 days"));
    /// # Ok::<(), sain::Error>(())
    /// ```
    pub fn patient_page(
        &self,
        queries: &Table,
        question: &Question,
        fitted: Option<(&Cohort, &Recipe)>,
        time_unit: Option<&str>,
        settings: &[(&str, &str)],
    ) -> Result<Page> {
        let reported = queries.filter(|row| row < MOST_REPORTED);
        let question = &self.explained_on_page(&reported, question, time_unit)?;
        let (mut predictions, mut names, mut grades, mut positive) =
            (Vec::new(), Vec::new(), Vec::new(), None);
        for answers in self.answer_in_parts(&reported, question) {
            let answers = answers?;
            positive = answers.positive().map(str::to_owned);
            for answer in answers.iter() {
                let mut prediction = answer.prediction.clone();
                if predictions.len() >= DETAILED {
                    prediction.neighbours = Vec::new();
                }
                predictions.push(prediction);
                names.push(answer.key.map(str::to_owned));
                grades.extend(answer.verdict.cloned());
            }
        }
        let (mut ranking, mut votes) = (Vec::new(), Vec::new());
        let mut report =
            PatientReport::new(self.model.schema(), &reported, &predictions).target(&self.target);
        if let Some((cohort, recipe)) = fitted {
            ranking = Ranking::new().metric(recipe.given_metric().clone()).fit(cohort)?;
            // A vote among all the records is no check on an answer from some of them.
            if question.request.conditions.is_empty() {
                let vote = Delta::new().metric(recipe.given_metric().clone());
                votes = vote.sweep(cohort, &reported.filter(|row| row < DETAILED))?;
            }
            report = report.cohort(cohort).setting("method", recipe.label()).setting("seed", recipe.seed);
        } else {
            report = report.setting("method", "a stored model");
        }
        let report = settings.iter().fold(report, |report, (name, value)| report.setting(*name, value));
        let report = positive.as_deref().into_iter().fold(report, PatientReport::positive);
        let report =
            time_unit.into_iter().fold(report, PatientReport::time_unit).at(question.times().to_vec());
        let page =
            report.ranking(&ranking).votes(&votes).names(names).grades(grades).detailed(DETAILED).render()?;
        Ok(match queries.len() > MOST_REPORTED {
            true => page
                .text(&format!("This report covers the first {MOST_REPORTED} of {} queries.", queries.len())),
            false => page,
        })
    }

    /// `question`, with a survival answer explained at one of the times that the page will name.
    fn explained_on_page(
        &self,
        queries: &Table,
        question: &Question,
        time_unit: Option<&str>,
    ) -> Result<Question> {
        let mut question = question.clone();
        if self.task == Task::Survival
            && question.times().is_empty()
            && question.request.explained_at.is_none()
        {
            let first = queries.filter(|row| row < DETAILED);
            let predictions = self.model.predict(&first)?;
            let report = PatientReport::new(self.model.schema(), &first, &predictions).target(&self.target);
            question.request.explained_at =
                time_unit.into_iter().fold(report, PatientReport::time_unit).main_time();
        }
        Ok(question)
    }
}
