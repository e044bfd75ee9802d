//! Evaluation and comparison.

use pyo3::prelude::*;
use sain::prelude::{Reader, Table};
use sain::{Dataset, Recipe, Schema, Study, Validation};

use crate::data::{Reading, Source};
use crate::explore::{Finding, json};
use crate::failure::Result;
use crate::model::Model;
use crate::work::watched;

/// Records with the reader of their columns.
type Records = (Source, Reading);

fn outside((source, reading): &Records, validation: &Validation, schema: &Schema) -> Result<Dataset> {
    let reader: Reader = validation.keeping_outside(reading.0.clone());
    Ok(source.dataset(&reader.outside(schema))?)
}

fn study(
    records: &Records,
    test: Option<&Records>,
    validation: &Validation,
    recipe: &Recipe,
) -> Result<Study<'static>> {
    let data = records.0.dataset(&validation.keeping(records.1.0.clone()))?;
    let test = test.map(|test| outside(test, validation, &data.outside_schema()?)).transpose()?;
    Ok(Study::new(&data, test.as_ref(), validation, recipe)?)
}

fn evaluated(study: &Study) -> Result<Finding> {
    let evaluation = study.evaluate()?;
    let (notes, page) = ([study.notes(), &evaluation.notes].concat(), study.report(&evaluation).render());
    Ok(Finding::new(json(&evaluation)?, notes, study.predictions(&evaluation)?, move || page.clone()))
}

#[pyfunction]
pub(crate) fn evaluate(
    py: Python<'_>,
    records: Records,
    test: Option<Records>,
    validation: &str,
    recipe: &str,
    watcher: Option<Bound<'_, PyAny>>,
) -> Result<Finding> {
    let (validation, recipe): (Validation, Recipe) =
        (serde_json::from_str(validation)?, serde_json::from_str(recipe)?);
    watched(py, watcher, move |progress| {
        evaluated(&study(&records, test.as_ref(), &validation, &recipe.progress(progress))?)
    })
}

/// Scores a model that is fitted already.
#[pyfunction]
pub(crate) fn validate(
    py: Python<'_>,
    model: Model,
    test: Records,
    validation: &str,
    recipe: &str,
) -> Result<Finding> {
    let (validation, recipe): (Validation, Recipe) =
        (serde_json::from_str(validation)?, serde_json::from_str(recipe)?);
    watched(py, None, move |progress| {
        let test = outside(&test, &validation, &model.file.outside_schema())?;
        evaluated(&Study::of_model(&model.file, &test, &validation, &recipe.progress(progress))?)
    })
}

#[pyfunction]
pub(crate) fn compare(
    py: Python<'_>,
    records: Records,
    test: Option<Records>,
    validation: &str,
    recipe: &str,
    methods: Vec<String>,
    watcher: Option<Bound<'_, PyAny>>,
) -> Result<Finding> {
    let (validation, recipe): (Validation, Recipe) =
        (serde_json::from_str(validation)?, serde_json::from_str(recipe)?);
    watched(py, watcher, move |progress| {
        let study = study(&records, test.as_ref(), &validation, &recipe.progress(progress))?;
        let comparison = study.compare(&Vec::from_iter(methods.iter().map(String::as_str)), None)?;
        let (notes, page) =
            ([study.notes(), &comparison.notes()].concat(), study.comparison_report(&comparison).render());
        Ok(Finding::new(json(&comparison)?, notes, Table::default(), move || page.clone()))
    })
}
