//! How a neighbour is shown, in a search and in a prediction alike.

use sain::{Flag, RecordId, Share};

use super::Cell;

const DIFFERENCES_SHOWN: usize = 3;

/// The known criteria that make up most of the distance, and then the part that is due to gaps,
/// as in `age 41%, chol 12%; unknown values 30%`.
pub(crate) fn differences(shares: &[Share]) -> Cell {
    let total: f64 = shares.iter().map(|share| share.amount).sum();
    let phrase = |name: &str, amount: f64| format!("{name} {:.0}%", 100.0 * amount / total);
    let (unknown, mut known): (Vec<&Share>, Vec<&Share>) =
        shares.iter().filter(|share| share.amount > 0.0).partition(|share| share.from_missing);
    known.sort_by(|a, b| b.amount.total_cmp(&a.amount));
    let known =
        Vec::from_iter(known.iter().take(DIFFERENCES_SHOWN).map(|it| phrase(&it.criterion, it.amount)));
    let mut parts = Vec::from_iter((!known.is_empty()).then(|| known.join(", ")));
    if !unknown.is_empty() {
        parts.push(phrase("unknown values", unknown.iter().map(|share| share.amount).sum()));
    }
    Cell::from((!parts.is_empty()).then(|| parts.join("; ")))
}

/// "Query 0", with its key if it has one.
pub(crate) fn query_title(query: RecordId, key: Option<&str>) -> String {
    key.map_or_else(|| format!("Query {query}"), |key| format!("Query {query} ({key})"))
}

pub(crate) fn flags_cell(flags: &[Flag]) -> Cell {
    Cell::from((!flags.is_empty()).then(|| Vec::from_iter(flags.iter().map(Flag::to_string)).join("; ")))
}
