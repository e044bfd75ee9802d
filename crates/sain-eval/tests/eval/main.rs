//! Tests through the public API, with small learners of their own.

mod conformance;
mod folds;
mod support;
