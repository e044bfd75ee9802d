//! JSON Lines, or one JSON array of objects.

use std::collections::HashMap;
use std::fmt;

use sain_core::{Error, Result, Table};
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::Reader;
use crate::build::Builder;
use crate::limits::within;
use crate::text::Lines;

/// An object's entries in order, with each value as it was written.
struct Entries<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Entries<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Entries<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}

fn malformed(error: &serde_json::Error, first_line: u64) -> Error {
    let reason = error.to_string();
    let reason = reason.rsplit_once(" at line").map_or(&*reason, |(reason, _)| reason);
    Error::data(
        format!("the JSON is malformed ({reason})"),
        "write one object a line, with null where a value is missing",
    )
    .in_line(first_line + (error.line() as u64).saturating_sub(1))
}

pub(crate) fn read(reader: &Reader, mut lines: Lines) -> Result<Table> {
    // Any object may bring a new name, so the text is kept for a second pass.
    let mut text = String::new();
    while let Some((_, line)) = lines.next()? {
        text.extend([line, "\n"]);
        within(text.len(), reader.limits.file_bytes, "bytes in a file")?;
    }
    text.truncate(text.trim_end().len());
    let objects: Vec<&RawValue> = match text.trim_start().starts_with('[') {
        true => serde_json::from_str(&text),
        false => serde_json::Deserializer::from_str(&text)
            .into_iter()
            .take(reader.limits.rows.saturating_add(1))
            .collect(),
    }
    .map_err(|error| malformed(&error, 1))?;
    let placed = || {
        objects.iter().scan((0, 1), |(offset, line), object| {
            let start = object.get().as_ptr().addr() - text.as_ptr().addr();
            *line += memchr::memchr_iter(b'\n', &text.as_bytes()[*offset..start]).count() as u64;
            *offset = start;
            Some(
                serde_json::from_str(object.get())
                    .map(|Entries(all)| (*line, all))
                    .map_err(|e| malformed(&e, *line)),
            )
        })
    };

    let (mut names, mut positions) = (Vec::new(), HashMap::<_, _, foldhash::fast::RandomState>::default());
    for object in placed() {
        for (name, _) in object?.1 {
            positions.entry(name).or_insert_with_key(|name: &String| {
                names.push(name.trim().to_owned());
                names.len() - 1
            });
        }
        within(names.len(), reader.limits.columns, "columns")?;
    }
    reader.limits.check_shape(objects.len(), names.len(), text.len())?;

    let mut cells = vec![None; names.len()];
    let mut builder = Builder::new(reader, names, Vec::from_iter(lines.encoding_note()))?;
    for object in placed() {
        let (line, entries) = object?;
        for (name, value) in entries {
            if cells[positions[&name]].replace(value.get()).is_some() {
                return Err(Error::data("the name is used twice", "keep one of the values")
                    .in_line(line)
                    .in_column(&name));
            }
        }
        builder.start_row(line)?;
        for (column, cell) in cells.iter_mut().enumerate() {
            let cell: &str = cell.take().unwrap_or_default();
            match cell.parse() {
                Ok(number) => builder.push_number(column, number, &cell)?,
                Err(_) if cell.starts_with('"') => {
                    builder.push(
                        column,
                        &serde_json::from_str::<String>(cell).map_err(|e| malformed(&e, line))?,
                    )?;
                }
                Err(_) => builder.push(column, cell)?,
            }
        }
    }
    builder.finish()
}
