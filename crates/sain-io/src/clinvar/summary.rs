//! ClinVar's `variant_summary.txt`: a row for each variant and assembly. It quotes nothing.

use sain_core::{Result, Role, Table};

use super::{Holds, sorted_members};
use crate::Reader;
use crate::build::Builder;
use crate::text::Lines;

pub(crate) fn is_summary(text: &str) -> bool {
    text.starts_with("#AlleleID\tType\tName\t")
}

fn holds(name: &str) -> Holds {
    let is_identifier = name.contains("ID")
        || name.to_lowercase().contains("accession")
        || ["Name", "RS#", "nsv/", "SCVs"].iter().any(|start| name.starts_with(start));
    match name {
        "Start" | "Stop" | "PositionVCF" | "NumberSubmitters" => Holds::Position,
        _ if name.ends_with("LastEvaluated") => Holds::Date,
        _ if is_identifier => Holds::Identifier,
        _ => Holds::Labels,
    }
}

pub(crate) fn read_summary(reader: &Reader, mut lines: Lines) -> Result<Table> {
    let names: Vec<String> = loop {
        match lines.next()? {
            Some((_, header)) if header.trim().is_empty() => {}
            header => break header.unwrap_or_default().1.trim().split('\t').map(str::to_owned).collect(),
        }
    };
    let declared = |name: &String| {
        let mut declaration = holds(name).declaration();
        declaration.missing = vec!["-".into(), "-1".into()];
        // A variant's rows for two assemblies are near-copies.
        declaration.role = (name == "VariationID").then_some(Role::Group);
        (name.clone(), declaration)
    };
    let reader = reader.assuming(names.iter().map(declared));
    let conditions = names.iter().position(|name| name == "PhenotypeList");
    let mut builder = Builder::new(&reader, names.clone(), Vec::new())?;
    while let Some((line, text)) = lines.next()? {
        let mut cells: Vec<&str> = text.splitn(names.len() + 1, '\t').collect();
        let sorted = conditions.and_then(|at| Some((at, sorted_members(cells.get(at)?))));
        if let Some((at, sorted)) = &sorted {
            cells[*at] = sorted;
        }
        builder.push_cells(line, &cells)?;
    }
    builder.note(lines.encoding_note());
    builder.finish()
}
