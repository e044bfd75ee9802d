use std::sync::atomic::{AtomicUsize, Ordering};

use sain_eval::{Conformal, Contenders, Evaluator, Measure, compare, evaluate};

use crate::support::{Line, Rule, rng, with_signal, yes_with};

#[test]
fn pairing_shows_a_gap_that_the_separate_intervals_hide() {
    let cohort = with_signal(200, 3.0, &mut rng(1));
    let contenders =
        Contenders::new().with("light", Line(1.0)).with("again", Line(1.0)).with("heavy", Line(50.0));
    let comparison = compare(&contenders, &cohort).unwrap();
    let [light, again, heavy] = &comparison.methods[..] else { panic!("three methods ran") };
    assert_eq!(light.evaluation, evaluate(&Line(1.0), &cohort).unwrap());
    assert!(
        light.differences.is_empty()
            && again.differences.values().all(|gap| gap.low == 0.0 && gap.high == 0.0)
    );

    let [ours, theirs] = [heavy, light].map(|method| method.evaluation.metrics[&Measure::Brier]);
    let gap = heavy.differences[&Measure::Brier];
    assert_eq!(gap.value, ours.value - theirs.value);
    assert!(gap.low > 0.0 && ours.low < theirs.high, "{gap}, {ours}, {theirs}");
    assert_eq!(light.difference(heavy, Measure::Brier).unwrap().value, -gap.value);
}

#[test]
fn a_method_that_fails_is_listed_and_the_others_have_their_costs() {
    let (cohort, calls) = (with_signal(40, 2.0, &mut rng(2)), AtomicUsize::new(0));
    let contenders = Contenders::new()
        .with("broken", Line(-1.0))
        .with("sound", Conformal::new(Line(1.0)))
        .memory_probe(|| calls.fetch_add(1, Ordering::Relaxed));
    let comparison = Evaluator::new().resamples(20).compare(&contenders, &cohort).unwrap();
    assert!(
        comparison
            .to_string()
            .ends_with("broken is skipped: the penalty is -1, but must be finite and at least 0")
    );
    let cost = comparison.methods[0].cost;
    assert!(cost.model_bytes > 100 && cost.peak_bytes == Some(2));
    assert!(compare(&Contenders::new().with("broken", Line(-1.0)), &cohort).is_err());
    assert!(compare(&Contenders::new(), &cohort).is_err());
}

#[test]
fn a_model_that_refuses_to_be_saved_is_compared_all_the_same() {
    let contenders = Contenders::new().with("own", Rule::new(|_| yes_with(0.4)));
    let comparison = compare(&contenders, &with_signal(30, 1.0, &mut rng(3))).unwrap();
    assert!(comparison.skipped.is_empty());
    assert!(serde_json::to_value(&comparison).unwrap()["methods"][0]["model_bytes"].is_null());
}

impl serde::Serialize for Rule {
    fn serialize<S: serde::Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
        Err(serde::ser::Error::custom("a function cannot be saved"))
    }
}
