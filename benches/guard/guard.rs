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
use sain_core::{Column, Field, Kind, Table};
use sain_index::{Engine, Repository, Search};
use serde_json::json;

const ROWS: usize = 300_000;
const EMBEDDED_ROWS: usize = 50_000;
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

/// Each row's numbers as one vector.
fn embedded(table: &Table) -> sain_core::Result<Table> {
    let columns = Vec::from_iter(table.columns().iter().filter_map(Column::numbers));
    let vectors = (0..table.len()).map(|row| Vec::from_iter(columns.iter().map(|numbers| numbers[row])));
    Table::new([Column::from_values(Field::new("note", Kind::Embedding), vectors)?])
}

fn guard() -> Result<bool, Box<dyn std::error::Error + Send + Sync>> {
    let criterion = &mut Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(600));
    let (mut results, mut holds) = (Vec::new(), true);
    let (mixed, ten) = (Synthetic::MIXED.generate(ROWS, QUERIES)?, Search::nearest(10));
    let (vectors, asked) =
        Synthetic { numeric: 96, ..Synthetic::NUMERIC }.generate(EMBEDDED_ROWS, QUERIES)?;
    for (workload, (records, queries), search) in [
        ("mixed", mixed.clone(), ten.clone()),
        ("numeric", Synthetic::NUMERIC.generate(ROWS, QUERIES)?, ten.clone()),
        ("filtered", mixed, ten.clone().matching("c10>=0")?.matching("c17=0")?),
        ("embedding", (embedded(&vectors)?, embedded(&asked)?), ten),
    ] {
        let tenth = records.select(&Vec::from_iter(0..records.len() / 10));
        let repositories = [Repository::new(&tenth)?, Repository::new(&records)?];
        let one_query = queries.select(&[0]);
        let plainly = search.clone().engine(Engine::plain());
        if repositories[1].search(&one_query, &search)? != repositories[1].search(&one_query, &plainly)? {
            return Err(format!("{workload}: the search and the plain scan disagree").into());
        }
        let plain = time(criterion, &format!("{workload}/plain"), &repositories[1], &one_query, &plainly, 1);
        let mut judge = |name: &str, queries: &Table, search: &Search, passes: [usize; 2]| {
            let name = format!("{workload}/{name}");
            Times {
                plain,
                by_rows: [0, 1]
                    .map(|at| time(criterion, &name, &repositories[at], queries, search, passes[at])),
            }
        };

        for (name, search) in [("one", search.clone().batch(1)), ("batch", search.clone())] {
            let times = judge(name, &queries, &search, [1, 1]);
            let (growth, lead) = (times.growth(), times.lead());
            println!(
                "{workload}/{name}: {growth:.1}x the time for 10x the rows, {lead:.0}x as fast as the plain scan"
            );
            holds &= times.is_linear() && times.keeps_lead();
            results.push(json!({ "name": format!("{workload}/{name} lead over the plain scan"), "unit": "times", "value": lead }));
            results.push(json!({ "name": format!("{workload}/{name} speed"), "unit": "queries/s", "value": times.by_rows[1].recip() }));
        }

        let without_kernel = judge("slowed: no kernel", &one_query, &plainly, [1, 1]);
        let superlinear = judge("slowed: repeated passes", &one_query, &search, [10, 1000]);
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
