//! Tests of the networks and of fuzzy inference through their public API.

mod bayes;
mod fuzzy;
mod mlp;
mod predictive;

use sain_core::{Cohort, Learner, Model, Outcome, Target};
use sain_io::Reader;

fn cleveland() -> Cohort {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../data/cleveland.csv");
    Reader::new()
        .categorical(["cp", "restecg", "thal"])
        .read(path)
        .unwrap()
        .cohort(&Target::classes("disease"))
        .unwrap()
}

/// The model fitted without the rows that are `fold` modulo 5, and its AUC on those.
fn held_out<L: Learner>(learner: &L, cohort: &Cohort, fold: usize) -> (L::Model, f64) {
    let (test, train): (Vec<usize>, Vec<usize>) = (0..cohort.len()).partition(|row| row % 5 == fold);
    let (model, test) = (learner.fit(&cohort.select(&train)).unwrap(), cohort.select(&test));
    let Outcome::Classes(labels) = test.outcome() else { unreachable!() };
    let risks: Vec<f64> = model
        .predict(test.table())
        .unwrap()
        .iter()
        .map(|answer| answer.class().unwrap().probabilities[1])
        .collect();
    let (ill, well): (Vec<usize>, Vec<usize>) = (0..test.len()).partition(|&row| labels.code(row) == Some(1));
    let ordered: usize = ill.iter().map(|&a| well.iter().filter(|&&b| risks[a] > risks[b]).count()).sum();
    (model, ordered as f64 / (ill.len() * well.len()) as f64)
}

/// Spread evenly over −1 to 1, in no order.
fn scatter(row: usize, column: usize) -> f64 {
    (row as f64 * [2f64, 3.0, 5.0][column].sqrt()).fract() * 2.0 - 1.0
}
