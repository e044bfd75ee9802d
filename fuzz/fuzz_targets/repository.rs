#![no_main]

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use rmpv::Value;
use sain_fuzz::{damaged, patients, resealed};
use sain_index::{Format, Repository, Search};

static STORED: LazyLock<PathBuf> = LazyLock::new(|| {
    let path = tempfile::tempdir().unwrap().keep().join("fuzz.sain");
    Repository::new(&patients()).unwrap().save(&path).unwrap();
    path
});

fn use_if_it_opens() {
    if let Ok(repository) = Repository::open(&*STORED) {
        let _ = (repository.table(), repository.search(&patients().select(&[0, 1]), &Search::nearest(3)));
    }
}

fn field<'a>(map: &'a mut Value, name: &str) -> &'a mut Value {
    let Value::Map(fields) = map else { panic!("{name} is in no map") };
    &mut fields.iter_mut().find(|(key, _)| key.as_str() == Some(name)).unwrap().1
}

/// The manifest, with the checksums of `segment` in its only entry.
fn vouching_for(segment: &[u8], manifest: &[u8]) -> Vec<u8> {
    let format = Format { magic: *b"SAINREPO", version: 2, name: "manifest" };
    let mut contents = rmpv::decode::read_value(&mut &manifest[28..]).unwrap();
    let Value::Array(entries) = field(&mut contents, "segments") else { panic!("the segments are no list") };
    let (head, body) = segment.split_at(field(&mut entries[0], "head")[0].as_u64().unwrap() as usize);
    *field(&mut entries[0], "head") = Value::Array(vec![head.len().into(), crc32fast::hash(head).into()]);
    *field(&mut entries[0], "checksum") = crc32fast::hash(body).into();
    format.seal(&contents).unwrap()
}

libfuzzer_sys::fuzz_target!(|input: (bool, u8, Vec<(u16, u8)>)| {
    let (is_manifest, cut, edits) = input;
    let file = STORED.join(if is_manifest { "manifest" } else { "segment-1" });
    let sound = fs::read(&file).unwrap();
    if let Some(bytes) = damaged(&sound, &edits, cut) {
        fs::write(&file, bytes).unwrap();
        assert!(Repository::open(&*STORED).is_err());
    }
    if is_manifest && let Some(sealed) = resealed(&sound, &edits) {
        fs::write(&file, sealed).unwrap();
        use_if_it_opens();
    } else if !is_manifest {
        let (mut bytes, manifest) = (sound.clone(), fs::read(STORED.join("manifest")).unwrap());
        edits.iter().for_each(|&(at, byte)| bytes[usize::from(at) % sound.len()] = byte);
        fs::write(STORED.join("manifest"), vouching_for(&bytes, &manifest)).unwrap();
        fs::write(&file, bytes).unwrap();
        use_if_it_opens();
        fs::write(STORED.join("manifest"), manifest).unwrap();
    }
    fs::write(&file, sound).unwrap();
});
