//! An order of the rows that looks random, and depends on what they hold but not on where they stand.

use sain_core::{Cells, Column, Role, Table};

/// The rows, by a hash of their cells. Equal rows are scattered, so that none of their values is favoured.
pub(super) fn shuffled(table: &Table, seed: u64) -> Vec<usize> {
    let patient = table.patient_column().map(Column::name);
    let mut hashes = vec![seed; table.len()];
    for column in
        table.columns().iter().filter(|it| it.field().role != Role::Ignored || Some(it.name()) == patient)
    {
        let name = of_text(column.name());
        for (hash, cell) in hashes.iter_mut().zip(of_cells(column.cells())) {
            *hash = hash.wrapping_add(mix(name ^ mix(cell)));
        }
    }
    let mut order: Vec<(u64, usize)> = hashes.into_iter().zip(0..).collect();
    order.sort_unstable();
    for equal in order.chunk_by_mut(|a, b| a.0 == b.0) {
        equal.iter_mut().zip(0..).for_each(|((hash, _), copy)| *hash = mix(mix(*hash) ^ copy));
    }
    order.sort_unstable();
    order.into_iter().map(|(_, row)| row).collect()
}

fn of_cells(cells: &Cells) -> Vec<u64> {
    match cells {
        Cells::Numbers(numbers) => {
            numbers.iter().map(|x| if x.is_nan() { 1 } else { (x + 0.0).to_bits() }).collect()
        }
        Cells::Labels(labels) => labels.iter().map(|label| label.map_or(1, of_text)).collect(),
        Cells::Values(values) => values.iter().map(|value| of_text(&format!("{value:?}"))).collect(),
    }
}

fn of_text(text: &str) -> u64 {
    text.bytes().fold(0, |hash, byte| mix(hash ^ u64::from(byte)))
}

/// The SplitMix64 step. The standard library's hash may change between releases, and with it the matches.
fn mix(x: u64) -> u64 {
    let x = x.wrapping_add(0x9E37_79B9_7F4A_7C15);
    let x = (x ^ (x >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let x = (x ^ (x >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    x ^ (x >> 31)
}
