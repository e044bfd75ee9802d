//! Markers, clusters, matching, treatments and visits.

use std::sync::Arc;

use pyo3::prelude::*;
use sain::infer::{ByTreatment, Density, KMedoids, MarkerAnswer, Markers, Matching, Ranking};
use sain::io::Visits;
use sain::prelude::{Metric, Reader, Table};
use sain::report::Page as Html;
use sain::{Error, Recipe, Treatments};
use serde::{Deserialize, Serialize};

use crate::Page;
use crate::data::{Frame, Reading, Source, frame};
use crate::failure::Result;
use crate::model::Asked;
use crate::work::{pooled, watched};

/// A result as JSON and, where it has one, as a table. Its page is drawn only if it is asked for.
#[pyclass(frozen, module = "sain._native")]
pub(crate) struct Finding {
    #[pyo3(get)]
    json: String,
    #[pyo3(get)]
    notes: Vec<String>,
    table: Table,
    draw: Arc<dyn Fn() -> Html + Send + Sync>,
}

impl Finding {
    pub(crate) fn new(
        json: String,
        notes: Vec<String>,
        table: Table,
        draw: impl Fn() -> Html + Send + Sync + 'static,
    ) -> Self {
        Self { json, notes, table, draw: Arc::new(draw) }
    }
}

#[pymethods]
impl Finding {
    fn table(&self) -> Result<Frame> {
        frame(&self.table)
    }

    fn page(&self, py: Python<'_>) -> Result<Page> {
        let draw = Arc::clone(&self.draw);
        pooled(py, move || Ok(Page(draw())))
    }
}

pub(crate) fn json(value: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(value)?)
}

/// The keywords of the functions here. Each function passes only its own.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Keywords {
    metric: Metric,
    seed: Option<u64>,
    k: Option<usize>,
    delta: Option<f64>,
    is_density: bool,
    low: Vec<String>,
    high: Vec<String>,
    treated: String,
    caliper: Option<f64>,
    exact: Vec<String>,
    by: String,
    reference: Option<String>,
    time_unit: Option<String>,
    key: String,
    when: String,
    as_of: String,
    variable: Option<String>,
    value: Vec<String>,
    window: Option<f64>,
    keep: Vec<String>,
    undated: bool,
}

#[pyfunction]
pub(crate) fn markers(
    py: Python<'_>,
    source: Source,
    reading: Reading,
    keywords: &str,
    exemplars: Option<Source>,
) -> Result<Finding> {
    let it: Keywords = serde_json::from_str(keywords)?;
    pooled(py, move || {
        let data = source.dataset(&reading.0)?;
        let (table, metric) = (data.table()?, data.metric(&it.metric));
        let exemplars =
            exemplars.map(|it| it.table(&Reader::new().queries(&table.criteria().schema()))).transpose()?;
        let markers = exemplars.iter().fold(Markers::new().low(&it.low).high(&it.high), Markers::exemplars);
        let has_exemplar = exemplars.is_some() || !it.low.is_empty() || !it.high.is_empty();
        let analysis = has_exemplar.then(|| markers.metric(metric.clone()).fit(&table)).transpose()?;
        let is_supervised = data.target().is_some() || !has_exemplar;
        let ranking =
            is_supervised.then(|| Ranking::new().metric(metric).fit(&data.cohort()?)).transpose()?;
        let answer = MarkerAnswer::new(analysis, ranking);
        Ok(Finding::new(
            json(&answer)?,
            [data.notes(), answer.notes()].concat(),
            Table::default(),
            move || Html::of_markers(&table, answer.exemplar.as_ref(), answer.supervised.as_deref()),
        ))
    })
}

#[pyfunction]
pub(crate) fn cluster(
    py: Python<'_>,
    source: Source,
    reading: Reading,
    keywords: &str,
    watcher: Option<Bound<'_, PyAny>>,
) -> Result<Finding> {
    let it: Keywords = serde_json::from_str(keywords)?;
    watched(py, watcher, move |progress| {
        let data = source.dataset(&reading.0)?;
        let (table, metric, seed) =
            (data.table()?, data.metric(&it.metric), it.seed.unwrap_or(sain::DEFAULT_SEED));
        let (clustering, answer) = if it.is_density {
            let method =
                it.k.into_iter()
                    .fold(Density::new().metric(metric).seed(seed).progress(progress), Density::k);
            let model = it.delta.into_iter().fold(method, Density::delta).fit(&table)?;
            (model.clustering().clone(), model.answer(&table))
        } else if it.delta.is_some() {
            return Err(Error::inapplicable("delta", "does not apply to k-medoids").into());
        } else {
            let method = KMedoids::new().metric(metric).seed(seed).progress(progress);
            let model = it.k.into_iter().fold(method, KMedoids::k).fit(&table)?;
            (model.clustering().clone(), model.answer(&table))
        };
        let tried = Vec::from_iter(answer.tried.iter().map(|tried| (tried.k, tried.silhouette)));
        Ok(Finding::new(json(&answer)?, [data.notes(), answer.notes].concat(), Table::default(), move || {
            Html::of_clusters(&table, &clustering, &tried)
        }))
    })
}

#[pyfunction]
pub(crate) fn match_controls(
    py: Python<'_>,
    source: Source,
    reading: Reading,
    keywords: &str,
    watcher: Option<Bound<'_, PyAny>>,
) -> Result<Finding> {
    let it: Keywords = serde_json::from_str(keywords)?;
    watched(py, watcher, move |progress| {
        let data = source.dataset(&reading.0)?;
        let matching =
            Matching::new(&it.treated)?.exact(&it.exact).metric(data.metric(&it.metric)).progress(progress);
        let matching =
            it.caliper.into_iter().fold(it.k.into_iter().fold(matching, Matching::k), Matching::caliper);
        let table = data.table()?;
        let matched = it.seed.into_iter().fold(matching, Matching::seed).fit(&table)?;
        let notes = [data.notes(), matched.notes.clone()].concat();
        Ok(Finding::new(json(&matched)?, notes, matched.rows(&table)?, move || {
            Html::of_balance(&table, &matched)
        }))
    })
}

#[pyfunction]
pub(crate) fn by_treatment(
    py: Python<'_>,
    source: Source,
    reading: Reading,
    keywords: &str,
    queries: Source,
    recipe: &str,
    asked: &str,
) -> Result<Finding> {
    let (it, recipe): (Keywords, Recipe) = (serde_json::from_str(keywords)?, serde_json::from_str(recipe)?);
    let question = serde_json::from_str::<Asked>(asked)?.question()?;
    pooled(py, move || {
        let data = source.dataset(&reading.0)?;
        let (by, cohort) =
            (it.reference.iter().fold(ByTreatment::new(&it.by), ByTreatment::reference), data.cohort()?);
        let treatments = Treatments::fit(by, &data.recipe(&recipe), &cohort, &question)?;
        let answers = treatments.answer(&queries.table(&Reader::new().queries(treatments.schema()))?)?;
        let (lines, comparisons) = (json(&Vec::from_iter(answers.iter()))?, answers.comparisons().to_vec());
        let (notes, target) =
            ([cohort.table().notes(), treatments.notes()].concat(), cohort.target().clone());
        Ok(Finding::new(lines, notes, answers.table()?, move || {
            let patients = Vec::from_iter(
                comparisons.iter().enumerate().map(|(row, it)| (format!("Patient {row}"), it)),
            );
            Html::of_treatments(&patients, &target, it.time_unit.as_deref())
        }))
    })
}

/// The records, their notes, and the schema file that describes them.
#[pyfunction]
pub(crate) fn visits(
    py: Python<'_>,
    source: Source,
    reading: Reading,
    keywords: &str,
    patients: Option<Source>,
    like: Option<crate::model::Model>,
) -> Result<(Frame, Vec<String>, String)> {
    let it: Keywords = serde_json::from_str(keywords)?;
    pooled(py, move || {
        let reader = it.keep.iter().fold(reading.0, |reader, name| reader.role(name, sain::Role::Criterion));
        let mut visits = Visits::new(&it.key, &it.when, &it.as_of).reader(reader);
        if let Some(variable) = &it.variable {
            visits = visits.long(variable, &it.value);
        }
        if it.undated {
            visits = visits.undated();
        }
        if let Some(model) = like {
            visits = visits.like(sain::Model::schema(&model.file.model));
        }
        if let Some(patients) = patients {
            visits = match (patients.batches(), patients.path()) {
                (Some(batches), _) => visits.patients_from_arrow(batches)?,
                (_, Some(path)) => visits.read_patients(path)?,
                _ => visits.patients(&patients.table(&Reader::new())?),
            };
        }
        let visits = it.window.into_iter().fold(visits, Visits::window);
        let records = match (source.batches(), source.path()) {
            (Some(batches), _) => visits.read_arrow(batches)?,
            (_, Some(path)) => visits.read(path)?,
            _ => visits.summarise(&source.table(&Reader::new())?)?,
        };
        Ok((frame(&records)?, records.notes().to_vec(), visits.schema_file(&records).to_string()))
    })
}
