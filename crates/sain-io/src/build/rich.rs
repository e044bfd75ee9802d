//! Cells that are more than one number or label.

use std::borrow::Cow;

use sain_core::{Error, Field, Image, Kind, Result, Signal, Value};

use super::dictionary::Words;
use crate::format::quoted;
use crate::limits::within;
use crate::{Reader, media};

/// One value per row from columns of numbers.
pub(super) fn gathered(field: &Field, members: &[Cow<[f64]>], notes: &mut Vec<String>) -> Result<Vec<Value>> {
    let mut mended = 0;
    let mut numbers = Vec::with_capacity(members.len());
    let mut value = |row: usize| {
        numbers.clear();
        numbers.extend(members.iter().map(|member| member[row]));
        let Some(last) = numbers.iter().rposition(|number| !number.is_nan()) else {
            return Ok(Value::Missing);
        };
        if matches!(field.kind, Kind::Signal(_)) {
            numbers.truncate(last + 1);
            mended += usize::from(bridge_gaps(&mut numbers));
        } else if let Some(gap) = numbers.iter().position(|number| number.is_nan()) {
            let problem = format!("value {gap} of the {} is missing", field.kind);
            return Err(Error::data(problem, "fill it in, or leave all its cells empty"));
        }
        from_numbers(field, &numbers)
    };
    let rows = 0..members.first().map_or(0, |member| member.len());
    let values = rows.map(|row| value(row).map_err(|error| error.in_row(row))).collect();
    if mended > 0 {
        notes.push(format!(
            "{mended} signals of {:?} have gaps, which are bridged by straight lines",
            field.name
        ));
    }
    values
}

/// Fills the gaps of a signal whose last sample is known, and says whether there were any.
fn bridge_gaps(samples: &mut [f64]) -> bool {
    let (mut next, mut any) = (0, false);
    for at in 0..samples.len() {
        if samples[at].is_nan() {
            continue;
        }
        let (from, to) = (samples[if next == 0 { at } else { next - 1 }], samples[at]);
        for (step, sample) in samples[next..at].iter_mut().enumerate() {
            *sample = from + (to - from) * (step + 1) as f64 / (at - next + 1) as f64;
            any = true;
        }
        next = at + 1;
    }
    any
}

/// One value per row from a column of text.
pub(super) fn written(field: &Field, words: &Words, reader: &Reader) -> Result<Vec<Value>> {
    let (mut length, mut decoded) = (None, 0);
    words.convert(Value::Missing, |cell| {
        let value = parse(field, cell, reader)?;
        let own = match &value {
            Value::Vector(numbers) => numbers.len(),
            Value::Bits(bits) => bits.len(),
            Value::Signal(_) | Value::Image(_) => {
                decoded += media::size(&value);
                return within(decoded, reader.limits.cells, "samples in a column").map(|()| value);
            }
            _ => return Ok(value),
        };
        match *length.get_or_insert(own) {
            first if first == own => Ok(value),
            first => Err(Error::data(
                format!("the cell holds {own} values, and the first {first}"),
                "give each as many",
            )),
        }
    })
}

fn parse(field: &Field, cell: &str, reader: &Reader) -> Result<Value> {
    let unfit = |example: &str| {
        Error::data(
            format!("{} does not suit a {} column", quoted(cell), field.kind),
            format!("write it like {example}"),
        )
    };
    let nested = || serde_json::from_str::<Vec<Vec<f64>>>(cell).ok();
    match &field.kind {
        Kind::Set => Ok(set(cell)),
        Kind::Bits if cell.bytes().all(|byte| matches!(byte, b'0' | b'1')) => {
            Ok(cell.bytes().map(|byte| byte == b'1').collect::<Vec<_>>().into())
        }
        Kind::Bits => from_numbers(field, &list(cell).ok_or_else(|| unfit("0110"))?),
        Kind::Colour => {
            from_numbers(field, &hex_colour(cell).or_else(|| list(cell)).ok_or_else(|| unfit("#ff8000"))?)
        }
        Kind::Distribution | Kind::Embedding => {
            from_numbers(field, &list(cell).ok_or_else(|| unfit("0.2 0.5 0.3"))?)
        }
        Kind::Signal(_) | Kind::Image(_) => match (list(cell), nested(), &field.kind) {
            (Some(numbers), ..) => from_numbers(field, &numbers),
            (_, Some(channels), Kind::Signal(_)) => Signal::from_channels(channels).map(Value::from),
            (_, Some(rows), _) if rows.iter().all(|row| row.len() == rows[0].len()) => {
                image(rows.first().map_or(0, Vec::len), &rows.concat())
            }
            (_, Some(_), _) => Err(unfit("[[0, 255], [255, 0]]")),
            _ => media::referenced(cell, &field.kind, reader),
        },
        _ => Ok(cell.into()),
    }
}

pub(super) fn from_numbers(field: &Field, numbers: &[f64]) -> Result<Value> {
    let require =
        |fits: bool, rule: &str| if fits { Ok(()) } else { Err(Error::data(rule, "mend the cell")) };
    match &field.kind {
        Kind::Signal(_) => return Signal::new(numbers).map(Value::from),
        Kind::Image(_) => {
            let remedy = "give its size, or write it as a list of rows";
            let width = field.span.as_ref().and_then(|span| span.width);
            return image(
                width.ok_or_else(|| {
                    Error::data("the image's width is not known", remedy).setting("image", "PREFIX:WxH")
                })?,
                numbers,
            );
        }
        Kind::Bits => {
            require(numbers.iter().all(|&bit| bit == 0.0 || bit == 1.0), "a bit is 0 or 1")?;
            return Ok(numbers.iter().map(|&bit| bit == 1.0).collect::<Vec<_>>().into());
        }
        Kind::Colour => require(
            numbers.len() == 3 && numbers.iter().all(|part| (0.0..=255.0).contains(part)),
            "a colour is red, green and blue from 0 to 255",
        )?,
        Kind::Distribution => require(
            numbers.iter().all(|&share| share >= 0.0) && numbers.iter().any(|&share| share > 0.0),
            "a distribution has no negative share, and at least one above 0",
        )?,
        _ => {}
    }
    Ok(Value::Vector(numbers.into()))
}

pub(super) fn image(width: usize, pixels: &[f64]) -> Result<Value> {
    let pixels: Vec<f32> = pixels.iter().map(|&pixel| pixel as f32).collect();
    Image::new(width, pixels.len() / width.max(1), pixels).map(Value::from)
}

/// Members parted by the first of `|`, `;` and `,` that occurs, or a JSON list.
fn set(cell: &str) -> Value {
    if let Ok(members) = serde_json::from_str::<Vec<String>>(cell) {
        return Value::set(members);
    }
    let inner = cell.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(cell);
    let separator = ['|', ';'].into_iter().find(|&separator| inner.contains(separator)).unwrap_or(',');
    // Python prints a list of words with apostrophes.
    let members = inner.split(separator).map(|member| match inner.len() < cell.len() {
        true => member.trim().trim_matches('\''),
        false => member.trim(),
    });
    Value::set(members.filter(|member| !member.is_empty()))
}

/// Finite numbers parted by spaces, `;`, `|` or commas, in brackets or not.
fn list(cell: &str) -> Option<Vec<f64>> {
    let inner = cell.strip_prefix("rgb").unwrap_or(cell);
    let inner =
        inner.strip_prefix(['[', '(']).and_then(|rest| rest.strip_suffix([']', ')'])).unwrap_or(inner);
    let is_separator = |c: char| c.is_whitespace() || c == ';' || c == '|';
    // Beside another separator, a comma inside a number is refused: it may be a decimal mark.
    let parts: Vec<&str> = match inner.contains(is_separator) {
        true => inner
            .split(is_separator)
            .map(|part| part.trim_end_matches(','))
            .filter(|p| !p.is_empty())
            .collect(),
        false => inner.split(',').collect(),
    };
    let number = |part: &&str| part.parse().ok().filter(|number: &f64| number.is_finite());
    parts.iter().map(number).collect::<Option<Vec<f64>>>().filter(|numbers| !numbers.is_empty())
}

fn hex_colour(cell: &str) -> Option<Vec<f64>> {
    let digits: Vec<u32> =
        cell.strip_prefix('#')?.chars().map(|digit| digit.to_digit(16)).collect::<Option<_>>()?;
    let parts = matches!(digits.len(), 3 | 6).then(|| digits.chunks(digits.len() / 3))?;
    Some(parts.map(|part| f64::from(part[0] * 16 + part[part.len() - 1])).collect())
}
