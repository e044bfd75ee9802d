use sain_core::{Cohort, Column, Learner, Model, Table, Target};
use sain_report::{Page, PatientReport};

pub(crate) const HOSTILE: &str = "</svg><script>alert(\"&\")</script>";

pub(crate) fn read(file: &str) -> Table {
    sain_io::read_table(format!("{}/../../data/{file}.csv", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

pub(crate) fn cleveland() -> Cohort {
    read("cleveland").categorical(["cp", "restecg", "thal"]).unwrap().labelled("disease").unwrap()
}

pub(crate) fn heart_failure() -> Cohort {
    read("heart-failure").cohort(&Target::survival("time", "DEATH_EVENT")).unwrap()
}

/// Evenly spread over [0, 1), and unrelated between streams.
pub(crate) fn noise(row: usize, stream: usize) -> f64 {
    (row as f64 * (stream as f64 + 2.1).sqrt()).fract()
}

/// 75 long-named classes that one criterion partly tells apart, and `noisy` criteria that do not.
pub(crate) fn many_classes(rows: usize, noisy: usize) -> Cohort {
    let level = Column::numeric("level", (0..rows).map(|row| (row % 75) as f64 + 3.0 * noise(row, 0)));
    let others = (1..=noisy)
        .map(|at| Column::numeric(format!("expression_of_gene_{at}"), (0..rows).map(|row| noise(row, at))));
    let class = Column::nominal(
        "condition",
        (0..rows).map(|row| format!("{} hereditary early-onset syndrome", row % 75)),
    );
    Table::new([level, class].into_iter().chain(others)).unwrap().labelled("condition").unwrap()
}

/// The page's source. A copy stays in `target/tmp`, to look at.
pub(crate) fn kept(name: &str, page: &Page) -> String {
    page.save(format!("{}/{name}.html", env!("CARGO_TARGET_TMPDIR"))).unwrap();
    let source = page.to_string();
    assert!(!["NaN", "<script", "src=", "href=\"http"].iter().any(|fault| source.contains(fault)), "{name}");
    source
}

pub(crate) fn patient_page(name: &str, learner: impl Learner, cohort: &Cohort, queries: &Table) -> String {
    let model = learner.fit(cohort).unwrap();
    let answers = model.predict(queries).unwrap();
    let votes = sain_infer::Delta::new()
        .sweep(cohort, &queries.select(&Vec::from_iter(0..queries.len().min(20))))
        .unwrap();
    kept(
        name,
        &PatientReport::new(model.schema(), queries, &answers)
            .cohort(cohort)
            .votes(&votes)
            .at([180.0])
            .render()
            .unwrap(),
    )
}

#[track_caller]
pub(crate) fn assert_says(page: &str, phrases: &[&str]) {
    let absent: Vec<_> = phrases.iter().filter(|phrase| !page.contains(**phrase)).collect();
    assert!(absent.is_empty(), "the page lacks {absent:?}");
}
