//! The tables of a validation report.

use maud::{Markup, html};
use sain_core::{Field, Kind, Observed, Task};
use sain_eval::{Comparison, Evaluation, MeanRisk, Measure, Score, Scores, Standing, Subgroup};

use super::shown::Shown;
use super::{cut_short, figures, plain, table};
use crate::plot;
use crate::text::{number, percent, risk, shorten};

const MOST_MISTAKES: usize = 10;
const MOST_SUBGROUPS: usize = 60;
const MOST_CHOICES: usize = 20;
/// A subgroup of fewer patients is not named, as it could point to one of them.
const FEWEST_PATIENTS: usize = 5;

/// The measures that tables of several rows show, where they have a value, the leading one first.
pub(super) fn main_measures(evaluation: &Evaluation) -> impl Iterator<Item = Measure> {
    use Measure::*;
    let main: &[Measure] = match evaluation.task {
        Task::Classification if evaluation.metrics.contains_key(&Auc) => {
            &[Auc, Brier, CalibrationSlope, Accuracy]
        }
        Task::Classification => &[Accuracy, Brier],
        Task::Regression => &[Rmse, R2, CalibrationSlope, CalibrationIntercept],
        Task::Survival => &[HarrellC, Brier, CalibrationSlope, Auc],
    };
    main.iter().copied().filter(|measure| evaluation.metrics.contains_key(measure))
}

/// Scores of the usual size get three decimals each, so that they line up.
pub(super) fn digits(value: f64) -> String {
    if (0.005..10.0).contains(&value.abs()) { format!("{value:.3}") } else { number(value) }
}

fn score(score: Option<&Score>) -> Markup {
    html! { @if let Some(score) = score { (digits(score.value)) " " small { (digits(score.low)) " to " (digits(score.high)) } } }
}

pub(super) fn measures(evaluation: &Evaluation) -> Markup {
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

/// Every method's scores and costs; or, for the `cause` at that position, its scores alone.
pub(super) fn standings(comparison: &Comparison, cause: Option<usize>) -> Markup {
    let (Some(reference), lead) = (comparison.methods.first(), comparison.measure) else { return html! {} };
    let mut others =
        Vec::from_iter(main_measures(&reference.evaluation).filter(|&other| other != lead).take(2));
    others.extend(reference.evaluation.mean_risk.map(|_| Measure::ObservedExpected));
    let mut headings =
        vec!["Method".into(), lead.to_string(), format!("Less {}", shorten(&reference.name, 20))];
    headings.extend(others.iter().map(ToString::to_string));
    headings.extend(
        ["Fit, s", "Predict, s", "Model, kB"].map(String::from).into_iter().filter(|_| cause.is_none()),
    );
    let row = |standing: &Standing| {
        let (scores, differences) = match cause {
            Some(cause) => {
                (&standing.evaluation.causes[cause].metrics, standing.cause_differences.get(cause))
            }
            None => (&standing.evaluation.metrics, Some(&standing.differences)),
        };
        let mut row = vec![
            plain(shorten(&standing.name, 40)),
            score(scores.get(&lead)),
            score(differences.and_then(|it| it.get(&lead))),
        ];
        row.extend(cells(scores, &others));
        let costs = [
            standing.cost.fit_seconds,
            standing.cost.predict_seconds,
            standing.cost.model_bytes as f64 / 1e3,
        ];
        let written =
            |cost: f64| plain(if cost > 0.0 { crate::text::rounded(cost, 2) } else { String::new() });
        row.extend(costs.map(written).into_iter().filter(|_| cause.is_none()));
        row
    };
    table(headings, comparison.methods.iter().map(row))
}

fn cells<'a>(scores: &'a Scores, measures: &'a [Measure]) -> impl Iterator<Item = Markup> + 'a {
    measures.iter().map(|measure| score(scores.get(measure)))
}

pub(super) fn ranking_plot(comparison: &Comparison) -> Option<(crate::Plot, &'static str)> {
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
pub(super) fn mistakes(evaluation: &Evaluation) -> Markup {
    let name = |class: &str| plain(shorten(class, 40));
    let rows = evaluation.curves.confusion.iter().enumerate();
    let cells = rows
        .flat_map(|(truth, row)| row.iter().enumerate().map(move |(called, &count)| (truth, called, count)));
    let mut pairs: Vec<_> = cells.filter(|&(truth, called, count)| truth != called && count > 0.0).collect();
    pairs.sort_by(|a, b| b.2.total_cmp(&a.2));
    let pair = |&(truth, called, count): &(usize, usize, f64)| {
        vec![name(&evaluation.classes[truth]), name(&evaluation.classes[called]), plain(number(count))]
    };
    let wrong =
        plot::answered(evaluation).filter_map(|case| match (&case.observed, evaluation.label(case)?) {
            (Observed::Class(truth), (called, confidence)) if called != truth => {
                Some((case.id, truth, called, confidence))
            }
            _ => None,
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

/// What tuning and selection chose, and how often.
pub(super) fn choices(evaluation: &Evaluation, shown: &Shown) -> Markup {
    let mut counts = evaluation.choice_counts();
    counts.retain(|(choice, _)| shown.allows(&choice.value));
    let rows = counts.iter().take(MOST_CHOICES).map(|(choice, count)| {
        vec![
            plain(&choice.name),
            html! { span.words { (shorten(&choice.value, 300)) } },
            plain(format!("{count} of {}", evaluation.choices.len())),
        ]
    });
    html! {
        @if !counts.is_empty() {
            h2 { "What tuning and selection chose" }
            (table(["Setting", "Choice", "Fits"], rows))
            (cut_short(MOST_CHOICES, counts.len(), "choices"))
        }
    }
}

/// Each subgroup's scores, calibration and difference from the largest; in a `comparison`, also each method's difference there.
pub(super) fn subgroups(evaluation: &Evaluation, comparison: Option<&Comparison>, shown: &Shown) -> Markup {
    let is_shown = |(_, group): &(usize, &Subgroup)| {
        let is_criterion = shown.fields.iter().any(|field| field.name == group.column);
        group.patients >= FEWEST_PATIENTS
            && (is_criterion || !Field::new(&group.column, Kind::Nominal).is_named_like_id())
    };
    let (places, groups): (Vec<usize>, Vec<&Subgroup>) =
        evaluation.subgroups.iter().enumerate().filter(is_shown).take(MOST_SUBGROUPS).unzip();
    let measures: Vec<Measure> = main_measures(evaluation).take(3).collect();
    let (Some(&lead), false) = (measures.first(), evaluation.subgroups.is_empty()) else { return html! {} };
    let name = |group: &Subgroup| format!("{}: {}", shorten(&group.column, 30), shorten(&group.value, 40));
    let has_risks = evaluation.mean_risk.is_some();
    let row = |group: &&Subgroup| {
        let mut row = vec![
            plain(name(group)),
            plain(group.records),
            score(group.metrics.get(&lead)),
            score(group.differences.get(&lead)),
        ];
        row.extend(cells(&group.metrics, &measures[1..]));
        if has_risks {
            let risks = group
                .mean_risk
                .map(|MeanRisk { predicted, observed }| format!("{} / {}", risk(observed), risk(predicted)));
            row.extend([
                plain(risks.unwrap_or_default()),
                score(group.metrics.get(&Measure::ObservedExpected)),
            ]);
        }
        row
    };
    let mut headings =
        vec!["Subgroup".into(), "Records".into(), lead.to_string(), "Less the largest's".into()];
    headings.extend(measures[1..].iter().map(ToString::to_string));
    headings
        .extend(["Observed / predicted", "Their ratio"].map(String::from).into_iter().filter(|_| has_risks));

    let scores =
        Vec::from_iter(groups.iter().filter_map(|group| Some((name(group), *group.metrics.get(&lead)?))));
    let overall = evaluation.score(lead).map(|score| ("all records", score.value));
    let calibrations = groups.chunk_by(|a, b| a.column == b.column).filter_map(|same| {
        let title = format!("Calibration by {}", same[0].column);
        plot::calibration_of(&title, same.iter().map(|group| (group.value.as_str(), &group.calibration[..])))
    });
    let plots =
        (!scores.is_empty()).then(|| plot::scores(lead, &scores, overall)).into_iter().chain(calibrations);
    let of_method = |standing: &Standing| {
        let differences = places
            .iter()
            .map(|&at| score(standing.subgroup_differences.get(at).and_then(|it| it.get(&lead))));
        [plain(shorten(&standing.name, 40))].into_iter().chain(differences).collect()
    };
    html! {
        h3 { "Subgroups" }
        @if !groups.is_empty() {
            (figures(plots.map(|plot| (plot, ""))))
            (table(headings, groups.iter().map(row)))
            @if let Some([reference, others @ ..]) = comparison.map(|it| &it.methods[..]).filter(|methods| methods.len() > 1) {
                h3 { "Each method's " (lead) " less " (shorten(&reference.name, 40)) "'s, by subgroup" }
                (table(["Method".into()].into_iter().chain(groups.iter().map(|group| name(group))), others.iter().map(of_method)))
            }
        }
        (cut_short(groups.len(), evaluation.subgroups.len(), "subgroups; those of an identifier, or of fewer than five patients, never appear"))
    }
}
