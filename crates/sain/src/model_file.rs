//! A fitted model in a file.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use sain_core::{Cohort, Error, Outcome, Result, Target, Task};
use sain_index::{Format, write_private};
use serde::{Deserialize, Serialize};

use crate::AnyModel;

const FORMAT: Format = Format { magic: *b"SAINMODL", version: 1, name: "model file" };

/// A fitted model, with what it predicts. It opens to the bits that were saved.
///
/// Many models hold their training records, so the file is patient data, and only its owner can read it.
/// It holds no key, group or ignored column. Removing a record from a repository does not reach it.
///
/// ```
/// use sain::prelude::*;
/// use sain::{Method, ModelFile};
///
/// # let folder = tempfile::tempdir()?;
/// # let (data, path) = (concat!(env!("CARGO_MANIFEST_DIR"), "/../../data/cleveland.csv"), folder.path().join("m"));
/// let cohort = read_table(data)?.labelled("disease")?;
/// let file = ModelFile::new(Method::from(Wwknn::new()).fit(&cohort)?, &cohort);
/// file.save(&path)?;
/// assert_eq!(ModelFile::open(&path)?.model.predict(cohort.table())?, file.model.predict(cohort.table())?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ModelFile {
    /// The model.
    pub model: AnyModel,
    /// The columns of the outcome it was fitted on.
    pub target: Target,
    /// The kind of that outcome.
    pub task: Task,
    /// The classes, in the order of a prediction's probabilities. Other outcomes have none.
    pub classes: Vec<String>,
    /// The level of the model's intervals.
    pub level: f64,
}

impl ModelFile {
    /// A model that was fitted on `cohort`, with 95% intervals.
    pub fn new(model: AnyModel, cohort: &Cohort) -> Self {
        let classes = match cohort.outcome() {
            Outcome::Classes(labels) => labels.levels().to_vec(),
            _ => Vec::new(),
        };
        Self { model, target: cohort.target().clone(), task: cohort.outcome().task(), classes, level: 0.95 }
    }

    /// Records that the method was given this level.
    pub fn level(self, level: f64) -> Self {
        Self { level, ..self }
    }

    /// Writes the file atomically, in place of any file at `path`.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        write_private(path, &FORMAT.seal(self)?)
    }

    /// Reads a file. Damage and a newer format are different errors.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        FORMAT.unseal(path, &fs::read(path).map_err(|error| Error::io(path, error))?)
    }

    /// Whether `path` is a model file, sound or not. A pipe is never one, and is not read.
    pub fn is_stored_at(path: impl AsRef<Path>) -> bool {
        let mut start = [0; FORMAT.magic.len()];
        let is_read =
            path.as_ref().is_file() && File::open(path).and_then(|mut it| it.read_exact(&mut start)).is_ok();
        // With one damaged byte it is still a model file, and must not be read as a table.
        is_read && start.iter().zip(FORMAT.magic).filter(|(found, magic)| *found != magic).count() <= 1
    }
}
