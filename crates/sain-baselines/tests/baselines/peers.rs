//! AUC beside scikit-learn 1.9's equivalents, whose figures `benches/peers/baselines.py` prints.

use sain_core::{Cohort, Learner, Outcome};
use sain_io::Reader;

use crate::{chances, committed, public};

/// Each baseline's name, and its peer's AUC on Cleveland and on SUPPORT.
const PEERS: [(&str, [f64; 2]); 11] = [
    ("naive-bayes", [0.9106, 0.8022]),
    ("logistic", [0.9081, 0.8543]),
    ("knn", [0.9019, 0.7995]),
    ("subspace-knn", [0.9167, 0.8416]),
    ("svm", [0.8990, 0.8374]),
    ("quadratic-svm", [0.9001, 0.8256]),
    ("cubic-svm", [0.8728, 0.8124]),
    ("mlp", [0.9135, 0.8402]),
    ("tree", [0.8049, 0.6974]),
    ("bagged-trees", [0.9112, 0.8606]),
    ("boosted-trees", [0.8843, 0.8641]),
];

/// The mean AUC, where fold f tests the rows whose number leaves f when divided by `every`.
fn auc(learner: &impl Learner, cohort: &Cohort, every: usize, folds: usize) -> f64 {
    let Outcome::Classes(labels) = cohort.outcome() else { panic!("the outcome is not a class") };
    let of_fold = |fold: usize| {
        let (test, train): (Vec<usize>, Vec<usize>) = (0..cohort.len()).partition(|row| row % every == fold);
        let scores =
            chances(learner, &cohort.select(&train), &cohort.table().select(&test), &labels.levels()[1]);
        let ranks = sain_stats::ranks(&scores, None);
        let ill = Vec::from_iter(test.iter().zip(ranks).filter(|(row, _)| labels.code(**row) == Some(1)));
        let (count, rank_sum) = (ill.len() as f64, ill.iter().map(|(_, rank)| rank).sum::<f64>());
        (rank_sum - count * (count + 1.0) / 2.0) / (count * (test.len() as f64 - count))
    };
    (0..folds).map(of_fold).sum::<f64>() / folds as f64
}

fn assert_level_with_peers(cohort: &Cohort, data_set: usize, every: usize, folds: usize) {
    let mut apart = Vec::new();
    macro_rules! check {
        ($name:literal, $learner:expr) => {
            let peer = PEERS.iter().find(|peer| peer.0 == $name).unwrap().1[data_set];
            let ours = auc(&$learner, cohort, every, folds);
            println!("{:14} {ours:.4} against {peer:.4}", $name);
            apart.extend(((ours - peer).abs() > 0.02).then_some($name));
        };
    }
    crate::each_classifier!(check);
    check!("mlp", sain_neural::Mlp::new());
    assert!(apart.is_empty(), "more than 0.02 from scikit-learn: {apart:?}");
}

#[test]
fn level_with_scikit_learn_on_cleveland() {
    let table =
        Reader::new().categorical(["cp", "restecg", "thal"]).read(committed("cleveland.csv")).unwrap();
    assert_level_with_peers(&table.labelled("disease").unwrap(), 0, 10, 10);
}

#[test]
#[ignore = "needs SAIN_DATA"]
fn level_with_scikit_learn_on_support() {
    let known_later = "id death d.time slos charges totcst totmcst avtisst sfdm2 dnr dnrday surv2m surv6m prg2m prg6m sps aps";
    let table = Reader::new().ignore(known_later.split(' ')).read(public("support2/support2.csv")).unwrap();
    assert_level_with_peers(&table.labelled("hospdead").unwrap(), 1, 4, 1);
}
