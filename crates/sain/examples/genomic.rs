//! Joins ClinVar's Parkinson variants to gene expression, predicts gene and condition as Subhani and Anjum
//! do, and shows how much of the accuracy comes from testing on near-copies.
//!
//! `cargo run --release --example genomic -- DATA_FOLDER`, or with the folder in `SAIN_DATA`. It holds
//! `clinvar/clinvar_result_parkinson.txt` and `gse781-expression/expression_by_gene.tsv`.

use std::path::PathBuf;

use sain::infer::{Ballot, PcaKnn};
use sain::io::Expression;
use sain::prelude::*;
use sain::{Join, Outcome};

const GENE: &str = "Gene(s)";
const CONDITION: &str = "Condition(s)";
const CLINICAL: [&str; 3] = ["Germline classification", "GRCh38Chromosome", "GRCh38Location"];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let Some(folder) =
        std::env::args_os().nth(1).or_else(|| std::env::var_os("SAIN_DATA")).map(PathBuf::from)
    else {
        println!("Give the folder of public data as an argument, or in SAIN_DATA; see docs/genomic.md.");
        return Ok(());
    };
    let variants = read_table(folder.join("clinvar/clinvar_result_parkinson.txt"))?;
    let variants = variants
        .retain(|column| [GENE, CONDITION].iter().chain(&CLINICAL).any(|&name| name == column.name()));
    let expression = Expression::new().read(folder.join("gse781-expression/expression_by_gene.tsv"))?;
    let joined = Join::on(GENE, "Gene").apply(&variants, &expression)?;
    println!("{} variants of {} genes have expression values.", joined.report.rows, joined.report.keys);

    // The join makes the gene each row's group, so it is no criterion, and folds keep it together.
    report(CONDITION, &joined.table.cohort(&Target::classes(CONDITION))?)?;
    let by_gene = joined.table.ignore([CONDITION])?.cohort(&Target::classes(GENE))?;
    let Outcome::Classes(genes) = by_gene.outcome() else { return Ok(()) };
    let groups = genes.codes().iter().map(|&gene| gene as usize).collect();
    report(GENE, &by_gene.with_groups(groups)?)?;
    println!("\nRows of one gene share every expression value, so random folds test on near-copies.");
    println!("Grouped folds ask about a new gene, whose name no model can know.");
    Ok(())
}

fn report(target: &str, cohort: &Cohort) -> sain::Result<()> {
    let Outcome::Classes(labels) = cohort.outcome() else { return Ok(()) };
    let commonest = labels.counts().into_iter().max().unwrap_or(0) as f64 / cohort.len() as f64;
    let classes = labels.levels().len();
    println!("\n{target}: {} rows, {classes} classes, the commonest {:.1}%", cohort.len(), 100.0 * commonest);
    println!(
        "{:>4}{:>16}{:>16}{:>16}{:>16}",
        "k", "random, equal", "random, 1/d²", "grouped, equal", "grouped, 1/d²"
    );

    let (ks, mut columns) = (Vec::from_iter(1..=10), Vec::new());
    for folds in [Folds::new().ungrouped(), Folds::new()] {
        for ballot in [Ballot::Equal, Ballot::InverseSquare] {
            columns.push(PcaKnn::new().ballot(ballot).sweep(cohort, &folds, &ks)?);
        }
    }
    for (row, k) in ks.iter().enumerate() {
        let cells: String =
            columns.iter().map(|accuracies| format!("{:>15.1}%", 100.0 * accuracies[row])).collect();
        println!("{k:>4}{cells}");
    }
    Ok(())
}
