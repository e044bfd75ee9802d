//! Signals, images, text and the other non-scalar criteria: search against the plain scan, and what
//! the search assumes of their distances.

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use sain_core::{
    Column, Field, Image, ImageView, Kind, Result, Signal, SignalScale, SignalView, SpikeRule, Table,
    TextView, Value,
};
use sain_encode::{Dense, Metric};
use sain_index::{Engine, Repository, Search};
use sain_metric::MissingRule;

const WORDS: [&str; 9] = ["pain", "chest", "fever", "cough", "night", "rest", "acute", "left", "mild"];

fn kinds() -> Vec<Kind> {
    let weighted =
        |rule, euclidean| SignalView::Spikes { rule, time_weights: vec![1.0, 3.0, 0.0], euclidean };
    let views = [
        SignalView::Auto,
        SignalView::Warping { band: 0.0, scale: SignalScale::Unit },
        SignalView::Warping { band: 1.0, scale: SignalScale::Standard },
        SignalView::spikes(SpikeRule::Sign),
        weighted(SpikeRule::StepForward { threshold: None }, false),
        weighted(SpikeRule::MovingWindow { window: 4, threshold: Some(0.5) }, true),
        SignalView::spike_rates(),
        SignalView::Summary,
        SignalView::spectrum(),
        SignalView::sound(),
        SignalView::Convolutions,
    ];
    let others = [
        Kind::Image(ImageView::Grey),
        Kind::Image(ImageView::Binary { threshold: None }),
        Kind::Text(TextView::TfIdf),
        Kind::Text(TextView::lexicon([("pain", -0.9), ("mild", 0.5), ("acute", -0.6)])),
        Kind::Set,
        Kind::Distribution,
        Kind::Embedding,
        Kind::Bits,
        Kind::Colour,
    ];
    views.into_iter().map(Kind::Signal).chain(others).collect()
}

/// Signals and images come in all sizes, down to one sample.
fn cell(kind: &Kind, channels: usize, rng: &mut ChaCha8Rng) -> Result<Value> {
    let size = [rng.random_range(1..4), rng.random_range(1..70), 40, 40][rng.random_range(0..4)];
    let mut numbers = |count: usize| (0..count).map(|_| rng.random::<f64>()).collect::<Vec<f64>>();
    let words =
        |draws: Vec<f64>| draws.into_iter().map(|x| WORDS[(x * x * 9.0) as usize]).collect::<Vec<_>>();
    Ok(match kind {
        Kind::Signal(_) => {
            let walk = |steps: Vec<f64>| {
                (1..=size).map(|t| steps[..t].iter().map(|x| x - 0.5).sum()).collect::<Vec<f64>>()
            };
            Signal::from_channels((0..channels).map(|_| walk(numbers(size))))?.into()
        }
        Kind::Image(_) => {
            let (width, height) = (size.div_ceil(4), size % 7 + 1);
            Image::new(width, height, numbers(width * height).iter().map(|&x| x as f32).collect::<Vec<_>>())?
                .into()
        }
        Kind::Text(_) => words(numbers(size / 8)).join(" ").into(),
        Kind::Set => Value::set(words(numbers(size / 8))),
        Kind::Distribution => {
            numbers(5).into_iter().map(|x| (x - 0.3).max(0.0)).chain([0.1]).collect::<Vec<_>>().into()
        }
        Kind::Embedding => numbers(301).into_iter().map(|x| x - 0.5).collect::<Vec<_>>().into(),
        Kind::Bits => numbers(70).into_iter().map(|x| x > 0.7).collect::<Vec<_>>().into(),
        Kind::Colour => numbers(3).into_iter().map(|x| x * 255.0).collect::<Vec<_>>().into(),
        _ => numbers(1)[0].into(),
    })
}

/// With gaps and repeated cells.
fn table(kinds: &[Kind], rows: usize, rng: &mut ChaCha8Rng) -> Result<Table> {
    let column = |(at, kind): (usize, &Kind)| {
        let (channels, mut cells) = (rng.random_range(1..4), Vec::<Value>::new());
        for row in 0..rows {
            cells.push(match rng.random_range(0..10) {
                0 if row > 0 => Value::Missing,
                1 if row > 0 => cells[rng.random_range(0..row)].clone(),
                _ => cell(kind, channels, rng)?,
            });
        }
        let weight = [1.0, 1.0, 5.0, 1e-6][rng.random_range(0..4)];
        Column::from_values(Field::new(format!("c{at}"), kind.clone()).weight(weight), cells)
    };
    Table::new(kinds.iter().enumerate().map(column).collect::<Result<Vec<_>>>()?)
}

fn rows(table: &Table, rows: impl Iterator<Item = usize>) -> Table {
    table.select(&rows.collect::<Vec<_>>()).renumbered()
}

#[test]
fn search_equals_the_plain_scan() -> Result<()> {
    let all = kinds();
    for seed in 0..3 * all.len() {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed as u64);
        // Each kind comes alone, beside scalars, and beside scalars and other kinds.
        let mut kinds = vec![all[seed / 3].clone()];
        kinds.extend(vec![Kind::Numeric; seed % 3 * 2]);
        kinds.extend((0..seed % 3 / 2 * 2).map(|_| all[rng.random_range(0..all.len())].clone()));
        let whole = table(&kinds, 160, rng)?;
        let (records, queries) = (rows(&whole, 0..150), rows(&whole, 147..153));
        let rule = [MissingRule::Worst, MissingRule::Skip, MissingRule::Expected][rng.random_range(0..3)];
        let repository = Repository::with_metric(Metric::new().missing(rule).fit(&records)?, &records)?;

        let ranking = repository.search(&queries, &Search::ranking().engine(Engine::plain()))?;
        let boundary =
            ranking.iter().find_map(|matches| matches.hits.get(20)).map_or(0.3, |hit| hit.distance);
        let nearest = [Search::nearest(1), Search::nearest(7).with_ties()];
        for search in
            nearest.into_iter().chain([0.0, boundary].map(Search::within)).chain([Search::beyond(boundary)])
        {
            let expected = repository.search(&queries, &search.clone().engine(Engine::plain()))?;
            for engine in Engine::available() {
                let found = repository.search(&queries, &search.clone().engine(engine))?;
                assert_eq!(found, expected, "seed {seed}, {engine:?}, {search:?}");
            }
        }
    }
    Ok(())
}

#[test]
fn a_distance_is_symmetric_and_a_limit_gives_it_or_a_bound() -> Result<()> {
    let rng = &mut ChaCha8Rng::seed_from_u64(1);
    let table = table(&kinds(), 24, rng)?;
    let metric = Metric::new().fit(&table)?;
    for (at, criterion) in metric.complexes() {
        let column = &table.columns()[at];
        let cells = criterion.cells(column)?;
        for query in &cells {
            let mut probe = criterion.probe(query);
            for record in &cells {
                let exact = criterion.probe(record).term(query, 1.0).expect("a term");
                assert!(
                    (0.0..=1.0).contains(&exact) && (exact == 0.0 || query != record),
                    "{:?}",
                    column.kind()
                );
                assert_eq!(probe.term(record, exact), Some(exact), "{:?}", column.kind());
                for limit in [exact.next_down(), exact * rng.random::<f64>() - 1e-9] {
                    let bound = probe.term(record, limit).expect("a term");
                    assert!(limit < bound && bound <= exact, "{:?}: {limit} {bound} {exact}", column.kind());
                }
            }
        }
    }
    Ok(())
}

#[test]
fn the_order_of_the_rows_does_not_change_what_is_fitted() -> Result<()> {
    let table = table(&kinds(), 140, &mut ChaCha8Rng::seed_from_u64(2))?;
    assert!(Metric::new().fit(&table)? == Metric::new().fit(&rows(&table, (0..140).rev()))?);
    Ok(())
}

#[test]
fn what_was_fitted_on_one_cell_or_none_takes_later_records() -> Result<()> {
    let table = table(&kinds(), 12, &mut ChaCha8Rng::seed_from_u64(3))?;
    let gaps =
        |column: &Column| Column::from_values(column.field().clone(), [Value::Missing, Value::Missing]);
    let blank = Table::new(table.columns().iter().map(gaps).collect::<Result<Vec<_>>>()?)?;
    for first in [rows(&table, 0..0), blank, rows(&table, 0..1)] {
        let mut repository = Repository::new(&first)?;
        repository.add(&table)?;
        for matches in repository.search(&table, &Search::nearest(3))? {
            assert!(matches.hits[0].distance == 0.0 && matches.hits[2].distance > 0.0);
        }
        if !first.is_empty() {
            assert!(Dense::new().fit(&first)?.transform(&table)?.iter().all(|feature| feature.is_finite()));
        }
    }
    Ok(())
}

#[test]
fn a_stored_repository_gives_the_same_bits() -> Result<()> {
    let table = table(&kinds(), 30, &mut ChaCha8Rng::seed_from_u64(4))?;
    let (repository, folder) = (Repository::new(&table)?, tempfile::tempdir().expect("a folder"));
    let path = folder.path().join("rich.sain");
    repository.save(&path)?;
    let search = Search::nearest(5);
    assert_eq!(Repository::open(&path)?.search(&table, &search)?, repository.search(&table, &search)?);
    Ok(())
}
