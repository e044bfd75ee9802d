use sain::eval::conformance::Suite;
use sain::eval::{ClassWeights, Conformal, PearsonScreen};
use sain::infer::Pca;
use sain::prelude::*;
use sain::{Error, Flag, Method, Recipe};

pub(crate) fn heart() -> Cohort {
    let table = read_table(concat!(env!("CARGO_MANIFEST_DIR"), "/../../data/cleveland.csv")).unwrap();
    table.select(&Vec::from_iter(0..80)).labelled("disease").unwrap()
}

#[test]
fn each_name_parses_to_its_method() {
    for name in Method::NAMES {
        assert_eq!(name.parse::<Method>().unwrap().to_string(), *name);
    }
    assert!(matches!("forest".parse::<Method>(), Err(Error::Parameter { .. })));
}

#[test]
fn a_named_method_conforms() {
    Suite::new().assert(&"delta".parse::<Method>().unwrap());
}

#[test]
fn a_pipeline_of_steps_conforms() {
    let weighted = Method::from(ClassWeights::new("logistic".parse::<Method>().unwrap()));
    let screened = Method::from(PearsonScreen::new(Method::from(Pca::new().before(weighted))).least(0.0));
    Suite::new().assert(&Method::from(Conformal::new(screened).level(0.8)));
}

#[test]
fn the_seed_reaches_the_methods_that_draw() {
    let cohort = heart();
    for name in ["sain", "subspace-knn", "svm", "mlp", "bagged-trees"] {
        let answers = |seed| Recipe::new().method(name).seed(seed).fit(&cohort)?.predict(cohort.table());
        assert!(answers(1).unwrap() != answers(2).unwrap(), "{name}");
    }
}

#[test]
fn leaving_the_evidence_out_changes_no_estimate() {
    let cohort = heart();
    for name in ["sain", "delta", "wwknn", "label-transfer"] {
        let method = Recipe::new().method(name);
        let answers = |method: Recipe| method.fit(&cohort).unwrap().predict(cohort.table()).unwrap();
        for (full, lean) in answers(method.clone()).iter().zip(answers(method.listed(None))) {
            assert_eq!((&full.estimate, &full.flags), (&lean.estimate, &lean.flags), "{name}");
            assert!(lean.neighbours.iter().all(|neighbour| neighbour.shares.is_empty()), "{name}");
        }
    }
}

#[test]
fn every_method_flags_values_that_training_never_saw() {
    let rows = || 0..24;
    let table = Table::new([
        Column::numeric("age", rows().map(|row| f64::from(40 + row))),
        Column::nominal("ward", rows().map(|row| ["east", "west"][row as usize % 2])),
        Column::numeric("outcome", rows().map(|row| f64::from(1 + row / 12))),
    ])
    .unwrap();
    let survival = Target::Survival { time: "outcome".into(), event: None, coding: Default::default() };
    let cohorts = [Target::classes("outcome"), Target::numbers("outcome"), survival]
        .map(|it| table.cohort(&it).unwrap());
    for method in Method::all() {
        let cohort = cohorts.iter().find(|cohort| method.supports(cohort.outcome().task())).unwrap();
        let model = method.fit(cohort).unwrap();
        let odd = [Flag::OutOfRange("age".into()), Flag::UnseenCategory("ward".into())];
        for (age, ward, is_odd) in [(630, "north", true), (63, "east", false)] {
            let flags = model.predict_one(&record! { "age" => age, "ward" => ward }).unwrap().flags;
            assert!(odd.iter().all(|flag| flags.contains(flag) == is_odd), "{method}: {flags:?}");
        }
    }
}

#[test]
fn follow_up_in_whole_years_gives_the_observed_shares() {
    // 60% have the event in the first year, and the criterion says nothing.
    let table = Table::new([
        Column::numeric("noise", (0..1000).map(|row| f64::from(row / 5))),
        Column::numeric("years", (0..1000).map(|row| [1.0, 1.0, 1.0, 2.0, 3.0][row % 5])),
    ]);
    let cohort = table
        .unwrap()
        .cohort(&Target::Survival { time: "years".into(), event: None, coding: Default::default() })
        .unwrap();
    for name in ["sain", "cox", "delta"] {
        let model = name.parse::<Method>().unwrap().fit(&cohort).unwrap();
        let answer = model.predict_one(&record! { "noise" => 100 }).unwrap();
        let [first, past_all] = [1.0, 4.0].map(|time| answer.survival().unwrap().at(time));
        assert!((first.unwrap().probability - 0.4).abs() < 0.04 && past_all.is_none(), "{name}: {first:?}");
    }
}

#[test]
fn the_order_of_the_records_changes_no_probability() {
    let cohort = heart();
    let answers = |cohort: &Cohort| Sain::new().fit(cohort).unwrap().predict(heart().table()).unwrap();
    let reversed = cohort.select(&Vec::from_iter((0..cohort.len()).rev()));
    for (first, second) in answers(&cohort).iter().zip(answers(&reversed)) {
        assert_eq!(first.class().unwrap().probability("yes"), second.class().unwrap().probability("yes"));
    }
}

#[test]
fn repeated_queries_get_their_own_answers() {
    let (cohort, rows) = (heart(), [5, 5, 9, 5, 2, 9, 9]);
    let model = Delta::new().fit(&cohort).unwrap();
    let alone = rows.map(|row| model.predict_one(&cohort.table().record(row)).unwrap());
    assert_eq!(model.predict(&cohort.table().select(&rows)).unwrap(), alone);
}
