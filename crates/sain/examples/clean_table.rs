//! Reads a spreadsheet's export, cleans it, and prints it as CSV with the schema that reads it back.

use sain::io::{Reader, SchemaFile, write_csv};

/// Made-up records, saved with a title, semicolons and decimal commas.
const EXPORT: &str = "\
Lipid clinic;;;;
Patient no;Seen;Height;Weight;Smoker
1041;13.02.2024;1,80;81;Yes
1042;01.03.2024;16,5;62,5;no
1043;04.03.2024;1,72;n/a;NO
1041;13.02.2024;1,80;81;Yes
";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let table = Reader::new()
        .key("Patient no")
        .read_bytes(EXPORT)?
        .without_duplicates()
        .plausible("Height", 0.4..=2.5)?
        .derive("BMI", ["Weight", "Height"], |[weight, height]| weight / (height * height))?;
    for note in table.notes() {
        eprintln!("note: {note}");
    }
    write_csv(&table, std::io::stdout())?;
    println!("\n{}", SchemaFile::of(&table));
    Ok(())
}
