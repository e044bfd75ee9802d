//! What release 0.1.0 stored opens whole, and answers as it did.

use std::fs;

use sain::io::SchemaFile;
use sain::prelude::*;
use sain::{ModelFile, Question};
use serde_json::Value as Json;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sain/fixtures/release-0.1.0");

fn lines(name: &str) -> Vec<Json> {
    let text = fs::read_to_string(format!("{FOLDER}/{name}")).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Where `new` lacks or changes something that `old` has.
fn difference(old: &Json, new: &Json) -> Option<String> {
    match (old, new) {
        (Json::Object(old), _) => {
            old.iter().find_map(|(key, value)| Some(format!("{key}: {}", difference(value, &new[key])?)))
        }
        (Json::Array(old), Json::Array(new)) if old.len() == new.len() => {
            old.iter().zip(new).find_map(|(old, new)| difference(old, new))
        }
        _ => {
            let is_near = |(a, b): (f64, f64)| (a - b).abs() <= 1e-6 * a.abs().max(1.0);
            (old != new && !old.as_f64().zip(new.as_f64()).is_some_and(is_near))
                .then(|| format!("{old} is now {new}"))
        }
    }
}

/// The answers in the shape of `answers.jsonl`.
fn answers(name: &str, file: &ModelFile) -> Vec<Json> {
    let queries = Reader::new().queries(file.model.schema()).read(format!("{FOLDER}/queries.csv")).unwrap();
    let times = if file.task == Task::Survival { &[30.5, 120.5, 400.5][..] } else { &[] };
    let question = Question::new().at(times.iter().copied()).evidence(3);
    let shaped = |answer: sain::Answer| {
        let mut json = serde_json::to_value(answer).unwrap();
        let criteria = answer.prediction.explanation.iter().flat_map(|it| &it.criteria);
        json["criteria"] = criteria.map(|share| (share.criterion.to_string(), share.amount)).collect();
        json["neighbours"] =
            answer.neighbours().map(|(it, _)| serde_json::json!([it.id, it.distance])).collect();
        json["model"] = name.into();
        json
    };
    file.answer(&queries, &question).unwrap().iter().map(shaped).collect()
}

#[test]
fn every_model_answers_as_it_did_and_again_once_saved_anew() {
    let (expected, folder, mut faults) = (lines("answers.jsonl"), tempfile::tempdir().unwrap(), Vec::new());
    let models: Vec<&[Json]> = expected.chunk_by(|a, b| a["model"] == b["model"]).collect();
    assert_eq!(models.len(), 46);
    for old in models {
        let name = old[0]["model"].as_str().unwrap();
        let file = ModelFile::open(format!("{FOLDER}/{name}.model")).unwrap();
        let new = answers(name, &file);
        assert_eq!(new.len(), old.len());
        faults.extend(
            old.iter().zip(&new).find_map(|(old, new)| Some(format!("{name}: {}", difference(old, new)?))),
        );
        file.save(folder.path().join(name)).unwrap();
        assert!(answers(name, &ModelFile::open(folder.path().join(name)).unwrap()) == new, "{name}");
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn old_intervals_keep_their_level() {
    for (name, level) in [("sain-level-80", 0.8), ("step-conformal-numbers", 0.9), ("ridge-numbers", 0.95)] {
        let file = ModelFile::open(format!("{FOLDER}/{name}.model")).unwrap();
        assert_eq!(answers(name, &file)[0]["level"], level, "{name}");
    }
}

#[test]
fn repositories_find_what_they_did() {
    for (name, nearest) in [("patients", "nearest"), ("ranked", "nearest-ranked")] {
        let repository = Repository::open(format!("{FOLDER}/{name}.sain")).unwrap();
        let queries =
            Reader::new().queries(repository.schema()).read(format!("{FOLDER}/queries.csv")).unwrap();
        let found = repository.search(&queries, &Search::nearest(10)).unwrap();
        let expected = lines(&format!("{nearest}.jsonl"));
        assert_eq!(found.len(), expected.len());
        for (matches, old) in found.iter().zip(expected) {
            let old = old["neighbours"].as_array().unwrap().iter();
            let old =
                Vec::from_iter(old.map(|it| (it["id"].as_u64().unwrap(), it["distance"].as_f64().unwrap())));
            assert_eq!(
                Vec::from_iter(matches.hits.iter().map(|hit| (hit.id.0, hit.distance))),
                old,
                "{name}"
            );
        }
    }
}

#[test]
fn a_repository_holds_every_cell_that_it_did() {
    let stored = Repository::open(format!("{FOLDER}/patients.sain")).unwrap().table().unwrap();
    let reader = Reader::from_schema_file(SchemaFile::read(format!("{FOLDER}/patients.toml")).unwrap());
    let [first, added] =
        ["patients", "added"].map(|name| reader.read(format!("{FOLDER}/{name}.csv")).unwrap());
    let ids = Vec::from_iter((0..280).filter(|id| ![3, 17, 100, 250].contains(id)).map(RecordId));
    assert_eq!((stored.ids(), stored.columns().len()), (&ids[..], 14));
    for column in stored.columns() {
        let written = Vec::from_iter(
            [&first, &added].into_iter().flat_map(|it| it.column(column.name()).unwrap().values()),
        );
        for (id, value) in ids.iter().zip(column.values()) {
            let expected =
                if (id.0, column.name()) == (5, "age") { 44.into() } else { written[id.0 as usize].clone() };
            assert_eq!(value, expected, "{} of record {id}", column.name());
        }
    }
}
