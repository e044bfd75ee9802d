//! The kind of a column that nobody declared.

use std::collections::HashSet;

use sain_core::{Error, Field, Kind, Result, truth_of};

use serde::de::IgnoredAny;

use super::dates::{is_date, only_resemble_dates};
use super::dictionary::Words;
use super::numbers::{is_number, mark_of};
use super::sink::not_a_number;
use super::units;
use crate::Decimal;

/// Values of this many words on average are sentences.
const WORDS_OF_FREE_TEXT: usize = 8;

/// Gives the field the kind of its words, and the unit that they share.
pub(super) fn settle(field: &mut Field, words: &Words, file_has_points: bool) -> Result<()> {
    // An HLA allele, such as 02:01, is written like a time.
    let are_alleles =
        field.name.to_lowercase().starts_with("hla") && words.levels.iter().any(|level| level.contains(':'));
    field.kind = if are_alleles || holds_lists(&words.levels, file_has_points) {
        Kind::Nominal
    } else {
        kind_of(words)?
    };
    if field.kind == Kind::Nominal {
        field.unit = units::shared(words)?;
    }
    if field.unit.is_some() {
        field.kind = Kind::Numeric;
    }
    Ok(())
}

/// Whether the cells are like `1,3` in a file whose decimal mark is a point, or like `1,3,4` anywhere.
pub(super) fn holds_lists(levels: &[String], file_has_points: bool) -> bool {
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let is_clear =
        |level: &String| !is_number(level) || file_has_points && mark_of(level) == Some(Decimal::Comma);
    levels.iter().all(|level| level.split(',').map(str::trim).all(is_digits)) && levels.iter().any(is_clear)
}

/// Numbers, dates, yes and no, or categories. A column that is mostly numbers must be wholly so.
fn kind_of(words: &Words) -> Result<Kind> {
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
    let is_list =
        |level: &String| level.starts_with(['[', '{']) && serde_json::from_str::<IgnoredAny>(level).is_ok();
    if levels.iter().all(is_list) {
        let remedy = "declare its kind in a schema file, such as signal, embedding or set, or ignore it";
        return Err(Error::data("the column holds lists or objects", remedy));
    }
    Ok(Kind::Nominal)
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
