//! Methods by name, and model files.

mod methods;
mod model_files;
mod outcomes;
mod readme;
mod recipes;
mod released;
