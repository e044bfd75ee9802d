//! The kind of a column that nobody declared.

use std::collections::HashSet;

use sain_core::{Error, Kind, Result, truth_of};

use serde::de::IgnoredAny;

use super::dates::{is_date, only_resemble_dates};
use super::dictionary::Words;
use super::numbers::is_number;
use super::sink::not_a_number;
use crate::format::quoted;

/// More values than this, each a number with a unit, are measurements and not categories.
const MOST_CATEGORIES_WITH_UNITS: usize = 10;
/// Values of this many words on average are sentences.
const WORDS_OF_FREE_TEXT: usize = 8;

/// Numbers, dates, yes and no, or categories. A column that is mostly numbers must be wholly so.
pub(super) fn kind_of(words: &Words) -> Result<Kind> {
    let (levels, counts) = (&words.levels, words.counts());
    let is_mostly = |fits: &[bool]| {
        let cells: usize = counts.iter().zip(fits).map(|(count, &fits)| count * usize::from(fits)).sum();
        cells * 2 >= counts.iter().sum() || fits.iter().filter(|&&fits| fits).count() * 2 > fits.len()
    };
    let numbers: Vec<bool> = levels.iter().map(|level| is_number(level)).collect();
    let Some(stray) = numbers.iter().position(|is_number| !is_number) else { return Ok(Kind::Numeric) };
    if let Some(truths) = levels.iter().map(|level| truth_of(level)).collect::<Option<HashSet<bool>>>() {
        // A column of nothing but "no" may have other categories elsewhere.
        return Ok(if truths.len() == 2 { Kind::Boolean } else { Kind::Nominal });
    }
    if is_mostly(&numbers) {
        return Err(not_a_number(&levels[stray]).in_row(words.first_row(stray)));
    }
    if is_mostly(&levels.iter().map(|level| is_date(level)).collect::<Vec<_>>())
        && !only_resemble_dates(levels)
    {
        return Ok(Kind::Date);
    }
    if levels.len() > MOST_CATEGORIES_WITH_UNITS
        && is_mostly(&levels.iter().map(|l| has_unit(l)).collect::<Vec<_>>())
    {
        let problem =
            format!("{} is a number with a unit or sign, like most of its column", quoted(&levels[stray]));
        let remedy = "keep the numbers alone, or declare the column categorical (--categorical)";
        return Err(Error::data(problem, remedy).in_row(words.first_row(stray)));
    }
    let is_list =
        |level: &String| level.starts_with(['[', '{']) && serde_json::from_str::<IgnoredAny>(level).is_ok();
    if levels.iter().all(is_list) {
        let remedy = "declare its kind in a schema file, such as signal, embedding or set, or ignore it";
        return Err(Error::data("the column holds lists or objects", remedy));
    }
    Ok(Kind::Nominal)
}

/// Whether a cell is like `12%`, `$5`, `<0.1`, `(3.5)` or `80 kg`.
fn has_unit(cell: &str) -> bool {
    let bare = cell.trim_start_matches(['<', '>', '=', '≤', '≥', '~', '$', '€', '£', '(', '\'', '"', ' ']);
    let number = bare.trim_end_matches(|c: char| !c.is_ascii_digit());
    let unit = &bare[number.len()..];
    is_number(number)
        && unit.len() <= 8
        && !unit.contains('_')
        && (unit.len() != 1 || !unit.starts_with(char::is_alphabetic))
}

/// What the user may not expect of a column that was inferred to hold categories.
pub(super) fn doubt(name: &str, words: &Words) -> Option<String> {
    let levels = &words.levels;
    if levels.iter().map(|level| level.split(' ').count()).sum::<usize>()
        >= WORDS_OF_FREE_TEXT * levels.len().max(1)
    {
        return Some(format!(
            "column {name:?} is read as categories; if it is free text, declare it as text"
        ));
    }
    let number = levels.iter().find(|level| is_number(level))?;
    Some(format!("column {name:?} is read as categories, though it holds numbers such as {number}"))
}
