//! Repeats the sweeps of Izonin and others (2021) over the number of centres and the width, for a plain RBF
//! network and both forms of input doubling, predicting calcium in 79 urine specimens.
//!
//! Usage: `small_data [RUNS]`. Each run has its own centres and its own 70:30 split.

use sain::prelude::*;
use sain::regress::{Form, InputDoubling, Rbf};
use sain::{Outcome, Result};

/// The root mean square error on the test rows.
fn error(learner: &impl Learner, (train, test): &(Cohort, Cohort)) -> Result<f64> {
    let answers = learner.fit(train)?.predict(test.table())?;
    let Outcome::Numbers(truths) = test.outcome() else { unreachable!("the target is a number") };
    let square = |(answer, truth): (&Prediction, &f64)| Some((answer.number()?.value - truth).powi(2));
    Ok((answers.iter().zip(truths).filter_map(square).sum::<f64>() / truths.len() as f64).sqrt())
}

fn print_row(setting: &str, network: &Rbf, splits: &[(Cohort, Cohort)]) -> Result<()> {
    print!("{setting:<12}");
    for form in [None, Some(Form::Earlier), Some(Form::Additive)] {
        let run = |(seed, split)| match (form, network.clone().seed(seed)) {
            (None, network) => error(&network, split),
            (Some(form), network) => error(&InputDoubling::new().network(network).form(form), split),
        };
        let mut errors = (0..).zip(splits).map(run).collect::<Result<Vec<f64>>>()?;
        errors.sort_by(f64::total_cmp);
        let mean = errors.iter().sum::<f64>() / errors.len() as f64;
        print!("   {:5.2} {mean:5.2} {:5.2}", errors[0], errors[errors.len() - 1]);
    }
    println!();
    Ok(())
}

fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    let runs = std::env::args().nth(1).map_or(Ok(5), |runs| runs.parse())?;
    let cohort =
        read_table(concat!(env!("CARGO_MANIFEST_DIR"), "/../../data/urine.csv"))?.labelled("calc")?;
    let split = Folds::hold_out(0.3).repeats(runs).split(&cohort)?;
    let splits: Vec<_> =
        split.folds().iter().map(|fold| (cohort.select(&fold.train()), cohort.select(fold.test()))).collect();

    println!("Root mean square error in mmol/l: minimum, mean and maximum of {runs} runs\n");
    println!("{:<12}{:>20}{:>20}{:>20}", "", "plain", "earlier", "additive");
    for centres in [5, 15, 30, 50, 100] {
        print_row(&format!("{centres} centres"), &Rbf::paper().width(0.4).centres(centres), &splits)?;
    }
    for tenths in 1..=9 {
        print_row(&format!("width 0.{tenths}"), &Rbf::paper().width(f64::from(tenths) / 10.0), &splits)?;
    }
    Ok(print_row("tuned", &Rbf::new(), &splits)?)
}
