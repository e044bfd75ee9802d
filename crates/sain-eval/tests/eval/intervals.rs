use approx::assert_abs_diff_eq;
use sain_core::{ClassEstimate, Cohort, Column, Labels, Outcome, Table};
use sain_eval::Measure::*;
use sain_eval::{Evaluator, Folds};
use sain_stats::sigmoid;

use crate::support::{Rule, classes, quick, rng, uniform, with_signal, yes_with};

#[test]
fn intervals_hold_the_population_value_about_as_often_as_they_say() {
    let (rule, mut rng) = (Rule::new(|x| yes_with(sigmoid(3.0 * x))), rng(1));
    let population = with_signal(100_000, 3.0, &mut rng);
    let truth = Evaluator::new().resamples(20).validate_saved(&rule, &population).unwrap().metrics;
    assert_abs_diff_eq!(truth[&CalibrationSlope].value, 1.0, epsilon = 0.02);
    let trials: Vec<_> = (0..200)
        .map(|_| quick().level(0.9).evaluate(&rule, &with_signal(200, 3.0, &mut rng)).unwrap().metrics)
        .collect();
    for measure in
        [Accuracy, Recall, F1, Auc, Brier, ObservedExpected, CalibrationIntercept, CalibrationSlope]
    {
        let held = trials
            .iter()
            .filter(|scores| scores[&measure].interval().contains(truth[&measure].value))
            .count();
        // 180 are expected, with a standard deviation of 4.2.
        assert!((167..=193).contains(&held), "{held} of 200 intervals hold {measure}");
    }
}

#[test]
fn repeats_and_copies_do_not_narrow_the_intervals() {
    let (rule, cohort) = (Rule::new(|x| yes_with(sigmoid(x))), with_signal(100, 2.0, &mut rng(2)));
    let width = |evaluator: Evaluator, cohort: &Cohort| {
        let score = evaluator.evaluate(&rule, cohort).unwrap().metrics[&Brier];
        score.high - score.low
    };
    let plain = width(Evaluator::new(), &cohort);
    let copied = cohort.select(&Vec::from_iter((0..500).map(|row| row % 100)));
    for other in
        [width(Evaluator::new().folds(Folds::new().repeats(5)), &cohort), width(Evaluator::new(), &copied)]
    {
        assert_abs_diff_eq!(other / plain, 1.0, epsilon = 0.15);
    }
}

#[test]
fn a_flawless_score_still_has_an_interval() {
    let table = uniform(20, 1, &mut rng(3));
    let cohort = classes(&table, table.columns()[0].numbers().unwrap().iter().map(|&x| x > 0.0));
    let scores = quick().evaluate(&Rule::new(|x| yes_with(sigmoid(x))), &cohort).unwrap().metrics;
    assert_abs_diff_eq!(scores[&Accuracy].low, 20.0 / (20.0 + 1.959964f64.powi(2)), epsilon = 1e-6);
    assert!(scores[&Auc].value == 1.0 && scores[&Auc].low < 0.8 && !scores.contains_key(&CalibrationSlope));
}

#[test]
fn each_share_has_its_own_count() {
    let risks = (0..2000).map(|row| if row < 14 { 0.9 } else { 0.1 } + f64::from(row * 7 % 2000) * 1e-6);
    let cohort =
        classes(&Table::new([Column::numeric("risk", risks)]).unwrap(), (0..2000).map(|row| row < 21));
    let scores = quick().evaluate(&Rule::new(yes_with), &cohort).unwrap().metrics;
    // Wilson's intervals for 1,979 of 1,979, 14 of 21 and 14 of 14.
    for (measure, ends) in
        [(Specificity, [0.998063, 1.0]), (Recall, [0.453735, 0.828052]), (Precision, [0.784689, 1.0])]
    {
        assert_abs_diff_eq!([scores[&measure].low, scores[&measure].high][..], ends, epsilon = 1e-6);
    }
    assert!(
        scores
            .iter()
            .all(|(measure, it)| measure.bounds().contains(&it.low) && measure.bounds().contains(&it.high))
    );
}

#[test]
fn a_share_counts_patients_whose_visits_agree_once() {
    let (rule, cohort) = (Rule::new(|x| yes_with(sigmoid(x))), with_signal(50, 2.0, &mut rng(4)));
    let patients = Vec::from_iter((0..200).map(|row| row % 50));
    let visits = cohort.select(&patients).with_groups(patients).unwrap();
    let [once, often] = [cohort, visits].map(|cohort| quick().level(0.8).evaluate(&rule, &cohort).unwrap());
    assert_eq!((often.records, often.patients, often.metrics[&Recall].interval().level), (200, 50, 0.8));
    assert_abs_diff_eq!(once.metrics[&Recall].low, often.metrics[&Recall].low, epsilon = 1e-9);
}

#[test]
fn a_mean_over_rare_classes_lies_inside_its_interval() {
    // Three common classes are always found, and thirty that have one record each never are.
    let class = |row: usize| if row < 300 { row % 3 } else { row };
    let table =
        Table::new([Column::numeric("x", (0..330).map(|row| (class(row) % 3) as f64 + row as f64 * 1e-4))])
            .unwrap();
    let labels =
        Labels::new((0..330).map(|row| Some(class(if row % 10 == 0 { row + 1 } else { row }).to_string())));
    let rule = Rule::new(|x| {
        ClassEstimate::new(
            ["0", "1", "2"].map(String::from),
            (0..3).map(|it| f64::from(it == x as i32)).collect(),
        )
        .into()
    });
    let cohort = Cohort::new(&table, Outcome::Classes(labels)).unwrap();
    let score = quick().validate_saved(&rule, &cohort).unwrap().metrics[&BalancedAccuracy];
    assert_abs_diff_eq!(score.value, 3.0 * 0.9 / 30.0, epsilon = 1e-9);
    assert!(score.low < score.value && score.value < score.high && score.high < 0.1, "{score}");
}
