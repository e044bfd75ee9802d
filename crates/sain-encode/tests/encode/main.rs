//! Encoders and fitted distances against closed forms and other libraries' values.

mod media;
mod signals;
mod words;

use sain_core::{Column, Field, Kind, Result, Table, Value};
use sain_encode::Metric;

fn column<V: Into<Value>>(kind: Kind, cells: impl IntoIterator<Item = V>) -> Column {
    Column::from_values(Field::new("x", kind), cells).expect("cells that suit the kind")
}

/// The distance from the first cell to each, under a metric fitted on them all.
fn distances_from_first(column: &Column) -> Result<Vec<f64>> {
    let table = Table::new([column.clone()])?;
    let metric = Metric::new().fit(&table)?;
    let points = metric.encode(&table)?;
    Ok((0..table.len()).filter_map(|row| metric.distance(points.get(0), points.get(row))).collect())
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    let is_close =
        found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(is_close, "{found:?} is not {expected:?}");
}

#[track_caller]
fn assert_refused(column: &Column, words: &[&str]) {
    let message = distances_from_first(column).expect_err("a fault").to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
}
