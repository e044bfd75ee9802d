//! Greedy matching without a table of all the distances.
//!
//! One search gives each treated record a short list of its nearest controls. It takes the first that is still
//! free. When a list runs out, the free controls are searched again, also for the next records in that state.
//! Identical records share one list, or one entry in the lists.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use sain_core::{Result, Table};
use sain_encode::FittedMetric;
use sain_index::{Hit, Repository, Search};
use sain_stats::Patients;

use super::Matching;

/// A first list holds this many more controls than are wanted.
const SPARE: usize = 4;
/// The records that are searched for together. No list is longer either, as they cannot use up more.
const BATCH: usize = 2048;

/// A treated row, and its controls' rows with their distances.
pub(super) struct Set {
    pub(super) treated: usize,
    pub(super) controls: Vec<(usize, f64)>,
}

pub(super) struct Pairing<'a> {
    settings: &'a Matching,
    metric: &'a FittedMetric,
    table: &'a Table,
    patients: &'a [usize],
    /// By patient.
    is_used: Vec<bool>,
    searched: usize,
    to_search: usize,
}

/// The distinct controls of one stratum, whose ids are their positions here.
struct Controls {
    repository: Repository,
    /// The rows that are copies of each, and not yet known to be used.
    rows: Vec<VecDeque<usize>>,
    is_free: Arc<[AtomicBool]>,
}

/// The nearest controls of one distinct treated record.
#[derive(Clone, Default)]
struct List {
    row: usize,
    hits: VecDeque<Hit>,
    /// How many were asked for.
    depth: usize,
    /// Whether no other free control lies within the caliper.
    is_complete: bool,
}

impl<'a> Pairing<'a> {
    pub(super) fn new(
        settings: &'a Matching,
        metric: &'a FittedMetric,
        table: &'a Table,
        patients: &'a [usize],
        to_search: usize,
    ) -> Self {
        Self { settings, metric, table, patients, is_used: vec![false; table.len()], searched: 0, to_search }
    }

    /// Whether a row's patient has been matched.
    pub(super) fn is_used(&self, row: usize) -> bool {
        self.is_used[self.patients[row]]
    }

    /// Matches the `treated` rows of one stratum to its `controls`.
    pub(super) fn pair(&mut self, treated: &[usize], controls: &[usize]) -> Result<Vec<Set>> {
        let (mut controls, copies) = (self.controls(controls)?, self.copies(treated));
        let mut lists = Vec::from_iter(copies.iter().map(|rows| List { row: rows[0], ..List::default() }));
        for batch in Vec::from_iter(0..lists.len()).chunks(BATCH) {
            self.fill(&mut lists, batch, &controls.repository, None, self.settings.k + SPARE)?;
            self.searched += batch.iter().map(|&list| copies[list].len()).sum::<usize>();
            self.settings.progress.report(self.searched, self.to_search)?;
        }
        let mut turns: Vec<(usize, Set)> = Vec::new();
        for (list, rows) in copies.iter().enumerate().filter(|(list, _)| !lists[*list].hits.is_empty()) {
            turns.extend(rows.iter().map(|&treated| (list, Set { treated, controls: Vec::new() })));
        }
        let nearest = |list: usize| lists[list].hits[0].distance;
        turns.sort_by(|a, b| nearest(a.0).total_cmp(&nearest(b.0)).then(a.1.treated.cmp(&b.1.treated)));

        let mut sets = Vec::new();
        for round in 0..self.settings.k {
            for turn in 0..turns.len() {
                if round == 0 && self.is_used(turns[turn].1.treated) {
                    continue;
                }
                if let Some((control, distance)) = self.next(&mut lists, &turns[turn..], &mut controls)? {
                    let set = &mut turns[turn].1;
                    set.controls.push((control, distance));
                    self.is_used[self.patients[control]] = true;
                    self.is_used[self.patients[set.treated]] = true;
                    // This marks the control as taken, so that no later search finds it.
                    self.first_free(&mut lists[turns[turn].0], &mut controls);
                }
            }
            sets.extend(turns.extract_if(.., |(_, set)| set.controls.len() <= round).map(|(_, set)| set));
        }
        sets.extend(turns.into_iter().map(|(_, set)| set));
        sets.retain(|set| !set.controls.is_empty());
        Ok(sets)
    }

    /// `rows`, gathered by their criteria.
    fn copies(&self, rows: &[usize]) -> Vec<VecDeque<usize>> {
        let copies = Patients::new(rows.len(), Some(&self.table.select(rows).originals()));
        copies.iter().map(|copies| copies.iter().map(|&at| rows[at]).collect()).collect()
    }

    fn controls(&self, rows: &[usize]) -> Result<Controls> {
        let rows = self.copies(rows);
        let distinct = self.table.select(&Vec::from_iter(rows.iter().map(|rows| rows[0]))).renumbered();
        let repository = Repository::with_metric(self.metric.clone(), &distinct)?;
        Ok(Controls { repository, is_free: rows.iter().map(|_| true.into()).collect(), rows })
    }

    /// Searches again for the `wanted` lists, among the controls that are free.
    fn fill(
        &self,
        lists: &mut [List],
        wanted: &[usize],
        controls: &Repository,
        is_free: Option<Arc<[AtomicBool]>>,
        depth: usize,
    ) -> Result<()> {
        let mut search = Search::nearest(depth);
        if let Some(is_free) = is_free {
            search = search.filter(move |id| is_free[id.0 as usize].load(Ordering::Relaxed));
        }
        let queries = self.table.select(&Vec::from_iter(wanted.iter().map(|&list| lists[list].row)));
        let caliper = sain_metric::rounded(self.settings.caliper.unwrap_or(1.0));
        for (&list, mut matches) in wanted.iter().zip(controls.search(&queries, &search)?) {
            matches.hits.retain(|hit| hit.distance <= caliper);
            let is_complete = matches.hits.len() < depth;
            lists[list] = List { row: lists[list].row, hits: matches.hits.into(), depth, is_complete };
        }
        Ok(())
    }

    /// The nearest free control for the first of `turns`.
    fn next(
        &self,
        lists: &mut [List],
        turns: &[(usize, Set)],
        controls: &mut Controls,
    ) -> Result<Option<(usize, f64)>> {
        let own = turns[0].0;
        loop {
            let found = self.first_free(&mut lists[own], controls);
            if found.is_some() || lists[own].is_complete {
                return Ok(found);
            }
            self.settings.progress.report(self.searched, self.to_search)?;
            let mut spent = Vec::from_iter(turns.iter().take(BATCH).map(|&(list, _)| list));
            spent.retain(|&list| {
                !lists[list].is_complete && self.first_free(&mut lists[list], controls).is_none()
            });
            spent.sort_unstable();
            spent.dedup();
            let depth = (2 * lists[own].depth).min(BATCH);
            self.fill(lists, &spent, &controls.repository, Some(Arc::clone(&controls.is_free)), depth)?;
        }
    }

    /// Drops the used controls from the front of a list, and gives the next one's row and distance.
    fn first_free(&self, list: &mut List, controls: &mut Controls) -> Option<(usize, f64)> {
        while let Some(&Hit { id, distance }) = list.hits.front() {
            let rows = &mut controls.rows[id.0 as usize];
            while rows.pop_front_if(|row| self.is_used(*row)).is_some() {}
            if let Some(&row) = rows.front() {
                return Some((row, distance));
            }
            controls.is_free[id.0 as usize].store(false, Ordering::Relaxed);
            list.hits.pop_front();
        }
        None
    }
}
