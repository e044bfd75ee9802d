use crate::support::*;

/// Runs each command of the page, which gives its data in `data/`.
#[test]
fn the_study_in_the_docs_runs_as_written() {
    let (desk, root) = (Desk::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/../.."));
    std::fs::create_dir(desk.path("data")).unwrap();
    for name in ["data/clinic-events.csv", "data/clinic-patients.csv"] {
        std::fs::copy(format!("{root}/{name}"), desk.path(name)).unwrap();
    }
    let page = std::fs::read_to_string(format!("{root}/docs/study.md")).unwrap().replace("\\\n", " ");
    let commands = Vec::from_iter(page.lines().filter_map(|line| line.strip_prefix("sain ")));
    assert!(commands.len() >= 6);
    let printed = String::from_iter(commands.iter().map(|line| desk.ok(line).out));

    // The simulation's hazard rises with creatinine, with its slope and with age.
    let evaluation = &desk.json(commands.iter().find(|line| line.starts_with("evaluate")).unwrap())[0];
    let ratio = &evaluation["metrics"]["observed_expected"];
    assert!(
        number(&evaluation["metrics"]["auc"]["value"]) > 0.7
            && number(&ratio["low"]) < 1.0
            && 1.0 < number(&ratio["high"])
    );
    assert_says(&printed, "creatinine");
    for phrase in [
        "Validation on later records",
        "The two cohorts",
        "Calibration by sex",
        "by 730 days",
        "<code>sain evaluate",
    ] {
        assert_says(&desk.read("validation.html"), phrase);
    }
}

/// Sicker patients are treated more often, and treatment lowers everyone's outcome by 2.
#[test]
fn similar_patients_show_the_effect_that_a_plain_comparison_reverses() {
    let line = |row: usize| {
        let (severity, is_treated) = (noise(row, 0), noise(row, 1) < 0.1 + 0.8 * noise(row, 0));
        let (arm, effect) = if is_treated { ("drug", -2.0) } else { ("usual", 0.0) };
        let arm = if severity > 0.97 && row.is_multiple_of(2) { "surgery" } else { arm };
        format!("K{row},{severity:.4},{arm},{:.3}\n", 5.0 + 12.0 * severity + effect + noise(row, 2))
    };
    let desk = Desk::with(
        &format!("mrn,severity,arm,stay\n{}", String::from_iter((0..1200).map(line))),
        "mrn,severity\nNEW,0.3\n",
    );
    let line = "predict d.csv --target stay --key mrn --query q.csv --by arm --reference usual";
    let answer = &desk.json(line)[0];
    let arm = |name: &str| answer["arms"].as_array().unwrap().iter().find(|it| it["arm"] == name).unwrap();
    let difference = &arm("drug")["differences"][0];
    assert_near(&difference["difference"], -2.0, 0.4);
    assert!(number(&difference["interval"][0]) < -2.0 && -2.0 < number(&difference["interval"][1]));
    assert!(
        answer["key"] == "NEW"
            && arm("surgery")["differences"].is_null()
            && arm("surgery")["likeness"].is_null()
    );

    for format in ["table --neighbours 2 --report r.html", "csv"] {
        assert_says(&desk.ok(&format!("{line} --format {format}")).out, "not a trial");
    }
    assert!(["not a trial", "NEW", "No answer"].iter().all(|phrase| desk.holds("r.html", phrase)));
    desk.ok("fit d.csv --target stay --method ridge -o m");
    desk.fails("predict m --query q.csv --by arm", 2, &["needs the records"]);
}

#[test]
fn a_patients_reasons_are_for_one_of_the_reports_times() {
    let desk = Desk::new();
    desk.copy_rows("heart-failure.csv", [5], "q.csv");
    desk.ok("predict heart-failure.csv --time time --event DEATH_EVENT --query q.csv --time-unit days --report r.html");
    ["% by 90 days", "raises the risk by 90 days", ">299</text>"]
        .iter()
        .for_each(|it| assert_says(&desk.read("r.html"), it));
}
