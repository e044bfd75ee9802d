//! The flags that make a recipe. The library declares them.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use sain::{Accepts, Declared, Method, Recipe};

use super::Distance;
use crate::failure::Result;

/// Parameters that many methods share, which the help lists first.
const COMMON: [&str; 4] = ["k", "delta", "level", "horizon"];

pub(crate) fn method_name() -> impl TypedValueParser<Value = Method> {
    PossibleValuesParser::new(Method::NAMES).try_map(|name| name.parse::<Method>())
}

/// One method, with its settings.
#[derive(Args)]
#[command(next_help_heading = "Method")]
pub(crate) struct Choice {
    /// The method [default: sain, or delta where --delta is given]
    #[arg(long, value_name = "M", value_parser = method_name())]
    method: Option<Method>,
    #[command(flatten)]
    pub(crate) settings: Settings,
}

impl Choice {
    pub(crate) fn is_given(&self) -> bool {
        self.method.is_some()
            || !self.settings.parameters.is_empty()
            || self.settings.distance != Distance::default()
    }

    pub(crate) fn recipe(&self, seed: u64) -> Recipe {
        self.method.iter().map(Method::name).fold(self.settings.recipe(seed), Recipe::method)
    }

    /// The same flags less those that a score has a use for, whatever the model.
    pub(crate) fn without_scoring(&self) -> Self {
        let parameters =
            self.settings.parameters.iter().filter(|(name, _)| !["level", "horizon"].contains(name));
        let settings =
            Settings { parameters: parameters.cloned().collect(), distance: self.settings.distance.clone() };
        Self { method: self.method.clone(), settings }
    }

    /// The recipe, checked before any file is read.
    pub(crate) fn checked_recipe(&self, seed: u64) -> Result<Recipe> {
        let recipe = self.recipe(seed);
        recipe.build()?;
        Ok(recipe)
    }
}

/// The parameters that were given, as they were written, and the distance.
pub(crate) struct Settings {
    parameters: Vec<(&'static str, String)>,
    pub(crate) distance: Distance,
}

impl Settings {
    pub(crate) fn recipe(&self, seed: u64) -> Recipe {
        let recipe = Recipe::new().seed(seed).metric(self.distance.over(Default::default()));
        self.parameters.iter().fold(recipe, |recipe, (name, value)| recipe.set(name, value.as_str()))
    }
}

/// The library's declarations, gathered by name.
fn by_name() -> Vec<Vec<Declared>> {
    let mut gathered: Vec<Vec<Declared>> = Vec::new();
    for declared in Recipe::declared() {
        match gathered.iter_mut().find(|known| known[0].name == declared.name) {
            Some(known) => known.push(declared),
            None => gathered.push(vec![declared]),
        }
    }
    gathered.sort_by_key(|all| COMMON.iter().position(|name| *name == all[0].name).unwrap_or(COMMON.len()));
    gathered
}

fn flag(all: &[Declared]) -> Arg {
    let (first, owners) = (&all[0], Vec::from_iter(all.iter().map(|it| it.owner)).join(", "));
    let is_step = all.iter().any(|it| !Method::NAMES.contains(&it.owner));
    let (heading, mut help) = match first.name {
        name if COMMON.contains(&name) => ("Method", first.help.to_owned()),
        _ if owners.is_empty() => {
            ("Steps around the method, each refitted in every fold", first.help.to_owned())
        }
        _ if is_step => ("Settings of steps", format!("{} ({owners})", first.help)),
        _ => ("Settings of single methods", format!("{} ({owners})", first.help)),
    };
    if let Some(default) = &first.value
        && first.accepts != Accepts::Switch
        && all.iter().all(|it| it.value == first.value)
    {
        help += &format!(" [default: {default}]");
    }
    let arg = Arg::new(first.name).long(first.name).help(help).help_heading(heading);
    match &first.accepts {
        Accepts::Switch => arg.action(ArgAction::SetTrue),
        Accepts::Count(_) => arg.value_name("N"),
        Accepts::Counts(_) => arg.value_name("N,…"),
        Accepts::Number(..) => arg.value_name("X"),
        Accepts::Word(words) => arg.value_name("WORD").value_parser(PossibleValuesParser::new(words)),
    }
}

impl Args for Settings {
    fn augment_args(command: Command) -> Command {
        Distance::augment_args(
            command.allow_negative_numbers(true).args(by_name().iter().map(|all| flag(all))),
        )
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Settings {
    fn from_arg_matches(matches: &ArgMatches) -> std::result::Result<Self, clap::Error> {
        let given = |all: Vec<Declared>| {
            let Declared { name, accepts, .. } = &all[0];
            match accepts {
                Accepts::Switch => matches.get_flag(name).then(|| (*name, "true".to_owned())),
                _ => Some((*name, matches.get_one::<String>(name)?.clone())),
            }
        };
        let parameters = by_name().into_iter().filter_map(given).collect();
        Ok(Self { parameters, distance: Distance::from_arg_matches(matches)? })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> std::result::Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
