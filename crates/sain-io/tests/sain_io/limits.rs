use std::io::{Read, repeat};

use sain_io::{Limits, Reader};

use crate::{assert_refused, read};

#[test]
fn each_limit_admits_its_own_size_and_no_more() {
    let text = format!("a,b,c\n{}1,2,wxyz\n", "1,2,v\n".repeat(99));
    type Setter = fn(&mut Limits, usize);
    let cases: [(Setter, usize, &str); 6] = [
        (|limits, most| limits.rows = most, 100, "rows"),
        (|limits, most| limits.columns = most, 3, "columns"),
        (|limits, most| limits.cells = most, 300, "cells"),
        (|limits, most| limits.cell_bytes = most, 4, "bytes in a cell"),
        (|limits, most| limits.row_bytes = most, 8, "bytes in a row"),
        (|limits, most| limits.categories = most, 2, "different values"),
    ];
    for (set, size, unit) in cases {
        let mut limits = Limits::default();
        set(&mut limits, size);
        assert_eq!(Reader::new().limits(limits).read_bytes(&text).unwrap().len(), 100);
        set(&mut limits, size - 1);
        assert_refused(
            Reader::new().limits(limits).read_bytes(&text),
            &[&format!("limit of {} {unit}", size - 1)],
        );
    }
}

#[test]
fn endless_input_is_refused() {
    let reader = Reader::new().limits(Limits { row_bytes: 1 << 20, ..Limits::default() });
    assert_refused(reader.read_from(repeat(b'a')), &["bytes in a row"]);
    assert_refused(reader.read_from(b"a,b\n1,\"".chain(repeat(b'\n'))), &["line 2", "bytes in a row"]);
}

#[test]
fn real_extremes_are_within_the_limits() {
    let row = |cell: fn(usize) -> String| (0..60_000).map(cell).collect::<Vec<_>>().join(",") + "\n";
    let text = row(|at| format!("g{at}")) + &row(|at| at.to_string()).repeat(3);
    let table = read(&text);
    let described = Reader::new().describe(&table).to_string();
    for reader in
        [Reader::new().queries(&table.schema()), Reader::from_schema_file(described.parse().unwrap())]
    {
        assert_eq!(reader.read_bytes(&text).unwrap().columns()[59_999].get(2), 59_999.into());
    }
    let note = "word ".repeat(100_000) + "end";
    assert_eq!(read(&format!("x,note\n1,{note}\n")).columns()[1].get(0), note.into());
}

#[test]
#[cfg(feature = "gzip")]
fn gzip_may_neither_swell_nor_be_cut() {
    let packed = crate::gzipped(format!("x\n{}", "1\n".repeat(2_000_000)).as_bytes());
    let reader = Reader::new().limits(Limits { unpacked_bytes: 1 << 20, ..Limits::default() });
    assert_refused(reader.read_bytes(&packed), &["unpacked bytes"]);
    let packed = crate::gzipped(b"x\n1\n2\n");
    assert_refused(Reader::new().read_bytes(&packed[..packed.len() - 3]), &["cannot be read"]);
}

#[test]
#[cfg(feature = "xlsx")]
fn a_workbook_may_not_swell() {
    let workbook = crate::resaved::as_workbook(&vec![vec!["a".repeat(4 << 20)]]);
    let reader = Reader::new().limits(Limits { unpacked_bytes: 1 << 20, ..Limits::default() });
    assert_refused(reader.read_bytes(workbook), &["unpacked bytes"]);
}

#[test]
#[cfg(feature = "jsonl")]
fn sparse_json_may_not_swell() {
    let text: String = (0..20_000).map(|row| format!("{{\"k{row}\": 1}}\n")).collect();
    assert_refused(Reader::new().read_bytes(&text), &["unpacked bytes"]);
    let reader = Reader::new().limits(Limits { file_bytes: 1000, ..Limits::default() });
    assert_refused(reader.read_bytes(&text), &["1000 bytes in a file"]);
}
