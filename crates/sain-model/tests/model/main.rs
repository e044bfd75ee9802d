//! The default model, against outcomes whose true law is known and against public data.

mod accuracy;
mod coverage;
mod explanation;
mod fixtures;
mod overview;
mod patients;
mod settings;
mod survival;

use rand::RngExt;
use sain_core::{Cohort, Column, Labels, Outcome, Prediction, Table, Task};
use sain_stats::{normal_quantile, sigmoid};

use crate::fixtures::{probability, rng};

const TASKS: [Task; 3] = [Task::Classification, Task::Regression, Task::Survival];

/// Patients with standard normal criteria `x0`, `x1` and so on, and a true score each.
struct Simulation {
    table: Table,
    scores: Vec<f64>,
    seed: u64,
}

impl Simulation {
    fn new(rows: usize, width: usize, seed: u64, score: impl Fn(&[f64]) -> f64) -> Self {
        let mut rng = rng(seed);
        let cells = Vec::from_iter((0..rows * width).map(|_| normal_quantile(rng.random_range(1e-9..1.0))));
        let column =
            |at: usize| Column::numeric(format!("x{at}"), cells[at..].iter().step_by(width).copied());
        let table = Table::new((0..width).map(column)).unwrap();
        Self { table, scores: cells.chunks(width).map(score).collect(), seed }
    }

    /// The score is the log-odds of "yes", the mean under unit noise, or the log of a constant hazard.
    fn cohort(&self, task: Task) -> Cohort {
        let mut rng = rng(!self.seed);
        let draws =
            self.scores.iter().map(|&score| (score, rng.random_range(1e-9..1.0_f64), rng.random::<f64>()));
        let outcome = match task {
            Task::Classification => Outcome::Classes(Labels::new(
                draws.map(|(score, draw, _)| Some(if draw < sigmoid(score) { "yes" } else { "no" })),
            )),
            Task::Regression => {
                Outcome::Numbers(draws.map(|(score, draw, _)| score + normal_quantile(draw)).collect())
            }
            Task::Survival => {
                let ends = draws.map(|(score, draw, leaving)| (-draw.ln() / score.exp(), 4.0 * leaving));
                let (times, events) =
                    ends.map(|(event, leaving)| (event.min(leaving), event <= leaving)).unzip();
                Outcome::Survival { times, events }
            }
        };
        Cohort::new(&self.table, outcome).unwrap()
    }
}

fn smooth(x: &[f64]) -> f64 {
    x[0] - 0.7 * x[1] + 0.4 * x[2]
}

/// No criterion says anything alone.
fn crossed(x: &[f64]) -> f64 {
    2.0 * (x[0] * x[1]).signum()
}

fn share(truths: impl IntoIterator<Item = bool>) -> f64 {
    sain_stats::mean(&Vec::from_iter(truths.into_iter().map(f64::from)), None)
}

/// The share of pairs of a "yes" and a "no" that the answers put in the right order.
fn auc(answers: &[Prediction], cohort: &Cohort) -> f64 {
    let Outcome::Classes(labels) = cohort.outcome() else { panic!("no classes") };
    let of = |class| {
        let members = answers.iter().zip(labels.iter()).filter(|(_, label)| *label == Some(class));
        Vec::from_iter(members.map(|(answer, _)| probability(answer, "yes")))
    };
    let (yes, no) = (of("yes"), of("no"));
    share(yes.iter().flat_map(|yes| no.iter().map(move |no| yes > no)))
}

fn criteria_total(answer: &Prediction) -> f64 {
    answer.explanation.as_ref().unwrap().criteria.iter().map(|share| share.amount).sum()
}

fn neighbours_total(answer: &Prediction) -> f64 {
    answer.neighbours.iter().map(|neighbour| neighbour.contribution.unwrap()).sum()
}
