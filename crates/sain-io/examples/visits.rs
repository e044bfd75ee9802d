//! Summarises events in the MEDS layout as of a date, and says how long that took.
//!
//! `cargo run --release -p sain-io --features parquet --example visits -- EVENTS.parquet 2021-01-01 OUT.csv`

use std::time::Instant;

use sain_io::{Visits, write_csv};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, events, as_of, output] = &Vec::from_iter(std::env::args())[..] else {
        println!("Give a file of events, a date, and a CSV file to write.");
        return Ok(());
    };
    let start = Instant::now();
    let records = Visits::new("subject_id", "time", as_of).long("code", ["numeric_value"]).read(events)?;
    println!("{:.3} s for {} patients", start.elapsed().as_secs_f64(), records.len());
    Ok(write_csv(&records, std::fs::File::create_new(output)?)?)
}
