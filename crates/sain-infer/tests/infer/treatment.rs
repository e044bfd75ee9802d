use approx::assert_abs_diff_eq;
use rand::RngExt;
use sain_core::{Cohort, Column, Outcome, Table, record};
use sain_infer::{ByTreatment, Compared, TreatmentComparison};

use crate::fixtures::{labelled, probability, rng, unit};

fn compare(settings: ByTreatment, cohort: &Cohort, x: f64) -> TreatmentComparison {
    let query = Table::from_records(&[record! { "x" => x }]).unwrap();
    settings.fit(cohort).unwrap().compare(&query).unwrap().remove(0)
}

/// The first example of Newcombe (1998), table II, method 10: 56 of 70 against 48 of 80.
#[test]
fn a_difference_of_risks_has_newcombes_interval() {
    let arm = Column::nominal("arm", (0..150).map(|row| if row < 70 { "new" } else { "control" }));
    let classes = ["1".repeat(56), "0".repeat(14), "1".repeat(48), "0".repeat(32)].concat();
    let found = compare(ByTreatment::new("arm"), &labelled([unit("x", [0.5; 150]), arm], &classes), 0.5);
    assert_eq!((&*found.arms[0].value, found.arms[0].differences.len()), ("control", 0));
    let [difference] = &found.arms[1].differences[..] else { panic!("one class is compared") };
    let interval = difference.interval.unwrap();
    assert_eq!(difference.compared.to_string(), "probability of 1");
    assert_abs_diff_eq!(
        [difference.difference, interval.low, interval.high][..],
        [0.2, 0.0524, 0.3339][..],
        epsilon = 5e-5
    );
    assert_eq!(found.arms[1].likeness.as_ref().unwrap().patients, 70);
    assert!(found.caveat.contains("not a trial"));
}

#[test]
fn each_arm_takes_its_own_nearest_and_says_how_alike_they_are() {
    let arm = Column::nominal("arm", ["a", "b", "a", "b", "a", "b", ""]);
    let cohort = labelled([unit("x", [0.1, 0.2, 0.3, 0.4, 0.8, 0.9, 0.0]), arm], "0110001");
    let found = compare(ByTreatment::new("arm").reference("b").delta(0.35), &cohort, 0.0);
    let figures = |at: usize| {
        let (arm, likeness) = (&found.arms[at], found.arms[at].likeness.as_ref().unwrap());
        (&*arm.value, probability(&arm.prediction, "1"), likeness.nearest, likeness.mean_distance)
    };
    assert_eq!([figures(0), figures(1)], [("b", 1.0, 0.2, 0.2), ("a", 0.5, 0.1, 0.2)]);
}

/// The sicker are treated more often, and the treatment takes 2 off an outcome that rises with sickness.
#[test]
fn confounding_is_removed_the_intervals_cover_and_an_arm_with_nobody_near_abstains() {
    let rng = &mut rng(1);
    let x = Vec::from_iter((0..20_000).map(|_| rng.random::<f64>()));
    let treated = Vec::from_iter(x.iter().map(|&x| x > 0.2 && rng.random_bool(0.8 * x)));
    let outcome = |row: usize| {
        20.0 * x[row] - 2.0 * f64::from(treated[row]) + sain_stats::normal_quantile(rng.random())
    };
    let outcome = Outcome::Numbers((0..x.len()).map(outcome).collect());
    let table =
        Table::new([unit("x", x.clone()), Column::numeric("drug", treated.iter().map(|&it| f64::from(it)))]);
    let fitted = ByTreatment::new("drug").fit(&Cohort::new(&table.unwrap(), outcome).unwrap()).unwrap();
    let queries =
        Table::new([unit("x", [0.1].into_iter().chain((0..400).map(|at| 0.3 + f64::from(at) / 600.0)))]);
    let found = fitted.compare(&queries.unwrap()).unwrap();

    assert!(found[0].arms[0].prediction.number().is_some() && found[0].arms[1].differences.is_empty());
    assert!(found[0].arms[1].prediction.abstained().unwrap().contains("the nearest is at 0.1"));
    let differences = Vec::from_iter(found[1..].iter().map(|it| &it.arms[1].differences[0]));
    assert_abs_diff_eq!(differences.iter().map(|it| it.difference).sum::<f64>() / 400.0, -2.0, epsilon = 0.1);
    let held = differences.iter().filter(|it| it.interval.unwrap().contains(-2.0)).count();
    assert!((365..398).contains(&held), "{held} of 400");
}

#[test]
fn survival_is_compared_only_within_both_arms_follow_up() {
    let table =
        Table::new([unit("x", [0.5; 6]), Column::nominal("arm", ["a", "a", "a", "a", "b", "b"])]).unwrap();
    let (times, events) = (vec![1.0, 2.0, 9.0, 20.0, 4.0, 5.0], vec![true, true, true, false, false, false]);
    let cohort = Cohort::new(&table, Outcome::Survival { times, events }).unwrap();
    let found = compare(ByTreatment::new("arm").at([3.0, 10.0]), &cohort, 0.5);
    let differences =
        Vec::from_iter(found.arms[1].differences.iter().map(|it| (it.compared.clone(), it.difference)));
    let expected =
        [(Compared::Risk { time: 3.0, cause: None }, -0.5), (Compared::ExpectedTime { horizon: 5.0 }, 1.75)];
    assert_eq!(differences, expected);
    assert!(found.arms[1].differences.iter().all(|it| it.interval.unwrap().contains(0.0)));
}

#[test]
fn a_column_that_is_no_treatment_is_refused() {
    let columns = [
        unit("x", (0..30).map(|row| f64::from(row) / 31.0)),
        unit("one", [1.0; 30]),
        unit("two", [0.0, 1.0].repeat(15)),
    ];
    let cohort = labelled(columns, &"ab".repeat(15));
    let faults = [
        (ByTreatment::new("x"), "30 values"),
        (ByTreatment::new("one"), "1 values"),
        (ByTreatment::new("drug"), "no column"),
        (ByTreatment::new("two").reference("3"), "one of 0, 1"),
    ];
    for (settings, words) in faults {
        assert!(settings.fit(&cohort).unwrap_err().to_string().contains(words), "{words}");
    }
}
