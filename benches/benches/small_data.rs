//! Input doubling and the neural networks on one thread. `peers/small_data.py` times scikit-learn.

use std::hint::black_box;

use criterion::Criterion;
use sain_benches::{Synthetic, on_threads};
use sain_core::{Cohort, Learner, Result, Target};
use sain_neural::{BayesNet, Mlp};
use sain_regress::InputDoubling;

fn numbers(rows: usize, criteria: usize) -> Result<Cohort> {
    let (table, _) = Synthetic { numeric: criteria + 1, ..Synthetic::NUMERIC }.generate(rows, 0)?;
    table.cohort(&Target::numbers(format!("c{criteria}")))
}

fn time(criterion: &mut Criterion, name: &str, learner: &impl Learner, cohort: &Cohort) {
    let id = format!("{name}/{}x{}", cohort.len(), cohort.table().columns().len());
    let fit = || learner.fit(black_box(cohort)).expect("the cohort can be fitted");
    criterion.bench_function(&id, |bencher| bencher.iter(|| on_threads(1, fit)));
}

fn main() -> Result<()> {
    let criterion = &mut Criterion::default().sample_size(10).configure_from_args();
    time(criterion, "doubling-paper", &InputDoubling::paper(), &numbers(54, 5)?);
    time(criterion, "doubling-paper", &InputDoubling::paper(), &numbers(2000, 14)?);
    time(criterion, "doubling-tuned", &InputDoubling::new(), &numbers(250, 14)?);
    time(criterion, "doubling-tuned", &InputDoubling::new(), &numbers(2000, 14)?);

    let reader = sain_io::Reader::new().categorical(["cp", "restecg", "thal"]);
    let cleveland =
        reader.read(concat!(env!("CARGO_MANIFEST_DIR"), "/../data/cleveland.csv"))?.labelled("disease")?;
    time(criterion, "mlp", &Mlp::new(), &cleveland);
    time(criterion, "bayes-net", &BayesNet::new(), &cleveland);
    criterion.final_summary();
    Ok(())
}
