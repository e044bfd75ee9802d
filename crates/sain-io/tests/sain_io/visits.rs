use sain_core::{Table, Target, Value};
use sain_io::{Reader, Visits, write_csv};

use crate::{assert_noted, assert_refused, cells, read};

const WIDE: &str = "who,day,sbp,drug,sex,days,died
a,4,150,B,f,30,1
a,0,120,A,f,30,1
b,0,110,A,m,8,1
a,10,130,,f,30,1
a,11,200,C,f,30,1
c,12,100,A,m,40,0
d,2,,A,m,50,0
";

fn criteria(table: &Table) -> String {
    table.criteria().columns().iter().map(|column| column.name()).collect::<Vec<_>>().join(" ")
}

fn number(table: &Table, name: &str, row: usize) -> f64 {
    table.column(name).unwrap().get(row).as_number().unwrap()
}

fn survival() -> Visits {
    Visits::new("who", "day", 10).target(&Target::survival("days", "died"))
}

#[test]
fn a_record_holds_what_was_known_of_a_patient_at_risk() {
    let records = survival().summarise(&read(WIDE)).unwrap();
    let read = |name| cells(&records, name);
    assert_eq!(["who", "days", "died"].map(read), ["a d", "20 40", "1 0"]);
    let summaries = ["sbp_first", "sbp_last", "sbp_min", "sbp_max", "sbp_count", "sbp_since"];
    assert_eq!(summaries.map(read), ["120 ?", "130 ?", "120 ?", "150 ?", "3 0", "0 ?"]);
    // The least-squares line through (0, 120), (4, 150) and (10, 130).
    assert!((number(&records, "sbp_slope", 0) - 25.0 / 38.0).abs() < 1e-12);
    assert!((number(&records, "sbp_mean", 0) - 400.0 / 3.0).abs() < 1e-12);
    assert_eq!(["drug_last", "drug_seen", "sex_last"].map(read), ["B A", "A|B A", "f m"]);
    assert!(criteria(&records).ends_with("sbp_since drug_last drug_seen sex_last"));
    assert_noted(&records, "1 patients are no longer at risk");

    let recent = survival().window(6.0).summarise(&crate::read(WIDE)).unwrap();
    assert_eq!(["sbp_first", "drug_seen"].map(|name| cells(&recent, name)), ["150 ?", "B "]);
}

#[test]
fn events_are_summarised_at_each_patients_own_date() {
    let events = read(
        "id,at,code,number,word\n1,2020-01-01,K,4,\n1,2020-01-03,K,5,\n1,2020-01-02,I10,,\n1,2020-01-09,E11,,\n\
        2,2020-01-09,K,3,\n2,2020-01-02,smoker,,yes\n2,,K,9,\n3,2020-01-01,K,1,\n",
    );
    let patients = read(
        "id,index,age,operated,last,dead\n2,2020-01-10,70,2020-01-02,2020-02-10,0\n\
        1,2020-01-05,60,2020-01-06,2020-01-15,1\n4,2020-01-05,50,,2020-01-06,1\n",
    );
    let visits = Visits::new("id", "at", "index").long("code", ["number", "word"]).patients(&patients);
    let records = visits.clone().target(&Target::survival("last", "dead")).summarise(&events).unwrap();
    let read = |name| cells(&records, name);
    assert_eq!(["id", "age", "operated", "last"].map(read), ["2 1 4", "70 60 50", "18263 ? ?", "31 10 1"]);
    assert_eq!(["K_last", "K_slope", "K_since", "K_count"].map(read), ["3 5 ?", "? 0.5 ?", "1 2 ?", "1 2 0"]);
    assert_eq!(["smoker_last", "code_seen"].map(read), ["yes ? ?", " I10 "]);
    assert!(records.column("index").is_err());
    assert_eq!(cells(&visits.clone().undated().summarise(&events).unwrap(), "K_max"), "9 5 ?");
    assert_refused(
        visits.target(&Target::survival("age", "dead")).summarise(&events),
        &["\"age\"", "as dates"],
    );
}

#[test]
fn doubtful_rows_are_refused() {
    assert_refused(
        survival().summarise(&read(&WIDE.replace("200,C,f,30,1", "200,C,f,30,0"))),
        &["\"died\"", "differs"],
    );
    assert_refused(Visits::new("who", "day", "2020-01-01").summarise(&read(WIDE)), &["\"day\"", "as dates"]);
    assert_refused(Visits::new("who", "day", "soon").summarise(&read(WIDE)), &["as-of"]);
    assert_refused(Visits::new("who", "day", -1).summarise(&read(WIDE)), &["no patient"]);
    assert_refused(survival().patients(&read("who,n\na,1\na,2\n")).summarise(&read(WIDE)), &["repeats"]);
    assert_refused(survival().reader(Reader::new().ignore(["spb"])).summarise(&read(WIDE)), &["\"spb\""]);

    let events =
        Reader::new().categorical(["v"]).read_bytes("id,t,name,v\n1,0,dx,250.10\n1,1,dx,V45\n").unwrap();
    let visits = Visits::new("id", "t", 5).long("name", ["v"]);
    assert_refused(visits.summarise(&events), &["both numbers and words", "V45"]);
    let coded = visits.reader(Reader::new().categorical(["dx"])).summarise(&events).unwrap();
    assert_eq!(cells(&coded, "dx_seen"), "250.10|V45");
}

#[test]
fn one_new_patient_is_a_query_for_the_cohorts_records() {
    let folder = tempfile::tempdir().unwrap();
    let (events, saved) = (folder.path().join("events.csv"), folder.path().join("new.csv"));
    let visits = Visits::new("id", "t", 5).long("name", ["v"]);
    std::fs::write(&events, "id,t,name,v\n1,0,K,4\n1,1,K,5\n1,1,HR,70\n1,2,HR,80\n1,2,I10,\n2,1,K,3\n")
        .unwrap();
    let schema = visits.read(&events).unwrap().criteria().schema();

    std::fs::write(&events, "id,t,name,v\n2,1,K,3\n").unwrap();
    let new = visits.read(&events).unwrap();
    write_csv(&new, std::fs::File::create(&saved).unwrap()).unwrap();
    assert_refused(Reader::new().queries(&schema).read(&saved), &["no column"]);
    std::fs::write(folder.path().join("new.schema.toml"), visits.schema_file(&new).to_string()).unwrap();
    for query in [Reader::new().queries(&schema).read(&saved), visits.like(&schema).read(&events)] {
        let query = query.unwrap().conform(&schema).unwrap().record(0);
        let values =
            ["K_mean", "HR_count", "HR_last", "name_seen"].map(|name| query.get(name).unwrap().clone());
        assert_eq!(values, [3.into(), 0.into(), Value::Missing, Value::set([""; 0])]);
    }
}

/// The records are the same without the later rows, and with other measurements in them.
#[track_caller]
fn assert_blind_to_later_rows(
    rows: &Table,
    visits: &Visits,
    when: &str,
    as_of: f64,
    fixed: &[&str],
) -> Table {
    let times = rows.column(when).unwrap().numbers().unwrap();
    let later = Vec::from_iter((0..rows.len()).filter(|&row| times[row] > as_of));
    let mut mixed = Vec::from_iter(0..rows.len());
    later.iter().zip(later.iter().rev()).for_each(|(&row, &other)| mixed[row] = other);
    let columns = rows
        .columns()
        .iter()
        .map(|it| if fixed.contains(&it.name()) { it.clone() } else { it.select(&mixed) });
    let records = visits.summarise(rows).unwrap();
    assert!(later.len() > 100);
    for changed in [rows.with_columns(columns).unwrap(), rows.filter(|row| times[row] <= as_of)] {
        assert!(visits.summarise(&changed).unwrap().columns() == records.columns());
    }
    records
}

#[test]
#[ignore = "needs SAIN_DATA"]
fn later_cd4_counts_change_nothing() {
    let rows = sain_io::read_table(crate::large_data("aids-cd4/aids-cd4.csv")).unwrap();
    let visits = Visits::new("patient", "obstime", 6).target(&Target::survival("Time", "death"));
    let records =
        assert_blind_to_later_rows(&rows, &visits, "obstime", 6.0, &["patient", "obstime", "Time", "death"]);
    assert_eq!((records.len(), number(&records, "CD4_last", 0)), (403, 8.426_149_8));
    assert!((number(&records, "Time", 0) - 10.97).abs() < 1e-9);
}

#[test]
#[cfg(feature = "gzip")]
#[ignore = "needs SAIN_DATA"]
fn framinghams_later_visits_and_other_outcomes_reach_no_record() {
    let rows = sain_io::read_table(crate::large_data("framingham-visits/framingham-visits.csv.gz")).unwrap();
    for (as_of, target) in [(2500.0, Target::survival("TIMEDTH", "DEATH")), (0.0, Target::classes("DEATH"))] {
        let visits = Visits::new("RANDID", "TIME", as_of).target(&target);
        let records = assert_blind_to_later_rows(
            &rows,
            &visits,
            "TIME",
            as_of,
            &["RANDID", "TIME", "TIMEDTH", "DEATH"],
        );
        let death = rows.columns().iter().position(|column| column.name() == "DEATH").unwrap();
        for (at, column) in
            rows.columns().iter().enumerate().filter(|(_, it)| !["RANDID", "TIME"].contains(&it.name()))
        {
            assert_eq!(
                records.column(&format!("{}_last", column.name())).is_ok(),
                at < death,
                "{}",
                column.name()
            );
        }
    }
}

#[test]
#[cfg(feature = "gzip")]
#[ignore = "needs SAIN_DATA"]
fn physionet_gives_a_record_for_each_stay() {
    let visits = Visits::new("id", "minute", 2880)
        .long("variable", ["value"])
        .target(&Target::classes("In-hospital_death"));
    let visits = visits.read_patients(crate::large_data("physionet2012/patients.csv")).unwrap();
    let records = visits.read(crate::large_data("physionet2012/measurements.csv.gz")).unwrap();
    assert_eq!((records.len(), records.columns().len()), (850, 1 + 5 + 37 * 8 + 1));
    assert_noted(&records, "Length_of_stay, Survival");
    let counts = records.columns().iter().filter(|column| column.name().ends_with("_count"));
    assert_eq!(counts.map(|column| column.numbers().unwrap().iter().sum::<f64>()).sum::<f64>(), 369_457.0);
    let key = records.column_with_role(sain_core::Role::Key).unwrap();
    assert_eq!((key.kind(), key.get(0)), (&sain_core::Kind::Nominal, "132539".into()));
}
