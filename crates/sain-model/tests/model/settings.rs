use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use approx::assert_abs_diff_eq;
use sain_core::{
    Cohort, Column, Error, Flag, Labels, Learner, Model, Outcome, Progress, Scale, Table, Task, record,
};
use sain_encode::Metric;
use sain_eval::conformance::Suite;
use sain_model::Sain;

use super::{Simulation, share, smooth};
use crate::fixtures::{cleveland, probability};

#[test]
fn conforms() {
    Suite::new().level(0.8).assert(&Sain::new().level(0.8).horizon(1e3));
}

#[test]
fn bad_settings_are_refused() {
    for bad in
        [Sain::new().k(0), Sain::new().level(1.0), Sain::new().horizon(f64::NAN), Sain::new().horizon(0.0)]
    {
        assert!(matches!(bad.fit(&cleveland()), Err(Error::Parameter { .. })));
    }
}

#[test]
fn k_horizon_seed_and_progress_take_effect() {
    let patients = Simulation::new(80, 3, 1, smooth);
    let answer = |sain: Sain| {
        sain.fit(&patients.cohort(Task::Survival)).unwrap().predict(&patients.table).unwrap().remove(0)
    };
    assert_eq!(answer(Sain::new().k(5)).neighbours.len(), 5);
    assert_eq!(answer(Sain::new().k(usize::MAX)).neighbours.len(), 80);
    assert!(answer(Sain::new().horizon(0.01)).survival().unwrap().expected_time() <= 0.01);
    assert_ne!(answer(Sain::new().seed(1)), answer(Sain::new().seed(2)));
    let reports = Arc::new(Mutex::new(Vec::new()));
    let heard = Arc::clone(&reports);
    answer(Sain::new().progress(Progress::new(move |done, total| heard.lock().unwrap().push((done, total)))));
    let mut reports = reports.lock().unwrap().clone();
    reports.sort_unstable();
    assert_eq!(reports, Vec::from_iter((1..=reports[0].1).map(|done| (done, reports[0].1))));
}

#[test]
fn a_fit_can_be_cancelled() {
    let progress =
        Progress::cancellable(
            |done, _| if done < 2 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) },
        );
    assert!(matches!(Sain::new().progress(progress).fit(&cleveland()), Err(Error::Cancelled)));
}

#[test]
fn a_metric_changes_only_what_it_names() {
    let cohort = cleveland();
    let answers = |sain: Sain| sain.fit(&cohort).unwrap().predict(&cohort.table().select(&[0, 87])).unwrap();
    assert_eq!(answers(Sain::new().metric(Metric::new().weights([("age", 1.0)]))), answers(Sain::new()));
}

#[test]
fn the_order_of_columns_and_rows_changes_nothing() {
    let cohort = cleveland();
    let reversed = cohort.table().with_columns(cohort.table().columns().iter().rev().cloned()).unwrap();
    let reversed = cohort.with_table(&reversed).unwrap().select(&Vec::from_iter((0..cohort.len()).rev()));
    let answers = |training: &Cohort| Sain::new().fit(training).unwrap().predict(cohort.table()).unwrap();
    for (usual, mut other) in answers(&cohort).into_iter().zip(answers(&reversed)) {
        // Criteria are listed in the order in which they were given.
        other.explanation.iter_mut().for_each(|why| why.criteria.reverse());
        other.neighbours.iter_mut().for_each(|near| near.shares.reverse());
        assert_eq!(usual, other);
    }
}

#[test]
fn a_criterion_of_weight_zero_plays_no_part() {
    let patients = Simulation::new(80, 3, 2, smooth);
    let sain = Sain::new().metric(Metric::new().scale(Scale::Rank).weights([("x0", 0.0)]));
    let model = sain.fit(&patients.cohort(Task::Regression)).unwrap();
    let value = |x0| {
        model.predict_one(&record! { "x0" => x0, "x1" => 0.3, "x2" => 0.1 }).unwrap().number().unwrap().value
    };
    assert_eq!(value(-1.0), value(1.0));
}

#[test]
fn odd_queries_are_flagged_and_usual_ones_seldom() {
    let patients = Simulation::new(300, 40, 3, |x| 3.0 * smooth(x));
    let model = Sain::new().fit(&patients.cohort(Task::Regression)).unwrap();
    let usual = Simulation::new(200, 40, 4, smooth).table;
    assert!(share(model.predict(&usual).unwrap().iter().map(|a| a.flags.contains(&Flag::Unfamiliar))) < 0.05);
    let wild = usual
        .with_columns(usual.columns().iter().map(|column| Column::numeric(column.name(), [50.0; 200])))
        .unwrap();
    let flags = model.predict(&wild.select(&[0])).unwrap().remove(0).flags;
    assert!((0..40).all(|at| flags.contains(&Flag::OutOfRange(format!("x{at}")))), "{flags:?}");

    // Weight follows height in every record, so a short, heavy query is in range but like nobody.
    let heights = || (0..100).map(|height| f64::from(height) + 0.5);
    let table = Table::new([
        Column::numeric("height", heights()),
        Column::numeric("weight", heights().map(|h| h + h.sin())),
    ]);
    let model = Sain::new()
        .fit(&Cohort::new(&table.unwrap(), Outcome::Numbers(heights().collect())).unwrap())
        .unwrap();
    assert_eq!(
        model.predict_one(&record! { "height" => 5, "weight" => 95 }).unwrap().flags,
        [Flag::Unfamiliar]
    );
}

#[test]
fn units_change_nothing() {
    let patients = Simulation::new(100, 3, 5, smooth);
    let cohort = patients.cohort(Task::Classification);
    let answers = |factor: f64| {
        let scaled = |column: &Column| {
            Column::numeric(column.name(), column.numbers().unwrap().iter().map(|x| (x + 40.0) * factor))
        };
        let table = Table::new(patients.table.columns().iter().map(scaled)).unwrap();
        Sain::new().fit(&cohort.with_table(&table).unwrap()).unwrap().predict(&table).unwrap()
    };
    for ((usual, huge), tiny) in answers(1.0).iter().zip(answers(1e200)).zip(answers(1e-200)) {
        assert_abs_diff_eq!(probability(usual, "yes"), probability(&huge, "yes"), epsilon = 1e-3);
        assert_abs_diff_eq!(probability(usual, "yes"), probability(&tiny, "yes"), epsilon = 1e-3);
    }
}

#[test]
fn thousands_of_identical_rows_sorted_by_class_give_their_shares() {
    let table = Table::new([Column::nominal("ward", vec!["east"; 3000])]).unwrap();
    let classes = Labels::new((0..3000).map(|row| Some(if row < 900 { "yes" } else { "no" })));
    let model = Sain::new().fit(&Cohort::new(&table, Outcome::Classes(classes)).unwrap()).unwrap();
    let answer = model.predict_one(&record! { "ward" => "east" }).unwrap();
    assert_abs_diff_eq!(probability(&answer, "yes"), 0.3, epsilon = 0.03);
    let unseen = model.predict_one(&record! { "ward" => "west" }).unwrap();
    assert!(unseen.flags.contains(&Flag::UnseenCategory("ward".into())));
}

#[test]
fn an_exact_line_is_followed_closely_even_beyond_the_data() {
    let doses = || (0..50).map(f64::from);
    let table = Table::new([Column::numeric("dose", doses())]).unwrap();
    let cohort =
        Cohort::new(&table, Outcome::Numbers(doses().map(|dose| 3.0 * dose + 7.0).collect())).unwrap();
    let answer = Sain::new().fit(&cohort).unwrap().predict_one(&record! { "dose" => 60 }).unwrap();
    assert_abs_diff_eq!(answer.number().unwrap().value, 187.0, epsilon = 0.5);
}
