//! Regression from a few dozen to a few hundred rows of a mixed table with gaps.
//!
//! [`Rbf`] is a radial basis function network with a directly solved output. [`InputDoubling`] trains
//! that network, or [any regressor](InputDoubling::over), on the differences between pairs of rows.
//! Both tune themselves by validation on rows, which also gives their prediction intervals.
//!
//! ```
//! use sain_core::{Column, Learner, Model, Table, Target, record};
//!
//! let doses = || (0..30).map(|step| f64::from(step) / 10.0);
//! let table = Table::new([Column::numeric("dose", doses()), Column::numeric("level", doses().map(f64::sin))])?;
//! let model = sain_regress::InputDoubling::new().fit(&table.cohort(&Target::numbers("level"))?)?;
//! let answer = model.predict_one(&record! { "dose" => 1.25 })?;
//! assert!(answer.number().is_some_and(|level| (level.value - 1.25f64.sin()).abs() < 0.01));
//! # Ok::<(), sain_core::Error>(())
//! ```

mod centres;
mod doubling;
mod layer;
mod model;
mod output;
mod over;
mod rbf;
mod tuning;
mod validation;
mod view;

pub use centres::Placement;
pub use doubling::{Form, InputDoubling};
pub use layer::Units;
pub use model::RbfModel;
pub use over::{DoublingOver, DoublingOverModel};
pub use rbf::Rbf;
