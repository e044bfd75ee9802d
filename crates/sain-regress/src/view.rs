//! Ways to scale the inputs. A radial unit treats every direction alike, so what it can learn from
//! few rows depends on this more than on its own settings.

use ndarray::{Array2, ArrayView1, ArrayView2, Axis, concatenate};
use sain_core::{Error, Result};
use sain_stats::{Moments, Ridge, mean, quantile};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Recipe {
    /// As the user's scaling left them.
    Given,
    /// Standardised; perhaps with long tails drawn in, and then stretched by relevance.
    Learned { tames_tails: bool, weighs_relevance: bool },
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct ColumnMap {
    centre: f64,
    /// The offset beyond which the map turns from linear to logarithmic.
    knee: Option<f64>,
    factor: f64,
}

impl ColumnMap {
    fn fit(values: &[f64], weights: &[f64], recipe: Recipe) -> Self {
        let (centre, low, high) = (
            mean(values, Some(weights)),
            values.iter().copied().fold(f64::MAX, f64::min),
            values.iter().copied().fold(f64::MIN, f64::max),
        );
        let plain = |factor| Self { centre, knee: None, factor };
        let map = match recipe {
            _ if low == high => return plain(0.0),
            Recipe::Given => return plain(1.0),
            // Standardising would make a rare category the furthest thing in the table.
            _ if values.iter().all(|&value| value == low || value == high) => {
                return plain(2.0 / (high - low));
            }
            Recipe::Learned { tames_tails: false, .. } => plain(1.0),
            Recipe::Learned { tames_tails: true, .. } => {
                let centre = quantile(values, Some(weights), 0.5);
                let offsets: Vec<f64> = values.iter().map(|value| (value - centre).abs()).collect();
                Self { centre, knee: Some(2.0 * mean(&offsets, Some(weights))), factor: 1.0 }
            }
        };
        let mapped: Vec<f64> = values.iter().map(|&value| map.apply(value)).collect();
        let spread = Moments::of(&mapped, Some(weights)).population_variance().sqrt();
        if spread > 1e-30 { Self { factor: 1.0 / spread, ..map } } else { plain(0.0) }
    }

    fn apply(&self, value: f64) -> f64 {
        let offset = value - self.centre;
        self.factor * self.knee.map_or(offset, |knee| (offset / knee).asinh())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct View(Vec<ColumnMap>);

impl View {
    pub(crate) fn fit(recipe: Recipe, x: ArrayView2<f64>, y: &[f64], weights: &[f64]) -> Result<Self> {
        let mut view = Self(
            x.columns().into_iter().map(|column| ColumnMap::fit(&column.to_vec(), weights, recipe)).collect(),
        );
        if let Recipe::Learned { weighs_relevance: true, .. } = recipe {
            let relevance = relevance(view.apply(x).view(), y, weights)?;
            view.0.iter_mut().zip(relevance).for_each(|(map, relevance)| map.factor *= relevance);
        }
        Ok(view)
    }

    pub(crate) fn width(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn apply(&self, x: ArrayView2<f64>) -> Array2<f64> {
        Array2::from_shape_fn(x.dim(), |(row, column)| self.0[column].apply(x[[row, column]]))
    }
}

pub(crate) fn variance(column: ArrayView1<f64>, weights: &[f64]) -> f64 {
    Moments::of(&column.to_vec(), Some(weights)).population_variance()
}

/// The size of each column's effect in a ridge fit with a slope and a bend per column, scaled to a
/// mean square of 1. The bend lets a U-shaped effect count.
fn relevance(x: ArrayView2<f64>, y: &[f64], weights: &[f64]) -> Result<Vec<f64>> {
    const PENALTY_PER_ROW: f64 = 0.1;
    let mut bends = x.mapv(|value| value.clamp(-2.0, 2.0).powi(2) / 2.0);
    for (mut bend, column) in bends.columns_mut().into_iter().zip(x.columns()) {
        let spreads = (variance(bend.view(), weights) / variance(column, weights)).sqrt();
        let correlation = sain_stats::pearson(&bend.to_vec(), &column.to_vec(), Some(weights));
        correlation.inspect(|correlation| bend.scaled_add(-correlation * spreads, &column));
    }
    let terms =
        concatenate(Axis(1), &[x.view(), bends.view()]).map_err(|error| Error::External(error.into()))?;
    let line =
        Ridge::new(terms.view(), Some(weights))?.fit(y, PENALTY_PER_ROW * weights.iter().sum::<f64>())?;
    let effect = |term: usize| line.slopes[term].powi(2) * variance(terms.column(term), weights);
    let effects: Vec<f64> =
        (0..x.ncols()).map(|column| effect(column) + effect(x.ncols() + column)).collect();
    let typical = mean(&effects, None);
    Ok(effects.iter().map(|effect| if typical > 0.0 { (effect / typical).sqrt() } else { 1.0 }).collect())
}
