//! What fitting sees of a column: a sample that does not depend on the order of the rows.

use rayon::prelude::*;
use sain_core::{Cells, Column, Value};

/// At most `most` of the values that are present, in an order that only their content decides.
pub(crate) fn sample(column: &Column, most: usize) -> Vec<&Value> {
    let Cells::Values(values) = column.cells() else { return Vec::new() };
    let present = values.par_iter().filter(|value| !value.is_missing());
    let mut keyed: Vec<(u64, &Value)> = present.map(|value| (content_hash(value), value)).collect();
    keyed.sort_unstable_by_key(|&(key, _)| key);
    // Copies of one value get keys of their own, so that they are sampled like any other rows.
    for copies in keyed.chunk_by_mut(|a, b| a.0 == b.0) {
        (0..).zip(copies).for_each(|(copy, (key, _))| *key = hash([*key, copy]));
    }
    keyed.sort_unstable_by_key(|&(key, _)| key);
    keyed.into_iter().take(most).map(|(_, value)| value).collect()
}

fn content_hash(value: &Value) -> u64 {
    let of_numbers = |numbers: &[f64]| hash(numbers.iter().map(|number| number.to_bits()));
    match value {
        Value::Missing | Value::Number(_) => 0,
        Value::Text(text) => hash(text.bytes().map(u64::from)),
        Value::Signal(signal) => hash(signal.channels().map(of_numbers)),
        Value::Image(image) => hash(image.pixels().iter().map(|pixel| pixel.to_bits().into())),
        Value::Set(members) => hash(members.iter().map(|member| hash(member.bytes().map(u64::from)))),
        Value::Vector(numbers) => of_numbers(numbers),
        Value::Bits(bits) => hash(bits.iter().map(|&bit| bit.into())),
    }
}

/// A hash that is part of the stored format, and so must never change.
pub(super) fn hash(words: impl IntoIterator<Item = u64>) -> u64 {
    let absorb = |state: u64, word: u64| (state ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
    let state = words.into_iter().fold(0xcbf2_9ce4_8422_2325, absorb);
    let state = (state ^ state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let state = (state ^ state >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    state ^ state >> 31
}

/// Term `index` of a sequence that fills (0, 1) evenly however early it is cut off.
pub(super) fn golden(index: usize) -> f64 {
    ((index + 1) as f64 * 0.618_033_988_749_894_9).fract()
}

/// The mean, and the standard deviation over n. Both are 0 without numbers.
pub(super) fn mean_and_spread(numbers: impl Iterator<Item = f64> + Clone) -> (f64, f64) {
    // Measuring from the first number gives a constant exactly no spread.
    let Some(origin) = numbers.clone().next() else { return (0.0, 0.0) };
    let (count, sum) = numbers.clone().fold((0usize, 0.0), |(count, sum), x| (count + 1, sum + (x - origin)));
    let mean = origin + sum / count as f64;
    (mean, (numbers.map(|x| (x - mean) * (x - mean)).sum::<f64>() / count as f64).sqrt())
}

/// `spread`, or 1 where it is nothing to divide by.
pub(super) fn divisor(spread: f64) -> f64 {
    if spread.is_normal() { spread } else { 1.0 }
}

/// The middle number, or the upper of two.
pub(super) fn middle(numbers: impl Iterator<Item = f64>) -> Option<f64> {
    let mut numbers: Vec<f64> = numbers.collect();
    numbers.sort_unstable_by(f64::total_cmp);
    numbers.get(numbers.len() / 2).copied()
}

/// The most frequent item, or the greatest of several.
pub(super) fn commonest<T: Copy + Ord>(items: impl Iterator<Item = T>) -> Option<T> {
    let mut items: Vec<T> = items.collect();
    items.sort_unstable();
    items.chunk_by(T::eq).max_by_key(|run| run.len()).map(|run| run[0])
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_hash_is_the_one_that_stored_repositories_hold() {
        assert_eq!(super::hash("pain".bytes().map(u64::from)), 0xc16d_ca85_d2da_aff4);
    }
}
