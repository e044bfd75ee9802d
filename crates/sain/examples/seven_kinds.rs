//! One search over the seven kinds of criterion in the SAIN paper's example (Calude, Gladding, Henderson
//! and Kasabov 2025, section 2.5). The records are made up.

use sain::prelude::*;
use sain::{Image, ImageView, Result, SignalView, SpikeRule};

const RED: [f64; 3] = [200.0, 30.0, 30.0];
const YELLOW: [f64; 3] = [230.0, 200.0, 40.0];
const WHITE: [f64; 3] = [255.0; 3];
const BLACK: [f64; 3] = [0.0; 3];

/// A black and white image of 3 × 3 pixels, where `#` is white.
fn scan(rows: &str) -> Result<Image> {
    let pixels = rows.chars().filter(|&pixel| pixel != ' ').map(|pixel| f32::from(pixel == '#'));
    Image::new(3, 3, pixels.collect::<Vec<f32>>())
}

fn main() -> Result<()> {
    let up_to = |name, high| Field::new(name, Kind::Numeric).scale(Scale::Declared { low: 0.0, high });
    let spikes = [
        [1.0, 1.0, -1.0, 0.0, 1.0],
        [1.0, 0.0, -1.0, 0.0, 1.0],
        [0.0, -1.0, 1.0, 1.0, 0.0],
        [-1.0, -1.0, 1.0, 0.0, 0.0],
        [1.0, 1.0, -1.0, -1.0, 1.0],
        [0.0, 0.0, 1.0, 1.0, -1.0],
    ];
    let scans = [".#. ### .#.", ".#. ##. .#.", "... .#. ...", "... ... ..#", "##. ### .#.", "... .#. ..#"];
    let table = Table::new([
        Column::from_values(up_to("age", 100.0), [68, 61, 35, 42, 74, 57])?,
        Column::from_values(Field::new("smoker", Kind::Boolean), [true, true, false, false, false, true])?,
        Column::from_values(up_to("expression", 10_000.0), [7200, 6100, 900, 1500, 8800, 2300])?,
        Column::from_values(
            Field::new("size", Kind::ordinal(["small", "medium", "large"])),
            ["large", "medium", "small", "small", "large", "medium"],
        )?,
        Column::from_values(
            Field::new("spot", Kind::Colour),
            [RED, BLACK, WHITE, YELLOW, RED, YELLOW].map(Vec::from),
        )?,
        Column::from_values(
            Field::new("ecg", Kind::Signal(SignalView::spikes(SpikeRule::Given))),
            spikes.map(Vec::from),
        )?,
        Column::from_values(
            Field::new("scan", Kind::Image(ImageView::Binary { threshold: None })),
            scans.into_iter().map(scan).collect::<Result<Vec<_>>>()?,
        )?,
    ])?;
    let diagnoses = ["malignant", "malignant", "benign", "benign", "malignant", "benign"];

    let patient = record! {
        "age" => 66,
        "smoker" => true,
        "expression" => Missing,
        "size" => "large",
        "spot" => vec![180.0, 40.0, 50.0],
        "ecg" => vec![1.0, 1.0, 0.0, 0.0, 1.0],
        "scan" => scan(".#. ### ...")?,
    };

    let repository = Repository::new(&table)?;
    let (search, query) = (Search::nearest(4), Table::from_records(&[patient])?);
    let hits = repository.search(&query, &search)?.remove(0).hits;
    let shares = repository.shares(repository.metric().encode(&query)?.get(0), &hits, &search)?;
    for (hit, shares) in hits.iter().zip(shares) {
        let parts: Vec<String> =
            shares.iter().map(|share| format!("{} {:.3}", share.criterion, share.amount)).collect();
        println!(
            "record {} ({}) at {:.3} = {}",
            hit.id,
            diagnoses[hit.id.0 as usize],
            hit.distance,
            parts.join(" + ")
        );
    }
    Ok(())
}
