//! A fitted model, and the queries that it is asked.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyByteArray;
use sain::eval::Measure;
use sain::prelude::{Cohort, Evaluator, Field, Kind, Model as _, Reader, Role, Table};
use sain::report::Page as Html;
use sain::{Answers, Condition, Error, Estimate, Labels, ModelFile, Question, Recipe, Request};
use serde::Deserialize;

use crate::Page;
use crate::data::{Frame, Reading, Source, buffer, frame};
use crate::failure::Result;
use crate::work::{pooled, watched};

/// The most neighbours that an explanation lists.
const LISTED: usize = 100;

/// The bytes of a curve's times and of its values, and the end of follow-up.
type Curve = (Vec<u8>, Vec<u8>, f64);

/// What a model was fitted on. It stays in this process, and is in no file or pickle.
struct Training {
    table: Table,
    cohort: Cohort,
    recipe: Recipe,
}

#[pyclass(frozen, from_py_object, module = "sain._native")]
#[derive(Clone)]
pub(crate) struct Model {
    pub(crate) file: Arc<ModelFile>,
    training: Option<Arc<Training>>,
}

#[pymethods]
impl Model {
    #[new]
    fn from_bytes(py: Python<'_>, bytes: Vec<u8>) -> Result<Self> {
        pooled(py, move || {
            Ok(Self { file: ModelFile::from_bytes(&bytes, "the pickled model")?.into(), training: None })
        })
    }

    fn __getnewargs__(&self, py: Python<'_>) -> Result<(Vec<u8>,)> {
        let file = Arc::clone(&self.file);
        pooled(py, move || Ok((file.to_bytes()?,)))
    }

    #[staticmethod]
    fn open(py: Python<'_>, path: PathBuf) -> Result<Self> {
        pooled(py, move || Ok(Self { file: ModelFile::open(path)?.into(), training: None }))
    }

    #[staticmethod]
    fn fit(
        py: Python<'_>,
        source: Source,
        reading: Reading,
        recipe: &str,
        watcher: Option<Bound<'_, PyAny>>,
    ) -> Result<Self> {
        let recipe: Recipe = serde_json::from_str(recipe)?;
        watched(py, watcher, move |progress| {
            let data = source.dataset(&reading.0)?;
            let (table, cohort) = data.labelled()?;
            let file = data.fit(&recipe.clone().progress(progress), &cohort)?.into();
            // Of the table, only the keys are wanted later.
            let table = table.retain(|column| column.field().role == Role::Key);
            Ok(Self { file, training: Some(Training { table, cohort, recipe }.into()) })
        })
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> Result<()> {
        crate::work::to_the_end(py, || Ok(self.file.save(path)?))
    }

    #[getter]
    fn task(&self) -> String {
        self.file.task.to_string()
    }

    #[getter]
    fn classes(&self) -> Vec<String> {
        self.file.classes.clone()
    }

    #[getter]
    fn causes(&self) -> Vec<String> {
        self.file.causes.clone()
    }

    #[getter]
    fn criteria(&self) -> Vec<String> {
        self.file.model.schema().fields().iter().map(|field| field.name.clone()).collect()
    }

    #[getter]
    fn outcome(&self) -> Vec<&str> {
        self.file.target.columns()
    }

    #[getter]
    fn notes(&self) -> Vec<String> {
        self.file.model.notes()
    }

    #[getter]
    fn reading_notes(&self) -> Vec<String> {
        self.training.as_ref().map_or(Vec::new(), |it| it.cohort.table().notes().to_vec())
    }

    #[getter]
    fn choices(&self) -> Vec<(String, String)> {
        self.file.model.choices().into_iter().map(|choice| (choice.name, choice.value)).collect()
    }

    /// For each class, the position of its spelling among `labels`.
    fn spellings(&self, labels: Vec<String>) -> Vec<Option<usize>> {
        Labels::new(self.file.classes.iter().map(Some)).positions_in(&labels)
    }

    fn read(&self, py: Python<'_>, source: Source, key: Option<String>) -> Result<Queries> {
        let model = self.clone();
        pooled(py, move || {
            let key = key.map(|name| Field::new(name, Kind::Nominal).role(Role::Key));
            let schema = model.file.model.schema().fields().iter().cloned().chain(key).collect();
            Ok(Queries { table: source.table(&Reader::new().queries(&schema))?, model })
        })
    }

    fn learned(&self, py: Python<'_>, time: Option<f64>) -> Result<String> {
        let file = Arc::clone(&self.file);
        pooled(py, move || Ok(serde_json::to_string(&file.learned(time)?)?))
    }

    fn learned_page(&self, py: Python<'_>, time: Option<f64>) -> Result<Page> {
        let file = Arc::clone(&self.file);
        pooled(py, move || Ok(Page(Html::of_overview(&file.learned(time)?.overview, file.model.schema()))))
    }

    fn concordance(&self, py: Python<'_>, source: Source, reading: Reading) -> Result<f64> {
        let file = Arc::clone(&self.file);
        pooled(py, move || {
            let cohort = source.dataset(&reading.0)?.cohort()?;
            let evaluation =
                Evaluator::new().horizon(f64::MAX).resamples(20).validate_saved(&file.model, &cohort)?;
            Ok(evaluation.score(Measure::HarrellC).map_or(f64::NAN, |score| score.value))
        })
    }
}

#[derive(Deserialize)]
pub(crate) struct Asked {
    at: Vec<f64>,
    positive: Option<String>,
    conditions: Vec<Condition>,
    evidence: bool,
}

impl Asked {
    pub(crate) fn question(self) -> Result<Question> {
        let request = self.conditions.iter().try_fold(Request::new(), Request::matching)?;
        let question =
            self.positive.iter().fold(Question::new().at(self.at).request(request), Question::positive);
        Ok(if self.evidence { question.evidence(LISTED) } else { question })
    }
}

#[pyclass(frozen, skip_from_py_object, module = "sain._native")]
#[derive(Clone)]
pub(crate) struct Queries {
    model: Model,
    table: Table,
}

impl Queries {
    fn question(&self, asked: &str) -> Result<Question> {
        let asked: Asked = serde_json::from_str(asked)?;
        let training = self.model.training.as_ref().filter(|_| asked.evidence);
        Ok(training.iter().fold(asked.question()?, |question, it| question.keys_from(&it.table)))
    }

    /// What `take` makes of each part of the answers. Ctrl-C is heard between parts.
    fn each<T: Send + 'static>(
        &self,
        py: Python<'_>,
        question: Question,
        take: impl Fn(&Answers) -> Result<T> + Send + 'static,
    ) -> Result<Vec<T>> {
        let Self { model, table } = self.clone();
        watched(py, None, move |progress| {
            let taken = |answers: sain::Result<Answers>| take(&progress.report(0, 0).and(answers)?);
            model.file.answer_in_parts(&table, &question).map(taken).collect()
        })
    }
}

#[pymethods]
impl Queries {
    fn tables(&self, py: Python<'_>, asked: &str) -> Result<Vec<Frame>> {
        self.each(py, self.question(asked)?, |answers| frame(&answers.table()?))
    }

    fn json(&self, py: Python<'_>, asked: &str) -> Result<Vec<String>> {
        let lines = |answers: &Answers| {
            answers.iter().map(|it| Ok(serde_json::to_string(&it)?)).collect::<Result<Vec<_>>>()
        };
        Ok(self.each(py, self.question(asked)?, lines)?.concat())
    }

    /// Each query's class probabilities, value or expected time. An abstention is NaN.
    fn numbers<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyByteArray>> {
        let file = Arc::clone(&self.model.file);
        let parts = self.each(py, Question::new(), move |answers| {
            let mut numbers = Vec::new();
            for answer in answers.iter() {
                match &answer.prediction.estimate {
                    Estimate::Class(it) if *it.classes == *file.classes => numbers.extend(&it.probabilities),
                    Estimate::Class(it) => {
                        numbers.extend(file.classes.iter().map(|class| it.probability(class)))
                    }
                    Estimate::Number(it) => numbers.push(it.value),
                    Estimate::Survival(it) => numbers.push(it.expected_time()),
                    Estimate::Abstained(_) => numbers.extend(vec![f64::NAN; file.classes.len().max(1)]),
                }
            }
            Ok(numbers)
        })?;
        Ok(buffer(py, &parts.concat()))
    }

    /// Each query's survival, or one cause's incidence.
    fn curves(&self, py: Python<'_>, cause: Option<String>) -> Result<Vec<Curve>> {
        let causes = &self.model.file.causes;
        let position = |cause: String| {
            let expected =
                if causes.is_empty() { "left out, as no causes compete".into() } else { causes.join(" or ") };
            Labels::new([Some(&cause)]).positions_in(causes)[0]
                .ok_or_else(|| Error::parameter("cause", cause, expected))
        };
        let cause = cause.map(position).transpose()?.map(|at| causes[at].clone());
        let parts = self.each(py, Question::new(), move |answers| {
            let curve = |curve: &sain::SurvivalEstimate| {
                let value =
                    |time| cause.as_ref().map_or(curve.at(time), |cause| curve.incidence_at(cause, time));
                let times = curve.steps.iter().map(|step| step.time);
                let values =
                    times.clone().map(|time| value(time).map_or(f64::NAN, |point| point.probability));
                (
                    times.flat_map(f64::to_ne_bytes).collect(),
                    values.flat_map(f64::to_ne_bytes).collect(),
                    curve.follow_up,
                )
            };
            let unknown = || (Vec::new(), Vec::new(), f64::NAN);
            Ok(Vec::from_iter(answers.iter().map(|it| it.prediction.survival().map_or_else(unknown, curve))))
        })?;
        Ok(parts.concat())
    }

    fn page(&self, py: Python<'_>, asked: &str, time_unit: Option<String>) -> Result<Page> {
        let (Self { model, table }, question) = (self.clone(), self.question(asked)?);
        pooled(py, move || {
            let training = model.training.as_deref().map(|it| (&it.cohort, &it.recipe));
            Ok(Page(model.file.patient_page(&table, &question, training, time_unit.as_deref(), &[])?))
        })
    }
}
