#![no_main]

use sain_io::{Reader, SchemaFile};

const TABLE: &str = "age,stage,t0,t1,note,disease\n63,II,0.1,0.4,chest pain,yes\n41,I,0.3,,,no\n";

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(schema) = text.parse::<SchemaFile>() else { return };
    if let Ok(table) = Reader::from_schema_file(schema).read_bytes(TABLE) {
        let _ = sain_index::Repository::new(&table);
    }
});
