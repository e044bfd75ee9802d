use approx::{assert_abs_diff_eq, assert_relative_eq};
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};
use sain_core::{Cohort, Column, Field, Flag, Kind, Labels, Learner, Model, Outcome, Table, record};
use sain_eval::conformance::Suite;
use sain_neural::{BayesNet, Prior};
use sain_stats::ndarray::{Array1, Array2, array};
use sain_stats::{Cholesky, mean, variance};

use crate::{cleveland, held_out, scatter};

fn noise(row: usize) -> f64 {
    ChaCha8Rng::seed_from_u64(row as u64).sample(rand_distr::StandardNormal)
}

fn numbers(rows: std::ops::Range<usize>, outcome: impl Fn(usize) -> f64) -> Cohort {
    let input = |(column, name)| Column::numeric(name, rows.clone().map(|row| scatter(row, column)));
    let table = Table::new(["a", "b", "c"].into_iter().enumerate().map(input)).unwrap();
    Cohort::new(&table, Outcome::Numbers(rows.map(outcome).collect())).unwrap()
}

#[test]
fn it_conforms() {
    Suite::new().level(0.8).assert(&BayesNet::new().level(0.8).hidden([2]).chains(2).warm_up(40).draws(30));
}

#[test]
fn with_no_hidden_layer_and_known_noise_it_is_bayesian_linear_regression() {
    let outcome = |row| 10.0 + 3.0 * scatter(row, 0) - scatter(row, 1) + 1.5 * noise(row);
    let effects = [("a", 1.0, 0.5), ("b", 0.0, 2.0), ("c", -2.0, 1.0)];
    let prior =
        effects.iter().fold(Prior::vague(), |prior, &(name, mean, spread)| prior.effect(name, mean, spread));
    let model =
        BayesNet::new().hidden([]).noise(1.5).prior(prior).draws(2500).fit(&numbers(0..15, outcome)).unwrap();

    // The vague prior leaves the intercept all but free.
    let x =
        Array2::from_shape_fn((15, 4), |(row, column)| if column == 3 { 1.0 } else { scatter(row, column) });
    let (precisions, means) = (array![4.0, 0.25, 1.0, 0.0], array![1.0, 0.0, -2.0, 0.0]);
    let precision = Cholesky::new((x.t().dot(&x) / 2.25 + Array2::from_diag(&precisions)).view()).unwrap();
    let slopes = precision
        .solve((x.t().dot(&Array1::from_iter((0..15).map(outcome))) / 2.25 + precisions * means).view())
        .unwrap();
    let query = array![2.0, -1.0, 0.5, 1.0];
    let (centre, uncertainty) = (query.dot(&slopes), query.dot(&precision.solve(query.view()).unwrap()));

    let patient = record! { "a" => 2.0, "b" => -1.0, "c" => 0.5 };
    let posterior = model
        .posterior(&Table::from_records(std::slice::from_ref(&patient)).unwrap())
        .unwrap()
        .remove(0)
        .unwrap();
    assert_abs_diff_eq!(posterior.expected_value().unwrap().mean(), centre, epsilon = 0.05);
    assert_relative_eq!(
        variance(posterior.expected_value().unwrap().draws(), None),
        uncertainty,
        max_relative = 0.06
    );
    assert_relative_eq!(
        variance(posterior.value().unwrap().draws(), None),
        uncertainty + 2.25,
        max_relative = 0.06
    );
    let high = model.predict_one(&patient).unwrap().number().unwrap().interval.unwrap().high;
    assert_abs_diff_eq!(high, centre + 1.96 * (uncertainty + 2.25).sqrt(), epsilon = 0.15);
    assert!(posterior.probability("yes").is_err());
}

#[test]
fn it_finds_a_bend_ranks_its_inputs_and_covers_new_patients() {
    let outcome = |row| 3.0 * scatter(row, 0).powi(2) + 0.7 * scatter(row, 1) + 0.4 * noise(row);
    for hidden in [&[4][..], &[3, 2]] {
        let model = BayesNet::new().hidden(hidden.to_vec()).draws(300).fit(&numbers(0..64, outcome)).unwrap();
        assert_eq!(Vec::from_iter(model.relevance().iter().map(|(name, _)| *name)), ["a", "b", "c"]);
        let answers = model.predict(numbers(100..400, outcome).table()).unwrap();
        let answers = || answers.iter().map(|answer| answer.number().unwrap()).zip((100..).map(outcome));
        let squares: Vec<f64> = answers().map(|(answer, truth)| (answer.value - truth).powi(2)).collect();
        let covered = answers().filter(|(answer, truth)| answer.interval.unwrap().contains(*truth)).count();
        assert!(mean(&squares, None).sqrt() < 0.5 && (270..=298).contains(&covered), "{covered} of 300");
    }
}

#[test]
fn an_informed_effect_is_on_the_positive_class_in_the_users_units() {
    let smokes =
        Column::from_values(Field::new("smokes", Kind::Boolean), ["no", "yes", "yes", "no"]).unwrap();
    let table = Table::new([Column::numeric("age", [40.0, 50.0, 60.0, 70.0]), smokes]).unwrap();
    let learner =
        BayesNet::new().hidden([]).prior(Prior::new().effect("age", 0.05, 1e-6).effect("smokes", 0.7, 1e-6));
    for labels in [["yes", "no", "no", "yes"], ["no", "yes", "yes", "no"]] {
        let model = learner
            .fit(&Cohort::new(&table, Outcome::Classes(Labels::new(labels.map(Some)))).unwrap())
            .unwrap();
        let posterior = model.posterior(&table).unwrap();
        let log_odds = |row: usize| {
            sain_stats::logit(posterior[row].as_ref().unwrap().probability("yes").unwrap().draws()[900])
        };
        assert_abs_diff_eq!(log_odds(3) - log_odds(0), 1.5, epsilon = 1e-3);
        assert_abs_diff_eq!(log_odds(1) - log_odds(0), 1.2, epsilon = 1e-3);
    }
}

#[test]
fn chains_that_have_not_converged_flag_every_answer() {
    let cohort = cleveland();
    let model = BayesNet::new().warm_up(10).draws(8).fit(&cohort).unwrap();
    assert!(!model.diagnostics().has_converged() && model.notes()[0].contains("did not converge"));
    assert!(
        model
            .predict(cohort.table())
            .unwrap()
            .iter()
            .all(|answer| answer.flags.contains(&Flag::NotConverged))
    );
    let posterior = model.posterior(&cohort.table().select(&[0])).unwrap().remove(0).unwrap();
    assert_eq!(posterior.probability("yes").unwrap().flags(), [Flag::NotConverged]);
}

#[test]
fn on_cleveland_it_converges_and_matches_logistic_regression() {
    let (model, auc) = held_out(&BayesNet::new(), &cleveland(), 0);
    assert!(model.diagnostics().has_converged(), "{}", model.diagnostics());
    // scikit-learn's LogisticRegression on this fold.
    assert!(auc > 0.9382 - 0.02, "{auc}");
}

#[test]
fn bad_settings_are_named() {
    let effect = |name, spread| BayesNet::new().prior(Prior::new().effect(name, 0.1, spread));
    for (learner, named) in [
        (BayesNet::new().hidden([2, 2, 2]), "hidden layers"),
        (BayesNet::new().hidden([4000]), "limit"),
        (BayesNet::new().chains(1), "chains"),
        (BayesNet::new().draws(usize::MAX), "draws"),
        (BayesNet::new().level(0.0), "level"),
        (BayesNet::new().noise(1.0), "noise"),
        (BayesNet::new().prior(Prior::new().scale(f64::NAN)), "scale"),
        (effect("agee", 1.0), "agee"),
        (effect("age", 0.0), "spread"),
        (effect("thal", 1.0), "ordered"),
    ] {
        assert!(learner.fit(&cleveland()).unwrap_err().to_string().contains(named), "{named}");
    }
}
