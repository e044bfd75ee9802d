//! Finds the header among a file's first rows.

use std::collections::HashSet;

use sain_core::{Error, Result};

use crate::Reader;
use crate::build::is_number;
use crate::format::{is_missing, unpadded};

pub(crate) const SAMPLE_ROWS: usize = 64;

/// The commonest value, the greatest on a tie, and its count.
pub(super) fn commonest(values: impl Iterator<Item = usize>) -> (usize, usize) {
    let mut values: Vec<usize> = values.collect();
    values.sort_unstable();
    values.chunk_by(|a, b| a == b).map(|run| (run[0], run.len())).max_by_key(|run| run.1).unwrap_or_default()
}

/// The columns' names, and where the data starts.
pub(crate) struct Header {
    pub names: Vec<String>,
    /// The position of the first data row in the sample.
    pub first_data: usize,
    pub notes: Vec<String>,
}

impl Header {
    pub(crate) fn find(
        sample: &[(u64, Vec<String>)],
        reader: &Reader,
        may_omit_first_name: bool,
    ) -> Result<Self> {
        let format = reader.format();
        let has_header = format.header != Some(false);
        let start = match format.skip_rows {
            Some(skipped) => {
                sample.iter().position(|(line, cells)| *line > skipped as u64 && filled(cells) > 0)
            }
            None => first_of_table(sample, has_header),
        };
        let start =
            start.ok_or_else(|| Error::data("the file holds no table", "give a header and rows of data"))?;
        let (line, cells) = &sample[start];
        let is_numbers = reader.is_grid && cells.iter().any(|cell| is_number(cell));
        let is_counted = is_numbers && numbers_columns(cells, &sample[start + 1..]);
        let has_header = has_header && (is_counted || !is_numbers);
        let mut notes = Vec::new();
        if format.skip_rows.is_none() && sample[..start].iter().any(|(_, cells)| filled(cells) > 0) {
            notes
                .push(format!("the table starts at line {line}; what stands above it is skipped as a title"));
        }
        let mut names: Vec<String> = match has_header {
            true => cells.iter().map(|cell| unpadded(cell).to_owned()).collect(),
            false => (1..=cells.len()).map(|position| format!("c{position}")).collect(),
        };
        if format.header.is_none() && has_header && !is_counted && looks_like_data(&names, reader) {
            let remedy = "set header = true in a schema file, or say that there is no header";
            return Err(Error::data("the first row holds numbers, not names", remedy)
                .setting("no-header", "")
                .in_line(*line));
        }
        let rows = || sample[start + 1..].iter().map(|(_, row)| row).filter(|row| !row.is_empty());
        let are_named = || rows().map(|row| &row[0]).collect::<HashSet<_>>().len() == rows().count();
        if has_header
            && (reader.has_row_names || may_omit_first_name && are_named())
            && rows().all(|row| row.len() == names.len() + 1)
            && rows().any(|row| !unpadded(&row[names.len()]).is_empty())
        {
            names.insert(0, String::new());
        }
        if reader.has_row_names && names[0].is_empty() {
            names[0] = "Gene".into();
        }
        if !format.names.is_empty() {
            if format.names.len() != names.len() {
                let problem =
                    format!("{} names are declared for {} columns", format.names.len(), names.len());
                return Err(Error::data(problem, "give each column a name").in_line(*line));
            }
            names.clone_from(&format.names);
        }
        Ok(Self { names, first_data: start + usize::from(has_header), notes })
    }
}

/// Whether a row is the header 0, 1, 2 that pandas writes, perhaps after the empty name of its index.
fn numbers_columns(cells: &[String], below: &[(u64, Vec<String>)]) -> bool {
    let names = &cells[usize::from(cells[0].is_empty())..];
    let mut values = below.iter().flat_map(|(_, row)| row).peekable();
    // A short header could be samples, but pandas writes a sample of 0 as 0.0.
    names.iter().enumerate().all(|(at, name)| *name == at.to_string())
        && values.peek().is_some()
        && (cells.len() > 2 || names.len() < cells.len() || values.all(|cell| cell.contains(['.', 'e'])))
}

fn filled(cells: &[String]) -> usize {
    cells.iter().filter(|cell| !unpadded(cell).is_empty()).count()
}

/// The first row that is no title: a title fills at most half of the table's width.
fn first_of_table(sample: &[(u64, Vec<String>)], has_header: bool) -> Option<usize> {
    let rows = || sample.iter().map(|(_, cells)| cells).enumerate().filter(|(_, cells)| filled(cells) > 0);
    let width = commonest(rows().map(|(_, cells)| cells.len())).0;
    let fullest = rows().filter(|(_, cells)| cells.len() == width).map(|(_, cells)| filled(cells)).max()?;
    let is_title = |at: usize, cells: &[String]| {
        if !has_header {
            return cells.len() * 2 <= width;
        }
        // A data frame's index has no name.
        let names = filled(cells) + usize::from(unpadded(&cells[0]).is_empty() && filled(cells) + 1 == width);
        let stands_apart = sample.get(at + 1).is_some_and(|(_, next)| filled(next) == 0);
        // Skipping a row is only right if a header follows.
        let header_follows = || {
            let is_header = |cells: &[String]| {
                filled(cells) * 2 > fullest
                    && cells.iter().filter(|cell| is_number(cell)).count() * 2 < filled(cells)
            };
            let mut later = rows().filter(|(later, cells)| *later > at && filled(cells) * 2 > fullest);
            later.next().is_some_and(|(_, cells)| is_header(cells) || filled(cells) > 16)
        };
        let is_comment = cells[0].starts_with('#') && cells.len() != width;
        is_comment || (names * 2 <= fullest || names < fullest && stands_apart) && header_follows()
    };
    rows().find(|(at, cells)| !is_title(*at, cells)).map(|(at, _)| at)
}

/// Rising numbers, such as 0, 1, 2 or wavelengths, can be names. Other numbers are a first record.
fn looks_like_data(names: &[String], reader: &Reader) -> bool {
    let given = || names.iter().filter(|name| !is_missing(name, &reader.format().missing));
    if given().filter(|name| is_number(name)).count() * 2 <= given().count() {
        return false;
    }
    let numbers: Vec<f64> = given().filter_map(|name| name.replace(',', ".").parse().ok()).collect();
    let is_short = numbers.len() < 5 && numbers.first().is_some_and(|&first| first > 1.0 && first < 1900.0);
    is_short
        || !(numbers.is_sorted_by(|a, b| a < b) || numbers.len() >= 5 && numbers.is_sorted_by(|a, b| a > b))
}
