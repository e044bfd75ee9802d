use std::cmp::Reverse;

use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;
use sain_core::{Cohort, Outcome};

use super::units::{Units, numbered};

/// Numbers and times are stratified into at most this many bands.
const MOST_BANDS: usize = 5;

/// Deals whole units into hands whose sizes follow `shares`. No hand stays empty while there are units for it.
///
/// The largest units go first, each to the hand that is shortest of its strata.
pub(super) fn deal(
    cohort: &Cohort,
    units: &Units,
    shares: &[f64],
    stratified: bool,
    rng: &mut ChaCha8Rng,
) -> Vec<Vec<usize>> {
    let strata = if stratified { strata(cohort.outcome(), shares.len()) } else { vec![0; cohort.len()] };
    let mut totals = vec![0.0; strata.iter().max().map_or(0, |last| last + 1)];
    strata.iter().for_each(|&stratum| totals[stratum] += 1.0);
    let mut members = units.members();
    members.shuffle(rng);
    members.sort_by_key(|rows| (Reverse(rows.len()), strata[rows[0]]));

    let mut hands = vec![Vec::new(); shares.len()];
    let mut held = vec![vec![0.0; shares.len()]; totals.len()];
    let mut empty = shares.len();
    for (dealt, rows) in members.iter().enumerate() {
        let fullness = |hand: usize| {
            let of_row = |&row: &usize| (held[strata[row]][hand] + 0.5) / totals[strata[row]];
            let size = (hands[hand].len() as f64 + 0.5) / shares[hand];
            (rows.iter().map(of_row).sum::<f64>() / shares[hand], size, hand)
        };
        let is_open = |&hand: &usize| members.len() - dealt > empty || hands[hand].is_empty();
        let open = (0..shares.len()).filter(is_open).map(fullness);
        let hand = open.min_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1))).map_or(0, |best| best.2);
        empty -= usize::from(hands[hand].is_empty());
        rows.iter().for_each(|&row| held[strata[row]][hand] += 1.0);
        hands[hand].extend_from_slice(rows);
    }
    hands.iter_mut().for_each(|hand| hand.sort_unstable());
    hands
}

/// Strata are numbered as they first appear, so that the names of classes play no part.
fn strata(outcome: &Outcome, hands: usize) -> Vec<usize> {
    // A band has at least two rows per hand, so that repeats still differ.
    let bands = |values: &[f64]| {
        let count = (values.len() / (2 * hands)).clamp(1, MOST_BANDS) as f64;
        let ranks = crate::ranks(values, None).into_iter();
        ranks.map(|rank| ((rank - 1.0) * count / values.len() as f64) as usize).collect::<Vec<_>>()
    };
    match outcome {
        Outcome::Classes(labels) => numbered(labels.codes()),
        Outcome::Numbers(numbers) => numbered(bands(numbers)),
        Outcome::Survival { times, events } => {
            // The bands of events come together, so that the events as a whole are spread evenly too.
            let bands = bands(times).into_iter().zip(events);
            bands.map(|(band, &event)| band + MOST_BANDS * usize::from(!event)).collect()
        }
    }
}
