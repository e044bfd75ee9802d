use approx::assert_abs_diff_eq;
use sain_core::{Cohort, Estimate, Labels, Learner, Model, Observed, Outcome, Prediction, RecordId, Task};
use sain_model::Sain;
use sain_stats::sigmoid;

use super::{Simulation, TASKS, criteria_total, crossed, neighbours_total, share, smooth};
use crate::fixtures::{cleveland, probability};

fn own_answers(cohort: &Cohort) -> Vec<Prediction> {
    Sain::new().fit(cohort).unwrap().predict(&cohort.table().select(&Vec::from_iter(0..60))).unwrap()
}

fn four_classes() -> Cohort {
    let patients = Simulation::new(160, 4, 1, smooth);
    let grades =
        patients.scores.iter().map(|score| Some((score.floor().clamp(-2.0, 1.0) as i32).to_string()));
    Cohort::new(&patients.table, Outcome::Classes(Labels::new(grades))).unwrap()
}

#[test]
fn the_parts_add_up_to_the_score_and_the_score_gives_the_answer() {
    let simulated = TASKS.map(|task| Simulation::new(120, 4, 2, smooth).cohort(task));
    for cohort in simulated.iter().chain(&[cleveland(), four_classes()]) {
        let answers = own_answers(cohort);
        let hazard = |answer: &Prediction| -answer.survival().unwrap().beyond(0.5).ln();
        for answer in &answers {
            let why = answer.explanation.as_ref().unwrap();
            assert_abs_diff_eq!(
                why.base + criteria_total(answer) + neighbours_total(answer),
                why.score,
                epsilon = 1e-10
            );
            let (implied, given) = match &answer.estimate {
                Estimate::Class(_) => (sigmoid(why.score), probability(answer, why.class.as_ref().unwrap())),
                Estimate::Number(number) => (why.score, number.value),
                _ => {
                    let first = answers[0].explanation.as_ref().unwrap().score;
                    (why.score - first, (hazard(answer) / hazard(&answers[0])).ln())
                }
            };
            assert_abs_diff_eq!(implied, given, epsilon = 1e-10);
        }
    }
}

#[test]
fn neighbours_carry_their_ids_outcomes_and_shares() {
    let cohort = cleveland();
    let renamed = cohort.table().clone().with_ids((1000..1303).map(RecordId)).unwrap();
    for answer in own_answers(&cohort.with_table(&renamed).unwrap()) {
        assert!(answer.neighbours.is_sorted_by(|a, b| a.distance <= b.distance));
        assert_abs_diff_eq!(
            answer.neighbours.iter().map(|near| near.weight).sum::<f64>(),
            1.0,
            epsilon = 1e-9
        );
        assert!((1.0..=answer.neighbours.len() as f64).contains(&answer.support.unwrap()));
        for near in &answer.neighbours {
            assert_eq!(near.outcome, cohort.outcome().get(near.id.0 as usize - 1000));
            assert_abs_diff_eq!(
                near.shares.iter().map(|share| share.amount).sum::<f64>(),
                near.distance,
                epsilon = 1e-9
            );
        }
    }
}

#[test]
fn each_neighbour_pulls_towards_its_own_class() {
    let answers = own_answers(&cleveland());
    for answer in &answers {
        let class = answer.explanation.as_ref().unwrap().class.clone().map(Observed::Class);
        assert!(
            answer
                .neighbours
                .iter()
                .all(|near| (near.contribution.unwrap() > 0.0) == (near.outcome == class))
        );
    }
    assert!(share(answers.iter().map(|answer| neighbours_total(answer).abs() > 0.1)) > 0.5);
}

#[test]
fn neighbours_decide_where_criteria_act_only_together() {
    let model = Sain::new().fit(&Simulation::new(400, 8, 3, crossed).cohort(Task::Classification)).unwrap();
    let test = Simulation::new(200, 8, 4, crossed);
    let answers = model.predict(&test.table).unwrap();
    let agreement = |part: fn(&Prediction) -> f64| {
        share(answers.iter().zip(&test.scores).map(|(a, score)| part(a) * score > 0.0))
    };
    assert!(agreement(neighbours_total) > 0.85 && agreement(criteria_total) < 0.65);
}
