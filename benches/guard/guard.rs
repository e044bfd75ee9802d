//! Fails when search time stops being linear in the rows, or its lead over the plain scan collapses.
//!
//! Only ratios within one run are judged, and each time is the fastest of many, so a slow or noisy
//! machine passes. Every run also judges two deliberately slowed searches, and fails unless both are caught.

use std::hint::black_box;
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use criterion::Criterion;
use sain_benches::{Synthetic, on_threads};
use sain_core::Table;
use sain_index::{Engine, Repository, Search};
use serde_json::json;

const ROWS: [usize; 2] = [30_000, 300_000];
const QUERIES: usize = 64;
/// Ten times the rows may take this many times as long. Quadratic work would take 100.
const MOST_GROWTH: f64 = 20.0;
/// The least lead over the plain scan, a small part of what any vector instruction set reaches.
const LEAST_LEAD: f64 = 30.0;

/// Seconds per query.
#[derive(Clone, Copy)]
struct Times {
    plain: f64,
    by_rows: [f64; 2],
}

impl Times {
    fn growth(&self) -> f64 {
        self.by_rows[1] / self.by_rows[0]
    }

    fn lead(&self) -> f64 {
        self.plain / self.by_rows[1]
    }

    fn is_linear(&self) -> bool {
        self.growth() <= MOST_GROWTH
    }

    fn keeps_lead(&self) -> bool {
        self.lead() >= LEAST_LEAD
    }
}

fn time(
    criterion: &mut Criterion,
    name: &str,
    repository: &Repository,
    queries: &Table,
    search: &Search,
    passes: usize,
) -> f64 {
    let mut best = f64::INFINITY;
    criterion.bench_function(&format!("{name}/{}", repository.len()), |bencher| {
        bencher.iter_custom(|iterations| {
            let start = Instant::now();
            for _ in 0..iterations as usize * passes {
                black_box(repository.search(queries, search).expect("the search runs"));
            }
            best = best.min(start.elapsed().as_secs_f64() / iterations as f64);
            start.elapsed()
        });
    });
    best / queries.len() as f64
}

fn guard() -> Result<bool, Box<dyn std::error::Error + Send + Sync>> {
    let criterion = &mut Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(600));
    let (mut results, mut holds) = (Vec::new(), true);
    for (workload, synthetic) in [("mixed", Synthetic::MIXED), ("numeric", Synthetic::NUMERIC)] {
        let (records, queries) = synthetic.generate(ROWS[1], QUERIES)?;
        let repositories =
            [Repository::new(&records.select(&Vec::from_iter(0..ROWS[0])))?, Repository::new(&records)?];
        let (search, one_query) = (Search::nearest(10), queries.select(&[0]));
        let plainly = search.clone().engine(Engine::plain());
        if repositories[1].search(&one_query, &search)? != repositories[1].search(&one_query, &plainly)? {
            return Err(format!("{workload}: the search and the plain scan disagree").into());
        }
        let plain = time(criterion, &format!("{workload}/plain"), &repositories[1], &one_query, &plainly, 1);
        let mut judge = |name: &str, queries: &Table, search: &Search, passes: fn(usize) -> usize| {
            let name = format!("{workload}/{name}");
            Times {
                plain,
                by_rows: repositories
                    .each_ref()
                    .map(|r| time(criterion, &name, r, queries, search, passes(r.len()))),
            }
        };

        for (name, search) in [("one", search.clone().batch(1)), ("batch", search.clone())] {
            let times = judge(name, &queries, &search, |_| 1);
            let (growth, lead) = (times.growth(), times.lead());
            println!(
                "{workload}/{name}: {growth:.1}x the time for 10x the rows, {lead:.0}x as fast as the plain scan"
            );
            holds &= times.is_linear() && times.keeps_lead();
            results.push(json!({ "name": format!("{workload}/{name} lead over the plain scan"), "unit": "times", "value": lead }));
            results.push(json!({ "name": format!("{workload}/{name} speed"), "unit": "queries/s", "value": times.by_rows[1].recip() }));
        }

        let without_kernel = judge("slowed: no kernel", &one_query, &plainly, |_| 1);
        let superlinear =
            judge("slowed: repeated passes", &one_query, &search, |rows| (rows / 3000).pow(2) / 10);
        if without_kernel.keeps_lead() || superlinear.is_linear() {
            return Err(format!("{workload}: the guard let a deliberately slowed search pass").into());
        }
    }
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("guard.json");
    std::fs::write(&path, serde_json::to_string_pretty(&results)?)?;
    println!("results are in {}", path.display());
    Ok(holds)
}

fn main() -> ExitCode {
    match on_threads(1, guard) {
        Ok(true) => return ExitCode::SUCCESS,
        Ok(false) => eprintln!(
            "the guard fails: growth may be at most {MOST_GROWTH}x, and the lead at least {LEAST_LEAD}x"
        ),
        Err(error) => eprintln!("the guard fails: {error}"),
    }
    ExitCode::FAILURE
}
