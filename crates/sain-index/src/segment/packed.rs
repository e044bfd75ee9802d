//! Rows of numbers, each column in as few bits as give its values back exactly.
//!
//! Most cells are whole numbers or short decimals. Weights of 61.5 to 104.0 kg are 615 to 1,040 tenths, and
//! so need 10 bits. Any other column keeps the bits of each `f64`, less the trailing zeros that all share.

use std::sync::OnceLock;

use fearless_simd::{f64x8, prelude::*, u8x64, u64x8};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::array::Array;

/// Columns are unpacked this many at a time.
pub(crate) const GROUP: usize = 8;
/// The bytes that unpacking a group may read.
const WINDOW: usize = 72;
/// Adding this rounds a number in [0, 2⁵²) to a whole one, which is then the low bits of the sum.
const WHOLE: f64 = (1u64 << 52) as f64;
/// Up to here, a whole number of steps survives the multiplication that finds it.
const MOST_STEPS: f64 = (1u64 << 49) as f64;
const MOST_DIVISOR: f64 = 1e15;
/// A longer field starts at a byte, so that one load of eight bytes holds it.
const MOST_UNALIGNED_BITS: u32 = 56;

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Codec {
    /// The value is `(least + code) / divisor`. A code of all ones is missing.
    Decimal { bits: u32, least: f64, divisor: f64 },
    /// The code is the leading bits of the value.
    Float { bits: u32 },
}

#[inline]
fn steps(cell: f64, divisor: f64) -> f64 {
    (cell * divisor + 1.5 * WHOLE) - 1.5 * WHOLE
}

impl Codec {
    fn fit(cells: &[f64]) -> Self {
        let (mut divisor, mut low, mut high) = (1.0, f64::INFINITY, f64::NEG_INFINITY);
        for &cell in cells.iter().filter(|cell| !cell.is_nan()) {
            while steps(cell, divisor) / divisor != cell {
                if divisor >= MOST_DIVISOR {
                    return Self::float(cells);
                }
                divisor *= 10.0;
            }
            (low, high) = (if cell < low { cell } else { low }, if cell > high { cell } else { high });
        }
        if low > high {
            return Self::Decimal { bits: 1, least: 0.0, divisor };
        }
        if (low.abs().max(high.abs()) * divisor) > MOST_STEPS {
            return Self::float(cells);
        }
        // A round number stands for the least, which may be one patient's value and outlast their record.
        let (low, high) = (steps(low, divisor), steps(high, divisor));
        let unit = ((high - low) as u64 / 4 + 1).next_power_of_two() as f64;
        let least = (low / unit).floor() * unit;
        Self::Decimal { bits: ((high - least) as u64 + 1).ilog2() + 1, least, divisor }
    }

    fn float(cells: &[f64]) -> Self {
        let used = cells
            .iter()
            .filter(|cell| !cell.is_nan())
            .fold(f64::NAN.to_bits(), |used, cell| used | cell.to_bits());
        Self::Float { bits: u64::BITS - used.trailing_zeros() }
    }

    fn bits(self) -> u32 {
        let (Self::Decimal { bits, .. } | Self::Float { bits }) = self;
        bits
    }

    #[inline]
    fn code(self, cell: f64) -> u64 {
        match self {
            _ if cell.is_nan() => u64::MAX >> (u64::BITS - self.bits()),
            Self::Decimal { least, divisor, .. } => (steps(cell, divisor) - least) as i64 as u64,
            Self::Float { bits } => cell.to_bits() >> (u64::BITS - bits),
        }
    }
}

/// How to unpack [`GROUP`] columns. One formula serves both codecs:
/// `(from_bits((word >> shift & mask) << lift | exponent) − bias) / divisor`.
#[derive(Clone, Default)]
#[repr(align(64))]
pub(crate) struct Unpacker {
    shifts: [u64; GROUP],
    masks: [u64; GROUP],
    lifts: [u64; GROUP],
    exponents: [u64; GROUP],
    biases: [f64; GROUP],
    divisors: [f64; GROUP],
    /// Where each byte of each word lies. No field moves the next on by more than eight bytes, so all are within 64.
    word_bytes: [[u8; 8]; GROUP],
    /// The group's first byte in a row, and each word's from there.
    first: usize,
    offsets: [u8; GROUP],
}

impl Unpacker {
    #[inline(always)]
    fn window<'a>(&self, row: &'a [u8]) -> &'a [u8; WINDOW] {
        row[self.first..].first_chunk().expect("the rows end in a window of padding")
    }

    #[inline(always)]
    fn word(&self, window: &[u8; WINDOW], lane: usize) -> u64 {
        let start = usize::from(self.offsets[lane]) % 64;
        bytemuck::pod_read_unaligned(&window[start..start + 8])
    }

    #[inline]
    fn cell(&self, row: &[u8], lane: usize) -> f64 {
        let code = self.word(self.window(row), lane) >> self.shifts[lane] & self.masks[lane];
        let cell = (f64::from_bits(code << self.lifts[lane] | self.exponents[lane]) - self.biases[lane])
            / self.divisors[lane];
        if code == self.masks[lane] { f64::NAN } else { cell }
    }

    /// The group's cells of the row that starts `row`. Lanes past the last column are NaN.
    #[inline(always)]
    pub(crate) fn cells<S: Simd>(&self, simd: S, row: &[u8]) -> f64x8<S> {
        let (window, masks) = (self.window(row), u64x8::load_array_ref(simd, &self.masks));
        #[cfg(target_arch = "x86_64")]
        let has_wide_shuffle = simd.level().as_avx512().is_some();
        #[cfg(not(target_arch = "x86_64"))]
        let has_wide_shuffle = false;
        let words = match has_wide_shuffle {
            true => u8x64::from_slice(simd, &window[..64])
                .swizzle_dyn(u8x64::load_array_ref(simd, bytemuck::cast_ref(&self.word_bytes)))
                .bitcast(),
            false => u64x8::from_fn(
                simd,
                #[inline(always)]
                |lane| self.word(window, lane),
            ),
        };
        let codes = words >> u64x8::load_array_ref(simd, &self.shifts) & masks;
        let bits =
            codes << u64x8::load_array_ref(simd, &self.lifts) | u64x8::load_array_ref(simd, &self.exponents);
        let cells = (bits.bitcast::<f64x8<S>>() - f64x8::load_array_ref(simd, &self.biases))
            / f64x8::load_array_ref(simd, &self.divisors);
        codes.simd_eq(masks).select(f64x8::splat(simd, f64::NAN), cells)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Packed {
    codecs: Vec<Codec>,
    row_bytes: usize,
    /// The rows, and then a window of padding.
    bytes: Array<u8>,
    #[serde(skip)]
    unpackers: OnceLock<Vec<Unpacker>>,
}

/// Each column's first bit in a row, and the bytes of a row.
fn lay_out(codecs: &[Codec]) -> (Vec<usize>, usize) {
    let (mut starts, mut end) = (Vec::with_capacity(codecs.len()), 0usize);
    for codec in codecs {
        let start = if codec.bits() > MOST_UNALIGNED_BITS { end.next_multiple_of(8) } else { end };
        starts.push(start);
        end = start + codec.bits() as usize;
    }
    (starts, end.div_ceil(8))
}

impl Packed {
    /// Row `r` of the columns becomes row `places[r]`. NaN is missing, and −0 may come back as 0.
    pub(crate) fn new(columns: &[&[f64]], places: &[u32]) -> Self {
        let codecs: Vec<Codec> = columns.par_iter().map(|cells| Codec::fit(cells)).collect();
        let (starts, row_bytes) = lay_out(&codecs);
        let mut bytes = Array::zeroed(places.len() * row_bytes + WINDOW);
        let (all, mut words): (&mut [u8], _) = (&mut bytes, vec![0u64; row_bytes / 8 + 2]);
        for (row, &place) in places.iter().enumerate() {
            let (mut pending, mut done) = (0u128, 0);
            for ((codec, cells), &start) in codecs.iter().zip(columns).zip(&starts) {
                if start >= (done + 1) * 64 {
                    (words[done], pending, done) = (pending as u64, pending >> 64, done + 1);
                }
                pending |= u128::from(codec.code(cells[row])) << (start % 64);
            }
            (words[done], words[done + 1]) = (pending as u64, (pending >> 64) as u64);
            all[place as usize * row_bytes..][..row_bytes]
                .copy_from_slice(&bytemuck::cast_slice(&words)[..row_bytes]);
        }
        Self { codecs, row_bytes, bytes, unpackers: OnceLock::new() }
    }

    pub(crate) fn has_shape(&self, rows: usize, columns: usize) -> bool {
        self.codecs.len() == columns
            && self.codecs.iter().all(|codec| (1..=u64::BITS).contains(&codec.bits()))
            && lay_out(&self.codecs).1 == self.row_bytes
            && self.bytes.len() == rows * self.row_bytes + WINDOW
    }

    #[inline]
    pub(crate) fn unpackers(&self) -> &[Unpacker] {
        self.unpackers.get_or_init(|| {
            let mut groups = vec![Unpacker::default(); self.codecs.len().div_ceil(GROUP)];
            let (starts, _) = lay_out(&self.codecs);
            for (column, (&codec, &start)) in self.codecs.iter().zip(&starts).enumerate() {
                let (group, lane) = (&mut groups[column / GROUP], column % GROUP);
                group.first = starts[column - lane] / 8;
                (group.offsets[lane], group.shifts[lane]) =
                    ((start / 8 - group.first) as u8, start as u64 % 8);
                group.word_bytes[lane] = std::array::from_fn(|byte| group.offsets[lane] + byte as u8);
                group.masks[lane] = u64::MAX >> (u64::BITS - codec.bits());
                (group.lifts[lane], group.exponents[lane], group.biases[lane], group.divisors[lane]) =
                    match codec {
                        Codec::Decimal { least, divisor, .. } => (0, WHOLE.to_bits(), WHOLE - least, divisor),
                        Codec::Float { bits } => (u64::from(u64::BITS - bits), 0, 0.0, 1.0),
                    };
            }
            groups
        })
    }

    /// All the rows, and the bytes of one.
    #[inline]
    pub(crate) fn bytes(&self) -> (&[u8], usize) {
        (&self.bytes, self.row_bytes)
    }

    /// Reads one column's cell of any row.
    #[inline]
    pub(crate) fn column(&self, column: usize) -> impl Fn(usize) -> f64 + Copy + Send + Sync {
        let ((bytes, row_bytes), unpacker) = (self.bytes(), &self.unpackers()[column / GROUP]);
        move |row| unpacker.cell(&bytes[row * row_bytes..], column % GROUP)
    }

    pub(crate) fn row(&self, row: usize) -> impl Iterator<Item = f64> {
        let (bytes, unpackers) = (&self.bytes[row * self.row_bytes..], self.unpackers());
        (0..self.codecs.len()).map(move |column| unpackers[column / GROUP].cell(bytes, column % GROUP))
    }

    /// Makes every cell of a row missing.
    pub(crate) fn erase(&mut self, row: usize) {
        let row_bytes = self.row_bytes;
        self.bytes[row * row_bytes..][..row_bytes].fill(u8::MAX);
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::Engine;

    fn column() -> impl Strategy<Value = Vec<f64>> {
        let cells =
            |cell: BoxedStrategy<f64>| prop::collection::vec(prop_oneof![5 => cell, 1 => Just(f64::NAN)], 6);
        let finite = prop::num::f64::NORMAL | prop::num::f64::SUBNORMAL | prop::num::f64::ZERO;
        prop_oneof![
            cells((0..3u8).prop_map(f64::from).boxed()),
            cells(
                (-99_999..99_999, 0..16)
                    .prop_map(|(n, decimals)| f64::from(n) / 10f64.powi(decimals))
                    .boxed()
            ),
            cells((any::<i64>(), 0..40).prop_map(|(n, shift)| (n >> shift) as f64).boxed()),
            cells((-9.0f32..9.0).prop_map(f64::from).boxed()),
            cells((finite | prop::num::f64::POSITIVE | prop::num::f64::NEGATIVE).boxed()),
        ]
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn every_cell_comes_back(columns in prop::collection::vec(column(), 1..20)) {
            let places = [3, 0, 5, 1, 4, 2];
            let packed = Packed::new(&Vec::from_iter(columns.iter().map(Vec::as_slice)), &places);
            let known = |cell: f64| (!cell.is_nan()).then_some(cell);
            prop_assert!(packed.has_shape(6, columns.len()));
            for (row, place) in places.into_iter().map(|place| place as usize).enumerate() {
                let expected = Vec::from_iter(columns.iter().map(|cells| known(cells[row])));
                prop_assert_eq!(&Vec::from_iter(packed.row(place).map(known)), &expected);
                for level in Engine::available().iter().filter_map(|engine| engine.level) {
                    let bytes = &packed.bytes[place * packed.row_bytes..];
                    let groups = packed.unpackers().iter().flat_map(|group| dispatch!(level, simd => group.cells(simd, bytes).to_array()));
                    prop_assert_eq!(&Vec::from_iter(groups.take(columns.len()).map(known)), &expected);
                }
            }
        }
    }

    #[test]
    fn short_decimals_take_few_bits() {
        assert_eq!(Codec::fit(&[61.5, 104.0, f64::NAN]).bits(), 10);
    }
}
