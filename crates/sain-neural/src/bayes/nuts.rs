//! The No-U-Turn sampler (Hoffman and Gelman 2014), in its multinomial form (Betancourt 2017).
//!
//! A transition gives the position a random momentum, and follows it forwards and backwards, doubling the
//! path until it starts to turn back. The draw is one of the path's points, taken by its density.
//!
//! `nuts-rs` is not used, as it brings in `faer`, and the two took a seventh of the command's build time.

use std::rc::Rc;

use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use sain_stats::{Moments, dot, normal_quantile, softplus};

const MOST_DOUBLINGS: usize = 8;
/// A path whose energy rises by this much has diverged.
const DIVERGENCE: f64 = 1000.0;

#[derive(Clone)]
struct Point {
    position: Vec<f64>,
    momentum: Vec<f64>,
    gradient: Vec<f64>,
    log_density: f64,
}

impl Point {
    fn energy(&self) -> f64 {
        dot(&self.momentum, &self.momentum) / 2.0 - self.log_density
    }
}

/// A stretch of the path, which grows from its `last` point.
struct Path {
    first: Rc<Point>,
    last: Rc<Point>,
    drawn: Rc<Point>,
    momentum: Vec<f64>,
    /// The log of its points' summed density, relative to the start's.
    log_weight: f64,
}

impl Path {
    fn at(point: Point, log_weight: f64) -> Self {
        let (momentum, point) = (point.momentum.clone(), Rc::new(point));
        Self { first: point.clone(), last: point.clone(), drawn: point, momentum, log_weight }
    }

    /// Appends `next`, and says whether the whole now turns back, or either part with the other's nearest point.
    fn extend(&mut self, next: Self, takes_its_draw: bool) -> bool {
        let turns = |ends: [&Point; 2], parts: [&[f64]; 2]| {
            ends.iter().any(|end| dot(&end.momentum, parts[0]) + dot(&end.momentum, parts[1]) <= 0.0)
        };
        let has_turned = turns([&self.first, &next.last], [&self.momentum, &next.momentum])
            || turns([&self.first, &next.first], [&self.momentum, &next.first.momentum])
            || turns([&self.last, &next.last], [&self.last.momentum, &next.momentum]);
        self.momentum.iter_mut().zip(&next.momentum).for_each(|(sum, more)| *sum += more);
        self.log_weight += softplus(next.log_weight - self.log_weight);
        self.last = next.last;
        if takes_its_draw {
            self.drawn = next.drawn;
        }
        has_turned
    }
}

/// What one transition met.
#[derive(Default)]
pub(super) struct Transition {
    pub(super) has_diverged: bool,
    start_energy: f64,
    steps: f64,
    /// The sum over the steps of their chance of acceptance.
    accepted: f64,
}

/// One chain. Its `density` gives the log of the density at a position, and writes the gradient.
pub(super) struct Chain<D> {
    density: D,
    rng: ChaCha8Rng,
    point: Point,
    /// Each coordinate's typical spread, by which its steps are stretched.
    scales: Vec<f64>,
    step_size: f64,
}

impl<D: FnMut(&[f64], &mut [f64]) -> f64> Chain<D> {
    /// A chain at `position`, unless the density overflows there.
    pub(super) fn new(mut density: D, position: Vec<f64>, rng: ChaCha8Rng) -> Option<Self> {
        let mut gradient = vec![0.0; position.len()];
        let log_density = density(&position, &mut gradient);
        let scales = gradient.iter().map(|slope| slope.abs().max(1.0).sqrt().recip()).collect();
        let point = Point { momentum: vec![0.0; position.len()], position, gradient, log_density };
        log_density.is_finite().then_some(Self { density, rng, point, scales, step_size: 0.1 })
    }

    pub(super) fn position(&self) -> &[f64] {
        &self.point.position
    }

    /// Moves to the next draw.
    pub(super) fn advance(&mut self) -> Transition {
        self.point.momentum.fill_with(|| normal_quantile(self.rng.random_range(f64::EPSILON..1.0)));
        let mut transition = Transition { start_energy: self.point.energy(), ..Transition::default() };
        let (mut path, mut step) = (Path::at(self.point.clone(), 0.0), self.step_size);
        for doublings in 0..MOST_DOUBLINGS {
            if self.rng.random() {
                std::mem::swap(&mut path.first, &mut path.last);
                step = -step;
            }
            let Some(next) = self.follow(&path.last, step, doublings, &mut transition) else { break };
            // Favouring the newer half moves the chain further.
            let takes_its_draw = self.rng.random::<f64>() < (next.log_weight - path.log_weight).exp();
            if path.extend(next, takes_its_draw) {
                break;
            }
        }
        self.point = Point::clone(&path.drawn);
        transition
    }

    /// The next `2^doublings` points, unless they diverge or turn back among themselves.
    fn follow(&mut self, from: &Point, step: f64, doublings: usize, met: &mut Transition) -> Option<Path> {
        if doublings == 0 {
            let point = self.leapfrog(from, step);
            let rise = point.energy() - met.start_energy;
            met.steps += 1.0;
            if !rise.is_finite() || rise > DIVERGENCE {
                met.has_diverged = true;
                return None;
            }
            met.accepted += (-rise).exp().min(1.0);
            return Some(Path::at(point, -rise));
        }
        let mut path = self.follow(from, step, doublings - 1, met)?;
        let next = self.follow(&path.last, step, doublings - 1, met)?;
        let takes_its_draw =
            self.rng.random::<f64>() < sain_stats::sigmoid(next.log_weight - path.log_weight);
        (!path.extend(next, takes_its_draw)).then_some(path)
    }

    fn leapfrog(&mut self, from: &Point, step: f64) -> Point {
        let push = |values: &mut [f64], rates: &[f64], time: f64| {
            for ((value, rate), scale) in values.iter_mut().zip(rates).zip(&self.scales) {
                *value += time * scale * rate;
            }
        };
        let mut point = from.clone();
        push(&mut point.momentum, &point.gradient, step / 2.0);
        push(&mut point.position, &point.momentum, step);
        point.log_density = (self.density)(&point.position, &mut point.gradient);
        push(&mut point.momentum, &point.gradient, step / 2.0);
        point
    }

    /// Tunes the scales and the step size over `count` transitions, with a `tick` after each.
    ///
    /// A coordinate's squared scale is the spread of its recent draws over that of their gradients, which is
    /// its variance where the density is normal. The step size seeks `acceptance` by dual averaging.
    pub(super) fn warm_up<E>(
        &mut self,
        count: usize,
        acceptance: f64,
        tick: impl Fn() -> Result<(), E>,
    ) -> Result<(), E> {
        let empty = vec![[Moments::default(); 2]; self.scales.len()];
        let (mut recent, mut newest, mut window_start) = (empty.clone(), empty.clone(), 0);
        let (mut shortfall, mut mean_log_step) = (0.0, 0.0);
        for done in 1..=count {
            let (transition, time) = (self.advance(), done as f64);
            shortfall += (acceptance - transition.accepted / transition.steps - shortfall) / (time + 10.0);
            let log_step = (-20.0 * time.sqrt() * shortfall).min(1.0);
            mean_log_step += (log_step - mean_log_step) * time.powf(-0.75);
            self.step_size = if done == count { mean_log_step } else { log_step }.exp();
            tick()?;

            // The scales rest for the last 15%, so that the step size can settle.
            let scaled_until = count - count * 3 / 20;
            if done > scaled_until {
                continue;
            }
            for window in [&mut recent, &mut newest] {
                for (at, [draws, gradients]) in window.iter_mut().enumerate() {
                    draws.add(self.point.position[at], 1.0);
                    gradients.add(self.point.gradient[at], 1.0);
                }
            }
            for (scale, [draws, gradients]) in self.scales.iter_mut().zip(&recent) {
                let estimate = (draws.variance() / gradients.variance()).sqrt().sqrt();
                if draws.weight() > 2.0 && estimate.is_normal() {
                    *scale = estimate;
                }
            }
            // Early draws are far from typical, so they are soon forgotten.
            let length = if done * 10 <= count * 3 { 10 } else { 80 };
            if done - window_start >= length && done + length <= scaled_until {
                (recent, window_start) = (std::mem::replace(&mut newest, empty.clone()), done);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;
    use sain_stats::{mean, pearson, variance};

    use super::*;

    #[test]
    fn draws_have_the_moments_of_a_badly_scaled_normal_and_of_a_skewed_density() {
        // x and y / 1000 are standard normal with a correlation of 0.8, and z is the log of an exponential.
        let density = |at: &[f64], gradient: &mut [f64]| {
            let (x, y, z) = (at[0], at[1] / 1000.0, at[2]);
            gradient.copy_from_slice(&[(0.8 * y - x) / 0.36, (0.8 * x - y) / 360.0, 1.0 - z.exp()]);
            (1.6 * x * y - x * x - y * y) / 0.72 + z - z.exp()
        };
        let mut chain = Chain::new(density, vec![1.0; 3], sain_stats::stream(1, 0)).unwrap();
        chain.warm_up(500, 0.9, || Ok::<(), ()>(())).unwrap();
        let mut draws = [const { Vec::new() }; 3];
        for _ in 0..20_000 {
            assert!(!chain.advance().has_diverged);
            draws.iter_mut().zip(chain.position()).for_each(|(draws, &value)| draws.push(value));
        }
        let [x, y, z] = &draws;
        let found = [mean(x, None), variance(x, None), variance(y, None) / 1e6, pearson(x, y, None).unwrap()];
        assert_abs_diff_eq!(found[..], [0.0, 1.0, 1.0, 0.8], epsilon = 0.05);
        assert_abs_diff_eq!([mean(z, None), variance(z, None).sqrt()][..], [-0.5772, 1.2825], epsilon = 0.05);
    }
}
