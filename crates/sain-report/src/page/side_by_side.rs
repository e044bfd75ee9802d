//! The patient's values beside the nearest neighbours'.

use maud::{Markup, html};
use sain_core::{Field, Kind, Neighbour, Observed, Prediction, Record, Table, Value};

use super::cut_short;
use crate::draw::inline;
use crate::plot;
use crate::text::{cell, number, percent, shorten};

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
        _ if kind.is_scalar() => html! { (shorten(&cell(value, kind), 24)) },
        _ => html! { span.words { (shorten(&cell(value, kind), 160)) } },
    }
}

fn outcome(neighbour: &Neighbour) -> String {
    match &neighbour.outcome {
        Some(Observed::Number(value)) => crate::text::rounded(*value, 5),
        Some(Observed::Survival { time, event, .. }) => {
            format!("{} at {}", if *event { "event" } else { "censored" }, number(*time))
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
    let differs = |near: &Neighbour, field: &Field| {
        near.shares
            .iter()
            .any(|share| *share.criterion == field.name && share.amount > NOTABLE * near.distance + 1e-9)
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
                (line("Outcome", &outcome))
                (line("Distance", &|near| format!("{:.3}", near.distance)))
                (line("Part of the vote", &|near| percent(near.weight)))
                @if near.iter().any(|near| near.contribution.is_some()) {
                    (line("Adds to the score", &|near| near.contribution.map_or(String::new(), crate::text::signed)))
                }
            } }
            tbody { @for field in &listed {
                @let column = records.and_then(|records| records.column(&field.name).ok());
                tr {
                    th scope="row" { (shorten(&field.name, 40)) }
                    td.own { (value(patient.get(&field.name).unwrap_or(&Value::Missing), &field.kind)) }
                    @for (near, row) in near.iter().zip(&rows) {
                        td class=[differs(near, field).then_some("differs")] {
                            @if let (Some(column), Some(row)) = (column, row) { (value(&column.get(*row), &field.kind)) }
                        }
                    }
                }
            } }
        } }
        @if near.iter().any(|near| listed.iter().any(|field| differs(near, field))) {
            p.note { "A marked value gives more than a fifth of that record's distance from the patient." }
        }
        (cut_short(near.len(), prediction.neighbours.len(), "listed neighbours"))
        (cut_short(listed.len(), fields.len(), "criteria"))
    }
}
