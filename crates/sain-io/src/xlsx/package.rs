//! What calamine does not tell of a workbook's archive.

use std::io::{self, BufReader, Cursor, Read};

use quick_xml::events::Event;
use sain_core::{Error, Result};

use crate::Limits;
use crate::source::damaged;

#[derive(Default)]
pub(super) struct Package {
    /// Whether the program that wrote it wants every formula worked out on opening.
    pub awaits_calculation: bool,
    /// Each table that ends in a totals row, and that row's line.
    totals: Vec<(String, u64)>,
}

impl Package {
    /// Unpacks every part, as the sizes that an archive declares need not be true.
    pub(super) fn read(bytes: &[u8], limits: &Limits) -> Result<Self> {
        let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
        let (mut package, mut unpacked, mut is_workbook) = (Self::default(), 0, false);
        for index in 0..archive.len() {
            let mut part = archive.by_index(index).map_err(damaged)?;
            let name = String::from_utf8_lossy(part.name_raw()).to_lowercase();
            while let count @ 1.. =
                io::copy(&mut part.by_ref().take(1 << 20), &mut io::sink()).map_err(damaged)?
            {
                unpacked += count as usize;
                limits.check_unpacked(unpacked, bytes.len())?;
            }
            drop(part);
            let mut part =
                |element, names| attributes(archive.by_index(index).map_err(damaged)?, element, names);
            if name.ends_with(".xml") && name.contains("workbook") {
                is_workbook = true;
                package.awaits_calculation |=
                    matches!(&*part("calcPr", &["fullCalcOnLoad"])?[0], "1" | "true");
            } else if name.ends_with(".xml") && name.contains("tables/") {
                let found = part("table", &["displayName", "ref", "totalsRowCount"])?;
                let last_line =
                    found[1].rsplit(char::is_alphabetic).next().and_then(|line| line.parse().ok());
                let line = last_line.filter(|_| !matches!(&*found[2], "" | "0"));
                package.totals.extend(line.map(|line| (found[0].clone(), line)));
            }
        }
        if !is_workbook {
            let remedy = "unpack it and give the table inside, or save the table as xlsx or CSV";
            return Err(Error::data("this is a zip archive (.zip) and no xlsx workbook", remedy));
        }
        Ok(package)
    }

    pub(super) fn totals_lines(&self, tables: &[&String]) -> Vec<u64> {
        self.totals.iter().filter(|(name, _)| tables.contains(&name)).map(|(_, line)| *line).collect()
    }
}

/// The named attributes of the first such element, empty where they are not given.
fn attributes(part: impl Read, element: &str, names: &[&str]) -> Result<Vec<String>> {
    let (mut parser, mut buffer) = (quick_xml::Reader::from_reader(BufReader::new(part)), Vec::new());
    loop {
        buffer.clear();
        match parser.read_event_into(&mut buffer).map_err(damaged)? {
            Event::Start(tag) | Event::Empty(tag) if tag.local_name().as_ref() == element => {
                let value = |name: &&str| {
                    let attribute = tag.try_get_attribute(name).map_err(damaged)?;
                    Ok(attribute.map(|it| it.value.into_owned()).unwrap_or_default())
                };
                return names.iter().map(value).collect();
            }
            Event::Eof => return Ok(vec![String::new(); names.len()]),
            _ => {}
        }
    }
}
