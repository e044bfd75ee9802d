use maud::{Markup, html};
use sain_core::{Cohort, Observed};
use sain_eval::{Comparison, Evaluation, Measure, Score, Scores, Standing, Subgroup};

use super::cohort::cohort_table;
use super::shown::Shown;
use super::{Page, cut_short, figures, plain, settings, table};
use crate::plot;
use crate::text::{number, percent, shorten};

/// More curves than this in one plot cannot be told apart.
const MOST_CURVES: usize = 4;
const MOST_MISTAKES: usize = 10;
const MOST_SUBGROUPS: usize = 60;
/// The measures that tables of several rows show, where they apply, the leading one first.
const MAIN: [Measure; 9] = {
    use Measure::*;
    [Auc, HarrellC, Rmse, Accuracy, UnoC, Mae, Brier, R2, CalibrationSlope]
};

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
}

impl<'a> ValidationReport<'a> {
    /// A report of one method's `evaluation` on `cohort`.
    pub fn new(method: &'a str, evaluation: &'a Evaluation, cohort: &'a Cohort) -> Self {
        Self { methods: vec![(method, evaluation)], comparison: None, cohort, settings: Vec::new() }
    }

    /// A report of a `comparison` on `cohort`. Its curves are those of the reference and the best three others.
    pub fn of_comparison(comparison: &'a Comparison, cohort: &'a Cohort) -> Self {
        let mut methods: Vec<_> =
            comparison.methods.iter().map(|each| (each.name.as_str(), &each.evaluation)).collect();
        if let Some((_, others)) = methods.split_first_mut() {
            others.sort_by(|a, b| loss(a.1, comparison.measure).total_cmp(&loss(b.1, comparison.measure)));
        }
        methods.truncate(MOST_CURVES);
        Self { methods, comparison: Some(comparison), cohort, settings: Vec::new() }
    }

    /// Adds a line to the table of settings, such as a method's own. The folds and seeds are there already.
    pub fn setting(mut self, name: impl Into<String>, value: impl ToString) -> Self {
        self.settings.push((name.into(), value.to_string()));
        self
    }

    /// Lays out the page.
    pub fn render(&self) -> Page {
        let page =
            Page::new(if self.comparison.is_some() { "Comparison of methods" } else { "Validation report" });
        let Some(&(name, first)) = self.methods.first() else { return page };
        let schema = self.cohort.table().schema();
        let shown = Shown::new(&schema, Some(self.cohort.table()));
        let curves = [
            (plot::roc(&self.methods), "All folds pooled; the AUC in the table is the mean over folds."),
            (
                plot::calibration(&self.methods),
                "Points on the diagonal mean that the probabilities can be taken at face value.",
            ),
            (
                plot::decision_curve(&self.methods),
                "A method helps at the thresholds where it is above both other lines.",
            ),
            (plot::brier_by_time(&self.methods), ""),
        ];
        let curves = curves.into_iter().filter_map(|(plot, caption)| Some((plot?, caption)));
        let own = [plot::confusion(first), Some(plot::patients(first))]
            .into_iter()
            .flatten()
            .map(|plot| (plot, ""));
        let notes: Vec<&String> = first.notes.iter().filter(|note| shown.allows(note)).collect();
        page.with(html! {
            div.answer { p.headline { (self.headline(name, first)) } p { (design(first)) } }
            @if !notes.is_empty() { div.caution { ul { @for note in notes { li { (note) } } } } }
            @if let Some(comparison) = self.comparison {
                (standings(comparison))
                (figures(ranking_plot(comparison).into_iter().chain(curves)))
                h2 { "The reference method: " (shorten(name, 60)) }
                (measures(first))
                (figures(own))
            } @else {
                (measures(first))
                (figures(curves.chain(own)))
            }
            (mistakes(first))
            (subgroups(first, &shown))
            h2 { "Cohort" }
            (cohort_table(self.cohort, &shown))
            h2 { "To repeat it" }
            (settings(&self.all_settings(first)))
        })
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
            ("folds", Some(folds.map_or("none: an outside cohort".into(), ToString::to_string))),
            (
                "seed of the folds",
                folds.and_then(|folds| Some(serde_json::to_value(folds).ok()?.get("seed")?.to_string())),
            ),
            ("seed of the resampling", Some(run.seed.to_string())),
            ("bootstrap resamples", Some(run.resamples.to_string())),
            ("level", Some(run.level.to_string())),
            ("positive class", evaluation.positive.clone()),
            ("horizon", evaluation.horizon.map(|horizon| horizon.to_string())),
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

fn main_measures(evaluation: &Evaluation) -> impl Iterator<Item = Measure> {
    MAIN.into_iter().filter(|measure| evaluation.metrics.contains_key(measure))
}

fn design(evaluation: &Evaluation) -> String {
    let folds = evaluation.settings.folds.as_ref().map_or("an outside cohort".into(), ToString::to_string);
    let positive =
        evaluation.positive.as_ref().map(|class| format!(" The positive class is “{}”.", shorten(class, 60)));
    let horizon = evaluation
        .horizon
        .map(|time| format!(" Scores and curves are of the event by time {}.", number(time)));
    format!(
        "{} records, each predicted by a model that had not seen it ({folds}). Intervals are {}%.{}",
        evaluation.records,
        number(100.0 * evaluation.settings.level),
        positive.or(horizon).unwrap_or_default()
    )
}

/// Scores of the usual size get three decimals each, so that they line up.
fn digits(value: f64) -> String {
    if (0.005..10.0).contains(&value.abs()) { format!("{value:.3}") } else { number(value) }
}

fn score(score: Option<&Score>) -> Markup {
    html! { @if let Some(score) = score { (digits(score.value)) " " small { (digits(score.low)) " to " (digits(score.high)) } } }
}

fn measures(evaluation: &Evaluation) -> Markup {
    let answered = evaluation.when_answered.as_ref();
    let row = |(measure, each): (&Measure, &Score)| {
        let cells = [plain(measure), score(Some(each)), plain(each.trivial.map_or(String::new(), digits))];
        cells.into_iter().chain(answered.map(|scores| score(scores.get(measure)))).collect()
    };
    let scores = evaluation
        .metrics
        .iter()
        .filter(|(measure, score)| **measure != Measure::Answered || score.value < 1.0);
    table(
        ["Measure", "Score and interval", "Trivial guess"]
            .into_iter()
            .chain(answered.map(|_| "When answered")),
        scores.map(row),
    )
}

fn standings(comparison: &Comparison) -> Markup {
    let Some(reference) = comparison.methods.first() else { return html! {} };
    let others: Vec<Measure> =
        main_measures(&reference.evaluation).filter(|&other| other != comparison.measure).take(2).collect();
    let headings =
        ["Method".into(), comparison.measure.to_string(), format!("Less {}", shorten(&reference.name, 20))];
    let costs = ["Fit, s", "Predict, s", "Model, kB"].map(String::from);
    let row = |Standing { name, evaluation, differences, cost, .. }: &Standing| {
        let lead = [&evaluation.metrics, differences].map(|scores| score(scores.get(&comparison.measure)));
        let costs = [cost.fit_seconds, cost.predict_seconds, cost.model_bytes as f64 / 1e3];
        let cells =
            [plain(shorten(name, 40))].into_iter().chain(lead).chain(cells(&evaluation.metrics, &others));
        cells.chain(costs.map(|cost| plain(crate::text::rounded(cost, 2)))).collect()
    };
    html! {
        (table(headings.into_iter().chain(others.iter().map(ToString::to_string)).chain(costs), comparison.methods.iter().map(row)))
        p.note {
            "All methods ran on the same folds. A difference whose interval holds 0 may be chance."
            @for skipped in &comparison.skipped { " " (skipped.name) " was skipped: " (shorten(&skipped.reason, 200)) "." }
        }
    }
}

fn cells<'a>(scores: &'a Scores, measures: &'a [Measure]) -> impl Iterator<Item = Markup> + 'a {
    measures.iter().map(|measure| score(scores.get(measure)))
}

fn ranking_plot(comparison: &Comparison) -> Option<(crate::Plot, &'static str)> {
    let measure = comparison.measure;
    let mut scores: Vec<_> = comparison
        .methods
        .iter()
        .filter_map(|each| Some((&each.name, each.evaluation.score(measure)?)))
        .collect();
    scores.sort_by(|a, b| measure.loss(a.1.value).total_cmp(&measure.loss(b.1.value)));
    let trivial = scores.first()?.1.trivial.map(|value| ("trivial guess", value));
    Some((plot::scores(measure, &scores, trivial), ""))
}

/// The classes most often mistaken for each other, where the matrix is too large to read, and the
/// records on which the model was surest and wrong.
fn mistakes(evaluation: &Evaluation) -> Markup {
    let name = |class: &str| plain(shorten(class, 40));
    let rows = evaluation.curves.confusion.iter().enumerate();
    let cells = rows
        .flat_map(|(truth, row)| row.iter().enumerate().map(move |(called, &count)| (truth, called, count)));
    let mut pairs: Vec<_> = cells.filter(|&(truth, called, count)| truth != called && count > 0.0).collect();
    pairs.sort_by(|a, b| b.2.total_cmp(&a.2));
    let pair = |&(truth, called, count): &(usize, usize, f64)| {
        vec![name(&evaluation.classes[truth]), name(&evaluation.classes[called]), plain(number(count))]
    };
    let wrong = plot::answered(evaluation).filter_map(|case| {
        match (&case.observed, plot::verdict(evaluation, case)?) {
            (Observed::Class(truth), (called, confidence)) if called != truth => {
                Some((case.id, truth, called, confidence))
            }
            _ => None,
        }
    });
    let mut wrong: Vec<_> = wrong.collect();
    wrong.sort_by(|a, b| b.3.total_cmp(&a.3).then(a.0.cmp(&b.0)));
    let surest = wrong.iter().take(MOST_MISTAKES).map(|(id, truth, called, confidence)| {
        vec![plain(id), name(truth), name(called), plain(percent(*confidence))]
    });
    html! {
        @if evaluation.classes.len() > plot::MOST_COUNTED_CLASSES && !pairs.is_empty() {
            h3 { "The commonest confusions" }
            (table(["True class", "Predicted", "Records"], pairs.iter().take(MOST_MISTAKES).map(pair)))
        }
        @if !wrong.is_empty() {
            h3 { "The most confident mistakes" }
            (table(["Record", "True class", "Predicted", "Probability"], surest))
        }
    }
}

fn subgroups(evaluation: &Evaluation, shown: &Shown) -> Markup {
    let is_shown = |group: &&Subgroup| shown.fields.iter().any(|field| field.name == group.column);
    let groups: Vec<&Subgroup> = evaluation.subgroups.iter().filter(is_shown).take(MOST_SUBGROUPS).collect();
    let measures: Vec<Measure> = main_measures(evaluation).take(3).collect();
    let name = |group: &Subgroup| format!("{}: {}", shorten(&group.column, 30), shorten(&group.value, 40));
    let row = |group: &&Subgroup| {
        [plain(name(group)), plain(group.records)]
            .into_iter()
            .chain(cells(&group.metrics, &measures))
            .collect()
    };
    let plot = measures.first().and_then(|&measure| {
        let scores: Vec<_> =
            groups.iter().filter_map(|group| Some((name(group), *group.metrics.get(&measure)?))).collect();
        let overall = evaluation.score(measure).map(|score| ("all records", score.value));
        (!scores.is_empty()).then(|| (plot::scores(measure, &scores, overall), ""))
    });
    let headings =
        ["Subgroup".into(), "Records".into()].into_iter().chain(measures.iter().map(ToString::to_string));
    html! {
        @if !evaluation.subgroups.is_empty() {
            h2 { "Subgroups" }
            @if !groups.is_empty() { (figures(plot)) (table(headings, groups.iter().map(row))) }
            (cut_short(groups.len(), evaluation.subgroups.len(), "subgroups; those of ignored and id-like columns never appear"))
        }
    }
}
