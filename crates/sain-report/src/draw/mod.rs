//! The marks, axes and frame that every plot is drawn with.

mod axis;
mod chart;
mod style;

use std::fmt;
use std::path::Path;

use maud::{Markup, PreEscaped, Render, html};
use sain_core::Result;

pub(crate) use axis::Axis;
pub(crate) use chart::Chart;
pub(crate) use style::{GRID, INK, Key, MUTED, Palette, Style, path};

use crate::text::shorten;

/// A plot's width in its own units: text of 12 units is still legible when this fills a phone.
pub(crate) const WIDTH: f64 = 400.0;
/// A generous mean width of a letter, for laying out labels without a font.
pub(crate) const LETTER: f64 = 6.6;
const LINE: f64 = 18.0;
const TITLE_LETTERS: usize = 54;

/// A complete SVG picture, which prints as its source and scales to any width.
///
/// ```
/// let svg = sain_report::plot::scree(&[0.6, 0.3, 0.1]).to_string();
/// assert!(svg.starts_with("<svg") && svg.ends_with("</svg>"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plot(String);

impl Plot {
    /// Writes the picture to a file that only its owner can read, as it may show patients' values.
    /// It replaces a plot at `path`, and no other file.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let is_plot = |old: &[u8]| {
            old.starts_with(b"<svg ")
                && String::from_utf8_lossy(old).contains(&format!("font-size=\"12\" fill=\"{INK}\""))
        };
        sain_index::write_output(path, self.0.as_bytes(), "a plot", is_plot)
    }

    /// A picture with no title or legend; `label` is for screen readers.
    pub(crate) fn bare(label: &str, (width, height): (f64, f64), body: Markup) -> Self {
        let svg = html! {
            svg xmlns="http://www.w3.org/2000/svg" viewBox={ "0 0 " (width) " " (height.ceil()) } role="img"
                aria-label=(shorten(label, 200)) font-family="Helvetica, Arial, sans-serif" font-size="12" fill=(INK) {
                rect width="100%" height="100%" fill="#fff" {}
                (body)
            }
        };
        Self(svg.into_string())
    }

    /// `body`, which is `height` tall, under a title and above a legend.
    pub(crate) fn framed(title: &str, height: f64, body: Markup, legend: &[(String, Key)]) -> Self {
        let top = LINE + 8.0;
        let (mut x, mut y) = (4.0, top + height + 10.0);
        let entries = html! {
            @for (name, key) in legend {
                @let name = shorten(name, 50);
                @let width = 36.0 + LETTER * 0.92 * name.chars().count() as f64;
                @let () = if x + width > WIDTH + 8.0 && x > 4.0 { (x, y) = (4.0, y + LINE) };
                (key.draw(x + 10.0, y))
                (label((x + 24.0, y + 4.0), "start", &name))
                @let () = x += width;
            }
        };
        let body = html! {
            text x="4" y="15" font-size="13" font-weight="bold" { (shorten(title, TITLE_LETTERS)) }
            g transform={ "translate(0 " (top) ")" } { (body) }
            (entries)
        };
        Self::bare(title, (WIDTH, if legend.is_empty() { top + height } else { y + 12.0 }), body)
    }
}

impl fmt::Display for Plot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A plot as part of a page.
pub(crate) fn inline(plot: &Plot) -> impl Render {
    PreEscaped(plot.0.as_str())
}

/// A coordinate to a tenth of a unit, which keeps files small.
pub(crate) fn tenth(coordinate: f64) -> f64 {
    (coordinate * 10.0).round() / 10.0
}

/// Text whose `anchor` (start, middle or end) lies at `(x, y)`.
pub(crate) fn label((x, y): (f64, f64), anchor: &str, text: &str) -> Markup {
    html! { text x=(tenth(x)) y=(tenth(y)) text-anchor=(anchor) { (shorten(text, 60)) } }
}

/// Text turned by `degrees` about its anchor.
pub(crate) fn turned_label((x, y): (f64, f64), degrees: f64, anchor: &str, text: &str) -> Markup {
    let transform = format!("translate({x:.1} {y:.1}) rotate({degrees:.0})");
    html! { g transform=(transform) { (label((0.0, 0.0), anchor, text)) } }
}
