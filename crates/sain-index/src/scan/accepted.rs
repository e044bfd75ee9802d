//! The records that a search may find: those that are present, meet its conditions and pass its filter.
//!
//! A condition on a criterion is first tried on each of the 16 bins. Under `age>=60`, a bin of ages 40 to 47
//! fails as a whole and one of 66 to 71 passes, so one shuffle settles most of a block. Only the records in
//! the bin that holds 60 need their cells read, and only if the scan comes to them.

use std::borrow::Cow;
use std::sync::OnceLock;

use fearless_simd::{Level, dispatch, prelude::*};
use sain_core::{Column, Condition, Error, Field, Result, Role, Table, Test};
use sain_encode::{Criterion, ScalarCriterion};

use super::tree::Occupancy;
use super::vector::{broadcast, look_up};
use crate::segment::{BLOCK_ROWS, Bins, CODES, Kept, Mask, STAGE_LANES, Segment, sampled, set_bits};
use crate::{Repository, Search};

/// About how many accepted records one query tests on its way.
const TESTS_PER_QUERY: usize = 2000;
const SAMPLE: usize = 512;
/// What a bin says of its records.
const FAILS: u8 = 0;
const VARIES: u8 = 1;
const PASSES: u8 = 2;

/// A condition on cells that are numbers, or codes of categories.
#[derive(Clone)]
enum CellTest {
    Numbers(Test, Vec<f64>),
    Codes(Vec<bool>),
}

impl CellTest {
    fn of_numbers(condition: &Condition, field: &Field) -> Result<Self> {
        Ok(Self::Numbers(
            condition.sign(),
            condition.values(field)?.numbers().unwrap_or_default().into_owned(),
        ))
    }

    fn of_labels<'a>(
        condition: &Condition,
        field: &Field,
        labels: impl Iterator<Item = Option<&'a str>>,
    ) -> Result<Self> {
        Ok(Self::Codes(condition.test(&Table::new([Column::from_values(field.clone(), labels)?])?)?))
    }

    #[inline]
    fn passes(&self, cell: f64) -> bool {
        match self {
            Self::Numbers(test, values) => test.accepts(cell, values),
            Self::Codes(passes) => !cell.is_nan() && passes.get(cell as usize) == Some(&true),
        }
    }

    fn verdicts(&self, bins: &Bins) -> [u8; CODES] {
        // For each bin, whether some of its cells may fail, and whether some may pass.
        let mut may = [[false; 2]; CODES];
        for code in (0..bins.of_category.len()).map(|code| code as f64) {
            if let Some(bin) = bins.of_category(code) {
                may[usize::from(bin) % CODES][usize::from(self.passes(code))] = true;
            }
        }
        for (may, &[low, high]) in may.iter_mut().zip(&bins.extremes) {
            may[usize::from(self.passes(low))] = true;
            may[usize::from(self.passes(high))] = true;
            if let Self::Numbers(Test::OneOf | Test::NoneOf, values) = self
                && low < high
                && values.iter().any(|value| (low..=high).contains(value))
            {
                *may = [true; 2];
            }
        }
        may.map(|[fails, passes]| if passes { if fails { VARIES } else { PASSES } } else { FAILS })
    }
}

/// A condition, with the column that it tests.
enum Subject<'a> {
    Criterion(usize, CellTest),
    Annotation(usize, &'a Field, &'a Condition),
}

impl<'a> Subject<'a> {
    fn of(repository: &'a Repository, condition: &'a Condition) -> Result<Self> {
        let (fields, metric) = (repository.schema().fields(), repository.metric());
        let field = repository.field(condition.column())?;
        let at = fields.iter().position(|known| known.name == field.name).unwrap_or_default();
        if field.role == Role::Group {
            let error = Error::data("a repository never shows its groups", "make the column the key");
            return Err(error.in_column(&field.name));
        }
        // This refuses a kind or value that cannot be tested, even where there are no records.
        CellTest::of_labels(condition, field, std::iter::empty())?;
        let on_cells = |scalar: &ScalarCriterion| match scalar.code_count() {
            Some(_) => {
                CellTest::of_labels(condition, field, scalar.categories().iter().map(Option::as_deref))
            }
            None => CellTest::of_numbers(condition, field),
        };
        match metric.criteria().nth(at) {
            Some((Criterion::Scalar(scalar), slot)) => Ok(Self::Criterion(slot, on_cells(scalar)?)),
            _ => Ok(Self::Annotation(at, field, condition)),
        }
    }
}

/// Tests the record at a position.
type Check<'a> = Box<dyn Fn(usize) -> bool + Send + Sync + 'a>;

/// One segment's accepted records.
pub(super) struct Accepted<'a> {
    /// They are among these.
    pub(super) mask: Cow<'a, Mask>,
    /// What a record of the mask must still pass, unless it is sure to.
    checks: Vec<Check<'a>>,
    sure: Vec<u64>,
    /// About what share of the mask passes.
    pub(super) share: f64,
    occupancy: OnceLock<Occupancy>,
}

impl<'a> Accepted<'a> {
    /// For each segment. With enough `queries`, every record is tested now.
    pub(super) fn all(repository: &'a Repository, search: &'a Search, queries: usize) -> Result<Vec<Self>> {
        let subjects = search.conditions.iter().map(|condition| Subject::of(repository, condition));
        let subjects: Vec<Subject> = subjects.collect::<Result<_>>()?;
        let of_segment = |segment: &'a Segment| {
            let present = segment.roster.present();
            let mut accepted = Self::settled(Cow::Borrowed(present));
            if subjects.is_empty() && search.filter.is_none() {
                return Ok(accepted);
            }
            let mut maybe = present.records.clone();
            accepted.sure.clone_from(&maybe);
            for subject in &subjects {
                accepted.require(repository, segment, subject, search.engine.level, &mut maybe)?;
            }
            if let Some(filter) = &search.filter {
                accepted.sure.fill(0);
                accepted.checks.push(Box::new(|position| filter.0(segment.roster.id_at(position))));
            }
            accepted.mask = Cow::Owned(Mask::new(maybe));
            Ok(accepted.settled_if_it_pays(segment.rows(), queries))
        };
        repository.segments.iter().map(of_segment).collect()
    }

    fn require(
        &mut self,
        repository: &Repository,
        segment: &'a Segment,
        subject: &Subject,
        level: Option<Level>,
        maybe: &mut [u64],
    ) -> Result<()> {
        let (at, field, condition) = match subject {
            Subject::Annotation(at, field, condition) => (*at, field, condition),
            Subject::Criterion(slot, test) => {
                match level {
                    Some(level) => {
                        dispatch!(level, simd => narrow(simd, segment, *slot, test, maybe, &mut self.sure))
                    }
                    None => self.sure.fill(0),
                }
                let (test, cell) = (test.clone(), segment.body().cells.column(*slot));
                self.checks.push(Box::new(move |position| test.passes(cell(position))));
                return Ok(());
            }
        };
        let roster = &*segment.roster;
        let (test, cells) = match repository.kept(segment, at)? {
            Kept::Numbers(cells) => (CellTest::of_numbers(condition, field)?, cells),
            Kept::Labels { levels, codes } => {
                let labels =
                    (0..levels.len()).map(|code| Some(levels.text(code)).filter(|label| !label.is_empty()));
                (CellTest::of_labels(condition, field, labels)?, codes)
            }
            Kept::Identifiers(keys) if !condition.sign().needs_order() => {
                let mut listed = vec![0; maybe.len()];
                for key in condition.values(field)?.to_labels().levels() {
                    for position in keys.rows_of(key).map(|rank| roster.position(rank)) {
                        listed[position / BLOCK_ROWS] |= 1 << (position % BLOCK_ROWS);
                    }
                }
                let flip = if condition.sign() == Test::OneOf { 0 } else { u64::MAX };
                maybe.iter_mut().zip(listed).for_each(|(maybe, listed)| *maybe &= listed ^ flip);
                self.sure.fill(0);
                self.checks
                    .push(Box::new(|position| keys.digests[roster.rank(position)] != crate::segment::NOBODY));
                return Ok(());
            }
            other => {
                let values = (0..segment.rows()).map(|rank| other.get(rank));
                let meets = condition.test(&Table::new([Column::from_values((*field).clone(), values)?])?)?;
                self.sure.fill(0);
                self.checks.push(Box::new(move |position| meets[roster.rank(position)]));
                return Ok(());
            }
        };
        let cell = cells.column(0);
        self.sure.fill(0);
        self.checks.push(Box::new(move |position| test.passes(cell(roster.rank(position)))));
        Ok(())
    }

    /// Tests every record that is in doubt, unless the queries would test fewer on their way.
    fn settled_if_it_pays(mut self, rows: usize, queries: usize) -> Self {
        let in_doubt = |(maybe, sure): (&u64, &u64)| (maybe & !sure).count_ones() as usize;
        let doubts: usize = self.mask.records.iter().zip(&self.sure).map(in_doubt).sum();
        let budget = TESTS_PER_QUERY.saturating_mul(queries);
        if doubts > budget {
            let sample = sampled(rows, SAMPLE).filter(|&position| self.mask.has(position));
            self.share = sample.clone().filter(|&position| self.passes(position)).count() as f64
                / (sample.count() + 1) as f64;
            if self.share > 0.02 && doubts as f64 * self.share > budget as f64 {
                return self;
            }
        }
        let mut records = self.mask.records.clone();
        for (block, (records, sure)) in records.iter_mut().zip(&self.sure).enumerate() {
            for row in set_bits(*records & !sure) {
                *records &=
                    !(u64::from(!self.checks.iter().all(|check| check(block * BLOCK_ROWS + row))) << row);
            }
        }
        Self::settled(Cow::Owned(Mask::new(records)))
    }

    fn settled(mask: Cow<'a, Mask>) -> Self {
        Self { mask, checks: Vec::new(), sure: Vec::new(), share: 1.0, occupancy: OnceLock::new() }
    }

    /// The mask as a tree takes it, unless it holds every record.
    pub(super) fn occupancy(&self) -> Option<&Occupancy> {
        matches!(self.mask, Cow::Owned(_)).then(|| self.occupancy.get_or_init(|| Occupancy::new(&self.mask)))
    }

    /// Whether the mask is all there is to it.
    pub(super) fn is_settled(&self) -> bool {
        self.checks.is_empty()
    }

    /// Whether a record of the mask is accepted.
    #[inline]
    pub(super) fn passes(&self, position: usize) -> bool {
        self.is_settled()
            || self.sure[position / BLOCK_ROWS] >> (position % BLOCK_ROWS) & 1 == 1
            || self.checks.iter().all(|check| check(position))
    }
}

/// Keeps in `maybe` the records whose bins may pass, and in `sure` those whose bins do.
#[inline(always)]
fn narrow<S: Simd>(
    simd: S,
    segment: &Segment,
    slot: usize,
    test: &CellTest,
    maybe: &mut [u64],
    sure: &mut [u64],
) {
    let codebook = segment.codebook();
    let Some(member) = codebook.members().iter().find(|member| member.slot == slot) else {
        return sure.fill(0);
    };
    let verdicts = test.verdicts(&codebook.columns[slot]);
    let table = broadcast(simd, &member.bins.map(|bin| verdicts[usize::from(bin)]));
    let blocks =
        &segment.codes().coarse[member.lane / STAGE_LANES * segment.block_count()..][..segment.block_count()];
    for ((codes, maybe), sure) in blocks.iter().zip(maybe).zip(sure) {
        if *maybe != 0 {
            let (low, high) = look_up(simd, table, table, &codes[member.lane % STAGE_LANES / 2]);
            let verdicts = if member.lane % 2 == 0 { low } else { high };
            *maybe &= verdicts.simd_ge(VARIES).to_bitmask();
            *sure &= verdicts.simd_eq(PASSES).to_bitmask();
        }
    }
}
