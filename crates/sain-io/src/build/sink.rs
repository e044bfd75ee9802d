use sain_core::{Error, Result};

use super::dictionary::Dictionary;
use super::numbers::Numbers;
use crate::Reader;
use crate::format::{quoted, unpadded};

/// A column that opens with this many numbers is numeric, and a later word is an error.
const NUMBERS_THAT_SETTLE: usize = 32;

/// Where the cells of one column of the file go.
pub(super) enum Sink {
    Skip,
    /// Numbers so far. Their spellings are kept in case they turn out to be codes.
    Undecided(Numbers, Spellings),
    Numbers(Numbers),
    Words(Dictionary),
    #[cfg(feature = "arrow")]
    Typed(Box<super::Typed>),
}

/// The first numbers of a column as they were written, one a line.
#[derive(Default)]
pub(super) struct Spellings {
    lines: String,
    count: usize,
    pub may_be_lists: bool,
}

impl Sink {
    /// Takes the plain number at `start`, if it is the whole cell, and gives its length.
    #[inline(always)]
    pub(super) fn push_plain(&mut self, line: &str, start: usize, delimiter: u8) -> Option<usize> {
        let rest = line.as_bytes().get(start..)?;
        match self {
            Self::Numbers(numbers) => numbers.push_plain(rest, delimiter),
            Self::Undecided(numbers, _) => {
                let length = numbers.push_plain(rest, delimiter)?;
                self.keep_spelling(&line[start..start + length]);
                Some(length)
            }
            _ => None,
        }
    }

    /// Records how an undecided column's latest number was written.
    pub(super) fn keep_spelling(&mut self, spelling: &str) {
        let Self::Undecided(numbers, spellings) = self else { return };
        if spellings.count == 0 {
            // Growing step by step costs a wide table more than parsing it.
            spellings.lines.reserve(NUMBERS_THAT_SETTLE * (spelling.len() + 2).min(24));
            numbers.reserve(NUMBERS_THAT_SETTLE);
        }
        spellings.lines.extend([spelling, "\n"]);
        spellings.count += 1;
        if spellings.count == NUMBERS_THAT_SETTLE {
            *self = Self::Numbers(std::mem::take(numbers));
        }
    }

    #[inline]
    pub(super) fn push(&mut self, cell: &str, reader: &Reader) -> Result<()> {
        match self {
            Self::Words(words) => words.push(cell, &reader.limits),
            Self::Numbers(numbers) => match numbers.push(cell)? || numbers.push_truth(cell) {
                true => Ok(()),
                false => Err(not_a_number(cell)),
            },
            Self::Undecided(..) => self.push_undecided(cell, reader),
            _ => Ok(()),
        }
    }

    fn push_undecided(&mut self, cell: &str, reader: &Reader) -> Result<()> {
        let Self::Undecided(numbers, spellings) = self else { return Ok(()) };
        // Only the whole file can tell whether `1,3` is a number or a list.
        if cell.contains(',') && spellings.may_be_lists || !numbers.push(cell).unwrap_or(false) {
            let (mut words, mut spellings) = (Dictionary::default(), spellings.lines.lines());
            for number in numbers.values() {
                let spelling = if number.is_nan() { None } else { spellings.next() };
                words.push(spelling.unwrap_or_default(), &reader.limits)?;
            }
            words.push(cell, &reader.limits)?;
            *self = Self::Words(words);
        } else if numbers.values().last().is_some_and(|number| !number.is_nan()) {
            self.keep_spelling(cell.trim());
        }
        Ok(())
    }
}

pub(super) fn not_a_number(cell: &str) -> Error {
    let cell = unpadded(cell);
    let problem = format!("{} is not a number", quoted(cell));
    match cell.contains(|c: char| c.is_ascii_digit()) {
        true => Error::data(problem, "mend the cell, or declare the column categorical"),
        false => Error::data(
            problem,
            "mend the cell, say that it means missing, or declare the column categorical",
        )
        .setting("na", quoted(cell)),
    }
    .setting("categorical", "")
}
