//! A real table, saved in every way that people save one, gives the table of the clean file.

use std::path::Path;

use sain_io::Reader;

use crate::{large_data, small_data};

type Grid = Vec<Vec<String>>;

fn joined(grid: &Grid, delimiter: &str, cell: impl Fn(&str) -> String) -> String {
    grid.iter()
        .map(|row| row.iter().map(|text| cell(text)).collect::<Vec<_>>().join(delimiter) + "\n")
        .collect()
}

fn as_text(grid: &Grid) -> Vec<(&'static str, Vec<u8>)> {
    let clean = joined(grid, ",", str::to_owned);
    let german = joined(grid, ";", |cell| cell.replace('.', ","));
    let tabs = joined(grid, "\t", str::to_owned);
    let empty_cells = ",".repeat(grid[0].len() - 1);
    let (header, rows) = clean.split_once('\n').unwrap();
    let texts = [
        ("semicolons", joined(grid, ";", str::to_owned)),
        ("decimal commas", german.clone()),
        ("quoted decimal commas", joined(grid, ",", |cell| format!("\"{}\"", cell.replace('.', ",")))),
        ("tabs", tabs.clone()),
        ("bars", joined(grid, "|", str::to_owned)),
        ("named delimiter", format!("sep=;\r\n{german}")),
        ("byte-order mark", format!("\u{feff}{clean}")),
        ("CRLF", clean.replace('\n', "\r\n")),
        ("CR", clean.replace('\n', "\r")),
        ("no last line break", clean.trim_end().into()),
        ("quotes", joined(grid, ",", |cell| format!("\"{cell}\""))),
        ("padding", joined(grid, ",", |cell| format!("  {cell}\u{a0}"))),
        ("padded quotes", joined(grid, ", ", |cell| format!("\"{cell}\""))),
        ("titles", format!("Heart study, second wave\nExported 2024-02-13\n\n{clean}")),
        ("spreadsheet titles", format!("Heart study{empty_cells}\n{empty_cells}\n{clean}")),
        ("empty lines", clean.replace('\n', "\n\n")),
        ("blank rows", clean.replace('\n', &format!("\n{empty_cells}\n"))),
        ("empty columns", clean.replace('\n', ",,\n")),
        (
            "capitals",
            format!("{}\n{}", header.to_uppercase(), rows.replace("yes", "YES").replacen("no", "No", 9)),
        ),
        ("other gaps", clean.replace('?', "#N/A")),
    ];
    let wide = |unit: fn(u16) -> [u8; 2]| format!("\u{feff}{tabs}").encode_utf16().flat_map(unit).collect();
    let western = format!("Étude cardiaque\n{german}").replace('\n', "\r\n");
    let bytes = [
        ("UTF-16LE", wide(u16::to_le_bytes)),
        ("UTF-16BE", wide(u16::to_be_bytes)),
        ("Windows-1252", encoding_rs::WINDOWS_1252.encode(&western).0.into()),
        #[cfg(feature = "gzip")]
        (
            "gzip",
            [crate::gzipped(format!("{header}\n").as_bytes()), crate::gzipped(rows.as_bytes())].concat(),
        ),
        #[cfg(feature = "jsonl")]
        ("JSON Lines", as_json_lines(grid)),
        #[cfg(feature = "xlsx")]
        ("xlsx", as_workbook(grid)),
        #[cfg(feature = "parquet")]
        ("Parquet", as_parquet(grid)),
    ];
    texts.into_iter().map(|(name, text)| (name, text.into())).chain(bytes).collect()
}

#[cfg(feature = "jsonl")]
fn as_json_lines(grid: &Grid) -> Vec<u8> {
    let entry = |(name, cell): (&String, &String)| match cell.parse::<f64>() {
        Ok(number) => Some(format!("{name:?}: {number}")),
        Err(_) => (cell != "?").then(|| format!("{name:?}: {cell:?}")),
    };
    let line =
        |row| format!("{{{}}}\n", grid[0].iter().zip(row).filter_map(entry).collect::<Vec<_>>().join(", "));
    grid[1..].iter().map(line).collect::<String>().into()
}

#[cfg(feature = "xlsx")]
pub(crate) fn as_workbook(grid: &Grid) -> Vec<u8> {
    use std::io::Write;
    let cell = |text: &String| match text.parse::<f64>() {
        Ok(number) => format!("<c><v>{number}</v></c>"),
        Err(_) => format!("<c t=\"inlineStr\"><is><t>{text}</t></is></c>"),
    };
    let rows: String =
        grid.iter().map(|row| format!("<row>{}</row>", row.iter().map(cell).collect::<String>())).collect();
    let types = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let link = |kind, target| {
        format!(
            r#"<Relationships><Relationship Id="r1" Type="{types}/{kind}" Target="{target}"/></Relationships>"#
        )
    };
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, content) in [
        ("_rels/.rels", link("officeDocument", "xl/workbook.xml")),
        ("xl/_rels/workbook.xml.rels", link("worksheet", "worksheets/sheet1.xml")),
        (
            "xl/workbook.xml",
            format!(r#"<workbook xmlns:r="{types}"><sheets><sheet name="A" r:id="r1"/></sheets></workbook>"#),
        ),
        ("xl/worksheets/sheet1.xml", format!("<worksheet><sheetData>{rows}</sheetData></worksheet>")),
    ] {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(content.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[cfg(feature = "arrow")]
fn as_batch(grid: &Grid) -> sain_io::arrow_array::RecordBatch {
    use std::sync::Arc;

    use sain_io::arrow_array::{ArrayRef, Float64Array, RecordBatch, StringArray};
    let array = |at: usize| -> ArrayRef {
        let cells = grid[1..].iter().map(|row| &row[at]);
        match grid[1][at].parse::<f64>() {
            Ok(_) => Arc::new(cells.map(|cell| cell.parse().ok()).collect::<Float64Array>()),
            Err(_) => Arc::new(StringArray::from_iter_values(cells)),
        }
    };
    RecordBatch::try_from_iter(grid[0].iter().enumerate().map(|(at, name)| (name, array(at)))).unwrap()
}

#[cfg(feature = "parquet")]
fn as_parquet(grid: &Grid) -> Vec<u8> {
    let batch = as_batch(grid);
    let mut writer = parquet::arrow::ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

fn check(path: &Path, categorical: &[&str]) {
    let text = std::fs::read_to_string(path).unwrap();
    let grid: Grid = text.lines().map(|line| line.split(',').map(|cell| cell.into()).collect()).collect();
    let reader = Reader::new().categorical(categorical.iter().copied());
    let clean = reader.read(path).unwrap();
    let assert_same = |way: &str, table: sain_core::Result<sain_core::Table>| {
        let table = table.unwrap_or_else(|error| panic!("{way}: {error}"));
        assert_eq!((table.len(), table.columns().len()), (grid.len() - 1, grid[0].len()), "{way}");
        for (at, (column, expected)) in table.columns().iter().zip(clean.columns()).enumerate() {
            assert!(
                column.name().eq_ignore_ascii_case(&grid[0][at]) && column.kind() == expected.kind(),
                "{way}"
            );
            for (value, row) in column.values().zip(&grid[1..]) {
                match value.as_number() {
                    Some(number) => assert_eq!(Ok(number), row[at].parse(), "{way}"),
                    None => assert_eq!(
                        sain_core::label_key(&value.to_string()),
                        sain_core::label_key(&row[at]),
                        "{way}"
                    ),
                }
            }
        }
    };
    for (way, bytes) in as_text(&grid) {
        assert_same(way, reader.read_bytes(&bytes));
        assert_same(way, Reader::new().records(&clean.schema()).read_bytes(&bytes));
    }
    #[cfg(feature = "arrow")]
    {
        let batch = as_batch(&grid);
        assert_same(
            "Arrow",
            reader.read_batches([batch.slice(0, 50), batch.slice(50, batch.num_rows() - 50)]),
        );
    }
}

#[test]
fn cleveland() {
    check(&small_data("cleveland.csv"), &["cp", "restecg", "thal"]);
}

#[test]
#[ignore = "needs SAIN_DATA"]
fn gbsg2() {
    check(&large_data("gbsg2/gbsg2.csv"), &[]);
}
