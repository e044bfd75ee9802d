use approx::assert_abs_diff_eq;
use sain_core::{Flag, Learner, Model, Outcome, Target, record};
use sain_eval::conformance::Suite;
use sain_regress::{Form, InputDoubling, Placement, Rbf, Units};

use crate::{cohort, curved, error, simulated, table, values};

#[test]
fn every_learner_conforms() {
    let suite = Suite::new();
    suite.assert(&Rbf::new().centres(6).penalty(0.01).placement(Placement::KMeans).restarts(2));
    suite.assert(&InputDoubling::new().network(Rbf::new().centres(16)));
    suite.assert(&InputDoubling::paper());
    suite.assert(&InputDoubling::new().network(Rbf::paper().units(Units::Multiquadric)).form(Form::Earlier));
    suite.assert(&InputDoubling::over(Rbf::paper().centres(4).linear(true)).pairs(200));
}

#[test]
fn tuning_finds_a_curve_among_idle_inputs() {
    let ((x, y), (queries, truth)) = (simulated(120, 6, 1, 0.2, curved), simulated(300, 6, 2, 0.0, curved));
    let (cohort, queries) = (cohort(&x, &y), table(&queries));
    let line = error(&values(&Rbf::new().centres(0).fit(&cohort).unwrap(), &queries), &truth);
    let tuned = error(&values(&InputDoubling::new().fit(&cohort).unwrap(), &queries), &truth);
    assert!(tuned < line / 2.0, "{tuned} against {line}");
}

#[test]
fn pure_noise_gives_about_the_mean_even_with_more_columns_than_rows() {
    for columns in [5, 100] {
        let (queries, _) = simulated(200, columns, 0, 0.0, |_| 0.0);
        let found = [1, 2, 3, 4, 5, 6, 7, 8].map(|seed| {
            let (x, y) = simulated(40, columns, seed, 1.0, |_| 0.0);
            let model = InputDoubling::new().fit(&cohort(&x, &y)).unwrap();
            error(&values(&model, &table(&queries)), &[sain_stats::mean(&y, None); 200])
        });
        // The noise is 1, so this spread adds at most 3% to the error on a new patient.
        assert!(sain_stats::mean(&found, None) < 0.25, "{found:?}");
    }
}

#[test]
fn units_of_measure_change_nothing() {
    let (x, y) = simulated(25, 3, 5, 0.2, curved);
    let (moved, scaled) = (&x * 1e4 - 300.0, Vec::from_iter(y.iter().map(|y| 1e-8 * y)));
    let before = values(&InputDoubling::new().fit(&cohort(&x, &y)).unwrap(), &table(&x));
    let after = values(&InputDoubling::new().fit(&cohort(&moved, &scaled)).unwrap(), &table(&moved));
    assert_abs_diff_eq!(before[..], Vec::from_iter(after.iter().map(|y| 1e8 * y))[..], epsilon = 1e-6);
}

#[test]
fn restarts_narrow_the_spread_between_seeds() {
    let (x, y) = simulated(40, 3, 6, 0.2, curved);
    let gap = |restarts| {
        let learner = |seed| InputDoubling::new().network(Rbf::paper().restarts(restarts).seed(seed));
        let [a, b] = [1, 2].map(|seed| values(&learner(seed).fit(&cohort(&x, &y)).unwrap(), &table(&x)));
        error(&a, &b)
    };
    assert!(gap(25) < gap(1) / 2.0);
}

#[test]
fn many_rows_need_no_matrix_of_pairs() {
    let ((x, y), (queries, truth)) =
        (simulated(50_000, 2, 7, 0.2, curved), simulated(100, 2, 8, 0.0, curved));
    let model = InputDoubling::new().network(Rbf::paper().centres(30)).fit(&cohort(&x, &y)).unwrap();
    assert!(error(&values(&model, &table(&queries)), &truth) < 0.3);
}

#[test]
fn identical_rows_give_their_mean() {
    let x = ndarray::Array2::from_elem((30, 2), 4.0);
    let model = InputDoubling::new().fit(&cohort(&x, &Vec::from_iter((0..30).map(f64::from)))).unwrap();
    assert_abs_diff_eq!(values(&model, &table(&x))[0], 14.5, epsilon = 1e-9);
}

#[test]
fn a_query_outside_the_training_range_is_flagged() {
    let (x, y) = simulated(30, 2, 9, 0.2, curved);
    let answer = Rbf::paper()
        .fit(&cohort(&x, &y))
        .unwrap()
        .predict_one(&record! { "x0" => 0.5, "x1" => 1e300 })
        .unwrap();
    assert_eq!(answer.flags, [Flag::OutOfRange("x1".into())]);
    assert!(answer.number().unwrap().value.is_finite());
}

#[test]
fn bad_settings_and_outcomes_are_named() {
    let (x, y) = simulated(10, 2, 1, 0.2, curved);
    for (learner, named) in [
        (Rbf::new().width(0.0), "width"),
        (Rbf::new().penalty(f64::NAN), "penalty"),
        (Rbf::new().linear_penalty(-1.0), "linear term"),
        (Rbf::new().centres(0).linear(false), "centres"),
        (Rbf::new().centres(usize::MAX), "centres"),
        (Rbf::new().restarts(0), "restarts"),
        (Rbf::new().level(1.0), "level"),
    ] {
        assert!(learner.fit(&cohort(&x, &y)).unwrap_err().to_string().contains(named), "{named}");
    }
    assert!(
        InputDoubling::over(Rbf::paper())
            .pairs(0)
            .fit(&cohort(&x, &y))
            .unwrap_err()
            .to_string()
            .contains("pairs")
    );
    let huge = Vec::from_iter(y.iter().map(|y| y * 1e300));
    assert!(Rbf::new().fit(&cohort(&x, &huge)).unwrap_err().to_string().contains("overflows"));
}

#[test]
fn urine_calcium_is_predicted_as_well_as_by_ridge_regression() {
    // scikit-learn's RidgeCV on these folds: a mean of 0.7715 standard deviations.
    let urine = sain_io::read_table(concat!(env!("CARGO_MANIFEST_DIR"), "/../../data/urine.csv")).unwrap();
    let cohort = urine.cohort(&Target::numbers("calc")).unwrap();
    let fold_error = |fold: usize| {
        let (test, train): (Vec<usize>, Vec<usize>) = (0..cohort.len()).partition(|row| row % 5 == fold);
        let (model, test) = (InputDoubling::new().fit(&cohort.select(&train)).unwrap(), cohort.select(&test));
        let Outcome::Numbers(truth) = test.outcome() else { unreachable!() };
        error(&values(&model, test.table()), truth) / sain_stats::variance(truth, None).sqrt()
    };
    assert_abs_diff_eq!((0..5).map(fold_error).sum::<f64>() / 5.0, 0.7715, epsilon = 0.03);
}
