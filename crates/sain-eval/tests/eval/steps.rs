use approx::assert_abs_diff_eq;
use sain_core::{Cohort, Column, Field, Kind, Learner, Model, Outcome, Table};
use sain_eval::conformance::{Check, Suite};
use sain_eval::{
    ClassWeights, Conformal, Evaluator, Folds, GeneticSelection, Measure, PearsonScreen, Smote, Tuned,
};

use crate::support::{Line, classes, rng, uniform, with_signal};

fn genetic<L>(learner: L) -> GeneticSelection<L> {
    GeneticSelection::new(learner).population(6).generations(3)
}

#[test]
fn every_step_conforms() {
    let suite = Suite::new();
    suite.assert(&Smote::new(Line(1.0)));
    suite.assert(&ClassWeights::new(Line(1.0)).weights([("a", 1.0), ("z", 1.0)]));
    suite.assert(&PearsonScreen::new(Line(1.0)).redundancy(0.9));
    suite.assert(&genetic(Line(1.0)));
    suite.assert(&Tuned::new([Line(10.0), Line(1.0)]));
    suite.assert(&Conformal::new(Line(1.0)));
    suite.assert(&Conformal::new(Line(1.0)).hold_out(0.25));
    suite
        .exempt(Check::RowWeights, "balancing undoes weights that favour a class")
        .assert(&ClassWeights::new(Line(1.0)));
}

/// Cohorts of the shape of the paper's second experiment: 49 records, 15 of them positive.
fn noise(seed: u64) -> Cohort {
    classes(&uniform(49, 150, &mut rng(seed)), (0..49).map(|row| row < 15))
}

fn mean_auc(learner: &impl Learner, prepare: impl Fn(Cohort) -> Cohort) -> f64 {
    let evaluator = Evaluator::new().folds(Folds::k_fold(3)).resamples(20);
    let auc = |seed| evaluator.evaluate(learner, &prepare(noise(seed))).unwrap().metrics[&Measure::Auc].value;
    sain_stats::mean(&Vec::from_iter((0..16).map(auc)), None)
}

#[test]
fn pure_noise_scores_a_half_through_every_step() {
    let screen = PearsonScreen::new(Line(1.0)).most(10);
    // One cohort's AUC has a standard deviation near 0.11, so the mean of 16 has one near 0.03.
    for auc in [
        mean_auc(&Smote::new(Line(1.0)), |cohort| cohort),
        mean_auc(&ClassWeights::new(Line(1.0)), |cohort| cohort),
        mean_auc(&screen, |cohort| cohort),
        mean_auc(&Tuned::new([1, 5, 25].map(|most| screen.clone().most(most))), |cohort| cohort),
        mean_auc(&genetic(Smote::new(Line(1.0))), |cohort| cohort),
    ] {
        assert_abs_diff_eq!(auc, 0.5, epsilon = 0.08);
    }
}

#[test]
fn the_same_steps_before_the_split_would_find_signal_in_noise() {
    let screened = |cohort: Cohort| {
        let model = PearsonScreen::new(Line(1.0)).most(10).fit(&cohort).unwrap();
        cohort.with_table(&cohort.table().conform(model.schema()).unwrap()).unwrap()
    };
    let oversampled = |cohort| {
        let cohort = Smote::new(()).resample(&cohort).unwrap();
        Cohort::new(cohort.table(), cohort.outcome().clone()).unwrap()
    };
    assert!(mean_auc(&Line(1.0), screened) > 0.8 && mean_auc(&Line(1.0), oversampled) > 0.8);
}

#[test]
fn smote_keeps_to_the_values_of_the_class() {
    let gap = f64::NAN;
    let table = Table::new([
        Column::numeric("age", [70.0, gap, 80.0].into_iter().chain((20..50).map(f64::from))),
        Column::numeric("constant", [0.1; 33]),
        Column::nominal("ward", ["east", "west", ""].into_iter().chain(["north"; 30])),
        Column::from_values(
            Field::new("stage", Kind::ordinal(["I", "II", "IV"])),
            ["I", "IV", "IV"].repeat(11),
        )
        .unwrap(),
    ]);
    let cohort = classes(&table.unwrap(), (0..33).map(|row| row < 3));
    let balanced = Smote::new(()).resample(&cohort).unwrap();
    assert_eq!(balanced.select(&Vec::from_iter(0..33)).table(), cohort.table());
    let Outcome::Classes(labels) = balanced.outcome() else { unreachable!() };
    assert_eq!(labels.counts(), [30, 30]);

    let made = balanced.select(&Vec::from_iter(33..60));
    let [age, constant, ward, stage] = made.table().columns() else { unreachable!() };
    assert!(
        made.table().ids().iter().all(|id| id.is_synthetic())
            && made.groups().unwrap().iter().all(|&group| group < 3)
    );
    assert!(age.numbers().unwrap().iter().all(|age| age.is_nan() || (70.0..=80.0).contains(age)));
    assert!(age.numbers().unwrap().iter().any(|age| age.fract() > 0.0));
    assert_eq!(*constant.numbers().unwrap(), [0.1; 27]);
    assert_eq!(ward.labels().unwrap().levels(), ["east", "west"]);
    assert_eq!(stage.labels().unwrap().levels(), ["I", "IV"]);
}

#[test]
fn smote_pairs_a_record_with_its_nearest_classmates() {
    let clusters = [0.0, 1.0, 2.0, 100.0, 101.0, 102.0].into_iter().chain((10..90).map(f64::from));
    let cohort = classes(&Table::new([Column::numeric("x", clusters)]).unwrap(), (0..86).map(|row| row < 6));
    let made = Smote::new(()).k(2).ratio(0.5).resample(&cohort).unwrap();
    assert_eq!(made.len(), 120);
    assert!(made.table().columns()[0].numbers().unwrap()[86..].iter().all(|x| !(2.0..100.0).contains(x)));
}

#[test]
fn smote_pairs_a_row_with_another_patients() {
    let visits = [0.0, 0.1, 0.2, 10.0, 10.1, 10.2].into_iter().chain((20..60).map(f64::from));
    let cohort = classes(&Table::new([Column::numeric("x", visits)]).unwrap(), (0..46).map(|row| row < 6));
    let cohort =
        cohort.with_groups((0..46).map(|row| if row < 6 { row / 3 } else { row }).collect()).unwrap();
    let made = Smote::new(()).k(2).resample(&cohort).unwrap();
    assert_eq!(made.patient_count(), 42);
    let (numbers, patients) = (made.table().columns()[0].numbers().unwrap(), made.patients());
    assert!(numbers[46..].iter().filter(|x| (1.0..9.0).contains(*x)).count() > 17);
    assert!(
        (46..80)
            .all(|row| (numbers[row] - 5.1).abs() < 0.2 || patients[row] == usize::from(numbers[row] > 5.1))
    );
}

#[test]
fn class_weights_set_the_balance() {
    let cohort = classes(&Table::new([Column::numeric("x", [1.0; 10])]).unwrap(), (0..10).map(|row| row < 2));
    let yes = |learner: ClassWeights<Line>| {
        learner
            .fit(&cohort)
            .map(|model| model.predict(cohort.table()).unwrap()[0].class().unwrap().probability("yes"))
    };
    assert_abs_diff_eq!(yes(ClassWeights::new(Line(1.0))).unwrap(), 0.5, epsilon = 1e-9);
    assert_abs_diff_eq!(
        yes(ClassWeights::new(Line(1.0)).weights([("YES", 12.0)])).unwrap(),
        0.75,
        epsilon = 1e-9
    );
    assert!(yes(ClassWeights::new(Line(1.0)).weights([("ill", 2.0)])).is_err());
}

#[test]
fn genetic_selection_finds_the_criteria_that_matter() {
    let table = uniform(60, 20, &mut rng(1));
    let cell = |column: usize, row| table.columns()[column].get(row).as_number().unwrap();
    let luck = uniform(60, 1, &mut rng(2)).columns()[0].numbers().unwrap().into_owned();
    let numbers = (0..60).map(|row| cell(3, row) - cell(11, row) + cell(17, row) + 0.5 * luck[row]).collect();
    let cohort = Cohort::new(&table, Outcome::Numbers(numbers)).unwrap();
    let model = GeneticSelection::new(Line(0.1)).fit(&cohort).unwrap();
    assert!(["x3", "x11", "x17"].iter().all(|name| model.schema().field(name).is_some()));
    assert!(model.selected().len() <= 10, "{:?}", model.selected());
}

#[test]
fn screening_measures_categories_as_it_would_numbers_and_drops_repeats() {
    let is_ill = [true, true, true, false, false, false, false, true];
    let flags = [1.0, 1.0, 1.0, 1.0, 0.0, 0.0, 0.0, 0.0];
    let table = Table::new([
        Column::numeric("exact", is_ill.map(f64::from)),
        Column::numeric("repeat", is_ill.map(|ill| -2.0 * f64::from(ill))),
        Column::numeric("half", flags),
        Column::nominal("half in words", flags.map(|flag| flag.to_string())),
        Column::numeric("constant", [3.0; 8]),
    ])
    .unwrap();
    let numbers = Cohort::new(&table, Outcome::Numbers(is_ill.map(f64::from).to_vec())).unwrap();
    for cohort in [classes(&table, is_ill), numbers] {
        let selected = |screen: PearsonScreen<Line>| screen.fit(&cohort).unwrap().selected().join(", ");
        assert_eq!(
            selected(PearsonScreen::new(Line(1.0)).least(0.499)),
            "exact, repeat, half, half in words"
        );
        assert_eq!(selected(PearsonScreen::new(Line(1.0)).least(0.501).redundancy(0.99)), "exact");
    }
}

#[test]
fn tuning_picks_the_best_inner_score() {
    let (cohort, candidates) = (with_signal(150, 4.0, &mut rng(3)), [Line(1e4), Line(1.0), Line(300.0)]);
    let model = Tuned::new(candidates.clone()).fit(&cohort).unwrap();
    let outer = Evaluator::new().folds(Folds::k_fold(5)).resamples(20).evaluate(&Line(1.0), &cohort).unwrap();
    assert_eq!((model.chosen(), model.scores()[1]), (1, Some(outer.metrics[&Measure::Brier].value)));
    assert!(Tuned::new(candidates).measure(Measure::Mae).fit(&cohort).is_err());
    assert!(Tuned::<Line>::new([]).fit(&cohort).is_err());
}
