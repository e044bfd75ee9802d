//! Values from scikit-learn 1.9 and scikit-survival on the heart failure records, standardised with n − 1.

use sain_baselines::{BoostedTrees, Cox, Kernel, Ridge, Svm, Tree};
use sain_core::{Cohort, Labels, Learner, Model, Outcome, Table, Target};

use crate::{assert_close, chances, committed};

fn table() -> Table {
    sain_io::read_table(committed("heart-failure.csv")).unwrap()
}

fn deaths() -> Cohort {
    table().ignore(["time"]).unwrap().labelled("DEATH_EVENT").unwrap()
}

fn times() -> Cohort {
    table().ignore(["DEATH_EVENT"]).unwrap().labelled("time").unwrap()
}

fn first(rows: usize) -> Table {
    table().select(&Vec::from_iter(0..rows))
}

fn values(model: &impl Model, rows: usize) -> Vec<f64> {
    model.predict(&first(rows)).unwrap().iter().map(|answer| answer.number().unwrap().value).collect()
}

#[test]
fn cox_slopes_and_curves() {
    let model = Cox::new().fit(&table().cohort(&Target::survival("time", "DEATH_EVENT")).unwrap()).unwrap();
    assert_close(&model.line().slopes[..2], &[0.544244436, 0.224735207], 1e-6);
    let answers = model.predict(&first(2)).unwrap();
    // The slopes are those of `ties="efron"`, and the baseline is Efron's sum written out in NumPy.
    let expected = [[0.849580311, 0.241080097, 0.040905308], [0.951661127, 0.648953433, 0.378497476]];
    for (answer, expected) in answers.iter().zip(expected) {
        assert_close(
            &[10.0, 100.0, 285.0].map(|time| answer.survival().unwrap().beyond(time)),
            &expected,
            1e-6,
        );
    }
}

#[test]
fn ridge_chooses_the_penalty_of_ridge_cv() {
    let model = Ridge::new().fit(&times()).unwrap();
    assert_eq!(model.penalty(), 100.0);
    assert_close(&values(&model, 2), &[96.301366605, 129.252361686], 1e-7);
}

#[test]
fn svm_log_odds_are_a_line_in_the_decisions_of_libsvm() {
    let rbf = [1.106220744, 0.999999994, 0.948061437, 0.405875933];
    let quadratic = [1.53761298, 1.000000437, 0.385021924, 0.825400767];
    for (kernel, decisions) in [(Kernel::Rbf, rbf), (Kernel::Polynomial(2), quadratic)] {
        let chances = chances(&Svm::new().kernel(kernel).gamma(0.1), &deaths(), &first(4), "1");
        let odds = Vec::from_iter(chances.into_iter().map(sain_stats::logit));
        let slope = (odds[0] - odds[3]) / (decisions[0] - decisions[3]);
        let recovered = Vec::from_iter(odds.iter().map(|own| decisions[0] + (own - odds[0]) / slope));
        assert!(slope > 0.5);
        assert_close(&recovered, &decisions, 3e-3);
    }
}

#[test]
fn trees_find_the_same_leaves() {
    let shares = chances(&Tree::new().max_depth(3), &deaths(), &first(6), "1");
    assert_close(&shares, &[1.0, 0.101796407, 0.559322034, 1.0, 1.0, 0.551724138], 1e-9);
    let means = values(&Tree::new().max_depth(3).fit(&times()).unwrap(), 4);
    assert_close(&means, &[134.647058824, 154.961038961, 55.428571429, 33.9], 1e-8);
}

#[test]
fn boosting_takes_the_same_steps() {
    let boosted = BoostedTrees::new().rounds(5);
    let expected = [0.490406754, 0.236818058, 0.439479536, 0.321685017];
    assert_close(&chances(&boosted, &deaths(), &first(4), "1"), &expected, 1e-6);

    let Outcome::Numbers(days) = times().outcome().clone() else { panic!("the outcome is not a number") };
    let bands = Labels::new(days.iter().map(|days| Some((days / 100.0).floor().to_string())));
    let model = boosted.fit(&Cohort::new(times().table(), Outcome::Classes(bands)).unwrap()).unwrap();
    let answers = model.predict(&first(1)).unwrap();
    assert_close(&answers[0].class().unwrap().probabilities, &[0.541530974, 0.268937922, 0.189531105], 1e-6);
}
