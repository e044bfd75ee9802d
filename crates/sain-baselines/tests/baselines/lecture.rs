//! The three tables of J.-C. Franchitti's lecture on machine learning in health care.

use sain_baselines::{Logistic, NaiveBayes};
use sain_core::{Cohort, Learner, Model, Table, record};
use sain_encode::Scaling;
use sain_io::Reader;

use crate::assert_close;

const LIPIDS_14: &str =
    "triglyceride,cholesterol,hdl,ldl,hyperlipemia 3.62,7,2.75,3.13,1 1.65,6.06,1.1,5.15,1
    1.81,6.62,1.62,4.8,1 2.26,5.58,1.67,3.49,1 2.65,5.89,1.29,3.83,1 1.88,5.4,1.27,3.83,1
    5.57,6.12,0.98,3.4,1 6.13,1,4.14,1.65,0 5.97,1.06,4.67,2.82,0 6.27,1.17,4.43,1.22,0
    4.87,1.47,3.04,2.22,0 6.2,1.53,4.16,2.84,0 5.54,1.36,3.63,1.01,0 3.24,1.35,1.82,0.97,0";
const LIPIDS_20: &str =
    "triglyceride,cholesterol,hdl,ldl,hyperlipemia 3.07,5.45,0.9,4.02,1 0.57,3.59,1.43,2.14,0
    2.24,6,1.27,4.43,1 1.95,6.18,1.57,4.16,1 0.87,4.96,1.36,3.61,0 8.11,5.08,0.73,2.05,1
    1.33,5.73,1.88,3.71,1 7.77,3.84,0.53,1.63,1 8.84,6.09,0.95,2.28,0 4.17,5.87,1.33,3.61,1
    1.52,6.11,1.29,4.58,1 1.11,4.62,1.63,2.85,0 1.67,5.11,1.64,3.06,0 0.87,3.45,1.25,1.92,0
    0.61,4.05,1.87,2.05,0 9.96,4.57,0.53,1.73,1 1.38,5.61,1.77,3.62,0 1.65,5.1,1.77,3.16,0
    1.22,5.71,1.53,3.93,1 1.65,5.24,1.47,3.41,1";
const DIABETES: &str = "obese,blood_sugar,diabetic No,14.3,Yes No,4.7,No Yes,17.5,Yes Yes,7.9,Yes Yes,5.0,No
    No,4.6,No No,5.1,No Yes,7.6,Yes Yes,5.3,No";

fn cohort(rows: &str, target: &str) -> Cohort {
    let text = Vec::from_iter(rows.split_whitespace()).join("\n");
    Reader::new().read_bytes(text).unwrap().labelled(target).unwrap()
}

#[test]
fn penalised_logistic_on_separable_lipids() {
    let (cohort, raw) = (cohort(LIPIDS_14, "hyperlipemia"), Logistic::new().scaling(Scaling::None));
    let model = raw.fit(&cohort).unwrap();
    assert_close(&[model.lines()[0].intercept], &[-2.611242], 1e-6);
    assert_close(&model.lines()[0].slopes, &[-0.324669, 1.001241, -0.354649, 0.406700], 1e-6);
    let patient = record! { "triglyceride" => 3.16, "cholesterol" => 5.20, "hdl" => 0.97, "ldl" => 3.49 };
    assert_close(
        &[model.predict_one(&patient).unwrap().class().unwrap().probability("1")],
        &[0.933679],
        1e-6,
    );
    assert!(raw.penalty(0.0).fit(&cohort).unwrap_err().to_string().contains("separate"));
}

#[test]
fn unpenalised_logistic_on_overlapping_lipids() {
    let model =
        Logistic::new().scaling(Scaling::None).penalty(0.0).fit(&cohort(LIPIDS_20, "hyperlipemia")).unwrap();
    assert_close(&[model.lines()[0].intercept], &[-26.6457], 1e-4);
    assert_close(&model.lines()[0].slopes, &[5.2370, -12.0960, 9.4448, 19.4054], 1e-4);
}

#[test]
fn naive_bayes_on_diabetes() {
    let model = NaiveBayes::new().smoothing(0.0).fit(&cohort(DIABETES, "diabetic")).unwrap();
    let joint = |patient| model.log_joint(&Table::from_records(&[patient]).unwrap()).unwrap().remove(0);
    assert_eq!(model.classes(), ["No", "Yes"]);
    let both = joint(record! { "obese" => "Yes", "blood_sugar" => 7.9 });
    assert_close(&[both[0].exp() / 7.649669e-30, both[1].exp() / 0.02043995], &[1.0, 1.0], 1e-6);

    // The second difference of a normal's log density, at steps of 1, is minus one over its variance.
    let at = |sugar: i32| joint(record! { "obese" => "Yes", "blood_sugar" => sugar });
    let variances = [0, 1].map(|class| -1.0 / (at(4)[class] - 2.0 * at(5)[class] + at(6)[class]));
    assert_close(&variances, &[0.0664, 17.896875], 1e-9);

    let gap = joint(record! { "obese" => "Yes", "blood_sugar" => sain_core::Missing });
    assert_close(&[gap[0].exp(), gap[1].exp()], &[2.0 / 9.0, 3.0 / 9.0], 1e-12);
}
