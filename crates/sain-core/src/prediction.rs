use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{ClassEstimate, Estimate, NumberEstimate, Observed, RecordId, SurvivalEstimate};

/// One criterion's part of a distance or of a score.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Share {
    /// The criterion's name.
    pub criterion: Arc<str>,
    /// How much it adds.
    pub amount: f64,
    /// Whether a missing cell is behind the amount.
    pub from_missing: bool,
}

/// A record near a query.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Neighbour {
    /// The record.
    pub id: RecordId,
    /// Its distance from the query, in [0, 1].
    pub distance: f64,
    /// What happened to it.
    pub outcome: Option<Observed>,
    /// Its part of the vote. The weights of a prediction's neighbours sum to at most 1.
    pub weight: f64,
    /// What it adds to the [`Explanation::score`], where the model has one.
    pub contribution: Option<f64>,
    /// Each criterion's part of the distance, where the model gives them.
    pub shares: Vec<Share>,
}

impl Neighbour {
    /// The part of the distance that comes from missing cells.
    pub fn missing_share(&self) -> f64 {
        self.shares.iter().filter(|share| share.from_missing).fold(0.0, |sum, share| sum + share.amount)
    }
}

/// The scale on which an [`Explanation`] adds up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ScoreScale {
    /// The log of the odds of the class.
    LogOdds,
    /// The probability of the class.
    Probability,
    /// The predicted number itself.
    Value,
    /// The log of the predicted number.
    LogValue,
    /// The log of the hazard, relative to the repository's baseline.
    LogHazard,
}

/// An exact decomposition: `base`, plus the criteria's amounts, plus the
/// [contributions](Neighbour::contribution) of the prediction's neighbours, equals `score`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Explanation {
    /// The scale of every number here.
    pub scale: ScoreScale,
    /// The class, or the competing cause, whose score is explained.
    pub class: Option<String>,
    /// The time that a survival score is for, where the score changes with time.
    pub time: Option<f64>,
    /// The total.
    pub score: f64,
    /// The score before anything is known of the query.
    pub base: f64,
    /// What each criterion adds.
    pub criteria: Vec<Share>,
}

/// Something to know before trusting an answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Flag {
    /// The query's value of this criterion lies outside the fitted range.
    OutOfRange(String),
    /// The query's category of this criterion is not in the repository.
    UnseenCategory(String),
    /// The query is further from its neighbours than nearly all of the repository's records are.
    Unfamiliar,
    /// Several classes share the highest probability.
    Tied,
    /// The sampler's chains did not converge, so the answer is not to be relied on.
    NotConverged,
    /// There are too few records to vouch for an interval at the level asked for.
    TooFewRecords,
}

impl fmt::Display for Flag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OutOfRange(criterion) => write!(f, "{criterion} is outside the fitted range"),
            Self::UnseenCategory(criterion) => write!(f, "{criterion} has a category that no record has"),
            Self::Unfamiliar => f.write_str("the query is unlike the repository's records"),
            Self::Tied => f.write_str("several classes are equally likely"),
            Self::NotConverged => f.write_str("the sampler did not converge"),
            Self::TooFewRecords => {
                f.write_str("there are too few records to vouch for an interval at this level")
            }
        }
    }
}

/// A model's answer for one query, with its evidence.
///
/// ```
/// use sain_core::{ClassEstimate, Prediction};
/// let answer = Prediction::from(ClassEstimate::new(["no".to_owned(), "yes".to_owned()], vec![0.2, 0.8]));
/// assert_eq!(answer.to_string(), "yes, probability 0.800");
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Prediction {
    /// The answer.
    pub estimate: Estimate,
    /// The effective number of records behind it.
    pub support: Option<f64>,
    /// The records behind it, nearest first.
    pub neighbours: Vec<Neighbour>,
    /// Its decomposition into criteria and neighbours.
    pub explanation: Option<Explanation>,
    /// What to know before trusting it.
    pub flags: Vec<Flag>,
}

impl Prediction {
    /// An answer with no evidence yet. A tie between classes is flagged.
    pub fn new(estimate: Estimate) -> Self {
        let is_tied = matches!(&estimate, Estimate::Class(classes) if classes.is_tied());
        let flags = if is_tied { vec![Flag::Tied] } else { Vec::new() };
        Self { estimate, support: None, neighbours: Vec::new(), explanation: None, flags }
    }

    /// No answer, and why.
    pub fn abstain(reason: impl Into<String>) -> Self {
        Self::new(Estimate::Abstained(reason.into()))
    }

    /// The abstention for a query that [is blank](crate::Table::is_blank).
    pub fn blank() -> Self {
        Self::abstain("every criterion is missing")
    }

    /// The class probabilities, if that is the answer.
    pub fn class(&self) -> Option<&ClassEstimate> {
        if let Estimate::Class(classes) = &self.estimate { Some(classes) } else { None }
    }

    /// The predicted number, if that is the answer.
    pub fn number(&self) -> Option<&NumberEstimate> {
        if let Estimate::Number(number) = &self.estimate { Some(number) } else { None }
    }

    /// The survival curve, if that is the answer.
    pub fn survival(&self) -> Option<&SurvivalEstimate> {
        if let Estimate::Survival(curve) = &self.estimate { Some(curve) } else { None }
    }

    /// Of two classes, explains `class`, whichever of them the model explained.
    pub fn explained_for(mut self, class: &str) -> Self {
        let has_two_classes = self.class().is_some_and(|it| it.classes.len() == 2);
        let Some(explanation) = self.explanation.as_mut().filter(|_| has_two_classes) else { return self };
        if explanation.class.as_deref().is_some_and(|explained| explained != class) {
            let whole = if explanation.scale == ScoreScale::Probability { 1.0 } else { 0.0 };
            explanation.class = Some(class.to_owned());
            (explanation.score, explanation.base) = (whole - explanation.score, whole - explanation.base);
            let contributions = self.neighbours.iter_mut().filter_map(|it| it.contribution.as_mut());
            for amount in explanation.criteria.iter_mut().map(|share| &mut share.amount).chain(contributions)
            {
                *amount = 0.0 - *amount;
            }
        }
        self
    }

    /// Why there is no answer, if there is none.
    pub fn abstained(&self) -> Option<&str> {
        if let Estimate::Abstained(reason) = &self.estimate { Some(reason) } else { None }
    }
}

impl From<ClassEstimate> for Prediction {
    fn from(estimate: ClassEstimate) -> Self {
        Self::new(Estimate::Class(estimate))
    }
}

impl From<NumberEstimate> for Prediction {
    fn from(estimate: NumberEstimate) -> Self {
        Self::new(Estimate::Number(estimate))
    }
}

impl From<SurvivalEstimate> for Prediction {
    fn from(estimate: SurvivalEstimate) -> Self {
        Self::new(Estimate::Survival(estimate))
    }
}

impl fmt::Display for Prediction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.estimate.fmt(f)?;
        if let Some(support) = self.support {
            write!(f, ", support {support:.1}")?;
        }
        self.flags.iter().try_for_each(|flag| write!(f, "; {flag}"))
    }
}
