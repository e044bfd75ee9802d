//! The SAIN paper's query of three EEG channels, whose middle moment matters most (Calude, Gladding,
//! Henderson and Kasabov 2025, section 5.2). The query and the weights are the paper's; the records are made up.

use sain::prelude::*;
use sain::{Result, Signal, SignalView, SpikeRule};

fn eeg(channels: [[i8; 5]; 3]) -> Result<Signal> {
    Signal::from_channels(channels.map(|spikes| spikes.map(f64::from)))
}

fn main() -> Result<()> {
    let query = record! { "eeg" => eeg([[1, 1, -1, 0, 1], [0, 1, 1, 1, -1], [1, 1, -1, -1, 0]])? };
    // Class 1 agrees with the query in the middle, and class 2 at the ends.
    let records = [
        eeg([[-1, 1, -1, 0, 0], [1, 1, 1, 1, 1], [0, 1, -1, -1, 1]])?,
        eeg([[0, 1, -1, 0, -1], [-1, 1, 1, 1, 1], [-1, 1, -1, -1, 1]])?,
        eeg([[1, 1, 1, 0, 1], [0, 1, -1, 1, -1], [1, 1, 0, -1, 0]])?,
        eeg([[1, 0, 1, 0, 1], [0, 1, -1, 1, -1], [1, 1, 0, 0, 0]])?,
        eeg([[-1, -1, 1, 1, 0], [1, 0, -1, -1, 1], [0, -1, 1, 1, -1]])?,
        eeg([[0, -1, 1, 1, -1], [1, -1, 0, -1, 0], [-1, -1, 1, 0, 1]])?,
    ];
    let classes = [1, 1, 2, 2, 3, 3];

    for time_weights in [vec![0.2; 5], vec![0.1, 0.2, 0.4, 0.2, 0.1]] {
        println!("time weights {time_weights:?}");
        let view = SignalView::Spikes { rule: SpikeRule::Given, time_weights, euclidean: true };
        let table =
            Table::new([Column::from_values(Field::new("eeg", Kind::Signal(view)), records.clone())?])?;
        for hit in Repository::new(&table)?.search_one(&query, &Search::nearest(2))?.hits {
            println!("  record {} of class {} at {:.3}", hit.id, classes[hit.id.0 as usize], hit.distance);
        }
    }
    Ok(())
}
