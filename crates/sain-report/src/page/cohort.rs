//! Who is in a cohort, and what is missing.

use std::cmp::Reverse;

use maud::{Markup, html};
use sain_core::{Cohort, Column, Kind, Labels, Outcome, Value};
use sain_eval::{Outside, Shift};
use sain_stats::quantile_of_sorted;

use super::shown::Shown;
use super::{cut_short, plain, table};
use crate::text::{cell, measurement, percent, risk, shorten};

const MOST_CRITERIA: usize = 60;
const MOST_LEVELS: usize = 4;
const NOTABLE_SHIFT: f64 = 0.25;
/// A category of fewer records is not named, as it could point to a patient.
const FEWEST_NAMED: usize = 5;

fn quartiles(numbers: &[f64], written: impl Fn(f64) -> String) -> String {
    let mut sorted: Vec<f64> = numbers.iter().copied().filter(|number| !number.is_nan()).collect();
    sorted.sort_unstable_by(f64::total_cmp);
    let [low, median, high] = [0.25, 0.5, 0.75].map(|share| written(quantile_of_sorted(&sorted, share)));
    if sorted.is_empty() { String::new() } else { format!("{median} ({low} to {high})") }
}

fn commonest(labels: &Labels, fewest: usize) -> String {
    let counts = labels.counts();
    let known = counts.iter().sum::<usize>() as f64;
    let mut order: Vec<usize> = (0..counts.len()).filter(|&at| counts[at] >= fewest).collect();
    order.sort_by_key(|&at| Reverse(counts[at]));
    let name = |at: usize| shorten(sain_core::label_key(&labels.levels()[at]), 30);
    let mut parts: Vec<String> = order
        .iter()
        .take(MOST_LEVELS)
        .map(|&at| format!("{}: {}", name(at), percent(counts[at] as f64 / known)))
        .collect();
    let others = counts.iter().filter(|&&count| count > 0).count() - parts.len();
    parts.extend((others > 0).then(|| format!("{others} other")));
    parts.join("; ")
}

fn summary(column: &Column) -> String {
    match (column.labels(), column.numbers()) {
        (Some(labels), _) => commonest(labels, FEWEST_NAMED),
        (_, Some(numbers)) if numbers.iter().all(|&x| x.is_nan() || x == 0.0 || x == 1.0) => {
            commonest(&column.to_labels(), 1)
        }
        (_, Some(days)) if *column.kind() == Kind::Date => {
            quartiles(&days, |day| cell(&Value::Number(day.floor()), &Kind::Date))
        }
        (_, Some(numbers)) => quartiles(&numbers, |number| cell(&Value::Number(number), column.kind())),
        _ => String::new(),
    }
}

pub(super) fn cohort_table(cohort: &Cohort, shown: &Shown) -> Markup {
    let written = measurement;
    let outcome = match cohort.outcome() {
        Outcome::Classes(labels) => commonest(labels, 1),
        Outcome::Numbers(numbers) => quartiles(numbers, written),
        Outcome::Survival { times, events } => {
            format!(
                "{} events{}; follow-up {}",
                events.iter().filter(|&&event| event).count(),
                cohort.causes().map_or(String::new(), |causes| format!(" (cause {})", commonest(causes, 1))),
                quartiles(times, written)
            )
        }
    };
    let columns = cohort.table().columns().iter().filter(|column| shown.allows(column.name()));
    let mut columns: Vec<(&Column, usize)> = columns.map(|column| (column, column.missing_count())).collect();
    if columns.len() > MOST_CRITERIA {
        columns.sort_by_key(|&(_, missing)| Reverse(missing));
    }
    let share = |count: usize| percent(count as f64 / cohort.len().max(1) as f64);
    let row = |&(column, missing): &(&Column, usize)| {
        let missing = if missing > 0 { format!("{missing}\u{a0}({})", share(missing)) } else { "0".into() };
        vec![plain(shorten(column.name(), 40)), plain(missing), plain(summary(column)), plain(column.kind())]
    };
    let is_complete =
        |&row: &usize| columns.iter().all(|(column, missing)| *missing == 0 || !column.is_missing(row));
    html! {
        p {
            (cohort.len()) " records" @if cohort.patient_count() < cohort.len() { " of " (cohort.patient_count()) " patients" } ", "
            (share((0..cohort.len()).filter(is_complete).count())) " of them complete. "
            "Outcome (" (cohort.target().columns().join(", ")) "): " (outcome) "."
        }
        (table(["Criterion", "Missing", "Median (quartiles), or shares", "Kind"], columns.iter().take(MOST_CRITERIA).map(row)))
        (cut_short(MOST_CRITERIA, columns.len(), "criteria, those with most gaps first"))
    }
}

/// The training and the tested cohort side by side. `cohort` gives the kinds of the columns.
pub(super) fn both_cohorts(outside: &Outside, cohort: &Cohort, shown: &Shown) -> Markup {
    let mut shifts = Vec::from_iter(outside.columns.iter().filter(|shift| shown.allows(&shift.column)));
    let size = |shift: &Shift| shift.standardised_difference.map_or(0.0, f64::abs);
    if shifts.len() > MOST_CRITERIA {
        let outcome = cohort.target().columns();
        shifts.sort_by(|a, b| {
            outcome
                .contains(&&*b.column)
                .cmp(&outcome.contains(&&*a.column))
                .then(size(b).total_cmp(&size(a)))
        });
    }
    let row = |shift: &&Shift| {
        let is_date = cohort.table().column(&shift.column).is_ok_and(|column| *column.kind() == Kind::Date);
        let written = |figure: f64| match shift.category {
            Some(_) => risk(figure),
            None if is_date => cell(&Value::Number(figure.round()), &Kind::Date),
            None => crate::text::number(figure),
        };
        let side = |figure: Option<f64>, missing: f64| {
            html! { (figure.map_or(String::new(), written)) @if missing > 0.0 { " " small { (percent(missing)) " missing" } } }
        };
        let category = shift
            .category
            .as_ref()
            .map_or(String::new(), |it| format!(": {}", shorten(sain_core::label_key(it), 30)));
        let difference = shift.standardised_difference.map_or(String::new(), |it| format!("{it:+.2}"));
        vec![
            plain(shorten(&shift.column, 40) + &category),
            side(shift.training, shift.training_missing),
            side(shift.tested, shift.tested_missing),
            html! { span class=[(size(shift) > NOTABLE_SHIFT).then_some("differs")] { (difference) } },
        ]
    };
    html! {
        (table(["Mean or share", "Fitted on", "Tested on", "Standardised difference"], shifts.iter().take(MOST_CRITERIA).map(row)))
        p.note { "A marked difference is more than " (NOTABLE_SHIFT) " standard deviations." }
        (cut_short(MOST_CRITERIA, shifts.len(), "rows, the outcome and the largest differences first"))
    }
}
