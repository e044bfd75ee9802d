//! The builder's entries for formats that store numbers as numbers.

use sain_core::Result;

use super::Builder;
use super::sink::Sink;

impl Builder<'_> {
    /// Adds a number to the open row. A column of categories takes its `spelling`.
    pub(crate) fn push_number(
        &mut self,
        column: usize,
        value: f64,
        spelling: &dyn std::fmt::Display,
    ) -> Result<()> {
        let sink = &mut self.sinks[column];
        let is_taken = match sink {
            Sink::Words(words) => {
                words.holds_stored_numbers = true;
                false
            }
            Sink::Numbers(numbers) | Sink::Undecided(numbers, ..) => numbers.push_value(value),
            _ => true,
        };
        if !is_taken {
            return self.push(column, &spelling.to_string());
        }
        if matches!(sink, Sink::Undecided(..)) {
            sink.keep_spelling(&spelling.to_string());
        }
        Ok(())
    }
}
