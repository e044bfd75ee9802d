use crate::text::{abridge, rounded};

/// A labelled range with its ticks.
#[derive(Clone, Debug)]
pub(crate) struct Axis {
    pub(crate) label: String,
    pub(crate) low: f64,
    pub(crate) high: f64,
    pub(crate) ticks: Vec<(f64, String)>,
    pub(crate) is_categorical: bool,
}

impl Axis {
    pub(crate) const LABEL_LETTERS: usize = 26;

    /// Round limits and ticks around the finite ones of `values`.
    pub(crate) fn spanning(label: impl Into<String>, values: impl IntoIterator<Item = f64>) -> Self {
        let finite = values.into_iter().filter(|value| value.is_finite());
        let (low, high) = finite.fold((f64::MAX, f64::MIN), |(low, high), x| (low.min(x), high.max(x)));
        let (low, high) = match high - low {
            _ if low > high => (0.0, 1.0),
            span if span <= high.abs() * 1e-9 + 1e-300 => {
                let margin = (high.abs() * 0.1).max(1.0);
                (low - margin, high + margin)
            }
            _ => (low, high),
        };
        let rough = high / 5.0 - low / 5.0;
        let power = 10f64.powf(rough.log10().floor());
        let step =
            [1.0, 2.0, 5.0].into_iter().find(|times| times * power >= rough * 0.999).unwrap_or(10.0) * power;
        let (first, last) = ((low / step + 1e-9).floor() as i64, (high / step - 1e-9).ceil() as i64);
        let ticks = (first..=last).map(|at| (at as f64 * step, rounded(at as f64 * step, 8))).collect();
        Self {
            label: label.into(),
            low: first as f64 * step,
            high: last as f64 * step,
            ticks,
            is_categorical: false,
        }
    }

    /// From 0 to exactly `end`, such as the end of follow-up.
    pub(crate) fn up_to(label: impl Into<String>, end: f64) -> Self {
        let mut axis = Self::spanning(label, [0.0, end]);
        if end > 0.0 {
            axis.high = end;
            axis.ticks.retain(|(at, _)| *at <= end * (1.0 + 1e-9));
        }
        axis
    }

    /// From 0 to 100%.
    pub(crate) fn share(label: impl Into<String>) -> Self {
        Self::spanning(label, [0.0, 1.0]).in_percent()
    }

    /// One slot per name, centred on 0, 1, 2 and so on.
    pub(crate) fn categories<S: AsRef<str>>(
        label: impl Into<String>,
        names: impl IntoIterator<Item = S>,
    ) -> Self {
        let tick = |(at, name): (usize, S)| (at as f64, abridge(name.as_ref(), Self::LABEL_LETTERS));
        let ticks: Vec<_> = names.into_iter().enumerate().map(tick).collect();
        Self {
            label: label.into(),
            low: -0.5,
            high: ticks.len().max(1) as f64 - 0.5,
            ticks,
            is_categorical: true,
        }
    }

    /// Like [`Self::categories`], to be read from the top down.
    pub(crate) fn rows<S: AsRef<str>>(label: impl Into<String>, names: impl IntoIterator<Item = S>) -> Self {
        let axis = Self::categories(label, names);
        Self { low: axis.high, high: axis.low, ..axis }
    }

    pub(crate) fn in_percent(mut self) -> Self {
        self.ticks.iter_mut().for_each(|(at, text)| *text = format!("{}%", rounded(100.0 * *at, 4)));
        self
    }

    /// Drops the ticks between whole numbers.
    pub(crate) fn whole(mut self) -> Self {
        self.ticks.retain(|(at, _)| (at - at.round()).abs() < 1e-9);
        self
    }

    /// Where `value` lies, from 0 to 1.
    pub(crate) fn unit(&self, value: f64) -> f64 {
        ((value / 2.0 - self.low / 2.0) / (self.high / 2.0 - self.low / 2.0)).clamp(0.0, 1.0)
    }

    /// The width of the widest tick label, in usual letters. It allows for the broad fonts that stand in for Arial.
    pub(crate) fn letters(&self) -> f64 {
        let width = |letter: char| match letter {
            '\u{2e80}'.. => 1.8,
            '<' | '>' | '=' | '+' | '%' | '@' | '#' | '&' | 'm' | 'w' | 'M' | 'W' => 1.55,
            _ if letter.is_uppercase() => 1.25,
            _ => 1.0,
        };
        self.ticks.iter().map(|(_, text)| text.chars().map(width).sum()).fold(0.0, f64::max)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_and_cover_the_values() {
        let ticks = |values: &[f64]| {
            Vec::from_iter(Axis::spanning("", values.iter().copied()).ticks.into_iter().map(|tick| tick.1))
        };
        assert_eq!(ticks(&[0.0, 1.0]), ["0", "0.2", "0.4", "0.6", "0.8", "1"]);
        assert_eq!(ticks(&[-12.0, f64::NAN, 77.0]), ["-20", "0", "20", "40", "60", "80"]);
        assert_eq!(ticks(&[5.0]), ["4", "4.5", "5", "5.5", "6"]);
        assert!([&[][..], &[-1e308, 1e308], &[0.0, 5e-324]].iter().all(|v| (2..9).contains(&ticks(v).len())));
    }
}
