//! Numbers that are written with a unit, such as `80 kg`.

use std::collections::HashSet;

use sain_core::{Error, Field, Kind, Result};

use super::dictionary::Words;
use super::numbers::is_number;
use crate::format::quoted;

/// More different values than this, each like a number, are measurements and not categories.
const MOST_CATEGORIES: usize = 10;
const CURRENCIES: [char; 4] = ['$', '€', '£', '¥'];
const MOST_UNITS: usize = 8;
const LONGEST_UNIT: usize = 16;

/// The unit that all the words share. Measurements that share none are refused.
pub(super) fn shared(words: &Words) -> Result<Option<String>> {
    let levels = &words.levels;
    if let Some(unit) = levels.get(1).and_then(|second| unit_of(second)) {
        let mut field = Field::new("", Kind::Numeric);
        field.unit = Some(unit.to_owned());
        if levels.iter().all(|level| is_number(field.without_unit(level))) {
            return Ok(field.unit);
        }
    }
    // In `1 mild`, `2 severe` and in `12 Oak St`, the words are too many to be units.
    let units: HashSet<&str> = levels.iter().filter_map(|level| unit_of(level)).collect();
    let is_code = |level: &String| {
        level.split([' ', '.']).next().is_some_and(|code| code.len() == 1) && level.contains(' ')
    };
    if units.len() > MOST_UNITS || units.len() == levels.len() && levels.iter().all(is_code) {
        return Ok(None);
    }
    let is_varied = levels.len() > 1 && levels.len() * 2 > words.counts().iter().sum();
    let is_measured = |level: &&String| unit_of(bare(level)).is_some() || is_pair(level) || is_signed(level);
    let measured = levels.iter().filter(is_measured).count();
    let is_refused = levels.len() > MOST_CATEGORIES && measured * 2 > levels.len()
        || is_varied && levels.iter().all(|level| unit_of(level).is_some())
        || !levels.is_empty() && levels.iter().all(|level| is_pressure(level));
    if !is_refused {
        return Ok(None);
    }
    let first = levels.iter().find_map(|level| unit_of(level));
    let odd = levels.iter().position(|level| first.is_none() || unit_of(level) != first).unwrap_or(0);
    let cell = quoted(&levels[odd]);
    let error = match is_pair(&levels[odd]) {
        true => Error::data(
            format!("{cell} holds two numbers"),
            "give each a column, or declare the column categorical",
        ),
        false => Error::data(
            format!("{cell} stands among numbers with a unit or sign, which do not all share one"),
            "keep the numbers alone and in one unit, or declare the column categorical",
        ),
    };
    Err(error.setting("categorical", "").in_row(words.first_row(odd)))
}

/// The unit of a cell such as `$5`, `1.98m` or `880 cells/uL`, but not of a code such as `2B` or `3rd`.
fn unit_of(cell: &str) -> Option<&str> {
    if let Some(amount) = cell.strip_prefix(CURRENCIES) {
        return is_number(amount).then(|| &cell[..cell.len() - amount.len()]);
    }
    let start = cell.find(|c: char| c.is_alphabetic() || "%°".contains(c) || CURRENCIES.contains(&c))?;
    let (number, unit) = (&cell[..start], cell[start..].trim());
    let is_unit = match unit {
        "st" | "nd" | "rd" | "th" => false,
        _ if unit.len() > LONGEST_UNIT || unit.contains(['_', '+', '(']) || unit.split(' ').count() > 2 => {
            false
        }
        _ if unit.contains(['/', '^']) => true,
        _ if unit.contains(|c: char| c.is_ascii_digit()) => {
            matches!(unit, "m2" | "cm2" | "cm3" | "mm2" | "mm3" | "cmH2O")
        }
        _ if number.ends_with(' ') => !unit.contains(' ') || unit.len() <= 6,
        // DICOM writes an age as three digits and a letter.
        "Y" | "M" | "W" | "D" => number.len() == 3 && number.starts_with('0') || unit == "Y",
        "m" | "g" | "h" | "s" | "l" | "L" | "y" | "%" => true,
        _ => {
            unit.len() > 1 && unit.contains(|c: char| !c.is_ascii_uppercase())
                || matches!(unit, "KG" | "CM" | "MG" | "IU")
        }
    };
    (is_unit && is_number(number)).then_some(unit)
}

fn bare(cell: &str) -> &str {
    cell.trim_start_matches(['<', '>', '=', '≤', '≥', '~', '(', '\'', '"', ' '])
        .trim_end_matches([')', '\'', '"', '*'])
}

/// Like `<0.1` or `(3.5)`.
fn is_signed(cell: &str) -> bool {
    bare(cell).len() < cell.len() && is_number(bare(cell))
}

/// The parts of a cell such as `168/94`. A tumour's code, such as `8140/3`, has other lengths.
fn pair(cell: &str) -> Option<(u16, u16)> {
    let (first, second) = cell.trim_end_matches(|c: char| c.is_alphabetic() || c == ' ').split_once('/')?;
    let part = |part: &str| part.trim().parse().ok().filter(|number| (10..1000).contains(number));
    part(first).zip(part(second))
}

fn is_pair(cell: &str) -> bool {
    pair(cell).is_some()
}

fn is_pressure(cell: &str) -> bool {
    pair(cell).is_some_and(|(high, low)| high > low && high >= 60 && low >= 20)
}
