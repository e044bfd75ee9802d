//! Dates and times as text, and as days since 1970-01-01.

use chrono::{DateTime, Datelike, NaiveDate, NaiveTime, Timelike};

const SECONDS_A_DAY: f64 = 86_400.0;
/// Forms with one reading, after `/`, `.`, `-` and `,` have become spaces.
const CLEAR_FORMS: [&str; 3] = ["%Y %m %d", "%d %B %Y", "%B %d %Y"];
const TIME_FORMS: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p"];

/// What a date or time means, in days since 1970-01-01 and in UTC. A time alone is a share of day 0.
///
/// ```
/// use sain_core::DateReadings;
/// assert_eq!(DateReadings::of("1970-01-02 13:00+01").clear(), Some(1.5));
/// let open = DateReadings::of("01/02/1970");
/// assert_eq!((open.day_first, open.month_first, open.clear()), (Some(31.0), Some(1.0), None));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct DateReadings {
    /// The value if the day comes before the month, or if the order is not in doubt.
    pub day_first: Option<f64>,
    /// The value if the month comes before the day, or if the order is not in doubt.
    pub month_first: Option<f64>,
}

impl DateReadings {
    /// Reads a date with a year of four digits, a month such as `2020-01`, a time, or a date and a time.
    pub fn of(text: &str) -> Self {
        let text = text.trim();
        if text.len() > 48 || !text.contains(|c: char| c.is_ascii_digit()) {
            return Self::default();
        }
        if let Some(share) = clock(text) {
            return Self { day_first: Some(share), month_first: Some(share) };
        }
        let Some((date, share)) = date_and_time(text) else { return Self::default() };
        let [day_first, month_first] = dates(date).map(|date| {
            date.map(|date| (date - DateTime::UNIX_EPOCH.date_naive()).num_days() as f64 + share)
        });
        Self { day_first, month_first }
    }

    /// Whether the text is a date in either order.
    pub fn is_date(self) -> bool {
        self != Self::default()
    }

    /// The value, unless there is none or there are two.
    pub fn clear(self) -> Option<f64> {
        match (self.day_first, self.month_first) {
            (Some(a), Some(b)) if a != b => None,
            (a, b) => a.or(b),
        }
    }
}

/// The part that is the date, and the time as a share of a day in UTC.
fn date_and_time(text: &str) -> Option<(&str, f64)> {
    let Some(colon) = text.find(':') else { return Some((text, 0.0)) };
    // SAS writes 01MAR2024:10:00:00.
    let at = text[..colon].rfind([' ', 'T']).filter(|at| colon - at <= 3).unwrap_or(colon);
    let time = text[at + 1..].trim_end_matches("UTC").trim_end_matches("GMT").trim_end_matches('Z');
    let Some(sign) = time.rfind(['+', '-']) else { return Some((&text[..at], clock(time)?)) };
    let digits = time[sign + 1..].trim_end().replace(':', "");
    let minutes = match (digits.len(), digits.parse::<u32>().ok()?) {
        (2, hours) => hours * 60,
        (4, both) => both / 100 * 60 + both % 100,
        _ => return None,
    };
    let east = f64::from(minutes * 60) * if time[sign..].starts_with('+') { 1.0 } else { -1.0 };
    Some((&text[..at], (seconds(&time[..sign])? - east) / SECONDS_A_DAY))
}

fn clock(text: &str) -> Option<f64> {
    Some(seconds(text)? / SECONDS_A_DAY)
}

fn seconds(text: &str) -> Option<f64> {
    // With one digit after the colon it is a ratio.
    text.split_once(':')?.1.get(..2).filter(|minutes| minutes.bytes().all(|byte| byte.is_ascii_digit()))?;
    let time = TIME_FORMS.iter().find_map(|form| NaiveTime::parse_from_str(text.trim(), form).ok())?;
    Some(f64::from(time.num_seconds_from_midnight()) + f64::from(time.nanosecond()) / 1e9)
}

/// The date if the day comes first, and if the month does.
fn dates(text: &str) -> [Option<NaiveDate>; 2] {
    let mut date = text.replace(['/', '.', '-', ','], " ");
    if let (7, Some(b'-' | b'/')) = (text.len(), text.as_bytes().get(4)) {
        date += " 1";
    } else if let (9, Ok(day)) = (text.len(), NaiveDate::parse_from_str(&date, "%d%b%Y")) {
        date = day.format("%Y %m %d").to_string();
    }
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
}

/// Days since 1970-01-01 as `2024-12-31`, with the time of day if there is one.
pub(super) fn written(days: f64) -> String {
    match DateTime::from_timestamp_millis((days * SECONDS_A_DAY * 1000.0).round() as i64) {
        Some(instant) if instant.time() == NaiveTime::MIN => instant.date_naive().to_string(),
        Some(instant) if (0.0..1.0).contains(&days) => instant.time().to_string(),
        Some(instant) => instant.naive_utc().to_string(),
        None => days.to_string(),
    }
}
