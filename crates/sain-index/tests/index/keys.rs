//! Keys and groups: nobody is overwritten, erased or stored twice by mistake.

use sain_core::{Column, ErrorKind, Missing, Observed, Record, RecordId, Role, Table, Target, Value, record};
use sain_encode::Metric;
use sain_index::{Answer, Repository, Search, Writer};

use crate::stored::{holds, stored};

fn table(records: &[Record]) -> Table {
    Table::from_records(records).unwrap()
}

fn patient(mrn: impl Into<Value>, age: f64) -> Record {
    record! { "mrn" => mrn, "age" => age, "sex" => "Female", "ill" => if age > 50.0 { "yes" } else { "no" } }
}

fn keyed(records: &[Record]) -> Repository {
    let table = table(records).with_role("mrn", Role::Key).unwrap();
    Repository::labelled(&table, &Metric::new(), &Target::classes("ill")).unwrap()
}

fn clinic() -> Repository {
    keyed(&[patient("A", 40.0), patient("B", 60.0), patient("C", 80.0)])
}

#[test]
fn keys_beyond_the_reach_of_floats_stay_apart() {
    let key = |at: i64| 1_800_000_000_000_000_000 + at;
    let mut repository = keyed(&Vec::from_iter((0..40).map(|at| patient(key(at), 30.5 + at as f64))));
    assert_eq!(repository.remove_keys(&[key(7).to_string()]).unwrap(), [RecordId(7)]);
    assert_eq!((repository.len(), repository.ids_of_key(key(8)).unwrap()), (39, vec![RecordId(8)]));

    let mut small = keyed(&[patient(1, 40.0), patient(2, 60.0)]);
    small.add(&table(&[patient(key(0), 45.0), patient(key(1), 55.0)])).unwrap();
    assert_eq!(small.ids_of_keys(&[key(1).to_string()]).unwrap(), [RecordId(3)]);
}

#[test]
fn keys_that_differ_in_case_are_two_patients() {
    let mut repository = keyed(&[patient("ab1", 40.0), patient("AB1", 60.0)]);
    assert_eq!(repository.ids_of_keys(&["Ab1"]).unwrap_err().kind(), ErrorKind::UnknownRecord);
    assert_eq!(repository.remove_keys(&["AB1"]).unwrap(), [RecordId(1)]);
}

#[test]
fn ids_are_unique() {
    let part = table(&[record! { "age" => 40 }, record! { "age" => 55 }]);
    let mut repository = Repository::new(&part.concat(&part).unwrap()).unwrap();
    repository.remove(&[RecordId(0)]).unwrap();
    assert_eq!(repository.len(), 3);
    assert_eq!(Repository::new(&part.select(&[1, 0, 1])).unwrap_err().kind(), ErrorKind::AlreadyExists);
}

#[test]
fn a_record_is_not_replaced_by_another_patients_row() {
    let mut repository = clinic();
    for key in ["B".into(), "Z".into(), Value::Missing] {
        let error = repository.replace(&[RecordId(0)], &table(&[patient(key, 60.0)])).unwrap_err();
        assert!(error.to_string().contains("mrn is not that of record 0"), "{error}");
    }
    assert_eq!(repository.table().unwrap(), clinic().table().unwrap());
}

#[test]
fn a_row_that_is_stored_is_refused_and_a_new_visit_is_noted() {
    let mut repository = clinic();
    let again = table(&[patient("D", 50.0), patient("B", 60.0).with("sex", "female")]);
    assert_eq!(repository.add(&again).unwrap_err().kind(), ErrorKind::AlreadyExists);
    assert_eq!(repository.add(&table(&[patient("B", 61.0)])).unwrap(), [RecordId(3)]);
    assert!(repository.notes()[0].contains("several records"));
    assert_eq!(repository.cohort().unwrap().groups(), Some(&[0, 1, 2, 1][..]));
    assert_eq!(repository.get("B").unwrap_err().kind(), ErrorKind::Ambiguous);
}

#[test]
fn an_upsert_replaces_or_adds_and_can_be_repeated() {
    let (_folder, path) = stored(&clinic());
    let (writer, rows) = (Writer::open(&path).unwrap(), table(&[patient("D", 45.0), patient("B", 61.5)]));
    for _ in 0..2 {
        assert_eq!(writer.upsert(&rows).unwrap(), [RecordId(3), RecordId(1)]);
        let repository = Repository::open(&path).unwrap();
        assert_eq!(repository.get("B").unwrap().unwrap().get("age"), Some(&61.5.into()));
        assert_eq!(
            (repository.len(), repository.table().unwrap()),
            (4, writer.snapshot().unwrap().table().unwrap())
        );
    }
    let refused =
        [vec![patient("E", 1.0), patient("E", 2.0)], vec![patient(Missing, 1.0)], vec![patient("0B", 1.0)]];
    assert!(refused.iter().all(|rows| writer.upsert(&table(rows)).is_err()));
}

#[test]
fn answers_name_their_records_and_are_the_documented_json() {
    let (query, search) = (patient("Q", 65.0), Search::nearest(1).matching("mrn!=B").unwrap());
    let answer = clinic().find_one(&query, &search.clone().with_shares().with_records()).unwrap();
    let found = &answer.neighbours[0];
    assert_eq!((&found.outcome, found.shares[0].amount), (&Some(Observed::Class("yes".into())), 0.1875));
    assert_eq!(found.record.as_ref().unwrap().get("age"), Some(&80.into()));
    assert_eq!(
        serde_json::to_string(&clinic().find_one(&query, &search).unwrap()).unwrap(),
        r#"{"query":0,"key":"Q","neighbours":[{"id":2,"distance":0.1875,"key":"C","outcome":"yes"}]}"#
    );
    let row = Answer::table(&[answer]).unwrap().record(0);
    assert_eq!([row.get("key"), row.get("share_age")], [Some(&"C".into()), Some(&0.1875.into())]);
}

fn visits(patients: &[usize]) -> Table {
    let rows = || patients.iter().enumerate();
    let ids = Column::nominal("patient_id", rows().map(|(_, patient)| format!("SECRET-{patient}")));
    let ill = Column::nominal("ill", rows().map(|(row, _)| ["no", "yes", "no", "yes", ""][row % 5]));
    Table::new([ids, Column::numeric("cd4", rows().map(|(row, _)| (row * 37 % 101) as f64)), ill]).unwrap()
}

#[test]
fn groups_are_kept_as_the_table_had_them_and_their_identifiers_are_not() {
    let (target, all) = (Target::classes("ill"), visits(&[7, 3, 9, 4, 5, 6, 3, 7, 7, 8, 9, 1]));
    let declarations = [
        all.clone(),
        all.clone().with_role("patient_id", Role::Group).unwrap(),
        all.clone().ignore(["patient_id"]).unwrap(),
    ];
    // The first six patients are all different, so only the later visits show that the column groups.
    for (declared, first) in declarations.iter().zip([6, 6, 8]) {
        let repository =
            Repository::labelled(&declared.select(&Vec::from_iter(0..first)), &Metric::new(), &target)
                .unwrap();
        let ((_folder, path), later) = (stored(&repository), all.select(&Vec::from_iter(first..12)));
        Writer::open(&path).unwrap().add(&later).unwrap();
        assert!(Writer::open(&path).unwrap().add(&later).is_err() && !holds(&path, b"SECRET"));

        let (repository, expected) = (Repository::open(&path).unwrap(), declared.cohort(&target).unwrap());
        let (cohort, outcomes) = (repository.cohort().unwrap(), repository.outcomes(&target).unwrap());
        assert_eq!(expected.groups(), Some(&[0, 1, 2, 3, 4, 1, 0, 0, 2, 5][..]));
        assert_eq!((cohort.groups(), outcomes.groups()), (expected.groups(), expected.groups()));
        assert_eq!(
            (cohort.table().columns(), cohort.outcome()),
            (expected.table().columns(), expected.outcome())
        );

        let shown = repository.find(&later, &Search::ranking().with_records()).unwrap();
        assert!(!format!("{shown:?}").contains("patient_id"));
        assert!(
            repository.search(&later, &Search::ranking().matching("patient_id=SECRET-7").unwrap()).is_err()
        );
    }
}

#[test]
fn an_anonymous_view_holds_no_key_wherever_it_goes() {
    let view = keyed(&[patient("SECRET-1", 40.0), patient("SECRET-2", 60.0)]).anonymous();
    let bytes = rmp_serde::to_vec_named(&view).unwrap();
    assert!(!String::from_utf8_lossy(&bytes).contains("SECRET") && !holds(&stored(&view).1, b"SECRET"));
    let opened: Repository = rmp_serde::from_slice(&bytes).unwrap();
    assert_eq!(opened.table().unwrap().record(1), record! { "age" => 60, "sex" => "Female", "ill" => "yes" });
}
