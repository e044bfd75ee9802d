//! The native half of the Python package. It moves data and errors across, and holds no rule of its own.

mod data;
mod explore;
mod failure;
mod model;
mod repository;
mod study;
mod work;

use pyo3::prelude::*;

use crate::failure::Result;

#[global_allocator]
static ALLOCATOR: sain_cli::CountingAllocator = sain_cli::CountingAllocator;

/// An HTML report.
#[pyclass(frozen, module = "sain._native")]
struct Page(sain::report::Page);

#[pymethods]
impl Page {
    fn __str__(&self) -> String {
        self.0.to_string()
    }

    fn save(&self, path: std::path::PathBuf) -> Result<()> {
        Ok(self.0.save(path)?)
    }
}

/// The name and help of every parameter of a method or step, once each.
#[pyfunction]
fn parameters() -> Vec<(&'static str, &'static str)> {
    let mut parameters = Vec::new();
    for declared in sain::Recipe::declared() {
        if parameters.iter().all(|(name, _)| *name != declared.name) {
            parameters.push((declared.name, declared.help));
        }
    }
    parameters
}

/// Runs the `sain` command, and gives its exit code.
#[pyfunction]
fn command(py: Python<'_>, arguments: Vec<std::ffi::OsString>) -> u8 {
    py.detach(|| sain_cli::run(arguments))
}

#[pymodule]
mod _native {
    #[allow(non_upper_case_globals)]
    #[pymodule_export]
    const __version__: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_export]
    use crate::data::{Reading, Source};
    #[pymodule_export]
    use crate::explore::{Finding, by_treatment, cluster, markers, match_controls, visits};
    #[pymodule_export]
    use crate::model::{Model, Queries};
    #[pymodule_export]
    use crate::repository::{Hits, Repository, Search};
    #[pymodule_export]
    use crate::study::{compare, evaluate, validate};
    #[pymodule_export]
    use crate::work::set_threads;
    #[pymodule_export]
    use crate::{Page, command, parameters};
}
