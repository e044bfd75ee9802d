//! The flags that put steps around a method.

use clap::{Args, ValueEnum};
use sain::eval::{ClassWeights, Conformal, GeneticSelection, PearsonScreen, Smote};
use sain::infer::Pca;
use sain::{Method, Progress, Task};

use super::{Context, at_least_one};
use crate::failure::{Result, refuse};

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "Steps around the method, each refitted in every fold")]
pub(crate) struct Steps {
    /// Even the classes out with made-up records
    #[arg(long, conflicts_with = "class_weights")]
    smote: bool,
    /// Even the classes out with weights
    #[arg(long)]
    class_weights: bool,
    /// Choose a subset of the criteria
    #[arg(long, value_name = "HOW", conflicts_with = "weights")]
    select: Option<Selection>,
    /// The subsets in a generation of --select genetic [default: 16]
    #[arg(long, value_name = "N", value_parser = at_least_one)]
    population: Option<usize>,
    /// The generations of --select genetic [default: 10]
    #[arg(long, value_name = "N", value_parser = at_least_one)]
    generations: Option<usize>,
    /// Fit on principal components
    #[arg(long, conflicts_with = "weights")]
    pub(super) pca: bool,
    /// The components that --pca or pca-knn keeps
    #[arg(long, value_name = "N", conflicts_with = "variance", value_parser = at_least_one)]
    pub(super) components: Option<usize>,
    /// The share of variance that they explain instead [default: 0.95]
    #[arg(long, value_name = "SHARE")]
    pub(super) variance: Option<f64>,
    /// Give conformal sets or intervals, calibrated on held-out records
    #[arg(long)]
    pub(super) conformal: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Selection {
    /// A genetic search, scored on inner folds
    Genetic,
    /// The criteria that correlate with the outcome
    Pearson,
}

impl Steps {
    pub(super) fn check(&self, task: Task) -> Result<()> {
        let search =
            [("--population", self.population.is_some()), ("--generations", self.generations.is_some())];
        let is_genetic = self.select == Some(Selection::Genetic);
        refuse(search.into_iter().filter(|_| !is_genetic), "needs --select genetic")?;
        let unsuited = [
            ("--smote", self.smote && task != Task::Classification),
            ("--class-weights", self.class_weights && task != Task::Classification),
            ("--conformal", self.conformal && task == Task::Survival),
        ];
        refuse(unsuited, &format!("does not apply to {task}"))
    }

    pub(super) fn changes_criteria(&self) -> bool {
        self.pca || self.select.is_some()
    }

    pub(super) fn pca_settings(&self) -> Pca {
        self.variance
            .into_iter()
            .fold(self.components.into_iter().fold(Pca::new(), Pca::components), Pca::share)
    }

    /// From the inside out, so that made-up records are never among those that a step validates on.
    pub(super) fn around(&self, mut method: Method, level: Option<f64>, context: &Context) -> Method {
        // A method that is fitted many times over would run the bar many times over.
        let is_refitted = self.conformal || self.select == Some(Selection::Genetic);
        method = method.progress(if is_refitted { Progress::default() } else { context.progress.clone() });
        if self.smote {
            method = Smote::new(method).seed(context.seed).into();
        }
        if self.class_weights {
            method = ClassWeights::new(method).into();
        }
        if self.pca {
            method = self.pca_settings().before(method).into();
        }
        method = match self.select {
            None => method,
            Some(Selection::Pearson) => PearsonScreen::new(method).into(),
            Some(Selection::Genetic) => {
                let search =
                    GeneticSelection::new(method).seed(context.seed).progress(context.progress.clone());
                let search = self.population.into_iter().fold(search, GeneticSelection::population);
                self.generations.into_iter().fold(search, GeneticSelection::generations).into()
            }
        };
        if self.conformal {
            method =
                level.into_iter().fold(Conformal::new(method).seed(context.seed), Conformal::level).into();
        }
        method
    }

    /// The method's name, then its steps.
    pub(crate) fn label(&self, method: &Method) -> String {
        let steps = [
            ("smote", self.smote),
            ("class weights", self.class_weights),
            ("pca", self.pca),
            ("pearson screening", self.select == Some(Selection::Pearson)),
            ("genetic selection", self.select == Some(Selection::Genetic)),
            ("conformal", self.conformal),
        ];
        let steps = steps.into_iter().filter(|(_, is_used)| *is_used).map(|(step, _)| step);
        [method.name()].into_iter().chain(steps).collect::<Vec<_>>().join(" + ")
    }
}
