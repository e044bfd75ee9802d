use sain_core::{Column, Field, Flag, Kind, Missing, Record, RecordId, Scale, Table, Value, record};
use sain_encode::Metric;
use sain_index::{Repository, Search};
use sain_metric::MissingRule;

const GAP: f64 = f64::NAN;

fn numbers(values: &[f64]) -> Table {
    Table::new([Column::numeric("x", values.to_vec())]).unwrap()
}

fn declared<V: Into<Value>>(field: Field, values: impl IntoIterator<Item = V>) -> Table {
    Table::new([Column::from_values(field, values).unwrap()]).unwrap()
}

/// Each record's distance, in the order of the ids.
fn distances_under(metric: Metric, table: &Table, query: Record) -> Vec<f64> {
    let repository = Repository::with_metric(metric.fit(table).unwrap(), table).unwrap();
    let mut hits = repository.search_one(&query, &Search::ranking()).unwrap().hits;
    hits.sort_by_key(|hit| hit.id);
    hits.iter().map(|hit| (hit.distance * 1e9).round() / 1e9).collect()
}

fn distances(table: &Table, query: Record) -> Vec<f64> {
    distances_under(Metric::new(), table, query)
}

#[test]
fn a_shift_or_a_change_of_unit_changes_nothing() {
    for (unit, shift) in [(1.0, 0.0), (1.0, 300.0), (0.001, -7.0)] {
        let table = numbers(&[-20.0, -10.0, -5.0].map(|x| x * unit + shift));
        assert_eq!(distances(&table, table.record(0)), [0.0, 0.666666667, 1.0]);
        assert_eq!(distances(&table, table.record(1))[2], 0.333333333);
    }
}

#[test]
fn constant_and_empty_columns_give_no_nan_and_are_named() {
    let table =
        Table::new([Column::numeric("dose", [5.0, 5.0]), Column::numeric("crp", [GAP, GAP])]).unwrap();
    assert_eq!(distances(&table, record! { "dose" => 5, "crp" => Missing }), [0.0, 0.0]);
    assert_eq!(distances(&table, record! { "dose" => 5.001, "crp" => Missing }), [0.5, 0.5]);
    assert_eq!(distances(&table, record! { "dose" => Missing, "crp" => 1 }), [1.0, 1.0]);
    assert_eq!(
        Metric::new().fit(&table).unwrap().notes(),
        ["missing in every record: crp", "constant in every record: dose"]
    );
}

#[test]
fn ordinal_categories_keep_their_declared_order() {
    let table = declared(Field::new("stage", Kind::ordinal(["I", "II", "IV"])), ["IV", "II", "I"]);
    assert_eq!(distances(&table, record! { "stage" => "I" }), [1.0, 0.5, 0.0]);
    let error = Repository::new(&table)
        .unwrap()
        .search_one(&record! { "stage" => "III" }, &Search::ranking())
        .unwrap_err();
    assert!(error.to_string().contains("row 0, column \"stage\""), "{error}");
}

#[test]
fn the_scales_have_their_closed_forms() {
    let table = numbers(&[1.0, 2.0, 2.0, 10.0, 1000.0]);
    assert_eq!(
        distances_under(Metric::new().scale(Scale::Rank), &table, record! { "x" => 1.5 }),
        [0.1875, 0.1875, 0.1875, 0.5625, 0.8125]
    );
    let in_percent = Metric::new().scale(Scale::Declared { low: 0.0, high: 100.0 });
    assert_eq!(distances_under(in_percent, &table, record! { "x" => 0 }), [0.01, 0.02, 0.02, 0.1, 1.0]);
    let with_outlier = numbers(&Vec::from_iter((0..100).map(f64::from).chain([1e9])));
    assert_eq!(
        distances_under(Metric::new().scale(Scale::Robust), &with_outlier, record! { "x" => 1 })[50],
        0.5
    );
}

#[test]
fn the_missing_rules_have_their_closed_forms() {
    let table =
        Table::new([Column::numeric("x", [0.0, 2.0, 10.0, GAP]), Column::nominal("y", ["a", "a", "b", ""])])
            .unwrap();
    let under =
        |rule| distances_under(Metric::new().missing(rule), &table, record! { "x" => 2, "y" => Missing });
    assert_eq!(under(MissingRule::Worst), [0.6, 0.5, 0.9, 0.4]);
    assert_eq!(under(MissingRule::Skip), [0.2, 0.0, 0.8]);
    assert_eq!(under(MissingRule::Expected), [0.266666667, 0.166666667, 0.733333333, 0.388888889]);
}

#[test]
fn two_absences_are_no_evidence_of_likeness() {
    let flag = |name, cells: [bool; 2]| {
        Column::from_values(Field::new(name, Kind::AsymmetricBinary), cells).unwrap()
    };
    let table =
        Table::new([flag("a", [true, true]), flag("b", [false, true]), flag("c", [false, false])]).unwrap();
    assert_eq!(distances(&table, record! { "a" => 1, "b" => "no", "c" => 0 }), [0.0, 0.5]);
}

#[test]
fn an_expert_and_a_user_can_give_their_own_distances() {
    let kind = Kind::Expert {
        labels: vec!["A".into(), "AB".into()],
        distances: vec![vec![0.0, 0.3], vec![0.3, 0.0]],
    };
    assert_eq!(
        distances(&declared(Field::new("blood", kind), ["AB", "A", "O"]), record! { "blood" => "A" }),
        [0.3, 0.0, 1.0]
    );
    let around_the_clock = |a: &Value, b: &Value| {
        let gap = (a.as_number().unwrap() - b.as_number().unwrap()).abs();
        gap.min(24.0 - gap) / 12.0
    };
    let hours = numbers(&[2.0, 11.0, GAP]);
    assert_eq!(
        distances_under(Metric::new().distance("x", around_the_clock), &hours, record! { "x" => 23 }),
        [0.25, 1.0, 1.0]
    );
}

#[test]
fn an_extreme_query_is_flagged_and_changes_no_other_answer() {
    let (repository, search) = (Repository::new(&numbers(&[1.0, 2.0, 5.0])).unwrap(), Search::ranking());
    let beside = repository.search(&numbers(&[3.0, 1e300]), &search).unwrap();
    assert_eq!(beside[0], repository.search(&numbers(&[3.0]), &search).unwrap()[0]);
    assert_eq!(
        (beside[1].hits[0].distance, &beside[1].flags[..]),
        (1.0, &[Flag::OutOfRange("x".into())][..])
    );
}

#[test]
fn a_value_outside_a_scale_keeps_its_place_and_its_term_is_capped() {
    let declared_range = Scale::Declared { low: 0.6, high: 1.2 };
    let field = || Field::new("x", Kind::Numeric);
    let fields = [Scale::Range, Scale::Rank, Scale::Robust, declared_range].map(|scale| field().scale(scale));
    for field in fields.into_iter().chain([field().lattice()]) {
        let mut repository = Repository::new(&declared(field.clone(), [0.6, 0.9, 1.2])).unwrap();
        repository.add(&numbers(&[9.0, 1.5, 9.3, -100.0])).unwrap();
        let all = repository.table().unwrap();
        for (row, matches) in repository.search(&all, &Search::ranking()).unwrap().iter().enumerate() {
            assert_eq!((matches.hits[0].id.0, matches.hits[6].distance), (row as u64, 1.0), "{field:?}");
            assert!(matches.hits[1].distance > 0.4, "{field:?}");
        }
    }
    let table = numbers(&[0.0, 10.0, GAP]);
    assert_eq!(distances(&table, record! { "x" => 12 }), [1.0, 0.2, 1.0]);
    for (query, mean) in [(12, 0.6), (-4, 0.7), (1000, 1.0)] {
        assert_eq!(
            distances_under(Metric::new().missing(MissingRule::Expected), &table, record! { "x" => query })
                [2],
            mean
        );
    }
}

#[test]
fn a_distance_outside_its_range_is_an_error() {
    for bad in [f64::NAN, 2.0, -0.1] {
        let metric =
            Metric::new().distance("x", move |a: &Value, _: &Value| if *a == 7.into() { bad } else { 0.5 });
        let repository = Repository::fit(&numbers(&[1.0, 2.0]), &metric).unwrap();
        let search = |x: i32| repository.search_one(&record! { "x" => x }, &Search::nearest(1));
        let error = search(7).unwrap_err().to_string();
        assert!(error.contains(&format!("column \"x\": your distance \"x\" returned {bad}")), "{error}");
        assert!(search(1).is_ok());
    }
}

#[test]
fn a_named_column_may_be_dropped_by_a_selection_but_not_misspelt() {
    let table =
        Table::new([Column::numeric("age", [40.0, 80.0]), Column::numeric("crp", [1.0, 9.0])]).unwrap();
    let selected = table.retain(|column| column.name() == "age");
    for name in ["crp", "cpr"] {
        for metric in
            [Metric::new().weights([(name, 2.0)]), Metric::new().distance(name, |_: &Value, _: &Value| 0.0)]
        {
            assert_eq!(metric.fit(&selected).is_ok(), name == "crp");
        }
    }
}

#[test]
fn a_column_that_was_empty_or_constant_is_fitted_once_it_has_values() {
    let first = record! { "dose" => 5, "stage" => Missing, "crp" => Missing };
    let mut repository = Repository::new(&Table::from_records(&[first]).unwrap()).unwrap();
    let later = [(15, "I", 2), (10, "II", 6)]
        .map(|(dose, stage, crp)| record! { "dose" => dose, "stage" => stage, "crp" => crp });
    repository.add(&Table::from_records(&later).unwrap()).unwrap();
    let nearest =
        repository.search_one(&record! { "dose" => 11, "stage" => "II", "crp" => 4 }, &Search::nearest(1));
    assert_eq!(nearest.unwrap().hits[0].distance, 0.2);
}

#[test]
fn categories_match_by_label_and_a_new_one_is_a_flagged_mismatch() {
    let table = Table::new([Column::nominal("code", ["1.0", "250.1", "250.10", ""])]).unwrap();
    assert_eq!(distances(&table, record! { "code" => 1 }), [0.0, 1.0, 1.0, 1.0]);
    assert_eq!(distances(&table, record! { "code" => "250.10" }), [1.0, 1.0, 0.0, 1.0]);
    let matches = Repository::new(&table)
        .unwrap()
        .search_one(&record! { "code" => "V57" }, &Search::within(0.9))
        .unwrap();
    assert_eq!((matches.hits, matches.flags), (vec![], vec![Flag::UnseenCategory("code".into())]));
}

#[test]
fn a_record_at_exactly_delta_is_included() {
    for (mismatches, criteria, delta) in
        [(3, 10, 0.3), (1, 3, 1.0 / 3.0), (2, 3, 2.0 / 3.0), (300, 1000, 0.3)]
    {
        let column = |at: usize| {
            Column::nominal(
                format!("c{at}"),
                (0..20).map(|row| if row > 0 && at < mismatches { "b" } else { "a" }),
            )
        };
        let table = Table::new((0..criteria).map(column)).unwrap();
        let count = |delta| {
            Repository::new(&table)
                .unwrap()
                .search_one(&table.record(0), &Search::within(delta))
                .unwrap()
                .hits
                .len()
        };
        assert_eq!((count(delta), count(delta - 1e-9)), (20, 1));
    }
}

#[test]
fn among_thousands_of_identical_rows_the_lowest_ids_come_first() {
    let repository = Repository::new(&numbers(&[4.0; 20_000])).unwrap();
    let hits = |search| repository.search_one(&record! { "x" => 4 }, &search).unwrap().hits;
    assert_eq!(Vec::from_iter(hits(Search::nearest(3)).iter().map(|hit| hit.id.0)), [0, 1, 2]);
    assert_eq!(hits(Search::nearest(3).with_ties()).len(), 20_000);
}

#[test]
fn a_large_k_gives_all_rows_and_an_empty_repository_none() {
    for rows in [0, 1, 3] {
        let repository = Repository::new(&numbers(&[1.0, 2.0, 3.0][..rows])).unwrap();
        let hits = repository.search_one(&record! { "x" => 1 }, &Search::nearest(usize::MAX)).unwrap().hits;
        assert_eq!(
            Vec::from_iter(hits.iter().map(|hit| hit.id)),
            Vec::from_iter((0..rows as u64).map(RecordId))
        );
    }
}

#[test]
fn bad_input_gets_an_error_that_names_it() {
    let repository = Repository::new(&numbers(&[1.0, 2.0])).unwrap();
    let message = |query, search| repository.search_one(&query, &search).unwrap_err().to_string();
    assert!(message(record! { "y" => 1 }, Search::nearest(1)).contains("no column \"x\""));
    assert!(message(record! { "x" => "12O" }, Search::nearest(1)).contains("\"12O\" is not a number"));
    assert!(message(record! { "x" => f64::INFINITY }, Search::nearest(1)).contains("infinite"));
    assert!(message(record! { "x" => 1 }, Search::nearest(0)).contains("k is 0"));
    assert!(message(record! { "x" => 1 }, Search::within(2.5)).contains("from 0 to 1"));
    assert!(message(record! { "x" => 1 }, Search::beyond(2.5)).contains("from 0 to 1"));
    assert!(
        message(record! { "x" => 1 }, Search::nearest(1).matching("y>1").unwrap())
            .contains("no column \"y\"")
    );
    for bad in [-0.1, f64::NAN] {
        assert!(message(record! { "x" => 1 }, Search::within(bad)).contains("delta"));
        assert!(message(record! { "x" => 1 }, Search::nearest(1).weights([("x", bad)])).contains("weight"));
    }
    assert!(
        Repository::new(&numbers(&[-f64::MAX, f64::MAX]))
            .unwrap_err()
            .to_string()
            .contains("column \"x\": the range")
    );
}
