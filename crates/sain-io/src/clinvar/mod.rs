//! ClinVar's search exports and VCV XML. All give the columns of the newest export, so files of different years stack.

mod export;
mod summary;
mod xml;

pub(crate) use export::{is_export, read_export};
use sain_core::{Kind, Result, Table};
pub(crate) use summary::{is_summary, read_summary};
pub use xml::VariationArchives;

use crate::Reader;
use crate::build::Builder;
use crate::schema_file::Declaration;
use crate::source::Stream;

#[derive(Clone, Copy, PartialEq)]
enum Holds {
    Identifier,
    Labels,
    Position,
    Date,
}

const COLUMNS: [(&str, Holds); 26] = [
    ("Name", Holds::Identifier),
    ("Gene(s)", Holds::Labels),
    ("Protein change", Holds::Identifier),
    ("Condition(s)", Holds::Labels),
    ("Accession", Holds::Identifier),
    ("GRCh37Chromosome", Holds::Labels),
    ("GRCh37Location", Holds::Position),
    ("GRCh37End", Holds::Position),
    ("GRCh38Chromosome", Holds::Labels),
    ("GRCh38Location", Holds::Position),
    ("GRCh38End", Holds::Position),
    ("VariationID", Holds::Identifier),
    ("AlleleID(s)", Holds::Identifier),
    ("dbSNP ID", Holds::Identifier),
    ("Canonical SPDI", Holds::Identifier),
    ("Variant type", Holds::Labels),
    ("Molecular consequence", Holds::Labels),
    ("Germline classification", Holds::Labels),
    ("Germline date last evaluated", Holds::Date),
    ("Germline review status", Holds::Labels),
    ("Somatic clinical impact", Holds::Labels),
    ("Somatic clinical impact date last evaluated", Holds::Date),
    ("Somatic clinical impact review status", Holds::Labels),
    ("Oncogenicity classification", Holds::Labels),
    ("Oncogenicity date last evaluated", Holds::Date),
    ("Oncogenicity review status", Holds::Labels),
];

fn position(name: &str) -> Option<usize> {
    COLUMNS.iter().position(|(known, _)| *known == name)
}

/// A cell with its `|`-parted members in one order, as `A|B` and `B|A` are the same conditions.
fn sorted_members(cell: &str) -> String {
    let members: std::collections::BTreeSet<&str> = cell.split('|').map(str::trim).collect();
    Vec::from_iter(members).join("|")
}

/// Sorts the members of those of a row's cells that hold labels.
fn with_sorted_members(names: &[impl AsRef<str>], cells: &[impl AsRef<str>]) -> Vec<String> {
    let sorted = |(name, cell): (&str, &str)| match cell.contains('|').then(|| position(name)).flatten() {
        Some(at) if COLUMNS[at].1 == Holds::Labels => sorted_members(cell),
        _ => cell.to_owned(),
    };
    names.iter().map(AsRef::as_ref).zip(cells.iter().map(AsRef::as_ref)).map(sorted).collect()
}

impl Holds {
    fn declaration(self) -> Declaration {
        let kind = match self {
            Self::Identifier | Self::Labels => Kind::Nominal,
            Self::Position => Kind::Numeric,
            Self::Date => Kind::Date,
        };
        Declaration { is_identifier: self == Self::Identifier, kind: Some(kind), ..Default::default() }
    }
}

/// A reader that knows the kinds of those of `names` that are ClinVar's.
fn knowing(reader: &Reader, names: &[String]) -> Reader {
    reader.assuming(
        names.iter().filter_map(|name| Some((name.clone(), COLUMNS[position(name)?].1.declaration()))),
    )
}

pub(crate) fn read_xml(reader: &Reader, stream: Stream) -> Result<Table> {
    let names: Vec<String> = COLUMNS.iter().map(|(name, _)| name.to_string()).collect();
    let reader = knowing(reader, &names);
    let mut builder = Builder::new(&reader, names, Vec::new())?;
    let mut archives = VariationArchives::unpacked(stream, reader.limits);
    while let Some((line, cells)) = archives.next_cells()? {
        builder.push_cells(line, &cells)?;
    }
    builder.finish()
}
