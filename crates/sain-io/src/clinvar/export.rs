//! The tab-separated result of a ClinVar search. It quotes nothing, and its header ends in a tab.

use sain_core::{Error, Result, Table};

use super::{COLUMNS, knowing, position, with_sorted_members};
use crate::Reader;
use crate::build::Builder;
use crate::text::Lines;

/// The older headers' one column for a classification and its date.
const SIGNIFICANCE: &str = "Clinical significance (Last reviewed)";

pub(crate) fn is_export(text: &str) -> bool {
    let header = text.lines().next().unwrap_or_default();
    // With the column `GRCh38End`, it is a table that was read from an export and saved.
    header.starts_with("Name\tGene(s)\t") && header.contains("\tCondition(s)\t") && !header.contains("End\t")
}

/// The columns that one of the file's gives.
fn renamed(name: &str) -> Vec<&str> {
    match (name, position(name)) {
        (SIGNIFICANCE, _) => vec!["Germline classification", "Germline date last evaluated"],
        ("Review status", _) => vec!["Germline review status"],
        (_, Some(at)) if name.ends_with("Location") => vec![name, COLUMNS[at + 1].0],
        _ => vec![name],
    }
}

pub(crate) fn read_export(reader: &Reader, mut lines: Lines) -> Result<Table> {
    let mut header = String::new();
    while header.is_empty()
        && let Some((_, line)) = lines.next()?
    {
        header = line.trim().to_owned();
    }
    let written: Vec<(&str, usize)> = header.split('\t').map(|name| (name, renamed(name).len())).collect();
    let names: Vec<String> = written.iter().flat_map(|(name, _)| renamed(name)).map(str::to_owned).collect();
    let reader = knowing(reader, &names);
    let mut builder = Builder::new(&reader, names.clone(), Vec::new())?;
    while let Some((line, text)) = lines.next()? {
        if text.trim().is_empty() {
            continue;
        }
        let cells: Vec<&str> = text.splitn(written.len() + 1, '\t').collect();
        if cells.len() < written.len() || cells.get(written.len()).is_some_and(|rest| !rest.trim().is_empty())
        {
            let problem =
                format!("the row has {} cells for {} columns", text.split('\t').count(), written.len());
            return Err(Error::data(problem, "download the export again").in_line(line));
        }
        let mut row = Vec::new();
        for (&(name, width), cell) in written.iter().zip(cells) {
            match (name, width) {
                (SIGNIFICANCE, _) => row.extend(classification_and_date(cell)),
                (_, 2) => row.extend(start_and_end(cell)),
                _ if name.ends_with("Chromosome") => row.push(chromosome(cell)),
                _ => row.push(cell),
            }
        }
        builder.push_cells(line, &with_sorted_members(&names, &row))?;
    }
    builder.note(lines.encoding_note());
    builder.finish()
}

/// Splits `Pathogenic(Last reviewed: Aug 7, 2017)`.
fn classification_and_date(cell: &str) -> [&str; 2] {
    let (classification, date) = cell.split_once("(Last reviewed:").unwrap_or((cell, ""));
    [classification, date.trim_end().trim_end_matches(')')]
}

/// The ends of `a - b` or of a single position. Of several places the first counts.
fn start_and_end(cell: &str) -> [&str; 2] {
    let place = cell.split('|').next().unwrap_or_default();
    place.split_once(" - ").map_or([place; 2], Into::into)
}

/// `3|3` is chromosome 3, while `X|Y` stays as it is.
fn chromosome(cell: &str) -> &str {
    let first = cell.split('|').next().unwrap_or_default();
    if cell.split('|').all(|other| other == first) { first } else { cell }
}
