//! Greedy matching without a table of all the distances.
//!
//! One search gives each treated record a short list of its nearest controls. It takes the first that is still
//! free. When a list runs out, the free controls are searched again, also for the next records in that state.
//! Identical records share one list, or one entry in the lists.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use sain_core::Result;
use sain_index::{Hit, Repository, Search};
use sain_metric::rounded;
use sain_stats::Patients;

use super::Matching;
use super::gauge::Gauge;

/// A first list holds this many more controls than are wanted.
const SPARE: usize = 4;
/// The records that are searched for together. A longer list than this is searched for alone.
const BATCH: usize = 2048;

/// A treated row, and its controls' rows with their distances.
pub(super) struct Set {
    pub(super) treated: usize,
    pub(super) controls: Vec<(usize, f64)>,
}

pub(super) struct Pairing<'a> {
    settings: &'a Matching,
    gauge: &'a Gauge,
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
    /// One row of each, used or not.
    firsts: Vec<usize>,
}

/// The nearest controls of one distinct treated record.
#[derive(Clone, Default)]
struct List {
    row: usize,
    /// Each with its distance on the criteria alone.
    hits: VecDeque<Hit>,
    /// How near the first was, with the propensity score; or the last that was tried, if none was near enough.
    nearest: f64,
    /// How many were asked for.
    depth: usize,
    /// Whether no other free control lies within the caliper.
    is_complete: bool,
}

impl<'a> Pairing<'a> {
    pub(super) fn new(
        settings: &'a Matching,
        gauge: &'a Gauge,
        patients: &'a [usize],
        to_search: usize,
    ) -> Self {
        Self { settings, gauge, patients, is_used: vec![false; patients.len()], searched: 0, to_search }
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
            self.fill(&mut lists, batch, &controls, None, self.settings.k + SPARE)?;
            self.searched += batch.iter().map(|&list| copies[list].len()).sum::<usize>();
            self.settings.progress.report(self.searched, self.to_search)?;
        }
        let mut turns: Vec<(usize, Set)> = Vec::new();
        for (list, rows) in copies
            .iter()
            .enumerate()
            .filter(|(list, _)| !(lists[*list].hits.is_empty() && lists[*list].is_complete))
        {
            turns.extend(rows.iter().map(|&treated| (list, Set { treated, controls: Vec::new() })));
        }
        let nearest = |list: usize| lists[list].nearest;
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
        sets.iter_mut().for_each(|set| set.controls.sort_by(|a, b| a.1.total_cmp(&b.1)));
        Ok(sets)
    }

    /// `rows`, gathered by their criteria.
    fn copies(&self, rows: &[usize]) -> Vec<VecDeque<usize>> {
        let copies = Patients::new(rows.len(), Some(&self.gauge.table.select(rows).originals()));
        copies.iter().map(|copies| copies.iter().map(|&at| rows[at]).collect()).collect()
    }

    fn controls(&self, rows: &[usize]) -> Result<Controls> {
        let rows = self.copies(rows);
        let firsts = Vec::from_iter(rows.iter().map(|rows| rows[0]));
        let distinct = self.gauge.table.select(&firsts).renumbered();
        let repository = Repository::with_metric(self.gauge.metric.clone(), &distinct)?;
        Ok(Controls { repository, is_free: rows.iter().map(|_| true.into()).collect(), rows, firsts })
    }

    /// Searches again for the `wanted` lists, among the controls that are free.
    fn fill(
        &self,
        lists: &mut [List],
        wanted: &[usize],
        controls: &Controls,
        is_free: Option<Arc<[AtomicBool]>>,
        depth: usize,
    ) -> Result<()> {
        let mut search = Search::nearest(depth);
        if let Some(is_free) = is_free {
            search = search.filter(move |id| is_free[id.0 as usize].load(Ordering::Relaxed));
        }
        let caliper = rounded(self.settings.caliper.unwrap_or(1.0));
        let find = |wanted: &[usize], lists: &[List], search: &Search| {
            let rows = Vec::from_iter(wanted.iter().map(|&list| lists[list].row));
            controls.repository.search(&self.gauge.table.select(&rows), search)
        };
        // The hits within the caliper, in the distance and in the score, each after the mean of the two.
        let within = |row: usize, hits: &[Hit]| {
            let measured = |hit: &Hit| {
                let (distance, gap) =
                    self.gauge.apart(row, controls.firsts[hit.id.0 as usize], hit.distance)?;
                (distance.max(gap) <= caliper)
                    .then_some((distance.midpoint(gap), Hit { id: hit.id, distance }))
            };
            let mut hits = Vec::from_iter(hits.iter().filter_map(measured));
            hits.sort_by(|a, b| a.0.total_cmp(&b.0));
            hits
        };
        let is_all = |hits: &[Hit]| hits.len() < depth || hits[depth - 1].distance > caliper;
        let list = |row, hits: Vec<(f64, Hit)>, tried: f64, is_complete| {
            let nearest = hits.first().map_or(tried, |it| it.0);
            List { row, nearest, hits: hits.into_iter().map(|it| it.1).collect(), depth, is_complete }
        };
        for (&at, found) in wanted.iter().zip(find(wanted, lists, &search)?) {
            let (row, tried) = (lists[at].row, found.hits.last().map_or(1.0, |hit| hit.distance));
            lists[at] = list(row, within(row, &found.hits), tried, is_all(&found.hits));
        }
        // A tight caliper may hold a few controls or none. A search without the score settles that at once.
        let unsettled =
            wanted.iter().copied().filter(|&at| lists[at].hits.is_empty() && !lists[at].is_complete);
        let unsettled = Vec::from_iter(unsettled);
        if !unsettled.is_empty() {
            for (&at, found) in
                unsettled.iter().zip(find(&unsettled, lists, &self.gauge.without_propensity(search))?)
            {
                if is_all(&found.hits) {
                    lists[at] = list(lists[at].row, within(lists[at].row, &found.hits), 1.0, true);
                }
            }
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
            let depth = 2 * lists[own].depth;
            if depth > BATCH {
                spent.retain(|&list| list == own);
            }
            self.fill(lists, &spent, controls, Some(Arc::clone(&controls.is_free)), depth)?;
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
