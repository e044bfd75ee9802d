use ndarray::{Array2, ArrayView2};
use sain_core::Result;
use serde::{Deserialize, Serialize};

use crate::check::{check_finite, check_length};
use crate::newton::{Loss, Newton};
use crate::survival::check_follow_up;
use crate::{BaselineHazard, Linear, rising_order};

/// Cox's proportional hazards, penalised, with Breslow's rule for tied times. The penalty is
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
        let mut loss = PartialLikelihood::new(times, events, weights, &offsets)?;
        let fits = Newton::new(x, weights)?.path(&mut loss, &[0.0], penalties)?;
        let finish = |mut line: Linear| {
            let mut scores = line.scores(x);
            // The likelihood leaves the intercept free, so it is set to centre the scores.
            let centre = crate::mean(&scores, weights);
            line.intercept -= centre;
            scores.iter_mut().zip(&offsets).for_each(|(score, offset)| *score += offset - centre);
            Ok(FittedCox { line, baseline: BaselineHazard::breslow(times, events, weights, &scores)? })
        };
        fits.into_iter().flatten().map(finish).collect()
    }

    /// Minus the log of the partial likelihood of these log hazards, such as on held-out rows.
    pub fn loss(scores: &[f64], times: &[f64], events: &[bool], weights: Option<&[f64]>) -> Result<f64> {
        Ok(PartialLikelihood::new(times, events, weights, scores)?
            .move_to(&Array2::zeros((1, times.len())))
            .0)
    }
}

struct PartialLikelihood<'a> {
    offsets: &'a [f64],
    weights: Vec<f64>,
    /// Each row's weight if it is an event, else 0.
    deaths: Vec<f64>,
    /// The position of each row's time among the distinct times.
    slots: Vec<usize>,
    deaths_by_slot: Vec<f64>,
    /// Each row's weight times its hazard.
    risks: Vec<f64>,
    /// The risk of all who are followed until each time.
    at_risk: Vec<f64>,
    /// Each row's expected number of events.
    expected: Array2<f64>,
}

impl<'a> PartialLikelihood<'a> {
    fn new(times: &[f64], events: &[bool], weights: Option<&[f64]>, offsets: &'a [f64]) -> Result<Self> {
        let weights = check_follow_up(times, events, weights)?;
        check_length("scores", offsets.len(), times.len())?;
        check_finite("scores", offsets)?;
        let deaths: Vec<f64> = weights.iter().zip(events).map(|(w, &event)| w * f64::from(event)).collect();
        let (mut slots, mut deaths_by_slot) = (vec![0; times.len()], Vec::new());
        for tied in rising_order(times).chunk_by(|&a, &b| times[a] == times[b]) {
            tied.iter().for_each(|&row| slots[row] = deaths_by_slot.len());
            deaths_by_slot.push(tied.iter().map(|&row| deaths[row]).sum());
        }
        let (risks, at_risk, expected) = Default::default();
        Ok(Self { offsets, weights, deaths, slots, deaths_by_slot, risks, at_risk, expected })
    }

    /// For each time, the sum of `amounts` over the rows followed at least that long.
    fn still_followed(&self, amounts: impl Iterator<Item = f64>) -> Vec<f64> {
        let mut sums = vec![0.0; self.deaths_by_slot.len()];
        self.slots.iter().zip(amounts).for_each(|(&slot, amount)| sums[slot] += amount);
        (1..sums.len()).rev().for_each(|slot| sums[slot - 1] += sums[slot]);
        sums
    }

    /// The running sum of each time's hazard multiplied by `factor`.
    fn accumulated(&self, factor: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut sum = 0.0;
        let add = |(slot, &deaths): (usize, &f64)| {
            if deaths > 0.0 {
                sum += deaths / self.at_risk[slot] * factor(slot);
            }
            sum
        };
        self.deaths_by_slot.iter().enumerate().map(add).collect()
    }
}

impl Loss for PartialLikelihood<'_> {
    fn move_to(&mut self, scores: &Array2<f64>) -> (f64, Array2<f64>) {
        let mut scores: Vec<f64> =
            scores.iter().zip(self.offsets).map(|(score, offset)| score + offset).collect();
        let highest = crate::link::highest(&scores);
        scores.iter_mut().for_each(|score| *score = (*score - highest).max(-600.0));
        self.risks = scores.iter().zip(&self.weights).map(|(score, weight)| weight * score.exp()).collect();
        self.at_risk = self.still_followed(self.risks.iter().copied());
        let hazard = self.accumulated(|_| 1.0);
        let shape = (1, scores.len());
        self.expected = Array2::from_shape_fn(shape, |(_, row)| self.risks[row] * hazard[self.slots[row]]);
        let with_deaths = self.deaths_by_slot.iter().zip(&self.at_risk).filter(|(deaths, _)| **deaths > 0.0);
        let loss = with_deaths.map(|(deaths, at_risk)| deaths * at_risk.ln()).sum::<f64>();
        (loss - crate::dot(&self.deaths, &scores), &self.expected - &ndarray::aview1(&self.deaths))
    }

    fn curvature(&self) -> Array2<f64> {
        self.expected.clone()
    }

    fn bend(&self, change: &mut Array2<f64>) {
        let moved = self.still_followed(change.iter().zip(&self.risks).map(|(change, risk)| change * risk));
        let shared = self.accumulated(|slot| moved[slot] / self.at_risk[slot]);
        for (row, (change, expected)) in change.iter_mut().zip(&self.expected).enumerate() {
            *change = *change * expected - self.risks[row] * shared[self.slots[row]];
        }
    }
}
