//! A fitted non-scalar criterion: stored words, and distances in [0, 1] between them.

use rayon::prelude::*;
use sain_core::{Column, Result, Value};
use sain_metric::{
    SparseCosine, SparseVector, SpikeDistance, SpikeTrain, Warping, hamming, jaccard_distance,
    jensen_shannon, squared_euclidean,
};
use serde::{Deserialize, Serialize};

use super::coder::{Coder, PointEncoder, counted};
use super::sample::{middle, sample};
use super::series::Series;
use crate::Geometry;
use crate::valid::{Valid, is_positive, valid};

/// The typical distance is the median over each sampled cell and the few that follow it.
const SAMPLED_CELLS: usize = 96;
const PARTNERS: usize = 6;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RichCriterion {
    #[serde(deserialize_with = "valid")]
    coder: Coder,
    /// An unbounded distance `d` becomes `d / (d + typical)`, so a typical pair is 0.5 apart.
    #[serde(deserialize_with = "valid")]
    typical: Option<f64>,
}

/// A query, prepared for its distances to many records.
#[derive(Clone, Debug)]
pub(crate) struct Probe(Prepared);

#[derive(Clone, Debug)]
enum Prepared {
    Series { warping: Box<Warping>, channel_count: usize, length: usize },
    Spikes(SpikeDistance, SpikeTrain),
    Point(Vec<u64>),
    Bits(Vec<u64>),
    Distribution(Vec<u64>),
    Text(SparseCosine),
    Set(Vec<u64>),
}

impl RichCriterion {
    pub(crate) fn fit(column: &Column) -> Result<Self> {
        let mut criterion = Self { coder: Coder::fit(column)?, typical: None };
        if matches!(criterion.coder, Coder::Series(_) | Coder::Point(_)) {
            criterion.typical = Some(criterion.typical_distance(column));
        }
        Ok(criterion)
    }

    /// Cells at fault are passed over here, and named with their row when they are encoded.
    fn typical_distance(&self, column: &Column) -> f64 {
        let sampled = sample(column, SAMPLED_CELLS);
        let cells: Vec<Vec<u64>> =
            sampled.into_par_iter().filter_map(|value| self.encode(value).ok()).collect();
        let distances_from = |at: usize| {
            let mut probe = self.probe(&cells[at]);
            let partners = cells[at + 1..].iter().take(PARTNERS);
            partners.map(move |partner| probe.0.distance(partner, f64::INFINITY))
        };
        let distances: Vec<f64> = (0..cells.len()).into_par_iter().flat_map_iter(distances_from).collect();
        middle(distances.into_iter().filter(|distance| distance.is_normal())).unwrap_or(1.0)
    }

    /// The stored form of a value that is not missing. It is never empty.
    pub(crate) fn encode(&self, value: &Value) -> Result<Vec<u64>> {
        self.coder.words(value)
    }

    pub(crate) fn is_direction(&self) -> bool {
        matches!(self.coder, Coder::Point(PointEncoder::Embedding(_)))
    }

    pub(crate) fn geometry(&self) -> Geometry {
        match (&self.coder, self.typical) {
            (Coder::Point(_), Some(typical)) if (1e-12..1e12).contains(&typical) => {
                Geometry::Point { typical }
            }
            (Coder::Bits(_) | Coder::BinaryImage(_), None) => Geometry::Bits,
            (Coder::Text(_), None) => Geometry::Text,
            (Coder::Set(_), None) => Geometry::Set,
            _ => Geometry::Other,
        }
    }

    /// Roughly the nanoseconds that an exact distance takes.
    pub(crate) fn cost(&self) -> f64 {
        let features = self.feature_count() as f64;
        match &self.coder {
            Coder::Series(encoder) => 50.0 + 0.15 * encoder.cells(),
            Coder::Spikes { .. } => 15.0 + 0.05 * features,
            Coder::Point(_) => 10.0 + 0.1 * features,
            Coder::Bits(_) | Coder::BinaryImage(_) => 5.0 + 0.005 * features,
            Coder::Distribution(_) => 10.0 * features,
            Coder::Text(_) => 200.0,
            Coder::Set(_) => 30.0,
        }
    }

    pub(crate) fn probe(&self, query: &[u64]) -> Probe {
        Probe(match &self.coder {
            Coder::Series(encoder) => {
                let Series { channel_count, length, samples } = Series::from_words(query);
                let warping = Box::new(Warping::new(samples, channel_count, encoder.band));
                Prepared::Series { warping, channel_count, length }
            }
            Coder::Spikes { time_weights, is_euclidean, .. } => {
                // The weights were checked in `fit`.
                let distance = SpikeDistance::new().time_weights(time_weights).unwrap_or_default();
                Prepared::Spikes(distance.euclidean(*is_euclidean), SpikeTrain::from_words(query.to_vec()))
            }
            Coder::Point(_) => Prepared::Point(query.to_vec()),
            Coder::Bits(_) | Coder::BinaryImage(_) => Prepared::Bits(query.to_vec()),
            Coder::Distribution(_) => Prepared::Distribution(query.to_vec()),
            Coder::Text(_) => Prepared::Text(SparseCosine::new(&SparseVector::from_words(query))),
            Coder::Set(_) => Prepared::Set(counted(query).1.to_vec()),
        })
    }

    /// The exact distance if it is at most `limit`, and otherwise a lower bound that exceeds `limit`.
    pub(crate) fn distance(&self, probe: &mut Probe, record: &[u64], limit: f64) -> f64 {
        let distance = match self.typical {
            None => probe.0.distance(record, limit),
            Some(typical) => {
                // The margin outweighs all rounding on the way to the raw limit and back.
                let limit = limit.max(0.0) + 1e-12;
                let raw_limit = if limit < 1.0 { typical * limit / (1.0 - limit) } else { f64::INFINITY };
                // In this form rounding never reverses the order of two distances.
                1.0 - typical / (probe.0.distance(record, raw_limit) + typical)
            }
        };
        distance.min(1.0)
    }

    /// As many numbers as [`Self::feature_count`], for methods that need a matrix.
    pub(crate) fn features(&self, encoded: &[u64]) -> Vec<f64> {
        self.coder.features(encoded)
    }

    pub(crate) fn feature_count(&self) -> usize {
        self.coder.feature_count()
    }
}

impl Prepared {
    /// The distance in its own unit. Cells of different shapes meet only where the criterion was fitted on
    /// none, and are infinitely far apart.
    fn distance(&mut self, record: &[u64], limit: f64) -> f64 {
        match self {
            Self::Series { warping, channel_count, length } => match Series::from_words(record) {
                series if series.channel_count == *channel_count => {
                    let points = (series.length.max(*length) * *channel_count) as f64;
                    (warping.cost(series.samples, limit * limit * points) / points).sqrt()
                }
                _ => f64::INFINITY,
            },
            Self::Spikes(distance, query) => distance.between(query, &SpikeTrain::from_words(record)),
            Self::Point(query) if query.len() == record.len() => {
                squared_euclidean(bytemuck::cast_slice(query), bytemuck::cast_slice(record), limit * limit)
                    .sqrt()
            }
            Self::Bits(query) if query.first() == record.first() => {
                hamming(query, record) as f64 / counted(record).0 as f64
            }
            Self::Distribution(query) if query.len() == record.len() => {
                jensen_shannon(bytemuck::cast_slice(query), bytemuck::cast_slice(record), limit)
            }
            Self::Text(query) => query.distance(&SparseVector::from_words(record)),
            Self::Set(query) => jaccard_distance(query, counted(record).1),
            Self::Point(_) | Self::Bits(_) | Self::Distribution(_) => f64::INFINITY,
        }
    }
}

impl Valid for Option<f64> {
    fn is_valid(&self) -> bool {
        self.is_none_or(is_positive)
    }
}
