//! The dense neighbour vote against a plain scan, and `PcaKnn` against each distance's definition.

use approx::assert_abs_diff_eq;
use sain_core::ndarray::{Array2, ArrayView1, Axis, array};
use sain_core::{Cohort, Flag, Labels, Learner, Model, Outcome, Prediction, Table};
use sain_eval::Folds;
use sain_eval::conformance::Suite;
use sain_infer::{Ballot, Pca, PcaDistance, PcaKnn, Voters};
use sain_stats::{Cholesky, pearson, ranks, rising_order};

use crate::pca::{noise, uneven};

/// Distances this close, relative to their size, are tied.
const TIE: f64 = 5e-11;

fn table(matrix: &Array2<f64>) -> Table {
    Table::from_array((0..matrix.ncols()).map(|column| format!("g{column}")), matrix.view()).unwrap()
}

pub(crate) fn cohort(matrix: &Array2<f64>, class: impl Fn(usize) -> usize) -> Cohort {
    let labels = Labels::new((0..matrix.nrows()).map(|row| Some(class(row).to_string())));
    Cohort::new(&table(matrix), Outcome::Classes(labels)).unwrap()
}

/// The share of each of three classes, dealt by row, where the rows tied at the k-th place share it.
fn plain_vote(distances: &[f64], k: usize, ballot: Ballot) -> Vec<f64> {
    let k = k.min(distances.len());
    let kth = distances[rising_order(distances)[k - 1]];
    let count = |keep: fn(f64, f64) -> bool| distances.iter().filter(|&&d| keep(d, kth)).count() as f64;
    let tied_share =
        (k as f64 - count(|d, kth| d < kth - TIE * kth)) / count(|d, kth| (d - kth).abs() <= TIE * kth);
    let (mut votes, has_match) = (vec![0.0; 3], distances.contains(&0.0));
    for (row, &d) in distances.iter().enumerate().filter(|(_, d)| **d <= kth + TIE * kth) {
        let closeness = match ballot {
            Ballot::Equal => 1.0,
            Ballot::InverseSquare if has_match => f64::from(d == 0.0),
            Ballot::InverseSquare => d.powi(-2),
        };
        votes[row % 3] += closeness * if d < kth - TIE * kth { 1.0 } else { tied_share };
    }
    votes.iter().map(|vote| vote / votes.iter().sum::<f64>()).collect()
}

type Measure<'a> = &'a dyn Fn(ArrayView1<f64>, ArrayView1<f64>) -> f64;

fn euclidean(a: ArrayView1<f64>, b: ArrayView1<f64>) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt()
}

#[track_caller]
fn assert_votes(
    answers: &[Prediction],
    [points, queries]: [&Array2<f64>; 2],
    measure: Measure,
    k: usize,
    ballot: Ballot,
) {
    assert_eq!(answers.len(), queries.nrows());
    for (answer, query) in answers.iter().zip(queries.rows()) {
        let distances = Vec::from_iter(points.rows().into_iter().map(|point| measure(query, point)));
        let expected = plain_vote(&distances, k, ballot);
        assert_abs_diff_eq!(answer.class().unwrap().probabilities[..], expected[..], epsilon = 1e-9);
        assert_eq!(answer.neighbours.len(), k.min(points.nrows()));
        assert!(answer.neighbours.is_sorted_by_key(|neighbour| neighbour.distance));
        assert!(answer.neighbours.iter().all(|neighbour| (0.0..=1.0).contains(&neighbour.distance)));
    }
}

#[test]
fn the_search_equals_a_plain_scan() {
    let shapes: [fn(f64) -> f64; 4] = [
        |x| x,
        // Ties and copies.
        |x| (3.0 * x).round(),
        // Clusters far tighter than an f32 resolves.
        |x| 1e5 * (2.0 * x).round() + x * 1e-3,
        |x| x.powi(-3),
    ];
    for (shape, width) in shapes.into_iter().flat_map(|shape| [1, 3, 21].map(|width| (shape, width))) {
        let (points, queries) = (noise(0, (1300, width)).mapv(shape), noise(1, (40, width)).mapv(shape));
        let voters = Voters::new(points.view(), &cohort(&points, |row| row % 3)).unwrap();
        for (k, ballot) in
            [(1, Ballot::Equal), (7, Ballot::InverseSquare), (300, Ballot::Equal), (2000, Ballot::Equal)]
        {
            let answers = voters.predict(queries.view(), k, ballot).unwrap();
            assert_votes(&answers, [&points, &queries], &euclidean, k, ballot);
        }
    }
}

#[test]
fn each_distance_follows_its_definition() {
    let all = uneven((130, 6));
    let rows = |range: std::ops::Range<usize>| all.select(Axis(0), &Vec::from_iter(range));
    let (training, queries) = (rows(0..100), rows(100..130));
    let fit = |distance| {
        let learner = PcaKnn::new().pca(Pca::new().share(1.0)).distance(distance);
        learner.fit(&cohort(&training, |row| row % 3)).unwrap()
    };
    let check = |distance, both: [&Array2<f64>; 2], measure: Measure| {
        assert_votes(
            &fit(distance).predict(&table(&queries)).unwrap(),
            both,
            measure,
            5,
            Ballot::InverseSquare,
        );
    };
    // With every component kept, the rotation changes neither of these.
    let deviations = training.std_axis(Axis(0), 1.0);
    check(PcaDistance::Euclidean, [&(&training / &deviations), &(&queries / &deviations)], &euclidean);
    let centred = &training - training.mean_axis(Axis(0)).unwrap();
    let precision = Cholesky::new(centred.t().dot(&centred).view()).unwrap().inverse();
    check(PcaDistance::Mahalanobis, [&training, &queries], &|a, b| {
        (&a - &b).dot(&precision.dot(&(&a - &b))).sqrt()
    });

    let [known, asked] =
        [&training, &queries].map(|rows| fit(PcaDistance::Euclidean).pca().scores(&table(rows)).unwrap());
    let deviations = known.std_axis(Axis(0), 1.0);
    check(PcaDistance::Standardised, [&(&known / &deviations), &(&asked / &deviations)], &euclidean);
    check(PcaDistance::Spearman, [&known, &asked], &|a, b| {
        let (a, b) = (ranks(&a.to_vec(), None), ranks(&b.to_vec(), None));
        if a == b { 0.0 } else { 1.0 - pearson(&a, &b, None).unwrap() }
    });
}

#[test]
fn a_tie_survives_the_rotation_and_is_flagged() {
    let points = array![[0.1, 0.3], [0.5, 0.7], [2.0, 0.9], [3.0, 5.0]];
    let learner = PcaKnn::new().k(1).pca(Pca::new().share(1.0));
    let answers = learner
        .fit(&cohort(&points, |row| row))
        .unwrap()
        .predict(&table(&array![[0.5, 0.3], [0.3, 0.5]]))
        .unwrap();
    assert_eq!(answers[0].flags, []);
    assert_abs_diff_eq!(answers[1].class().unwrap().probability("0"), 0.5, epsilon = 1e-12);
    assert_eq!(answers[1].flags, [Flag::Tied]);
}

#[test]
fn a_class_of_one_record_wins_near_it() {
    let points = noise(0, (200, 4));
    let model = PcaKnn::new().fit(&cohort(&points, |row| usize::from(row == 7))).unwrap();
    let answers = model.predict(&table(&(points.select(Axis(0), &[7, 7]) + array![[0.0], [0.01]]))).unwrap();
    assert_eq!(answers[0].class().unwrap().probability("1"), 1.0);
    assert_eq!(answers[1].class().unwrap().label(), "1");
}

#[test]
fn one_record_gets_the_answer_and_flags_of_its_row_in_a_batch() {
    let (mut known, mut asked) = (uneven((40, 50)), uneven((47, 50)) + 0.5);
    (known[[3, 7]], asked[[0, 7]], asked[[1, 8]]) = (f64::NAN, f64::NAN, f64::NAN);
    asked.row_mut(2).fill(f64::NAN);
    let (model, queries) = (PcaKnn::new().fit(&cohort(&known, |row| row % 3)).unwrap(), table(&asked));
    let answers = model.predict(&queries).unwrap();
    assert!(answers.iter().any(|answer| !answer.flags.is_empty()));
    for (row, answer) in answers.iter().enumerate() {
        assert_eq!(&model.predict_one(&queries.record(row)).unwrap(), answer);
        assert_eq!(&model.predict(&queries.select(&[row])).unwrap()[0], answer);
    }
}

#[test]
fn a_sweep_equals_a_fit_for_each_k() {
    let (cohort, queries) = (cohort(&noise(0, (600, 3)).round(), |row| row % 7), table(&noise(1, (20, 3))));
    let swept = PcaKnn::new().fit(&cohort).unwrap().sweep(&queries, &[90, 1, 4]).unwrap();
    assert_eq!(
        swept,
        [90, 1, 4].map(|k| PcaKnn::new().k(k).fit(&cohort).unwrap().predict(&queries).unwrap())
    );
}

#[test]
fn copies_score_under_random_folds_but_not_under_grouped_ones() {
    let genes = Vec::from_iter((0..281).map(|row| row % 80));
    let cohort = cohort(&noise(0, (80, 117)).select(Axis(0), &genes), |row| genes[row] % 76)
        .with_groups(genes.clone())
        .unwrap();
    let accuracy = |folds: Folds| PcaKnn::new().sweep(&cohort, &folds, &[1]).unwrap()[0];
    assert!(accuracy(Folds::new().ungrouped()) > 0.95);
    assert!(accuracy(Folds::new()) < 0.05);
}

#[test]
fn noise_scores_as_chance_does() {
    let accuracy =
        PcaKnn::new().sweep(&cohort(&noise(0, (200, 300)), |row| row % 2), &Folds::k_fold(4), &[1, 9]);
    assert_abs_diff_eq!(accuracy.unwrap()[..], [0.5, 0.5][..], epsilon = 0.11);
}

#[test]
fn bad_input_is_an_error_or_an_abstention() {
    let points = noise(0, (9, 1));
    let cohort = cohort(&points, |row| row % 3);
    assert!(PcaKnn::new().k(0).fit(&cohort).is_err());
    assert!(
        PcaKnn::new().distance(PcaDistance::Spearman).fit(&cohort).unwrap_err().to_string().contains("ranks")
    );
    assert!(Voters::new(noise(0, (8, 1)).view(), &cohort).is_err());
    assert!(Voters::new((&points * f64::NAN).view(), &cohort).is_err());
    let voters = Voters::new(points.view(), &cohort).unwrap();
    assert!(voters.predict(noise(0, (1, 2)).view(), 1, Ballot::Equal).is_err());
    let answers =
        voters.predict(array![[f64::NAN], [1e90], [f64::MAX]].view(), 1, Ballot::InverseSquare).unwrap();
    assert_eq!(
        Vec::from_iter(answers.iter().map(|answer| answer.abstained().is_some())),
        [true, false, true]
    );
}

#[test]
fn conforms() {
    Suite::new().assert(&PcaKnn::new());
    Suite::new().assert(&PcaKnn::new().ballot(Ballot::Equal).distance(PcaDistance::Mahalanobis));
    Suite::new().assert(&Pca::new().components(2).before(PcaKnn::new()));
}
