use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use sain_core::{Column, Field, Kind, Table};
use sain_io::{CsvWriter, Reader, SchemaFile, write_csv};

use crate::{assert_noted, assert_refused, cells, read};

#[test]
fn the_smallest_tables_work() {
    assert_eq!(cells(&read("x\n5"), "x"), "5");
    assert_eq!(cells(&read("x\n5\n\"\"\n6\n\n"), "x"), "5 ? 6");
    assert_refused(Reader::new().read_bytes("x\n1,5\n2,5\n3\n"), &["line 2"]);
    assert_eq!((read("x,y\n").len(), read("x,y\n").columns().len()), (0, 2));
    assert_refused(Reader::new().read_bytes(" \n\n"), &["no table"]);
}

#[test]
fn a_file_without_a_header_loses_no_row() {
    let text = "63,1.5,a\n41,?,b\n";
    assert_refused(Reader::new().read_bytes(text), &["line 1", "`no_header`"]);
    assert_eq!(cells(&Reader::new().header(false).read_bytes(text).unwrap(), "c1"), "63 41");
    assert_eq!(
        cells(&Reader::new().header(false).names(["age", "x", "y"]).read_bytes(text).unwrap(), "age"),
        "63 41"
    );
    assert_eq!(cells(&read("0,1,2\n5,6,7\n"), "1"), "6");
    assert_eq!(
        cells(&Reader::new().header(false).read_bytes("  1.0e+00  -2\n  3  4\n").unwrap(), "c2"),
        "-2 4"
    );
}

#[test]
fn ragged_rows_name_their_line() {
    for rows in [1, 200] {
        let start = format!("a,b,c\n{}", "1,2,3\n".repeat(rows));
        let line = format!("line {}", rows + 2);
        assert_refused(Reader::new().read_bytes(format!("{start}1,2")), &[&line, "2 cells for 3"]);
        assert_refused(Reader::new().read_bytes(format!("{start}1,2,5,3\n")), &[&line, "4 cells for 3"]);
        assert_eq!(read(&format!("{start}1,2,3,,\n")).len(), rows + 1);
    }
    assert_refused(Reader::new().read_bytes("a,b\nr1,1,2\nr2,3,4\n"), &["3 cells for 2"]);
}

#[test]
fn a_stray_quote_swallows_no_rows() {
    assert_refused(Reader::new().read_bytes("x,note\n1,\"tall\n2,short\n"), &["line 2", "quote"]);
    assert_refused(Reader::new().read_bytes("x,note\n1,\"tall\n2,short\n3,\"thin\"\n"), &["line 2", "quote"]);
    assert_eq!(cells(&read("x,note\n1,5'11\"\n2,6'2\"\n"), "x"), "1 2");
}

#[test]
fn lines_are_counted_through_quoted_breaks_and_long_files() {
    for end in ["\n", "\r\n", "\r"] {
        let text = format!("x,note{end}{}oops,c{end}", format!("1,\"a{end}b\"{end}").repeat(30_000));
        assert_refused(Reader::new().read_bytes(text), &["line 60002, row 30000"]);
    }
}

#[test]
fn what_surrounds_a_table_is_skipped_and_noted() {
    let table =
        read("Ward 7,,,\nExported:,2024-02-13,,\n,a,b,c\n0,1,2,3\n,,,\n1,4,5,6\n\nSource: ward books,,,\n");
    assert_eq!((table.columns().len(), cells(&table, "a")), (3, "1 4".into()));
    for note in ["starts at line 3", "column 1 has no name", "1 blank rows", "line 8 on"] {
        assert_noted(&table, note);
    }
    assert_eq!(cells(&Reader::new().skip_rows(1).read_bytes("p,q\na,b\n1,2\n").unwrap(), "a"), "1");
    assert_refused(Reader::new().read_bytes("ward,x\na,1\nb,2\nTotal,3\n"), &["line 4", "summary"]);
    assert_refused(Reader::new().read_bytes("a,b,c\n1,2,3\n\nSecond table\n1,2,3\n"), &["line 4"]);
    assert_refused(Reader::new().read_bytes("a,b,a\n1,2,3\n"), &["\"a\"", "twice"]);
}

#[test]
fn accents_survive_each_encoding() {
    let text = format!("größe,ward\n{}2,Café µ\n", "1,a\n".repeat(40_000));
    let late = text.replace("größe", "size");
    for text in
        [text, late, "x,ward\n1,é\n".into(), "x °C,ward\n1,a\n".into(), "x,ward\n1,Crohn’s – 5 €\n".into()]
    {
        let wide: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [encoding_rs::WINDOWS_1252.encode(&text).0.into_owned(), wide] {
            assert!(
                Reader::new().read_bytes(bytes).unwrap().columns() == read(&text).columns(),
                "{text:.20}"
            );
        }
    }
    let polish = encoding_rs::WINDOWS_1250.encode("city\nŁódź\n").0;
    assert_eq!(cells(&Reader::new().encoding("windows-1250").read_bytes(polish).unwrap(), "city"), "Łódź");
    assert_refused(Reader::new().read_bytes(b"x\n1\n\0\0"), &["line 3", "not text"]);
}

#[test]
fn written_text_is_no_formula() {
    let mut bytes = Vec::new();
    CsvWriter::new(&mut bytes)
        .row(["=A1", "+1+1", "-1-1", "@SUM(1)", "\t=1", " =1", "a;=1", "-1e3"])
        .unwrap();
    assert_eq!(bytes, b"'=A1,'+1+1,'-1-1,'@SUM(1),\"'\t=1\",' =1,\"a;=1\",-1e3\n");
}

#[test]
fn any_written_table_reads_back() {
    let pieces = ["a", "é", "\"", ",", ";", "\n", "\r\n", "=", "-", "'", " ", "|", "\t", "1"];
    let mut rng = rand::rngs::ChaCha8Rng::seed_from_u64(1);
    for _ in 0..300 {
        let rows = rng.random_range(1..90);
        let word = |_| (0..4).map(|_| *pieces.choose(&mut rng).unwrap()).collect::<String>() + "z";
        let words = Column::nominal("=w", (0..rows).map(word).collect::<Vec<_>>());
        let number =
            |_| if rng.random_bool(0.2) { f64::NAN } else { rng.random_range(-9000..9000) as f64 / 1000.0 };
        let table = Table::new([words, Column::numeric("x", (0..rows).map(number))]).unwrap();
        let mut bytes = Vec::new();
        write_csv(&table, &mut bytes).unwrap();
        let back = Reader::from_schema_file(SchemaFile::of(&table)).read_bytes(&bytes).unwrap();
        assert_eq!(
            back.columns(),
            table.declare(Field::new("=w", Kind::Nominal)).unwrap().identified().unwrap().columns()
        );
    }
}

#[test]
fn no_text_panics() {
    let pieces = [
        "a", "t0", "t1", "1", "2,5", "1.234", "\"", ",", ",", ";", "\t", "\n", "\n", "\r", " ", "é", "?",
        "{", "}", "[", "]", ":", "\u{feff}", "1/2/2024", "sep=", "#", "id", "-",
    ];
    let readers =
        [Reader::new(), Reader::new().header(false).kind("c1", Kind::Date), Reader::new().series("t")];
    let mut rng = rand::rngs::ChaCha8Rng::seed_from_u64(2);
    let mut tables = 0;
    for _ in 0..10_000 {
        let text: String = (0..rng.random_range(0..16)).map(|_| *pieces.choose(&mut rng).unwrap()).collect();
        tables += readers.iter().filter(|reader| reader.read_bytes(&text).is_ok()).count();
    }
    assert!(tables > 1000);
}
