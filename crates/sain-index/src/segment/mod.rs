//! An immutable run of records, laid out for the scan. The same bytes serve in memory and on disk.

mod bins;
mod build;
mod bundles;
mod codebook;
mod order;
mod residual;

use std::ops::{Range, RangeInclusive};
use std::path::PathBuf;
use std::sync::OnceLock;

use bytemuck::cast_slice;
use memmap2::Mmap;
use sain_core::{Error, RecordId, Result, Value};
use serde::{Deserialize, Serialize};

pub(crate) use bins::{Bins, CODES, FINE_MISSING, sampled};
pub(crate) use bundles::{BUNDLES, TileRanges};
pub(crate) use codebook::{Codebook, Member};

const _: () = assert!(cfg!(target_endian = "little"), "stored repositories are little-endian");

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
/// Vector loads may run this many cells past a row's end.
pub(crate) const OVERRUN: usize = 16;
/// The most nominal columns that get a bitmap per bin.
pub(crate) const TALLIED_COLUMNS: usize = 16;
const ALIGNMENT: usize = 64;

/// One stage of one block: for each pair of lanes, a byte per record that holds both codes.
pub(crate) type StageCodes = [[u8; BLOCK_ROWS]; STAGE_LANES / 2];
/// One lane of one tile: for each block, the low and the high byte of the set of codes it holds.
pub(crate) type LaneSummary = [[u8; 64]; 2];

/// The records in one bin.
#[derive(Clone, Copy)]
pub(crate) struct Bitmap<'a> {
    /// For each tile and block, a bit per record.
    pub(crate) records: &'a [[u64; TILE_BLOCKS]],
    /// For each tile, a bit per block that holds any of them, padded to whole vectors.
    pub(crate) blocks: &'a [u64],
}

/// What is needed to read a segment's body.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Header {
    rows: usize,
    first_id: RecordId,
    last_id: RecordId,
    id_runs: usize,
    codebook: Codebook,
    /// The bytes of each complex criterion's words.
    complex_bytes: Vec<usize>,
    /// The bytes of each column that is kept as serialised values.
    kept_bytes: Vec<usize>,
}

/// Where each section lies in the body.
#[derive(Debug)]
struct Layout {
    codes: Range<usize>,
    centres: Range<usize>,
    summaries: Range<usize>,
    ranges: Range<usize>,
    residuals: Range<usize>,
    bitmaps: Range<usize>,
    block_bitmaps: Range<usize>,
    fine: Range<usize>,
    cells: Range<usize>,
    ranks: Range<usize>,
    id_runs: Range<usize>,
    complexes: Vec<Ragged>,
    kept: Vec<Ragged>,
    size: usize,
}

#[derive(Debug)]
struct Ragged {
    offsets: Range<usize>,
    bytes: Range<usize>,
}

impl Layout {
    /// Sizes saturate, so that an impossible header fails the comparison with its file's size.
    fn of(header: &Header) -> Self {
        let (rows, stages, scalars) =
            (header.rows.min(MOST_ROWS), header.codebook.stage_count(), header.codebook.columns.len());
        let blocks = rows.div_ceil(BLOCK_ROWS);
        let mut size = 0usize;
        let mut section = |bytes: usize| {
            let start = size.checked_next_multiple_of(ALIGNMENT).unwrap_or(usize::MAX);
            size = start.saturating_add(bytes);
            start..size
        };
        let codes = section(stages * blocks * size_of::<StageCodes>());
        let centres = section(stages * blocks.div_ceil(BLOCK_ROWS) * size_of::<StageCodes>());
        let summaries =
            section(blocks.div_ceil(TILE_BLOCKS) * stages * STAGE_LANES * size_of::<LaneSummary>());
        let ranged_tiles = if header.codebook.strands.is_empty() { 0 } else { blocks.div_ceil(TILE_BLOCKS) };
        let ranges = section(ranged_tiles * size_of::<TileRanges>());
        let residuals = section(if header.codebook.residuals.is_some() { blocks * BLOCK_ROWS } else { 0 });
        let bitmaps =
            section(header.codebook.bitmap_count() * blocks.next_multiple_of(TILE_BLOCKS) * size_of::<u64>());
        let words = blocks.div_ceil(TILE_BLOCKS).next_multiple_of(VECTOR_WORDS);
        let block_bitmaps = section(header.codebook.bitmap_count() * words * size_of::<u64>());
        let fine = section(if header.codebook.has_fine_codes() { rows * scalars + OVERRUN } else { 0 });
        let cells = section((rows * scalars + OVERRUN) * size_of::<f64>());
        let ranks = section(rows * size_of::<u32>());
        let id_runs = section(header.id_runs.saturating_mul(size_of::<IdRun>()));
        let mut ragged = |&bytes: &usize| Ragged {
            offsets: section((rows + 1) * size_of::<u64>()),
            bytes: section(bytes),
        };
        let complexes = header.complex_bytes.iter().map(&mut ragged).collect();
        let kept = header.kept_bytes.iter().map(&mut ragged).collect();
        Self {
            codes,
            centres,
            summaries,
            ranges,
            residuals,
            bitmaps,
            block_bitmaps,
            fine,
            cells,
            ranks,
            id_runs,
            complexes,
            kept,
            size,
        }
    }
}

/// Consecutive ids: the first one's rank among the segment's ids, and that id.
type IdRun = [u64; 2];

/// A segment's ids, ready for many lookups.
#[derive(Clone, Copy)]
pub(crate) struct Ids<'a> {
    ranks: &'a [u32],
    runs: &'a [IdRun],
}

impl Ids<'_> {
    #[inline]
    pub(crate) fn at(self, position: usize) -> RecordId {
        let rank = u64::from(self.ranks[position]);
        let [first_rank, first_id] =
            self.runs[..self.runs.partition_point(|run| run[0] <= rank)].last().copied().unwrap_or_default();
        RecordId(first_id.wrapping_add(rank - first_rank))
    }
}

/// The file that a segment is mapped from, and the checksum its body should have.
#[derive(Debug)]
pub(crate) struct Source {
    pub(crate) path: PathBuf,
    pub(crate) checksum: u32,
}

#[derive(Debug)]
pub(crate) struct Segment {
    header: Header,
    layout: Layout,
    bytes: Mmap,
    source: Option<Source>,
    is_sound: OnceLock<bool>,
    positions: OnceLock<Vec<u32>>,
    converted: OnceLock<Vec<f64>>,
}

impl Segment {
    fn new(header: Header, bytes: Mmap, source: Option<Source>) -> Self {
        Self {
            layout: Layout::of(&header),
            header,
            bytes,
            source,
            is_sound: OnceLock::new(),
            positions: OnceLock::new(),
            converted: OnceLock::new(),
        }
    }

    /// A stored segment, unless its header contradicts its size or the repository's columns.
    /// Its body must be [verified](Self::verify) before it is read.
    pub(crate) fn stored(
        header: Header,
        bytes: Mmap,
        body_size: usize,
        source: Source,
        columns: [usize; 3],
    ) -> Option<Self> {
        let segment = Self::new(header, bytes, Some(source));
        let header = &segment.header;
        let fits = segment.layout.size == body_size
            && (1..=MOST_ROWS).contains(&header.rows)
            && [header.codebook.columns.len(), header.complex_bytes.len(), header.kept_bytes.len()]
                == columns
            && header.codebook.is_consistent();
        fits.then_some(segment)
    }

    /// Checks a stored body against its checksum, once.
    pub(crate) fn verify(&self) -> Result<()> {
        let Some(source) = &self.source else { return Ok(()) };
        match self.is_sound.get_or_init(|| crc32fast::hash(self.body()) == source.checksum) {
            true => Ok(()),
            false => Err(Error::Damaged { path: source.path.clone(), detail: "its checksum differs".into() }),
        }
    }

    pub(crate) fn header(&self) -> &Header {
        &self.header
    }

    pub(crate) fn body(&self) -> &[u8] {
        &self.bytes[..self.layout.size]
    }

    pub(crate) fn source(&self) -> Option<&Source> {
        self.source.as_ref()
    }

    pub(crate) fn codebook(&self) -> &Codebook {
        &self.header.codebook
    }

    pub(crate) fn len(&self) -> usize {
        self.header.rows
    }

    pub(crate) fn block_count(&self) -> usize {
        self.len().div_ceil(BLOCK_ROWS)
    }

    #[inline]
    fn section<T: bytemuck::Pod>(&self, range: &Range<usize>) -> &[T] {
        cast_slice(&self.bytes[range.clone()])
    }

    /// The records' codes: for each stage, every block.
    pub(crate) fn codes(&self) -> &[StageCodes] {
        self.section(&self.layout.codes)
    }

    /// Each block's most typical codes, laid out as if the blocks were records.
    pub(crate) fn centres(&self) -> &[StageCodes] {
        self.section(&self.layout.centres)
    }

    /// One tile's summary of each lane.
    #[inline]
    pub(crate) fn summaries(&self, tile: usize) -> &[LaneSummary] {
        let lanes = self.codebook().stage_count() * STAGE_LANES;
        &self.section(&self.layout.summaries)[tile * lanes..][..lanes]
    }

    /// Each tile's ranges of sums, if the codebook has strands.
    #[inline]
    pub(crate) fn ranges(&self) -> &[TileRanges] {
        self.section(&self.layout.ranges)
    }

    /// Each block's residual codes, if the codebook has residuals.
    pub(crate) fn residuals(&self) -> &[[u8; BLOCK_ROWS]] {
        self.section(&self.layout.residuals)
    }

    /// Bitmap 0 is empty; each bin of each tallied column follows.
    #[inline]
    pub(crate) fn bitmap(&self, index: usize) -> Bitmap<'_> {
        let tiles = self.block_count().div_ceil(TILE_BLOCKS);
        let records = &self.section(&self.layout.bitmaps)[index * tiles..][..tiles];
        let words = tiles.next_multiple_of(VECTOR_WORDS);
        Bitmap { records, blocks: &self.section(&self.layout.block_bitmaps)[index * words..][..words] }
    }

    /// Every record's byte per scalar criterion, then the overrun, if the codebook has fine codes.
    pub(crate) fn all_fine(&self) -> &[u8] {
        self.section(&self.layout.fine)
    }

    /// Every record's cell per scalar criterion, then the overrun.
    pub(crate) fn all_cells(&self) -> &[f64] {
        self.section(&self.layout.cells)
    }

    /// [`Self::all_cells`] after `convert(slot, cell)`, which is applied once and must never change.
    pub(crate) fn converted_cells(&self, convert: impl Fn(usize, f64) -> f64) -> &[f64] {
        self.converted.get_or_init(|| {
            let slots = (0..self.codebook().columns.len()).cycle();
            slots.zip(self.all_cells()).map(|(slot, &cell)| convert(slot, cell)).collect()
        })
    }

    #[inline]
    pub(crate) fn cells(&self, position: usize) -> &[f64] {
        let width = self.codebook().columns.len();
        &self.all_cells()[position * width..][..width]
    }

    fn ragged(&self, ragged: &Ragged, position: usize) -> &[u8] {
        let offsets: &[u64] = self.section(&ragged.offsets);
        self.section(&ragged.bytes)
            .get(offsets[position] as usize..offsets[position + 1] as usize)
            .unwrap_or_default()
    }

    /// One complex criterion's cell.
    pub(crate) fn words(&self, slot: usize, position: usize) -> &[u64] {
        bytemuck::try_cast_slice(self.ragged(&self.layout.complexes[slot], position)).unwrap_or_default()
    }

    pub(crate) fn complexes(&self, position: usize) -> Vec<Vec<u64>> {
        (0..self.layout.complexes.len()).map(|slot| self.words(slot, position).to_vec()).collect()
    }

    /// The value of a column that is no scalar criterion.
    pub(crate) fn kept(&self, slot: usize, position: usize) -> Result<Value> {
        rmp_serde::from_slice(self.ragged(&self.layout.kept[slot], position)).map_err(|error| {
            Error::Damaged {
                path: self.source().map(|source| source.path.clone()).unwrap_or_default(),
                detail: error.to_string(),
            }
        })
    }

    pub(crate) fn id_range(&self) -> RangeInclusive<RecordId> {
        self.header.first_id..=self.header.last_id
    }

    #[inline]
    pub(crate) fn ids(&self) -> Ids<'_> {
        Ids { ranks: self.section(&self.layout.ranks), runs: self.section(&self.layout.id_runs) }
    }

    pub(crate) fn id(&self, position: usize) -> RecordId {
        self.ids().at(position)
    }

    /// The records' positions, in the order of their ids.
    pub(crate) fn positions(&self) -> &[u32] {
        self.positions.get_or_init(|| {
            let mut positions = vec![0; self.len()];
            for (position, &rank) in (0..).zip(self.section::<u32>(&self.layout.ranks)) {
                positions[rank as usize % self.len()] = position;
            }
            positions
        })
    }

    pub(crate) fn position_of(&self, id: RecordId) -> Option<usize> {
        let runs: &[IdRun] = self.section(&self.layout.id_runs);
        let [first_rank, first_id] = *runs[..runs.partition_point(|run| run[1] <= id.0)].last()?;
        let position =
            *self.positions().get(first_rank.checked_add(id.0.checked_sub(first_id)?)? as usize)? as usize;
        (self.id(position) == id).then_some(position)
    }
}
