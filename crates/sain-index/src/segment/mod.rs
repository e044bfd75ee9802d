//! An immutable run of records, laid out for the scan.

mod array;
mod axes;
mod bins;
mod build;
mod bundles;
mod codebook;
mod codes;
mod erase;
mod kept;
mod order;
mod packed;
mod residual;
mod roster;
mod sketch;

use std::borrow::Cow;
use std::fmt;
use std::sync::{Arc, OnceLock};

use sain_core::Result;
use sain_encode::{ComplexCriterion, FittedMetric};
use serde::{Deserialize, Serialize};

pub(crate) use self::array::Array;
use self::array::Ragged;
pub(crate) use self::bins::{Bins, CODES, FINE_MISSING, sampled};
pub(crate) use self::bundles::BUNDLES;
pub(crate) use self::codebook::{Codebook, Member};
pub(crate) use self::codes::{Bitmap, Codes, StageCodes};
pub(crate) use self::kept::{Identifiers, Kept, NOBODY, group_digest, pseudonym};
pub(crate) use self::packed::{GROUP, Packed};
pub(crate) use self::roster::{Mask, Roster};
pub(crate) use self::sketch::{Chunk, Coded, NO_RECORD, SKETCH_ROWS, SKETCH_TILE, STAGE_AXES, Sketch};
use crate::scan::Aids;
use crate::store::Source;

const _: () = assert!(cfg!(target_endian = "little"), "stored repositories are little-endian");

/// The version of all that a body holds only to speed the search. Raise it when a release changes any of
/// that: a segment of another version is then built anew from its records on opening.
pub(crate) const SEARCH_VERSION: u32 = 1;
/// The most records in a segment, which bounds what a removal rewrites.
pub(crate) const MOST_ROWS: usize = 1 << 20;
/// Records that are scanned, and abandoned, together.
pub(crate) const BLOCK_ROWS: usize = 64;
/// Blocks whose summaries fill one vector.
pub(crate) const TILE_BLOCKS: usize = 64;
/// In fewer blocks than this, ruling out whole blocks costs more than it saves.
pub(crate) const LEAST_BOUNDED_BLOCKS: usize = 48;
/// A bitmap's words in one vector.
pub(crate) const VECTOR_WORDS: usize = 8;
/// Lanes that are added up between two checks.
pub(crate) const STAGE_LANES: usize = 8;
/// Vector loads may run this many fine codes past a row's end.
pub(crate) const OVERRUN: usize = 16;
/// The most nominal columns that get a bitmap per bin.
pub(crate) const TALLIED_COLUMNS: usize = 16;

/// Clones share the records.
#[derive(Clone)]
pub(crate) struct Segment {
    pub(crate) roster: Arc<Roster>,
    /// The key, group and outcome columns, in the order of the schema.
    pub(crate) annotations: Vec<Arc<Kept>>,
    /// A writer reads it only if a change needs it.
    body: Arc<OnceLock<Body>>,
    /// The file that holds just this, if one does.
    pub(crate) source: Option<Source>,
}

/// The records' criteria.
#[derive(Serialize, Deserialize)]
pub(crate) struct Body {
    /// The scalar criteria, by position.
    pub(crate) cells: Packed,
    /// The other criteria as they were given, by rank.
    pub(crate) originals: Vec<Kept>,
    /// The same as they are compared, by position, unless that is quickly made from the originals.
    words: Vec<Option<Ragged>>,
    /// For those of them that are vectors, where there are enough.
    pub(crate) sketches: Vec<Option<Sketch>>,
    pub(crate) codes: Codes,
    /// The words that were made from the originals, where no sketch spares most of them being read.
    #[serde(skip)]
    remade: OnceLock<Vec<OnceLock<Vec<Vec<u64>>>>>,
    #[serde(skip)]
    pub(crate) aids: Aids,
}

impl Body {
    pub(crate) fn fits(&self, rows: usize, metric: &FittedMetric) -> bool {
        let (scalars, complexes) = (metric.scalars().count(), metric.complexes().count());
        self.cells.has_shape(rows, scalars)
            && [self.originals.len(), self.words.len(), self.sketches.len()] == [complexes; 3]
            && self.sketches.iter().flatten().all(|sketch| sketch.has_rows(rows))
            && self.originals.iter().all(|kept| kept.has_rows(rows))
            && self.codes.has_shape(rows, scalars)
    }
}

impl Segment {
    fn new(roster: Roster, annotations: Vec<Arc<Kept>>, body: Body) -> Self {
        Self { roster: Arc::new(roster), annotations, body: Arc::new(body.into()), source: None }
    }

    /// A stored segment whose body is still to be [loaded](Self::load), unless it contradicts the repository's columns.
    pub(crate) fn stored(
        roster: Arc<Roster>,
        annotations: Vec<Arc<Kept>>,
        source: Source,
        columns: [usize; 2],
    ) -> Option<Self> {
        let fits = roster.is_consistent(columns[0])
            && annotations.len() == columns[1]
            && annotations.iter().all(|kept| kept.has_rows(roster.rows()));
        fits.then(|| Self { roster, annotations, body: Arc::default(), source: Some(source) })
    }

    /// Reads and checks the body, once.
    pub(crate) fn load(&self, metric: &FittedMetric) -> Result<&Body> {
        if let (None, Some(source)) = (self.body.get(), &self.source) {
            let _ = self.body.set(source.body(self.rows(), metric)?);
        }
        Ok(self.body())
    }

    #[inline]
    pub(crate) fn body(&self) -> &Body {
        self.body.get().expect("a segment is loaded before it is searched")
    }

    #[inline]
    pub(crate) fn codes(&self) -> &Codes {
        &self.body().codes
    }

    pub(crate) fn codebook(&self) -> &Codebook {
        &self.codes().codebook
    }

    /// The number of positions, those of removed records included.
    #[inline]
    pub(crate) fn rows(&self) -> usize {
        self.roster.rows()
    }

    #[inline]
    pub(crate) fn block_count(&self) -> usize {
        self.rows().div_ceil(BLOCK_ROWS)
    }

    /// One complex criterion's cell.
    #[inline]
    pub(crate) fn words(&self, criterion: &ComplexCriterion, slot: usize, position: usize) -> Cow<'_, [u64]> {
        let body = self.body();
        let remake = |position| {
            criterion.cell(&body.originals[slot].get(self.roster.rank(position))).unwrap_or_default()
        };
        match (&body.words[slot], &body.sketches[slot]) {
            (Some(words), _) => bytemuck::try_cast_slice(words.get(position)).unwrap_or_default().into(),
            (None, Some(_)) => remake(position).into(),
            (None, None) => {
                let remade = body.remade.get_or_init(|| vec![OnceLock::new(); body.words.len()]);
                remade[slot].get_or_init(|| (0..self.rows()).map(remake).collect())[position][..].into()
            }
        }
    }

    /// A record's scalar and complex cells.
    pub(crate) fn cells(&self, metric: &FittedMetric, position: usize) -> (Vec<f64>, Vec<Vec<u64>>) {
        let complexes = metric.complexes().enumerate();
        let words =
            complexes.map(|(slot, (_, criterion))| self.words(criterion, slot, position).into_owned());
        (self.body().cells.row(position).collect(), words.collect())
    }
}

impl fmt::Debug for Segment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Segment of {} records", self.roster.count())
    }
}

/// The positions of the set bits, lowest first.
#[inline(always)]
pub(crate) fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize % 64);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}
