//! Every measure against scikit-learn 1.9, scikit-survival 0.28, lifelines 0.30 and statsmodels 0.15,
//! on tied and weighted data that a formula gives.

use approx::assert_abs_diff_eq;
use sain_core::{
    ClassEstimate, Cohort, Column, CurvePoint, Incidence, Labels, NumberEstimate, Outcome, Prediction,
    SurvivalEstimate, SurvivalStep, Table,
};
use sain_eval::Measure::*;
use sain_eval::{Evaluation, Evaluator, Measure};

use crate::support::{Rule, classes, yes_with};

const ROWS: std::ops::Range<usize> = 0..120;

fn scatter(row: usize, step: usize) -> f64 {
    ((row + 1) * (row + step) * step % 101) as f64 / 101.0
}

fn signal(row: usize) -> f64 {
    (scatter(row, 3) * 20.0).round() / 20.0 * 0.9 + 0.05
}

fn table() -> Table {
    Table::new([Column::numeric("signal", ROWS.map(signal))]).unwrap()
}

fn weighted(cohort: Cohort) -> Cohort {
    cohort.with_weights(ROWS.map(|row| (1 + row % 3) as f64).collect()).unwrap()
}

#[track_caller]
fn check(
    evaluator: Evaluator,
    rule: fn(f64) -> Prediction,
    cohort: &Cohort,
    expected: &[(Measure, f64)],
) -> Evaluation {
    let evaluation = evaluator.validate_saved(&Rule::new(rule), cohort).unwrap();
    for &(measure, value) in expected {
        let score = evaluation.metrics[&measure];
        assert!((score.value - value).abs() < 1e-8, "{measure} is {}, not {value}", score.value);
        assert!(score.low < value && value < score.high, "{measure} has no interval");
    }
    evaluation
}

#[test]
fn two_classes() {
    let cohort = weighted(classes(&table(), ROWS.map(|row| scatter(row, 7) < signal(row) * 0.7)));
    let expected = [
        (Accuracy, 0.604166667),
        (BalancedAccuracy, 0.633983263),
        (Precision, 0.385245902),
        (Recall, 0.701492537),
        (Specificity, 0.566473988),
        (F1, 0.497354497),
        (Auc, 0.615520663),
        (Brier, 0.2820925),
        (LogLoss, 0.818988476),
        (CalibrationSlope, 0.236608872),
        (CalibrationIntercept, -1.351914106),
        (ObservedExpected, 0.535058297),
    ];
    let Evaluation { curves, metrics, .. } = check(Evaluator::new(), yes_with, &cohort, &expected);
    assert_eq!(curves.confusion, [[98.0, 75.0], [20.0, 47.0]]);

    let share = 67.0 / 240.0;
    let trivial = [Accuracy, Auc, Brier].map(|measure| metrics[&measure].trivial.unwrap());
    assert_abs_diff_eq!(trivial[..], [1.0 - share, 0.5, share * (1.0 - share)], epsilon = 1e-12);

    let trapezoids = curves.roc.windows(2).map(|pair| {
        (pair[1].specificity.value - pair[0].specificity.value)
            * (pair[0].sensitivity.value + pair[1].sensitivity.value)
    });
    assert_abs_diff_eq!(trapezoids.sum::<f64>() / 2.0, 0.615520663, epsilon = 1e-8);

    let point = curves.decision[50];
    let benefits = [(47.0 - 75.0 * 0.51 / 0.49) / 240.0, share - (1.0 - share) * 0.51 / 0.49];
    assert_abs_diff_eq!([point.net_benefit.value, point.treat_all][..], benefits, epsilon = 1e-12);

    check(Evaluator::new().positive("no"), yes_with, &cohort, &[(Recall, 0.566473988), (Auc, 0.615520663)]);
}

#[test]
fn a_threshold_decides_who_is_called_positive() {
    let cohort = weighted(classes(&table(), ROWS.map(|row| scatter(row, 7) < signal(row) * 0.7)));
    let expected =
        [(Recall, 0.865671642), (Precision, 0.300518135), (Specificity, 0.219653179), (Npv, 0.808510638)];
    let evaluation = check(Evaluator::new().threshold(0.3), yes_with, &cohort, &expected);
    assert_eq!(evaluation.curves.confusion, [[38.0, 135.0], [9.0, 58.0]]);
}

#[test]
fn ici_is_the_mean_gap_from_lowess() {
    let cohort = classes(&table(), ROWS.map(|row| scatter(row, 7) < signal(row) * 0.7));
    check(Evaluator::new(), yes_with, &cohort, &[(Ici, 0.235254842)]);

    // Past 100 different probabilities, close ones share a line.
    let risk = |row: usize| 0.02 + 0.96 * ((row * 37 % 120) as f64 / 119.0).powi(2);
    let table = Table::new([Column::numeric("risk", ROWS.map(risk))]).unwrap();
    let cohort = classes(&table, ROWS.map(|row| scatter(row, 7) < risk(row).sqrt()));
    let found = check(Evaluator::new(), yes_with, &cohort, &[]).metrics[&Ici].value;
    assert_abs_diff_eq!(found, 0.090179859, epsilon = 1e-4);
}

#[test]
fn three_classes() {
    let class =
        |row| usize::from(scatter(row, 7) > signal(row)) + usize::from(scatter(row, 11) > signal(row) * 0.8);
    let labels = Labels::new(ROWS.map(|row| Some(["a", "b", "c"][class(row)])));
    let cohort = weighted(Cohort::new(&table(), Outcome::Classes(labels)).unwrap());
    // The model lists its classes in another order than the cohort.
    let rule = |s: f64| {
        let probabilities = vec![(1.0 - s) * (1.0 - s), s * s, 2.0 * s * (1.0 - s)];
        ClassEstimate::new(["c", "a", "b"].map(String::from), probabilities).into()
    };
    let expected = [
        (Accuracy, 0.475),
        (BalancedAccuracy, 0.503877417),
        (Precision, 0.493905146),
        (F1, 0.482231727),
        (Auc, 0.670801911),
        (Brier, 0.624067747),
        (LogLoss, 1.064279275),
    ];
    assert_eq!(check(Evaluator::new(), rule, &cohort, &expected).positive, None);
}

#[test]
fn numbers() {
    let outcome = Outcome::Numbers(ROWS.map(|row| signal(row) + scatter(row, 7) - 0.4).collect());
    let cohort = weighted(Cohort::new(&table(), outcome).unwrap());
    let rule = |value| NumberEstimate { value, interval: None }.into();
    let expected = [
        (Mae, 0.294092409),
        (Rmse, 0.342582365),
        (R2, 0.365125670),
        (CalibrationIntercept, 0.152310231),
        (CalibrationSlope, 1.26867779),
    ];
    let evaluation = check(Evaluator::new(), rule, &cohort, &expected);
    assert_abs_diff_eq!(evaluation.metrics[&R2].trivial.unwrap(), 0.0, epsilon = 1e-12);
}

fn decaying(hazard: f64) -> Prediction {
    let step = |time: f64| SurvivalStep {
        time,
        probability: (-hazard * time / 20.0).exp(),
        band: None,
        at_risk: 1.0,
    };
    SurvivalEstimate::new((1..=50).map(f64::from).map(step).collect(), 50.0).into()
}

/// Censoring comes `delay` after the whole times at which events happen.
fn followed(delay: f64) -> Cohort {
    let events: Vec<bool> = ROWS.map(|row| row % 3 != 0).collect();
    let whole =
        |row| if row == 1 { 1.0 } else { (30.0 * scatter(row, 7) + 20.0 * (1.0 - signal(row))).round() };
    let times = ROWS.map(|row| whole(row) + if events[row] { 0.0 } else { delay }).collect();
    Cohort::new(&table(), Outcome::Survival { times, events }).unwrap()
}

#[test]
fn survival() {
    let expected =
        [(HarrellC, 0.612558948), (UnoC, 0.588656146), (Brier, 0.226147726), (IntegratedBrier, 0.137156003)];
    let evaluation = check(Evaluator::new().horizon(30.0), decaying, &followed(0.5), &expected);
    assert_abs_diff_eq!(evaluation.curves.brier_by_time[9].value, 0.129504259, epsilon = 1e-8);
    // A censoring at an event's time counts as just after it.
    check(Evaluator::new().horizon(30.0), decaying, &followed(0.0), &expected[..2]);
}

#[test]
fn survival_at_the_horizon() {
    let expected = [
        (Auc, 0.69385561),
        (ObservedExpected, 0.996310912),
        (CalibrationIntercept, 0.059047937),
        (CalibrationSlope, 0.732238080),
        (Recall, 0.669185783),
    ];
    let evaluation =
        check(Evaluator::new().horizon(30.0).threshold(0.5), decaying, &followed(0.5), &expected);
    assert_abs_diff_eq!(net_benefit(&evaluation, 0.3), 0.294449622, epsilon = 1e-8);
    assert_abs_diff_eq!(net_benefit(&evaluation, 0.6), 0.099971555, epsilon = 1e-8);
}

fn net_benefit(evaluation: &Evaluation, threshold: f64) -> f64 {
    evaluation.curves.decision.iter().find(|point| point.threshold == threshold).unwrap().net_benefit.value
}

#[test]
fn competing_causes() {
    let rule = |signal: f64| {
        let mut curve = decaying(signal).survival().unwrap().clone();
        for (cause, share) in [("2", 1.0 - signal), ("1", signal)] {
            let point = |step: &SurvivalStep| CurvePoint {
                probability: share * (1.0 - step.probability),
                band: None,
            };
            curve
                .incidence
                .push(Incidence { cause: cause.into(), points: curve.steps.iter().map(point).collect() });
        }
        curve.into()
    };
    let cause =
        |row: usize| (!row.is_multiple_of(3)).then(|| if scatter(row, 11) < signal(row) { "1" } else { "2" });
    let cohort = followed(0.5).with_causes(Labels::new(ROWS.map(cause))).unwrap();
    let evaluation = check(Evaluator::new().horizon(30.0), rule, &cohort, &[(Brier, 0.226147726)]);
    let measures = [ObservedExpected, Auc, Brier, CalibrationIntercept, CalibrationSlope];
    let expected = [
        ([0.878595743, 0.809462676, 0.142640206, -0.162133312, 0.960916236], 0.742272180, 0.157711825),
        ([1.169856917, 0.563860976, 0.178436682, 0.230422480, 0.716963389], 0.546931408, 0.090840371),
    ];
    assert_eq!(evaluation.causes.len(), 2);
    for (of_cause, (values, concordance, benefit)) in evaluation.causes.iter().zip(expected) {
        assert_abs_diff_eq!(measures.map(|it| of_cause.metrics[&it].value)[..], values, epsilon = 1e-7);
        assert_abs_diff_eq!(of_cause.metrics[&HarrellC].value, concordance, epsilon = 1e-8);
        assert_abs_diff_eq!(net_benefit(of_cause, 0.15), benefit, epsilon = 1e-8);
    }
    let table = evaluation.predictions().unwrap();
    let cell = |name: &str| table.column(name).unwrap().get(4).as_number().unwrap();
    assert_abs_diff_eq!(cell("incidence_1"), signal(4) * cell("risk"), epsilon = 1e-12);
    assert!(Evaluator::new().validate_saved(&Rule::new(decaying), &cohort).is_err());
    assert!(Evaluator::new().evaluate(&Rule::new(decaying), &cohort).is_err());
}

#[test]
fn what_happens_after_the_horizon_changes_no_score() {
    let Outcome::Survival { mut times, mut events } = followed(0.5).outcome().clone() else { unreachable!() };
    for row in ROWS {
        if times[row] > 20.0 {
            (times[row], events[row]) = (21.0 + (row % 7) as f64, !events[row]);
        }
    }
    let changed = Cohort::new(&table(), Outcome::Survival { times, events }).unwrap();
    let [before, after] = [followed(0.5), changed]
        .map(|cohort| check(Evaluator::new().horizon(20.0), decaying, &cohort, &[]).metrics);
    assert!(before.len() >= 9 && before.keys().eq(after.keys()));
    for (measure, score) in before {
        assert_abs_diff_eq!(score.value, after[&measure].value, epsilon = 1e-9);
    }
}

#[test]
fn censoring_weights_rebuild_the_kaplan_meier_risk_where_times_are_tied() {
    let evaluation = check(Evaluator::new().horizon(30.0), decaying, &followed(0.0), &[]);
    let Outcome::Survival { times, events } = followed(0.0).outcome().clone() else { unreachable!() };
    let risk = sain_stats::kaplan_meier(&times, &events, None, 30.0, 0.95).unwrap().risk_within(30.0);
    assert_abs_diff_eq!(evaluation.metrics[&Brier].trivial.unwrap(), risk * (1.0 - risk), epsilon = 1e-12);
    assert_abs_diff_eq!(evaluation.curves.decision[49].treat_all, 2.0 * risk - 1.0, epsilon = 1e-12);
}
