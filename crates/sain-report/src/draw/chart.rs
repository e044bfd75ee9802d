use std::collections::HashSet;

use maud::{Markup, PreEscaped, html};

use super::{Axis, GRID, Key, LETTER, MUTED, Plot, Style, WIDTH, label, path, turned_label};
use crate::text::{abridge, shorten};

const TOP: f64 = 8.0;
const HEIGHT: f64 = 220.0;
const ROW: f64 = 22.0;
/// More marks than this only hide each other.
const MOST_MARKS: usize = 2500;

/// Two axes and what is drawn between them. Coordinates are data values, clamped to the axes.
pub(crate) struct Chart {
    title: String,
    pub(crate) x: Axis,
    pub(crate) y: Axis,
    left: f64,
    right: f64,
    height: f64,
    marks: String,
    legend: Vec<(String, Key)>,
    footer: Option<(String, Vec<(f64, String)>)>,
}

impl Chart {
    pub(crate) fn new(title: impl Into<String>, x: Axis, y: Axis) -> Self {
        let left = (10.0 + LETTER * y.letters() + if y.label.is_empty() { 0.0 } else { 20.0 }).max(20.0);
        let height = if y.is_categorical { ROW * y.ticks.len().max(1) as f64 } else { HEIGHT };
        // A slanted name reaches left of its tick.
        let left = if x.is_categorical { left.max(x.letters().min(14.0) * LETTER * 0.75) } else { left };
        let right = WIDTH - (LETTER * x.letters() / 2.0 + 4.0).clamp(14.0, 40.0);
        Self {
            title: title.into(),
            x,
            y,
            left,
            right,
            height,
            marks: String::new(),
            legend: Vec::new(),
            footer: None,
        }
    }

    pub(crate) fn with_height(self, height: f64) -> Self {
        Self { height, ..self }
    }

    /// Keeps `room` clear at the right for [`Self::aside`].
    pub(crate) fn with_room(self, room: f64) -> Self {
        Self { right: WIDTH - room, ..self }
    }

    /// A row of figures under the horizontal axis, such as the numbers at risk, each at its own place.
    pub(crate) fn footer(&mut self, name: &str, figures: impl IntoIterator<Item = (f64, String)>) {
        let mut figures = Vec::from_iter(figures);
        figures.dedup_by(|next, last| self.x.unit(next.0) - self.x.unit(last.0) < 0.1);
        self.footer = Some((name.into(), figures));
    }

    fn place(&self, (x, y): (f64, f64)) -> (f64, f64) {
        (self.left + self.x.unit(x) * (self.right - self.left), TOP + (1.0 - self.y.unit(y)) * self.height)
    }

    fn outline(&self, points: impl IntoIterator<Item = (f64, f64)>) -> String {
        path(points.into_iter().map(|point| self.place(point)))
    }

    fn add(&mut self, markup: Markup) {
        self.marks.push_str(&markup.into_string());
    }

    pub(crate) fn key(&mut self, name: impl Into<String>, key: Key) {
        self.legend.push((name.into(), key));
    }

    pub(crate) fn keys(&mut self, keys: Vec<(String, Key)>) {
        self.legend.extend(keys);
    }

    /// A line, which is in the legend unless `name` is empty.
    pub(crate) fn line(&mut self, name: &str, style: Style, points: impl IntoIterator<Item = (f64, f64)>) {
        self.add(style.stroke(&self.outline(points)));
        if !name.is_empty() {
            self.key(name, Key::Line(style));
        }
    }

    /// A thin solid line, such as an interval's whisker.
    pub(crate) fn rule(&mut self, colour: &str, from: (f64, f64), to: (f64, f64)) {
        self.add(html! { path d=(self.outline([from, to])) stroke=(colour) stroke-width="1.3" {} });
    }

    pub(crate) fn area(&mut self, style: Style, opacity: f64, corners: impl IntoIterator<Item = (f64, f64)>) {
        self.add(style.fill(&self.outline(corners), opacity));
    }

    pub(crate) fn rectangle(&mut self, style: Style, opacity: f64, (x, y): (f64, f64), (u, v): (f64, f64)) {
        let ((x, y), (u, v)) = (self.place((x, y)), self.place((u, v)));
        if (x + y + u + v).is_finite() {
            self.add(style.fill(&format!("M{x:.1} {y:.1}H{u:.1}V{v:.1}H{x:.1}z"), opacity));
        }
    }

    /// Marks. Of very many an even sample is drawn, and smaller; one that would hide its twin is left out.
    pub(crate) fn points(&mut self, points: impl IntoIterator<Item = (Style, (f64, f64))>) {
        let points: Vec<_> =
            points.into_iter().filter(|(_, (x, y))| x.is_finite() && y.is_finite()).collect();
        let size = if points.len() > 250 { 0.6 } else { 1.0 };
        let mut drawn = HashSet::new();
        // Steps of the golden ratio cannot fall in time with a pattern in the rows.
        let share = MOST_MARKS as f64 / points.len() as f64;
        let sample =
            points.iter().enumerate().filter(|(at, _)| (*at as f64 * 0.618_033_988_75).fract() < share);
        for (_, &(style, point)) in sample {
            let (x, y) = self.place(point);
            if drawn.insert((style.colour, x as i32, y as i32)) {
                self.add(style.mark((x, y), size));
            }
        }
    }

    pub(crate) fn text(&mut self, point: (f64, f64), colour: &str, text: &str) {
        let (x, y) = self.place(point);
        self.add(html! { g fill=(colour) { (label((x, y + 4.0), "middle", text)) } });
    }

    /// Text right of the frame, level with `y`.
    pub(crate) fn aside(&mut self, y: f64, text: &str) {
        self.add(label((WIDTH - 4.0, self.place((0.0, y)).1 + 4.0), "end", text));
    }

    pub(crate) fn finish(self) -> Plot {
        let bottom = TOP + self.height;
        let slot = (self.right - self.left) / self.x.ticks.len().max(1) as f64;
        let is_crowded = self.x.letters() * LETTER > slot + 4.0;
        let slant = if is_crowded { self.x.letters().min(14.0) * LETTER * 0.75 } else { 0.0 };
        let label_level = bottom + if self.x.ticks.is_empty() { 18.0 } else { 34.0 + slant };
        let across = |at: f64| self.place((at, 0.0)).0;
        let body = html! {
            @for (at, text) in &self.x.ticks {
                @let x = across(*at);
                @if !self.x.is_categorical { path d=(path([(x, TOP), (x, bottom)])) stroke=(GRID) {} }
                @if is_crowded { (turned_label((x + 3.0, bottom + 12.0), -45.0, "end", &abridge(text, 14))) }
                @else { (label((x, bottom + 16.0), "middle", text)) }
            }
            @for (at, text) in &self.y.ticks {
                @let y = self.place((0.0, *at)).1;
                @if !self.y.is_categorical { path d=(path([(self.left, y), (self.right, y)])) stroke=(GRID) {} }
                (label((self.left - 6.0, y + 4.0), "end", text))
            }
            @if !self.x.ticks.is_empty() {
                path d=(path([(self.left, TOP), (self.left, bottom), (self.right, bottom)])) fill="none" stroke=(MUTED) {}
            }
            (PreEscaped(&self.marks))
            @let name = shorten(&self.x.label, 58);
            @let half = name.chars().count() as f64 * LETTER / 2.0;
            (label((((self.left + self.right) / 2.0).min(WIDTH - half), label_level), "middle", &name))
            @let letters = (self.height / LETTER) as usize + 4;
            (turned_label((13.0, TOP + self.height / 2.0), -90.0, "middle", &shorten(&self.y.label, letters)))
            @if let Some((name, figures)) = &self.footer {
                g fill=(MUTED) {
                    (label((4.0, label_level + 14.0), "start", name))
                    @for (at, figure) in figures {
                        (label((across(*at), label_level + 30.0), "middle", figure))
                    }
                }
            }
        };
        let height = label_level + if self.footer.is_some() { 38.0 } else { 8.0 };
        Plot::framed(&self.title, height, body, &self.legend)
    }
}
