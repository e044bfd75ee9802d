use approx::assert_abs_diff_eq;
use sain_core::{Column, Flag, Learner, Missing, Model, Observed, RecordId, Role, Table, Target, record};
use sain_encode::Metric;
use sain_index::{Repository, Writer};
use sain_infer::Delta;
use sain_metric::MissingRule;

use crate::fixtures::{GAP, cleveland, heart, ids, labelled, probability, unit};

#[test]
fn ten_cleveland_records_lie_within_a_quarter_of_the_first() {
    let cohort = cleveland();
    let model = Delta::new().delta(0.25).fit(&cohort).unwrap();
    let answer = model.predict_one(&cohort.table().record(0)).unwrap();
    let classes = answer.class().unwrap();
    assert_eq!((classes.counts.as_deref(), classes.probability("yes")), (Some(&[8.0, 2.0][..]), 0.2));
    assert_eq!(classes.intervals.as_ref().unwrap()[1].to_string(), "0.057 to 0.510");
    assert_eq!((answer.support, &ids(&answer)[..4]), (Some(10.0), &[0, 124, 196, 49][..]));
    assert_abs_diff_eq!(answer.neighbours[1].distance, 0.18317518, epsilon = 5e-9);
    for neighbour in &answer.neighbours {
        let shares: f64 = neighbour.shares.iter().map(|share| share.amount).sum();
        assert_abs_diff_eq!(shares, neighbour.distance, epsilon = 1e-12);
    }
}

#[test]
fn leaving_one_out_of_cleveland_gets_249_of_303() {
    let cohort = cleveland();
    let answers = Delta::new().k(11).leave_one_out(&cohort).unwrap().unwrap();
    let label = |row: usize| Some(Observed::Class(answers[row].class().unwrap().label().into()));
    assert_eq!((0..303).filter(|&row| label(row) == cohort.outcome().get(row)).count(), 249);
    assert_eq!(ids(&answers[87])[..2], [89, 253]);
    assert_abs_diff_eq!(answers[87].neighbours[0].distance, 0.11477276, epsilon = 5e-9);
    assert!(answers[87].neighbours[0].missing_share() > 0.0);
}

#[test]
fn leaving_one_out_equals_a_fit_per_record_when_the_scales_are_declared() {
    let x = [0.1, 0.1, 0.1, 0.1, 0.3, 0.5, 0.7, GAP, 0.95];
    let cohort = labelled([unit("x", x), unit("y", x.map(|_| 0.5))], "ababbaabb");
    for learner in [Delta::new().k(2), Delta::new().delta(0.1), Delta::new().k(50)] {
        for (row, answer) in learner.leave_one_out(&cohort).unwrap().unwrap().iter().enumerate() {
            let others = cohort.select(&Vec::from_iter((0..9).filter(|&other| other != row)));
            let refitted = learner.fit(&others).unwrap().predict_one(&cohort.table().record(row)).unwrap();
            assert_eq!((&answer.estimate, &answer.neighbours), (&refitted.estimate, &refitted.neighbours));
        }
    }
}

/// The expected figures are from a plain NumPy scan.
#[test]
fn hungarian_records_are_answered_from_cleveland() {
    let hungarian = heart("hungarian");
    let answers = Delta::new().k(11).fit(&cleveland()).unwrap().predict(&hungarian).unwrap();
    let ill = hungarian.column("num").unwrap().to_labels();
    let is_right = |&row: &usize| (probability(&answers[row], "yes") > 0.5) == (ill.get(row) == Some("1"));
    assert_eq!((0..294).filter(is_right).count(), 241);
    assert_abs_diff_eq!(
        answers.iter().map(|a| 11.0 * probability(a, "yes")).sum::<f64>(),
        1420.0,
        epsilon = 1e-9
    );
    assert_eq!((ids(&answers[0])[0], answers[0].neighbours[0].distance), (78, 0.249621810592));
    assert!(answers.iter().flat_map(|a| &a.flags).all(|flag| !matches!(flag, Flag::UnseenCategory(_))));
    let answers = Delta::new().delta(0.25).fit(&cleveland()).unwrap().predict(&hungarian).unwrap();
    assert_eq!(answers.iter().filter(|answer| answer.abstained().is_some()).count(), 64);
}

/// Our own records, made to give the shares that the paper prints.
#[test]
fn a_smaller_delta_turns_two_sevenths_into_a_third() {
    let cohort = labelled([unit("x", [0.45, 0.3, 0.05, 0.6, 0.25, 0.1, 0.2, 0.35, 0.55])], "211122221");
    let share = |delta| {
        probability(
            &Delta::new().delta(delta).fit(&cohort).unwrap().predict_one(&record! { "x" => 0 }).unwrap(),
            "1",
        )
    };
    assert_eq!([share(3.5 / 7.0), share(2.5 / 7.0)], [2.0 / 7.0, 1.0 / 3.0]);
}

#[test]
fn a_record_at_exactly_delta_votes() {
    let flag = |at: usize| Column::nominal(format!("c{at}"), ["n", if at < 3 { "y" } else { "n" }]);
    let cohort = labelled((0..10).map(flag), "ab");
    let answers = Delta::new().delta(0.3).fit(&cohort).unwrap().predict(cohort.table()).unwrap();
    assert_eq!(answers[0].support, Some(2.0));
}

#[test]
fn an_empty_neighbourhood_abstains_alone_and_states_the_nearest_distance() {
    let model = Delta::new().delta(0.05).fit(&labelled([unit("x", [0.1, 0.2])], "ab")).unwrap();
    let answers = model.predict(&Table::new([unit("x", [0.1, 0.38, GAP, 0.25001, 0.2])]).unwrap()).unwrap();
    let reasons: Vec<_> = answers.iter().map(|answer| answer.abstained().unwrap_or("")).collect();
    let (far, near) =
        ("no record within 0.05; the nearest is at 0.18", "no record within 0.05; the nearest is at 0.05001");
    assert_eq!(reasons, ["", far, "every criterion is missing", near, ""]);
}

#[test]
fn no_shared_criterion_is_no_evidence() {
    let cohort = labelled([unit("x", [0.1, 0.2]), unit("y", [GAP, GAP])], "ab");
    let model = Delta::new().metric(Metric::new().missing(MissingRule::Skip)).fit(&cohort).unwrap();
    let answer = model.predict_one(&record! { "x" => Missing, "y" => 0.5 }).unwrap();
    assert_eq!(answer.abstained(), Some("no record shares a known criterion with the query"));
}

#[test]
fn tied_records_share_the_last_place_in_any_row_order() {
    for classes in ["aabb", "abab", "abba"] {
        let model = Delta::new().k(2).fit(&labelled([unit("x", [0.5, 0.4, 0.6, 0.4])], classes)).unwrap();
        let answer = model.predict_one(&record! { "x" => 0.5 }).unwrap();
        assert_abs_diff_eq!(probability(&answer, "b"), 1.0 / 3.0, epsilon = 1e-15);
        assert_abs_diff_eq!(answer.class().unwrap().counts.as_ref().unwrap()[0], 4.0 / 3.0, epsilon = 1e-15);
        assert_abs_diff_eq!(answer.support.unwrap(), 3.0, epsilon = 1e-12);
    }
}

#[test]
fn a_tied_vote_is_flagged_and_a_large_k_takes_every_row() {
    let model = Delta::new().k(usize::MAX).fit(&labelled([unit("x", [0.0, 0.9])], "ba")).unwrap();
    let answer = model.predict_one(&record! { "x" => 0.5 }).unwrap();
    assert_eq!((probability(&answer, "a"), ids(&answer), answer.flags), (0.5, vec![1, 0], vec![Flag::Tied]));
}

#[test]
fn thousands_of_identical_rows_all_vote_and_few_are_listed() {
    let cohort = labelled([unit("x", vec![0.5; 20_000])], &"aaab".repeat(5000));
    let answer = Delta::new().k(3).fit(&cohort).unwrap().predict_one(&record! { "x" => 0.5 }).unwrap();
    assert_abs_diff_eq!(probability(&answer, "b"), 0.25, epsilon = 1e-9);
    assert_eq!((answer.support, answer.neighbours.len()), (Some(20_000.0), 100));
}

#[test]
fn rows_with_no_outcome_keep_the_ids_of_the_others() {
    let table = Table::new([unit("x", [0.5, 0.1, 0.6]), Column::nominal("class", ["", "a", "b"])]).unwrap();
    let model = Delta::new().k(1).fit(&table.labelled("class").unwrap()).unwrap();
    assert_eq!(ids(&model.predict_one(&record! { "x" => 0.5 }).unwrap()), [2]);
}

#[test]
fn values_out_of_range_and_new_categories_are_flagged() {
    let cohort = labelled([Column::numeric("age", [40.0, 50.0]), Column::nominal("ward", ["a", "b"])], "aa");
    let answer =
        Delta::new().fit(&cohort).unwrap().predict_one(&record! { "age" => 90, "ward" => "c" }).unwrap();
    assert_eq!(answer.flags, [Flag::OutOfRange("age".into()), Flag::UnseenCategory("ward".into())]);
}

#[test]
fn bad_settings_are_named() {
    let cohort = labelled([unit("x", [0.1])], "a");
    let new = Delta::new;
    let faults = [
        (new().k(0), "k is 0"),
        (new().delta(-0.1), "delta is -0.1"),
        (new().delta(GAP), "delta is NaN"),
        (new().delta(2.5), "delta is 2.5"),
        (new().level(95.0), "level"),
        (new().horizon(-1.0), "horizon"),
    ];
    for (learner, words) in faults {
        assert!(learner.fit(&cohort).unwrap_err().to_string().contains(words), "{words}");
    }
}

#[test]
fn a_number_gets_the_mean_and_students_prediction_interval() {
    let table =
        Table::new([unit("x", [0.1, 0.2, 0.3, 0.9]), Column::numeric("y", [1.0, 2.0, 6.0, 50.0])]).unwrap();
    let cohort = table.cohort(&Target::numbers("y")).unwrap();
    let ask = |delta: Delta| delta.fit(&cohort).unwrap().predict_one(&record! { "x" => 0 }).unwrap();
    let three = ask(Delta::new().k(3)).number().unwrap().clone();
    assert_abs_diff_eq!(three.value, 3.0, epsilon = 1e-12);
    assert_abs_diff_eq!(
        three.interval.unwrap().high,
        3.0 + 4.30265273 * (7.0 * 4.0 / 3.0_f64).sqrt(),
        epsilon = 1e-6
    );
    let weighted = ask(Delta::new().k(3).distance_weighted(true));
    assert_abs_diff_eq!(weighted.number().unwrap().value, (3.0 + 2.0 * 2.0 + 6.0) / 6.0, epsilon = 1e-9);
    assert_eq!(ask(Delta::new().k(1)).flags, [Flag::TooFewRecords]);
}

#[test]
fn a_stored_repository_answers_under_its_frozen_metric() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("heart.sain");
    let table = heart("cleveland").with_role("disease", Role::Outcome).unwrap();
    Repository::new(&table).unwrap().save(&path).unwrap();
    let (learner, target) = (Delta::new().k(11), Target::inferred("disease"));
    let open = || learner.fit_repository(Repository::open(&path).unwrap(), &target).unwrap();
    assert_eq!(open().predict(&table).unwrap(), learner.fit(&cleveland()).unwrap().predict(&table).unwrap());

    // An extreme age moves no scale, and a twin with no outcome does not vote.
    let added = [table.record(5).with("age", 500), table.record(0).with("disease", Missing)];
    let writer = Writer::open(&path).unwrap();
    writer.add(&Table::from_records(&added).unwrap()).unwrap();
    writer.remove(&[RecordId(124)]).unwrap();
    drop(writer);
    let answer = open().predict_one(&table.record(0)).unwrap();
    assert_eq!((&ids(&answer)[..3], answer.support), (&[0, 196, 49][..], Some(11.0)));
    assert_abs_diff_eq!(answer.neighbours[1].distance, 0.20015406, epsilon = 5e-9);
    assert_eq!(answer.neighbours[1].outcome, cleveland().outcome().get(196));

    let error =
        learner.fit_repository(Repository::open(&path).unwrap(), &Target::inferred("sex")).unwrap_err();
    assert!(error.to_string().contains("cannot be their outcome"));
}
