//! A model's answers in the shapes that front ends hand on: lines of JSON, and a table.

mod columns;
mod json;
mod treatments;

use std::collections::HashMap;

use sain_core::{
    Error, Flag, Labels, Model, Neighbour, Prediction, RecordId, Request, Result, Role, Schema, Share, Table,
    Task,
};
use sain_neural::Verdict;

pub(crate) use self::json::ends;
pub use self::treatments::{TreatmentAnswer, TreatmentAnswers, Treatments};
use crate::{Grading, ModelFile};

/// Answers carry their curves, and each neighbour a share per criterion, so only so many are held at once.
const QUERIES_AT_ONCE: usize = 512;
const SHARES_AT_ONCE: usize = 1 << 23;

/// What is wanted of each answer, beyond the estimate.
///
/// ```
/// use sain::prelude::*;
/// use sain::{ModelFile, Question};
///
/// # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../data/heart-failure.csv");
/// let cohort = read_table(path)?.cohort(&Target::survival("time", "DEATH_EVENT"))?;
/// let file = ModelFile::fit(&sain::Recipe::new().method("cox"), &cohort)?;
/// let question = Question::new().at([90.0, 9000.0]);
/// let table = file.answer(&cohort.table().select(&[0]), &question)?.table()?;
/// assert!(table.column("survival_90")?.get(0).as_number() < Some(0.7));
/// assert!(table.column("survival_9000")?.is_missing(0));
/// # Ok::<(), sain::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Question {
    at: Vec<f64>,
    positive: Option<String>,
    shown: Option<usize>,
    pub(crate) request: Request,
    grading: Option<Grading>,
    batch: Option<usize>,
    keys: HashMap<RecordId, String>,
}

impl Question {
    /// The estimates alone.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives survival, and each cause's incidence, at these times. An explanation is for the first of them.
    pub fn at(mut self, times: impl IntoIterator<Item = f64>) -> Self {
        for time in times {
            if !self.at.contains(&time) {
                self.at.push(time);
            }
        }
        self
    }

    /// Of two classes, names the one whose risk is told and explained.
    pub fn positive(self, class: impl Into<String>) -> Self {
        Self { positive: Some(class.into()), ..self }
    }

    /// Gives each answer's reasons, and at most this many of its neighbours.
    pub fn evidence(self, neighbours: usize) -> Self {
        Self { shown: Some(neighbours), ..self }
    }

    /// Passes a request, such as conditions on the neighbours, to the model.
    pub fn request(self, request: Request) -> Self {
        Self { request, ..self }
    }

    /// Grades each answer by fuzzy rules.
    pub fn grading(self, grading: Grading) -> Self {
        Self { grading: Some(grading), ..self }
    }

    /// Sets how many queries [`ModelFile::answer_in_parts`] answers at once. No answer depends on it.
    pub fn batch(self, queries: usize) -> Self {
        Self { batch: Some(queries.max(1)), ..self }
    }

    /// Names neighbours by their keys in `records`, the table that the model was fitted on. A model holds none.
    pub fn keys_from(self, records: &Table) -> Self {
        let Some(keys) = keys_of(records) else { return self };
        let known = records.ids().iter().zip(keys.iter());
        Self { keys: known.filter_map(|(&id, key)| Some((id, key?.to_owned()))).collect(), ..self }
    }

    /// The times that were asked for.
    pub fn times(&self) -> &[f64] {
        &self.at
    }

    /// The columns to read from a file of queries: the criteria and key of `schema`, and what the rules ask for.
    pub fn query_schema(&self, schema: &Schema) -> Schema {
        let asked = schema.fields().iter().filter(|field| matches!(field.role, Role::Criterion | Role::Key));
        let inputs = self.grading.iter().flat_map(Grading::inputs);
        let inputs =
            inputs.filter(|input| !asked.clone().any(|field| field.name.eq_ignore_ascii_case(&input.name)));
        asked.clone().chain(inputs).cloned().collect()
    }

    /// Refuses what makes no sense for an outcome of this task and these classes, before any long work.
    pub fn check(&self, task: Task, classes: &[String]) -> Result<()> {
        if let Some(time) = self.at.iter().find(|time| !(time.is_finite() && **time >= 0.0)) {
            return Err(Error::parameter("a time", time, "finite, and 0 or more"));
        }
        if !self.at.is_empty() && task != Task::Survival {
            return Err(Error::inapplicable("at", "needs a survival outcome"));
        }
        match &self.positive {
            Some(_) if classes.len() != 2 => {
                Err(Error::inapplicable("positive", "needs an outcome of two classes"))
            }
            Some(class) if self.named_class(classes).is_none() => {
                Err(Error::parameter("the positive class", class, classes.join(" or ")))
            }
            _ => Ok(()),
        }
    }

    fn named_class<'a>(&self, classes: &'a [String]) -> Option<&'a String> {
        let named = Labels::new([Some(self.positive.as_ref()?)]);
        named.positions_in(classes)[0].map(|at| &classes[at])
    }
}

fn keys_of(table: &Table) -> Option<Labels> {
    table.column_with_role(Role::Key).map(|column| column.to_labels())
}

/// A value such as -999, outside all that the model has seen, is a gap that nobody declared.
fn refuse_gap_codes(queries: &Table, predictions: &[Prediction]) -> Result<()> {
    for (row, prediction) in predictions.iter().enumerate() {
        for flag in &prediction.flags {
            let Flag::OutOfRange(name) = flag else { continue };
            let Some(number) = queries.column(name).ok().and_then(|it| it.get(row).as_number()) else {
                continue;
            };
            // A measurement may well be 99 or 999.
            if (number <= -99.0 || number >= 9999.0)
                && number.abs().to_string().bytes().all(|digit| digit == b'9')
            {
                let problem =
                    format!("{number} lies outside the fitted range, and looks like a code for a gap");
                let error = Error::ambiguous(problem, "empty the cell, or declare the code");
                let row = queries.ids()[row].0 as usize;
                return Err(error.setting("na", format!("{name}={number}")).in_column(name).in_row(row));
            }
        }
    }
    Ok(())
}

impl ModelFile {
    /// Answers every query.
    pub fn answer<'a>(&'a self, queries: &Table, question: &'a Question) -> Result<Answers<'a>> {
        question.check(self.task, &self.classes)?;
        let mut request = question.request.clone();
        request.explained_at = request.explained_at.or(question.at.first().copied());
        let mut predictions = self.model.predict_with(queries, &request)?;
        refuse_gap_codes(queries, &predictions)?;
        let positive = question.named_class(&self.classes).or(self.positive.as_ref()).map(String::as_str);
        if let Some(class) = positive {
            predictions = predictions.into_iter().map(|prediction| prediction.explained_for(class)).collect();
        }
        self.restore_level(&mut predictions);
        let verdicts =
            question.grading.as_ref().map(|it| it.grade(self, queries, &predictions)).transpose()?;
        Ok(Answers {
            task: self.task,
            classes: &self.classes,
            causes: &self.causes,
            question,
            positive,
            keys: keys_of(queries),
            queries: queries.clone(),
            predictions,
            verdicts,
        })
    }

    /// Answers the queries a part at a time, so that memory does not grow with their number.
    /// There is always at least one part.
    pub fn answer_in_parts<'a>(
        &'a self,
        queries: &'a Table,
        question: &'a Question,
    ) -> impl Iterator<Item = Result<Answers<'a>>> {
        let listed = question.shown.unwrap_or(0).max(100);
        let shares = listed.saturating_mul(self.model.schema().fields().len().max(1));
        let size = question.batch.unwrap_or((SHARES_AT_ONCE / shares).clamp(1, QUERIES_AT_ONCE));
        (0..queries.len().max(1)).step_by(size).map(move |first| {
            self.answer(&queries.select(&Vec::from_iter((first..queries.len()).take(size))), question)
        })
    }
}

/// The answers to a table of queries.
#[derive(Clone, Debug)]
pub struct Answers<'a> {
    task: Task,
    classes: &'a [String],
    causes: &'a [String],
    question: &'a Question,
    positive: Option<&'a str>,
    queries: Table,
    keys: Option<Labels>,
    predictions: Vec<Prediction>,
    verdicts: Option<Vec<Verdict>>,
}

impl Answers<'_> {
    /// One answer for each query.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Answer<'_>> + Clone {
        (0..self.predictions.len()).map(|row| Answer {
            query: self.queries.ids()[row],
            key: self.keys.as_ref().and_then(|keys| keys.get(row)),
            row,
            prediction: &self.predictions[row],
            verdict: self.verdicts.as_ref().map(|verdicts| &verdicts[row]),
            question: self.question,
        })
    }

    /// The queries.
    pub fn queries(&self) -> &Table {
        &self.queries
    }

    /// Of two classes, the one whose risk is told and explained.
    pub fn positive(&self) -> Option<&str> {
        self.positive
    }

    /// What was asked for but is not in these answers, and why.
    pub fn notes(&self) -> Vec<String> {
        let Some(first) = self.predictions.iter().find(|it| it.abstained().is_none()) else {
            return Vec::new();
        };
        let mut notes = Vec::new();
        if self.question.shown.is_some() && first.explanation.is_none() && first.neighbours.is_empty() {
            notes
                .push("this method gives no reasons or neighbours; the default method gives both".to_owned());
        }
        if let Some(curve) = first.survival()
            && self.question.at.iter().any(|&time| time > curve.follow_up)
        {
            notes.push(format!(
                "follow-up ends at {}, so there is no figure for a later time",
                curve.follow_up
            ));
        }
        notes
    }
}

/// The answer to one query. It serialises as the JSON that the command prints.
#[derive(Clone, Copy, Debug)]
pub struct Answer<'a> {
    /// The query's id.
    pub query: RecordId,
    /// The query's key, if it has one.
    pub key: Option<&'a str>,
    /// The query's row in [`Answers::queries`].
    pub row: usize,
    /// The estimate and its evidence.
    pub prediction: &'a Prediction,
    /// The grade, if there are rules.
    pub verdict: Option<&'a Verdict>,
    question: &'a Question,
}

impl<'a> Answer<'a> {
    /// The criteria that move the score, the strongest first.
    pub fn reasons(&self) -> Vec<&'a Share> {
        let criteria = self.prediction.explanation.iter().flat_map(|explanation| &explanation.criteria);
        let mut reasons: Vec<&Share> = criteria.filter(|share| share.amount != 0.0).collect();
        reasons.sort_by(|a, b| b.amount.abs().total_cmp(&a.amount.abs()));
        reasons
    }

    /// The neighbours that were asked for, nearest first, each with its key if that is known.
    pub fn neighbours(&self) -> impl Iterator<Item = (&'a Neighbour, Option<&'a str>)> + Clone + use<'a> {
        let keys = &self.question.keys;
        let key = move |id: RecordId| {
            if id.is_synthetic() { Some("made up") } else { keys.get(&id).map(String::as_str) }
        };
        self.prediction
            .neighbours
            .iter()
            .take(self.question.shown.unwrap_or(0))
            .map(move |it| (it, key(it.id)))
    }
}
