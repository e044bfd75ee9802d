//! A repository with its outcomes: what `Delta`, `Wwknn`, `LabelTransfer` and `Local` keep, and how they ask it.

mod answer;
mod leave_out;
mod stored;

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use sain_core::{Cohort, Condition, Error, Outcome, Prediction, RecordId, Result, Share, Target};
use sain_encode::{FittedMetric, Points};
use sain_index::{Familiarity, Hit, Repository, Search};
use sain_metric::Weights;
use sain_stats::OutcomeBound;

pub(crate) use answer::{Asked, Batch, Query, Voted, too_far};

use crate::settings::{Rules, Settings};
use crate::survival::Baseline;
use crate::vote::{Member, Outcomes};

/// The records that vote, with what happened to them. A record with no outcome has no row.
#[derive(Clone, Debug)]
pub(crate) struct Casebook {
    pub(crate) rules: Rules,
    pub(crate) outcomes: Outcomes,
    repository: Repository,
    /// Each row's id in the repository, in rising order.
    stored: Arc<[RecordId]>,
    bound: OutcomeBound,
    notes: Vec<String>,
    // These wait until they are needed, so that a model over a large repository is quick to make.
    familiarity: OnceLock<Familiarity>,
    everyone: OnceLock<Pool>,
    points: OnceLock<Points>,
}

/// The records that neighbours are taken from.
#[derive(Clone, Debug)]
pub(crate) struct Pool {
    conditions: Vec<Condition>,
    /// Their ids in rising order, unless the conditions alone say who they are.
    ids: Option<Arc<[RecordId]>>,
    /// Their events, if the outcome is survival.
    baseline: Option<Baseline>,
}

/// The value of `cell`, which `make` gives the first time. No lock is held meanwhile, as `make` uses rayon.
fn cached<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    if let Some(value) = cell.get() {
        return Ok(value);
    }
    let value = make()?;
    Ok(cell.get_or_init(|| value))
}

/// `search` among the records with these ids, which are in rising order.
pub(crate) fn among(search: Search, ids: Option<&Arc<[RecordId]>>) -> Search {
    match ids.cloned() {
        Some(ids) => search.filter(move |id| ids.binary_search(&id).is_ok()),
        None => search,
    }
}

impl Casebook {
    pub(crate) fn fit(settings: &Settings, cohort: &Cohort) -> Result<Self> {
        cohort.require(1)?;
        settings.progress.report(0, 1)?;
        let table = cohort.table().renumbered();
        let repository = Repository::with_metric(settings.metric.fit(&table)?, &table)?;
        settings.progress.report(1, 1)?;
        Ok(Self::new(settings.rules, repository, table.ids().into(), Outcomes::new(cohort)?))
    }

    /// Over a repository as it is, which holds the target's columns.
    pub(crate) fn over(settings: &Settings, repository: &Repository, target: &Target) -> Result<Self> {
        let criteria = repository.metric().schema().fields();
        for name in target.columns() {
            if criteria.iter().any(|field| field.name.eq_ignore_ascii_case(name)) {
                let problem = "the repository compares records on this column, so it cannot be their outcome";
                let remedy = "build the repository again, naming the outcome";
                return Err(Error::data(problem, remedy).in_column(name));
            }
        }
        let cohort = repository.outcomes(target)?;
        if cohort.is_empty() {
            return Err(Error::too_few("no record has an outcome", "add records, or check the target"));
        }
        let stored = cohort.table().ids().into();
        let mut book = Self::new(settings.rules, repository.anonymous(), stored, Outcomes::new(&cohort)?);
        book.notes.extend_from_slice(cohort.table().notes());
        Ok(book)
    }

    fn new(rules: Rules, repository: Repository, stored: Arc<[RecordId]>, outcomes: Outcomes) -> Self {
        let bound = match outcomes.cohort().outcome() {
            Outcome::Numbers(numbers) => OutcomeBound::of(numbers),
            _ => OutcomeBound::None,
        };
        let notes = repository.metric().notes().to_vec();
        let (familiarity, everyone, points) = Default::default();
        Self { rules, outcomes, repository, stored, bound, notes, familiarity, everyone, points }
    }

    pub(crate) fn metric(&self) -> &FittedMetric {
        self.repository.metric()
    }

    pub(crate) fn notes(&self) -> Vec<String> {
        let mut notes = self.notes.clone();
        notes.push(format!("the neighbourhood is {}", self.rules.reach));
        if self.outcomes.patients().is_some() {
            notes.push("each patient votes once, through their nearest record".into());
        }
        if let (Outcome::Survival { times, .. }, Some(horizon)) =
            (self.outcomes.cohort().outcome(), self.rules.horizon)
        {
            let follow_up = times.iter().copied().fold(0.0, f64::max);
            if follow_up < horizon {
                notes.push(format!(
                    "follow-up ends at {follow_up}, so the horizon stops there, not at {horizon}"
                ));
            }
        }
        notes
    }

    pub(crate) fn len(&self) -> usize {
        self.stored.len()
    }

    fn row_of(&self, id: RecordId) -> Option<usize> {
        match self.stored.get(id.0 as usize) == Some(&id) {
            true => Some(id.0 as usize),
            false => self.stored.binary_search(&id).ok(),
        }
    }

    /// Every row, encoded, for the methods that measure their neighbours again. The first call does
    /// the work, so make it before spreading over threads.
    pub(crate) fn points(&self) -> Result<&Points> {
        cached(&self.points, || self.metric().encode(&self.repository.records(&self.stored)?))
    }

    /// For a sample of the rows, the distance to the `k`-th nearest other patient.
    pub(crate) fn distances_to_others(&self, k: usize) -> Result<Vec<f64>> {
        let patient = |id| self.row_of(id).map(|row| self.outcomes.patient(row));
        Familiarity::distances(&self.repository, &self.stored, k, patient)
    }

    fn familiarity(&self) -> Result<&Familiarity> {
        cached(&self.familiarity, || Ok(Familiarity::new(self.distances_to_others(1)?)))
    }

    /// The members with their criteria and outcomes, under the ids that the user knows.
    pub(crate) fn cohort(&self, members: &[Member]) -> Result<Cohort> {
        let rows: Vec<usize> = members.iter().map(|member| member.row).collect();
        let cohort = self.outcomes.cohort().select(&rows);
        let records = self.repository.records(&Vec::from_iter(rows.iter().map(|&row| self.stored[row])))?;
        cohort.with_table(&records.with_ids(cohort.table().ids().iter().copied())?)
    }

    /// The ids of `rows`, which are in rising order, unless they are all of the repository's.
    pub(crate) fn ids_of(&self, rows: &[usize]) -> Option<Arc<[RecordId]>> {
        (rows.len() < self.repository.len()).then(|| rows.iter().map(|&row| self.stored[row]).collect())
    }

    /// The pool of these rows, which are in rising order.
    pub(crate) fn pool_of(&self, rows: &[usize]) -> Result<Pool> {
        let baseline = Baseline::fit(&self.outcomes.cohort().select(rows))?;
        Ok(Pool { conditions: Vec::new(), ids: self.ids_of(rows), baseline })
    }

    fn everyone(&self) -> Result<&Pool> {
        cached(&self.everyone, || {
            let ids = (self.len() < self.repository.len()).then(|| Arc::clone(&self.stored));
            Ok(Pool { conditions: Vec::new(), ids, baseline: Baseline::fit(self.outcomes.cohort())? })
        })
    }

    /// The pool of the records that meet `conditions`.
    pub(crate) fn pool(&self, conditions: &[Condition]) -> Result<Cow<'_, Pool>> {
        let everyone = self.everyone()?;
        if conditions.is_empty() {
            return Ok(Cow::Borrowed(everyone));
        }
        let mut baseline = None;
        if everyone.baseline.is_some() {
            let tested =
                self.repository.columns(&Vec::from_iter(conditions.iter().map(Condition::column)))?;
            let meets = Condition::filter(conditions, &tested)?;
            baseline = self
                .pool_of(&Vec::from_iter((0..self.len()).filter(|&row| meets(self.stored[row]))))?
                .baseline;
        }
        Ok(Cow::Owned(Pool { conditions: conditions.to_vec(), ids: everyone.ids.clone(), baseline }))
    }

    /// What the members' votes say of the query, with their distances split under `weights`, or else the metric's.
    pub(crate) fn vote(
        &self,
        query: Query,
        members: &[Member],
        weights: Option<&Weights>,
    ) -> Result<Prediction> {
        let mut prediction = match &query.pool.baseline {
            None => self.outcomes.vote(members, Some(self.rules.level), self.bound),
            Some(baseline) if self.everyone()?.baseline.as_ref().is_some_and(Baseline::has_events) => {
                baseline.estimate(&self.outcomes, members, query.left_out, &self.rules)?.into()
            }
            Some(_) => Prediction::abstain("no record has had the event, so there is no time to estimate"),
        };
        self.add_evidence(&mut prediction, query, members, weights)?;
        Ok(prediction)
    }

    /// Adds the support and the listed neighbours.
    pub(crate) fn add_evidence(
        &self,
        prediction: &mut Prediction,
        query: Query,
        members: &[Member],
        weights: Option<&Weights>,
    ) -> Result<()> {
        let shares = self.shares(query, &members[..members.len().min(self.rules.listed)], weights)?;
        prediction.support = Some(self.outcomes.support(members));
        prediction.neighbours = self.outcomes.neighbours(members, shares);
        Ok(())
    }

    /// Each criterion's part of each member's distance.
    pub(crate) fn shares(
        &self,
        query: Query,
        members: &[Member],
        weights: Option<&Weights>,
    ) -> Result<Vec<Vec<Share>>> {
        if let Some(weights) = weights {
            let points = self.points()?;
            let shares = |it: &Member| self.metric().shares_with(weights, query.point, points.get(it.row));
            return Ok(members.iter().map(shares).collect());
        }
        let hit = |member: &Member| Hit { id: self.stored[member.row], distance: member.distance };
        self.repository.shares(query.point, &Vec::from_iter(members.iter().map(hit)), &Search::ranking())
    }
}
