//! Reading tables as users save them.

#[cfg(feature = "clinvar")]
mod clinvar;
mod exports;
mod expression;
mod formats;
mod inference;
mod layout;
mod limits;
mod media;
mod queries;
mod resaved;
mod schemas;
#[cfg(feature = "parquet")]
mod typed;
mod visits;

use std::fmt::Debug;
use std::path::{Path, PathBuf};

use sain_core::{Result, Table};
use sain_io::Reader;

fn small_data(name: &str) -> PathBuf {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../data")).join(name)
}

fn large_data(name: &str) -> PathBuf {
    Path::new(&std::env::var_os("SAIN_DATA").expect("SAIN_DATA names the data folder")).join(name)
}

#[cfg(any(feature = "clinvar", feature = "image", feature = "parquet", feature = "xlsx"))]
fn fixture(name: &str) -> PathBuf {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/files")).join(name)
}

#[track_caller]
fn read(text: &str) -> Table {
    Reader::new().read_bytes(text).unwrap()
}

/// A column's cells, parted by spaces, with `?` for a gap.
#[track_caller]
fn cells(table: &Table, name: &str) -> String {
    table.column(name).unwrap().values().map(|value| value.to_string()).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_refused<T: Debug>(result: Result<T>, parts: &[&str]) {
    let message = result.unwrap_err().to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}

#[track_caller]
fn assert_noted(table: &Table, part: &str) {
    assert!(table.notes().iter().any(|note| note.contains(part)), "{:?}", table.notes());
}

#[cfg(feature = "gzip")]
fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    std::io::Write::write_all(&mut encoder, bytes).unwrap();
    encoder.finish().unwrap()
}
