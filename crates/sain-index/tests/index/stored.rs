use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use rand::prelude::*;
use sain_core::{Column, Error, ErrorKind, Field, Kind, RecordId, Role, Scale, Table, Target, Value, record};
use sain_encode::{Distances, Metric};
use sain_index::{Engine, Format, Repository, Search, Writer};
use sain_metric::MissingRule;
use tempfile::TempDir;

use crate::random::{rows, seeded, table};
use crate::reference::cleveland;

pub(crate) fn stored(repository: &Repository) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("registry.sain");
    repository.save(&path).unwrap();
    (folder, path)
}

fn files(path: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    path.read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .map(|file| (file.clone(), fs::read(file).unwrap()))
        .collect()
}

pub(crate) fn holds(path: &Path, secret: &[u8]) -> bool {
    files(path).iter().any(|(_, bytes)| bytes.windows(secret.len()).any(|window| window == secret))
}

/// It needs every bit of a float, so it is stored as one.
const CHOL: f64 = 117.63331139400019;

fn ward() -> Repository {
    let table = Table::new([
        Column::nominal("mrn", ["MRN-1001", "MRN-2002", "MRN-3003", "MRN-2002"]),
        Column::nominal("name", ["NAME-A", "NAME-B", "NAME-C", "NAME-B"]),
        Column::numeric("chol", [100.0, CHOL, 300.0, f64::NAN]),
        Column::nominal("diagnosis", ["flu", "kuru", "flu", "gout"]),
        Column::nominal("result", ["home", "hospice", "home", ""]),
    ]);
    let table = table.unwrap().with_role("mrn", Role::Key).unwrap().ignore(["name"]).unwrap();
    Repository::labelled(&table, &Metric::new(), &Target::classes("result")).unwrap()
}

#[test]
fn random_changes_agree_with_a_simple_model() {
    for seed in 0..4 {
        let mut rng = seeded(seed);
        let pool = table(&mut rng, 900, 7);
        let first = Repository::new(&rows(&pool, 0..300)).unwrap();
        let (_folder, path) = stored(&first);
        let writer = Writer::open(&path).unwrap();
        let (mut model, mut next_id): (BTreeMap<RecordId, usize>, u64) =
            ((0..300).map(|row| (RecordId(row as u64), row)).collect(), 300);
        for _ in 0..25 {
            let count = rng.random_range(0..60);
            let ids = model.keys().copied().sample(&mut rng, count);
            let fresh: Vec<usize> = ids.iter().map(|_| rng.random_range(0..900)).collect();
            match rng.random_range(0..4) {
                0 => {
                    writer.remove(&ids).unwrap();
                    model.retain(|id, _| !ids.contains(id));
                }
                1 => {
                    writer.replace(&ids, &pool.select(&fresh)).unwrap();
                    model.extend(ids.into_iter().zip(fresh));
                }
                _ => {
                    let added = writer.add(&pool.select(&fresh)).unwrap();
                    assert!(added.iter().map(|id| id.0).eq(next_id..next_id + fresh.len() as u64));
                    next_id += fresh.len() as u64;
                    model.extend(added.into_iter().zip(fresh));
                }
            }
            let records = rows(&pool, model.values().copied()).with_ids(model.keys().copied()).unwrap();
            let (reopened, queries, search) =
                (Repository::open(&path).unwrap(), rows(&pool, 895..900), Search::nearest(6));
            let expected = Repository::with_metric(reopened.metric().clone(), &records).unwrap();
            assert_eq!(reopened.table().unwrap(), expected.table().unwrap());
            let hits = |repository: &Repository, search| {
                repository.search_map(&queries, &search, |_, matches| matches.hits).unwrap()
            };
            assert_eq!(hits(&reopened, search.clone()), hits(&expected, search.engine(Engine::plain())));
        }
    }
}

#[test]
fn removal_erases_values_keys_outcomes_and_sole_categories() {
    let (_folder, path) = stored(&ward());
    let secrets = [&b"MRN-2002"[..], b"kuru", b"gout", b"hospice", &CHOL.to_le_bytes()];
    assert!(secrets.iter().all(|secret| holds(&path, secret)) && !holds(&path, b"NAME-"));
    assert_eq!(Writer::open(&path).unwrap().remove_keys(&["MRN-2002"]).unwrap(), [RecordId(1), RecordId(3)]);
    assert!(!secrets.iter().any(|secret| holds(&path, secret)) && !holds(&path, &CHOL.to_be_bytes()));
    assert_eq!(
        Repository::open(&path).unwrap().table().unwrap(),
        ward().records(&[RecordId(0), RecordId(2)]).unwrap()
    );
}

#[test]
fn a_long_segment_erases_as_much() {
    let rows = || (0..3000).map(|row| (row, row == 1234));
    let word = |secret: &str, usual: &str| {
        Vec::from_iter(rows().map(|(_, is)| if is { secret } else { usual }.to_owned()))
    };
    let vectors = rows().map(|(row, is)| vec![if is { 4242.125 } else { f64::from(row) }, 1.0]);
    let table = Table::new([
        Column::numeric(
            "chol",
            rows().map(|(row, is)| if is { CHOL } else { 100.0 + f64::from(row).sqrt() }),
        ),
        Column::nominal("mrn", rows().map(|(row, _)| format!("MRN-{row}"))),
        Column::nominal("diagnosis", word("kuru", "flu")),
        Column::nominal("result", word("hospice", "home")),
        Column::from_values(
            Field::new("note", Kind::Text(Default::default())),
            word("a falconer", "routine"),
        )
        .unwrap(),
        Column::from_values(Field::new("scan", Kind::Embedding), vectors).unwrap(),
    ]);
    let table = table.unwrap().with_role("mrn", Role::Key).unwrap();
    let (_folder, path) =
        stored(&Repository::labelled(&table, &Metric::new(), &Target::classes("result")).unwrap());
    let secrets =
        [&b"MRN-1234"[..], b"kuru", b"hospice", b"falconer", &CHOL.to_le_bytes(), &4242.125f32.to_le_bytes()];
    assert!(secrets.iter().all(|secret| holds(&path, secret)));
    Writer::open(&path).unwrap().remove_keys(&["MRN-1234"]).unwrap();
    assert!(!secrets.iter().any(|secret| holds(&path, secret)) && !holds(&path, &CHOL.to_be_bytes()));
    let rest = Repository::open(&path).unwrap();
    assert_eq!((rest.len(), rest.ids_of_key("MRN-1235").unwrap()), (2999, vec![RecordId(1235)]));
}

#[test]
fn a_scale_that_holds_an_erased_value_is_fitted_again() {
    let ranked = Metric::new().scale(Scale::Rank).missing(MissingRule::Expected);
    for (metric, rows) in [(Metric::new(), [100.5, 110.5, CHOL]), (ranked, [100.5, 300.5, CHOL])] {
        let table = Table::new([Column::numeric("chol", rows)]).unwrap();
        let (_folder, path) = stored(&Repository::fit(&table, &metric).unwrap());
        let writer = Writer::open(&path).unwrap();
        assert!(holds(&path, &CHOL.to_be_bytes()));
        writer.replace(&[RecordId(2)], &table.select(&[0])).unwrap();
        assert!(!holds(&path, &CHOL.to_be_bytes()) && writer.notes()[0].ends_with("fitted again: chol"));
        let expected = Repository::fit(&table.select(&[0, 1, 0]).renumbered(), &metric).unwrap();
        let search = |repository: Repository| repository.search(&table, &Search::ranking()).unwrap();
        assert_eq!(search(Repository::open(&path).unwrap()), search(expected));
        // Record 2 has the same value, so nothing is revealed and the scale stays.
        writer.remove(&[RecordId(0)]).unwrap();
        assert!(writer.notes().is_empty());
        assert_eq!(writer.add(&table.select(&[0])).unwrap(), [RecordId(3)]);
    }
}

#[test]
fn a_backup_copied_over_an_open_repository_reaches_no_reader_and_stops_the_writer() {
    let (_folder, path) = stored(&ward());
    let (earlier, writer) = (files(&path), Writer::open(&path).unwrap());
    writer.remove(&[RecordId(1)]).unwrap();
    let (_other_folder, other) = stored(&Repository::new(&table(&mut seeded(1), 500, 3)).unwrap());
    let reader = Repository::open(&path).unwrap();
    let expected = reader.table().unwrap();
    for backup in [earlier, files(&other)] {
        files(&path).iter().for_each(|(file, _)| fs::write(file, "").unwrap());
        backup
            .iter()
            .for_each(|(file, bytes)| fs::write(path.join(file.file_name().unwrap()), bytes).unwrap());
        assert_eq!(reader.table().unwrap(), expected);
        assert!(writer.remove(&[RecordId(0)]).unwrap_err().to_string().contains("has taken its place"));
    }
}

#[test]
fn a_distance_of_ones_own_is_supplied_on_opening() {
    let by_ratio = |a: &Value, b: &Value| {
        a.as_number().zip(b.as_number()).map_or(1.0, |(a, b)| 1.0 - a.min(b) / a.max(b))
    };
    let table = Table::new([Column::numeric("crp", [2.0, 40.0])]).unwrap();
    let (_folder, path) =
        stored(&Repository::fit(&table, &Metric::new().named_distance("crp", "ratio", by_ratio)).unwrap());
    let error = Repository::open_with(&path, &Distances::new().with("crp", by_ratio)).unwrap_err();
    assert!(error.kind() == ErrorKind::External && error.to_string().contains("\"ratio\""), "{error}");
    let writer = Writer::open_with(&path, &Distances::new().with("ratio", by_ratio)).unwrap();
    writer.add(&table).and_then(|_| writer.refit()).unwrap();
    let hits =
        writer.snapshot().unwrap().search_one(&record! { "crp" => 10 }, &Search::ranking()).unwrap().hits;
    assert_eq!(Vec::from_iter(hits.iter().map(|hit| hit.distance)), [0.75, 0.75, 0.8, 0.8]);
}

#[test]
fn a_refused_change_changes_nothing() {
    let (_folder, path) = stored(&ward());
    let (before, writer) = (files(&path), Writer::open(&path).unwrap());
    assert!(
        writer.remove(&[RecordId(0), RecordId(9)]).is_err()
            && writer.remove_keys(&["MRN-1001", "MRN-9"]).is_err()
    );
    assert!(
        writer.add(&Table::new([Column::numeric("chol", [1.0])]).unwrap()).is_err()
            && ward().save(&path).is_err()
    );
    assert_eq!(files(&path), before);
}

#[test]
fn every_flipped_bit_and_truncation_is_found() {
    let (_folder, path) = stored(&ward());
    for (file, bytes) in files(&path).into_iter().filter(|(_, bytes)| !bytes.is_empty()) {
        for at in 0..bytes.len() {
            let mut flipped = bytes.clone();
            flipped[at] ^= 1 << (at % 8);
            for damaged in [&flipped[..], &bytes[..at]].into_iter().take(if at % 7 == 0 { 2 } else { 1 }) {
                fs::remove_file(&file).and_then(|()| fs::write(&file, damaged)).unwrap();
                assert!(matches!(Repository::open(&path), Err(Error::Damaged { .. })), "{file:?} at {at}");
            }
        }
        fs::write(&file, bytes).unwrap();
    }
    assert_eq!(Repository::open(&path).unwrap().len(), 4);
}

#[test]
fn a_writer_never_copies_damage_into_a_new_segment() {
    let (_folder, path) = stored(&ward());
    let mut bytes = fs::read(path.join("segment-1")).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(path.join("segment-1"), bytes).unwrap();
    let writer = Writer::open(&path).unwrap();
    for result in
        [writer.remove(&[RecordId(0)]), writer.add(&ward().table().unwrap()).map(drop), writer.refit()]
    {
        assert!(matches!(result, Err(Error::Damaged { .. })));
    }
}

#[test]
fn a_newer_format_is_a_different_error() {
    let (_folder, path) = stored(&ward());
    let later = Format { magic: *b"SAINREPO", version: 3, name: "manifest" };
    fs::write(path.join("manifest"), later.seal(&"anything").unwrap()).unwrap();
    assert!(matches!(Repository::open(&path), Err(Error::NewerFormat { found: 3, supported: 2, .. })));
}

#[test]
fn writers_take_turns_and_readers_see_whole_changes() {
    let batch = table(&mut seeded(1), 10, 3);
    let (_folder, path) = stored(&Repository::new(&batch).unwrap());
    let snapshot = Repository::open(&path).unwrap();
    std::thread::scope(|scope| {
        let write = || (0..20).for_each(|_| drop(Writer::open(&path).unwrap().add(&batch).unwrap()));
        let writers = [scope.spawn(write), scope.spawn(write)];
        while !writers.iter().all(|writer| writer.is_finished()) {
            assert_eq!(Repository::open(&path).unwrap().table().unwrap().len() % 10, 0);
        }
    });
    assert_eq!(Repository::open(&path).unwrap().ids(), Vec::from_iter((0..410).map(RecordId)));
    assert_eq!(snapshot.table().unwrap().len(), 10);
}

#[test]
fn a_repository_that_starts_empty_is_fitted_on_its_first_records() {
    let ages = Table::new([Column::numeric("age", [40.0, 50.0, 80.0])]).unwrap();
    let (_folder, path) = stored(&Repository::new(&ages.select(&[])).unwrap());
    Writer::open(&path).unwrap().add(&ages).unwrap();
    assert_eq!(
        Repository::open(&path).unwrap().search(&ages, &Search::nearest(2)).unwrap()[0].hits[1].distance,
        0.25
    );
}

/// The fixture was written by the first release, and must never be written again.
#[test]
fn a_repository_of_format_version_1_opens_whole() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/version-1.sain");
    let (stored, records) = (Repository::open(path).unwrap(), version_1_records());
    let kept = rows(&records, (0..records.len()).filter(|&row| row != 7));
    assert_eq!(
        (stored.table().unwrap(), stored.target()),
        (kept.conform(stored.schema()).unwrap(), Some(&Target::classes("disease")))
    );
    assert_eq!(stored.ids_of_keys(&["P124"]).unwrap(), [RecordId(124)]);
    let (queries, search) =
        (rows(&records, 0..20), Search::nearest(4).weights([("note", 0.0), ("pulse", 0.0)]));
    let matches = stored.search(&queries, &search).unwrap();
    assert_eq!(matches, stored.search(&queries, &search.engine(Engine::plain())).unwrap());
    assert_eq!(Vec::from_iter(matches[0].hits.iter().map(|hit| hit.id.0)), [0, 124, 196, 49]);
    // Today's encoders must give the stored cells' words, or a record would be far from itself.
    assert!(
        stored
            .search(&kept, &Search::nearest(1))
            .unwrap()
            .iter()
            .all(|matches| matches.hits[0].distance == 0.0)
    );
}

#[test]
fn a_repository_of_format_version_1_is_rewritten_only_by_a_change() {
    let (folder, records) = (tempfile::tempdir().unwrap(), version_1_records());
    let fixture = files(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/version-1.sain").as_ref());
    fixture
        .iter()
        .for_each(|(file, bytes)| fs::write(folder.path().join(file.file_name().unwrap()), bytes).unwrap());
    let (before, writer) = (files(folder.path()), Writer::open(folder.path()).unwrap());
    // The oldest patient, record 161, is 77.
    let is_clamped = || {
        let nearest =
            writer.snapshot().unwrap().search_one(&records.record(161).with("age", 99), &Search::nearest(1));
        nearest.unwrap().hits[0].distance == 0.0
    };
    assert!(is_clamped() && files(folder.path()) == before);
    writer.add(&rows(&records, [7])).unwrap();
    assert!(!is_clamped());
    assert_eq!(
        Repository::open(folder.path()).unwrap().ids_of_keys(&["P7", "P8"]).unwrap(),
        [RecordId(8), RecordId(303)]
    );
}

/// Cleveland, with a made-up key, text and signal.
fn version_1_records() -> Table {
    let (table, rows) = (cleveland(), || 0..303usize);
    let notes = rows().map(|row| ["chest pain at rest", "short of breath", "chest pain on stairs"][row % 3]);
    let pulses = rows().map(|row| vec![0.0, (row % 7) as f64, 1.0, (row % 5) as f64]);
    let more = [
        Column::from_values(
            Field::new("key", Kind::Nominal).role(Role::Key),
            rows().map(|row| format!("P{row}")),
        ),
        Column::from_values(Field::new("note", Kind::Text(Default::default())), notes),
        Column::from_values(Field::new("pulse", Kind::Signal(Default::default())), pulses),
    ];
    table.with_columns(table.columns().iter().cloned().chain(more.map(Result::unwrap))).unwrap()
}

#[cfg(unix)]
#[test]
fn only_the_owner_can_read_it() {
    use std::os::unix::fs::PermissionsExt;
    let (folder, path) = stored(&ward());
    let report = folder.path().join("report.html");
    fs::write(&report, "readable by all").unwrap();
    sain_index::write_output(&report, b"private", "a report", |_| true).unwrap();
    for file in files(&path).into_iter().map(|(file, _)| file).chain([path, report]) {
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0, "{file:?}");
    }
}
