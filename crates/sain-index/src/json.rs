//! Answers as lines of JSON.

use std::io::{self, Write};

use sain_core::{Error, RecordId, Role, Table};

use crate::{Matches, Repository, Search};

/// Lines are handed on once they fill this many bytes, so that a reader can work meanwhile.
const BYTES_AT_ONCE: usize = 1 << 15;
const EIGHT_DIGITS: u64 = 100_000_000;
const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);

impl Repository {
    /// Writes each [`Answer`](crate::Answer) of [`Self::find`] as a line of JSON.
    ///
    /// ```
    /// use sain_core::{Column, Table};
    /// use sain_index::{Repository, Search};
    ///
    /// let repository = Repository::new(&Table::new([Column::numeric("age", [40.0, 80.0])])?)?;
    /// let (queries, mut text) = (Table::new([Column::numeric("age", [70.0])])?, Vec::new());
    /// repository.write_json(&queries, &Search::nearest(1), &mut text)??;
    /// assert_eq!(text, b"{\"query\":0,\"neighbours\":[{\"id\":1,\"distance\":0.25}]}\n");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// The outer error is the search's, and the inner one the writer's.
    pub fn write_json(
        &self,
        queries: &Table,
        search: &Search,
        out: &mut dyn Write,
    ) -> Result<io::Result<()>, Error> {
        let mut text = Vec::with_capacity(2 * BYTES_AT_ONCE);
        let mut end_line = |text: &mut Vec<u8>| {
            text.push(b'\n');
            if text.len() >= BYTES_AT_ONCE {
                out.write_all(text).map_err(Stop::Writer)?;
                text.clear();
            }
            Ok(())
        };
        let is_bare = !(search.wants_records || search.wants_shares)
            && self.catalogue.annotations().iter().all(|field| field.role == Role::Group)
            && queries.column_with_role(Role::Key).is_none();
        let outcome = match is_bare {
            true => self.search_each(queries, search, |row, matches| {
                push_bare(&mut text, queries.ids()[row], &matches)?;
                end_line(&mut text)
            }),
            false => self.find_each(queries, search, |answer| {
                serde_json::to_writer(&mut text, &answer)?;
                end_line(&mut text)
            }),
        };
        match outcome {
            Ok(()) => Ok(out.write_all(&text)),
            Err(Stop::Writer(error)) => Ok(Err(error)),
            Err(Stop::Search(error)) => Err(error),
        }
    }
}

enum Stop {
    Search(Error),
    Writer(io::Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Search(error)
    }
}

impl From<serde_json::Error> for Stop {
    fn from(error: serde_json::Error) -> Self {
        Self::Writer(error.into())
    }
}

/// An answer of ids and distances alone, as serde writes it. On a narrow table serde would take longer than the search.
fn push_bare(text: &mut Vec<u8>, query: RecordId, matches: &Matches) -> serde_json::Result<()> {
    text.extend_from_slice(b"{\"query\":");
    push_id(text, query)?;
    text.extend_from_slice(b",\"neighbours\":[");
    for hit in &matches.hits {
        text.extend_from_slice(b"{\"id\":");
        push_id(text, hit.id)?;
        text.extend_from_slice(b",\"distance\":");
        push_distance(text, hit.distance)?;
        text.extend_from_slice(b"},");
    }
    text.pop_if(|last| *last == b',');
    text.push(b']');
    if !matches.flags.is_empty() {
        text.extend_from_slice(b",\"flags\":");
        serde_json::to_writer(&mut *text, &matches.flags)?;
    }
    text.push(b'}');
    Ok(())
}

#[inline]
fn push_id(text: &mut Vec<u8>, id: RecordId) -> serde_json::Result<()> {
    if !(1..EIGHT_DIGITS).contains(&id.0) {
        return serde_json::to_writer(text, &id);
    }
    let digits = eight_digits(id.0);
    let leading_zeros = digits.trailing_zeros() / 8;
    text.extend_from_slice(&((digits | ZEROS) >> (8 * leading_zeros)).to_le_bytes());
    text.truncate(text.len() - leading_zeros as usize);
    Ok(())
}

/// A distance is rounded to 12 decimals, so those decimals are its shortest form.
#[inline]
fn push_distance(text: &mut Vec<u8>, distance: f64) -> serde_json::Result<()> {
    if !(1e-4..1.0).contains(&distance) {
        return serde_json::to_writer(text, &distance);
    }
    let units = (distance * 1e12 + 0.5) as i64 as u64;
    let digits = u128::from(eight_digits(units / EIGHT_DIGITS) >> 32) << 16
        | u128::from(eight_digits(units % EIGHT_DIGITS)) << 48;
    text.extend_from_slice(&(digits | u128::from_le_bytes(*b"0.00000000000000")).to_le_bytes());
    text.truncate(text.len() - digits.leading_zeros() as usize / 8);
    Ok(())
}

/// A digit in each byte, the most significant in the lowest. Each step halves every group of digits at once.
#[inline]
fn eight_digits(number: u64) -> u64 {
    let fours = (number / 10_000) | ((number % 10_000) << 32);
    let hundreds = ((fours * 10_486) >> 20) & 0x7F_0000_007F;
    let twos = hundreds | ((fours - 100 * hundreds) << 16);
    let tens = ((twos * 103) >> 10) & 0x000F_000F_000F_000F;
    tens | ((twos - 10 * tens) << 8)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_written_as_serde_writes_them() {
        let scattered = (0..20_000u64).map(|at| at.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (20 + at % 44));
        let round = (0..=12).flat_map(|power| (1..100).map(move |times| times * 10u64.pow(power)));
        for number in scattered.chain(round.flat_map(|it| [it - 1, it, it + 1])).chain([u64::MAX]) {
            let (distance, mut text) = ((number % 1_000_000_000_001) as f64 / 1e12, b"[".to_vec());
            push_id(&mut text, RecordId(number)).unwrap();
            text.push(b',');
            push_distance(&mut text, distance).unwrap();
            text.push(b']');
            assert_eq!(text, serde_json::to_vec(&(RecordId(number), distance)).unwrap());
        }
    }
}
