use serde_json::Value;

use crate::support::*;

fn score(evaluation: &Value, metric: &str) -> f64 {
    number(&evaluation["metrics"][metric]["value"])
}

#[test]
fn leaving_one_out_gets_the_reference_count() {
    let evaluation = &Desk::new().json(&format!("evaluate {HEART} --method delta --k 11 --folds loo"))[0];
    let accuracy = &evaluation["metrics"]["accuracy"];
    assert_near(&accuracy["value"], 249.0 / 303.0, 1e-12);
    assert_near(&accuracy["trivial"], 164.0 / 303.0, 1e-12);
    assert!(number(&accuracy["low"]) < 0.8 && number(&accuracy["high"]) > 0.84);
}

#[test]
fn the_seed_alone_changes_an_evaluation() {
    let desk = Desk::new();
    let output = |flags| {
        desk.ok(&format!("evaluate {HEART} --method wwknn --folds 3 --repeats 2 --format csv {flags}")).out
    };
    assert_eq!(output("--threads 1"), output("--threads 3"));
    assert_ne!(output("--seed 1"), output("--seed 2"));
}

#[test]
fn noise_scores_as_chance_through_every_step() {
    let desk = Desk::with(&noise_table(120, 30), "");
    for steps in ["--smote", "--pca", "--select pearson", "--select genetic --population 6 --generations 3"] {
        let auc = score(
            &desk.json(&format!("evaluate d.csv --target y --method naive-bayes --folds 4 {steps}"))[0],
            "auc",
        );
        assert!((0.35..0.65).contains(&auc), "{steps}: {auc}");
    }
}

#[test]
fn a_joined_table_is_split_by_its_key_unless_asked() {
    let desk = Desk::new();
    let genes: String =
        (0..60).map(|gene| format!("G{gene},{},{}\n", noise(gene, 0), noise(gene, 1))).collect();
    let variant = |row: usize| format!("G{},{},{}\n", row / 4, noise(row, 2) / 1e3, ["a", "b"][row / 4 % 2]);
    desk.write("genes.csv", format!("symbol,e1,e2\n{genes}"));
    desk.write(
        "variants.csv",
        format!("gene,position,y\n{}none,1,a\n", (0..240).map(variant).collect::<String>()),
    );
    let report = &desk.json("join variants.csv genes.csv --on gene=symbol -o j.csv")[0];
    assert_eq!([&report["rows"], &report["keys"], &report["left"]["unmatched"]], [240, 60, 1]);
    desk.assert_private("j.csv");
    desk.fails("join variants.csv genes.csv --on gene=symbol -o j.csv", 1, &["--force"]);

    let line = "evaluate j.csv --target y --method delta --k 1 --weights position=0.001";
    let accuracy = |flags| score(&desk.json(&format!("{line} {flags}"))[0], "accuracy");
    assert!(accuracy("") < 0.7 && accuracy("--random-folds") > 0.95);
    assert_eq!(accuracy(""), accuracy("--schema j.schema.toml"));
    assert_eq!(accuracy(""), accuracy("--key gene"));
    assert_says(&desk.ok("index j.csv --target y -o r.sain").err, "--key gene");
    desk.ok("index j.csv --target y --key gene -o r.sain --force");
    assert_eq!(accuracy(""), score(&desk.json(&line.replace("j.csv", "r.sain"))[0], "accuracy"));
    std::fs::remove_file(desk.path("j.schema.toml")).unwrap();
    assert!(accuracy("--group gene --key gene") < 0.7);
}

#[test]
fn an_outside_cohort_is_scored_by_subgroup() {
    let desk = Desk::new();
    desk.copy_rows("cleveland.csv", 0..200, "d.csv");
    desk.copy_rows("cleveland.csv", 200..303, "q.csv");
    let flags = "d.csv --target disease --method logistic --ignore sex";
    let evaluation = &desk.json(&format!("evaluate {flags} --test q.csv --subgroups sex --positive no"))[0];
    let truth = desk.read("q.csv");
    let answers = desk.json(&format!("predict {flags} --query q.csv"));
    let right = truth
        .lines()
        .skip(1)
        .zip(&answers)
        .filter(|(line, it)| line.ends_with(it["label"].as_str().unwrap()));
    assert_near(&evaluation["metrics"]["accuracy"]["value"], right.count() as f64 / 103.0, 1e-12);
    assert_eq!(
        (evaluation["positive"].as_str(), each(&evaluation["subgroups"], "records").iter().sum()),
        (Some("no"), 103.0)
    );
}

#[test]
fn numbers_and_survival_have_their_own_scores() {
    let desk = Desk::new();
    assert_says(&desk.ok("evaluate urine.csv --target calc --method ridge").out, "RMSE");
    let line = "evaluate heart-failure.csv --time time --event DEATH_EVENT --method cox --horizon 180";
    let evaluation = &desk.json(line)[0];
    assert!(score(evaluation, "harrell_c") > 0.65 && evaluation["horizon"] == 180.0);
}

#[test]
fn compare_scores_each_method_as_evaluate_does() {
    let desk = Desk::new();
    let line = format!("compare {HEART} --methods delta,logistic --k 5 --folds 3");
    let methods = &desk.json(&line)[0]["methods"];
    let alone = &desk.json(&format!("evaluate {HEART} --method delta --k 5 --folds 3"))[0];
    assert_eq!(methods[0]["metrics"], alone["metrics"]);
    assert_near(
        &methods[1]["differences"]["auc"]["value"],
        score(&methods[1], "auc") - score(alone, "auc"),
        1e-12,
    );
    assert!(number(&methods[0]["peak_bytes"]) > 202.0 * 13.0 * 8.0);
    assert_says(&desk.ok(&line).out, "less delta");
    assert_says(&desk.ok(&format!("{line} --format csv")).out, "logistic,all,303,auc,0.");
}

#[test]
fn compare_takes_the_methods_that_suit_the_outcome() {
    let comparison =
        &Desk::new().json("compare heart-failure.csv --time time --event DEATH_EVENT --folds 2")[0];
    let names: Vec<&Value> = comparison["methods"].as_array().unwrap().iter().map(|it| &it["name"]).collect();
    assert_eq!(names, ["sain", "delta", "cox"]);
}
