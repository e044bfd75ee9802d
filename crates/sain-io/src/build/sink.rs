use sain_core::{Error, Result};

use super::dictionary::Dictionary;
use super::numbers::Numbers;
use crate::Reader;
use crate::format::{quoted, unpadded};

/// A column that opens with this many numbers is numeric, and a later word is an error.
pub(super) const NUMBERS_THAT_SETTLE: usize = 100;

/// Where the cells of one column of the file go.
pub(super) enum Sink {
    Skip,
    /// Numbers so far. Their spellings are kept, one a line, in case they turn out to be codes.
    Undecided(Numbers, String, usize),
    Numbers(Numbers),
    Words(Dictionary),
}

impl Sink {
    /// Takes the plain number that `rest` starts with, if it is the whole cell, and gives its length.
    #[inline(always)]
    pub(super) fn push_plain(&mut self, rest: &[u8], delimiter: u8) -> Option<usize> {
        if let Self::Numbers(numbers) = self { numbers.push_plain(rest, delimiter) } else { None }
    }

    #[inline]
    pub(super) fn push(&mut self, cell: &str, reader: &Reader) -> Result<()> {
        match self {
            Self::Skip => Ok(()),
            Self::Words(words) => words.push(cell, &reader.limits),
            Self::Numbers(numbers) => {
                match numbers.push(cell, reader.format())? || numbers.push_truth(cell) {
                    true => Ok(()),
                    false => Err(not_a_number(cell)),
                }
            }
            Self::Undecided(..) => self.push_undecided(cell, reader),
        }
    }

    fn push_undecided(&mut self, cell: &str, reader: &Reader) -> Result<()> {
        let Self::Undecided(numbers, spellings, count) = self else { return Ok(()) };
        if !numbers.push(cell, reader.format()).unwrap_or(false) {
            let (mut words, mut spellings) = (Dictionary::default(), spellings.lines());
            for number in numbers.values() {
                let spelling = if number.is_nan() { None } else { spellings.next() };
                words.push(spelling.unwrap_or_default(), &reader.limits)?;
            }
            words.push(cell, &reader.limits)?;
            *self = Self::Words(words);
        } else if numbers.values().last().is_some_and(|number| !number.is_nan()) {
            spellings.extend([cell.trim(), "\n"]);
            *count += 1;
            if *count == NUMBERS_THAT_SETTLE {
                *self = Self::Numbers(std::mem::take(numbers));
            }
        }
        Ok(())
    }
}

pub(super) fn not_a_number(cell: &str) -> Error {
    Error::data(
        format!("{} is not a number", quoted(unpadded(cell))),
        "mend the cell, or declare the column categorical (--categorical)",
    )
}
