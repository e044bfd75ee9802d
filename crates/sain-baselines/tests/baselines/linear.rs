//! Coefficients beside those of statsmodels 0.14 and lifelines 0.30, and explanations that add up.

use sain_baselines::{Cox, Logistic, Ridge};
use sain_core::{Cohort, Column, Learner, Model, Overview, Table, Target, Value};

use crate::{assert_close, committed, public};

/// The heart failure records, with two of their criteria and a made-up ward.
fn cohort(target: &Target, time: impl Fn(usize, f64) -> f64) -> Cohort {
    let all = sain_io::read_table(committed("heart-failure.csv")).unwrap();
    let times = all.column("time").unwrap().numbers().unwrap().into_owned();
    let mut columns =
        ["age", "ejection_fraction", "DEATH_EVENT"].map(|name| all.column(name).unwrap().clone()).to_vec();
    columns.push(Column::nominal("ward", (0..all.len()).map(|row| ["a", "b", "c"][row % 3])));
    columns.push(Column::numeric("time", times.into_iter().enumerate().map(|(row, it)| time(row, it))));
    columns
        .retain(|it| !["time", "DEATH_EVENT"].contains(&it.name()) || target.columns().contains(&it.name()));
    Table::new(columns).unwrap().cohort(target).unwrap()
}

fn in_threes(cohort: &Cohort) -> Cohort {
    cohort.clone().with_groups((0..cohort.len()).map(|row| row / 3).collect()).unwrap()
}

fn overview(learner: impl Learner, cohort: &Cohort) -> Overview {
    learner.fit(cohort).unwrap().overview(None).unwrap().unwrap()
}

/// The last coefficient of this name, and the ends of its interval.
fn coefficient(overview: &Overview, name: &str) -> [f64; 3] {
    let found = overview.coefficients.iter().rfind(|it| it.name == name).unwrap();
    [found.value, found.interval.unwrap().low, found.interval.unwrap().high]
}

/// `expected` is the coefficient of age and its upper end, and then those of the third ward.
#[track_caller]
fn assert_coefficients(overview: &Overview, expected: [f64; 4]) {
    let ([age, _, age_high], [ward, _, ward_high]) =
        (coefficient(overview, "age"), coefficient(overview, "ward=c"));
    assert_close(&[age, age_high, ward, ward_high], &expected, 1e-5);
}

#[test]
fn logistic_coefficients_are_in_the_criterias_own_units_and_robust_where_patients_repeat() {
    let (learner, deaths) =
        (Logistic::new().penalty(0.0), cohort(&Target::classes("DEATH_EVENT"), |_, it| it));
    let plain = overview(learner, &deaths);
    assert_coefficients(&plain, [0.055792143, 0.079051472, -0.209916218, 0.433061031]);
    assert!(
        plain.equations[0].starts_with("ln(P(1) / P(0)) = -1.71274 + 0.0557921 × [age] - "),
        "{:?}",
        plain.equations
    );
    assert_eq!(plain.coefficients[3].reference.as_deref(), Some("a"));
    assert_coefficients(
        &overview(learner, &in_threes(&deaths)),
        [0.055792143, 0.080723779, -0.209916218, 0.345130309],
    );

    let bands = cohort(&Target::classes("time"), |_, time| (time / 100.0).floor());
    assert_coefficients(&overview(learner, &bands), [-0.045012765, -0.019129934, -0.053026404, 0.656368204]);
}

#[test]
fn unpenalised_ridge_has_the_intervals_of_least_squares() {
    let (learner, times) = (Ridge::new().penalty(0.0), cohort(&Target::numbers("time"), |_, it| it));
    let plain = overview(learner, &times);
    assert_coefficients(&plain, [-1.487356781, -0.756528035, -2.036428464, 19.244493875]);
    assert!(plain.equations[0].starts_with("time = 207.841 - 1.48736 × [age]"), "{:?}", plain.equations);
    assert_coefficients(
        &overview(learner, &in_threes(&times)),
        [-1.487356781, -0.717375429, -2.036428464, 3.984472706],
    );
}

#[test]
fn cox_coefficients_are_plain_or_robust() {
    let (learner, target) = (Cox::new().penalty(0.0), Target::survival("time", "DEATH_EVENT"));
    assert_coefficients(
        &overview(learner, &cohort(&target, |_, it| it)),
        [0.047095468, 0.064458821, -0.08706439, 0.403712799],
    );
    // The peer's robust errors do not allow for ties.
    let untied = in_threes(&cohort(&target, |row, time| time + row as f64 / 1000.0));
    assert_coefficients(&overview(learner, &untied), [0.047189675, 0.066285605, -0.088848973, 0.253606755]);
}

#[test]
#[ignore = "needs SAIN_DATA"]
fn hazard_ratios_of_the_breast_cancer_trial() {
    let table = sain_io::read_table(public("gbsg2/gbsg2.csv")).unwrap();
    let table = table.retain(|it| ["horTh", "age", "pnodes", "time", "cens"].contains(&it.name()));
    let overview =
        overview(Cox::new().penalty(0.0), &table.cohort(&Target::survival("time", "cens")).unwrap());
    for (name, ratios) in [
        ("horTh=yes", [0.7026, 0.5464, 0.9035]),
        ("age", [0.9991, 0.9875, 1.0109]),
        ("pnodes", [1.0594, 1.0457, 1.0733]),
    ] {
        assert_close(&coefficient(&overview, name).map(f64::exp), &ratios, 5e-5);
    }
}

#[test]
fn explanations_are_of_the_answer_and_agree_with_the_shapes_and_importances() {
    let with_gaps = |cohort: Cohort| {
        let mut columns = cohort.table().columns().to_vec();
        for column in &mut columns[1..] {
            let cells =
                column.values().enumerate().map(|(row, it)| if row % 7 == 0 { Value::Missing } else { it });
            *column = Column::from_values(column.field().clone(), cells).unwrap();
        }
        cohort.with_table(&Table::new(columns).unwrap()).unwrap()
    };
    let deaths = with_gaps(cohort(&Target::classes("DEATH_EVENT"), |_, it| it));
    let model = Logistic::new().fit(&deaths).unwrap();
    let answers = model.predict(deaths.table()).unwrap();
    for effect in model.overview(None).unwrap().unwrap().criteria {
        let column = deaths.table().column(&effect.name).unwrap();
        let share = |row: usize| {
            let shares = &answers[row].explanation.as_ref().unwrap().criteria;
            shares.iter().find(|share| *share.criterion == effect.name).unwrap()
        };
        let sizes = Vec::from_iter((0..column.len()).map(|row| share(row).amount.abs()));
        assert_close(&[effect.importance], &[sain_stats::mean(&sizes, None)], 1e-12);
        assert!(effect.shape.len() >= 4);
        for point in effect.shape {
            let share = share(column.values().position(|value| value == point.value).unwrap());
            assert_close(&[point.contribution], &[share.amount], 1e-12);
            assert_eq!(share.from_missing, point.value.is_missing());
        }
    }

    for cohort in [deaths, with_gaps(cohort(&Target::classes("time"), |_, time| (time / 100.0).floor()))] {
        for answer in Logistic::new().fit(&cohort).unwrap().predict(cohort.table()).unwrap() {
            let explanation = answer.explanation.as_ref().unwrap();
            let odds =
                sain_stats::logit(answer.class().unwrap().probability(explanation.class.as_ref().unwrap()));
            let total = explanation.base + explanation.criteria.iter().map(|share| share.amount).sum::<f64>();
            assert_close(&[explanation.score, total], &[odds; 2], 1e-9);
        }
    }
}
