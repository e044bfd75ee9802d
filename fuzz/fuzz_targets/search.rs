#![no_main]

use sain_core::{Column, Field, Kind, Scale, Table};
use sain_encode::Metric;
use sain_index::{Engine, Repository, Search};
use sain_metric::MissingRule;

/// Each column is a kind, a weight, and bytes that repeat to fill it, so a short input makes a long table.
type Input = (u16, u8, u8, Vec<(u8, u8, Vec<u8>)>);

/// A matrix over the codes 0 to 39.
fn expert(bytes: &[u8]) -> Kind {
    let byte = |at: usize| bytes.get(at % bytes.len().max(1)).copied().unwrap_or(u8::MAX);
    let apart = |a: usize, b: usize| if a == b { 0.0 } else { f64::from(byte(a * b + a + b)) / 255.0 };
    Kind::Expert {
        labels: (0..40).map(|code| code.to_string()).collect(),
        distances: (0..40).map(|a| (0..40).map(|b| apart(a, b)).collect()).collect(),
    }
}

fn column(at: usize, rows: usize, (kind, weight, bytes): &(u8, u8, Vec<u8>)) -> Column {
    let field = |kind| {
        Field::new(format!("c{at}"), kind).weight([1.0, 1.0, 1.0, 0.0, 1e-9, 50.0][usize::from(*weight) % 6])
    };
    let (field, value): (Field, fn(f64) -> f64) = match kind % 9 {
        0 => (field(Kind::Numeric), |x| x),
        1 => (field(Kind::Numeric), |x| (x - 128.0).exp()),
        2 => (field(Kind::Numeric).scale(Scale::Rank), |x| x),
        3 => (field(Kind::Numeric).scale(Scale::Robust), |x| 1e15 + x),
        4 => (field(Kind::Numeric).lattice(), |x| x),
        5 => (field(Kind::AsymmetricBinary), |x| x % 2.0),
        6 => (field(Kind::Nominal), |x| x % 3.0),
        7 => (field(expert(bytes)), |x| x % 43.0),
        _ => (field(Kind::Nominal), |x| x),
    };
    let byte = |row: usize| {
        bytes.get(row % bytes.len().max(1)).map_or(0, |byte| byte.wrapping_mul(1 + (row / 7 % 251) as u8))
    };
    let cells = (0..rows).map(byte).map(|byte| if byte == 0 { f64::NAN } else { value(byte.into()) });
    Column::numeric("", cells).with_field(field).unwrap()
}

libfuzzer_sys::fuzz_target!(|input: Input| {
    let (rows, rule, k, columns) = input;
    let rows = 3 + usize::from(rows) % if rule > 240 { 9000 } else { 300 };
    let all =
        Table::new(columns.iter().take(70).enumerate().map(|(at, spec)| column(at, rows, spec))).unwrap();
    let rule = [MissingRule::Worst, MissingRule::Skip, MissingRule::Expected][usize::from(rule) % 3];
    let Ok(metric) = Metric::new().missing(rule).fit(&all) else { return };
    let repository = Repository::with_metric(metric, &all.select(&Vec::from_iter(2..rows))).unwrap();
    let (queries, nearest) = (all.select(&[0, 1, 2]), Search::nearest(1 + usize::from(k) % 20));
    let plainly =
        |search: &Search| repository.search(&queries, &search.clone().engine(Engine::plain())).unwrap();
    let at_a_record = plainly(&nearest)[1].hits.last().map_or(0.0, |hit| hit.distance);
    let condition = format!("c0{}{}", ["=", "!=", "<", ">="][usize::from(k) / 64], all.columns()[0].get(2));
    // Not every column takes every condition.
    let filtered =
        nearest.clone().matching(condition).ok().filter(|it| repository.search(&queries, it).is_ok());
    for search in
        [nearest.clone(), nearest.with_ties(), Search::within(at_a_record)].into_iter().chain(filtered)
    {
        let expected = plainly(&search);
        for engine in Engine::available().into_iter().chain([Engine::default().shared_by(2)]) {
            assert_eq!(repository.search(&queries, &search.clone().engine(engine)).unwrap(), expected);
        }
    }
});
