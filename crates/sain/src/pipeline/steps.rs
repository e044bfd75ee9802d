//! The steps that a recipe can put around its method, and their order.

use sain_core::{Configurable, Parameter, Result, Run, Task};
use sain_eval::{ClassWeights, Conformal, GeneticSelection, PearsonScreen, Smote};
use sain_infer::Pca;

use super::parameters::{Declared, Given};
use crate::Method;

const SELECTIONS: [(&str, Selection); 2] = [("genetic", Selection::Genetic), ("pearson", Selection::Pearson)];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Selection {
    Genetic,
    Pearson,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Steps {
    smote: bool,
    class_weights: bool,
    pca: bool,
    select: Option<Selection>,
    conformal: bool,
}

impl Configurable for Steps {
    fn parameters() -> Vec<Parameter<Self>> {
        vec![
            Parameter::switch(
                "conformal",
                "Give conformal sets or intervals, calibrated on held-out records",
                |it: &Self| it.conformal,
                |it, conformal| Self { conformal, ..it },
            ),
            Parameter::word(
                "select",
                "Choose a subset of the criteria",
                &SELECTIONS,
                |it: &Self| it.select,
                |it, select| Self { select: Some(select), ..it },
            ),
            Parameter::switch(
                "pca",
                "Fit on principal components",
                |it: &Self| it.pca,
                |it, pca| Self { pca, ..it },
            ),
            Parameter::switch(
                "class-weights",
                "Even the classes out with weights",
                |it: &Self| it.class_weights,
                |it, class_weights| Self { class_weights, ..it },
            ),
            Parameter::switch(
                "smote",
                "Even the classes out with made-up records",
                |it: &Self| it.smote,
                |it, smote| Self { smote, ..it },
            ),
        ]
    }

    fn for_run(self, _run: &Run) -> Self {
        self
    }
}

impl Steps {
    /// The switches, and then each step's own parameters.
    pub(crate) fn declared() -> Vec<Declared> {
        let inner = Method::default;
        [
            Declared::of("", &Self::default()),
            Declared::of("conformal", &Conformal::new(inner())),
            Declared::of("genetic selection", &GeneticSelection::new(inner())),
            Declared::of("pearson screening", &PearsonScreen::new(inner())),
            Declared::of("pca", &Pca::new()),
            Declared::of("smote", &Smote::new(inner())),
        ]
        .concat()
    }

    /// From the inside out.
    pub(crate) fn names(&self) -> impl Iterator<Item = &'static str> {
        let steps = [
            ("smote", self.smote),
            ("class weights", self.class_weights),
            ("pca", self.pca),
            ("pearson screening", self.select == Some(Selection::Pearson)),
            ("genetic selection", self.select == Some(Selection::Genetic)),
            ("conformal", self.conformal),
        ];
        steps.into_iter().filter_map(|(name, is_used)| is_used.then_some(name))
    }

    /// The switch of a step that makes no sense for `task`.
    pub(crate) fn unsuited(&self, task: Task) -> Option<&'static str> {
        let balancing = [("smote", self.smote), ("class-weights", self.class_weights)];
        balancing
            .into_iter()
            .find(|(_, is_used)| *is_used && task != Task::Classification)
            .map(|(name, _)| name)
    }

    pub(crate) fn balances_twice(&self) -> bool {
        self.smote && self.class_weights
    }

    /// Whether the method sees new criteria in place of the table's.
    pub(crate) fn replaces_criteria(&self) -> bool {
        self.pca
    }

    /// From the inside out, so that made-up records are never among those that a step validates on.
    pub(crate) fn around(&self, method: Method, given: &mut Given, run: &Run) -> Result<Method> {
        let mut inner_run = run.clone();
        // A method that is fitted many times over would report its steps many times over.
        if self.conformal || self.select == Some(Selection::Genetic) {
            inner_run.progress = run.progress.only_cancelling();
        }
        let mut method = method.configured(given, &inner_run)?;
        if self.smote {
            method = given.configure(Smote::new(method), &inner_run)?.into();
        }
        if self.class_weights {
            method = ClassWeights::new(method).into();
        }
        if self.pca {
            method = given.configure(Pca::new(), &inner_run)?.before(method).into();
        }
        method = match self.select {
            None => method,
            Some(Selection::Pearson) => given.configure(PearsonScreen::new(method), run)?.into(),
            Some(Selection::Genetic) => given.configure(GeneticSelection::new(method), run)?.into(),
        };
        if self.conformal {
            method = given.configure(Conformal::new(method), run)?.into();
        }
        Ok(method)
    }
}
