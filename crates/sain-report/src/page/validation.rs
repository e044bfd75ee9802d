use maud::{Markup, html};
use sain_core::Cohort;
use sain_eval::{Comparison, Design, Evaluation, MeanRisk, Measure};

use super::cohort::{both_cohorts, cohort_table};
use super::scores::{choices, digits, main_measures, measures, mistakes, ranking_plot, standings, subgroups};
use super::shown::Shown;
use super::{Page, figures, settings};
use crate::text::{number, risk, shorten};
use crate::time::TimeUnit;
use crate::{Plot, plot};

/// More curves than this in one plot cannot be told apart.
const MOST_CURVES: usize = 4;
const MOST_CAUSES: usize = 10;

/// A page of how well one method, or several, predicted records that they had not seen.
///
/// ```
/// use sain_core::{Column, Table};
/// let table = Table::new([
///     Column::numeric("age", (30..70).map(f64::from)),
///     Column::nominal("ill", (30..70).map(|age| if age > 50 { "yes" } else { "no" })),
/// ])?;
/// let cohort = table.labelled("ill")?;
/// let evaluation = sain_eval::evaluate(&sain_infer::Delta::new().k(3), &cohort)?;
/// let page = sain_report::ValidationReport::new("delta", &evaluation, &cohort).setting("k", 3).render();
/// assert!(page.to_string().contains("ROC curve"));
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ValidationReport<'a> {
    /// The first is described in full.
    methods: Vec<(&'a str, &'a Evaluation)>,
    comparison: Option<&'a Comparison>,
    cohort: &'a Cohort,
    settings: Vec<(String, String)>,
    command: Option<String>,
    unit: TimeUnit,
}

impl<'a> ValidationReport<'a> {
    /// A report of one method's `evaluation`. `cohort` is the one that holds the tested records.
    pub fn new(method: &'a str, evaluation: &'a Evaluation, cohort: &'a Cohort) -> Self {
        Self::of(vec![(method, evaluation)], None, cohort)
    }

    fn of(
        methods: Vec<(&'a str, &'a Evaluation)>,
        comparison: Option<&'a Comparison>,
        cohort: &'a Cohort,
    ) -> Self {
        let unit = TimeUnit::new(None, Some(cohort.target()));
        Self { methods, comparison, cohort, settings: Vec::new(), command: None, unit }
    }

    /// A report of a `comparison` on `cohort`. Its curves are those of the reference and the best three others.
    pub fn of_comparison(comparison: &'a Comparison, cohort: &'a Cohort) -> Self {
        let mut methods: Vec<_> =
            comparison.methods.iter().map(|each| (each.name.as_str(), &each.evaluation)).collect();
        if let Some((_, others)) = methods.split_first_mut() {
            others.sort_by(|a, b| loss(a.1, comparison.measure).total_cmp(&loss(b.1, comparison.measure)));
        }
        methods.truncate(MOST_CURVES);
        Self::of(methods, Some(comparison), cohort)
    }

    /// Adds a line to the table of settings, such as a method's own. The folds and seeds are there already.
    pub fn setting(mut self, name: impl Into<String>, value: impl ToString) -> Self {
        self.settings.push((name.into(), value.to_string()));
        self
    }

    /// Gives the command or code that repeats the evaluation, which the page shows as it is.
    pub fn command(self, line: impl Into<String>) -> Self {
        Self { command: Some(line.into()), ..self }
    }

    /// Names the unit of time, such as `days`. The default is any that the name of the time's column holds.
    pub fn time_unit(self, unit: &str) -> Self {
        Self { unit: TimeUnit::new(Some(unit), Some(self.cohort.target())), ..self }
    }

    /// Lays out the page.
    pub fn render(&self) -> Page {
        let page =
            Page::new(if self.comparison.is_some() { "Comparison of methods" } else { "Validation report" });
        let Some(&(name, first)) = self.methods.first() else { return page };
        let schema = self.cohort.table().schema();
        let shown = Shown::new(&schema, Some(self.cohort.table()));
        let curves = self.curves(&self.methods);
        let own = plot::confusion(first)
            .into_iter()
            .chain([plot::patients_in(first, &self.unit)])
            .map(|plot| (plot, ""));
        let mut notes = self.comparison.map_or_else(|| first.notes.clone(), Comparison::notes);
        notes.retain(|note| shown.allows(note));
        page.with(html! {
            div.answer {
                p.headline { (self.headline(name, first)) }
                p { (design(first)) " " (self.terms(first)) }
                @if self.comparison.is_none() { (mean_risk(first)) }
            }
            @if !notes.is_empty() { div.caution { ul { @for note in notes { li { (shorten(&note, 400)) } } } } }
            @if let Some(comparison) = self.comparison {
                (standings(comparison, None))
                p.note { "All methods were tested on the same records. A difference whose interval holds 0 may be chance." }
                (figures(ranking_plot(comparison).into_iter().chain(curves)))
                h2 { "The reference method: " (shorten(name, 60)) }
                (mean_risk(first))
                (measures(first))
                (figures(own))
            } @else {
                (measures(first))
                (figures(curves.into_iter().chain(own)))
            }
            (mistakes(first))
            (subgroups(first, self.comparison, &shown))
            @for at in 0..first.causes.len().min(MOST_CAUSES) { (self.cause(at, &shown)) }
            (choices(first, &shown))
            @if let Some(outside) = first.outside.as_ref().filter(|outside| !outside.columns.is_empty()) {
                h2 { "The two cohorts" }
                (both_cohorts(outside, self.cohort, &shown))
            }
            h2 { @if matches!(first.settings.design, Design::Outside | Design::SavedModel) { "The outside cohort" } @else { "Cohort" } }
            (cohort_table(self.cohort, &shown))
            h2 { "To repeat it" }
            @if let Some(command) = &self.command { pre { code { (command) } } }
            (settings(&self.all_settings(first)))
        })
    }

    fn curves(&self, methods: &[(&str, &Evaluation)]) -> Vec<(Plot, &'static str)> {
        let has_folds = self.methods[0].1.cases.iter().any(|case| case.fold > 0);
        let curves = [
            (
                plot::roc(methods),
                if has_folds { "All folds pooled; the AUC in the table is the mean over folds." } else { "" },
            ),
            (
                plot::calibration(methods),
                "Points on the diagonal mean that the probabilities can be taken at face value.",
            ),
            (
                plot::decision_curve(methods),
                "A method helps at the thresholds where it is above both other lines.",
            ),
            (plot::brier_by_time_in(methods, &self.unit), ""),
        ];
        curves.into_iter().filter_map(|(plot, caption)| Some((plot?, caption))).collect()
    }

    fn cause(&self, at: usize, shown: &Shown) -> Markup {
        let methods = Vec::from_iter(self.methods.iter().map(|&(name, each)| (name, &each.causes[at])));
        let first = methods[0].1;
        html! {
            h2 { "Cause " (shorten(first.cause.as_deref().unwrap_or(""), 60)) }
            @if let Some(comparison) = self.comparison { (standings(comparison, Some(at))) } @else { (mean_risk(first)) (measures(first)) }
            (figures(self.curves(&methods)))
            (subgroups(first, None, shown))
        }
    }

    /// What the scores are of.
    fn terms(&self, evaluation: &Evaluation) -> String {
        let mut sentences = vec![format!("Intervals are {}%.", number(100.0 * evaluation.settings.level))];
        sentences.extend(
            evaluation
                .positive
                .iter()
                .map(|class| format!("The positive class is “{}”.", shorten(class, 60))),
        );
        let event = if evaluation.causes.is_empty() { "the event" } else { "the first event of any cause" };
        sentences.extend(
            evaluation
                .horizon
                .map(|time| format!("Scores and curves are of {event} by {}.", self.unit.at(time))),
        );
        sentences.extend(self.unit.remark());
        sentences.extend(
            evaluation
                .settings
                .threshold
                .map(|it| format!("A risk of {} or more counts as positive.", risk(it))),
        );
        sentences.join(" ")
    }

    fn headline(&self, name: &str, first: &Evaluation) -> String {
        let measure = self.comparison.map(|comparison| comparison.measure).or(main_measures(first).next());
        let methods = self.methods.iter().copied();
        let best = measure.and_then(|measure| {
            let (name, best) = methods.min_by(|a, b| loss(a.1, measure).total_cmp(&loss(b.1, measure)))?;
            Some((name, measure, best.score(measure)?))
        });
        let Some((name, measure, score)) = best else { return shorten(name, 60) };
        let lead = if self.comparison.is_some() { "Best here is " } else { "" };
        let (value, low, high) = (digits(score.value), digits(score.low), digits(score.high));
        format!("{lead}{}: {measure} {value} ({low} to {high})", shorten(name, 60))
    }

    fn all_settings(&self, evaluation: &Evaluation) -> Vec<(String, String)> {
        let run = &evaluation.settings;
        let folds = run.folds.as_ref();
        let known = [
            ("design", Some(run.to_string())),
            ("seed of the folds", folds.map(|folds| folds.shuffle_seed().to_string())),
            ("seed of the resampling", Some(run.seed.to_string())),
            ("bootstrap resamples", Some(run.resamples.to_string())),
            ("level", Some(run.level.to_string())),
            ("positive class", evaluation.positive.clone()),
            ("horizon", evaluation.horizon.map(|horizon| horizon.to_string())),
            ("threshold", run.threshold.map(|threshold| threshold.to_string())),
            ("rows grouped", self.cohort.groups().map(|_| "yes".into())),
            ("version of sain", Some(env!("CARGO_PKG_VERSION").into())),
        ];
        let known = known.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)));
        self.settings.iter().cloned().chain(known).collect()
    }
}

fn loss(evaluation: &Evaluation, measure: Measure) -> f64 {
    evaluation.score(measure).map_or(f64::INFINITY, |score| measure.loss(score.value))
}

/// Who was tested, in the words of this kind of validation.
fn design(evaluation: &Evaluation) -> String {
    let Evaluation { records, patients, settings, .. } = evaluation;
    let tested = format!(
        "{records} records{}",
        if patients < records { format!(" of {patients} patients") } else { String::new() }
    );
    let outside = evaluation.outside.clone().unwrap_or_default();
    let trained = outside.training_records.unwrap_or(0);
    let design = match &settings.design {
        Design::Split { column, value, is_ordered: true } => format!(
            "Validation on later records: fitted on the {trained} before {column} {value}, and tested on {tested} from then on."
        ),
        Design::Split { column, value, .. } => {
            format!(
                "Validation on a part left out whole: tested on {tested} with {column} {value}, and fitted on {trained} others."
            )
        }
        Design::Outside => format!(
            "External validation: fitted on {trained} records, and tested on {tested} from an outside cohort."
        ),
        Design::SavedModel => {
            format!("External validation of a saved model, on {tested} from an outside cohort.")
        }
        _ => {
            return format!(
                "Internal validation: {tested}, each predicted by a model that had not seen it ({settings})."
            );
        }
    };
    format!("{design} The model flagged {} of them as unfamiliar.", outside.unfamiliar)
}

fn mean_risk(evaluation: &Evaluation) -> Markup {
    let Some(MeanRisk { predicted, observed }) = evaluation.mean_risk else { return html! {} };
    let verdict = match evaluation.score(Measure::ObservedExpected) {
        Some(ratio) if ratio.high < 1.0 => " The risks are too high on average.",
        Some(ratio) if ratio.low > 1.0 => " The risks are too low on average.",
        _ => "",
    };
    html! { p { "The mean predicted risk is " (risk(predicted)) ", and the observed one is " (risk(observed)) "." (verdict) } }
}
