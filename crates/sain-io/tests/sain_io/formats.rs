#![cfg(any(feature = "jsonl", feature = "xlsx", feature = "parquet"))]

use sain_io::Reader;

use crate::{assert_refused, cells};

#[test]
#[cfg(feature = "jsonl")]
fn json_objects_may_differ_in_their_names() {
    let lines = [
        "{\"x\": 1.021, \"code\": 250.10}",
        "{\"ok\": true, \"x\": null, \"ecg\": [[1, 2], [3, 4]], \"code\": \"V\\u00e9\"}",
    ];
    let reader = Reader::new().categorical(["code"]).kind("ecg", sain_core::Kind::Signal(Default::default()));
    for text in [lines.join("\n\n"), format!("[\n{}\n]", lines.join(",\n"))] {
        let table = reader.read_bytes(&text).unwrap();
        assert_eq!(
            ["x", "code", "ok", "ecg"].map(|name| cells(&table, name)),
            ["1.021 ?", "250.10 Vé", "? true", "? signal of 2 x 2"]
        );
        assert_refused(
            Reader::new().categorical(["code"]).read_bytes(&text),
            &["\"ecg\"", "declare its kind"],
        );
    }
    for bad in ["{\"x\": ", "[1]", "{\"x\": 1, \"x\": 2}", "{\"x\": \"<0.1\"}", "{\"x\": 1e999}"] {
        assert_refused(Reader::new().read_bytes(format!("{{\"x\": 1}}\n\n{bad}")), &["line 3"]);
    }
}

#[test]
#[cfg(feature = "xlsx")]
fn a_workbook_keeps_its_types() {
    let path = crate::fixture("visits.xlsx");
    let table = Reader::new().read(&path).unwrap();
    assert_eq!(
        ["age", "gravity", "seen", "smoker", "stage"].map(|name| cells(&table, name)),
        ["63 41 58", "1.021 ? 1.008", "19754 19755.5 ?", "true false true", "II IV ?"]
    );
    crate::assert_noted(&table, "Visits, Sums");
    assert_refused(Reader::new().sheet("sums").read(&path), &["line 2", "formula"]);
    assert_refused(Reader::new().sheet("Labs").read(&path), &["Visits, Sums"]);
    assert_refused(Reader::new().kind("stage", sain_core::Kind::Numeric).read(&path), &["line 4, row 0"]);
    assert_refused(Reader::new().read_bytes(&std::fs::read(path).unwrap()[..2000]), &["cannot be read"]);
}

#[test]
#[cfg(feature = "parquet")]
fn parquet_keeps_its_types() {
    let bytes = std::fs::read(crate::fixture("visits.parquet")).unwrap();
    let reader = Reader::new().kind("ecg", sain_core::Kind::Signal(Default::default()));
    assert_refused(reader.read_bytes(&bytes), &["\"scan\"", "Binary is not read"]);
    let reader = reader.ignore(["scan"]);
    let table = reader.read_bytes(&bytes).unwrap();
    assert_eq!(
        ["age", "oldpeak", "dose", "cp", "seen", "at", "smoker"].map(|name| cells(&table, name)),
        [
            "63 41 ?",
            "2.3 ? 1.5",
            "1.25 ? 20",
            "1 4 ?",
            "19754 ? -1",
            "19755.5 19755.5 19755.5",
            "true false ?"
        ]
    );
    assert_eq!(*table.column("cp").unwrap().kind(), sain_core::Kind::Nominal);
    assert_eq!(cells(&table, "ecg"), "signal of 1 x 2 signal of 1 x 1 ?");
    assert_eq!(table.column("record_id").unwrap().get(0), "1152921504606846977".into());
    assert_refused(reader.read_bytes(&bytes[..bytes.len() - 9]), &["cannot be read"]);
}

#[test]
#[cfg(feature = "xlsx")]
fn only_numbers_typed_as_text_can_be_doubtful() {
    let workbook = |row: [&str; 3]| {
        crate::resaved::as_workbook(&vec![
            ["x", "y", "z"].map(String::from).into(),
            row.map(String::from).into(),
        ])
    };
    // The padding keeps a cell from being stored as a number.
    let reader = Reader::new().role("y", sain_core::Role::Outcome);
    let table = reader.read_bytes(workbook(["1.490,0", "1.021", "2,5"])).unwrap();
    assert_eq!(["x", "y", "z"].map(|name| cells(&table, name)), ["1490", "1.021", "2.5"]);
    for other in ["2.5", "2,5"] {
        assert_refused(reader.read_bytes(workbook(["1.490 ", "1.021", other])), &["\"x\"", "`decimal`"]);
    }
}

#[test]
#[cfg(feature = "xlsx")]
fn unworked_formulas_and_totals_are_no_data() {
    let path = crate::fixture("xlsxwriter.xlsx");
    assert_refused(Reader::new().read(&path), &["line 4", "\"Doppelt\"", "no stored result"]);
    let table = Reader::new().ignore(["Doppelt"]).read(&path).unwrap();
    assert_eq!(["Station", "Alter", "Uhr"].map(|name| cells(&table, name)), ["a b", "63 41", "0.25 0.75"]);
    crate::assert_noted(&table, "totals row");
}

#[test]
#[cfg(feature = "xlsx")]
fn a_key_that_a_workbook_rounded_is_refused() {
    let workbook = crate::resaved::as_workbook(&vec![vec!["k".into()], vec!["1800000000000000001".into()]]);
    assert_refused(Reader::new().key("k").read_bytes(workbook), &["15 digits"]);
}
