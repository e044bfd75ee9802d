use sain::prelude::*;
use sain::{Error, Estimate, Method, ModelFile};

/// A model of each method, fitted on `doses.csv` by the first release. They must never be written again.
const VERSION_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sain/fixtures/version-1");

#[test]
fn every_version_1_model_answers_as_it_did() {
    let answers = read_table(format!("{VERSION_1}/answers.csv")).unwrap();
    let (names, expected) =
        (answers.column("method").unwrap().to_labels(), answers.column("answer").unwrap());
    assert_eq!(names.len(), 19);
    for (name, expected) in names.iter().flatten().zip(&*expected.numbers().unwrap()) {
        let model = ModelFile::open(format!("{VERSION_1}/{name}.model")).unwrap().model;
        let found = match model.predict_one(&record! { "dose" => 4, "sex" => "f" }).unwrap().estimate {
            Estimate::Class(classes) => classes.probability("yes"),
            Estimate::Number(number) => number.value,
            Estimate::Survival(curve) => curve.expected_time(),
            Estimate::Abstained(reason) => panic!("{name}: {reason}"),
        };
        assert!((found - expected).abs() < 1e-6, "{name}: {found}");
    }
}

#[test]
fn a_version_1_file_opens_and_answers() {
    let file = ModelFile::open(format!("{VERSION_1}/delta.model")).unwrap();
    assert_eq!(
        (file.target, file.classes),
        (Target::classes("ill"), vec!["no".to_owned(), "yes".to_owned()])
    );
    let answer = file.model.predict_one(&record! { "dose" => 4, "sex" => "f" }).unwrap();
    let nearest: Vec<(u64, f64)> = answer.neighbours.iter().map(|it| (it.id.0, it.distance)).collect();
    assert_eq!(nearest, [(1, 0.05), (0, 0.2), (3, 0.3)]);
    assert_eq!(answer.class().unwrap().probability("yes"), 2.0 / 3.0);
}

#[test]
fn a_newer_file_is_not_called_damaged() {
    let folder = tempfile::tempdir().unwrap();
    let (path, newer) =
        (folder.path().join("m"), sain::index::Format { magic: *b"SAINMODL", version: 3, name: "" });
    std::fs::write(&path, newer.seal(&"contents").unwrap()).unwrap();
    assert!(ModelFile::is_stored_at(&path));
    assert!(matches!(ModelFile::open(&path), Err(Error::NewerFormat { found: 3, supported: 2, .. })));
}

#[test]
fn an_awkward_number_and_gaps_keep_their_bits() {
    let doses = [117.63331139400017, f64::NAN, 3.1, 0.1 + 0.2, 88.0, 41.5];
    let table = Table::new([
        Column::numeric("dose", doses),
        Column::numeric("level", doses.map(|it| it.max(1.0).ln())),
    ]);
    let cohort = table.unwrap().cohort(&Target::numbers("level")).unwrap();
    let (folder, method) = (tempfile::tempdir().unwrap(), Method::default());
    let saved = ModelFile::new(method.fit(&cohort).unwrap(), &cohort);
    saved.save(folder.path().join("m")).unwrap();
    let opened = ModelFile::open(folder.path().join("m")).unwrap();
    assert_eq!(opened.model.predict(cohort.table()).unwrap(), saved.model.predict(cohort.table()).unwrap());
}
