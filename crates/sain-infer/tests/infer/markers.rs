use approx::assert_abs_diff_eq;
use sain_core::{Column, Field, Kind, Table, record};
use sain_encode::Metric;
use sain_infer::{MarkerAnalysis, Markers};

use crate::fixtures::{GAP, unit};

fn table() -> Table {
    let stage = Column::from_values(
        Field::new("stage", Kind::ordinal(["I", "II", "III"])),
        ["III", "I", "II", "III"],
    );
    let (a, b) = (unit("a", [0.1, 0.2, 0.3, 0.4]), unit("b", [0.9, 0.1, GAP, 0.5]));
    Table::new([a, b, stage.unwrap(), Column::nominal("ward", ["x", "y", "y", "z"])]).unwrap()
}

fn totals(found: &MarkerAnalysis) -> Vec<(&str, f64)> {
    found.ranking.iter().map(|entry| (&*entry.criterion, (entry.score * 1e9).round() / 1e9)).collect()
}

#[test]
fn totals_are_the_unweighted_distances_from_the_observed_extremes() {
    let markers = Markers::new().low(["a", "stage"]).high(["b"]).metric(Metric::new().weights([("a", 8.0)]));
    let found = markers.fit(&table()).unwrap();
    assert_eq!(found.exemplars[0].record, record! { "a" => 0.1, "b" => 0.9, "stage" => "I" });
    assert_eq!(totals(&found), [("stage", 2.5), ("b", 2.1), ("a", 0.6)]);
    assert_eq!((found.markers(), &found.left_out[..]), (vec!["stage"], &["ward".to_owned()][..]));
    assert_abs_diff_eq!(found.ranking[0].weight, 2.5 / 5.2, epsilon = 1e-12);
    assert_abs_diff_eq!(found.check.overall, 0.8 - 0.6 / 5.2, epsilon = 1e-12);
    assert!(found.check.is_large && found.check.criteria.iter().all(|gap| gap.is_large));
}

#[test]
fn weights_that_agree_raise_no_flag() {
    let found = Markers::new().low(["stage"]).high(["b"]).fit(&table()).unwrap();
    assert!(
        !found.check.is_large && found.check.criteria.iter().all(|gap| !gap.is_large && gap.given == 0.5)
    );
}

#[test]
fn several_exemplars_are_ranked_each_and_together_and_ties_are_reported() {
    let markers =
        Markers::new().exemplar(record! { "ward" => "y", "a" => 0.75 }).exemplar(record! { "ward" => "x" });
    let found = markers.low(["a"]).fit(&table()).unwrap();
    assert_eq!((found.exemplars[0].markers().len(), found.exemplars[1].markers()), (2, vec!["ward"]));
    assert_eq!(totals(&found), [("ward", 2.5), ("a", 1.3)]);
}

#[test]
fn directions_that_make_no_sense_are_errors() {
    let faults = [
        (Markers::new(), "no criterion has a desirable value"),
        (Markers::new().low(["ward"]), "has no low or high"),
        (Markers::new().low(["a"]).high(["a"]), "both low and high"),
        (Markers::new().low(["agee"]), "no column \"agee\""),
        (Markers::new().exemplar(record! { "bb" => 1 }), "no column \"bb\""),
        (Markers::new().low(["a"]).tolerance(0.5), "tolerance"),
    ];
    for (markers, words) in faults {
        assert!(markers.fit(&table()).unwrap_err().to_string().contains(words), "{words}");
    }
}
