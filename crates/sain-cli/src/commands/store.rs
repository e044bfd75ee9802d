//! The commands that build, change and check a stored repository.

use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args};
use sain::ModelFile;
use sain::index::{Indexer, Writer};
use sain::prelude::*;

use crate::args::{Data, Distance, Reading};
use crate::failure::{Failure, Result, refuse};
use crate::output::{Output, counted, notes};

#[derive(Args)]
pub(crate) struct Index {
    /// Where to store the repository
    #[arg(short, long, value_name = "REPO.sain")]
    output: PathBuf,
    /// Replace a repository that is there already
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    distance: Distance,
    #[command(flatten)]
    data: Data,
}

impl Index {
    pub(crate) fn run(&self, out: &mut Output) -> Result<()> {
        let path = &self.data.path;
        let is_table = !Repository::is_stored_at(path) && !ModelFile::is_stored_at(path);
        let (records, criteria) = if is_table { self.index_table() } else { self.copy() }?;
        let sentence = format!("Stored {} in {}", counted(records, "record"), self.output.display());
        out.done(sentence, &[("records", records as u64), ("criteria", criteria as u64)])
    }

    fn index_table(&self) -> Result<(usize, usize)> {
        let (path, reading) = (&self.data.path, &self.data.reading);
        let reader = reading.layout.for_first(reading.reader()?.beside(path)?);
        let indexer = Indexer::new().metric(self.distance.over(Metric::new())).overwrite(self.force);
        let indexer = reader.declared_target().into_iter().fold(indexer, Indexer::target);
        let indexed = indexer.save(&self.output, |take| reader.read_in_parts(path, Indexer::PART_ROWS, take));
        let indexed = indexed.map_err(|error| error.in_file(path))?;
        notes(&indexed.notes);
        Ok((indexed.records, indexed.criteria))
    }

    fn copy(&self) -> Result<(usize, usize)> {
        let repository = self.data.open()?.repository(&self.distance)?;
        let is_reweighted = !self.distance.weights.is_empty();
        refuse([("--weights", is_reweighted)], "cannot change a stored repository; index its table again")?;
        if self.force { repository.save_over(&self.output) } else { repository.save(&self.output) }?;
        Ok((repository.len(), repository.metric().criteria().len()))
    }
}

/// A repository, and a table of records for it.
#[derive(Args)]
struct Incoming {
    /// The repository to change
    #[arg(value_name = "REPO.sain")]
    repository: PathBuf,
    /// A table with every stored column, or `-` for standard input
    #[arg(value_name = "DATA")]
    table: PathBuf,
    #[command(flatten)]
    reading: Reading,
}

impl Incoming {
    fn open(&self) -> Result<(Writer, Table)> {
        let writer = Writer::open(&self.repository)?;
        self.reading.require_kinds_of(writer.schema())?;
        self.reading.require_roles_of(writer.schema())?;
        if Repository::is_stored_at(&self.table) {
            return Ok((writer, Repository::open(&self.table)?.table()?));
        }
        let reader = self.reading.layout.for_first(self.reading.reader()?);
        let table =
            reader.records(writer.schema()).inferring(writer.undecided_columns()).read(&self.table)?;
        notes(table.notes());
        Ok((writer, table))
    }
}

#[derive(Args)]
pub(crate) struct Add {
    /// Where a record has a row's key, replace it
    #[arg(long)]
    upsert: bool,
    #[command(flatten)]
    incoming: Incoming,
}

impl Add {
    pub(crate) fn run(&self, out: &mut Output) -> Result<()> {
        let (writer, table) = self.incoming.open()?;
        let ids = if self.upsert { writer.upsert(&table) } else { writer.add(&table) };
        let ids = ids.map_err(|error| error.in_file(&self.incoming.table))?;
        notes(writer.notes());
        if self.upsert {
            return out.done(
                format!("Stored {} by key", counted(ids.len(), "record")),
                &[("upserted", ids.len() as u64)],
            );
        }
        let (sentence, added) =
            (format!("Added {}", counted(ids.len(), "record")), ("added", ids.len() as u64));
        match ids.first().zip(ids.last()) {
            None => out.done(sentence, &[added]),
            Some((first, last)) => {
                let ids =
                    if first == last { format!("id {first}") } else { format!("ids {first} to {last}") };
                out.done(
                    format!("{sentence}, with the {ids}"),
                    &[added, ("first_id", first.0), ("last_id", last.0)],
                )
            }
        }
    }
}

#[derive(Args)]
pub(crate) struct Replace {
    /// The record that each row of the table replaces, in order
    #[arg(long, required = true, value_name = "ID,…", value_delimiter = ',')]
    ids: Vec<u64>,
    #[command(flatten)]
    incoming: Incoming,
}

impl Replace {
    pub(crate) fn run(&self, out: &mut Output) -> Result<()> {
        let (writer, table) = self.incoming.open()?;
        if table.len() != self.ids.len() {
            let (ids, rows) = (counted(self.ids.len(), "id"), counted(table.len(), "row"));
            return Err(Failure::usage(format!("--ids gives {ids} for {rows}; give one id per row")));
        }
        writer.replace(&Vec::from_iter(self.ids.iter().copied().map(RecordId)), &table)?;
        notes(writer.notes());
        out.done(format!("Replaced {}", counted(table.len(), "record")), &[("replaced", table.len() as u64)])
    }
}

#[derive(Args)]
#[command(group = ArgGroup::new("records").required(true))]
pub(crate) struct Remove {
    /// The repository to change
    #[arg(value_name = "REPO.sain")]
    repository: PathBuf,
    /// The ids of the records to erase
    #[arg(long, group = "records", value_name = "ID,…", value_delimiter = ',')]
    ids: Vec<u64>,
    /// Erase every record that has one of these keys
    #[arg(long, group = "records", value_name = "KEY,…")]
    keys: Vec<String>,
    /// The same for one key, which may hold a comma; repeatable
    #[arg(long, group = "records", value_name = "KEY")]
    key: Vec<String>,
}

impl Remove {
    fn keys(&self, writer: &Writer) -> Result<Vec<String>> {
        let mut keys = self.key.clone();
        for list in &self.keys {
            if list.contains(',') && !writer.ids_of_key(list)?.is_empty() {
                return Err(Failure::usage(format!(
                    "{list:?} is both a list and a stored key; give each key with --key"
                )));
            }
            keys.extend(list.split(',').map(str::to_owned));
        }
        Ok(keys)
    }

    pub(crate) fn run(&self, out: &mut Output) -> Result<()> {
        let writer = Writer::open(&self.repository)?;
        let mut ids: Vec<RecordId> = self.ids.iter().copied().map(RecordId).collect();
        ids.sort_unstable();
        ids.dedup();
        let removed = if ids.is_empty() {
            writer.remove_keys(&self.keys(&writer)?)
        } else {
            writer.remove(&ids).map(|()| ids)
        };
        let count = removed.map_err(|error| error.in_file(&self.repository))?.len();
        notes(writer.notes());
        notes(["saved models and reports are separate copies; make them again"]);
        out.done(format!("Removed {}", counted(count, "record")), &[("removed", count as u64)])
    }
}

#[derive(Args)]
pub(crate) struct Refit {
    /// The repository to change
    #[arg(value_name = "REPO.sain")]
    repository: PathBuf,
}

impl Refit {
    pub(crate) fn run(&self, out: &mut Output) -> Result<()> {
        Writer::open(&self.repository)?.refit()?;
        describe(out, &self.repository, "is refitted")
    }
}

#[derive(Args)]
pub(crate) struct Verify {
    /// The repository or model file to check
    path: PathBuf,
}

impl Verify {
    pub(crate) fn run(&self, out: &mut Output) -> Result<()> {
        if ModelFile::is_stored_at(&self.path) {
            let criteria = ModelFile::open(&self.path)?.model.schema().fields().len();
            return out
                .done(format!("{} is a sound model", self.path.display()), &[("criteria", criteria as u64)]);
        }
        describe(out, &self.path, "is sound")
    }
}

/// Opening a repository checks every byte of it.
fn describe(out: &mut Output, path: &Path, state: &str) -> Result<()> {
    let records = Repository::open(path)?.len();
    let sentence = format!("{} {state}: {}", path.display(), counted(records, "record"));
    out.done(sentence, &[("records", records as u64)])
}
