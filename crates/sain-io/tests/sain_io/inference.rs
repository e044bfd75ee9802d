use sain_core::{Kind, Outcome, Role, Target};
use sain_io::{DateOrder, Decimal, Reader};

use crate::{assert_noted, assert_refused, cells, read};

#[test]
fn gaps_are_missing_and_none_is_a_category() {
    let table = read("x,w\n1,None\n,no\n?,NA\nNA,?\nN/A,null\nNaN,Na\nnull,N/A\n");
    assert_eq!(cells(&table, "x"), "1 ? ? ? ? ? ?");
    assert_eq!(cells(&table, "w"), "None no ? ? ? Na ?");
}

#[test]
fn declared_gaps_may_be_numbers() {
    let table = Reader::new().missing(["-", "-999"]).read_bytes("x,y\n-,1\n-999,1\n-999.0,1\n5,1\n").unwrap();
    assert_eq!(cells(&table, "x"), "? ? ? 5");
}

#[test]
fn a_stray_among_numbers_is_named_wherever_it_stands() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("labs.csv");
    for stray in ["<0.1", "12O", "1.2.3", "5%", "-"] {
        for row in [0, 1, 31, 32, 299] {
            let mut lines: Vec<String> = (0..300).map(|row| format!("a,{}.5", row % 7)).collect();
            lines[row] = format!("a,{stray}");
            std::fs::write(&path, format!("w,crp\n\n{}", lines.join("\n"))).unwrap();
            let place = format!("labs.csv, line {}, row {row}, column \"crp\"", row + 3);
            assert_refused(Reader::new().read(&path), &[&place, stray, "mend the cell", "`categorical`"]);
            assert!(Reader::new().categorical(["crp"]).read(&path).is_ok());
        }
    }
}

#[test]
fn measurements_never_become_categories_in_silence() {
    let mostly_below_limit = format!("crp\n{}1.5\n2.5\n", "<0.1\n".repeat(9));
    assert_refused(Reader::new().read_bytes(mostly_below_limit), &["<0.1"]);
    for unit in ["%", " kg", "mg/dl"] {
        let rows: String = (0..20).map(|row| format!("a,{row}{unit}\n")).collect();
        assert_eq!(read(&format!("w,x\n{rows}")).column("x").unwrap().get(19), 19.into());
        assert_refused(Reader::new().read_bytes(format!("w,x\n{rows}a,7 lb\n")), &["line 22", "with a unit"]);
    }
    assert_noted(&read("grade\n0\nlow\nhigh\nlow\n"), "holds numbers such as 0");
}

#[test]
fn infinity_is_refused() {
    for cell in ["inf", "-Infinity", "1e999"] {
        assert_refused(Reader::new().read_bytes(format!("x\n1\n{cell}\n")), &["row 1", "not finite"]);
    }
}

#[test]
fn numbers_keep_every_bit() {
    let table = read(&format!("x\n{}", "117.63331139400017\n2.50E-01\n".repeat(200)));
    let numbers = table.column("x").unwrap().numbers().unwrap();
    assert!(numbers.chunks(2).all(|pair| pair == [117.63331139400017, 0.25]));
}

#[test]
fn codes_merge_only_as_whole_numbers() {
    let table =
        Reader::new().categorical(["code"]).read_bytes("code\n1.0\n1\n250.1\n250.10\n007\n7\n").unwrap();
    assert_eq!(
        table.column("code").unwrap().labels().unwrap().levels(),
        ["1.0", "250.1", "250.10", "007", "7"]
    );
    assert_eq!(cells(&read("code\n250.10\nNA\nV57\nE11\nV57\n"), "code"), "250.10 ? V57 E11 V57");
}

#[test]
fn identifiers_are_left_out_unless_declared() {
    let text = "patient_nbr,admission_type_id,RecordID,lipid\n82,1,17,1\n17,1,A2,2\n45,3,19,3\n17,1,20,4\n";
    let names = |reader: Reader| {
        let criteria = reader.read_bytes(text).unwrap().criteria();
        criteria
            .columns()
            .iter()
            .map(|column| format!("{} {}", column.name(), column.kind()))
            .collect::<Vec<_>>()
    };
    assert_eq!(names(Reader::new()), ["admission_type_id numeric", "lipid numeric"]);
    assert_noted(&read(text), "\"patient_nbr\" looks like an identifier");
    assert_eq!(names(Reader::new().categorical(["patient_nbr"]))[0], "patient_nbr nominal");
    assert_eq!(names(Reader::new().role("patient_nbr", Role::Criterion))[0], "patient_nbr numeric");
}

#[test]
fn ignored_columns_are_never_parsed_and_must_exist() {
    let text = "age,crp\n63,inf\n41,2\n";
    assert_eq!(Reader::new().ignore(["CRP"]).read_bytes(text).unwrap().columns().len(), 1);
    assert_refused(Reader::new().ignore(["cpr"]).read_bytes(text), &["no column \"cpr\" among age, crp"]);
}

#[test]
fn keys_and_classes_keep_their_spelling() {
    let reader = Reader::new().key("mrn").target(&Target::inferred("sick"));
    let table = reader.read_bytes("mrn,x,sick\n007,1,1.0\n9007199254740993,2,0.0\n").unwrap();
    assert_eq!(cells(&table, "mrn"), "007 9007199254740993");
    let cohort = table.labelled("sick").unwrap();
    assert!(matches!(cohort.outcome(), Outcome::Classes(labels) if labels.levels() == ["0.0", "1.0"]));
    let table = reader.read_bytes("mrn,x,sick\n1,1,1.5\n2,2,0.5\n3,2,2.5\n").unwrap();
    assert_eq!(*table.column("sick").unwrap().kind(), Kind::Numeric);
}

#[test]
fn yes_and_no_match_in_any_case() {
    let table = read("smoker,drug,sex\nYES,No,Male\nno,No,male\nYes,No,Female\n");
    assert_eq!(table.column("smoker").unwrap().numbers().unwrap()[..], [1.0, 0.0, 1.0]);
    assert_eq!(*table.column("drug").unwrap().kind(), Kind::Nominal);
    assert_eq!(cells(&table, "sex"), "Male Male Female");
}

#[test]
fn the_decimal_mark_comes_from_evidence() {
    for (text, expected) in [
        ("x;y\n1,234;1\n2,5;1\n", "1.234 2.5"),
        ("x;y\n1.234;2,5\n987;1\n", "1234 987"),
        ("x;y\n1.234;2.5\n987;1\n", "1.234 987"),
        ("x;y\n1.234.567,5;1\n1 234,5;1\n−2;1\n", "1234567.5 1234.5 -2"),
        ("x,y\n\"1,234\",2.5\n987,1\n", "1234 987"),
        ("x,y\n\"1,234.5\",1\n1'000,1\n", "1234.5 1000"),
        ("x,y\n1.021,1\n", "1.021"),
        ("x\ty\n0,021\t1\n", "0.021"),
    ] {
        assert_eq!(cells(&read(text), "x"), expected, "{text}");
    }
    let late = read(&format!("x;y\n{}2,5;1\n", "1.000;1\n".repeat(300)));
    assert_eq!(cells(&late, "x"), "1000 ".repeat(300) + "2.5");
}

#[test]
fn an_open_decimal_mark_is_asked_for() {
    for text in ["x;y\n1;1\n1.234;1\n", "x;y\n1;1\n1,234;1\n", "x,y\n1,1\n\"1,234\",1\n"] {
        assert_refused(Reader::new().read_bytes(text), &["line 3", "may be 1.234 or 1234", "`decimal`"]);
    }
    let declared = |mark| cells(&Reader::new().decimal(mark).read_bytes("x;y\n1,234;1\n").unwrap(), "x");
    assert_eq!([declared(Decimal::Comma), declared(Decimal::Point)], ["1.234", "1234"]);
    assert_refused(Reader::new().read_bytes("x;y\n1.5;1\n2,5;1\n"), &["line 3"]);
}

#[test]
fn dates_are_days_since_1970() {
    for date in [
        "2024-02-13",
        "2024/2/13",
        "13.02.2024",
        "13/2/2024",
        "02/13/2024",
        "13-Feb-2024",
        "13FEB2024",
        "13 February 2024",
        "\"Feb 13, 2024\"",
        "2024-02-13T00:00:00",
        "2024-02-13T01:00:00+01:00",
        "2/13/2024 12:00:00 AM",
    ] {
        assert_eq!(cells(&read(&format!("seen,x\n{date},1\n,1\n")), "seen"), "19766 ?", "{date}");
    }
    assert_eq!(cells(&read("seen\n1969-12-31 18:00\n"), "seen"), "-0.25");
}

#[test]
fn doubtful_dates_are_refused() {
    let open = "seen\n01/02/2024\n";
    assert_refused(Reader::new().read_bytes(open), &["line 2", "`dates`"]);
    let declared = |order| cells(&Reader::new().dates(order).read_bytes(open).unwrap(), "seen");
    assert_eq!([declared(DateOrder::DayFirst), declared(DateOrder::MonthFirst)], ["19754", "19724"]);
    assert_eq!(cells(&read("seen\n01/02/2024\n13/02/2024\n"), "seen"), "19754 19766");
    assert_refused(Reader::new().read_bytes("seen\n13/02/2024\n02/13/2024\n"), &["line 3", "another order"]);
    assert_refused(Reader::new().read_bytes("seen\n13/02/24\n"), &["four digits"]);
    assert_refused(Reader::new().read_bytes("seen\n2024-02-13\n2024-02-14\n2024-02-30\n"), &["line 4"]);
}

#[test]
#[cfg(feature = "gzip")]
#[ignore = "needs SAIN_DATA"]
fn diabetes_130_reads_as_published() {
    let path = crate::large_data("diabetes-130/diabetic_data.csv.gz");
    assert_refused(Reader::new().read(&path), &["diag_2", "V45", "`categorical`"]);
    let table = Reader::new().categorical(["diag_1", "diag_2", "diag_3"]).read(&path).unwrap();
    assert_eq!((table.len(), table.criteria().columns().len()), (101_766, 48));
    assert_eq!(table.groups().unwrap().into_iter().max(), Some(71_517));
    assert_eq!(table.columns().iter().map(|column| column.missing_count()).sum::<usize>(), 192_849);
    assert_eq!(table.column("readmitted").unwrap().labels().unwrap().counts(), [54_864, 35_545, 11_357]);
}

#[test]
fn labels_that_look_the_same_are_one_category() {
    let table = read("re\u{301}gion\nCafé Nord\nCafe\u{301} Nord\nCafé\u{a0}Nord\n");
    assert_eq!(table.column("région").unwrap().labels().unwrap().levels(), ["Café Nord"]);
}
