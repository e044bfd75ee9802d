//! Who is in a cohort, and what is missing.

use std::cmp::Reverse;

use maud::{Markup, html};
use sain_core::{Cohort, Column, Labels, Outcome, Value};
use sain_stats::quantile_of_sorted;

use super::shown::Shown;
use super::{cut_short, plain, table};
use crate::text::{cell, percent, shorten};

const MOST_CRITERIA: usize = 60;
const MOST_LEVELS: usize = 4;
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
        (_, Some(numbers)) => quartiles(&numbers, |number| cell(&Value::Number(number), column.kind())),
        _ => String::new(),
    }
}

pub(super) fn cohort_table(cohort: &Cohort, shown: &Shown) -> Markup {
    let written = |number| crate::text::rounded(number, 4);
    let outcome = match cohort.outcome() {
        Outcome::Classes(labels) => commonest(labels, 1),
        Outcome::Numbers(numbers) => quartiles(numbers, written),
        Outcome::Survival { times, events } => {
            format!(
                "{} events; follow-up {}",
                events.iter().filter(|&&event| event).count(),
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
            (cohort.len()) " records, " (share((0..cohort.len()).filter(is_complete).count())) " of them complete. "
            "Outcome (" (cohort.target().columns().join(", ")) "): " (outcome) "."
        }
        (table(["Criterion", "Missing", "Median (quartiles), or shares", "Kind"], columns.iter().take(MOST_CRITERIA).map(row)))
        (cut_short(MOST_CRITERIA, columns.len(), "criteria, those with most gaps first"))
    }
}
