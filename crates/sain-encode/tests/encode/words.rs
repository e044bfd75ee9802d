use sain_core::{Kind, Result, TextView, Value};
use sain_encode::{FeatureMatrix, Features, TfIdf};

use crate::{assert_close, assert_refused, column, distances_from_first};

const TEXT: Kind = Kind::Text(TextView::TfIdf);
const NOTES: [&str; 5] = [
    "Chest pain, PAIN at rest.",
    "chest pain on exertion",
    "ankle pain at night",
    "chest wall bruise at night night",
    "fever at night",
];

#[test]
fn text_distances_match_scikit_learn() -> Result<()> {
    // One minus the cosines of TfidfVectorizer(sublinear_tf=True).
    assert_close(
        &distances_from_first(&column(TEXT, NOTES))?,
        &[0.0, 0.593_753_756, 0.585_777_167, 0.782_183_093, 0.863_273_743],
        1e-6,
    );
    Ok(())
}

#[test]
fn any_script_has_words_and_a_text_may_have_none() -> Result<()> {
    let distances = distances_from_first(&column(TEXT, ["胸痛 ΠΌΝΟΣ", "πόνος; 胸痛", "头痛", "..."]))?;
    assert!(
        distances[1] == 0.0 && (0.1..0.9).contains(&distances[2]) && distances[3] == 1.0,
        "{distances:?}"
    );
    assert_eq!(distances_from_first(&column(TEXT, ["?!", "--", "pain"]))?, [0.0, 0.0, 1.0]);
    Ok(())
}

#[test]
fn a_lexicon_keeps_only_its_strong_words() -> Result<()> {
    let view = TextView::lexicon([("Sad", -0.8), ("tired", -0.6), ("calm", 0.4), ("today", 0.39)]);
    let notes = ["sad and tired today", "so sad", "calm today"];
    assert_close(&distances_from_first(&column(Kind::Text(view), notes))?, &[0.0, 1.0 - 0.8, 1.0], 1e-7);
    assert_refused(&column(Kind::Text(TextView::lexicon([("sad", f64::NAN)])), notes), &["\"sad\""]);
    assert_refused(&column(Kind::Text(TextView::lexicon([("sad", 0.1)])), notes), &["least_score"]);
    Ok(())
}

#[test]
fn a_fitted_encoder_holds_nothing_of_a_rare_word() -> Result<()> {
    let fitted_with = |name: &str| {
        let notes =
            NOTES.iter().enumerate().map(|(row, note)| format!("{note} {}", if row < 2 { name } else { "" }));
        TfIdf::fit(&column(TEXT, notes), &TextView::TfIdf)
    };
    assert_eq!(fitted_with("surname")?, fitted_with("another")?);
    let stored = rmp_serde::to_vec_named(&fitted_with("surname")?).expect("serialisable");
    assert!(!stored.windows(5).any(|bytes| bytes == b"chest"));
    Ok(())
}

#[test]
fn sets_go_by_their_shared_members() -> Result<()> {
    let unsorted = Value::Set(["I10", "E11", "I10", "7.0"].map(String::from).into());
    let sets =
        [unsorted, Value::set(["7", "E11", "I10"]), Value::set(["E11", "J45"]), Value::set::<&str>([])];
    assert_eq!(distances_from_first(&column(Kind::Set, sets))?, [0.0, 0.0, 0.75, 1.0]);
    Ok(())
}

#[test]
fn sparse_features_tie_related_words() -> Result<()> {
    let notes = [Some("cardiac"), Some("cardiology"), Some("cardiomyopathy"), Some("renal"), None];
    let (features, FeatureMatrix::Sparse(rows)) = Features::fit_transform(&column(TEXT, notes))? else {
        panic!("text has sparse features")
    };
    assert_eq!(features.feature_count(), 1);
    let values: Vec<&[f32]> = (0..rows.len()).map(|row| rows.row(row).1).collect();
    assert_eq!(values, [&[1.0][..], &[1.0], &[1.0], &[], &[]]);
    Ok(())
}
