//! Seeded draws that bound a baseline's work.

use std::borrow::Cow;

use rand::seq::SliceRandom;
use sain_core::{Cohort, Labels, Result};
use sain_stats::{Patients, stream};

/// A class keeps at least this many of its records in a thinned cohort.
const FEWEST_OF_A_CLASS: usize = 5;

/// About `most` records, with every class among them, weighted so that the classes keep their shares.
/// They are drawn patient by patient.
pub(crate) fn thinned<'a>(
    cohort: &'a Cohort,
    labels: &Labels,
    most: usize,
    seed: u64,
) -> Result<Cow<'a, Cohort>> {
    if cohort.len() <= most {
        return Ok(Cow::Borrowed(cohort));
    }
    let (counts, share) = (labels.counts(), most as f64 / cohort.len() as f64);
    let quota =
        |class: usize| ((counts[class] as f64 * share) as usize).max(FEWEST_OF_A_CLASS).min(counts[class]);
    let class_of = |row: usize| labels.codes()[row] as usize;
    let (patients, mut met) = (Patients::of(cohort), vec![0; counts.len()]);
    let mut order = Vec::from_iter(patients.iter());
    order.shuffle(&mut stream(seed, 0));
    let mut rows = order.concat();
    rows.retain(|&row| {
        met[class_of(row)] += 1;
        met[class_of(row)] <= quota(class_of(row))
    });
    rows.sort_unstable();
    let weight = |&row: &usize| {
        cohort.weight(row) * share * counts[class_of(row)] as f64 / quota(class_of(row)) as f64
    };
    Ok(Cow::Owned(cohort.select(&rows).with_weights(rows.iter().map(weight).collect())?))
}

/// Tells the user that `who` saw fewer records than there are.
pub(crate) fn sample_note(who: &str, seen: usize, records: usize) -> Option<String> {
    (seen < records)
        .then(|| format!("to bound the work, {who} learns from a random {seen} of the {records} records"))
}
