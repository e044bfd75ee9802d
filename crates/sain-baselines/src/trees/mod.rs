//! One decision tree, bagged trees and boosted trees, all grown by the same code.

mod bagged;
mod bins;
mod boosted;
mod grow;
mod single;
mod split;

/// The most trees, or rounds, in one model.
const MOST_TREES: usize = 10_000;

pub use bagged::{BaggedTrees, BaggedTreesModel};
pub use boosted::{BoostedTrees, BoostedTreesModel};
pub use single::{Tree, TreeModel};
