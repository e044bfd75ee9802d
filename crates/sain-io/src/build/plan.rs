//! Decides, from the names alone, which columns are read and as what.

use std::cmp::Reverse;
use std::collections::HashMap;

use sain_core::{Error, Field, Kind, Result, Role, Schema, Span, Target};

use super::names::Names;
use super::numbers::Numbers;
use super::sink::Sink;
use crate::Reader;
use crate::format::Format;
use crate::reader::Purpose;
use crate::schema_file::Declaration;

/// A column of the table to be.
pub(super) struct Planned {
    pub field: Field,
    /// Its columns in the file.
    pub sources: Vec<usize>,
    pub reading: Reading,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reading {
    /// One column, of the field's kind.
    Declared,
    /// One column that the format knows to be an identifier: kept, but left out of the distance.
    Identifier,
    /// Several columns of numbers.
    Gathered,
    /// One column, whose cells decide its kind.
    Inferred,
    /// The same, but it is left out if most of its values are distinct.
    PossibleId,
    /// The same, but classes keep their spelling.
    Outcome,
    /// One column of numbers and words, which a text gives as labels.
    Mixed,
    /// A column that is never parsed, and stands in the table by its name alone.
    Unread,
}

impl Planned {
    pub(super) fn sink(&self, format: &Format) -> Sink {
        let numbers = |is_declared| Numbers::new(format.decimal, &self.field.missing, is_declared);
        match self.reading {
            Reading::Gathered => Sink::Numbers(numbers(true)),
            Reading::Declared if self.field.kind == Kind::Numeric && self.field.unit.is_none() => {
                Sink::Numbers(numbers(true))
            }
            Reading::Unread => Sink::Skip,
            Reading::Inferred => Sink::Undecided(numbers(false), Default::default()),
            _ => Sink::Words(Default::default()),
        }
    }
}

pub(super) fn plan(reader: &Reader, names: &[String], notes: &mut Vec<String>) -> Result<Vec<Planned>> {
    let mut planned = match &reader.expected {
        Some((schema, _)) => expected(schema, reader, names),
        None => declared(reader, names, notes),
    }?;
    let mut own_gaps: HashMap<String, Vec<&String>> = HashMap::new();
    for (name, declaration) in reader.declared.columns.iter().filter(|(_, it)| !it.missing.is_empty()) {
        own_gaps.entry(name.to_lowercase()).or_default().extend(&declaration.missing);
    }
    if !(own_gaps.is_empty() && reader.format().missing.is_empty()) {
        for Planned { field, .. } in &mut planned {
            let own = own_gaps.get(&field.name.to_lowercase()).into_iter().flatten().copied();
            *field = field.clone().missing(reader.format().missing.iter().chain(own));
        }
    }
    Ok(planned)
}

fn declared(reader: &Reader, names: &[String], notes: &mut Vec<String>) -> Result<Vec<Planned>> {
    let known = Names::new(names);
    let mut declarations = vec![None::<Declaration>; names.len()];
    let mut prefixes: Vec<(&String, &Declaration)> = Vec::new();
    for (name, declaration) in &reader.declared.columns {
        match declaration.is_prefix {
            false if reader.shares_declarations && known.find(name)?.is_none() => {}
            true => {
                prefixes.retain(|(earlier, _)| *earlier != name);
                prefixes.push((name, declaration));
            }
            // Spellings of a gap say nothing of a column's kind or role.
            false if declaration.is_only_gaps() => {
                if known.starting(name, |_| true).is_empty() {
                    known.require(name)?;
                }
            }
            false => declarations[known.require(name)?].get_or_insert_default().update(declaration),
        }
    }
    if let (true, Some(first)) = (reader.has_row_names, declarations.first_mut()) {
        first.get_or_insert_default().role = Some(Role::Key);
    }
    if let Some(target) = &reader.declared.target {
        for (position, name) in target.columns().into_iter().enumerate() {
            let declaration = declarations[known.require(name)?].get_or_insert_default();
            declaration.role = Some(Role::Outcome);
            match target {
                Target::Classes(_) if !declaration.kind.as_ref().is_some_and(Kind::holds_labels) => {
                    declaration.kind = Some(Kind::Nominal);
                }
                Target::Numbers(_) | Target::Survival { .. } if position == 0 => {
                    declaration.kind = Some(Kind::Numeric);
                }
                _ => {}
            }
        }
    }

    let mut planned = Vec::new();
    let mut is_gathered = vec![false; names.len()];
    // The longest prefix claims a column, so that `t` leaves `temp_0` to `temp_`.
    prefixes.sort_by_key(|(prefix, _)| Reverse(prefix.len()));
    for (prefix, declaration) in prefixes {
        let sources = known.starting(prefix, |at| declarations[at].is_none() && !is_gathered[at]);
        if sources.is_empty() {
            return Err(known.absent(&format!("no free column starts with {prefix:?}")));
        }
        sources.iter().for_each(|&at| is_gathered[at] = true);
        let mut field = declaration.field(prefix);
        if let Some((width, height)) = declaration.size {
            check_count(&field, sources.len(), width.saturating_mul(height))?;
        }
        let columns = sources.iter().map(|&at| names[at].clone()).collect();
        field.span = Some(Span { columns, width: declaration.size.map(|(width, _)| width) });
        planned.push(Planned { field, sources, reading: Reading::Gathered });
    }

    let last_named = names.iter().rposition(|name| !name.is_empty()).unwrap_or(0);
    for (at, name) in names.iter().enumerate().filter(|(at, _)| !is_gathered[*at]) {
        // pandas gives these names to an index that has none.
        let is_index = name.starts_with("Unnamed: ") || name.starts_with("__index_level_");
        if name.is_empty() || is_index && declarations[at].is_none() {
            notes
                .extend((at <= last_named).then(|| format!("column {} has no name and is left out", at + 1)));
            continue;
        }
        let declaration = declarations[at].take();
        let mut field =
            declaration.as_ref().map_or_else(|| Field::new(name, Kind::Numeric), |it| it.field(name));
        let reading = match (declaration, field.role) {
            (Some(Declaration { is_mixed: true, .. }), _) => Reading::Mixed,
            // Beside the key of a stay, it says which stays are one patient's.
            (None, _) if reader.reads_only_declared && field.is_named_like_patient() && name.len() > 2 => {
                field = field.role(Role::Group);
                Reading::Declared
            }
            (None, _) if reader.reads_only_declared => {
                field.role = Role::Ignored;
                Reading::Unread
            }
            (None, _) if field.is_named_like_id() => Reading::PossibleId,
            (Some(Declaration { is_identifier: true, .. }), Role::Criterion) => {
                (field.kind, field.role) = (Kind::Nominal, Role::Ignored);
                Reading::Identifier
            }
            // It still says which rows are one patient's.
            (_, Role::Ignored) if field.is_named_like_patient() => {
                field.kind = Kind::Nominal;
                Reading::Identifier
            }
            (_, Role::Ignored) => Reading::Unread,
            (Some(Declaration { kind: Some(_), .. }), _) => Reading::Declared,
            (_, Role::Key | Role::Group) => {
                field.kind = Kind::Nominal;
                Reading::Declared
            }
            (_, Role::Outcome) => Reading::Outcome,
            _ => Reading::Inferred,
        };
        planned.push(Planned { field, sources: vec![at], reading });
    }
    planned.retain(|column| column.reading != Reading::Unread || reader.shares_declarations);
    planned.sort_by_key(|column| column.sources[0]);
    Ok(planned)
}

/// The columns of a repository's or model's schema, in its order.
fn expected(schema: &Schema, reader: &Reader, names: &[String]) -> Result<Vec<Planned>> {
    let known = Names::new(names);
    let is_outside = matches!(reader.expected, Some((_, Purpose::Outside)));
    let mut planned = Vec::new();
    for field in schema.fields().iter().filter(|field| field.role != Role::Ignored) {
        if reader.reads_queries() && !matches!(field.role, Role::Criterion | Role::Key) {
            continue;
        }
        let is_member = field.span.as_ref().is_some_and(|span| span.columns.contains(&field.name));
        let (sources, reading) = match known.find(&field.name)? {
            Some(at) if reader.inferred.contains(&field.name) => (vec![at], Reading::Inferred),
            Some(at) if !is_member => (vec![at], Reading::Declared),
            _ if reader.reads_queries() && field.role == Role::Key => continue,
            _ if is_outside && matches!(field.role, Role::Key | Role::Group) => continue,
            None if reader.fills_unseen && field.role == Role::Criterion => continue,
            _ if field.kind.is_scalar() => (vec![known.require(&field.name)?], Reading::Declared),
            _ => (members(field, schema, names, &known)?, Reading::Gathered),
        };
        planned.push(Planned { field: field.clone(), sources, reading });
    }
    let mut is_read = vec![false; names.len()];
    for &at in planned.iter().flat_map(|column| &column.sources) {
        if std::mem::replace(&mut is_read[at], true) {
            let remedy = "give each criterion a column, spelled as in the repository";
            return Err(Error::data("two criteria match this column", remedy).in_column(&names[at]));
        }
    }
    if is_outside {
        let unread = names.iter().enumerate().filter(|(at, _)| !is_read[*at]);
        planned.extend(unread.filter_map(|(at, name)| whose_row(reader, name, at)));
    }
    Ok(planned)
}

/// An outside cohort's own column, if it says whose row it is or was declared to be kept.
fn whose_row(reader: &Reader, name: &str, at: usize) -> Option<Planned> {
    let field = Field::new(name, Kind::Nominal);
    let declarations = reader.declared.columns.iter().filter(|(own, _)| own.eq_ignore_ascii_case(name));
    let (role, reading) = match declarations.filter_map(|(_, declaration)| declaration.role).next_back() {
        Some(role @ (Role::Key | Role::Group)) => (role, Reading::Declared),
        Some(Role::Outcome) => (Role::Outcome, Reading::Outcome),
        _ if field.is_named_like_patient() => (Role::Ignored, Reading::Identifier),
        _ => return None,
    };
    Some(Planned { field: field.role(role), sources: vec![at], reading })
}

/// The columns that a signal, image or vector was gathered from, and any that go on counting after them.
fn members(field: &Field, schema: &Schema, names: &[String], known: &Names) -> Result<Vec<usize>> {
    let listed = field.span.as_ref().map_or(&[][..], |span| &span.columns);
    let found: Vec<Option<usize>> = listed.iter().map(|name| known.find(name)).collect::<Result<_>>()?;
    let mut is_claimed = vec![false; names.len()];
    for other in schema.fields() {
        for name in other.span.as_ref().map_or(std::slice::from_ref(&other.name), |span| &span.columns) {
            known.find(name).ok().flatten().into_iter().for_each(|at| is_claimed[at] = true);
        }
    }
    let number =
        |at: usize| names[at][field.name.len()..].trim_start_matches(['_', '.', ' ']).parse::<u64>().ok();
    let mut further = known.starting(&field.name, |at| !is_claimed[at]);
    further.retain(|&at| number(at).is_some());
    further.sort_by_key(|&at| number(at));
    let sources: Vec<usize> = found.iter().flatten().copied().chain(further).collect();
    let is_gatherable = !matches!(field.kind, Kind::Text(_) | Kind::Set);
    if sources.is_empty() || !is_gatherable {
        return Err(known.absent(&format!("no column is called or starts with {:?}", field.name)));
    }
    if !matches!(field.kind, Kind::Signal(_)) && !listed.is_empty() {
        check_count(field, sources.len(), listed.len())?;
    }
    // A signal may end early, but it may not skip a column.
    if let Some(gap) = found.iter().position(Option::is_none).filter(|&gap| gap < sources.len()) {
        known.require(&listed[gap])?;
    }
    Ok(sources)
}

fn check_count(field: &Field, found: usize, expected: usize) -> Result<()> {
    if found == expected {
        return Ok(());
    }
    let unit = if matches!(field.kind, Kind::Image(_)) { "pixels" } else { "values" };
    Err(Error::data(
        format!("{found} columns start with {:?}, but the {} has {expected} {unit}", field.name, field.kind),
        "check the size, and ignore other columns that start so",
    ))
}
