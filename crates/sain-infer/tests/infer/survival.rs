use approx::assert_abs_diff_eq;
use sain_core::{Cohort, Learner, Model, Outcome, SurvivalEstimate, Table, record};
use sain_infer::Delta;

use crate::fixtures::unit;

const TIMES: [f64; 9] = [12.3, 15.0, 68.0, 1.4, 40.5, 97.2, 97.2, 55.7, 63.7];
const PLACES: [f64; 9] = [0.8, 0.1, 0.2, 0.9, 0.1, 0.3, 0.2, 0.3, 0.7];

fn cohort(places: &[f64], times: &[f64], events: &str) -> Cohort {
    let outcome =
        Outcome::Survival { times: times.to_vec(), events: events.chars().map(|e| e == '1').collect() };
    Cohort::new(&Table::new([unit("x", places.iter().copied())]).unwrap(), outcome).unwrap()
}

fn curve(learner: Delta, cohort: &Cohort) -> SurvivalEstimate {
    learner.fit(cohort).unwrap().predict_one(&record! { "x" => 0 }).unwrap().survival().unwrap().clone()
}

#[test]
fn without_censoring_the_numbers_are_the_papers() {
    let cohort = cohort(&PLACES, &TIMES, "111111111");
    let all = curve(Delta::new().delta(1.0), &cohort);
    assert_abs_diff_eq!(all.expected_time(), 50.1111, epsilon = 5e-5);
    let found = [all.at_least(60.0), all.at_least(68.0), all.mass_at(97.2)];
    assert_abs_diff_eq!(found[..], [4.0 / 9.0, 3.0 / 9.0, 2.0 / 9.0][..], epsilon = 1e-12);
    assert_eq!((all.median(), all.borrowed_after), (Some(55.7), None));
    let near = curve(Delta::new().delta(0.5), &cohort);
    assert_abs_diff_eq!(near.expected_time(), 62.2667, epsilon = 5e-5);
    assert_abs_diff_eq!(near.at_least(45.0), 4.0 / 6.0, epsilon = 1e-12);
    assert_eq!(near.at_least(100.0), 0.0);
}

#[test]
fn censoring_gives_kaplan_meier() {
    let curve = curve(Delta::new().delta(1.0), &cohort(&PLACES, &TIMES, "101101011"));
    let found = [curve.beyond(60.0), curve.beyond(68.0), curve.expected_time(), curve.risk_within(60.0)];
    assert_abs_diff_eq!(found[..], [0.622222, 0.311111, 60.913333, 0.377778][..], epsilon = 1e-6);
    assert_eq!(
        Vec::from_iter(curve.steps.iter().map(|step| step.at_risk)),
        [9.0, 8.0, 7.0, 6.0, 5.0, 4.0, 3.0, 2.0]
    );
    assert!(
        curve
            .steps
            .iter()
            .all(|step| step.band.is_some_and(|b| b.contains(step.probability) && b.low < b.high))
    );
    assert!(curve.interval.unwrap().contains(60.913333));
}

#[test]
fn a_curve_that_ends_censored_follows_the_repositorys_hazard() {
    let cohort = cohort(&[0.0, 0.1, 0.9, 0.9, 0.9, 0.9], &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0], "101010");
    let borrowed = curve(Delta::new().k(2), &cohort);
    assert_eq!((borrowed.borrowed_after, borrowed.horizon), (Some(2.0), 6.0));
    assert_eq!([2.5, 3.0, 5.0].map(|time| borrowed.beyond(time)), [0.5, 0.375, 0.1875]);
    assert_eq!(borrowed.expected_time(), 1.0 + 2.0 * 0.5 + 2.0 * 0.375 + 0.1875);
    assert_eq!(borrowed.steps.last().unwrap().at_risk, 0.0);
    assert_eq!(curve(Delta::new().k(2).horizon(3.0), &cohort).expected_time(), 2.0);
}

#[test]
fn a_left_out_record_is_not_in_the_tail_it_borrows() {
    let cohort = cohort(&[0.0, 0.1, 0.2, 0.9, 0.9, 0.9], &[4.0, 2.0, 1.0, 3.0, 5.0, 6.0], "101110");
    let answers = Delta::new().k(2).leave_one_out(&cohort).unwrap().unwrap();
    assert_eq!(answers[0].survival(), Some(&curve(Delta::new().k(2), &cohort.select(&[1, 2, 3, 4, 5]))));
}

#[test]
fn a_long_tail_is_thinned_but_keeps_its_area() {
    let (places, times): (Vec<f64>, Vec<f64>) =
        (0..5000).map(|row| (f64::from(row.min(1)), f64::from(row))).unzip();
    let curve = curve(Delta::new().k(1), &cohort(&places, &times, &format!("0{}", "1".repeat(4999))));
    assert!(curve.steps.len() <= 201);
    assert_abs_diff_eq!(curve.expected_time(), 2500.0, epsilon = 1.0);
}

#[test]
fn time_zero_works_and_no_event_at_all_is_a_reason() {
    assert_eq!(curve(Delta::new(), &cohort(&[0.0, 0.1], &[0.0, 4.0], "11")).expected_time(), 2.0);
    let model = Delta::new().fit(&cohort(&[0.0, 0.1], &[3.0, 4.0], "00")).unwrap();
    assert!(
        model
            .predict_one(&record! { "x" => 0 })
            .unwrap()
            .abstained()
            .unwrap()
            .contains("no record has had the event")
    );
}
