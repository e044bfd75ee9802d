//! The stored form of release 0.1.0. It is today's model with one ensemble, no trees and proportional hazards.
//! The numbers here are those that its code held.

use std::sync::Arc;

use sain_core::{Outcome, RecordId, Result, Schema};
use sain_index::{Familiarity, Repository};
use sain_stats::OutcomeBound;
use serde::Deserialize;

use crate::answer::{self, Classes, Numbers, Survival};
use crate::component::Encoding;
use crate::ensemble::{self, AnyComponent, Ensemble};
use crate::lanes::Lanes;
use crate::likelihood::Link;
use crate::linear::{Basis, Linear};
use crate::neighbours::{self, Kernels, Residual};
use crate::scalar::{FeatureSizes, Scalar};
use crate::uncertainty::Uncertainty;

#[derive(Deserialize)]
pub(crate) struct Form {
    schema: Schema,
    base: Vec<f64>,
    additive: Additive,
    neighbourhood: Neighbourhood,
    reporter: Reporter,
    ids: Vec<RecordId>,
    outcome: Outcome,
    level: f64,
    shares: bool,
}

#[derive(Deserialize)]
struct Additive {
    scalars: Vec<Option<Scalar>>,
    parts: Vec<Part>,
    intercepts: Vec<Lanes>,
}

#[derive(Deserialize)]
struct Part {
    basis: Basis,
    criteria: Vec<usize>,
    means: Vec<f32>,
    coefficients: Vec<Lanes>,
    weight: Lanes,
}

#[derive(Deserialize)]
struct Neighbourhood {
    repository: Repository,
    whole: Option<Repository>,
    weights: Vec<f64>,
    k: usize,
    trust: [f64; 4],
    residuals: Vec<Residual>,
    familiarity: [Familiarity; 2],
}

#[derive(Deserialize)]
enum Reporter {
    Classes { names: Arc<[String]>, codes: Vec<usize>, positive: Option<usize>, variances: Vec<f64> },
    Numbers { mean: f64, deviation: f64, margin: Option<f64> },
    Survival { steps: Vec<HazardStep>, horizon: f64 },
}

#[derive(Deserialize)]
struct HazardStep {
    time: f64,
    cumulative: f64,
    variance: f64,
    at_risk: f64,
}

impl Form {
    pub(crate) fn migrate(self) -> Result<crate::model::Form> {
        let Self { schema, base, additive, neighbourhood, reporter, ids, outcome, level, shares } = self;
        let (outputs, criteria) = (base.len(), schema.fields().len());
        let part = |Part { basis, criteria, means, coefficients, weight }| ensemble::Part {
            component: AnyComponent::Linear(Linear { basis, criteria, means, coefficients, outputs }),
            routes: (0..outputs).map(|output| vec![(output, weight)]).collect(),
        };
        let sizes = FeatureSizes {
            category: 1.3,
            gap: 1.5,
            line: 0.7,
            square: 0.3,
            line_limit: 3.0,
            square_limit: 2.0,
            waves: 4,
        };
        let gaps = vec![0.0; outputs * criteria];
        Ok(crate::model::Form {
            order: (0..criteria).collect(),
            encoding: Encoding { scalars: additive.scalars, sizes },
            ensembles: vec![Ensemble {
                parts: additive.parts.into_iter().map(part).collect(),
                intercepts: additive.intercepts,
            }],
            neighbourhood: neighbourhood.migrate()?,
            uncertainty: Uncertainty {
                floors: vec![0.0; outputs],
                joint: 1.0,
                separate: 0.0,
                tree_spread: 0.0,
                components: 1.0,
                neighbours: 1.0,
                shrinkage: 0.15,
                gaps,
            },
            reporter: reporter.migrate(&outcome),
            causes: None,
            schema,
            base,
            ids,
            outcome,
            level,
            shares,
        })
    }
}

impl Neighbourhood {
    fn migrate(self) -> Result<neighbours::Neighbourhood> {
        let whole = self.whole.as_ref().unwrap_or(&self.repository);
        Ok(neighbours::Neighbourhood {
            records: whole.table()?,
            patients: Vec::new(),
            overall: whole.metric().clone(),
            learned: self.repository.metric().clone(),
            weights: self.weights,
            kernels: Kernels { k: self.k, powers: [0.5, 4.0], penalty: 1.0 },
            coefficients: self.trust,
            residuals: self.residuals,
            familiarity: self.familiarity,
            familiarity_rows: whole.len(),
        })
    }
}

impl Reporter {
    fn migrate(self, outcome: &Outcome) -> answer::Reporter {
        match self {
            Self::Classes { names, codes, positive, variances } => {
                answer::Reporter::Classes(Classes { names, codes, positive, variances, pool: None })
            }
            Self::Numbers { mean, deviation, margin } => answer::Reporter::Numbers(Numbers {
                mean,
                deviation,
                link: Link::Identity,
                bound: OutcomeBound::None,
                margin,
            }),
            Self::Survival { steps, horizon } => {
                let times = if let Outcome::Survival { times, .. } = outcome { &times[..] } else { &[] };
                answer::Reporter::Survival(Survival {
                    causes: Vec::new(),
                    follow_up: times.iter().copied().fold(0.0, f64::max),
                    horizon,
                    explained_at: horizon,
                    loadings: vec![vec![1.0]],
                    period_ends: vec![steps.len()],
                    times: steps.iter().map(|step| step.time).collect(),
                    at_risk: steps.iter().map(|step| step.at_risk).collect(),
                    baselines: vec![steps.iter().map(|step| [step.cumulative, step.variance]).collect()],
                })
            }
        }
    }
}
