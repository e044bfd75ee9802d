//! `sain cluster`.

use clap::{Args, ValueEnum};
use sain::infer::{ClusterAnswer, Clustering, Density, KMedoids};
use sain::prelude::*;
use sain::report::Page;

use crate::args::{Data, Distance, Report, at_least_one, not_negative};
use crate::failure::{Result, refuse};
use crate::output::{Bar, Format, Grid, Output, cells, counted, notes};

const DISTINCTIONS_SHOWN: usize = 4;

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
        let (table, metric) = (opened.table()?, opened.metric(&self.distance.over(Metric::new())));
        let bar = Bar::new("clustering");
        let (clustering, answer) = match way {
            Way::KMedoids => {
                let method = KMedoids::new().metric(metric).seed(seed).progress(bar.progress());
                let model = self.k.into_iter().fold(method, KMedoids::k).fit(&table)?;
                (model.clustering().clone(), model.answer(&table))
            }
            Way::Density => {
                let method = Density::new().metric(metric).seed(seed).progress(bar.progress());
                let method = self.k.into_iter().fold(method, Density::k);
                let model = self.delta.into_iter().fold(method, Density::delta).fit(&table)?;
                (model.clustering().clone(), model.answer(&table))
            }
        };
        drop(bar);
        notes(&answer.notes);
        let tried = Vec::from_iter(answer.tried.iter().map(|tried| (tried.k, tried.silhouette)));
        self.report.write(|| Ok(Page::of_clusters(&table, &clustering, &tried)))?;
        match out.format {
            Format::Json => out.json(&answer),
            Format::Table => describe(&clustering, &answer, out),
            Format::Csv => {
                out.csv(&cells!["id", "key", "cluster", "silhouette"])?;
                for (row, id) in answer.ids.iter().enumerate() {
                    out.csv(&cells![
                        id.0,
                        answer.key(row),
                        answer.assignments[row],
                        clustering.silhouettes[row]
                    ])?;
                }
                Ok(())
            }
        }
    }
}

fn describe(clustering: &Clustering, answer: &ClusterAnswer, out: &mut Output) -> Result<()> {
    let silhouette =
        clustering.silhouette.map_or(String::new(), |mean| format!(", mean silhouette {mean:.3}"));
    let (clusters, members) =
        (counted(clustering.clusters.len(), "cluster"), counted(clustering.ids.len(), "record"));
    out.line(format!("{clusters} of {members}{silhouette}"))?;
    if clustering.unassigned() > 0 {
        out.line(format!("  In no cluster: {}", counted(clustering.unassigned(), "record")))?;
    }
    let mut grid = Grid::new(["cluster", "records", "silhouette", "medoid", "key", "set apart by"]);
    for (number, cluster) in answer.clusters.iter().enumerate() {
        let mut phrases = cluster.distinctions.iter().take(DISTINCTIONS_SHOWN).map(ToString::to_string);
        grid.push(cells![
            number,
            cluster.size,
            cluster.silhouette,
            cluster.medoid.0,
            cluster.key.as_deref(),
            phrases.next()
        ]);
        let none = None::<u64>;
        phrases.for_each(|phrase| grid.push(cells![none, none, none, none, none, phrase]));
    }
    out.section("Clusters; --format csv gives each record's", &grid)
}
