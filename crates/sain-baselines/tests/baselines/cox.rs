//! Cox's curves on simulated cohorts, whose true curves have a closed form.

use rand::RngExt;
use sain_baselines::Cox;
use sain_core::{Cohort, Column, Learner, Model, Table, Target, record};

use crate::{assert_close, public};

/// The constant hazards of two causes.
fn hazards(x: f64) -> [f64; 2] {
    [0.2 * (0.8 * x).exp(), 0.3 * (-0.4 * x).exp()]
}

/// Follow-up ends by 4 at the latest.
fn simulated(rows: usize, seed: u64) -> Cohort {
    let (mut rng, mut cells) = (sain_stats::stream(seed, 0), [const { Vec::new() }; 3]);
    for _ in 0..rows {
        let x = rng.random_range(-2.0..2.0);
        let [first, second] = hazards(x).map(|hazard| -rng.random::<f64>().ln() / hazard);
        let ends = [rng.random_range(0.0..4.0), first, second];
        let cause = sain_stats::rising_order(&ends)[0];
        cells.iter_mut().zip([x, ends[cause], cause as f64]).for_each(|(column, cell)| column.push(cell));
    }
    let columns =
        ["x", "time", "cause"].into_iter().zip(cells).map(|(name, cells)| Column::numeric(name, cells));
    Table::new(columns).unwrap().cohort(&Target::competing("time", "cause", 0)).unwrap()
}

/// Survival and the two incidences.
fn truth(x: f64, time: f64) -> [f64; 3] {
    let [first, second] = hazards(x);
    let survival = (-(first + second) * time).exp();
    [survival, (1.0 - survival) * first / (first + second), (1.0 - survival) * second / (first + second)]
}

#[test]
fn bands_hold_the_true_survival_and_incidences_however_often_a_patient_is_repeated() {
    for copies in [1, 3] {
        let mut held = [0.0; 3];
        for seed in 0..400 {
            let patients = Vec::from_iter((0..150 * copies).map(|row| row % 150));
            let cohort = simulated(150, seed).select(&patients).with_groups(patients).unwrap();
            let model = Cox::new().level(0.9).explained(false).fit(&cohort).unwrap();
            let answer = model.predict_one(&record! { "x" => 1.2 }).unwrap();
            let curve = answer.survival().unwrap();
            let points = [curve.at(1.5), curve.incidence_at("1", 1.5), curve.incidence_at("2", 1.5)];
            for ((held, point), truth) in held.iter_mut().zip(points).zip(truth(1.2, 1.5)) {
                *held += f64::from(point.unwrap().band.unwrap().contains(truth)) / 400.0;
            }
        }
        // Three standard errors of a share of 400.
        assert_close(&held, &[0.9; 3], 0.045);
    }
}

#[test]
fn a_long_curve_is_thinned_sums_to_one_and_stops_at_follow_up() {
    let cohort = simulated(20_000, 1);
    let model = Cox::new().horizon(240.0).fit(&cohort).unwrap();
    assert!(model.notes()[0].contains("follow-up ends at"));
    let sain_core::Outcome::Survival { times, .. } = cohort.outcome() else { unreachable!() };
    for (x, likeliest) in [(-1.5, "2"), (1.5, "1")] {
        let answer = model.predict_one(&record! { "x" => x }).unwrap();
        let curve = answer.survival().unwrap();
        assert!(curve.steps.len() <= 513 && curve.horizon < 4.0 && curve.at(4.0).is_none());
        assert_eq!(answer.explanation.as_ref().unwrap().class.as_deref(), Some(likeliest));
        for time in [0.02, 0.5, 2.0] {
            let points = [curve.at(time), curve.incidence_at("1", time), curve.incidence_at("2", time)];
            let found = points.map(|point| point.unwrap().probability);
            assert_close(&found, &truth(x, time), 0.015);
            assert_close(&[found.iter().sum()], &[1.0], 1e-12);
        }
        let step = curve.steps[100];
        assert_eq!(step.at_risk, times.iter().filter(|&&time| time >= step.time).count() as f64);
    }
}

#[test]
#[ignore = "needs SAIN_DATA"]
fn with_nothing_to_learn_from_the_incidences_are_those_of_aalen_johansen() {
    let table = sain_io::read_table(public("mgus2/mgus2.csv")).unwrap();
    let cohort = table.cohort(&Target::competing("time", "cause", 0)).unwrap();
    let observed = sain_stats::observed_curve(&cohort, f64::INFINITY, 0.95).unwrap();
    let answers =
        Cox::new().penalty(1e12).fit(&cohort).unwrap().predict(&cohort.table().select(&[0])).unwrap();
    for (cause, expected) in [("1", [0.063722, 0.099814, 0.134042]), ("2", [0.531818, 0.724028, 0.784208])] {
        // The exponential of a hazard differs a little from the product, most where few are left at risk.
        for (curve, tolerance) in [(&observed, 1e-6), (answers[0].survival().unwrap(), 0.006)] {
            let found =
                [120.0, 240.0, 360.0].map(|time| curve.incidence_at(cause, time).unwrap().probability);
            assert_close(&found, &expected, tolerance);
        }
    }
}
