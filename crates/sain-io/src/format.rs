use sain_core::label_key;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

/// The spellings of a missing cell. `None`, `no` and `Na` (sodium) are categories.
#[rustfmt::skip]
const MISSING: [&str; 33] = [
    "", "?", "NA", "na", "N/A", "n/a", "NaN", "nan", "NAN", "null", "NULL", "Null", "<NA>", "\\N", "NaT", ".", "-nan",
    "#N/A", "#NA", "#NULL!", "#REF!", "#DIV/0!", "#VALUE!", "#NAME?", "#NUM!", "#SPILL!", "#CALC!",
    "[Not Available]", "[Not Applicable]", "[Not Evaluated]", "[Unknown]", "[Discrepancy]", "[Pending]",
];

/// The mark between a number's whole part and its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Decimal {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

/// How a date such as `01/02/2024` is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DateOrder {
    /// 1 February.
    DayFirst,
    /// 2 January.
    MonthFirst,
}

/// How a file is written. What is left open is inferred.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Format {
    pub header: Option<bool>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub names: Vec<String>,
    pub skip_rows: Option<usize>,
    pub delimiter: Option<char>,
    pub encoding: Option<String>,
    pub decimal: Option<Decimal>,
    pub dates: Option<DateOrder>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub missing: Vec<String>,
    pub sheet: Option<String>,
    /// Whether the table summarises visits, and so lacks the columns of variables that were never seen.
    pub from_visits: Option<bool>,
}

impl Format {
    /// This format, with `earlier`'s settings where it has none.
    pub(crate) fn over(self, earlier: Self) -> Self {
        Self {
            header: self.header.or(earlier.header),
            names: if self.names.is_empty() { earlier.names } else { self.names },
            skip_rows: self.skip_rows.or(earlier.skip_rows),
            delimiter: self.delimiter.or(earlier.delimiter),
            encoding: self.encoding.or(earlier.encoding),
            decimal: self.decimal.or(earlier.decimal),
            dates: self.dates.or(earlier.dates),
            missing: [earlier.missing, self.missing].concat(),
            sheet: self.sheet.or(earlier.sheet),
            from_visits: None,
        }
    }
}

/// Whether a cell, without its padding, is missing in any column or is one of the `declared` spellings.
pub(crate) fn is_missing(cell: &str, declared: &[String]) -> bool {
    MISSING.contains(&cell) || declared.iter().any(|spelling| label_key(spelling) == label_key(cell))
}

/// A cell without padding, a stray byte-order mark, or the apostrophe that keeps it from being a formula.
pub(crate) fn unpadded(cell: &str) -> &str {
    let cell = cell.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}'));
    cell.strip_prefix('\'').filter(|rest| opens_formula(rest)).unwrap_or(cell)
}

/// Gives one spelling to names and labels that look the same: composed accents, and plain spaces.
pub(crate) fn normalise(text: &mut String) {
    if !text.is_ascii() {
        *text = text.nfc().map(|c| if matches!(c, '\u{a0}' | '\u{202f}') { ' ' } else { c }).collect();
    }
}

/// Whether a spreadsheet could take the text for a formula. Apostrophes before it do not count, so that
/// the one that the writer adds is always the one that the reader takes off.
pub(crate) fn opens_formula(text: &str) -> bool {
    text.trim_start_matches(|c: char| c.is_whitespace() || c == '\'')
        .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
}

/// A cell as an error or note quotes it.
pub(crate) fn quoted(cell: &str) -> String {
    match cell.char_indices().nth(40) {
        Some((end, _)) => format!("{:?}...", &cell[..end]),
        None => format!("{cell:?}"),
    }
}
