//! Markers, principal components, clusters and fuzzy sets.

use std::ops::RangeInclusive;

use sain_core::Labels;
use sain_core::ndarray::ArrayView2;
use sain_infer::{Clustering, MarkerAnalysis, Ranked};

use super::{MOST_ROWS, bars};
use crate::Plot;
use crate::draw::{Axis, Chart, Key, MUTED, Palette, Style};
use crate::text::{number, percent};

/// The criteria furthest from the exemplar, with the weights that gives them against the given ones.
pub fn markers(analysis: &MarkerAnalysis) -> Plot {
    let gaps = &analysis.check.criteria[..analysis.check.criteria.len().min(MOST_ROWS)];
    let rows: Vec<_> = gaps.iter().map(|gap| (gap.criterion.clone(), gap.alternative)).collect();
    let axis =
        Axis::spanning("Weight", gaps.iter().flat_map(|gap| [0.0, gap.given, gap.alternative])).in_percent();
    let mut chart = bars("Markers: distance from the exemplar", axis, &rows, percent);
    let style = |is_large| if is_large { Style::SECOND } else { Style::WHISKER };
    chart.points(gaps.iter().enumerate().map(|(at, gap)| (style(gap.is_large), (gap.given, at as f64))));
    chart.key("alternative weight", Key::Area(Style::FIRST, 0.8));
    chart.key("given weight", Key::Mark(style(false)));
    if gaps.iter().any(|gap| gap.is_large) {
        chart.key("given, and far from it", Key::Mark(style(true)));
    }
    chart.finish()
}

/// The criteria that best tell the outcomes apart.
pub fn ranking(ranking: &[Ranked]) -> Plot {
    let rows: Vec<_> =
        ranking.iter().take(MOST_ROWS).map(|entry| (entry.criterion.clone(), entry.score)).collect();
    let axis = Axis::spanning("Score", rows.iter().map(|row| row.1).chain([0.0]));
    bars("Criteria that go with the outcome", axis, &rows, number).finish()
}

/// Each principal component's share of the variance, and their running total.
pub fn scree(shares: &[f64]) -> Plot {
    let x = Axis::spanning("Component", [0.0, shares.len() as f64 + 0.5]).whole();
    let mut chart = Chart::new("Variance explained", x, Axis::share("Share of the variance"));
    let steps = shares.iter().zip(1..).flat_map(|(&share, at)| {
        let (left, right) = (f64::from(at) - 0.4, f64::from(at) + 0.4);
        [(left, 0.0), (left, share), (right, share), (right, 0.0)]
    });
    chart.area(Style::FIRST, 0.8, steps);
    chart.key("each component", Key::Area(Style::FIRST, 0.8));
    let totals = shares.iter().zip(1..).scan(0.0, |total, (share, at)| {
        *total += share;
        Some((f64::from(at), *total))
    });
    chart.line("running total", Style::SECOND, [(0.0, 0.0)].into_iter().chain(totals));
    chart.finish()
}

/// The records on the first two principal components: `scores` has a row per record, `shares` the
/// components' shares of the variance, and `groups` each record's class or cluster.
pub fn components(scores: ArrayView2<f64>, shares: &[f64], groups: Option<&Labels>) -> Plot {
    let score = |row: usize, at: usize| scores.get((row, at)).copied().unwrap_or(0.0);
    let axis = |at: usize| {
        let share = shares.get(at).map_or(String::new(), |&share| format!(" ({})", percent(share)));
        Axis::spanning(format!("Component {}{share}", at + 1), (0..scores.nrows()).map(|row| score(row, at)))
    };
    let mut chart = Chart::new("Principal components", axis(0), axis(1)).with_height(280.0);
    let palette = Palette::of(groups.into_iter().flat_map(Labels::iter).flatten());
    let style = |row| {
        groups.map_or(Style::FIRST, |groups| groups.get(row).map_or(Style::OTHER, |g| palette.style(g)))
    };
    let mut points: Vec<_> =
        (0..scores.nrows()).map(|row| (style(row), (score(row, 0), score(row, 1)))).collect();
    points.sort_by_key(|point| point.0 != Style::OTHER);
    chart.points(points);
    chart.keys(palette.legend());
    chart.finish()
}

/// The silhouettes of the records in each of the largest clusters. A wide, even block is a good cluster.
pub fn silhouettes(clustering: &Clustering) -> Plot {
    let clusters = &clustering.clusters[..clustering.clusters.len().min(MOST_ROWS)];
    let mut each = vec![Vec::new(); clusters.len()];
    for (cluster, silhouette) in clustering.assignments.iter().zip(&clustering.silhouettes) {
        if let Some(own) = cluster.and_then(|cluster| each.get_mut(cluster)) {
            own.extend(*silhouette);
        }
    }
    let names = clusters.iter().enumerate().map(|(at, cluster)| format!("{at} (n = {})", cluster.size));
    let x = Axis::spanning("Silhouette", each.iter().flatten().copied().chain([0.0, 1.0]));
    let height = (26.0 * clusters.len() as f64).max(200.0);
    let mut chart = Chart::new("How well records fit their clusters", x, Axis::rows("Cluster", names))
        .with_height(height);
    for (at, own) in each.iter_mut().enumerate() {
        own.sort_by(|a, b| b.total_cmp(a));
        let level = |rank: usize| at as f64 - 0.45 + 0.9 * rank as f64 / own.len().max(1) as f64;
        let edge = own
            .iter()
            .enumerate()
            .flat_map(|(rank, &value)| [(value, level(rank)), (value, level(rank + 1))]);
        chart.area(
            Style::FIRST,
            0.8,
            [(0.0, level(0))].into_iter().chain(edge).chain([(0.0, level(own.len()))]),
        );
    }
    chart.rule(MUTED, (0.0, chart.y.low), (0.0, chart.y.high));
    if let Some(mean) = clustering.silhouette {
        chart.line(&format!("mean, {mean:.2}"), Style::SECOND, [(mean, chart.y.low), (mean, chart.y.high)]);
    }
    chart.finish()
}

/// The mean silhouette for each number of clusters that was tried.
pub fn silhouettes_by_k(tried: &[(usize, f64)]) -> Plot {
    let points = || tried.iter().map(|&(k, silhouette)| (k as f64, silhouette));
    let x = Axis::spanning("Clusters, k", points().map(|point| point.0)).whole();
    let y = Axis::spanning("Mean silhouette", points().map(|point| point.1).chain([0.0]));
    let mut chart = Chart::new("Choice of k", x, y);
    chart.line("", Style::FIRST, points());
    chart.points(points().map(|point| (Style::FIRST, point)));
    chart.finish()
}

/// The named fuzzy sets of one `variable` over `range`, each given by its membership function, and
/// a patient's own `value`.
///
/// ```
/// let ramp = |from: f64, to: f64| move |age: f64| ((age - from) / (to - from)).clamp(0.0, 1.0);
/// let sets = [("young", ramp(50.0, 30.0)), ("old", ramp(45.0, 70.0))];
/// assert!(sain_report::plot::fuzzy_sets("age", 0.0..=100.0, sets, Some(61.0)).to_string().contains("young"));
/// ```
pub fn fuzzy_sets<S: AsRef<str>, F: Fn(f64) -> f64>(
    variable: &str,
    range: RangeInclusive<f64>,
    sets: impl IntoIterator<Item = (S, F)>,
    value: Option<f64>,
) -> Plot {
    const STEPS: u32 = 400;
    let x = Axis::spanning(variable, [*range.start(), *range.end()].into_iter().chain(value));
    let places: Vec<f64> =
        (0..=STEPS).map(|step| x.low + (x.high - x.low) * f64::from(step) / f64::from(STEPS)).collect();
    let y = Axis::spanning("Membership", [0.0, 1.0]);
    let mut chart = Chart::new(format!("Fuzzy sets of {variable}"), x, y).with_height(150.0);
    for (at, (name, membership)) in sets.into_iter().enumerate() {
        let (style, outline) = (Style::nth(at), places.iter().map(|&place| (place, membership(place))));
        chart.area(
            style,
            0.1,
            [(chart.x.low, 0.0)].into_iter().chain(outline.clone()).chain([(chart.x.high, 0.0)]),
        );
        chart.line(name.as_ref(), style, outline);
    }
    if let Some(value) = value {
        chart.line(&format!("the patient, {}", number(value)), Style::PATIENT, [(value, 0.0), (value, 1.0)]);
    }
    chart.finish()
}
