//! Do 95% intervals hold the truth 95% of the time? Each case asks about 1,000 new patients of a
//! made-up population of 20,000, whose outcome follows one known criterion.

use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use sain_core::{Cohort, Flag, Labels, Learner, Model, Outcome, Prediction, Table};
use sain_infer::Delta;
use sain_stats::normal_quantile;

use crate::fixtures::{labelled, rng, unit};

fn uniform(count: usize, rng: &mut ChaCha8Rng) -> Vec<f64> {
    (0..count).map(|_| rng.random()).collect()
}

/// Each new patient's criterion and answer.
fn trial(k: usize, outcome: impl Fn(&[f64], &mut ChaCha8Rng) -> Outcome) -> Vec<(f64, Prediction)> {
    let mut rng = rng(k as u64);
    let (known, new) = (uniform(20_000, &mut rng), uniform(1000, &mut rng));
    let table = |values: &[f64]| Table::new([unit("x", values.iter().copied())]).unwrap();
    let cohort = Cohort::new(&table(&known), outcome(&known, &mut rng)).unwrap();
    let answers =
        Delta::new().k(k).horizon(2.0).listed(0).fit(&cohort).unwrap().predict(&table(&new)).unwrap();
    new.into_iter().zip(answers).collect()
}

#[track_caller]
fn assert_covers(what: &str, held: impl Iterator<Item = bool>) {
    let held: Vec<bool> = held.collect();
    let share = held.iter().filter(|&&held| held).count() as f64 / held.len() as f64;
    println!("{what}: {share:.3}");
    assert!((0.925..0.995).contains(&share), "{what} is covered {share} of the time");
}

#[test]
fn class_intervals_hold_the_true_probability() {
    for k in [11, 30] {
        let draw = |x: f64, rng: &mut ChaCha8Rng| Some(if rng.random_bool(x) { "yes" } else { "no" });
        let answers = trial(k, |xs, rng| Outcome::Classes(Labels::new(xs.iter().map(|&x| draw(x, rng)))));
        let holds = |(x, answer): &(f64, Prediction)| {
            answer.class().unwrap().intervals.as_ref().unwrap()[1].contains(*x)
        };
        assert_covers(&format!("a probability, k = {k}"), answers.iter().map(holds));
    }
}

#[test]
fn number_intervals_hold_a_new_patients_value() {
    let draw = |x: f64, rng: &mut ChaCha8Rng| 10.0 * x + (1.0 + x) * normal_quantile(rng.random());
    for k in [11, 30] {
        let answers = trial(k, |xs, rng| Outcome::Numbers(xs.iter().map(|&x| draw(x, rng)).collect()));
        let rng = &mut rng(0);
        let held = answers
            .iter()
            .map(|(x, answer)| answer.number().unwrap().interval.unwrap().contains(draw(*x, rng)));
        assert_covers(&format!("a number, k = {k}"), held);
    }
}

#[test]
fn survival_bands_hold_the_true_curve_and_mean() {
    let rate = |x: f64| 0.1 + 1.5 * x;
    let follow = |x: f64, rng: &mut ChaCha8Rng| {
        let (event, lost) = (-rng.random::<f64>().ln() / rate(x), 2.5 * rng.random::<f64>());
        (event.min(lost), event <= lost)
    };
    for k in [11, 30] {
        let answers = trial(k, |xs, rng| {
            let (times, events) = xs.iter().map(|&x| follow(x, rng)).unzip();
            Outcome::Survival { times, events }
        });
        let curves = || answers.iter().map(|(x, answer)| (rate(*x), answer.survival().unwrap()));
        for time in [1.0, 2.0] {
            let band =
                |curve: &sain_core::SurvivalEstimate| curve.step_before(time).and_then(|step| step.band);
            let held = curves()
                .map(|(rate, curve)| band(curve).is_some_and(|band| band.contains((-rate * time).exp())));
            assert_covers(&format!("survival at {time}, k = {k}"), held);
        }
        let held = curves()
            .map(|(rate, curve)| curve.interval.unwrap().contains((1.0 - (-2.0 * rate).exp()) / rate));
        assert_covers(&format!("the restricted mean, k = {k}"), held);
    }
}

#[test]
fn incidence_bands_hold_the_true_incidence() {
    for k in [11, 30] {
        let rng = &mut rng(k as u64);
        // No two neighbourhoods share a record, so that chance moves the share by less than 0.01.
        let new = uniform(4000, rng);
        let known = new.repeat(k);
        let (mut times, mut causes) = (Vec::new(), Vec::new());
        for &x in &known {
            let (event, lost) = (-rng.random::<f64>().ln() / (0.4 + x), 2.5 * rng.random::<f64>());
            times.push(event.min(lost));
            causes.push((event <= lost).then(|| if rng.random_bool(0.4 / (0.4 + x)) { "a" } else { "b" }));
        }
        let outcome = Outcome::Survival { times, events: causes.iter().map(Option::is_some).collect() };
        let table = |values: &[f64]| Table::new([unit("x", values.iter().copied())]).unwrap();
        let cohort = Cohort::new(&table(&known), outcome).unwrap().with_causes(Labels::new(causes)).unwrap();
        let answers = Delta::new().k(k).listed(0).fit(&cohort).unwrap().predict(&table(&new)).unwrap();
        for time in [1.0, 2.0] {
            let holds = |(x, answer): (&f64, &Prediction)| {
                let band = answer.survival().unwrap().incidence_at("a", time).unwrap().band;
                band.is_some_and(|band| band.contains(0.4 / (0.4 + x) * (1.0 - (-(0.4 + x) * time).exp())))
            };
            assert_covers(&format!("incidence at {time}, k = {k}"), new.iter().zip(&answers).map(holds));
        }
    }
}

#[test]
fn few_ordinary_queries_are_unfamiliar_and_all_strange_ones_are() {
    let rng = &mut rng(1);
    let mut patients = |count: usize, shift: f64| {
        let x = uniform(count, rng);
        [unit("y", x.iter().map(|x| (x + shift + 0.1 * rng.random::<f64>()) % 1.0)), unit("x", x)]
    };
    let model = Delta::new().fit(&labelled(patients(1000, 0.0), &"ab".repeat(500))).unwrap();
    let mut flagged = |shift: f64| {
        let answers = model.predict(&Table::new(patients(1000, shift)).unwrap()).unwrap();
        answers.iter().filter(|answer| answer.flags.contains(&Flag::Unfamiliar)).count()
    };
    // Each value of the strange ones is ordinary; only the pair is not.
    let (ordinary, strange) = (flagged(0.0), flagged(0.5));
    assert!((1..30).contains(&ordinary) && strange == 1000, "{ordinary}, {strange}");
}

#[test]
fn a_patients_own_visits_do_not_make_new_patients_look_strange() {
    let rng = &mut rng(2);
    let visits = uniform(200, rng).into_iter().flat_map(|x| [x; 3]);
    let cohort = labelled([unit("x", visits)], &"aaabbb".repeat(100))
        .with_groups(Vec::from_iter((0..600).map(|row| row / 3)));
    let model = Delta::new().fit(&cohort.unwrap()).unwrap();
    let answers = model.predict(&Table::new([unit("x", uniform(500, rng))]).unwrap()).unwrap();
    assert!(answers.iter().filter(|answer| answer.flags.contains(&Flag::Unfamiliar)).count() < 25);
}
