use rayon::prelude::*;
use sain_core::{Flag, Learner, Model};
use sain_regress::{InputDoubling, Rbf};

use crate::{cohort, curved, simulated, table};

/// The share of new patients inside their interval, over `trials` cohorts. Skewed noise is a squared normal.
fn coverage(learner: &impl Learner, rows: usize, is_skewed: bool, trials: u64) -> f64 {
    let draw = |rows, seed| {
        let ((x, signal), (_, noise)) =
            (simulated(rows, 3, seed, 0.0, curved), simulated(rows, 3, seed, 1.0, |_| 0.0));
        let noise = noise.iter().map(|z| 0.4 * if is_skewed { z * z } else { *z });
        (x, signal.iter().zip(noise).map(|(signal, noise)| signal + noise).collect::<Vec<f64>>())
    };
    let covered = |trial: u64| {
        let ((x, y), (queries, truth)) = (draw(rows, 2 * trial), draw(50, 2 * trial + 1));
        let answers = learner.fit(&cohort(&x, &y)).unwrap().predict(&table(&queries)).unwrap();
        answers
            .iter()
            .zip(truth)
            .filter(|(answer, y)| answer.number().unwrap().interval.unwrap().contains(*y))
            .count()
    };
    (0..trials).into_par_iter().map(covered).sum::<usize>() as f64 / (50 * trials) as f64
}

#[test]
fn intervals_cover_from_ten_rows_up() {
    for (rows, level) in [(10, 0.95), (10, 0.8), (19, 0.95), (60, 0.9)] {
        for is_skewed in [false, true] {
            let found = coverage(&InputDoubling::paper().level(level), rows, is_skewed, 100);
            println!("{rows} rows, level {level}, skewed {is_skewed}: {found}");
            assert!((level - 0.03..level + 0.06).contains(&found), "{found} at {level} on {rows} rows");
        }
    }
}

#[test]
fn tuning_does_not_flatter_the_intervals() {
    let found = coverage(&InputDoubling::new().network(Rbf::new().centres(12)).level(0.9), 10, false, 60);
    assert!((0.87..0.97).contains(&found), "{found}");
}

#[test]
fn too_few_rows_for_the_level_are_said_plainly() {
    let (x, y) = simulated(19, 2, 1, 0.3, curved);
    for (rows, level, has_interval, is_flagged) in [
        (19, 0.95, true, false),
        (18, 0.95, true, true),
        (9, 0.95, false, true),
        (9, 0.9, true, false),
        (1, 0.5, false, true),
    ] {
        let model = InputDoubling::paper()
            .level(level)
            .fit(&cohort(&x, &y).select(&Vec::from_iter(0..rows)))
            .unwrap();
        let answer = &model.predict(&table(&x)).unwrap()[0];
        assert_eq!(answer.number().unwrap().interval.is_some(), has_interval);
        assert_eq!(answer.flags.contains(&Flag::TooFewRecords), is_flagged);
        assert_eq!(model.notes().concat().contains("independent records"), is_flagged);
    }
}

#[test]
fn a_group_is_held_out_whole_and_counts_once() {
    // Twelve patients with five near-copies each: a split patient would be predicted all but exactly.
    let (patients, outcomes) = simulated(12, 3, 1, 1.0, |_| 0.0);
    let x = ndarray::Array2::from_shape_fn((60, 3), |(row, at)| patients[[row / 5, at]] + 1e-6 * row as f64);
    let y: Vec<f64> = (0..60).map(|row| outcomes[row / 5]).collect();
    let grouped = cohort(&x, &y).with_groups((0..60).map(|row| row / 5).collect()).unwrap();
    let answer = &Rbf::new().fit(&grouped).unwrap().predict(&table(&x)).unwrap()[0];
    let interval = answer.number().unwrap().interval.unwrap();
    assert!(interval.high - interval.low > 2.0 && answer.flags.contains(&Flag::TooFewRecords), "{answer}");
}

#[test]
fn default_intervals_cover() {
    for (rows, is_skewed) in [(10, false), (10, true), (30, true)] {
        let found = coverage(&InputDoubling::new(), rows, is_skewed, 40);
        println!("{rows} rows, skewed {is_skewed}: {found}");
        assert!((0.92..0.99).contains(&found));
    }
}
