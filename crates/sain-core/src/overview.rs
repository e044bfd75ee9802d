use serde::{Deserialize, Serialize};

use crate::{Interval, ScoreScale, Value};

/// What a model learned: how much each criterion matters, and how.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Overview {
    /// The scale of the contributions.
    pub scale: ScoreScale,
    /// The time that the effects are for, where they change with time.
    pub time: Option<f64>,
    /// Each criterion's effect, the most important first. With many classes or causes, it has one for each.
    pub criteria: Vec<CriterionEffect>,
    /// The pairs of criteria that matter most together, the strongest first.
    pub pairs: Vec<PairEffect>,
    /// Each criterion's part of the learned distance. The parts sum to 1.
    pub distance: Vec<(String, f64)>,
    /// A linear model's coefficients.
    pub coefficients: Vec<Coefficient>,
    /// A linear model's equation, for each class or cause that has one.
    pub equations: Vec<String>,
}

impl Overview {
    /// An overview with nothing in it yet.
    pub fn new(scale: ScoreScale) -> Self {
        Self {
            scale,
            time: None,
            criteria: Vec::new(),
            pairs: Vec::new(),
            distance: Vec::new(),
            coefficients: Vec::new(),
            equations: Vec::new(),
        }
    }
}

/// How one criterion moves a model's score.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CriterionEffect {
    /// The criterion.
    pub name: String,
    /// The class or cause whose score it moves.
    pub class: Option<String>,
    /// The mean size of its contribution over the training records.
    pub importance: f64,
    /// Its contribution at some of its values, in their order. A signal, image or text has no shape.
    pub shape: Vec<ShapePoint>,
}

/// A criterion's contribution at one of its values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ShapePoint {
    /// The value, in the criterion's own unit. It may be missing.
    pub value: Value,
    /// What it adds to the score.
    pub contribution: f64,
    /// The band around that.
    pub interval: Option<Interval>,
}

/// Two criteria whose effects do not simply add.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PairEffect {
    /// The criteria.
    pub names: [String; 2],
    /// The typical size of what they add together, beyond what each adds alone.
    pub strength: f64,
}

/// One term of a linear model, in its criterion's own unit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Coefficient {
    /// The criterion. For a category it is `criterion=category`, and for a gap `criterion missing`.
    pub name: String,
    /// The category that this one is compared with.
    pub reference: Option<String>,
    /// The class or cause whose score it is part of.
    pub class: Option<String>,
    /// What one more unit adds to the score. On a log scale, its exponential is the odds or hazard ratio.
    pub value: f64,
    /// The interval of `value`.
    pub interval: Option<Interval>,
}
