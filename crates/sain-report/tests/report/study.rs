//! The pages for what a model learned, for a match, and for the outcome by treatment.

use sain_core::{
    Coefficient, CriterionEffect, Interval, Overview, PairEffect, ScoreScale, ShapePoint, Value,
};
use sain_infer::{ByTreatment, Matching};
use sain_report::Page;

use crate::fixtures::*;

#[test]
fn an_overview_has_its_shapes_pairs_and_ratios() {
    let point = |(value, contribution): (Value, f64)| ShapePoint {
        value,
        contribution,
        interval: Some(Interval::around(contribution, 0.2, 0.9)),
    };
    let effect = |name: &str, importance, shape: Vec<(Value, f64)>| CriterionEffect {
        name: name.into(),
        class: Some("yes".into()),
        importance,
        shape: shape.into_iter().map(point).collect(),
    };
    let mut overview = Overview::new(ScoreScale::LogOdds);
    overview.criteria = vec![
        effect(
            "age",
            0.4,
            vec![(40.into(), -0.5), (55.into(), 0.0), (70.into(), 0.7), (Value::Missing, 0.1)],
        ),
        effect("cp", 0.3, vec![("1".into(), -0.3), (HOSTILE.into(), 0.6)]),
        effect("chol", 0.0, vec![(200.into(), 0.0), (300.into(), 0.0)]),
    ];
    overview.pairs.push(PairEffect { names: ["age", "cp"].map(String::from), strength: 0.12 });
    overview.distance = vec![("cp".into(), 0.25), ("age".into(), 0.75)];
    let interval = Some(Interval::new(1.5f64.ln(), 3f64.ln(), 0.9));
    overview.coefficients.push(Coefficient {
        name: "cp=4".into(),
        reference: Some("1".into()),
        class: None,
        value: 2f64.ln(),
        interval,
    });
    let page = kept("overview", &Page::of_overview(&overview, &cleveland().table().schema()));
    assert_says(&page, &["matters most: age", "age, for “yes”", "where it is unknown", "age and cp", "75%"]);
    assert_says(&page, &["Odds ratio", "cp=4, against 1", "2 <small>1.5 to 3", "Intervals are 90%"]);
    assert!(!page.contains("chol, for"));
}

#[test]
fn a_match_shows_its_balance_before_and_after() {
    let table = read("heart-failure").ignore(["time", "DEATH_EVENT"]).unwrap();
    let matched = Matching::new("smoking=1").unwrap().fit(&table).unwrap();
    let page = kept("balance", &Page::of_balance(&table, &matched));
    // Of 96 smokers 92 are men, and of the 203 others 102.
    assert_says(
        &page,
        &[
            "96 of 96 treated patients",
            "96 of 203 controls",
            "<td>0.958</td><td>0.502</td>",
            "no trial",
            "<svg",
        ],
    );
}

#[test]
fn treatments_stand_side_by_side_under_the_caveat() {
    let cohort = heart_failure();
    let comparisons = ByTreatment::new("anaemia")
        .at([90.0])
        .fit(&cohort)
        .unwrap()
        .compare(&cohort.table().select(&[3]))
        .unwrap();
    let page = kept(
        "treatments",
        &Page::of_treatments(&[("Patient B", &comparisons[0])], cohort.target(), Some("days")),
    );
    assert_says(
        &page,
        &[
            "not a trial",
            "Patient B",
            "Risk by 90 days",
            " points <small>",
            "Survival in each arm",
            "How alike",
        ],
    );
}
