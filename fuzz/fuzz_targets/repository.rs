#![no_main]

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use sain_fuzz::{damaged, patients, resealed};
use sain_index::{Repository, Search};

static STORED: LazyLock<PathBuf> = LazyLock::new(|| {
    let path = tempfile::tempdir().unwrap().keep().join("fuzz.sain");
    Repository::new(&patients()).unwrap().save(&path).unwrap();
    path
});

libfuzzer_sys::fuzz_target!(|input: (bool, u8, Vec<(u16, u8)>)| {
    let (is_manifest, cut, edits) = input;
    let file = STORED.join(if is_manifest { "manifest" } else { "segment-1" });
    let sound = fs::read(&file).unwrap();
    if let Some(bytes) = damaged(&sound, &edits, cut) {
        fs::write(&file, bytes).unwrap();
        assert!(Repository::open(&*STORED).is_err());
    }
    let sealed_from = sound.windows(4).rposition(|window| window == b"SAIN").unwrap();
    if let Some(sealed) = resealed(&sound[sealed_from..], &edits) {
        fs::write(&file, [&sound[..sealed_from], &sealed].concat()).unwrap();
        if let Ok(repository) = Repository::open(&*STORED) {
            let _ = (repository.table(), repository.search(&patients().select(&[0, 1]), &Search::nearest(3)));
        }
    }
    fs::write(&file, sound).unwrap();
});
