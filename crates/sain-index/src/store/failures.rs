//! Makes every write, sync, rename and removal fail in turn.

use std::path::Path;

use sain_core::{Column, ErrorKind, RecordId, Result, Table};

use super::disk::OPERATIONS_LEFT;
use crate::{Indexer, Repository, Writer};

fn patients(count: usize, ward: &str) -> Table {
    let wards = (0..count).map(|row| if row == 1 { ward } else { "general" });
    Table::new([
        Column::numeric("age", (0..count).map(|row| (row % 90) as f64)),
        Column::nominal("ward", wards),
    ])
    .unwrap()
}

fn state(path: &Path) -> Option<Table> {
    path.exists().then(|| Repository::open(path).unwrap().table().unwrap())
}

fn assert_atomic(starts_stored: bool, change: impl Fn(&Path) -> Result<()>) {
    let prepared = || {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("ward.sain");
        if starts_stored {
            Repository::new(&patients(2100, "isolation")).unwrap().save(&path).unwrap();
            Writer::open(&path).unwrap().add(&patients(5, "burns")).unwrap();
        }
        (folder, path)
    };
    let (_folder, path) = prepared();
    let old = state(&path);
    change(&path).unwrap();
    let new = state(&path);
    assert_ne!(old, new);

    for successes in 0.. {
        let (_folder, path) = prepared();
        OPERATIONS_LEFT.set(successes);
        let result = change(&path);
        let none_failed = OPERATIONS_LEFT.replace(usize::MAX) > 0;
        let after = state(&path);
        assert!(
            after == new || (after == old && result.is_err()),
            "a third state after {successes} operations"
        );
        if after == new
            && let Err(error) = &result
        {
            assert!(error.kind() == ErrorKind::Io && error.to_string().contains("is committed"), "{error}");
        }
        if result.is_ok() && none_failed {
            return assert!(successes >= 8, "only {successes} operations could fail");
        }
        if after == old {
            change(&path).unwrap();
            assert_eq!(state(&path), new);
        }
        // Even a change that is refused clears what the failed one left.
        assert!(Writer::open(&path).unwrap().remove(&[RecordId(9999)]).is_err());
        assert_eq!(path.read_dir().unwrap().count(), 2 + Repository::open(&path).unwrap().segments.len());
    }
}

#[test]
fn saving_is_atomic() {
    assert_atomic(false, |path| Repository::new(&patients(9, "burns"))?.save(path));
    assert_atomic(true, |path| Repository::new(&patients(9, "burns"))?.save_over(path));
}

#[test]
fn saving_in_parts_is_atomic() {
    for starts_stored in [false, true] {
        let indexer = Indexer::new().overwrite(starts_stored);
        assert_atomic(starts_stored, |path| {
            indexer
                .save(path, |take| [9, 5].into_iter().try_for_each(|count| take(patients(count, "burns"))))
                .map(drop)
        });
    }
}

#[test]
fn adding_is_atomic() {
    assert_atomic(true, |path| Writer::open(path)?.add(&patients(4, "renal")).map(drop));
}

#[test]
fn removing_and_replacing_are_atomic() {
    assert_atomic(true, |path| Writer::open(path)?.remove(&[RecordId(1), RecordId(2101)]));
    assert_atomic(true, |path| Writer::open(path)?.remove(&[RecordId(9)]));
    assert_atomic(true, |path| {
        Writer::open(path)?.replace(&[RecordId(7), RecordId(1)], &patients(2, "renal"))
    });
}
