//! What the targets for stored files share.

use rmpv::Value;
use sain_core::{Column, Table};
use sain_index::Format;

/// A small table of numbers, gaps and categories, with a class in `disease`.
pub fn patients() -> Table {
    let rows = || 0..90;
    Table::new([
        Column::numeric(
            "age",
            rows().map(|row| if row % 9 == 0 { f64::NAN } else { f64::from(row * 7 % 61) }),
        ),
        Column::nominal("ward", rows().map(|row| ["a", "b", "c"][row as usize % 3])),
        Column::nominal("disease", rows().map(|row| if row * 7 % 61 > 30 { "yes" } else { "no" })),
    ])
    .unwrap()
}

/// Flips bits and cuts the end off. `None` if that changed nothing.
pub fn damaged(sound: &[u8], flips: &[(u16, u8)], cut: u8) -> Option<Vec<u8>> {
    let mut bytes = sound.to_vec();
    // CRC-32 is sure to find up to three flipped bits in files of this size.
    flips.iter().take(3).for_each(|&(at, bit)| bytes[usize::from(at) % sound.len()] ^= 1 << (bit % 8));
    bytes.truncate(sound.len().saturating_sub(cut.into()));
    (bytes != sound).then_some(bytes)
}

/// Overwrites bytes of a sealed record's payload, and seals it again with valid checksums.
pub fn resealed(sound: &[u8], edits: &[(u16, u8)]) -> Option<Vec<u8>> {
    let format = Format { magic: *sound.first_chunk()?, version: 1, name: "file" };
    let mut payload = sound[28..].to_vec();
    edits.iter().for_each(|&(at, byte)| payload[usize::from(at) % (sound.len() - 28)] = byte);
    let contents: Value = rmpv::decode::read_value(&mut &payload[..]).ok()?;
    format.seal(&contents).ok()
}
