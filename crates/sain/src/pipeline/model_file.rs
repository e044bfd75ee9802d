//! A fitted model in a file.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use sain_core::{
    Cohort, Error, Estimate, Interval, Learner, Outcome, Prediction, Result, Stored, Target, Task,
    positive_by_name,
};
use sain_index::{Format, check_output, write_output};
use serde::{Deserialize, Serialize};

use crate::{AnyModel, Recipe};

const FORMAT: Format = Format { magic: *b"SAINMODL", version: 2, name: "model file" };
const KIND: &str = "a model";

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
pub struct ModelFile<M = AnyModel> {
    /// The model.
    pub model: M,
    /// The columns of the outcome it was fitted on.
    pub target: Target,
    /// The kind of that outcome.
    pub task: Task,
    /// The classes, in the order of a prediction's probabilities. Other outcomes have none.
    pub classes: Vec<String>,
    /// Of two classes, the one whose risk is told.
    #[serde(default)]
    pub positive: Option<String>,
    /// The competing causes, if there are any.
    #[serde(default)]
    pub causes: Vec<String>,
    /// Checksums of the training cohort, by which a test on that very cohort is refused.
    #[serde(default)]
    pub(crate) fingerprint: Vec<u64>,
    /// In version 1, some models left the level of their intervals to the file.
    #[serde(default, rename = "level", skip_serializing_if = "Option::is_none")]
    version_1_level: Option<f64>,
}

impl<M> ModelFile<M> {
    /// A model that was fitted on `cohort`.
    pub fn new(model: M, cohort: &Cohort) -> Self {
        let classes = match cohort.outcome() {
            Outcome::Classes(labels) => labels.levels().to_vec(),
            _ => Vec::new(),
        };
        Self {
            model,
            target: cohort.target().clone(),
            task: cohort.outcome().task(),
            positive: cohort.outcome().positive_class().map(|at| classes[at].clone()),
            classes,
            causes: cohort.causes().map_or(Vec::new(), |causes| causes.levels().to_vec()),
            fingerprint: super::fingerprint::of(cohort),
            version_1_level: None,
        }
    }
}

impl<M: Stored> ModelFile<M> {
    /// Writes the file atomically. It replaces a model file at `path`, and nothing else.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        write_output(path, &self.to_bytes()?, KIND, starts_as_model)
    }

    /// The bytes of the file.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        FORMAT.seal(self)
    }

    /// Reads a file that holds a model of your own type.
    pub fn open_own(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::from_bytes(&fs::read(path).map_err(|error| Error::io(path, error))?, path)
    }

    /// Reads the bytes of a file. Errors call it `name`.
    pub fn from_bytes(bytes: &[u8], name: impl AsRef<Path>) -> Result<Self> {
        let mut file: Self = FORMAT.unseal(name.as_ref(), bytes)?;
        if file.positive.is_none() {
            file.positive = positive_by_name(&file.classes).map(|at| file.classes[at].clone());
        }
        file.version_1_level = file.version_1_level.filter(|&level| level != Interval::DEFAULT_LEVEL);
        Ok(file)
    }
}

impl ModelFile {
    /// Fits a recipe on `cohort`.
    pub fn fit(recipe: &Recipe, cohort: &Cohort) -> Result<Self> {
        Ok(Self::new(recipe.fit(cohort)?, cohort))
    }

    /// Reads a file. Damage and a newer format are different errors. To supply distances of your own,
    /// call this inside [`Distances::supply`](sain_encode::Distances::supply).
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_own(path)
    }

    /// Fails, before any long work, where [`Self::save`] would refuse `path`.
    pub fn check_path(path: impl AsRef<Path>) -> Result<()> {
        check_output(path, KIND, starts_as_model)
    }

    /// Whether `path` is a model file, sound or not. A pipe is never one, and is not read.
    pub fn is_stored_at(path: impl AsRef<Path>) -> bool {
        let mut start = [0; FORMAT.magic.len()];
        path.as_ref().is_file()
            && File::open(path).and_then(|mut it| it.read_exact(&mut start)).is_ok()
            && starts_as_model(&start)
    }

    pub(crate) fn restore_level(&self, predictions: &mut [Prediction]) {
        let Some(level) = self.version_1_level else { return };
        for prediction in predictions {
            match &mut prediction.estimate {
                Estimate::Number(number) => number.interval.iter_mut().for_each(|it| it.level = level),
                Estimate::Class(classes) => classes.set_level = classes.set_level.map(|_| level),
                _ => {}
            }
        }
    }
}

/// With one damaged byte it is still a model file, and must not be read as a table.
fn starts_as_model(start: &[u8]) -> bool {
    start.iter().zip(FORMAT.magic).filter(|(found, magic)| *found == magic).count() + 1 >= FORMAT.magic.len()
}
