//! Adapters for [linfa](https://docs.rs/linfa): any learner as a `Fit`, data sets both ways, and the
//! metric as a `linfa-nn` distance.
//!
//! ```
//! use linfa::prelude::*;
//! use sain::ndarray::array;
//! use sain::{infer::PcaKnn, linfa::Adapter};
//!
//! let dataset = Dataset::new(array![[1.0, 2.0], [1.2, f64::NAN], [5.0, 7.0]], array![false, false, true]);
//! let model = Adapter::new(PcaKnn::new()).fit(&dataset)?;
//! assert_eq!(model.predict(&array![[4.8, 6.5]]), array![true]);
//! # Ok::<(), sain::linfa::AdapterError>(())
//! ```

use std::borrow::Cow;
use std::sync::Arc;

use linfa::dataset::AsSingleTargets;
use linfa::traits::{Fit, PredictInplace};
use linfa::{Dataset, DatasetBase};
use sain_core::ndarray::{Array1, Array2, ArrayBase, ArrayView, Data, Dimension, Ix1, Ix2};
use sain_core::{
    Cohort, Error, Estimate, Labels, Learner, Model, Observed, Outcome, Prediction, Result, Table, truth_of,
};
use sain_encode::{FittedDense, FittedMetric, Point};

/// A failure of either library, as linfa's `Fit` requires.
#[derive(Debug, thiserror::Error)]
pub enum AdapterError {
    /// From `sain`.
    #[error(transparent)]
    Sain(#[from] Error),
    /// From linfa.
    #[error(transparent)]
    Linfa(#[from] linfa::Error),
}

/// What a data set's targets may be: `f64` for numbers, and `usize`, `bool` or `String` for classes.
pub trait LinfaTarget: Clone {
    /// The outcome that these targets stand for.
    fn outcome(targets: &[Self]) -> Outcome;

    /// The target that stands for one record's outcome, if this type can.
    fn from_observed(observed: Observed) -> Option<Self>;
}

impl LinfaTarget for f64 {
    fn outcome(targets: &[Self]) -> Outcome {
        Outcome::Numbers(targets.to_vec())
    }

    fn from_observed(observed: Observed) -> Option<Self> {
        if let Observed::Number(number) = observed { Some(number) } else { None }
    }
}

macro_rules! class_targets {
    ($($target:ty => $read:expr;)*) => {$(
        impl LinfaTarget for $target {
            fn outcome(targets: &[Self]) -> Outcome {
                Outcome::Classes(Labels::new(targets.iter().map(|target| Some(target.to_string()))))
            }

            fn from_observed(observed: Observed) -> Option<Self> {
                if let Observed::Class(label) = observed { ($read)(&label) } else { None }
            }
        }
    )*};
}

class_targets! {
    usize => |label: &str| sain_core::label_key(label).parse().ok();
    bool => truth_of;
    String => |label: &str| Some(label.to_owned());
}

/// A cohort of a data set's records, targets and weights. NaN is missing, and rows of weight 0 are left
/// out. Columns are numeric, and take the feature names or else `x0`, `x1` and so on.
pub fn to_cohort<D, T>(dataset: &DatasetBase<ArrayBase<D, Ix2>, T>) -> Result<Cohort>
where
    D: Data<Elem = f64>,
    T: AsSingleTargets<Elem: LinfaTarget>,
{
    let names = match dataset.feature_names() {
        [] => (0..dataset.records.ncols()).map(|column| format!("x{column}")).collect(),
        names => names.to_vec(),
    };
    let table = Table::from_array(names, dataset.records.view())?;
    let cohort = Cohort::new(&table, LinfaTarget::outcome(&dataset.targets.as_single_targets().to_vec()))?;
    if dataset.weights.is_empty() {
        return Ok(cohort);
    }
    if dataset.weights.len() != cohort.len() {
        return Err(Error::parameter("the number of weights", dataset.weights.len(), "one per record"));
    }
    let weighed = dataset.weights.iter().map(|&weight| f64::from(weight)).enumerate();
    let (rows, weights): (Vec<usize>, Vec<f64>) = weighed.filter(|&(_, weight)| weight != 0.0).unzip();
    cohort.select(&rows).with_weights(weights)
}

/// A data set for linfa's own models, with the cohort's weights. Fit `dense` on training records alone:
/// it fills the gaps and spreads the categories.
pub fn to_dataset<E: LinfaTarget>(cohort: &Cohort, dense: &FittedDense) -> Result<Dataset<f64, E, Ix1>> {
    let target =
        |row: usize| cohort.outcome().get(row).and_then(E::from_observed).ok_or_else(|| unsuited::<E>(row));
    let targets = (0..cohort.len()).map(target).collect::<Result<Array1<E>>>()?;
    let weights = cohort.weights().unwrap_or_default().iter().map(|&weight| weight as f32).collect();
    Ok(Dataset::new(dense.transform(cohort.table())?, targets)
        .with_feature_names(dense.names())
        .with_weights(weights))
}

fn unsuited<E>(row: usize) -> Error {
    let problem = format!("the outcome is no {}", std::any::type_name::<E>());
    Error::data(problem, "take f64 for numbers and String for classes; linfa has no survival targets")
        .in_row(row)
}

/// Any [`Learner`] as linfa's `Fit`.
#[derive(Clone, Debug, Default)]
pub struct Adapter<L> {
    learner: L,
    categorical: Vec<usize>,
}

impl<L> Adapter<L> {
    /// Takes every column as numeric.
    pub fn new(learner: L) -> Self {
        Self { learner, categorical: Vec::new() }
    }

    /// Takes the columns at these positions as category codes. Positions, as linfa's folds drop names.
    pub fn categorical(self, columns: impl IntoIterator<Item = usize>) -> Self {
        Self { categorical: columns.into_iter().collect(), ..self }
    }
}

impl<L, D, T> Fit<ArrayBase<D, Ix2>, T, AdapterError> for Adapter<L>
where
    L: Learner,
    D: Data<Elem = f64>,
    T: AsSingleTargets<Elem: LinfaTarget>,
{
    type Object = AdapterModel<L::Model, T::Elem>;

    fn fit(&self, dataset: &DatasetBase<ArrayBase<D, Ix2>, T>) -> Result<Self::Object, AdapterError> {
        let cohort = to_cohort(dataset)?;
        let names: Vec<String> = cohort.table().columns().iter().map(|column| column.name().into()).collect();
        let past_the_end =
            |at| Error::parameter("a categorical column", at, format!("below {}", names.len()));
        let coded = self.categorical.iter().map(|&at| names.get(at).ok_or_else(|| past_the_end(at)));
        let table = cohort.table().clone().categorical(coded.collect::<Result<Vec<_>>>()?)?;
        let model = self.learner.fit(&cohort.with_table(&table)?)?;
        let fallback =
            usual(&cohort).and_then(LinfaTarget::from_observed).ok_or_else(|| unsuited::<T::Elem>(0))?;
        Ok(AdapterModel { model, names, fallback })
    }
}

/// The commonest class, or the mean.
fn usual(cohort: &Cohort) -> Option<Observed> {
    match cohort.outcome() {
        Outcome::Classes(labels) => {
            let totals = labels.totals(cohort.weights());
            let commonest = labels.levels().iter().zip(totals).min_by(|a, b| b.1.total_cmp(&a.1));
            commonest.map(|(label, _)| Observed::Class(label.clone()))
        }
        Outcome::Numbers(numbers) => Some(Observed::Number(sain_stats::mean(numbers, cohort.weights()))),
        Outcome::Survival { .. } => None,
    }
}

/// A fitted [`Adapter`], which is linfa's `PredictInplace` and so its `Predict`.
///
/// Those can neither abstain nor fail. An abstention becomes the commonest training class or the mean,
/// and, as with linfa's own models, a wrong shape panics; so does an infinite cell.
/// [`Self::predictions`] does neither.
#[derive(Clone, Debug)]
pub struct AdapterModel<M, E> {
    model: M,
    names: Vec<String>,
    fallback: E,
}

impl<M: Model, E> AdapterModel<M, E> {
    /// The model inside.
    pub fn model(&self) -> &M {
        &self.model
    }

    /// The whole answers, with probabilities, neighbours and abstentions.
    pub fn predictions(&self, records: &ArrayBase<impl Data<Elem = f64>, Ix2>) -> Result<Vec<Prediction>> {
        self.model.predict(&Table::from_array(&self.names, records.view())?)
    }
}

impl<M: Model, E: LinfaTarget, D: Data<Elem = f64>> PredictInplace<ArrayBase<D, Ix2>, Array1<E>>
    for AdapterModel<M, E>
{
    fn predict_inplace<'a>(&'a self, records: &'a ArrayBase<D, Ix2>, targets: &mut Array1<E>) {
        assert_eq!(records.nrows(), targets.len(), "there must be one target per record");
        let predictions = self.predictions(records).unwrap_or_else(|error| panic!("{error}"));
        for (target, prediction) in targets.iter_mut().zip(predictions) {
            let answer = match prediction.estimate {
                Estimate::Class(classes) => E::from_observed(Observed::Class(classes.label().to_owned())),
                Estimate::Number(number) => E::from_observed(Observed::Number(number.value)),
                Estimate::Survival(_) | Estimate::Abstained(_) => None,
            };
            *target = answer.unwrap_or_else(|| self.fallback.clone());
        }
    }

    fn default_target(&self, records: &ArrayBase<D, Ix2>) -> Array1<E> {
        Array1::from_elem(records.nrows(), self.fallback.clone())
    }
}

/// A fitted metric as `linfa-nn`'s `Distance`, between rows of [`Self::points`].
///
/// `LinearSearch` is always right. `BallTree` needs rows without gaps, and `KdTree` does not suit
/// categories. Two rows that share no criterion are 1 apart.
///
/// ```
/// use linfa_nn::{LinearSearch, NearestNeighbour};
/// use sain::{Column, Table, encode::Metric, linfa::MetricDistance};
///
/// let table = Table::new([Column::numeric("age", [40.0, 45.0, 80.0]), Column::nominal("sex", ["f", "m", "f"])])?;
/// let distance = MetricDistance::new(Metric::new().fit(&table)?)?;
/// let points = distance.points(&table)?;
/// let index = LinearSearch::new().from_batch(&points, distance)?;
/// assert_eq!(index.k_nearest(points.row(0), 2)?[1].1, 2);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct MetricDistance(Arc<FittedMetric>);

impl MetricDistance {
    /// Every criterion must be a number or a category, as linfa's points are rows of numbers.
    pub fn new(metric: FittedMetric) -> Result<Self> {
        if let Some((at, _)) = metric.complexes().next() {
            let error =
                Error::data("a linfa point cannot hold this criterion", "ignore it, or search a Repository");
            return Err(error.in_column(&metric.schema().fields()[at].name));
        }
        Ok(Self(Arc::new(metric)))
    }

    /// A row per record: numbers as they are, categories as codes, and gaps as NaN.
    pub fn points(&self, table: &Table) -> Result<Array2<f64>> {
        let points = self.0.encode(table)?;
        let shape = (points.len(), self.0.schema().fields().len());
        Ok(Array2::from_shape_fn(shape, |(row, criterion)| points.get(row).scalars[criterion]))
    }
}

impl linfa_nn::distance::Distance<f64> for MetricDistance {
    fn distance<D: Dimension>(&self, a: ArrayView<f64, D>, b: ArrayView<f64, D>) -> f64 {
        let [a, b] = [a.view(), b.view()]
            .map(|row| row.to_slice().map_or_else(|| row.iter().copied().collect(), Cow::Borrowed));
        self.0
            .distance(Point { scalars: &a, complexes: &[] }, Point { scalars: &b, complexes: &[] })
            .unwrap_or(1.0)
    }
}
