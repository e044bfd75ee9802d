//! `sain explain`.

use clap::Args;
use sain::report::Page;
use sain::{CriterionEffect, Learned, Model, ModelFile, ScoreScale};

use super::fit::{fit, open_model};
use crate::args::{Choice, Data, Report, not_negative};
use crate::failure::Result;
use crate::output::{Cell, Format, Grid, Output, cells, ends, score_name};

/// People see so many criteria, and the shapes of the first of them. JSON and CSV have all.
const CRITERIA_SHOWN: usize = 30;
const SHAPES_SHOWN: usize = 5;
const POINTS_SHOWN: usize = 9;

#[derive(Args)]
pub(crate) struct Explain {
    /// For survival, the time that the effects are for [default: the model's choice]
    #[arg(long, value_name = "T", value_parser = not_negative)]
    at: Option<f64>,
    #[command(flatten)]
    report: Report,
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    data: Data,
}

impl Explain {
    pub(crate) fn run(&self, out: &mut Output, seed: u64) -> Result<()> {
        self.report.check([&self.data.path])?;
        let file = if ModelFile::is_stored_at(&self.data.path) {
            open_model(&self.data, &self.choice)?.0
        } else {
            let (recipe, opened) = (self.choice.checked_recipe(seed)?, self.data.open()?);
            fit(&opened, &opened.cohort()?, &recipe)?
        };
        let learned = file.learned(self.at)?;
        self.report.write(|| Ok(Page::of_overview(&learned.overview, file.model.schema())))?;
        match out.format {
            Format::Json => out.json(&learned),
            Format::Csv => out.grid(&every_figure(&learned)),
            Format::Table => tell(&learned, out),
        }
    }
}

fn ratio_name(scale: ScoreScale) -> &'static str {
    match scale {
        ScoreScale::LogOdds => "odds ratio",
        ScoreScale::LogHazard => "hazard ratio",
        _ => "ratio",
    }
}

fn every_figure(learned: &Learned) -> Grid {
    let (overview, mut grid) =
        (&learned.overview, Grid::new(["figure", "name", "class", "at", "value", "low", "high"]));
    let mut push = |figure: &str, name: &str, class: Option<&String>, at: Cell, value: f64, interval| {
        grid.push([cells![figure, name, class, at, value], ends(interval)].concat());
    };
    for it in &overview.criteria {
        push("importance", &it.name, it.class.as_ref(), Cell::Empty, it.importance, None);
        for point in &it.shape {
            let at = learned.value(it, point).into();
            push("contribution", &it.name, it.class.as_ref(), at, point.contribution, point.interval);
        }
    }
    for it in &overview.pairs {
        push("pair", &it.names[0], None, Cell::from(&it.names[1]), it.strength, None);
    }
    for (name, weight) in &overview.distance {
        push("distance", name, None, Cell::Empty, *weight, None);
    }
    for it in &overview.coefficients {
        push("coefficient", &it.name, it.class.as_ref(), Cell::Empty, it.value, it.interval);
        if let Some((ratio, interval)) = learned.ratio(it) {
            push("ratio", &it.name, it.class.as_ref(), Cell::Empty, ratio, interval);
        }
    }
    grid
}

fn tell(learned: &Learned, out: &mut Output) -> Result<()> {
    let overview = &learned.overview;
    let first = overview.criteria.first().and_then(|it| it.class.as_deref());
    let shared_class = first.filter(|_| overview.criteria.iter().all(|it| it.class.as_deref() == first));
    let class_of = |class: &Option<String>| Cell::from(class.as_ref().filter(|_| shared_class.is_none()));
    out.line(format!("Effects are parts of {}", score_name(overview.scale, shared_class, overview.time)))?;

    let mut grid = Grid::new(["criterion", "class", "importance", "part of the distance"]);
    for it in overview.criteria.iter().take(CRITERIA_SHOWN) {
        let weight = overview.distance.iter().find(|(name, _)| *name == it.name).map(|(_, weight)| *weight);
        grid.push(cells![&it.name, class_of(&it.class), it.importance, weight]);
    }
    out.section("Importance: the mean size of each criterion's effect", &grid)?;
    if overview.criteria.len() > CRITERIA_SHOWN {
        out.line(format!(
            "  and {} more, which CSV and JSON give",
            overview.criteria.len() - CRITERIA_SHOWN
        ))?;
    }
    if overview.coefficients.is_empty() {
        for it in overview.criteria.iter().filter(|it| !it.shape.is_empty()).take(SHAPES_SHOWN) {
            let class = it.class.as_ref().filter(|_| shared_class.is_none());
            let title = class.map_or(it.name.clone(), |class| format!("{}, for {class}", it.name));
            out.section(format!("The effect of {title}"), &shape(learned, it))?;
        }
    }
    let pairs = overview.pairs.iter().map(|it| cells![it.names.join(" and "), it.strength]);
    out.section("Pairs that matter together", &Grid::new(["criteria", "strength"]).with(pairs))?;

    let mut grid =
        Grid::new(["term", "against", "class", "coefficient", ratio_name(overview.scale), "low", "high"]);
    for it in &overview.coefficients {
        let ratio = learned.ratio(it);
        let term =
            cells![&it.name, it.reference.as_ref(), class_of(&it.class), it.value, ratio.map(|it| it.0)];
        grid.push([term, ends(ratio.map_or(it.interval, |it| it.1))].concat());
    }
    out.section("Coefficients, for one unit of each criterion", &grid)?;
    overview.equations.iter().try_for_each(|equation| out.line("").and_then(|()| out.line(equation)))
}

fn shape(learned: &Learned, criterion: &CriterionEffect) -> Grid {
    let (count, mut grid) = (criterion.shape.len(), Grid::new(["value", "adds", "low", "high"]));
    let shown = count.min(POINTS_SHOWN);
    for point in (0..shown).map(|at| &criterion.shape[at * (count - 1) / (shown - 1).max(1)]) {
        let value = learned.value(criterion, point);
        let value = if value.is_missing() { "missing".into() } else { Cell::from(value) };
        grid.push([vec![value, Cell::Signed(point.contribution)], ends(point.interval)].concat());
    }
    grid
}
