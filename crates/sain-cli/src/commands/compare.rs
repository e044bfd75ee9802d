//! `sain compare`.

use clap::Args;
use sain::Method;
use sain::eval::{Comparison, Contenders, Measure, Score, Standing};
use sain::prelude::*;
use sain::report::ValidationReport;

use super::evaluate::{SCORE_COLUMNS, design, score_rows};
use crate::args::{Context, Data, Report, Settings, Validation, method_name};
use crate::failure::Result;
use crate::memory;
use crate::output::{Bar, Cell, Format, Grid, Output, cells, notes};

/// Past this many cells, sampling a posterior in every fold takes far longer than all the other methods.
const MOST_CELLS_TO_SAMPLE: usize = 20_000;

#[derive(Args)]
pub(crate) struct Compare {
    /// The methods; the first is the reference [default: all that suit the outcome]
    #[arg(long, visible_alias = "method", value_name = "M,…", value_delimiter = ',', value_parser = method_name())]
    methods: Vec<Method>,
    #[command(flatten)]
    report: Report,
    #[command(flatten)]
    validation: Validation,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    data: Data,
}

impl Compare {
    pub(crate) fn run(&self, out: &mut Output, seed: u64, flags: &str) -> Result<()> {
        self.report.check([&self.data.path])?;
        let opened = self.data.open_keeping(&self.validation.subgroups)?;
        let (table, cohort) = opened.labelled()?;
        let evaluator = self.validation.evaluator(&self.settings, cohort.outcome().task(), &table, seed)?;
        let methods = if self.methods.is_empty() { suitable(&cohort) } else { self.methods.clone() };
        let labels = Vec::from_iter(methods.iter().map(|method| self.settings.steps.label(method)));
        let methods =
            self.settings.build(methods, &Context { is_scored: true, ..opened.context(&cohort, seed) })?;
        let contenders = Contenders::new().memory_probe(memory::take_peak);
        let contenders =
            labels.into_iter().zip(methods).fold(contenders, |all, (label, it)| all.with(label, it));

        let bar = Bar::new("fits");
        let comparison = evaluator.progress(bar.progress()).compare(&contenders, &cohort)?;
        drop(bar);
        let mut told = cohort.table().notes().to_vec();
        for note in comparison.methods.iter().flat_map(|method| &method.evaluation.notes) {
            if !told.contains(note) {
                let holders =
                    Vec::from_iter(comparison.methods.iter().filter(|it| it.evaluation.notes.contains(note)));
                let names = Vec::from_iter(holders.iter().map(|it| it.name.as_str())).join(", ");
                notes([if holders.len() == comparison.methods.len() {
                    note.clone()
                } else {
                    format!("{names}: {note}")
                }]);
                told.push(note.clone());
            }
        }
        notes(comparison.skipped.iter().map(|it| format!("{} is skipped: {}", it.name, it.reason)));
        self.report.write(|| {
            let report = ValidationReport::of_comparison(&comparison, &cohort);
            Ok(report.setting("flags", flags).render())
        })?;
        match out.format {
            Format::Json => out.json(&comparison),
            Format::Csv => out.grid(&all_scores(&comparison)),
            Format::Table => tell(&comparison, out),
        }
    }
}

fn suitable(cohort: &Cohort) -> Vec<Method> {
    let columns = cohort.table().columns();
    let is_scalar = columns.iter().all(|column| column.kind().is_scalar());
    let suits = |method: &Method| match method {
        _ if !method.supports(cohort.outcome().task()) => false,
        // With one kind of data it is the plain vote.
        Method::LabelTransfer(_) => !is_scalar,
        Method::BayesNet(_) if !is_scalar || cohort.len() * columns.len() > MOST_CELLS_TO_SAMPLE => {
            notes(["bayes-net would take long on this table; name it in --methods to include it"]);
            false
        }
        _ => true,
    };
    Method::all().into_iter().filter(suits).collect()
}

fn with_ends(score: Option<&Score>) -> Vec<Cell> {
    cells![score.map(|it| it.value), score.map(|it| it.low), score.map(|it| it.high)]
}

fn all_scores(comparison: &Comparison) -> Grid {
    let extra = [
        "difference",
        "difference_low",
        "difference_high",
        "fit_seconds",
        "predict_seconds",
        "model_bytes",
        "peak_bytes",
    ];
    let mut grid = Grid::new(["method"].into_iter().chain(SCORE_COLUMNS).chain(extra));
    for Standing { name, evaluation, differences, cost, .. } in &comparison.methods {
        // The rows of all the records come first, and only they have differences.
        let mut measures = evaluation.metrics.keys();
        for row in score_rows(evaluation) {
            let difference = with_ends(measures.next().and_then(|measure| differences.get(measure)));
            let cost = cells![cost.fit_seconds, cost.predict_seconds, cost.model_bytes, cost.peak_bytes];
            grid.push([cells![name], row, difference, cost].concat());
        }
    }
    grid
}

fn tell(comparison: &Comparison, out: &mut Output) -> Result<()> {
    let (lead, reference) = (comparison.measure, &comparison.methods[0]);
    let others = [Measure::Accuracy, Measure::Brier, Measure::IntegratedBrier, Measure::Rmse, Measure::R2];
    let others = others.into_iter().filter(|it| *it != lead && reference.evaluation.metrics.contains_key(it));
    let others: Vec<Measure> = others.collect();
    let mut header =
        cells!["method", lead.to_string(), "low", "high", format!("less {}", reference.name), "low", "high"];
    header.extend(others.iter().map(|measure| Cell::from(measure.to_string())));
    let mut grid = Grid::new([header, cells!["fit s", "predict s", "peak MB"]].concat());
    for Standing { name, evaluation, differences, cost, .. } in &comparison.methods {
        let others = others.iter().map(|measure| evaluation.metrics.get(measure).map(|it| it.value).into());
        let cost =
            cells![cost.fit_seconds, cost.predict_seconds, cost.peak_bytes.map(|bytes| bytes as f64 / 1e6)];
        let (score, difference) =
            (with_ends(evaluation.metrics.get(&lead)), with_ends(differences.get(&lead)));
        grid.push([cells![name], score, difference, others.collect(), cost].concat());
    }
    let trivial =
        |measure: &Measure| Cell::from(reference.evaluation.metrics.get(measure).and_then(|it| it.trivial));
    let (first, blank) = (vec!["trivial guess".into(), trivial(&lead)], |count| vec![Cell::Empty; count]);
    grid.push([first, blank(5), others.iter().map(trivial).collect(), blank(3)].concat());
    out.line(design(&reference.evaluation))?;
    out.grid(&grid)?;
    for (at, subgroup) in reference.evaluation.subgroups.iter().enumerate() {
        let row = |it: &Standing| {
            [
                cells![&it.name],
                with_ends(it.evaluation.subgroups.get(at).and_then(|it| it.metrics.get(&lead))),
            ]
            .concat()
        };
        let grid = Grid::new(cells!["method", lead.to_string(), "low", "high"])
            .with(comparison.methods.iter().map(row));
        out.section(format!("{} {}: {} records", subgroup.column, subgroup.value, subgroup.records), &grid)?;
    }
    Ok(())
}
