//! `sain evaluate`.

use std::path::PathBuf;

use clap::Args;
use sain::eval::{Evaluation, Outside, Scores};
use sain::{ModelFile, Study};

use super::fit::open_model;
use crate::args::{Choice, Data, Validation};
use crate::failure::Result;
use crate::output::{Bar, Cell, Format, Grid, Output, cells, counted, notes};

/// A confusion matrix of more classes is too wide for a terminal.
const MOST_CONFUSED_CLASSES: usize = 12;
/// People see so many rows of a list. JSON has all.
const ROWS_SHOWN: usize = 30;

#[derive(Args)]
pub(crate) struct Evaluate {
    /// Also write each record's prediction by the model that had not seen it
    #[arg(long, value_name = "OUT.csv")]
    predictions: Option<PathBuf>,
    #[command(flatten)]
    validation: Validation,
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    data: Data,
}

impl Evaluate {
    pub(crate) fn run(&self, out: &mut Output, seed: u64) -> Result<()> {
        self.predictions.iter().try_for_each(Study::check_predictions_path)?;
        let is_saved = ModelFile::is_stored_at(&self.data.path);
        let saved = is_saved.then(|| open_model(&self.data, &self.choice.without_scoring())).transpose()?;
        let bar = Bar::new("folds");
        let recipe = self.choice.recipe(seed).progress(bar.progress());
        let study = match &saved {
            Some((file, _)) => self.validation.study_of(file, &self.data, &recipe),
            None => self.validation.study(&self.data, &recipe),
        }?;
        let evaluation = study.evaluate()?;
        drop(bar);
        notes(&evaluation.notes);
        self.predictions.iter().try_for_each(|path| study.save_predictions(&evaluation, path))?;
        self.validation.write_report(study.report(&evaluation))?;
        match out.format {
            Format::Json => out.json(&evaluation),
            Format::Csv => out.grid(
                &Grid::new(SCORE_COLUMNS)
                    .with(parts(&evaluation).iter().flat_map(Part::rows).map(|(_, row)| row)),
            ),
            Format::Table => tell(study.label(), &evaluation, out),
        }
    }
}

pub(crate) const SCORE_COLUMNS: [&str; 7] =
    ["subgroup", "records", "metric", "value", "low", "high", "trivial"];

/// One set of scores: of all the records, of those that were answered, of a subgroup or of a cause.
pub(crate) struct Part<'a> {
    pub(crate) name: String,
    pub(crate) records: Option<usize>,
    pub(crate) scores: &'a Scores,
}

impl Part<'_> {
    /// Each score as a row of CSV, under the name that JSON gives its measure.
    pub(crate) fn rows(&self) -> impl Iterator<Item = (sain::eval::Measure, Vec<Cell>)> {
        self.scores.iter().map(|(&measure, it)| {
            (
                measure,
                cells![
                    &self.name,
                    self.records,
                    serde_json::json!(measure).as_str(),
                    it.value,
                    it.low,
                    it.high,
                    it.trivial
                ],
            )
        })
    }
}

/// All the records, each subgroup, and the answered records; then the same for each cause.
pub(crate) fn parts(evaluation: &Evaluation) -> Vec<Part<'_>> {
    let mut parts = Vec::new();
    for it in [evaluation].into_iter().chain(&evaluation.causes) {
        let cause = it.cause.as_ref().map(|cause| format!("cause {cause}"));
        let within = |name: &str| cause.as_ref().map_or(name.to_owned(), |cause| format!("{cause}, {name}"));
        parts.push(Part {
            name: cause.clone().unwrap_or("all".into()),
            records: Some(it.records),
            scores: &it.metrics,
        });
        for group in &it.subgroups {
            let name = within(&format!("{} {}", group.column, group.value));
            parts.push(Part { name, records: Some(group.records), scores: &group.metrics });
        }
        parts.extend(it.when_answered.iter().map(|scores| Part {
            name: within("when answered"),
            records: None,
            scores,
        }));
    }
    parts
}

fn scores(scores: &Scores, differences: Option<(&str, &Scores)>) -> Grid {
    let less = format!("less {}", differences.map_or("", |it| it.0));
    let rows = scores.iter().map(|(measure, it)| {
        let gap = differences.and_then(|(_, differences)| differences.get(measure));
        cells![
            measure.to_string(),
            it.value,
            it.low,
            it.high,
            it.trivial,
            gap.map(|it| it.value),
            gap.map(|it| it.low),
            gap.map(|it| it.high)
        ]
    });
    Grid::new(["", "value", "low", "high", "trivial guess", &less, "low", "high"]).with(rows)
}

fn tell(label: &str, evaluation: &Evaluation, out: &mut Output) -> Result<()> {
    out.line(format!("{label}: {}", evaluation.summary()))?;
    tell_scores(evaluation, out)?;
    for cause in &evaluation.causes {
        out.line("")?;
        out.line(format!("Cause {}", cause.cause.as_deref().unwrap_or("")))?;
        tell_scores(cause, out)?;
    }
    let fits = evaluation.choices.len();
    let choices = evaluation.choice_counts().into_iter().take(ROWS_SHOWN);
    let choices =
        choices.map(|(choice, count)| cells![&choice.name, &choice.value, format!("{count} of {fits}")]);
    out.section("What tuning and selection chose", &Grid::new(["", "choice", "fits"]).with(choices))?;
    evaluation.outside.iter().try_for_each(|outside| tell_cohorts(outside, out))
}

fn tell_scores(evaluation: &Evaluation, out: &mut Output) -> Result<()> {
    out.grid(&scores(&evaluation.metrics, None))?;
    evaluation.mean_risk.iter().try_for_each(|risk| out.line(format!("  {risk}")))?;
    evaluation
        .when_answered
        .iter()
        .try_for_each(|answered| out.section("When answered", &scores(answered, None)))?;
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
    for it in &evaluation.subgroups {
        let title = format!("{} {}: {}", it.column, it.value, counted(it.records, "record"));
        out.section(title, &scores(&it.metrics, Some((&it.reference, &it.differences))))?;
        it.mean_risk.iter().try_for_each(|risk| out.line(format!("  {risk}")))?;
    }
    Ok(())
}

pub(crate) fn tell_cohorts(outside: &Outside, out: &mut Output) -> Result<()> {
    let rows = outside.columns.iter().take(ROWS_SHOWN).map(|it| {
        cells![
            &it.column,
            it.category.as_ref(),
            it.training,
            it.tested,
            it.standardised_difference,
            it.training_missing,
            it.tested_missing
        ]
    });
    let header =
        ["", "category", "fitted on", "tested on", "standardised difference", "missing in fit", "in test"];
    out.section("The two cohorts: means and shares", &Grid::new(header).with(rows))?;
    if outside.columns.len() > ROWS_SHOWN {
        out.line(format!("  and {} more, which JSON gives", outside.columns.len() - ROWS_SHOWN))?;
    }
    out.line("")?;
    out.line(outside.to_string())
}
