//! The patient report as a clinician reads it.

use sain_core::{
    Column, CurvePoint, Explanation, Incidence, Interval, Learner, Model, Prediction, ScoreScale, Share,
    SurvivalEstimate, SurvivalStep, Table, Target,
};
use sain_infer::Delta;
use sain_report::PatientReport;

use crate::fixtures::*;

/// Survival is 0.8 from 30, 0.5 from 100 and 0.4 from 300, and follow-up ends at 400.
fn curve() -> SurvivalEstimate {
    let step = |(time, probability)| SurvivalStep {
        time,
        probability,
        band: Some(Interval::around(probability, 0.1, 0.9)),
        at_risk: 9.0,
    };
    SurvivalEstimate::new([(30.0, 0.8), (100.0, 0.5), (300.0, 0.4)].map(step).to_vec(), 400.0)
}

fn patient() -> Table {
    Table::new([Column::numeric("age", [71.98999]), Column::numeric("albumin", [f64::NAN])]).unwrap()
}

fn doubled(mut prediction: Prediction, class: Option<&str>) -> Prediction {
    let criteria = vec![Share { criterion: "age".into(), amount: 2f64.ln(), from_missing: false }];
    let (scale, class) = (ScoreScale::LogHazard, class.map(Into::into));
    prediction.explanation =
        Some(Explanation { scale, class, time: Some(100.0), score: 2f64.ln(), base: 0.0, criteria });
    prediction
}

#[test]
fn survival_leads_with_risks_in_their_unit_and_stops_at_follow_up() {
    let (patient, answers, target) =
        (patient(), [doubled(curve().into(), None)], Target::survival("days_followed", "died"));
    let schema = patient.schema();
    let report = PatientReport::new(&schema, &patient, &answers).target(&target).names([Some("A-17")]);
    let page = kept("patient-days", &report.clone().at([30.0, 100.0, 500.0]).render().unwrap());
    assert_says(
        &page,
        &[
            "Patient report: A-17",
            "event (died): 20% by 30 days, 50% by 100 days<",
            "past follow-up",
            "median is 100 days",
        ],
    );
    assert_says(&page, &["20% <small>10% to 30%", "the 90% interval of the true risk", "Time, in days"]);
    // At half the hazard, survival to day 100 would be the root of 0.5.
    assert_says(&page, &["the risk by 100 days is 29%", "age: 72", ">+21<"]);
    assert!(!page.contains("hazard") && report.main_time() == Some(90.0));
    assert_says(
        &report.time_unit("weeks").render().unwrap().to_string(),
        &["0% by 26 weeks, 50% by 104 weeks, 50% by 260 weeks"],
    );
}

#[test]
fn each_competing_cause_has_its_risk() {
    let mut curve = curve();
    for (cause, share) in [("relapse", 0.2), ("death", 0.8)] {
        let points = curve
            .steps
            .iter()
            .map(|step| CurvePoint { probability: share * (1.0 - step.probability), band: None });
        curve.incidence.push(Incidence { cause: cause.into(), points: points.collect() });
    }
    let (patient, answers) = (patient(), [doubled(curve.into(), Some("relapse"))]);
    let page = PatientReport::new(&patient.schema(), &patient, &answers).at([100.0]).render().unwrap();
    // Halving the hazard of relapse gives (1 − 0.5^0.9) / 9.
    let says = [
        "Risk of any event: 50%",
        "<td>10%</td><td>40%</td>",
        "Risk of each cause",
        "cause relapse by time 100 is 5.2%",
    ];
    assert_says(&kept("patient-causes", &page), &says);
}

#[test]
fn a_rare_outcome_is_told_as_its_risk_with_its_grade() {
    let table = Table::new([
        Column::numeric("marker", (0..500).map(|row| noise(row, 1))),
        Column::nominal("ward", ["east"; 500]),
        Column::numeric("score", (0..500).map(|row| if row % 20 == 19 { noise(row, 2) } else { f64::NAN })),
        Column::nominal("event", (0..500).map(|row| if row % 50 == 0 { "stroke" } else { "none" })),
    ]);
    let cohort = table.unwrap().labelled("event").unwrap();
    let metric = sain_encode::Metric::new().missing(sain_metric::MissingRule::Expected);
    let (model, queries) =
        (Delta::new().k(40).metric(metric).fit(&cohort).unwrap(), cohort.table().select(&[0]));
    let answers = model.predict(&queries).unwrap();
    let report = PatientReport::new(model.schema(), &queries, &answers).cohort(&cohort);
    let page = kept(
        "patient-rare",
        &report.grades(["watch (2.500)\n  0.80  if risk is low then concern is slight"]).render().unwrap(),
    );
    assert_says(
        &page,
        &[
            "Risk of event “stroke”: ",
            "Among all the records it is 2.0%",
            "Grade by the rules: watch",
            "<li>0.80",
        ],
    );
    assert!(!page.contains("Most likely"));

    // All lack a score and share a ward, which are then no differences, and leave no second axis to draw.
    assert_says(&page, &["unknown values", "Not known for the patient", ">marker: 0<"]);
    assert!(
        !page.contains("The patient among")
            && !page.contains(">score</text>")
            && !page.contains(">ward</text>")
    );
}
