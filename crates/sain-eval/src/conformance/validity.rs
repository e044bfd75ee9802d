//! What every answer must satisfy.

use sain_core::{Cohort, Estimate, Interval, Outcome, Prediction};

use super::{Verdict, ensure};

pub(super) fn check(answers: &[Prediction], queries: usize, training: &Cohort) -> Verdict {
    ensure(answers.len() == queries, format!("{} answers for {queries} queries", answers.len()))?;
    answers.iter().try_for_each(|answer| {
        let verdict =
            check_estimate(&answer.estimate, training.outcome()).and(check_evidence(answer, training));
        verdict.map_err(|problem| format!("{problem} in {:?}", answer.estimate).into())
    })
}

fn check_estimate(estimate: &Estimate, outcome: &Outcome) -> Verdict {
    let is_share = |share: &f64| (0.0..=1.0).contains(share);
    let is_ordered = |interval: &Interval| interval.low <= interval.high;
    match (estimate, outcome) {
        (Estimate::Abstained(reason), _) => ensure(!reason.is_empty(), "an abstention with no reason"),
        (Estimate::Class(estimate), Outcome::Classes(labels)) => {
            let probabilities = &estimate.probabilities;
            ensure(*estimate.classes == *labels.levels(), "classes that are not the cohort's")?;
            ensure(probabilities.len() == labels.levels().len(), "not one probability per class")?;
            ensure(probabilities.iter().all(is_share), "a probability outside [0, 1]")?;
            ensure(
                (probabilities.iter().sum::<f64>() - 1.0).abs() < 1e-9,
                "probabilities that do not sum to 1",
            )?;
            ensure(estimate.intervals.iter().flatten().all(is_ordered), "a reversed or NaN interval")
        }
        (Estimate::Number(estimate), Outcome::Numbers(_)) => {
            ensure(estimate.value.is_finite(), "a value that is not finite")?;
            ensure(estimate.interval.iter().all(is_ordered), "a reversed or NaN interval")
        }
        (Estimate::Survival(curve), Outcome::Survival { .. }) => {
            let falls = curve.steps.is_sorted_by(|a, b| a.time < b.time && a.probability >= b.probability);
            ensure(falls, "a curve that rises, or whose times do not")?;
            ensure(
                curve.steps.iter().all(|step| is_share(&step.probability)),
                "a probability outside [0, 1]",
            )?;
            ensure(curve.expected_time().is_finite(), "an expected time that is not finite")?;
            let mut intervals =
                curve.steps.iter().filter_map(|step| step.band.as_ref()).chain(&curve.interval);
            ensure(intervals.all(is_ordered), "a reversed or NaN interval")
        }
        _ => Err("an answer of the wrong kind".into()),
    }
}

fn check_evidence(answer: &Prediction, training: &Cohort) -> Verdict {
    ensure(answer.support.is_none_or(|support| support >= 0.0), "a negative or NaN support")?;
    for neighbour in &answer.neighbours {
        let is_known = neighbour.id.is_synthetic() || training.table().ids().contains(&neighbour.id);
        ensure(is_known, format!("a neighbour, {:?}, that is not in the cohort", neighbour.id))?;
        ensure(neighbour.distance.is_finite() && neighbour.weight.is_finite(), "a neighbour with NaN")?;
    }
    let Some(explanation) = &answer.explanation else { return Ok(()) };
    let criteria: f64 = explanation.criteria.iter().map(|share| share.amount).sum();
    let neighbours: f64 = answer.neighbours.iter().filter_map(|neighbour| neighbour.contribution).sum();
    let gap = explanation.base + criteria + neighbours - explanation.score;
    ensure(gap.abs() <= 1e-9 * (1.0 + explanation.score.abs()), "an explanation that does not add up")
}
