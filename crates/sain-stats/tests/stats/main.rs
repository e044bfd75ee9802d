//! Checks against closed forms and values from SciPy, scikit-learn and scikit-survival.

mod fits;
mod lipids;
mod summaries;
mod survival;
