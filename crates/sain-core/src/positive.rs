//! Which of two classes is the one whose risk is wanted.

use crate::truth_of;

const FINDINGS: [&str; 24] = [
    "positive",
    "pos",
    "+",
    "present",
    "presence",
    "abnormal",
    "malignant",
    "case",
    "sick",
    "ill",
    "disease",
    "diseased",
    "cancer",
    "tumor",
    "tumour",
    "dead",
    "died",
    "death",
    "deceased",
    "expired",
    "event",
    "affected",
    "detected",
    "reactive",
];
const ABSENCES: [&str; 15] = [
    "negative", "neg", "-", "absent", "absence", "normal", "benign", "control", "healthy", "well", "alive",
    "living", "lived", "survived", "none",
];
const NEGATIONS: [&str; 5] = ["not", "non", "no", "un", "without"];

/// Of two classes, the position of the one whose name says that something was found, if the names tell.
///
/// ```
/// use sain_core::positive_by_name;
/// assert_eq!(positive_by_name(&["negative", "positive"]), Some(1));
/// assert_eq!(positive_by_name(&["ckd", "notckd"]), Some(0));
/// assert_eq!(positive_by_name(&["left", "right"]), None);
/// ```
pub fn positive_by_name(classes: &[impl AsRef<str>]) -> Option<usize> {
    let [first, second] = classes else { return None };
    let [first, second] = [first, second].map(|class| class.as_ref().trim().to_lowercase());
    match lean(&first, &second).cmp(&lean(&second, &first)) {
        std::cmp::Ordering::Greater => Some(0),
        std::cmp::Ordering::Less => Some(1),
        std::cmp::Ordering::Equal => None,
    }
}

/// Above 0 if `name` reads as a finding beside `other`, and below 0 if it reads as the lack of one.
fn lean(name: &str, other: &str) -> i8 {
    let words = || name.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
    let has = |list: &[&str]| list.contains(&name) || words().any(|word| list.contains(&word));
    let joined = |text: &str| text.replace(|letter: char| !letter.is_alphanumeric(), "");
    let negates_other =
        NEGATIONS.iter().any(|negation| joined(name).strip_prefix(negation) == Some(&joined(other)));
    if truth_of(name) == Some(true) {
        2
    } else if negates_other || words().next().is_some_and(|word| NEGATIONS.contains(&word)) {
        // "Not healthy" is the finding, and "not ill" is not.
        if ABSENCES.iter().any(|absence| name.ends_with(absence)) { 1 } else { -1 }
    } else if has(&ABSENCES) || truth_of(name) == Some(false) {
        -1
    } else {
        i8::from(has(&FINDINGS))
    }
}
