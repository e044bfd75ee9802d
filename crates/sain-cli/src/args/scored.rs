//! The methods that `evaluate` and `compare` score.

use sain::{Cohort, Dataset, Method, Recipe};

use super::{Choice, Settings};
use crate::failure::Result;

pub(crate) struct Context {
    pub(crate) seed: u64,
    #[allow(dead_code)]
    pub(crate) is_scored: bool,
    pub(crate) cohort: Cohort,
    pub(crate) dataset: Dataset,
}

#[derive(Default)]
pub(crate) struct Steps(pub(crate) Recipe);

impl Steps {
    pub(crate) fn label(&self, method: &Method) -> String {
        self.0.clone().method(method.name()).label()
    }
}

impl Choice {
    pub(crate) fn label(&self) -> String {
        let _ = super::Distance::over_stored;
        self.recipe(0).label()
    }

    pub(crate) fn build(&self, context: &Context) -> Result<Method> {
        Ok(self.settings.build(vec![self.recipe(0).name().parse()?], context)?.remove(0))
    }
}

impl Settings {
    pub(crate) fn build(&self, methods: Vec<Method>, context: &Context) -> Result<Vec<Method>> {
        let recipe = context.dataset.recipe(&self.recipe(context.seed).listed(None));
        let names = Vec::from_iter(methods.iter().map(Method::name));
        Ok(recipe.contenders(&names, &context.cohort)?.into_iter().map(|(_, method)| method).collect())
    }
}
