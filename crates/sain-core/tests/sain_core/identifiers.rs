use sain_core::{Column, Field, Kind, Role, Table};

/// Numbers that follow no pattern.
fn noise(name: &str, rows: usize) -> Column {
    Column::numeric(name, (0..rows).map(|row| (row as f64 * 12.9898).sin()))
}

fn whole(name: &str, rows: usize, value: impl Fn(usize) -> usize) -> Column {
    Column::numeric(name, (0..rows).map(|row| value(row) as f64))
}

fn words(name: &str, rows: usize, word: impl Fn(usize) -> String) -> Column {
    Column::nominal(name, (0..rows).map(word))
}

fn beside_noise(columns: impl IntoIterator<Item = Column>) -> Table {
    let mut columns = Vec::from_iter(columns);
    columns.push(noise("ldl", columns[0].len()));
    Table::new(columns).unwrap()
}

fn role(column: Column) -> Role {
    beside_noise([column]).identified().unwrap().columns()[0].field().role
}

#[test]
fn a_patients_identifier_is_the_group_however_often_it_repeats() {
    let names = "patient_id|Patient ID|patient|PatientNo|RANDID|record_id|USUBJID|subject_id|mrn|id|pid|ptid|\
        patient_nbr|id_paciente|person_id|hadm_id|hospital_number|patientunitstayid|patient_id_x|site_patient_id|email";
    for name in names.split('|') {
        for visits in [2, 5, 40] {
            let table = beside_noise([whole(name, 100 * visits, |row| 7000 + row % 100 * 13)]);
            let table = table.identified().unwrap();
            assert_eq!(table.columns()[0].field().role, Role::Group, "{name}");
            assert_eq!(table.groups(), Some((0..100 * visits).map(|row| row % 100).collect()), "{name}");
        }
    }
    assert_eq!(role(whole("patient", 20, |row| row / 4)), Role::Group);
}

#[test]
fn numbered_runs_of_rows_are_patients_under_any_name() {
    let sex = whole("sex", 300, |row| (row / 3).pow(2) / 7 % 2);
    for id in [whole("kod", 300, |row| row / 3 + 1), words("who", 300, |row| format!("P{:03}", row / 3))] {
        let groups = beside_noise([id, sex.clone()]).identified().unwrap().groups();
        assert_eq!(groups, Some((0..300).map(|row| row / 3).collect()));
    }
    let sorted = [whole("score", 300, |row| row / 3), whole("band", 300, |row| row / 60)];
    assert_eq!(beside_noise(sorted).identified().unwrap().criteria().columns().len(), 3);
}

#[test]
fn of_several_identifiers_the_patients_is_the_group() {
    let table = beside_noise([
        whole("encounter_id", 240, |row| row / 2 * 3),
        whole("record_id", 240, |row| row * 3),
        whole("patient_nbr", 240, |row| row / 6 * 3),
        words("study_id", 240, |_| "A".into()),
    ]);
    let table = table.identified().unwrap();
    assert_eq!(table.column_with_role(Role::Group).map(Column::name), Some("patient_nbr"));
    let by_study = table.with_role("study_id", Role::Group).unwrap().identified().unwrap();
    assert_eq!(by_study.groups(), Some(vec![0; 240]));
}

#[test]
fn a_repeated_key_groups_and_so_does_an_ignored_patient() {
    let table = beside_noise([whole("k", 4, |row| row / 2), whole("patient_id", 4, |row| row)]);
    assert_eq!(table.identified().unwrap().groups(), None);
    assert_eq!(table.identified().unwrap().patient_column().map(Column::name), Some("patient_id"));
    assert_eq!(table.with_role("k", Role::Key).unwrap().groups(), Some(vec![0, 0, 1, 1]));
    let ignored = beside_noise([whole("patient_id", 4, |row| row % 2)]).ignore(["patient_id"]).unwrap();
    assert_eq!(ignored.labelled("ldl").unwrap().groups(), Some(&[0, 1, 0, 1][..]));
}

#[test]
fn patients_who_return_in_a_second_table_are_grouped() {
    let table = beside_noise([whole("mrn", 3, |row| row + 50)]).identified().unwrap();
    assert_eq!(table.concat(&table).unwrap().identified().unwrap().groups(), Some(vec![0, 1, 2, 0, 1, 2]));
}

#[test]
fn row_numbers_and_personal_details_are_left_out() {
    for name in ["X", "...1", "Obs", "SEQN", "lfd", "V1"] {
        assert_eq!(role(whole(name, 60, |row| row + 1)), Role::Ignored, "{name}");
        assert_eq!(role(whole(name, 60, |row| 9000 - row - row / 4)), Role::Ignored, "{name}");
        assert_eq!(role(whole(name, 60, |row| row * 37 % 60 + 1)), Role::Ignored, "{name}");
    }
    for name in ["email", "lastname", "address", "phone", "whatever"] {
        assert_eq!(role(words(name, 100, |row| format!("w{row}x"))), Role::Ignored, "{name}");
    }
    assert_eq!(role(words("first_name", 500, |row| format!("w{}x", row % 30))), Role::Ignored);
    assert_eq!(role(words("surname", 50, |row| format!("w{}x", row / 5))), Role::Ignored);
    for name in ["dob", "DateOfBirth", "birth_date", "born"] {
        let days = Column::from_values(Field::new(name, Kind::Date), [5, 5, 5, 9]).unwrap();
        assert_eq!(role(days), Role::Ignored, "{name}");
    }
    let visits = [whole("mrn", 200, |row| row / 5), words("nick", 200, |row| format!("w{}x", row / 5))];
    assert_eq!(beside_noise(visits).identified().unwrap().criteria().columns().len(), 1);
}

#[test]
fn honest_columns_stay() {
    let honest = [
        whole("admission_type_id", 5, |row| row),
        whole("discharge_disposition_id", 900, |row| row % 30),
        whole("hospital_id", 900, |row| row % 30),
        whole("visit_no", 900, |row| row % 30),
        whole("child_number", 900, |row| row % 4 + 1),
        words("hospital_name", 900, |row| format!("St {}", row % 30)),
        whole("x", 12, |row| row + 1),
        whole("age", 60, |row| row + 40),
        whole("platelets", 60, |row| 150_000 + row * row * 7),
        whole("lipid", 60, |row| row * row),
        whole("patient", 60, |row| row % 2),
        whole("pid", 60, |row| row % 2),
        whole("birth_weight", 60, |row| 2500 + row * row),
        whole("ID1", 60, |row| row * row),
        words("address", 60, |row| ["urban", "rural"][row % 2].into()),
        words("diagnosis", 5, |row| format!("d{row}")),
        words("main", 40, |row| format!("{}{}.1", ["C", "E", "I"][row % 3], row + 10)),
    ];
    for column in honest {
        assert_eq!(role(column.clone()), Role::Criterion, "{}", column.name());
    }
}

#[test]
fn a_declaration_overrules_and_a_verdict_holds_on_any_rows() {
    let table = beside_noise([whole("X", 60, |row| row), whole("patient_id", 60, |row| row / 3)]);
    for table in [table.clone(), table.identified().unwrap()] {
        let declared = table.with_role("X", Role::Criterion).unwrap().categorical(["patient_id"]).unwrap();
        let cohort = declared.labelled("ldl").unwrap();
        assert_eq!((cohort.table().columns().len(), cohort.groups()), (2, None));
        assert_eq!(*cohort.table().columns()[0].kind(), Kind::Numeric);
    }

    let table = beside_noise([words("ward", 120, |row| format!("w{}x", row % 30))]).identified().unwrap();
    let fold = Table::new(table.select(&Vec::from_iter(0..30)).columns().to_vec()).unwrap();
    assert_eq!(fold.identified().unwrap(), fold);
}
