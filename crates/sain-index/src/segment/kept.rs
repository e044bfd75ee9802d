//! The columns that are no scalar criteria, as they were given: keys, groups, outcomes, signals and the like.
//! Their rows are in the order of the ids.

use sain_core::{Cells, Column, Error, Field, Labels, Result, Role, Value, label_key};
use serde::{Deserialize, Serialize};
use siphasher::sip::SipHasher24;

use super::array::{Array, Ragged};
use super::packed::Packed;

/// The digest of no identifier.
pub(crate) const NOBODY: u64 = 0;

/// Stands for a key or group. It is part of the format, and the same in every repository.
pub(crate) fn digest(label: &str) -> u64 {
    SipHasher24::new().hash(label_key(label).as_bytes()).max(1)
}

/// A group's label in a table that comes from a repository.
pub(crate) fn pseudonym(digest: u64) -> String {
    format!("#{digest:016x}")
}

/// A pseudonym stands for the digest that it spells, so that records can move between repositories.
pub(crate) fn group_digest(label: &str) -> u64 {
    let spelled = label.strip_prefix('#').filter(|digits| digits.len() == 16);
    spelled.and_then(|digits| u64::from_str_radix(digits, 16).ok()).unwrap_or_else(|| digest(label))
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Kept {
    Identifiers(Identifiers),
    Numbers(Packed),
    Labels {
        levels: Ragged,
        codes: Packed,
    },
    /// Vectors of one length that `f32` holds exactly. A missing one is NaN.
    Singles {
        length: usize,
        numbers: Array<f32>,
    },
    /// Other vectors of one length.
    Doubles {
        length: usize,
        numbers: Array<f64>,
    },
    /// MessagePack, or nothing for a missing cell.
    Values(Ragged),
}

/// Keys or groups.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Identifiers {
    pub(crate) digests: Array<u64>,
    /// The rows that have one, by rising digest.
    order: Array<u32>,
    /// Keys are kept as they are spelled. Groups are not.
    keys: Option<Ragged>,
    longest: usize,
}

impl Identifiers {
    fn new(labels: &Labels, are_keys: bool) -> Self {
        let digest_of = if are_keys { digest } else { group_digest };
        let by_level = Vec::from_iter(labels.levels().iter().map(|level| digest_of(level)));
        let digests = Vec::from_iter(
            (0..labels.len()).map(|row| labels.code(row).map_or(NOBODY, |code| by_level[code])),
        );
        let mut order =
            Vec::from_iter(digests.iter().copied().zip(0u32..).filter(|&(digest, _)| digest != NOBODY));
        order.sort_unstable();
        Self {
            digests: Array::of(&digests),
            order: Array::of(&Vec::from_iter(order.into_iter().map(|(_, row)| row))),
            keys: are_keys
                .then(|| Ragged::new(labels.len(), |row| labels.get(row).unwrap_or_default().as_bytes())),
            longest: labels.levels().iter().filter(|_| are_keys).map(String::len).max().unwrap_or(0),
        }
    }

    /// No key has more bytes.
    pub(crate) fn longest(&self) -> usize {
        self.longest
    }

    /// The rows that have this key or group.
    pub(crate) fn rows_of(&self, label: &str) -> impl Iterator<Item = usize> {
        let (wanted, digests) =
            (if self.keys.is_some() { digest(label) } else { group_digest(label) }, &*self.digests);
        let first = self.order.partition_point(|&row| digests[row as usize] < wanted);
        let rows = self.order[first..]
            .iter()
            .map(|&row| row as usize)
            .take_while(move |&row| digests[row] == wanted);
        rows.filter(|&row| {
            self.keys.as_ref().is_none_or(|keys| label_key(keys.text(row)) == label_key(label))
        })
    }

    fn get(&self, row: usize) -> Value {
        match (self.digests[row], &self.keys) {
            (NOBODY, _) => Value::Missing,
            (_, Some(keys)) => keys.text(row).into(),
            (digest, None) => pseudonym(digest).into(),
        }
    }
}

/// The cells side by side, if they are vectors of one length.
fn flattened<T: bytemuck::Pod>(
    values: &[Value],
    convert: impl Fn(f64) -> Option<T>,
) -> Option<(usize, Array<T>)> {
    let Value::Vector(first) = values.iter().find(|value| !value.is_missing())? else { return None };
    let (length, gap) = (Some(first.len()).filter(|&length| length > 0)?, convert(f64::NAN)?);
    let mut numbers = Array::zeroed(length * values.len());
    for (row, value) in numbers.chunks_mut(length).zip(values) {
        match value {
            Value::Missing => row.fill(gap),
            Value::Vector(vector) if vector.len() == length => {
                for (number, &given) in row.iter_mut().zip(&vector[..]) {
                    *number = convert(given)?;
                }
            }
            _ => return None,
        }
    }
    Some((length, numbers))
}

impl Kept {
    /// The column's rows are in the order of their ids.
    pub(crate) fn new(column: &Column) -> Result<Self> {
        let packed = |cells: &[f64]| Packed::new(&[cells], &Vec::from_iter(0..cells.len() as u32));
        let single = |x: f64| (f64::from(x as f32) == x || x.is_nan()).then_some(x as f32);
        Ok(match (column.field().role, column.cells()) {
            (role @ (Role::Key | Role::Group), _) => {
                Self::Identifiers(Identifiers::new(&column.to_labels(), role == Role::Key))
            }
            (_, Cells::Numbers(numbers)) => Self::Numbers(packed(numbers)),
            (_, Cells::Labels(labels)) => {
                let (levels, counts) = (labels.levels(), labels.counts());
                let codes = labels.spread(&Vec::from_iter((0..levels.len()).map(|code| code as f64)));
                let level = |code: usize| if counts[code] > 0 { levels[code].as_bytes() } else { &[] };
                Self::Labels { levels: Ragged::new(levels.len(), level), codes: packed(&codes) }
            }
            (_, Cells::Values(values)) => {
                if let Some((length, numbers)) = flattened(values, single) {
                    return Ok(Self::Singles { length, numbers });
                }
                if let Some((length, numbers)) = flattened(values, Some) {
                    return Ok(Self::Doubles { length, numbers });
                }
                let bytes = |value: &Value| {
                    if value.is_missing() { Ok(Vec::new()) } else { rmp_serde::to_vec_named(value) }
                };
                let cells: Result<Vec<_>, _> = values.iter().map(bytes).collect();
                let cells = cells.map_err(|error| Error::External(error.into()))?;
                Self::Values(Ragged::new(cells.len(), |row| &cells[row]))
            }
        })
    }

    pub(crate) fn has_rows(&self, rows: usize) -> bool {
        match self {
            Self::Identifiers(it) => {
                it.digests.len() == rows && it.order.iter().all(|&row| (row as usize) < rows)
            }
            Self::Numbers(cells) | Self::Labels { codes: cells, .. } => cells.has_shape(rows, 1),
            Self::Singles { length, numbers } => {
                *length > 0 && length.checked_mul(rows) == Some(numbers.len())
            }
            Self::Doubles { length, numbers } => {
                *length > 0 && length.checked_mul(rows) == Some(numbers.len())
            }
            Self::Values(cells) => cells.len() == rows,
        }
    }

    pub(crate) fn identifiers(&self) -> Option<&Identifiers> {
        if let Self::Identifiers(identifiers) = self { Some(identifiers) } else { None }
    }

    pub(crate) fn get(&self, row: usize) -> Value {
        match self {
            Self::Identifiers(identifiers) => identifiers.get(row),
            Self::Numbers(cells) => cells.column(0)(row).into(),
            Self::Labels { levels, codes } => Some(codes.column(0)(row))
                .filter(|code| !code.is_nan())
                .map(|code| levels.text(code as usize))
                .into(),
            Self::Singles { length, numbers } => vector(&numbers[row * length..][..*length]),
            Self::Doubles { length, numbers } => vector(&numbers[row * length..][..*length]),
            Self::Values(cells) => rmp_serde::from_slice(cells.get(row)).unwrap_or_default(),
        }
    }

    /// One column from several segments' parts. Each place is a part and a row of it.
    pub(crate) fn gathered(
        field: &Field,
        parts: &[Option<&Self>],
        places: &[(usize, usize)],
    ) -> Result<Column> {
        let (mut labels, mut codes, mut numbers) = (Vec::new(), Vec::new(), Vec::new());
        // For each part, the place of each of its levels among `labels`.
        let mut known: Vec<Vec<Option<u32>>> = vec![Vec::new(); parts.len()];
        for run in places.chunk_by(|a, b| a.0 == b.0) {
            let (part, rows) = (run[0].0, run.iter().map(|place| place.1));
            match parts[part] {
                Some(Self::Numbers(cells)) => numbers.extend(rows.map(cells.column(0))),
                Some(Self::Labels { levels, codes: stored }) => {
                    known[part].resize(levels.len(), None);
                    for code in rows.map(stored.column(0)) {
                        let place = known[part].get_mut(code as usize).filter(|_| !code.is_nan());
                        let mut learn = || {
                            labels.push(levels.text(code as usize));
                            labels.len() as u32 - 1
                        };
                        codes.push(
                            place.map_or(Labels::MISSING, |place| *place.get_or_insert_with(&mut learn)),
                        );
                    }
                }
                _ => break,
            }
        }
        if field.kind.holds_numbers() && numbers.len() == places.len() {
            return Column::new(field.clone(), Cells::Numbers(numbers));
        }
        if codes.len() == places.len() {
            return Column::new(field.clone(), Cells::Labels(Labels::from_codes(&labels, codes)));
        }
        let value = |&(part, row): &(usize, usize)| parts[part].map_or(Value::Missing, |part| part.get(row));
        Column::from_values(field.clone(), places.iter().map(value))
    }

    /// Overwrites the sorted rows among `count`, and any label that was theirs alone.
    pub(crate) fn erase(&mut self, rows: &[u32], count: usize) {
        let each = rows.iter().map(|&row| row as usize);
        match self {
            Self::Identifiers(Identifiers { digests, order, keys, .. }) => {
                each.for_each(|row| digests[row] = NOBODY);
                *order = Array::of(&Vec::from_iter(
                    order.iter().copied().filter(|row| rows.binary_search(row).is_err()),
                ));
                *keys = keys.as_ref().map(|keys| keys.without(rows));
            }
            Self::Numbers(cells) => each.for_each(|row| cells.erase(row)),
            Self::Labels { levels, codes } => {
                each.for_each(|row| codes.erase(row));
                let mut is_used = vec![false; levels.len()];
                for code in (0..count).map(codes.column(0)).filter(|code| !code.is_nan()) {
                    is_used.get_mut(code as usize).into_iter().for_each(|is_used| *is_used = true);
                }
                *levels = levels.without(&Vec::from_iter(
                    (0..levels.len() as u32).filter(|&code| !is_used[code as usize]),
                ));
            }
            Self::Singles { length, numbers } => {
                each.for_each(|row| numbers[row * *length..][..*length].fill(f32::NAN))
            }
            Self::Doubles { length, numbers } => {
                each.for_each(|row| numbers[row * *length..][..*length].fill(f64::NAN))
            }
            Self::Values(cells) => *cells = cells.without(rows),
        }
    }
}

fn vector<T: Copy + Into<f64>>(numbers: &[T]) -> Value {
    match numbers[0].into().is_nan() {
        true => Value::Missing,
        false => Value::Vector(numbers.iter().map(|&number| number.into()).collect()),
    }
}
