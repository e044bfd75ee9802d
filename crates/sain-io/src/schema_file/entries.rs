//! The entries of a schema file, as they are written.

use std::path::{Path, PathBuf};

use sain_core::{Error, EventCoding, Kind, Result, Role, Scale, Target, Task, TextView};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use toml::Value;

use super::Declaration;
use crate::read_lexicon;

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct TargetEntry {
    column: Option<String>,
    task: Option<Task>,
    time: Option<String>,
    event: Option<String>,
    event_values: Option<Vec<Value>>,
    cause: Option<String>,
    censored: Option<Value>,
}

/// A label as it is written, with or without quotes.
fn label(label: Value) -> String {
    label.as_str().map_or_else(|| label.to_string(), str::to_owned)
}

impl TargetEntry {
    pub(super) fn of(target: &Target) -> Self {
        let single = |name: &String, task| Self { column: Some(name.clone()), task, ..Self::default() };
        match target {
            Target::Inferred(name) => single(name, None),
            Target::Classes(name) => single(name, Some(Task::Classification)),
            Target::Numbers(name) => single(name, Some(Task::Regression)),
            Target::Survival { time, event, coding } => {
                let mut entry = Self { time: Some(time.clone()), event: event.clone(), ..Self::default() };
                match coding {
                    EventCoding::Flag => {}
                    EventCoding::Values(values) => {
                        entry.event_values = Some(values.iter().cloned().map(Value::String).collect());
                    }
                    EventCoding::Causes { censored } => {
                        (entry.cause, entry.censored) = (entry.event.take(), Some(censored.as_str().into()));
                    }
                }
                entry
            }
        }
    }

    pub(super) fn target(self) -> Result<Target> {
        let remedy = "give column and task; or time, event and event-values; or time, cause and censored";
        let unclear = || Error::data("the target is not clear", remedy);
        let (event, coding) = match (self.event, self.event_values, self.cause, self.censored) {
            (event, None, None, None) => (event, EventCoding::Flag),
            (Some(event), Some(values), None, None) if !values.is_empty() => {
                (Some(event), EventCoding::Values(values.into_iter().map(label).collect()))
            }
            (None, None, Some(cause), censored) => {
                (Some(cause), EventCoding::Causes { censored: censored.map_or("0".into(), label) })
            }
            _ => return Err(unclear()),
        };
        match (self.column, self.task, self.time, event) {
            (Some(name), None, None, None) => Ok(Target::Inferred(name)),
            (Some(name), Some(Task::Classification), None, None) => Ok(Target::Classes(name)),
            (Some(name), Some(Task::Regression), None, None) => Ok(Target::Numbers(name)),
            (None, None | Some(Task::Survival), Some(time), event) => {
                Ok(Target::Survival { time, event, coding })
            }
            _ => Err(unclear()),
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ColumnEntry {
    kind: Option<String>,
    role: Option<Role>,
    prefix: Option<bool>,
    size: Option<(usize, usize)>,
    view: Option<Value>,
    lexicon: Option<PathBuf>,
    order: Option<Vec<Value>>,
    labels: Option<Vec<Value>>,
    distances: Option<Vec<Vec<f64>>>,
    weight: Option<f64>,
    scale: Option<Scale>,
    range: Option<(f64, f64)>,
    lattice: Option<bool>,
    missing: Option<Vec<Value>>,
    unit: Option<String>,
}

impl ColumnEntry {
    pub(super) fn of(declaration: &Declaration) -> Self {
        fn view<V: Serialize + Default + PartialEq>(view: &V) -> Option<Value> {
            Value::try_from(view).ok().filter(|_| *view != V::default())
        }
        let labels = |labels: &[String]| Some(labels.iter().cloned().map(Value::String).collect());
        let mut entry = Self {
            kind: declaration.kind.as_ref().map(Kind::to_string),
            role: declaration.role.filter(|&role| role != Role::Criterion),
            prefix: declaration.is_prefix.then_some(true),
            size: declaration.size,
            weight: declaration.weight.filter(|&weight| weight != 1.0),
            unit: declaration.unit.clone(),
            lattice: declaration.lattice.then_some(true),
            missing: labels(&declaration.missing).filter(|_| !declaration.missing.is_empty()),
            ..Self::default()
        };
        match declaration.scale {
            Some(Scale::Declared { low, high }) => entry.range = Some((low, high)),
            scale => entry.scale = scale,
        }
        match &declaration.kind {
            Some(Kind::Ordinal(order)) => entry.order = labels(order),
            Some(Kind::Expert { labels: names, distances }) => {
                (entry.labels, entry.distances) = (labels(names), Some(distances.clone()));
            }
            Some(Kind::Signal(chosen)) => entry.view = view(chosen),
            Some(Kind::Image(chosen)) => entry.view = view(chosen),
            Some(Kind::Text(chosen)) => entry.view = view(chosen),
            _ => {}
        }
        entry
    }

    /// Takes the keys that belong to the kind, so that any left over can be refused.
    fn take_kind(&mut self, folder: Option<&Path>) -> Result<Option<Kind>> {
        let needs = |key: &str| Error::data(format!("the kind needs `{key}`"), "add it");
        let labels = |labels: Option<Vec<Value>>, key| {
            Ok::<_, Error>(labels.ok_or_else(|| needs(key))?.into_iter().map(label).collect())
        };
        let implied = self.order.as_ref().map(|_| "ordinal").or(self.unit.as_ref().map(|_| "numeric"));
        let Some(name) = self.kind.as_deref().or(implied) else { return Ok(None) };
        Ok(Some(match name {
            "numeric" => Kind::Numeric,
            "date" => Kind::Date,
            "boolean" => Kind::Boolean,
            "asymmetric-binary" => Kind::AsymmetricBinary,
            "nominal" | "categorical" => Kind::Nominal,
            "ordinal" => Kind::Ordinal(labels(self.order.take(), "order")?),
            "expert" => Kind::Expert {
                labels: labels(self.labels.take(), "labels")?,
                distances: self.distances.take().ok_or_else(|| needs("distances"))?,
            },
            "signal" => Kind::Signal(view(self.view.take())?),
            "image" => Kind::Image(view(self.view.take())?),
            "text" => Kind::Text(match (self.lexicon.take(), folder) {
                (None, _) => view::<TextView>(self.view.take())?,
                (Some(file), Some(folder)) if self.view.is_none() => read_lexicon(folder.join(file))?,
                _ => {
                    return Err(Error::data(
                        "`lexicon` needs a schema in a file, and no `view`",
                        "give the scores in `view`",
                    ));
                }
            }),
            "set" => Kind::Set,
            "distribution" => Kind::Distribution,
            "embedding" => Kind::Embedding,
            "bits" => Kind::Bits,
            "colour" | "color" => Kind::Colour,
            _ => {
                let remedy = "choose numeric, date, boolean, asymmetric-binary, nominal, ordinal, expert, signal, \
                    image, text, set, distribution, embedding, bits or colour";
                return Err(Error::data(format!("there is no kind {name:?}"), remedy));
            }
        }))
    }

    pub(super) fn declaration(mut self, name: &str, folder: Option<&Path>) -> Result<Declaration> {
        let kind = self.take_kind(folder)?;
        let is_prefix = self.prefix == Some(true);
        let is_image = matches!(kind, Some(Kind::Image(_)));
        let is_gatherable =
            kind.as_ref().is_some_and(|kind| !kind.is_scalar() && !matches!(kind, Kind::Text(_) | Kind::Set));
        let is_ordered =
            kind.as_ref().is_none_or(|kind| kind.holds_numbers() || matches!(kind, Kind::Ordinal(_)));
        let faults = [
            (self.view.is_some(), "`view` is for a signal, image or text"),
            (self.unit.is_some() && kind != Some(Kind::Numeric), "`unit` is for numbers"),
            (self.lexicon.is_some(), "`lexicon` is for text"),
            (self.order.is_some(), "`order` is for an ordinal column"),
            (
                self.labels.is_some() || self.distances.is_some(),
                "`labels` and `distances` are for an expert column",
            ),
            (self.scale.is_some() && self.range.is_some(), "`scale` and `range` exclude each other"),
            (!is_ordered && (self.scale.is_some() || self.range.is_some()), "a scale is for ordered values"),
            (
                is_prefix && !is_gatherable,
                "`prefix` is for a signal, image, embedding, distribution, bits or colour",
            ),
            (
                self.size.is_some() != (is_prefix && is_image),
                "an image from a prefix needs `size`, and nothing else takes it",
            ),
        ];
        if let Some((_, problem)) = faults.into_iter().find(|(is_faulty, _)| *is_faulty) {
            return Err(Error::data(problem, "mend the entry"));
        }
        let declaration = Declaration {
            kind,
            role: self.role,
            weight: self.weight,
            scale: self.range.map(|(low, high)| Scale::Declared { low, high }).or(self.scale),
            lattice: self.lattice == Some(true),
            is_prefix,
            size: self.size,
            missing: self.missing.into_iter().flatten().map(label).collect(),
            unit: self.unit,
            is_identifier: false,
            is_mixed: false,
        };
        declaration.field(name).check().map(|()| declaration)
    }
}

/// A view by its name alone, or as a table of its settings under its name.
fn view<V: DeserializeOwned + Default>(view: Option<Value>) -> Result<V> {
    let Some(view) = view else { return Ok(V::default()) };
    let with_defaults =
        view.as_str().map(|name| toml::Table::from_iter([(name.into(), toml::Table::new().into())]));
    let read = view.try_into().or_else(|error| with_defaults.map_or(Err(error), toml::Table::try_into));
    read.map_err(|error| Error::data(error.message(), "choose a view of this kind"))
}
