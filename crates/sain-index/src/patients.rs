//! The nearest patients, where a patient may have several records.

use std::collections::HashMap;

use sain_core::{RecordId, Result, Table};

use crate::search::Goal;
use crate::{Hit, Matches, Repository, Search};

/// A query that found too few patients is asked again for this many times more records.
const DEEPER: usize = 4;

impl Repository {
    /// As [`Self::search_map`], but a patient is found once, through their nearest record, and k counts
    /// patients. A search [with ties](Search::with_ties) also keeps that patient's equally near records.
    ///
    /// `patient` is given a query's row and a record. It names the record's patient, or gives `None` to
    /// pass the record over. `spare` is about how many records will not count; it changes the speed alone.
    ///
    /// ```
    /// use sain_core::{Column, Table};
    /// use sain_index::{Repository, Search};
    ///
    /// let (table, patients) = (Table::new([Column::numeric("age", [40.0, 41.0, 42.0, 70.0])])?, [0, 0, 0, 1]);
    /// let found = Repository::new(&table)?.search_patients(
    ///     &table.select(&[1]),
    ///     &Search::nearest(2),
    ///     0,
    ///     |_, id| Some(patients[id.0 as usize]),
    ///     |_, matches| Vec::from_iter(matches.hits.iter().map(|hit| hit.id.0)),
    /// )?;
    /// assert_eq!(found, [[1, 3]]);
    /// # Ok::<(), sain_core::Error>(())
    /// ```
    pub fn search_patients<T: Send>(
        &self,
        queries: &Table,
        search: &Search,
        spare: usize,
        patient: impl Fn(usize, RecordId) -> Option<usize> + Sync,
        reduce: impl Fn(usize, Matches) -> T + Sync,
    ) -> Result<Vec<T>> {
        let k = if let Goal::Nearest(k) = search.checked_goal()? { k } else { usize::MAX };
        let mut answers: Vec<Option<T>> = (0..queries.len()).map(|_| None).collect();
        let (mut rows, mut asked) = (Vec::from_iter(0..queries.len()), queries.clone());
        let (mut search, mut depth) = (search.clone(), k.saturating_add(spare));
        loop {
            if let Goal::Nearest(records) = &mut search.goal {
                *records = depth;
            }
            let found = self.search_map(&asked, &search, |at, mut matches| {
                let is_all = matches.hits.len() < depth;
                let count =
                    keep_patients(&mut matches.hits, k, search.keeps_ties, |id| patient(rows[at], id));
                (is_all || count >= k).then(|| reduce(rows[at], matches))
            })?;
            rows.iter().zip(found).for_each(|(&row, answer)| answers[row] = answer);
            rows.retain(|&row| answers[row].is_none());
            if rows.is_empty() {
                return Ok(answers.into_iter().flatten().collect());
            }
            (asked, depth) = (queries.select(&rows), depth.saturating_mul(DEEPER));
        }
    }
}

/// Keeps the nearest records of the first `k` patients, and gives the number of patients kept.
fn keep_patients(
    hits: &mut Vec<Hit>,
    k: usize,
    keeps_ties: bool,
    patient: impl Fn(RecordId) -> Option<usize>,
) -> usize {
    let (mut nearest, mut last) = (HashMap::with_capacity(hits.len().min(k)), 0.0);
    hits.retain(|hit| {
        let is_wanted = nearest.len() < k || (keeps_ties && hit.distance == last);
        let Some(patient) = is_wanted.then(|| patient(hit.id)).flatten() else { return false };
        let known = nearest.len();
        let own = *nearest.entry(patient).or_insert(hit.distance);
        last = hit.distance;
        nearest.len() > known || (keeps_ties && hit.distance == own)
    });
    nearest.len()
}
