//! For each word of a text, or member of a set, the records that have it.

use std::collections::HashMap;

use fearless_simd::{Level, dispatch};

/// A key that more than one record in this many has is kept as a whole column, which vector code adds.
const ROWS_PER_COMMON: usize = 12;

enum Records {
    /// Positions, each with its weight.
    Few(Vec<(u32, f32)>),
    /// Every record's weight.
    Many(Vec<f32>),
}

pub(super) struct Postings {
    keys: HashMap<u64, Records>,
}

impl Postings {
    /// From each position's keys with their weights.
    pub(super) fn new<E: Iterator<Item = (u64, f32)>>(records: impl ExactSizeIterator<Item = E>) -> Self {
        let (rows, mut lists) = (records.len(), HashMap::<u64, Vec<(u32, f32)>>::new());
        for (entries, position) in records.zip(0..) {
            entries.for_each(|(key, weight)| lists.entry(key).or_default().push((position, weight)));
        }
        let arranged = |(key, list): (u64, Vec<(u32, f32)>)| {
            if list.len() * ROWS_PER_COMMON <= rows {
                return (key, Records::Few(list));
            }
            let mut column = vec![0.0; rows];
            list.into_iter().for_each(|(position, weight)| column[position as usize] = weight);
            (key, Records::Many(column))
        };
        Self { keys: lists.into_iter().map(arranged).collect() }
    }

    /// Adds each record's dot product with the query to its sum.
    pub(super) fn add_products(
        &self,
        level: Level,
        query: impl Iterator<Item = (u64, f32)>,
        sums: &mut [f32],
    ) {
        for (key, factor) in query {
            match self.keys.get(&key) {
                Some(Records::Few(list)) => {
                    list.iter().for_each(|&(position, weight)| sums[position as usize] += factor * weight);
                }
                Some(Records::Many(column)) => dispatch!(level, _ => add_column(column, factor, sums)),
                None => {}
            }
        }
    }
}

#[inline(always)]
fn add_column(column: &[f32], factor: f32, sums: &mut [f32]) {
    for (sum, weight) in sums.iter_mut().zip(column) {
        *sum += factor * weight;
    }
}
