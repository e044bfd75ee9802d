//! Matching on one thread. With `--write FOLDER` it writes the smaller study for `peers/matching.R` instead.

use std::time::Instant;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use sain_benches::{Synthetic, on_threads};
use sain_core::{Column, Result, Table};
use sain_infer::Matching;

/// About one record in ten is treated, and more of those whose first two criteria are high.
fn study(shape: Synthetic, rows: usize) -> Result<Table> {
    let (table, mut rng) = (shape.generate(rows, 0)?.0, ChaCha8Rng::seed_from_u64(0));
    let [a, b] = [0, 1].map(|at| sain_stats::ranks(&table.columns()[at].numbers().unwrap_or_default(), None));
    let chance = |row: usize| (0.1 * (a[row] + b[row]) / rows as f64).clamp(0.0, 1.0);
    let treated = (0..rows)
        .map(|row| f64::from(rng.random::<f64>() < if chance(row).is_nan() { 0.1 } else { chance(row) }));
    Table::new(table.columns().iter().cloned().chain([Column::numeric("treated", treated)]))
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    const PEER_ROWS: usize = 20_000;
    if let Some(folder) = std::env::args().skip_while(|argument| argument != "--write").nth(1) {
        let file = std::fs::File::create(format!("{folder}/study.csv"))?;
        return Ok(sain_io::write_csv(&study(Synthetic::NUMERIC, PEER_ROWS)?, file)?);
    }
    let studies = [
        ("numeric", Synthetic::NUMERIC, PEER_ROWS),
        ("numeric", Synthetic::NUMERIC, 1_000_000),
        ("mixed", Synthetic::MIXED, 1_000_000),
    ];
    for (name, shape, rows) in studies {
        let (table, matching, start) = (study(shape, rows)?, Matching::new("treated=1")?, Instant::now());
        let matched = on_threads(1, || matching.fit(&table))?;
        let seconds = start.elapsed().as_secs_f64();
        assert_eq!(matched.controls_used(), matched.treated);
        let largest = |gap: fn(&sain_infer::Balance) -> Option<f64>| {
            matched.balance.iter().filter_map(gap).fold(0.0, |a, b| b.abs().max(a))
        };
        let (before, after) = (largest(|it| it.before.standardised), largest(|it| it.after.standardised));
        println!(
            "{name}, {} among {rows}: {seconds:.2} s; largest standardised difference {before:.3}, then {after:.3}",
            matched.treated
        );
    }
    Ok(())
}
