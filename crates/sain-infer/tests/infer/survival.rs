use approx::assert_abs_diff_eq;
use sain_core::{Cohort, Labels, Learner, Model, Outcome, Request, SurvivalEstimate, Table, record};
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
fn a_long_curve_is_thinned_to_within_a_five_hundredth() {
    let (places, times): (Vec<f64>, Vec<f64>) =
        (0..5000).map(|row| (f64::from(row.min(1)), f64::from(row))).unzip();
    let cohort = cohort(&places, &times, &format!("0{}", "1".repeat(4999)));
    // The first curve is all borrowed, and the second all its own.
    for curve in [Delta::new().k(1), Delta::new().delta(1.0)].map(|learner| curve(learner, &cohort)) {
        assert!(curve.steps.len() <= 515);
        for &time in &times {
            assert_abs_diff_eq!(curve.beyond(time), 1.0 - time / 4999.0, epsilon = 0.002);
        }
        assert!(
            curve.steps[1..].iter().all(|step| step.at_risk == 0.0 || step.at_risk == 5000.0 - step.time)
        );
    }
}

#[test]
fn nothing_is_said_of_times_past_follow_up() {
    let cohort = cohort(&[0.0, 0.1, 0.9], &[10.0, 20.0, 60.0], "100");
    let model = Delta::new().k(2).horizon(240.0).fit(&cohort).unwrap();
    assert!(model.notes().iter().any(|note| note.contains("follow-up ends at 60")));
    let curve = curve(Delta::new().k(2).horizon(240.0), &cohort);
    assert_eq!(
        (curve.horizon, curve.expected_time(), curve.beyond(60.0), curve.at(60.5)),
        (60.0, 35.0, 0.5, None)
    );
}

#[test]
fn three_rows_get_wide_intervals() {
    for events in ["100", "010", "001"] {
        let curve = curve(Delta::new(), &cohort(&[0.0, 0.1, 0.2], &[1.0, 2.0, 3.0], events));
        let mean = curve.interval.unwrap();
        assert!(mean.high - mean.low > 1.5, "{mean}");
        assert!(curve.steps.iter().all(|step| step.band.is_some_and(|band| band.high - band.low > 0.5)));
    }
}

#[test]
fn under_a_condition_the_tail_and_follow_up_are_those_of_the_records_that_meet_it() {
    let cohort = cohort(&[0.0, 0.1, 0.2, 0.3, 0.9, 0.9], &[1.0, 2.0, 4.0, 5.0, 3.0, 9.0], "101011");
    let (model, request) =
        (Delta::new().k(2).fit(&cohort).unwrap(), Request::new().matching("x<0.5").unwrap());
    let answer = model.predict_with(&cohort.table().select(&[0]), &request).unwrap().remove(0);
    assert_eq!(answer.survival(), Some(&curve(Delta::new().k(2), &cohort.select(&[0, 1, 2, 3]))));
}

fn with_causes(places: &[f64], times: &[f64], causes: &str) -> Cohort {
    let events: String = causes.chars().map(|cause| if cause == '0' { '0' } else { '1' }).collect();
    let causes = Labels::new(causes.chars().map(|cause| (cause != '0').then(|| cause.to_string())));
    cohort(places, times, &events).with_causes(causes).unwrap()
}

#[test]
fn incidences_sum_to_one_with_survival_through_the_borrowed_tail() {
    let cohort = with_causes(&[0.0, 0.1, 0.9, 0.9, 0.9, 0.9], &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0], "a0b0a0");
    let curve = curve(Delta::new().k(2), &cohort);
    let at = |cause, time| curve.incidence_at(cause, time).unwrap().probability;
    assert_eq!([at("a", 2.0), at("b", 2.0), at("b", 3.0), at("a", 6.0)], [0.5, 0.0, 0.125, 0.6875]);
    for (step, drop) in curve.steps.iter().enumerate() {
        let points = Vec::from_iter(curve.incidence.iter().map(|it| it.points[step]));
        assert_eq!(drop.probability + points[0].probability + points[1].probability, 1.0);
        assert!(
            points
                .iter()
                .all(|it| it.band.is_some_and(|band| band.contains(it.probability) && band.low < band.high))
        );
    }
}

#[test]
fn a_left_out_patients_cause_is_not_in_the_tail() {
    let cohort =
        with_causes(&[0.0, 0.0, 0.1, 0.2, 0.9, 0.9, 0.9], &[4.0, 3.0, 2.0, 1.0, 4.0, 5.0, 6.0], "aa0bba0");
    let cohort = cohort.with_groups(vec![0, 0, 1, 2, 3, 4, 5]).unwrap();
    let answers = Delta::new().k(2).leave_one_out(&cohort).unwrap().unwrap();
    assert_eq!(answers[0].survival(), Some(&curve(Delta::new().k(2), &cohort.select(&[2, 3, 4, 5, 6]))));
}

/// The expected figures are scikit-survival's.
#[test]
#[ignore = "needs SAIN_DATA"]
fn all_of_mgus2_gives_its_aalen_johansen_incidences() {
    let table =
        sain_io::read_table(format!("{}/mgus2/mgus2.csv", std::env::var("SAIN_DATA").unwrap())).unwrap();
    let table = table.ignore(["ptime", "pstat", "futime", "death"]).unwrap();
    let cohort = table.cohort(&sain_core::Target::competing("time", "cause", 0)).unwrap();
    let answer =
        Delta::new().delta(1.0).fit(&cohort).unwrap().predict_one(&cohort.table().record(0)).unwrap();
    for (cause, expected) in [("1", [0.063722, 0.099814, 0.134042]), ("2", [0.531818, 0.724028, 0.784208])] {
        let at = |time| answer.survival().unwrap().incidence_at(cause, time).unwrap().probability;
        assert_abs_diff_eq!([120.0, 240.0, 360.0].map(at)[..], expected[..], epsilon = 1e-6);
    }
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
