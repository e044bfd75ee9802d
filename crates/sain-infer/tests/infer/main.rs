//! The neighbourhood methods against reference values, closed forms, SciPy and scikit-learn.

mod clusters;
mod conformance;
mod coverage;
mod delta;
mod fixtures;
mod local;
mod markers;
mod matching;
mod patients;
mod pca;
mod pca_knn;
mod survival;
mod treatment;
mod wwknn;
