//! Who is in a query's neighbourhood, and how much each member counts.

use std::fmt;

use sain_core::{Error, Interval, Parameter, Progress, Result, Run};
use sain_encode::Metric;
use sain_index::{Hit, Search};
use serde::{Deserialize, Serialize};

/// The most hits that one search may have to hold, were every record a hit of every query.
const HITS_AT_ONCE: usize = 1 << 24;

/// How many queries to search together, so that a wide δ or a mass of ties cannot exhaust memory.
pub(crate) fn queries_at_once(records: usize) -> usize {
    (HITS_AT_ONCE / records.max(1)).clamp(32, 2048)
}

/// How far a neighbourhood extends.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Reach {
    Nearest(usize),
    Within(f64),
}

impl Reach {
    pub(crate) fn check(self) -> Result<()> {
        match self {
            Self::Nearest(0) => Err(Error::parameter("k", 0, "at least 1")),
            Self::Within(delta) if !(0.0..=1.0).contains(&delta) => {
                Err(Error::parameter("delta", delta, "from 0 to 1, as every distance is"))
            }
            _ => Ok(()),
        }
    }

    /// The search for the neighbourhood, with room for `spare` hits that will be dropped.
    pub(crate) fn search(self, spare: usize) -> Search {
        match self {
            Self::Nearest(k) => Search::nearest(k.saturating_add(spare)).with_ties(),
            Self::Within(delta) => Search::within(delta),
        }
    }

    pub(crate) fn places(self, hits: &[Hit]) -> Vec<f64> {
        places(hits, if let Self::Nearest(k) = self { k } else { hits.len() })
    }
}

impl fmt::Display for Reach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nearest(k) => write!(f, "the {k} nearest records"),
            Self::Within(delta) => write!(f, "the records within {delta}"),
        }
    }
}

/// Each hit's part of the `k` places: 1 before the k-th distance, and an equal part of what is left
/// for the hits at it, so that row order never decides a vote. Hits past it get no entry.
pub(crate) fn places(hits: &[Hit], k: usize) -> Vec<f64> {
    let k = k.min(hits.len());
    let Some(last) = hits[..k].last() else { return Vec::new() };
    let nearer = hits.partition_point(|hit| hit.distance < last.distance);
    let end = hits.partition_point(|hit| hit.distance <= last.distance);
    let mut places = vec![1.0; nearer];
    places.resize(end, (k - nearer) as f64 / (end - nearer) as f64);
    places
}

/// One record of a neighbourhood.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Member {
    /// Its row in the casebook.
    pub(crate) row: usize,
    pub(crate) distance: f64,
    /// 1, or its part of a shared last place.
    pub(crate) place: f64,
    /// Its place times its row's weight, times whatever the method adds.
    pub(crate) vote: f64,
}

/// Kasabov's weights: the nearest keeps its whole vote, and the others lose theirs in step with distance.
pub(crate) fn weigh_by_distance(members: &mut [Member]) {
    let distances = members.iter().map(|member| member.distance);
    let (least, greatest) = (distances.clone().fold(f64::MAX, f64::min), distances.fold(0.0, f64::max));
    if greatest > 0.0 {
        members
            .iter_mut()
            .for_each(|member| member.vote *= (greatest - (member.distance - least)) / greatest);
    }
}

/// Nearest first; a tie goes to the earlier row.
pub(crate) fn sort_by_distance(members: &mut [Member]) {
    members.sort_by(|a, b| a.distance.total_cmp(&b.distance).then(a.row.cmp(&b.row)));
}

/// The settings that every neighbourhood method has.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Settings {
    pub(crate) reach: Reach,
    pub(crate) level: f64,
    pub(crate) listed: usize,
    pub(crate) horizon: Option<f64>,
    pub(crate) metric: Metric,
    #[serde(skip)]
    pub(crate) progress: Progress,
}

impl Default for Settings {
    fn default() -> Self {
        let (metric, progress) = Default::default();
        let (reach, level) = (Reach::Nearest(11), Interval::DEFAULT_LEVEL);
        Self { reach, level, listed: 100, horizon: None, metric, progress }
    }
}

impl Settings {
    /// `k`, `delta` and `level`, for a method that holds these settings.
    pub(crate) fn parameters<L: 'static>(
        part: fn(&L) -> &Self,
        replace: fn(L, Self) -> L,
    ) -> Vec<Parameter<L>> {
        let own = [
            Parameter::count(
                "k",
                "The number of neighbours",
                1..=usize::MAX,
                |it: &Self| if let Reach::Nearest(k) = it.reach { Some(k) } else { None },
                |it, k| Self { reach: Reach::Nearest(k), ..it },
            ),
            Parameter::number(
                "delta",
                "Take the records at most this far away as the neighbours, in place of the k nearest",
                0.0..=1.0,
                |it: &Self| if let Reach::Within(delta) = it.reach { Some(delta) } else { None },
                |it, delta| Self { reach: Reach::Within(delta), ..it },
            ),
            Parameter::level(|it: &Self| it.level, |it, level| Self { level, ..it }),
        ];
        own.into_iter().map(|parameter| parameter.within(part, replace)).collect()
    }

    pub(crate) fn for_run(self, run: &Run) -> Self {
        Self { listed: run.listed.unwrap_or(0), progress: run.progress.clone(), ..self }
    }
}

/// The builder methods for a `settings` field, so that every method spells them alike.
macro_rules! settings_methods {
    () => {
        /// Takes the `k` nearest records, in place of any δ. Records tied at the k-th place share
        /// it. The default is 11.
        pub fn k(mut self, k: usize) -> Self {
            self.settings.reach = $crate::neighbourhood::Reach::Nearest(k);
            self
        }

        /// Takes the records at a distance of at most `delta`, in place of the k nearest. A query
        /// with none gets an abstention.
        pub fn delta(mut self, delta: f64) -> Self {
            self.settings.reach = $crate::neighbourhood::Reach::Within(delta);
            self
        }

        /// Sets the level of the intervals. The default is 0.95.
        pub fn level(mut self, level: f64) -> Self {
            self.settings.level = level;
            self
        }

        /// Sets the scales, weights and missing rule of the distance.
        pub fn metric(mut self, metric: sain_encode::Metric) -> Self {
            self.settings.metric = metric;
            self
        }

        /// Sets the most neighbours that a prediction lists; all of them still vote. The default is 100.
        pub fn listed(mut self, most: usize) -> Self {
            self.settings.listed = most;
            self
        }

        /// Hears of the steps of fitting and of leave-one-out, and can stop them.
        pub fn progress(mut self, progress: sain_core::Progress) -> Self {
            self.settings.progress = progress;
            self
        }
    };
}
pub(crate) use settings_methods;
