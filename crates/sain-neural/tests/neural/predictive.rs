use approx::assert_abs_diff_eq;
use sain_core::{
    ClassEstimate, Cohort, Column, Interval, Labels, NumberEstimate, Outcome, Prediction, SurvivalEstimate,
    SurvivalStep, Table,
};
use sain_neural::{Predictive, Quantity, surprises};

fn classes() -> Prediction {
    let intervals = Some(vec![Interval::new(0.7, 1.0, 0.95), Interval::new(0.0, 0.3, 0.95)]);
    ClassEstimate { intervals, ..ClassEstimate::new(["no".to_owned(), "yes".to_owned()], vec![0.96, 0.04]) }
        .into()
}

fn curve() -> Prediction {
    let step = |time, probability| SurvivalStep { time, probability, band: None, at_risk: 100.0 };
    SurvivalEstimate::new(vec![step(1.0, 0.99), step(5.0, 0.6), step(9.0, 0.01)], 10.0).into()
}

#[test]
fn any_answer_becomes_a_distribution_through_its_interval() {
    let of = |prediction: &Prediction, quantity| Predictive::of(prediction, quantity);
    let number = NumberEstimate { value: 3.0, interval: Some(Interval::new(2.0, 7.0, 0.95)) }.into();
    let spread = of(&number, Quantity::Value).unwrap().unwrap();
    assert_abs_diff_eq!(
        [0.025, 0.5, 0.975].map(|share| spread.quantile(share))[..],
        [2.0, 3.0, 7.0][..],
        epsilon = 0.02
    );
    let risk = of(&classes(), Quantity::Probability("yes")).unwrap().unwrap();
    assert_abs_diff_eq!(
        [0.0, 0.5, 0.975].map(|share| risk.quantile(share))[..],
        [0.0, 0.04, 0.3][..],
        epsilon = 0.002
    );
    assert_abs_diff_eq!(
        of(&curve(), Quantity::RiskWithin(5.0)).unwrap().unwrap().mean(),
        0.4,
        epsilon = 1e-12
    );
    assert!(of(&curve(), Quantity::RiskWithin(10.5)).unwrap_err().to_string().contains("follow-up"));
    assert_eq!(of(&Prediction::blank(), Quantity::Value).unwrap(), None);
    assert!(
        of(&classes(), Quantity::Probability("yse")).is_err() && of(&classes(), Quantity::Value).is_err()
    );
    assert!(Predictive::from_draws([]).is_err() && Predictive::from_draws([f64::NAN]).is_err());
}

#[test]
fn outcomes_outside_the_range_are_listed() {
    let table = Table::new([Column::numeric("age", [1.0; 4])]).unwrap();
    let listed = |outcome, prediction: Prediction, level| {
        let found = surprises(&Cohort::new(&table, outcome).unwrap(), &vec![prediction; 4], level);
        found.map(|found| Vec::from_iter(found.iter().map(|surprise| surprise.id.0)))
    };
    let labels = || Outcome::Classes(Labels::new(["no", "yes", "unheard of", "no"].map(Some)));
    assert_eq!(listed(labels(), classes(), 0.95).unwrap(), [1, 2]);
    assert_eq!(listed(labels(), classes(), 0.99).unwrap(), [2]);
    let times = Outcome::Survival { times: vec![1.0, 1.0, 5.0, 9.5], events: vec![true, false, true, false] };
    assert_eq!(listed(times, curve(), 0.95).unwrap(), [0, 3]);
    assert!(listed(labels(), curve(), 0.95).is_err());
}
