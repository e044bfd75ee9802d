//! The lines that programs write above a table.

use sain_core::Result;

use super::Lines;
use crate::Reader;
use crate::build::is_number;
use crate::format::is_missing;

#[derive(Default)]
pub(super) struct Preamble {
    /// The delimiter, if the file names it.
    pub delimiter: Option<char>,
    /// The line that will close the table.
    pub end: Option<&'static str>,
    /// How many lines that start with `#` were skipped. The last such line is left, as it may be the header.
    pub comments: usize,
}

pub(super) fn skip(lines: &mut Lines, reader: &Reader) -> Result<Preamble> {
    // Excel's own way to name the delimiter.
    let first = lines.window().split(['\r', '\n']).next().unwrap_or_default().trim_matches('"');
    let delimiter = first.strip_prefix("sep=").and_then(|rest| rest.parse().ok());
    let mut preamble = Preamble { delimiter, ..Preamble::default() };
    if delimiter.is_some() {
        lines.next()?;
    }
    // A GEO series matrix.
    let is_series = lines.window().starts_with("!Series_") || lines.window().starts_with("!series_matrix");
    preamble.end = is_series.then_some("!series_matrix_table_end");
    if let Some(count) = reader.format().skip_rows {
        while lines.line() <= count as u64 && lines.next()?.is_some() {}
    } else if is_series {
        while lines.next()?.is_some_and(|(_, line)| !line.starts_with("!series_matrix_table_begin")) {}
    } else {
        let table_starts = |lines: &Lines| lines.window().lines().position(|line| !line.starts_with('#'));
        while table_starts(lines).is_none() && lines.window().len() < 1 << 24 && lines.extend()? {}
        preamble.comments = table_starts(lines).unwrap_or(0).saturating_sub(1);
        for _ in 0..preamble.comments {
            lines.next()?;
        }
    }
    Ok(preamble)
}

/// Drops a first row that starts with `#` if it is a comment, and unmarks it if it is NumPy's header.
pub(super) fn settle_last_comment(sample: &mut Vec<(u64, Vec<String>)>, comments: usize, reader: &Reader) {
    let [(_, first), (_, next), ..] = &mut sample[..] else { return };
    if !first.first().is_some_and(|cell| cell.starts_with('#')) || reader.format().skip_rows.is_some() {
        return;
    }
    let has_header = reader.format().header != Some(false);
    let is_numbers = next.iter().all(|cell| is_number(cell) || is_missing(cell.trim(), &[]));
    if has_header && is_numbers && first[0] == "#" && first.len() == next.len() + 1 {
        first.remove(0);
    } else if has_header && is_numbers && first[0].starts_with("# ") && !first[0].starts_with("# of ") {
        first[0].drain(..2);
    } else if comments > 0 && !(has_header && next.iter().any(|cell| is_number(cell))) {
        sample.remove(0);
    }
}
