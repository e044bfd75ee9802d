//! Search on criteria that are no scalars, on one thread. `peers/rich_search.py` makes the inputs and times the peers.
//!
//! Usage: `cargo bench -p sain-benches --bench rich_search -- FOLDER [NAME…]`

use std::path::Path;
use std::time::Instant;

use sain_benches::{Synthetic, fastest, on_threads};
use sain_core::{Column, Field, Kind, SignalView, Table, TextView, Value};
use sain_index::{Engine, Repository, Search};

type Outcome<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// The last rows of each input are its queries.
const QUERIES: usize = 256;

/// A file of `f32`: the length of a row, and then the rows.
fn matrix(path: &Path) -> Outcome<Vec<Vec<f64>>> {
    let bytes = std::fs::read(path)?;
    let numbers =
        Vec::from_iter(bytes.as_chunks().0.iter().map(|&bytes| f64::from(f32::from_le_bytes(bytes))));
    Ok(numbers[1..].chunks(numbers[0] as usize).map(<[f64]>::to_vec).collect())
}

fn column(folder: &Path, name: &str) -> Outcome<Column> {
    let rows = |name: &str| matrix(&folder.join(format!("{name}.f32")));
    let lines = || std::fs::read_to_string(folder.join("sentences.txt"));
    let vectors = |name| Outcome::Ok(Vec::from_iter(rows(name)?.into_iter().map(Value::from)));
    let signs = |row: Vec<f64>| Value::from(Vec::from_iter(row.iter().map(|&x| x > 0.0)));
    let (kind, cells) = match name {
        "text" => (Kind::Text(TextView::TfIdf), lines()?.lines().map(Value::from).collect()),
        "sets" => (Kind::Set, lines()?.lines().map(|line| Value::set(line.split(' '))).collect()),
        "bits" => (Kind::Bits, rows("sentences")?.into_iter().map(signs).collect()),
        "summary" => (Kind::Signal(SignalView::Summary), vectors("walks")?),
        "convolutions" => (Kind::Signal(SignalView::Convolutions), vectors("walks")?),
        _ => (Kind::Embedding, vectors(name)?),
    };
    Ok(Column::from_values(Field::new(name, kind), cells)?)
}

fn time(name: &str, table: &Table) -> Outcome<Repository> {
    let rows = table.len() - QUERIES;
    let (records, queries) =
        (table.select(&Vec::from_iter(0..rows)), table.select(&Vec::from_iter(rows..table.len())));
    let start = Instant::now();
    let (repository, search) = (Repository::new(&records)?, Search::nearest(10));
    let built = start.elapsed().as_secs_f64();
    let plain = repository.search(&queries.select(&[0, 1, 2]), &search.clone().engine(Engine::plain()))?;
    assert_eq!(repository.search(&queries, &search)?[..3], plain);
    let each = |search: Search| 1e3 * fastest(0.5, || repository.search(&queries, &search)) / QUERIES as f64;
    let (one, batch) = (each(search.clone().batch(1)), each(search));
    println!("{name}, {rows} rows: built in {built:.2} s; {one:.4} ms one query, {batch:.4} ms in a batch");
    Ok(repository)
}

/// Writes the vectors that a view compares, for the peers to search.
fn write_view(folder: &Path, repository: &Repository, column: &Column) -> Outcome<()> {
    let points = repository.metric().encode(&Table::new([column.clone()])?)?;
    let words = |row: usize| &points.get(row).complexes[0];
    let mut bytes = (2.0 * words(0).len() as f32).to_le_bytes().to_vec();
    bytes.extend((0..points.len()).flat_map(words).flat_map(|word| word.to_le_bytes()));
    Ok(std::fs::write(folder.join(format!("{}.f32", column.name())), bytes)?)
}

fn main() -> Outcome<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1).filter(|argument| !argument.starts_with("--")));
    let Some((folder, chosen)) = arguments.split_first() else {
        println!("Give the folder that peers/rich_search.py has prepared.");
        return Ok(());
    };
    let names = ["topics", "sentences", "summary", "convolutions", "text", "sets", "bits"];
    for name in names.into_iter().filter(|name| chosen.is_empty() || chosen.iter().any(|it| it == name)) {
        let (folder, column) = (Path::new(folder), column(Path::new(folder), name)?);
        let repository = on_threads(1, || time(name, &Table::new([column.clone()])?))?;
        if matches!(column.kind(), Kind::Signal(_)) {
            write_view(folder, &repository, &column)?;
        }
        let scalars = Synthetic { numeric: 16, ..Synthetic::NUMERIC }.generate(column.len(), 0)?.0;
        let beside = Table::new(scalars.columns().iter().cloned().chain([column]))?;
        on_threads(1, || time(&format!("{name} beside 16 scalars"), &beside))?;
    }
    Ok(())
}
