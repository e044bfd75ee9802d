//! The patient's values beside the nearest neighbours'.

use maud::{Markup, html};
use sain_core::{Field, Kind, Neighbour, Observed, Prediction, Record, Table, Value};

use super::cut_short;
use crate::draw::inline;
use crate::plot::{self, Effects};
use crate::text::{cell, measurement, risk, shorten};
use crate::time::TimeUnit;

/// As many as fit across a printed page.
const MOST_NEIGHBOURS: usize = 6;
const MOST_CRITERIA: usize = 30;
/// A cell that gives this share of its record's distance is marked.
const NOTABLE: f64 = 0.2;

fn value(value: &Value, kind: &Kind) -> Markup {
    match value {
        Value::Missing => html! { span.missing { "missing" } },
        Value::Signal(signal) => html! { (inline(&plot::signal(signal))) },
        Value::Image(image) => html! { (inline(&plot::image(image))) },
        Value::Vector(numbers) if *kind != Kind::Colour => match sain_core::Signal::new(numbers) {
            Ok(outline) => html! { (inline(&plot::signal(&outline))) },
            Err(_) => html! {},
        },
        Value::Text(label) if kind.is_scalar() && label.len() > 12 => {
            html! { span.words { (shorten(label, 40)) } }
        }
        _ if kind.is_scalar() => html! { (shorten(&cell(value, kind), 24)) },
        _ => html! { span.words { (shorten(&cell(value, kind), 160)) } },
    }
}

fn outcome(neighbour: &Neighbour, unit: &TimeUnit) -> String {
    match &neighbour.outcome {
        Some(Observed::Number(value)) => measurement(*value),
        Some(Observed::Survival { time, cause: Some(cause), .. }) => {
            format!("cause {} at {}", shorten(cause, 20), unit.length(*time))
        }
        Some(Observed::Survival { time, event, .. }) => {
            format!("{} at {}", if *event { "event" } else { "no event" }, unit.length(*time))
        }
        Some(class) => shorten(&class.to_string(), 30),
        None => String::new(),
    }
}

/// `fields` are in order of importance, and `records` holds the neighbours under their ids, if it is known.
pub(super) fn side_by_side(
    patient: &Record,
    prediction: &Prediction,
    records: Option<&Table>,
    fields: &[&Field],
    effects: Option<&Effects>,
    unit: &TimeUnit,
) -> Markup {
    let near = &prediction.neighbours[..prediction.neighbours.len().min(MOST_NEIGHBOURS)];
    let rows: Vec<Option<usize>> =
        near.iter().map(|near| records?.ids().iter().position(|&id| id == near.id)).collect();
    let mut rich = 0;
    let is_listed = |&(at, field): &(usize, &&Field)| {
        rich += usize::from(!field.kind.is_scalar());
        at < MOST_CRITERIA || (!field.kind.is_scalar() && rich <= 6)
    };
    let listed: Vec<&Field> = fields.iter().enumerate().filter(is_listed).map(|(_, field)| *field).collect();
    let (known, unknown): (Vec<&Field>, Vec<&Field>) =
        listed.iter().partition(|field| patient.get(&field.name).is_some_and(|value| !value.is_missing()));
    let differs = |near: &Neighbour, field: &Field| {
        near.shares.iter().any(|share| {
            *share.criterion == field.name
                && !share.from_missing
                && share.amount > NOTABLE * (near.distance - near.missing_share()) + 1e-9
        })
    };
    let line = |name: &str, written: &dyn Fn(&Neighbour) -> String| {
        html! { tr { th scope="row" { (name) } td.own {} @for near in near { td { (written(near)) } } } }
    };
    html! {
        div.scroll { table {
            thead { tr {
                th scope="col" { "Criterion" }
                th.own scope="col" { "Patient" }
                @for near in near {
                    th scope="col" { @if near.id.is_synthetic() { "Made up" } @else { "Record " (near.id.0) } }
                }
            } }
            @if !near.is_empty() { tbody {
                (line("Outcome", &|near| outcome(near, unit)))
                (line("Distance", &|near| format!("{:.3}", near.distance)))
                (line("Part of the vote", &|near| risk(near.weight)))
                @if let Some(effects) = effects.filter(|_| near.iter().any(|near| near.contribution.is_some())) {
                    (line(effects.heading(), &|near| near.contribution.map_or(String::new(), |it| effects.written(it))))
                }
            } }
            @for (is_unknown, part) in [(false, &known), (true, &unknown)] { @if !part.is_empty() { tbody {
            @if is_unknown { tr { td.note colspan=(near.len() + 2) { "Not known for the patient" } } }
            @for field in part {
                @let column = records.and_then(|records| records.column(&field.name).ok());
                tr {
                    th scope="row" { (shorten(&field.name, 40)) @if let Some(unit) = &field.unit { ", " (shorten(unit, 12)) } }
                    td.own { (value(patient.get(&field.name).unwrap_or(&Value::Missing), &field.kind)) }
                    @for (near, row) in near.iter().zip(&rows) {
                        td class=[differs(near, field).then_some("differs")] {
                            @if let (Some(column), Some(row)) = (column, row) { (value(&column.get(*row), &field.kind)) }
                        }
                    }
                }
            } } } }
        } }
        @if near.iter().any(|near| listed.iter().any(|field| differs(near, field))) {
            p.note { "A marked value gives more than a fifth of that record's known difference from the patient." }
        }
        (cut_short(near.len(), prediction.neighbours.len(), "listed neighbours"))
        (cut_short(listed.len(), fields.len(), "criteria"))
    }
}
