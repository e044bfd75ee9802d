use approx::assert_abs_diff_eq;
use sain_core::{Learner, Model, Task, Value};
use sain_model::Sain;

use super::{Simulation, TASKS, share};
use crate::fixtures::cleveland;

#[test]
fn importance_shapes_and_pairs_match_the_true_law() {
    let law = |x: &[f64]| 1.2 * x[0] + 0.8 * (x[1].abs() - 0.8) + x[2] * x[3];
    for task in TASKS {
        let overview = Sain::new()
            .fit(&Simulation::new(1500, 6, 1, law).cohort(task))
            .unwrap()
            .overview(None)
            .unwrap()
            .unwrap();
        let effect = |name: &str| overview.criteria.iter().find(|effect| effect.name == name).unwrap();
        // The mean size of a standard normal is 0.8. Penalties and the neighbours take some of that.
        assert_eq!(overview.criteria[0].name, "x0");
        assert_abs_diff_eq!(effect("x0").importance, 1.2 * 0.8, epsilon = 0.3);
        assert!(effect("x5").importance < 0.1, "{task}");

        let truth =
            |name, x: f64| if name == "x0" { law(&[x, 0.8, 0.0, 0.0]) } else { law(&[0.0, x, 0.0, 0.0]) };
        let covered = ["x0", "x1"].into_iter().flat_map(|name| {
            effect(name)
                .shape
                .iter()
                .map(move |it| it.interval.unwrap().contains(truth(name, it.value.as_number().unwrap())))
        });
        // What a hazard model leaves unexplained flattens all its effects, so there only the form of a shape is held to.
        assert!(task == Task::Survival || share(covered) > 0.75, "{task}");
        for name in ["x0", "x1"] {
            let points = effect(name)
                .shape
                .iter()
                .map(|it| (it.contribution, truth(name, it.value.as_number().unwrap())));
            let (found, expected): (Vec<f64>, Vec<f64>) = points.unzip();
            assert!(sain_stats::pearson(&found, &expected, None).unwrap() > 0.9, "{task}, {name}");
        }

        let mut pair = overview.pairs[0].names.clone();
        pair.sort();
        assert_eq!(pair, ["x2", "x3"]);
        assert!(overview.pairs[0].strength > 2.0 * overview.pairs[1].strength, "{:?}", overview.pairs);
        assert_abs_diff_eq!(overview.distance.iter().map(|it| it.1).sum::<f64>(), 1.0, epsilon = 1e-9);
        assert_eq!(overview.time.is_some(), task == Task::Survival);
    }
}

#[test]
fn categories_and_gaps_have_points_of_their_own() {
    let overview = Sain::new().fit(&cleveland()).unwrap().overview(None).unwrap().unwrap();
    let effect = |name: &str| overview.criteria.iter().find(|effect| effect.name == name).unwrap();
    assert_eq!((effect("cp").shape.len(), effect("cp").class.as_deref()), (4, Some("yes")));
    // Each further blocked vessel raises the risk. Four records lack the count.
    let vessels = &effect("ca").shape;
    assert!(
        vessels[..3].is_sorted_by(|a, b| a.contribution < b.contribution)
            && vessels[4].value == Value::Missing
    );
}
