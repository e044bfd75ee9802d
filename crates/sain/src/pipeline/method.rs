//! Every method behind one type, so that a program can choose one by name.

use std::fmt;
use std::str::FromStr;

use sain_core::{
    Choice, Cohort, Error, Learner, Model, Overview, Prediction, Request, Result, Run, Schema, Stored, Table,
    Task,
};
use sain_encode::Metric;
use sain_eval::{
    ClassWeights, Conformal, ConformalModel, GeneticSelection, PearsonScreen, SelectionModel, Smote, Tuned,
    TunedModel,
};
use sain_infer::{WithPca, WithPcaModel};
use serde::de::MapAccess;
use serde::{Serialize, Serializer};

use super::parameters::{Declared, Given};
use super::tag;

/// Beyond this many records, the methods for small data take longer than all the others together.
const MOST_SMALL_DATA: usize = 500;

/// A method's name is its tag in model files too, so a name is never changed or reused. A method that
/// compares records names the setter that takes the metric.
macro_rules! methods {
    (
        plain { $($name:literal => $home:ident::$plain:ident $(+ $metric:ident)?,)* }
        steps { $($step_name:literal => $step:ident($step_model:ty),)* }
    ) => {
        $(use $home::$plain;)*

        /// Any of the library's methods, with its settings. It is a [`Learner`], and gives an [`AnyModel`].
        ///
        /// Parse a [name](Self::NAMES) for the default settings, or convert a builder for your own.
        /// A step around a `Method` converts too, so a whole pipeline has this one type.
        /// A [`Recipe`](crate::Recipe) builds one from plain data.
        ///
        /// ```
        /// use sain::prelude::*;
        /// use sain::{Method, infer::Pca};
        ///
        /// # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../data/cleveland.csv");
        /// let cohort = read_table(path)?.labelled("disease")?;
        /// let logistic: Method = "logistic".parse()?;
        /// for method in [Wwknn::new().k(21).into(), Method::from(Pca::new().before(logistic))] {
        ///     let answer = method.fit(&cohort)?.predict_one(&cohort.table().record(1))?;
        ///     assert_eq!(answer.class().map(|classes| classes.label()), Some("yes"));
        /// }
        /// # Ok::<(), sain::Error>(())
        /// ```
        #[derive(Clone, Debug)]
        #[non_exhaustive]
        pub enum Method {
            $(#[doc = concat!("`", $name, "`: [`", stringify!($plain), "`].")] $plain($plain),)*
            $(#[doc = concat!("[`", stringify!($step), "`] around another method.")] $step(Box<$step<Method>>),)*
        }

        /// A fitted [`Method`]. A [`ModelFile`](crate::ModelFile) stores one.
        #[derive(Clone, Debug)]
        #[non_exhaustive]
        pub enum AnyModel {
            $(
                #[doc = concat!("A fitted [`", stringify!($plain), "`].")]
                $plain(Box<<$plain as Learner>::Model>),
            )*
            $(
                #[doc = concat!("A fitted [`", stringify!($step), "`].")]
                $step(Box<$step_model>),
            )*
        }

        impl Method {
            /// The names that [`str::parse`] accepts.
            pub const NAMES: &[&str] = &[$($name),*];

            /// Every named method, with its default settings.
            pub fn all() -> Vec<Self> {
                vec![$($plain::new().into()),*]
            }

            /// The name of the method, or of its outermost step.
            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$plain(_) => $name,)*
                    $(Self::$step(_) => $step_name,)*
                }
            }

            /// Whether the method compares records by a [`Metric`].
            pub fn has_metric(&self) -> bool {
                match self {
                    $($(Self::$plain(_) => !stringify!($metric).is_empty(),)?)*
                    _ => false,
                }
            }

            /// The parameters of a named method, with the values that it has.
            pub fn parameters(&self) -> Vec<Declared> {
                match self {
                    $(Self::$plain(method) => Declared::of($name, method),)*
                    _ => Vec::new(),
                }
            }

            pub(crate) fn with_metric(self, metric: Metric) -> Self {
                match self {
                    $($(Self::$plain(method) => method.$metric(metric).into(),)?)*
                    other => other,
                }
            }

            pub(crate) fn configured(self, given: &mut Given, run: &Run) -> Result<Self> {
                match self {
                    $(Self::$plain(method) => given.configure(method, run).map(Self::$plain),)*
                    other => Ok(other),
                }
            }
        }

        impl Learner for Method {
            type Model = AnyModel;

            fn fit(&self, cohort: &Cohort) -> Result<AnyModel> {
                if cohort.causes().is_some() && !self.supports_causes() {
                    return Err(super::recipe::unsuited(self, cohort));
                }
                Ok(match self {
                    $(Self::$plain(method) => AnyModel::$plain(Box::new(method.fit(cohort)?)),)*
                    $(Self::$step(method) => AnyModel::$step(Box::new(method.fit(cohort)?)),)*
                })
            }

            fn supports(&self, task: Task) -> bool {
                match self {
                    $(Self::$plain(method) => method.supports(task),)*
                    $(Self::$step(method) => method.supports(task),)*
                }
            }

            fn supports_causes(&self) -> bool {
                match self {
                    $(Self::$plain(method) => method.supports_causes(),)*
                    $(Self::$step(method) => method.supports_causes(),)*
                }
            }

            fn leave_one_out(&self, cohort: &Cohort) -> Option<Result<Vec<Prediction>>> {
                match self {
                    $(Self::$plain(method) => method.leave_one_out(cohort),)*
                    $(Self::$step(method) => method.leave_one_out(cohort),)*
                }
            }
        }

        impl AnyModel {
            fn inner(&self) -> &dyn Model {
                match self {
                    $(Self::$plain(model) => &**model,)*
                    $(Self::$step(model) => &**model,)*
                }
            }

            /// Reads the form that follows a tag.
            pub(crate) fn read<'de, A: MapAccess<'de>>(name: &str, version: u32, map: &mut A) -> Result<Self, A::Error> {
                match name {
                    $($name => tag::read(version, map).map(Self::$plain),)*
                    $($step_name => tag::read(version, map).map(Self::$step),)*
                    _ => Err(serde::de::Error::custom(format!("there is no method {name:?}"))),
                }
            }
        }

        impl Serialize for AnyModel {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                match self {
                    $(Self::$plain(model) => tag::write($name, &**model, serializer),)*
                    $(Self::$step(model) => tag::write($step_name, &**model, serializer),)*
                }
            }
        }

        $(impl From<$plain> for Method {
            fn from(method: $plain) -> Self {
                Self::$plain(method)
            }
        })*

        $(impl From<$step<Method>> for Method {
            fn from(method: $step<Method>) -> Self {
                Self::$step(Box::new(method))
            }
        })*
    };
}

methods! {
    plain {
        "sain" => sain_model::Sain + metric,
        "delta" => sain_infer::Delta + metric,
        "wwknn" => sain_infer::Wwknn + metric,
        "label-transfer" => sain_infer::LabelTransfer + metric,
        "pca-knn" => sain_infer::PcaKnn,
        "rbf" => sain_regress::Rbf,
        "input-doubling" => sain_regress::InputDoubling,
        "bayes-net" => sain_neural::BayesNet,
        "logistic" => sain_baselines::Logistic,
        "ridge" => sain_baselines::Ridge,
        "cox" => sain_baselines::Cox,
        "naive-bayes" => sain_baselines::NaiveBayes,
        "knn" => sain_baselines::Knn,
        "subspace-knn" => sain_baselines::SubspaceKnn,
        "svm" => sain_baselines::Svm,
        "mlp" => sain_neural::Mlp,
        "tree" => sain_baselines::Tree,
        "bagged-trees" => sain_baselines::BaggedTrees,
        "boosted-trees" => sain_baselines::BoostedTrees,
    }
    steps {
        "pca" => WithPca(WithPcaModel<AnyModel>),
        "smote" => Smote(AnyModel),
        "class-weights" => ClassWeights(AnyModel),
        "genetic-selection" => GeneticSelection(SelectionModel<AnyModel>),
        "pearson-screen" => PearsonScreen(SelectionModel<AnyModel>),
        "tuned" => Tuned(TunedModel<AnyModel>),
        "conformal" => Conformal(ConformalModel<AnyModel>),
    }
}

impl Method {
    /// Whether the method predicts this cohort's outcome, competing causes included.
    pub fn suits(&self, cohort: &Cohort) -> bool {
        self.supports(cohort.outcome().task()) && (cohort.causes().is_none() || self.supports_causes())
    }

    /// The methods worth comparing on `cohort`. The Bayesian network is not among them, as sampling it
    /// in every fold takes longer than all the others together.
    pub fn compared_on(cohort: &Cohort) -> Vec<Self> {
        let is_scalar = cohort.table().columns().iter().all(|column| column.kind().is_scalar());
        let is_worthwhile = |method: &Self| match method {
            // With one kind of data it is the plain vote.
            Self::LabelTransfer(_) => !is_scalar,
            Self::BayesNet(_) => false,
            Self::Rbf(_) | Self::InputDoubling(_) => cohort.len() <= MOST_SMALL_DATA,
            _ => true,
        };
        Self::all().into_iter().filter(|method| method.suits(cohort) && is_worthwhile(method)).collect()
    }
}

impl Default for Method {
    fn default() -> Self {
        Sain::new().into()
    }
}

impl FromStr for Method {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let unknown = || Error::parameter("the method", name, format!("one of {}", Self::NAMES.join(", ")));
        Self::all().into_iter().find(|method| method.name() == name).ok_or_else(unknown)
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Model for AnyModel {
    fn schema(&self) -> &Schema {
        self.inner().schema()
    }

    fn predict(&self, queries: &Table) -> Result<Vec<Prediction>> {
        self.inner().predict(queries)
    }

    fn predict_with(&self, queries: &Table, request: &Request) -> Result<Vec<Prediction>> {
        self.inner().predict_with(queries, request)
    }

    fn notes(&self) -> Vec<String> {
        self.inner().notes()
    }

    fn choices(&self) -> Vec<Choice> {
        self.inner().choices()
    }

    fn overview(&self, time: Option<f64>) -> Result<Option<Overview>> {
        self.inner().overview(time)
    }
}

impl Stored for AnyModel {}
