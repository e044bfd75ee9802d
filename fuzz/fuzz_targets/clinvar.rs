#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(archives) = sain_io::VariationArchives::new(bytes) {
        archives.take_while(Result::is_ok).for_each(drop);
    }
    let export =
        [b"Name\tGene(s)\tCondition(s)\tClinical significance (Last reviewed)\tVariationID\t\n", bytes]
            .concat();
    let _ = sain_io::Reader::new().read_bytes(export);
});
