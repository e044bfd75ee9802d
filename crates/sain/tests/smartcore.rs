//! The baselines beside smartcore's estimators, which see the same matrix through the adapter.

use sain::baselines::{BaggedTrees, Knn, Logistic, NaiveBayes, Ridge, Tree};
use sain::eval::{Contenders, Measure, compare};
use sain::smartcore::Adapter;
use sain::{Cohort, Learner, Model, Prediction, Target};
use smartcore::ensemble::random_forest_classifier::RandomForestClassifier;
use smartcore::linalg::basic::arrays::Array;
use smartcore::linear::logistic_regression::{LogisticRegression, LogisticRegressionParameters};
use smartcore::linear::ridge_regression::{RidgeRegression, RidgeRegressionParameters};
use smartcore::naive_bayes::gaussian::GaussianNB;
use smartcore::neighbors::knn_classifier::{KNNClassifier, KNNClassifierParameters};
use smartcore::tree::decision_tree_regressor::{DecisionTreeRegressor, DecisionTreeRegressorParameters};

fn cohort(target: Target, ignored: &str) -> Cohort {
    let table = sain::io::read_table(concat!(env!("CARGO_MANIFEST_DIR"), "/../../data/heart-failure.csv"));
    table.unwrap().ignore([ignored]).unwrap().cohort(&target).unwrap()
}

fn deaths() -> Cohort {
    cohort(Target::classes("DEATH_EVENT"), "time")
}

/// The answers for every third record, from a fit on the others.
fn held_out(learner: impl Learner, cohort: &Cohort) -> Vec<Prediction> {
    let (test, train): (Vec<usize>, Vec<usize>) = (0..cohort.len()).partition(|row| row % 3 == 0);
    learner.fit(&cohort.select(&train)).unwrap().predict(&cohort.table().select(&test)).unwrap()
}

fn greatest_gap(ours: impl Learner, theirs: impl Learner, cohort: &Cohort) -> f64 {
    let figure =
        |it: &Prediction| it.number().map_or_else(|| it.class().unwrap().probability("1"), |it| it.value);
    let (ours, theirs) = (held_out(ours, cohort), held_out(theirs, cohort));
    ours.iter().zip(&theirs).map(|(a, b)| (figure(a) - figure(b)).abs()).fold(0.0, f64::max)
}

/// Of 100 held-out records, those that get the same class.
fn agreements(ours: impl Learner, theirs: impl Learner) -> usize {
    let (ours, theirs) = (held_out(ours, &deaths()), held_out(theirs, &deaths()));
    ours.iter().zip(&theirs).filter(|(a, b)| a.class().unwrap().label() == b.class().unwrap().label()).count()
}

#[test]
fn logistic_regression_has_the_same_slopes() {
    let theirs = Adapter::classifier(|x, y| {
        LogisticRegression::fit(x, y, LogisticRegressionParameters::default().with_alpha(1.0))
    });
    let (ours, theirs) = (Logistic::new().fit(&deaths()).unwrap(), theirs.fit(&deaths()).unwrap());
    for (column, slope) in ours.lines()[0].slopes.iter().enumerate() {
        assert!((slope - theirs.model().coefficients().get((0, column))).abs() < 1e-4, "{column}");
    }
}

#[test]
fn ridge_regression_trees_and_neighbours_give_the_same_answers() {
    let times = cohort(Target::numbers("time"), "DEATH_EVENT");
    // Their own standardising divides the variance by n, where ours divides by n − 1. There are 199 rows.
    let ridge = Adapter::regressor(|x, y| {
        RidgeRegression::fit(x, y, RidgeRegressionParameters::default().with_alpha(199.0))
    });
    assert!(greatest_gap(Ridge::new().penalty(198.0), ridge, &times) < 1e-8);

    let leaves = DecisionTreeRegressorParameters::default().with_min_samples_leaf(20);
    let tree = Adapter::regressor(move |x, y| DecisionTreeRegressor::fit(x, y, leaves.clone()));
    assert!(greatest_gap(Tree::new().min_leaf(20), tree, &times) < 1e-8);

    let knn =
        Adapter::classifier(|x, y| KNNClassifier::fit(x, y, KNNClassifierParameters::default().with_k(10)));
    assert!(greatest_gap(Knn::new(), knn.probabilities(KNNClassifier::predict_proba), &deaths()) < 1e-12);
}

#[test]
fn naive_bayes_and_the_forest_give_the_same_classes() {
    let bayes = Adapter::classifier(|x, y| GaussianNB::fit(x, y, Default::default()));
    assert_eq!(agreements(NaiveBayes::new().smoothing(0.0), bayes), 100);
    // The two forests draw different samples.
    let forest = Adapter::classifier(|x, y| RandomForestClassifier::fit(x, y, Default::default()));
    assert!(agreements(BaggedTrees::new(), forest) >= 90);
}

#[test]
fn an_estimator_enters_a_comparison_on_a_table_with_gaps_and_refuses_weights() {
    let table = sain::io::read_table(concat!(env!("CARGO_MANIFEST_DIR"), "/../../data/cleveland.csv"));
    let cohort = table.unwrap().categorical(["thal"]).unwrap().labelled("disease").unwrap();
    let theirs =
        Adapter::classifier(|x, y| KNNClassifier::fit(x, y, KNNClassifierParameters::default().with_k(10)));
    let theirs = theirs.probabilities(KNNClassifier::predict_proba);
    let comparison =
        compare(&Contenders::new().with("ours", Knn::new()).with_unsaved("theirs", &theirs), &cohort)
            .unwrap();
    let [ours, other] = [0, 1].map(|at| comparison.methods[at].evaluation.score(Measure::Auc).unwrap().value);
    assert!(ours > 0.85 && (ours - other).abs() < 0.005, "{ours} and {other}");
    assert!(theirs.fit(&cohort.clone().with_weights(vec![2.0; cohort.len()]).unwrap()).is_err());
}
