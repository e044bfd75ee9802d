//! What every answer must satisfy.

use sain_core::{Cohort, Estimate, Interval, Outcome, Prediction, SurvivalEstimate};

use super::{Verdict, ensure};

pub(super) fn check(answers: &[Prediction], queries: usize, training: &Cohort) -> Verdict {
    ensure(answers.len() == queries, format!("{} answers for {queries} queries", answers.len()))?;
    answers.iter().try_for_each(|answer| {
        let verdict =
            check_estimate(&answer.estimate, training.outcome()).and(check_evidence(answer, training));
        verdict.map_err(|problem| format!("{problem} in {:?}", answer.estimate).into())
    })
}

/// Every interval and band of an answer.
pub(super) fn intervals(estimate: &Estimate) -> Vec<Interval> {
    match estimate {
        Estimate::Class(classes) => classes.intervals.clone().unwrap_or_default(),
        Estimate::Number(number) => Vec::from_iter(number.interval),
        Estimate::Survival(curve) => {
            let points = curve.incidence.iter().flat_map(|incidence| &incidence.points);
            let bands = curve.steps.iter().map(|step| step.band).chain(points.map(|point| point.band));
            bands.flatten().chain(curve.interval).collect()
        }
        Estimate::Abstained(_) => Vec::new(),
    }
}

fn check_incidence(curve: &SurvivalEstimate) -> Verdict {
    let mut totals: Vec<f64> = curve.steps.iter().map(|step| step.probability).collect();
    for incidence in &curve.incidence {
        ensure(incidence.points.len() == totals.len(), "an incidence without one point per step")?;
        ensure(
            incidence.points.is_sorted_by(|a, b| a.probability <= b.probability + 1e-12),
            "an incidence that falls",
        )?;
        for (total, point) in totals.iter_mut().zip(&incidence.points) {
            *total += point.probability;
        }
    }
    let is_whole = curve.incidence.is_empty() || totals.iter().all(|total| (total - 1.0).abs() < 1e-9);
    ensure(is_whole, "incidences that do not sum to 1 with survival")
}

fn check_estimate(estimate: &Estimate, outcome: &Outcome) -> Verdict {
    let is_share = |share: &f64| (0.0..=1.0).contains(share);
    let is_ordered = intervals(estimate).iter().all(|interval| interval.low <= interval.high);
    ensure(is_ordered, "a reversed or NaN interval")?;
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
            )
        }
        (Estimate::Number(estimate), Outcome::Numbers(_)) => {
            ensure(estimate.value.is_finite(), "a value that is not finite")
        }
        (Estimate::Survival(curve), Outcome::Survival { .. }) => {
            let falls = curve.steps.is_sorted_by(|a, b| a.time < b.time && a.probability >= b.probability);
            ensure(falls, "a curve that rises, or whose times do not")?;
            ensure(
                curve.steps.iter().all(|step| is_share(&step.probability)),
                "a probability outside [0, 1]",
            )?;
            ensure(curve.expected_time().is_finite(), "an expected time that is not finite")?;
            check_incidence(curve)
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
