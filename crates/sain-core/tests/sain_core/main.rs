//! Tables and their operations.

mod identifiers;
mod operations;
mod values;
