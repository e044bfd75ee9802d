//! What every front end stands on: records, a recipe, the model that it gives, and that model's answers.

mod answers;
mod dataset;
mod fingerprint;
mod grading;
mod learned;
mod method;
mod model_file;
mod parameters;
#[cfg(feature = "report")]
mod patient_page;
mod recipe;
mod steps;
mod study;
mod tag;

pub use answers::{Answer, Answers, Question, TreatmentAnswer, TreatmentAnswers, Treatments};
pub use dataset::Dataset;
pub use grading::Grading;
pub use learned::Learned;
pub use method::{AnyModel, Method};
pub use model_file::ModelFile;
pub use parameters::Declared;
pub use recipe::Recipe;
pub use study::{Study, Validation};
