//! Tables on their way in and out.

use std::collections::BTreeMap;
use std::path::PathBuf;

use arrow_array::ffi_stream::RecordBatchStreamReader;
use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow_pyarrow::PyArrowType;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyByteArray, PyDict, PyFloat, PyInt, PyString};
use sain::io::arrow_schema::SchemaRef;
use sain::io::{SchemaFile, to_arrow};
use sain::prelude::*;
use sain::{Dataset, Error};
use serde::Deserialize;

use crate::failure::Result;

pub(crate) type Frame = PyArrowType<RecordBatch>;

pub(crate) fn frame(table: &Table) -> Result<Frame> {
    Ok(PyArrowType(to_arrow(table)?))
}

/// Numbers as the bytes that `numpy.frombuffer` reads.
pub(crate) fn buffer<'py, T: bytemuck::Pod>(py: Python<'py>, numbers: &[T]) -> Bound<'py, PyByteArray> {
    PyByteArray::new(py, bytemuck::cast_slice(numbers))
}

/// A dict as a record, if all its values are plain. Anything else takes the way through Arrow.
pub(crate) fn plain_record(dict: &Bound<'_, PyDict>) -> Option<Record> {
    let cell = |(name, value): (Bound<'_, PyAny>, Bound<'_, PyAny>)| {
        let value = if let Ok(number) = value.cast::<PyFloat>() {
            Value::from(number.value())
        } else if let Ok(truth) = value.cast::<PyBool>() {
            truth.is_true().into()
        } else if value.is_instance_of::<PyInt>() {
            value.extract::<i64>().ok()?.into()
        } else if let Ok(text) = value.cast::<PyString>() {
            text.to_str().ok()?.into()
        } else {
            value.is_none().then_some(Value::Missing)?
        };
        Some((name.extract::<String>().ok()?, value))
    };
    dict.iter().map(cell).collect()
}

#[derive(Deserialize)]
struct Declarations {
    categorical: Vec<String>,
    ignore: Vec<String>,
    text: Vec<String>,
    series: Vec<String>,
    key: Option<String>,
    group: Option<String>,
    target: Option<String>,
    task: Option<Task>,
    time: Option<String>,
    event: Option<String>,
    cause: Option<String>,
    schema_text: Option<String>,
    schema_path: Option<PathBuf>,
    na: Vec<String>,
    na_in: BTreeMap<String, Vec<String>>,
}

/// A reader, with the declarations of the keywords.
#[pyclass(frozen, from_py_object, module = "sain._native")]
#[derive(Clone)]
pub(crate) struct Reading(pub(crate) Reader);

#[pymethods]
impl Reading {
    #[new]
    fn new(declarations: &str) -> Result<Self> {
        let it: Declarations = serde_json::from_str(declarations)?;
        let schema =
            it.schema_path.map(SchemaFile::read).or(it.schema_text.map(|text| text.parse())).transpose()?;
        let reader = schema.map_or_else(Reader::new, Reader::from_schema_file).categorical(it.categorical);
        let reader = it
            .na_in
            .into_iter()
            .fold(reader.missing(it.na), |reader, (name, all)| reader.missing_in(name, all));
        let reader = it.text.iter().fold(it.series.iter().fold(reader, Reader::series), Reader::text);
        let reader =
            it.key.iter().fold(it.group.iter().fold(reader.ignore(it.ignore), Reader::group), Reader::key);
        let [target, time, event, cause] = [&it.target, &it.time, &it.event, &it.cause].map(Option::as_deref);
        Ok(Self(Target::named(target, it.task, time, event, cause)?.iter().fold(reader, Reader::target)))
    }
}

#[derive(Clone)]
enum Origin {
    Arrow(SchemaRef, Vec<RecordBatch>),
    Path(PathBuf),
    Repository(std::sync::Arc<sain::index::Repository>),
}

/// Records that are yet to be read.
#[pyclass(frozen, from_py_object, module = "sain._native")]
#[derive(Clone)]
pub(crate) struct Source(Origin);

#[pymethods]
impl Source {
    #[staticmethod]
    fn of_arrow(stream: PyArrowType<RecordBatchStreamReader>) -> Result<Self> {
        let (schema, batches) = (stream.0.schema(), stream.0.collect::<std::result::Result<_, _>>());
        Ok(Self(Origin::Arrow(schema, batches.map_err(|error| Error::External(error.into()))?)))
    }

    #[staticmethod]
    fn of_path(path: PathBuf) -> Self {
        Self(Origin::Path(path))
    }

    #[staticmethod]
    fn of_repository(repository: &crate::repository::Repository) -> Self {
        Self(Origin::Repository(repository.records.clone()))
    }
}

impl Source {
    pub(crate) fn path(&self) -> Option<&PathBuf> {
        if let Origin::Path(path) = &self.0 { Some(path) } else { None }
    }

    pub(crate) fn batches(&self) -> Option<impl RecordBatchReader> {
        let Origin::Arrow(schema, batches) = &self.0 else { return None };
        Some(RecordBatchIterator::new(batches.iter().cloned().map(Ok), schema.clone()))
    }

    pub(crate) fn table(&self, reader: &Reader) -> sain::Result<Table> {
        self.batches().map_or_else(|| self.dataset(reader)?.table(), |batches| reader.read_arrow(batches))
    }

    pub(crate) fn dataset(&self, reader: &Reader) -> sain::Result<Dataset> {
        match &self.0 {
            Origin::Arrow(..) => Dataset::from(self.table(reader)?).read_by(reader),
            Origin::Path(path) => Dataset::open(path, reader),
            Origin::Repository(repository) => Dataset::from(Repository::clone(repository)).read_by(reader),
        }
    }
}
