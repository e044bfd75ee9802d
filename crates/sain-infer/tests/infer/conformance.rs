use sain_eval::conformance::Suite;
use sain_infer::{Delta, LabelTransfer, Local, Refit, Scope, Score, Wwknn};

#[test]
fn delta_conforms() {
    Suite::new().assert(&Delta::new());
    Suite::new().level(0.8).assert(&Delta::new().k(15).distance_weighted(true).level(0.8).horizon(1e3));
}

#[test]
fn wwknn_conforms() {
    Suite::new().assert(&Wwknn::new());
    Suite::new().assert(&Wwknn::new().scope(Scope::Global).score(Score::SignalToNoise));
}

#[test]
fn label_transfer_conforms() {
    Suite::new().assert(&LabelTransfer::new());
}

#[test]
fn a_refitted_learner_conforms() {
    Suite::new().assert(&Local::new(Refit(Delta::new().k(9))).k(15));
}
