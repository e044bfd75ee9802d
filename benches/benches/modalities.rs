//! Search with a signal among the criteria, nearest-neighbour warping, and each encoder. One thread.
//!
//! `peers/warping.py` searches the same series with dtaidistance.

use std::hint::black_box;
use std::time::Duration;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use sain_core::{
    Column, Field, Image, ImageView, Kind, Result, Signal, SignalScale, SignalView, SpikeRule, Table,
    TextView, Value,
};
use sain_encode::{
    BinaryImage, Convolutions, Encoder, GreyDescriptor, ImageTexture, SignalSummary, SoundBands,
    SpectralBands, SpikeEncoder, SpikeRates, TfIdf, Windows,
};
use sain_index::{Engine, Repository, Search};

const QUERIES: usize = 10;

/// Term `index` of SplitMix64, in [0, 1), which the peer's script computes too.
fn uniform(index: usize) -> f64 {
    let z = (index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    ((z ^ z >> 31) >> 11) as f64 / (1u64 << 53) as f64
}

fn walk(row: usize, length: usize) -> Vec<f64> {
    let step = |level: &mut f64, t| {
        *level += uniform(row * length + t) - 0.5;
        Some(*level)
    };
    (0..length).scan(0.0, step).collect()
}

/// The repository of all but the first rows, and those as queries.
fn split(rows: usize, scalars: usize, length: usize, view: SignalView) -> Result<(Repository, Table)> {
    let all = 0..QUERIES + rows;
    let series = Column::from_values(
        Field::new("series", Kind::Signal(view)),
        all.clone().map(|row| walk(row, length)),
    )?;
    let scalar =
        |at| Column::numeric(format!("x{at}"), all.clone().map(|row| uniform(((at + 1) << 32) + row)));
    let table = Table::new((0..scalars).map(scalar).chain([series]))?;
    let select = |rows: std::ops::Range<usize>| table.select(&rows.collect::<Vec<_>>()).renumbered();
    Ok((Repository::new(&select(QUERIES..all.end))?, select(0..QUERIES)))
}

fn search(criterion: &mut Criterion) {
    let (repository, queries) = split(100_000, 16, 128, SignalView::Auto).expect("a repository");
    let (pruned, plain) = (Search::nearest(10).batch(1), Search::nearest(10).engine(Engine::plain()));
    let (run, first) =
        (|queries, search| repository.search(queries, search).expect("matches"), queries.select(&[0]));
    assert_eq!(run(&first, &pruned), run(&first, &plain));
    let mut group = criterion.benchmark_group("16 scalars and a series");
    group
        .throughput(Throughput::Elements(QUERIES as u64))
        .bench_function("search", |b| b.iter(|| run(&queries, &pruned)));
    group
        .throughput(Throughput::Elements(1))
        .bench_function("plain scan", |b| b.iter(|| run(&first, &plain)));
}

fn warping(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("nearest by warping");
    group.throughput(Throughput::Elements(QUERIES as u64));
    // The sums of the nearest ids are those that dtaidistance finds.
    for (rows, length, id_sum) in [(100, 128, 390), (10_000, 128, 44_066), (1_000, 1024, 3423)] {
        let view = SignalView::Warping { band: 0.1, scale: SignalScale::Standard };
        let (repository, queries) = split(rows, 0, length, view).expect("a repository");
        let run = || repository.search(&queries, &Search::nearest(1).batch(1)).expect("matches");
        assert_eq!(run().iter().map(|matches| matches.hits[0].id.0).sum::<u64>(), id_sum);
        group.bench_function(format!("{rows}x{length}"), |b| b.iter(run));
    }
}

fn one_cell(kind: Kind, cell: impl Into<Value>) -> Column {
    Column::from_values(Field::new("cell", kind), [cell]).expect("a column")
}

fn time_encoder(
    criterion: &mut Criterion,
    name: &str,
    size: &str,
    column: &Column,
    encoder: Result<impl Encoder>,
) {
    let (encoder, cell) = (encoder.expect("an encoder"), column.get(0));
    criterion.bench_with_input(BenchmarkId::new(name, size), &cell, |b, cell| {
        b.iter(|| encoder.encode(cell).expect("features"))
    });
}

fn signal_encoders(criterion: &mut Criterion) {
    let threshold = None;
    for (channels, length) in [(1, 128), (14, 16_384)] {
        let signal =
            Signal::from_channels((0..channels).map(|channel| walk(channel, length))).expect("a signal");
        let (column, size) =
            (one_cell(Kind::Signal(SignalView::Auto), signal.clone()), format!("{channels}x{length}"));
        for (name, rule) in [
            ("sign", SpikeRule::Sign),
            ("threshold", SpikeRule::Threshold { threshold }),
            ("step-forward", SpikeRule::StepForward { threshold }),
            ("moving-window", SpikeRule::MovingWindow { window: 5, threshold }),
        ] {
            let encoder = SpikeEncoder::fit(&column, rule).expect("an encoder");
            criterion.bench_function(&format!("encode {name}/{size}"), |b| {
                b.iter(|| encoder.spikes(black_box(&signal)))
            });
        }
        let rates = SpikeRates::fit(&column, SpikeRule::Threshold { threshold });
        time_encoder(criterion, "encode spike-rates", &size, &column, rates);
        time_encoder(criterion, "encode summary", &size, &column, SignalSummary::fit(&column));
        time_encoder(criterion, "encode spectrum", &size, &column, SpectralBands::fit(&column, 12));
        time_encoder(criterion, "encode convolutions", &size, &column, Convolutions::fit(&column, 9996));
        criterion.bench_function(&format!("encode windows/{size}"), |b| {
            b.iter(|| Windows::new(64).step(32).cut(&signal))
        });
    }
    for (seconds, rate) in [(1, 8_000), (60, 44_100)] {
        let sound = Signal::new(walk(0, seconds * rate)).expect("a sound").with_rate(rate as f64);
        let column = one_cell(Kind::Signal(SignalView::Auto), sound);
        time_encoder(
            criterion,
            "encode sound",
            &format!("{seconds}s"),
            &column,
            SoundBands::fit(&column, 32),
        );
    }
}

fn other_encoders(criterion: &mut Criterion) {
    for side in [28, 1024] {
        let pixels: Vec<f32> = (0..side * side).map(|at| uniform(at) as f32).collect();
        let column =
            one_cell(Kind::Image(ImageView::Grey), Image::new(side, side, pixels).expect("an image"));
        let size = format!("{side}x{side}");
        time_encoder(criterion, "encode binary", &size, &column, BinaryImage::fit(&column, None));
        time_encoder(criterion, "encode grey", &size, &column, GreyDescriptor::fit(&column));
        time_encoder(criterion, "encode texture", &size, &column, ImageTexture::fit(&column));
    }
    for words in [20, 20_000] {
        let text: String =
            (0..words).map(|at| format!("word{} ", 5000f64.powf(uniform(at)) as u32)).collect();
        let column = Column::from_values(Field::new("note", Kind::Text(TextView::TfIdf)), [&text[..]; 3]);
        let encoder = TfIdf::fit(&column.expect("a column"), &TextView::TfIdf).expect("an encoder");
        criterion.bench_function(&format!("encode tf-idf/{words}"), |b| {
            b.iter(|| encoder.vector(black_box(&text)))
        });
    }
}

fn settings() -> Criterion {
    rayon::ThreadPoolBuilder::new()
        .num_threads(1)
        .use_current_thread()
        .build_global()
        .expect("the first pool");
    Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(1))
}

criterion_group!(name = benches; config = settings(); targets = search, warping, signal_encoders, other_encoders);
criterion_main!(benches);
