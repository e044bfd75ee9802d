//! Recipes, and the parameters that they take.

use std::fs;
use std::ops::ControlFlow::Break;

use sain::eval::{Conformal, Smote};
use sain::prelude::*;
use sain::{Accepts, Declared, ErrorKind, Method, ModelFile, Progress, Recipe};

use crate::methods::heart;

#[test]
fn a_recipe_gives_the_bits_of_the_builders_even_through_json() {
    let (cohort, metric) = (heart(), Metric::new().scale(Scale::Rank).weights([("age", 2.0)]));
    let built = Smote::new(Wwknn::new().k(9).level(0.8).metric(metric.clone())).seed(4);
    let built =
        Conformal::new(built).level(0.8).seed(4).fit(&cohort).unwrap().predict(cohort.table()).unwrap();

    let recipe = Recipe::new().method("wwknn").set("k", 9).set("level", 0.8).set("smote", true);
    let text = serde_json::to_string(&recipe.set("conformal", true).metric(metric).seed(4)).unwrap();
    let recipe: Recipe = serde_json::from_str(&text).unwrap();
    assert_eq!(recipe.label(), "wwknn + smote + conformal");
    assert_eq!(recipe.fit(&cohort).unwrap().predict(cohort.table()).unwrap(), built);
}

#[test]
fn a_setting_of_the_metric_changes_only_what_it_names() {
    let cohort = heart();
    let answers =
        |metric| Recipe::new().metric(metric).fit(&cohort).unwrap().predict(cohort.table()).unwrap();
    assert!(answers(Metric::new()) == answers(Metric::new().weights([("age", 1.0)])));
    assert!(answers(Metric::new()) != answers(Metric::new().scale(Scale::Range)));
}

#[test]
fn what_nothing_takes_is_refused() {
    for (recipe, message) in [
        (Recipe::new().method("svm").set("k", 3), "`k` does not apply to svm"),
        (Recipe::new().set("kk", 3), "no method or step has a parameter \"kk\""),
        (Recipe::new().set("k", -3), "k is -3"),
        (Recipe::new().set("delta", 2.5), "delta is 2.5"),
        (Recipe::new().set("k", 3).set("delta", 0.1), "exclude each other"),
        (Recipe::new().method("bagged-trees").set("trees", 1_000_000_000), "trees is 1000000000"),
        (
            Recipe::new().method("tree").metric(Metric::new().scale(Scale::Rank)),
            "`scale` does not apply to tree",
        ),
    ] {
        let error = recipe.build().unwrap_err();
        assert!(error.kind() == ErrorKind::Parameter && error.to_string().contains(message), "{error}");
    }
}

#[test]
fn a_long_fit_can_be_cancelled() {
    let stopping = Recipe::new().progress(Progress::cancellable(|_, _| Break(())));
    for recipe in [stopping.clone(), stopping.clone().method("mlp"), stopping.set("conformal", true)] {
        assert_eq!(recipe.fit(&heart()).unwrap_err().kind(), ErrorKind::Cancelled, "{}", recipe.label());
    }
}

#[test]
fn an_interval_keeps_its_level_through_a_file() {
    let (cohort, folder) = (heart(), tempfile::tempdir().unwrap());
    let model = Method::from(Sain::new().level(0.8)).fit(&cohort).unwrap();
    ModelFile::new(model, &cohort).save(folder.path().join("m")).unwrap();
    let opened = ModelFile::open(folder.path().join("m")).unwrap();
    assert_eq!(opened.model.predict_one(&cohort.table().record(0)).unwrap().estimate.level(), Some(0.8));
}

#[test]
fn a_model_with_a_distance_of_its_own_opens_once_that_is_supplied() {
    let decades =
        |a: &Value, b: &Value| ((a.as_number().unwrap() - b.as_number().unwrap()).abs() / 10.0).min(1.0);
    let (cohort, folder) = (heart(), tempfile::tempdir().unwrap());
    let path = folder.path().join("m");
    for method in ["sain", "delta"] {
        let recipe =
            Recipe::new().method(method).metric(Metric::new().named_distance("age", "decades", decades));
        let saved = ModelFile::fit(&recipe, &cohort).unwrap();
        saved.save(&path).unwrap();
        assert!(ModelFile::open(&path).unwrap_err().to_string().contains("decades"));
        let opened = sain::encode::Distances::new()
            .with("decades", decades)
            .supply(|| ModelFile::open(&path))
            .unwrap();
        assert!(
            opened.model.predict(cohort.table()).unwrap() == saved.model.predict(cohort.table()).unwrap()
        );
    }
}

fn reference() -> String {
    let mut page = String::from(
        "# Parameters\n\n\
         Each is a flag of the command, and a name for `Recipe::set`. A parameter with no default is chosen from the data.\n\
         The library writes this page from its own declarations: `SAIN_RENEW=1 cargo test` renews it.\n",
    );
    for all in Recipe::declared().chunk_by(|a, b| a.owner == b.owner) {
        let title = if all[0].owner.is_empty() { "Steps around any method" } else { all[0].owner };
        page += &format!("\n## {title}\n\n| Flag | Meaning | Values | Default |\n|---|---|---|---|\n");
        for Declared { name, help, accepts, value, .. } in all {
            let default = value.as_ref().map_or(String::new(), ToString::to_string);
            page += &match accepts {
                Accepts::Switch => format!("| `--{name}` | {help} | | off |\n"),
                _ => format!("| `--{name}` | {help} | {accepts} | {default} |\n"),
            };
        }
    }
    page
}

#[test]
fn the_reference_lists_the_declared_parameters() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/parameters.md");
    if std::env::var_os("SAIN_RENEW").is_some() {
        fs::write(path, reference()).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap().lines().eq(reference().lines()),
        "renew it: SAIN_RENEW=1 cargo test"
    );
}
