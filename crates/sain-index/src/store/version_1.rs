//! Reads the records of a segment of format version 1. What it kept for the search is passed over and built anew.

use std::io::Read;

use bytemuck::pod_read_unaligned;
use sain_core::{Column, Error, RecordId, Result, Table, Value};
use sain_encode::Criterion;
use serde::Deserialize;

use super::{Format, Source};
use crate::repository::Catalogue;
use crate::segment::{MOST_ROWS, Segment};

const HEADER: Format = Format { magic: *b"SAINSEGM", version: 1, name: "segment's header" };
const ALIGNMENT: usize = 64;
const PADDING_CELLS: usize = 16;

#[derive(Deserialize)]
struct Header {
    rows: usize,
    id_runs: usize,
    complex_bytes: Vec<usize>,
    kept_bytes: Vec<usize>,
}

pub(super) fn segment(source: &Source, catalogue: &Catalogue) -> Result<Segment> {
    let mut bytes = Vec::new();
    source.open()?.read_to_end(&mut bytes).map_err(|error| Error::io(&source.path, error))?;
    let (body, header) = bytes.split_at(bytes.len().min(source.entry.body_size as usize));
    let header: Header = HEADER.unseal(&source.path, header)?;
    if crc32fast::hash(body) != source.entry.checksum {
        return Err(source.damaged("its checksum differs"));
    }
    let table = records(body, &header, catalogue).ok_or_else(|| source.misfit())?;
    drop(bytes);
    Segment::build(&catalogue.metric, &table.conform(&catalogue.schema)?)
}

/// The sections that hold the records. They are the body's last, and each starts at a multiple of 64 bytes.
fn sections<'a>(body: &'a [u8], header: &Header, scalars: usize) -> Option<Vec<&'a [u8]>> {
    let rows = Some(header.rows).filter(|rows| (1..=MOST_ROWS).contains(rows))?;
    let mut sizes = vec![(rows * scalars + PADDING_CELLS) * 8, rows * 4, header.id_runs.checked_mul(16)?];
    sizes.extend(
        header.complex_bytes.iter().chain(&header.kept_bytes).flat_map(|&bytes| [(rows + 1) * 8, bytes]),
    );
    let (mut starts, mut end) = (Vec::new(), 0usize);
    for &size in &sizes {
        starts.push(end.checked_next_multiple_of(ALIGNMENT)?);
        end = starts.last()?.checked_add(size)?;
    }
    let last = body.get(body.len().checked_sub(end)?..)?;
    Some(starts.into_iter().zip(sizes).map(|(start, size)| &last[start..start + size]).collect())
}

fn records(body: &[u8], header: &Header, catalogue: &Catalogue) -> Option<Table> {
    let (metric, scalars) = (&catalogue.metric, catalogue.metric.scalars().count());
    let sections = sections(body, header, scalars)?;
    let word = |section: &[u8], at: usize| pod_read_unaligned::<u64>(&section[at * 8..][..8]);
    let mut positions = vec![0; header.rows];
    for (position, rank) in sections[1].as_chunks().0.iter().enumerate() {
        *positions.get_mut(u32::from_le_bytes(*rank) as usize)? = position;
    }
    let runs =
        Vec::from_iter((0..header.id_runs).map(|run| [0, 1].map(|at| word(sections[2], 2 * run + at))));
    let id = |rank: u64| {
        let [first_rank, first_id] = runs[..runs.partition_point(|run| run[0] <= rank)].last()?;
        first_id.checked_add(rank.checked_sub(*first_rank)?).map(RecordId)
    };
    let ids = (0..header.rows as u64).map(id).collect::<Option<Vec<_>>>().filter(|ids| ids.is_sorted())?;

    let mut kept = sections[3 + 2 * header.complex_bytes.len()..].as_chunks().0.iter();
    let (mut criteria, mut columns) = (metric.criteria(), Vec::new());
    for field in catalogue.schema.fields() {
        let column = if let Some((Criterion::Scalar(scalar), slot)) = criteria.next() {
            scalar.column(
                field,
                positions.iter().map(|at| f64::from_bits(word(sections[0], at * scalars + slot))).collect(),
            )
        } else {
            let [offsets, bytes] = kept.next()?;
            let value = |&at: &usize| {
                rmp_serde::from_slice(bytes.get(word(offsets, at) as usize..word(offsets, at + 1) as usize)?)
                    .ok()
            };
            Column::from_values(field.clone(), positions.iter().map(value).collect::<Option<Vec<Value>>>()?)
        };
        columns.push(column.ok()?);
    }
    Table::of_ids(ids).with_columns(columns).ok()
}
