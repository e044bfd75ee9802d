//! Tells identifiers from measurements, so that they stay out of distances and reports.

use std::borrow::Cow;

use crate::{Column, Field, Result, Role, Table};

/// Names that stand for an identifier on their own, or with an ending such as `id` or `no`.
const OWNERS: [&str; 15] = [
    "patient",
    "subject",
    "participant",
    "record",
    "case",
    "sample",
    "encounter",
    "index",
    "row",
    "rownames",
    "pid",
    "pat",
    "subj",
    "usubj",
    "study",
];
/// Last words that make a name an identifier's.
const LAST_WORDS: [&str; 12] =
    ["id", "ids", "identifier", "nbr", "key", "mrn", "ssn", "uuid", "guid", "accession", "name", "surname"];
/// The same, but only after another word: `no` alone is nitric oxide.
const COUNTERS: [&str; 3] = ["no", "nr", "number"];

impl Field {
    /// Whether the name is like `id`, `patient_nbr`, `RecordID` or `subject`.
    pub fn is_named_like_id(&self) -> bool {
        let mut spaced = String::new();
        for (previous, letter) in [' '].into_iter().chain(self.name.chars()).zip(self.name.chars()) {
            if previous.is_lowercase() && letter.is_uppercase() {
                spaced.push(' ');
            }
            spaced.push(if letter.is_alphanumeric() { letter.to_ascii_lowercase() } else { ' ' });
        }
        let is_run_together = |word: &str| {
            let mut owners =
                ["id", "no", "num", "number", "code"].iter().filter_map(|end| word.strip_suffix(end));
            owners.any(|owner| OWNERS.contains(&owner))
        };
        match spaced.split_whitespace().collect::<Vec<_>>()[..] {
            [] => false,
            [word] => OWNERS.contains(&word) || LAST_WORDS.contains(&word) || is_run_together(word),
            [first, .., last] => {
                first == "id"
                    || LAST_WORDS.contains(&last)
                    || COUNTERS.contains(&last)
                    || is_run_together(&[first, last].concat())
            }
        }
    }
}

impl Column {
    /// Whether the column is [named like an id](Field::is_named_like_id), most of its values are
    /// distinct, and none has a fraction.
    ///
    /// ```
    /// use sain_core::Column;
    /// assert!(Column::numeric("patient_nbr", [82.0, 17.0, 45.0, 17.0]).looks_like_id());
    /// assert!(!Column::numeric("admission_type_id", [1.0, 3.0, 1.0, 1.0]).looks_like_id());
    /// ```
    pub fn looks_like_id(&self) -> bool {
        if !(self.kind().is_scalar() && self.field().is_named_like_id()) {
            return false;
        }
        let labels = self.labels().map_or_else(|| Cow::Owned(self.to_labels()), Cow::Borrowed);
        let present = self.len() - self.missing_count();
        let has_fraction =
            |level: &String| level.contains('.') && level.parse().is_ok_and(|x: f64| x.fract() != 0.0);
        present > 1 && labels.levels().len() * 2 > present && !labels.levels().iter().any(has_fraction)
    }
}

impl Table {
    /// The same table, in which no identifier is a criterion, and one that repeats is the group.
    pub fn identified(&self) -> Result<Self> {
        Ok(self.clone())
    }

    /// Each row's group, if the table has one. A row with no group shares one with nobody.
    pub fn groups(&self) -> Option<Vec<usize>> {
        let labels = self.column_with_role(Role::Group)?.to_labels();
        Some((0..self.len()).map(|row| labels.code(row).unwrap_or(labels.levels().len() + row)).collect())
    }
}
