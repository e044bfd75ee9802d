//! The bounds on vectors, texts, sets and bit strings, in repositories large enough to have them.

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use sain_core::{Column, Field, Kind, RecordId, Result, SignalView, Table, TextView, Value};
use sain_encode::Metric;
use sain_index::{Engine, Repository, Search};
use sain_metric::MissingRule;

const ROWS: usize = 2500;

fn kinds() -> [Kind; 7] {
    let lexicon = TextView::lexicon([("w0", -0.9), ("w1", 0.5), ("w2", -0.6), ("w9", 0.8)]);
    let (summary, text) = (Kind::Signal(SignalView::Summary), Kind::Text(TextView::TfIdf));
    [Kind::Embedding, Kind::Colour, summary, text, Kind::Text(lexicon), Kind::Set, Kind::Bits]
}

/// Cells lie about a few topics. One in fifty is far from the rest.
fn cell(kind: &Kind, rng: &mut ChaCha8Rng) -> Value {
    let (topic, size) = (f64::from(rng.random_range(0..12)), if rng.random_bool(0.02) { 40.0 } else { 1.0 });
    let length = rng.random_range(0..9);
    let mut numbers = |count: usize| {
        let number =
            |at| ((topic * at as f64).sin() + size * (rng.random::<f64>() - 0.5)) / (at as f64).sqrt();
        Vec::from_iter((1..=count).map(number))
    };
    let words =
        |draws: Vec<f64>| Vec::from_iter(draws.iter().map(|x| format!("w{}", (x * x * 60.0) as usize)));
    match kind {
        Kind::Embedding => numbers(75).into(),
        Kind::Signal(_) => numbers(12).into(),
        Kind::Colour => {
            Vec::from_iter(numbers(3).iter().map(|x| (100.0 + 60.0 * x).clamp(0.0, 255.0))).into()
        }
        Kind::Text(_) => words(numbers(length)).join(" ").into(),
        Kind::Set => Value::set(words(numbers(length))),
        Kind::Bits => Vec::from_iter(numbers(70).iter().map(|&x| x > 0.0)).into(),
        _ => numbers(1)[0].into(),
    }
}

/// With gaps and repeated cells.
fn table(kinds: &[Kind], rng: &mut ChaCha8Rng) -> Result<Table> {
    let column = |(at, kind): (usize, &Kind)| {
        let mut cells = Vec::<Value>::new();
        for row in 0..ROWS + 8 {
            cells.push(match rng.random_range(0..20) {
                0 => Value::Missing,
                1 if row > 0 => cells[rng.random_range(0..row)].clone(),
                _ if row == ROWS => Value::Missing,
                _ => cell(kind, rng),
            });
        }
        let weight = [1.0, 1.0, 5.0, 1e-6][rng.random_range(0..4)];
        Column::from_values(Field::new(format!("c{at}"), kind.clone()).weight(weight), cells)
    };
    Table::new(kinds.iter().enumerate().map(column).collect::<Result<Vec<_>>>()?)
}

fn assert_exact(repository: &Repository, queries: &Table, case: &str) -> Result<()> {
    let nearest = repository.search(queries, &Search::nearest(20).engine(Engine::plain()))?;
    let boundary = nearest.iter().find_map(|matches| matches.hits.last()).map_or(0.3, |hit| hit.distance);
    let searches = [
        Search::nearest(1),
        Search::nearest(7).with_ties().batch(1),
        Search::nearest(5).filter(|id| id.0 % 7 == 0),
        Search::nearest(ROWS - 50),
        Search::within(0.0),
        Search::within(boundary),
    ];
    for search in searches {
        let expected = repository.search(queries, &search.clone().engine(Engine::plain()))?;
        for engine in Engine::available() {
            let found = repository.search(queries, &search.clone().engine(engine))?;
            assert!(found == expected, "{case}, {engine:?}, {search:?}");
        }
    }
    Ok(())
}

#[test]
fn search_equals_the_plain_scan_alone_together_and_beside_scalars() -> Result<()> {
    let all = kinds();
    for seed in 0..3 * all.len() {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed as u64);
        let mut kinds = vec![all[seed / 3].clone()];
        kinds.extend((seed % 3 == 1 || seed % 6 == 2).then(|| all[rng.random_range(0..all.len())].clone()));
        kinds.extend(vec![Kind::Numeric; seed % 3 / 2 * 3]);
        let whole = table(&kinds, rng)?;
        let records = whole.select(&Vec::from_iter(0..ROWS));
        let rule = [MissingRule::Worst, MissingRule::Skip, MissingRule::Expected][(seed + seed / 3) % 3];
        let repository = Repository::with_metric(Metric::new().missing(rule).fit(&records)?, &records)?;
        assert_exact(
            &repository,
            &whole.select(&Vec::from_iter(ROWS - 2..ROWS + 8)),
            &format!("seed {seed}"),
        )?;
    }
    Ok(())
}

#[test]
fn bounds_hold_after_removing_adding_and_storing() -> Result<()> {
    for kind in [Kind::Embedding, Kind::Set] {
        let whole = table(&[kind], &mut ChaCha8Rng::seed_from_u64(1))?;
        let mut repository = Repository::new(&whole.select(&Vec::from_iter(0..ROWS)))?;
        let queries = whole.select(&Vec::from_iter(ROWS - 6..ROWS + 8));
        assert_exact(&repository, &queries, "as built")?;
        repository.remove(&Vec::from_iter((ROWS - 4..ROWS).map(|row| RecordId(row as u64))))?;
        repository.add(&whole.select(&[ROWS + 1, ROWS + 2]))?;
        let folder = tempfile::tempdir().expect("a folder");
        repository.save(folder.path().join("r.sain"))?;
        assert_exact(&Repository::open(folder.path().join("r.sain"))?, &queries, "changed")?;
        let own = Search::nearest(2);
        assert!(
            repository
                .search_own(&own)?
                .iter()
                .zip(repository.ids())
                .all(|(it, id)| it.hits.iter().all(|hit| hit.id != id))
        );
    }
    Ok(())
}

#[test]
fn embeddings_take_under_one_and_a_half_times_their_size() -> Result<()> {
    let (rng, folder) = (&mut ChaCha8Rng::seed_from_u64(2), tempfile::tempdir().expect("a folder"));
    let vectors = (0..ROWS).map(|_| Vec::from_iter((0..128).map(|_| f64::from(rng.random::<f32>()))));
    let table = Table::new([Column::from_values(Field::new("e", Kind::Embedding), vectors)?])?;
    Repository::new(&table)?.save(folder.path().join("r.sain"))?;
    let files = std::fs::read_dir(folder.path().join("r.sain")).expect("a folder").flatten();
    let bytes: u64 = files.map(|file| file.metadata().map_or(0, |it| it.len())).sum();
    assert!((bytes as f64) < 1.5 * (ROWS * 128 * 4) as f64, "{bytes}");
    Ok(())
}
