//! Pages for markers and clusters.

use maud::html;
use sain_core::Table;
use sain_infer::{Clustering, MarkerAnalysis, Ranked};

use super::shown::Shown;
use super::{Page, cut_short, figures};
use crate::plot;
use crate::text::{listing, percent, shorten};

const MOST_CLUSTERS: usize = 50;

impl Page {
    /// A page of the markers found in `records`, the supervised ranking, or both side by side.
    pub fn of_markers(
        records: &Table,
        analysis: Option<&MarkerAnalysis>,
        ranking: Option<&[Ranked]>,
    ) -> Self {
        let schema = records.schema();
        let shown = Shown::new(&schema, Some(records));
        let (mut analysis, mut ranking) = (analysis.cloned(), ranking.map(<[Ranked]>::to_vec));
        if let Some(analysis) = &mut analysis {
            analysis.ranking.retain(|entry| shown.allows(&entry.criterion));
            analysis.check.criteria.retain(|gap| shown.allows(&gap.criterion));
        }
        ranking.iter_mut().for_each(|ranking| ranking.retain(|entry| shown.allows(&entry.criterion)));
        let unsupervised =
            "Outcomes play no part here: a marker is where the records fall furthest short of the exemplar.";
        let supervised = "Each criterion on its own, by how well it tells the outcomes apart.";
        let plots = [
            (analysis.as_ref().map(plot::markers), unsupervised),
            (ranking.as_deref().map(plot::ranking), supervised),
        ];
        Self::new("Markers").with(html! {
            @if let Some(analysis) = &analysis {
                div.answer {
                    p.headline { "Furthest from the exemplar: " (listing(&analysis.markers())) }
                    p {
                        (percent(analysis.check.overall)) " of the weight would have to move to turn the given weights into the alternative ones."
                        @if analysis.check.is_large { " That is a large gap: check the data, the exemplar and the given weights." }
                    }
                }
            }
            (figures(plots.into_iter().filter_map(|(plot, caption)| Some((plot?, caption)))))
        })
    }

    /// A page of the clusters found in `records`. `by_k` holds the mean silhouette of each k tried, if any.
    pub fn of_clusters(records: &Table, clustering: &Clustering, by_k: &[(usize, f64)]) -> Self {
        let schema = records.schema();
        let shown = Shown::new(&schema, Some(records));
        let account = |(at, cluster): (usize, &sain_infer::Cluster)| {
            let distinctions = cluster.distinctions.iter().filter(|each| shown.allows(&each.criterion));
            html! {
                h3 { "Cluster " (at) }
                p.note {
                    "Size " (cluster.size) "; its medoid is record " (cluster.medoid.0)
                    @if let Some(silhouette) = cluster.silhouette { "; silhouette " (format!("{silhouette:.2}")) } "."
                }
                ul { @for each in distinctions { li { (shorten(&each.to_string(), 120)) } } }
            }
        };
        let plots = [
            clustering.silhouette.map(|_| plot::silhouettes(clustering)),
            (by_k.len() > 1).then(|| plot::silhouettes_by_k(by_k)),
        ];

        Self::new("Clusters").with(html! {
            div.answer {
                p.headline { "Clusters found in " (clustering.ids.len()) " records: " (clustering.clusters.len()) }
                p {
                    @if let Some(mean) = clustering.silhouette {
                        "The mean silhouette is " (format!("{mean:.2}")) ", so the clusters are "
                        (if mean > 0.5 { "well separated. " } else if mean > 0.25 { "weakly separated. " } else { "not really separate. " })
                    }
                    @if clustering.unassigned() > 0 { "Records in no cluster: " (clustering.unassigned()) "." }
                }
            }
            (figures(plots.into_iter().flatten().map(|plot| (plot, ""))))
            h2 { "What sets each apart from the other records" }
            div.plots { @for each in clustering.clusters.iter().take(MOST_CLUSTERS).enumerate() { div { (account(each)) } } }
            (cut_short(MOST_CLUSTERS, clustering.clusters.len(), "clusters"))
        })
    }
}
