//! Fits a grid of networks, and averages them by their error on held-out rows. On so few rows the
//! best-scoring setting is largely chance, and an average does better than picking it.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, s};
use sain_core::Result;
use sain_stats::{Linear, mean, stream};
use serde::{Deserialize, Serialize};

use crate::centres::Centres;
use crate::layer::{Layer, Radial};
use crate::output::{Output, Penalties, Solutions};
use crate::view::{Recipe, View, variance};
use crate::{Form, Rbf};

const FEW_CENTRES: usize = 24;
/// Beside those, one centre per row is tried, within these bounds.
const MANY_CENTRES: (usize, usize) = (64, 128);
/// In root mean square distances of a row, or a pair, from the middle.
const WIDTHS: [f64; 4] = [0.4, 0.7, 1.2, 2.0];
const RADIAL_PENALTIES: [f64; 6] = [1e-4, 1e-3, 1e-2, 1e-1, 1.0, f64::INFINITY];
/// Per column, since the same signal spread over more columns gives each a smaller slope.
const LINEAR_PENALTIES: [f64; 5] = [0.01, 0.15, 0.7, 3.0, f64::INFINITY];
/// A setting's weight is its held-out Gaussian likelihood to this power: 1 would all but pick the best.
const TEMPER: f64 = 0.2;

/// The training rows, with centred targets.
pub(crate) struct Rows {
    x: Array2<f64>,
    y: Vec<f64>,
    weights: Vec<f64>,
    pub(crate) mean: f64,
}

impl Rows {
    pub(crate) fn new(x: Array2<f64>, mut y: Vec<f64>, weights: Vec<f64>) -> Self {
        let mean = mean(&y, Some(&weights));
        y.iter_mut().for_each(|y| *y -= mean);
        Self { x, y, weights, mean }
    }
}

/// The settings to try. They are numbered by view, number of centres, width, then penalties.
pub(crate) struct Grid<'a> {
    network: &'a Rbf,
    form: Option<Form>,
    pub(crate) recipes: Vec<Recipe>,
    centres: Vec<usize>,
    widths: Vec<f64>,
    penalties: Penalties,
}

/// Networks that share their centres, each with its weights.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Family<Weights> {
    centres: Centres,
    layers: Vec<(Layer, Weights)>,
}

/// The first of the settings that a layer serves, and its weights for each.
type Solved = (usize, Solutions);

/// Every setting's network on one view of the rows.
pub(crate) struct Candidates {
    view: View,
    output: Output,
    families: Vec<Family<Solved>>,
    settings: usize,
    restarts: f64,
}

impl<'a> Grid<'a> {
    pub(crate) fn new(network: &'a Rbf, form: Option<Form>, (rows, columns): (usize, usize)) -> Self {
        fn either<T: Clone>(fixed: Option<T>, tried: &[T]) -> Vec<T> {
            fixed.map_or(tried.to_vec(), |fixed| vec![fixed])
        }
        let learned = [(false, false), (false, true), (true, false), (true, true)]
            .map(|(tames_tails, weighs_relevance)| Recipe::Learned { tames_tails, weighs_relevance });
        let linear = if network.linear { network.linear_penalty } else { Some(f64::INFINITY) };
        Self {
            network,
            form,
            recipes: either(network.scaling.map(|_| Recipe::Given), &learned),
            centres: either(network.centres, &[FEW_CENTRES, rows.clamp(MANY_CENTRES.0, MANY_CENTRES.1)]),
            widths: either(network.width, &WIDTHS),
            penalties: Penalties {
                radial: either(network.penalty, &RADIAL_PENALTIES),
                linear: either(linear, &LINEAR_PENALTIES.map(|penalty| penalty * columns.max(1) as f64)),
            },
        }
    }

    pub(crate) fn settings_per_view(&self) -> usize {
        self.centres.len() * self.widths.len() * self.penalties.len()
    }

    pub(crate) fn fit(&self, view_number: usize, rows: &Rows) -> Result<Candidates> {
        let Rbf { placement, units, restarts, seed, .. } = *self.network;
        let mut random = stream(seed, view_number);
        let view = View::fit(self.recipes[view_number], rows.x.view(), &rows.y, &rows.weights)?;
        let x = view.apply(rows.x.view());
        let linear_columns = if self.network.linear { x.view() } else { x.slice(s![.., ..0]) };
        let output = Output::new(linear_columns, ArrayView1::from(&rows.y), &rows.weights)?;
        let shares = &ArrayView1::from(&rows.weights) / rows.weights.iter().sum::<f64>();

        let halves = if self.form.is_some() { 2.0 } else { 1.0 };
        let spread = (halves
            * x.columns().into_iter().map(|column| variance(column, &rows.weights)).sum::<f64>())
        .sqrt();
        let width_unit = if self.network.width.is_none() && spread > 1e-100 { spread } else { 1.0 };
        let mut families = Vec::new();
        for (position, &count) in (0..restarts).flat_map(|_| self.centres.iter().enumerate()) {
            let centres =
                Centres::place(placement, count, self.form.is_some(), x.view(), &rows.weights, &mut random);
            let distances = centres.distances(x.view());
            let mut layers = Vec::new();
            for (number, width) in (position * self.widths.len()..).zip(&self.widths) {
                let radial = Radial { units, width: width * width_unit };
                let (layer, design) = Layer::fit(radial, self.form, &distances, shares.view(), &mut random);
                layers
                    .push((layer, (number * self.penalties.len(), output.solve(&design, &self.penalties)?)));
            }
            families.push(Family { centres, layers });
        }
        Ok(Candidates {
            view,
            output,
            families,
            settings: self.settings_per_view(),
            restarts: restarts as f64,
        })
    }
}

impl Candidates {
    /// Each setting's `y − mean(y)` for these rows: rows × settings.
    pub(crate) fn predict(&self, x: ArrayView2<f64>) -> Array2<f64> {
        let x = self.view.apply(x);
        let coordinates = self.output.coordinates(x.view());
        let mut sums = Array2::zeros((x.nrows(), self.settings));
        for Family { centres, layers } in &self.families {
            let distances = centres.distances(x.view());
            for (layer, (first, Solutions { radial, linear })) in layers {
                let predicted = layer.features(&distances).dot(radial) + coordinates.dot(linear);
                sums.slice_mut(s![.., *first..first + radial.ncols()])
                    .scaled_add(1.0 / self.restarts, &predicted);
            }
        }
        sums
    }

    /// The sum of the settings' networks, each times its weight. Those that differ only in their
    /// penalties merge into one.
    pub(crate) fn blend(self, weights: ArrayView1<f64>) -> Blend {
        let mut slopes = Array1::zeros(self.output.rank());
        let mut merge = |(layer, (first, Solutions { radial, linear })): (Layer, Solved)| {
            let weights = &weights.slice(s![first..first + radial.ncols()]) / self.restarts;
            slopes += &linear.dot(&weights);
            (layer, radial.dot(&weights).to_vec())
        };
        let family = |Family { centres, layers }| Family {
            centres,
            layers: layers.into_iter().map(&mut merge).collect(),
        };
        let families = self.families.into_iter().map(family).collect();
        Blend { view: self.view, line: self.output.line(slopes.view()), families }
    }
}

/// One view's part of a fitted model.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Blend {
    view: View,
    line: Linear,
    families: Vec<Family<Vec<f64>>>,
}

impl Blend {
    /// Whether the stored shapes agree with each other, and with a matrix of `width` columns.
    pub(crate) fn suits(&self, width: usize) -> bool {
        let is_sound = |Family { centres, layers }: &Family<Vec<f64>>| {
            !layers.is_empty()
                && layers.iter().all(|(layer, weights)| {
                    layer.has_units(weights.len()) && centres.has_shape(layer.halves(), weights.len(), width)
                })
        };
        self.view.width() == width && self.families.iter().all(is_sound)
    }

    /// Adds this part of each row's `y − mean(y)`, in an order that the other rows do not affect.
    pub(crate) fn add_to(&self, x: ArrayView2<f64>, sums: &mut [f64]) {
        let x = self.view.apply(x);
        // Without a linear term there are no slopes, and the score is 0.
        sums.iter_mut().zip(x.outer_iter()).for_each(|(sum, row)| *sum += self.line.score(&row.to_vec()));
        for Family { centres, layers } in &self.families {
            let distances = centres.distances(x.view());
            for (layer, weights) in layers {
                for (sum, features) in sums.iter_mut().zip(layer.features(&distances).axis_iter(Axis(0))) {
                    *sum +=
                        features.iter().zip(weights).map(|(feature, weight)| feature * weight).sum::<f64>();
                }
            }
        }
    }
}

/// Each setting's weight, given its summed squared error on this many independent rows.
pub(crate) fn weigh(errors: ArrayView1<f64>, rows: usize) -> Array1<f64> {
    let errors = errors.mapv(|error| error.clamp(f64::MIN_POSITIVE, f64::MAX));
    let least = errors.fold(f64::MAX, |least, &error| error.min(least));
    let weights = errors.mapv(|error| (least / error).powf(TEMPER * rows as f64 / 2.0));
    &weights / weights.sum()
}
