use approx::assert_abs_diff_eq;
use rand::RngExt;
use sain_core::{Cohort, Column, Field, Kind, Learner, Table};
use sain_eval::Measure::*;
use sain_eval::{Contenders, Evaluation};

use crate::support::{Line, Rule, classes, quick, rng, uniform, with_signal, yes_with};

fn rows(cohort: &Cohort, rows: std::ops::Range<usize>) -> Cohort {
    cohort.select(&Vec::from_iter(rows))
}

fn tested(training: &Cohort, outside: &Cohort) -> sain_core::Result<Evaluation> {
    quick().outside(outside).evaluate(&Line(1.0), training)
}

fn with_column(cohort: &Cohort, column: Column) -> Cohort {
    let table =
        cohort.table().with_columns(cohort.table().columns().iter().cloned().chain([column])).unwrap();
    Cohort::new(&table, cohort.outcome().clone()).unwrap()
}

#[test]
fn copies_of_training_rows_are_left_out_and_counted() {
    let cohort = with_signal(100, 2.0, &mut rng(1));
    let training = rows(&cohort, 0..60);
    let (overlapping, fresh) = (
        tested(&training, &rows(&cohort, 45..100)).unwrap(),
        tested(&training, &rows(&cohort, 60..100)).unwrap(),
    );
    assert_eq!(
        (overlapping.records, overlapping.outside.unwrap().left_out, overlapping.cases[0].row),
        (40, 15, 15)
    );
    assert!(
        overlapping.metrics == fresh.metrics
            && overlapping.notes[0].starts_with("15 of 55")
            && fresh.notes.is_empty()
    );
    let model = Line(1.0).fit(&training).unwrap();
    assert!(quick().validate(&model, &training, &training).unwrap_err().to_string().contains("all 60"));
}

#[test]
fn later_visits_of_training_patients_are_left_out() {
    let names = Column::nominal("patient_id", (0..120).map(|row| format!("P{}", row / 3)));
    let cohort = with_column(&with_signal(120, 2.0, &mut rng(2)), names);
    let evaluation = tested(&rows(&cohort, 0..61), &rows(&cohort, 61..120)).unwrap();
    assert_eq!((evaluation.records, evaluation.patients, evaluation.outside.unwrap().left_out), (57, 19, 2));
}

#[test]
fn in_a_coarse_table_chance_matches_stay_and_a_copied_part_does_not() {
    let mut rng = rng(3);
    let flag = |at| Column::numeric(format!("x{at}"), (0..500).map(|_| f64::from(rng.random_bool(0.4))));
    let table = Table::new((0..8).map(flag)).unwrap();
    let cohort = classes(&table, (0..500).map(|_| rng.random_bool(0.5)));
    let training = rows(&cohort, 0..300);
    assert_eq!(tested(&training, &rows(&cohort, 300..500)).unwrap().records, 200);
    assert!(tested(&training, &rows(&cohort, 100..200)).is_err());
    let tiny = classes(&table.retain(|column| column.name() == "x0"), (0..500).map(|row| row % 2 == 0));
    assert!(tested(&rows(&tiny, 0..6), &rows(&tiny, 0..6)).is_err());
}

#[test]
fn a_split_by_date_or_site_is_a_test_on_the_later_or_named_records() {
    let cohort = with_signal(90, 2.0, &mut rng(4));
    let dates =
        Column::from_values(Field::new("seen", Kind::Date), (0..90).map(|row| 18_262 + 30 * (row / 2)))
            .unwrap();
    let sites = Column::nominal("site", (0..90).map(|row| ["a", "b", "c"][row / 30]));
    let expected = tested(&rows(&cohort, 0..60), &rows(&cohort, 60..90)).unwrap();
    for (column, value) in [(dates, "2022-06-01"), (sites, "c")] {
        let (name, whole) = (column.name().to_owned(), with_column(&cohort, column));
        let evaluation = quick().split_at(&name, value).evaluate(&Line(1.0), &whole).unwrap();
        assert!(evaluation.metrics == expected.metrics && evaluation.cases == rows_from(60, &expected));
        assert!(evaluation.summary().contains(&format!("{name} {value}")));
        assert!(quick().split_at(&name, "2031-01-01").evaluate(&Line(1.0), &whole).is_err());
        // Each patient of the first ten test rows was also seen before.
        let returning =
            whole.with_groups((0..90).map(|row| if row < 70 { row % 60 } else { row }).collect()).unwrap();
        assert_eq!(quick().split_at(&name, value).evaluate(&Line(1.0), &returning).unwrap().records, 20);
    }
}

fn rows_from(first: usize, evaluation: &Evaluation) -> Vec<sain_eval::Case> {
    let mut cases = evaluation.cases.clone();
    cases.iter_mut().for_each(|case| case.row += first);
    cases
}

#[test]
fn the_cohorts_stand_side_by_side() {
    let cohort = |ages: [f64; 10], ill: usize, seed| {
        let cohort = classes(&uniform(10, 4, &mut rng(seed)), (0..10).map(|row| row < ill));
        with_column(&cohort, Column::numeric("age", ages))
    };
    let training = cohort([40.0, 60.0].repeat(5).try_into().unwrap(), 5, 5);
    let outside = cohort([f64::NAN, 50.0, 50.0, 50.0, 50.0, 60.0, 70.0, 70.0, 70.0, 70.0], 3, 6);
    let shifts = tested(&training, &outside).unwrap().outside.unwrap().columns;
    let (ill, age) = (&shifts[1], shifts.last().unwrap());
    assert_eq!((ill.category.as_deref(), age.tested_missing), (Some("yes"), 0.1));
    let figures = [ill.training, ill.tested, age.standardised_difference].map(Option::unwrap);
    assert_abs_diff_eq!(
        figures[..],
        [0.5, 0.3, 10.0 / ((1000.0 / 9.0 + 100.0) / 2f64).sqrt()],
        epsilon = 1e-12
    );
}

#[test]
fn a_saved_model_and_a_comparison_score_as_a_fresh_fit_does() {
    let (training, outside) = (with_signal(60, 2.0, &mut rng(7)), with_signal(50, 2.0, &mut rng(8)));
    let fresh = tested(&training, &outside).unwrap();
    let saved = quick().validate_saved(&Line(1.0).fit(&training).unwrap(), &outside).unwrap();
    assert_eq!(saved.metrics[&Auc], fresh.metrics[&Auc]);
    let contenders =
        Contenders::new().with("line", Line(1.0)).with_unsaved("rule", Rule::new(|_| yes_with(0.5)));
    let comparison = quick().outside(&outside).subgroups(["x1"]).compare(&contenders, &training).unwrap();
    let [line, rule] = &comparison.methods[..] else { panic!("two methods ran") };
    assert_eq!((&line.evaluation.metrics, rule.cost.model_bytes), (&fresh.metrics, 0));
    let gap = 0.25 - line.evaluation.subgroups[2].metrics[&Brier].value;
    assert_abs_diff_eq!(rule.subgroup_differences[2][&Brier].value, gap, epsilon = 1e-12);
}

#[test]
fn classes_are_matched_whatever_their_case() {
    let named = |names: [&str; 2], seed| {
        let table = uniform(40, 4, &mut rng(seed));
        let labels = table.columns()[0]
            .numbers()
            .unwrap()
            .iter()
            .map(|&x| names[usize::from(x > 0.0)])
            .collect::<Vec<_>>();
        table
            .with_columns(table.columns().iter().cloned().chain([Column::nominal("status", labels)]))
            .unwrap()
            .labelled("status")
            .unwrap()
    };
    let training = named(["Alive", "Dead"], 9);
    let evaluation = quick()
        .positive("DEAD")
        .outside(&named(["alive", "dead"], 10))
        .evaluate(&Line(1.0), &training)
        .unwrap();
    assert!(evaluation.classes == ["alive", "dead"] && evaluation.metrics[&Auc].value > 0.95);
    assert!(
        tested(&training, &named(["0", "1"], 10))
            .unwrap_err()
            .to_string()
            .contains("spell the outcome alike")
    );
}
