use sain_core::{Error, Result};

/// Refuses a confidence level outside (0, 1).
///
/// ```
/// assert!(sain_stats::check_level(0.95).is_ok() && sain_stats::check_level(95.0).is_err());
/// ```
pub fn check_level(level: f64) -> Result<()> {
    match level > 0.0 && level < 1.0 {
        true => Ok(()),
        false => Err(Error::parameter("the level", level, "above 0 and below 1, such as 0.95")),
    }
}

pub(crate) fn check_penalty(penalty: f64) -> Result<()> {
    match penalty.is_finite() && penalty >= 0.0 {
        true => Ok(()),
        false => Err(Error::parameter("the penalty", penalty, "finite and at least 0")),
    }
}

pub(crate) fn check_length(what: &str, given: usize, rows: usize) -> Result<()> {
    match given == rows {
        true => Ok(()),
        false => {
            Err(Error::parameter(format!("the number of {what}"), given, format!("{rows}, one per row")))
        }
    }
}

pub(crate) fn check_finite<'a>(what: &str, numbers: impl IntoIterator<Item = &'a f64>) -> Result<()> {
    match numbers.into_iter().all(|number| number.is_finite()) {
        true => Ok(()),
        false => Err(Error::data(
            format!("the {what} hold a number that is missing, infinite or too large"),
            "fill the gaps and rescale the column",
        )),
    }
}

/// A checked weight for each of at least one row.
pub(crate) fn row_weights(weights: Option<&[f64]>, rows: usize) -> Result<Vec<f64>> {
    let weights = weights.map_or_else(|| vec![1.0; rows], <[f64]>::to_vec);
    check_length("weights", weights.len(), rows)?;
    if let Some(weight) = weights.iter().find(|weight| !(weight.is_finite() && **weight >= 0.0)) {
        return Err(Error::parameter("a row's weight", weight, "finite and at least 0"));
    }
    match weights.iter().any(|&weight| weight > 0.0) {
        true => Ok(weights),
        false => Err(Error::too_few("there is no record to estimate from", "add records")),
    }
}
