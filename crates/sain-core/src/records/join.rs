use std::collections::{HashMap, HashSet};
use std::fmt;

use serde::Serialize;

use crate::{Cells, Column, DisjointSets, Error, Field, Kind, Labels, Result, Role, Table, Value, label_key};

/// A many-to-many join may give this many times the rows that went in.
const MOST_GROWTH: usize = 10;
const MOST_CELLS: usize = 2_000_000_000;
/// How ClinVar and GEO part several genes in one cell.
const USUAL_SEPARATORS: [&str; 2] = ["|", "///"];

/// Joins two tables on a key, which becomes the group, so that rows that share it stay in one fold.
///
/// Keys match as labels do, and a missing key matches nothing. The key can still be made the target.
///
/// ```
/// use sain_core::{Column, Join, Table};
/// let variants = Table::new([Column::nominal("Gene(s)", ["SNCA", "LRRK2|SNCA", "GBA"])])?;
/// let levels = Table::new([Column::nominal("Gene", ["LRRK2", "SNCA"]), Column::numeric("level", [7.5, 3.1])])?;
///
/// let joined = Join::on("Gene(s)", "Gene").apply(&variants, &levels)?;
/// assert_eq!((joined.table.len(), joined.report.left.several), (1, 1));
/// assert_eq!(Join::on("Gene(s)", "Gene").split("|").apply(&variants, &levels)?.table.len(), 3);
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Join {
    left_key: String,
    right_key: String,
    separators: Vec<String>,
    keeps_unmatched: bool,
    most_rows: Option<usize>,
}

/// The result of a [`Join`].
#[derive(Clone, Debug)]
pub struct Joined {
    /// The left table's columns, then the right's without its key. Rows follow the left table, with new ids.
    pub table: Table,
    /// What matched and what was dropped.
    pub report: JoinReport,
}

/// What a [`Join`] matched and dropped.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct JoinReport {
    /// The rows of the result.
    pub rows: usize,
    /// The different keys that both tables hold.
    pub keys: usize,
    /// The fate of the left table's rows.
    pub left: JoinSide,
    /// The fate of the right table's rows.
    pub right: JoinSide,
}

/// The fate of one table's rows in a [`Join`]. Each row is counted once.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct JoinSide {
    /// Rows that found a partner.
    pub matched: usize,
    /// Rows whose key is not in the other table.
    pub unmatched: usize,
    /// Rows whose key is missing.
    pub keyless: usize,
    /// Rows without a partner whose cell holds several keys and was not split.
    pub several: usize,
}

impl Join {
    /// An inner join where the left table's column `left_key` equals the right's `right_key`.
    pub fn on(left_key: impl Into<String>, right_key: impl Into<String>) -> Self {
        let (left_key, right_key) = (left_key.into(), right_key.into());
        Self { left_key, right_key, separators: Vec::new(), keeps_unmatched: false, most_rows: None }
    }

    /// Splits key cells at `separator`, so that a row joins once for each of its keys. Repeatable.
    /// A column of sets is always split.
    pub fn split(mut self, separator: impl Into<String>) -> Self {
        self.separators.push(separator.into());
        self
    }

    /// Keeps the left table's rows that find no partner, with the right's columns missing.
    pub fn keep_unmatched(self) -> Self {
        Self { keeps_unmatched: true, ..self }
    }

    /// Sets the most rows that the result may have. The default is ten times the keys of both tables,
    /// which only a many-to-many product can pass.
    pub fn most_rows(self, rows: usize) -> Self {
        Self { most_rows: Some(rows), ..self }
    }

    /// Joins the tables.
    pub fn apply(&self, left: &Table, right: &Table) -> Result<Joined> {
        if self.separators.iter().any(String::is_empty) {
            return Err(Error::parameter("the separator", "empty", "at least one character"));
        }
        let (left, right) = (&left.identified()?, &right.identified()?);
        let (left_key, right_key) = (left.column(&self.left_key)?, right.column(&self.right_key)?);
        let (left_keys, right_keys) = (self.keys(left_key)?, self.keys(right_key)?);
        let (left_rows, right_rows) = (rows_by_key(&left_keys), rows_by_key(&right_keys));
        self.check_size(&left_rows, &right_rows, left.columns().len() + right.columns().len())?;

        let (mut from_left, mut from_right, mut keys) = (Vec::new(), Vec::new(), Vec::new());
        for (row, own) in left_keys.iter().enumerate() {
            for key in own {
                for &partner in right_rows.get(label_key(key)).into_iter().flatten() {
                    from_left.push(row);
                    from_right.push(Some(partner));
                    keys.push(key.clone());
                }
            }
            if self.keeps_unmatched && from_left.last() != Some(&row) {
                from_left.push(row);
                from_right.push(None);
                keys.push(own.join("|"));
            }
        }

        let key = Column::nominal(left_key.name(), &keys);
        let key = key.with_field(key.field().clone().role(Role::Group))?;
        let select = |column: &Column| {
            if column.name() == key.name() { key.clone() } else { column.select(&from_left) }
        };
        let mut columns: Vec<Column> = left.columns().iter().map(select).collect();
        let mut names: HashSet<String> = columns.iter().map(|column| column.name().to_owned()).collect();
        let mut notes = Vec::new();
        for column in right.columns().iter().filter(|column| column.name() != right_key.name()) {
            let mut field = column.field().clone();
            field.name = unused_name(column.name(), "_right", &mut names);
            if field.name != column.name() {
                notes.push(format!(
                    "the right table's column {:?} is renamed {:?}",
                    column.name(),
                    field.name
                ));
            }
            columns.push(Column::new(field, select_or_missing(column, &from_right))?);
        }
        let mut copies = DisjointSets::new(keys.len());
        let mut has_copies = false;
        let mut firsts = HashMap::new();
        for (row, &source) in from_left.iter().enumerate().filter(|&(_, &source)| left_keys[source].len() > 1)
        {
            let first = *firsts.entry(source).or_insert(row);
            has_copies |= keys[first] != keys[row];
            copies.join(first, row);
        }
        notes.extend(merge_groups(&mut columns, &mut names, copies, has_copies)?);

        let report = JoinReport {
            rows: keys.len(),
            keys: left_rows.keys().filter(|key| right_rows.contains_key(*key)).count(),
            left: JoinSide::of(&left_keys, &right_rows),
            right: JoinSide::of(&right_keys, &left_rows),
        };
        let notes = left.notes().iter().chain(right.notes()).cloned().chain(notes);
        Ok(Joined { table: notes.fold(Table::new(columns)?, Table::with_note), report })
    }

    /// Each row's distinct keys.
    fn keys(&self, column: &Column) -> Result<Vec<Vec<String>>> {
        let column = column.with_field(column.field().clone().role(Role::Key))?;
        let keys_of = |value: Value| {
            let mut keys = match value {
                Value::Missing => Vec::new(),
                Value::Set(members) => members.to_vec(),
                value => vec![column.kind().print(&value)],
            };
            for separator in &self.separators {
                keys = keys
                    .iter()
                    .flat_map(|key| key.split(separator))
                    .map(|key| key.trim().to_owned())
                    .collect();
            }
            keys.sort_by(|a, b| label_key(a).cmp(label_key(b)));
            keys.dedup_by(|a, b| label_key(a) == label_key(b));
            keys.retain(|key| !key.is_empty());
            keys
        };
        Ok(column.values().map(keys_of).collect())
    }

    fn check_size(&self, left: &RowsByKey, right: &RowsByKey, columns: usize) -> Result<()> {
        let counts = || left.iter().filter_map(|(key, rows)| Some((rows.len(), right.get(key)?.len(), key)));
        let rows =
            counts().fold(0, |sum: usize, (ours, theirs, _)| sum.saturating_add(ours.saturating_mul(theirs)));
        let most = self
            .most_rows
            .unwrap_or(MOST_GROWTH * left.values().chain(right.values()).map(Vec::len).sum::<usize>());
        match counts().max_by_key(|&(ours, theirs, key)| (ours.saturating_mul(theirs), key)) {
            Some((ours, theirs, key)) if rows > most => Err(Error::data(
                format!("the join would give {rows} rows, more than {most}: {key:?} alone pairs {ours} rows with {theirs}"),
                "keep one row per key in one of the tables, or allow more rows",
            )
            .in_column(&self.left_key)),
            _ if rows.saturating_mul(columns) > MOST_CELLS => Err(Error::limit(MOST_CELLS as u64, "cells")),
            _ => Ok(()),
        }
    }
}

type RowsByKey<'a> = HashMap<&'a str, Vec<usize>>;

fn rows_by_key(keys: &[Vec<String>]) -> RowsByKey<'_> {
    let mut rows = RowsByKey::new();
    for (row, own) in keys.iter().enumerate() {
        own.iter().for_each(|key| rows.entry(label_key(key)).or_default().push(row));
    }
    rows
}

fn unused_name(name: &str, suffix: &str, used: &mut HashSet<String>) -> String {
    let mut name = name.to_owned();
    while !used.insert(name.clone()) {
        name += suffix;
    }
    name
}

fn select_or_missing(column: &Column, rows: &[Option<usize>]) -> Cells {
    let rows = rows.iter().copied();
    match column.cells() {
        Cells::Numbers(numbers) => {
            Cells::Numbers(rows.map(|row| row.map_or(f64::NAN, |row| numbers[row])).collect())
        }
        Cells::Labels(labels) => Cells::Labels(Labels::new(rows.map(|row| labels.get(row?)))),
        Cells::Values(_) => Cells::Values(rows.map(|row| row.map(|row| column.get(row)).into()).collect()),
    }
}

/// A table has one group. Where the inputs brought their own, rows that share any of them form one.
/// So do the `copies` of a row that had several keys.
fn merge_groups(
    columns: &mut Vec<Column>,
    names: &mut HashSet<String>,
    copies: DisjointSets,
    has_copies: bool,
) -> Result<Option<String>> {
    let mut groups: Vec<&mut Column> =
        columns.iter_mut().filter(|column| column.field().role == Role::Group).collect();
    if groups.len() < 2 && !has_copies {
        return Ok(None);
    }
    let mut sets = copies;
    for column in &mut groups {
        sets.join_equal(&column.to_labels());
        **column = column.with_field(column.field().clone().role(Role::Ignored))?;
    }
    let mut merged: Vec<&str> = groups.iter().map(|column| column.name()).collect();
    merged.extend(has_copies.then_some("a row of the left table"));
    let name = unused_name("group", "_joined", names);
    let note = format!("rows that share {} form the new column {name:?}", merged.join(" or "));
    columns.push(Column::from_values(Field::new(name, Kind::Nominal).role(Role::Group), sets.numbered())?);
    Ok(Some(note))
}

impl JoinSide {
    fn of(keys: &[Vec<String>], others: &RowsByKey) -> Self {
        let mut side = Self::default();
        for own in keys {
            *match &own[..] {
                [] => &mut side.keyless,
                _ if own.iter().any(|key| others.contains_key(label_key(key))) => &mut side.matched,
                [key] if USUAL_SEPARATORS.iter().any(|separator| key.contains(separator)) => {
                    &mut side.several
                }
                _ => &mut side.unmatched,
            } += 1;
        }
        side
    }
}

impl fmt::Display for JoinSide {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} rows matched, {} found no partner", self.matched, self.unmatched)?;
        if self.keyless > 0 {
            write!(f, ", {} have no key", self.keyless)?;
        }
        if self.several > 0 {
            write!(f, ", {} hold several keys and join only if split", self.several)?;
        }
        Ok(())
    }
}

impl fmt::Display for JoinReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} rows on {} keys\nleft: {}\nright: {}", self.rows, self.keys, self.left, self.right)
    }
}
