//! Finds a patient's most similar records exactly, infers a diagnosis, value or survival curve, and shows why.
//!
//! ```
//! # #[cfg(all(feature = "io", feature = "infer"))] {
//! use sain::prelude::*;
//!
//! # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../data/cleveland.csv");
//! let cohort = read_table(path)?.categorical(["cp", "restecg", "thal"])?.labelled("disease")?;
//! let model = Sain::new().fit(&cohort)?;
//! let answer = model.predict_one(&record! {
//!     "age" => 61, "sex" => 1, "cp" => 4, "trestbps" => 138, "chol" => Missing, "fbs" => 0, "restecg" => 2,
//!     "thalach" => 125, "exang" => 1, "oldpeak" => 1.8, "slope" => 2, "ca" => 1, "thal" => 7,
//! })?;
//! println!("{answer}");
//! for neighbour in answer.neighbours.iter().take(3) {
//!     println!("record {} at {:.3}", neighbour.id, neighbour.distance);
//! }
//! assert_eq!(answer.class().map(|classes| classes.label()), Some("yes"));
//! # }
//! # Ok::<(), sain::Error>(())
//! ```
//!
//! Tables, outcomes, predictions and the [`Learner`] and [`Model`] traits are at the root. [`metric`],
//! [`encode`] and [`index`] are the search, and are always built. Each other module has a feature of its name.
//!
//! | Feature | Default | Adds |
//! |---|---|---|
//! | `io` | yes | CSV, JSON Lines, ClinVar and WAV files; schema files |
//! | `infer` | yes | The default model `Sain`, δ-probability, wwkNN, PCA, markers, clusters |
//! | `eval` | yes | Folds, scores, comparison; SMOTE, selection and conformal prediction |
//! | `stats` | yes | Tests, intervals, Kaplan-Meier, penalised fits |
//! | `baselines` | | Logistic regression, naive Bayes, kNN, SVM, trees, ridge, Cox |
//! | `regress` | | The RBF network and input doubling |
//! | `neural` | | The perceptron, the Bayesian network, fuzzy inference |
//! | `report` | | SVG plots and HTML reports |
//! | `methods` | | Every method, by name: `Recipe`, `Method`, `Dataset`, `ModelFile`, `Grading` |
//! | `linfa` | | Our models as linfa's `Fit`, and our metric as a `linfa-nn` distance |
//! | `smartcore` | | smartcore's estimators as learners, to compare with |
//! | `lapack` | | PCA by the system's LAPACK |
//! | `image`, `xlsx`, `arrow`, `parquet` | | Those formats |

#[cfg(feature = "io")]
mod export;
#[cfg(feature = "linfa")]
pub mod linfa;
#[cfg(feature = "methods")]
mod pipeline;
pub mod prelude;
#[cfg(feature = "smartcore")]
pub mod smartcore;

#[cfg(feature = "baselines")]
/// Standard models to compare with.
pub mod baselines {
    pub use sain_baselines::*;
    pub use sain_neural::{Mlp, MlpModel};
}
pub use sain_core::{
    Accepts, Cells, Choice, ClassEstimate, Coefficient, Cohort, Column, Condition, Configurable,
    CriterionEffect, CurvePoint, DEFAULT_SEED, DateReadings, Error, ErrorKind, Estimate, EventCoding,
    Explanation, Field, Flag, Image, ImageView, Incidence, Interval, Join, JoinReport, JoinSide, Joined,
    Kind, Labels, Learner, Missing, Model, Neighbour, NumberEstimate, Observed, Outcome, Overview,
    PairEffect, Parameter, ParameterValue, Place, Prediction, Progress, Record, RecordId, Request, Result,
    Role, Run, Scale, Schema, ScoreScale, Setting, ShapePoint, Share, Signal, SignalScale, SignalView, Span,
    SpikeRule, Stored, SurvivalEstimate, SurvivalStep, Table, Target, Task, Test, TextView, Value, label_key,
    ndarray, positive_by_name, record, truth_of,
};
/// How raw values become comparable: metrics, encoders and dense matrices.
pub mod encode {
    pub use sain_encode::{
        BinaryImage, ComplexCriterion, Convolutions, Criterion, Dense, DenseColumn, Distances, Encoder,
        FeatureMatrix, Features, FittedDense, FittedMetric, GreyDescriptor, ImageTexture, Metric, Point,
        Points, ScalarCriterion, Scaling, SignalSummary, SoundBands, SparseRows, SpectralBands, SpikeEncoder,
        SpikeRates, Summary, TfIdf, Windows, candidate_views,
    };
}
#[cfg(feature = "eval")]
pub use sain_eval as eval;
/// The repository, its search and its stored form.
pub mod index {
    pub use sain_index::{
        Answer, Engine, Format, Found, Hit, Indexed, Indexer, Matches, PartialAnswer, Repository, Search,
        Writer, check_output, write_output,
    };
}
#[cfg(feature = "infer")]
/// Inference from the nearest records: the default model, δ-probability, wwkNN, PCA, markers and clusters.
pub mod infer {
    pub use sain_infer::*;
    pub use sain_model::*;
}
#[cfg(feature = "io")]
pub use sain_io as io;
/// How far apart two values are.
pub mod metric {
    pub use sain_metric::{
        Distance, MissingRule, ScalarDistance, SparseCosine, SparseVector, SpikeDistance, SpikeTrain,
        Warping, Weights, cielab, colour_difference, cosine_distance, hamming, jaccard_distance,
        jensen_shannon, lattice, squared_euclidean,
    };
}
#[cfg(feature = "neural")]
pub use sain_neural as neural;
#[cfg(feature = "regress")]
pub use sain_regress as regress;
#[cfg(feature = "report")]
pub use sain_report as report;
#[cfg(feature = "stats")]
/// Textbook estimates: tests, intervals, survival curves, folds and penalised fits.
pub mod stats {
    pub use sain_stats::{
        BaselineHazard, ConformalQuantile, Cox, FittedCox, FittedLogistic, FittedRidge, Fold, Folds, Linear,
        Logistic, Moments, OutcomeBound, Patients, Ridge, RiskStep, Scheme, Split, TTest, aalen_johansen,
        effective_size, kaplan_meier, logit, mean, normal_cdf, normal_quantile, observed_curve, pearson,
        quantile, quantile_of_sorted, ranks, risk_table, sigmoid, softmax, t_interval, t_p_value, t_quantile,
        thin_curve, variance, welch, wilson,
    };
}

#[cfg(all(doctest, feature = "io", feature = "methods"))]
mod manual {
    #[doc = include_str!("../../../docs/guide.md")]
    struct Guide;
    #[doc = include_str!("../../../docs/extending.md")]
    struct Extending;
    #[doc = include_str!("../../../docs/search.md")]
    struct Search;
    #[doc = include_str!("../../../docs/small-data.md")]
    struct SmallData;
    #[doc = include_str!("../../../docs/bayes-fuzzy.md")]
    struct BayesFuzzy;
}

#[cfg(feature = "methods")]
pub use crate::pipeline::*;
#[cfg(feature = "io")]
pub use export::{Export, save_schema};
