use sain_core::{Cohort, Target};
use sain_eval::{Contenders, Evaluator, Folds, Measure};
use sain_infer::{Delta, Wwknn};
use sain_report::ValidationReport;

use crate::fixtures::*;

fn page(name: &str, evaluator: Evaluator, cohort: &Cohort) -> String {
    let evaluation = evaluator.resamples(100).evaluate(&Delta::new().listed(0), cohort).unwrap();
    kept(name, &ValidationReport::new("delta", &evaluation, cohort).setting("k", 11).render())
}

#[test]
fn a_diagnosis_gets_every_curve_the_cohort_and_the_settings() {
    let evaluator = Evaluator::new().folds(Folds::leave_one_out().seed(4242)).subgroups(["sex", "age"]);
    let page = page("validation-loo", evaluator, &cleveland());
    assert_says(
        &page,
        &["249 right", "54 wrong", "<td>0.822 ", "Confusion matrix", "most confident mistakes"],
    );
    assert_says(
        &page,
        &["303 records, 98% of them complete", "56 (48 to 61)", "4\u{a0}(1%)", "sex: 0", "4242"],
    );
    let page = self::page("validation", Evaluator::new().subgroups(["sex", "age"]), &cleveland());
    assert_says(
        &page,
        &[
            "delta: AUC 0.",
            "ROC curve",
            "Calibration",
            "Decision curve",
            "10 stratified folds",
            "Internal validation",
            "Calibration by sex",
            "Less the largest",
        ],
    );
}

#[test]
fn survival_and_numbers_get_the_plots_that_apply() {
    let survival = page("validation-survival", Evaluator::new(), &heart_failure());
    assert_says(&survival, &["96 events", "Error over time", "risk and follow-up", "Calibration"]);
    let numbers =
        page("validation-number", Evaluator::new(), &read("urine").cohort(&Target::numbers("calc")).unwrap());
    assert_says(&numbers, &["RMSE", "Observed"]);
    assert!(!numbers.contains("ROC") && !survival.contains("Confusion"));
}

#[test]
fn a_comparison_lists_every_method_and_names_the_best() {
    let (cohort, mut contenders) = (cleveland(), Contenders::new());
    for k in [1, 3, 7, 15, 31, 61] {
        contenders = contenders.with(format!("delta {k}"), Delta::new().k(k).listed(0));
    }
    let contenders = contenders.with(HOSTILE, Wwknn::new().listed(0)).with("broken", Delta::new().k(0));
    let comparison = Evaluator::new().resamples(100).compare(&contenders, &cohort).unwrap();
    let auc = |method: &sain_eval::Standing| method.evaluation.metrics[&Measure::Auc].value;
    let best = comparison.methods.iter().max_by(|a, b| auc(a).total_cmp(&auc(b))).unwrap();
    let page = kept("comparison", &ValidationReport::of_comparison(&comparison, &cohort).render());
    assert_says(
        &page,
        &[
            &format!("Best here is {}: AUC", best.name),
            "delta 3<",
            "Less delta 1",
            "broken is skipped: k is 0",
        ],
    );
}

#[test]
fn seventy_five_classes_of_100_000_rows_make_a_small_page() {
    let cohort = many_classes(100_000, 1);
    let evaluator = Evaluator::new().folds(Folds::hold_out(0.05).ungrouped());
    let page = page("validation-75", evaluator, &cohort);
    assert_says(&page, &["100000 records", "The commonest confusions", "71 other"]);
    assert!(page.len() < 600_000, "{} bytes", page.len());
}

#[test]
fn an_outside_cohort_has_its_own_words_and_stands_beside_the_first() {
    let (training, hungarian) = (cleveland(), read("hungarian").labelled("num").unwrap());
    let sain_core::Outcome::Classes(labels) = hungarian.outcome() else { unreachable!() };
    let named =
        sain_core::Outcome::Classes(sain_core::Labels::from_codes(&["no", "yes"], labels.codes().to_vec()));
    let hungarian = Cohort::new(hungarian.table(), named).unwrap();
    let evaluation = Evaluator::new()
        .resamples(100)
        .outside(&hungarian)
        .evaluate(&Delta::new().listed(0), &training)
        .unwrap();
    let page = kept(
        "validation-outside",
        &ValidationReport::new("delta", &evaluation, &hungarian).command("sain <x>").render(),
    );
    assert_says(
        &page,
        &[
            "External validation: fitted on 303",
            "the observed one is 36%",
            "as unfamiliar",
            "<code>sain &lt;x&gt;",
        ],
    );
    assert_says(&page, &["disease: yes</th><td>46%</td><td>36%</td>", "99% missing"]);
    assert!(!page.contains("folds"));
    let page = self::page("validation-split", Evaluator::new().split_at("age", 60), &training);
    assert_says(&page, &["fitted on the 212 before age 60, and tested on 91 records"]);
}

#[test]
fn each_competing_cause_has_its_scores() {
    let cohort = heart_failure();
    let sain_core::Outcome::Survival { events, .. } = cohort.outcome() else { unreachable!() };
    let causes = sain_core::Labels::new(
        events.iter().zip(0..).map(|(event, row)| event.then_some(["pump", "sudden"][row % 2])),
    );
    let cohort = cohort.clone().with_causes(causes).unwrap();
    let page = page("validation-causes", Evaluator::new().folds(Folds::k_fold(3)), &cohort);
    assert_says(&page, &["first event of any cause", "Cause pump", "Cause sudden"]);
    assert_eq!(page.matches(">Decision curve<").count(), 3);
}
