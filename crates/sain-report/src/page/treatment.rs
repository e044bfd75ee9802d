//! Pages for a match, and for the outcome by treatment.

use maud::{Markup, html};
use sain_core::{Estimate, Table, Target};
use sain_infer::{Arm, ArmDifference, Balance, Compared, Gap, Matched, TreatmentComparison};

use super::shown::Shown;
use super::{Page, cut_short, figures, plain, table};
use crate::plot::{self, Told};
use crate::text::{listing, number, risk, shorten, signed};
use crate::time::TimeUnit;

const MOST_LINES: usize = 200;
const MOST_PATIENTS: usize = 20;

impl Page {
    /// A page of the balance of a match among `records`, before and after. It shows no single record.
    pub fn of_balance(records: &Table, matched: &Matched) -> Self {
        let schema = records.schema();
        let shown = Shown::new(&schema, Some(records));
        let lines = Vec::from_iter(matched.balance.iter().filter(|line| shown.allows(&line.name)).cloned());
        let unbalanced =
            Vec::from_iter(lines.iter().filter(|line| !line.is_balanced()).map(|line| &line.name));
        let notes = Vec::from_iter(matched.notes.iter().filter(|note| shown.allows(note)));
        let row = |line: &Balance| {
            let mean = |figure: Option<f64>| plain(figure.map_or(String::new(), number));
            let cells = |gap: Gap, is_marked: bool| {
                let standardised = gap.standardised.map_or(String::new(), |it| format!("{it:+.2}"));
                [
                    mean(gap.treated),
                    mean(gap.control),
                    html! { span class=[is_marked.then_some("differs")] { (standardised) } },
                ]
            };
            [plain(shorten(&line.name, 50))]
                .into_iter()
                .chain(cells(line.before, false))
                .chain(cells(line.after, !line.is_balanced()))
                .collect()
        };
        let headings = [
            "Mean or share",
            "All treated",
            "All controls",
            "Before",
            "Matched treated",
            "Matched controls",
            "After",
        ];
        Self::new("Balance of the match").with(html! {
            div.answer {
                p.headline {
                    (matched.sets.len()) " of " (matched.treated) " treated patients are matched, to "
                    (matched.controls_used()) " of " (matched.controls) " controls"
                }
                p {
                    @if unbalanced.is_empty() { "Every standardised difference is now within " (Balance::LIMIT) "." }
                    @else { "The sides still differ by more than " (Balance::LIMIT) " standard deviations in: " (listing(&unbalanced)) "." }
                    " Matching evens out only what was recorded, and is no trial."
                }
            }
            @if !notes.is_empty() { div.caution { ul { @for note in notes { li { (note) } } } } }
            (figures([(plot::balance(&lines), "")]))
            (table(headings, lines.iter().take(MOST_LINES).map(row)))
            p.note { "“Before” and “After” are the treated less the controls, in standard deviations." }
            (cut_short(MOST_LINES, lines.len(), "lines"))
        })
    }

    /// A page of what happened to similar patients under each treatment, for up to 20 named patients.
    ///
    /// `target` is the outcome. `time_unit`, such as `days`, may be left to the name of its column.
    pub fn of_treatments<S: AsRef<str>>(
        patients: &[(S, &TreatmentComparison)],
        target: &Target,
        time_unit: Option<&str>,
    ) -> Self {
        let unit = TimeUnit::new(time_unit, Some(target));
        Self::new("Similar patients, by treatment").with(html! {
            div.caution { p { (TreatmentComparison::CAVEAT) } }
            @if let Some(remark) = unit.remark() { p.note { (remark) } }
            @for (name, comparison) in patients.iter().take(MOST_PATIENTS) {
                section.patient { h2 { (shorten(name.as_ref(), 80)) } (arms(comparison, target.columns()[0], &unit)) }
            }
            (cut_short(MOST_PATIENTS, patients.len(), "patients"))
        })
    }
}

fn label(compared: &Compared, outcome: &str, unit: &TimeUnit) -> String {
    match compared {
        Compared::Probability { class } => {
            format!("Risk of {} “{}”", shorten(outcome, 30), shorten(class, 30))
        }
        Compared::Risk { time, cause: None } => format!("Risk by {}", unit.at(*time)),
        Compared::Risk { time, cause: Some(cause) } => {
            format!("Risk of cause {} by {}", shorten(cause, 30), unit.at(*time))
        }
        Compared::ExpectedTime { horizon } => {
            format!("Mean time without the event, up to {}", unit.at(*horizon))
        }
        _ => format!("Mean {}", shorten(outcome, 30)),
    }
}

fn arms(comparison: &TreatmentComparison, outcome: &str, unit: &TimeUnit) -> Markup {
    let likeness = |arm: &Arm| match (&arm.likeness, arm.prediction.abstained()) {
        (Some(it), _) => vec![
            plain(shorten(&arm.value, 40)),
            plain(it.patients),
            plain(format!("{:.3}", it.nearest)),
            plain(format!("{:.3}", it.mean_distance)),
            html! { span.words { (listing(&Vec::from_iter(it.differs_in.iter().map(|share| &*share.criterion)))) } },
        ],
        (None, reason) => {
            let reason = html! { span.words { "No answer: " (reason.unwrap_or("nobody is near")) } };
            vec![plain(shorten(&arm.value, 40)), plain(0), plain(""), plain(""), reason]
        }
    };
    let differences = Vec::from_iter(
        comparison.arms.iter().flat_map(|arm| arm.differences.iter().map(move |it| (arm, it))),
    );
    let difference = |&(arm, it): &(&Arm, &ArmDifference)| {
        let is_risk = matches!(it.compared, Compared::Probability { .. } | Compared::Risk { .. });
        let figure = |value: f64| plain(if is_risk { risk(value) } else { number(value) });
        let gap = |value: f64| signed(if is_risk { 100.0 * value } else { value });
        let gap = html! {
            (gap(it.difference)) @if is_risk { " points" }
            @if let Some(interval) = it.interval { " " small { (gap(interval.low)) " to " (gap(interval.high)) } }
        };
        vec![
            plain(label(&it.compared, outcome, unit)),
            plain(shorten(&arm.value, 40)),
            figure(it.value),
            figure(it.reference),
            gap,
        ]
    };
    let plotted = differences.iter().find_map(|(_, it)| {
        let told = match &it.compared {
            Compared::Probability { class } => Told { class, time: 0.0 },
            Compared::Risk { time, cause: None } => Told { class: "", time: *time },
            Compared::Mean => Told { class: "", time: 0.0 },
            _ => return None,
        };
        plot::arms(comparison, told, &label(&it.compared, outcome, unit))
    });
    let curves = comparison.arms.iter().filter_map(|arm| match &arm.prediction.estimate {
        Estimate::Survival(curve) => Some((arm.value.as_str(), curve)),
        _ => None,
    });
    let (column, reference) =
        (shorten(&comparison.column, 40), comparison.arms.first().map_or("", |arm| &arm.value));
    html! {
        @if differences.is_empty() { div.answer { p { "There is no comparison, as it needs similar patients in two arms, the first among them." } } }
        @else {
            (table(["Figure", &column, "In that arm", &format!("In arm “{}”", shorten(reference, 30)), "Difference"], differences.iter().take(MOST_LINES).map(difference)))
            @if let Some(interval) = differences.iter().find_map(|(_, it)| it.interval) {
                p.note { "Each " (number(100.0 * interval.level)) "% interval allows for chance, and not for how the treatments were chosen." }
            }
        }
        (figures(plotted.into_iter().chain(plot::survival_of_arms(&Vec::from_iter(curves), unit)).map(|plot| (plot, ""))))
        h3 { "How alike they are" }
        (table([&column, "Patients", "Nearest", "Mean distance", "They differ most in"], comparison.arms.iter().take(MOST_LINES).map(likeness)))
        p.note { "Only patients within a distance of " (number(comparison.caliper)) " took part." }
    }
}
