//! Single-file HTML pages.

mod answer;
mod cohort;
mod exploration;
mod learned;
mod patient;
mod scores;
mod shown;
mod side_by_side;
mod treatment;
mod validation;

use std::fmt;
use std::path::Path;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use sain_core::Result;

pub use patient::PatientReport;
pub use validation::ValidationReport;

use crate::Plot;
use crate::draw::inline;

/// The browser is told to run no script and fetch nothing, whatever the page may hold.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

const KIND: &str = "a report";

fn is_page(start: &[u8]) -> bool {
    start.starts_with(DOCTYPE.0.as_bytes())
        && String::from_utf8_lossy(&start[..start.len().min(400)]).contains(POLICY)
}

/// A complete HTML page, which prints as its source. It has no script and needs no network.
///
/// The reports give one, and you can add to it or start your own. All text is escaped.
///
/// ```
/// use sain_report::{Page, plot};
/// let page = Page::new("Components").text("Ages <65 only.").plots([plot::scree(&[0.6, 0.3])]);
/// assert!(page.to_string().contains("Ages &lt;65 only."));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Page {
    title: String,
    body: String,
}

impl Page {
    /// A page with only its title.
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), body: String::new() }
    }

    /// Adds a heading.
    pub fn heading(self, heading: &str) -> Self {
        self.with(html! { h2 { (heading) } })
    }

    /// Adds a paragraph.
    pub fn text(self, text: &str) -> Self {
        self.with(html! { p { (text) } })
    }

    /// Adds plots, side by side where there is room.
    pub fn plots(self, plots: impl IntoIterator<Item = Plot>) -> Self {
        self.with(figures(plots.into_iter().map(|plot| (plot, ""))))
    }

    /// Writes the page to a file that only its owner can read, as it may show patients' records.
    /// It replaces a page of this library at `path`, and no other file.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        sain_index::write_output(path, self.to_string().as_bytes(), KIND, is_page)
    }

    /// Fails, before any long work, where [`Self::save`] would refuse `path`.
    pub fn check_path(path: impl AsRef<Path>) -> Result<()> {
        sain_index::check_output(path, KIND, is_page)
    }

    fn with(mut self, markup: Markup) -> Self {
        self.body.push_str(&markup.into_string());
        self
    }
}

impl fmt::Display for Page {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    title { (self.title) }
                    style { (PreEscaped(include_str!("style.css"))) }
                }
                body {
                    main { h1 { (self.title) } (PreEscaped(&self.body)) }
                    footer {
                        "Made with sain " (env!("CARGO_PKG_VERSION"))
                        ". This is research software, not a medical device."
                    }
                }
            }
        };
        f.write_str(&page.into_string())
    }
}

/// Plots with their captions, which may be empty.
fn figures<'a>(plots: impl IntoIterator<Item = (Plot, &'a str)>) -> Markup {
    html! {
        div.plots {
            @for (plot, caption) in plots {
                figure { (inline(&plot)) @if !caption.is_empty() { figcaption { (caption) } } }
            }
        }
    }
}

/// A table that scrolls sideways on a phone. Each row's first cell is its heading.
fn table<S: AsRef<str>>(
    headings: impl IntoIterator<Item = S>,
    rows: impl IntoIterator<Item = Vec<Markup>>,
) -> Markup {
    let headings: Vec<S> = headings.into_iter().collect();
    html! {
        div.scroll { table {
            @if !headings.is_empty() { thead { tr { @for heading in &headings { th scope="col" { (heading.as_ref()) } } } } }
            tbody { @for row in rows { tr {
                @for (at, cell) in row.iter().enumerate() {
                    @if at == 0 { th scope="row" { (cell) } } @else { td { (cell) } }
                }
            } } }
        } }
    }
}

/// A table's cell of plain text.
fn plain(text: impl fmt::Display) -> Markup {
    html! { (text.to_string()) }
}

/// Says that a list was cut short, if it was.
fn cut_short(shown: usize, all: usize, what: &str) -> Markup {
    html! { @if shown < all { p.note { "Showing " (shown) " of " (all) " " (what) "." } } }
}

fn settings(settings: &[(String, String)]) -> Markup {
    table::<&str>(
        [],
        settings.iter().map(|(name, value)| vec![plain(name), html! { span.words { (value) } }]),
    )
}
