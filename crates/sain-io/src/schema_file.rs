//! The schema file: everything that can be declared about a table, in TOML.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::io::Read;
use std::path::Path;
use std::str::FromStr;

use sain_core::{Error, Field, Kind, Result, Role, Scale, Table, Target, Task};
use serde::{Deserialize, Serialize};
use toml::{Spanned, Value};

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
    /// Set by a format for a column that identifies records. Any later declaration lifts it.
    pub is_identifier: bool,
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
            size: span.and_then(|span| Some((span.width?, span.columns.len().checked_div(span.width?)?))),
        }
    }

    pub(crate) fn update(&mut self, later: &Self) {
        self.kind = later.kind.clone().or(self.kind.take());
        self.role = later.role.or(self.role);
        self.weight = later.weight.or(self.weight);
        self.scale = later.scale.or(self.scale);
        self.lattice |= later.lattice;
        self.is_identifier = later.is_identifier;
    }

    /// The field, numeric until its cells show otherwise.
    pub(crate) fn field(&self, name: &str) -> Field {
        let mut field = Field::new(name, self.kind.clone().unwrap_or(Kind::Numeric));
        (field.role, field.weight) = (self.role.unwrap_or_default(), self.weight.unwrap_or(1.0));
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
            text.parse()
        })
    }

    /// The schema that reads `table` back from the file that [`write_csv`](crate::write_csv) gives.
    pub fn of(table: &Table) -> Self {
        let mut schema = Self::default().completed(table);
        schema.columns.iter_mut().for_each(|(_, column)| (column.is_prefix, column.size) = (false, None));
        schema
    }

    /// The declared outcome.
    pub fn target(&self) -> Option<&Target> {
        self.target.as_ref()
    }

    /// These declarations, with the fields of the table that they gave.
    pub(crate) fn completed(&self, table: &Table) -> Self {
        let describe = |field: &Field| match field.role {
            // An identifier's kind is left open, in case the user brings it back.
            Role::Ignored => Declaration { kind: None, ..Declaration::of(field) },
            _ => Declaration::of(field),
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

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct TargetEntry {
    column: Option<String>,
    task: Option<Task>,
    time: Option<String>,
    event: Option<String>,
}

impl TargetEntry {
    fn of(target: &Target) -> Self {
        let single = |name: &String, task| Self { column: Some(name.clone()), task, ..Self::default() };
        match target {
            Target::Inferred(name) => single(name, None),
            Target::Classes(name) => single(name, Some(Task::Classification)),
            Target::Numbers(name) => single(name, Some(Task::Regression)),
            Target::Survival { time, event } => {
                Self { time: Some(time.clone()), event: event.clone(), ..Self::default() }
            }
        }
    }

    fn target(self) -> Result<Target> {
        match (self.column, self.task, self.time, self.event) {
            (Some(name), None, None, None) => Ok(Target::Inferred(name)),
            (Some(name), Some(Task::Classification), None, None) => Ok(Target::Classes(name)),
            (Some(name), Some(Task::Regression), None, None) => Ok(Target::Numbers(name)),
            (None, None | Some(Task::Survival), Some(time), event) => Ok(Target::Survival { time, event }),
            _ => {
                Err(Error::data("the target is not clear", "give either column and task, or time and event"))
            }
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct ColumnEntry {
    kind: Option<String>,
    role: Option<Role>,
    prefix: Option<bool>,
    size: Option<(usize, usize)>,
    view: Option<Value>,
    order: Option<Vec<Value>>,
    labels: Option<Vec<Value>>,
    distances: Option<Vec<Vec<f64>>>,
    weight: Option<f64>,
    scale: Option<Scale>,
    range: Option<(f64, f64)>,
    lattice: Option<bool>,
}

impl ColumnEntry {
    fn of(declaration: &Declaration) -> Self {
        fn view<V: Serialize + Default + PartialEq>(view: &V) -> Option<Value> {
            Value::try_from(view).ok().filter(|_| *view != V::default())
        }
        let labels = |labels: &[String]| Some(labels.iter().cloned().map(Value::String).collect());
        let mut entry = Self {
            kind: declaration.kind.as_ref().map(Kind::to_string),
            role: declaration.role.filter(|&role| role != Role::Criterion),
            prefix: declaration.is_prefix.then_some(true),
            size: declaration.size,
            weight: declaration.weight.filter(|&weight| weight != 1.0),
            lattice: declaration.lattice.then_some(true),
            ..Self::default()
        };
        match declaration.scale {
            Some(Scale::Declared { low, high }) => entry.range = Some((low, high)),
            scale => entry.scale = scale,
        }
        match &declaration.kind {
            Some(Kind::Ordinal(order)) => entry.order = labels(order),
            Some(Kind::Expert { labels: names, distances }) => {
                (entry.labels, entry.distances) = (labels(names), Some(distances.clone()));
            }
            Some(Kind::Signal(chosen)) => entry.view = view(chosen),
            Some(Kind::Image(chosen)) => entry.view = view(chosen),
            Some(Kind::Text(chosen)) => entry.view = view(chosen),
            _ => {}
        }
        entry
    }

    /// Takes the keys that belong to the kind, so that any left over can be refused.
    fn take_kind(&mut self) -> Result<Option<Kind>> {
        fn view<V: for<'de> Deserialize<'de> + Default>(view: Option<Value>) -> Result<V> {
            let fault = |error: toml::de::Error| Error::data(error.message(), "choose a view of this kind");
            view.map_or_else(|| Ok(V::default()), |view| view.try_into().map_err(fault))
        }
        let needs = |key: &str| Error::data(format!("the kind needs `{key}`"), "add it");
        let label = |label: Value| label.as_str().map_or_else(|| label.to_string(), str::to_owned);
        let labels = |labels: Option<Vec<Value>>, key| {
            Ok::<_, Error>(labels.ok_or_else(|| needs(key))?.into_iter().map(label).collect())
        };
        let implied = self.order.as_ref().map(|_| "ordinal");
        let Some(name) = self.kind.as_deref().or(implied) else { return Ok(None) };
        Ok(Some(match name {
            "numeric" => Kind::Numeric,
            "date" => Kind::Date,
            "boolean" => Kind::Boolean,
            "asymmetric-binary" => Kind::AsymmetricBinary,
            "nominal" | "categorical" => Kind::Nominal,
            "ordinal" => Kind::Ordinal(labels(self.order.take(), "order")?),
            "expert" => Kind::Expert {
                labels: labels(self.labels.take(), "labels")?,
                distances: self.distances.take().ok_or_else(|| needs("distances"))?,
            },
            "signal" => Kind::Signal(view(self.view.take())?),
            "image" => Kind::Image(view(self.view.take())?),
            "text" => Kind::Text(view(self.view.take())?),
            "set" => Kind::Set,
            "distribution" => Kind::Distribution,
            "embedding" => Kind::Embedding,
            "bits" => Kind::Bits,
            "colour" | "color" => Kind::Colour,
            _ => {
                let remedy = "choose numeric, date, boolean, asymmetric-binary, nominal, ordinal, expert, signal, \
                    image, text, set, distribution, embedding, bits or colour";
                return Err(Error::data(format!("there is no kind {name:?}"), remedy));
            }
        }))
    }

    fn declaration(mut self, name: &str) -> Result<Declaration> {
        let kind = self.take_kind()?;
        let is_prefix = self.prefix == Some(true);
        let is_image = matches!(kind, Some(Kind::Image(_)));
        let is_gatherable =
            kind.as_ref().is_some_and(|kind| !kind.is_scalar() && !matches!(kind, Kind::Text(_) | Kind::Set));
        let is_ordered =
            kind.as_ref().is_none_or(|kind| kind.holds_numbers() || matches!(kind, Kind::Ordinal(_)));
        let faults = [
            (self.view.is_some(), "`view` is for a signal, image or text"),
            (self.order.is_some(), "`order` is for an ordinal column"),
            (
                self.labels.is_some() || self.distances.is_some(),
                "`labels` and `distances` are for an expert column",
            ),
            (self.scale.is_some() && self.range.is_some(), "`scale` and `range` exclude each other"),
            (!is_ordered && (self.scale.is_some() || self.range.is_some()), "a scale is for ordered values"),
            (
                is_prefix && !is_gatherable,
                "`prefix` is for a signal, image, embedding, distribution, bits or colour",
            ),
            (
                self.size.is_some() != (is_prefix && is_image),
                "an image from a prefix needs `size`, and nothing else takes it",
            ),
        ];
        if let Some((_, problem)) = faults.into_iter().find(|(is_faulty, _)| *is_faulty) {
            return Err(Error::data(problem, "mend the entry"));
        }
        let declaration = Declaration {
            kind,
            role: self.role,
            weight: self.weight,
            scale: self.range.map(|(low, high)| Scale::Declared { low, high }).or(self.scale),
            lattice: self.lattice == Some(true),
            is_prefix,
            size: self.size,
            is_identifier: false,
        };
        declaration.field(name).check().map(|()| declaration)
    }
}

impl FromStr for SchemaFile {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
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
            let declaration = entry.into_inner().declaration(&name);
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
