//! The words or codes that several records share, known only by their hashes.

use serde::{Deserialize, Serialize};

use crate::valid::{Valid, all_finite};

/// A term in fewer records than this is not kept, as it could tell of one patient.
const FEWEST_RECORDS: usize = 3;

/// The records from which frequencies are learned.
pub(crate) const SAMPLED_RECORDS: usize = 20_000;

/// The most terms that become dense features.
const DENSE_TERMS: usize = 2048;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Vocabulary {
    /// Rising.
    keys: Vec<u32>,
    /// Each key's inverse document frequency.
    rarities: Vec<f32>,
    /// The rarity of all other terms: that of one seen once.
    rarest: f32,
    /// The keys of the commonest terms, rising.
    dense_keys: Vec<u32>,
}

impl Vocabulary {
    /// From the distinct keys of each record.
    pub(super) fn new(records: &[Vec<u32>]) -> Self {
        let mut all = records.concat();
        all.sort_unstable();
        let mut runs: Vec<&[u32]> = all.chunk_by(u32::eq).filter(|run| run.len() >= FEWEST_RECORDS).collect();
        let rarity =
            |count: usize| 1.0 + libm::log((1 + records.len().max(1)) as f64 / (1 + count) as f64) as f32;
        let (keys, rarities) = runs.iter().map(|run| (run[0], rarity(run.len()))).unzip();
        runs.sort_by_key(|run| std::cmp::Reverse(run.len()));
        let mut dense_keys: Vec<u32> = runs.iter().take(DENSE_TERMS).map(|run| run[0]).collect();
        dense_keys.sort_unstable();
        Self { keys, rarities, rarest: rarity(1), dense_keys }
    }

    pub(super) fn len(&self) -> usize {
        self.keys.len()
    }

    pub(super) fn position(&self, key: u32) -> Option<usize> {
        self.keys.binary_search(&key).ok()
    }

    pub(super) fn rarity(&self, key: u32) -> f32 {
        self.position(key).map_or(self.rarest, |at| self.rarities[at])
    }

    pub(super) fn dense_len(&self) -> usize {
        self.dense_keys.len() + 1
    }

    /// The values of the commonest terms, then the length of all the rest.
    pub(super) fn dense(&self, entries: impl Iterator<Item = (u32, f64)>) -> Vec<f64> {
        let (mut features, mut rest) = (vec![0.0; self.dense_keys.len()], 0.0);
        for (key, value) in entries {
            match self.dense_keys.binary_search(&key) {
                Ok(at) => features[at] = value,
                Err(_) => rest += value * value,
            }
        }
        features.push(f64::sqrt(rest));
        features
    }
}

impl Valid for Vocabulary {
    fn is_valid(&self) -> bool {
        self.keys.len() == self.rarities.len() && all_finite(&self.rarities) && self.rarest.is_finite()
    }
}
