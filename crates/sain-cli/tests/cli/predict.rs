use serde_json::json;

use crate::support::*;

const PREDICT: &str = "predict d.csv --query q.csv";

#[test]
fn the_first_command_prints_the_probability_the_reasons_and_the_neighbours() {
    let run = Desk::new().ok(&format!("predict {HEART} --query patient.csv"));
    for phrase in
        ["disease = yes, probability 0.9", "95% interval", "Reasons", "thal", "Neighbours", "differs most in"]
    {
        assert_says(&run.out, phrase);
    }
    assert_says(&run.err, "classification");
}

#[test]
fn the_explanation_adds_up_for_every_kind_of_outcome() {
    let desk = Desk::new();
    for (data, outcome, scale) in [
        ("cleveland.csv", "--target disease", "log-odds"),
        ("urine.csv", "--target calc", "value"),
        ("heart-failure.csv", "--time time --event DEATH_EVENT", "log-hazard"),
    ] {
        desk.copy_rows(data, 0..6, "q.csv");
        let line = format!("predict {data} --query q.csv {outcome}");
        for (answer, plain) in
            desk.json(&format!("{line} --explain --neighbours 2")).iter().zip(desk.json(&line))
        {
            let explanation = &answer["explanation"];
            let sum = |list: &str| each(&explanation[list], "contribution").iter().sum::<f64>();
            assert_near(
                &explanation["score"],
                number(&explanation["base"]) + sum("criteria") + sum("neighbours"),
                1e-9,
            );
            assert_eq!((explanation["scale"].as_str(), ids(answer).len()), (Some(scale), 2));
            plain.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(&answer[key], value));
            if let Some(class) = explanation["class"].as_str() {
                assert_near(
                    &answer["probabilities"][class],
                    1.0 / (1.0 + (-number(&explanation["score"])).exp()),
                    1e-9,
                );
            }
        }
    }
}

#[test]
fn delta_gives_the_reference_shares_from_a_table_and_a_repository() {
    let desk = Desk::new();
    desk.copy_rows("cleveland.csv", [0], "q.csv");
    desk.ok(&format!("index {HEART} -o r.sain"));
    for data in [HEART, "r.sain", "r.sain --target disease --categorical cp"] {
        let answer = &desk.json(&format!("predict {data} --query q.csv --method delta --delta 0.25"))[0];
        assert_eq!((&answer["label"], &answer["counts"]), (&json!("no"), &json!({"no": 8.0, "yes": 2.0})));
        assert_near(&answer["probabilities"]["yes"], 0.2, 1e-12);
    }
}

#[test]
fn a_repository_answers_on_its_frozen_scales() {
    let desk = Desk::with("x,y\n0,a\n10,b\n", "x\n2\n");
    desk.write("more.csv", "x,y\n1000,b\n");
    desk.ok("index d.csv --target y -o r.sain");
    desk.ok("add r.sain more.csv");
    assert_eq!(
        distances(&desk.json("predict r.sain --query q.csv --method delta --k 1 --explain")[0]),
        [0.2]
    );
}

#[test]
fn only_a_query_without_evidence_abstains() {
    let desk = Desk::with("x,z,y\n0,0,a\n1,0,a\n10,1,b\n", "x,z\n0,0\n5,1\n,\n10,1\n");
    let answers = desk.json(&format!("{PREDICT} --target y --delta 0.05"));
    assert_eq!((&answers[0]["label"], &answers[3]["label"]), (&json!("a"), &json!("b")));
    assert_eq!(answers[1]["abstained"], "no record within 0.05; the nearest is at 0.25");
    assert_eq!(answers[2], json!({"query": 2, "abstained": "every criterion is missing"}));
    let csv = desk.ok(&format!("{PREDICT} --target y --delta 0.05 --format csv")).out;
    assert!(csv.lines().count() == 5 && csv.lines().all(|line| line.matches(',').count() == 12), "{csv}");
    assert_says(&desk.ok(&format!("{PREDICT} --target y --delta 0.05")).out, "every criterion is missing");
}

#[test]
fn a_tie_is_shared_and_flagged_and_labels_keep_their_spelling() {
    let desk = Desk::with("x,y\n0,01\n5,\n10,2.0\n", "x\n5\n");
    let run = desk.ok(&format!("{PREDICT} --target y --method delta --k 1 --explain --format json"));
    let answer = &run.lines()[0];
    assert_eq!((&answer["probabilities"], ids(answer)), (&json!({"01": 0.5, "2.0": 0.5}), vec![0, 2]));
    assert!(answer["flags"].as_array().unwrap().contains(&json!("tied")));
    assert_says(&run.err, "1 of 3 rows have no y");
}

#[test]
fn survival_has_the_papers_numbers_and_kaplan_meiers() {
    let times = [12.3, 15.0, 68.0, 1.4, 40.5, 97.2, 97.2, 55.7, 63.7];
    let rows =
        times.iter().zip([1, 0, 1, 1, 0, 1, 0, 1, 1]).map(|(time, event)| format!("1,{time},{event}\n"));
    let desk = Desk::with(&format!("x,t,e\n{}", rows.collect::<String>()), "x\n1\n");
    let answer = &desk.json(&format!("{PREDICT} --time t --ignore e --method delta --k 9 --at 60,68"))[0];
    assert_near(&answer["expected_time"], 50.1111, 1e-4);
    assert_near(&answer["survival"][0]["probability"], 4.0 / 9.0, 1e-12);
    assert_near(&answer["survival"][1]["probability"], 2.0 / 9.0, 1e-12);
    assert_near(&answer["survival"][1]["at_least"], 3.0 / 9.0, 1e-12);
    let run =
        desk.ok(&format!("{PREDICT} --time t --event e --method delta --k 9 --at 60,500 --format json"));
    assert_near(&run.lines()[0]["expected_time"], 60.913333, 1e-6);
    assert_near(&run.lines()[0]["survival"][0]["probability"], 0.622222, 1e-6);
    assert_eq!(run.lines()[0]["survival"][1], json!({"time": 500.0, "probability": null}));
    assert_says(&run.err, "follow-up ends at 97.2");
}

#[test]
fn with_no_event_there_is_a_reason_and_no_estimate() {
    let desk = Desk::with("x,t,e\n1,0,0\n2,5,0\n3,9,0\n", "x\n1\n");
    for method in ["sain", "delta", "cox"] {
        let run = desk.fed(&format!("{PREDICT} --time t --event e --method {method} --format json"), "");
        assert!(!run.out.contains("expected_time"), "{}", run.out);
        assert_says(&(run.out + &run.err), "event");
    }
}

#[test]
fn wwknn_has_the_reference_probabilities() {
    let desk = Desk::with("u,v,y\n.1,.9,A\n.2,.3,A\n.3,.6,A\n.6,.4,B\n.7,.8,B\n.9,.5,B\n", "u,v\n.4,.5\n");
    desk.write("s.toml", "[columns]\nu = { range = [0, 1] }\nv = { range = [0, 1] }\n");
    for (score, expected) in [("welch", 0.4015748031), ("signal-to-noise", 0.4015664904)] {
        let line = format!("{PREDICT} --target y --schema s.toml --method wwknn --k 6 --score {score}");
        assert_near(&desk.json(&line)[0]["probabilities"]["B"], expected, 1e-9);
    }
}

#[test]
fn the_level_sets_intervals_and_conformal_sets() {
    let desk = Desk::new();
    desk.copy_rows("urine.csv", [3], "q.csv");
    let width = |flags| {
        let answer = &desk.json(&format!("predict urine.csv --query q.csv --target calc {flags}"))[0];
        number(&answer["interval"][1]) - number(&answer["interval"][0])
    };
    assert!(width("--method ridge --level 0.5") < width("--method ridge"));
    assert!(width("--method knn --conformal --level 0.5") < width("--method knn --conformal"));
    let line = format!("predict {HEART} --query patient.csv --method logistic --conformal --level 0.8");
    assert_eq!(desk.json(&line)[0]["set"], json!(["yes"]));
}

#[test]
fn tiny_values_are_not_shown_as_zero() {
    let desk = Desk::with("x,y\n0,0.000012\n1,0.000034\n2,0.000056\n", "x\n0\n2\n");
    assert_says(&desk.ok(&format!("{PREDICT} --target y --method knn --k 1")).out, "5.60e-5");
}

#[test]
fn keys_name_queries_and_neighbours() {
    let desk = Desk::with("mrn,x,y\n007,0,a\n008,9,b\n", "x,mrn\n8,new\n");
    let answer = &desk.json(&format!("{PREDICT} --target y --key mrn --method delta --k 1 --explain"))[0];
    assert_eq!((&answer["key"], &answer["neighbours"][0]["key"]), (&json!("new"), &json!("008")));
}

const RULES: &str = r#"rules = """
if risk is high and ward is icu then concern is grave
if risk is not high or age is not old then concern is slight
"""
inputs.age.old.rising = [0, 10]
categories.ward = ["icu", "general"]
predicted = { name = "risk", class = "yes", sets.high.rising = [0.1, 0.4] }

[output]
name = "concern"
range = [0, 9]
sets = { slight.triangle = [0, 1, 2], grave.triangle = [7, 8, 9] }
grades = { watch = 0, treat = 5 }
"#;

#[test]
fn fuzzy_rules_grade_an_answer() {
    let desk = Desk::new();
    let patient = desk.read("patient.csv");
    desk.write(
        "q.csv",
        patient.lines().zip(["ward", "icu"]).map(|(a, b)| format!("{a},{b}\n")).collect::<String>(),
    );
    desk.write("rules.toml", RULES);
    let line = format!("predict {HEART} --query q.csv --method logistic --rules rules.toml");
    let verdict = &desk.json(&line)[0]["fuzzy"];
    assert_eq!((&verdict["grade"], each(&verdict["fired"], "line")), (&json!("treat"), vec![2.0]));
    assert_near(&verdict["value"], 8.0, 1e-9);
    desk.write("rules.toml", RULES.replace("is slight", "is slim"));
    desk.fails(&line, 1, &["rules.toml", "line 3", "slim"]);
    desk.write("rules.toml", RULES.replace("\"yes\"", "\"Ill\""));
    desk.fails(&line, 1, &["one of no, yes"]);
}

#[test]
fn reports_are_private_and_hold_no_identifier() {
    let desk = Desk::new();
    let text = desk.read("cleveland.csv");
    let named = text.lines().enumerate().map(|(row, line)| match row {
        0 => format!("{line},mrn,surgeon\n"),
        _ => format!("{line},SECRET{row},SECRET\n"),
    });
    desk.write("d.csv", named.collect::<String>());
    for command in [
        "predict --query patient.csv",
        "evaluate --folds 2",
        "compare --methods delta,tree",
        "markers",
        "cluster --k 2",
    ] {
        desk.ok(&format!("{command} d.csv --target disease --key mrn --ignore surgeon --report r.html"));
        assert_says(&desk.read("r.html"), "<svg");
        // Only the line that repeats a validation may name their columns.
        let page = desk.read("r.html").replace("--key mrn --ignore surgeon</code>", "");
        assert!(["SECRET", "surgeon", "mrn"].iter().all(|word| !page.contains(word)), "{command}");
        desk.assert_private("r.html");
        std::fs::remove_file(desk.path("r.html")).unwrap();
    }
    desk.fails("evaluate d.csv --target disease --report ./d.csv", 2, &["input"]);
}
