//! How a neighbour is shown, in a search and in a prediction alike.

use sain::{Flag, RecordId, Share};

use super::Cell;

const DIFFERENCES_SHOWN: usize = 3;

/// The criteria that make up most of the distance, such as `age 41%, chol (missing) 30%`.
pub(crate) fn differences(shares: &[Share]) -> Cell {
    let mut shares: Vec<&Share> = shares.iter().filter(|share| share.amount > 0.0).collect();
    let total: f64 = shares.iter().map(|share| share.amount).sum();
    shares.sort_by(|a, b| b.amount.total_cmp(&a.amount));
    let phrases = shares.iter().take(DIFFERENCES_SHOWN).map(|share| {
        let gap = if share.from_missing { " (missing)" } else { "" };
        format!("{}{gap} {:.0}%", share.criterion, 100.0 * share.amount / total)
    });
    Cell::from((!shares.is_empty()).then(|| phrases.collect::<Vec<_>>().join(", ")))
}

/// "Query 0", with its key if it has one.
pub(crate) fn query_title(query: RecordId, key: Option<&str>) -> String {
    key.map_or_else(|| format!("Query {query}"), |key| format!("Query {query} ({key})"))
}

pub(crate) fn flags_cell(flags: &[Flag]) -> Cell {
    Cell::from((!flags.is_empty()).then(|| Vec::from_iter(flags.iter().map(Flag::to_string)).join("; ")))
}
