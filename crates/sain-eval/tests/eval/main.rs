//! Tests through the public API, with small learners of their own.

mod compare;
mod conformal;
mod conformance;
mod evaluation;
mod folds;
mod intervals;
mod outside;
mod references;
mod steps;
mod support;
