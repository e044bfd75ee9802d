//! Tests of the RBF network and input doubling through their public API.

mod behaviour;
mod exact;
mod intervals;

use ndarray::Array2;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use sain_core::{Cohort, Model, Outcome, Table};

/// Uniform inputs, and an outcome that is `signal` of them plus standard normal noise times `noise`.
fn simulated(
    rows: usize,
    columns: usize,
    seed: u64,
    noise: f64,
    signal: fn(&[f64]) -> f64,
) -> (Array2<f64>, Vec<f64>) {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let x = Array2::from_shape_simple_fn((rows, columns), || random.random::<f64>());
    let mut outcome =
        |row: Vec<f64>| signal(&row) + noise * random.sample::<f64, _>(rand_distr::StandardNormal);
    let y = x.outer_iter().map(|row| outcome(row.to_vec())).collect();
    (x, y)
}

fn curved(x: &[f64]) -> f64 {
    (5.0 * x[0]).sin() + 2.0 * x[1]
}

fn table(x: &Array2<f64>) -> Table {
    Table::from_array((0..x.ncols()).map(|column| format!("x{column}")), x.view()).unwrap()
}

fn cohort(x: &Array2<f64>, y: &[f64]) -> Cohort {
    Cohort::new(&table(x), Outcome::Numbers(y.to_vec())).unwrap()
}

fn values(model: &impl Model, queries: &Table) -> Vec<f64> {
    model.predict(queries).unwrap().iter().map(|answer| answer.number().unwrap().value).collect()
}

fn error(values: &[f64], truth: &[f64]) -> f64 {
    (values.iter().zip(truth).map(|(a, b)| (a - b).powi(2)).sum::<f64>() / truth.len() as f64).sqrt()
}
