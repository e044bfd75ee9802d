use serde::de::DeserializeOwned;
use serde::{Deserializer, Serialize};

/// A model that can be kept in a model file.
///
/// Its serde form holds every number that prediction needs, and deserialising checks it, so that
/// an opened model never panics and a later release never changes its answers.
pub trait Stored: Serialize + DeserializeOwned {
    /// The version of the form that is written. A form that was released never changes: it gets a successor.
    const VERSION: u32 = 1;

    /// Reads a form from before [`Self::VERSION`], and migrates it.
    fn migrate<'de, D: Deserializer<'de>>(version: u32, _form: D) -> Result<Self, D::Error> {
        Err(serde::de::Error::custom(format!("this model never had a version {version}")))
    }
}
