//! The words every `sain` crate shares: a [`Table`] of typed columns, a [`Cohort`] with its
//! [`Outcome`], the [`Learner`] and [`Model`] traits, and the [`Prediction`] they give.
//!
//! ```
//! use sain_core::{Column, Table, Task};
//!
//! let table = Table::new([
//!     Column::numeric("age", [63.0, 41.0, f64::NAN]),
//!     Column::nominal("disease", ["yes", "no", "no"]),
//! ])?;
//! let cohort = table.labelled("disease")?;
//! assert_eq!((cohort.len(), cohort.outcome().task()), (3, Task::Classification));
//! # Ok::<(), sain_core::Error>(())
//! ```

mod clean;
mod cohort;
mod column;
mod error;
mod estimate;
mod identifier;
mod join;
mod labels;
mod learner;
mod media;
mod outcome;
mod prediction;
mod record;
mod schema;
mod table;
mod value;
mod view;

pub use cohort::Cohort;
pub use column::{Cells, Column};
pub use error::{Error, Place, Result};
pub use estimate::{ClassEstimate, Estimate, Interval, NumberEstimate, SurvivalEstimate, SurvivalStep};
pub use join::{Join, JoinReport, JoinSide, Joined};
pub use labels::{Labels, label_key, truth_of};
pub use learner::{DEFAULT_SEED, Learner, Model, Progress};
pub use media::{Image, Signal};
pub use ndarray;
pub use outcome::{Observed, Outcome, Target, Task};
pub use prediction::{Explanation, Flag, Neighbour, Prediction, ScoreScale, Share};
pub use record::{Record, RecordId};
pub use schema::{Field, Kind, Role, Scale, Schema, Span};
pub use table::Table;
pub use value::{Missing, Value};
pub use view::{ImageView, SignalScale, SignalView, SpikeRule, TextView};
