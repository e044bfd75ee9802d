//! The schema file: everything that can be declared about a table, in TOML.

mod entries;

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use entries::{ColumnEntry, TargetEntry};
use sain_core::{Error, Field, Kind, Result, Role, Scale, Table, Target};
use serde::{Deserialize, Serialize};
use toml::Spanned;

use crate::format::Format;
use crate::limits::within;
use crate::source;

const MOST_BYTES: usize = 64 << 20;

/// Declarations about a table, as a person edits them. It prints as the file's text.
///
/// ```
/// use sain_io::{Reader, SchemaFile};
///
/// let schema: SchemaFile = r#"
///     [target]
///     column = "relapse"
///
///     [columns]
///     age = { weight = 2, range = [0, 120] }
///     stage = { kind = "ordinal", order = ["I", "II", "IV"] }
/// "#.parse()?;
/// let table = Reader::from_schema_file(schema).read_bytes("age,stage,relapse\n63,IV,yes\n41,I,no\n")?;
/// assert_eq!(table.column("stage")?.numbers().as_deref(), Some(&[2.0, 0.0][..]));
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SchemaFile {
    pub(crate) format: Format,
    pub(crate) target: Option<Target>,
    pub(crate) columns: Vec<(String, Declaration)>,
}

/// What is declared about one column, or about the columns that share a prefix.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Declaration {
    pub kind: Option<Kind>,
    pub role: Option<Role>,
    pub weight: Option<f64>,
    pub scale: Option<Scale>,
    pub lattice: bool,
    pub is_prefix: bool,
    pub size: Option<(usize, usize)>,
    pub missing: Vec<String>,
    pub unit: Option<String>,
    /// Set by a format for a column that identifies records. Any later declaration lifts it.
    pub is_identifier: bool,
    /// Set for a column of many variables' values, where words may stand among numbers.
    pub is_mixed: bool,
}

impl Declaration {
    pub(crate) fn of(field: &Field) -> Self {
        let span = field.span.as_ref();
        Self {
            kind: Some(field.kind.clone()),
            role: Some(field.role),
            weight: Some(field.weight),
            scale: field.scale,
            lattice: field.lattice,
            is_prefix: span.is_some(),
            is_identifier: false,
            is_mixed: false,
            missing: field.missing.clone(),
            unit: field.unit.clone(),
            size: span.and_then(|span| Some((span.width?, span.columns.len().checked_div(span.width?)?))),
        }
    }

    pub(crate) fn is_only_gaps(&self) -> bool {
        !self.missing.is_empty() && *self == Self { missing: self.missing.clone(), ..Self::default() }
    }

    pub(crate) fn update(&mut self, later: &Self) {
        self.kind = later.kind.clone().or(self.kind.take());
        self.role = later.role.or(self.role);
        self.weight = later.weight.or(self.weight);
        self.scale = later.scale.or(self.scale);
        self.unit = later.unit.clone().or(self.unit.take());
        self.lattice |= later.lattice;
        (self.is_identifier, self.is_mixed) = (later.is_identifier, later.is_mixed);
    }

    /// The field, numeric until its cells show otherwise.
    pub(crate) fn field(&self, name: &str) -> Field {
        let field = Field::new(name, self.kind.clone().unwrap_or(Kind::Numeric));
        let mut field = field.role(self.role.unwrap_or_default()).weight(self.weight.unwrap_or(1.0));
        field.unit = self.unit.clone().filter(|_| field.kind == Kind::Numeric);
        (field.scale, field.lattice) = (self.scale, self.lattice);
        field
    }
}

impl SchemaFile {
    /// Reads a schema file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        source::with_file(path.as_ref(), |stream| {
            let mut text = String::new();
            let decoded = encoding_rs_io::DecodeReaderBytes::new(stream);
            decoded.take(MOST_BYTES as u64 + 1).read_to_string(&mut text).map_err(source::unreadable)?;
            Self::parse(&text, path.as_ref().parent())
        })
    }

    /// The schema that reads `table` back from the file that [`write_csv`](crate::write_csv) gives.
    pub fn of(table: &Table) -> Self {
        let mut schema = Self::default().completed(table);
        schema.columns.iter_mut().for_each(|(_, column)| (column.is_prefix, column.size) = (false, None));
        schema
    }

    /// Where a table's own schema file lies: `joined.schema.toml` for `joined.csv` or `joined.csv.gz`.
    pub fn path_beside(table: impl AsRef<Path>) -> PathBuf {
        let table = table.as_ref();
        let is_packed = table.extension().is_some_and(|extension| extension == "gz");
        if is_packed { table.with_extension("") } else { table.to_owned() }.with_extension("schema.toml")
    }

    /// Whether a file that starts with these bytes is a schema file.
    pub fn is_start_of_one(bytes: &[u8]) -> bool {
        let text = String::from_utf8_lossy(bytes);
        let mut lines = text.lines().map(|line| line.trim_start_matches('\u{feff}').trim());
        let first = lines.find(|line| !line.is_empty() && !line.starts_with('#')).unwrap_or("[columns]");
        ["[format]", "[target]", "[columns]", "[columns."].iter().any(|section| first.starts_with(section))
    }

    /// The declared outcome.
    pub fn target(&self) -> Option<&Target> {
        self.target.as_ref()
    }

    /// These declarations, with the fields of the table that they gave.
    pub(crate) fn completed(&self, table: &Table) -> Self {
        let describe = |field: &Field| {
            let mut declaration = Declaration::of(field);
            declaration.missing.retain(|spelling| !self.format.missing.contains(spelling));
            if field.role == Role::Ignored {
                // An identifier's kind is left open, in case the user brings it back.
                (declaration.kind, declaration.unit) = (None, None);
            }
            declaration
        };
        let mut columns: Vec<_> =
            table.columns().iter().map(|c| (c.name().to_owned(), describe(c.field()))).collect();
        let mut listed: HashSet<String> = columns.iter().map(|(name, _)| name.to_lowercase()).collect();
        let ignored = self.columns.iter().filter(|(_, column)| column.role == Some(Role::Ignored));
        columns.extend(ignored.filter(|(name, _)| listed.insert(name.to_lowercase())).cloned());
        Self { format: self.format.clone(), target: self.target.clone(), columns }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    #[serde(default)]
    format: Format,
    target: Option<Spanned<TargetEntry>>,
    #[serde(default)]
    columns: BTreeMap<String, Spanned<ColumnEntry>>,
}

impl FromStr for SchemaFile {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text, None)
    }
}

impl SchemaFile {
    /// Without a `folder`, no other file is opened.
    fn parse(text: &str, folder: Option<&Path>) -> Result<Self> {
        within(text.len(), MOST_BYTES, "bytes in a schema file")?;
        let at = |error: Error, start: usize| {
            error.in_line(text.bytes().take(start).filter(|&byte| byte == b'\n').count() as u64 + 1)
        };
        let document: Document = toml::from_str(text).map_err(|error| {
            at(
                Error::data(error.message(), "mend the schema file"),
                error.span().map_or(0, |span| span.start),
            )
        })?;
        let target = document.target.map(|entry| {
            let start = entry.span().start;
            entry.into_inner().target().map_err(|error| at(error, start))
        });
        let mut entries: Vec<_> = document.columns.into_iter().collect();
        entries.sort_by_key(|(_, entry)| entry.span().start);
        let column = |(name, entry): (String, Spanned<ColumnEntry>)| {
            let start = entry.span().start;
            let declaration = entry.into_inner().declaration(&name, folder);
            Ok((name.clone(), declaration.map_err(|error| at(error.in_column(&name), start))?))
        };
        let columns = entries.into_iter().map(column).collect::<Result<_>>()?;
        Ok(Self { format: document.format, target: target.transpose()?, columns })
    }
}

impl fmt::Display for SchemaFile {
    /// One line a column, which is easier to edit than the section each that the serialiser gives.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.format != Format::default() {
            writeln!(f, "[format]\n{}", toml::to_string(&self.format).map_err(|_| fmt::Error)?)?;
        }
        if let Some(target) = &self.target {
            writeln!(f, "[target]\n{}", toml::to_string(&TargetEntry::of(target)).map_err(|_| fmt::Error)?)?;
        }
        writeln!(f, "[columns]")?;
        for (name, declaration) in &self.columns {
            let mut entry = String::new();
            ColumnEntry::of(declaration)
                .serialize(toml::ser::ValueSerializer::new(&mut entry))
                .map_err(|_| fmt::Error)?;
            let assignment = toml::to_string(&BTreeMap::from([(name, 0)])).map_err(|_| fmt::Error)?;
            writeln!(f, "{}{entry}", assignment.strip_suffix("0\n").ok_or(fmt::Error)?)?;
        }
        Ok(())
    }
}
