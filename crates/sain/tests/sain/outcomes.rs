//! How an outcome is read from a table, and what is refused.

use sain::prelude::*;
use sain::{ErrorKind, Observed, Outcome, positive_by_name};

/// Twelve patients, whose column `name` cycles through `values`.
fn followed(name: &str, values: &[&str]) -> Table {
    Table::new([
        Column::numeric("age", (0..12).map(|row| f64::from(50 + row * 7 % 30))),
        Column::numeric("days", (0..12).map(|row| f64::from(10 + row * 5 % 13))),
        Column::nominal(name, values.iter().cycle().take(12)),
    ])
    .unwrap()
}

fn events(cohort: &Cohort) -> usize {
    let Outcome::Survival { events, .. } = cohort.outcome() else { panic!("not survival") };
    events.iter().filter(|&&event| event).count()
}

#[track_caller]
fn refusal(table: &Table, target: &Target) -> String {
    table.cohort(target).unwrap_err().worded(|it| format!("--{} {}", it.name, it.value))
}

#[test]
fn a_flag_that_may_mean_censoring_is_refused_until_its_value_is_named() {
    for name in ["CNSR", "censored", "OS_Censor", "is_alive"] {
        let table = followed(name, &["1", "1", "1", "0"]);
        assert!(refusal(&table, &Target::survival("days", name)).contains(&format!("--event {name}=0")));
        assert_eq!(events(&table.cohort(&Target::survival_when("days", name, ["0"])).unwrap()), 3);
    }
    let german = followed("cens", &["1", "1", "1", "0"]);
    assert_eq!(events(&german.cohort(&Target::survival("days", "cens")).unwrap()), 9);
}

#[test]
fn events_are_read_in_any_coding() {
    let count =
        |values: &[&str], target: Target| events(&followed("status", values).cohort(&target).unwrap());
    assert_eq!(count(&["Dead", "Alive", "alive"], Target::survival("days", "status")), 4);
    assert_eq!(count(&["1", "2", "1"], Target::survival_when("days", "status", ["2"])), 4);
    assert_eq!(
        count(&["0:LIVING", "1:DECEASED"], Target::survival_when("days", "status", ["1:DECEASED"])),
        6
    );
    assert_eq!(count(&["0", "1", "2"], Target::survival_when("days", "status", ["1", "2"])), 8);

    let coded = followed("status", &["1", "2"]);
    assert!(refusal(&coded, &Target::survival("days", "status")).contains("--event status=VALUE"));
    assert!(refusal(&coded, &Target::survival_when("days", "status", ["3"])).contains("the values are 1, 2"));
}

#[test]
fn causes_compete() {
    let table = followed("end", &["0", "2", "1", "0"]);
    assert!(refusal(&table, &Target::survival("days", "end")).contains("--cause end"));
    let cohort = table.cohort(&Target::competing("days", "end", 0)).unwrap();
    assert_eq!(
        (events(&cohort), cohort.causes().unwrap().levels()),
        (6, &["1".to_owned(), "2".to_owned()][..])
    );
    let relapse = Observed::Survival { time: 15.0, event: true, cause: Some("2".into()) };
    assert_eq!(cohort.select(&[1]).observed(0), Some(relapse));

    let worded = followed("end", &["lost", "relapse", "death"]);
    assert!(refusal(&worded, &Target::competing("days", "end", 0)).contains("--cause end=VALUE"));
    assert_eq!(events(&worded.cohort(&Target::competing("days", "end", "lost")).unwrap()), 8);
}

#[test]
fn leaving_out_most_of_one_outcome_is_refused() {
    let with_times = |has_time: fn(usize) -> bool, flags: &[&str]| {
        let days = Column::numeric("days", (0..12).map(|row| if has_time(row) { 5.0 } else { f64::NAN }));
        let table = followed("died", flags);
        table.with_columns([table.columns()[0].clone(), days, table.columns()[2].clone()]).unwrap()
    };
    let target = Target::survival("days", "died");
    assert!(refusal(&with_times(|row| row % 3 == 0, &["1", "0", "0"]), &target).contains("8 of the 8 rows"));
    assert!(refusal(&with_times(|_| true, &["1", "", ""]), &target).contains("8 of 12 rows"));
    assert!(refusal(&followed("ill", &["yes", "", ""]), &Target::classes("ill")).contains("8 of 12 rows"));
    assert_eq!(with_times(|row| row >= 3, &["1", "0", "0"]).cohort(&target).unwrap().len(), 9);
}

#[test]
fn a_time_alone_is_refused_beside_an_event_column() {
    let alone = Target::Survival { time: "days".into(), event: None, coding: Default::default() };
    for (name, values) in [
        ("DEATH_EVENT", ["0", "1"]),
        ("status", ["1", "2"]),
        ("mort", ["0", "1"]),
        ("fate", ["Dead", "Alive"]),
    ] {
        let table = followed(name, &values);
        assert_eq!(table.cohort(&alone).unwrap_err().kind(), ErrorKind::Ambiguous, "{name}");
        assert_eq!(events(&table.ignore([name]).unwrap().cohort(&alone).unwrap()), 12);
    }
    for name in ["sex", "smoking_status", "menostat"] {
        assert_eq!(events(&followed(name, &["0", "1"]).cohort(&alone).unwrap()), 12);
    }
}

#[test]
fn dates_are_no_follow_up_times_even_in_a_repository() {
    let table = followed("died", &["0", "1"]).declare(Field::new("days", Kind::Date)).unwrap();
    let stored = Repository::new(&table).unwrap().table().unwrap();
    assert!(refusal(&stored, &Target::survival("days", "died")).contains("dates"));
}

#[test]
fn the_positive_class_is_the_finding_however_common() {
    for (finding, other) in [
        ("positive", "negative"),
        ("ckd", "notckd"),
        ("Malignant", "Benign"),
        ("tested_positive", "tested_negative"),
        ("recurrence-events", "no-recurrence-events"),
        ("unhealthy", "healthy"),
        ("Parkinson", "Control"),
        ("DEAD", "ALIVE"),
    ] {
        let cohort = followed("class", &[finding, finding, finding, other]).labelled("class").unwrap();
        let Outcome::Classes(labels) = cohort.outcome() else { panic!("not classes") };
        assert_eq!(labels.levels()[cohort.outcome().positive_class().unwrap()], finding);
    }
    assert_eq!(positive_by_name(&["north", "south"]), None);
}
