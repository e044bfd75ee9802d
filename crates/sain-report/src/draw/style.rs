use std::fmt::Write;

use maud::{Markup, html};

use super::tenth;

pub(crate) const INK: &str = "#1b1f24";
pub(crate) const MUTED: &str = "#6b7280";
pub(crate) const GRID: &str = "#e3e6ea";

const CIRCLE: &str = "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0";
const STAR: &str = "M0-9 2.4-3.2 8.6-2.8 3.8 1.2 5.3 7.3 0 4-5.3 7.3-3.8 1.2-8.6-2.8-2.4-3.2z";

/// A colour with a shape and a dash of its own, so that colour alone never tells series apart.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Style {
    pub(crate) colour: &'static str,
    shape: &'static str,
    dash: &'static str,
}

impl Style {
    /// The colours are Okabe and Ito's, which people with any common colour blindness tell apart.
    pub(crate) const SERIES: [Self; 6] = [
        Self { colour: "#0072b2", shape: CIRCLE, dash: "none" },
        Self { colour: "#d55e00", shape: "M0-5.2 5 3.8H-5z", dash: "7 3" },
        Self { colour: "#009e73", shape: "M-3.6-3.6h7.2v7.2h-7.2z", dash: "2 2" },
        Self { colour: "#cc79a7", shape: "M0-5.2 5.2 0 0 5.2-5.2 0z", dash: "9 3 2 3" },
        Self { colour: "#e69f00", shape: "M0 5.2 5-3.8H-5z", dash: "12 4" },
        Self { colour: "#56b4e9", shape: "M-1.7-5h3.4v3.3H5v3.4H1.7V5h-3.4V1.7H-5v-3.4h3.3z", dash: "4 4" },
    ];
    pub(crate) const FIRST: Self = Self::SERIES[0];
    pub(crate) const SECOND: Self = Self::SERIES[1];
    pub(crate) const OTHER: Self =
        Self { colour: "#9aa0a8", shape: "M-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0", dash: "3 3" };
    pub(crate) const PATIENT: Self = Self { colour: INK, shape: STAR, dash: "1 3" };
    pub(crate) const WHISKER: Self = Self { colour: INK, shape: CIRCLE, dash: "none" };

    /// The style of the `position`-th series; those past the palette share a grey.
    pub(crate) fn nth(position: usize) -> Self {
        Self::SERIES.get(position).copied().unwrap_or(Self::OTHER)
    }

    pub(crate) fn mark(&self, (x, y): (f64, f64), size: f64) -> Markup {
        html! {
            path d=(self.shape) transform={ "translate(" (tenth(x)) " " (tenth(y)) ")scale(" (size) ")" }
                fill=(self.colour) stroke="#fff" stroke-width="0.7" {}
        }
    }

    pub(crate) fn stroke(&self, outline: &str) -> Markup {
        html! {
            path d=(outline) fill="none" stroke=(self.colour) stroke-width="1.8" stroke-dasharray=(self.dash)
                stroke-linejoin="round" {}
        }
    }

    pub(crate) fn fill(&self, outline: &str, opacity: f64) -> Markup {
        html! { path d=(outline) fill=(self.colour) fill-opacity=((opacity * 100.0).round() / 100.0) {} }
    }
}

/// What stands for a series in a legend.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Key {
    Mark(Style),
    Line(Style),
    Area(Style, f64),
}

impl Key {
    pub(crate) fn draw(&self, x: f64, y: f64) -> Markup {
        match self {
            Self::Mark(style) => style.mark((x, y), 1.0),
            Self::Line(style) => style.stroke(&path([(x - 10.0, y), (x + 10.0, y)])),
            Self::Area(style, opacity) => style.fill(&format!("M{x:.1} {y:.1}m-9-5h18v10h-18z"), *opacity),
        }
    }
}

/// Styles for named groups. Groups past the palette are drawn alike, as "other".
#[derive(Clone, Debug)]
pub(crate) struct Palette {
    named: Vec<String>,
    has_others: bool,
}

impl Palette {
    /// The commonest of `names` get the styles, in the order of their names.
    pub(crate) fn of<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        let mut counts = std::collections::BTreeMap::<&str, usize>::new();
        names.into_iter().for_each(|name| *counts.entry(name).or_default() += 1);
        let mut named: Vec<&str> = counts.keys().copied().collect();
        named.sort_by_key(|name| std::cmp::Reverse(counts[name]));
        named.truncate(Style::SERIES.len());
        named.sort_unstable();
        Self { has_others: named.len() < counts.len(), named: named.into_iter().map(Into::into).collect() }
    }

    /// Exactly these names, in this order.
    pub(crate) fn fixed(named: Vec<String>) -> Self {
        Self { named, has_others: false }
    }

    pub(crate) fn style(&self, name: &str) -> Style {
        self.named.iter().position(|known| known == name).map_or(Style::OTHER, Style::nth)
    }

    pub(crate) fn legend(&self) -> Vec<(String, Key)> {
        let named = self.named.iter().map(|name| (name.clone(), Key::Mark(self.style(name))));
        named.chain(self.has_others.then(|| ("other".into(), Key::Mark(Style::OTHER)))).collect()
    }
}

/// An SVG outline through `points`. Those too close to the last to be seen are left out, so a
/// curve of 100,000 points is as small as one of a thousand.
pub(crate) fn path(points: impl IntoIterator<Item = (f64, f64)>) -> String {
    let mut points = points.into_iter().filter(|(x, y)| x.is_finite() && y.is_finite()).peekable();
    let (mut outline, mut last) = (String::new(), None);
    while let Some((x, y)) = points.next() {
        let is_seen = last.is_none_or(|(a, b): (f64, f64)| (x - a).abs() + (y - b).abs() >= 0.6);
        if is_seen || points.peek().is_none() {
            _ = write!(outline, "{}{} {}", if last.is_none() { 'M' } else { 'L' }, tenth(x), tenth(y));
            last = Some((x, y));
        }
    }
    outline
}
