use std::collections::HashMap;

use sain_core::{Labels, Result};

use crate::Limits;
use crate::format::{is_missing, unpadded};
use crate::limits::within;

/// Codes each spelling as it comes, so that trimming and parsing happen once per spelling.
#[derive(Default)]
pub(crate) struct Dictionary {
    known: HashMap<Box<str>, u32, foldhash::fast::RandomState>,
    pub codes: Vec<u32>,
    /// Whether some spellings are of numbers that the format stored, whose point is a decimal mark.
    pub holds_stored_numbers: bool,
}

impl Dictionary {
    #[inline]
    pub(crate) fn push(&mut self, cell: &str, limits: &Limits) -> Result<()> {
        let code = self.code(cell, limits)?;
        self.codes.push(code);
        Ok(())
    }

    #[inline]
    pub(crate) fn code(&mut self, cell: &str, limits: &Limits) -> Result<u32> {
        if let Some(&code) = self.known.get(cell) {
            return Ok(code);
        }
        let code = self.known.len() as u32;
        within(self.known.len() + 1, limits.categories, "different values in a column")?;
        self.known.insert(cell.into(), code);
        Ok(code)
    }

    /// Adds gaps up to so many rows.
    #[cfg(feature = "arrow")]
    pub(crate) fn pad(&mut self, rows: usize, limits: &Limits) -> Result<()> {
        (self.codes.len()..rows).try_for_each(|_| self.push("", limits))
    }

    /// The spellings that are no gap, in order, if all of them pass the test.
    pub(super) fn spellings_if(&self, gaps: &[String], test: impl Fn(&str) -> bool) -> Option<Vec<String>> {
        let cells =
            self.known.keys().map(|spelling| unpadded(spelling)).filter(|cell| !is_missing(cell, gaps));
        let mut cells: Vec<String> =
            cells.map(|cell| test(cell).then(|| cell.to_owned())).collect::<Option<_>>()?;
        cells.sort_unstable();
        Some(cells)
    }

    /// The words of a text, without their padding and the usual spellings of a gap.
    pub(super) fn finish(self, gaps: &[String]) -> Words {
        self.words(|spelling| Some(unpadded(spelling)).filter(|cell| !is_missing(cell, gaps)))
    }

    /// The words as `clean` gives them, where `None` is a gap.
    pub(super) fn words(self, clean: impl Fn(&str) -> Option<&str>) -> Words {
        let mut spellings = vec![None; self.known.len()];
        for (spelling, code) in self.known {
            spellings[code as usize] = Some(spelling);
        }
        let mut levels = Vec::new();
        let mut level_of = |spelling: Box<str>| match clean(&spelling) {
            None => Labels::MISSING,
            Some(cell) => {
                levels.push(if cell.len() == spelling.len() { spelling.into() } else { cell.to_owned() });
                levels.len() as u32 - 1
            }
        };
        let renumbered: Vec<u32> = spellings.into_iter().flatten().map(&mut level_of).collect();
        let mut codes = self.codes;
        if levels.len() < renumbered.len() {
            codes.iter_mut().for_each(|code| *code = renumbered[*code as usize]);
        }
        Words { levels, codes, holds_stored_numbers: self.holds_stored_numbers }
    }
}

/// A column of text: its spellings in order of first use, and a code per row.
#[derive(Default)]
pub(super) struct Words {
    pub levels: Vec<String>,
    pub codes: Vec<u32>,
    pub holds_stored_numbers: bool,
}

impl Words {
    pub(super) fn first_row(&self, level: usize) -> usize {
        self.codes.iter().position(|&code| code as usize == level).unwrap_or_default()
    }

    pub(super) fn counts(&self) -> Vec<usize> {
        let mut counts = vec![0; self.levels.len()];
        self.codes
            .iter()
            .filter(|&&code| code != Labels::MISSING)
            .for_each(|&code| counts[code as usize] += 1);
        counts
    }

    /// Converts each spelling once and gives every row its value. An error names the first row at fault.
    pub(super) fn convert<T: Clone>(
        &self,
        missing: T,
        mut convert: impl FnMut(&str) -> Result<T>,
    ) -> Result<Vec<T>> {
        let placed =
            |(level, cell): (usize, &String)| convert(cell).map_err(|e| e.in_row(self.first_row(level)));
        let values: Vec<T> = self.levels.iter().enumerate().map(placed).collect::<Result<_>>()?;
        Ok(self.codes.iter().map(|&code| values.get(code as usize).unwrap_or(&missing).clone()).collect())
    }
}
