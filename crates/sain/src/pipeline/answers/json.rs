//! An answer as a line of JSON. A key with no value is left out, but a figure past follow-up is `null`.

use sain_core::{CurvePoint, Estimate, Explanation, Interval, Neighbour, Observed, RecordId, ScoreScale};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use super::Answer;

pub(crate) fn ends(interval: Interval) -> [f64; 2] {
    [interval.low, interval.high]
}

/// Pairs as an object, in their own order.
struct Object<I>(I);

impl<K: Serialize, V: Serialize, I: Iterator<Item = (K, V)> + Clone> Serialize for Object<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.clone())
    }
}

pub(super) fn known<M: SerializeMap>(
    map: &mut M,
    key: &str,
    value: Option<impl Serialize>,
) -> Result<(), M::Error> {
    value.map_or(Ok(()), |value| map.serialize_entry(key, &value))
}

impl Serialize for Answer<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("query", &self.query)?;
        known(&mut map, "key", self.key)?;
        self.write_prediction(&mut map)?;
        map.end()
    }
}

impl Answer<'_> {
    pub(super) fn write_prediction<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
        let prediction = self.prediction;
        self.write_estimate(map)?;
        known(map, "level", prediction.estimate.level())?;
        known(map, "support", prediction.support)?;
        known(map, "flags", Some(&prediction.flags).filter(|flags| !flags.is_empty()))?;
        let graded = self.verdict.map(|it| Graded {
            grade: &it.grade,
            value: it.value,
            fired: &it.fired,
            missing: &it.missing,
        });
        known(map, "fuzzy", graded)?;
        if self.question.shown.is_some() {
            let explained =
                prediction.explanation.as_ref().map(|it| Explained::new(it, &prediction.neighbours));
            known(map, "explanation", explained)?;
            let shown = (!prediction.neighbours.is_empty())
                .then(|| Vec::from_iter(self.neighbours().map(Shown::new)));
            known(map, "neighbours", shown)?;
        }
        Ok(())
    }

    fn write_estimate<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
        match &self.prediction.estimate {
            Estimate::Class(it) => {
                let classes = || it.classes.iter();
                map.serialize_entry("label", it.label())?;
                map.serialize_entry("probabilities", &Object(classes().zip(&it.probabilities)))?;
                let intervals =
                    it.intervals.as_ref().map(|all| Object(classes().zip(all.iter().copied().map(ends))));
                known(map, "intervals", intervals)?;
                known(map, "counts", it.counts.as_ref().map(|counts| Object(classes().zip(counts))))?;
                known(map, "set", it.set.as_ref())
            }
            Estimate::Number(it) => {
                map.serialize_entry("value", &it.value)?;
                known(map, "interval", it.interval.map(ends))
            }
            Estimate::Survival(curve) => {
                map.serialize_entry("expected_time", &curve.expected_time())?;
                known(map, "interval", curve.interval.map(ends))?;
                known(map, "median_time", curve.median())?;
                known(map, "event_free_until", curve.own_time.map(|bound| bound.low))?;
                map.serialize_entry("horizon", &curve.horizon)?;
                map.serialize_entry("follow_up", &curve.follow_up)?;
                known(map, "borrowed_after", curve.borrowed_after)?;
                let mut survival = self.points(|time| curve.at(time));
                for point in
                    survival.iter_mut().filter(|it| it.probability.is_some() && curve.mass_at(it.time) > 0.0)
                {
                    point.at_least = Some(curve.at_least(point.time));
                }
                map.serialize_entry("survival", &survival)?;
                let incidence = curve.incidence.iter();
                let incidence =
                    incidence.map(|it| (&it.cause, self.points(|time| curve.incidence_at(&it.cause, time))));
                known(map, "incidence", (!curve.incidence.is_empty()).then_some(Object(incidence)))
            }
            Estimate::Abstained(reason) => map.serialize_entry("abstained", reason),
        }
    }

    fn points(&self, point_at: impl Fn(f64) -> Option<CurvePoint>) -> Vec<Point> {
        let point = |&time: &f64| {
            let point = point_at(time);
            Point {
                time,
                probability: point.map(|it| it.probability),
                interval: point.and_then(|it| it.band).map(ends),
                at_least: None,
            }
        };
        self.question.at.iter().map(point).collect()
    }
}

#[derive(Serialize)]
struct Point {
    time: f64,
    probability: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    interval: Option<[f64; 2]>,
    /// `P(T ≥ time)`, where an event at that very time makes it differ.
    #[serde(skip_serializing_if = "Option::is_none")]
    at_least: Option<f64>,
}

#[derive(Serialize)]
struct Graded<'a, F> {
    #[serde(skip_serializing_if = "Option::is_none")]
    grade: &'a Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<f64>,
    fired: F,
    missing: &'a [String],
}

#[derive(Serialize)]
struct Explained<'a> {
    scale: ScoreScale,
    #[serde(skip_serializing_if = "Option::is_none")]
    class: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<f64>,
    score: f64,
    base: f64,
    criteria: Vec<Reason<'a>>,
    neighbours: Vec<Contribution>,
}

#[derive(Serialize)]
struct Reason<'a> {
    name: &'a str,
    contribution: f64,
    missing: bool,
}

#[derive(Serialize)]
struct Contribution {
    id: RecordId,
    contribution: f64,
}

impl<'a> Explained<'a> {
    /// It lists every neighbour that contributes, however few are shown, so that the sum holds.
    fn new(explanation: &'a Explanation, neighbours: &[Neighbour]) -> Self {
        let Explanation { scale, class, time, score, base, criteria } = explanation;
        let criteria = criteria.iter().map(|it| Reason {
            name: &it.criterion,
            contribution: it.amount,
            missing: it.from_missing,
        });
        let neighbours = neighbours
            .iter()
            .filter_map(|it| Some(Contribution { id: it.id, contribution: it.contribution? }));
        Self {
            scale: *scale,
            class: class.as_deref(),
            time: *time,
            score: *score,
            base: *base,
            criteria: criteria.collect(),
            neighbours: neighbours.collect(),
        }
    }
}

#[derive(Serialize)]
struct Shown<'a> {
    id: RecordId,
    distance: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<&'a Observed>,
    weight: f64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    shares: Vec<NamedShare<'a>>,
}

#[derive(Serialize)]
struct NamedShare<'a> {
    name: &'a str,
    share: f64,
    missing: bool,
}

impl<'a> Shown<'a> {
    fn new((neighbour, key): (&'a Neighbour, Option<&'a str>)) -> Self {
        let Neighbour { id, distance, outcome, weight, shares, .. } = neighbour;
        let shares = shares.iter().map(|it| NamedShare {
            name: &it.criterion,
            share: it.amount,
            missing: it.from_missing,
        });
        Self {
            id: *id,
            distance: *distance,
            key,
            outcome: outcome.as_ref(),
            weight: *weight,
            shares: shares.collect(),
        }
    }
}
