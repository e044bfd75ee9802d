//! Holds a reader's declarations against the schema that a repository or model has stored.

use std::mem::discriminant;

use sain_core::{Error, Field, Kind, Result, Role, Schema, Setting, Target};

use crate::Reader;

impl Reader {
    /// Kinds and the key are stored with a repository or model. This reader's own declarations may repeat
    /// them, but not change them. Those of a schema file do not count, as it may describe other columns too.
    ///
    /// ```
    /// let stored = sain_io::Reader::new().read_bytes("age,cp\n63,1\n")?.schema();
    /// assert!(sain_io::Reader::new().categorical(["cp"]).check_kinds(&stored).is_err());
    /// # Ok::<(), sain_core::Error>(())
    /// ```
    pub fn check_kinds(&self, stored: &Schema) -> Result<()> {
        for (name, declaration) in &self.declared.columns[self.from_file..] {
            let field = field(stored, name);
            let has_kind = |kind: &Kind| match field {
                Some(field) if *kind == Kind::Nominal => field.kind.holds_labels(),
                field => field.is_some_and(|field| discriminant(&field.kind) == discriminant(kind)),
            };
            if let Some(kind) = declaration.kind.as_ref().filter(|kind| !has_kind(kind)) {
                return Err(contradiction(name, setting_of(kind)));
            }
            if declaration.role == Some(Role::Key) && field.is_none_or(|field| field.role != Role::Key) {
                return Err(contradiction(name, "key"));
            }
        }
        Ok(())
    }

    /// The same for the other roles, where the stored columns are used as they are.
    pub fn check_roles(&self, stored: &Schema) -> Result<()> {
        let role = |name: &str| field(stored, name).map(|field| field.role);
        for (name, declaration) in &self.declared.columns[self.from_file..] {
            match (declaration.role, role(name)) {
                (Some(Role::Ignored), Some(Role::Criterion)) => return Err(contradiction(name, "ignore")),
                (Some(Role::Group), Some(Role::Criterion)) => return Err(contradiction(name, "group")),
                _ => {}
            }
        }
        let mut outcomes = self.declared.target.iter().flat_map(Target::columns);
        match outcomes.find(|name| role(name) != Some(Role::Outcome)) {
            Some(name) => Err(contradiction(name, "target")),
            None => Ok(()),
        }
    }
}

fn field<'a>(schema: &'a Schema, name: &str) -> Option<&'a Field> {
    schema.field(name).or_else(|| schema.fields().iter().find(|field| field.name.eq_ignore_ascii_case(name)))
}

fn setting_of(kind: &Kind) -> &'static str {
    match kind {
        Kind::Nominal => "categorical",
        Kind::Signal(_) => "series",
        Kind::Image(_) => "image",
        Kind::Text(_) => "text",
        _ => "kind",
    }
}

fn contradiction(column: &str, setting: &'static str) -> Error {
    Error::Inapplicable {
        setting: Setting { name: setting, value: column.to_owned() },
        reason: "differs from what is stored; to change that, index or fit the original table again".into(),
    }
}
