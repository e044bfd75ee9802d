//! Texts, sets and bit strings, arranged so that a query is compared with all the records at once.

use fearless_simd::{Level, dispatch};
use sain_encode::Geometry;
use sain_metric::SparseVector;

use super::postings::Postings;

/// Bit strings lie in blocks of this many, word by word.
const BLOCK: usize = 32;

pub(super) struct Lookup {
    arranged: Arranged,
    /// The positions of the records that lack the criterion.
    pub(super) missing: Vec<u32>,
}

enum Arranged {
    /// The weights are those of vectors of length 1.
    Text(Postings),
    /// With each set's size.
    Sets(Postings, Vec<f32>),
    Bits {
        count: u64,
        width: usize,
        blocks: Vec<[u64; BLOCK]>,
    },
}

fn text_entries(words: &[u64]) -> impl Iterator<Item = (u64, f32)> + use<> {
    let vector = SparseVector::from_words(words);
    let length = vector.squared_length().sqrt();
    let entry = |(key, weight): (u32, f32)| (u64::from(key), (f64::from(weight) / length) as f32);
    Vec::from_iter(vector.entries().filter(|_| length > 0.0).map(entry)).into_iter()
}

fn set_entries(words: &[u64]) -> impl Iterator<Item = (u64, f32)> {
    words.iter().skip(1).map(|&member| (member, 1.0))
}

impl Lookup {
    /// From each position's cell. Bit strings must be equally long.
    pub(super) fn new(geometry: Geometry, cells: &[&[u64]]) -> Option<Self> {
        let arranged = match geometry {
            Geometry::Text => Arranged::Text(Postings::new(cells.iter().map(|words| text_entries(words)))),
            Geometry::Set => Arranged::Sets(
                Postings::new(cells.iter().map(|words| set_entries(words))),
                cells.iter().map(|words| words.len().saturating_sub(1) as f32).collect(),
            ),
            Geometry::Bits => {
                let first = cells.iter().find(|words| words.len() > 1)?;
                let (count, width) = (first[0], first.len() - 1);
                if !cells
                    .iter()
                    .all(|words| words.is_empty() || (words[0], words.len()) == (count, width + 1))
                {
                    return None;
                }
                let mut blocks = vec![[0; BLOCK]; cells.len().div_ceil(BLOCK) * width];
                for (position, words) in cells.iter().enumerate() {
                    let block = &mut blocks[position / BLOCK * width..];
                    block
                        .iter_mut()
                        .zip(words.iter().skip(1))
                        .for_each(|(line, &word)| line[position % BLOCK] = word);
                }
                Arranged::Bits { count, width, blocks }
            }
            Geometry::Point { .. } | Geometry::Other => return None,
        };
        Some(Self {
            arranged,
            missing: (0..).zip(cells).filter(|it| it.1.is_empty()).map(|it| it.0).collect(),
        })
    }

    /// Writes each record's term, to within rounding, over zeros. An empty text or set leaves them.
    pub(super) fn write_floors(&self, level: Level, query: &[u64], floors: &mut [f32]) {
        match &self.arranged {
            Arranged::Text(postings) if SparseVector::from_words(query).squared_length() > 0.0 => {
                postings.add_products(level, text_entries(query), floors);
                let one = 1.0 - (query.len() + 8) as f32 * f32::EPSILON;
                dispatch!(level, _ => for floor in &mut *floors {
                    let apart = one - *floor;
                    *floor = if apart < 1.0 { apart } else { 1.0 };
                });
            }
            Arranged::Sets(postings, sizes) if query.len() > 1 => {
                postings.add_products(level, set_entries(query), floors);
                let size = (query.len() - 1) as f32;
                dispatch!(level, _ => for (common, other) in floors.iter_mut().zip(sizes) {
                    *common = 1.0 - *common / (size + other - *common);
                });
            }
            Arranged::Bits { count, width, blocks } if query.len() == width + 1 && query[0] == *count => {
                dispatch!(level, _ => write_differing(&query[1..], blocks, (*count as f32).recip(), floors));
            }
            _ => {}
        }
    }
}

#[inline(always)]
fn write_differing(query: &[u64], blocks: &[[u64; BLOCK]], unit: f32, floors: &mut [f32]) {
    for (block, floors) in blocks.chunks_exact(query.len()).zip(floors.chunks_mut(BLOCK)) {
        let mut counts = [0u64; BLOCK];
        for (line, word) in block.iter().zip(query) {
            for (count, other) in counts.iter_mut().zip(line) {
                *count += u64::from((word ^ other).count_ones());
            }
        }
        for (floor, count) in floors.iter_mut().zip(counts) {
            *floor = count as i32 as f32 * unit;
        }
    }
}
