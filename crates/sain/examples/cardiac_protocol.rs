//! The SAIN paper's two cardiac experiments, on the public heart-failure table in place of its own cohort.
//!
//! Scaling, SMOTE and genetic selection are all redone without the patient who is left out.

use sain::eval::{Evaluation, Evaluator, Folds, GeneticSelection, Measure, Smote};
use sain::infer::Wwknn;
use sain::prelude::*;
use sain::{Outcome, Result};

fn main() -> Result<()> {
    let table = read_table(concat!(env!("CARGO_MANIFEST_DIR"), "/../../data/heart-failure.csv"))?;
    let leave_one_out = Evaluator::new().folds(Folds::leave_one_out());
    let (plain, balanced) = (Wwknn::new().k(15), Smote::new(Wwknn::new().k(15)));
    let selecting =
        GeneticSelection::new(&balanced).measure(Measure::BalancedAccuracy).population(6).generations(3);

    // Follow-up ends at death, so its length would give the outcome away.
    let everyone = table.clone().ignore(["time"])?.labelled("DEATH_EVENT")?;
    println!("Who dies? {} patients, leave-one-out", everyone.len());
    print_row("wwkNN", &leave_one_out.evaluate(&plain, &everyone)?);
    print_row("with SMOTE", &leave_one_out.evaluate(&balanced, &everyone)?);

    let deaths = early_deaths(&table)?;
    println!("\nOf those who die, who does within 180 days? {} patients, leave-one-out", deaths.len());
    print_row("wwkNN", &leave_one_out.evaluate(&plain, &deaths)?);
    print_row("with SMOTE", &leave_one_out.evaluate(&balanced, &deaths)?);
    print_row("and selection", &leave_one_out.evaluate(&selecting, &deaths)?);

    println!("\nWho dies, with SMOTE and selection? AUC needs folds of several patients");
    println!("{}", Evaluator::new().evaluate(&selecting, &everyone)?);
    println!("Selected from all the patients: {}", selecting.fit(&everyone)?.selected().join(", "));
    Ok(())
}

/// The patients who died, labelled by whether that was within 180 days.
fn early_deaths(table: &Table) -> Result<Cohort> {
    let followed = table.cohort(&Target::survival("time", "DEATH_EVENT"))?;
    let Outcome::Survival { times, events } = followed.outcome() else {
        unreachable!("the target is a time")
    };
    let rows: Vec<usize> = (0..followed.len()).filter(|&row| events[row]).collect();
    let labels =
        sain::Labels::new(rows.iter().map(|&row| Some(if times[row] <= 180.0 { "yes" } else { "no" })));
    Cohort::new(&followed.table().select(&rows), Outcome::Classes(labels))
}

fn print_row(name: &str, evaluation: &Evaluation) {
    let [accuracy, recall, specificity] = [Measure::Accuracy, Measure::Recall, Measure::Specificity]
        .map(|measure| evaluation.metrics[&measure]);
    println!(
        "  {name:<14} accuracy {accuracy}, majority {:.3}, recall {:.3}, specificity {:.3}",
        accuracy.trivial.unwrap_or(f64::NAN),
        recall.value,
        specificity.value
    );
}
