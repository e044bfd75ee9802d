//! Which columns a page may name.

use sain_core::{Field, Role, Schema, Table};

/// A schema's criteria, less those that identify a patient.
#[derive(Debug)]
pub(super) struct Shown<'a> {
    pub(super) fields: Vec<&'a Field>,
    hidden: Vec<&'a str>,
}

impl<'a> Shown<'a> {
    /// `records` can clear a column such as `admission_type_id`, whose few values show it to be a
    /// code. Without them its name alone hides it.
    pub(super) fn new(schema: &'a Schema, records: Option<&Table>) -> Self {
        let is_code = |field: &Field| {
            let column = records
                .filter(|records| records.len() > 1)
                .and_then(|records| records.column(&field.name).ok());
            column.is_some_and(|column| column.kind().is_scalar() && !column.looks_like_id())
        };
        let is_shown =
            |field: &&Field| field.role == Role::Criterion && (!field.is_named_like_id() || is_code(field));
        let (fields, hidden): (_, Vec<&Field>) = schema.fields().iter().partition(is_shown);
        Self { fields, hidden: hidden.into_iter().map(|field| field.name.as_str()).collect() }
    }

    /// Whether `text`, such as a flag or the name of a term, is free of hidden columns' names.
    pub(super) fn allows(&self, text: &str) -> bool {
        let is_in_word = |letter: char| letter.is_alphanumeric() || letter == '_';
        !self.hidden.iter().any(|name| {
            text.match_indices(name).any(|(at, _)| {
                !text[..at].ends_with(is_in_word) && !text[at + name.len()..].starts_with(is_in_word)
            })
        })
    }
}
