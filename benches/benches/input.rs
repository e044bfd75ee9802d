//! Reading tables and ClinVar XML. The peer is `peers/input.py`.

use std::fmt::Write;
use std::hint::black_box;
use std::path::Path;

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use sain_io::{Reader, VariationArchives};

/// Numbers of up to four decimals, or codes from 0 to 9 in the last `coded` columns.
fn csv(rows: usize, columns: usize, coded: usize) -> String {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let mut text = (0..columns).map(|column| format!("c{column}")).collect::<Vec<_>>().join(",") + "\n";
    for column in (0..rows).flat_map(|_| 0..columns) {
        let end = if column + 1 == columns { '\n' } else { ',' };
        match column + coded < columns {
            true => write!(text, "{}{end}", f64::from(rng.random_range(-30_000..30_000)) / 1e4),
            false => write!(text, "{}.0{end}", rng.random_range(0..10)),
        }
        .unwrap();
    }
    text
}

fn input(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("input");
    group.sample_size(10).sampling_mode(SamplingMode::Flat);
    for (name, rows, columns, coded) in [
        ("table", 1_000_000, 32, 0),
        ("table", 100, 60_000, 0),
        ("queries", 2000, 45, 37),
        ("queries", 2000, 1000, 0),
    ] {
        group.throughput(Throughput::Elements((rows * columns) as u64));
        let mut prepared = None;
        group.bench_function(format!("{name}/{rows}x{columns}"), |bencher| {
            let (reader, text) = prepared.get_or_insert_with(|| {
                let text = csv(rows, columns, coded);
                let reader = Reader::new().categorical((columns - coded..columns).map(|at| format!("c{at}")));
                let table = reader.read_bytes(&text).unwrap();
                assert_eq!((table.len(), table.columns().len()), (rows, columns));
                (if name == "queries" { reader.queries(&table.schema()) } else { reader }, text)
            });
            bencher.iter(|| reader.read_bytes(black_box(&text)).unwrap());
        });
    }

    let Some(data) = std::env::var_os("SAIN_DATA") else { return };
    let diabetes = Path::new(&data).join("diabetes-130/diabetic_data.csv.gz");
    let reader = Reader::new().categorical(["diag_1", "diag_2", "diag_3"]);
    group.throughput(Throughput::Elements(101_766 * 50));
    group.bench_function("diabetes-130", |bencher| {
        bencher.iter(|| assert_eq!(reader.read(&diabetes).unwrap().len(), 101_766));
    });

    let xml =
        std::fs::read_to_string(Path::new(&data).join("clinvar/VCV000000002.xml")).unwrap().repeat(1000);
    group.throughput(Throughput::Bytes(xml.len() as u64));
    group.bench_function("clinvar-xml", |bencher| {
        bencher.iter(|| assert_eq!(VariationArchives::new(xml.as_bytes()).unwrap().flatten().count(), 1000));
    });
}

criterion_group!(benches, input);
criterion_main!(benches);
