//! A prediction as a line of JSON.

use sain::neural::Verdict;
use sain::{Estimate, Explanation, Interval, Prediction, SurvivalEstimate};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{Answer, View};

fn ends(interval: Interval) -> [f64; 2] {
    [interval.low, interval.high]
}

fn by_class<T: Serialize>(classes: &[String], values: impl IntoIterator<Item = T>) -> Value {
    Value::Object(classes.iter().cloned().zip(values.into_iter().map(|value| json!(value))).collect())
}

impl View<'_> {
    /// In the order in which they are printed. A key with no value is left out.
    pub(super) fn entries(&self, answer: &Answer) -> Vec<(&'static str, Value)> {
        let Prediction { estimate, support, flags, explanation, neighbours, .. } = answer.prediction;
        let mut entries = vec![("query", json!(answer.query)), ("key", json!(answer.key))];
        match estimate {
            Estimate::Class(it) => entries.extend([
                ("label", json!(it.label())),
                ("probabilities", by_class(&it.classes, &it.probabilities)),
                (
                    "intervals",
                    json!(
                        it.intervals.as_ref().map(|all| by_class(&it.classes, all.iter().copied().map(ends)))
                    ),
                ),
                ("counts", json!(it.counts.as_ref().map(|counts| by_class(&it.classes, counts)))),
                ("set", json!(it.set)),
            ]),
            Estimate::Number(it) => {
                entries.extend([("value", json!(it.value)), ("interval", json!(it.interval.map(ends)))])
            }
            Estimate::Survival(curve) => entries.extend([
                ("expected_time", json!(curve.expected_time())),
                ("interval", json!(curve.interval.map(ends))),
                ("median_time", json!(curve.median())),
                ("horizon", json!(curve.horizon)),
                ("borrowed_after", json!(curve.borrowed_after)),
                ("survival", self.at.iter().map(|&time| survival_at(curve, time)).collect()),
            ]),
            Estimate::Abstained(reason) => entries.push(("abstained", json!(reason))),
        }
        entries.extend([
            ("support", json!(support)),
            ("flags", json!((!flags.is_empty()).then_some(flags))),
            ("fuzzy", json!(answer.verdict.map(verdict))),
        ]);
        if self.has_evidence {
            let shown = (!neighbours.is_empty()).then(|| Vec::from_iter(self.neighbours(answer.prediction)));
            let explanation = explanation.as_ref().map(|it| decomposition(it, answer.prediction));
            entries.extend([("explanation", json!(explanation)), ("neighbours", json!(shown))]);
        }
        entries.retain(|(_, value)| !value.is_null());
        entries
    }
}

fn known(entries: impl IntoIterator<Item = (&'static str, Value)>) -> Map<String, Value> {
    entries
        .into_iter()
        .filter(|(_, value)| !value.is_null())
        .map(|(key, value)| (key.to_owned(), value))
        .collect()
}

fn survival_at(curve: &SurvivalEstimate, time: f64) -> Value {
    let band = curve.step_before(time).and_then(|step| step.band).map(ends);
    known([("time", json!(time)), ("probability", json!(curve.at_least(time))), ("interval", json!(band))])
        .into()
}

/// It lists every neighbour that contributes, however few are shown, so that the sum holds.
fn decomposition(explanation: &Explanation, prediction: &Prediction) -> Map<String, Value> {
    let criteria = explanation.criteria.iter().map(
        |share| json!({"name": share.criterion, "contribution": share.amount, "missing": share.from_missing}),
    );
    let neighbours = prediction.neighbours.iter();
    let neighbours = neighbours.filter_map(|it| Some(json!({"id": it.id, "contribution": it.contribution?})));
    known([
        ("scale", json!(explanation.scale)),
        ("class", json!(explanation.class)),
        ("score", json!(explanation.score)),
        ("base", json!(explanation.base)),
        ("criteria", criteria.collect()),
        ("neighbours", neighbours.collect()),
    ])
}

fn verdict(verdict: &Verdict) -> Map<String, Value> {
    known([
        ("grade", json!(verdict.grade)),
        ("value", json!(verdict.value)),
        ("fired", json!(verdict.fired)),
        ("missing", json!(verdict.missing)),
    ])
}
