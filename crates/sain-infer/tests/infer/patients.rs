//! A patient with several records is one person, and conditions choose who may be a neighbour.

use std::ops::ControlFlow;

use approx::assert_abs_diff_eq;
use rand::RngExt;
use sain_core::{
    Cohort, Column, ErrorKind, Learner, Model, Outcome, Prediction, Progress, Request, Role, Table, Target,
    record,
};
use sain_index::Repository;
use sain_infer::{Ballot, Delta, LabelTransfer, Local, PcaKnn, Ranking, Refit, Voters, Wwknn};

use crate::fixtures::{ids, labelled, probability, rng, unit};

fn patients(count: usize, seed: u64) -> Cohort {
    let rng = &mut rng(seed);
    let criteria = ["x", "y"].map(|name| unit(name, (0..count).map(|_| rng.random())));
    labelled(criteria, &String::from_iter((0..count).map(|_| if rng.random() { 'a' } else { 'b' })))
}

/// Each patient's row from 1 to 7 times, and one of them 200 times.
fn with_visits(cohort: &Cohort) -> Cohort {
    let rows =
        Vec::from_iter((0..cohort.len()).flat_map(|row| vec![row; if row == 9 { 200 } else { 1 + row % 7 }]));
    cohort.select(&rows).with_groups(rows).unwrap()
}

#[track_caller]
fn assert_same_votes(a: &[Prediction], b: &[Prediction]) {
    assert_eq!(a.len(), b.len());
    for (a, b) in a.iter().zip(b) {
        let figures = |it: &Prediction| {
            let high = it.class().unwrap().intervals.as_ref().map_or(0.0, |intervals| intervals[0].high);
            [probability(it, "a"), high, it.support.unwrap()]
        };
        assert_abs_diff_eq!(figures(a)[..], figures(b)[..], epsilon = 1e-9);
    }
}

#[test]
fn repeating_a_patients_row_changes_no_vote_support_or_interval() {
    fn check(learner: impl Learner) {
        let (once, queries) = (patients(60, 1), patients(40, 2));
        let answers = |cohort: &Cohort| learner.fit(cohort).unwrap().predict(queries.table()).unwrap();
        assert_same_votes(&answers(&once), &answers(&with_visits(&once)));
    }
    check(Delta::new());
    check(Delta::new().delta(0.3).distance_weighted(true));
    check(Wwknn::new());
    check(LabelTransfer::new().kind(["x"]));
    check(Local::new(Refit(Delta::new().delta(1.0))));
    let scores =
        |cohort: &Cohort| Vec::from_iter(Ranking::new().fit(cohort).unwrap().iter().map(|it| it.score));
    assert_abs_diff_eq!(
        scores(&patients(60, 1))[..],
        scores(&with_visits(&patients(60, 1)))[..],
        epsilon = 1e-9
    );
}

#[test]
fn the_euclidean_vote_counts_patients_too() {
    let matrix = |cohort: &Cohort| {
        let cell =
            |(row, column): (usize, usize)| cohort.table().columns()[column].get(row).as_number().unwrap();
        sain_core::ndarray::Array2::from_shape_fn((cohort.len(), 2), cell)
    };
    let answers = |cohort: &Cohort| {
        let voters = Voters::new(matrix(cohort).view(), cohort).unwrap();
        voters.predict(matrix(&patients(40, 2)).view(), 5, Ballot::InverseSquare).unwrap()
    };
    assert_same_votes(&answers(&patients(60, 1)), &answers(&with_visits(&patients(60, 1))));
}

#[test]
fn a_patient_votes_through_their_nearest_record() {
    let cohort = labelled([unit("x", [0.1, 0.11, 0.12, 0.5, 0.9])], "abbbb").with_groups(vec![7, 7, 7, 3, 4]);
    let answer = Delta::new().k(2).fit(&cohort.unwrap()).unwrap().predict_one(&record! { "x" => 0 }).unwrap();
    assert_eq!((ids(&answer), probability(&answer, "a"), answer.support), (vec![0, 3], 0.5, Some(2.0)));
}

#[test]
fn leave_one_out_leaves_the_whole_patient_out() {
    let cohort = patients(60, 3).with_groups(Vec::from_iter((0..60).map(|row| row * row % 23))).unwrap();
    let groups = cohort.groups().unwrap();
    for learner in [Delta::new().k(5), Delta::new().delta(0.05)] {
        for (row, answer) in learner.leave_one_out(&cohort).unwrap().unwrap().iter().enumerate() {
            let others =
                cohort.select(&Vec::from_iter((0..60).filter(|&other| groups[other] != groups[row])));
            let refitted = learner.fit(&others).unwrap().predict_one(&cohort.table().record(row)).unwrap();
            assert_eq!((&answer.estimate, &answer.neighbours), (&refitted.estimate, &refitted.neighbours));
        }
    }
}

#[test]
fn thousands_of_identical_rows_are_left_out_a_hundredth_at_a_time() {
    let table = Table::new([unit("x", vec![0.5; 3000])]).unwrap();
    let cohort = Cohort::new(&table, Outcome::Numbers((0..3000).map(f64::from).collect())).unwrap();
    let answers = Delta::new().listed(5).leave_one_out(&cohort).unwrap().unwrap();
    for (row, answer) in answers.iter().enumerate() {
        let others = (0..3000).filter(|other| other % 100 != row % 100);
        assert_abs_diff_eq!(
            answer.number().unwrap().value,
            others.sum::<usize>() as f64 / 2970.0,
            epsilon = 1e-6
        );
        assert!(answer.support == Some(2970.0) && !ids(answer).contains(&(row as u64)));
    }
}

#[test]
fn long_work_can_be_cancelled() {
    let learner = Delta::new().progress(Progress::cancellable(|_, total| match total {
        1 => ControlFlow::Continue(()),
        _ => ControlFlow::Break(()),
    }));
    assert_eq!(learner.leave_one_out(&patients(20, 1)).unwrap().unwrap_err().kind(), ErrorKind::Cancelled);
}

#[test]
fn neighbours_come_only_from_the_records_that_meet_the_conditions() {
    fn check(learner: impl Learner) {
        let (cohort, queries) = (patients(80, 4), patients(10, 5));
        let model = learner.fit(&cohort).unwrap();
        let ask =
            |condition| model.predict_with(queries.table(), &Request::new().matching(condition).unwrap());
        let x = cohort.table().column("x").unwrap().numbers().unwrap();
        for answer in ask("x>=0.6").unwrap() {
            assert!(answer.neighbours.len() >= 5 && ids(&answer).iter().all(|&id| x[id as usize] >= 0.6));
        }
        assert_eq!(ask("x>=0").unwrap(), model.predict(queries.table()).unwrap());
        assert!(ask("x>2").unwrap().iter().all(|answer| answer.abstained().unwrap().contains("conditions")));
        assert!(ask("z=1").is_err());
    }
    check(Delta::new());
    check(Wwknn::new());
    check(LabelTransfer::new());
    check(Local::new(Refit(Delta::new())));
    check(PcaKnn::new());
}

#[test]
fn a_model_over_a_repository_holds_no_key_and_knows_its_patients() {
    let table = Table::new([
        Column::nominal("mrn", ["SECRET-1", "SECRET-1", "SECRET-2", "SECRET-3"]),
        unit("x", [0.1, 0.11, 0.5, 0.9]),
        Column::nominal("ill", ["yes", "yes", "no", "no"]),
    ]);
    let table = table.unwrap().with_role("mrn", Role::Key).unwrap().with_role("ill", Role::Outcome).unwrap();
    let model =
        Delta::new().k(2).fit_repository(Repository::new(&table).unwrap(), &Target::classes("ill")).unwrap();
    let bytes = rmp_serde::to_vec_named(&model).unwrap();
    assert!(!bytes.windows(6).any(|window| window == b"SECRET"));
    let opened: sain_infer::DeltaModel = rmp_serde::from_slice(&bytes).unwrap();
    assert_eq!(ids(&opened.predict_one(&record! { "x" => 0 }).unwrap()), [0, 2]);
}
