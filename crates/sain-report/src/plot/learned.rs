//! What a model learned.

use sain_core::{CriterionEffect, Kind, Overview, ScoreScale, ShapePoint, Value};

use super::{MOST_ROWS, bars};
use crate::Plot;
use crate::draw::{Axis, Chart, Key, MUTED, Style};
use crate::text::{abridge, cell, number};

fn scale_name(scale: ScoreScale) -> &'static str {
    match scale {
        ScoreScale::LogOdds => "log-odds",
        ScoreScale::Probability => "probability",
        ScoreScale::Value => "value",
        ScoreScale::LogValue => "log of the value",
        ScoreScale::LogHazard => "log-hazard",
    }
}

/// The criteria that matter most to a model, each under its class or cause if they have several.
pub fn importance(overview: &Overview) -> Plot {
    let has_several = overview.criteria.iter().any(|it| it.class != overview.criteria[0].class);
    let name = |it: &CriterionEffect| match it.class.as_ref().filter(|_| has_several) {
        Some(class) => format!("{} ({})", abridge(&it.name, 14), abridge(class, 9)),
        None => it.name.clone(),
    };
    let rows = Vec::from_iter(overview.criteria.iter().take(MOST_ROWS).map(|it| (name(it), it.importance)));
    let label = format!("Mean size of its effect on the {}", scale_name(overview.scale));
    bars(
        "How much each criterion matters",
        Axis::spanning(label, rows.iter().map(|row| row.1).chain([0.0])),
        &rows,
        number,
    )
    .finish()
}

/// One criterion's effect at each of its values, with its band. `kind` is the criterion's, and `scale` the
/// overview's. `None` if it has no shape, or is the same everywhere.
pub fn effect(criterion: &CriterionEffect, kind: &Kind, scale: ScoreScale) -> Option<Plot> {
    let shape = &criterion.shape;
    shape.iter().find(|point| point.contribution != shape[0].contribution)?;
    let ends = shape.iter().filter_map(|point| point.interval).flat_map(|it| [it.low, it.high]);
    let amounts = shape.iter().map(|point| point.contribution).chain(ends).chain([0.0]);
    let amounts = Axis::spanning(format!("Adds to the {}", scale_name(scale)), amounts);
    let class =
        criterion.class.as_ref().map_or(String::new(), |class| format!(", for “{}”", abridge(class, 20)));
    let title = format!("{}{class}", abridge(&criterion.name, 26));
    let numbers = Vec::from_iter(shape.iter().filter_map(|point| Some((point.value.as_number()?, point))));
    if numbers.len() <= 2 {
        return Some(by_category(title, amounts, shape, kind));
    }

    let mut x = Axis::spanning(&criterion.name, numbers.iter().map(|point| point.0));
    if *kind == Kind::Date {
        x.ticks.iter_mut().for_each(|(at, text)| *text = cell(&Value::Number(at.round()), kind));
    }
    let mut chart = Chart::new(title, x, amounts).with_height(170.0);
    let banded = numbers.iter().filter_map(|(x, point)| Some((*x, point.interval?)));
    chart.area(
        Style::FIRST,
        0.16,
        banded.clone().map(|(x, it)| (x, it.high)).chain(banded.rev().map(|(x, it)| (x, it.low))),
    );
    chart.rule(MUTED, (chart.x.low, 0.0), (chart.x.high, 0.0));
    chart.line("", Style::FIRST, numbers.iter().map(|(x, point)| (*x, point.contribution)));
    if let Some(gap) = shape.iter().find(|point| point.value.is_missing()) {
        chart.line(
            "where it is unknown",
            Style::OTHER,
            [(chart.x.low, gap.contribution), (chart.x.high, gap.contribution)],
        );
    }
    Some(chart.finish())
}

/// Of many categories, those with the largest effects, in their own order.
fn by_category(title: String, amounts: Axis, shape: &[ShapePoint], kind: &Kind) -> Plot {
    let mut shown =
        sain_stats::rising_order(&Vec::from_iter(shape.iter().map(|point| -point.contribution.abs())));
    shown.truncate(MOST_ROWS);
    shown.sort_unstable();
    let name = |&at: &usize| {
        if shape[at].value.is_missing() { "unknown".into() } else { cell(&shape[at].value, kind) }
    };
    let mut chart = Chart::new(title, amounts, Axis::rows("", shown.iter().map(name)));
    chart.rule(MUTED, (0.0, chart.y.low), (0.0, chart.y.high));
    for (level, &at) in shown.iter().enumerate() {
        let (level, point) = (level as f64, &shape[at]);
        if let Some(interval) = point.interval {
            chart.rule(Style::FIRST.colour, (interval.low, level), (interval.high, level));
        }
        chart.points([(Style::FIRST, (point.contribution, level))]);
    }
    if shown.len() < shape.len() {
        chart.key(format!("the {} largest of {}", shown.len(), shape.len()), Key::Mark(Style::FIRST));
    }
    chart.finish()
}
