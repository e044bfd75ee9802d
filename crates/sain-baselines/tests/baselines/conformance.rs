use sain_baselines::{BaggedTrees, BoostedTrees, Cox, Ridge, SubspaceKnn, Svm};
use sain_eval::conformance::Suite;

#[test]
fn every_baseline_conforms() {
    let mut failures = Vec::new();
    macro_rules! check {
        ($name:literal, $learner:expr) => {
            failures.extend(Suite::new().failures(&$learner).iter().map(|it| format!("{}: {it}", $name)))
        };
    }
    crate::each_classifier!(check);
    Suite::new().level(0.8).assert(&Ridge::new().level(0.8));
    Suite::new().level(0.8).assert(&Cox::new().level(0.8).horizon(1e3));
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn baselines_that_sample_their_records_conform() {
    Suite::new().assert(&Svm::new().max_rows(30));
    Suite::new().assert(&SubspaceKnn::new().k(3).max_rows(20));
    Suite::new().assert(&BaggedTrees::new().trees(30).max_rows(20));
    Suite::new().assert(&BoostedTrees::new().rounds(50).max_rows(30));
}
