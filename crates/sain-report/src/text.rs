//! Numbers and labels as a reader wants them.

use sain_core::{Interval, Kind, Value, label_key};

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

/// A risk as a percentage, with a decimal where it is near 0 or 100.
pub(crate) fn risk(share: f64) -> String {
    match share {
        _ if share > 0.0 && share < 0.0005 => "<0.1%".into(),
        _ if (0.9995..1.0 - 1e-12).contains(&share) => ">99.9%".into(),
        _ if (1e-12..0.0995).contains(&share) || (0.99..0.9995).contains(&share) => {
            format!("{:.1}%", 100.0 * share)
        }
        _ => percent(share),
    }
}

/// An interval and its level, as in "95% interval 3 to 8".
pub(crate) fn interval(interval: Interval, written: impl Fn(f64) -> String) -> String {
    format!(
        "{}% interval {} to {}",
        number(100.0 * interval.level),
        written(interval.low),
        written(interval.high)
    )
}

/// A measurement to four digits at most. Old files store 0.9 as 0.8999, which gets its one digit back.
pub(crate) fn measurement(value: f64) -> String {
    let is_faithful =
        |text: &String| text.parse().is_ok_and(|short: f64| (short - value).abs() <= 3e-4 * value.abs());
    Some(rounded(value, 3)).filter(is_faithful).unwrap_or_else(|| rounded(value, 4))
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
        Value::Number(_) if *kind == Kind::Date => kind.print(value),
        Value::Number(value) => measurement(*value),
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
    fn small_risks_and_measurements_keep_the_digits_that_matter() {
        assert_eq!([0.0, 0.0001, 0.0213, 0.456, 0.996].map(risk), ["0%", "<0.1%", "2.1%", "46%", "99.6%"]);
        assert_eq!(
            [0.899902, 1.015, 62.84998, 263358.03].map(measurement),
            ["0.9", "1.015", "62.85", "263358"]
        );
    }

    #[test]
    fn labels_are_cut_between_characters() {
        assert_eq!([shorten("größer", 4), shorten("a\u{0}b", 3)], ["grö…", "a b"]);
        assert_eq!(abridge("expression_of_gene_151", 12), "express…_151");
    }
}
