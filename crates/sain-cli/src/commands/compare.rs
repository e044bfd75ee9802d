//! `sain compare`.

use clap::Args;
use sain::Method;
use sain::eval::{Comparison, Measure, Score, Scores, Standing};

use super::evaluate::{SCORE_COLUMNS, parts, tell_cohorts};
use crate::args::{Data, Settings, Validation, method_name};
use crate::failure::Result;
use crate::memory;
use crate::output::{Bar, Cell, Format, Grid, Output, cells, notes};

#[derive(Args)]
pub(crate) struct Compare {
    /// The methods; the first is the reference [default: all that suit the outcome, but bayes-net]
    #[arg(long, visible_alias = "method", value_name = "M,…", value_delimiter = ',', value_parser = method_name())]
    methods: Vec<Method>,
    #[command(flatten)]
    validation: Validation,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    data: Data,
}

impl Compare {
    pub(crate) fn run(&self, out: &mut Output, seed: u64) -> Result<()> {
        let bar = Bar::new("fits");
        let study =
            self.validation.study(&self.data, &self.settings.recipe(seed).progress(bar.progress()))?;
        let comparison =
            study.compare(&Vec::from_iter(self.methods.iter().map(Method::name)), Some(memory::take_peak))?;
        drop(bar);
        notes(comparison.notes());
        self.validation.write_report(study.comparison_report(&comparison))?;
        match out.format {
            Format::Json => out.json(&comparison),
            Format::Csv => out.grid(&all_scores(&comparison)),
            Format::Table => tell(&comparison, out),
        }
    }
}

fn with_ends(score: Option<&Score>) -> Vec<Cell> {
    cells![score.map(|it| it.value), score.map(|it| it.low), score.map(|it| it.high)]
}

/// A method's differences from the reference in one of its evaluation's [`parts`], where there are any.
fn differences<'a>(standing: &'a Standing, scores: &Scores) -> Option<&'a Scores> {
    let evaluation = &standing.evaluation;
    let subgroups = evaluation.subgroups.iter().map(|it| &it.metrics).zip(&standing.subgroup_differences);
    let causes = evaluation.causes.iter().map(|it| &it.metrics).zip(&standing.cause_differences);
    let mut all = [(&evaluation.metrics, &standing.differences)].into_iter().chain(subgroups).chain(causes);
    all.find(|(own, _)| std::ptr::eq(*own, scores)).map(|(_, differences)| differences)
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
    for standing @ Standing { name, evaluation, cost, .. } in &comparison.methods {
        let size = Some(cost.model_bytes).filter(|&bytes| bytes > 0);
        for part in parts(evaluation) {
            let differences = differences(standing, part.scores);
            for (measure, row) in part.rows() {
                let difference = with_ends(differences.and_then(|it| it.get(&measure)));
                let cost = cells![cost.fit_seconds, cost.predict_seconds, size, cost.peak_bytes];
                grid.push([cells![name], row, difference, cost].concat());
            }
        }
    }
    grid
}

fn tell(comparison: &Comparison, out: &mut Output) -> Result<()> {
    use Measure::*;
    let (lead, reference) = (comparison.measure, &comparison.methods[0]);
    let others = [Accuracy, Brier, IntegratedBrier, Rmse, R2, ObservedExpected, CalibrationSlope];
    let others = Vec::from_iter(
        others.into_iter().filter(|it| *it != lead && reference.evaluation.metrics.contains_key(it)),
    );
    let mut header =
        cells!["method", lead.to_string(), "low", "high", format!("less {}", reference.name), "low", "high"];
    header.extend(
        others
            .iter()
            .map(|&it| if it == ObservedExpected { "O/E".into() } else { Cell::from(it.to_string()) }),
    );
    let header = [header, cells!["fit s", "predict s", "peak MB"]].concat();

    out.line(reference.evaluation.summary())?;
    let all_parts = Vec::from_iter(comparison.methods.iter().map(|it| parts(&it.evaluation)));
    for (at, part) in all_parts[0].iter().enumerate() {
        let Some(records) = part.records else { continue };
        let mut grid = Grid::new(header.clone());
        for (standing, parts) in comparison.methods.iter().zip(&all_parts) {
            let Some(own) = parts.iter().find(|own| own.name == part.name) else { continue };
            let difference = with_ends(differences(standing, own.scores).and_then(|it| it.get(&lead)));
            let others = others.iter().map(|measure| own.scores.get(measure).map(|it| it.value).into());
            let (cost, megabytes) = (standing.cost, standing.cost.peak_bytes.map(|bytes| bytes as f64 / 1e6));
            let cost = if at == 0 {
                cells![cost.fit_seconds, cost.predict_seconds, megabytes]
            } else {
                vec![Cell::Empty; 3]
            };
            grid.push(
                [
                    cells![&standing.name],
                    with_ends(own.scores.get(&lead)),
                    difference,
                    others.collect(),
                    cost,
                ]
                .concat(),
            );
        }
        let trivial = |measure: &Measure| Cell::from(part.scores.get(measure).and_then(|it| it.trivial));
        let (first, blank) = (vec!["trivial guess".into(), trivial(&lead)], |count| vec![Cell::Empty; count]);
        grid.push([first, blank(5), others.iter().map(trivial).collect(), blank(3)].concat());
        if at == 0 {
            out.grid(&grid)
        } else {
            out.section(format!("{}: {records} records", part.name), &grid)
        }?;
    }
    reference.evaluation.outside.iter().try_for_each(|outside| tell_cohorts(outside, out))
}
