//! Scoring predictions with bootstrap intervals, on one thread. The peer is `peers/evaluation.py`.

use std::sync::Arc;

use criterion::{BenchmarkId, Criterion, criterion_group, criterion_main};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use sain_benches::on_threads;
use sain_core::{
    ClassEstimate, Cohort, Column, Labels, Model, Outcome, Prediction, Result, Schema, SurvivalEstimate,
    SurvivalStep, Table, Task,
};
use sain_eval::{Evaluator, Measure};

/// A model that costs next to nothing: its one criterion is the true risk.
struct Oracle(Schema, Task);

impl Model for Oracle {
    fn schema(&self) -> &Schema {
        &self.0
    }

    fn predict(&self, queries: &Table) -> Result<Vec<Prediction>> {
        let classes: Arc<[String]> = ["no", "yes"].map(String::from).into();
        let answer = |&risk: &f64| -> Prediction {
            let step = |time: f64| SurvivalStep {
                time,
                probability: (-risk * time).exp(),
                band: None,
                at_risk: 1.0,
            };
            match self.1 {
                Task::Survival => {
                    SurvivalEstimate::new((1..=20).map(|t| step(f64::from(t) / 10.0)).collect(), 2.0).into()
                }
                _ => ClassEstimate::new(Arc::clone(&classes), vec![1.0 - risk, risk]).into(),
            }
        };
        Ok(queries.column("risk")?.numbers().unwrap_or_default().iter().map(answer).collect())
    }
}

fn cohort(task: Task, rows: usize) -> Result<Cohort> {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let risks: Vec<f64> = (0..rows).map(|_| rng.random_range(0.05..0.95)).collect();
    let outcome = if task == Task::Survival {
        let mut wait = |hazard: f64| -(1.0 - rng.random::<f64>()).ln() / hazard;
        let pairs = risks.iter().map(|&risk| (wait(risk), wait(0.3)));
        let (times, events) =
            pairs.map(|(event, censoring)| (event.min(censoring), event <= censoring)).unzip();
        Outcome::Survival { times, events }
    } else {
        Outcome::Classes(Labels::new(
            risks.iter().map(|&risk| Some(if rng.random_bool(risk) { "yes" } else { "no" })),
        ))
    };
    Cohort::new(&Table::new([Column::numeric("risk", risks)])?, outcome)
}

fn scoring(criterion: &mut Criterion) {
    for (task, measure) in [(Task::Classification, Measure::Auc), (Task::Survival, Measure::HarrellC)] {
        let mut group = criterion.benchmark_group(format!("score {task}"));
        group.sample_size(10);
        for (rows, resamples) in [(1000, 20), (1000, 1000), (100_000, 20), (100_000, 200)] {
            let cohort = cohort(task, rows).unwrap();
            let (model, evaluator) =
                (Oracle(cohort.table().schema(), task), Evaluator::new().resamples(resamples));
            let score = || evaluator.validate_saved(&model, &cohort).unwrap().metrics[&measure];
            group.bench_function(BenchmarkId::new(format!("{rows} rows"), resamples), |bencher| {
                bencher.iter(|| assert!(on_threads(1, score).value > 0.6));
            });
        }
    }
}

criterion_group!(benches, scoring);
criterion_main!(benches);
