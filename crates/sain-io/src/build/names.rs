use std::cell::OnceCell;
use std::collections::HashMap;

use foldhash::fast::RandomState;
use sain_core::{Error, ErrorKind, Result};

use crate::format::normalise;

const NAMES_SHOWN: usize = 20;

/// Finds a file's columns by name in constant time. `None` marks a spelling that several share.
pub(super) struct Names<'a> {
    names: &'a [String],
    exact: HashMap<&'a str, Option<usize>, RandomState>,
    folded: OnceCell<HashMap<String, Option<usize>, RandomState>>,
}

fn index<K: std::hash::Hash + Eq>(keys: impl Iterator<Item = K>) -> HashMap<K, Option<usize>, RandomState> {
    let mut positions = HashMap::with_capacity_and_hasher(keys.size_hint().0, RandomState::default());
    for (position, key) in keys.enumerate() {
        positions.entry(key).and_modify(|at| *at = None).or_insert(Some(position));
    }
    positions
}

impl<'a> Names<'a> {
    pub(super) fn new(names: &'a [String]) -> Self {
        Self { names, exact: index(names.iter().map(String::as_str)), folded: OnceCell::new() }
    }

    /// The column called `name` or, failing that, the one that differs from it in letter case alone.
    pub(super) fn find(&self, name: &str) -> Result<Option<usize>> {
        let folded = || self.folded.get_or_init(|| index(self.names.iter().map(|name| name.to_lowercase())));
        let loosely = || {
            let mut name = name.trim().to_lowercase();
            normalise(&mut name);
            folded().get(&name)
        };
        match self.exact.get(name).or_else(loosely) {
            Some(None) => {
                Err(Error::data("the name is used twice", "rename one of the columns").in_column(name))
            }
            found => Ok(found.copied().flatten()),
        }
    }

    pub(super) fn require(&self, name: &str) -> Result<usize> {
        self.find(name)?.ok_or_else(|| self.absent(&format!("there is no column {name:?}")))
    }

    pub(super) fn absent(&self, problem: &str) -> Error {
        let shown: Vec<String> =
            self.names.iter().take(NAMES_SHOWN).map(|name| name.chars().take(40).collect()).collect();
        let more = if self.names.len() > shown.len() { ", ..." } else { "" };
        Error::new(
            ErrorKind::UnknownColumn,
            format!("{problem} among {}{more}", shown.join(", ")),
            "check the spelling, or add the column with empty cells where it is not known",
        )
    }

    /// The columns whose names start with `prefix`, in another letter case if none does exactly.
    pub(super) fn starting(&self, prefix: &str, is_free: impl Fn(usize) -> bool) -> Vec<usize> {
        let matching = |same: fn(&str, &str) -> bool| -> Vec<usize> {
            let starts =
                |&at: &usize| self.names[at].get(..prefix.len()).is_some_and(|start| same(start, prefix));
            (0..self.names.len())
                .filter(starts)
                .filter(|&at| is_free(at) && !self.names[at].is_empty())
                .collect()
        };
        Some(matching(|a, b| a == b))
            .filter(|found| !found.is_empty())
            .unwrap_or_else(|| matching(str::eq_ignore_ascii_case))
    }
}
