//! `sain markers`.

use std::path::PathBuf;

use clap::Args;
use sain::infer::{MarkerAnalysis, MarkerAnswer, Markers, Ranked, Ranking, Score};
use sain::prelude::*;
use sain::report::Page;

use crate::args::{Data, Distance, Opened, Report, one_of};
use crate::failure::{Failure, Result, refuse};
use crate::output::{Format, Grid, Output, cells, notes};

#[derive(Args)]
pub(crate) struct Rank {
    /// Criteria whose least value is the desirable one
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    low: Vec<String>,
    /// Criteria whose greatest value is the desirable one
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    high: Vec<String>,
    /// A table of exemplars of your own, one to a row; an empty cell has no desirable value
    #[arg(long, value_name = "FILE")]
    exemplar: Option<PathBuf>,
    /// Flag an alternative weight that is this many times the given one, or that part of it [default: 2]
    #[arg(long, value_name = "X")]
    tolerance: Option<f64>,
    /// How criteria are scored against the outcome
    #[arg(long, value_parser = one_of(&Score::WORDS))]
    score: Option<Score>,
    #[command(flatten)]
    report: Report,
    #[command(flatten)]
    distance: Distance,
    #[command(flatten)]
    data: Data,
}

impl Rank {
    pub(crate) fn run(&self, out: &mut Output) -> Result<()> {
        self.report.check(self.exemplar.iter().chain([&self.data.path]))?;
        let opened = self.data.open()?;
        let has_exemplar = self.exemplar.is_some() || !self.low.is_empty() || !self.high.is_empty();
        let has_outcome = opened.target().is_some();
        if !(has_exemplar || has_outcome) {
            return Err(Failure::usage(
                "say what is desirable (--low, --high, --exemplar), or name an outcome",
            ));
        }
        refuse([("--score", self.score.is_some() && !has_outcome)], "needs an outcome")?;
        let unsupervised = self.distance.flags().into_iter().filter(|(flag, _)| *flag != "--scale");
        let unsupervised = unsupervised.chain([("--tolerance", self.tolerance.is_some())]);
        refuse(unsupervised.filter(|_| !has_exemplar), "needs --low, --high or --exemplar")?;

        let metric = opened.metric(&self.distance.over(Metric::new()));
        let analysis = has_exemplar.then(|| self.analyse(&opened, metric.clone())).transpose()?;
        let ranking = self.score.into_iter().fold(Ranking::new().metric(metric), Ranking::score);
        let supervised = has_outcome.then(|| Result::Ok(ranking.fit(&opened.cohort()?)?)).transpose()?;
        let answer = MarkerAnswer::new(analysis, supervised);
        notes(answer.notes());
        let (analysis, supervised) = (answer.exemplar.as_ref(), answer.supervised.as_deref());
        self.report.write(|| Ok(Page::of_markers(&opened.table()?, analysis, supervised)))?;
        match out.format {
            Format::Json => out.json(&answer),
            Format::Csv => csv(analysis, supervised, out),
            Format::Table => table(analysis, supervised, out),
        }
    }

    fn analyse(&self, opened: &Opened, metric: Metric) -> Result<MarkerAnalysis> {
        let table = opened.table()?;
        let markers = Markers::new().low(&self.low).high(&self.high).metric(metric);
        let mut markers = self.tolerance.into_iter().fold(markers, Markers::tolerance);
        if let Some(path) = &self.exemplar {
            let exemplars = opened.next_reader().queries(&table.criteria().schema()).read(path)?;
            markers = markers.exemplars(&exemplars);
        }
        Ok(markers.fit(&table)?)
    }
}

fn csv(analysis: Option<&MarkerAnalysis>, supervised: Option<&[Ranked]>, out: &mut Output) -> Result<()> {
    let mut grid = Grid::new(["ranking", "criterion", "score", "weight", "given_weight", "large_gap"]);
    for (ranked, gap) in analysis.into_iter().flat_map(|it| it.ranking.iter().zip(&it.check.criteria)) {
        grid.push(cells![
            "exemplar",
            &ranked.criterion,
            ranked.score,
            ranked.weight,
            gap.given,
            gap.is_large.to_string()
        ]);
    }
    for ranked in supervised.unwrap_or_default() {
        grid.push(cells!["supervised", &ranked.criterion, ranked.score, ranked.weight, "", ""]);
    }
    out.grid(&grid)
}

fn table(analysis: Option<&MarkerAnalysis>, supervised: Option<&[Ranked]>, out: &mut Output) -> Result<()> {
    if let Some(analysis) = analysis {
        out.line(format!("Marker: {}", analysis.markers().join(", ")))?;
        let row = |(ranked, gap): (&Ranked, &sain::infer::WeightGap)| {
            cells![&ranked.criterion, ranked.score, ranked.weight, gap.given, gap.is_large.then_some("large")]
        };
        let rows = analysis.ranking.iter().zip(&analysis.check.criteria).map(row);
        let grid = Grid::new(["criterion", "total", "weight", "given weight", "gap"]).with(rows);
        out.section("By total distance from the exemplar; outcomes play no part", &grid)?;
        let verdict = if analysis.check.is_large { ", which is a large gap" } else { "" };
        out.line(format!(
            "  {:.0}% of the weight differs from the given{verdict}",
            100.0 * analysis.check.overall
        ))?;
    }
    if let Some(supervised) = supervised {
        analysis.iter().try_for_each(|_| out.line(""))?;
        out.line("By how well each criterion tells the outcomes apart")?;
        let rows = supervised.iter().map(|ranked| cells![&ranked.criterion, ranked.score, ranked.weight]);
        out.grid(&Grid::new(["criterion", "score", "weight"]).with(rows))?;
    }
    Ok(())
}
