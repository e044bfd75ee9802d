//! What most programs need: `use sain::prelude::*;`.

#[cfg(feature = "infer")]
pub use crate::infer::{Delta, Sain, Wwknn};
pub use sain_core::{
    Cohort, Column, Field, Kind, Learner, Missing, Model, Prediction, Record, RecordId, Role, Scale, Table,
    Target, Task, Value, record,
};
pub use sain_encode::Metric;
#[cfg(feature = "eval")]
pub use sain_eval::{Evaluator, Folds, evaluate};
pub use sain_index::{Repository, Search};
#[cfg(feature = "io")]
pub use sain_io::{Reader, read_table};
pub use sain_metric::{Distance, MissingRule};
