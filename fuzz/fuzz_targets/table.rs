#![no_main]

use sain_index::{Repository, Search};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(table) = sain_io::Reader::new().read_bytes(bytes) else { return };
    if let Ok(repository) = Repository::new(&table) {
        assert_eq!(repository.search(&table, &Search::nearest(2)).unwrap().len(), table.len());
    }
});
