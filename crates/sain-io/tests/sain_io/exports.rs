//! Text as statistics programs, portals and spreadsheets write it.

use sain_core::{Kind, Role, Table, Target, record};
use sain_io::{Reader, read_table};

use crate::{assert_noted, assert_refused, cells, read};

fn column_of(cells: &str) -> String {
    format!("x,y\n{}", cells.split('|').map(|cell| format!("\"{cell}\",a\n")).collect::<String>())
}

#[test]
fn gap_codes_are_remembered_for_queries() {
    let reader = Reader::new().missing(["-999"]).missing_in("dose", ["0"]);
    let table = reader.read_bytes("sbp,dose,n\n-999,0,0\n120,5,1\n").unwrap();
    assert_eq!(["sbp", "dose", "n"].map(|name| cells(&table, name)), ["? 120", "? 5", "0 1"]);
    let queries = Reader::new().queries(&table.schema()).read_bytes("sbp,dose,n\n-999.0,0,-999\n").unwrap();
    assert!(queries.is_blank(0));
    let described = Reader::from_schema_file(reader.describe(&table).to_string().parse().unwrap());
    assert!(described.read_bytes("sbp,dose,n\n-999,0,-999\n").unwrap().is_blank(0));
    assert_refused(Reader::new().missing_in("dsoe", ["0"]).read_bytes("dose\n1\n"), &["no column"]);
}

#[test]
fn a_far_run_of_nines_is_refused() {
    for (cells, code) in
        [("120|-999|135|200|-999", "-999"), ("1|0|2|1|0|99", "99"), ("5.1|999.9|6.3", "999.9")]
    {
        let text = column_of(cells);
        assert_refused(
            Reader::new().read_bytes(&text),
            &["code for a missing cell", &format!("`na`: x={code}")],
        );
        assert!(Reader::new().kind("x", Kind::Numeric).read_bytes(&text).is_ok());
        assert!(Reader::new().missing([code]).read_bytes(&text).is_ok());
    }
    for honest in ["61|64|70|66|72|99", "20|999|700|35", "1|2|1|2|1|2|9", "3|4|990", "-9|2|1|0"] {
        assert!(Reader::new().read_bytes(column_of(honest)).is_ok(), "{honest}");
    }
}

#[test]
fn other_programs_gaps_are_gaps() {
    assert_eq!(cells(&read(&column_of("1|.|#NULL!|NaT|[Not Available]|#DIV/0!")), "x"), "1 ? ? ? ? ?");
    assert_eq!(cells(&read(&column_of("a|#REF!")), "x"), "a ?");
    assert_refused(Reader::new().read_bytes(column_of("1|2|unknown")), &["`na`: \"unknown\""]);
}

#[test]
fn times_and_months_are_dates_but_titres_and_seasons_are_not() {
    assert_eq!(cells(&read(&column_of("06:00|18:00:00")), "x"), "0.25 0.75");
    assert_eq!(cells(&read(&column_of("1970-01|1970-02")), "x"), "0 31");
    for labels in ["1:20|1:40|1:80|1:40", "2009-10|2011-12|2013-14", "1:1|1:2"] {
        assert_eq!(*read(&column_of(labels)).columns()[0].kind(), Kind::Nominal, "{labels}");
    }
}

#[test]
fn numbers_that_share_a_unit_are_numbers() {
    for (written, numbers) in [
        ("088Y|045Y", "88 45"),
        ("880 cells/uL|1200 cells/uL", "880 1200"),
        ("1.98m|1.7 m", "1.98 1.7"),
        ("1 day|3 days", "1 3"),
        ("$5|$7.50", "5 7.5"),
        ("55 mL/min/1.73m2|90 mL/min/1.73m2", "55 90"),
    ] {
        assert_eq!(cells(&read(&column_of(written)), "x"), numbers);
    }
    for mixed in ["168/94|120/80", "088Y|006M|045Y", "1.98m|170cm"] {
        assert_refused(Reader::new().read_bytes(column_of(mixed)), &["`categorical`"]);
    }
    for codes in [
        "250A|401X|428B",
        "8140/3|8500/3",
        "1A|2A|3A",
        "1st|2nd",
        "1 mild|2 severe",
        "4ER+|4ER-",
        "20/20|20/40",
        "E11|I10",
    ] {
        assert_eq!(*read(&column_of(codes)).columns()[0].kind(), Kind::Nominal, "{codes}");
    }

    let schema = read(&column_of("1.98m|1.7m")).schema();
    let queries = Reader::new().queries(&schema);
    assert_eq!(cells(&queries.read_bytes(column_of("1.8 m|1.6")).unwrap(), "x"), "1.8 1.6");
    assert_refused(queries.read_bytes(column_of("180cm")), &["not a number in m"]);
    let query = Table::from_records(&[record! { "x" => "1.8m", "y" => "a" }]).unwrap();
    assert_eq!(cells(&query.conform(&schema).unwrap(), "x"), "1.8");
}

#[test]
fn a_column_of_lists_rescales_no_other() {
    for text in ["picks,sg\n\"1,3\",1.015\n2,1.021\n", "picks\tsg\n1,3\t1.015\n2\t1.021\n"] {
        assert_eq!(["picks", "sg"].map(|name| cells(&read(text), name)), ["1,3 2", "1.015 1.021"]);
    }
    assert_refused(Reader::new().read_bytes("picks;sg\n1,3;1.015\n2;1.021\n"), &["may be 1.015 or 1015"]);
    assert_eq!(cells(&read(&column_of("1,3|1,2,4|2")), "x"), "1,3 1,2,4 2");
}

#[test]
fn spaces_comments_and_preambles_give_the_table() {
    for text in [
        "age chol\n63 NA\n41 204\n",
        "\"age\" \"sex, at birth\" \"chol\"\n\"1\" 63 \"a b\" NA\n\"2\" 41 \"c\" 204\n",
        "age sex chol\n1 63 m NA\n2 41 f 204\n",
        "age\tchol\nr1\t63\tNA\nr2\t41\t204\n",
        "# age chol\n6.3e+01 nan\n4.1e+01 2.04e+02\n",
        "# made by hand\n# age,chol\n6.3e+01,nan\n4.1e+01,2.04e+02\n",
        "#Age\tChol\n#In years\tIn mg/dl\n#NUMBER\tNUMBER\n#1\t1\nage\tchol\n63\t[Not Available]\n41\t204\n",
        "!Series_title\t\"A\"\n\n!Sample_title\t\"a\"\t\"b\"\n!series_matrix_table_begin\n\"ID_REF\"\t\"age\"\t\"chol\"\n\
            \"1_at\"\t63\tnull\n\"2_at\"\t41\t204\n!series_matrix_table_end\n",
        "age,chol\n63,\nage,chol\n41,204\n",
    ] {
        assert_eq!(["age", "chol"].map(|name| cells(&read(text), name)), ["63 41", "? 204"], "{text}");
    }
    assert_eq!(cells(&read("body weight\n80 kg\n75 kg\n"), "body weight"), "80 75");
    assert_eq!(cells(&read("#,name\n#1,a\n#2,b\n"), "#"), "#1 #2");

    let wide = |cell: &str| (0..20).map(|at| format!("{cell}{at}")).collect::<Vec<_>>().join(",") + "\n";
    let text = wide("note").repeat(5) + &wide("x") + &wide("1");
    assert_eq!(cells(&Reader::new().skip_rows(5).read_bytes(text).unwrap(), "x19"), "119");
}

#[test]
fn a_repeated_header_is_no_record() {
    let table = read(&format!("sex,ward\n{}sex,ward\nm,b\n", "f,a\n".repeat(99)));
    assert_eq!(table.len(), 100);
    assert_noted(&table, "repeat the header");
}

#[test]
fn a_row_of_totals_is_no_patient() {
    assert_refused(Reader::new().read_bytes(",ward,x\n,a,1\n,b,2\n,Gesamt,3\n"), &["line 4", "summary"]);
    assert_refused(
        Reader::new().read_bytes("ward,x\na,30\nb,10\na,40\nb,10\na,50\nΣύνολο,140\n"),
        &["line 7", "summary"],
    );
    let queries = Reader::new().queries(&read("x\n1\n").schema());
    assert_refused(queries.read_bytes("name,x\nAnn,1\nTotal,1\n"), &["summary"]);
    assert_eq!(read("surgery,x\ntotal,1\npartial,2\npartial,4\ntotal,3\n").len(), 4);
}

#[test]
fn foreign_formats_are_named() {
    let sas = [&[0; 12][..], b"\xc2\xea\x81\x60"].concat();
    let ods = [&b"PK\x03\x04"[..], &[0; 26], b"mimetypeapplication/vnd.oasis.opendocument"].concat();
    for (start, name) in [
        (&b"$FL2@(#) IBM\0"[..], ".sav"),
        (b"<stata_dta><header>\0", ".dta"),
        (b"\x72\x02\x01\0", ".dta"),
        (&sas, ".sas7bdat"),
        (b"HEADER RECORD*******LIBRARY HEADER", ".xpt"),
        (&ods, ".ods"),
    ] {
        assert_refused(Reader::new().read_bytes(start), &[name]);
    }
    #[cfg(feature = "xlsx")]
    {
        let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
        archive.start_file("a.csv", zip::write::SimpleFileOptions::default()).unwrap();
        assert_refused(Reader::new().read_bytes(archive.finish().unwrap().into_inner()), &[".zip", "unpack"]);
    }
}

#[test]
fn the_schema_beside_a_table_is_used_unasked() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.csv");
    std::fs::write(&path, "site,x,days,status\n1,5,3,2\n1,6,4,1\n").unwrap();
    let schema = "[target]\ntime = \"days\"\nevent = \"status\"\nevent-values = [2]\n[columns]\nsite = { role = \"group\" }";
    std::fs::write(folder.path().join("t.schema.toml"), schema).unwrap();
    let table = read_table(&path).unwrap();
    assert_eq!((table.groups(), table.criteria().columns().len()), (Some(vec![0, 0]), 1));
    assert_eq!(Reader::new().role("site", Role::Criterion).read(&path).unwrap().groups(), None);
    for target in [Target::survival_when("days", "status", ["2"]), Target::competing("days", "status", 1)] {
        let text = Reader::new().target(&target).describe(&table).to_string();
        assert_eq!(text.parse::<sain_io::SchemaFile>().unwrap().target(), Some(&target));
    }
}

#[test]
fn patients_are_known_even_when_ignored_or_outside() {
    let text = "patient_id,x,y\n7,1,a\n7,2,a\n8,3,b\n";
    assert_eq!(Reader::new().ignore(["patient_id"]).read_bytes(text).unwrap().groups(), Some(vec![0, 0, 1]));
    let reader = Reader::new().target(&Target::classes("y"));
    let (with_id, without) = (reader.read_bytes(text).unwrap(), reader.read_bytes("x,y\n1,a\n").unwrap());
    assert_eq!(
        Reader::new().outside(&without.schema()).read_bytes(text).unwrap().groups(),
        Some(vec![0, 0, 1])
    );
    assert_eq!(Reader::new().outside(&with_id.schema()).read_bytes("y,x\na,1\n").unwrap().columns().len(), 2);
}

#[test]
#[cfg(feature = "gzip")]
#[ignore = "needs SAIN_DATA"]
fn the_public_sets_lose_only_their_identifiers() {
    for (file, left_out) in [
        ("aids-cd4/aids-cd4.csv", "patient:Group"),
        ("arrhythmia/arrhythmia.csv", ""),
        ("body-performance/body-performance.csv.gz", ""),
        ("bodyfat/bodyfat.csv", ""),
        ("breast-milk/breast-milk.csv", "no:Ignored"),
        ("breastmnist/breastmnist.csv", ""),
        ("cardiotocography/cardiotocography.csv", ""),
        ("ecg200/ecg200.csv", ""),
        ("flchain/flchain.csv", ""),
        ("follic/follic.csv", ""),
        ("framingham/framingham.csv.gz", "RANDID:Ignored"),
        ("framingham-visits/framingham-visits.csv.gz", "RANDID:Group"),
        ("gbsg2/gbsg2.csv", ""),
        ("hcv/hcv.csv", ""),
        ("heart-disease/cleveland.csv", ""),
        ("heart-disease/hungarian.csv", ""),
        ("heart-failure/heart_failure_clinical_records_dataset.csv", ""),
        ("horse-colic/horse-colic.csv", "hospital_number:Ignored"),
        ("ilpd/ilpd.csv", ""),
        ("khan-srbct/khan.csv", ""),
        ("lecture/diabetes-9.csv", ""),
        ("lecture/lipids-20.csv", ""),
        ("mammography/mammography.csv.gz", ""),
        ("medical-abstracts/medical_tc_test.csv.gz", "medical_abstract:Ignored"),
        ("metabric/metabric.csv.gz", "Patient_ID:Ignored"),
        ("mgus2/mgus2.csv", "id:Ignored"),
        ("mi-complications/mi-complications.csv.gz", "ID:Ignored"),
        ("nci60/nci60.csv.gz", ""),
        ("neucube-eeg/eeg.csv.gz", ""),
        ("nhanes-diabetes/nhanes-diabetes.csv.gz", "ID:Ignored"),
        ("peak-vo2/peak-vo2.csv.gz", ""),
        ("physionet2012/measurements.csv.gz", "id:Group"),
        ("physionet2012/patients.csv", "id:Ignored"),
        ("prostate/prostate.csv", ""),
        ("retinopathy-debrecen/retinopathy-debrecen.csv", ""),
        ("soybean/soybean.csv", ""),
        ("support2/support2.csv", "id:Ignored"),
        ("thyroid-garvan/thyroid-garvan.csv.gz", ""),
        ("urine/urine.csv", ""),
        ("warfarin/warfarin.csv.gz", "id:Ignored"),
        ("whas500/whas500.csv", ""),
    ] {
        let reader = Reader::new().categorical(file.starts_with("metabric").then_some("Integrative_Cluster"));
        let table = reader.read(crate::large_data(file)).unwrap();
        let fields = table.columns().iter().map(|column| column.field());
        let found = fields
            .filter(|it| it.role != Role::Criterion || it.unit.is_some())
            .map(|it| format!("{}:{:?}", it.name, it.role));
        assert_eq!(found.collect::<Vec<_>>().join(" "), left_out, "{file}");
    }
}
