//! The page of what a model learned.

use maud::{Markup, html};
use sain_core::{Coefficient, Overview, Schema, ScoreScale};

use super::shown::Shown;
use super::{Page, cut_short, figures, plain, table};
use crate::draw::Axis;
use crate::plot;
use crate::text::{measurement, number, percent, rounded, shorten};

const MOST_SHAPES: usize = 24;
const MOST_PAIRS: usize = 15;
const MOST_TERMS: usize = 200;

impl Page {
    /// A page of what a model learned: each criterion's importance and effect, the strongest pairs, the
    /// learned distance and any coefficients. `schema` is [the model's](sain_core::Model::schema).
    pub fn of_overview(overview: &Overview, schema: &Schema) -> Self {
        let (shown, mut overview) = (Shown::new(schema, None), overview.clone());
        overview.criteria.retain(|it| shown.allows(&it.name));
        overview.pairs.retain(|it| it.names.iter().all(|name| shown.allows(name)));
        overview.distance.retain(|(name, weight)| *weight > 0.0 && shown.allows(name));
        overview.distance.sort_by(|a, b| b.1.total_cmp(&a.1));
        overview.distance.truncate(MOST_PAIRS);
        overview.coefficients.retain(|it| shown.allows(&it.name));
        overview.equations.retain(|equation| shown.allows(equation));

        let shapes = overview
            .criteria
            .iter()
            .filter_map(|it| plot::effect(it, &schema.field(&it.name)?.kind, overview.scale));
        let shapes = Vec::from_iter(shapes.take(MOST_SHAPES));
        let distance = (!overview.distance.is_empty()).then(|| {
            let axis =
                Axis::spanning("Part of the distance", overview.distance.iter().map(|it| it.1).chain([0.0]));
            (
                plot::bars("What makes two patients alike", axis.in_percent(), &overview.distance, percent)
                    .finish(),
                "",
            )
        });
        let pairs = overview
            .pairs
            .iter()
            .take(MOST_PAIRS)
            .map(|it| vec![plain(shorten(&it.names.join(" and "), 80)), plain(number(it.strength))]);
        Self::new("What the model learned").with(html! {
            div.answer {
                @if let Some(first) = overview.criteria.first() { p.headline { "What matters most: " (shorten(&first.name, 60)) } }
                p {
                    @if let Some(time) = overview.time { "The effects are those on the risk by time " (measurement(time)) ". " }
                    "An effect says what goes with the outcome in these records. It does not say what a change would do."
                }
            }
            (figures([(plot::importance(&overview), "")].into_iter().chain(distance)))
            (coefficients(&overview))
            @if !shapes.is_empty() {
                h2 { "The effect of each criterion" }
                p.note { "Above 0, a value raises the answer. A band or whisker is the interval of the effect." }
                (figures(shapes.into_iter().map(|plot| (plot, ""))))
                (cut_short(MOST_SHAPES, overview.criteria.len(), "effects, the most important first"))
            }
            @if !overview.pairs.is_empty() {
                h2 { "Pairs that matter together" }
                (table(["Criteria", "Typical effect beyond their own"], pairs))
            }
        })
    }
}

fn coefficients(overview: &Overview) -> Markup {
    let ratio = match overview.scale {
        ScoreScale::LogOdds => Some("Odds ratio"),
        ScoreScale::LogHazard => Some("Hazard ratio"),
        ScoreScale::LogValue => Some("Ratio"),
        ScoreScale::Probability | ScoreScale::Value => None,
    };
    let terms = &overview.coefficients;
    let has_classes = terms.iter().any(|it| it.class != terms[0].class);
    let written = |value: f64| rounded(if ratio.is_some() { value.exp() } else { value }, 4);
    let row = |term: &Coefficient| {
        let against =
            term.reference.as_ref().map_or(String::new(), |it| format!(", against {}", shorten(it, 30)));
        let mut cells = vec![plain(shorten(&term.name, 60) + &against)];
        cells.extend(has_classes.then(|| plain(shorten(term.class.as_deref().unwrap_or(""), 30))));
        cells.extend(ratio.map(|_| plain(rounded(term.value, 4))));
        cells.push(html! { (written(term.value)) @if let Some(it) = term.interval { " " small { (written(it.low)) " to " (written(it.high)) } } });
        cells
    };
    let headings =
        ["Term"].into_iter().chain(has_classes.then_some("For")).chain(["Coefficient"]).chain(ratio);
    html! {
        @if !terms.is_empty() {
            h2 { "Coefficients" }
            (table(headings, terms.iter().take(MOST_TERMS).map(row)))
            p.note {
                "Each is for one unit of its criterion."
                @if let Some(it) = terms.iter().find_map(|it| it.interval) { " Intervals are " (number(100.0 * it.level)) "%." }
            }
            (cut_short(MOST_TERMS, terms.len(), "terms"))
        }
        @for equation in overview.equations.iter().take(MOST_PAIRS) { pre { (shorten(equation, 4000)) } }
    }
}
