//! The files of a folder, and the columns that folders named `site=A` stand for.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::{ArrayRef, Date32Array, Int64Array, StringArray};
use arrow_schema::{Field, FieldRef};
use sain_core::{DateReadings, Error, Result};

/// How Hive and Spark name the folder of a missing value.
const MISSING: &str = "__HIVE_DEFAULT_PARTITION__";

#[derive(Clone)]
pub(super) struct Partition {
    name: String,
    value: Option<String>,
    holds: Holds,
}

/// A folder's name has no type, so all the folders of a column decide it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Holds {
    Integers,
    Dates,
    Words,
}

impl Partition {
    fn of(folder: &str) -> Option<Self> {
        let (name, value) = folder.split_once('=')?;
        let value = (value != MISSING).then(|| unescaped(value));
        let holds = match &value {
            Some(value) if value.parse::<i64>().is_ok_and(|integer| integer.to_string() == *value) => {
                Holds::Integers
            }
            Some(value) if value.len() == 10 && DateReadings::of(value).clear().is_some() => Holds::Dates,
            _ => Holds::Words,
        };
        Some(Self { name: unescaped(name), value, holds })
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn field(&self) -> FieldRef {
        Arc::new(Field::new(&self.name, self.repeated(0).data_type().clone(), true))
    }

    pub(super) fn repeated(&self, rows: usize) -> ArrayRef {
        let value = self.value.as_deref();
        match self.holds {
            Holds::Integers => Arc::new(Int64Array::from(vec![value.and_then(|it| it.parse().ok()); rows])),
            Holds::Dates => {
                let day = value.and_then(|it| DateReadings::of(it).clear()).map(|day| day as i32);
                Arc::new(Date32Array::from(vec![day; rows]))
            }
            Holds::Words => Arc::new(StringArray::from(vec![value; rows])),
        }
    }
}

/// Reads `%20` and the like.
fn unescaped(text: &str) -> String {
    let mut pieces = text.split('%');
    let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
    for piece in pieces {
        match piece.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte) => bytes.extend([byte].into_iter().chain(piece.bytes().skip(2))),
            None => bytes.extend([b'%'].into_iter().chain(piece.bytes())),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The Parquet files at or below `path`, in the order of their names. There is at least one.
pub(super) fn files(path: &Path) -> Result<Vec<(PathBuf, Vec<Partition>)>> {
    if !path.is_dir() {
        return Ok(vec![(path.to_owned(), Vec::new())]);
    }
    let (mut files, mut folders) = (Vec::new(), vec![(path.to_owned(), Vec::new())]);
    while let Some((folder, partitions)) = folders.pop() {
        let failed = |error| Error::io(&folder, error);
        for entry in folder.read_dir().map_err(failed)? {
            let entry = entry.map_err(failed)?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if name == "_delta_log" {
                let problem = "this is a Delta table, whose folder may hold rows that were deleted";
                return Err(Error::data(problem, "export it as plain Parquet"));
            } else if name.starts_with(['.', '_']) {
                continue;
            } else if entry.file_type().map_err(failed)?.is_dir() {
                folders
                    .push((entry.path(), partitions.iter().cloned().chain(Partition::of(&name)).collect()));
            } else if name.ends_with(".parquet") || entry.path().is_file() && super::is_at(&entry.path()) {
                files.push((entry.path(), partitions.clone()));
            }
        }
    }
    files.sort_by(|a, b| a.0.cmp(&b.0));
    let none =
        || Error::data("the folder holds no Parquet file", "give a table file, or a folder of Parquet files");
    let first: Vec<Partition> = files.first().ok_or_else(none)?.1.clone();
    if files.iter().any(|(_, own)| !own.iter().map(Partition::name).eq(first.iter().map(Partition::name))) {
        return Err(Error::data("the files are partitioned in different ways", "give a folder of one table"));
    }
    for at in 0..first.len() {
        let named = files.iter().map(|(_, own)| &own[at]).filter(|partition| partition.value.is_some());
        let holds = Vec::from_iter(named.map(|partition| partition.holds).collect::<HashSet<_>>());
        let holds = if let [only] = holds[..] { only } else { Holds::Words };
        files.iter_mut().for_each(|(_, own)| own[at].holds = holds);
    }
    Ok(files)
}
