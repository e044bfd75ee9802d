//! Checks against closed forms and values from SciPy, scikit-learn and scikit-survival.

mod eigen;
mod fits;
mod lipids;
mod patients;
mod summaries;
mod survival;
