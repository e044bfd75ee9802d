use sain_core::{Column, Learner, Model, Table, Target};
use sain_eval::conformance::Suite;
use sain_neural::{Activation, Mlp};

use crate::{cleveland, held_out, scatter};

#[test]
fn it_conforms() {
    Suite::new().assert(&Mlp::new());
}

#[test]
fn it_learns_quadrants_and_exclusive_or() {
    let quadrant = |row| usize::from(scatter(row, 0) > 0.0) * 2 + usize::from(scatter(row, 1) > 0.0);
    for (names, learner) in
        [(["a", "b", "c", "d"], Mlp::new()), (["a", "b", "b", "a"], Mlp::new().activation(Activation::Tanh))]
    {
        let input = |name, column| Column::numeric(name, (0..600).map(|row| scatter(row, column)));
        let classes = Column::nominal("class", (0..600).map(|row| names[quadrant(row)]));
        let cohort = Table::new([input("x", 0), input("y", 1), classes]).unwrap().labelled("class").unwrap();
        let answers =
            learner.fit(&cohort.select(&Vec::from_iter(0..400))).unwrap().predict(cohort.table()).unwrap();
        let right =
            (400..600).filter(|&row| answers[row].class().unwrap().label() == names[quadrant(row)]).count();
        assert!(right >= 185, "{right} of 200");
    }
}

#[test]
fn cleveland_is_within_reach_of_scikit_learn() {
    let auc = (0..5).map(|fold| held_out(&Mlp::new(), &cleveland(), fold).1).sum::<f64>() / 5.0;
    // MLPClassifier((10, 5), activation="logistic") on these folds.
    assert!(auc > 0.9072 - 0.02, "{auc}");
}

#[test]
#[ignore = "needs SAIN_DATA"]
fn support2_is_within_reach_of_scikit_learn() {
    let path = std::path::Path::new(&std::env::var("SAIN_DATA").unwrap()).join("support2/support2.csv");
    let known_later = "id death d.time slos charges totcst totmcst avtisst sfdm2 dnr dnrday \
                       surv2m surv6m prg2m prg6m sps aps";
    let table = sain_io::Reader::new().ignore(known_later.split(' ')).read(path).unwrap();
    let (_, auc) = held_out(&Mlp::new(), &table.cohort(&Target::classes("hospdead")).unwrap(), 0);
    // MLPClassifier((10, 5), activation="logistic") on this fold.
    assert!(auc > 0.8236 - 0.02, "{auc}");
}

#[test]
fn bad_settings_are_named() {
    for (learner, named) in [
        (Mlp::new().hidden([0]), "hidden layer"),
        (Mlp::new().hidden([4096, 4096]), "limit"),
        (Mlp::new().penalty(f64::NAN), "penalty"),
        (Mlp::new().learning_rate(0.0), "learning-rate"),
        (Mlp::new().epochs(0), "epochs"),
    ] {
        assert!(learner.fit(&cleveland()).unwrap_err().to_string().contains(named), "{named}");
    }
}
