use sain_core::{Cohort, Flag, Learner, Model, Task};
use sain_model::Sain;

use super::{Simulation, smooth};

/// Each patient's row, `visits` times.
fn repeated(cohort: &Cohort, visits: usize) -> Cohort {
    let patients = Vec::from_iter((0..cohort.len() * visits).map(|row| row % cohort.len()));
    cohort.select(&patients).with_groups(patients).unwrap()
}

#[test]
fn a_patient_is_one_neighbour_and_one_at_risk() {
    let patients = Simulation::new(60, 3, 1, smooth);
    let cohort = patients.cohort(Task::Survival);
    let [once, often] = [1, 5]
        .map(|visits| Sain::new().fit(&repeated(&cohort, visits)).unwrap().predict(&patients.table).unwrap());
    for (once, often) in once.iter().zip(&often) {
        let mut ids = Vec::from_iter(often.neighbours.iter().map(|near| near.id));
        ids.sort_unstable();
        assert!(ids.len() == 15 && ids.is_sorted_by(|a, b| a < b), "{ids:?}");
        let [once, often] = [once, often]
            .map(|answer| Vec::from_iter(answer.survival().unwrap().steps.iter().map(|it| it.at_risk)));
        assert_eq!(once, often);
    }
}

#[test]
fn five_patients_with_four_visits_are_too_few_for_an_interval() {
    let patients = Simulation::new(5, 3, 1, smooth);
    let model = Sain::new().fit(&repeated(&patients.cohort(Task::Regression), 4)).unwrap();
    let answer = &model.predict(&patients.table).unwrap()[0];
    assert!(answer.number().unwrap().interval.is_none() && answer.flags.contains(&Flag::TooFewRecords));
    assert!(answer.support.unwrap() <= 5.0);
}
