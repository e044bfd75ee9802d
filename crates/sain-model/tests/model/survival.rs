use approx::assert_abs_diff_eq;
use rand::RngExt;
use sain_core::{Cohort, Column, Labels, Learner, Model, Outcome, Prediction, Request, Table, Task, record};
use sain_model::Sain;
use sain_stats::{mean, observed_curve};

use super::{Simulation, share, smooth};
use crate::fixtures::rng;

fn mean_survival<'a>(answers: impl IntoIterator<Item = &'a Prediction>, time: f64) -> f64 {
    mean(&Vec::from_iter(answers.into_iter().map(|answer| answer.survival().unwrap().beyond(time))), None)
}

/// Weibull times whose curves, `exp(−t^shape)`, cross at time 1.
const ARMS: [(&str, f64); 2] = [("surgery", 0.6), ("drug", 1.8)];

fn crossing_arms(rows: usize) -> Cohort {
    let (mut rng, noise) = (rng(1), Simulation::new(rows, 4, 1, smooth).table);
    let arm = Column::nominal("arm", (0..rows).map(|row| ARMS[row % 2].0));
    let ends = (0..rows).map(|row| (-rng.random_range(1e-9..1.0_f64).ln()).powf(ARMS[row % 2].1.recip()));
    let (times, events) = ends.map(|time| (time.min(2.5), time < 2.5)).unzip();
    Cohort::new(
        &Table::new(noise.columns().iter().cloned().chain([arm])).unwrap(),
        Outcome::Survival { times, events },
    )
    .unwrap()
}

#[test]
fn curves_that_cross_are_followed_and_explained_at_each_time() {
    let cohort = crossing_arms(1200);
    let (model, queries) =
        (Sain::new().fit(&cohort).unwrap(), cohort.table().select(&Vec::from_iter(0..200)));
    for (time, surgery_is_worse) in [(0.3, true), (2.0, false)] {
        let answers = model.predict_with(&queries, &Request::new().explained_at(time)).unwrap();
        for (at, (_, shape)) in ARMS.iter().enumerate() {
            let found = mean_survival(answers[at..].iter().step_by(2), time);
            assert_abs_diff_eq!(found, (-f64::powf(time, *shape)).exp(), epsilon = 0.05);
        }
        let why = answers[0].explanation.as_ref().unwrap();
        assert_eq!((why.time, why.criteria[4].amount > 0.0), (Some(time), surgery_is_worse));
    }
    let late = model.predict_with(&queries.select(&[0]), &Request::new().explained_at(99.0)).unwrap();
    assert_eq!(late[0].explanation.as_ref().unwrap().time, Some(2.5));
    assert!(model.predict_with(&queries, &Request::new().explained_at(f64::NAN)).is_err());
}

#[test]
fn incidences_follow_constant_hazards_and_sum_to_one_with_survival() {
    let hazards = |x: &[f64]| [0.5 * (0.8 * x[0]).exp(), 0.3 * (-0.8 * x[1]).exp()];
    let patients = |rows, seed| [0, 1].map(|cause| Simulation::new(rows, 3, seed, |x| hazards(x)[cause]));
    let ([relapse, death], mut rng) = (patients(1500, 1), rng(2));
    let mut draw = |hazard: f64| -rng.random_range(1e-9..1.0_f64).ln() / hazard;
    let ends = relapse.scores.iter().zip(&death.scores).map(|(&relapse, &death)| {
        let ends = [(draw(relapse), Some("relapse")), (draw(death), Some("death")), (draw(0.2), None)];
        ends.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).unwrap()
    });
    let (times, causes): (Vec<_>, Vec<_>) = ends.unzip();
    let outcome = Outcome::Survival { times, events: causes.iter().map(Option::is_some).collect() };
    let cohort = Cohort::new(&relapse.table, outcome).unwrap().with_causes(Labels::new(causes)).unwrap();

    let test = patients(100, 3);
    let (mut errors, mut covered) = (Vec::new(), Vec::new());
    for (row, answer) in Sain::new().fit(&cohort).unwrap().predict(&test[0].table).unwrap().iter().enumerate()
    {
        let (curve, total) = (answer.survival().unwrap(), test[0].scores[row] + test[1].scores[row]);
        for (at, step) in curve.steps.iter().enumerate() {
            let sum: f64 = curve.incidence.iter().map(|it| it.points[at].probability).sum();
            assert_abs_diff_eq!(step.probability + sum, 1.0, epsilon = 1e-9);
        }
        for (name, own) in ["relapse", "death"].iter().zip(&test) {
            let (found, truth) =
                (curve.incidence_at(name, 1.0).unwrap(), own.scores[row] / total * (1.0 - (-total).exp()));
            errors.push((found.probability - truth).abs());
            covered.push(found.band.unwrap().contains(truth));
        }
        assert!(answer.explanation.as_ref().unwrap().class.is_some());
    }
    assert!(mean(&errors, None) < 0.03 && share(covered) > 0.9, "{}", mean(&errors, None));
}

#[test]
fn a_long_curve_keeps_its_early_drops_and_exact_numbers_at_risk() {
    // 15% die on days 0 to 2, and the rest one by one.
    let times = Vec::from_iter((0..4000).map(|row| f64::from(if row < 600 { row % 3 } else { row })));
    let table = Table::new([Column::nominal("ward", vec!["east"; 4000])]).unwrap();
    let cohort =
        Cohort::new(&table, Outcome::Survival { times: times.clone(), events: vec![true; 4000] }).unwrap();
    let answer = Sain::new().fit(&cohort).unwrap().predict_one(&record! { "ward" => "east" }).unwrap();
    let curve = answer.survival().unwrap();
    assert!(curve.steps.len() <= 513 && curve.at(4000.0).is_none());
    for time in [0.0, 2.5, 700.0, 2000.0, 3900.0] {
        let alive = times.iter().filter(|&&end| end > time).count();
        assert_abs_diff_eq!(curve.beyond(time), alive as f64 / 4000.0, epsilon = 0.01);
    }
    for step in &curve.steps {
        assert_eq!(step.at_risk, times.iter().filter(|&&end| end >= step.time).count() as f64);
    }
}

#[test]
fn three_rows_with_one_event_give_a_wide_interval_or_none() {
    let table = Simulation::new(3, 3, 1, smooth).table;
    for event in 0..3 {
        let outcome = Outcome::Survival {
            times: vec![1.0, 2.0, 3.0],
            events: (0..3).map(|row| row == event).collect(),
        };
        let answer =
            &Sain::new().fit(&Cohort::new(&table, outcome).unwrap()).unwrap().predict(&table).unwrap()[0];
        let curve = answer.survival().unwrap();
        assert!(curve.interval.is_none_or(|it| it.high - it.low > 0.5), "{curve:?}");
        assert!(curve.steps[0].band.is_some_and(|it| it.high - it.low > 0.5), "{curve:?}");
    }
}

#[test]
fn proportional_hazards_stay_nearly_proportional() {
    let model = Sain::new().fit(&Simulation::new(1000, 4, 5, smooth).cohort(Task::Survival)).unwrap();
    let queries = Simulation::new(100, 4, 6, smooth).table;
    let [early, late] =
        [0.1, 2.0].map(|time| model.predict_with(&queries, &Request::new().explained_at(time)).unwrap());
    let score = |answer: &Prediction| answer.explanation.as_ref().unwrap().score;
    let changes =
        Vec::from_iter(early.iter().zip(&late).map(|(early, late)| (score(early) - score(late)).abs()));
    assert!(mean(&changes, None) < 0.15, "{}", mean(&changes, None));
}

#[test]
#[ignore = "needs the SUPPORT study under SAIN_DATA"]
fn each_disease_group_of_support_follows_kaplan_meier() {
    let path = format!("{}/support2/support2.csv", std::env::var("SAIN_DATA").unwrap());
    let later =
        "id slos charges totcst totmcst avtisst sfdm2 dnr dnrday surv2m surv6m prg2m prg6m sps aps hospdead";
    let table = sain_io::Reader::new().ignore(later.split(' ')).read(path).unwrap();
    let cohort = table.cohort(&sain_core::Target::survival("d.time", "death")).unwrap();
    let mut answers = vec![Prediction::blank(); cohort.len()];
    for fold in 0..3 {
        let (test, train): (Vec<usize>, Vec<usize>) = (0..cohort.len()).partition(|row| row % 3 == fold);
        let found = Sain::new()
            .shares(false)
            .fit(&cohort.select(&train))
            .unwrap()
            .predict(&cohort.table().select(&test));
        test.into_iter().zip(found.unwrap()).for_each(|(row, answer)| answers[row] = answer);
    }
    let groups = cohort.table().column("dzgroup").unwrap().to_labels();
    for group in groups.levels() {
        let rows = Vec::from_iter((0..cohort.len()).filter(|&row| groups.get(row) == Some(group)));
        let observed = observed_curve(&cohort.select(&rows), f64::INFINITY, 0.95).unwrap();
        let gap =
            |time| (mean_survival(rows.iter().map(|&row| &answers[row]), time) - observed.beyond(time)).abs();
        let gap = mean(&[7.0, 30.0, 90.0, 180.0, 365.0, 730.0].map(gap), None);
        println!("{group}: {gap:.3}");
        assert!(gap < 0.03, "{group}: {gap}");
    }
}
