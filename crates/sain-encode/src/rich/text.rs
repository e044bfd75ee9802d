//! Text as weighted words, and sets as hashed members.

use std::collections::BTreeMap;

use rayon::prelude::*;
use sain_core::{Column, Error, Result, TextView, Value, label_key};
use sain_metric::SparseVector;
use serde::{Deserialize, Serialize};
use unicode_segmentation::UnicodeSegmentation;

use super::Encoder;
use super::encoder::unsuited;
use super::sample::{divisor, hash, sample};
use super::vocabulary::{SAMPLED_RECORDS, Vocabulary};

/// The letters of a word's beginning and ending that count as terms of their own.
const STEM: usize = 5;
const ENDING: usize = 4;

/// A text's words, each weighted by `1 + ln(count)` times its inverse document frequency, or times its
/// score in a lexicon.
///
/// Words are found by Unicode's rules, in any language, and case does not count. The encoder keeps
/// only hashes, and only of words in at least three texts; all others count as seen once.
///
/// ```
/// use sain_core::{Column, Field, Kind, TextView};
/// use sain_encode::TfIdf;
/// use sain_metric::SparseCosine;
///
/// let notes = ["Chest pain at rest", "chest PAIN on exertion", "Ankle sprain, no chest signs"];
/// let column = Column::from_values(Field::new("note", Kind::Text(TextView::TfIdf)), notes)?;
/// let words = TfIdf::fit(&column, &TextView::TfIdf)?;
/// let query = SparseCosine::new(&words.vector(notes[0]));
/// assert!(query.distance(&words.vector(notes[1])) < query.distance(&words.vector(notes[2])));
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TfIdf {
    terms: Terms,
    pub(super) vocabulary: Vocabulary,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Terms {
    Words,
    /// Also beginnings and endings, which tie "cardiac" to "cardiology" and "colitis" to "hepatitis".
    WordsAndParts,
    /// Keys, rising, and their scores.
    Scored(Vec<(u32, f32)>),
}

impl TfIdf {
    /// Learns from a column of texts how rare each word is.
    pub fn fit(column: &Column, view: &TextView) -> Result<Self> {
        Self::fit_terms(column, view, Terms::Words)
    }

    pub(super) fn fit_with_parts(column: &Column, view: &TextView) -> Result<Self> {
        Self::fit_terms(column, view, Terms::WordsAndParts)
    }

    fn fit_terms(column: &Column, view: &TextView, unscored: Terms) -> Result<Self> {
        let terms = match view {
            TextView::TfIdf => unscored,
            TextView::Lexicon { scores, least_score } => Terms::scored(scores, *least_score)?,
        };
        let keys = |value: &Value| {
            terms.counts(value.as_text().unwrap_or_default()).iter().map(|term| term.0).collect()
        };
        let records: Vec<Vec<u32>> = sample(column, SAMPLED_RECORDS).into_par_iter().map(keys).collect();
        Ok(Self { vocabulary: Vocabulary::new(&records), terms })
    }

    /// The weight of each word, under its hash.
    pub fn vector(&self, text: &str) -> SparseVector {
        SparseVector::new(self.terms.counts(text).into_iter().map(|(key, count)| {
            let weight = self.terms.score(key).unwrap_or_else(|| self.vocabulary.rarity(key));
            (key, weight * (1.0 + libm::logf(count as f32)))
        }))
    }

    pub(super) fn dense(&self, vector: &SparseVector<impl AsRef<[u64]>>) -> Vec<f64> {
        let length = divisor(vector.squared_length().sqrt());
        self.vocabulary.dense(vector.entries().map(|(key, weight)| (key, f64::from(weight) / length)))
    }
}

/// The features are the weights of the 2,048 commonest words and the length of the rest, scaled to length 1.
impl Encoder for TfIdf {
    fn feature_count(&self) -> usize {
        self.vocabulary.dense_len()
    }

    fn encode(&self, value: &Value) -> Result<Vec<f64>> {
        Ok(self.dense(&self.vector(text_of(value)?)))
    }
}

pub(super) fn text_of(value: &Value) -> Result<&str> {
    value.as_text().ok_or_else(|| unsuited(value, "text"))
}

impl Terms {
    fn scored(scores: &BTreeMap<String, f64>, least_score: f64) -> Result<Self> {
        if let Some((word, score)) = scores.iter().find(|(_, score)| score.is_nan() || score.abs() > 1e9) {
            return Err(Error::parameter(format!("the score of {word:?}"), score, "at most 1e9 in size"));
        }
        let kept = scores.iter().filter(|(_, score)| score.abs() >= least_score);
        let keyed: BTreeMap<u32, f32> =
            kept.map(|(word, &score)| (key_of(&word.trim().to_lowercase(), 0), score as f32)).collect();
        if keyed.is_empty() {
            return Err(Error::parameter(
                "least_score",
                least_score,
                "low enough to keep a word of the lexicon",
            ));
        }
        Ok(Self::Scored(keyed.into_iter().collect()))
    }

    fn score(&self, key: u32) -> Option<f32> {
        let Self::Scored(scores) = self else { return None };
        scores.binary_search_by_key(&key, |&(key, _)| key).ok().map(|at| scores[at].1)
    }

    /// The key of each term of `text`, rising, and how often it occurs.
    fn counts(&self, text: &str) -> Vec<(u32, usize)> {
        let mut keys = Vec::new();
        for word in text.to_lowercase().unicode_words() {
            keys.push(key_of(word, 0));
            if matches!(self, Self::WordsAndParts) {
                let letters = || word.char_indices().map(|(at, _)| at);
                keys.extend(letters().nth(STEM).map(|end| key_of(&word[..end], 1)));
                keys.extend(
                    letters().nth_back(ENDING - 1).filter(|&at| at > 2).map(|at| key_of(&word[at..], 2)),
                );
            }
        }
        if matches!(self, Self::Scored(_)) {
            keys.retain(|&key| self.score(key).is_some());
        }
        keys.sort_unstable();
        keys.chunk_by(u32::eq).map(|run| (run[0], run.len())).collect()
    }
}

/// `part` keeps a whole word apart from a beginning or an ending of the same letters.
fn key_of(letters: &str, part: u64) -> u32 {
    short_key(hash(letters.bytes().map(u64::from).chain([part])))
}

pub(super) fn short_key(hash: u64) -> u32 {
    (hash >> 32) as u32
}

/// The hashes of a set's members, rising.
pub(super) fn member_hashes(value: &Value) -> Result<Vec<u64>> {
    let Value::Set(members) = value else { return Err(unsuited(value, "a set")) };
    let mut hashes: Vec<u64> =
        members.iter().map(|member| hash(label_key(member).bytes().map(u64::from))).collect();
    hashes.sort_unstable();
    hashes.dedup();
    Ok(hashes)
}

pub(super) fn member_vocabulary(column: &Column) -> Vocabulary {
    let keys = |value| member_hashes(value).unwrap_or_default().into_iter().map(short_key).collect();
    Vocabulary::new(&sample(column, SAMPLED_RECORDS).into_iter().map(keys).collect::<Vec<_>>())
}
