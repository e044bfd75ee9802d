use std::collections::HashMap;
use std::io::Read;
use std::path::Path;

use sain_core::{Column, Error, Kind, Result, Role, Table};

use crate::{Reader, source};

/// Reads an expression matrix: a row per gene, its symbol first, then annotations, then a column per sample.
///
/// ```
/// let matrix = "Gene\tS1\tS2\nSNCA\t3.1\t2.9\nLRRK2\t7.5\t8.0\n".as_bytes();
/// let by_gene = sain_io::Expression::new().read_from(matrix)?;
/// assert_eq!(by_gene.column("S2")?.get(1).as_number(), Some(8.0));
///
/// let by_sample = sain_io::Expression::new().transposed().read_from(matrix)?;
/// assert_eq!(by_sample.column("sample")?.get(1).as_text(), Some("S2"));
/// assert_eq!(by_sample.column("LRRK2")?.get(1).as_number(), Some(8.0));
/// # Ok::<(), sain_core::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Expression {
    reader: Reader,
    has_one_row_per_gene: bool,
    is_transposed: bool,
}

impl Expression {
    /// Gives a row per row of the file, with the gene as its key.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes the format, limits and ignored columns of `reader`.
    pub fn reader(self, reader: Reader) -> Self {
        Self { reader, ..self }
    }

    /// Keeps each gene's row with the highest mean, and drops rows with no symbol or several (`A /// B`).
    pub fn one_row_per_gene(self) -> Self {
        Self { has_one_row_per_gene: true, ..self }
    }

    /// Gives a row per sample, with the key `sample`, and a column per gene, as [`Self::one_row_per_gene`] picks them.
    pub fn transposed(self) -> Self {
        Self { is_transposed: true, ..self.one_row_per_gene() }
    }

    /// Reads a file of any supported format, or standard input for `-`.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Table> {
        source::with_file(path.as_ref(), |stream| self.read_from(stream))
    }

    /// Reads a stream.
    pub fn read_from(&self, stream: impl Read) -> Result<Table> {
        let mut reader = self.reader.clone();
        reader.has_row_names = true;
        // Samples may be named by numbers.
        reader.declared.format.header.get_or_insert(true);
        let mut table = without_annotations(reader.read_from(stream)?)?;
        if self.has_one_row_per_gene {
            table = strongest_rows(&table);
        }
        if self.is_transposed { transpose(&table) } else { Ok(table) }
    }
}

fn without_annotations(table: Table) -> Result<Table> {
    let criteria = table.criteria();
    let is_sample = |column: &Column| *column.kind() == Kind::Numeric;
    let first = criteria.columns().iter().position(is_sample);
    let first = first.ok_or_else(|| Error::data("no column holds numbers", "give a column per sample"))?;
    let (annotations, samples) = criteria.columns().split_at(first);
    if let Some(column) = samples.iter().find(|column| !is_sample(column)) {
        return Err(Error::data("words stand among the samples", "mend the column, or ignore it")
            .in_column(column.name()));
    }
    let names: Vec<&str> = annotations.iter().map(Column::name).collect();
    let note = (!names.is_empty()).then(|| format!("annotations are left out: {}", names.join(", ")));
    Ok(note.into_iter().fold(table.ignore(&names)?, Table::with_note))
}

fn strongest_rows(table: &Table) -> Table {
    let (genes, samples) = (table.columns()[0].to_labels(), table.criteria());
    let mut totals = vec![(0.0, 0.0); table.len()];
    for numbers in samples.columns().iter().filter_map(Column::numbers) {
        for ((sum, count), number) in totals.iter_mut().zip(numbers.iter()).filter(|(_, x)| !x.is_nan()) {
            (*sum, *count) = (*sum + number, *count + 1.0);
        }
    }
    // The mean of an empty row is NaN, which `max` makes the lowest.
    let mean = |row: usize| f64::max(totals[row].0 / totals[row].1, f64::NEG_INFINITY);
    let gene = |row| genes.get(row).filter(|gene| !gene.contains("///") && *gene != "---");
    let mut strongest = HashMap::new();
    for (row, gene) in (0..table.len()).filter_map(|row| Some((row, gene(row)?))) {
        let best = strongest.entry(gene).or_insert(row);
        *best = if mean(row) > mean(*best) { row } else { *best };
    }
    let kept = table.filter(|row| gene(row).is_some_and(|gene| strongest[gene] == row));
    match table.len() - kept.len() {
        0 => kept,
        dropped => kept.with_note(format!(
            "{dropped} rows have no single gene, or a stronger row for it, and are dropped"
        )),
    }
}

fn transpose(table: &Table) -> Result<Table> {
    let (genes, samples) = (table.columns()[0].to_labels(), table.criteria());
    let key = Column::nominal("sample", samples.columns().iter().map(Column::name));
    let key = key.with_field(key.field().clone().role(Role::Key))?;
    let samples: Vec<_> = samples.columns().iter().filter_map(Column::numbers).collect();
    let genes = genes.iter().enumerate();
    let columns = genes.map(|(row, gene)| {
        Column::numeric(gene.unwrap_or_default(), samples.iter().map(|sample| sample[row]))
    });
    Ok(table.notes().iter().fold(Table::new([key].into_iter().chain(columns))?, Table::with_note))
}
