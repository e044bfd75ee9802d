//! A small service over a stored repository: one thread keeps the records up to date by key, while
//! others answer searches. A reader never waits, and never sees half a change.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use sain::index::Writer;
use sain::prelude::*;

/// A made-up patient at their n-th visit.
fn patient(mrn: u64, visit: u64) -> Record {
    record! {
        "mrn" => mrn,
        "age" => 35 + mrn * 7 % 50,
        "systolic" => 105 + (mrn * 13 + visit * 5) % 60,
        "smoker" => mrn.is_multiple_of(4),
        "admitted" => if mrn.is_multiple_of(3) { "yes" } else { "no" },
    }
}

/// Each round, five patients come back, five are new, and one asks to be forgotten.
fn keep_up_to_date(writer: &Writer) -> sain::Result<()> {
    for round in 1..=10 {
        let back = (0..5).map(|at| patient(1100 + 5 * round + at, round));
        let new = (0..5).map(|at| patient(2000 + 5 * round + at, 0));
        writer.upsert(&Table::from_records(&Vec::from_iter(back.chain(new)))?)?;
        writer.remove_keys(&[(1000 + round).to_string()])?;
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("clinic.sain");
    let first = Table::from_records(&Vec::from_iter((1000..1500).map(|mrn| patient(mrn, 0))))?;
    Repository::labelled(&first.with_role("mrn", Role::Key)?, &Metric::new(), &Target::classes("admitted"))?
        .save(&path)?;

    // The search is plain data, and sees whatever records the repository has when it runs.
    let (writer, search) = (Writer::open(&path)?, Search::nearest(3).matching("age>=60")?.with_records());
    let (query, is_done) =
        (record! { "age" => 66, "systolic" => 140, "smoker" => true }, AtomicBool::new(false));
    let read = || -> sain::Result<usize> {
        let mut answered = 0;
        while !is_done.load(Ordering::Relaxed) {
            writer.snapshot()?.find_one(&query, &search)?;
            answered += 1;
        }
        Ok(answered)
    };
    thread::scope(|scope| {
        let readers = [scope.spawn(read), scope.spawn(read)];
        let written = keep_up_to_date(&writer);
        is_done.store(true, Ordering::Relaxed);
        for reader in readers {
            println!(
                "a reader answered {} searches meanwhile",
                reader.join().expect("the reader does not panic")?
            );
        }
        written
    })?;

    let repository = writer.snapshot()?;
    println!("{} records; patient 1001 is forgotten: {}", repository.len(), repository.get(1001)?.is_none());
    for found in repository.find_one(&query, &search)?.neighbours {
        let values =
            found.record.iter().flat_map(Record::iter).map(|(name, value)| format!("{name} {value}"));
        println!(
            "{} at {:.3}: {}",
            found.key.unwrap_or_default(),
            found.distance,
            Vec::from_iter(values).join(", ")
        );
    }
    Ok(())
}
