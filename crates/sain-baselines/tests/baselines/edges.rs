use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use sain_baselines::{
    BaggedTrees, BoostedTrees, Kernel, Knn, Logistic, NaiveBayes, Ridge, SubspaceKnn, Svm, Tree,
};
use sain_core::{
    Cohort, Column, Configurable, Error, ErrorKind, Field, Flag, Kind, Learner, Model, Progress, Run, Table,
    Target, record,
};

use crate::{assert_close, chances, each_classifier};

fn noise(seed: u64, count: usize) -> Vec<f64> {
    ChaCha8Rng::seed_from_u64(seed).random_iter().take(count).collect()
}

/// Classes in tight clusters on a grid, nine to a line. Each axis is measured twice.
fn clusters(classes: usize, rows: usize, seed: u64) -> Table {
    let axis = |name: &str, seed: u64, place: fn(usize) -> usize| {
        let cells = noise(seed, rows).into_iter().enumerate();
        Column::numeric(name, cells.map(|(row, shift)| place(row % classes) as f64 + 0.2 * shift))
    };
    let labels = Column::nominal("class", (0..rows).map(|row| (row % classes).to_string()));
    let across = [("x", 0), ("x again", 10)].map(|(name, shift)| axis(name, seed + shift, |class| class % 9));
    let down = [("y", 20), ("y again", 30)].map(|(name, shift)| axis(name, seed + shift, |class| class / 9));
    Table::new(across.into_iter().chain(down).chain([labels])).unwrap()
}

#[test]
fn seventy_five_classes_are_told_apart() {
    let (cohort, queries) =
        (clusters(75, 900, 0).cohort(&Target::classes("class")).unwrap(), clusters(75, 75, 2));
    macro_rules! check {
        ($name:literal, $learner:expr) => {
            let answers = $learner.fit(&cohort).unwrap().predict(&queries).unwrap();
            let right = answers
                .iter()
                .zip(0..)
                .filter(|(answer, row)| answer.class().unwrap().label() == row.to_string());
            assert!(right.clone().count() >= 38, "{} gets {} of 75", $name, right.count());
        };
    }
    each_classifier!(check);
}

#[test]
fn sampling_is_noted_and_keeps_rare_classes_and_their_shares() {
    let labels = (0..2000).map(|row| if row == 1234 { "rare" } else { ["a", "b", "b", "b"][row % 4] });
    let table = Table::new([Column::numeric("x", noise(0, 2000)), Column::nominal("class", labels)]).unwrap();
    let cohort = table.labelled("class").unwrap();
    fn check(model: impl Model, table: &Table) {
        assert!(model.notes()[0].contains("of the 2000 records"), "{:?}", model.notes());
        let answers = model.predict(table).unwrap();
        let share =
            answers.iter().map(|answer| answer.class().unwrap().probability("b")).sum::<f64>() / 2000.0;
        assert_eq!(answers[0].class().unwrap().classes.len(), 3);
        assert_close(&[share], &[0.75], 0.08);
    }
    check(Logistic::new().max_rows(200).fit(&cohort).unwrap(), &table);
    check(Svm::new().max_rows(200).fit(&cohort).unwrap(), &table);
    check(SubspaceKnn::new().max_rows(200).fit(&cohort).unwrap(), &table);
    check(BaggedTrees::new().max_rows(200).fit(&cohort).unwrap(), &table);
    check(BoostedTrees::new().max_rows(200).fit(&cohort).unwrap(), &table);
    assert!(Svm::new().fit(&cohort.select(&[0, 1, 2])).unwrap().notes().is_empty());
}

#[test]
fn identical_rows_give_the_shares_of_their_classes() {
    let labels = Column::nominal("class", (0..1000).map(|row| ["a", "b", "b", "b"][row % 4]));
    let cohort = Table::new([Column::numeric("x", [0.1; 1000]), labels]).unwrap().labelled("class").unwrap();
    macro_rules! check {
        ($name:literal, $learner:expr) => {
            let chance = chances(&$learner, &cohort, &cohort.table().select(&[0]), "b")[0];
            assert!((chance - 0.75).abs() < 0.01, "{} gives {chance}", $name);
        };
    }
    each_classifier!(check);
}

#[test]
fn wild_queries_get_probabilities() {
    let cohort = clusters(18, 90, 0).cohort(&Target::classes("class")).unwrap();
    let wild = [("x", f64::MAX), ("x again", -1e300), ("y", f64::MIN), ("y again", 1e-300)];
    let queries = Table::new(wild.map(|(name, value)| Column::numeric(name, [value, -value]))).unwrap();
    macro_rules! check {
        ($name:literal, $learner:expr) => {
            for answer in $learner.fit(&cohort).unwrap().predict(&queries).unwrap() {
                let total: f64 = answer.class().unwrap().probabilities.iter().sum();
                assert!((total - 1.0).abs() < 1e-9, $name);
            }
        };
    }
    each_classifier!(check);
}

#[test]
fn text_with_gaps_is_learned_from() {
    let notes =
        (0..60).map(|row| (row % 10 != 9).then_some(["crushing chest pain", "itchy red rash"][row % 2]));
    let notes = Column::from_values(Field::new("note", Kind::Text(Default::default())), notes).unwrap();
    let labels = Column::nominal("ward", (0..60).map(|row| ["heart", "skin"][row % 2]));
    let cohort = Table::new([notes, labels]).unwrap().labelled("ward").unwrap();
    macro_rules! check {
        ($name:literal, $learner:expr) => {
            let chances = chances(&$learner, &cohort, &cohort.table().select(&[0, 1]), "heart");
            assert!(chances[0] > 0.7 && chances[1] < 0.3, "{} gives {chances:?}", $name);
        };
    }
    each_classifier!(check);
}

#[test]
fn a_weight_counts_like_copies() {
    let table = Table::new([
        Column::numeric("x", noise(0, 40)),
        Column::nominal("class", ["a", "b", "b", "c"].repeat(10)),
    ]);
    let cohort = table.unwrap().labelled("class").unwrap();
    let weighted = cohort.clone().with_weights((0..40).map(|row| (1 + row % 3) as f64).collect()).unwrap();
    let copied = cohort.select(&Vec::from_iter((0..40).flat_map(|row| vec![row; 1 + row % 3])));
    fn check(learner: impl Learner, weighted: &Cohort, copied: &Cohort) {
        let answers = |cohort| chances(&learner, cohort, weighted.table(), "b");
        assert_close(&answers(weighted), &answers(copied), 1e-9);
    }
    check(NaiveBayes::new(), &weighted, &copied);
    check(Knn::new(), &weighted, &copied);
    check(Tree::new(), &weighted, &copied);
    check(BoostedTrees::new().rounds(10), &weighted, &copied);
}

#[test]
fn a_tree_learns_exclusive_or_and_thresholds_among_many_values() {
    let (a, b) = (Column::numeric("a", [0.0, 0.0, 1.0, 1.0]), Column::numeric("b", [0.0, 1.0, 0.0, 1.0]));
    let cohort =
        Table::new([a, b, Column::nominal("xor", ["0", "1", "1", "0"])]).unwrap().labelled("xor").unwrap();
    assert_eq!(chances(&Tree::new().min_leaf(1), &cohort, cohort.table(), "1"), [0.0, 1.0, 1.0, 0.0]);

    let values = noise(0, 5000);
    let labels = Column::nominal("high", values.iter().map(|&x| if x > 0.9 { "yes" } else { "no" }));
    let cohort = Table::new([Column::numeric("x", values), labels]).unwrap().labelled("high").unwrap();
    let queries = Table::new([Column::numeric("x", [0.89, 0.91])]).unwrap();
    assert_eq!(chances(&Tree::new(), &cohort, &queries, "yes"), [0.0, 1.0]);
}

#[test]
fn ridge_intervals_cover_new_patients_and_admit_too_few_records() {
    let table = |seed: u64, rows: usize| {
        let (x, errors) = (noise(seed, rows), noise(seed + 1, rows));
        let y = Column::numeric("y", x.iter().zip(errors).map(|(x, error)| 3.0 * x + error.powi(3)));
        Table::new([Column::numeric("x", x), y]).unwrap()
    };
    let fit = |rows| Ridge::new().level(0.9).fit(&table(0, rows).labelled("y").unwrap()).unwrap();
    let new = table(2, 2000);
    let (answers, truth) = (fit(1000).predict(&new).unwrap(), new.column("y").unwrap().numbers().unwrap());
    let held = answers
        .iter()
        .zip(truth.iter())
        .filter(|(answer, y)| answer.number().unwrap().interval.unwrap().contains(**y));
    assert_close(&[held.count() as f64 / 2000.0], &[0.9], 0.03);
    assert_eq!(fit(8).predict_one(&record! { "x" => 0.5 }).unwrap().flags, [Flag::TooFewRecords]);
    assert_eq!(fit(9).predict_one(&record! { "x" => 0.5 }).unwrap().flags, []);
}

#[test]
fn ridge_is_not_fooled_by_repeated_visits() {
    let columns = (0..41).map(|column| Column::numeric(format!("c{column}"), noise(column, 30).repeat(3)));
    let cohort = Table::new(columns).unwrap().cohort(&Target::numbers("c0")).unwrap();
    let grouped = cohort.clone().with_groups((0..90).map(|row| row % 30).collect()).unwrap();
    assert!(Ridge::new().fit(&cohort).unwrap().penalty() < 0.1);
    assert!(Ridge::new().fit(&grouped).unwrap().penalty() > 10.0);
}

#[test]
fn bad_settings_are_named() {
    let cohort = clusters(2, 20, 0).cohort(&Target::classes("class")).unwrap();
    let errors = [
        ("penalty", Logistic::new().penalty(-1.0).fit(&cohort).err()),
        ("smoothing", NaiveBayes::new().smoothing(f64::NAN).fit(&cohort).err()),
        ("k is 0", Knn::new().k(0).fit(&cohort).err()),
        ("members", SubspaceKnn::new().members(0).fit(&cohort).err()),
        ("cost", Svm::new().cost(0.0).fit(&cohort).err()),
        ("gamma", Svm::new().gamma(f64::INFINITY).fit(&cohort).err()),
        ("degree", Svm::new().kernel(Kernel::Polynomial(0)).fit(&cohort).err()),
        ("max-rows", Svm::new().max_rows(usize::MAX).fit(&cohort).err()),
        ("min-leaf", Tree::new().min_leaf(0).fit(&cohort).err()),
        ("trees", BaggedTrees::new().trees(0).fit(&cohort).err()),
        ("trees", BaggedTrees::new().trees(1_000_000_000).fit(&cohort).err()),
        ("trees", BoostedTrees::new().rounds(1_000_000_000).fit(&cohort).err()),
        ("rate", BoostedTrees::new().rate(1.5).fit(&cohort).err()),
    ];
    for (name, error) in errors {
        assert!(
            matches!(&error, Some(error @ Error::Parameter { .. }) if error.to_string().contains(name)),
            "{name}: {error:?}"
        );
    }
    let keyed = clusters(2001, 2001, 0).cohort(&Target::classes("class")).unwrap();
    assert!(Svm::new().fit(&keyed).unwrap_err().to_string().contains("2000 classes"));
}

#[test]
fn a_run_seeds_the_sample_and_can_be_cancelled() {
    let labels = Column::nominal("class", ["a", "b", "c"].repeat(100));
    let cohort =
        Table::new([Column::numeric("x", noise(0, 300)), labels]).unwrap().labelled("class").unwrap();
    let mut run = Run::default();
    let [first, second] = [1, 2].map(|seed| {
        run.seed = seed;
        Logistic::new().max_rows(30).for_run(&run).fit(&cohort).unwrap()
    });
    assert_ne!(first.lines(), second.lines());
    // The records outside the sample are not strangers.
    assert!(first.predict(cohort.table()).unwrap().iter().all(|answer| answer.flags.is_empty()));

    run.progress = Progress::cancellable(|_, _| std::ops::ControlFlow::Break(()));
    let errors = [
        BaggedTrees::new().for_run(&run).fit(&cohort).err(),
        BoostedTrees::new().for_run(&run).fit(&cohort).err(),
        Svm::new().for_run(&run).fit(&cohort).err(),
    ];
    assert_eq!(errors.map(|error| error.map(|it| it.kind())), [Some(ErrorKind::Cancelled); 3]);
}

#[test]
fn a_bag_leaves_out_a_patient_as_often_however_many_rows_they_have() {
    let labels = Column::nominal("class", (0..30).map(|row| if row == 7 { "rare" } else { "usual" }));
    let cohort = Table::new([Column::numeric("x", noise(0, 30)), labels]).unwrap().labelled("class").unwrap();
    let patients = Vec::from_iter((0..300).map(|row| row % 30));
    let visits = cohort.select(&patients).with_groups(patients).unwrap();
    let chance = chances(&BaggedTrees::new().trees(1000), &visits, &cohort.table().select(&[7]), "rare");
    assert_close(&chance, &[1.0 - (29.0f64 / 30.0).powi(30)], 0.05);
}
