//! `sain cluster`.

use clap::{Args, ValueEnum};
use sain::infer::{Clustering, Density, KMedoids};
use sain::prelude::*;
use sain::report::Page;
use serde_json::json;

use crate::args::{Data, Distance, Report, at_least_one, not_negative};
use crate::failure::{Result, refuse};
use crate::output::neighbours::Annotations;
use crate::output::{Bar, Format, Grid, Output, cells, counted, notes};

const DISTINCTIONS_SHOWN: usize = 4;
/// Below this mean silhouette, clusters are not much more than a division of one cloud.
const WEAK_SILHOUETTE: f64 = 0.25;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Way {
    /// Each record joins the nearest of k central records
    KMedoids,
    /// Dense regions of any shape; lone records are left out
    Density,
}

#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub(crate) struct Divide {
    /// How clusters are found [default: k-medoids, or density where --delta is given]
    #[arg(long, value_name = "M")]
    method: Option<Way>,
    /// The number of clusters [default: the best from 2 to 10]; for density, the records within δ of a dense one
    #[arg(long, value_name = "N", value_parser = at_least_one)]
    k: Option<usize>,
    /// The radius of density clusters [default: chosen]
    #[arg(long, value_name = "D", value_parser = not_negative)]
    delta: Option<f64>,
    #[command(flatten)]
    report: Report,
    #[command(flatten)]
    distance: Distance,
    #[command(flatten)]
    data: Data,
}

impl Divide {
    pub(crate) fn run(&self, out: &mut Output, seed: u64) -> Result<()> {
        let way = self.method.unwrap_or(if self.delta.is_some() { Way::Density } else { Way::KMedoids });
        refuse([("--delta", self.delta.is_some() && way == Way::KMedoids)], "does not apply to k-medoids")?;
        self.report.check([&self.data.path])?;
        let opened = self.data.open()?;
        let (table, metric) =
            (opened.table()?, self.distance.over(opened.stored_metric().unwrap_or_default()));
        let bar = Bar::new("clustering");
        let (clustering, delta, tried) = match way {
            Way::KMedoids => {
                let method = KMedoids::new().metric(metric).seed(seed).progress(bar.progress());
                let model = self.k.into_iter().fold(method, KMedoids::k).fit(&table)?;
                (model.clustering().clone(), None, model.silhouettes_by_k().to_vec())
            }
            Way::Density => {
                let method = Density::new().metric(metric).seed(seed).progress(bar.progress());
                let method = self.k.into_iter().fold(method, Density::k);
                let model = self.delta.into_iter().fold(method, Density::delta).fit(&table)?;
                (model.clustering().clone(), Some(model.delta()), Vec::new())
            }
        };
        drop(bar);
        notes(delta.filter(|_| self.delta.is_none()).map(|delta| format!("δ = {delta} was chosen")));
        if clustering.silhouette.is_some_and(|mean| mean < WEAK_SILHOUETTE) {
            notes([format!("a mean silhouette below {WEAK_SILHOUETTE} shows little real structure")]);
        }
        self.report.write(|| Ok(Page::of_clusters(&table, &clustering, &tried)))?;
        let records = Annotations::of(&table, None)?;
        let members = clustering.ids.iter().zip(&clustering.assignments).zip(&clustering.silhouettes);
        let mut members =
            members.map(|((&id, &cluster), &silhouette)| (id, records.key(id), cluster, silhouette));
        match out.format {
            Format::Table => describe(&clustering, &records, out),
            Format::Csv => {
                out.csv(&cells!["id", "key", "cluster", "silhouette"])?;
                members.try_for_each(|(id, key, cluster, silhouette)| {
                    out.csv(&cells![id.0, key, cluster, silhouette])
                })
            }
            Format::Json => {
                let clusters = clustering.clusters.iter().map(|it| {
                    json!({"size": it.size, "medoid": it.medoid, "silhouette": it.silhouette, "distinctions": it.distinctions})
                });
                let has_keys = table.column_with_role(Role::Key).is_some();
                out.json(&json!({
                    "clusters": Vec::from_iter(clusters),
                    "silhouette": clustering.silhouette,
                    "delta": delta,
                    "tried": Vec::from_iter(tried.iter().map(|(k, mean)| json!({"k": k, "silhouette": mean}))),
                    "ids": clustering.ids,
                    "keys": has_keys.then(|| Vec::from_iter(members.map(|(_, key, ..)| key))),
                    "assignments": clustering.assignments,
                }))
            }
        }
    }
}

fn describe(clustering: &Clustering, records: &Annotations, out: &mut Output) -> Result<()> {
    let silhouette =
        clustering.silhouette.map_or(String::new(), |mean| format!(", mean silhouette {mean:.3}"));
    let (clusters, members) =
        (counted(clustering.clusters.len(), "cluster"), counted(clustering.ids.len(), "record"));
    out.line(format!("{clusters} of {members}{silhouette}"))?;
    if clustering.unassigned() > 0 {
        out.line(format!("  In no cluster: {}", counted(clustering.unassigned(), "record")))?;
    }
    let mut grid = Grid::new(["cluster", "records", "silhouette", "medoid", "key", "set apart by"]);
    for (number, cluster) in clustering.clusters.iter().enumerate() {
        let mut phrases = cluster.distinctions.iter().take(DISTINCTIONS_SHOWN).map(ToString::to_string);
        let medoid = cluster.medoid;
        grid.push(cells![
            number,
            cluster.size,
            cluster.silhouette,
            medoid.0,
            records.key(medoid),
            phrases.next()
        ]);
        let none = None::<u64>;
        phrases.for_each(|phrase| grid.push(cells![none, none, none, none, none, phrase]));
    }
    out.section("Clusters; --format csv gives each record's", &grid)
}
