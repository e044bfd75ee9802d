//! `sain fit`, and the fitting that other commands share.

use std::path::PathBuf;

use clap::Args;
use sain::prelude::*;
use sain::{Dataset, ModelFile, Recipe, Schema};

use crate::args::{Choice, Data};
use crate::failure::{Result, refuse};
use crate::output::{Bar, Output, counted, notes, require_new};

#[derive(Args)]
pub(crate) struct Fit {
    /// Where to store the model
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    /// Overwrite a model that is there already
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    data: Data,
}

impl Fit {
    pub(crate) fn run(&self, out: &mut Output, seed: u64) -> Result<()> {
        let recipe = self.choice.checked_recipe(seed)?;
        ModelFile::check_path(&self.output)?;
        require_new(&self.output, self.force)?;
        let opened = self.data.open()?;
        let cohort = opened.cohort()?;
        fit(&opened, &cohort, &recipe)?.save(&self.output)?;
        let (method, records) = (recipe.label(), counted(cohort.len(), "record"));
        let sentence = format!("Stored {method}, fitted on {records}, in {}", self.output.display());
        out.done(sentence, &[("records", cohort.len() as u64)])
    }
}

/// Fits under a progress bar, and prints the model's notes.
pub(crate) fn fit(data: &Dataset, cohort: &Cohort, recipe: &Recipe) -> Result<ModelFile> {
    let bar = Bar::new("fitting");
    let file = data.fit(&recipe.clone().progress(bar.progress()), cohort)?;
    drop(bar);
    notes(file.model.notes().iter().filter(|note| !cohort.table().notes().contains(note)));
    Ok(file)
}

/// Opens `DATA` as a model file, and refuses the flags that contradict it. The schema is that of its queries.
pub(crate) fn open_model(data: &Data, choice: &Choice) -> Result<(ModelFile, Schema)> {
    let (file, reading) = (ModelFile::open(&data.path)?, &data.reading);
    let reason = "cannot change a model that is fitted already; give them to `sain fit`";
    refuse([("a method's flags", choice.is_given())], reason)?;
    let named = |name: &str, role| Field::new(name, Kind::Nominal).role(role);
    let outcome = file.target.columns().into_iter().map(|name| named(name, Role::Outcome));
    // A model holds no keys, so --key names the queries' alone.
    let key = reading.columns.key.as_ref().map(|name| named(name, Role::Key));
    let stored: Schema = file.model.schema().fields().iter().cloned().chain(outcome).chain(key).collect();
    reading.require_kinds_of(&stored)?;
    reading.require_roles_of(&stored)?;
    notes(file.model.notes());
    Ok((file, stored))
}
