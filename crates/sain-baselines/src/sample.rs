//! Seeded draws that bound a baseline's work.

use std::borrow::Cow;

use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rand::seq::{SliceRandom, index};
use sain_core::{Cohort, Labels, Result};

/// A class keeps at least this many of its records in a thinned cohort.
const FEWEST_OF_A_CLASS: usize = 5;

/// The generator of one member of an ensemble, which does not depend on the thread that runs it.
pub(crate) fn generator(seed: u64, member: usize) -> ChaCha8Rng {
    let mut generator = ChaCha8Rng::seed_from_u64(seed);
    generator.set_stream(member as u64);
    generator
}

/// At most `most` of the numbers below `count`, in rising order.
pub(crate) fn draw(generator: &mut ChaCha8Rng, count: usize, most: usize) -> Vec<usize> {
    if count <= most {
        return Vec::from_iter(0..count);
    }
    let mut drawn = index::sample(generator, count, most).into_vec();
    drawn.sort_unstable();
    drawn
}

/// About `most` records, with every class among them, weighted so that the classes keep their shares.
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
    let (mut rows, mut met) = (Vec::from_iter(0..cohort.len()), vec![0; counts.len()]);
    rows.shuffle(&mut generator(seed, 0));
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
    (seen < records).then(|| {
        format!(
            "to bound the work, {who} learns from a random {seen} of the {records} records (see max_rows)"
        )
    })
}
