//! Finds the delimiter among a file's first rows.

use sain_core::{Error, Result};

use super::layout::{SAMPLE_ROWS, commonest};
use super::lines::{Lines, count_breaks};
use super::rows::Splitter;
use crate::Reader;
use crate::build::is_number;
use crate::format::is_missing;

/// Rows are compared until they pass this size, so that a wide file is not split many times over.
const SAMPLE_BYTES: usize = 8 << 10;

/// The delimiter under which most rows are equally wide.
pub(super) fn find(lines: &mut Lines, named: Option<char>, reader: &Reader) -> Result<u8> {
    while count_breaks(&lines.window().as_bytes()[..lines.window().len().min(1 << 20)]) < 4
        && lines.window().len() < 1 << 20
        && lines.extend()?
    {}
    if let Some(declared) = reader.format().delimiter.or(named) {
        let usable =
            declared.is_ascii_punctuation() && !"\".-+".contains(declared) || " \t".contains(declared);
        let expected = "a tab, a space, or punctuation that is no quote and no part of a number";
        return if usable {
            Ok(declared as u8)
        } else {
            Err(Error::parameter("the delimiter", declared, expected))
        };
    }
    let window = lines.window();
    let mut best = (0, b',');
    // On a tie the earlier wins, as commas also serve as decimal marks.
    for delimiter in *b"\t;,|" {
        if memchr::memchr(delimiter, window.as_bytes()).is_some() {
            let agreement = agreement(window, delimiter, reader.limits.columns)?;
            best = if agreement > best.0 { (agreement, delimiter) } else { best };
        }
    }
    Ok(if best.0 == 0 && is_spaced(window, reader) { b' ' } else { best.1 })
}

/// Whether spaces part the cells, and are not those of one column of words such as `80 kg` or `Stage 2`.
fn is_spaced(window: &str, reader: &Reader) -> bool {
    let lines = window.lines().map(|line| line.strip_prefix("# ").unwrap_or(line));
    let mut rows = lines.map(spaced_cells).filter(|cells| !cells.is_empty()).take(16);
    let names = if reader.format().header == Some(false) { None } else { rows.next() };
    let rows: Vec<Vec<&str>> = rows.collect();
    let width = rows.first().map_or(0, Vec::len);
    if width < 2 || rows.iter().any(|row| row.len() != width) {
        return false;
    }
    let is_plain = |cell: &&str| is_number(cell) || is_missing(cell, &reader.format().missing);
    let column = |at: usize| rows.iter().map(move |row| row[at]);
    let is_numbers = |at| column(at).all(|cell| is_plain(&cell));
    let is_clear = |at| is_numbers(at) || column(at).any(|cell| cell.starts_with('"') || cell != rows[0][at]);
    let has_own_names = names.as_ref().is_none_or(|names| names.len() == width || names.iter().all(is_plain));
    let has_row_names =
        names.is_some_and(|names| names.len() + 1 == width && (width > 2 || names[0].starts_with('"')));
    (has_own_names || has_row_names) && (0..width).any(is_numbers) && (width > 3 || (0..width).all(is_clear))
}

/// The cells of a line, with their quotes.
fn spaced_cells(line: &str) -> Vec<&str> {
    let mut is_quoted = false;
    let is_gap = move |c: char| {
        is_quoted ^= c == '"';
        c.is_ascii_whitespace() && !is_quoted
    };
    line.split(is_gap).filter(|cell| !cell.is_empty()).collect()
}

/// How many of the first rows share one width above 1, or 0 if that is no more than half of them.
fn agreement(mut window: &str, delimiter: u8, most_cells: usize) -> Result<usize> {
    let (mut splitter, mut widths, length) = (None, Vec::new(), window.len());
    let mut wide_rows = 0;
    while widths.len() < SAMPLE_ROWS
        && (length - window.len() < SAMPLE_BYTES || wide_rows < 3 && widths.len() < 16)
    {
        window = window.trim_start_matches(['\r', '\n']);
        let mut end = memchr::memchr2(b'\n', b'\r', window.as_bytes()).unwrap_or(window.len());
        let line = &window.as_bytes()[..end];
        let width = match line {
            [] => break,
            _ if line.contains(&b'"') => {
                let splitter = splitter.get_or_insert_with(|| Splitter::new(delimiter));
                let Some(length) = splitter.split(window, most_cells)? else { break };
                end = length;
                splitter.cells().len()
            }
            _ => memchr::memchr_iter(delimiter, line).count() + 1,
        };
        wide_rows += usize::from(width > 1);
        widths.push(width);
        window = &window[end..];
    }
    // Titles come first and have one cell; a delimiter that most later rows lack is part of some cells.
    let titles = widths.iter().take_while(|&&width| width == 1).count();
    let split = widths[titles..].iter().filter(|&&width| width > 1).count();
    if split * 2 < widths.len() - titles || split == 1 && titles > 0 {
        return Ok(0);
    }
    Ok(commonest(widths.into_iter().filter(|&width| width > 1)).1)
}
