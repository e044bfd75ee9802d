//! The records and the queries that a command works on.

use std::path::{Path, PathBuf};

use clap::Args;
use sain::Schema;
use sain::prelude::*;

use super::{Distance, Reading};
use crate::failure::{Failure, Result};
use crate::output::notes;

#[derive(Args)]
pub(crate) struct Data {
    /// A table file, `-` for standard input, or a repository
    #[arg(value_name = "DATA")]
    pub(crate) path: PathBuf,
    #[command(flatten)]
    pub(crate) reading: Reading,
}

/// What `DATA` turned out to be.
pub(crate) enum Source {
    Table(Table),
    Stored(Repository),
}

pub(crate) struct Opened<'a> {
    data: &'a Data,
    pub(crate) reader: Reader,
    pub(crate) source: Source,
}

impl Data {
    pub(crate) fn open(&self) -> Result<Opened<'_>> {
        let reader = self.reading.reader()?;
        let source = if self.path.is_dir() {
            let repository = Repository::open(&self.path)?;
            self.reading.require_kinds_of(repository.schema())?;
            Source::Stored(repository)
        } else {
            let table = self.reading.layout.for_first(reader.clone()).read(&self.path)?;
            notes(table.notes());
            Source::Table(table)
        };
        Ok(Opened { data: self, reader, source })
    }
}

impl Opened<'_> {
    /// The outcome that the flags, the schema file or else the repository name.
    pub(crate) fn target(&self) -> Option<Target> {
        let stored = if let Source::Stored(repository) = &self.source { repository.target() } else { None };
        match (self.reader.declared_target(), stored) {
            (Some(asked @ Target::Inferred(_)), Some(stored)) if asked.columns() == stored.columns() => {
                Some(stored)
            }
            (asked, stored) => asked.or(stored),
        }
        .cloned()
    }

    /// The records, with the roles that the flags give their columns.
    pub(crate) fn table(&self) -> Result<Table> {
        let columns = &self.data.reading.columns;
        let table = match &self.source {
            Source::Table(table) => table.clone(),
            Source::Stored(repository) => repository.table()?.ignore(&columns.ignore)?,
        };
        let target = self.target();
        let outcomes = target.iter().flat_map(Target::columns).map(|name| (name, Role::Outcome));
        Ok(outcomes.into_iter().try_fold(table, |table, (name, role)| table.with_role(name, role))?)
    }

    /// The records, ready to be searched.
    pub(crate) fn repository(&self, distance: &Distance) -> Result<Repository> {
        let table = match &self.source {
            Source::Table(table) => table,
            Source::Stored(repository) => {
                self.data.reading.require_roles_of(repository.schema())?;
                return distance.over_stored(repository.clone());
            }
        };
        let metric = distance.over(Metric::new());
        let repository = match self.target() {
            Some(target) => Repository::labelled(table, &metric, &target),
            None => metric.fit(table).and_then(|metric| Repository::with_metric(metric, table)),
        };
        let repository = repository.map_err(|error| error.in_file(&self.data.path))?;
        notes(repository.metric().notes());
        Ok(repository)
    }

    /// A reader of a second table. Where `DATA` was no table file, that is the first.
    pub(crate) fn next_reader(&self) -> Reader {
        match self.source {
            Source::Table(_) => self.reader.clone(),
            Source::Stored(_) => self.data.reading.layout.for_first(self.reader.clone()),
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
            (false, _) => {
                Ok(self.path.metadata().map(drop).map_err(|error| sain::Error::io(&self.path, error))?)
            }
        }
    }

    pub(crate) fn read(&self, reader: Reader, schema: &Schema) -> Result<Table> {
        let queries = self.query_sheet.iter().fold(reader, Reader::sheet).queries(schema).read(&self.path)?;
        notes(queries.notes().iter().map(|note| format!("{}: {note}", self.path.display())));
        Ok(queries)
    }
}
