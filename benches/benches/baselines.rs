//! Each baseline once, on one thread, on about 100,000 records in 75 classes.

mod factors;

use std::time::Instant;

use factors::{data, noise};
use sain_baselines::{BaggedTrees, BoostedTrees, Knn, Logistic, NaiveBayes, SubspaceKnn, Svm, Tree};
use sain_benches::on_threads;
use sain_core::{Cohort, Labels, Learner, Model, Observed, Outcome, Result, Table};
use sain_neural::Mlp;

const ROWS: usize = 111_000;
const COLUMNS: usize = 60;
const CLASSES: usize = 75;

/// Each record has the class whose noisy linear score is highest.
fn cohort() -> Result<Cohort> {
    let matrix = data(ROWS, COLUMNS, 30);
    let scores = matrix.dot(&noise(5, (COLUMNS, CLASSES))) + noise(6, (ROWS, CLASSES)) * 8.0;
    let class = |row: usize| (0..CLASSES).max_by(|&a, &b| scores[[row, a]].total_cmp(&scores[[row, b]]));
    let labels = Labels::new((0..ROWS).map(|row| class(row).map(|class| class.to_string())));
    let table = Table::from_array((0..COLUMNS).map(|column| format!("g{column}")), matrix.view())?;
    Cohort::new(&table, Outcome::Classes(labels))
}

fn time(name: &str, learner: impl Learner, [train, test]: &[Cohort; 2]) -> Result<()> {
    let start = Instant::now();
    let model = learner.fit(train)?;
    let fit = start.elapsed();
    let answers = model.predict(test.table())?;
    let predict = start.elapsed() - fit;
    let label = |row: usize| answers[row].class().map(|estimate| Observed::Class(estimate.label().into()));
    let accuracy = (0..test.len()).filter(|&row| label(row) == test.outcome().get(row)).count() as f64
        / test.len() as f64;
    println!("{name:14} fit {fit:8.2?}  predict {predict:8.2?}  accuracy {accuracy:.3}");
    Ok(())
}

fn main() -> Result<()> {
    let cohort = cohort()?;
    let (test, train): (Vec<usize>, Vec<usize>) = (0..ROWS).partition(|row| row % 10 == 0);
    let split = &[train, test].map(|rows| cohort.select(&rows));
    on_threads(1, || {
        time("naive-bayes", NaiveBayes::new(), split)?;
        time("knn", Knn::new(), split)?;
        time("tree", Tree::new(), split)?;
        time("subspace-knn", SubspaceKnn::new(), split)?;
        time("svm", Svm::new(), split)?;
        time("bagged-trees", BaggedTrees::new(), split)?;
        time("boosted-trees", BoostedTrees::new(), split)?;
        time("logistic", Logistic::new(), split)?;
        time("mlp", Mlp::new(), split)
    })
}
