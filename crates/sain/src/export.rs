//! Writes tables and schema files, for their owner alone and never over a file of another kind.

use std::path::{Path, PathBuf};

use sain_core::{Error, ErrorKind, Result, Table};
use sain_index::{check_output, write_output};
use sain_io::{SchemaFile, is_start_of_csv, write_csv};

const TABLE: &str = "a table";
const SCHEMA: &str = "a schema file";

/// Where a table is saved as CSV, with the schema file that reads it back.
///
/// ```
/// use sain::{Column, Export, Role, Table, io::{SchemaFile, read_table}};
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("doses.csv");
/// let table = Table::new([Column::nominal("site", ["1", "2"])])?.with_role("site", Role::Group)?;
/// Export::to(&path).save(&table, &SchemaFile::of(&table))?;
/// assert_eq!(read_table(&path)?.schema(), table.schema());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Export {
    table: PathBuf,
    schema: PathBuf,
    overwrites: bool,
    sources: Vec<PathBuf>,
}

impl Export {
    /// A new file, with its schema [beside it](SchemaFile::path_beside).
    pub fn to(path: impl Into<PathBuf>) -> Self {
        let table = path.into();
        Self { schema: SchemaFile::path_beside(&table), table, overwrites: false, sources: Vec::new() }
    }

    /// Puts the schema file elsewhere.
    pub fn schema_at(self, path: impl Into<PathBuf>) -> Self {
        Self { schema: path.into(), ..self }
    }

    /// Says whether an earlier table and schema file may be replaced.
    pub fn overwrite(self, overwrites: bool) -> Self {
        Self { overwrites, ..self }
    }

    /// Names a file that the table is made from, and that is therefore never replaced.
    pub fn made_from(mut self, source: impl Into<PathBuf>) -> Self {
        self.sources.push(source.into());
        self
    }

    /// Where the schema file goes.
    pub fn schema_path(&self) -> &Path {
        &self.schema
    }

    /// Fails if [`Self::save`] would refuse, so that long work need not be done in vain.
    pub fn check(&self) -> Result<()> {
        let is_same = |other: &PathBuf| {
            *other == self.table
                || self.table.canonicalize().is_ok_and(|own| other.canonicalize().ok() == Some(own))
        };
        if self.sources.iter().chain([&self.schema]).any(is_same) {
            let error = Error::new(
                ErrorKind::AlreadyExists,
                "it is an input or the schema too",
                "choose another name",
            );
            return Err(error.in_file(&self.table));
        }
        check_output(&self.table, TABLE, is_start_of_csv)?;
        require_new(&self.table, self.overwrites)?;
        check_schema(&self.schema, self.overwrites)
    }

    /// Writes both files. The schema comes first, so that the table is never read without it.
    pub fn save(&self, table: &Table, schema: &SchemaFile) -> Result<()> {
        self.check()?;
        let mut csv = Vec::new();
        write_csv(table, &mut csv).map_err(|error| Error::io(&self.table, error))?;
        save_schema(schema, &self.schema, self.overwrites)?;
        write_output(&self.table, &csv, TABLE, is_start_of_csv)
    }
}

/// Writes a schema file. It replaces nothing but a schema file, and that only if `overwrites`.
pub fn save_schema(schema: &SchemaFile, path: impl AsRef<Path>, overwrites: bool) -> Result<()> {
    check_schema(path.as_ref(), overwrites)?;
    write_output(path, schema.to_string().as_bytes(), SCHEMA, SchemaFile::is_start_of_one)
}

fn check_schema(path: &Path, overwrites: bool) -> Result<()> {
    check_output(path, SCHEMA, SchemaFile::is_start_of_one)?;
    require_new(path, overwrites)
}

fn require_new(path: &Path, overwrites: bool) -> Result<()> {
    if overwrites || !path.is_file() {
        return Ok(());
    }
    let error =
        Error::new(ErrorKind::AlreadyExists, "it exists already", "choose another name, or overwrite it");
    Err(error.setting("force", "").in_file(path))
}
