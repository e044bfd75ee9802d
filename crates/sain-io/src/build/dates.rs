//! Dates and times, as days since 1970-01-01.

use chrono::{DateTime, Datelike, NaiveDate, NaiveTime, Timelike};
use sain_core::{Error, Result};

use super::dictionary::Words;
use crate::DateOrder;
use crate::format::quoted;

const SECONDS_A_DAY: f64 = 86_400.0;
/// Forms with one reading, after `/`, `.`, `-` and `,` have become spaces.
const CLEAR_FORMS: [&str; 3] = ["%Y %m %d", "%d %B %Y", "%B %d %Y"];
const TIME_FORMS: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"];

/// A cell's value if the day comes first, and if the month does.
fn readings(cell: &str) -> [Option<f64>; 2] {
    if cell.len() > 48 || !cell.contains(|c: char| c.is_ascii_digit()) {
        return [None; 2];
    }
    if let Ok(instant) = DateTime::parse_from_rfc3339(cell) {
        return [Some(days(instant.naive_utc().date()) + day_share(instant.naive_utc().time())); 2];
    }
    let (date, share) = match cell.find(':').and_then(|colon| cell[..colon].rfind([' ', 'T'])) {
        Some(at) => {
            match TIME_FORMS.iter().find_map(|form| NaiveTime::parse_from_str(&cell[at + 1..], form).ok()) {
                Some(time) => (&cell[..at], day_share(time)),
                None => return [None; 2],
            }
        }
        None => (cell, 0.0),
    };
    let date = date.replace(['/', '.', '-', ','], " ");
    // SAS writes 01MAR2024.
    let date = match NaiveDate::parse_from_str(&date, "%d%b%Y") {
        Ok(day) if date.len() == 9 => day.format("%Y %m %d").to_string(),
        _ => date,
    };
    if date.split_whitespace().count() != 3 {
        return [None; 2];
    }
    // `%Y` takes any number of digits, and a year of two has no century.
    let read =
        |form: &str| NaiveDate::parse_from_str(date.trim(), form).ok().filter(|date| date.year() >= 1000);
    match CLEAR_FORMS.into_iter().find_map(read) {
        Some(date) => [Some(date); 2],
        None => [read("%d %m %Y"), read("%m %d %Y")],
    }
    .map(|date| date.map(|date| days(date) + share))
}

fn days(date: NaiveDate) -> f64 {
    (date - DateTime::UNIX_EPOCH.date_naive()).num_days() as f64
}

fn day_share(time: NaiveTime) -> f64 {
    (f64::from(time.num_seconds_from_midnight()) + f64::from(time.nanosecond()) / 1e9) / SECONDS_A_DAY
}

/// Whether a cell is a date, or would be with a year of four digits.
pub(super) fn is_date(cell: &str) -> bool {
    let with_century = || {
        let date = cell.split(' ').next()?;
        let (start, year) = date.split_at(date.rfind(['/', '-', '.'])? + 1);
        // With points, short parts are more often a version or an enzyme's number.
        let is_short_date = year.len() == 2 && (date.len() >= 8 || date.contains('/'));
        is_short_date.then(|| format!("{start}20{year}"))
    };
    readings(cell) != [None; 2] || with_century().is_some_and(|cell| readings(&cell) != [None; 2])
}

/// Reads a column of dates. Its cells must settle whether the day or the month comes first, unless `order` does.
pub(super) fn read(words: &Words, order: Option<DateOrder>) -> Result<Vec<f64>> {
    let both = words.convert([Some(f64::NAN); 2], |cell| match readings(cell) {
        [None, None] => Err(Error::data(
            format!("{} is not a date with a year of four digits", quoted(cell)),
            "write it like 2024-12-31, or declare the column categorical (--categorical)",
        )),
        both => Ok(both),
    })?;
    let cell = |row: usize| quoted(&words.levels[words.codes[row] as usize]);
    let shown = || both.iter().find_map(|both| both.iter().position(Option::is_none)).map(|unfit| 1 - unfit);
    let side = order.map(|order| usize::from(order == DateOrder::MonthFirst)).or_else(shown);
    let value = |(row, both): (usize, &[Option<f64>; 2])| {
        let value = match side {
            Some(side) => both[side].ok_or_else(|| {
                let problem = format!("{} has its day and month in another order than expected", cell(row));
                Error::data(problem, "write every date like 2024-12-31")
            }),
            None => both[0].filter(|value| value.is_nan() || both[0] == both[1]).ok_or_else(|| {
                let problem = format!("{} may have the day or the month first", cell(row));
                Error::data(problem, "say which (--dates day-first or --dates month-first)")
            }),
        };
        value.map_err(|error| error.in_row(row))
    };
    both.iter().enumerate().map(value).collect()
}

/// Days since 1970-01-01 as `2024-12-31`, with the time of day if there is one.
pub(crate) fn written_date(days: f64) -> String {
    match DateTime::from_timestamp_millis((days * SECONDS_A_DAY * 1000.0).round() as i64) {
        Some(instant) if instant.time() == NaiveTime::MIN => instant.date_naive().to_string(),
        Some(instant) => instant.naive_utc().to_string(),
        None => days.to_string(),
    }
}
