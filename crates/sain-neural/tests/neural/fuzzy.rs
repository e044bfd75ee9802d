use approx::assert_abs_diff_eq;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use sain_core::{Missing, Record, record};
use sain_neural::Defuzzifier::{self, *};
use sain_neural::FuzzySet::{self, *};
use sain_neural::{Fuzzy, Predictive};

/// The value of these sets on 0 to 10, each clipped at its strength.
fn defuzzified(sets: &[(FuzzySet, f64)], defuzzifier: Defuzzifier) -> f64 {
    let rules = sets
        .iter()
        .enumerate()
        .map(|(at, (_, strength))| format!("if x is on then y is s{at} with {strength}\n"));
    let system = Fuzzy::new()
        .category("x", ["on"])
        .output("y", 0.0..=10.0, sets.iter().enumerate().map(|(at, (set, _))| (format!("s{at}"), *set)))
        .rules(rules.collect::<String>())
        .defuzzifier(defuzzifier);
    system.build().unwrap().infer(&record! { "x" => "on" }, None).unwrap().value.unwrap()
}

#[test]
fn defuzzifiers_match_closed_forms() {
    let bell_reach = 0.5 * (2.0 * 2f64.ln()).sqrt();
    for (sets, expected) in [
        (&[(Triangle(1.0, 2.0, 6.0), 1.0)][..], [3.0, 2.0, 2.0, 2.0]),
        // A triangle of area 2.5 about 3, less its tip of area 0.625 about 2.5.
        (&[(Triangle(1.0, 2.0, 6.0), 0.5)], [(7.5 - 1.5625) / 1.875, 1.5, 2.75, 4.0]),
        (&[(Trapezoid(2.0, 2.0, 5.0, 5.0), 0.3)], [3.5, 2.0, 3.5, 5.0]),
        (&[(Rising(4.0, 7.0), 1.0)], [(1.5 * 6.0 + 3.0 * 8.5) / 4.5, 7.0, 8.5, 10.0]),
        (&[(Gaussian(4.0, 0.5), 0.5)], [4.0, 4.0 - bell_reach, 4.0, 4.0 + bell_reach]),
        (&[(Gaussian(0.0, 1.0), 1.0)], [(2.0 / std::f64::consts::PI).sqrt(), 0.0, 0.0, 0.0]),
        // Areas of 2 about 2 and of 4 about 6, less an overlap of 1/3 about 28/9.
        (
            &[(Triangle(0.0, 2.0, 4.0), 1.0), (Triangle(2.0, 6.0, 10.0), 1.0)],
            [(28.0 - 28.0 / 27.0) / (17.0 / 3.0), 2.0, 4.0, 6.0],
        ),
        (
            &[(Trapezoid(0.0, 0.0, 1.0, 1.0), 0.4), (Trapezoid(6.0, 6.0, 9.0, 9.0), 0.4)],
            [5.75, 0.0, 5.75, 9.0],
        ),
    ] {
        let found =
            [Centroid, SmallestOfMaxima, MeanOfMaxima, LargestOfMaxima].map(|way| defuzzified(sets, way));
        assert_abs_diff_eq!(found[..], expected[..], epsilon = 1e-9);
    }
}

fn clinic() -> Fuzzy {
    Fuzzy::new()
        .input("age", [("old", Rising(60.0, 80.0))])
        .input("blood pressure", [("high", Rising(120.0, 160.0))])
        .category("smoker", ["0", "1"])
        .predicted("risk", [("high", Rising(0.2, 0.6))])
        .output("grade", 0.0..=1.0, [("mid", Triangle(0.1, 0.3, 0.5))])
}

fn patient() -> Record {
    record! { "age" => 75, "blood pressure" => 130, "smoker" => "1.0" }
}

fn strength(condition: &str, patient: &Record) -> f64 {
    let system = clinic().rules(format!("if {condition} then grade is mid")).build().unwrap();
    let verdict =
        system.infer(patient, Some(&Predictive::from_draws([0.0, 0.0, 0.4, 0.9]).unwrap())).unwrap();
    verdict.fired.first().map_or(0.0, |rule| rule.strength)
}

#[test]
fn conditions_combine_by_min_max_and_complement() {
    for (condition, expected) in [
        (r#"age is old AND "blood pressure" is high"#, 0.25),
        (r#"age is old or "blood pressure" is high"#, 0.75),
        ("smoker is 1 or age is old and smoker is 0", 1.0),
        ("(smoker is 1 or age is old) and smoker is 0", 0.0),
        ("not age is old and smoker is not 0", 0.25),
        ("not(age is old and smoker is 0)", 1.0),
        ("risk is high", 0.375),
    ] {
        assert_abs_diff_eq!(strength(condition, &patient()), expected, epsilon = 1e-12);
    }
}

#[test]
fn a_missing_input_fires_nothing_that_depends_on_it() {
    let patient = patient().with("age", Missing);
    for (condition, expected) in [
        ("age is old", 0.0),
        ("age is not old", 0.0),
        ("age is old or smoker is 1", 1.0),
        ("not (age is old and smoker is 0)", 1.0),
    ] {
        assert_eq!(strength(condition, &patient), expected, "{condition}");
    }
    let verdict = clinic()
        .rules("if risk is not high then grade is mid")
        .build()
        .unwrap()
        .infer(&patient, None)
        .unwrap();
    assert_eq!(verdict.to_string(), "no rule fired; age is missing; risk is missing");
}

#[test]
fn a_verdict_lists_its_rules_and_a_cut_off_belongs_to_the_grade_above() {
    let rules = "# notes\r\nif age is old then grade is mid with 0.4 # weak\r\n\r\n  if smoker is 1 then grade is mid";
    let system = clinic().rules(rules).cut_offs("low", [(0.3, "grey"), (0.31, "high")]).build().unwrap();
    let verdict = system.infer(&patient(), Some(&Predictive::from_draws([0.5]).unwrap())).unwrap();
    assert_eq!(
        verdict.to_string(),
        "grey (0.300)\n  1.00  if smoker is 1 then grade is mid\n  0.30  if age is old then grade is mid with 0.4"
    );
    assert_eq!(Vec::from_iter(verdict.fired.iter().map(|rule| rule.line)), [4, 2]);
}

#[test]
fn a_bad_rule_gets_its_position() {
    let deep = format!("if {}", "(".repeat(100_000));
    for (rule, expected) in [
        ("when age is old", "character 1, expected \"if\" but found \"when\""),
        (
            "if âge is old then grade is mid",
            "character 4, expected an input but found \"âge\"; write one of \"age\"",
        ),
        ("if\u{3000}age is olde then grade is mid", "character 11, expected a set or category"),
        ("if (age is old then grade is mid", "character 16, expected \")\""),
        ("if age is old then risk is high", "character 20, expected the output"),
        (
            "if age is old then grade is",
            "character 28, expected a set or category but found the end of the line",
        ),
        ("if age is old then grade is mid with NaN", "character 38, expected a weight"),
        ("if age is old then grade is mid if", "character 33, expected the end of the rule"),
        ("if \"age is old", "character 4, a quote is not closed"),
        (&deep, "character 69, the rule is nested more than 64 deep"),
    ] {
        let error = clinic().rules(format!("# first\n{rule}")).build().unwrap_err().to_string();
        assert!(error.starts_with(&format!("line 2: at {expected}")), "{error}");
    }
}

#[test]
fn bad_sets_and_patients_are_named() {
    let good = || clinic().rules("if age is old then grade is mid");
    for (system, named) in [
        (Fuzzy::new(), "output"),
        (clinic(), "no rule"),
        (good().rules(" ".repeat(2 << 20)), "limit"),
        (good().input("x", [("odd", Triangle(2.0, 1.0, 3.0))]), "odd"),
        (good().input("x", [("odd", Gaussian(f64::NAN, 1.0))]), "odd"),
        (good().category("age", ["a"]), "two variables"),
        (good().category("x", ["a", "a"]), "two sets"),
        (good().output("grade", 0.0..=1.0, [("mid", Rising(0.5, 2.0))]), "peaks"),
        (good().output("grade", 1.0..=1.0, [("mid", Rising(0.5, 1.0))]), "range"),
        (good().cut_offs("a", [(0.6, "b"), (0.4, "c")]), "cut-offs"),
    ] {
        assert!(system.build().unwrap_err().to_string().contains(named), "{named}");
    }
    for (patient, named) in [
        (record! { "age" => 3 }, "blood pressure"),
        (patient().with("age", "old"), "age"),
        (patient().with("smoker", 2), "smoker"),
    ] {
        assert!(
            good().build().unwrap().infer(&patient, None).unwrap_err().to_string().contains(named),
            "{named}"
        );
    }
}

fn any_set() -> impl Strategy<Value = FuzzySet> {
    (0.0..9.0, 0.1..4.0, 0.1..4.0, 0..3).prop_map(|(top, left, right, kind)| {
        [
            Triangle(top - left, top, top + right),
            Trapezoid(top - left, top, top + 1.0, top + 1.0 + right),
            Gaussian(top, left),
        ][kind as usize]
    })
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_centroid_matches_a_fine_grid(sets in prop::collection::vec((any_set(), 0.05..1.0), 1..5)) {
        let grid: Vec<f64> = (0..20_000).map(|step| (f64::from(step) + 0.5) / 2000.0).collect();
        let height = |&x: &f64| sets.iter().map(|(set, strength)| set.membership(x).min(*strength)).fold(0.0, f64::max);
        let expected = sain_stats::mean(&grid, Some(&Vec::from_iter(grid.iter().map(height))));
        prop_assert!((defuzzified(&sets, Centroid) - expected).abs() < 1e-5);
    }

    #[test]
    fn a_damaged_rule_works_or_gets_a_position(at in 0..58usize, cut in 0..6usize, added in "[ é\"#()a-z\n]{0,4}") {
        let mut rule = "if not (age is old or smoker is 1) then grade is mid with 1".to_owned();
        rule.replace_range(at..(at + cut).min(rule.len()), &added);
        match clinic().rules(rule).build() {
            Ok(system) => prop_assert!(system.infer(&patient(), None).is_ok()),
            Err(error) => prop_assert!(["at character", "no rule"].iter().any(|part| error.to_string().contains(part))),
        }
    }
}
