//! Records with their outcome, whether they come from a file, from memory or from a repository.

use std::path::{Path, PathBuf};

use sain_core::{Cohort, Error, ErrorKind, Learner, Result, Role, Schema, Table, Target};
use sain_encode::Metric;
use sain_index::Repository;
use sain_io::Reader;

use crate::{AnyModel, Method, ModelFile, Recipe};

#[derive(Clone, Debug)]
enum Source {
    Table(Table),
    Stored(Box<Repository>),
}

/// A table or a repository, with its outcome. It is what every front end calls `DATA`.
///
/// ```
/// use sain::prelude::*;
/// use sain::{Dataset, Recipe};
///
/// # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../data/cleveland.csv");
/// let data = Dataset::open(path, &Reader::new().target(&Target::inferred("disease")))?;
/// let file = data.fit(&Recipe::new().method("logistic"), &data.cohort()?)?;
/// assert_eq!(file.positive.as_deref(), Some("yes"));
/// # Ok::<(), sain::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Dataset {
    source: Source,
    ignored: Vec<String>,
    group: Option<String>,
    target: Option<Target>,
    path: Option<PathBuf>,
}

impl From<Table> for Dataset {
    fn from(table: Table) -> Self {
        Self { source: Source::Table(table), ignored: Vec::new(), group: None, target: None, path: None }
    }
}

impl From<Repository> for Dataset {
    fn from(repository: Repository) -> Self {
        let target = repository.target().cloned();
        Self { source: Source::Stored(Box::new(repository)), target, ..Table::default().into() }
    }
}

impl Dataset {
    /// Opens a repository, or reads a table file. The outcome is the one that `reader` declares, else the repository's.
    pub fn open(path: impl AsRef<Path>, reader: &Reader) -> Result<Self> {
        let path = path.as_ref();
        if ModelFile::is_stored_at(path) {
            let error =
                Error::data("this is a fitted model, and records are needed", "give a table or a repository");
            return Err(error.in_file(path));
        }
        let reader = &reader.clone().beside(path)?;
        let data = match Repository::is_stored_at(path) {
            true => Self::from(Repository::open(path)?),
            false => Self::from(reader.read(path)?),
        };
        Self { path: Some(path.to_owned()), ..data }.read_by(reader)
    }

    /// Applies what `reader` declares: the outcome, the group and, for a repository, the ignored columns.
    /// A repository's kinds are stored with it, so a declaration that contradicts them is an error.
    pub fn read_by(mut self, reader: &Reader) -> Result<Self> {
        if let Some(repository) = self.stored() {
            reader.check_kinds(repository.schema())?;
            self = self.ignore(reader.declared_as(Role::Ignored));
        }
        let mut groups = reader.declared_as(Role::Group);
        // An outside cohort need not have the column.
        if let Source::Table(table) = &self.source {
            groups.retain(|name| table.column(name).is_ok());
        }
        Ok(reader
            .declared_target()
            .cloned()
            .into_iter()
            .fold(groups.into_iter().fold(self, Self::group), Self::with_target))
    }

    /// Names the outcome. Naming a repository's own outcome column keeps what it knows of that column.
    pub fn with_target(self, target: Target) -> Self {
        let is_known = self.target.as_ref().is_some_and(|known| match (&target, known) {
            (Target::Inferred(_), _) => target.columns() == known.columns(),
            (Target::Survival { time, event: None, .. }, Target::Survival { time: known, .. }) => {
                time == known
            }
            _ => false,
        });
        if is_known { self } else { Self { target: Some(target), ..self } }
    }

    /// Leaves columns out of [`Self::table`]. One that a repository never stored is gone already.
    pub fn ignore<S: Into<String>>(mut self, names: impl IntoIterator<Item = S>) -> Self {
        self.ignored.extend(names.into_iter().map(Into::into));
        self
    }

    /// Makes this column the only group of [`Self::table`].
    pub fn group(self, name: impl Into<String>) -> Self {
        Self { group: Some(name.into()), ..self }
    }

    /// The outcome, if one is named.
    pub fn target(&self) -> Option<&Target> {
        self.target.as_ref()
    }

    /// The repository, if that is where the records are.
    pub fn stored(&self) -> Option<&Repository> {
        if let Source::Stored(repository) = &self.source { Some(repository) } else { None }
    }

    /// What the user should know about how the records were read.
    pub fn notes(&self) -> Vec<String> {
        match &self.source {
            Source::Table(table) => table.notes().to_vec(),
            Source::Stored(repository) => {
                let absent = self.ignored.iter().filter(|name| !has_column(repository.schema(), name));
                absent.map(|name| format!("the repository has no column {name:?} to ignore")).collect()
            }
        }
    }

    /// Every column, under its role.
    pub fn table(&self) -> Result<Table> {
        let mut table = match &self.source {
            Source::Table(table) => table.clone().ignore(&self.ignored)?,
            Source::Stored(stored) => stored
                .table()?
                .ignore(self.ignored.iter().filter(|name| has_column(stored.schema(), name)))?,
        };
        if let Some(name) = &self.group {
            // A key stays the key, and groups its rows as that.
            let role = if table.column(name)?.field().role == Role::Key { Role::Key } else { Role::Group };
            let groups = table.columns().iter().filter(|column| column.field().role == Role::Group);
            let groups = Vec::from_iter(groups.map(|column| column.name().to_owned()));
            table = table.ignore(groups)?.with_role(name, role)?;
        }
        for name in self.target.iter().flat_map(Target::columns) {
            table = table.with_role(name, Role::Outcome)?;
        }
        Ok(table)
    }

    /// The records that have an outcome.
    pub fn cohort(&self) -> Result<Cohort> {
        Ok(self.labelled()?.1)
    }

    /// [`Self::table`] and [`Self::cohort`], for the price of one.
    pub fn labelled(&self) -> Result<(Table, Cohort)> {
        let table = self.table()?;
        let cohort = self.cohort_of(&table)?;
        Ok((table, cohort))
    }

    /// The metric's settings: a repository's own, changed as far as `metric` says.
    pub fn metric(&self, metric: &Metric) -> Metric {
        self.stored().map_or(metric.clone(), |stored| metric.clone().over(stored.metric().settings()))
    }

    /// The records, ready to be searched. A table is fitted with `metric`. A repository's scales are frozen,
    /// so it takes only the missing rule; give weights to the search.
    pub fn repository(&self, metric: &Metric) -> Result<Repository> {
        let repository = match (&self.source, &self.target) {
            (Source::Table(_), Some(target)) => Repository::labelled(&self.table()?, metric, target),
            (Source::Table(_), None) => Repository::fit(&self.table()?, metric),
            (Source::Stored(stored), _) => {
                let frozen = stored.metric().settings().named_scale().unwrap_or_default();
                if metric.named_scale().is_some_and(|scale| scale != frozen) {
                    let (problem, remedy) = (
                        "the scale differs from the repository's frozen one",
                        "index the original table again with it",
                    );
                    return Err(Error::new(ErrorKind::Parameter, problem, remedy).setting("scale", ""));
                }
                metric
                    .named_missing()
                    .into_iter()
                    .try_fold(Repository::clone(stored), Repository::with_missing)
            }
        };
        repository.map_err(|error| self.located(error))
    }

    /// `recipe`, starting from a repository's own metric.
    pub fn recipe(&self, recipe: &Recipe) -> Recipe {
        recipe.clone().over_stored(self.metric(&Metric::new()))
    }

    /// Fits `recipe` on `cohort`, which is [`Self::cohort`].
    ///
    /// On a repository, plain δ-probability searches the stored index, so its neighbours are those of a search.
    pub fn fit(&self, recipe: &Recipe, cohort: &Cohort) -> Result<ModelFile> {
        let is_frozen = self.stored().is_some_and(|stored| {
            recipe.given_metric().named_weights().is_empty()
                && self.group.is_none()
                && *stored.metric().schema() == cohort.table().schema()
        });
        let model = match self.recipe(recipe).build_for(cohort)? {
            Method::Delta(delta) if is_frozen => {
                let repository = self.repository(recipe.given_metric())?;
                AnyModel::Delta(Box::new(delta.fit_repository(repository, cohort.target())?))
            }
            method => method.fit(cohort).map_err(|error| self.located(error))?,
        };
        Ok(ModelFile::new(model, cohort))
    }

    /// Opens an outside cohort to test on. A file is read with this one's kinds and spellings of a gap.
    pub fn outside(&self, path: impl AsRef<Path>, reader: &Reader) -> Result<Self> {
        Self::open(path, &reader.clone().outside(&self.outside_schema()?))
    }

    /// What [`Reader::outside`] needs in order to read an outside cohort like this one.
    pub fn outside_schema(&self) -> Result<Schema> {
        Ok(self.table()?.schema())
    }

    /// The table, with its identifiers in the form in which `other` has its own, so that they can be compared.
    pub(crate) fn table_beside(&self, other: Option<&Self>) -> Result<Table> {
        match other.and_then(Self::stored).filter(|_| self.stored().is_none()) {
            Some(repository) => repository.pseudonymised(&self.table()?),
            None => self.table(),
        }
    }

    /// The records of `table`, which is this one's, that have an outcome.
    pub(crate) fn cohort_of(&self, table: &Table) -> Result<Cohort> {
        let unnamed = || {
            let error = Error::new(ErrorKind::Parameter, "there is no outcome", "name the outcome");
            error.setting("target", "COL").setting("time", "COL")
        };
        table.cohort(self.target.as_ref().ok_or_else(unnamed)?).map_err(|error| self.located(error))
    }

    pub(crate) fn located(&self, error: Error) -> Error {
        self.path.iter().fold(error, Error::in_file)
    }
}

fn has_column(schema: &Schema, name: &str) -> bool {
    schema.fields().iter().any(|field| field.name.eq_ignore_ascii_case(name))
}
