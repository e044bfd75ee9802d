use sain_core::{Column, Condition, Field, Kind, Labels, Outcome, RecordId, Role, Table, Value, record};

#[test]
fn integer_keys_stay_exact() {
    let first = 1_800_000_000_000_000_000_i64;
    let records = [7, first, first + 1].map(|key| record! { "k" => key, "a" => 1_u8, "b" => -2_i128 });
    let table = Table::from_records(&records).unwrap().with_role("k", Role::Key).unwrap();
    let keys = table.column("k").unwrap().to_labels();
    assert_eq!(keys.levels(), ["7", "1800000000000000000", "1800000000000000001"]);

    let declared = Column::from_values(Field::new("k", Kind::Numeric).role(Role::Key), [u64::MAX]).unwrap();
    assert_eq!(declared.get(0), "18446744073709551615".into());
    let rounded = Table::new([Column::numeric("k", [first as f64])]).unwrap();
    assert!(rounded.with_role("k", Role::Key).unwrap_err().to_string().contains("lost its last digits"));
}

#[test]
fn stacked_tables_have_unique_ids() {
    let table = Table::new([Column::numeric("x", [1.0, 2.0, 3.0])]).unwrap();
    assert_eq!(table.select(&[2, 0]).concat(&table).unwrap().ids(), [2, 0, 3, 4, 5].map(RecordId));
    assert_eq!(table.select(&[2]).concat(&table.select(&[0])).unwrap().ids(), [2, 0].map(RecordId));
}

#[test]
fn dates_and_times_are_read_and_printed() {
    for (text, printed) in [
        ("2022-03-03 10:00:00+01", "2022-03-03 09:00:00"),
        ("2022-03-03 10:00:00 UTC", "2022-03-03 10:00:00"),
        ("2022-03-03T10:00:00.250+0000", "2022-03-03 10:00:00.250"),
        ("2022-03-03 23:00:00 -05:30", "2022-03-04 04:30:00"),
        ("2022-03-03T10:00Z", "2022-03-03 10:00:00"),
        ("01MAR2024:10:00:00", "2024-03-01 10:00:00"),
        ("01OCT2024:10:00:00", "2024-10-01 10:00:00"),
        ("2020-01", "2020-01-01"),
        ("14:30", "14:30:00"),
        ("2:30 PM", "14:30:00"),
        ("9999-12-31", "9999-12-31"),
    ] {
        assert_eq!(Kind::Date.print(&Kind::Date.parse(text).unwrap()), printed);
    }
    for text in ["01/02/2024", "2024", "1:2", "2020-13"] {
        assert!(Kind::Date.parse(text).is_err(), "{text}");
    }
    let seen = Column::from_values(Field::new("seen", Kind::Date), ["2024-01-31", "2024-02-01"]).unwrap();
    let later = "seen>31 Jan 2024".parse::<Condition>().unwrap();
    assert_eq!(later.test(&Table::new([seen]).unwrap()).unwrap(), [false, true]);
}

#[test]
fn gap_codes_reach_queries_in_any_spelling() {
    let table = Table::from_records(&[record! { "sbp" => 120, "cp" => "a" }]).unwrap();
    let schema = table.missing("sbp", ["-999", "n.d."]).unwrap().missing("cp", ["9"]).unwrap().schema();
    for (sbp, cp) in
        [(Value::from(-999), Value::from(9)), ("-999.0".into(), "9.0".into()), ("n.d.".into(), 9.into())]
    {
        let query = Table::from_records(&[record! { "sbp" => sbp, "cp" => cp }]).unwrap();
        assert!(query.conform(&schema).unwrap().is_blank(0));
    }
}

#[test]
fn letter_case_parts_only_genotypes_and_keys() {
    let table = Table::new([
        Column::nominal("status", ["Dead", "dead", "Alive", "ａlive. ", "Dead"]),
        Column::nominal("smoker", ["Y", "Yes", "no", "N", "Yes"]),
        Column::nominal("locus", ["AA", "Aa", "aa", "AA", "aa"]),
        Column::nominal("code", ["ab1", "AB1", "c", "d", "e"]),
    ]);
    let cohort = table.unwrap().with_role("code", Role::Key).unwrap().labelled("status").unwrap();
    assert!(matches!(cohort.outcome(), Outcome::Classes(labels) if labels.levels() == ["Alive", "Dead"]));
    let levels = |name| cohort.table().column(name).unwrap().labels().unwrap().levels().to_vec();
    assert_eq!(
        (levels("smoker"), levels("locus").len(), cohort.groups()),
        (vec!["Yes".into(), "N".into()], 3, None)
    );
    let queries = Labels::new(["MALE", "male", "aa"].map(Some));
    assert_eq!(queries.positions_in(&["Male", "male", "AA"]), [Some(0), Some(1), None]);
}

#[test]
fn a_record_is_a_plain_map() {
    let text = r#"{"age":61,"bmi":24.5,"chol":null,"stage":"II","codes":["E11","I10"],"e":[0.5,2.0]}"#;
    let record: sain_core::Record = serde_json::from_str(text).unwrap();
    assert_eq!(
        (record.get("age"), record.get("codes")),
        (Some(&61.into()), Some(&Value::set(["I10", "E11"])))
    );
    assert_eq!(serde_json::to_string(&record).unwrap(), text);
    let nested = serde_json::from_str::<sain_core::Record>(r#"{"age":{"years":61}}"#);
    assert!(nested.unwrap_err().to_string().contains("\"age\""));
}

#[test]
fn structs_come_back_as_they_went_in() {
    #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
    enum Sex {
        Female,
    }
    #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
    struct Patient {
        key: u128,
        cp: i8,
        sex: Sex,
        chol: Option<f64>,
        seen: String,
        codes: Vec<String>,
        ecg: sain_core::Signal,
    }
    let ecg = sain_core::Signal::from_channels([[1.0, 2.0], [3.0, 4.5]]).unwrap().with_rate(250.0);
    let seen = "2024-02-13T06:00:00".into();
    let first =
        Patient { key: 7, cp: -4, sex: Sex::Female, chol: None, seen, codes: vec!["I10".into()], ecg };
    let patients = [first.clone(), Patient { key: 1 << 127, chol: Some(0.1 + 0.2), ..first.clone() }];
    let table = Table::from_structs(&patients).unwrap().categorical(["cp"]).unwrap();
    let table = table.declare(Field::new("seen", Kind::Date)).unwrap();
    assert_eq!(table.column("seen").unwrap().get(0), 19_766.25.into());
    assert_eq!(table.to_structs::<Patient>().unwrap(), patients);

    let record = sain_core::Record::from_struct(&first).unwrap();
    assert_eq!(record.to_struct::<Patient>().unwrap(), first);
    let error = record.with("cp", 300).to_struct::<Patient>().unwrap_err().to_string();
    assert!(error.contains("column \"cp\"") && error.contains("300"), "{error}");
}
