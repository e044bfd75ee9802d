//! Turns a Bayesian network's risk of death from heart failure into low, grey-zone and high grades.
//!
//! The sets and rules show the method. They are no clinical guideline.

use sain::neural::FuzzySet::{Falling, Rising, Triangle};
use sain::neural::{BayesNet, Fuzzy, surprises};
use sain::prelude::*;
use sain::{Observed, Result};

const RULES: &str = "
    if risk is low and ejection_fraction is not poor then concern is slight
    if risk is low and ejection_fraction is poor then concern is unclear
    if risk is middling then concern is unclear
    if risk is middling and ejection_fraction is poor and serum_creatinine is raised then concern is grave
    if risk is high then concern is grave
";

fn main() -> Result<()> {
    // The length of follow-up gives the outcome away.
    let table =
        read_table(concat!(env!("CARGO_MANIFEST_DIR"), "/../../data/heart-failure.csv"))?.ignore(["time"])?;
    let cohort = table.labelled("DEATH_EVENT")?;
    let (test, train): (Vec<usize>, Vec<usize>) = (0..cohort.len()).partition(|row| row % 3 == 0);
    let (model, test) = (BayesNet::new().fit(&cohort.select(&train))?, cohort.select(&test));
    println!("{}\n", model.notes().join("\n"));

    let system = Fuzzy::new()
        .predicted(
            "risk",
            [
                ("low", Falling(0.15, 0.35)),
                ("middling", Triangle(0.15, 0.35, 0.55)),
                ("high", Rising(0.35, 0.55)),
            ],
        )
        .input("ejection_fraction", [("poor", Falling(25.0, 35.0))])
        .input("serum_creatinine", [("raised", Rising(1.2, 1.8))])
        .output(
            "concern",
            0.0..=1.0,
            [
                ("slight", Falling(0.1, 0.4)),
                ("unclear", Triangle(0.25, 0.5, 0.75)),
                ("grave", Rising(0.6, 0.9)),
            ],
        )
        .rules(RULES)
        .cut_offs("low", [(0.35, "grey zone"), (0.65, "high")])
        .build()?;

    let mut graded = Vec::new();
    for (row, posterior) in model.posterior(test.table())?.into_iter().enumerate() {
        let risk = posterior.as_ref().map(|posterior| posterior.probability("1")).transpose()?;
        let verdict = system.infer(&test.table().record(row), risk)?;
        if let (Some(risk), 0) = (risk, row % 40) {
            println!(
                "patient {}, risk {:.2} ({}): {verdict}\n",
                test.table().ids()[row],
                risk.mean(),
                risk.interval(0.95)
            );
        }
        graded.push((verdict.grade, test.outcome().get(row) == Some(Observed::Class("1".into()))));
    }
    for grade in ["low", "grey zone", "high"] {
        let deaths =
            graded.iter().filter(|(given, _)| given.as_deref() == Some(grade)).map(|(_, died)| *died);
        println!(
            "{grade:<10} {:>2} of {:>2} held-out patients died",
            deaths.clone().filter(|&died| died).count(),
            deaths.count()
        );
    }

    println!("\nOutcomes outside the 90% predictive range, where something unmeasured may be at work:");
    for surprise in surprises(&test, &model.predict(test.table())?, 0.9)? {
        println!(
            "  patient {}: observed {}, predicted {}",
            surprise.id, surprise.observed, surprise.estimate
        );
    }
    Ok(())
}
