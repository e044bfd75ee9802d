//! How well methods did. Curves take one named evaluation, drawn with its intervals, or several.

use sain_core::Observed;
use sain_eval::{CalibrationBin, Case, Evaluation, Forecast, Measure, Score};

use crate::Plot;
use crate::draw::{Axis, Chart, INK, Key, Style};
use crate::text::{abridge, number, rounded};
use crate::time::TimeUnit;

/// Past this many classes a confusion matrix has no room for names.
const MOST_NAMED_CLASSES: usize = 20;
/// And past this many, none for counts, nor for names along the bottom.
pub(crate) const MOST_COUNTED_CLASSES: usize = 8;
const MOST_CELLS_ACROSS: usize = 100;

/// The methods that have the curve, each with its style; `None` if there are none.
fn series<'a, T>(
    methods: &[(&'a str, &'a Evaluation)],
    curve: impl Fn(&'a Evaluation) -> &'a [T],
) -> Option<Vec<(&'a str, Style, &'a [T])>> {
    let styled = methods.iter().zip(Style::SERIES).map(|(&(name, each), style)| (name, style, curve(each)));
    Some(styled.filter(|(_, _, points)| !points.is_empty()).collect::<Vec<_>>()).filter(|all| !all.is_empty())
}

fn band(chart: &mut Chart, points: impl DoubleEndedIterator<Item = (f64, Score)> + Clone) {
    let upper = points.clone().map(|(x, score)| (x, score.high));
    chart.area(Style::FIRST, 0.16, upper.chain(points.rev().map(|(x, score)| (x, score.low))));
}

/// The ROC curves of up to six methods. `None` without a positive class or a horizon.
pub fn roc(methods: &[(&str, &Evaluation)]) -> Option<Plot> {
    let curves = series(methods, |each| &each.curves.roc)?;
    let mut chart = Chart::new("ROC curve", Axis::share("False positive rate"), Axis::share("Sensitivity"));
    chart.line("chance", Style::OTHER, [(0.0, 0.0), (1.0, 1.0)]);
    if let [(_, _, points)] = curves[..] {
        band(&mut chart, points.iter().map(|point| (1.0 - point.specificity.value, point.sensitivity)));
    }
    for (name, style, points) in curves {
        chart.line(
            name,
            style,
            points.iter().map(|point| (1.0 - point.specificity.value, point.sensitivity.value)),
        );
    }
    Some(chart.finish())
}

/// How often things happened against how likely they were said to be. `None` for a numeric outcome,
/// and where all have one probability.
pub fn calibration(methods: &[(&str, &Evaluation)]) -> Option<Plot> {
    calibration_of("Calibration", methods.iter().map(|(name, each)| (*name, &each.curves.calibration[..])))
}

/// Up to six named curves. `None` unless one has more than a single point.
pub(crate) fn calibration_of<'a>(
    title: &str,
    curves: impl Iterator<Item = (&'a str, &'a [CalibrationBin])>,
) -> Option<Plot> {
    let curves = Vec::from_iter(curves.zip(Style::SERIES).map(|((name, bins), style)| (name, style, bins)));
    curves.iter().find(|curve| curve.2.len() > 1)?;
    let values =
        curves.iter().flat_map(|curve| curve.2).flat_map(|bin| [0.0, bin.predicted, bin.observed.high]);
    let axis = |label: &str| Axis::spanning(label, values.clone()).in_percent();
    let mut chart = Chart::new(title, axis("Predicted probability"), axis("Observed share"));
    chart.line("ideal", Style::OTHER, [(0.0, 0.0), (chart.x.high, chart.x.high)]);
    for &(name, style, bins) in &curves {
        for bin in bins.iter().filter(|_| curves.len() == 1) {
            chart.rule(style.colour, (bin.predicted, bin.observed.low), (bin.predicted, bin.observed.high));
        }
        chart.line(name, style, bins.iter().map(|bin| (bin.predicted, bin.observed.value)));
        chart.points(bins.iter().map(|bin| (style, (bin.predicted, bin.observed.value))));
    }
    Some(chart.finish())
}

/// The net benefit of acting on each method, against treating everyone. `None` as for [`roc`].
pub fn decision_curve(methods: &[(&str, &Evaluation)]) -> Option<Plot> {
    let curves = series(methods, |each| &each.curves.decision)?;
    let all = || curves.iter().flat_map(|curve| curve.2);
    let top = all().map(|point| point.net_benefit.high.max(point.treat_all)).fold(0.01, f64::max);
    let y = Axis::spanning("Net benefit", [-0.1 * top, top]);
    let floor = y.low;
    // With a rare outcome, nobody is treated at most thresholds.
    let last =
        all().filter(|point| point.net_benefit.value > 0.0).map(|point| point.threshold).fold(0.05, f64::max);
    let x = Axis::spanning("Threshold probability", [0.0, (1.2 * last).min(1.0)]).in_percent();
    let curves = Vec::from_iter(curves.iter().map(|&(name, style, points)| {
        (name, style, &points[..points.partition_point(|point| point.threshold <= x.high)])
    }));
    let mut chart = Chart::new("Decision curve", x, y);
    chart.line("treat nobody", Style::PATIENT, [(0.0, 0.0), (1.0, 0.0)]);
    let everyone = curves[0].2.iter().map(|point| (point.threshold, point.treat_all));
    chart.line("treat everyone", Style::OTHER, everyone.take_while(|point| point.1 >= floor));
    if let [(_, _, points)] = curves[..] {
        band(&mut chart, points.iter().map(|point| (point.threshold, point.net_benefit)));
    }
    for &(name, style, points) in &curves {
        chart.line(name, style, points.iter().map(|point| (point.threshold, point.net_benefit.value)));
    }
    Some(chart.finish())
}

/// The censoring-weighted Brier score over time. `None` unless the outcome is survival.
pub fn brier_by_time(methods: &[(&str, &Evaluation)]) -> Option<Plot> {
    brier_by_time_in(methods, &TimeUnit::default())
}

pub(crate) fn brier_by_time_in(methods: &[(&str, &Evaluation)], unit: &TimeUnit) -> Option<Plot> {
    let (curves, times) = (series(methods, |each| &each.curves.brier_by_time)?, &methods[0].1.times);
    let scores = curves
        .iter()
        .flat_map(|curve| curve.2)
        .flat_map(|score| [0.0, score.high, score.trivial.unwrap_or(0.0)]);
    let x = Axis::spanning(unit.axis_label(), times.iter().copied().chain([0.0]));
    let mut chart = Chart::new("Error over time (lower is better)", x, Axis::spanning("Brier score", scores));
    let timed = |scores: &[Score]| Vec::from_iter(times.iter().copied().zip(scores.iter().copied()));
    let trivial = timed(curves[0].2).into_iter().filter_map(|(time, score)| Some((time, score.trivial?)));
    chart.line("one curve for everyone", Style::OTHER, trivial);
    if let [(_, _, scores)] = curves[..] {
        band(&mut chart, timed(scores).into_iter());
    }
    for &(name, style, scores) in &curves {
        chart.line(name, style, timed(scores).into_iter().map(|(time, score)| (time, score.value)));
    }
    Some(chart.finish())
}

/// True against predicted classes, shaded by the share of the true class. Of more than 100 classes
/// it shows the first 100. `None` unless the outcome is classes.
pub fn confusion(evaluation: &Evaluation) -> Option<Plot> {
    let matrix = Some(&evaluation.curves.confusion).filter(|matrix| !matrix.is_empty())?;
    let count = matrix.len().min(MOST_CELLS_ACROSS);
    let names = || {
        evaluation
            .classes
            .iter()
            .take(count)
            .map(|class| abridge(class, if count > MOST_COUNTED_CLASSES { 20 } else { 14 }))
    };
    let (mut x, mut y) = (Axis::categories("Predicted class", names()), Axis::rows("True class", names()));
    if count > MOST_COUNTED_CLASSES {
        let cut = if count < matrix.len() { format!("; the first {count}") } else { String::new() };
        (x.label, x.ticks) = (format!("Predicted class, in the same order{cut}"), Vec::new());
    }
    if count > MOST_NAMED_CLASSES {
        y.ticks.clear();
    }
    let height = (60.0 + 70.0 * count as f64).min(if count > MOST_NAMED_CLASSES { 350.0 } else { 280.0 });
    let mut chart = Chart::new("Confusion matrix", x, y).with_height(height);
    let peak =
        |counts: &Vec<f64>| counts.iter().copied().fold(0.0, f64::max) / counts.iter().sum::<f64>().max(1e-9);
    let darkest = matrix.iter().map(peak).fold(1e-9, f64::max);
    for (row, counts) in matrix.iter().take(count).enumerate() {
        let total: f64 = counts.iter().sum();
        for (column, &records) in counts.iter().take(count).enumerate() {
            let (x, y, opacity) =
                (column as f64, row as f64, 0.12 + 0.88 * records / total.max(1e-9) / darkest);
            if records > 0.0 {
                let style = if row == column { Style::FIRST } else { Style::SECOND };
                chart.rectangle(style, opacity, (x - 0.5, y - 0.5), (x + 0.5, y + 0.5));
            }
            if count <= MOST_COUNTED_CLASSES {
                chart.text(
                    (x, y),
                    if opacity > 0.75 && row == column { "#fff" } else { INK },
                    &rounded(records, 2),
                );
            }
        }
    }
    chart.key("right", Key::Area(Style::FIRST, 0.8));
    chart.key("wrong; darker is more of its row", Key::Area(Style::SECOND, 0.5));
    Some(chart.finish())
}

/// Each tested record's case, from the first repeat, unless the model abstained.
pub(crate) fn answered(evaluation: &Evaluation) -> impl Iterator<Item = &Case> {
    evaluation.cases.iter().filter(|case| case.repeat == 0 && case.abstained.is_none())
}

/// Each patient's own prediction against what happened: how confident it was, for classes; the
/// predicted against the true value, for numbers; and the risk against the follow-up, for survival.
pub fn patients(evaluation: &Evaluation) -> Plot {
    patients_in(evaluation, &TimeUnit::default())
}

pub(crate) fn patients_in(evaluation: &Evaluation, unit: &TimeUnit) -> Plot {
    let point = |case: &Case| match (&case.observed, &case.forecast) {
        (Observed::Number(truth), Forecast::Number { value, .. }) => Some((false, (*value, *truth))),
        (Observed::Survival { time, event, .. }, Forecast::Survival { beyond, .. }) => {
            Some((*event, (1.0 - beyond.last()?, *time)))
        }
        (Observed::Class(truth), _) => {
            evaluation.label(case).map(|(class, confidence)| (class != truth, (confidence, 0.0)))
        }
        _ => None,
    };
    let mut points: Vec<(bool, (f64, f64))> = answered(evaluation).filter_map(point).collect();
    let style = |is_marked: bool| if is_marked { Style::SECOND } else { Style::FIRST };
    let mut chart = if !evaluation.classes.is_empty() {
        for (at, (is_wrong, point)) in points.iter_mut().enumerate() {
            point.1 = f64::from(*is_wrong) + 0.8 * ((at as f64 * 0.754_877_666).fract() - 0.5);
        }
        let wrong = points.iter().filter(|point| point.0).count();
        let rows = Axis::rows("", [format!("{} right", points.len() - wrong), format!("{wrong} wrong")]);
        let x = Axis::spanning(
            "Probability of the predicted class",
            points.iter().map(|point| point.1.0).chain([1.0]),
        );
        Chart::new("Each patient's confidence", x.in_percent(), rows).with_height(220.0)
    } else if let Some(horizon) = evaluation.horizon {
        let x = Axis::spanning(
            format!("Predicted risk by {}", unit.at(horizon)),
            points.iter().map(|point| point.1.0).chain([0.0]),
        )
        .in_percent();
        let y = Axis::spanning(unit.axis_label(), points.iter().map(|point| point.1.1).chain([0.0]));
        let mut chart = Chart::new("Each patient's risk and follow-up", x, y);
        chart.key("censored", Key::Mark(style(false)));
        chart.key("had the event", Key::Mark(style(true)));
        chart
    } else {
        let axis =
            |label: &str| Axis::spanning(label, points.iter().flat_map(|point| [point.1.0, point.1.1]));
        let mut chart = Chart::new("Each patient's value", axis("Predicted"), axis("Observed"));
        chart.line("ideal", Style::OTHER, [(chart.x.low, chart.x.low), (chart.x.high, chart.x.high)]);
        chart
    };
    chart.points(points.into_iter().map(|(is_marked, point)| (style(is_marked), point)));
    chart.finish()
}

/// One measure with its interval for each named method or subgroup, up to 30, and a `reference`
/// value to compare them with.
pub fn scores<S: AsRef<str>>(
    measure: Measure,
    scores: &[(S, Score)],
    reference: Option<(&str, f64)>,
) -> Plot {
    let scores = &scores[..scores.len().min(2 * super::MOST_ROWS)];
    let values = scores.iter().flat_map(|(_, score)| [score.low, score.high, score.value]);
    let x = Axis::spanning(measure.to_string(), values.chain(reference.map(|(_, value)| value)));
    let title = format!("{measure}, with intervals");
    let mut chart = Chart::new(title, x, Axis::rows("", scores.iter().map(|(name, _)| name))).with_room(52.0);
    if let Some((name, value)) = reference {
        chart.line(name, Style::OTHER, [(value, chart.y.low), (value, chart.y.high)]);
    }
    for (level, (_, score)) in scores.iter().enumerate() {
        let level = level as f64;
        chart.rule(Style::FIRST.colour, (score.low, level), (score.high, level));
        chart.points([(Style::FIRST, (score.value, level))]);
        chart.aside(level, &number(score.value));
    }
    chart.finish()
}
