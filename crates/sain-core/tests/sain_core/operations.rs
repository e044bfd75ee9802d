use sain_core::{Column, Field, Join, Kind, RecordId, Role, Signal, Table, Value};

fn cells(table: &Table, name: &str) -> String {
    table.column(name).unwrap().values().map(|value| value.to_string()).collect::<Vec<_>>().join(" ")
}

fn variants() -> Table {
    Table::new([
        Column::nominal("genes", ["B", "A|B|B", "", "Z", "A", "B"]),
        Column::numeric("x", (0..6).map(f64::from)),
    ])
    .unwrap()
}

fn levels() -> Table {
    Table::new([Column::nominal("gene", ["A", "B", "C", ""]), Column::numeric("x", [10.0, 20.0, 30.0, 40.0])])
        .unwrap()
}

#[test]
fn a_join_accounts_for_every_row() {
    let joined = Join::on("genes", "gene").apply(&variants(), &levels()).unwrap();
    assert_eq!(
        ["genes", "x", "x_right"].map(|name| cells(&joined.table, name)),
        ["B A B", "0 4 5", "20 10 20"]
    );
    assert_eq!(
        joined.report.to_string(),
        "3 rows on 2 keys\n\
        left: 3 rows matched, 1 found no partner, 1 have no key, 1 hold several keys and join only if split\n\
        right: 2 rows matched, 1 found no partner, 1 have no key"
    );
}

#[test]
fn cells_can_be_split_and_unmatched_rows_kept() {
    let table =
        Join::on("genes", "gene").split("|").keep_unmatched().apply(&variants(), &levels()).unwrap().table;
    assert_eq!(
        ["genes", "x", "x_right"].map(|name| cells(&table, name)),
        ["B A B ? Z A B", "0 1 1 2 3 4 5", "20 10 20 ? ? 10 20"]
    );
}

#[test]
fn numbers_match_their_labels() {
    let left = Table::new([Column::numeric("key", [7157.0, 1.5])]).unwrap();
    let right = Table::new([Column::nominal("key", ["1.50", "7157.0"])]).unwrap();
    assert_eq!(cells(&Join::on("key", "key").apply(&left, &right).unwrap().table, "key"), "7157");
}

#[test]
fn the_key_is_the_group_unless_it_is_the_target() {
    let table = Join::on("genes", "gene").apply(&variants(), &levels()).unwrap().table;
    assert_eq!(table.labelled("x").unwrap().groups(), Some(&[0, 1, 0][..]));
    assert_eq!(table.labelled("genes").unwrap().groups(), None);
}

#[test]
fn an_earlier_group_still_holds() {
    let left = Table::new([
        Column::nominal("patient", ["p", "q", "r", "p"]),
        Column::nominal("gene", ["A", "B", "C", "C"]),
    ]);
    let left = left.unwrap().with_role("patient", Role::Group).unwrap();
    let table = Join::on("gene", "gene").apply(&left, &levels()).unwrap().table;
    assert_eq!(table.labelled("x").unwrap().groups(), Some(&[0, 1, 0, 0][..]));
}

#[test]
fn a_runaway_product_is_refused_before_it_is_built() {
    let same = |rows| Table::new([Column::nominal("gene", vec!["TTN"; rows])]).unwrap();
    let error = Join::on("gene", "gene").apply(&same(100_000), &same(100_000)).unwrap_err().to_string();
    assert!(error.contains("10000000000 rows") && error.contains("TTN"), "{error}");
    assert_eq!(Join::on("gene", "gene").apply(&same(1000), &same(1)).unwrap().table.len(), 1000);
    assert_eq!(Join::on("gene", "gene").most_rows(900).apply(&same(30), &same(30)).unwrap().table.len(), 900);
}

#[test]
fn duplicates_agree_in_every_cell() {
    let signals = [1.0, 1.0, 2.0, 1.0, 1.0].map(|sample| Value::from(Signal::new([sample]).unwrap()));
    let table = Table::new([
        Column::nominal("patient", ["p", "p", "p", "", ""]),
        Column::numeric("x", [f64::NAN, -f64::NAN, f64::NAN, 0.0, -0.0]),
        Column::from_values(Field::new("ecg", Kind::Signal(Default::default())), signals).unwrap(),
    ])
    .unwrap();
    assert_eq!(table.without_duplicates().ids(), [0, 2, 3].map(RecordId));
    assert_eq!(table.without_duplicates_in(["patient"]).unwrap().ids(), [0, 3, 4].map(RecordId));
}

#[test]
fn implausible_and_undefined_values_become_gaps() {
    let table =
        Table::new([Column::numeric("kg", [81.0, 70.0, 60.0]), Column::numeric("cm", [180.0, 780.0, 0.0])])
            .unwrap();
    let cleaned = table
        .plausible("cm", ..=250.0)
        .unwrap()
        .derive("bmi", ["kg", "cm"], |[kg, cm]| kg * 1e4 / cm / cm)
        .unwrap();
    assert_eq!(["cm", "bmi"].map(|name| cells(&cleaned, name)), ["180 ? 0", "25 ? ?"]);
    assert_eq!(cleaned.notes().len(), 2);
    assert!(table.plausible("cm", 250.0..=40.0).is_err() && table.derive("kg", ["cm"], |[cm]| cm).is_err());
}
