//! The parameters of every method and step, as front ends list them and recipes hand them out.

use std::collections::{BTreeMap, BTreeSet};

use sain_core::{Accepts, Configurable, ParameterValue, Result, Run};

/// A parameter as one method or step declares it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Declared {
    /// The method or step that has it.
    pub owner: &'static str,
    /// Its name, in lower case with hyphens.
    pub name: &'static str,
    /// One line that says what it does.
    pub help: &'static str,
    /// The values that it takes.
    pub accepts: Accepts,
    /// Its value, unless the method chooses one.
    pub value: Option<ParameterValue>,
}

impl Declared {
    pub(crate) fn of<L: Configurable>(owner: &'static str, builder: &L) -> Vec<Self> {
        let declared = |parameter: sain_core::Parameter<L>| Self {
            owner,
            name: parameter.name,
            help: parameter.help,
            value: parameter.get(builder),
            accepts: parameter.accepts,
        };
        L::parameters().into_iter().map(declared).collect()
    }
}

/// A recipe's values, and which of them a method or step has taken.
pub(crate) struct Given<'a> {
    values: &'a BTreeMap<String, ParameterValue>,
    taken: BTreeSet<&'static str>,
}

impl<'a> Given<'a> {
    pub(crate) fn new(values: &'a BTreeMap<String, ParameterValue>) -> Self {
        Self { values, taken: BTreeSet::new() }
    }

    pub(crate) fn configure<L: Configurable>(&mut self, mut builder: L, run: &Run) -> Result<L> {
        for parameter in L::parameters() {
            if let Some(value) = self.values.get(parameter.name) {
                builder = parameter.set(builder, value)?;
                self.taken.insert(parameter.name);
            }
        }
        Ok(builder.for_run(run))
    }

    pub(crate) fn left_over(&self) -> Vec<String> {
        self.values.keys().filter(|name| !self.taken.contains(name.as_str())).cloned().collect()
    }
}
