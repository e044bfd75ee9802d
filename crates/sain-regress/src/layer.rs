//! The hidden layer, reduced from pairs to rows.
//!
//! Let `φ(a, b)` be the units' values for a pair, and `z(a)` the mean over rows `b` of
//! `(φ(a, b) − φ(b, a)) / 2`. Since the target `yᵢ − yₖ` is a difference of rows, least squares over all
//! pairs needs only `z` and the covariance of `φ`. Both forms' answers are linear in such means too.

use ndarray::{Array1, Array2, ArrayView1, Axis, Zip};
use rand::Rng;
use sain_stats::gram;
use serde::{Deserialize, Serialize};

use crate::Form;
use crate::doubling::{dealt, pairs};

/// Multiquadric units do not factor, so they are averaged over at most this many rows and pairs.
const MOST_ANCHORS: usize = 256;
const MOST_PAIRS: usize = 8192;

/// A unit's value at distance `r` from its centre, for width `σ`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Units {
    /// `exp(−r² / 2σ²)`.
    #[default]
    Gaussian,
    /// `√(1 + r² / σ²)`.
    Multiquadric,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Radial {
    pub(crate) units: Units,
    pub(crate) width: f64,
}

impl Radial {
    fn at(self, squared_distance: f64) -> f64 {
        let ratio = squared_distance / (self.width * self.width);
        match self.units {
            Units::Gaussian => (-0.5 * ratio).exp(),
            Units::Multiquadric => (1.0 + ratio.min(1e200)).sqrt(),
        }
    }

    fn of(self, distances: &Array2<f64>) -> Array2<f64> {
        distances.mapv(|distance| self.at(distance))
    }
}

/// What is kept of the training rows to pair a query with, for either half of the centres.
#[derive(Clone, Debug, Serialize, Deserialize)]
enum Anchors {
    /// Gaussian units are a product of two halves, so each half's mean is enough.
    Means([Array1<f64>; 2]),
    Rows {
        distances: [Array2<f64>; 2],
        shares: Vec<f64>,
    },
}

impl Anchors {
    /// The mean of the units over all anchors, with each row on this side of the pair.
    fn means(&self, radial: Radial, side: usize, own: &Array2<f64>) -> Array2<f64> {
        let (distances, shares) = match self {
            Self::Means(means) => return radial.of(own) * &means[1 - side],
            Self::Rows { distances, shares } => (&distances[1 - side], shares),
        };
        let mut means = Array2::zeros(own.dim());
        for (mut mean, own) in means.outer_iter_mut().zip(own.outer_iter()) {
            for (other, share) in distances.outer_iter().zip(shares) {
                Zip::from(&mut mean)
                    .and(own)
                    .and(other)
                    .for_each(|mean, a, b| *mean += share * radial.at(a + b));
            }
        }
        means
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Layer {
    radial: Radial,
    pairing: Option<(Form, Anchors)>,
    /// The features' mean over the training rows.
    mean: Array1<f64>,
}

/// The least-squares problem of a layer's weights `w`: minimise `wᵀ products w − 2 wᵀ featuresᵀ y`,
/// per unit of the rows' weight.
pub(crate) struct Design {
    /// Rows × units, with a mean of 0.
    pub(crate) features: Array2<f64>,
    pub(crate) products: Array2<f64>,
}

/// The sum of each row's outer product times its share.
fn products(rows: &Array2<f64>, shares: ArrayView1<f64>) -> Array2<f64> {
    gram((rows * &shares.mapv(f64::sqrt).insert_axis(Axis(1))).view())
}

impl Layer {
    /// `distances` are the training rows', and their `shares` sum to 1.
    pub(crate) fn fit(
        radial: Radial,
        form: Option<Form>,
        distances: &[Array2<f64>],
        shares: ArrayView1<f64>,
        random: &mut impl Rng,
    ) -> (Self, Design) {
        let mean_of = |rows: &Array2<f64>| shares.dot(rows);
        let Some(form) = form else {
            let values = radial.of(&distances[0]);
            let mean = mean_of(&values);
            let features = values - &mean;
            return (
                Self { radial, pairing: None, mean },
                Design { products: products(&features, shares), features },
            );
        };
        let (anchors, [first, second], pair_products) = match radial.units {
            Units::Gaussian => {
                let [p, q] = [0, 1].map(|side| radial.of(&distances[side]));
                let (means, raw) = ([mean_of(&p), mean_of(&q)], products(&p, shares) * products(&q, shares));
                let sides = [p * &means[1], q * &means[0]];
                (Anchors::Means(means), sides, Some(raw))
            }
            Units::Multiquadric => {
                let rows = dealt(shares.len(), MOST_ANCHORS.min(shares.len()), random);
                let kept = shares.select(Axis(0), &rows);
                let anchors = Anchors::Rows {
                    distances: [0, 1].map(|side| distances[side].select(Axis(0), &rows)),
                    shares: (&kept / kept.sum()).to_vec(),
                };
                let sides = [0, 1].map(|side| anchors.means(radial, side, &distances[side]));
                (anchors, sides, None)
            }
        };
        let (pair_mean, contrasts) = (mean_of(&first), (first - second) / 2.0);
        let contrast_mean = mean_of(&contrasts);
        let features = contrasts - &contrast_mean;
        let products = match pair_products {
            Some(raw) => (raw - &pair_mean * &pair_mean.view().insert_axis(Axis(1))) / 2.0,
            None => {
                // Sampling only what the rows' differences leave over keeps the problem convex.
                let pairs = pairs(shares.len(), MOST_PAIRS, random);
                let rest = Array2::from_shape_fn((pairs.len(), pair_mean.len()), |(pair, unit)| {
                    let (i, k) = ([pairs[pair].0, unit], [pairs[pair].1, unit]);
                    radial.at(distances[0][i] + distances[1][k]) - pair_mean[unit] - features[i] + features[k]
                });
                let weights: Array1<f64> = pairs.iter().map(|&(i, k)| shares[i] * shares[k]).collect();
                products(&features, shares) + products(&rest, (&weights / weights.sum()).view()) / 2.0
            }
        };
        let mean = if form == Form::Additive { contrast_mean } else { pair_mean };
        (Self { radial, pairing: Some((form, anchors)), mean }, Design { features, products })
    }

    /// The halves that a centre has: one for each row of a pair.
    pub(crate) fn halves(&self) -> usize {
        1 + usize::from(self.pairing.is_some())
    }

    pub(crate) fn has_units(&self, count: usize) -> bool {
        self.mean.len() == count
            && match &self.pairing {
                None => true,
                Some((_, Anchors::Means(means))) => means.iter().all(|half| half.len() == count),
                Some((_, Anchors::Rows { distances, shares })) => {
                    distances.iter().all(|half| half.dim() == (shares.len(), count))
                }
            }
    }

    /// For rows at these distances, what the layer's weights multiply to give `y − mean(y)`.
    pub(crate) fn features(&self, distances: &[Array2<f64>]) -> Array2<f64> {
        let on_side = |anchors: &Anchors, side: usize| anchors.means(self.radial, side, &distances[side]);
        let features = match &self.pairing {
            None => self.radial.of(&distances[0]),
            Some((Form::Earlier, anchors)) => on_side(anchors, 0),
            Some((Form::Additive, anchors)) => (on_side(anchors, 0) - on_side(anchors, 1)) / 2.0,
        };
        features - &self.mean
    }
}
