use sain_core::{Column, Estimate, Flag, Learner, Model, Observed, Prediction, Task};
use sain_model::Sain;
use sain_stats::sigmoid;

use super::{Simulation, TASKS, share, smooth};
use crate::fixtures::{cleveland, probability};

/// How often `covers(answer, true score, outcome)` holds, over many cohorts of `rows` patients.
fn coverage(task: Task, rows: usize, level: f64, covers: impl Fn(&Prediction, f64, Observed) -> bool) -> f64 {
    let law = |x: &[f64]| smooth(x) + 0.5 * x[3].abs() - 0.4;
    let mut covered = Vec::new();
    for seed in 0..30 {
        let train = Simulation::new(rows, 5, seed, law).cohort(task);
        let test = Simulation::new(30, 5, 100 + seed, law);
        let answers =
            Sain::new().level(level).shares(false).fit(&train).unwrap().predict(&test.table).unwrap();
        let outcomes = test.cohort(task);
        covered.extend(
            (0..30).map(|row| covers(&answers[row], test.scores[row], outcomes.outcome().get(row).unwrap())),
        );
    }
    let coverage = share(covered);
    println!("{task}, {rows} rows, level {level}: {coverage:.3}");
    coverage
}

#[test]
fn intervals_hold_the_true_probability() {
    let covers = |answer: &Prediction, score, _| {
        answer.class().unwrap().intervals.as_ref().unwrap()[1].contains(sigmoid(score))
    };
    let found = [0.95, 0.8].map(|level| coverage(Task::Classification, 150, level, covers));
    assert!((0.93..0.98).contains(&found[0]) && (0.76..0.92).contains(&found[1]), "{found:?}");
}

#[test]
fn intervals_hold_a_new_patients_number() {
    let covers = |answer: &Prediction, _, outcome| matches!(outcome, Observed::Number(number) if answer.number().unwrap().interval.unwrap().contains(number));
    let found = [(30, 0.95), (150, 0.95), (150, 0.8)]
        .map(|(rows, level)| coverage(Task::Regression, rows, level, covers) - level);
    assert!(found.iter().all(|miss| miss.abs() < 0.04), "{found:?}");
}

#[test]
fn bands_hold_the_true_survival() {
    let covers = |answer: &Prediction, score: f64, _| {
        answer
            .survival()
            .unwrap()
            .step_before(0.7)
            .unwrap()
            .band
            .unwrap()
            .contains((-0.7 * score.exp()).exp())
    };
    let found = coverage(Task::Survival, 150, 0.95, covers);
    assert!((0.93..0.98).contains(&found), "{found}");
}

#[test]
fn too_few_records_for_the_level_are_flagged() {
    let patients = Simulation::new(12, 3, 1, smooth);
    let answer =
        &Sain::new().fit(&patients.cohort(Task::Regression)).unwrap().predict(&patients.table).unwrap()[0];
    assert!(answer.number().unwrap().interval.is_none() && answer.flags.contains(&Flag::TooFewRecords));
}

#[test]
fn another_seed_moves_an_answer_little() {
    let cohort = cleveland();
    let (train, queries) =
        (cohort.select(&Vec::from_iter(50..303)), cohort.table().select(&Vec::from_iter(0..50)));
    let [first, second] =
        [1, 2].map(|seed| Sain::new().seed(seed).fit(&train).unwrap().predict(&queries).unwrap());
    for (first, second) in first.iter().zip(&second) {
        let [a, b] = [first, second].map(|answer| answer.class().unwrap().intervals.as_ref().unwrap()[1]);
        assert!(
            (probability(first, "yes") - probability(second, "yes")).abs() < 0.04,
            "{first} and {second}"
        );
        assert!((a.low - b.low).abs() < 0.1 && (a.high - b.high).abs() < 0.1, "{first} and {second}");
    }
}

#[test]
fn knowing_less_widens_an_interval() {
    let queries = Simulation::new(100, 4, 2, smooth).table;
    let blank = Column::numeric("x0", [f64::NAN; 100]);
    let blanked =
        queries.with_columns([blank].into_iter().chain(queries.columns()[1..].iter().cloned())).unwrap();
    for task in TASKS {
        let model = Sain::new().fit(&Simulation::new(400, 4, 1, smooth).cohort(task)).unwrap();
        let width = |answer: &Prediction| {
            let interval = match &answer.estimate {
                Estimate::Class(classes) => classes.intervals.as_ref().unwrap()[1],
                Estimate::Number(number) => number.interval.unwrap(),
                _ => answer.survival().unwrap().at(0.7).unwrap().band.unwrap(),
            };
            interval.high - interval.low
        };
        let (full, less) = (model.predict(&queries).unwrap(), model.predict(&blanked).unwrap());
        // A probability that moves towards 0 or 1 has less room, so a few may narrow though their scores' intervals widen.
        let wider = share(full.iter().zip(&less).map(|(full, less)| width(less) > width(full)));
        assert!(wider >= 0.97, "{task}: {wider}");
    }
}
