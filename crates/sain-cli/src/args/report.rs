//! The flag that asks for an HTML page.

use std::path::{Path, PathBuf};

use clap::Args;
use sain::report::Page;

use crate::failure::{Result, refuse};
use crate::output::notes;

#[derive(Args)]
pub(crate) struct Report {
    /// Also write a report: one HTML file that needs no network
    #[arg(long, value_name = "OUT.html")]
    report: Option<PathBuf>,
}

impl Report {
    pub(crate) fn is_wanted(&self) -> bool {
        self.report.is_some()
    }

    /// Fails before any long work if the report has no folder, or would replace one of `inputs`.
    pub(crate) fn check<'a>(&self, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
        let Some(path) = &self.report else { return Ok(()) };
        let folder = path.parent().filter(|folder| *folder != Path::new(""));
        folder
            .iter()
            .try_for_each(|it| it.metadata().map(drop).map_err(|error| sain::Error::io(it, error)))?;
        let existing = path.canonicalize().ok();
        let is_input =
            existing.is_some() && inputs.into_iter().any(|input| input.canonicalize().ok() == existing);
        refuse([("--report", is_input)], "names one of the input files; choose another name")
    }

    pub(crate) fn write(&self, render: impl FnOnce() -> Result<Page>) -> Result<()> {
        if let Some(path) = &self.report {
            render()?.save(path)?;
            notes([format!("wrote the report to {}", path.display())]);
        }
        Ok(())
    }
}
