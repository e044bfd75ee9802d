//! One patient's rows are one patient, from a file, from Rust and from a repository.

use sain::Recipe;
use sain::eval::Measure;
use sain::prelude::*;

use crate::support::*;

/// 100 patients with five visits each, in which they look much alike, and an outcome by the toss of a coin.
fn visits(identifier: &str) -> Desk {
    let visit = |row: usize| {
        let patient = row * 37 % 100;
        let cells =
            (0..4).map(|column| format!("{:.3},", noise(patient, column) + 0.01 * noise(row, 9 + column)));
        format!(
            "{},{}{}\n",
            7001 + 13 * patient,
            cells.collect::<String>(),
            u8::from(noise(patient, 5) < 0.5)
        )
    };
    Desk::with(
        &format!("{identifier},a,b,c,d,y\n{}", (0..500).map(visit).collect::<String>()),
        "a,b,c,d\n.5,.5,.5,.5\n",
    )
}

fn auc(desk: &Desk, line: &str) -> f64 {
    number(&desk.json(&format!("evaluate {line} --folds 5 --resamples 20"))[0]["metrics"]["auc"]["value"])
}

#[test]
fn noise_scores_a_half_whatever_the_identifier_is_called() {
    for identifier in ["patient_id", "patient_nbr", "patient", "RANDID", "record_id"] {
        let score = auc(&visits(identifier), "d.csv --target y --method knn --k 3");
        assert!((score - 0.5).abs() < 0.15, "{identifier}: {score}");
    }
    assert!((auc(&visits("subject_id"), "d.csv --target y") - 0.5).abs() < 0.15);
    assert!(auc(&visits("patient_id"), "d.csv --target y --method knn --k 1 --random-folds") > 0.95);
}

#[test]
fn a_repository_and_the_library_score_as_the_table_does() {
    for (identifier, flag) in [("patient_id", ""), ("tag", "--group tag"), ("tag", "--key tag")] {
        let desk = visits(identifier);
        let expected = auc(&desk, &format!("d.csv --target y --method delta {flag}"));
        desk.ok(&format!("index d.csv --target y {flag} -o r.sain"));
        assert_eq!(auc(&desk, "r.sain --method delta"), expected, "{flag}");

        desk.ok(&format!("inspect d.csv {flag} -o d.schema.toml"));
        let from_file = read_table(desk.path("d.csv")).unwrap().labelled("y").unwrap();
        for cohort in [from_file, Repository::open(desk.path("r.sain")).unwrap().cohort().unwrap()] {
            let evaluator = Evaluator::new().folds(Folds::k_fold(5)).resamples(20);
            let evaluation = evaluator.evaluate(&Recipe::new().method("delta"), &cohort).unwrap();
            assert_eq!(evaluation.score(Measure::Auc).unwrap().value, expected, "{flag}");
        }
    }
}

#[test]
fn a_model_remembers_how_a_gap_is_written() {
    let rows: String = (0..60)
        .map(|row| {
            format!(
                "{},{:.2},{}\n",
                if row % 6 == 0 { -999 } else { 100 + row as i32 * 7 % 50 },
                noise(row, 1),
                row % 2
            )
        })
        .collect();
    let desk = Desk::with(&format!("bp,z,y\n{rows}"), "bp,z\n-999,0.4\n,0.4\n");
    for flag in ["--na -999", "--na bp=-999"] {
        desk.ok(&format!("fit d.csv --target y {flag} --method logistic -o m --force"));
        let answers = desk.json("predict m --query q.csv");
        assert_eq!(answers[0]["probabilities"], answers[1]["probabilities"], "{flag}");
    }
}

#[test]
fn repeated_words_under_any_name_are_patients_if_their_age_stays_the_same() {
    let visit = |row: usize| {
        let patient = row * 37 % 90;
        let (age, outcome) = ((30.0 + 55.0 * noise(patient, 0)).round(), u8::from(noise(patient, 5) < 0.5));
        format!("AB-{},W{},{age},{:.3},{outcome}\n", 48213 + 71 * patient, row % 29, noise(row, 1))
    };
    let desk =
        Desk::with(&format!("Fallnummer,bay,age,crp,y\n{}", (0..270).map(visit).collect::<String>()), "");
    let table = read_table(desk.path("d.csv")).unwrap();
    assert_eq!(table.labelled("y").unwrap().patient_count(), 90);
    assert!(table.criteria().column("bay").is_ok() && table.criteria().column("Fallnummer").is_err());
}

#[test]
fn an_undeclared_gap_code_in_a_query_is_refused() {
    let desk = Desk::with(&noise_table(40, 2), "x0,x1\n0.5,0.5\n-999,0.5\n");
    let line = "predict d.csv --query q.csv --target y --method logistic";
    desk.fails(line, 1, &["row 1", "--na x0=-999"]);
    assert_eq!(desk.json(&format!("{line} --na x0=-999")).len(), 2);
}
