//! The baselines against reference values, scikit-learn, the conformance suite and awkward input.

mod conformance;
mod cox;
mod edges;
mod lecture;
mod linear;
mod peers;
mod reference;

use sain_core::{Cohort, Learner, Model, Table};

fn committed(file: &str) -> String {
    format!("{}/../../data/{file}", env!("CARGO_MANIFEST_DIR"))
}

fn public(file: &str) -> String {
    format!("{}/{file}", std::env::var("SAIN_DATA").expect("SAIN_DATA names the folder of public data"))
}

/// Each query's probability of `class`.
fn chances(learner: &impl Learner, cohort: &Cohort, queries: &Table, class: &str) -> Vec<f64> {
    let answers = learner.fit(cohort).unwrap().predict(queries).unwrap();
    answers.iter().map(|answer| answer.class().unwrap().probability(class)).collect()
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    let is_close = found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(found.len() == expected.len() && is_close, "{found:?} is not {expected:?}");
}

/// Calls the macro `check` with the name and learner of every baseline for classes.
macro_rules! each_classifier {
    ($check:ident) => {{
        use sain_baselines::*;
        $check!("naive-bayes", NaiveBayes::new());
        $check!("logistic", Logistic::new());
        $check!("knn", Knn::new());
        $check!("subspace-knn", SubspaceKnn::new());
        $check!("svm", Svm::new());
        $check!("quadratic-svm", Svm::new().kernel(Kernel::Polynomial(2)));
        $check!("cubic-svm", Svm::new().kernel(Kernel::Polynomial(3)));
        $check!("tree", Tree::new());
        $check!("bagged-trees", BaggedTrees::new());
        $check!("boosted-trees", BoostedTrees::new());
    }};
}
use each_classifier;
