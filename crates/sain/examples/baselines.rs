//! Several standard models on one made-up patient, and a small tree as rules.
//!
//! `cargo run --example baselines --features baselines`

use sain::baselines::{BaggedTrees, BoostedTrees, Knn, Logistic, Mlp, NaiveBayes, Svm, Tree};
use sain::prelude::*;

fn main() -> sain::Result<()> {
    let data = concat!(env!("CARGO_MANIFEST_DIR"), "/../../data");
    let table = Reader::new().categorical(["cp", "restecg", "thal"]).read(format!("{data}/cleveland.csv"))?;
    let cohort = table.labelled("disease")?;
    let patient = Reader::new().queries(&cohort.table().schema()).read(format!("{data}/patient.csv"))?;

    let models: [(&str, Box<dyn Model>); 7] = [
        ("logistic", Box::new(Logistic::new().fit(&cohort)?)),
        ("naive-bayes", Box::new(NaiveBayes::new().fit(&cohort)?)),
        ("knn", Box::new(Knn::new().fit(&cohort)?)),
        ("svm", Box::new(Svm::new().fit(&cohort)?)),
        ("mlp", Box::new(Mlp::new().fit(&cohort)?)),
        ("bagged-trees", Box::new(BaggedTrees::new().fit(&cohort)?)),
        ("boosted-trees", Box::new(BoostedTrees::new().fit(&cohort)?)),
    ];
    for (name, model) in models {
        println!("{name:14} {}", model.predict(&patient)?[0]);
    }
    print!("\n{}", Tree::new().max_depth(2).fit(&cohort)?);
    Ok(())
}
