#![no_main]

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use sain::{Method, ModelFile};
use sain_core::{Learner, Task};
use sain_fuzz::{damaged, patients, resealed};

static PATH: LazyLock<PathBuf> = LazyLock::new(|| tempfile::tempdir().unwrap().keep().join("fuzz.model"));
static FILES: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let cohort = patients().labelled("disease").unwrap().select(&Vec::from_iter(0..24));
    let saved = |method: &Method| {
        ModelFile::new(method.fit(&cohort).unwrap(), &cohort).save(&*PATH).unwrap();
        fs::read(&*PATH).unwrap()
    };
    Method::all().iter().filter(|method| method.supports(Task::Classification)).map(saved).collect()
});

libfuzzer_sys::fuzz_target!(|input: (u8, u8, Vec<(u16, u8)>)| {
    let (method, cut, edits) = input;
    let sound = &FILES[usize::from(method) % FILES.len()];
    if let Some(bytes) = damaged(sound, &edits, cut) {
        fs::write(&*PATH, bytes).unwrap();
        assert!(ModelFile::open(&*PATH).is_err());
    }
    if let Some(bytes) = resealed(sound, &edits) {
        fs::write(&*PATH, bytes).unwrap();
        let _ = ModelFile::open(&*PATH);
    }
});
