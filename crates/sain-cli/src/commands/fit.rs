//! `sain fit`, and the fitting that `sain predict` shares.

use std::path::PathBuf;

use clap::Args;
use sain::prelude::*;
use sain::{AnyModel, Method, ModelFile};

use crate::args::{Choice, Data, Opened, Source};
use crate::failure::Result;
use crate::output::{Bar, Output, counted, notes, require_new};

/// The most neighbours that an answer lists, unless more are asked for.
pub(crate) const LISTED: usize = 100;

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
        if self.output.is_file() && self.force && !ModelFile::is_stored_at(&self.output) {
            let error =
                sain::Error::data("it is not a model, so it is not overwritten", "choose another name");
            return Err(error.in_file(&self.output).into());
        }
        require_new(&self.output, self.force)?;
        let mut opened = self.data.open()?;
        let cohort = opened.cohort()?;
        // A model may hold the repository as it is, and its keys must not go into the file.
        if let Source::Stored(repository) = &mut opened.source
            && repository.schema().fields().iter().any(|field| field.role == Role::Key)
        {
            let keyless = repository.table()?.retain(|column| column.field().role != Role::Key);
            **repository = Repository::with_metric(repository.metric().clone(), &keyless)?;
        }
        fit(&opened, &cohort, &self.choice, seed, Some(LISTED))?.save(&self.output)?;
        let (method, records) = (self.choice.label(), counted(cohort.len(), "record"));
        let sentence = format!("Stored {method}, fitted on {records}, in {}", self.output.display());
        out.done(sentence, &[("records", cohort.len() as u64)])
    }
}

pub(crate) fn fit(
    opened: &Opened,
    cohort: &Cohort,
    choice: &Choice,
    seed: u64,
    listed: Option<usize>,
) -> Result<ModelFile> {
    let bar = Bar::new("fitting");
    let context = crate::args::Context { listed, progress: bar.progress(), ..opened.context(cohort, seed) };
    let model = match (choice.build(&context)?, frozen(opened, cohort, choice)) {
        (Method::Delta(delta), Some(repository)) => {
            let repository = choice.settings.distance.over_stored(repository.clone())?;
            AnyModel::Delta(Box::new(delta.fit_repository(repository, cohort.target())?))
        }
        (method, _) => method.fit(cohort).map_err(|error| opened.located(error))?,
    };
    drop(bar);
    notes(model.notes().iter().filter(|note| !cohort.table().notes().contains(note)));
    Ok(choice.settings.level.into_iter().fold(ModelFile::new(model, cohort), ModelFile::level))
}

/// The stored repository, where it can answer as it is, so that neighbours are those of `sain search`.
fn frozen<'a>(opened: &'a Opened, cohort: &Cohort, choice: &Choice) -> Option<&'a Repository> {
    let Source::Stored(repository) = &opened.source else { return None };
    let distance = &choice.settings.distance;
    let is_unchanged =
        distance.weights.is_empty() && *repository.metric().schema() == cohort.table().schema();
    is_unchanged.then_some(repository)
}
