//! Treated patients beside others.

use sain_infer::{Balance, TreatmentComparison};

use super::{MOST_ROWS, Told};
use crate::Plot;
use crate::draw::{Axis, Chart, GRID, Key, MUTED, Style};
use crate::text::{number, risk};

/// The standardised differences between treated patients and controls, before and after matching.
/// Of more than 30, it shows those that were largest at either time.
pub fn balance(balance: &[Balance]) -> Plot {
    let size = |gap: Option<f64>| gap.map_or(0.0, f64::abs);
    let largest = |it: &Balance| size(it.before.standardised).max(size(it.after.standardised));
    let mut lines = Vec::from_iter(balance);
    lines.sort_by(|a, b| largest(b).total_cmp(&largest(a)));
    lines.truncate(2 * MOST_ROWS);
    let gaps = lines.iter().flat_map(|it| [it.before.standardised, it.after.standardised]).flatten();
    let x = Axis::spanning("Treated less controls, in SDs", gaps.chain([-Balance::LIMIT, Balance::LIMIT]));
    let mut chart =
        Chart::new("Balance before and after matching", x, Axis::rows("", lines.iter().map(|it| &it.name)));
    chart.rectangle(Style::FIRST, 0.1, (-Balance::LIMIT, chart.y.low), (Balance::LIMIT, chart.y.high));
    chart.rule(MUTED, (0.0, chart.y.low), (0.0, chart.y.high));
    for (level, line) in lines.iter().enumerate() {
        let [before, after] =
            [line.before, line.after].map(|gap| gap.standardised.map(|it| (it, level as f64)));
        if let Some((before, after)) = before.zip(after) {
            chart.rule(GRID, before, after);
        }
        chart.points(before.map(|point| (Style::SECOND, point)));
        chart.points(after.map(|point| (Style::FIRST, point)));
    }
    chart.key("before", Key::Mark(Style::SECOND));
    chart.key("after", Key::Mark(Style::FIRST));
    chart.key("balanced", Key::Area(Style::FIRST, 0.1));
    chart.finish()
}

/// One figure, with its interval, for each arm that has it. `None` unless two have.
pub(crate) fn arms(comparison: &TreatmentComparison, told: Told, label: &str) -> Option<Plot> {
    let arms = Vec::from_iter(
        comparison.arms.iter().filter_map(|arm| Some((arm, told.figure(&arm.prediction)?))).take(MOST_ROWS),
    );
    let is_risk = arms.get(1)?.0.prediction.number().is_none();
    let ends =
        arms.iter().flat_map(|(_, (value, interval))| interval.map_or([*value; 2], |it| [it.low, it.high]));
    let x = if is_risk {
        Axis::spanning(label, ends.chain([0.0])).in_percent()
    } else {
        Axis::spanning(label, ends)
    };
    let rows = Axis::rows("", arms.iter().map(|(arm, _)| &arm.value));
    let mut chart =
        Chart::new(format!("Similar patients, by {}", comparison.column), x, rows).with_room(52.0);
    for (level, &(_, (value, interval))) in arms.iter().enumerate() {
        let level = level as f64;
        if let Some(interval) = interval {
            chart.rule(Style::FIRST.colour, (interval.low, level), (interval.high, level));
        }
        chart.points([(Style::FIRST, (value, level))]);
        chart.aside(level, &if is_risk { risk(value) } else { number(value) });
    }
    Some(chart.finish())
}
