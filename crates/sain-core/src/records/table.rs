use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};

use super::value::is_exact;
use crate::{Cohort, Column, Error, Field, Kind, Record, RecordId, Result, Role, Schema, Target, Value};

/// Equally long, typed columns, with an id for each row. Clones share their cells.
///
/// ```
/// use sain_core::{Table, record};
/// let table = Table::from_records(&[record! { "age" => 63, "cp" => 1 }, record! { "age" => 41, "cp" => 4 }])?
///     .categorical(["cp"])?;
/// assert_eq!(table.column("cp")?.get(1).as_text(), Some("4"));
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(try_from = "Unchecked")]
pub struct Table {
    pub(super) columns: Vec<Column>,
    ids: Arc<[RecordId]>,
    #[serde(skip)]
    pub(super) notes: Vec<String>,
    #[serde(skip)]
    dropped_criteria: Arc<[String]>,
    /// Whether [`Self::identified`] has nothing left to do.
    #[serde(skip)]
    pub(super) is_identified: bool,
}

impl PartialEq for Table {
    fn eq(&self, other: &Self) -> bool {
        (&self.columns, &self.ids, &self.notes) == (&other.columns, &other.ids, &other.notes)
    }
}

/// A deserialised table, before it is checked as any other is.
#[derive(Deserialize)]
struct Unchecked {
    columns: Vec<Column>,
    ids: Vec<RecordId>,
}

impl TryFrom<Unchecked> for Table {
    type Error = Error;

    fn try_from(Unchecked { columns, ids }: Unchecked) -> Result<Self> {
        let columns = columns.iter().map(|column| column.with_field(column.field().clone()));
        Self::of_ids(ids).with_columns(columns.collect::<Result<Vec<_>>>()?)
    }
}

impl Table {
    /// A table of these columns, whose rows get ids from 0.
    pub fn new(columns: impl IntoIterator<Item = Column>) -> Result<Self> {
        let columns: Vec<Column> = columns.into_iter().collect();
        let rows = columns.first().map_or(0, Column::len);
        Self::of_ids((0..rows as u64).map(RecordId)).with_columns(columns)
    }

    /// Rows with these ids and no columns yet. Add them with [`Self::with_columns`].
    pub fn of_ids(ids: impl IntoIterator<Item = RecordId>) -> Self {
        Self { ids: ids.into_iter().collect(), ..Self::default() }
    }

    /// A numeric table from a matrix in any memory order, with a name per column. NaN is missing.
    pub fn from_array<S: Into<String>>(
        names: impl IntoIterator<Item = S>,
        matrix: ArrayView2<f64>,
    ) -> Result<Self> {
        let names: Vec<String> = names.into_iter().map(Into::into).collect();
        if names.len() != matrix.ncols() {
            return Err(Error::parameter(
                "the number of names",
                names.len(),
                format!("{}, one per column", matrix.ncols()),
            ));
        }
        Self::new(
            names
                .into_iter()
                .zip(matrix.columns())
                .map(|(name, cells)| Column::numeric(name, cells.iter().copied())),
        )
    }

    /// A table from records. Each column's kind follows its first value; a name that a record lacks is missing.
    pub fn from_records(records: &[Record]) -> Result<Self> {
        let mut positions = HashMap::new();
        let mut columns: Vec<(&str, Vec<Value>)> = Vec::new();
        for (row, record) in records.iter().enumerate() {
            for (name, value) in record.iter() {
                let position = *positions.entry(name).or_insert_with(|| {
                    columns.push((name, vec![Value::Missing; records.len()]));
                    columns.len() - 1
                });
                columns[position].1[row] = value.clone();
            }
        }
        let column = |(name, values): (&str, Vec<Value>)| {
            Column::from_values(Field::new(name, kind_of(&values)), values)
        };
        let columns: Vec<Column> = columns.into_iter().map(column).collect::<Result<_>>()?;
        Self::of_ids((0..records.len() as u64).map(RecordId)).with_columns(columns)
    }

    /// The same rows, ids and notes with other columns.
    pub fn with_columns(&self, columns: impl IntoIterator<Item = Column>) -> Result<Self> {
        let columns: Vec<Column> = columns.into_iter().collect();
        let mut names = HashSet::new();
        for column in &columns {
            if !names.insert(column.name()) {
                return Err(Error::data("the name is used twice", "rename one of the columns")
                    .in_column(column.name()));
            }
            if column.len() != self.len() {
                let problem = format!("there are {} cells for {} rows", column.len(), self.len());
                return Err(Error::data(problem, "give every column a cell per row").in_column(column.name()));
            }
            column.check()?;
        }
        Ok(self.holding(columns))
    }

    fn holding(&self, columns: Vec<Column>) -> Self {
        Self {
            columns,
            ids: Arc::clone(&self.ids),
            notes: self.notes.clone(),
            dropped_criteria: Arc::clone(&self.dropped_criteria),
            is_identified: false,
        }
    }

    /// The same rows under other ids.
    pub fn with_ids(self, ids: impl IntoIterator<Item = RecordId>) -> Result<Self> {
        let ids: Arc<[RecordId]> = ids.into_iter().collect();
        if ids.len() != self.len() {
            return Err(Error::parameter(
                "the number of ids",
                ids.len(),
                format!("{}, one per row", self.len()),
            ));
        }
        Ok(Self { ids, ..self })
    }

    /// The same rows with ids from 0, so that an id is a row number.
    pub fn renumbered(&self) -> Self {
        Self { ids: (0..self.len() as u64).map(RecordId).collect(), ..self.clone() }
    }

    /// Adds something the user should know about how the table was read or changed.
    pub fn with_note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    /// What the user should know about how the table was read or changed.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.ids.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.ids.is_empty()
    }

    /// Each row's id.
    pub fn ids(&self) -> &[RecordId] {
        &self.ids
    }

    /// Every column, whatever its role.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The columns' fields.
    pub fn schema(&self) -> Schema {
        self.columns.iter().map(|column| column.field().clone()).collect()
    }

    /// The column called `name` or, failing that, the only one that differs from it in letter case alone.
    pub fn column(&self, name: &str) -> Result<&Column> {
        Names::of(self).position(name).map(|position| &self.columns[position])
    }

    /// The first column with this role.
    pub fn column_with_role(&self, role: Role) -> Option<&Column> {
        self.columns.iter().find(|column| column.field().role == role)
    }

    /// Only the columns that `keep` accepts.
    pub fn retain(&self, mut keep: impl FnMut(&Column) -> bool) -> Self {
        let (kept, dropped): (Vec<&Column>, Vec<&Column>) =
            self.columns.iter().partition(|column| keep(column));
        let dropped = dropped.into_iter().filter(|column| column.field().role == Role::Criterion);
        let names = dropped.map(|column| column.name().to_owned());
        Self {
            dropped_criteria: self.dropped_criteria.iter().cloned().chain(names).collect(),
            is_identified: self.is_identified,
            ..self.holding(kept.into_iter().cloned().collect())
        }
    }

    /// The criteria that [`Self::retain`] has dropped, so that a setting for one is not taken for a slip of the pen.
    pub fn dropped_criteria(&self) -> &[String] {
        &self.dropped_criteria
    }

    /// Only the columns whose role is [`Role::Criterion`].
    pub fn criteria(&self) -> Self {
        self.retain(|column| column.field().role == Role::Criterion)
    }

    /// Gives the column of the same name this field, converting its cells to the kind.
    pub fn declare(self, field: Field) -> Result<Self> {
        self.redeclare([field.name.clone()], |old| field.clone().role(field.role).missing(&old.missing))
    }

    /// Makes the named columns nominal. One that was taken for an identifier becomes a criterion again.
    pub fn categorical<S: AsRef<str>>(self, names: impl IntoIterator<Item = S>) -> Result<Self> {
        self.redeclare(names, |field| {
            let role = if field.is_guessed() { Role::Criterion } else { field.role };
            Field::new(&field.name, Kind::Nominal).role(role).weight(field.weight).missing(&field.missing)
        })
    }

    /// Makes these spellings missing in one column. A model or repository does the same to its queries.
    ///
    /// ```
    /// use sain_core::{Column, Table};
    /// let table = Table::new([Column::numeric("sbp", [120.0, -999.0])])?.missing("sbp", ["-999"])?;
    /// let query = Table::new([Column::numeric("sbp", [-999.0])])?.conform(&table.schema())?;
    /// assert!(table.column("sbp")?.is_missing(1) && query.is_blank(0));
    /// # Ok::<(), sain_core::Error>(())
    /// ```
    pub fn missing<S: Into<String>>(
        self,
        name: &str,
        spellings: impl IntoIterator<Item = S>,
    ) -> Result<Self> {
        let spellings: Vec<String> = spellings.into_iter().map(Into::into).collect();
        self.redeclare([name], |field| field.clone().missing(&spellings))
    }

    /// Leaves the named columns out of every distance, model and report.
    pub fn ignore<S: AsRef<str>>(self, names: impl IntoIterator<Item = S>) -> Result<Self> {
        self.redeclare(names, |field| field.clone().role(Role::Ignored))
    }

    /// Gives the named column a role.
    pub fn with_role(self, name: &str, role: Role) -> Result<Self> {
        self.redeclare([name], |field| field.clone().role(role))
    }

    fn redeclare<S: AsRef<str>>(
        self,
        names: impl IntoIterator<Item = S>,
        change: impl Fn(&Field) -> Field,
    ) -> Result<Self> {
        let (known, mut columns) = (Names::of(&self), self.columns.clone());
        for name in names {
            let column = &mut columns[known.position(name.as_ref())?];
            *column = column.with_field(change(column.field()))?;
            column.check()?;
        }
        Ok(self.holding(columns))
    }

    /// The columns that `schema` names, in its order and converted to its kinds. Others are dropped.
    pub fn conform(&self, schema: &Schema) -> Result<Self> {
        let (own, wanted) = (self.columns.iter().map(Column::field), schema.fields().iter());
        if own.map(|field| (field, field.basis)).eq(wanted.map(|field| (field, field.basis))) {
            return Ok(self.clone());
        }
        let known = Names::of(self);
        let column = |field: &Field| self.columns[known.position(&field.name)?].with_field(field.clone());
        self.with_columns(schema.fields().iter().map(column).collect::<Result<Vec<_>>>()?)
    }

    /// The given rows, in that order, with their ids.
    ///
    /// # Panics
    /// If a row is past the end.
    pub fn select(&self, rows: &[usize]) -> Self {
        Self {
            ids: rows.iter().map(|&row| self.ids[row]).collect(),
            is_identified: self.is_identified,
            ..self.holding(self.columns.iter().map(|column| column.select(rows)).collect())
        }
    }

    /// These rows, then `other`'s conformed to this schema. Its rows keep their ids unless one of
    /// them is in use here; then they are numbered on from the highest.
    pub fn concat(&self, other: &Self) -> Result<Self> {
        let other = other.conform(&self.schema())?;
        let columns = self.columns.iter().zip(&other.columns).map(|(a, b)| a.concat(b));
        let mut ids = [self.ids(), other.ids()].concat();
        let used: HashSet<&RecordId> = self.ids.iter().collect();
        if other.ids.iter().any(|id| used.contains(id)) {
            // Real and made-up records are numbered apart.
            let mut next = [RecordId(0), RecordId::synthetic(0)];
            for id in self.ids() {
                let next = &mut next[usize::from(id.is_synthetic())];
                next.0 = next.0.max(id.0.saturating_add(1));
            }
            for id in &mut ids[self.len()..] {
                let next = &mut next[usize::from(id.is_synthetic())];
                (*id, next.0) = (*next, next.0.saturating_add(1));
            }
        }
        Ok(Self { ids: ids.into(), ..self.holding(columns.collect::<Result<_>>()?) })
    }

    /// One row's values.
    pub fn record(&self, row: usize) -> Record {
        self.columns.iter().map(|column| (column.name(), column.get(row))).collect()
    }

    /// Whether every criterion of one row is missing.
    pub fn is_blank(&self, row: usize) -> bool {
        self.columns.iter().all(|column| column.field().role != Role::Criterion || column.is_missing(row))
    }

    /// A cohort whose outcome is the column `target`. Words, two values, or at most 10 whole
    /// numbers mean classes; anything else is a number to predict.
    pub fn labelled(&self, target: &str) -> Result<Cohort> {
        self.cohort(&Target::inferred(target))
    }

    /// A cohort with the outcome that `target` describes. Rows with no outcome are left out.
    pub fn cohort(&self, target: &Target) -> Result<Cohort> {
        Cohort::from_table(self, target)
    }
}

fn kind_of(values: &[Value]) -> Kind {
    let is_long_integer = |text: &str| {
        text.bytes().skip(1).all(|byte| byte.is_ascii_digit()) && text.parse().is_ok_and(|x| !is_exact(x))
    };
    match values.iter().find(|value| !value.is_missing()) {
        Some(Value::Number(_)) if values.iter().filter_map(Value::as_text).any(is_long_integer) => {
            Kind::Nominal
        }
        None | Some(Value::Missing | Value::Number(_)) => Kind::Numeric,
        Some(Value::Text(_)) => Kind::Nominal,
        Some(Value::Signal(_)) => Kind::Signal(Default::default()),
        Some(Value::Image(_)) => Kind::Image(Default::default()),
        Some(Value::Set(_)) => Kind::Set,
        Some(Value::Vector(_)) => Kind::Embedding,
        Some(Value::Bits(_)) => Kind::Bits,
    }
}

/// Finds columns by name in constant time, as a table may have tens of thousands.
struct Names<'a> {
    columns: &'a [Column],
    exact: HashMap<&'a str, usize>,
    /// `None` marks a spelling that several columns share.
    folded: std::cell::OnceCell<HashMap<String, Option<usize>>>,
}

impl<'a> Names<'a> {
    const NAMES_SHOWN: usize = 20;

    fn of(table: &'a Table) -> Self {
        let exact = table.columns.iter().map(Column::name).zip(0..).collect();
        Self { columns: &table.columns, exact, folded: Default::default() }
    }

    fn position(&self, name: &str) -> Result<usize> {
        let fold_all = || {
            let mut folded = HashMap::new();
            for (position, column) in self.columns.iter().enumerate() {
                folded
                    .entry(column.name().to_lowercase())
                    .and_modify(|at| *at = None)
                    .or_insert(Some(position));
            }
            folded
        };
        let loosely = || *self.folded.get_or_init(fold_all).get(&name.trim().to_lowercase())?;
        self.exact.get(name).copied().or_else(loosely).ok_or_else(|| {
            let shown: Vec<&str> = self.columns.iter().take(Self::NAMES_SHOWN).map(Column::name).collect();
            let more = if self.columns.len() > shown.len() { ", ..." } else { "" };
            let problem = format!("there is no column {name:?} among {}{more}", shown.join(", "));
            Error::new(
                crate::ErrorKind::UnknownColumn,
                problem,
                "check the spelling, or add the column with empty cells where it is not known",
            )
        })
    }
}
