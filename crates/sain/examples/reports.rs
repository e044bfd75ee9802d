//! Writes a patient report, a validation report and a page of plots.
//!
//! Usage: `reports [FOLDER]`. The default is the system's folder for temporary files.

use std::path::PathBuf;

use sain::infer::Pca;
use sain::neural::FuzzySet::{Falling, Rising, Triangle};
use sain::prelude::*;
use sain::report::{Page, PatientReport, ValidationReport, plot};

fn main() -> sain::Result<()> {
    let folder = std::env::args_os().nth(1).map_or_else(std::env::temp_dir, PathBuf::from);
    let data = concat!(env!("CARGO_MANIFEST_DIR"), "/../../data");
    let table = read_table(format!("{data}/cleveland.csv"))?.categorical(["cp", "restecg", "thal"])?;
    let cohort = table.labelled("disease")?;

    let model = Sain::new().fit(&cohort)?;
    let patient = Reader::new().queries(model.schema()).read(format!("{data}/patient.csv"))?;
    let answers = model.predict(&patient)?;
    let report = PatientReport::new(model.schema(), &patient, &answers).cohort(&cohort);
    report.render()?.save(folder.join("patient.html"))?;

    let evaluation = evaluate(&Sain::new(), &cohort)?;
    ValidationReport::new("sain", &evaluation, &cohort).render().save(folder.join("validation.html"))?;

    let pca = Pca::new().fit(cohort.table())?;
    let (scores, shares) = (pca.scores(cohort.table())?, pca.projection().shares().to_vec());
    let sets =
        [("low", Falling(0.1, 0.4)), ("middling", Triangle(0.2, 0.5, 0.8)), ("high", Rising(0.6, 0.9))];
    let risk = answers[0].class().map(|classes| classes.probability("yes"));
    let plots = [
        plot::scree(&shares),
        plot::components(scores.view(), &shares, table.column("disease")?.labels()),
        plot::fuzzy_sets("risk", 0.0..=1.0, sets.map(|(name, set)| (name, move |x| set.membership(x))), risk),
    ];
    Page::new("Plots").plots(plots).save(folder.join("plots.html"))?;
    println!("patient.html, validation.html and plots.html are in {}", folder.display());
    Ok(())
}
