use ndarray::{Array1, Array2, ArrayView2, Axis};
use sain_core::Result;
use serde::{Deserialize, Serialize};

use crate::check::check_length;
use crate::newton::{Loss, Newton};
use crate::{BaselineHazard, Linear, PartialLikelihood, RiskSets};

/// Cox's proportional hazards, penalised, with Efron's rule for tied times. The penalty is
/// scikit-survival's `alpha`.
///
/// ```
/// use sain_stats::{Cox, ndarray::array};
/// let age = array![[3.0], [2.0], [1.0], [0.0]];
/// let fit = Cox::new().fit(age.view(), &[1.0, 2.0, 3.0, 4.0], &[true, true, false, true], None)?;
/// let expected = |age| fit.baseline.curve(fit.line.score(&[age]), 4.0).expected_time();
/// assert!(expected(3.0) < expected(0.0));
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Cox<'a> {
    penalty: f64,
    offsets: Option<&'a [f64]>,
}

impl Default for Cox<'_> {
    fn default() -> Self {
        Self { penalty: 1.0, offsets: None }
    }
}

/// A fitted Cox model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FittedCox {
    /// The log of the hazard, relative to the mean training row's.
    pub line: Linear,
    /// The hazard at a score of 0.
    pub baseline: BaselineHazard,
}

impl<'a> Cox<'a> {
    /// A penalty of 1.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the penalty.
    pub fn penalty(self, penalty: f64) -> Self {
        Self { penalty, ..self }
    }

    /// Adds a fixed amount to each row's log hazard while fitting, the baseline included.
    pub fn offsets(self, offsets: &'a [f64]) -> Self {
        Self { offsets: Some(offsets), ..self }
    }

    /// Fits the rows. With no event at all, every slope is 0.
    pub fn fit(
        &self,
        x: ArrayView2<f64>,
        times: &[f64],
        events: &[bool],
        weights: Option<&[f64]>,
    ) -> Result<FittedCox> {
        Ok(self.path(x, times, events, weights, &[self.penalty])?.remove(0))
    }

    /// A fit for each of `penalties`, in much less time than separate fits take.
    pub fn path(
        &self,
        x: ArrayView2<f64>,
        times: &[f64],
        events: &[bool],
        weights: Option<&[f64]>,
        penalties: &[f64],
    ) -> Result<Vec<FittedCox>> {
        check_length("times", times.len(), x.nrows())?;
        let offsets = self.offsets.map_or_else(|| vec![0.0; times.len()], <[f64]>::to_vec);
        let sets = RiskSets::new(times, events, weights)?;
        let mut loss = CoxLoss { likelihood: sets.likelihood(&offsets)?, sets: &sets, offsets: &offsets };
        let fits = Newton::new(x, weights)?.path(&mut loss, &[0.0], penalties)?;
        let finish = |mut line: Linear| {
            let mut scores = line.scores(x);
            // The likelihood leaves the intercept free, so it is set to centre the scores.
            let centre = crate::mean(&scores, weights);
            line.intercept -= centre;
            scores.iter_mut().zip(&offsets).for_each(|(score, offset)| *score += offset - centre);
            Ok(FittedCox { line, baseline: sets.likelihood(&scores)?.baseline() })
        };
        fits.into_iter().flatten().map(finish).collect()
    }
}

struct CoxLoss<'a> {
    sets: &'a RiskSets,
    offsets: &'a [f64],
    likelihood: PartialLikelihood<'a>,
}

impl Loss for CoxLoss<'_> {
    fn move_to(&mut self, scores: &Array2<f64>) -> (f64, Array2<f64>) {
        let totals = Vec::from_iter(scores.iter().zip(self.offsets).map(|(score, offset)| score + offset));
        self.likelihood = self.sets.evaluate(&totals);
        (self.likelihood.loss, Array1::from(self.likelihood.gradient()).insert_axis(Axis(0)))
    }

    fn curvature(&self) -> Array2<f64> {
        Array1::from(self.likelihood.expected.clone()).insert_axis(Axis(0))
    }

    fn bend(&self, change: &mut Array2<f64>) {
        self.likelihood.times_hessian(change.as_slice_mut().unwrap_or_default());
    }
}
