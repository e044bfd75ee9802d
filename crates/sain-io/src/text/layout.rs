//! Finds the delimiter and the header among a file's first rows.

use sain_core::{Error, Result};

use super::lines::{Lines, count_breaks};
use super::rows::Splitter;
use crate::Reader;
use crate::build::is_number;
use crate::format::{is_missing, unpadded};

pub(crate) const SAMPLE_ROWS: usize = 64;
/// Rows are compared until they pass this size, so that a wide file is not split many times over.
const SAMPLE_BYTES: usize = 8 << 10;

/// The delimiter under which most rows are equally wide.
pub(super) fn delimiter(lines: &mut Lines, reader: &Reader) -> Result<u8> {
    while count_breaks(&lines.window().as_bytes()[..lines.window().len().min(1 << 20)]) < 4
        && lines.window().len() < 1 << 20
        && lines.extend()?
    {}
    let mut declared = reader.format().delimiter;
    // Excel's own way to name the delimiter.
    let first = lines.window().lines().next().unwrap_or_default().trim_matches('"');
    if let Some(named) = first.strip_prefix("sep=").and_then(|rest| rest.parse().ok()) {
        declared.get_or_insert(named);
        lines.next()?;
    }
    if let Some(declared) = declared {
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
    let is_spaced = |line: &str| {
        line.split_ascii_whitespace().nth(1).is_some() && line.split_ascii_whitespace().all(is_number)
    };
    let mut data = window.lines().filter(|line| !line.trim().is_empty()).take(8).peekable();
    let width =
        data.next_if(|_| reader.format().header != Some(false)).map(|h| h.split_ascii_whitespace().count());
    let fits =
        |line: &str| is_spaced(line) && width.is_none_or(|w| w == line.split_ascii_whitespace().count());
    Ok(if best.0 == 0 && data.peek().is_some() && data.all(fits) { b' ' } else { best.1 })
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

/// The commonest value, the greatest on a tie, and its count.
fn commonest(values: impl Iterator<Item = usize>) -> (usize, usize) {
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
    pub(crate) fn find(sample: &[(u64, Vec<String>)], reader: &Reader) -> Result<Self> {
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
        let has_header = has_header && !(reader.is_grid && cells.iter().any(|cell| is_number(cell)));
        let mut notes = Vec::new();
        if format.skip_rows.is_none() && sample[..start].iter().any(|(_, cells)| filled(cells) > 0) {
            notes
                .push(format!("the table starts at line {line}; what stands above it is skipped as a title"));
        }
        let mut names: Vec<String> = match has_header {
            true => cells.iter().map(|cell| unpadded(cell).to_owned()).collect(),
            false => (1..=cells.len()).map(|position| format!("c{position}")).collect(),
        };
        if format.header.is_none() && has_header && looks_like_data(&names, reader) {
            let remedy = "say that there is no header (--no-header), or set header = true in a schema file";
            return Err(Error::data("the first row holds numbers, not names", remedy).in_line(*line));
        }
        if reader.has_row_names {
            // R writes no cell above the row names.
            let is_wider = |(_, row): &(u64, Vec<String>)| row.is_empty() || row.len() == names.len() + 1;
            if sample[start + 1..].iter().all(is_wider)
                && sample[start + 1..].iter().any(|(_, row)| filled(row) > names.len())
            {
                names.insert(0, String::new());
            }
            if names[0].is_empty() {
                names[0] = "Gene".into();
            }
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
