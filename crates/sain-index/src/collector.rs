use std::collections::BinaryHeap;

use sain_core::RecordId;

use crate::Hit;
use crate::search::Goal;

/// Distances are never negative, so their bits sort as they do.
type Ranked = (u64, RecordId);

/// Keeps the hits that a goal asks for, in whatever order they are offered.
pub(crate) struct Collector {
    goal: Goal,
    keeps_ties: bool,
    nearest: BinaryHeap<Ranked>,
    /// The hits of a δ search, or those that tie with the k-th.
    others: Vec<Ranked>,
    reach: f64,
}

impl Collector {
    pub(crate) fn new(goal: Goal, keeps_ties: bool) -> Self {
        let reach = if let Goal::Within(delta) = goal { delta } else { 1.0 };
        Self { goal, keeps_ties, nearest: BinaryHeap::new(), others: Vec::new(), reach }
    }

    /// No record further than this can be kept.
    #[inline]
    pub(crate) fn reach(&self) -> f64 {
        self.reach
    }

    /// Takes note that enough records are known to lie within `reach`.
    pub(crate) fn tighten(&mut self, reach: f64) {
        self.reach = self.reach.min(reach);
    }

    /// The number of nearest records wanted, while nothing limits their distance yet.
    pub(crate) fn unbounded_count(&self) -> Option<usize> {
        if let (Goal::Nearest(k), 1.0) = (self.goal, self.reach) { Some(k) } else { None }
    }

    #[inline]
    pub(crate) fn offer(&mut self, hit: Hit) {
        let ranked = (hit.distance.to_bits(), hit.id);
        match self.goal {
            _ if hit.distance > self.reach => {}
            Goal::Beyond(delta) if hit.distance <= delta => {}
            Goal::Within(_) | Goal::Beyond(_) => self.others.push(ranked),
            Goal::Nearest(k) => {
                let mut dropped = None;
                if self.nearest.len() < k {
                    self.nearest.push(ranked);
                } else if let Some(mut last) = self.nearest.peek_mut() {
                    dropped =
                        Some(if ranked < *last { std::mem::replace(&mut *last, ranked) } else { ranked });
                }
                let Some(&(last, _)) = self.nearest.peek().filter(|_| self.nearest.len() == k) else {
                    return;
                };
                self.tighten(f64::from_bits(last));
                if self.others.first().is_some_and(|tied| tied.0 > last) {
                    self.others.clear();
                }
                self.others.extend(dropped.filter(|&(distance, _)| self.keeps_ties && distance == last));
            }
        }
    }

    pub(crate) fn finish(mut self) -> Vec<Hit> {
        self.others.extend(self.nearest);
        self.others.sort_unstable();
        self.others.into_iter().map(|(distance, id)| Hit { id, distance: f64::from_bits(distance) }).collect()
    }
}
