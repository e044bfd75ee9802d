//! Seeded tables that mix every scalar kind with ties, gaps, skew and outliers.

use rand::prelude::*;
use rand::rngs::ChaCha8Rng;
use sain_core::{Column, Field, Kind, Scale, Table, Value};

pub(crate) fn seeded(seed: u64) -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(seed)
}

/// More codes than a byte tells apart, in families that lie scattered among them.
fn many_codes() -> Kind {
    let apart = |a: u32, b: u32| match a.abs_diff(b) {
        steps if steps % 23 == 0 => f64::from(steps) / 600.0,
        steps => (f64::from(steps) / 8.0).min(1.0),
    };
    Kind::Expert {
        labels: (0..300).map(|code| format!("D{code}")).collect(),
        distances: (0..300).map(|a| (0..300).map(|b| apart(a, b)).collect()).collect(),
    }
}

pub(crate) fn table(rng: &mut ChaCha8Rng, rows: usize, columns: usize) -> Table {
    let factors: Vec<f64> = (0..rows).map(|_| rng.random()).collect();
    let (is_skewed, noise) = (rng.random_bool(0.4), *[0.0, 0.1, 1.0].choose(rng).unwrap());
    // Wholly numeric and mostly nominal tables each have bounds of their own.
    let kinds = [0..14, 0..14, 0..1, 0..5, 7..11, 9..11, 9..14].choose(rng).unwrap().clone();
    let column = |at: usize| {
        let (kind, gaps) =
            (rng.random_range(kinds.clone()), *[0.0, 0.0, 0.05, 0.6, 0.99].choose(rng).unwrap());
        let letters = || ["a", "b", "c"].map(String::from).to_vec();
        let distances = vec![vec![0.0, 0.1, 0.9], vec![0.1, 0.0, 0.5], vec![0.9, 0.5, 0.0]];
        let field = |kind| Field::new(format!("c{at}"), kind);
        let (field, cell): (Field, fn(f64) -> Value) = match kind {
            0 => (field(Kind::Numeric), |x| x.into()),
            1 => (field(Kind::Numeric), |x| (20.0 * x).exp().into()),
            2 => (field(Kind::Numeric), |x| (5.0 * x).round().into()),
            3 => (field(Kind::Numeric).scale(Scale::Rank), |x| (300.0 * x).round().into()),
            4 => (field(Kind::Numeric).scale(Scale::Robust), |x| (-1e6 * x).into()),
            5 => (field(Kind::Numeric).lattice(), |x| (40.0 * x).round().into()),
            6 => (field(Kind::Numeric), |x| if x > 0.995 { 7.1 } else { 0.1 }.into()),
            7 => (field(Kind::Boolean), |x| (x > 0.6).into()),
            8 => (field(Kind::AsymmetricBinary), |x| (x > 0.7).into()),
            9 => (field(Kind::Nominal), |x| (4.0 * x).round().into()),
            10 => (field(Kind::Nominal), |x| (700.0 * x).round().into()),
            11 => (field(Kind::Ordinal(letters())), |x| ["a", "b", "c"][(2.99 * x) as usize].into()),
            12 if at < 6 => (field(many_codes()), |x| format!("D{}", (310.0 * x) as usize).into()),
            _ => (field(Kind::Expert { labels: letters(), distances }), |x| {
                ["a", "b", "c", "d"][(3.99 * x) as usize].into()
            }),
        };
        let weight = if is_skewed && at > 0 { *[0.0, 1e-6, 1.0, 300.0].choose(rng).unwrap() } else { 1.0 };
        let cells = factors.iter().map(|factor| match rng.random_bool(gaps) {
            true => Value::Missing,
            false => cell((factor + noise * rng.random::<f64>()) / (1.0 + noise)),
        });
        Column::from_values(field.weight(weight), cells).unwrap()
    };
    Table::new((0..columns).map(column)).unwrap()
}

pub(crate) fn rows(table: &Table, rows: impl IntoIterator<Item = usize>) -> Table {
    table.select(&Vec::from_iter(rows))
}
