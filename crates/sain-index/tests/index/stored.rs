use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use rand::prelude::*;
use sain_core::{Column, Error, Field, Kind, RecordId, Role, Table, Target, record};
use sain_encode::Metric;
use sain_index::{Engine, Format, Repository, Search, Writer};
use tempfile::TempDir;

use crate::random::{rows, seeded, table};
use crate::reference::cleveland;

fn stored(repository: &Repository) -> (TempDir, PathBuf) {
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

fn holds(path: &Path, secret: &[u8]) -> bool {
    files(path).iter().any(|(_, bytes)| bytes.windows(secret.len()).any(|window| window == secret))
}

fn ward() -> Repository {
    let table = Table::new([
        Column::nominal("mrn", ["MRN-1001", "MRN-2002", "MRN-3003", "MRN-2002"]),
        Column::nominal("name", ["NAME-A", "NAME-B", "NAME-C", "NAME-B"]),
        Column::numeric("chol", [100.0, 117.63331139400017, 300.0, f64::NAN]),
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
            let expected = Repository::with_metric(first.metric().clone(), &records).unwrap();
            let (reopened, queries, search) =
                (Repository::open(&path).unwrap(), rows(&pool, 895..900), Search::nearest(6));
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
    let secrets = [&b"MRN-2002"[..], b"kuru", b"gout", b"hospice", &117.63331139400017f64.to_le_bytes()];
    assert!(secrets.iter().all(|secret| holds(&path, secret)) && !holds(&path, b"NAME-"));
    assert_eq!(Writer::open(&path).unwrap().remove_keys(&["MRN-2002"]).unwrap(), [RecordId(1), RecordId(3)]);
    assert!(
        !secrets.iter().any(|secret| holds(&path, secret))
            && !holds(&path, &117.63331139400017f64.to_be_bytes())
    );
    assert_eq!(
        Repository::open(&path).unwrap().table().unwrap(),
        ward().records(&[RecordId(0), RecordId(2)]).unwrap()
    );
}

#[test]
fn scales_last_until_a_refit_and_ids_are_never_reused() {
    let (_folder, path) = stored(&ward());
    let writer = Writer::open(&path).unwrap();
    let distance = || {
        let query = record! { "chol" => 117.63331139400017, "diagnosis" => "flu" };
        Repository::open(&path).unwrap().search_one(&query, &Search::nearest(1)).unwrap().hits[0].distance
    };
    let before = distance();
    writer.remove(&[RecordId(2), RecordId(3)]).unwrap();
    assert!(distance() == before && holds(&path, &300f64.to_be_bytes()));
    writer.refit().unwrap();
    assert!(distance() == 0.5 && !holds(&path, &300f64.to_be_bytes()));
    assert_eq!(writer.add(&ward().records(&[RecordId(0)]).unwrap()).unwrap(), [RecordId(4)]);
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
    bytes[3] ^= 1;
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
    let later = Format { magic: *b"SAINREPO", version: 2, name: "manifest" };
    fs::write(path.join("manifest"), later.seal(&"anything").unwrap()).unwrap();
    assert!(matches!(Repository::open(&path), Err(Error::NewerFormat { found: 2, supported: 1, .. })));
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
    sain_index::write_private(&report, b"private").unwrap();
    for file in files(&path).into_iter().map(|(file, _)| file).chain([path, report]) {
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0, "{file:?}");
    }
}
