use approx::assert_abs_diff_eq;
use sain_core::{
    Cohort, Column, Estimate, Labels, Learner, Model, Observed, Outcome, Prediction, RecordId, Request,
    Table, Task,
};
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
        let hazard = |answer: &Prediction| {
            -answer.survival().unwrap().beyond(answer.explanation.as_ref().unwrap().time.unwrap()).ln()
        };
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
fn criteria_that_act_only_together_share_the_credit() {
    let model = Sain::new().fit(&Simulation::new(600, 8, 3, crossed).cohort(Task::Classification)).unwrap();
    let test = Simulation::new(200, 8, 4, crossed);
    let answers = model.predict(&test.table).unwrap();
    let agreement = |part: &dyn Fn(&Prediction) -> f64| {
        share(answers.iter().zip(&test.scores).map(|(a, score)| part(a) * score > 0.0))
    };
    let amount =
        |at: usize| move |answer: &Prediction| answer.explanation.as_ref().unwrap().criteria[at].amount;
    let found =
        [agreement(&amount(0)), agreement(&amount(1)), agreement(&amount(2)), agreement(&neighbours_total)];
    assert!(found[0] > 0.75 && found[1] > 0.75 && found[2] < 0.65 && found[3] > 0.85, "{found:?}");
}

#[test]
fn a_condition_limits_the_neighbours_and_leaves_the_criteria() {
    let cohort = cleveland();
    let (model, queries) = (Sain::new().fit(&cohort).unwrap(), cohort.table().select(&[0, 1, 2, 3]));
    let ages = cohort.table().column("age").unwrap().numbers().unwrap();
    let older = model.predict_with(&queries, &Request::new().matching("age>=65").unwrap()).unwrap();
    for (older, plain) in older.iter().zip(model.predict(&queries).unwrap()) {
        assert!(
            older.neighbours.len() > 20
                && older.neighbours.iter().all(|near| ages[near.id.0 as usize] >= 65.0)
        );
        assert_abs_diff_eq!(criteria_total(older), criteria_total(&plain), epsilon = 1e-12);
    }
    let nobody = model.predict_with(&queries, &Request::new().matching("age>200").unwrap()).unwrap();
    assert!(nobody[0].neighbours.is_empty() && nobody[0].support == Some(0.0));
    assert!(model.predict_with(&queries, &Request::new().matching("height>2").unwrap()).is_err());
}

#[test]
fn classes_too_many_to_score_are_told_apart_by_the_neighbours() {
    // 400 classes of 10 rows each lie on a grid.
    let jitter = |row: usize, step: usize| (row * step % 97) as f64 / 200.0;
    let table = Table::new([
        Column::numeric("east", (0..4000).map(|row| (row % 20) as f64 + jitter(row, 13))),
        Column::numeric("north", (0..4000).map(|row| (row / 20 % 20) as f64 + jitter(row, 29))),
    ]);
    let classes = Labels::new((0..4000).map(|row| Some(format!("c{}", row % 400))));
    let cohort = Cohort::new(&table.unwrap(), Outcome::Classes(classes)).unwrap();
    let model = Sain::new().shares(false).fit(&cohort.select(&Vec::from_iter(400..4000))).unwrap();
    let answers = model.predict(&cohort.table().select(&Vec::from_iter(0..400))).unwrap();
    let is_right = |(row, answer): (usize, &Prediction)| answer.class().unwrap().label() == format!("c{row}");
    let right = share(answers.iter().enumerate().map(is_right));
    assert!(right > 0.85, "{right}");
    for answer in &answers {
        let why = answer.explanation.as_ref().unwrap();
        assert_abs_diff_eq!(
            why.base + criteria_total(answer) + neighbours_total(answer),
            why.score,
            epsilon = 1e-9
        );
    }
}
