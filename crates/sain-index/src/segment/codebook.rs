//! Which columns share each four-bit lane, and what each of a lane's codes stands for.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::bins::{Binned, Bins, CODES, sampled};
use super::bundles::{BUNDLES, Strand};
use super::residual::Residuals;
use super::{STAGE_LANES, TALLIED_COLUMNS};

/// A column may join one of this many of the newest lanes.
const OPEN_LANES: usize = 16;
/// The share of the mean distance from which nominal columns are tallied.
const LEAST_TALLIED_SHARE: f64 = 0.6;
const SHARE_SAMPLE: usize = 1024;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Codebook {
    /// Each scalar criterion's bins.
    pub(crate) columns: Vec<Bins>,
    /// The most telling lanes come first.
    pub(crate) lanes: Vec<Lane>,
    pub(crate) residuals: Option<Residuals>,
    /// The nominal columns that have a bitmap per bin, where they make up most of the distance.
    pub(crate) tallied: Vec<usize>,
    /// The criteria whose sums order the records. Empty where single criteria do.
    pub(crate) strands: Vec<Strand>,
    /// Whether a criterion's scale is no straight line, which makes an exact distance several times dearer.
    #[serde(default)]
    pub(super) is_curved: bool,
    #[serde(skip)]
    members: OnceLock<Vec<Member>>,
}

/// Columns with so few bins that one code holds a bin of each, as the digits of a number.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Lane {
    slots: Vec<usize>,
    /// How often each code occurs.
    pub(crate) shares: [f32; CODES],
}

/// A column within its lane, in the form that a query's tables are built from.
#[derive(Clone, Debug)]
pub(crate) struct Member {
    pub(crate) slot: usize,
    pub(crate) lane: usize,
    /// For each of the lane's codes, the column's bin and that bin's span.
    pub(crate) bins: [u8; CODES],
    pub(crate) edges: [[f32; CODES]; 2],
    /// The same, with a span shrunk to its middle where the [`Residuals`] cover the rest.
    pub(crate) middles: [[f32; CODES]; 2],
}

impl Codebook {
    /// Packs the columns into lanes, the most telling first, and gives each lane's code for each row.
    pub(super) fn pack(binned: &[Binned], by_spread: &[(usize, f64)], rows: usize) -> (Self, Vec<Vec<u8>>) {
        let mut packed: Vec<(Vec<usize>, usize, Vec<u8>)> = Vec::new();
        for &(slot, _) in by_spread {
            let (radix, coarse) = (binned[slot].bins.spans.len(), &binned[slot].coarse);
            let first_open = packed.len().saturating_sub(OPEN_LANES);
            match packed[first_open..].iter_mut().find(|(_, used, _)| used * radix <= CODES) {
                Some((slots, used, codes)) => {
                    codes.iter_mut().zip(coarse).for_each(|(code, &bin)| *code += bin * *used as u8);
                    slots.push(slot);
                    *used *= radix;
                }
                None => packed.push((vec![slot], radix, coarse.clone())),
            }
        }
        let lane = |(slots, _, codes): (Vec<usize>, usize, Vec<u8>)| {
            let (mut shares, each) = ([0.0; CODES], 1.0 / rows.min(SHARE_SAMPLE) as f32);
            sampled(rows, SHARE_SAMPLE).for_each(|row| shares[usize::from(codes[row])] += each);
            (Lane { slots, shares }, codes)
        };
        let tallied = tallied(binned, by_spread);
        let (lanes, codes) = packed.into_iter().map(lane).unzip();
        (
            Self {
                columns: binned.iter().map(|column| column.bins.clone()).collect(),
                lanes,
                residuals: None,
                tallied,
                strands: Vec::new(),
                is_curved: false,
                members: OnceLock::new(),
            },
            codes,
        )
    }

    pub(crate) fn stage_count(&self) -> usize {
        self.lanes.len().div_ceil(STAGE_LANES)
    }

    pub(super) fn bitmap_count(&self) -> usize {
        let bins =
            self.tallied.iter().filter_map(|&slot| self.columns.get(slot)).map(|bins| bins.spans.len());
        usize::from(!self.tallied.is_empty()) + bins.sum::<usize>()
    }

    /// Where categories decide, the coarse codes are nearly exact, and the bitmaps take the fine codes' room,
    /// unless exact distances are dear.
    pub(crate) fn has_fine_codes(&self) -> bool {
        self.tallied.is_empty() || self.is_curved
    }

    pub(super) fn is_consistent(&self) -> bool {
        let code_count = |lane: &Lane| {
            lane.slots.iter().try_fold(1, |used: usize, &slot| {
                Some(used * self.columns.get(slot)?.spans.len()).filter(|&n| n <= CODES)
            })
        };
        self.lanes.iter().all(|lane| code_count(lane).is_some_and(|count| count > 0))
            && self.strands.iter().all(|strand| strand.slot < self.columns.len() && strand.bundle < BUNDLES)
            && (self.strands.is_empty() || self.has_fine_codes())
            && self.tallied.len() <= TALLIED_COLUMNS
            && self.tallied.iter().all(|&slot| slot < self.columns.len())
    }

    pub(crate) fn members(&self) -> &[Member] {
        self.members.get_or_init(|| {
            let mut members = Vec::new();
            for (lane, Lane { slots, .. }) in self.lanes.iter().enumerate() {
                let mut place = 1;
                for &slot in slots {
                    let spans = &self.columns[slot].spans;
                    let bins: [u8; CODES] = std::array::from_fn(|code| (code / place % spans.len()) as u8);
                    let middles = self.columns[slot].middles();
                    let edge = |end: usize| bins.map(|bin| spans[usize::from(bin)][end] as f32);
                    let middle = |end: usize| {
                        bins.map(usize::from).map(
                            |bin| if middles[bin].is_nan() { spans[bin][end] } else { middles[bin] } as f32,
                        )
                    };
                    members.push(Member {
                        slot,
                        lane,
                        bins,
                        edges: [0, 1].map(edge),
                        middles: [0, 1].map(middle),
                    });
                    place *= spans.len();
                }
            }
            members
        })
    }
}

fn tallied(binned: &[Binned], by_spread: &[(usize, f64)]) -> Vec<usize> {
    let nominal = by_spread
        .iter()
        .filter(|&&(slot, spread)| !binned[slot].bins.of_category.is_empty() && spread > 0.0)
        .take(TALLIED_COLUMNS);
    let share = nominal.clone().map(|column| column.1).sum::<f64>()
        / by_spread.iter().map(|column| column.1).sum::<f64>();
    let are_enough = share >= LEAST_TALLIED_SHARE && nominal.clone().count() >= TALLIED_COLUMNS / 2;
    nominal.map(|&(slot, _)| slot).filter(|_| are_enough).collect()
}
