//! The neighbourhood methods and clustering on one thread, at two sizes a factor of ten apart.

use std::error::Error;

use criterion::{BenchmarkId, Criterion, SamplingMode};
use sain_benches::{Synthetic, on_threads};
use sain_core::{Cohort, Labels, Learner, Model, Outcome};
use sain_infer::{Delta, Density, KMedoids, Ranking, Wwknn};

const QUERIES: usize = 1000;

fn main() -> Result<(), Box<dyn Error>> {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let mut group = criterion.benchmark_group("neighbourhoods");
    group.sampling_mode(SamplingMode::Flat);
    for rows in [10_000, 100_000] {
        let (table, queries) = Synthetic::MIXED.generate(rows, QUERIES)?;
        let classes = Labels::new((0..rows).map(|row| Some(["no", "yes"][row % 2])));
        let cohort = Cohort::new(&table, Outcome::Classes(classes))?;
        let (delta, wwknn) = (Delta::new().fit(&cohort)?, Wwknn::new().fit(&cohort)?);
        let mut time = |name: &str, work: &(dyn Fn() -> bool + Sync)| {
            group.bench_function(BenchmarkId::new(name, rows), |bencher| {
                bencher.iter(|| assert!(on_threads(1, work), "{name} failed"));
            });
        };
        time("delta-fit", &|| Delta::new().fit(&cohort).is_ok());
        time("delta-predict", &|| delta.predict(&queries).is_ok());
        time("wwknn-predict", &|| wwknn.predict(&queries).is_ok());
        time("leave-one-out", &|| matches!(Delta::new().listed(0).leave_one_out(&cohort), Some(Ok(_))));
        time("ranking", &|| Ranking::new().fit(&cohort).is_ok());
        time("k-medoids", &|| KMedoids::new().fit(&table).is_ok());
        time("density", &|| Density::new().fit(&table).is_ok());
    }
    group.finish();
    criterion.final_summary();
    Ok(())
}
