use sain::eval::conformance::Suite;
use sain::eval::{ClassWeights, Conformal, PearsonScreen};
use sain::infer::Pca;
use sain::prelude::*;
use sain::{Error, Method};

fn heart() -> Cohort {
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
        let answers = |seed| name.parse::<Method>()?.seed(seed).fit(&cohort)?.predict(cohort.table());
        assert!(answers(1).unwrap() != answers(2).unwrap(), "{name}");
    }
}

#[test]
fn leaving_the_evidence_out_changes_no_estimate() {
    let cohort = heart();
    for name in ["sain", "delta", "wwknn", "label-transfer"] {
        let method: Method = name.parse().unwrap();
        let answers = |method: Method| method.fit(&cohort).unwrap().predict(cohort.table()).unwrap();
        for (full, lean) in answers(method.clone()).iter().zip(answers(method.without_evidence())) {
            assert_eq!((&full.estimate, &full.flags), (&lean.estimate, &lean.flags), "{name}");
            assert!(lean.neighbours.iter().all(|neighbour| neighbour.shares.is_empty()), "{name}");
        }
    }
}
