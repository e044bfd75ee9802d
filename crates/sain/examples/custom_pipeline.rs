//! A distance of one's own, SMOTE, genetic selection and wwkNN as one learner, under cross-validation.
//! Each fold refits all of it, so nothing that a step learns has seen the records it is scored on.

use sain::eval::{GeneticSelection, Smote};
use sain::prelude::*;

/// Laboratory values differ by ratio: 1 to 2 is as far as 4 to 8. A tenfold change is the greatest distance.
struct FoldChange;

impl Distance for FoldChange {
    fn distance(&self, a: &Value, b: &Value) -> f64 {
        a.as_number().zip(b.as_number()).map_or(1.0, |(a, b)| (a / b).log10().abs().min(1.0))
    }
}

/// wwkNN that compares the laboratory values by fold change, as far as selection has kept them.
struct LaboratoryWwknn;

impl Learner for LaboratoryWwknn {
    type Model = sain::infer::WwknnModel;

    fn fit(&self, cohort: &Cohort) -> sain::Result<Self::Model> {
        let laboratory = ["serum_creatinine", "creatinine_phosphokinase"].into_iter();
        let kept = laboratory.filter(|name| cohort.table().column(name).is_ok());
        let metric = kept.fold(Metric::new(), |metric, name| metric.distance(name, FoldChange));
        Wwknn::new().k(21).metric(metric).listed(0).fit(cohort)
    }
}

fn main() -> sain::Result<()> {
    let table = read_table(concat!(env!("CARGO_MANIFEST_DIR"), "/../../data/heart-failure.csv"))?;
    // The follow-up time is known only afterwards, and would give the outcome away.
    let cohort = table.ignore(["time"])?.labelled("DEATH_EVENT")?;

    let pipeline = GeneticSelection::new(Smote::new(LaboratoryWwknn)).population(10).generations(5);
    println!("{}", Evaluator::new().folds(Folds::k_fold(5)).evaluate(&pipeline, &cohort)?);
    println!("\nchosen on all the records: {}", pipeline.fit(&cohort)?.selected().join(", "));
    Ok(())
}
