//! Numbers and labels as a reader wants them.

use sain_core::{Kind, Value, label_key};

/// A number to about three significant digits, with no trailing zeros.
pub(crate) fn number(value: f64) -> String {
    rounded(value, 3)
}

/// A number to `digits` significant digits; whole digits are never dropped below a billion.
pub(crate) fn rounded(value: f64, digits: i32) -> String {
    if !value.is_finite() {
        return "n/a".into();
    }
    if value == 0.0 {
        return "0".into();
    }
    let magnitude = value.abs().log10().floor() as i32;
    if !(-4..9).contains(&magnitude) {
        return format!("{value:.2e}");
    }
    let text = format!("{value:.*}", (digits - 1 - magnitude).max(0) as usize);
    if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.').into() } else { text }
}

/// A share as a whole percentage that never rounds to a certainty it does not have.
pub(crate) fn percent(share: f64) -> String {
    match share {
        _ if share > 0.0 && share < 0.005 => "<1%".into(),
        _ if (0.995..1.0 - 1e-12).contains(&share) => ">99%".into(),
        _ => format!("{:.0}%", 100.0 * share),
    }
}

/// At most `most` characters of `text`. Control characters, which XML forbids, become spaces.
pub(crate) fn shorten(text: &str, most: usize) -> String {
    let is_long = text.chars().nth(most).is_some();
    let kept = text.chars().take(most - usize::from(is_long));
    kept.map(|letter| if letter.is_control() { ' ' } else { letter }).chain(is_long.then_some('…')).collect()
}

/// Like [`shorten`], but keeps the end as well, which is often all that tells two names apart.
pub(crate) fn abridge(name: &str, most: usize) -> String {
    let (count, kept) = (name.chars().count(), most / 3);
    match count > most {
        true => {
            shorten(name, most - kept) + &shorten(&String::from_iter(name.chars().skip(count - kept)), most)
        }
        false => shorten(name, most),
    }
}

/// A contribution, with its sign.
pub(crate) fn signed(value: f64) -> String {
    format!("{}{}", if value > 0.0 { "+" } else { "" }, rounded(value, 2))
}

/// The first few of `names`, and how many more there are.
pub(crate) fn listing<S: AsRef<str>>(names: &[S]) -> String {
    const MOST: usize = 12;
    let first: Vec<String> = names.iter().take(MOST).map(|name| shorten(name.as_ref(), 60)).collect();
    match names.len().saturating_sub(MOST) {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}

/// A cell's value in words.
pub(crate) fn cell(value: &Value, kind: &Kind) -> String {
    match value {
        Value::Number(days) if *kind == Kind::Date => {
            let day = chrono::DateTime::from_timestamp((days * 86_400.0) as i64, 0);
            day.map_or_else(|| number(*days), |day| day.date_naive().to_string())
        }
        Value::Number(value) => rounded(*value, 5),
        Value::Text(label) if kind.holds_labels() => label_key(label).into(),
        Value::Set(members) => members.join(", "),
        Value::Vector(parts) => {
            format!("({})", Vec::from_iter(parts.iter().map(|&part| number(part))).join(", "))
        }
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_their_whole_digits() {
        let shown = [0.18317, 263358.03, 2.5, -0.00001234, 100.0, f64::NAN].map(number);
        assert_eq!(shown, ["0.183", "263358", "2.5", "-1.23e-5", "100", "n/a"]);
    }

    #[test]
    fn a_percentage_claims_no_false_certainty() {
        assert_eq!([0.0, 0.001, 0.5, 0.999, 1.0].map(percent), ["0%", "<1%", "50%", ">99%", "100%"]);
    }

    #[test]
    fn labels_are_cut_between_characters() {
        assert_eq!([shorten("größer", 4), shorten("a\u{0}b", 3)], ["grö…", "a b"]);
        assert_eq!(abridge("expression_of_gene_151", 12), "express…_151");
    }
}
