//! `sain evaluate`.

use std::path::{Path, PathBuf};

use clap::Args;
use sain::eval::{Evaluation, Scores};
use sain::prelude::*;
use sain::report::ValidationReport;

use crate::args::{Choice, Context, Data, Opened, Report, Validation};
use crate::failure::{Result, refuse};
use crate::output::{Bar, Cell, Format, Grid, Output, cells, counted, notes, percent};

/// A confusion matrix of more classes is too wide for a terminal.
const MOST_CONFUSED_CLASSES: usize = 12;

#[derive(Args)]
pub(crate) struct Evaluate {
    /// Fit on all of DATA, and score on this outside cohort instead of folds
    #[arg(long, visible_alias = "outside", value_name = "FILE")]
    test: Option<PathBuf>,
    #[command(flatten)]
    report: Report,
    #[command(flatten)]
    validation: Validation,
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    data: Data,
}

impl Evaluate {
    pub(crate) fn run(&self, out: &mut Output, seed: u64, flags: &str) -> Result<()> {
        refuse(
            self.validation.fold_flags().into_iter().filter(|_| self.test.is_some()),
            "does not apply with --test",
        )?;
        self.report.check(self.test.iter().chain([&self.data.path]))?;
        let opened = self.data.open_keeping(&self.validation.subgroups)?;
        let (table, cohort) = opened.labelled()?;
        let outside =
            self.test.as_ref().map(|path| read_outside(&opened, &table, &cohort, path)).transpose()?;
        let (tested_table, tested) =
            outside.as_ref().map_or((&table, &cohort), |(table, cohort)| (table, cohort));
        let evaluator =
            self.validation.evaluator(&self.choice.settings, cohort.outcome().task(), tested_table, seed)?;
        let method = self.choice.build(&Context { is_scored: true, ..opened.context(&cohort, seed) })?;

        let bar = Bar::new("folds");
        let evaluation = match outside {
            Some(_) => evaluator.validate(&method.fit(&cohort)?, &cohort, tested),
            None => evaluator.progress(bar.progress()).evaluate(&method, &cohort),
        }?;
        drop(bar);
        notes(evaluation.notes.iter().filter(|note| !tested.table().notes().contains(note)));
        let label = self.choice.label();
        self.report.write(|| {
            let report = ValidationReport::new(&label, &evaluation, tested);
            Ok(report.setting("flags", flags).render())
        })?;
        match out.format {
            Format::Json => out.json(&evaluation),
            Format::Csv => out.grid(&Grid::new(SCORE_COLUMNS).with(score_rows(&evaluation))),
            Format::Table => tell(&label, &evaluation, out),
        }
    }
}

fn read_outside(opened: &Opened, training: &Table, cohort: &Cohort, path: &Path) -> Result<(Table, Cohort)> {
    let needed = training.retain(|column| !matches!(column.field().role, Role::Key | Role::Ignored)).schema();
    let table = match Repository::is_stored_at(path) {
        true => Repository::open(path)?.table(),
        false => opened.next_reader().records(&needed).read(path),
    }?;
    let outside = table.cohort(cohort.target()).map_err(|error| error.in_file(path))?;
    notes(outside.table().notes().iter().map(|note| format!("{}: {note}", path.display())));
    Ok((table, outside))
}

pub(crate) const SCORE_COLUMNS: [&str; 7] =
    ["subgroup", "records", "metric", "value", "low", "high", "trivial"];

/// Every score as a row of CSV, under the name that JSON gives its measure.
pub(crate) fn score_rows(evaluation: &Evaluation) -> impl Iterator<Item = Vec<Cell>> {
    let answered = evaluation.when_answered.iter().map(|scores| ("when answered".to_owned(), None, scores));
    let subgroups = evaluation
        .subgroups
        .iter()
        .map(|it| (format!("{} {}", it.column, it.value), Some(it.records), &it.metrics));
    let all = [("all".to_owned(), Some(evaluation.records), &evaluation.metrics)];
    all.into_iter().chain(answered).chain(subgroups).flat_map(|(subgroup, records, scores)| {
        scores.iter().map(move |(measure, it)| {
            cells![
                &subgroup,
                records,
                serde_json::json!(measure).as_str(),
                it.value,
                it.low,
                it.high,
                it.trivial
            ]
        })
    })
}

/// Who was scored, and how.
pub(crate) fn design(evaluation: &Evaluation) -> String {
    let folds = evaluation.settings.folds.as_ref().map_or("an outside cohort".to_owned(), Folds::to_string);
    let mut parts = vec![counted(evaluation.records, "record"), folds];
    parts.push(format!("{} intervals", percent(evaluation.settings.level)));
    parts.extend(evaluation.positive.iter().map(|class| format!("positive class {class}")));
    parts.extend(
        evaluation.horizon.map(|horizon| format!("scored up to time {}", (horizon * 1e3).round() / 1e3)),
    );
    parts.join(", ")
}

fn scores(scores: &Scores) -> Grid {
    let rows =
        scores.iter().map(|(measure, it)| cells![measure.to_string(), it.value, it.low, it.high, it.trivial]);
    Grid::new(["", "value", "low", "high", "trivial guess"]).with(rows)
}

fn tell(label: &str, evaluation: &Evaluation, out: &mut Output) -> Result<()> {
    out.line(format!("{label}: {}", design(evaluation)))?;
    out.grid(&scores(&evaluation.metrics))?;
    evaluation
        .when_answered
        .iter()
        .try_for_each(|answered| out.section("When answered", &scores(answered)))?;
    if evaluation.classes.len() <= MOST_CONFUSED_CLASSES {
        let confusion = &evaluation.curves.confusion;
        let is_whole = confusion.iter().flatten().all(|count| count.fract() == 0.0);
        let count = |&count: &f64| if is_whole { Cell::Count(count as u64) } else { Cell::Number(count) };
        let rows = evaluation.classes.iter().zip(confusion);
        let rows =
            rows.map(|(class, counts)| cells![class].into_iter().chain(counts.iter().map(count)).collect());
        let header = [""].into_iter().chain(evaluation.classes.iter().map(String::as_str));
        out.section("True classes in rows, predicted ones in columns", &Grid::new(header).with(rows))?;
    }
    evaluation.subgroups.iter().try_for_each(|it| {
        out.section(
            format!("{} {}: {}", it.column, it.value, counted(it.records, "record")),
            &scores(&it.metrics),
        )
    })
}
