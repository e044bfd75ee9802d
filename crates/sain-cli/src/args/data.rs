//! The records and the queries that a command works on.

use std::path::{Path, PathBuf};

use clap::Args;
use sain::prelude::*;
use sain::{Error, ModelFile, Progress, Schema};

use super::{Context, Distance, Reading};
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

/// What `DATA` turned out to be.
pub(crate) enum Source {
    Table(Table),
    Stored(Box<Repository>),
}

pub(crate) struct Opened<'a> {
    data: &'a Data,
    pub(crate) reader: Reader,
    pub(crate) source: Source,
}

/// Where a table's own schema file lies: `joined.schema.toml` for `joined.csv`.
pub(crate) fn schema_beside(table: &Path) -> PathBuf {
    table.with_extension("schema.toml")
}

/// Makes `name` the only group. A key stays the key, and groups its rows as that.
fn grouped_by(table: Table, name: &str) -> sain::Result<Table> {
    let is_key = table.column(name)?.field().role == Role::Key;
    let groups = table.columns().iter().filter(|column| column.field().role == Role::Group);
    let groups = Vec::from_iter(groups.map(|column| column.name().to_owned()));
    table.ignore(groups)?.with_role(name, if is_key { Role::Key } else { Role::Group })
}

impl Data {
    pub(crate) fn open(&self) -> Result<Opened<'_>> {
        self.open_keeping(&[])
    }

    /// The `kept` columns are read even if --ignore names them, though not as criteria.
    pub(crate) fn open_keeping(&self, kept: &[String]) -> Result<Opened<'_>> {
        if ModelFile::is_stored_at(&self.path) {
            let error = Error::data(
                "this is a fitted model, and the command needs records",
                "give a table or a repository",
            );
            return Err(error.in_file(&self.path).into());
        }
        // Otherwise a joined table would be split at random whenever its schema is forgotten.
        let beside = Some(schema_beside(&self.path));
        let beside = beside
            .filter(|path| self.reading.columns.schema.is_none() && self.path.is_file() && path.is_file());
        notes(beside.iter().map(|path| format!("using the schema {}", path.display())));
        let reader =
            self.reading.reader_with(self.reading.columns.schema.as_deref().or(beside.as_deref()))?;
        let kept = kept.iter().filter(|name| self.reading.columns.ignore.contains(name));
        let reader = kept.fold(reader, |reader, name| reader.role(name, Role::Outcome));
        let source = if self.path.is_dir() {
            let repository = Repository::open(&self.path)?;
            self.reading.require_kinds_of(repository.schema())?;
            Source::Stored(Box::new(repository))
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
            Source::Stored(repository) => {
                // A column that was ignored when the repository was built is gone already.
                let table = repository.table()?;
                let stored = Vec::from_iter(columns.ignore.iter().filter(|name| table.column(name).is_ok()));
                let absent = columns.ignore.iter().filter(|name| !stored.contains(name));
                notes(absent.map(|name| format!("--ignore {name}: the repository has no such column")));
                table.ignore(stored)?
            }
        };
        let table = columns.group.iter().try_fold(table, |table, name| grouped_by(table, name))?;
        let target = self.target();
        let outcomes = target.iter().flat_map(Target::columns).map(|name| (name, Role::Outcome));
        Ok(outcomes.into_iter().try_fold(table, |table, (name, role)| table.with_role(name, role))?)
    }

    /// The records, and those of them that have an outcome.
    pub(crate) fn labelled(&self) -> Result<(Table, Cohort)> {
        let unnamed = || Failure::usage("name the outcome: --target COL, or --time COL with --event COL");
        let (target, table) = (self.target().ok_or_else(unnamed)?, self.table()?);
        if let Target::Survival { event: None, .. } = target {
            notes(["with no --event, every record is taken to have had the event"]);
        }
        let is_repeated = |key: &&Column| key.to_labels().levels().len() < key.len() - key.missing_count();
        let grouped = match (
            table.column_with_role(Role::Group),
            table.column_with_role(Role::Key).filter(is_repeated),
        ) {
            (None, Some(key)) => {
                notes([format!("rows that share a {} stay in one fold", key.name())]);
                table.clone().with_role(key.name(), Role::Group)?
            }
            _ => table.clone(),
        };
        let cohort = grouped.cohort(&target).map_err(|error| self.located(error))?;
        notes(cohort.table().notes().iter().filter(|note| !table.notes().contains(note)));
        Ok((table, cohort))
    }

    pub(crate) fn cohort(&self) -> Result<Cohort> {
        Ok(self.labelled()?.1)
    }

    pub(crate) fn located(&self, error: Error) -> Error {
        error.in_file(&self.data.path)
    }

    /// The settings that a repository was built with, unless they are the default ones.
    pub(crate) fn stored_metric(&self) -> Option<Metric> {
        let Source::Stored(repository) = &self.source else { return None };
        Some(repository.metric().settings().clone()).filter(|metric| *metric != Metric::new())
    }

    /// For a method that gives estimates alone, and reports no progress.
    pub(crate) fn context(&self, cohort: &Cohort, seed: u64) -> Context {
        Context {
            seed,
            task: cohort.outcome().task(),
            stored_metric: self.stored_metric(),
            listed: None,
            progress: Progress::default(),
            is_scored: false,
        }
    }

    /// The records, ready to be searched.
    pub(crate) fn repository(&self, distance: &Distance) -> Result<Repository> {
        let table = match &self.source {
            Source::Table(table) => table,
            Source::Stored(repository) => {
                self.data.reading.require_roles_of(repository.schema())?;
                return distance.over_stored(Repository::clone(repository));
            }
        };
        let metric = distance.over(Metric::new());
        let repository = match self.target() {
            Some(target) => Repository::labelled(table, &metric, &target),
            None => metric.fit(table).and_then(|metric| Repository::with_metric(metric, table)),
        };
        let repository = repository.map_err(|error| self.located(error))?;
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
            (false, _) => Ok(self.path.metadata().map(drop).map_err(|error| Error::io(&self.path, error))?),
        }
    }

    pub(crate) fn read(&self, reader: Reader, schema: &Schema) -> Result<Table> {
        let queries = self.query_sheet.iter().fold(reader, Reader::sheet).queries(schema).read(&self.path)?;
        notes(queries.notes().iter().map(|note| format!("{}: {note}", self.path.display())));
        Ok(queries)
    }
}
