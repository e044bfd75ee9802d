use ndarray::{Array2, ArrayView2, Axis, aview1};
use sain_core::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::check::{check_finite, check_length};
use crate::newton::{Loss, Newton};
use crate::{Linear, sigmoid, softmax};

/// Penalised logistic regression, for two classes or many. The penalty is scikit-learn's `1 / C`.
///
/// ```
/// use sain_stats::{Logistic, ndarray::array};
/// let x = array![[0.0], [1.0], [5.0], [6.0], [10.0], [11.0]];
/// let fit = Logistic::new().penalty(0.1).fit(x.view(), &[0, 0, 1, 1, 2, 2], 3, None)?;
/// assert!(fit.probabilities(&[5.5])[1] > 0.9);
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Logistic<'a> {
    penalty: f64,
    offsets: Option<&'a [f64]>,
}

impl Default for Logistic<'_> {
    fn default() -> Self {
        Self { penalty: 1.0, offsets: None }
    }
}

/// The lines of a logistic regression.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FittedLogistic {
    /// For two classes one line, the log-odds of the second. For more, a softmax score per class. For one, none.
    pub lines: Vec<Linear>,
}

impl FittedLogistic {
    /// The probability of each class, with no offset.
    pub fn probabilities(&self, row: &[f64]) -> Vec<f64> {
        let mut scores: Vec<f64> = self.lines.iter().map(|line| line.score(row)).collect();
        match scores[..] {
            [] => vec![1.0],
            [log_odds] => vec![sigmoid(-log_odds), sigmoid(log_odds)],
            _ => {
                softmax(&mut scores);
                scores
            }
        }
    }
}

impl<'a> Logistic<'a> {
    /// A penalty of 1.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the penalty. With 0, classes that the columns separate are an error.
    pub fn penalty(self, penalty: f64) -> Self {
        Self { penalty, ..self }
    }

    /// Adds a fixed amount to each row's log-odds while fitting. For two classes only.
    pub fn offsets(self, offsets: &'a [f64]) -> Self {
        Self { offsets: Some(offsets), ..self }
    }

    /// Fits rows whose `classes` are each below `class_count`.
    pub fn fit(
        &self,
        x: ArrayView2<f64>,
        classes: &[usize],
        class_count: usize,
        weights: Option<&[f64]>,
    ) -> Result<FittedLogistic> {
        Ok(self.path(x, classes, class_count, weights, &[self.penalty])?.remove(0))
    }

    /// A fit for each of `penalties`, in much less time than separate fits take.
    pub fn path(
        &self,
        x: ArrayView2<f64>,
        classes: &[usize],
        class_count: usize,
        weights: Option<&[f64]>,
        penalties: &[f64],
    ) -> Result<Vec<FittedLogistic>> {
        self.check(x.nrows(), classes, class_count)?;
        let newton = Newton::new(x, weights)?;
        let weights = &newton.axes.weights[..];
        // A class with no row starts, and stays, at a probability of nearly 0.
        let mut totals = vec![1e-14 * weights.iter().sum::<f64>(); class_count];
        classes.iter().zip(weights).for_each(|(&class, weight)| totals[class] += weight);
        let logs: Vec<f64> = totals.iter().map(|total| total.ln()).collect();
        let fits = match logs[..] {
            [_] => vec![Vec::new(); penalties.len()],
            [no, yes] => {
                let start = self.offsets.map_or(yes - no, |_| 0.0);
                let mut loss =
                    Binary { classes, weights, offsets: self.offsets, curvature: Array2::default((0, 0)) };
                newton.path(&mut loss, &[start], penalties)?
            }
            _ => {
                let centre = crate::mean(&logs, None);
                let starts: Vec<f64> = logs.iter().map(|log| log - centre).collect();
                let mut loss = Multinomial { classes, weights, probabilities: Array2::default((0, 0)) };
                newton.path(&mut loss, &starts, penalties)?
            }
        };
        Ok(fits.into_iter().map(|lines| FittedLogistic { lines }).collect())
    }

    fn check(&self, rows: usize, classes: &[usize], class_count: usize) -> Result<()> {
        check_length("classes", classes.len(), rows)?;
        if let Some(class) = classes.iter().find(|&&class| class >= class_count) {
            return Err(Error::parameter("a row's class", class, format!("below {class_count}")));
        }
        let Some(offsets) = self.offsets else { return Ok(()) };
        if class_count > 2 {
            return Err(Error::parameter("the number of classes", class_count, "2 where there are offsets"));
        }
        check_length("offsets", offsets.len(), rows)?;
        check_finite("offsets", offsets)
    }
}

struct Binary<'a> {
    classes: &'a [usize],
    weights: &'a [f64],
    offsets: Option<&'a [f64]>,
    curvature: Array2<f64>,
}

impl Loss for Binary<'_> {
    fn move_to(&mut self, scores: &Array2<f64>) -> (f64, Array2<f64>) {
        let (mut loss, mut gradient) = (0.0, scores.clone());
        self.curvature = Array2::zeros(scores.dim());
        for (row, (cell, curvature)) in gradient.iter_mut().zip(&mut self.curvature).enumerate() {
            let (sign, weight) = (if self.classes[row] == 1 { -1.0 } else { 1.0 }, self.weights[row]);
            let against = sign * (*cell + self.offsets.map_or(0.0, |offsets| offsets[row]));
            let odds = (-against.abs()).exp();
            let likelier = 1.0 / (1.0 + odds);
            loss += weight * (against.max(0.0) - likelier.ln());
            *cell = weight * sign * if against > 0.0 { likelier } else { odds * likelier };
            *curvature = weight * odds * likelier * likelier;
        }
        (loss, gradient)
    }

    fn curvature(&self) -> Array2<f64> {
        self.curvature.clone()
    }

    fn bend(&self, change: &mut Array2<f64>) {
        *change *= &self.curvature;
    }
}

struct Multinomial<'a> {
    classes: &'a [usize],
    weights: &'a [f64],
    probabilities: Array2<f64>,
}

impl Loss for Multinomial<'_> {
    fn move_to(&mut self, scores: &Array2<f64>) -> (f64, Array2<f64>) {
        let highest = scores.fold_axis(Axis(0), f64::NEG_INFINITY, |highest, score| highest.max(*score));
        self.probabilities = (scores - &highest).mapv_into(f64::exp);
        let totals = self.probabilities.sum_axis(Axis(0));
        self.probabilities /= &totals;
        let (mut loss, mut gradient) = (0.0, &self.probabilities * &aview1(self.weights));
        for (row, (&class, weight)) in self.classes.iter().zip(self.weights).enumerate() {
            loss += weight * (highest[row] - scores[[class, row]] + totals[row].ln());
            gradient[[class, row]] -= weight;
        }
        (loss, gradient)
    }

    fn curvature(&self) -> Array2<f64> {
        self.probabilities.mapv(|p| p * (1.0 - p)) * aview1(self.weights)
    }

    fn bend(&self, change: &mut Array2<f64>) {
        *change -= &(&*change * &self.probabilities).sum_axis(Axis(0));
        *change *= &self.probabilities;
        *change *= &aview1(self.weights);
    }
}
