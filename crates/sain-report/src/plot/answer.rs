//! One patient's answer.

use sain_core::{ClassEstimate, CurvePoint, Estimate, Interval, Prediction, SurvivalEstimate};

use super::bars;
use crate::Plot;
use crate::draw::{Axis, Chart, INK, Key, Style};
use crate::text::{percent, rounded, shorten};
use crate::time::TimeUnit;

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

/// A survival curve with its band and numbers at risk, beside a `reference` such as the whole cohort's.
/// It ends where follow-up does.
pub fn survival(curve: &SurvivalEstimate, reference: Option<&SurvivalEstimate>) -> Plot {
    survival_in(curve, reference, &TimeUnit::default())
}

pub(crate) fn survival_in(
    curve: &SurvivalEstimate,
    reference: Option<&SurvivalEstimate>,
    unit: &TimeUnit,
) -> Plot {
    let (own, others, end) = (points(curve), reference.map_or(Vec::new(), points), curve.follow_up);
    // A rare event would leave the whole curve along the top edge.
    let least = own
        .iter()
        .chain(&others)
        .map(|(_, it)| it.band.map_or(it.probability, |band| band.low))
        .fold(1.0, f64::min);
    let y = Axis::spanning(
        "Still without the event",
        [if (0.7..1.0).contains(&least) { least } else { 0.0 }, 1.0],
    );
    let mut chart = Chart::new("Survival", Axis::up_to(unit.axis_label(), end), y.in_percent());
    if draw_band(&mut chart, Style::FIRST, &own, 1.0, end) {
        chart.key("interval of the chance", Key::Area(Style::FIRST, 0.16));
    }
    if let Some(reference) = reference {
        chart.line(
            "all records",
            Style::OTHER,
            stairs(&others, 1.0, 0.0..end.min(reference.follow_up), |it| it.probability),
        );
    }
    let own_until = curve.borrowed_after.map_or(end, |time| time.min(end));
    chart.line("this patient", Style::FIRST, stairs(&own, 1.0, 0.0..own_until, |it| it.probability));
    if own_until < end {
        chart.line(
            "borrowed from all records",
            Style::SECOND,
            stairs(&own, 1.0, own_until..end, |it| it.probability),
        );
    }
    // A curve knows its numbers at risk at its steps alone, so each stands under a step and not under a tick.
    // Where it counts the whole cohort, the reference has the same numbers and every step.
    let counts_alike = |reference: &&SurvivalEstimate| {
        curve.steps.first().is_some_and(|first| {
            reference.steps.iter().any(|it| (it.time, it.at_risk) == (first.time, first.at_risk))
        })
    };
    let steps = &reference.filter(counts_alike).unwrap_or(curve).steps;
    let after = |&(tick, _): &(f64, String)| steps.get(steps.partition_point(|step| step.time < tick));
    let counts = Vec::from_iter(
        chart.x.ticks.iter().filter_map(after).map(|step| (step.time, rounded(step.at_risk, 2))),
    );
    chart.footer("Patients at risk", counts);
    chart.finish()
}

fn points(curve: &SurvivalEstimate) -> Vec<(f64, CurvePoint)> {
    curve
        .steps
        .iter()
        .map(|step| (step.time, CurvePoint { probability: step.probability, band: step.band }))
        .collect()
}

/// The first six named curves, each for as long as its own patients were followed.
pub(crate) fn survival_of_arms(curves: &[(&str, &SurvivalEstimate)], unit: &TimeUnit) -> Option<Plot> {
    let end = |curve: &SurvivalEstimate| {
        let last_event = curve.steps.iter().find(|step| step.probability == 0.0).map(|step| step.time);
        curve.borrowed_after.or(last_event).unwrap_or(curve.follow_up)
    };
    let x = Axis::up_to(unit.axis_label(), curves.iter().map(|it| end(it.1)).reduce(f64::max)?);
    let mut chart = Chart::new("Survival in each arm", x, Axis::share("Still without the event"));
    for (&(name, curve), style) in curves.iter().zip(Style::SERIES) {
        draw_band(&mut chart, style, &points(curve), 1.0, end(curve));
        chart.line(name, style, stairs(&points(curve), 1.0, 0.0..end(curve), |it| it.probability));
    }
    Some(chart.finish())
}

/// The incidence of the first six competing causes, with their bands.
pub(crate) fn incidence(curve: &SurvivalEstimate, unit: &TimeUnit) -> Option<Plot> {
    let points = curve.incidence.iter().flat_map(|incidence| &incidence.points);
    let most = points.map(|it| it.band.map_or(it.probability, |band| band.high)).reduce(f64::max)?;
    let (x, y) =
        (Axis::up_to(unit.axis_label(), curve.follow_up), Axis::spanning("Risk by then", [0.0, most]));
    let mut chart = Chart::new("Risk of each cause", x, y.in_percent());
    for (incidence, style) in curve.incidence.iter().zip(Style::SERIES) {
        let points =
            Vec::from_iter(curve.steps.iter().map(|step| step.time).zip(incidence.points.iter().copied()));
        draw_band(&mut chart, style, &points, 0.0, curve.follow_up);
        chart.line(
            &format!("cause {}", incidence.cause),
            style,
            stairs(&points, 0.0, 0.0..curve.follow_up, |it| it.probability),
        );
    }
    Some(chart.finish())
}

/// Draws the band of a step function that starts at `start`, and says whether it has one.
fn draw_band(chart: &mut Chart, style: Style, points: &[(f64, CurvePoint)], start: f64, end: f64) -> bool {
    let has_band = points.iter().any(|(_, point)| point.band.is_some());
    if has_band {
        let upper = stairs(points, start, 0.0..end, |it| it.band.map_or(it.probability, |band| band.high));
        let lower = stairs(points, start, 0.0..end, |it| it.band.map_or(it.probability, |band| band.low));
        chart.area(style, 0.16, upper.into_iter().chain(lower.into_iter().rev()));
    }
    has_band
}

/// The corners, over some `times`, of a step function that starts at `start`.
fn stairs(
    points: &[(f64, CurvePoint)],
    start: f64,
    times: std::ops::Range<f64>,
    level: impl Fn(&CurvePoint) -> f64,
) -> Vec<(f64, f64)> {
    let (before, after) = points.split_at(points.partition_point(|(time, _)| *time <= times.start));
    let mut height = before.last().map_or(start, |(_, point)| level(point));
    let mut corners = vec![(times.start, height)];
    for (time, point) in after.iter().take_while(|(time, _)| *time <= times.end) {
        corners.extend([(*time, height), (*time, level(point))]);
        height = level(point);
    }
    corners.push((times.end, height));
    corners
}

/// The one figure by which answers are compared.
#[derive(Clone, Copy)]
pub(crate) struct Told<'a> {
    pub(crate) class: &'a str,
    /// For survival, the time of the risk.
    pub(crate) time: f64,
}

impl Told<'_> {
    pub(crate) fn figure(&self, prediction: &Prediction) -> Option<(f64, Option<Interval>)> {
        match &prediction.estimate {
            Estimate::Class(estimate) => {
                let at = estimate.classes.iter().position(|known| known == self.class);
                Some((
                    estimate.probability(self.class),
                    at.and_then(|at| estimate.intervals.as_ref()?.get(at).copied()),
                ))
            }
            Estimate::Number(estimate) => Some((estimate.value, estimate.interval)),
            Estimate::Survival(curve) => curve
                .at(self.time)
                .map(|point| (1.0 - point.probability, point.band.map(|band| band.map(|end| 1.0 - end)))),
            Estimate::Abstained(_) => None,
        }
    }

    /// Whether the figure is the same in all of `sweep`.
    pub(crate) fn is_level(&self, sweep: &[(usize, Prediction)]) -> bool {
        let figures = Vec::from_iter(sweep.iter().filter_map(|(_, each)| self.figure(each)));
        figures.iter().all(|figure| figure.0 == figures[0].0)
    }
}

/// How a patient's answer moves as the neighbourhood grows. `sweep` holds each k with its prediction,
/// whose last listed neighbour gives δ, and `answer` is the one to compare them with.
pub fn sensitivity(sweep: &[(usize, Prediction)], answer: &Prediction) -> Plot {
    let answers = || [answer].into_iter().chain(sweep.iter().rev().map(|(_, each)| each));
    let class = answers().find_map(Prediction::class).map_or("", ClassEstimate::label);
    let time = answers().find_map(Prediction::survival).map_or(0.0, |curve| curve.horizon / 2.0);
    sensitivity_of(sweep, answer, Told { class, time }, &TimeUnit::default())
}

pub(crate) fn sensitivity_of(
    sweep: &[(usize, Prediction)],
    answer: &Prediction,
    told: Told,
    unit: &TimeUnit,
) -> Plot {
    let placed =
        |(at, (_, each)): (usize, &(usize, Prediction))| told.figure(each).map(|it| (at as f64, it.0, it.1));
    let figures = Vec::from_iter(sweep.iter().enumerate().filter_map(placed));
    let own = told.figure(answer).map(|(value, _)| value);
    // The interval from a few records is so wide that it would flatten all the rest.
    let ends =
        figures.iter().skip(figures.len() / 2).filter_map(|figure| figure.2).flat_map(|it| [it.low, it.high]);
    let values = figures.iter().map(|figure| figure.1).chain(own).chain(ends);
    let y = match sweep.first().map_or(answer, |(_, first)| first).estimate {
        Estimate::Class(_) => {
            Axis::spanning(format!("Share of “{}”", shorten(told.class, 20)), values.chain([0.0]))
                .in_percent()
        }
        Estimate::Survival(_) => {
            Axis::spanning(format!("Risk by {}", unit.at(told.time)), values.chain([0.0])).in_percent()
        }
        _ => Axis::spanning("Mean", values),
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
    let reach = |(at, (_, each)): (usize, &(usize, Prediction))| {
        Some((at as f64, format!("{:.2}", each.neighbours.last()?.distance)))
    };
    chart.footer("δ that reaches them", sweep.iter().enumerate().filter_map(reach));
    chart.finish()
}
