use approx::assert_abs_diff_eq;
use rand::RngExt;
use sain_core::{Cohort, Column, Field, Kind, Learner, Missing, Model, Outcome, Table, Value, record};
use sain_encode::Metric;
use sain_infer::{Ranking, Scope, Score, Wwknn};
use sain_metric::{Distance, MissingRule};

use crate::fixtures::{GAP, cleveland, labelled, probability, rng, unit};

const X: [f64; 6] = [0.1, 0.2, 0.3, 0.6, 0.7, 0.9];
const Y: [f64; 6] = [0.9, 0.3, 0.6, 0.4, 0.8, 0.5];

fn reference() -> Cohort {
    labelled([unit("x", X), unit("y", Y)], "AAABBB")
}

fn scores(ranking: Ranking, cohort: &Cohort) -> Vec<f64> {
    let ranked = ranking.fit(cohort).unwrap();
    let score = |column: &Column| ranked.iter().find(|entry| entry.criterion == column.name()).unwrap().score;
    cohort.table().columns().iter().map(score).collect()
}

#[test]
fn the_reference_example_gives_its_scores_and_probabilities() {
    let cases = [
        (Score::Welch, [5.05964426, 0.15811388], 0.4015748031),
        (Score::SignalToNoise, [2.11010093, 0.06559529], 0.4015664904),
    ];
    for (score, expected, share) in cases {
        assert_abs_diff_eq!(
            scores(Ranking::new().score(score), &reference())[..],
            expected[..],
            epsilon = 1e-8
        );
        for scope in [Scope::Local, Scope::Global] {
            let model = Wwknn::new().k(6).score(score).scope(scope).fit(&reference()).unwrap();
            let query = Table::from_records(&[record! { "x" => 0.4, "y" => 0.5 }]).unwrap();
            let answer = model.predict(&query).unwrap().remove(0);
            assert_abs_diff_eq!(probability(&answer, "B"), share, epsilon = 1e-10);
            let weight = expected[0] / (expected[0] + expected[1]);
            assert_abs_diff_eq!(model.weights(&query).unwrap()[0][0], weight, epsilon = 1e-8);
            assert_abs_diff_eq!(answer.neighbours[0].shares[0].amount, 0.1 * weight, epsilon = 1e-8);
        }
    }
}

/// The expected figures are SciPy's `ttest_ind(equal_var=False)`.
#[test]
fn the_ranking_of_cleveland_is_welchs_t() {
    let ranking = Ranking::new().fit(&cleveland()).unwrap();
    let score = |name: &str| ranking.iter().find(|entry| entry.criterion == name).unwrap().score;
    let expected = [8.637561263884608, 8.073294591492592, 7.857935605524213, 0.4366232673551633];
    assert_abs_diff_eq!(["ca", "exang", "thalach", "fbs"].map(score)[..], expected[..], epsilon = 1e-9);
    assert_eq!(ranking[12].criterion, "fbs");
    assert_abs_diff_eq!(ranking.iter().map(|entry| entry.weight).sum::<f64>(), 1.0, epsilon = 1e-12);
}

#[test]
fn two_categories_score_as_the_numbers_0_and_1() {
    let coded = unit("coded", [0.0, 0.0, 1.0, 0.0, GAP, 1.0, 1.0, 0.0, 1.0, 1.0]);
    let named = Column::nominal("named", ["m", "m", "f", "m", "", "f", "f", "m", "f", "f"]);
    let found = scores(Ranking::new(), &labelled([coded, named], "AAAAABBBBB"));
    assert_abs_diff_eq!(found[..], [0.55 / (0.25 / 4.0 + 0.2 / 5.0_f64).sqrt(); 2][..], epsilon = 1e-12);
}

struct Gap;

impl Distance for Gap {
    fn distance(&self, a: &Value, b: &Value) -> f64 {
        (a.as_number().unwrap() - b.as_number().unwrap()).abs()
    }
}

#[test]
fn a_criterion_known_only_by_its_distances_scores_as_a_number_would() {
    let opaque = Ranking::new().metric(Metric::new().distance("x", Gap));
    assert_abs_diff_eq!(scores(opaque.clone(), &reference())[0], 5.05964426, epsilon = 1e-6);
    let rng = &mut rng(1);
    let values: Vec<f64> =
        (0..3000).map(|row| 0.4 * f64::from(row % 2) + 0.6 * rng.random::<f64>()).collect();
    let found = scores(opaque, &labelled([unit("x", values.clone()), unit("y", values)], &"AB".repeat(1500)));
    assert!((found[0] / found[1] - 1.0).abs() < 0.15, "a sample of the pairs gives {found:?}");
}

#[test]
fn a_telling_bit_string_outweighs_a_noisy_number() {
    let rng = &mut rng(2);
    let bits = (0..60).map(|row| Vec::from_iter((0..32).map(|_| rng.random_bool([0.2, 0.8][row % 2]))));
    let bits = Column::from_values(Field::new("bits", Kind::Bits), bits).unwrap();
    let cohort = labelled([bits, unit("noise", (0..60).map(|_| rng.random()))], &"AB".repeat(30));
    let model = Wwknn::new().k(60).fit(&cohort).unwrap();
    assert!(model.weights(&cohort.table().select(&[0])).unwrap()[0][0] > 0.7);
}

#[test]
fn many_classes_average_one_against_the_rest() {
    let x = || [unit("x", [0.0, 0.2, 0.4, 0.3, 0.5, 0.8, 0.6, 0.8, 1.0])];
    let each = ["AAAZZZZZZ", "ZZZBBBZZZ", "ZZZZZZCCC"]
        .map(|classes| scores(Ranking::new(), &labelled(x(), classes))[0]);
    let together = scores(Ranking::new(), &labelled(x(), "AAABBBCCC"))[0];
    assert_abs_diff_eq!(together, each.iter().sum::<f64>() / 3.0, epsilon = 1e-12);
}

#[test]
fn one_class_or_no_difference_keeps_the_starting_weights() {
    let learner = Wwknn::new().metric(Metric::new().weights([("x", 3.0)]));
    let alike = [0.1, 0.3, 0.7, 0.7, 0.1, 0.3];
    for cohort in [
        labelled([unit("x", X), unit("y", Y)], "AAAAAA"),
        labelled([unit("x", alike), unit("y", alike)], "AAABBB"),
    ] {
        assert_eq!(learner.fit(&cohort).unwrap().weights(cohort.table()).unwrap()[0], [0.75, 0.25]);
    }
}

#[test]
fn a_criterion_given_no_weight_gains_none() {
    let model = Wwknn::new().metric(Metric::new().weights([("x", 0.0)])).fit(&reference()).unwrap();
    assert_eq!(model.weights(reference().table()).unwrap()[0], [0.0, 1.0]);
}

#[test]
fn a_tiny_gap_with_no_spread_gets_no_huge_weight() {
    let accident = unit("accident", [0.500, 0.500, 0.500, 0.501, 0.501, 0.501, 0.0, 1.0]);
    let real = unit("real", X.into_iter().chain([0.0, 1.0]));
    let model = Wwknn::new().k(6).fit(&labelled([accident, real], "AAABBBAB")).unwrap();
    let query = Table::from_records(&[record! { "accident" => 0.5, "real" => 0.5 }]).unwrap();
    assert!(model.weights(&query).unwrap()[0][0] < 0.01);
}

#[test]
fn neighbours_all_at_distance_zero_vote_equally() {
    let model = Wwknn::new().fit(&labelled([unit("x", [0.5; 4])], "AAAB")).unwrap();
    assert_eq!(probability(&model.predict_one(&record! { "x" => 0.5 }).unwrap(), "B"), 0.25);
}

#[test]
fn a_query_that_lacks_the_only_telling_criterion_is_still_answered() {
    let cohort = labelled([unit("x", X), unit("y", [0.5; 6])], "AAABBB");
    let model = Wwknn::new().metric(Metric::new().missing(MissingRule::Skip)).fit(&cohort).unwrap();
    assert_eq!(probability(&model.predict_one(&record! { "x" => Missing, "y" => 0.5 }).unwrap(), "B"), 0.5);
}

#[test]
fn global_scores_are_never_learned_from_the_record_left_out() {
    assert!(Wwknn::new().scope(Scope::Global).leave_one_out(&reference()).is_none());
}

#[test]
fn numbers_are_ranked_by_a_split_at_the_median() {
    for numbers in [[1.0, 2.0, 3.0, 7.0, 8.0, 9.0], [1.0, 2.0, 3.0, 9.0, 9.0, 9.0]] {
        let cohort = Cohort::new(reference().table(), Outcome::Numbers(numbers.into())).unwrap();
        assert_abs_diff_eq!(scores(Ranking::new(), &cohort)[0], 5.05964426, epsilon = 1e-8);
    }
}

/// The same four lead by the likelihood ratios of scikit-survival's Cox fits, one criterion at a time.
#[test]
fn survival_is_ranked_as_cox_regression_ranks_it() {
    let table =
        sain_io::read_table(concat!(env!("CARGO_MANIFEST_DIR"), "/../../data/heart-failure.csv")).unwrap();
    let cohort = table.cohort(&sain_core::Target::survival("time", "DEATH_EVENT")).unwrap();
    let mut first =
        Vec::from_iter(Ranking::new().fit(&cohort).unwrap().into_iter().take(4).map(|entry| entry.criterion));
    first.sort();
    assert_eq!(first, ["age", "ejection_fraction", "serum_creatinine", "serum_sodium"]);
}
