use sain_core::{Cohort, Column, Field, Kind, Learner, Model, Observed, Outcome, Signal, Table, Task};
use sain_eval::Folds;
use sain_model::Sain;
use sain_stats::{pearson, sigmoid};

use super::{Simulation, TASKS, auc, crossed, share, smooth};
use crate::fixtures::{cleveland, probability};

fn held_out_accuracy(cohort: &Cohort, folds: &Folds) -> f64 {
    let mut is_right = Vec::new();
    for fold in folds.split(cohort).unwrap().folds() {
        let (model, test) = (
            Sain::new().shares(false).fit(&cohort.select(&fold.train())).unwrap(),
            cohort.select(fold.test()),
        );
        for (row, answer) in model.predict(test.table()).unwrap().iter().enumerate() {
            is_right.push(
                test.outcome().get(row) == Some(Observed::Class(answer.class().unwrap().label().into())),
            );
        }
    }
    share(is_right)
}

#[test]
fn cleveland_reaches_the_papers_accuracy() {
    let accuracy = held_out_accuracy(&cleveland(), &Folds::k_fold(10).repeats(3));
    println!("Cleveland accuracy {accuracy:.4}");
    assert!(accuracy >= 0.82, "{accuracy}");
}

#[test]
fn every_task_recovers_a_smooth_score_and_a_crossed_one() {
    for task in TASKS {
        for (law, least) in [(smooth as fn(&[f64]) -> f64, 0.94), (crossed, 0.75)] {
            let test = Simulation::new(200, 8, 0, law);
            let correlations = [1, 2, 3].map(|seed| {
                let model =
                    Sain::new().shares(false).fit(&Simulation::new(400, 8, seed, law).cohort(task)).unwrap();
                let answers = model.predict(&test.table).unwrap();
                let scores = answers.iter().map(|answer| answer.explanation.as_ref().unwrap().score);
                pearson(&Vec::from_iter(scores), &test.scores, None).unwrap()
            });
            let correlation = sain_stats::mean(&correlations, None);
            assert!(correlation > least, "{task}: {correlation}");
        }
    }
}

#[test]
fn probabilities_are_calibrated() {
    let law = |x: &[f64]| smooth(x) + x[3].abs() - 1.5;
    let model = Sain::new().fit(&Simulation::new(1000, 6, 3, law).cohort(Task::Classification)).unwrap();
    let test = Simulation::new(1000, 6, 4, law);
    let mut fifths = [(0.0, 0.0); 5];
    for (answer, &score) in model.predict(&test.table).unwrap().iter().zip(&test.scores) {
        let said = probability(answer, "yes");
        let (error, count) = &mut fifths[(said * 5.0) as usize];
        (*error, *count) = (*error + said - sigmoid(score), *count + 1.0);
    }
    assert!(fifths.iter().all(|(error, count)| (error / count).abs() < 0.06), "{fifths:?}");
}

#[test]
fn pure_noise_gives_chance_and_no_confidence() {
    let (mut aucs, mut doubts) = (Vec::new(), Vec::new());
    for seed in 0..8 {
        let cohort = Simulation::new(149, 150, seed, |_| 0.0).cohort(Task::Classification);
        let (train, test) = (cohort.select(&Vec::from_iter(0..49)), cohort.select(&Vec::from_iter(49..149)));
        let answers = Sain::new().shares(false).fit(&train).unwrap().predict(test.table()).unwrap();
        aucs.push(auc(&answers, &test));
        doubts.extend(answers.iter().map(|answer| (probability(answer, "yes") - 0.5).abs() < 0.3));
    }
    assert!((sain_stats::mean(&aucs, None) - 0.5).abs() < 0.06, "{aucs:?}");
    assert!(share(doubts) > 0.9);
}

#[test]
fn a_signal_and_a_table_together_beat_either_alone() {
    // `x0` stays in the table. `x1` sets the pace of a wave whose phase is `x2`.
    let patients = |seed| {
        let simulation = Simulation::new(200, 3, seed, |x| 2.5 * (x[0] + x[1]));
        let numbers = |at: usize| simulation.table.columns()[at].numbers().unwrap().into_owned();
        let wave = |(pace, phase): (f64, f64)| {
            let samples = (0..32).map(|time| (f64::from(time) * (1.2 + 0.25 * pace) + 9.0 * phase).sin());
            Signal::new(Vec::from_iter(samples)).unwrap()
        };
        let field = Field::new("wave", Kind::Signal(Default::default()));
        let waves = Column::from_values(field, numbers(1).into_iter().zip(numbers(2)).map(wave)).unwrap();
        let table = Table::new([Column::numeric("x0", numbers(0)), waves]).unwrap();
        simulation.cohort(Task::Classification).with_table(&table).unwrap()
    };
    let (train, test) = (patients(5), patients(6));
    let [table, signal, joint] = [&["x0"][..], &["wave"], &["x0", "wave"]].map(|names| {
        let train = train.with_table(&train.table().retain(|column| names.contains(&column.name()))).unwrap();
        auc(&Sain::new().fit(&train).unwrap().predict(test.table()).unwrap(), &test)
    });
    assert!(table > 0.7 && signal > 0.7 && joint > table.max(signal) + 0.04, "{table} {signal} {joint}");
}

#[test]
fn a_few_telling_genes_are_found_among_many() {
    let law = |x: &[f64]| 2.0 * (x[7] + x[300]);
    let model = Sain::new().fit(&Simulation::new(70, 500, 7, law).cohort(Task::Regression)).unwrap();
    let mut weights = Vec::from_iter(model.weights());
    weights.sort_by(|a, b| b.1.total_cmp(&a.1));
    assert!(weights[..2].iter().all(|(name, _)| ["x7", "x300"].contains(name)), "{weights:?}");
    assert!(weights[1].1 > 3.0 * weights[2].1, "{weights:?}");
}

#[test]
fn near_copies_within_a_group_do_not_pass_for_evidence() {
    // Forty patients with random outcomes have five almost equal visits each.
    let patients = Simulation::new(40, 10, 8, |_| 0.0).cohort(Task::Classification);
    let groups = Vec::from_iter((0..200).map(|visit| visit % 40));
    let visits = patients.select(&groups);
    let blurred = visits.table().columns().iter().map(|column| {
        let numbers = column.numbers().unwrap();
        Column::numeric(column.name(), numbers.iter().zip(0..).map(|(x, visit)| x + 1e-4 * f64::from(visit)))
    });
    let visits = visits.with_table(&Table::new(blurred).unwrap()).unwrap();
    let strangers = Simulation::new(100, 10, 9, |_| 0.0).table;
    let boldness = |cohort: &Cohort| {
        let answers = Sain::new().fit(cohort).unwrap().predict(&strangers).unwrap();
        sain_stats::mean(&Vec::from_iter(answers.iter().map(|a| (probability(a, "yes") - 0.5).abs())), None)
    };
    let (split, whole) = (boldness(&visits), boldness(&visits.with_groups(groups).unwrap()));
    assert!(whole < 0.6 * split, "{whole} against {split}");
}

#[test]
fn an_outcome_that_follows_rules_is_learned() {
    // No sum of single criteria gets more than about 85% of these right.
    let law = |x: &[f64]| {
        if (x[0] > 0.3 && x[1] < 0.5) || (x[0] < -0.5 && x[1] > 0.0 && x[2] > -0.5) { 8.0 } else { -8.0 }
    };
    let model = Sain::new()
        .shares(false)
        .fit(&Simulation::new(1500, 12, 1, law).cohort(Task::Classification))
        .unwrap();
    let test = Simulation::new(500, 12, 2, law);
    let answers = model.predict(&test.table).unwrap();
    let right = share(
        answers
            .iter()
            .zip(&test.scores)
            .map(|(answer, score)| (probability(answer, "yes") - 0.5) * score > 0.0),
    );
    assert!(right > 0.98, "{right}");
}

#[test]
fn effects_that_multiply_are_followed_and_stay_above_zero() {
    let law = |x: &[f64]| (0.7 * x[0] + 0.5 * x[1]).exp();
    let (train, test) = (Simulation::new(400, 4, 1, law), Simulation::new(300, 4, 2, law));
    let noise = Simulation::new(400, 1, 3, |x| (0.3 * x[0] - 0.045).exp()).scores;
    let stays = Outcome::Numbers(train.scores.iter().zip(noise).map(|(mean, noise)| mean * noise).collect());
    let answers =
        Sain::new().fit(&Cohort::new(&train.table, stays).unwrap()).unwrap().predict(&test.table).unwrap();
    let numbers = Vec::from_iter(answers.iter().map(|answer| answer.number().unwrap()));
    assert!(numbers.iter().all(|number| number.value > 0.0 && number.interval.unwrap().low >= 0.0));
    assert!(
        share(numbers.iter().zip(&test.scores).map(|(number, mean)| (number.value / mean - 1.0).abs() < 0.2))
            > 0.85
    );
}
