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

mod cohort;
mod error;
mod estimate;
mod event;
mod learner;
mod outcome;
mod overview;
mod parameter;
mod positive;
mod prediction;
mod progress;
mod records;
mod request;
mod sample;
mod stored;
mod survival;
mod target;

pub use cohort::Cohort;
pub use error::{Error, ErrorKind, Place, Result, Setting};
pub use estimate::{ClassEstimate, Estimate, Interval, NumberEstimate};
pub use event::EventCoding;
pub use learner::{Choice, DEFAULT_SEED, Learner, Model};
pub use ndarray;
pub use outcome::{Observed, Outcome, Task};
pub use overview::{Coefficient, CriterionEffect, Overview, PairEffect, ShapePoint};
pub use parameter::{Accepts, Configurable, Parameter, ParameterValue, Run};
pub use positive::positive_by_name;
pub use prediction::{Explanation, Flag, Neighbour, Prediction, ScoreScale, Share};
pub use progress::Progress;
pub use records::*;
pub use request::Request;
pub use sample::evenly;
pub use stored::Stored;
pub use survival::{CurvePoint, Incidence, SurvivalEstimate, SurvivalStep};
pub use target::Target;
