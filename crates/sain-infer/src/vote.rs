//! The vote that every neighbourhood method shares: who takes part, how much each counts, and what they say.

use std::collections::HashMap;
use std::sync::Arc;

use sain_core::{
    ClassEstimate, Cohort, Flag, Labels, Neighbour, NumberEstimate, Outcome, Prediction, RecordId, Result,
    Share, Table,
};
use sain_stats::{Moments, OutcomeBound, effective_size, t_interval, wilson};

/// Sums of parts of a patient fall short of a whole number by no more than this share.
const ROUNDING: f64 = 1e-9;

/// One record of a neighbourhood.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Member {
    /// Its row among the [`Outcomes`].
    pub(crate) row: usize,
    pub(crate) distance: f64,
    /// How many people it stands for: 1, or less where a patient's equally near records share that.
    pub(crate) people: f64,
    /// How many of the k places it fills.
    pub(crate) place: f64,
    /// Its place times its row's weight, times whatever the method adds.
    pub(crate) vote: f64,
}

/// How a neighbourhood's places are filled.
#[derive(Clone, Copy)]
pub(crate) struct Places {
    pub(crate) k: usize,
    /// Distances this close to the k-th, relative to its size, are tied with it.
    pub(crate) tie: f64,
    /// Whether a row of weight 2 fills two places, as two copies would. If not, it has two votes in one.
    pub(crate) weights_are_copies: bool,
}

/// What happened to the records that may vote, and whose they are.
#[derive(Clone, Debug)]
pub(crate) struct Outcomes {
    /// It has no criteria.
    cohort: Cohort,
    classes: Arc<[String]>,
    /// Each row's patient, if any patient has several rows.
    patients: Option<Vec<usize>>,
    patient_count: usize,
}

impl Outcomes {
    pub(crate) fn new(cohort: &Cohort) -> Result<Self> {
        let patient_count = if cohort.groups().is_some() { cohort.patient_count() } else { cohort.len() };
        let classes = match cohort.outcome() {
            Outcome::Classes(labels) => labels.levels().into(),
            _ => Arc::default(),
        };
        Ok(Self {
            cohort: cohort.with_table(&Table::of_ids(cohort.table().ids().iter().copied()))?,
            classes,
            patients: (patient_count < cohort.len()).then(|| cohort.patients()),
            patient_count,
        })
    }

    /// From the parts of a stored model, which are checked as any cohort's are.
    pub(crate) fn from_parts(
        ids: Vec<RecordId>,
        outcome: Outcome,
        weights: Option<Vec<f64>>,
        patients: Option<Vec<usize>>,
        causes: Option<Labels>,
    ) -> Result<Self> {
        let mut cohort = Cohort::new(&Table::of_ids(ids), outcome)?;
        if let Some(weights) = weights {
            cohort = cohort.with_weights(weights)?;
        }
        if let Some(patients) = patients {
            cohort = cohort.with_groups(patients)?;
        }
        if let Some(causes) = causes {
            cohort = cohort.with_causes(causes)?;
        }
        Self::new(&cohort)
    }

    pub(crate) fn cohort(&self) -> &Cohort {
        &self.cohort
    }

    pub(crate) fn patients(&self) -> Option<&[usize]> {
        self.patients.as_deref()
    }

    pub(crate) fn patient(&self, row: usize) -> usize {
        self.patients().map_or(row, |patients| patients[row])
    }

    pub(crate) fn patient_count(&self) -> usize {
        self.patient_count
    }

    /// The mean number of rows of a patient, rounded up.
    pub(crate) fn rows_per_patient(&self) -> usize {
        self.cohort.len().div_ceil(self.patient_count.max(1))
    }

    /// The members among rows that were `found`, nearest first, each with its distance.
    ///
    /// A patient takes part through their nearest row. Those tied at the k-th place share what is left
    /// of the places, so that row order never decides a vote.
    pub(crate) fn members(&self, found: impl Iterator<Item = (usize, f64)>, places: Places) -> Vec<Member> {
        let member = |(row, distance)| Member { row, distance, people: 1.0, place: 0.0, vote: 0.0 };
        let mut members: Vec<Member> = found.map(member).collect();
        if let Some(patients) = self.patients() {
            keep_each_patients_nearest(&mut members, patients);
        }
        if places.weights_are_copies {
            members.iter_mut().for_each(|member| member.people *= self.cohort.weight(member.row));
        }
        let (k, mut filled) = (places.k as f64, 0.0);
        let fills = |member: &&Member| {
            filled += member.people;
            filled >= k * (1.0 - ROUNDING)
        };
        let last = members.iter().find(fills).or(members.last()).map_or(0.0, |member| member.distance);
        members.retain(|member| member.distance <= last + places.tie * last);
        let nearer = members.partition_point(|member| member.distance < last - places.tie * last);
        let people = |part: &[Member]| part.iter().map(|member| member.people).sum::<f64>();
        let tied_share = ((k - people(&members[..nearer])) / people(&members[nearer..])).min(1.0);
        for (at, member) in members.iter_mut().enumerate() {
            member.place = member.people * if at < nearer { 1.0 } else { tied_share };
            let weight = if places.weights_are_copies { 1.0 } else { self.cohort.weight(member.row) };
            member.vote = member.place * weight;
        }
        members
    }

    /// The effective number of patients behind the votes.
    pub(crate) fn support(&self, members: &[Member]) -> f64 {
        let votes = relative_votes(members);
        let Some(patients) = self.patients() else {
            let squares: f64 = votes.iter().zip(members).map(|(vote, it)| vote * vote / it.people).sum();
            return if squares > 0.0 { votes.iter().sum::<f64>().powi(2) / squares } else { 0.0 };
        };
        let mut votes = Vec::from_iter(members.iter().map(|member| patients[member.row]).zip(votes));
        votes.sort_by_key(|&(patient, _)| patient);
        let totals = votes.chunk_by(|a, b| a.0 == b.0).map(|own| own.iter().map(|(_, vote)| vote).sum());
        effective_size(&Vec::from_iter(totals))
    }

    /// Each class's share of the votes, or the mean of the numbers, with intervals if a `level` is given.
    pub(crate) fn vote(&self, members: &[Member], level: Option<f64>, bound: OutcomeBound) -> Prediction {
        let support = self.support(members);
        let mut prediction = match self.cohort.outcome() {
            Outcome::Classes(labels) => self.class_shares(labels, members, support, level).into(),
            Outcome::Numbers(numbers) | Outcome::Survival { times: numbers, .. } => {
                let estimate = mean(numbers, members, support, level, bound);
                let lacks_interval = level.is_some() && estimate.interval.is_none();
                let mut prediction = Prediction::from(estimate);
                prediction.flags.extend(lacks_interval.then_some(Flag::TooFewRecords));
                prediction
            }
        };
        prediction.support = Some(support);
        prediction
    }

    /// The intervals are Wilson's.
    fn class_shares(
        &self,
        labels: &Labels,
        members: &[Member],
        support: f64,
        level: Option<f64>,
    ) -> ClassEstimate {
        let (mut shares, mut counts) = (vec![0.0; self.classes.len()], vec![0.0; self.classes.len()]);
        for member in members {
            let class = labels.codes()[member.row] as usize;
            shares[class] += member.vote;
            counts[class] += member.place;
        }
        // Summed over the members, not the classes, so that renaming a class changes no bit.
        let total: f64 = members.iter().map(|member| member.vote).sum();
        shares.iter_mut().for_each(|share| *share /= total);
        let intervals =
            level.map(|level| shares.iter().map(|share| wilson(share * support, support, level)).collect());
        ClassEstimate {
            intervals,
            counts: Some(counts),
            ..ClassEstimate::new(Arc::clone(&self.classes), shares)
        }
    }

    /// The first members, as many as there are `shares` of their distances for.
    pub(crate) fn neighbours(
        &self,
        members: &[Member],
        shares: impl IntoIterator<Item = Vec<Share>>,
    ) -> Vec<Neighbour> {
        let total: f64 = members.iter().map(|member| member.vote).sum();
        let neighbour = |(member, shares): (&Member, _)| Neighbour {
            id: self.cohort.table().ids()[member.row],
            distance: member.distance,
            outcome: self.cohort.observed(member.row),
            weight: member.vote / total,
            contribution: None,
            shares,
        };
        members.iter().zip(shares).map(neighbour).collect()
    }
}

fn keep_each_patients_nearest(members: &mut Vec<Member>, patients: &[usize]) {
    let mut nearest: HashMap<usize, (f64, f64)> = HashMap::with_capacity(members.len());
    members.retain(|member| {
        let (distance, rows) = nearest.entry(patients[member.row]).or_insert((member.distance, 0.0));
        *rows += f64::from(member.distance == *distance);
        member.distance == *distance
    });
    members.iter_mut().for_each(|member| member.people /= nearest[&patients[member.row]].1);
}

/// The interval is Student's, for one more patient like the members.
fn mean(
    numbers: &[f64],
    members: &[Member],
    support: f64,
    level: Option<f64>,
    bound: OutcomeBound,
) -> NumberEstimate {
    let mut moments = Moments::default();
    members.iter().for_each(|member| moments.add(numbers[member.row], member.vote));
    let error = (moments.population_variance() * (support + 1.0) / (support - 1.0)).sqrt();
    let level = level.filter(|_| support > 1.5 && error.is_finite());
    bound.estimate(moments.mean(), level.map(|level| t_interval(moments.mean(), error, support - 1.0, level)))
}

/// The votes over the greatest of them, so that equal votes are exactly 1.
pub(crate) fn relative_votes(members: &[Member]) -> Vec<f64> {
    let greatest = members.iter().map(|member| member.vote).fold(f64::MIN_POSITIVE, f64::max);
    members.iter().map(|member| member.vote / greatest).collect()
}

/// Whether the members fill all `k` places.
pub(crate) fn is_full(members: &[Member], k: usize) -> bool {
    members.iter().map(|member| member.place).sum::<f64>() >= k as f64 * (1.0 - 2.0 * ROUNDING)
}

/// Kasabov's weights: the nearest keeps its whole vote, and the others lose theirs in step with distance.
pub(crate) fn weigh_by_distance(members: &mut [Member]) {
    let distances = members.iter().map(|member| member.distance);
    let (least, greatest) = (distances.clone().fold(f64::MAX, f64::min), distances.fold(0.0, f64::max));
    if greatest > 0.0 {
        for member in members {
            member.vote *= (greatest - (member.distance - least)) / greatest;
        }
    }
}

/// Nearest first; a tie goes to the earlier row.
pub(crate) fn sort_by_distance(members: &mut [Member]) {
    members.sort_by(|a, b| a.distance.total_cmp(&b.distance).then(a.row.cmp(&b.row)));
}
