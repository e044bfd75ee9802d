use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use sain_core::{label_key, truth_of};
use serde::{Deserialize, Serialize};

/// A criterion's categories and their codes. A code is never given to a second category.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "Entries", into = "Entries")]
pub(crate) struct Dictionary {
    entries: Entries,
    codes: HashMap<String, usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Entries {
    /// `None` where a category was erased.
    labels: Vec<Option<String>>,
    /// Whether every spelling of yes is one category, and of no another.
    by_truth: bool,
}

impl Entries {
    fn key<'a>(&self, label: &'a str) -> &'a str {
        let truth = self.by_truth.then(|| truth_of(label)).flatten();
        truth.map_or(label_key(label), |truth| if truth { "yes" } else { "no" })
    }
}

impl From<Entries> for Dictionary {
    fn from(entries: Entries) -> Self {
        let key =
            |(code, label): (usize, &Option<String>)| Some((entries.key(label.as_ref()?).to_owned(), code));
        Self { codes: entries.labels.iter().enumerate().filter_map(key).collect(), entries }
    }
}

impl From<Dictionary> for Entries {
    fn from(dictionary: Dictionary) -> Self {
        dictionary.entries
    }
}

impl Dictionary {
    pub(crate) fn new(by_truth: bool) -> Self {
        Entries { labels: Vec::new(), by_truth }.into()
    }

    pub(crate) fn extend(&mut self, labels: &[String]) {
        for label in labels {
            let key = self.entries.key(label);
            if !self.codes.contains_key(key) {
                self.codes.insert(key.to_owned(), self.entries.labels.len());
                self.entries.labels.push(Some(label.clone()));
            }
        }
    }

    /// An unseen category gets a negative code, which differs from every other category's.
    pub(crate) fn code(&self, label: &str) -> f64 {
        let key = self.entries.key(label);
        self.codes.get(key).map_or_else(
            || {
                let mut hasher = DefaultHasher::new();
                key.hash(&mut hasher);
                -1.0 - (hasher.finish() >> 12) as f64
            },
            |&code| code as f64,
        )
    }

    pub(crate) fn labels(&self) -> &[Option<String>] {
        &self.entries.labels
    }

    pub(crate) fn retain(&mut self, keep: impl Fn(usize) -> bool) {
        let mut entries = self.entries.clone();
        entries
            .labels
            .iter_mut()
            .enumerate()
            .filter(|(code, _)| !keep(*code))
            .for_each(|(_, label)| *label = None);
        *self = entries.into();
    }
}
