//! Survival, competing risks and classes, as they are told.

use serde_json::json;

use crate::support::*;

const SURVIVAL_METHODS: [&str; 3] = ["sain", "cox", "delta --k 400"];

/// 400 patients with a criterion that says nothing, and these times and codes.
fn followed(name: &str, end: impl Fn(usize) -> (usize, &'static str)) -> Desk {
    let rows: String =
        (0..400).map(|row| format!("{},{},{}\n", noise(row / 20, 0), end(row).0, end(row).1)).collect();
    Desk::with(&format!("x,t,{name}\n{rows}"), "x\n0.5\n")
}

fn cell(csv: &str, name: &str) -> String {
    let (header, row) = csv.split_once('\n').unwrap();
    let found = header.split(',').zip(row.trim_end().split(',')).find(|(known, _)| *known == name);
    found.unwrap_or_else(|| panic!("no {name} in {header}")).1.to_owned()
}

#[test]
fn survival_at_a_whole_year_leaves_out_those_who_died_in_it() {
    let desk = followed("e", |row| if row % 5 == 0 { (1, "1") } else { (2 + row % 4, ["0", "1"][row % 2]) });
    for method in SURVIVAL_METHODS {
        let answer = &desk
            .json(&format!("predict d.csv --query q.csv --time t --event e --at 1 --method {method}"))[0];
        assert_near(&answer["survival"][0]["probability"], 0.8, 0.02);
        assert_eq!(answer["survival"][0]["at_least"], 1.0, "{method}");
    }
}

#[test]
fn no_format_gives_a_figure_past_follow_up() {
    let desk = followed("e", |row| if row % 10 == 0 { (1 + row % 57, "1") } else { (60, "0") });
    for method in SURVIVAL_METHODS {
        let line = format!(
            "predict d.csv --query q.csv --time t --event e --horizon 240 --at 60,240 --method {method}"
        );
        let run = desk.ok(&format!("{line} --format json"));
        let answer = &run.lines()[0];
        assert_eq!((&answer["horizon"], &answer["survival"][1]["probability"]), (&json!(60.0), &json!(null)));
        assert_near(&answer["survival"][0]["probability"], 0.9, 0.02);
        assert!(number(&answer["expected_time"]) < 60.0, "{method}");
        assert_says(&run.err, "follow-up ends at 60");
        let csv = desk.ok(&format!("{line} --format csv")).out;
        assert!(cell(&csv, "survival_240").is_empty() && !cell(&csv, "survival_60_high").is_empty(), "{csv}");
        assert_says(&desk.ok(&line).out, "past follow-up");
    }
}

#[test]
fn an_event_is_named_by_its_value() {
    let desk = followed("CNSR", |row| if row % 8 == 0 { (5, "0") } else { (9, "1") });
    let line = "predict d.csv --query q.csv --time t --at 6 --method delta --k 400";
    desk.fails(&format!("{line} --event CNSR"), 1, &["CNSR", "--event CNSR=0"]);
    desk.fails(line, 1, &["CNSR", "--event"]);
    assert_near(&desk.json(&format!("{line} --event CNSR=0"))[0]["survival"][0]["probability"], 0.875, 1e-12);
    desk.ok("index d.csv --time t --event CNSR=0 -o r.sain");
    let stored = desk.json("predict r.sain --query q.csv --at 6 --method delta --k 400");
    assert_near(&stored[0]["survival"][0]["probability"], 0.875, 1e-12);
}

#[test]
fn competing_causes_share_the_risk() {
    // A quarter die at time 2, and then a third of the rest relapse at time 4.
    let desk = followed("end", |row| [(2, "2"), (4, "1"), (9, "0"), (9, "0")][row % 4]);
    desk.fails("predict d.csv --query q.csv --time t --event end", 1, &["--cause end"]);
    for method in SURVIVAL_METHODS {
        desk.ok(&format!("fit d.csv --time t --cause end --method {method} -o m --force"));
        let answer = &desk.json("predict m --query q.csv --at 5,99")[0];
        let parts = [&answer["incidence"]["1"], &answer["incidence"]["2"], &answer["survival"]];
        let parts = parts.map(|curve| number(&curve[0]["probability"]));
        assert!((parts[0] - 0.25).abs() < 0.03 && (parts[1] - 0.25).abs() < 0.03, "{method}: {parts:?}");
        assert!(
            (parts.iter().sum::<f64>() - 1.0).abs() < 1e-9
                && answer["incidence"]["1"][1]["probability"].is_null()
        );
        let csv = desk.ok("predict m --query q.csv --at 5 --format csv").out;
        assert_eq!(cell(&csv, "incidence_1_5").parse(), Ok(parts[0]));
    }
}

#[test]
fn the_positive_class_is_told_and_explained_however_unlikely() {
    let rows: String = (0..80)
        .map(|row| format!("{},{}\n", row as f64 / 7.0, if row < 20 { "negative" } else { "positive" }))
        .collect();
    let desk = Desk::with(&format!("x,y\n{rows}"), "x\n0.3\n");
    let line = "predict d.csv --query q.csv --target y";
    assert_says(&desk.ok(line).out, "the risk of y = positive is");
    let [usual, reversed] =
        ["", "--positive negative"].map(|flag| desk.json(&format!("{line} --explain {flag}")).remove(0));
    assert_eq!(
        (&usual["explanation"]["class"], &reversed["explanation"]["class"]),
        (&json!("positive"), &json!("negative"))
    );
    let odds = number(&usual["probabilities"]["negative"]) / number(&usual["probabilities"]["positive"]);
    assert_near(&reversed["explanation"]["score"], odds.ln(), 1e-6);
    desk.fails(&format!("{line} --positive maybe"), 2, &["negative or positive"]);

    let csv = desk.ok(&format!("{line} --format csv")).out;
    assert_eq!(cell(&csv, "probability_positive").parse(), Ok(number(&usual["probabilities"]["positive"])));
    assert_eq!(
        cell(&csv, "probability_positive_high").parse(),
        Ok(number(&usual["intervals"]["positive"][1]))
    );
}

#[test]
fn conditions_choose_the_neighbours() {
    let desk = Desk::new();
    let ages =
        Vec::from_iter(desk.read("cleveland.csv").lines().skip(1).map(|it| it[..2].parse::<u64>().unwrap()));
    for method in ["sain", "delta", "wwknn"] {
        let line = format!("predict {HEART} --query patient.csv --method {method} --explain --where age<50");
        let found = ids(&desk.json(&line)[0]);
        assert!(!found.is_empty() && found.iter().all(|&id| ages[id as usize] < 50), "{method}");
    }
    desk.fails(&format!("predict {HEART} --query patient.csv --method tree --where age<50"), 2, &["age<50"]);
}
