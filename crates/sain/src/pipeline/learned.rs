//! What a stored model learned, in the shapes that front ends hand on.

use sain_core::{
    Coefficient, CriterionEffect, Error, ErrorKind, Interval, Model, Overview, Result, ScoreScale,
    ShapePoint, Task, Value,
};
use serde::{Serialize, Serializer};

use super::answers::ends;
use crate::ModelFile;

impl ModelFile {
    /// What the model learned. For survival, `time` is when the effects are wanted.
    ///
    /// ```
    /// use sain::prelude::*;
    ///
    /// # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../data/heart-failure.csv");
    /// let cohort = read_table(path)?.cohort(&Target::survival("time", "DEATH_EVENT"))?;
    /// let file = sain::ModelFile::fit(&sain::Recipe::new().method("cox"), &cohort)?;
    /// let learned = file.learned(None)?;
    /// let age = learned.overview.coefficients.iter().find(|it| it.name == "age");
    /// assert!(age.and_then(|it| learned.ratio(it)).is_some_and(|(ratio, _)| ratio > 1.0));
    /// # Ok::<(), sain::Error>(())
    /// ```
    pub fn learned(&self, time: Option<f64>) -> Result<Learned<'_>> {
        if time.is_some() && self.task != Task::Survival {
            return Err(Error::inapplicable("at", "needs a survival outcome"));
        }
        let silent = || {
            let problem = "this model cannot say what it learned";
            Error::new(ErrorKind::Unsupported, problem, "fit sain, logistic, ridge or cox")
                .setting("method", "")
        };
        Ok(Learned { overview: self.model.overview(time)?.ok_or_else(silent)?, file: self })
    }
}

/// A model's [`Overview`]. It serialises as the JSON that the command prints.
#[derive(Clone, Debug)]
pub struct Learned<'a> {
    /// What the model learned.
    pub overview: Overview,
    file: &'a ModelFile,
}

impl Learned<'_> {
    /// A coefficient as an odds or hazard ratio, with its interval, if the score is a logarithm.
    pub fn ratio(&self, coefficient: &Coefficient) -> Option<(f64, Option<Interval>)> {
        let is_logarithm =
            matches!(self.overview.scale, ScoreScale::LogOdds | ScoreScale::LogHazard | ScoreScale::LogValue);
        is_logarithm.then(|| (coefficient.value.exp(), coefficient.interval.map(|it| it.map(f64::exp))))
    }

    /// The value of a point of a criterion's shape, as its column would be written. A date becomes text.
    pub fn value(&self, criterion: &CriterionEffect, point: &ShapePoint) -> Value {
        match self.file.model.schema().field(&criterion.name).map(|field| &field.kind) {
            Some(kind @ sain_core::Kind::Date) if !point.value.is_missing() => {
                kind.print(&point.value).into()
            }
            _ => point.value.clone(),
        }
    }
}

#[derive(Serialize)]
struct Written<'a> {
    scale: ScoreScale,
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<f64>,
    criteria: Vec<Effect<'a>>,
    pairs: Vec<Pair<'a>>,
    distance: Vec<Weight<'a>>,
    coefficients: Vec<Term<'a>>,
    equations: &'a [String],
}

#[derive(Serialize)]
struct Effect<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    class: Option<&'a str>,
    importance: f64,
    shape: Vec<Point>,
}

#[derive(Serialize)]
struct Point {
    value: Option<Scalar>,
    contribution: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    interval: Option<[f64; 2]>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Scalar {
    Number(f64),
    Text(String),
}

#[derive(Serialize)]
struct Pair<'a> {
    names: &'a [String; 2],
    strength: f64,
}

#[derive(Serialize)]
struct Weight<'a> {
    name: &'a str,
    weight: f64,
}

/// `interval` is the ratio's where there is one, and otherwise the coefficient's.
#[derive(Serialize)]
struct Term<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    reference: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    class: Option<&'a str>,
    coefficient: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    ratio: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    interval: Option<[f64; 2]>,
}

impl Serialize for Learned<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Overview { scale, time, criteria, pairs, distance, coefficients, equations, .. } = &self.overview;
        let point = |criterion, point: &ShapePoint| Point {
            value: match self.value(criterion, point) {
                Value::Missing => None,
                Value::Number(number) => Some(Scalar::Number(number)),
                other => Some(Scalar::Text(other.to_string())),
            },
            contribution: point.contribution,
            interval: point.interval.map(ends),
        };
        let criteria = criteria.iter().map(|it| Effect {
            name: &it.name,
            class: it.class.as_deref(),
            importance: it.importance,
            shape: it.shape.iter().map(|at| point(it, at)).collect(),
        });
        let coefficients = coefficients.iter().map(|it| Term {
            name: &it.name,
            reference: it.reference.as_deref(),
            class: it.class.as_deref(),
            coefficient: it.value,
            ratio: self.ratio(it).map(|(ratio, _)| ratio),
            interval: self.ratio(it).map_or(it.interval, |(_, interval)| interval).map(ends),
        });
        let written = Written {
            scale: *scale,
            time: *time,
            criteria: criteria.collect(),
            pairs: pairs.iter().map(|it| Pair { names: &it.names, strength: it.strength }).collect(),
            distance: distance.iter().map(|(name, weight)| Weight { name, weight: *weight }).collect(),
            coefficients: coefficients.collect(),
            equations,
        };
        written.serialize(serializer)
    }
}
