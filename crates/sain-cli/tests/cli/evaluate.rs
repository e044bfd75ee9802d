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
    desk.ok("index j.csv --target y -o r.sain");
    assert_eq!(accuracy(""), score(&desk.json(&line.replace("j.csv", "r.sain"))[0], "accuracy"));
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

/// Patients with three rows each, whose outcome is a coin toss, in the years 2010 to 2019.
fn visits(patients: std::ops::Range<usize>) -> String {
    let line = |row: usize| {
        let patient = row / 3;
        let cells =
            [0, 1, 2].map(|at| format!("{:.4}", noise(patient, at) + noise(row, at + 3) / 100.0)).join(",");
        format!(
            "P{patient},{cells},{},{}\n",
            2010 + patient % 8 + row % 3,
            ["no", "yes"][usize::from(noise(patient, 9) < 0.5)]
        )
    };
    format!(
        "patient_id,a,b,c,year,y\n{}",
        (3 * patients.start..3 * patients.end).map(line).collect::<String>()
    )
}

#[test]
fn training_patients_are_never_tested() {
    let desk = Desk::with(&visits(0..100), &visits(80..140));
    let line = "evaluate d.csv --target y --method delta --k 3 --ignore year";
    assert!((0.35..0.65).contains(&score(&desk.json(line)[0], "auc")));

    // The later file's rows are no copies, so only the identifier shows whose they are.
    desk.write("q.csv", desk.read("q.csv").replace(",0.", ",0.0"));
    let run = desk.ok(&format!("{line} --test q.csv --format json"));
    assert_says(&run.err, "60 of 180 test records are of training patients");
    assert_eq!([&run.lines()[0]["records"], &run.lines()[0]["patients"]], [120, 40]);
    desk.fails(&format!("{line} --test d.csv"), 1, &["all 300 test records"]);
    desk.fails(&format!("evaluate {HEART} --method logistic --test cleveland.csv"), 1, &["all 303"]);
    desk.ok("index d.csv --target y --ignore year -o r.sain");
    assert_eq!(desk.json("evaluate r.sain --method delta --test q.csv")[0]["records"], 120);

    // Of the patients who start in 2010 to 2017, those of 2016 and 2017 alone have no earlier row.
    let later = &desk.json(&format!("{line} --split-at year=2016"))[0];
    assert_eq!([&later["patients"], &later["outside"]["left_out"]], [24, 36]);
    desk.fails(&format!("{line} --split-at year=2016 --folds 3"), 2, &["--folds"]);
}

#[test]
fn a_saved_model_and_a_comparison_take_an_outside_cohort() {
    let desk = Desk::new();
    let named = desk
        .read("hungarian.csv")
        .replace(",num\n", ",disease\n")
        .replace(",0\n", ",no\n")
        .replace(",1\n", ",yes\n");
    desk.write("hungarian.csv", named);
    let flags = "--test hungarian.csv --level 0.9 --threshold 0.3 --subgroups sex";
    let fresh = &desk.json(&format!("evaluate {HEART} --method logistic {flags}"))[0];
    assert_near(&fresh["mean_risk"]["observed"], 106.0 / 294.0, 1e-12);
    assert_near(
        &fresh["metrics"]["observed_expected"]["value"],
        106.0 / 294.0 / number(&fresh["mean_risk"]["predicted"]),
        1e-12,
    );
    desk.ok(&format!("fit {HEART} --method logistic -o m"));
    let saved = &desk.json(&format!("evaluate m {flags}"))[0];
    let compared = &desk.json(&format!("compare {HEART} --methods logistic,tree {flags}"))[0]["methods"][0];
    for metric in ["auc", "recall", "ici", "calibration_intercept"] {
        assert_eq!([score(saved, metric), score(compared, metric)], [score(fresh, metric); 2]);
    }
    assert_says(&desk.ok(&format!("evaluate {HEART} --method tree {flags}")).out, "The two cohorts");
    desk.copy_rows("cleveland.csv", (0..303).rev(), "own.csv");
    desk.fails("evaluate m --test own.csv", 1, &["own.csv", "fitted on"]);
    desk.fails("evaluate m", 2, &["--test"]);
    desk.fails("evaluate m --test hungarian.csv --k 3", 2, &["fitted already"]);
}

#[test]
fn predictions_go_to_a_private_file_that_replaces_only_its_own_kind() {
    let desk = Desk::with(&visits(0..30), "");
    let line = "evaluate d.csv --target y --method logistic --folds 3 --threshold 0.4 --predictions";
    let evaluation = &desk.json(&format!("{line} p.csv"))[0];
    let text = desk.read("p.csv");
    assert!(
        text.starts_with("record,repeat,fold,observed,predicted,probability_no,probability_yes,")
            && !text.contains('P')
    );
    let rows: Vec<Vec<&str>> = text.lines().skip(1).map(|line| line.split(',').collect()).collect();
    assert!(rows.iter().all(|row| (row[4] == "yes") == (row[6].parse::<f64>().unwrap() >= 0.4)));
    let right = rows.iter().filter(|row| row[3] == row[4]).count();
    assert_near(&evaluation["metrics"]["accuracy"]["value"], right as f64 / 90.0, 1e-12);
    desk.assert_private("p.csv");
    desk.ok(&format!("{line} p.csv --key patient_id"));
    assert_says(&desk.read("p.csv"), ",P29,");
    desk.fails(&format!("{line} urine.csv"), 1, &["not overwritten"]);
    desk.fails("evaluate d.csv --target y --report urine.csv", 1, &["not a report"]);
}

#[test]
fn the_reports_line_repeats_the_evaluation() {
    let desk = Desk::new();
    let flags = "--target DEATH_EVENT --ignore time --na 1.1 --method wwknn --k 9 --hold-out 0.4 --seed 5 --threshold 0.2";
    let first = desk.json(&format!("evaluate heart-failure.csv --report=r.html {flags} --threads 2"));
    let page = desk.read("r.html");
    let line = page.split_once("<code>sain ").unwrap().1.split_once("</code>").unwrap().0;
    assert!(desk.json(line) == first && !line.contains("r.html"));
}

#[test]
fn each_competing_cause_is_scored_and_compared() {
    let line = |row: usize| {
        let cause = if row.is_multiple_of(5) {
            0
        } else {
            1 + usize::from(noise(row, 0) + noise(row, 1) / 2.0 > 0.75)
        };
        format!("{:.3},{:.3},{cause}\n", noise(row, 0), 100.0 * noise(row, 2))
    };
    let desk = Desk::with(&format!("x,months,end\n{}", (0..200).map(line).collect::<String>()), "");
    let flags = "d.csv --time months --cause end --folds 3 --horizon 70";
    let evaluation = &desk.json(&format!("evaluate {flags} --method delta --k 30"))[0];
    // The criterion tells which event comes, and nothing of when.
    assert!(
        score(evaluation, "auc") < 0.65
            && [0, 1].iter().all(|&at| score(&evaluation["causes"][at], "auc") > 0.7)
    );
    let flags = format!("compare {flags} --methods delta,delta");
    assert_says(&desk.ok(&format!("{flags} --format csv")).out, "delta,cause 2,200,auc,0.");
    assert_says(&desk.ok(&format!("{flags} --report r.html")).out, "cause 1: 200 records");
    assert_says(&desk.read("r.html"), "by 70 months");
}

#[test]
fn selection_works_with_weights_that_name_columns_and_says_what_it_chose() {
    let line = |row: usize| {
        format!(
            "{:.3},{:.3},{:.3},{}\n",
            noise(row, 0),
            noise(row, 1),
            noise(row, 2),
            u8::from(noise(row, 0) > 0.5)
        )
    };
    let desk = Desk::with(&format!("a,b,c,y\n{}", String::from_iter((0..90).map(line))), "");
    for step in ["pearson --least-correlation 0.5", "genetic --population 8 --generations 4"] {
        let line = format!(
            "evaluate d.csv --target y --method delta --k 3 --weights b=50,c=0 --folds 3 --select {step}"
        );
        let evaluation = &desk.json(&line)[0];
        let chosen =
            evaluation["choices"].as_array().unwrap().iter().map(|fold| &fold["choices"][0]["value"]);
        assert!(Vec::from_iter(chosen) == ["a"; 3] && score(evaluation, "auc") > 0.95, "{step}");
        assert_says(&desk.ok(&line).out, "3 of 3");
    }
}
