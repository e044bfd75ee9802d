//! What do the neighbours say? Diagnoses, values, survival curves, markers and clusters.

mod pca;

pub use pca::{
    Ballot, FittedPca, Pca, PcaDistance, PcaKnn, PcaKnnModel, PcaSolver, Projection, Voters, WithPca,
    WithPcaModel,
};
