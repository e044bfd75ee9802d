//! ClinVar's VCV XML, schema 2, one `VariationArchive` at a time.

use std::collections::HashSet;
use std::io::{BufReader, Read, Take};

use quick_xml::XmlVersion;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};
use sain_core::{Error, Record, Result, Value};

use super::{COLUMNS, Holds, position, with_sorted_members};
use crate::Limits;
use crate::limits::within;
use crate::source::{self, Stream};

const MOST_DEPTH: usize = 100;
/// The three classifications: their element, and the first of their three columns.
const CLASSIFICATIONS: [(&str, &str); 3] = [
    ("GermlineClassification", "Germline classification"),
    ("SomaticClinicalImpact", "Somatic clinical impact"),
    ("OncogenicityClassification", "Oncogenicity classification"),
];

/// The variants of a ClinVar VCV XML file, gzipped or not, read in constant memory. Each is a
/// [`Record`] with the columns that [`read_table`](crate::read_table) gives, and dates as text.
///
/// ```
/// let xml = r#"<ClinVarVariationRelease>
///     <VariationArchive VariationID="2" Accession="VCV000000002" VariationType="Indel"/>
/// </ClinVarVariationRelease>"#;
/// for variant in sain_io::VariationArchives::new(xml.as_bytes())? {
///     assert_eq!(variant?.get("Variant type"), Some(&"Indel".into()));
/// }
/// # Ok::<(), sain_core::Error>(())
/// ```
pub struct VariationArchives<'a> {
    /// `Take` bounds what one tag or text can make the parser hold.
    parser: quick_xml::Reader<Take<BufReader<Stream<'a>>>>,
    buffer: Vec<u8>,
    line: u64,
    depth: usize,
    has_root: bool,
    has_failed: bool,
    limits: Limits,
}

impl<'a> VariationArchives<'a> {
    /// Starts reading a stream.
    pub fn new(stream: impl Read + 'a) -> Result<Self> {
        let limits = Limits::default();
        Ok(Self::unpacked(source::unpacked(Box::new(stream), &limits)?, limits))
    }

    pub(super) fn unpacked(stream: Stream<'a>, limits: Limits) -> Self {
        let mut parser = quick_xml::Reader::from_reader(BufReader::with_capacity(64 << 10, stream).take(0));
        parser.config_mut().expand_empty_elements = true;
        Self { parser, buffer: Vec::new(), line: 1, depth: 0, has_root: false, has_failed: false, limits }
    }

    /// The next variant's line and cells.
    pub(super) fn next_cells(&mut self) -> Result<Option<(u64, Vec<String>)>> {
        self.next_archive().map_err(|error| error.in_line(self.line))
    }

    fn next_archive(&mut self) -> Result<Option<(u64, Vec<String>)>> {
        let mut archive: Option<Archive> = None;
        loop {
            self.line += memchr::memchr_iter(b'\n', &self.buffer).count() as u64;
            self.buffer.clear();
            self.parser.get_mut().set_limit(self.limits.cell_bytes as u64);
            let event = self.parser.read_event_into(&mut self.buffer);
            if self.parser.get_ref().limit() == 0 {
                return Err(Error::limit(self.limits.cell_bytes as u64, "bytes in a tag or text"));
            }
            match (event.map_err(malformed)?, &mut archive) {
                (Event::Start(tag), open) => {
                    self.depth += 1;
                    within(self.depth, MOST_DEPTH, "nested elements")?;
                    match (tag.name().0, self.depth, open) {
                        (_, _, Some(archive)) => archive.open(&tag)?,
                        ("VariationArchive", ..) => {
                            archive = Some(Archive::new(&tag, self.line, self.limits)?)
                        }
                        ("ClinVarVariationRelease" | "ClinVarResult-Set", 1, _) => {}
                        (name, ..) => {
                            let problem = format!("<{name}> is not part of ClinVar's VCV XML");
                            return Err(Error::data(problem, "give a VCV file, or save the table as CSV"));
                        }
                    }
                    self.has_root = true;
                }
                (Event::End(_), open) => {
                    self.depth = self.depth.saturating_sub(1);
                    match open {
                        Some(archive) if archive.starts.is_empty() => {
                            let cells = with_sorted_members(&COLUMNS.map(|(name, _)| name), &archive.cells);
                            return Ok(Some((archive.line, cells)));
                        }
                        Some(archive) => archive.close()?,
                        None => {}
                    }
                }
                (Event::Text(text), Some(archive)) => archive.text(&text)?,
                (Event::CData(text), Some(archive)) => archive.text(&text)?,
                (Event::GeneralRef(name), Some(archive)) => {
                    archive.text(&unescape(&format!("&{};", &*name)).map_err(malformed)?)?;
                }
                (Event::Eof, _) if self.depth == 0 && self.has_root => return Ok(None),
                (Event::Eof, _) => {
                    return Err(Error::data(
                        "the XML ends before its elements are closed",
                        "download the file again",
                    ));
                }
                _ => {}
            }
        }
    }
}

impl Iterator for VariationArchives<'_> {
    type Item = Result<Record>;

    fn next(&mut self) -> Option<Self::Item> {
        let cells = (!self.has_failed).then(|| self.next_cells())?;
        self.has_failed = cells.is_err();
        let value = |holds, cell: String| match cell.parse::<f64>() {
            _ if cell.is_empty() => Value::Missing,
            Ok(number) if holds == Holds::Position => number.into(),
            _ => cell.into(),
        };
        let record = |(_, cells): (u64, Vec<String>)| {
            COLUMNS.into_iter().zip(cells).map(|((name, holds), cell)| (name, value(holds, cell))).collect()
        };
        cells.map(|cells| cells.map(record)).transpose()
    }
}

fn malformed(error: impl std::error::Error) -> Error {
    // The innermost cause is the one that names the tag.
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |cause| cause.source());
    let reason = causes.last().unwrap_or(&error);
    Error::data(format!("the XML cannot be read ({reason})"), "download the file again")
}

fn attribute(tag: &BytesStart, name: &str) -> Result<String> {
    let Some(attribute) = tag.try_get_attribute(name).map_err(malformed)? else { return Ok(String::new()) };
    Ok(attribute.normalized_value(XmlVersion::Implicit1_0).map_err(malformed)?.into_owned())
}

/// One variant while its elements pass.
struct Archive {
    line: u64,
    cells: Vec<String>,
    seen: HashSet<(usize, String)>,
    /// The open elements below the archive, as `/a/b`, and where each starts in that.
    path: String,
    starts: Vec<usize>,
    /// The column that the open element's text is for, and the text so far.
    wanted: Option<(usize, String)>,
    limits: Limits,
}

impl Archive {
    fn new(tag: &BytesStart, line: u64, limits: Limits) -> Result<Self> {
        let cells = vec![String::new(); COLUMNS.len()];
        let mut archive = Self {
            line,
            cells,
            seen: HashSet::new(),
            path: String::new(),
            starts: Vec::new(),
            wanted: None,
            limits,
        };
        archive.take("Name", tag, "VariationName")?;
        archive.take("Accession", tag, "Accession")?;
        archive.take("VariationID", tag, "VariationID")?;
        archive.take("Variant type", tag, "VariationType")?;
        Ok(archive)
    }

    fn open(&mut self, tag: &BytesStart) -> Result<()> {
        let name = tag.name().0;
        self.starts.push(self.path.len());
        self.path.extend(["/", name]);
        within(self.path.len(), self.limits.cell_bytes, "bytes in a tag or text")?;
        if self.path == "/InterpretedRecord" {
            return Err(Error::data("the file follows VCV schema 1", "download it in the current schema"));
        }
        let Some(inner) =
            ["/ClassifiedRecord/", "/IncludedRecord/"].iter().find_map(|top| self.path.strip_prefix(top))
        else {
            return Ok(());
        };
        if let Some(below) = inner.strip_prefix("Classifications/") {
            let (element, below) = below.split_once('/').unwrap_or((below, ""));
            let first = CLASSIFICATIONS
                .iter()
                .find(|(known, _)| *known == element)
                .and_then(|(_, first)| position(first));
            match (first, below) {
                (Some(first), "") => self.add(first + 1, &attribute(tag, "DateLastEvaluated")?)?,
                (Some(first), "Description") => self.wanted = Some((first, String::new())),
                (Some(first), "ReviewStatus") => self.wanted = Some((first + 2, String::new())),
                _ => {}
            }
            return Ok(());
        }
        if inner == "RCVList/RCVAccession/ClassifiedConditionList/ClassifiedCondition" {
            self.want("Condition(s)");
            return Ok(());
        }
        // Each submitter's assertion repeats the alleles in its own words, so only ClinVar's own count.
        let allele = inner.trim_start_matches("Genotype/").trim_start_matches("Haplotype/");
        match allele.strip_prefix("SimpleAllele") {
            Some("") => self.take("AlleleID(s)", tag, "AlleleID")?,
            Some("/GeneList/Gene") => self.take("Gene(s)", tag, "Symbol")?,
            Some("/HGVSlist/HGVS/MolecularConsequence") => self.take("Molecular consequence", tag, "Type")?,
            Some("/ProteinChange") => self.want("Protein change"),
            Some("/CanonicalSPDI") => self.want("Canonical SPDI"),
            Some("/Location/SequenceLocation") => self.locate(tag)?,
            Some("/XRefList/XRef") if attribute(tag, "DB")? == "dbSNP" => {
                let id = format!("rs{}", attribute(tag, "ID")?);
                position("dbSNP ID").map_or(Ok(()), |column| self.add(column, &id))?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Of several places the first counts. A place known only roughly gives its inner bounds.
    fn locate(&mut self, tag: &BytesStart) -> Result<()> {
        let Some(chromosome) = position(&format!("{}Chromosome", attribute(tag, "Assembly")?)) else {
            return Ok(());
        };
        self.add(chromosome, &attribute(tag, "Chr")?)?;
        for (column, names) in (chromosome + 1..)
            .zip([["start", "innerStart", "outerStart"], ["stop", "innerStop", "outerStop"]])
        {
            for name in names {
                if self.cells[column].is_empty() {
                    self.cells[column] = attribute(tag, name)?;
                }
            }
        }
        Ok(())
    }

    fn want(&mut self, column: &str) {
        self.wanted = position(column).map(|column| (column, String::new()));
    }

    fn text(&mut self, text: &str) -> Result<()> {
        let Some((_, wanted)) = &mut self.wanted else { return Ok(()) };
        wanted.push_str(text);
        within(wanted.len(), self.limits.cell_bytes, "bytes in a cell")
    }

    fn close(&mut self) -> Result<()> {
        self.path.truncate(self.starts.pop().unwrap_or(0));
        self.wanted.take().map_or(Ok(()), |(column, text)| self.add(column, &text))
    }

    fn take(&mut self, column: &str, tag: &BytesStart, name: &str) -> Result<()> {
        position(column).map_or(Ok(()), |column| self.add(column, &attribute(tag, name)?))
    }

    /// Adds a value to a cell once, after a `|` as in the exports.
    fn add(&mut self, column: usize, value: &str) -> Result<()> {
        let (cell, value) = (&mut self.cells[column], value.trim());
        if !value.is_empty() && self.seen.insert((column, value.to_owned())) {
            cell.extend([if cell.is_empty() { "" } else { "|" }, value]);
        }
        within(cell.len(), self.limits.cell_bytes, "bytes in a cell")
    }
}
