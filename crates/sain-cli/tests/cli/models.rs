use sain::prelude::*;
use sain::{Dataset, Method, Question, Recipe};

use crate::support::*;

/// The recipe that these flags stand for.
fn recipe_of(flags: &str) -> Recipe {
    let mut parts = flags.split(" --");
    let named = Recipe::new().method(parts.next().unwrap());
    parts
        .map(|part| part.split_once(' ').unwrap_or((part, "true")))
        .fold(named, |it, (name, value)| it.set(name, value))
}

/// The library, the command on a table and the command on a model file all give the same bits.
fn assert_saved_bits(data: &str, outcome: &str, reader: Reader, steps: &[&str]) {
    let desk = Desk::new();
    desk.copy_rows(
        data,
        (0..79).step_by(2).chain((200..290).step_by(3).filter(|_| data != "urine.csv")),
        "d.csv",
    );
    desk.copy_rows(data, [1, 3, 55, 77], "q.csv");
    let records = Dataset::open(desk.path("d.csv"), &reader).unwrap();
    let (cohort, question) = (records.cohort().unwrap(), Question::new().evidence(100));
    let task = cohort.outcome().task();
    let queries = Reader::new().queries(&cohort.table().schema()).read(desk.path("q.csv")).unwrap();
    let methods =
        Method::all().into_iter().filter(|method| method.supports(task)).map(|method| match method {
            Method::BayesNet(_) => "bayes-net --hidden 0 --chains 2 --draws 200 --warm-up 100",
            _ => method.name(),
        });
    for method in methods.chain(steps.iter().copied()) {
        desk.ok(&format!("fit d.csv {outcome} --method {method} -o m.model --force"));
        let asked = "--query q.csv --explain --format json";
        let direct = desk.ok(&format!("predict d.csv {outcome} --method {method} {asked}")).out;
        assert_eq!(direct.lines().filter(|line| !line.contains("abstained")).count(), 4, "{method}");
        let file = records.fit(&recipe_of(method), &cohort).unwrap();
        let answers = file.answer(&queries, &question).unwrap();
        assert!(answers.iter().map(|it| serde_json::to_string(&it).unwrap()).eq(direct.lines()), "{method}");
        assert!(desk.ok(&format!("predict m.model {asked} --batch 1 --threads 3")).out == direct, "{method}");
    }
}

#[test]
fn classifiers_reload_to_the_same_bits() {
    let steps = [
        "wwknn --smote --select genetic --population 4 --generations 2",
        "logistic --class-weights --pca --components 3 --conformal",
        "svm --degree 2 --select pearson",
    ];
    assert_saved_bits(
        "hungarian.csv",
        "--target num --categorical cp",
        Reader::new().categorical(["cp"]).target(&Target::inferred("num")),
        &steps,
    );
}

#[test]
fn regressors_reload_to_the_same_bits() {
    assert_saved_bits(
        "urine.csv",
        "--target calc",
        Reader::new().target(&Target::inferred("calc")),
        &["input-doubling --paper --form earlier"],
    );
}

#[test]
fn survival_models_reload_to_the_same_bits() {
    assert_saved_bits(
        "heart-failure.csv",
        "--time time --event DEATH_EVENT",
        Reader::new().target(&Target::survival("time", "DEATH_EVENT")),
        &["cox --pca"],
    );
}

#[test]
fn a_model_file_is_private_and_holds_no_identifier() {
    let rows: String = (0..30)
        .map(|row| format!("SECRET{row},SECRET{},SECRET,N{row}SECRET,{row},{}\n", row / 2, row % 2))
        .collect();
    let desk = Desk::with(&format!("mrn,family,surgeon,patient_id,x,y\n{rows}"), "mrn,x\nnew,3\n");
    for method in ["sain", "delta", "knn"] {
        desk.ok(&format!(
            "fit d.csv --target y --key mrn --group family --ignore surgeon --method {method} -o m --force"
        ));
        assert!(!desk.holds("m", "SECRET"), "{method}");
        desk.assert_private("m");
    }
    desk.ok("index d.csv --target y --key mrn --ignore family,surgeon -o r.sain");
    desk.ok("fit r.sain --method delta -o m --force");
    assert!(desk.holds("r.sain", "SECRET") && !desk.holds("m", "SECRET"));
    assert_eq!(desk.json("predict m --query q.csv --key mrn --target y")[0]["key"], "new");
}

#[test]
fn a_model_file_is_guarded() {
    let desk = Desk::new();
    let fit = format!("fit {HEART} --method logistic -o");
    desk.ok(&format!("{fit} m"));
    desk.fails(&format!("{fit} m"), 1, &["--force"]);
    desk.fails(&format!("{fit} cleveland.csv --force"), 1, &["not a model"]);
    desk.fails("predict m --query patient.csv --k 3", 2, &["sain fit"]);
    desk.fails("predict m --query patient.csv --target age", 2, &["age"]);
    desk.fails("search m --query patient.csv --k 3", 1, &["fitted model"]);
    let sound = std::fs::read(desk.path("m")).unwrap();
    for at in [0, 9, 30, sound.len() - 1] {
        let mut bytes = sound.clone();
        bytes[at] ^= 4;
        desk.write("m", bytes);
        desk.fails("predict m --query patient.csv", 1, &["damaged"]);
    }
    desk.write("m", &sound[..sound.len() / 2]);
    desk.fails("verify m", 1, &["damaged"]);
}
