use sain_core::{
    ClassEstimate, Column, Explanation, Field, Image, Kind, Learner, Model, Prediction, Role, ScoreScale,
    Share, Signal, Table, Target, Value,
};
use sain_infer::{Delta, Wwknn};
use sain_report::PatientReport;

use crate::fixtures::*;

#[test]
fn a_diagnosis_is_stated_with_its_uncertainty_neighbours_and_gaps() {
    let (cohort, first) = (cleveland(), cleveland().table().select(&[0]));
    let page = patient_page("patient-first", Delta::new().delta(0.25), &cohort, &first);
    let answer = [
        "Risk of disease “yes”: 20%",
        "from 5.7% to 51% (95% interval)",
        "Among all the records it is 46%",
        "Of 10 similar records, 2 had",
        "Most likely disease: “no”, with probability 80%",
    ];
    assert_says(&page, &answer);
    assert_says(
        &page,
        &["The patient among 10 neighbours", "Record 124", "<td>0.183</td>", "moves with k and δ"],
    );
    let strange = Table::from_records(&[read("patient").record(0).with("age", 120).with("cp", 9)]).unwrap();
    let page = patient_page("patient-strange", Wwknn::new(), &cohort, &strange);
    assert_says(&page, &["Missing: chol.", "range: age.", "no record has: cp."]);
}

#[test]
fn survival_and_numbers_have_their_own_words_and_plots() {
    let cohort = heart_failure();
    let answers = Delta::new().k(20).fit(&cohort).unwrap().predict(cohort.table()).unwrap();
    let row = answers
        .iter()
        .position(|answer| answer.survival().unwrap().borrowed_after.is_some_and(|time| time < 240.0));
    let page = patient_page(
        "patient-survival",
        Delta::new().k(20),
        &cohort,
        &cohort.table().select(&[row.unwrap()]),
    );
    assert_says(
        &page,
        &[
            "by time 180",
            "Up to time 285",
            "for that average and not for one patient",
            "Patients at risk",
            "borrowed from all records",
        ],
    );
    let cohort = read("urine").cohort(&Target::numbers("calc")).unwrap();
    let page = patient_page("patient-number", Delta::new(), &cohort, &cohort.table().select(&[50]));
    assert_says(&page, &["Expected calc: ", "own value should lie from"]);
}

#[test]
fn many_queries_get_a_line_each_and_the_first_get_an_account() {
    let page = patient_page("patient-many", Delta::new().delta(0.26), &cleveland(), &read("hungarian"));
    assert_eq!(page.matches("class=\"patient\"").count(), 20);
    assert_says(
        &page,
        &["No answer: no record within 0.26", "<th scope=\"row\">293</th>", "Showing 20 of 294"],
    );
}

#[test]
fn a_method_with_no_neighbours_or_cohort_still_gets_a_page() {
    let (schema, patient) = (cleveland().table().schema(), read("patient"));
    let mut answer =
        Prediction::from(ClassEstimate::new(["no".to_owned(), "yes".to_owned()], vec![0.3, 0.7]));
    let render = |answers: &[Prediction]| PatientReport::new(&schema, &patient, answers).render();
    let page = kept("patient-bare", &render(std::slice::from_ref(&answer)).unwrap());
    assert_says(&page, &["probability 70%", "does not say how uncertain", "lists no neighbours", "thalach"]);
    assert!(!page.contains("The patient among") && render(&[]).is_err());

    let share = |name: &str, amount| Share { criterion: name.into(), amount, from_missing: name == "chol" };
    let criteria = vec![share("age", 0.25), share("chol", -0.5), share("thal", 1.1)];
    let class = Some("yes".into());
    answer.explanation =
        Some(Explanation { scale: ScoreScale::LogOdds, class, time: None, score: 0.85, base: 0.0, criteria });
    assert_says(
        &render(&[answer]).unwrap().to_string(),
        // From 50% to 70% is 20 points, of which thal has 1.1 parts in 0.85.
        &[
            "+26",
            "age: 61",
            "chol: unknown",
            "the risk of “yes” is 50%. The bars add up to this patient's 70%",
        ],
    );
}

#[test]
fn signals_images_and_text_are_drawn_side_by_side() {
    let wave = |row: usize, phase: f64| {
        Vec::from_iter(
            (0..300).map(|t| (f64::from(t) * (0.05 + 0.1 * (row % 2) as f64) + phase + noise(row, 1)).sin()),
        )
    };
    let spot = |row: usize| {
        Vec::from_iter(
            (0..4096)
                .map(|at| ((at % 64) as f32 - 20.0 - row as f32).hypot((at / 64) as f32 - 30.0).min(25.0)),
        )
    };
    let column = |name: &str, kind, value: &dyn Fn(usize) -> Value| {
        Column::from_values(Field::new(name, kind), (0..20).map(value)).unwrap()
    };
    let table = Table::new([
        column("ecg", Kind::Signal(Default::default()), &|row| {
            Signal::from_channels([wave(row, 0.0), wave(row, 2.0)]).unwrap().into()
        }),
        column("scan", Kind::Image(Default::default()), &|row| Image::new(64, 64, spot(row)).unwrap().into()),
        column("note", Kind::Text(Default::default()), &|row| {
            ["chest pain on exertion, eases at rest", "palpitations at night"][row % 2].into()
        }),
        column("seen", Kind::Date, &|row| (19_000 + 30 * row).into()),
        Column::nominal("rhythm", ["slow", "fast"].repeat(10)),
    ]);
    let cohort = table.unwrap().labelled("rhythm").unwrap();
    let page = patient_page("patient-media", Delta::new().k(12), &cohort, &cohort.table().select(&[0]));
    assert_eq!(
        [page.matches("A signal of 2 channels").count(), page.matches("An image of 64 by 64").count()],
        [7, 7]
    );
    assert_says(&page, &["chest pain on exertion", "2022-01-08", "ecg, distance"]);
}

#[test]
fn users_text_stays_text() {
    let table = Table::new([
        Column::nominal(HOSTILE, [HOSTILE, "b", HOSTILE, "b"]),
        Column::numeric(format!("x{HOSTILE}"), [1.0, 2.0, 3.0, f64::NAN]),
        Column::nominal(format!("y{HOSTILE}"), [HOSTILE, "c", HOSTILE, "c"]),
    ]);
    let cohort = table.unwrap().labelled(&format!("y{HOSTILE}")).unwrap();
    let page = patient_page("patient-escaped", Delta::new().k(3), &cohort, cohort.table());
    assert_says(&page, &["&lt;/svg&gt;&lt;script&gt;alert(&quot;&amp;&quot;)"]);
    assert_eq!(page.matches("<svg").count(), page.matches("</svg>").count());
}

#[test]
fn ignored_key_and_id_like_columns_never_appear() {
    let labels = |prefix: &'static str| (0..30).map(move |row| format!("{prefix}{row}"));
    let table = Table::new([
        Column::nominal("address", labels("SECRET street ")),
        Column::nominal("chart", labels("SECRET-")),
        Column::numeric("patient_nbr", (0..30).map(|row| f64::from(77_100 + row))),
        Column::nominal("admission_type_id", ["1", "2", "3"].repeat(10)),
        Column::numeric("age", (0..30).map(f64::from)),
        Column::nominal("ill", ["no", "yes"].repeat(15)),
    ]);
    let table = table.unwrap().ignore(["address"]).unwrap().with_role("chart", Role::Key).unwrap();
    let queries =
        Table::from_records(&[table.record(3), table.record(4).with("patient_nbr", 77_199)]).unwrap();
    let cohort = table.labelled("ill").unwrap();
    let page = patient_page("patient-private", Delta::new(), &cohort, &queries);
    assert_says(&page, &["admission_type_id"]);
    let model = Delta::new().fit(&cohort).unwrap();
    let bare =
        PatientReport::new(model.schema(), &queries, &model.predict(&queries).unwrap()).render().unwrap();
    let evaluator = sain_eval::Evaluator::new().subgroups(["address", "patient_nbr"]).subgroup_source(&table);
    let evaluation = evaluator.evaluate(&Delta::new(), &cohort).unwrap();
    let validation = sain_report::ValidationReport::new("delta", &evaluation, &cohort).render();
    let clusters = sain_infer::KMedoids::new().fit(&table).unwrap();
    let clusters = sain_report::Page::of_clusters(&table, clusters.clustering(), &[]);
    let markers =
        sain_report::Page::of_markers(&table, None, Some(&sain_infer::Ranking::new().fit(&cohort).unwrap()));
    for page in [page, bare.to_string(), validation.to_string(), clusters.to_string(), markers.to_string()] {
        assert_eq!(
            ["SECRET", "address", "chart", "patient_nbr", "7710"]
                .iter()
                .find(|secret| page.contains(**secret)),
            None
        );
    }
}

#[test]
fn seventy_five_classes_and_hundreds_of_criteria_make_a_small_page() {
    let cohort = many_classes(1500, 200);
    let page = patient_page("patient-75", Delta::new().k(80), &cohort, &cohort.table().select(&[7]));
    assert_says(&page, &["67 others", "186 more", "Showing 30 of 201 criteria"]);
    assert!(page.len() < 150_000, "{} bytes", page.len());
}

#[cfg(unix)]
#[test]
fn a_saved_page_is_its_owners_alone() {
    use std::os::unix::fs::PermissionsExt;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("page.html");
    sain_report::Page::new("A page").save(&path).unwrap();
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_page_or_plot_replaces_only_its_own_kind() {
    let folder = tempfile::tempdir().unwrap();
    let (page, plot) = (sain_report::Page::new("A page"), sain_report::plot::scree(&[1.0]));
    let [data, site, report, picture] =
        ["d.csv", "index.html", "r.html", "p.svg"].map(|name| folder.path().join(name));
    for (path, text) in [(&data, "age\n61\n"), (&site, "<!DOCTYPE html><p>Mine")] {
        std::fs::write(path, text).unwrap();
        assert!(page.save(path).is_err() && plot.save(path).is_err());
        assert_eq!(std::fs::read_to_string(path).unwrap(), text);
    }
    assert!((0..2).all(|_| page.save(&report).is_ok() && plot.save(&picture).is_ok()));
    assert!(page.save(&picture).is_err() && plot.save(&report).is_err());
}
