//! An adapter that makes a [smartcore](https://docs.rs/smartcore) estimator a [`Learner`], so that it is
//! cross-validated and compared on the same folds as any other.
//!
//! ```
//! # #[cfg(all(feature = "io", feature = "eval"))] {
//! use sain::eval::{Contenders, compare};
//! use sain::smartcore::Adapter;
//! use smartcore::ensemble::random_forest_classifier::RandomForestClassifier;
//! use smartcore::neighbors::knn_classifier::KNNClassifier;
//!
//! # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../data/cleveland.csv");
//! let cohort = sain::io::read_table(path)?.labelled("disease")?;
//! let forest = Adapter::classifier(|x, y| RandomForestClassifier::fit(x, y, Default::default()));
//! let knn = Adapter::classifier(|x, y| KNNClassifier::fit(x, y, Default::default()))
//!     .probabilities(KNNClassifier::predict_proba);
//! println!("{}", compare(&Contenders::new().with_unsaved("forest", forest).with_unsaved("knn", knn), &cohort)?);
//! # }
//! # Ok::<(), sain::Error>(())
//! ```

use std::sync::Arc;

use sain_core::{
    ClassEstimate, Cohort, Error, Learner, Model, Outcome, Prediction, Result, Schema, Table, Task,
};
use sain_encode::{Dense, FittedDense, Scaling};
use sain_stats::OutcomeBound;
use smartcore::api::Predictor;
use smartcore::error::Failed;
use smartcore::linalg::basic::matrix::DenseMatrix;

type Matrix = DenseMatrix<f64>;
type Fit<M, Y> = Box<dyn Fn(&Matrix, &Vec<Y>) -> Result<M, Failed> + Send + Sync>;
type Predict<M, Y> = fn(&M, &Matrix) -> Result<Vec<Y>, Failed>;

enum Estimator<M> {
    Classifier(Fit<M, u32>, Predict<M, u32>),
    Regressor(Fit<M, f64>, Predict<M, f64>),
}

/// A smartcore estimator as a [`Learner`].
///
/// It sees the matrix of [`Dense`], which is fitted on the training records alone, so gaps and categories
/// never reach it. smartcore takes no row weights, so a cohort that has them is refused.
pub struct Adapter<M> {
    estimator: Estimator<M>,
    probabilities: Option<Predict<M, Vec<f64>>>,
    scaling: Scaling,
}

impl<M> Adapter<M> {
    /// A classifier, given its `fit`. Classes are numbered from 0. The class that it predicts gets
    /// a probability of 1, unless it is told how to find [probabilities](Self::probabilities).
    pub fn classifier(fit: impl Fn(&Matrix, &Vec<u32>) -> Result<M, Failed> + Send + Sync + 'static) -> Self
    where
        M: Predictor<Matrix, Vec<u32>>,
    {
        Self::new(Estimator::Classifier(Box::new(fit), M::predict))
    }

    /// A regressor, given its `fit`.
    pub fn regressor(fit: impl Fn(&Matrix, &Vec<f64>) -> Result<M, Failed> + Send + Sync + 'static) -> Self
    where
        M: Predictor<Matrix, Vec<f64>>,
    {
        Self::new(Estimator::Regressor(Box::new(fit), M::predict))
    }

    fn new(estimator: Estimator<M>) -> Self {
        Self { estimator, probabilities: None, scaling: Scaling::Standard }
    }

    /// Sets what gives a classifier's probabilities: a row for each query, with one for each class.
    pub fn probabilities(self, probabilities: Predict<M, Vec<f64>>) -> Self {
        Self { probabilities: Some(probabilities), ..self }
    }

    /// Sets how numbers are scaled. By default they are standardised.
    pub fn scaling(self, scaling: Scaling) -> Self {
        Self { scaling, ..self }
    }
}

fn external(failure: Failed) -> Error {
    Error::External(failure.into())
}

fn matrix(dense: &FittedDense, table: &Table) -> Result<Matrix> {
    let (cells, _) = dense.transform(table)?.into_raw_vec_and_offset();
    DenseMatrix::new(table.len(), dense.width(), cells, false).map_err(external)
}

impl<M: Send + Sync> Learner for Adapter<M> {
    type Model = AdapterModel<M>;

    fn fit(&self, cohort: &Cohort) -> Result<AdapterModel<M>> {
        if cohort.weights().is_some() {
            return Err(Error::data("smartcore's estimators take no row weights", "fit without weights"));
        }
        cohort.require(1)?;
        let dense = Dense::new().scaling(self.scaling).fit(cohort.table())?;
        let x = matrix(&dense, cohort.table())?;
        let (model, readout) = match (&self.estimator, cohort.outcome()) {
            (Estimator::Classifier(fit, predict), Outcome::Classes(labels)) => {
                let classes = labels.levels().into();
                let readout = match self.probabilities {
                    Some(probabilities) => Readout::Probabilities(classes, probabilities),
                    None => Readout::Class(classes, *predict),
                };
                (fit(&x, &labels.codes().to_vec()), readout)
            }
            (Estimator::Regressor(fit, predict), Outcome::Numbers(numbers)) => {
                (fit(&x, numbers), Readout::Number(OutcomeBound::of(numbers), *predict))
            }
            (_, outcome) => return Err(Error::unsupported("this smartcore estimator", outcome.task())),
        };
        Ok(AdapterModel { dense, model: model.map_err(external)?, readout })
    }

    fn supports(&self, task: Task) -> bool {
        match self.estimator {
            Estimator::Classifier(..) => task == Task::Classification,
            Estimator::Regressor(..) => task == Task::Regression,
        }
    }
}

enum Readout<M> {
    Class(Arc<[String]>, Predict<M, u32>),
    Probabilities(Arc<[String]>, Predict<M, Vec<f64>>),
    Number(OutcomeBound, Predict<M, f64>),
}

/// A fitted [`Adapter`]. It cannot be saved.
pub struct AdapterModel<M> {
    dense: FittedDense,
    model: M,
    readout: Readout<M>,
}

impl<M> AdapterModel<M> {
    /// The fitted estimator.
    pub fn model(&self) -> &M {
        &self.model
    }
}

impl<M: Send + Sync> Model for AdapterModel<M> {
    fn schema(&self) -> &Schema {
        self.dense.schema()
    }

    fn predict(&self, queries: &Table) -> Result<Vec<Prediction>> {
        let x = matrix(&self.dense, queries)?;
        let answers = match &self.readout {
            _ if queries.is_empty() => Vec::new(),
            Readout::Class(classes, predict) => {
                let sure = |class| (0..classes.len() as u32).map(|other| f64::from(other == class)).collect();
                let predicted = predict(&self.model, &x).map_err(external)?;
                predicted
                    .into_iter()
                    .map(|class| ClassEstimate::new(classes.clone(), sure(class)).into())
                    .collect()
            }
            Readout::Probabilities(classes, predict) => {
                let rows = predict(&self.model, &x).map_err(external)?;
                if rows.len() != queries.len() || rows.iter().any(|row| row.len() != classes.len()) {
                    return Err(Error::External(
                        "the estimator gave no probability for each query and class".into(),
                    ));
                }
                rows.into_iter().map(|row| ClassEstimate::new(classes.clone(), row).into()).collect()
            }
            Readout::Number(bound, predict) => {
                let values = predict(&self.model, &x).map_err(external)?;
                values.into_iter().map(|value| bound.estimate(value, None).into()).collect()
            }
        };
        self.dense.qualify(queries, answers)
    }

    fn notes(&self) -> Vec<String> {
        let note =
            "the estimator gives classes and no probabilities, so only scores of the classes are fair to it";
        Vec::from_iter(matches!(self.readout, Readout::Class(..)).then(|| note.to_owned()))
    }
}
