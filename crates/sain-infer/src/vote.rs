//! From a neighbourhood's votes to class probabilities, or to a number.

use sain_core::{ClassEstimate, Flag, Labels, NumberEstimate, Prediction};
use sain_stats::{Moments, effective_size, t_interval, wilson};

use crate::neighbourhood::Member;

/// The effective number of records behind the votes.
pub(crate) fn support(members: &[Member]) -> f64 {
    effective_size(&relative_votes(members))
}

/// The votes over the greatest of them, so that equal votes are exactly 1.
pub(crate) fn relative_votes(members: &[Member]) -> Vec<f64> {
    let greatest = members.iter().map(|member| member.vote).fold(f64::MIN_POSITIVE, f64::max);
    members.iter().map(|member| member.vote / greatest).collect()
}

/// Each class's share of the votes, with Wilson's interval on the support.
pub(crate) fn classes(labels: &Labels, members: &[Member], level: f64) -> Prediction {
    let (mut votes, mut counts) = (vec![0.0; labels.levels().len()], vec![0.0; labels.levels().len()]);
    for member in members {
        let class = labels.codes()[member.row] as usize;
        votes[class] += member.vote;
        counts[class] += member.place;
    }
    // Summed over the members, not the classes, so that renaming a class changes no bit.
    let (total, support) = (members.iter().map(|member| member.vote).sum::<f64>(), support(members));
    let probabilities: Vec<f64> = votes.iter().map(|vote| vote / total).collect();
    let intervals = probabilities.iter().map(|share| wilson(share * support, support, level)).collect();
    let estimate = ClassEstimate::new(labels.levels(), probabilities);
    ClassEstimate { intervals: Some(intervals), counts: Some(counts), ..estimate }.into()
}

/// The votes' mean, with Student's interval for one more record like the members.
pub(crate) fn numbers(numbers: &[f64], members: &[Member], level: f64) -> Prediction {
    let mut moments = Moments::default();
    members.iter().for_each(|member| moments.add(numbers[member.row], member.vote));
    let (value, support) = (moments.mean(), support(members));
    let error = (moments.population_variance() * (support + 1.0) / (support - 1.0)).sqrt();
    let interval =
        (support > 1.5 && error.is_finite()).then(|| t_interval(value, error, support - 1.0, level));
    let mut prediction = Prediction::from(NumberEstimate { value, interval });
    prediction.flags.extend(interval.is_none().then_some(Flag::TooFewRecords));
    prediction
}
