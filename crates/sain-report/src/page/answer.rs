//! An answer and its caveats in plain words.

use maud::{Markup, html};
use sain_core::{Estimate, Flag, Interval, Prediction, Record, SurvivalEstimate};

use super::shown::Shown;
use crate::text::{listing, number, percent, shorten};

/// Fewer records than this are thin evidence, and the page says so.
const THIN_SUPPORT: f64 = 5.0;

/// How a model's answers are put into words.
pub(super) struct Wording<'a> {
    /// The outcome's name.
    pub(super) outcome: Option<&'a str>,
    pub(super) level: f64,
    pub(super) times: &'a [f64],
}

impl Wording<'_> {
    fn headline(&self, prediction: &Prediction) -> String {
        let outcome = shorten(self.outcome.unwrap_or("outcome"), 60);
        match &prediction.estimate {
            Estimate::Class(classes) => {
                let share = percent(classes.probability(classes.label()));
                let tie = if classes.is_tied() { ", in a tie" } else { "" };
                format!(
                    "Most likely {outcome}: “{}”, with probability {share}{tie}",
                    shorten(classes.label(), 80)
                )
            }
            Estimate::Number(estimate) => format!("Expected {outcome}: {}", number(estimate.value)),
            Estimate::Survival(curve) => format!(
                "Expected time without the event: {} of the next {}",
                number(curve.expected_time()),
                number(curve.horizon)
            ),
            Estimate::Abstained(reason) => format!("No answer: {reason}"),
        }
    }

    /// The answer in a few words, for a table.
    pub(super) fn brief(prediction: &Prediction) -> String {
        match &prediction.estimate {
            Estimate::Class(classes) => format!(
                "{},\u{a0}{}",
                shorten(classes.label(), 60),
                percent(classes.probability(classes.label()))
            ),
            Estimate::Number(estimate) => number(estimate.value),
            Estimate::Survival(curve) => format!("expected time {}", number(curve.expected_time())),
            Estimate::Abstained(_) => "no answer".into(),
        }
    }

    fn range(&self, interval: Interval, written: fn(f64) -> String) -> String {
        format!(
            "from {} to {} ({}% interval)",
            written(interval.low),
            written(interval.high),
            number(100.0 * self.level)
        )
    }

    fn details(&self, prediction: &Prediction) -> Vec<String> {
        let mut lines = Vec::new();
        match &prediction.estimate {
            Estimate::Class(classes) => {
                let at = classes.likeliest();
                if let Some(&interval) = classes.intervals.as_ref().and_then(|intervals| intervals.get(at)) {
                    lines.push(format!(
                        "The probability could well be anywhere {}.",
                        self.range(interval, percent)
                    ));
                }
                if let Some(counts) = classes.counts.as_ref().filter(|counts| at < counts.len()) {
                    let all = number(counts.iter().sum());
                    lines.push(format!("Of {all} similar records, {} had this outcome.", number(counts[at])));
                }
                if let Some(set) = &classes.set {
                    lines.push(format!("Classes that cannot be ruled out: {}.", listing(set)));
                }
            }
            Estimate::Number(estimate) => {
                lines.extend(estimate.interval.map(|range| {
                    format!("This patient's own value should lie {}.", self.range(range, number))
                }))
            }
            Estimate::Survival(curve) => lines.extend(self.survival(curve)),
            Estimate::Abstained(_) => return lines,
        }
        if lines.is_empty() {
            lines.push("This method does not say how uncertain its answer is.".into());
        }
        let counted = prediction
            .class()
            .and_then(|classes| classes.counts.as_ref())
            .map(|counts| counts.iter().sum::<f64>());
        let support = prediction.support.filter(|support| counted.map(f64::round) != Some(support.round()));
        lines.extend(support.filter(|&support| support > 0.0).map(|support| match prediction.explanation {
            Some(_) => format!(
                "The score comes from all the records, and about {support:.0} similar ones adjust it."
            ),
            None => format!("The evidence amounts to about {support:.0} records."),
        }));
        lines
    }

    fn survival(&self, curve: &SurvivalEstimate) -> Vec<String> {
        let spread =
            curve.interval.map(|range| format!("It could well be anywhere {}.", self.range(range, number)));
        let median = match curve.median() {
            Some(time) => format!("Half of such patients have the event by time {}.", number(time)),
            None => "More than half of such patients are still without the event when follow-up ends.".into(),
        };
        let at = |&time: &f64| {
            let band = curve.step_before(time).and_then(|step| step.band);
            let band = band.map_or(String::new(), |band| format!(", {}", self.range(band, percent)));
            let late = if time > curve.horizon {
                " That time is past the horizon, so this is an upper bound."
            } else {
                ""
            };
            format!(
                "The chance of reaching time {} without it is {}{band}.{late}",
                number(time),
                percent(curve.at_least(time))
            )
        };
        spread.into_iter().chain([median]).chain(self.times.iter().map(at)).collect()
    }

    /// The answer, then what was missing, out of range or otherwise worth knowing.
    pub(super) fn cards(&self, prediction: &Prediction, patient: &Record, shown: &Shown) -> Markup {
        let cautions = cautions(prediction, patient, shown);
        html! {
            div.answer { p.headline { (self.headline(prediction)) } p { (self.details(prediction).join(" ")) } }
            @if cautions.is_empty() { p.note { "No value is missing, and none was flagged as out of range." } }
            @else { div.caution { strong { "Before you rely on it" } ul { @for caution in cautions { li { (caution) } } } } }
        }
    }
}

fn cautions(prediction: &Prediction, patient: &Record, shown: &Shown) -> Vec<String> {
    let (mut outside, mut unseen, mut lines) = (Vec::new(), Vec::new(), Vec::new());
    for flag in &prediction.flags {
        match flag {
            Flag::OutOfRange(name) => outside.push(name.as_str()),
            Flag::UnseenCategory(name) => unseen.push(name.as_str()),
            Flag::Unfamiliar => lines.push("The patient is unlike the records that the model knows.".into()),
            other => lines.push(format!("Note that {other}.")),
        }
    }
    let missing = patient.iter().filter(|(_, value)| value.is_missing()).map(|(name, _)| name).collect();
    let lists = [
        ("Missing", missing),
        ("Outside the records' range", outside),
        ("A category that no record has", unseen),
    ];
    for (what, mut names) in lists {
        names.retain(|name| shown.allows(name));
        lines.extend((!names.is_empty()).then(|| format!("{what}: {}.", listing(&names))));
    }
    // A model with a score of its own draws on more records than the neighbours.
    if prediction.explanation.is_none() && prediction.support.is_some_and(|support| support < THIN_SUPPORT) {
        lines.push("Very few records stand behind the answer.".into());
    }
    if let Some(time) = prediction.survival().and_then(|curve| curve.borrowed_after) {
        lines.push(format!(
            "No neighbour was followed past time {}; from there the curve follows all records.",
            number(time)
        ));
    }
    lines
}
