use std::io::Read;
use std::path::{Path, PathBuf};

use sain_core::{Field, Kind, Result, Role, Schema, Table, Target};

use crate::format::Format;
use crate::schema_file::Declaration;
use crate::source::{self, Stream};
use crate::text::{self, Lines};
use crate::{DateOrder, Decimal, Limits, SchemaFile};

/// Reads tables. What is not declared is inferred, and of two declarations the later holds.
///
/// ```
/// use sain_core::{Kind, Target};
/// use sain_io::Reader;
///
/// let table = Reader::new()
///     .categorical(["cp"])
///     .series("t")
///     .target(&Target::classes("type"))
///     .read_bytes("cp,t0,t1,t2,type\n1,0.1,0.4,0.2,a\n4,0.3,0.1,,b\n")?;
/// assert!(matches!(table.column("t")?.kind(), Kind::Signal(_)));
/// assert_eq!(table.criteria().columns().len(), 2);
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Reader {
    pub(crate) declared: SchemaFile,
    pub(crate) expected: Option<(Schema, Purpose)>,
    pub(crate) limits: Limits,
    pub(crate) folder: Option<PathBuf>,
    /// Whether the first column names the rows, and so may itself lack a name.
    pub(crate) has_row_names: bool,
    /// Whether the file is all numbers, so that only a row of words is a header.
    pub(crate) is_grid: bool,
    /// Whether the declarations serve several tables, so that this one may lack some of their columns.
    /// Its ignored columns then stay in the table, empty.
    pub(crate) shares_declarations: bool,
    /// Whether undeclared columns are left unread, and the others are taken as they are.
    pub(crate) reads_only_declared: bool,
    /// Whether an absent criterion is a variable that was never seen at a visit.
    pub(crate) fills_unseen: bool,
    /// Whether a schema file was given or looked for, so that none beside the table is read.
    pub(crate) has_schema_file: bool,
    /// Expected columns whose kind this table decides.
    pub(crate) inferred: Vec<String>,
    /// How many of the declared columns came from a schema file.
    pub(crate) from_file: usize,
    /// The schema file that was found beside the table.
    pub(crate) found_schema: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Purpose {
    Queries,
    Records,
    Outside,
}

/// Takes the parts of a table.
pub(crate) type Each<'a> = &'a mut dyn FnMut(Table) -> Result<()>;

/// The table of a reading that gives one part.
pub(crate) fn whole(read: impl FnOnce(Each) -> Result<()>) -> Result<Table> {
    let mut whole = Table::default();
    read(&mut |table| {
        whole = table;
        Ok(())
    })?;
    Ok(whole)
}

impl Reader {
    /// A reader that infers everything.
    pub fn new() -> Self {
        Self::default()
    }

    /// Starts from all that a schema file declares. Later settings override it.
    pub fn from_schema_file(declared: SchemaFile) -> Self {
        Self { from_file: declared.columns.len(), declared, has_schema_file: true, ..Self::default() }
    }

    /// This reader over the [schema file beside](SchemaFile::path_beside) a table, if there is one and the
    /// reader has none yet. [`Self::read`] does this by itself. Call it to learn that file's outcome, or
    /// to read other tables in the same way.
    pub fn beside(mut self, table: impl AsRef<Path>) -> Result<Self> {
        let table = table.as_ref();
        let paths = [SchemaFile::path_beside(table), table.with_extension("schema.toml")];
        let found =
            paths.into_iter().find(|path| !self.has_schema_file && table != Path::new("-") && path.is_file());
        let Some(path) = found else { return Ok(self) };
        let own = std::mem::replace(&mut self.declared, SchemaFile::read(&path)?);
        self.declared.format = own.format.over(self.declared.format);
        self.from_file = self.declared.columns.len();
        self.declared.columns.extend(own.columns);
        (self.has_schema_file, self.found_schema) = (true, Some(path));
        Ok(own.target.iter().fold(self, Self::target))
    }

    /// Says whether the first row names the columns. Without a header they are `c1`, `c2` and so on.
    pub fn header(mut self, has_header: bool) -> Self {
        self.declared.format.header = Some(has_header);
        self
    }

    /// Names every column of the file, in order.
    pub fn names<S: Into<String>>(mut self, names: impl IntoIterator<Item = S>) -> Self {
        self.declared.format.names = names.into_iter().map(Into::into).collect();
        self
    }

    /// Skips exactly this many lines above the table.
    pub fn skip_rows(mut self, count: usize) -> Self {
        self.declared.format.skip_rows = Some(count);
        self
    }

    /// Sets the delimiter. A space stands for any run of spaces.
    pub fn delimiter(mut self, delimiter: char) -> Self {
        self.declared.format.delimiter = Some(delimiter);
        self
    }

    /// Names the text's encoding, such as `windows-1250`.
    pub fn encoding(mut self, name: impl Into<String>) -> Self {
        self.declared.format.encoding = Some(name.into());
        self
    }

    /// Sets the decimal mark.
    pub fn decimal(mut self, mark: Decimal) -> Self {
        self.declared.format.decimal = Some(mark);
        self
    }

    /// Says whether the day or the month comes first in a date such as `01/02/2024`.
    pub fn dates(mut self, order: DateOrder) -> Self {
        self.declared.format.dates = Some(order);
        self
    }

    /// Adds spellings of a missing cell, such as `-` or `-999`.
    pub fn missing<S: Into<String>>(mut self, spellings: impl IntoIterator<Item = S>) -> Self {
        self.declared.format.missing.extend(spellings.into_iter().map(Into::into));
        self
    }

    /// Adds spellings of a missing cell in one column.
    pub fn missing_in<S: Into<String>>(
        self,
        name: impl Into<String>,
        spellings: impl IntoIterator<Item = S>,
    ) -> Self {
        let missing = spellings.into_iter().map(Into::into).collect();
        self.with(name, Declaration { missing, ..Declaration::default() })
    }

    /// Names the sheet of a workbook.
    pub fn sheet(mut self, name: impl Into<String>) -> Self {
        self.declared.format.sheet = Some(name.into());
        self
    }

    /// Sets how much input is accepted.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Sets the folder that paths in cells start from. The default is the table's own;
    /// a table that is read from bytes has none, and so opens no file.
    pub fn folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()), ..self }
    }

    /// Makes columns nominal, with their labels as written.
    pub fn categorical<S: Into<String>>(self, names: impl IntoIterator<Item = S>) -> Self {
        names.into_iter().fold(self, |reader, name| reader.kind(name, Kind::Nominal))
    }

    /// Makes a column free text.
    pub fn text(self, name: impl Into<String>) -> Self {
        self.kind(name, Kind::Text(Default::default()))
    }

    /// Declares a column's kind. The cells of a signal or image column are paths or lists of numbers.
    pub fn kind(self, name: impl Into<String>, kind: Kind) -> Self {
        self.with(name, Declaration { kind: Some(kind), ..Declaration::default() })
    }

    /// Declares a column's kind, role, weight and scale.
    pub fn declare(self, field: &Field) -> Self {
        self.with(&field.name, Declaration::of(field))
    }

    /// Leaves columns out of the table. Their cells are never parsed.
    pub fn ignore<S: Into<String>>(self, names: impl IntoIterator<Item = S>) -> Self {
        names.into_iter().fold(self, |reader, name| reader.role(name, Role::Ignored))
    }

    /// Makes a column the user's own record key.
    pub fn key(self, name: impl Into<String>) -> Self {
        self.role(name, Role::Key)
    }

    /// Makes a column the group, whose rows stay in one fold.
    pub fn group(self, name: impl Into<String>) -> Self {
        self.role(name, Role::Group)
    }

    /// Declares what a column is used for.
    pub fn role(self, name: impl Into<String>, role: Role) -> Self {
        self.with(name, Declaration { role: Some(role), ..Declaration::default() })
    }

    /// Declares the outcome. Its columns are no criteria, whatever else is declared, and classes keep their spelling.
    pub fn target(mut self, target: &Target) -> Self {
        // An outcome that this one replaces must not turn into a criterion.
        let earlier = self.declared.target.replace(target.clone());
        earlier.iter().flat_map(Target::columns).fold(self, |reader, name| reader.role(name, Role::Outcome))
    }

    /// Gathers the undeclared columns whose names start with `prefix` into one signal of that name.
    /// Empty cells at the end of a row make its signal shorter.
    pub fn series(self, prefix: impl Into<String>) -> Self {
        self.gather(prefix, Kind::Signal(Default::default()))
    }

    /// Gathers the undeclared columns whose names start with `prefix` into one grey image, row by row.
    pub fn image(self, prefix: impl Into<String>, width: usize, height: usize) -> Self {
        let (kind, size) = (Some(Kind::Image(Default::default())), Some((width, height)));
        self.with(prefix, Declaration { kind, size, is_prefix: true, ..Declaration::default() })
    }

    /// Gathers the undeclared columns whose names start with `prefix` into one signal, embedding,
    /// distribution, bit string or colour.
    pub fn gather(self, prefix: impl Into<String>, kind: Kind) -> Self {
        self.with(prefix, Declaration { kind: Some(kind), is_prefix: true, ..Declaration::default() })
    }

    /// Reads queries for a repository or model: the criteria of `schema` with its kinds, and its key
    /// if the file has it. Other columns are never parsed, and declarations of columns do not apply.
    /// A row of empty cells is a query.
    pub fn queries(self, schema: &Schema) -> Self {
        Self { expected: Some((schema.clone(), Purpose::Queries)), ..self }
    }

    /// Reads records to add to a repository: like [`Self::queries`], but every column of `schema` is
    /// required, and blank rows are skipped.
    pub fn records(self, schema: &Schema) -> Self {
        Self { expected: Some((schema.clone(), Purpose::Records)), ..self }
    }

    /// Reads an outside cohort to score a model on. The criteria and the outcome of `schema` are required.
    /// Its key and group, a patient's identifier, and columns with a declared role are read if they are there.
    pub fn outside(self, schema: &Schema) -> Self {
        Self { expected: Some((schema.clone(), Purpose::Outside)), ..self }
    }

    /// Lets the table decide the kinds of these expected columns, as for those that a repository holds no value of.
    pub fn inferring<S: Into<String>>(self, names: impl IntoIterator<Item = S>) -> Self {
        Self { inferred: names.into_iter().map(Into::into).collect(), ..self }
    }

    /// The outcome that [`Self::target`] or the schema file declared.
    pub fn declared_target(&self) -> Option<&Target> {
        self.declared.target()
    }

    /// The columns that this reader's own settings, and not its schema file, leave with this role.
    pub fn declared_as(&self, role: Role) -> Vec<&str> {
        let mut names: Vec<&str> = Vec::new();
        for (name, declaration) in
            self.declared.columns[self.from_file..].iter().filter(|(_, it)| it.role.is_some())
        {
            names.retain(|earlier| !earlier.eq_ignore_ascii_case(name));
            names.extend((declaration.role == Some(role)).then_some(name.as_str()));
        }
        names
    }

    /// A schema file that reads `table`'s source as this reader did, with every inferred kind spelled out.
    pub fn describe(&self, table: &Table) -> SchemaFile {
        self.declared.completed(table)
    }

    /// Reads a file, or standard input for `-`. Its content tells its format, and a schema file
    /// [beside](Self::beside) it is used.
    ///
    /// A folder is read as the Parquet files in it.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Table> {
        whole(|each| self.read_in_parts(path, usize::MAX, each))
    }

    /// Like [`Self::read`], but gives a Parquet file or folder to `each` in parts of about `rows` rows, and
    /// holds only one of them in memory. Any other format comes as one part.
    ///
    /// Ids run on from part to part. The first part settles the kinds and roles, and carries the notes.
    pub fn read_in_parts(
        &self,
        path: impl AsRef<Path>,
        #[cfg_attr(not(feature = "parquet"), allow(unused_variables))] rows: usize,
        mut each: impl FnMut(Table) -> Result<()>,
    ) -> Result<()> {
        let path = path.as_ref();
        let folder = self.folder.as_deref().or(path.parent()).unwrap_or(Path::new(""));
        let mut reader = self.clone().folder(folder).beside(path)?;
        let own_schema =
            Some(SchemaFile::path_beside(path)).filter(|own| self.expected.is_some() && own.is_file());
        reader.fills_unseen = own_schema
            .map(SchemaFile::read)
            .transpose()?
            .is_some_and(|own| own.format.from_visits == Some(true));
        let found = reader.found_schema.as_ref().filter(|_| reader.expected.is_none());
        let mut note = found.map(|path| format!("using the schema {}", path.display()));
        let mut each = |table: Table| each(note.take().into_iter().fold(table, Table::with_note));
        #[cfg(feature = "parquet")]
        if crate::parquet::is_at(path) {
            return crate::parquet::read_path(&reader, path, rows, &mut each)
                .map_err(|error| error.in_file(path));
        }
        each(source::with_file(path, |stream| reader.read_stream(stream))?)
    }

    /// Reads a stream of any supported format.
    pub fn read_from(&self, stream: impl Read) -> Result<Table> {
        self.read_stream(Box::new(stream))
    }

    /// Reads a file's content from memory.
    pub fn read_bytes(&self, bytes: impl AsRef<[u8]>) -> Result<Table> {
        self.read_from(bytes.as_ref())
    }

    fn read_stream(&self, stream: Stream) -> Result<Table> {
        let (start, stream) = source::peek(source::unpacked(stream, &self.limits)?)?;
        source::refuse_foreign(&start)?;
        match &start[..] {
            #[cfg(feature = "xlsx")]
            [b'P', b'K', 3, 4, ..] => crate::xlsx::read(self, source::whole(stream, &self.limits)?),
            #[cfg(not(feature = "xlsx"))]
            [b'P', b'K', 3, 4, ..] => Err(source::needs_feature("xlsx")),
            #[cfg(feature = "parquet")]
            [b'P', b'A', b'R', b'1', 0x15, ..] => {
                crate::parquet::read_bytes(self, source::whole(stream, &self.limits)?)
            }
            #[cfg(not(feature = "parquet"))]
            [b'P', b'A', b'R', b'1', 0x15, ..] => Err(source::needs_feature("parquet")),
            _ => self.read_text(stream, start.trim_ascii_start()),
        }
    }

    fn read_text(&self, stream: Stream, start: &[u8]) -> Result<Table> {
        let start = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(start);
        if ["<?xml", "<!--", "<ClinVar", "<VariationArchive"]
            .iter()
            .any(|tag| start.starts_with(tag.as_bytes()))
        {
            #[cfg(feature = "clinvar")]
            return crate::clinvar::read_xml(self, stream);
            #[cfg(not(feature = "clinvar"))]
            return Err(source::needs_feature("clinvar"));
        }
        let mut lines = Lines::new(stream, self)?;
        lines.extend()?;
        let start = lines.window().trim_start();
        let inner = start.strip_prefix('[').unwrap_or(start).trim_start();
        if inner.strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with(['"', '}']))
            || start == "["
        {
            #[cfg(feature = "jsonl")]
            return crate::json::read(self, lines);
            #[cfg(not(feature = "jsonl"))]
            return Err(source::needs_feature("jsonl"));
        }
        #[cfg(feature = "clinvar")]
        if crate::clinvar::is_export(start) {
            return crate::clinvar::read_export(self, lines);
        }
        #[cfg(feature = "clinvar")]
        if crate::clinvar::is_summary(start) {
            return crate::clinvar::read_summary(self, lines);
        }
        text::read(self, lines)
    }

    /// This reader, with a format's own declarations beneath the user's.
    #[cfg(any(feature = "arrow", feature = "clinvar"))]
    pub(crate) fn assuming(&self, assumed: impl IntoIterator<Item = (String, Declaration)>) -> Self {
        let mut reader = self.clone();
        reader.declared.columns.splice(..0, assumed);
        reader
    }

    fn with(mut self, name: impl Into<String>, declaration: Declaration) -> Self {
        self.declared.columns.push((name.into(), declaration));
        self
    }

    pub(crate) fn format(&self) -> &Format {
        &self.declared.format
    }

    pub(crate) fn reads_queries(&self) -> bool {
        matches!(self.expected, Some((_, Purpose::Queries)))
    }
}
