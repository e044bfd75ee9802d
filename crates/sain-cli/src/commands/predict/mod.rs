//! `sain predict`.

mod by;
mod rows;
mod story;

use std::path::PathBuf;

use clap::Args;
use sain::prelude::*;
use sain::{Condition, Grading, ModelFile, Outcome, Question, Request};

use self::story::Story;
use super::fit::{fit, open_model};
use crate::args::{Choice, Data, Queries, Report, not_negative};
use crate::failure::Result;
use crate::output::{Cell, Format, Grid, Output, notes};

/// The most neighbours that an answer lists, unless more are asked for.
const LISTED: usize = 100;

#[derive(Args)]
pub(crate) struct Predict {
    #[command(flatten)]
    queries: Queries,
    /// Give survival, P(T > time), and each cause's incidence at these times
    #[arg(long, value_name = "T,…", value_delimiter = ',', value_parser = not_negative)]
    at: Vec<f64>,
    /// Of two classes, the one whose risk is told [default: the one that names a finding, else the rarer]
    #[arg(long, value_name = "CLASS")]
    positive: Option<String>,
    /// Take neighbours only from the records that meet a condition, such as 'age>=60'; repeatable
    #[arg(long = "where", value_name = "CONDITION")]
    conditions: Vec<Condition>,
    /// Give the reasons and neighbours behind every answer; a table for one query always has them
    #[arg(long)]
    explain: bool,
    /// The most neighbours and reasons to show [default: 10, or in JSON 100]
    #[arg(long, value_name = "N")]
    neighbours: Option<usize>,
    /// Grade each answer by the fuzzy rules in this TOML file
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
    /// For each value of this column, such as a treatment, tell what happened to the similar patients who had it
    #[arg(long, value_name = "COL", conflicts_with_all = ["conditions", "rules"])]
    by: Option<String>,
    /// The value of --by that the others are compared with
    #[arg(long, value_name = "V", requires = "by")]
    reference: Option<String>,
    /// The unit of follow-up in the report, such as days [default: any in the time column's name]
    #[arg(long, value_name = "UNIT", requires = "report")]
    time_unit: Option<String>,
    #[command(flatten)]
    report: Report,
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    data: Data,
}

/// A model, its queries and what is asked of it.
struct Case {
    file: ModelFile,
    queries: Table,
    question: Question,
    /// What the model was fitted on, unless it came from a file.
    cohort: Option<Cohort>,
}

impl Predict {
    pub(crate) fn run(&self, out: &mut Output, seed: u64, flags: &str) -> Result<()> {
        self.queries.check(&self.data)?;
        self.report.check([&self.data.path, &self.queries.path].into_iter().chain(&self.rules))?;
        if let Some(column) = &self.by {
            return self.by_treatment(column, out, seed);
        }
        let mut case = match ModelFile::is_stored_at(&self.data.path) {
            true => self.saved(),
            false => self.fitted(out.format, seed),
        }?;
        self.report.write(|| {
            let (recipe, unit) = (self.choice.recipe(seed), self.time_unit.as_deref());
            let fitted = case.cohort.as_ref().map(|cohort| (cohort, &recipe));
            Ok(case.file.patient_page(&case.queries, &case.question, fitted, unit, &[("flags", flags)])?)
        })?;
        let most_shown = self.neighbours.unwrap_or(if out.format == Format::Json { LISTED } else { 10 });
        let has_evidence = self.has_evidence(&case.queries, out.format);
        if has_evidence {
            case.question = case.question.evidence(most_shown);
        }
        let (Case { file, queries, question, .. }, mut grid) = (&case, None);
        for (part, answers) in file.answer_in_parts(queries, question).enumerate() {
            let answers = &answers.map_err(|error| error.in_file(&self.queries.path))?;
            if part == 0 {
                notes(answers.notes());
            }
            match out.format {
                Format::Json => answers.iter().try_for_each(|answer| out.json(&answer))?,
                Format::Csv => {
                    let table = answers.table()?;
                    if part == 0 {
                        out.csv(&Vec::from_iter(
                            table.columns().iter().map(|column| Cell::from(column.name())),
                        ))?;
                    }
                    out.csv_rows(&table)?;
                }
                Format::Table if has_evidence => {
                    let story = Story { file, answers, times: question.times(), most_shown };
                    answers.iter().try_for_each(|answer| story.tell(&answer, out))?;
                }
                Format::Table => {
                    let mut rows = rows::rows(file, answers)?;
                    let header = rows.remove(0);
                    grid = Some(grid.unwrap_or_else(|| Grid::new(header)).with(rows));
                }
            }
        }
        grid.filter(|_| !queries.is_empty()).iter().try_for_each(|grid| out.grid(grid))
    }

    fn has_evidence(&self, queries: &Table, format: Format) -> bool {
        self.explain || self.neighbours.is_some() || (format == Format::Table && queries.len() == 1)
    }

    fn question(&self) -> Result<Question> {
        let request = self.conditions.iter().try_fold(Request::new(), Request::matching)?;
        let question = self.positive.iter().fold(Question::new().at(self.at.clone()), Question::positive);
        let question = self.queries.batch.into_iter().fold(question.request(request), Question::batch);
        let grading = self.rules.as_ref().map(Grading::read).transpose()?;
        Ok(grading.into_iter().fold(question, Question::grading))
    }

    fn saved(&self) -> Result<Case> {
        let (question, reading) = (self.question()?, &self.data.reading);
        let (file, schema) = open_model(&self.data, &self.choice)?;
        question.check(file.task, &file.classes)?;
        let queries = self
            .queries
            .read(reading.layout.for_first(reading.reader()?), &question.query_schema(&schema))?;
        Ok(Case { file, queries, question, cohort: None })
    }

    fn fitted(&self, format: Format, seed: u64) -> Result<Case> {
        let (mut question, recipe) = (self.question()?, self.choice.checked_recipe(seed)?);
        let opened = self.data.open()?;
        let (table, cohort) = opened.labelled()?;
        let classes = if let Outcome::Classes(labels) = cohort.outcome() { labels.levels() } else { &[] };
        question.check(cohort.outcome().task(), classes)?;
        let queries = self.queries.read(opened.next_reader(), &question.query_schema(&table.schema()))?;
        let has_evidence = self.has_evidence(&queries, format) || self.report.is_wanted();
        if has_evidence {
            question = question.keys_from(&table);
        }
        let listed = has_evidence.then(|| self.neighbours.unwrap_or(0).max(LISTED));
        let file = fit(&opened, &cohort, &recipe.listed(listed))?;
        Ok(Case { file, queries, question, cohort: Some(cohort) })
    }
}
