//! An answer and its caveats in plain words.

use maud::{Markup, html};
use sain_core::{
    ClassEstimate, CurvePoint, Estimate, Flag, Neighbour, Observed, Prediction, Record, SurvivalEstimate,
};

use super::shown::Shown;
use super::{plain, table};
use crate::plot::Told;
use crate::text::{interval, listing, measurement, number, risk, shorten};
use crate::time::TimeUnit;

/// Fewer patients than this are thin evidence, and the page says so.
const THIN_SUPPORT: f64 = 5.0;
const MOST_HEADLINE_TIMES: usize = 3;
const MOST_CAUSES: usize = 6;

/// How a model's answers are put into words.
pub(super) struct Wording<'a> {
    /// The name of the outcome's column, or for survival of the event's.
    pub(super) outcome: String,
    /// Whether that name says what the event is.
    pub(super) names_event: bool,
    /// Of two classes, the one whose risk is told, with its share of the cohort if that is known.
    pub(super) positive: Option<(&'a str, Option<f64>)>,
    pub(super) times: Vec<f64>,
    /// The time whose risk is explained and cross-checked.
    pub(super) main_time: f64,
    pub(super) unit: TimeUnit,
}

impl Wording<'_> {
    /// The position of the class that is told: the positive one, else the likeliest.
    fn class(&self, estimate: &ClassEstimate) -> usize {
        let positive = self
            .positive
            .and_then(|(positive, _)| estimate.classes.iter().position(|class| class == positive));
        positive.unwrap_or(estimate.likeliest())
    }

    pub(super) fn told<'p>(&self, prediction: &'p Prediction) -> Told<'p> {
        let explained_at = prediction.explanation.as_ref().and_then(|explanation| explanation.time);
        let class = prediction.class().map_or("", |estimate| &estimate.classes[self.class(estimate)]);
        Told { class, time: explained_at.unwrap_or(self.main_time) }
    }

    fn likeliest(&self, estimate: &ClassEstimate) -> String {
        let (class, share) =
            (shorten(estimate.label(), 80), risk(estimate.probabilities[estimate.likeliest()]));
        let tie = if estimate.is_tied() { ", in a tie" } else { "" };
        format!("Most likely {}: “{class}”, with probability {share}{tie}", self.outcome)
    }

    /// "12% by 30 days", for each of the first few times that has a figure.
    fn risks(&self, curve: &SurvivalEstimate) -> Vec<String> {
        let by = |&time: &f64| {
            Some(format!("{} by {}", risk(1.0 - curve.at(time)?.probability), self.unit.at(time)))
        };
        self.times.iter().filter_map(by).take(MOST_HEADLINE_TIMES).collect()
    }

    fn headline(&self, prediction: &Prediction) -> String {
        match &prediction.estimate {
            Estimate::Class(estimate) if self.positive.is_none() => self.likeliest(estimate),
            Estimate::Class(estimate) => {
                let at = self.class(estimate);
                format!(
                    "Risk of {} “{}”: {}",
                    self.outcome,
                    shorten(&estimate.classes[at], 80),
                    risk(estimate.probabilities[at])
                )
            }
            Estimate::Number(estimate) => format!("Expected {}: {}", self.outcome, number(estimate.value)),
            Estimate::Survival(curve) => match &self.risks(curve)[..] {
                [] => format!(
                    "No risk can be given past {}, when follow-up ends",
                    self.unit.at(curve.follow_up)
                ),
                risks if !curve.incidence.is_empty() => format!("Risk of any event: {}", risks.join(", ")),
                risks if self.names_event => {
                    format!("Risk of the event ({}): {}", self.outcome, risks.join(", "))
                }
                risks => format!("Risk of the event: {}", risks.join(", ")),
            },
            Estimate::Abstained(reason) => format!("No answer: {reason}"),
        }
    }

    /// The answer in a few words, for a table.
    pub(super) fn brief(&self, prediction: &Prediction) -> String {
        match &prediction.estimate {
            Estimate::Class(estimate) => {
                let at = self.class(estimate);
                format!("{},\u{a0}{}", shorten(&estimate.classes[at], 60), risk(estimate.probabilities[at]))
            }
            Estimate::Number(estimate) => number(estimate.value),
            Estimate::Survival(curve) => self.risks(curve).join(", "),
            Estimate::Abstained(_) => "no answer".into(),
        }
    }

    fn details(&self, prediction: &Prediction) -> Vec<String> {
        let mut lines = match &prediction.estimate {
            Estimate::Class(estimate) => self.classes(estimate, &prediction.neighbours),
            Estimate::Number(estimate) => vec![match estimate.interval {
                Some(it) => format!(
                    "This patient's own value should lie from {} to {} ({}% interval).",
                    number(it.low),
                    number(it.high),
                    number(100.0 * it.level)
                ),
                None => "This method does not say how uncertain its answer is.".into(),
            }],
            Estimate::Survival(curve) => self.survival(curve),
            Estimate::Abstained(_) => return Vec::new(),
        };
        let counted = prediction
            .class()
            .and_then(|it| it.counts.as_ref())
            .map(|counts| counts.iter().sum::<f64>().round());
        let support = prediction.support.filter(|support| *support > 0.0 && counted != Some(support.round()));
        lines.extend(support.map(|support| match prediction.explanation {
            Some(_) => format!(
                "The answer comes from all the records, and about {support:.0} similar patients adjust it."
            ),
            None => format!("The evidence amounts to about {support:.0} patients."),
        }));
        lines
    }

    fn classes(&self, estimate: &ClassEstimate, neighbours: &[Neighbour]) -> Vec<String> {
        let (at, mut lines) = (self.class(estimate), Vec::new());
        match estimate.intervals.as_ref().and_then(|intervals| intervals.get(at)) {
            Some(it) => lines.push(format!(
                "Among patients like this one, the true share could be from {} to {} ({}% interval).",
                risk(it.low),
                risk(it.high),
                number(100.0 * it.level)
            )),
            None if estimate.set.is_none() => {
                lines.push("This method does not say how uncertain its answer is.".into())
            }
            None => {}
        }
        if let Some((_, Some(share))) = self.positive {
            lines.push(format!("Among all the records it is {}.", risk(share)));
        }
        if let Some(counts) = estimate.counts.as_ref().filter(|counts| at < counts.len()) {
            lines.push(format!(
                "Of {} similar records, {} had this outcome.",
                number(counts.iter().sum()),
                number(counts[at])
            ));
        } else if !neighbours.is_empty() {
            let has_it = |near: &&Neighbour| matches!(&near.outcome, Some(Observed::Class(class)) if *class == estimate.classes[at]);
            let count = neighbours.iter().filter(has_it).count();
            lines.push(format!("Of the {} nearest records, {count} had this outcome.", neighbours.len()));
        }
        // That a rare outcome is unlikely says nothing of one patient.
        if self.positive.is_some_and(|(_, share)| share.is_none_or(|share| share >= 0.2)) {
            lines.push(self.likeliest(estimate) + ".");
        }
        if let Some(set) = &estimate.set {
            let level = estimate
                .set_level
                .map_or(String::new(), |level| format!(" with {}% confidence", number(100.0 * level)));
            lines.push(format!("Classes that cannot be ruled out{level}: {}.", listing(set)));
        }
        lines
    }

    fn survival(&self, curve: &SurvivalEstimate) -> Vec<String> {
        let unit = &self.unit;
        let mut lines = vec![match curve.median() {
            Some(time) => {
                format!("The median is {}: half of such patients have had the event by then.", unit.at(time))
            }
            None => format!(
                "The median is not reached: most such patients are without the event when follow-up ends, at {}.",
                unit.at(curve.follow_up)
            ),
        }];
        lines.extend(curve.own_time.map(|it| {
            format!(
                "With {}% confidence, this patient has no event before {}.",
                number(100.0 * it.level),
                unit.at(it.low)
            )
        }));
        let of_mean = curve.interval.map_or(String::new(), |it| {
            format!(" ({}, for that average and not for one patient)", interval(it, number))
        });
        let mean = number(curve.expected_time()).parse().unwrap_or(f64::NAN);
        lines.push(format!(
            "Up to {}, such patients average {} without the event{of_mean}.",
            unit.at(curve.horizon),
            unit.length(mean)
        ));
        lines.extend(unit.remark());
        lines
    }

    /// The risk at each time, and of each cause, with its interval.
    fn risk_table(&self, curve: &SurvivalEstimate) -> Markup {
        let causes =
            Vec::from_iter(curve.incidence.iter().take(MOST_CAUSES).map(|incidence| &incidence.cause));
        let figure = |point: Option<CurvePoint>| match point {
            Some(it) => {
                html! { (risk(it.probability)) @if let Some(band) = it.band { " " small { (risk(band.low)) " to " (risk(band.high)) } } }
            }
            None => html! { span.missing { "past follow-up" } },
        };
        let row = |&time: &f64| {
            let any = curve.at(time).map(|it| CurvePoint {
                probability: 1.0 - it.probability,
                band: it.band.map(|band| band.map(|end| 1.0 - end)),
            });
            let of_causes = causes.iter().map(|cause| figure(curve.incidence_at(cause, time)));
            [plain(self.unit.at(time)), figure(any)].into_iter().chain(of_causes).collect()
        };
        let headings = ["By".to_owned(), if causes.is_empty() { "Risk" } else { "Any event" }.to_owned()];
        html! {
            (table(headings.into_iter().chain(causes.iter().map(|cause| format!("Cause {}", shorten(cause, 24)))), self.times.iter().map(row)))
            @if let Some(band) = curve.steps.iter().find_map(|step| step.band) {
                p.note { "Beside each risk is the " (measurement(100.0 * band.level)) "% interval of the true risk among patients like this one." }
            }
        }
    }

    /// The answer with any fuzzy `grade`, then what was missing, out of range or otherwise worth knowing.
    pub(super) fn cards(
        &self,
        prediction: &Prediction,
        grade: Option<&String>,
        patient: &Record,
        shown: &Shown,
    ) -> Markup {
        let cautions = cautions(prediction, patient, shown, &self.unit);
        let mut grade = grade.into_iter().flat_map(|text| text.lines());
        html! {
            div.answer {
                p.headline { (self.headline(prediction)) }
                @if let Some(curve) = prediction.survival() { (self.risk_table(curve)) }
                p { (self.details(prediction).join(" ")) }
            }
            @if let Some(first) = grade.next() {
                div.answer { p { strong { "Grade by the rules: " (first) } } ul { @for rule in grade { li { (rule.trim()) } } } }
            }
            @if cautions.is_empty() { p.note { "No value is missing, and none was flagged as out of range." } }
            @else { div.caution { strong { "Before you rely on it" } ul { @for caution in cautions { li { (caution) } } } } }
        }
    }
}

fn cautions(prediction: &Prediction, patient: &Record, shown: &Shown, unit: &TimeUnit) -> Vec<String> {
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
        lines.push("Very few patients stand behind the answer.".into());
    }
    if let Some(time) = prediction.survival().and_then(|curve| curve.borrowed_after) {
        lines.push(format!(
            "No neighbour was followed past {}; from there the curve follows all records.",
            unit.at(time)
        ));
    }
    lines
}
