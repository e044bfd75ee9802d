//! Seeded workloads and timing that the benchmarks share.

use std::hint::black_box;
use std::time::Instant;

use rand::prelude::*;
use rand::rngs::ChaCha8Rng;
use rand_distr::StandardNormal;
use sain_core::{Column, Field, Kind, Result, Table};

const FACTORS: usize = 6;

/// Records driven by six hidden factors and noise. A third of the numeric columns are skewed, and
/// half of the nominal ones binary.
#[derive(Clone, Copy, Debug)]
pub struct Synthetic {
    /// The numeric columns.
    pub numeric: usize,
    /// The nominal columns.
    pub nominal: usize,
    /// The most categories in a nominal column.
    pub categories: usize,
    /// The share of cells that is missing.
    pub missing: f64,
    /// If not 0, the records lie in this many tight clusters.
    pub clusters: usize,
}

impl Synthetic {
    /// 16 numeric and 16 nominal columns, with 5% of the cells missing.
    pub const MIXED: Self = Self { numeric: 16, nominal: 16, categories: 15, missing: 0.05, clusters: 0 };
    /// 32 numeric columns.
    pub const NUMERIC: Self = Self { numeric: 32, nominal: 0, missing: 0.0, ..Self::MIXED };

    /// A table of `rows` records, and one of `queries` more from the same population.
    pub fn generate(&self, rows: usize, queries: usize) -> Result<(Table, Table)> {
        let mut rng = ChaCha8Rng::seed_from_u64(11);
        let normals =
            |rng: &mut ChaCha8Rng| -> [f64; FACTORS] { std::array::from_fn(|_| rng.sample(StandardNormal)) };
        let centres: Vec<_> = (0..self.clusters).map(|_| normals(&mut rng)).collect();
        let factors: Vec<_> = (0..rows + queries)
            .map(|_| centres.choose(&mut rng).copied().unwrap_or_else(|| normals(&mut rng)))
            .collect();
        let noise = if self.clusters == 0 { 0.6 } else { 0.05 };
        let (mut records, mut asked) = (Vec::new(), Vec::new());
        for at in 0..self.numeric + self.nominal {
            let (loadings, categories) =
                (normals(&mut rng), rng.random_range(self.categories / 5..=self.categories) as f64);
            let mut cells = factors.iter().map(|factors| {
                let signal: f64 =
                    factors.iter().zip(loadings).map(|(factor, loading)| factor * loading / 3.0).sum();
                match signal + noise * rng.sample::<f64, _>(StandardNormal) {
                    _ if rng.random_bool(self.missing) => f64::NAN,
                    value if at < self.numeric / 3 => (value / 2.0).exp(),
                    value if at < self.numeric => value,
                    value if at % 2 == 1 => f64::from(value > 0.4),
                    value => ((value + 2.0) / 4.0 * categories).clamp(0.0, categories - 1.0).floor(),
                }
            });
            let field =
                Field::new(format!("c{at}"), if at < self.numeric { Kind::Numeric } else { Kind::Nominal });
            records.push(Column::numeric(&field.name, cells.by_ref().take(rows)).with_field(field.clone())?);
            asked.push(Column::numeric(&field.name, cells).with_field(field)?);
        }
        Ok((Table::new(records)?, Table::new(asked)?))
    }
}

/// Runs `work`, and all that it spawns, on this many threads.
///
/// # Panics
/// If the threads cannot be started.
pub fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().expect("threads start").install(work)
}

/// The seconds of the fastest run of `work`, which is repeated for about `budget` seconds.
pub fn fastest<T>(budget: f64, mut work: impl FnMut() -> T) -> f64 {
    let (began, mut best) = (Instant::now(), f64::INFINITY);
    while best.is_infinite() || began.elapsed().as_secs_f64() < budget {
        let start = Instant::now();
        black_box(work());
        best = best.min(start.elapsed().as_secs_f64());
    }
    best
}
