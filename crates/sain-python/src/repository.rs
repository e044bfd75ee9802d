//! A repository, and what a search of it finds. A change gives a new value, so searches never wait.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyDict};
use sain::Error;
use sain::index::{self, Answer, Format, Matches, Writer};
use sain::prelude::{Metric, Reader, RecordId, Role, Table};

use crate::data::{Frame, Reading, Source, buffer, frame, plain_record};
use crate::failure::Result;
use crate::work::{here, pooled, to_the_end, watched};

const DEFAULT_K: usize = 10;
/// Up to this many records, one query is answered sooner than another thread is woken for it.
const MOST_SEARCHED_HERE: usize = 2_000_000;
/// Ctrl-C is heard between so many queries.
const QUERIES_AT_ONCE: usize = 1 << 14;
const PICKLE: Format = Format { magic: *b"SAINPICK", version: 1, name: "pickled repository" };

#[pyclass(frozen, module = "sain._native")]
pub(crate) struct Search(pub(crate) index::Search);

#[pymethods]
impl Search {
    #[new]
    fn new(
        k: Option<usize>,
        delta: Option<f64>,
        conditions: Vec<String>,
        weights: Vec<(String, f64)>,
        ties: bool,
    ) -> Result<Self> {
        let search = match (k, delta) {
            (Some(_), Some(_)) => return Err(Error::inapplicable("delta", "does not apply beside k=").into()),
            (_, Some(delta)) => index::Search::within(delta),
            (k, _) => index::Search::nearest(k.unwrap_or(DEFAULT_K)),
        };
        let search = conditions.iter().try_fold(search.weights(weights), index::Search::matching)?;
        Ok(Self(if ties { search.with_ties() } else { search }))
    }
}

#[pyclass(frozen, module = "sain._native")]
pub(crate) struct Repository {
    pub(crate) records: Arc<index::Repository>,
    folder: Option<PathBuf>,
}

impl Repository {
    fn at(folder: PathBuf) -> Result<Self> {
        // The process may change its working directory later.
        let folder = std::path::absolute(&folder).map_err(|error| Error::io(&folder, error))?;
        Ok(Self { records: index::Repository::open(&folder)?.into(), folder: Some(folder) })
    }

    fn changed<T: Send>(
        &self,
        py: Python<'_>,
        stored: impl FnOnce(&Writer) -> sain::Result<T> + Send,
        in_memory: impl FnOnce(&mut index::Repository) -> sain::Result<T> + Send,
    ) -> Result<(Self, T)> {
        to_the_end(py, || {
            let (result, records) = match &self.folder {
                Some(folder) => {
                    let writer = Writer::open(folder)?;
                    (stored(&writer)?, writer.snapshot()?)
                }
                None => {
                    let mut records = index::Repository::clone(&self.records);
                    (in_memory(&mut records)?, records)
                }
            };
            Ok((Self { records: records.into(), folder: self.folder.clone() }, result))
        })
    }
}

fn numbers(ids: &[RecordId]) -> Vec<u64> {
    ids.iter().map(|id| id.0).collect()
}

#[pymethods]
impl Repository {
    /// A stored repository is pickled as its path, so that a pickle keeps no record that is erased later.
    #[new]
    fn unpickled(py: Python<'_>, folder: Option<PathBuf>, bytes: Vec<u8>) -> Result<Self> {
        pooled(py, move || match folder {
            Some(folder) => Self::at(folder),
            None => Ok(Self { records: Arc::new(PICKLE.unseal("the pickle".as_ref(), &bytes)?), folder }),
        })
    }

    fn __getnewargs__(&self, py: Python<'_>) -> Result<(Option<PathBuf>, Vec<u8>)> {
        to_the_end(py, || {
            Ok((
                self.folder.clone(),
                if self.folder.is_some() { Vec::new() } else { PICKLE.seal(&self.records)? },
            ))
        })
    }

    #[staticmethod]
    fn build(py: Python<'_>, source: Source, reading: Reading, metric: &str) -> Result<(Self, Vec<String>)> {
        let metric: Metric = serde_json::from_str(metric)?;
        pooled(py, move || {
            let data = source.dataset(&reading.0)?;
            let records = data.repository(&metric)?;
            let notes = [&data.notes(), records.notes()].concat();
            Ok((Self { records: records.into(), folder: None }, notes))
        })
    }

    #[staticmethod]
    fn open(py: Python<'_>, folder: PathBuf) -> Result<Self> {
        pooled(py, move || Self::at(folder))
    }

    fn save(&self, py: Python<'_>, folder: PathBuf, force: bool) -> Result<Self> {
        to_the_end(py, || {
            if force { self.records.save_over(&folder) } else { self.records.save(&folder) }?;
            Self::at(folder)
        })
    }

    fn __len__(&self) -> usize {
        self.records.len()
    }

    #[getter]
    fn criteria(&self) -> Vec<String> {
        self.records.metric().schema().fields().iter().map(|field| field.name.clone()).collect()
    }

    /// Gives nothing if the dict holds a value that only Arrow can carry.
    fn search_one(&self, py: Python<'_>, query: &Bound<'_, PyDict>, search: &Search) -> Result<Option<Hits>> {
        let Some(record) = plain_record(query) else { return Ok(None) };
        let job = || {
            let queries = Table::from_records(&[record])?;
            let found = self.records.search(&queries, &search.0)?;
            Ok(Some(Hits { records: Arc::clone(&self.records), search: search.0.clone(), queries, found }))
        };
        if self.records.len() <= MOST_SEARCHED_HERE { here(py, job) } else { to_the_end(py, job) }
    }

    fn search(&self, py: Python<'_>, source: Source, search: &Search) -> Result<Hits> {
        let (records, search) = (Arc::clone(&self.records), search.0.clone());
        watched(py, None, move |progress| {
            let (queries, mut found) = (source.table(&Reader::new().queries(records.schema()))?, Vec::new());
            for rows in Vec::from_iter(0..queries.len()).chunks(QUERIES_AT_ONCE) {
                progress.report(0, 0)?;
                let part = if rows.len() == queries.len() { queries.clone() } else { queries.select(rows) };
                found.extend(records.search(&part, &search)?);
            }
            Ok(Hits { records, search, queries, found })
        })
    }

    fn records(&self, py: Python<'_>, keys: Option<Vec<String>>) -> Result<(Vec<u64>, Frame)> {
        let records = Arc::clone(&self.records);
        pooled(py, move || {
            let table =
                keys.map_or_else(|| records.table(), |keys| records.records(&records.ids_of_keys(&keys)?))?;
            Ok((numbers(table.ids()), frame(&table.retain(|column| column.field().role != Role::Group))?))
        })
    }

    fn add(&self, py: Python<'_>, source: Source, replaces: bool) -> Result<(Self, Vec<u64>)> {
        let reader = Reader::new().records(self.records.schema()).inferring(self.records.undecided_columns());
        let table = pooled(py, move || Ok(source.table(&reader)?))?;
        let (changed, ids) = self.changed(
            py,
            |writer| if replaces { writer.upsert(&table) } else { writer.add(&table) },
            |records| if replaces { records.upsert(&table) } else { records.add(&table) },
        )?;
        Ok((changed, numbers(&ids)))
    }

    fn remove(&self, py: Python<'_>, keys: Vec<String>, ids: Vec<u64>) -> Result<(Self, Vec<u64>)> {
        let ids = Vec::from_iter(ids.into_iter().map(RecordId));
        let (changed, ids) = self.changed(
            py,
            |writer| {
                if ids.is_empty() {
                    writer.remove_keys(&keys)
                } else {
                    writer.remove(&ids).map(|()| ids.clone())
                }
            },
            |records| {
                if ids.is_empty() {
                    records.remove_keys(&keys)
                } else {
                    records.remove(&ids).map(|()| ids.clone())
                }
            },
        )?;
        Ok((changed, numbers(&ids)))
    }

    fn refit(&self, py: Python<'_>) -> Result<Self> {
        Ok(self.changed(py, Writer::refit, index::Repository::refit)?.0)
    }
}

/// What a search found, with what it takes to say more about it later.
#[pyclass(frozen, module = "sain._native")]
pub(crate) struct Hits {
    records: Arc<index::Repository>,
    search: index::Search,
    queries: Table,
    found: Vec<Matches>,
}

impl Hits {
    fn all(&self) -> impl Iterator<Item = &index::Hit> {
        self.found.iter().flat_map(|matches| &matches.hits)
    }

    fn answers(&self, py: Python<'_>, search: &index::Search) -> Result<Vec<Answer>> {
        to_the_end(py, || Ok(self.records.find(&self.queries, search)?))
    }
}

#[pymethods]
impl Hits {
    /// The number of queries, and of the neighbours of each if that is the same for all.
    fn shape(&self) -> (usize, Option<usize>) {
        let first = self.found.first().map_or(0, |matches| matches.hits.len());
        (self.found.len(), self.found.iter().all(|matches| matches.hits.len() == first).then_some(first))
    }

    fn counts(&self) -> Vec<usize> {
        self.found.iter().map(|matches| matches.hits.len()).collect()
    }

    fn ids<'py>(&self, py: Python<'py>) -> Bound<'py, PyByteArray> {
        buffer(py, &Vec::from_iter(self.all().map(|hit| hit.id.0)))
    }

    fn distances<'py>(&self, py: Python<'py>) -> Bound<'py, PyByteArray> {
        buffer(py, &Vec::from_iter(self.all().map(|hit| hit.distance)))
    }

    fn keys(&self, py: Python<'_>) -> Result<Vec<Option<String>>> {
        let ids = Vec::from_iter(self.all().map(|hit| hit.id));
        let annotations = to_the_end(py, || Ok(self.records.annotations(&ids)?))?;
        let keys = annotations.column_with_role(Role::Key).map(|keys| keys.to_labels());
        Ok((0..ids.len()).map(|row| Some(keys.as_ref()?.get(row)?.to_owned())).collect())
    }

    fn table(&self, py: Python<'_>, shares: bool) -> Result<Frame> {
        let search = if shares { self.search.clone().with_shares() } else { self.search.clone() };
        frame(&Answer::table(&self.answers(py, &search)?)?)
    }
}
