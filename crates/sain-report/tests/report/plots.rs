use sain_core::ndarray::Array2;
use sain_core::{ClassEstimate, Image, Labels, Signal, SurvivalEstimate, SurvivalStep};
use sain_infer::{Density, KMedoids, Markers, Pca, Ranking};
use sain_report::{Page, Plot, plot};

use crate::fixtures::*;

/// The outlines of the paths with this attribute, which also shows that the plot is valid XML.
fn outlines(plot: &Plot, attribute: &str, value: &str) -> Vec<String> {
    let source = plot.to_string();
    let document = roxmltree::Document::parse(&source).unwrap();
    assert!(!source.contains("NaN") && !source.contains("inf"));
    let paths = document.descendants().filter(|node| node.attribute(attribute) == Some(value));
    paths.filter_map(|node| node.attribute("d")).map(Into::into).collect()
}

fn numbers(outline: &str) -> Vec<f64> {
    outline.split(|c: char| c.is_alphabetic() || c == ' ').filter_map(|part| part.parse().ok()).collect()
}

#[test]
fn bars_are_as_long_as_their_values() {
    let plot =
        plot::probabilities(&ClassEstimate::new([format!("\u{1}{HOSTILE}"), "b".into()], vec![0.2, 0.8]));
    let lengths: Vec<f64> =
        outlines(&plot, "fill", "#0072b2").iter().map(|bar| numbers(bar)).map(|n| n[2] - n[0]).collect();
    assert!((lengths[0] / lengths[1] - 4.0).abs() < 0.02, "{lengths:?}");
}

#[test]
fn a_survival_curve_drops_where_and_as_far_as_it_should() {
    let step = SurvivalStep { time: 25.0, probability: 0.4, band: None, at_risk: 5.0 };
    let line = numbers(
        &outlines(&plot::survival(&SurvivalEstimate::new(vec![step], 100.0), None), "stroke", "#0072b2")[0],
    );
    let [left, top, drop, _, _, level, right, _] = line[..] else { panic!("{line:?}") };
    assert!(
        ((drop - left) / (right - left) - 0.25).abs() < 0.002 && (level - top - 0.6 * 220.0).abs() < 0.2,
        "{line:?}"
    );
}

#[test]
fn a_plots_size_does_not_grow_with_its_data() {
    let scores = Array2::from_shape_fn((100_000, 2), |(row, at)| {
        noise(row, at) + noise(row, at + 5) + (row % 75) as f64 / 30.0
    });
    let groups = Labels::new((0..100_000).map(|row| Some(format!("class {}", row % 75))));
    let long =
        Signal::new(Vec::from_iter((0..1_000_000).map(|at| if at == 500_001 { 9.0 } else { noise(at, 0) })))
            .unwrap();
    let large = Image::new(1000, 700, Vec::from_iter((0..700_000).map(|at| (at % 1000) as f32))).unwrap();
    let plots = [
        plot::components(scores.view(), &[0.5, 0.2], Some(&groups)),
        plot::signal(&long),
        plot::image(&large),
    ];
    assert!(plots.iter().all(|plot| plot.to_string().len() < 400_000));
    let heights = numbers(&outlines(&plots[1], "fill", "none")[0]);
    assert!(heights.iter().skip(1).step_by(2).any(|&y| y < 3.0), "the one peak is kept");
    kept("large-plots", &Page::new("Large plots").plots(plots));
}

#[test]
fn empty_and_extreme_data_give_valid_pictures() {
    let extreme = Array2::from_shape_vec((3, 1), vec![-1e308, f64::NAN, 1e308]).unwrap();
    let plots = [
        plot::scree(&[]),
        plot::ranking(&[]),
        plot::silhouettes_by_k(&[]),
        plot::components(extreme.view(), &[], None),
        plot::survival(&SurvivalEstimate::new(Vec::new(), 0.0), None),
        plot::signal(&Signal::new([1.0]).unwrap()),
        plot::image(&Image::new(1, 1, [0.0]).unwrap()),
    ];
    assert!(plots.iter().all(|plot| outlines(plot, "fill", "no such colour").is_empty()));
}

#[test]
fn markers_clusters_components_and_fuzzy_sets_have_pages() {
    let cohort = cleveland();
    let table = cohort.table();
    let found = Markers::new()
        .low(["age", "chol", "trestbps", "oldpeak", "ca", "fbs"])
        .high(["thalach"])
        .fit(table)
        .unwrap();
    let page = Page::of_markers(table, Some(&found), Some(&Ranking::new().fit(&cohort).unwrap()));
    assert_says(
        &kept("markers", &page),
        &["Furthest from the exemplar: age", "given weight", "go with the outcome"],
    );

    let model = KMedoids::new().fit(table).unwrap();
    let page = Page::of_clusters(table, model.clustering(), model.silhouettes_by_k());
    assert_says(&kept("clusters", &page), &["record 190", "0 (n = 171)", "Choice of k", "weakly separated"]);
    let page = Page::of_clusters(table, Density::new().delta(0.1).fit(table).unwrap().clustering(), &[]);
    assert_says(&kept("density", &page), &["in no cluster: 132"]);

    let pca = Pca::new().fit(table).unwrap();
    let (scores, shares) = (pca.scores(table).unwrap(), pca.projection().shares());
    let disease = read("cleveland").column("disease").unwrap().to_labels();
    let peak = |at: f64| move |age: f64| (1.0 - (age - at).abs() / 25.0).max(0.0);
    let sets = [("young", peak(25.0)), ("middle-aged", peak(50.0)), ("old", peak(75.0))];
    let plots = [
        plot::scree(&shares),
        plot::components(scores.view(), &shares, Some(&disease)),
        plot::fuzzy_sets("age", 0.0..=100.0, sets, Some(61.0)),
    ];
    assert_says(
        &kept("plots", &Page::new("Plots").plots(plots)),
        &["Component 1 (", ">yes<", "the patient, 61"],
    );
}
