use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use sain_core::{folded_label, label_key, truth_of};
use serde::{Deserialize, Serialize};

/// A criterion's categories and their codes. A code is never given to a second category.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "Entries", into = "Entries")]
pub(crate) struct Dictionary {
    entries: Entries,
    codes: HashMap<String, usize>,
    /// For a label that matches only when letter case and spacing do not count.
    folded_codes: HashMap<String, usize>,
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
        let mut dictionary = Self { entries, codes: HashMap::new(), folded_codes: HashMap::new() };
        (0..dictionary.entries.labels.len()).for_each(|code| dictionary.index(code));
        dictionary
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

    fn index(&mut self, code: usize) {
        if let Some(key) = self.entries.labels[code].as_ref().map(|label| self.entries.key(label)) {
            self.codes.insert(key.to_owned(), code);
            self.folded_codes.entry(folded_label(key).into_owned()).or_insert(code);
        }
    }

    fn find(&self, label: &str) -> Option<usize> {
        let key = self.entries.key(label);
        self.codes.get(key).or_else(|| self.folded_codes.get(&*folded_label(key))).copied()
    }

    /// Gives each label a code of its own, however it is spelled, as the rows of an expert's matrix need.
    pub(crate) fn declare(&mut self, labels: &[String]) {
        for label in labels {
            self.entries.labels.push(Some(label.clone()));
            self.index(self.entries.labels.len() - 1);
        }
    }

    pub(crate) fn extend(&mut self, labels: &[String]) {
        for label in labels {
            if self.find(label).is_none() {
                self.declare(std::slice::from_ref(label));
            }
        }
    }

    /// An unseen category gets a negative code, which differs from every other category's.
    pub(crate) fn code(&self, label: &str) -> f64 {
        if let Some(code) = self.find(label) {
            return code as f64;
        }
        let mut hasher = DefaultHasher::new();
        folded_label(self.entries.key(label)).hash(&mut hasher);
        -1.0 - (hasher.finish() >> 12) as f64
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
