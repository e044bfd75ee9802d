//! The outcome as the fitting sees it: a likelihood over scores, and the inner folds.
//!
//! Scores are laid out output by output, each with a value per row. Two classes, a number and a
//! hazard have one output; more classes have one each.

use crate::lanes::{Lanes, exp, vectorised};

/// The least share of a number's variance that is taken to be noise.
const LEAST_NOISE: f64 = 1e-8;

#[derive(Clone, Debug)]
pub(crate) enum Response {
    /// Codes below `count`.
    Classes {
        codes: Vec<usize>,
        count: usize,
    },
    /// Numbers with mean 0 and variance 1.
    Numbers(Vec<f32>),
    Survival {
        times: Vec<f64>,
        events: Vec<bool>,
    },
}

#[derive(Debug)]
pub(crate) struct Problem {
    pub response: Response,
    /// Each row's weight, about 1 on average.
    pub weights: Vec<f32>,
    pub folds: Vec<usize>,
    /// Each row's weight in each lane, which is 0 in its own fold's.
    pub training: Vec<Lanes>,
    /// Each output's score before anything is known of a row.
    pub base: Vec<f32>,
    /// What each score aims at: an indicator of the class or the event, or the number.
    targets: Vec<f32>,
    /// The rows that share each follow-up time, latest first.
    ties: Vec<Vec<usize>>,
}

/// The likelihood's derivatives at some scores. All but `fitted` carry the training weights.
#[derive(Clone, Debug)]
pub(crate) struct Slopes {
    /// Observed less expected, which is the direction in which a score should move.
    pub residuals: Vec<Lanes>,
    /// How fast each residual falls as its own score rises.
    pub curvatures: Vec<Lanes>,
    fitted: Vec<Lanes>,
}

impl Problem {
    pub(crate) fn new(response: Response, weights: Vec<f32>, folds: Vec<usize>) -> Self {
        let lanes = |(&weight, &fold)| Lanes::from_fn(|lane| if lane == fold { 0.0 } else { weight });
        let training = weights.iter().zip(&folds).map(lanes).collect();
        let (mut base, mut ties) = (vec![0.0], Vec::new());
        let targets = match &response {
            Response::Classes { codes, count } => {
                let mut totals = vec![0.25_f64; (*count).max(2)];
                codes.iter().zip(&weights).for_each(|(&code, &weight)| totals[code] += f64::from(weight));
                let scored = if *count > 2 { 0..*count } else { 1..2 };
                base = scored.clone().map(|class| (totals[class] / totals[0]).ln() as f32).collect();
                scored.flat_map(|class| codes.iter().map(move |&code| f32::from(code == class))).collect()
            }
            Response::Numbers(numbers) => numbers.clone(),
            Response::Survival { times, events } => {
                let mut order = Vec::from_iter(0..times.len());
                order.sort_by(|&a, &b| times[b].total_cmp(&times[a]));
                ties = order.chunk_by(|&a, &b| times[a] == times[b]).map(<[_]>::to_vec).collect();
                events.iter().map(|&event| f32::from(event)).collect()
            }
        };
        Self { response, weights, folds, training, base, targets, ties }
    }

    /// The first `rows` rows, with the same base.
    pub(crate) fn head(&self, rows: usize) -> Self {
        let response = match &self.response {
            Response::Classes { codes, count } => {
                Response::Classes { codes: codes[..rows].to_vec(), count: *count }
            }
            Response::Numbers(numbers) => Response::Numbers(numbers[..rows].to_vec()),
            Response::Survival { times, events } => {
                Response::Survival { times: times[..rows].to_vec(), events: events[..rows].to_vec() }
            }
        };
        let head = Self::new(response, self.weights[..rows].to_vec(), self.folds[..rows].to_vec());
        Self { base: self.base.clone(), ..head }
    }

    pub(crate) fn rows(&self) -> usize {
        self.weights.len()
    }

    pub(crate) fn outputs(&self) -> usize {
        self.base.len()
    }

    pub(crate) fn zeros(&self) -> Vec<Lanes> {
        vec![Lanes::ZERO; self.rows() * self.outputs()]
    }

    /// The derivatives at `scores`, which are measured from the base.
    pub(crate) fn slopes(&self, scores: &[Lanes]) -> Slopes {
        let mut slopes = Slopes { residuals: self.zeros(), curvatures: self.zeros(), fitted: self.zeros() };
        self.update(&mut slopes, scores);
        slopes
    }

    pub(crate) fn update(&self, slopes: &mut Slopes, scores: &[Lanes]) {
        let Slopes { residuals, curvatures, fitted } = slopes;
        match self.response {
            Response::Classes { .. } => self.fit_classes(scores, fitted),
            Response::Numbers(_) => fitted.copy_from_slice(scores),
            Response::Survival { .. } => self.fit_hazards(scores, fitted),
        }
        // Each family's variance is a polynomial in its mean.
        let [constant, linear, square] = match self.response {
            Response::Classes { .. } => [0.0_f32, 1.0, -1.0],
            Response::Numbers(_) => [1.0, 0.0, 0.0],
            Response::Survival { .. } => [0.0, 1.0, 0.0],
        };
        vectorised!(simd => {
            for start in (0..scores.len()).step_by(self.rows()) {
                let known = fitted[start..].iter().zip(&self.targets[start..]).zip(&self.training);
                let wanted = residuals[start..].iter_mut().zip(&mut curvatures[start..]);
                for (((mean, &target), weight), (residual, curvature)) in known.zip(wanted) {
                    let (mean, weight) = (mean.load(simd), weight.load(simd));
                    residual.set((target - mean) * weight);
                    curvature.set(((mean * square + linear) * mean + constant) * weight);
                }
            }
        });
    }

    fn fit_classes(&self, scores: &[Lanes], probabilities: &mut [Lanes]) {
        let rows = self.rows();
        // Of two classes, the first has the score 0.
        let mut totals = vec![Lanes::splat(f32::from(self.outputs() == 1)); rows];
        vectorised!(simd => {
            for ((odds, scores), &base) in probabilities.chunks_mut(rows).zip(scores.chunks(rows)).zip(&self.base) {
                for ((odds, score), total) in odds.iter_mut().zip(scores).zip(&mut totals) {
                    odds.set(exp(score.load(simd) + base));
                    total.raise(simd, odds.load(simd));
                }
            }
            for odds in probabilities.chunks_mut(rows) {
                for (odds, total) in odds.iter_mut().zip(&totals) {
                    odds.set(odds.load(simd) / total.load(simd));
                }
            }
        });
    }

    /// Each row's expected events under Breslow's baseline, which makes the residuals Cox's.
    fn fit_hazards(&self, scores: &[Lanes], expected: &mut [Lanes]) {
        let mut jumps = vec![Lanes::ZERO; self.ties.len()];
        vectorised!(simd => {
            let mut at_risk = Lanes::splat(1e-20).load(simd);
            for (tied, jump) in self.ties.iter().zip(&mut jumps) {
                let mut events = Lanes::ZERO.load(simd);
                for &row in tied {
                    expected[row].set(exp(scores[row].load(simd)));
                    at_risk += expected[row].load(simd) * self.training[row].load(simd);
                    events += self.training[row].load(simd) * self.targets[row];
                }
                jump.set(events / at_risk);
            }
            let mut hazard = Lanes::ZERO.load(simd);
            for (tied, jump) in self.ties.iter().zip(&jumps).rev() {
                hazard += jump.load(simd);
                for &row in tied {
                    let risk = expected[row].load(simd);
                    expected[row].set(risk * hazard);
                }
            }
        });
    }

    /// How fast the residuals fall as the scores move along `direction`. For hazards, an upper bound.
    pub(crate) fn bend(&self, slopes: &Slopes, direction: &[Lanes], bent: &mut [Lanes]) {
        let rows = self.rows();
        vectorised!(simd => {
            if self.outputs() == 1 {
                for ((bent, along), curvature) in bent.iter_mut().zip(direction).zip(&slopes.curvatures) {
                    bent.set(along.load(simd) * curvature.load(simd));
                }
                return;
            }
            let mut means = vec![Lanes::ZERO; rows];
            for (along, fitted) in direction.chunks(rows).zip(slopes.fitted.chunks(rows)) {
                for ((mean, along), share) in means.iter_mut().zip(along).zip(fitted) {
                    mean.raise(simd, along.load(simd) * share.load(simd));
                }
            }
            for ((bent, along), fitted) in bent.chunks_mut(rows).zip(direction.chunks(rows)).zip(slopes.fitted.chunks(rows)) {
                let by_row = fitted.iter().zip(&means).zip(&self.training);
                for ((bent, along), ((share, mean), weight)) in bent.iter_mut().zip(along).zip(by_row) {
                    bent.set((along.load(simd) - mean.load(simd)) * share.load(simd) * weight.load(simd));
                }
            }
        });
    }

    /// Each row's scores from the fit that never saw it.
    pub(crate) fn held_out(&self, scores: &[Lanes]) -> Vec<f32> {
        scores.iter().zip(self.folds.iter().cycle()).map(|(score, &fold)| score.0[fold]).collect()
    }

    /// The negative log-likelihood of held-out scores, up to a constant.
    pub(crate) fn loss(&self, scores: &[f32]) -> f64 {
        let (rows, weight) = (self.rows(), |row: usize| f64::from(self.weights[row]));
        let odds = |score: f32| score.clamp(-30.0, 30.0).exp();
        match &self.response {
            Response::Classes { codes, .. } => {
                let odds_of =
                    |output: usize, row: usize| odds(scores[output * rows + row] + self.base[output]);
                let surprise = |row: usize| match self.outputs() {
                    1 if codes[row] == 1 => odds_of(0, row).recip().ln_1p(),
                    1 => odds_of(0, row).ln_1p(),
                    all => ((0..all).map(|class| odds_of(class, row)).sum::<f32>()
                        / odds_of(codes[row], row))
                    .ln(),
                };
                (0..rows).map(|row| weight(row) * f64::from(surprise(row))).sum()
            }
            Response::Numbers(_) => rows as f64 / 2.0 * f64::from(self.dispersion(scores)).ln(),
            Response::Survival { events, .. } => {
                let (mut at_risk, mut loss) = (0.0, 0.0);
                for tied in &self.ties {
                    at_risk +=
                        tied.iter().map(|&row| weight(row) * f64::from(odds(scores[row]))).sum::<f64>();
                    for &row in tied.iter().filter(|&&row| events[row]) {
                        loss += weight(row) * (at_risk.ln() - f64::from(scores[row].clamp(-30.0, 30.0)));
                    }
                }
                loss
            }
        }
    }

    /// What residuals and curvatures must be divided by to be in units of log-likelihood: the noise
    /// variance around held-out `scores` for numbers, and 1 for the other outcomes.
    pub(crate) fn dispersion(&self, scores: &[f32]) -> f32 {
        let Response::Numbers(numbers) = &self.response else { return 1.0 };
        let squares =
            numbers.iter().zip(scores).zip(&self.weights).map(|((y, s), w)| f64::from(w * (y - s).powi(2)));
        (squares.sum::<f64>() / self.rows() as f64).max(LEAST_NOISE) as f32
    }

    /// The largest change of a score for which one Newton step is trusted.
    pub(crate) fn trusted_step(&self) -> f32 {
        match self.response {
            Response::Classes { .. } => 5.0,
            Response::Numbers(_) => f32::MAX,
            Response::Survival { .. } => 2.0,
        }
    }
}

/// Averages the models along a path by their held-out likelihood, which is steadier than picking the best.
pub(crate) fn path_weights(losses: &[f64]) -> Vec<f32> {
    let least = losses.iter().copied().fold(f64::INFINITY, f64::min);
    let likelihoods: Vec<f64> = losses.iter().map(|loss| (least - loss).exp()).collect();
    let total: f64 = likelihoods.iter().sum();
    likelihoods.iter().map(|likelihood| (likelihood / total) as f32).collect()
}
