//! `sain predict`.

mod json;
mod rows;
mod story;

use std::path::PathBuf;

use clap::Args;
use sain::neural::Verdict;
use sain::prelude::*;
use sain::report::PatientReport;
use sain::{Grading, ModelFile, Schema};

use super::fit::{LISTED, fit};
use crate::args::{Choice, Data, Queries, Report, not_negative};
use crate::failure::{Result, refuse};
use crate::output::neighbours::{Annotations, Shown};
use crate::output::{Format, Grid, Ordered, Output, notes};

/// Answers carry their curves, and each neighbour a share per criterion, so only so many are held at once.
const QUERIES_AT_ONCE: usize = 512;
const SHARES_AT_ONCE: usize = 1 << 23;
/// The patients who get a full account in a report; the others get a line each.
const DETAILED: usize = 20;
const MOST_REPORTED: usize = 1000;

#[derive(Args)]
pub(crate) struct Predict {
    #[command(flatten)]
    queries: Queries,
    /// Give P(T ≥ time) at these times
    #[arg(long, value_name = "T,…", value_delimiter = ',', value_parser = not_negative)]
    at: Vec<f64>,
    /// Give the reasons and neighbours behind every answer; a table for one query always has them
    #[arg(long)]
    explain: bool,
    /// The most neighbours and reasons to show [default: 10, or in JSON 100]
    #[arg(long, value_name = "N")]
    neighbours: Option<usize>,
    /// Grade each answer by the fuzzy rules in this TOML file
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
    #[command(flatten)]
    report: Report,
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    data: Data,
}

/// A model and its queries.
struct Case {
    fitted: ModelFile,
    queries: Table,
    /// The keys of the model's records, where they are known.
    records: Annotations,
    cohort: Option<Cohort>,
}

/// What is printed of every answer.
struct View<'a> {
    fitted: &'a ModelFile,
    records: &'a Annotations,
    at: &'a [f64],
    has_evidence: bool,
    most_shown: usize,
    is_graded: bool,
}

struct Answer<'a> {
    query: RecordId,
    key: Option<&'a str>,
    /// The queries, and this one's row among them.
    patient: (&'a Table, usize),
    prediction: &'a Prediction,
    verdict: Option<&'a Verdict>,
}

impl Predict {
    pub(crate) fn run(&self, out: &mut Output, seed: u64, flags: &str) -> Result<()> {
        self.queries.check(&self.data)?;
        self.report.check([&self.data.path, &self.queries.path].into_iter().chain(&self.rules))?;
        let grading = self.rules.as_ref().map(Grading::read).transpose()?;
        let Case { fitted, queries, records, cohort } = &match ModelFile::is_stored_at(&self.data.path) {
            true => self.saved(grading.as_ref()),
            false => self.fitted(grading.as_ref(), out.format, seed),
        }?;
        self.report.write(|| {
            let reported = queries.select(&Vec::from_iter(0..queries.len().min(MOST_REPORTED)));
            notes(
                (reported.len() < queries.len())
                    .then(|| format!("the report covers the first {MOST_REPORTED} queries")),
            );
            notes(grading.as_ref().map(|_| "the report shows the predictions, not the rules' grades"));
            let mut predictions = Vec::new();
            for part in self.parts(&reported, fitted) {
                for mut prediction in fitted.model.predict(&part)? {
                    if predictions.len() >= DETAILED {
                        prediction.neighbours = Vec::new();
                    }
                    predictions.push(prediction);
                }
            }
            let report = PatientReport::new(fitted.model.schema(), &reported, &predictions)
                .target(&fitted.target)
                .detailed(DETAILED);
            let report =
                cohort.iter().fold(report.level(fitted.level).at(self.at.clone()), PatientReport::cohort);
            let report = match cohort {
                Some(_) => report.setting("method", self.choice.label()).setting("seed", seed),
                None => report.setting("method", "a stored model"),
            };
            Ok(report
                .metric(self.choice.settings.distance.over(Metric::new()))
                .setting("flags", flags)
                .render()?)
        })?;
        let view = View {
            fitted,
            records,
            at: &self.at,
            has_evidence: self.has_evidence(queries, out.format),
            most_shown: self.neighbours.unwrap_or(if out.format == Format::Json { LISTED } else { 10 }),
            is_graded: grading.is_some(),
        };
        let (keys, mut grid) = (Annotations::of(queries, None)?, Grid::new(view.header(out.format)));
        if out.format == Format::Csv {
            out.grid(&grid)?;
        }
        let mut is_cautioned = false;
        for part in self.parts(queries, fitted) {
            let part = &part;
            let predictions =
                fitted.model.predict(part).map_err(|error| error.in_file(&self.queries.path))?;
            let verdicts = grading.as_ref().map(|it| it.grade(fitted, part, &predictions)).transpose()?;
            if let Some(answered) = predictions.iter().find(|it| !is_cautioned && it.abstained().is_none()) {
                self.caution(answered, grading.as_ref().and_then(Grading::within));
                is_cautioned = true;
            }
            for (row, (prediction, &query)) in predictions.iter().zip(part.ids()).enumerate() {
                let verdict = verdicts.as_ref().map(|verdicts| &verdicts[row]);
                let answer =
                    Answer { query, key: keys.key(query), patient: (part, row), prediction, verdict };
                match out.format {
                    Format::Json => {
                        out.json(&Ordered(view.entries(&answer).iter().map(|(key, value)| (key, value))))?
                    }
                    Format::Csv => out.csv(&view.row(&answer, Format::Csv))?,
                    Format::Table if view.has_evidence => view.tell(&answer, out)?,
                    Format::Table => grid.push(view.row(&answer, Format::Table)),
                }
            }
        }
        if out.format == Format::Table && !view.has_evidence && !queries.is_empty() {
            out.grid(&grid)?;
        }
        Ok(())
    }

    fn parts<'a>(&self, queries: &'a Table, fitted: &ModelFile) -> impl Iterator<Item = Table> + use<'a> {
        let shares_per_answer = self.listed().saturating_mul(fitted.model.schema().fields().len().max(1));
        let size =
            self.queries.batch.unwrap_or((SHARES_AT_ONCE / shares_per_answer).clamp(1, QUERIES_AT_ONCE));
        let part = move |first| queries.select(&Vec::from_iter((first..queries.len()).take(size)));
        (0..queries.len()).step_by(size).map(part)
    }

    fn listed(&self) -> usize {
        self.neighbours.unwrap_or(0).max(LISTED)
    }

    fn has_evidence(&self, queries: &Table, format: Format) -> bool {
        self.explain || self.neighbours.is_some() || (format == Format::Table && queries.len() == 1)
    }

    fn saved(&self, grading: Option<&Grading>) -> Result<Case> {
        let (fitted, reading) = (ModelFile::open(&self.data.path)?, &self.data.reading);
        let reason = "cannot change a model that is fitted already; give them to `sain fit`";
        refuse([("a method's flags", self.choice.is_given())], reason)?;
        self.require_task(fitted.task)?;
        let outcome = fitted
            .target
            .columns()
            .into_iter()
            .map(|name| Field::new(name, Kind::Nominal).role(Role::Outcome));
        // A model holds no keys, so --key names the queries' alone.
        let key = reading.columns.key.as_ref().map(|name| Field::new(name, Kind::Nominal).role(Role::Key));
        let stored: Schema =
            fitted.model.schema().fields().iter().cloned().chain(outcome).chain(key).collect();
        reading.require_kinds_of(&stored)?;
        reading.require_roles_of(&stored)?;
        let queries = self.read_queries(reading.layout.for_first(reading.reader()?), &stored, grading)?;
        notes(fitted.model.notes());
        Ok(Case { fitted, queries, records: Annotations::default(), cohort: None })
    }

    fn fitted(&self, grading: Option<&Grading>, format: Format, seed: u64) -> Result<Case> {
        let opened = self.data.open()?;
        let (table, cohort) = opened.labelled()?;
        self.require_task(cohort.outcome().task())?;
        let queries = self.read_queries(opened.next_reader(), &table.schema(), grading)?;
        let has_evidence = self.has_evidence(&queries, format) || self.report.is_wanted();
        let listed = has_evidence.then(|| self.listed());
        let fitted = fit(&opened, &cohort, &self.choice, seed, listed)?;
        let records = if has_evidence { Annotations::of(&table, None)? } else { Annotations::default() };
        Ok(Case { fitted, queries, records, cohort: Some(cohort) })
    }

    fn read_queries(&self, reader: Reader, stored: &Schema, grading: Option<&Grading>) -> Result<Table> {
        let asked = stored.fields().iter().filter(|field| matches!(field.role, Role::Criterion | Role::Key));
        let is_new =
            |input: &&Field| !asked.clone().any(|field| field.name.eq_ignore_ascii_case(&input.name));
        let inputs = grading.into_iter().flat_map(Grading::inputs).filter(is_new);
        self.queries.read(reader, &asked.clone().chain(inputs).cloned().collect())
    }

    fn require_task(&self, task: Task) -> Result<()> {
        refuse([("--at", !self.at.is_empty() && task != Task::Survival)], "needs a survival outcome (--time)")
    }

    /// Says what was asked for, but is not in an answer of this model.
    fn caution(&self, answer: &Prediction, graded_within: Option<f64>) {
        if (self.explain || self.neighbours.is_some())
            && answer.explanation.is_none()
            && answer.neighbours.is_empty()
        {
            notes(["this method gives no reasons or neighbours; the default method gives both"]);
        }
        if let Some(curve) = answer
            .survival()
            .filter(|curve| self.at.iter().chain(&graded_within).any(|&time| time > curve.horizon))
        {
            notes([format!(
                "the curves end at {}; a later time repeats the last known value",
                curve.horizon
            )]);
        }
    }
}

impl View<'_> {
    fn neighbours<'a>(&'a self, prediction: &'a Prediction) -> impl Iterator<Item = Shown<'a>> {
        prediction.neighbours.iter().take(self.most_shown).map(|neighbour| Shown {
            id: neighbour.id,
            distance: neighbour.distance,
            key: if neighbour.id.is_synthetic() { Some("made up") } else { self.records.key(neighbour.id) },
            outcome: neighbour.outcome.as_ref(),
            weight: Some(neighbour.weight),
            shares: &neighbour.shares,
        })
    }
}
