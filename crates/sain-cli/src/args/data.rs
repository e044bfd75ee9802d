//! The records and the queries that a command works on.

use std::ops::Deref;
use std::path::{Path, PathBuf};

use clap::Args;
use sain::prelude::*;
use sain::{Dataset, Error, Schema};

use super::{Distance, Reading};
use crate::failure::{Failure, Result};
use crate::output::notes;

#[derive(Args)]
pub(crate) struct Data {
    /// A table file, `-` for standard input, or a repository
    #[arg(value_name = "DATA", help_heading = None)]
    pub(crate) path: PathBuf,
    #[command(flatten)]
    pub(crate) reading: Reading,
}

/// A [`Dataset`] that prints its notes, with the flags that it was read by.
pub(crate) struct Opened<'a> {
    data: &'a Data,
    pub(crate) reader: Reader,
    dataset: Dataset,
}

impl Deref for Opened<'_> {
    type Target = Dataset;

    fn deref(&self) -> &Dataset {
        &self.dataset
    }
}

impl Data {
    pub(crate) fn open(&self) -> Result<Opened<'_>> {
        self.open_with(|reader| reader)
    }

    /// Reads it with what `change` makes of the flags' reader.
    pub(crate) fn open_with(&self, change: impl FnOnce(Reader) -> Reader) -> Result<Opened<'_>> {
        let reader = change(self.reading.reader()?.beside(&self.path)?);
        let dataset = Dataset::open(&self.path, &self.reading.layout.for_first(reader.clone()))?;
        if let Some(repository) = dataset.stored() {
            self.reading.require_kinds_of(repository.schema())?;
        }
        notes(dataset.notes());
        Ok(Opened { data: self, reader, dataset })
    }
}

impl Opened<'_> {
    pub(crate) fn target(&self) -> Option<Target> {
        self.dataset.target().cloned()
    }

    /// The records, and those of them that have an outcome.
    pub(crate) fn labelled(&self) -> Result<(Table, Cohort)> {
        let (table, cohort) = self.dataset.labelled()?;
        notes(cohort.table().notes().iter().filter(|note| !table.notes().contains(note)));
        Ok((table, cohort))
    }

    pub(crate) fn cohort(&self) -> Result<Cohort> {
        Ok(self.labelled()?.1)
    }

    /// The records, ready to be searched.
    pub(crate) fn repository(&self, distance: &Distance) -> Result<Repository> {
        if let Some(repository) = self.stored() {
            self.data.reading.require_roles_of(repository.schema())?;
        }
        let repository = self.dataset.repository(&distance.over(Metric::new()))?;
        notes(repository.notes());
        Ok(repository)
    }

    /// A reader of a second table. Where `DATA` was no table file, that is the first.
    pub(crate) fn next_reader(&self) -> Reader {
        match self.stored() {
            None => self.reader.clone(),
            Some(_) => self.data.reading.layout.for_first(self.reader.clone()),
        }
    }
}

#[derive(Args)]
pub(crate) struct Queries {
    /// A table of patients to ask about, or `-` for standard input
    #[arg(long = "query", id = "query", value_name = "FILE")]
    pub(crate) path: PathBuf,
    /// The sheet that holds the queries, if they are in a workbook
    #[arg(long, value_name = "NAME")]
    query_sheet: Option<String>,
    /// Queries answered together; results do not depend on it
    #[arg(long, value_name = "N", value_parser = super::at_least_one)]
    pub(crate) batch: Option<usize>,
}

impl Queries {
    /// Fails before any long work where the queries cannot be read at all.
    pub(crate) fn check(&self, data: &Data) -> Result<()> {
        let is_stdin = |path: &Path| path == Path::new("-");
        match (is_stdin(&self.path), is_stdin(&data.path)) {
            (true, true) => {
                Err(Failure::usage("standard input can hold the data or the queries, but not both"))
            }
            (true, false) => Ok(()),
            (false, _) => Ok(self.path.metadata().map(drop).map_err(|error| Error::io(&self.path, error))?),
        }
    }

    pub(crate) fn read(&self, reader: Reader, schema: &Schema) -> Result<Table> {
        let queries = self.query_sheet.iter().fold(reader, Reader::sheet).queries(schema).read(&self.path)?;
        notes(queries.notes().iter().map(|note| format!("{}: {note}", self.path.display())));
        Ok(queries)
    }
}
