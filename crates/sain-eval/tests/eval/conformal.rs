use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use sain_core::{Cohort, Flag, Learner, Model, Outcome};
use sain_eval::{Conformal, Evaluator, Measure};
use sain_stats::Moments;

use crate::support::{Line, rng, uniform, with_signal};

/// A curved outcome with skewed noise that grows along it, so the linear learner is wrong in every way.
fn skewed(rows: usize, rng: &mut ChaCha8Rng) -> Cohort {
    let table = uniform(rows, 8, rng);
    let first = table.columns()[0].numbers().unwrap();
    let numbers = first.iter().map(|x| 2.0 * x.exp() - (1.2 + x) * rng.random::<f64>().ln());
    Cohort::new(&table, Outcome::Numbers(numbers.collect())).unwrap()
}

#[test]
fn coverage_over_many_cohorts_is_the_level() {
    let makers: [fn(usize, &mut ChaCha8Rng) -> Cohort; 2] = [skewed, |rows, rng| with_signal(rows, 2.0, rng)];
    let (crossed, mut rng) = (Conformal::new(Line(1.0)).level(0.9), rng(1));
    for make in makers {
        for learner in [crossed.clone(), crossed.clone().hold_out(0.5)] {
            let mut coverage = Moments::default();
            for _ in 0..150 {
                let (training, outside) = (make(78, &mut rng), make(100, &mut rng));
                let model = learner.fit(&training).unwrap();
                let evaluation =
                    Evaluator::new().resamples(20).validate(&model, &training, &outside).unwrap();
                coverage.add(evaluation.metrics[&Measure::Coverage].value, 1.0);
            }
            // The mean has a standard error below 0.005.
            assert!((0.885..0.925).contains(&coverage.mean()), "{learner:?} covers {}", coverage.mean());
        }
    }
}

#[test]
fn nineteen_records_are_the_fewest_for_the_default_level() {
    for (rows, is_enough) in [(18, false), (19, true)] {
        let cohort = skewed(rows, &mut rng(2));
        let answer =
            Conformal::new(Line(1.0)).fit(&cohort).unwrap().predict(cohort.table()).unwrap().remove(0);
        assert_eq!(answer.number().unwrap().interval.is_some(), is_enough);
        assert_eq!(answer.flags.contains(&Flag::TooFewRecords), !is_enough);
    }
    let cohort = with_signal(10, 9.0, &mut rng(3));
    let answers = Conformal::new(Line(1.0)).fit(&cohort).unwrap().predict(cohort.table()).unwrap();
    assert!(answers.iter().all(|answer| answer.class().unwrap().set.as_ref().unwrap().len() == 2));
}

#[test]
fn visits_of_one_patient_count_once() {
    let visits = |patients: usize| {
        let cohort = skewed(4 * patients, &mut rng(4));
        let cohort = cohort.with_groups((0..4 * patients).map(|row| row / 4).collect()).unwrap();
        Conformal::new(Line(1.0)).level(0.9).fit(&cohort).unwrap().predict(cohort.table()).unwrap().remove(0)
    };
    assert!(visits(8).flags.contains(&Flag::TooFewRecords));
    assert_eq!(visits(9).number().unwrap().interval.map(|interval| interval.level), Some(0.9));
}

#[test]
fn patients_outlive_their_conformal_time_as_often_as_the_level_says() {
    let mut rng = rng(5);
    let mut draw = |rows: usize, censored_by: f64| {
        let table = uniform(rows, 2, &mut rng);
        let (mut times, mut events) = (Vec::new(), Vec::new());
        for x in table.columns()[0].numbers().unwrap().iter() {
            let (time, censoring) =
                (-rng.random::<f64>().ln() * (2.0 * x).exp(), rng.random::<f64>() * censored_by);
            times.push(time.min(censoring));
            events.push(time < censoring);
        }
        Cohort::new(&table, Outcome::Survival { times, events }).unwrap()
    };
    let model = Conformal::new(Line(1.0)).level(0.8).fit(&draw(1500, 20.0)).unwrap();
    // Censoring in the test cohort is corrected for, so it scores like one that has none.
    for censored_by in [1e9, 4.0] {
        let evaluation =
            Evaluator::new().resamples(20).validate_saved(&model, &draw(1500, censored_by)).unwrap();
        assert!((0.78..0.86).contains(&evaluation.metrics[&Measure::Coverage].value), "{evaluation}");
    }
}
