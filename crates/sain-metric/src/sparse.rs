//! Distances between sets and between sparse vectors.

use crate::vectors::one_minus_cosine;

const FILTER_WORDS: usize = 64;

/// One minus the share of their union that two sets have in common. Each is sorted, without repeats.
/// Two empty sets are 0 apart.
///
/// ```
/// assert_eq!(sain_metric::jaccard_distance(&[1, 2, 3], &[2, 3, 4]), 0.5);
/// ```
pub fn jaccard_distance<T: Ord>(a: &[T], b: &[T]) -> f64 {
    let (mut i, mut j, mut common) = (0, 0, 0);
    while let (Some(x), Some(y)) = (a.get(i), b.get(j)) {
        common += usize::from(x == y);
        i += usize::from(x <= y);
        j += usize::from(y <= x);
    }
    let union = a.len() + b.len() - common;
    (union - common) as f64 / union.max(1) as f64
}

/// A sparse vector, packed at one word an entry.
///
/// ```
/// use sain_metric::{SparseCosine, SparseVector};
///
/// let query = SparseCosine::new(&SparseVector::new([(7, 3.0), (2, 4.0)]));
/// assert_eq!(query.distance(&SparseVector::new([(7, 1.0)])), 1.0 - 3.0 / 5.0);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SparseVector<W = Vec<u64>> {
    /// The squared length, then the entries by rising key, each a key above the bits of its value.
    words: W,
}

impl SparseVector {
    /// A vector from its keys and their values. The values of a repeated key are added.
    pub fn new(entries: impl IntoIterator<Item = (u32, f32)>) -> Self {
        let mut entries: Vec<(u32, f32)> = entries.into_iter().collect();
        entries.sort_by_key(|&(key, _)| key);
        let (mut words, mut square) = (vec![0], 0.0);
        for repeats in entries.chunk_by(|a, b| a.0 == b.0) {
            let value: f32 = repeats.iter().map(|&(_, value)| value).sum();
            square += f64::from(value) * f64::from(value);
            words.push(u64::from(repeats[0].0) << 32 | u64::from(value.to_bits()));
        }
        words[0] = f64::to_bits(square);
        Self { words }
    }
}

impl<W: AsRef<[u64]>> SparseVector<W> {
    /// The vector whose packed form, as [`Self::into_words`] gave it, is `words`.
    pub fn from_words(words: W) -> Self {
        Self { words }
    }

    /// The packed form.
    pub fn into_words(self) -> W {
        self.words
    }

    /// The sum of the squared values.
    pub fn squared_length(&self) -> f64 {
        self.words.as_ref().first().map_or(0.0, |&bits| f64::from_bits(bits))
    }

    /// The keys, rising, and their values.
    pub fn entries(&self) -> impl Iterator<Item = (u32, f32)> {
        self.words.as_ref().iter().skip(1).map(|&word| ((word >> 32) as u32, f32::from_bits(word as u32)))
    }
}

/// A [`SparseVector`] prepared for taking its cosine with many others.
#[derive(Clone, Debug)]
pub struct SparseCosine {
    entries: Vec<(u32, f32)>,
    squared_length: f64,
    /// A bit for the low end of each key, which spares most absent keys the search.
    filter: Box<[u64; FILTER_WORDS]>,
}

impl SparseCosine {
    /// Prepares `query`.
    pub fn new(query: &SparseVector<impl AsRef<[u64]>>) -> Self {
        let mut filter = Box::new([0; FILTER_WORDS]);
        query.entries().for_each(|(key, _)| filter[key as usize / 64 % FILTER_WORDS] |= 1 << (key % 64));
        Self { entries: query.entries().collect(), squared_length: query.squared_length(), filter }
    }

    /// What [`cosine_distance`](crate::cosine_distance) gives for dense vectors.
    pub fn distance(&self, record: &SparseVector<impl AsRef<[u64]>>) -> f64 {
        let may_be_shared =
            |&(key, _): &(u32, f32)| self.filter[key as usize / 64 % FILTER_WORDS] >> (key % 64) & 1 == 1;
        let product = |(key, value): (u32, f32)| {
            let at = self.entries.binary_search_by_key(&key, |&(key, _)| key).ok()?;
            Some(f64::from(self.entries[at].1) * f64::from(value))
        };
        let dot = record.entries().filter(may_be_shared).filter_map(product).sum();
        one_minus_cosine(dot, self.squared_length, record.squared_length())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::cosine_distance;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn the_sparse_cosine_is_the_dense_one(
            pairs in prop::collection::vec([prop_oneof![Just(0.0f32), -2.0f32..2.0], prop_oneof![Just(0.0f32), -2.0f32..2.0]], 0..40),
        ) {
            let [a, b] = [0, 1].map(|side| pairs.iter().map(|pair| pair[side]).collect::<Vec<f32>>());
            // Keys this far apart share bits of the filter.
            let sparse = |dense: &[f32]| {
                SparseVector::new((0..).step_by(1024).zip(dense.iter().copied()).filter(|&(_, value)| value != 0.0))
            };
            prop_assert_eq!(SparseCosine::new(&sparse(&a)).distance(&sparse(&b)), cosine_distance(&b, &a));
            prop_assert_eq!(SparseCosine::new(&sparse(&a)).distance(&sparse(&a)), 0.0);
        }

        #[test]
        fn jaccard_matches_set_operations(
            a in prop::collection::btree_set(0..20u8, 0..12),
            b in prop::collection::btree_set(0..20u8, 0..12),
        ) {
            let expected = a.symmetric_difference(&b).count() as f64 / a.union(&b).count().max(1) as f64;
            prop_assert_eq!(jaccard_distance(&Vec::from_iter(a), &Vec::from_iter(b)), expected);
        }
    }
}
