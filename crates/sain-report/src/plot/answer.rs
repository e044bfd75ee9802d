//! One patient's answer.

use sain_core::{ClassEstimate, Interval, Prediction, ScoreScale, Share, SurvivalEstimate, SurvivalStep};

use super::{MOST_ROWS, bars};
use crate::Plot;
use crate::draw::{Axis, Chart, INK, Key, Style};
use crate::text::{abridge, number, percent, rounded, signed};

/// The likeliest classes' probabilities, with their intervals.
pub fn probabilities(estimate: &ClassEstimate) -> Plot {
    const MOST: usize = 8;
    let mut order: Vec<usize> = (0..estimate.classes.len().min(estimate.probabilities.len())).collect();
    order.sort_by(|&a, &b| estimate.probabilities[b].total_cmp(&estimate.probabilities[a]));
    let rest = order.split_off(order.len().min(MOST));
    let mut rows: Vec<_> =
        order.iter().map(|&at| (estimate.classes[at].clone(), estimate.probabilities[at])).collect();
    if !rest.is_empty() {
        rows.push((
            format!("{} others", rest.len()),
            rest.iter().map(|&at| estimate.probabilities[at]).sum(),
        ));
    }
    let mut chart = bars("Probability of each class", Axis::share("Probability"), &rows, percent);
    if let Some(intervals) = &estimate.intervals {
        for (row, interval) in order.iter().filter_map(|&at| intervals.get(at)).enumerate() {
            chart.rule(INK, (interval.low, row as f64), (interval.high, row as f64));
        }
        chart.key("interval", Key::Line(Style::WHISKER));
    }
    chart.finish()
}

/// What each criterion added to the model's score or, for a method with no such decomposition, to
/// the neighbours' distances. `None` if the prediction has neither.
pub fn contributions(prediction: &Prediction) -> Option<Plot> {
    contributions_of(prediction, &|_| true)
}

/// Criteria that `is_shown` refuses count among the others.
pub(crate) fn contributions_of(prediction: &Prediction, is_shown: &dyn Fn(&str) -> bool) -> Option<Plot> {
    let name = |share: &Share, is_missing: bool| match is_missing {
        true => format!("{} (missing)", abridge(&share.criterion, 12)),
        false => share.criterion.to_string(),
    };
    let Some(explanation) = &prediction.explanation else {
        let first = prediction.neighbours.first().filter(|first| !first.shares.is_empty())?;
        let total: f64 = prediction.neighbours.iter().map(|neighbour| neighbour.weight).sum();
        let mean = |(at, share): (usize, &Share)| {
            let each =
                || prediction.neighbours.iter().filter_map(|near| Some((near.weight, near.shares.get(at)?)));
            let amount = each().map(|(weight, share)| weight * share.amount).sum::<f64>() / total.max(1e-300);
            (
                is_shown(&share.criterion).then(|| name(share, each().all(|(_, share)| share.from_missing))),
                amount,
            )
        };
        let rows = largest(first.shares.iter().enumerate().map(mean).collect());
        let axis = axis_for("Mean part of the distance", &rows);
        return Some(
            bars("Where the neighbours differ from the patient", axis, &rows, |share| rounded(share, 2))
                .finish(),
        );
    };
    let amounts = explanation
        .criteria
        .iter()
        .map(|share| (is_shown(&share.criterion).then(|| name(share, share.from_missing)), share.amount));
    let mut rows = largest(amounts.collect());
    if prediction.neighbours.iter().any(|neighbour| neighbour.contribution.is_some()) {
        rows.push((
            "the neighbours".into(),
            prediction.neighbours.iter().filter_map(|near| near.contribution).sum(),
        ));
    }
    let of_class = explanation.class.as_ref().map_or(String::new(), |class| format!(" of “{class}”"));
    let (scale, subject) = match explanation.scale {
        ScoreScale::LogOdds => ("log-odds", "the probability"),
        ScoreScale::Probability => ("probability", "the probability"),
        ScoreScale::LogValue => ("log value", "the log of the value"),
        ScoreScale::Value => ("value", "the value"),
        ScoreScale::LogHazard => ("log-hazard", "the risk"),
    };
    let label = format!("From {} to {} ({scale})", number(explanation.base), number(explanation.score));
    let axis = axis_for(&label, &rows);
    let mut chart = bars("What each criterion contributed", axis, &rows, signed);
    chart.key(format!("raises {subject}{of_class}"), Key::Area(Style::FIRST, 0.8));
    chart.key("lowers it", Key::Area(Style::SECOND, 0.8));
    Some(chart.finish())
}

/// Hundreds of small amounts can add up to a bar that would dwarf the named ones; it stays off the scale.
fn axis_for(label: &str, rows: &[(String, f64)]) -> Axis {
    let limit = 3.0 * rows.first().map_or(0.0, |row| row.1.abs());
    let fitting = rows.iter().enumerate().filter(|(at, row)| *at != MOST_ROWS || row.1.abs() <= limit);
    Axis::spanning(label, fitting.map(|(_, row)| row.1).chain([0.0]))
}

/// The largest named amounts, then all the others as one, so that the bars still add up.
fn largest(mut amounts: Vec<(Option<String>, f64)>) -> Vec<(String, f64)> {
    amounts.sort_by(|a, b| b.0.is_some().cmp(&a.0.is_some()).then(b.1.abs().total_cmp(&a.1.abs())));
    let named = amounts.iter().take(MOST_ROWS).map_while(|(name, amount)| Some((name.clone()?, *amount)));
    let mut rows: Vec<(String, f64)> = named.collect();
    let rest = &amounts[rows.len()..];
    if !rest.is_empty() {
        rows.push((format!("{} more", rest.len()), rest.iter().map(|other| other.1).sum()));
    }
    rows
}

/// A survival curve with its band and numbers at risk, beside a `reference` such as the whole cohort's.
pub fn survival(curve: &SurvivalEstimate, reference: Option<&SurvivalEstimate>) -> Plot {
    let mut chart = Chart::new(
        "Survival",
        Axis::spanning("Time", [0.0, curve.horizon]),
        Axis::share("Still without the event"),
    );
    let own_until = curve.borrowed_after.map_or(curve.horizon, |time| time.min(curve.horizon));
    let band = |step: &SurvivalStep| step.band.unwrap_or(Interval::around(step.probability, 0.0, f64::NAN));
    if curve.steps.iter().any(|step| step.band.is_some()) {
        let upper = stairs(curve, 0.0, curve.horizon, |step| band(step).high);
        let lower = stairs(curve, 0.0, curve.horizon, |step| band(step).low);
        chart.area(Style::FIRST, 0.16, upper.into_iter().chain(lower.into_iter().rev()));
        chart.key("band", Key::Area(Style::FIRST, 0.16));
    }
    let level = |step: &SurvivalStep| step.probability;
    if let Some(reference) = reference {
        chart.line(
            "all records",
            Style::OTHER,
            stairs(reference, 0.0, curve.horizon.min(reference.horizon), level),
        );
    }
    chart.line("this patient", Style::FIRST, stairs(curve, 0.0, own_until, level));
    if own_until < curve.horizon {
        chart.line(
            "borrowed from all records",
            Style::SECOND,
            stairs(curve, own_until, curve.horizon, level),
        );
    }
    chart.footer("Records at risk", |time| {
        let next = curve.steps.get(curve.steps.partition_point(|step| step.time < time));
        rounded(next.map_or(0.0, |step| step.at_risk), 2)
    });
    chart.finish()
}

/// The corners of a step function from one time to another.
fn stairs(
    curve: &SurvivalEstimate,
    from: f64,
    to: f64,
    level: impl Fn(&SurvivalStep) -> f64,
) -> Vec<(f64, f64)> {
    let mut height = curve.step_before(from.next_up()).map_or(1.0, &level);
    let mut corners = vec![(from, height)];
    for step in curve.steps.iter().filter(|step| step.time > from && step.time <= to) {
        corners.extend([(step.time, height), (step.time, level(step))]);
        height = level(step);
    }
    corners.push((to, height));
    corners
}

/// The probability of `class`, the number or the expected time, with its interval.
fn figure(prediction: &Prediction, class: &str) -> Option<(f64, Option<Interval>)> {
    if let Some(estimate) = prediction.class() {
        let at = estimate.classes.iter().position(|known| known == class);
        let interval = at.and_then(|at| estimate.intervals.as_ref()?.get(at).copied());
        return Some((estimate.probability(class), interval));
    }
    let number = prediction.number().map(|number| (number.value, number.interval));
    number.or(prediction.survival().map(|curve| (curve.expected_time(), curve.interval)))
}

/// How a patient's answer moves as the neighbourhood grows. `sweep` holds each k with its prediction,
/// whose last listed neighbour gives δ, and `answer` is the one to compare them with.
pub fn sensitivity(sweep: &[(usize, Prediction)], answer: &Prediction) -> Plot {
    let classes = answer.class().or_else(|| sweep.last()?.1.class());
    let class = classes.map_or("", ClassEstimate::label);
    let figures: Vec<(f64, f64, Option<Interval>)> = (sweep.iter().enumerate())
        .filter_map(|(at, (_, each))| {
            figure(each, class).map(|(value, interval)| (at as f64, value, interval))
        })
        .collect();
    let own = figure(answer, class).map(|(value, _)| value);
    // The interval from two or three records is so wide that it would flatten all the rest.
    let ends = figures
        .iter()
        .skip(2)
        .filter_map(|figure| figure.2)
        .flat_map(|interval| [interval.low, interval.high]);
    let values = figures.iter().map(|figure| figure.1).chain(own).chain(ends);
    let y = match classes {
        Some(_) => Axis::share(format!("Share of “{class}”")),
        None if sweep.iter().any(|(_, each)| each.survival().is_some()) => {
            Axis::spanning("Expected time", values)
        }
        None => Axis::spanning("Mean", values),
    };
    let x = Axis::categories("Nearest records, k", sweep.iter().map(|(k, _)| k.to_string()));
    let mut chart = Chart::new("How a plain vote moves with k and δ", x, y).with_height(190.0);
    let edge =
        |end: fn(Interval) -> f64| figures.iter().filter_map(move |figure| Some((figure.0, end(figure.2?))));
    chart.area(Style::FIRST, 0.16, edge(|interval| interval.high).chain(edge(|interval| interval.low).rev()));
    chart.line("plain vote", Style::FIRST, figures.iter().map(|figure| (figure.0, figure.1)));
    chart.points(figures.iter().map(|figure| (Style::FIRST, (figure.0, figure.1))));
    chart.key("its interval", Key::Area(Style::FIRST, 0.16));
    if let Some(own) = own {
        chart.line("the answer", Style::SECOND, [(chart.x.low, own), (chart.x.high, own)]);
    }
    let reach = |at: f64| sweep.get(at as usize).and_then(|(_, each)| each.neighbours.last());
    chart.footer("δ that reaches them", |at| {
        reach(at).map_or(String::new(), |last| format!("{:.2}", last.distance))
    });
    chart.finish()
}
