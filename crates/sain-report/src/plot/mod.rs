//! SVG plots. Each function gives a complete [`Plot`](crate::Plot), to print, save or put in a [`Page`](crate::Page).
//!
//! No series is told from another by colour alone, and a plot's size does not grow with its data:
//! long lists show their largest entries, and large clouds a sample.
//!
//! ```
//! use sain_core::ClassEstimate;
//! let estimate = ClassEstimate::new(["no".to_owned(), "yes".to_owned()], vec![0.2, 0.8]);
//! assert!(sain_report::plot::probabilities(&estimate).to_string().contains("80%"));
//! ```

mod answer;
mod learned;
mod media;
mod neighbours;
mod reasons;
mod structure;
mod treatment;
mod validation;

pub(crate) use answer::{Told, incidence, sensitivity_of, survival_in, survival_of_arms};
pub use answer::{probabilities, sensitivity, survival};
pub use learned::{effect, importance};
pub use media::{image, signal};
pub use neighbours::{neighbours, profile};
pub use reasons::contributions;
pub(crate) use reasons::{Effects, differences, reasons};
pub use structure::{components, fuzzy_sets, markers, ranking, scree, silhouettes, silhouettes_by_k};
pub(crate) use treatment::arms;
pub use treatment::balance;
pub(crate) use validation::{MOST_COUNTED_CLASSES, answered, brier_by_time_in, calibration_of, patients_in};
pub use validation::{brier_by_time, calibration, confusion, decision_curve, patients, roc, scores};

use crate::draw::{Axis, Chart, MUTED, Style};

/// The most bars or rows that a plot names.
const MOST_ROWS: usize = 15;

/// A bar from 0 for each row, with its value written beside it. Those below 0 take the second style.
pub(crate) fn bars(
    title: &str,
    axis: Axis,
    rows: &[(String, f64)],
    written: impl Fn(f64) -> String,
) -> Chart {
    bars_with_grey(title, axis, rows, rows.len(), written)
}

/// The same, with the rows from `first_grey` on in grey.
fn bars_with_grey(
    title: &str,
    axis: Axis,
    rows: &[(String, f64)],
    first_grey: usize,
    written: impl Fn(f64) -> String,
) -> Chart {
    let mut chart = Chart::new(title, axis, Axis::rows("", rows.iter().map(|row| &row.0))).with_room(58.0);
    for (at, &(_, value)) in rows.iter().enumerate() {
        let (level, style) = (at as f64, if value < 0.0 { Style::SECOND } else { Style::FIRST });
        let style = if at < first_grey { style } else { Style::OTHER };
        if (chart.x.low - 1e-9..=chart.x.high + 1e-9).contains(&value) {
            chart.rectangle(style, 0.8, (0.0, level - 0.33), (value, level + 0.33));
        } else {
            chart.text((chart.x.low.midpoint(chart.x.high), level), MUTED, "off the scale");
        }
        chart.aside(level, &written(value));
    }
    chart.rule(MUTED, (0.0, chart.y.low), (0.0, chart.y.high));
    chart
}
