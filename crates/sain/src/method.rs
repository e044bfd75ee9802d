//! Every method behind one type, so that a program can choose one by name.

use std::fmt;
use std::str::FromStr;

use sain_baselines::{
    BaggedTrees, BoostedTrees, Cox, Knn, Logistic, NaiveBayes, Ridge, SubspaceKnn, Svm, Tree,
};
use sain_core::{Cohort, Error, Learner, Model, Prediction, Progress, Result, Schema, Table, Task};
use sain_eval::{
    ClassWeights, Conformal, ConformalModel, GeneticSelection, PearsonScreen, SelectionModel, Smote, Tuned,
    TunedModel,
};
use sain_infer::{Delta, LabelTransfer, PcaKnn, WithPca, WithPcaModel, Wwknn};
use sain_model::Sain;
use sain_neural::{BayesNet, Mlp};
use sain_regress::{InputDoubling, Rbf};
use serde::{Deserialize, Serialize};

/// A method's name is its tag in model files too, so a name is never changed or reused.
macro_rules! methods {
    (
        plain { $($name:literal => $plain:ident,)* }
        steps { $($step_name:literal => $step:ident($step_model:ty),)* }
    ) => {
        /// Any of the library's methods, with its settings. It is a [`Learner`], and gives an [`AnyModel`].
        ///
        /// Parse a [name](Self::NAMES) for the default settings, or convert a builder for your own.
        /// A step around a `Method` converts too, so a whole pipeline has this one type.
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
        #[derive(Clone, Debug, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum AnyModel {
            $(
                #[doc = concat!("A fitted [`", stringify!($plain), "`].")]
                #[serde(rename = $name)]
                $plain(Box<<$plain as Learner>::Model>),
            )*
            $(
                #[doc = concat!("A fitted [`", stringify!($step), "`].")]
                #[serde(rename = $step_name)]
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
        }

        impl Learner for Method {
            type Model = AnyModel;

            fn fit(&self, cohort: &Cohort) -> Result<AnyModel> {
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
        "sain" => Sain,
        "delta" => Delta,
        "wwknn" => Wwknn,
        "label-transfer" => LabelTransfer,
        "pca-knn" => PcaKnn,
        "rbf" => Rbf,
        "input-doubling" => InputDoubling,
        "bayes-net" => BayesNet,
        "logistic" => Logistic,
        "ridge" => Ridge,
        "cox" => Cox,
        "naive-bayes" => NaiveBayes,
        "knn" => Knn,
        "subspace-knn" => SubspaceKnn,
        "svm" => Svm,
        "mlp" => Mlp,
        "tree" => Tree,
        "bagged-trees" => BaggedTrees,
        "boosted-trees" => BoostedTrees,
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

/// Calls one setter of whichever of the listed methods `$method` is.
macro_rules! where_it_has {
    ($method:ident.$setter:ident($value:expr): $($variant:ident)|+) => {
        match $method {
            $(Self::$variant(method) => Self::$variant(method.$setter($value)),)+
            other => other,
        }
    };
}

impl Method {
    /// Seeds a named method, if it draws anything at random. Seed a method before putting a step around it.
    pub fn seed(self, seed: u64) -> Self {
        where_it_has!(self.seed(seed):
            Sain | Rbf | InputDoubling | BayesNet | Ridge | SubspaceKnn | Svm | Mlp | BaggedTrees | BoostedTrees)
    }

    /// Reports the steps of fitting, if the method is one of those that take long.
    pub fn progress(self, progress: Progress) -> Self {
        where_it_has!(self.progress(progress): Sain | Rbf | InputDoubling | BayesNet | Mlp)
    }

    /// Gives the same estimates with less of the evidence, which saves time and memory on many queries.
    pub fn without_evidence(self) -> Self {
        let method = where_it_has!(self.listed(0): Delta | Wwknn | LabelTransfer);
        where_it_has!(method.shares(false): Sain)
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

    fn notes(&self) -> Vec<String> {
        self.inner().notes()
    }
}
