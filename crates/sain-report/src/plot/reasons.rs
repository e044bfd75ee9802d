//! Why a patient got their answer.

use std::collections::BTreeMap;

use sain_core::{Estimate, Prediction, ScoreScale};
use sain_stats::{logit, sigmoid};

use super::{MOST_ROWS, bars_with_grey};
use crate::Plot;
use crate::draw::{Axis, Key, Style};
use crate::text::{abridge, number, risk, rounded, shorten, signed};
use crate::time::TimeUnit;

const MOST_UNKNOWN: usize = 3;

/// An explanation on the scale of the answer: a risk or a value, in place of log-odds or a log-hazard.
/// The way from the base to the answer is shared among the parts in proportion, so they still add up.
pub(crate) struct Effects {
    subject: String,
    base: f64,
    answer: f64,
    /// The change in the answer for one unit of the score.
    rate: f64,
    is_risk: bool,
}

impl Effects {
    /// A survival score that is the same at all times is told as the risk by `time`.
    pub(crate) fn of(prediction: &Prediction, time: Option<f64>, unit: &TimeUnit) -> Option<Self> {
        let explanation = prediction.explanation.as_ref()?;
        let class = explanation.class.as_deref();
        // The answer, had the score been higher by some amount.
        let (subject, answer): (String, Box<dyn Fn(f64) -> f64>) =
            match (&prediction.estimate, explanation.scale) {
                (Estimate::Class(estimate), scale) => {
                    let class = class.unwrap_or(estimate.label());
                    let (subject, p) =
                        (format!("the risk of “{}”", shorten(class, 24)), estimate.probability(class));
                    match scale {
                        ScoreScale::Probability => (subject, Box::new(move |shift| p + shift)),
                        _ => (
                            subject,
                            Box::new(move |shift| sigmoid(logit(p.clamp(1e-15, 1.0 - 1e-15)) + shift)),
                        ),
                    }
                }
                (Estimate::Number(estimate), ScoreScale::LogValue) => {
                    ("the value".into(), Box::new(|shift| estimate.value * shift.exp()))
                }
                (Estimate::Number(_), _) => ("the value".into(), Box::new(|shift| explanation.score + shift)),
                (Estimate::Survival(curve), _) => {
                    let time = explanation.time.or(time).unwrap_or(curve.horizon / 2.0).min(curve.follow_up);
                    let any = curve.risk_within(time).clamp(1e-15, 1.0 - 1e-15);
                    let own = class
                        .and_then(|cause| curve.incidence_at(cause, time))
                        .map_or(any, |it| it.probability.max(1e-15));
                    // The score scales the hazard of its own cause, and leaves the others'.
                    let hazards = [own, any - own].map(|part| -(1.0 - any).ln() * part / any);
                    let of_cause =
                        class.map_or(String::new(), |cause| format!(" of cause {}", shorten(cause, 12)));
                    let answer = move |shift: f64| {
                        let own = hazards[0] * shift.exp();
                        -own / (own + hazards[1]) * (-own - hazards[1]).exp_m1()
                    };
                    (format!("the risk{of_cause} by {}", unit.at(time)), Box::new(answer))
                }
                (Estimate::Abstained(_), _) => return None,
            };
        let way = explanation.score - explanation.base;
        let step = if way.abs() > 1e-6 { way } else { 1e-6 };
        let rate = (answer(0.0) - answer(-step)) / step;
        Some(Self {
            subject,
            base: answer(-way),
            answer: answer(0.0),
            rate,
            is_risk: prediction.number().is_none(),
        })
    }

    /// What an amount of the score adds to the answer; to a risk, in percentage points.
    fn size(&self, amount: f64) -> f64 {
        amount * self.rate * if self.is_risk { 100.0 } else { 1.0 }
    }

    pub(crate) fn written(&self, amount: f64) -> String {
        self.written_size(self.size(amount))
    }

    fn written_size(&self, size: f64) -> String {
        signed(if self.is_risk { (size * 1000.0).round() / 1000.0 } else { size })
    }

    pub(crate) fn heading(&self) -> &'static str {
        if self.is_risk { "Adds to the risk, in points" } else { "Adds to the value" }
    }

    pub(crate) fn caption(&self) -> String {
        let [base, answer] = [self.base, self.answer].map(if self.is_risk { risk } else { number });
        format!(
            "For a typical record, {} is {base}. The bars add up to this patient's {answer}.",
            self.subject
        )
    }
}

/// What each criterion added to the patient's risk or value. For a method with no such decomposition,
/// where the neighbours differ from the patient. `None` if there is neither to show.
pub fn contributions(prediction: &Prediction) -> Option<Plot> {
    match Effects::of(prediction, None, &TimeUnit::default()) {
        Some(effects) => reasons(prediction, &effects, &|_| Some(String::new())),
        None => differences(prediction, &|_| Some(String::new())),
    }
}

/// The patient's value of a criterion, which may be empty. `None` if the criterion may not be named.
type Values<'a> = &'a dyn Fn(&str) -> Option<String>;

fn label(criterion: &str, value: &str) -> String {
    let value = shorten(value, 11);
    match value.is_empty() {
        true => criterion.to_owned(),
        false => format!("{}: {value}", abridge(criterion, Axis::LABEL_LETTERS - 2 - value.chars().count())),
    }
}

pub(crate) fn reasons(prediction: &Prediction, effects: &Effects, value: Values) -> Option<Plot> {
    let (mut known, mut unknown) = (Vec::new(), Vec::new());
    for share in prediction.explanation.iter().flat_map(|it| &it.criteria).filter(|share| share.amount != 0.0)
    {
        let name = value(&share.criterion)
            .map(|value| label(&share.criterion, if share.from_missing { "unknown" } else { &value }));
        if share.from_missing { &mut unknown } else { &mut known }.push((name, effects.size(share.amount)));
    }
    let mut rows = largest(known, MOST_ROWS - unknown.len().min(MOST_UNKNOWN), "more");
    let last_named = rows.len();
    if prediction.neighbours.iter().any(|neighbour| neighbour.contribution.is_some()) {
        let total = prediction.neighbours.iter().filter_map(|near| near.contribution).sum();
        rows.push(("the neighbours".into(), effects.size(total)));
    }
    let first_grey = rows.len();
    rows.extend(largest(unknown, MOST_UNKNOWN, "more unknown"));
    let axis = axis_for(
        if effects.is_risk { "Percentage points" } else { "Effect on the value" },
        &rows,
        last_named,
    )?;
    let mut chart = bars_with_grey("What each criterion contributed", axis, &rows, first_grey, |size| {
        effects.written_size(size)
    });
    chart.key(format!("raises {}", effects.subject), Key::Area(Style::FIRST, 0.8));
    chart.key("lowers it", Key::Area(Style::SECOND, 0.8));
    if first_grey < rows.len() {
        chart.key("not known for this patient", Key::Area(Style::OTHER, 0.8));
    }
    Some(chart.finish())
}

/// A gap on either side adds to a distance, but is no known difference, so all gaps share one bar.
pub(crate) fn differences(prediction: &Prediction, value: Values) -> Option<Plot> {
    let total: f64 = prediction.neighbours.iter().map(|neighbour| neighbour.weight).sum();
    let (mut known, mut unknown) = (BTreeMap::<&str, f64>::new(), 0.0);
    for neighbour in &prediction.neighbours {
        for share in neighbour.shares.iter().filter(|share| share.amount > 0.0) {
            let sum =
                if share.from_missing { &mut unknown } else { known.entry(&share.criterion).or_default() };
            *sum += share.amount * neighbour.weight / total.max(1e-300);
        }
    }
    let named = known
        .into_iter()
        .map(|(criterion, amount)| (value(criterion).map(|it| label(criterion, &it)), amount));
    let mut rows = largest(named.collect(), MOST_ROWS, "more");
    let first_grey = rows.len();
    rows.extend((unknown > 0.0).then(|| ("unknown values".to_owned(), unknown)));
    let axis = axis_for("Mean part of the distance", &rows, first_grey).filter(|_| first_grey > 0)?;
    Some(
        bars_with_grey("Where the neighbours differ from the patient", axis, &rows, first_grey, |it| {
            rounded(it, 2)
        })
        .finish(),
    )
}

/// Hundreds of small amounts can add up to a bar that would dwarf the named ones. It is the last of the
/// first `known` rows, and then stays off the scale. `None` if every bar is 0.
fn axis_for(label: &str, rows: &[(String, f64)], known: usize) -> Option<Axis> {
    rows.iter().find(|row| row.1 != 0.0)?;
    let fitting =
        rows.iter().enumerate().filter(|(at, row)| at + 1 != known || row.1.abs() <= 3.0 * rows[0].1.abs());
    Some(Axis::spanning(label, fitting.map(|(_, row)| row.1).chain([0.0])))
}

/// The `most` largest named amounts, then all the others as one, so that the bars still add up.
fn largest(mut amounts: Vec<(Option<String>, f64)>, most: usize, more: &str) -> Vec<(String, f64)> {
    amounts.sort_by(|a, b| b.0.is_some().cmp(&a.0.is_some()).then(b.1.abs().total_cmp(&a.1.abs())));
    let mut rows =
        Vec::from_iter(amounts.iter().take(most).map_while(|(name, amount)| Some((name.clone()?, *amount))));
    let rest = &amounts[rows.len()..];
    if !rest.is_empty() {
        rows.push((format!("{} {more}", rest.len()), rest.iter().map(|other| other.1).sum()));
    }
    rows
}
