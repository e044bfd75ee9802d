use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use approx::assert_abs_diff_eq;
use rand::RngExt;
use sain_core::{
    Choice, Cohort, Column, ErrorKind, Labels, Learner, Model, Outcome, Prediction, Progress, Result, Table,
};
use sain_eval::Measure::*;
use sain_eval::{Evaluator, Folds, PearsonScreen, Tuned, evaluate};
use sain_stats::{Moments, sigmoid};

use crate::support::{Line, LineModel, Rule, classes, quick, rng, uniform, with_signal, yes_with};

#[test]
fn copies_with_random_labels_are_learned_only_under_random_folds() {
    let mut rng = rng(4);
    let originals = classes(&uniform(60, 80, &mut rng), (0..60).map(|row| row % 2 == 0));
    let cohort = originals.select(&Vec::from_iter((0..240).map(|row| row % 60)));
    let accuracy = |folds| quick().folds(folds).evaluate(&Line(1.0), &cohort).unwrap().metrics[&Accuracy];
    assert!(accuracy(Folds::new().ungrouped()).value > 0.95);
    assert!(accuracy(Folds::new()).interval().contains(0.5));
}

/// Counts its fits, and offers leave-one-out.
struct Counting(AtomicUsize);

impl Learner for Counting {
    type Model = LineModel;

    fn fit(&self, cohort: &Cohort) -> Result<LineModel> {
        self.0.fetch_add(1, Ordering::Relaxed);
        Line(1e3).fit(cohort)
    }

    fn leave_one_out(&self, cohort: &Cohort) -> Option<Result<Vec<Prediction>>> {
        let patients = cohort.patients();
        let others = |row: usize| {
            cohort.select(&Vec::from_iter((0..cohort.len()).filter(|&it| patients[it] != patients[row])))
        };
        Some(
            (0..cohort.len())
                .map(|row| Line(1e3).fit(&others(row))?.predict_one(&cohort.table().record(row)))
                .collect(),
        )
    }
}

#[test]
fn leave_one_out_takes_the_shortcut_and_withholds_ranking() {
    let lone = with_signal(30, 0.0, &mut rng(5));
    let paired = lone.clone().with_groups((0..30).map(|row| row.max(1)).collect()).unwrap();
    for cohort in [lone, paired] {
        let (learner, evaluator) = (Counting(AtomicUsize::new(0)), quick().folds(Folds::leave_one_out()));
        let evaluation = evaluator.evaluate(&learner, &cohort).unwrap();
        assert_eq!(learner.0.into_inner(), 0);
        assert_eq!(evaluation, evaluator.evaluate(&Line(1e3), &cohort).unwrap());
        let contenders = sain_eval::Contenders::new().with("only", Counting(AtomicUsize::new(0)));
        let standing = evaluator.compare(&contenders, &cohort).unwrap().methods.remove(0);
        assert!(standing.evaluation == evaluation && standing.cost.model_bytes > 0);
        assert!(evaluation.score(Auc).is_none() && evaluation.curves.roc.is_empty());
        assert!(evaluation.notes.iter().any(|note| note.contains("withheld")));
    }
}

#[test]
fn auc_is_the_mean_of_the_folds_own() {
    let evaluation =
        quick().folds(Folds::k_fold(3)).evaluate(&Line(1.0), &with_signal(50, 1.0, &mut rng(6))).unwrap();
    let mut areas = Moments::default();
    for fold in evaluation.cases.chunk_by(|a, b| a.fold == b.fold) {
        let of = |class: &'static str| {
            fold.iter().filter(move |case| case.observed.to_string() == class).map(|case| {
                match &case.forecast {
                    sain_eval::Forecast::Classes { probabilities, .. } => probabilities[1],
                    _ => unreachable!(),
                }
            })
        };
        let wins: Vec<f64> = of("yes").flat_map(|yes| of("no").map(move |no| f64::from(yes > no))).collect();
        areas.add(sain_stats::mean(&wins, None), 1.0);
    }
    assert_abs_diff_eq!(evaluation.metrics[&Auc].value, areas.mean(), epsilon = 1e-12);
}

#[test]
fn abstaining_on_the_hard_cases_does_not_raise_the_score() {
    let cohort = with_signal(400, 4.0, &mut rng(7));
    let shy =
        Rule::new(
            |x| if x.abs() < 0.6 { Prediction::abstain("too close") } else { yes_with(sigmoid(4.0 * x)) },
        );
    let (shy, bold) = (quick().evaluate(&shy, &cohort).unwrap(), Rule::new(|x| yes_with(sigmoid(4.0 * x))));
    let bold = quick().evaluate(&bold, &cohort).unwrap().metrics[&Accuracy].value;
    assert!(
        shy.metrics[&Accuracy].value < bold && bold < shy.when_answered.as_ref().unwrap()[&Accuracy].value
    );
    let answered = shy.cases.iter().filter(|case| case.abstained.is_none()).count();
    assert_eq!(shy.metrics[&Answered].value, answered as f64 / 400.0);
    assert!(shy.to_string().contains("abstain (too close)"));
}

#[test]
fn subgroups_score_their_own_records_matched_by_id() {
    let (rule, whole) = (Rule::new(|x| yes_with(sigmoid(x))), with_signal(90, 2.0, &mut rng(8)));
    let source = Table::new([Column::nominal("site", (0..90).map(|row| ["a", "b", ""][row % 3]))]).unwrap();
    let cohort = whole.select(&Vec::from_iter((10..90).rev()));
    let by_site =
        quick().subgroups(["site"]).subgroup_source(&source).evaluate(&rule, &cohort).unwrap().subgroups;
    let names: Vec<_> = by_site.iter().map(|group| (group.value.as_str(), group.records)).collect();
    assert_eq!(names, [("a", 26), ("b", 27), ("missing", 27)]);
    let alone = quick().evaluate(&rule, &whole.select(&Vec::from_iter((12..90).step_by(3)))).unwrap();
    assert_abs_diff_eq!(by_site[0].metrics[&Brier].value, alone.metrics[&Brier].value, epsilon = 1e-12);

    let quarters = quick().subgroups(["x1"]).evaluate(&rule, &cohort).unwrap().subgroups;
    assert_eq!(Vec::from_iter(quarters.iter().map(|group| group.records)), [20; 4]);
}

#[test]
fn calibration_bins_follow_a_calibrated_model() {
    let cohort = with_signal(5000, 3.0, &mut rng(9));
    let bins = quick().level(0.999).evaluate(&Line(1e-3), &cohort).unwrap().curves.calibration;
    assert_eq!(Vec::from_iter(bins.iter().map(|bin| bin.records)), [500; 10]);
    assert!(bins.iter().all(|bin| bin.observed.interval().contains(bin.predicted)));
}

fn followed(times: impl Fn(usize) -> f64, events: impl Fn(usize) -> bool) -> Cohort {
    let outcome =
        Outcome::Survival { times: (0..40).map(&times).collect(), events: (0..40).map(events).collect() };
    Cohort::new(&uniform(40, 2, &mut rng(times(39) as u64)), outcome).unwrap()
}

#[test]
fn survival_scores_stop_at_a_stated_horizon() {
    let (short, long) =
        (followed(|row| row as f64, |row| row % 4 < 3), followed(|row| 3.0 * row as f64, |row| row % 2 == 0));
    let late = quick().horizon(1e3).evaluate(&Line(1.0), &short).unwrap();
    assert!(late.horizon == Some(38.0) && late.notes[0].contains("stop at 38"));
    let outside = quick().validate(&Line(1.0).fit(&short).unwrap(), &short, &long).unwrap();
    assert_eq!(outside.horizon, Some(39.0));
    for scores in [late.metrics, outside.metrics] {
        assert!([HarrellC, UnoC, Brier, IntegratedBrier].iter().all(|measure| scores.contains_key(measure)));
    }
    assert_eq!(quick().evaluate(&Line(1.0), &followed(|_| 0.0, |row| row < 9)).unwrap().horizon, Some(0.0));
    let error = evaluate(&Line(1.0), &followed(|row| row as f64, |_| false)).unwrap_err();
    assert!(error.to_string().contains("no record had the event"));
}

#[test]
fn rare_classes_and_classes_that_only_one_cohort_has_are_scored() {
    let mut rng = rng(11);
    let mut named = |rare: &str| {
        let labels = Labels::new(
            (0..40).map(|row| Some(if row == 0 { rare } else { ["m", "n"][rng.random_range(0..2)] })),
        );
        Cohort::new(&uniform(40, 2, &mut rng), Outcome::Classes(labels)).unwrap()
    };
    let (training, outside) = (named("a"), named("z"));
    assert_eq!(quick().evaluate(&Line(1.0), &training).unwrap().curves.confusion[0][0], 0.0);
    let evaluation = quick().validate(&Line(1.0).fit(&training).unwrap(), &training, &outside).unwrap();
    assert!(evaluation.classes == ["m", "n", "z", "a"] && evaluation.notes[0].ends_with(": z"));
}

#[test]
fn threads_change_no_bit_and_progress_reaches_the_end() {
    let (cohort, reports) = (with_signal(80, 2.0, &mut rng(12)), Arc::new(Mutex::new(Vec::new())));
    let sink = Arc::clone(&reports);
    let evaluator =
        quick().progress(Progress::new(move |done, total| sink.lock().unwrap().push((done, total))));
    let on = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| evaluator.evaluate(&Line(1.0), &cohort).unwrap())
    };
    assert_eq!(on(1), on(7));
    assert_eq!(reports.lock().unwrap()[..11], Vec::from_iter((0..=10).map(|done| (done, 10))));
    assert_ne!(on(1).metrics, quick().seed(1).evaluate(&Line(1.0), &cohort).unwrap().metrics);
}

#[test]
fn json_has_the_documented_shape_and_no_patient() {
    let json =
        serde_json::to_value(evaluate(&Line(1.0), &with_signal(40, 2.0, &mut rng(13))).unwrap()).unwrap();
    assert!(["value", "low", "high", "trivial"].iter().all(|key| json["metrics"]["auc"][key].is_f64()));
    assert!(json["positive"] == "yes" && json.get("cases").is_none());
}

#[test]
fn bad_settings_and_bad_predictions_are_errors() {
    let cohort = with_signal(30, 2.0, &mut rng(14));
    let new = Evaluator::new;
    for evaluator in [
        new().level(95.0),
        new().resamples(0),
        new().positive("?"),
        new().horizon(1.0),
        new().threshold(1.5),
        new().subgroups(["?"]),
    ] {
        assert!(evaluator.evaluate(&Line(1.0), &cohort).is_err());
    }
    assert!(evaluate(&Rule::new(|_| yes_with(f64::NAN)), &cohort).is_err());
    assert!(evaluate(&Line(1.0), &classes(cohort.table(), [true; 30])).is_err());
}

#[test]
fn a_subgroup_with_wrong_risks_stands_out() {
    let cohort = with_signal(3000, 2.0, &mut rng(15));
    let [x, site, ..] = cohort.table().columns() else { unreachable!() };
    let is_north = Vec::from_iter(site.numbers().unwrap().iter().map(|&it| it > 0.5));
    let shifted = x
        .numbers()
        .unwrap()
        .iter()
        .zip(&is_north)
        .map(|(x, &north)| 2.0 * x + f64::from(north))
        .collect::<Vec<_>>();
    let sites = Column::nominal("site", is_north.iter().map(|&north| if north { "north" } else { "south" }));
    let cohort = cohort.with_table(&Table::new([Column::numeric("x", shifted), sites]).unwrap()).unwrap();
    let evaluator = quick().level(0.99).subgroups(["site"]);
    let mut groups = evaluator.evaluate(&Rule::new(|x| yes_with(sigmoid(x))), &cohort).unwrap().subgroups;
    groups.sort_by_key(|group| group.records);
    let (north, south) = (&groups[0], &groups[1]);
    assert!(north.reference == "south" && south.differences.is_empty() && north.calibration.len() == 5);
    let gap = north.differences[&CalibrationIntercept];
    assert!(gap.interval().contains(-1.0) && gap.high < -0.5, "{gap}");
    assert!(north.differences[&Auc].interval().contains(0.0));
    assert!(north.mean_risk.is_some_and(|risk| risk.predicted > risk.observed + 0.1));
}

#[test]
fn each_fold_says_what_it_chose() {
    let learner = PearsonScreen::new(Tuned::over("penalty", [1e4, 1.0], Line)).most(1);
    let evaluation =
        quick().folds(Folds::k_fold(3)).evaluate(&learner, &with_signal(150, 4.0, &mut rng(16))).unwrap();
    assert_eq!(Vec::from_iter(evaluation.choices.iter().map(|it| it.fold)), [0, 1, 2]);
    assert_eq!(
        evaluation.choice_counts(),
        [(&Choice::new("criteria", "x0"), 3), (&Choice::new("penalty", 1), 3)]
    );
}

#[test]
fn the_table_of_predictions_gives_the_scores_again() {
    let cohort = with_signal(60, 2.0, &mut rng(17)).select(&Vec::from_iter(10..60));
    let evaluation = quick().folds(Folds::k_fold(3).repeats(2)).evaluate(&Line(1.0), &cohort).unwrap();
    let table = evaluation.predictions().unwrap();
    assert_eq!(table.ids(), [cohort.table().ids(); 2].concat());
    let risks = table.column("probability_yes").unwrap().numbers().unwrap();
    let truths = table.column("observed").unwrap().labels().unwrap().iter();
    let errors =
        risks.iter().zip(truths).map(|(risk, truth)| (risk - f64::from(truth == Some("yes"))).powi(2));
    assert_abs_diff_eq!(errors.sum::<f64>() / 100.0, evaluation.metrics[&Brier].value, epsilon = 1e-12);
}

#[test]
fn an_evaluation_and_a_comparison_can_be_cancelled() {
    use std::ops::ControlFlow::{Break, Continue};
    let evaluator =
        quick().progress(Progress::cancellable(|done, _| if done < 3 { Continue(()) } else { Break(()) }));
    let (cohort, contenders) =
        (with_signal(40, 2.0, &mut rng(18)), sain_eval::Contenders::new().with("a", Line(1.0)));
    assert_eq!(evaluator.evaluate(&Line(1.0), &cohort).unwrap_err().kind(), ErrorKind::Cancelled);
    assert_eq!(evaluator.compare(&contenders, &cohort).unwrap_err().kind(), ErrorKind::Cancelled);
}
