//! What does a person see? SVG [plots](plot), and single-file HTML pages that need no network.
//!
//! [`PatientReport`] explains any model's answers, and [`ValidationReport`] shows an evaluation or a
//! comparison. Both give a [`Page`], which can also show what a model learned, markers, clusters,
//! or plots of your own choice. Nothing here fits a model.
//!
//! ```
//! use sain_core::{Column, Learner, Model, Table};
//! use sain_report::PatientReport;
//!
//! let table = Table::new([Column::numeric("age", [40.0, 47.0, 80.0]), Column::nominal("ill", ["no", "no", "yes"])])?;
//! let (cohort, patient) = (table.labelled("ill")?, Table::new([Column::numeric("age", [43.0])])?);
//! let model = sain_infer::Delta::new().k(2).fit(&cohort)?;
//! let page = PatientReport::new(model.schema(), &patient, &model.predict(&patient)?).cohort(&cohort).render()?;
//! # let folder = tempfile::tempdir().unwrap();
//! page.save(folder.path().join("patient.html"))?;
//! # Ok::<(), sain_core::Error>(())
//! ```

mod draw;
mod page;
pub mod plot;
mod text;
mod time;

pub use draw::Plot;
pub use page::{Page, PatientReport, ValidationReport};
