//! Tables of records: their columns, kinds and values, and what can be done to them before any learning.

mod clean;
mod column;
mod condition;
mod date;
mod identifier;
mod join;
mod labels;
mod media;
mod naming;
mod record;
mod schema;
mod sets;
mod structs;
mod table;
mod value;
mod view;

pub use column::{Cells, Column};
pub use condition::{Condition, Test};
pub use date::DateReadings;
pub use join::{Join, JoinReport, JoinSide, Joined};
pub use labels::{Labels, folded_label, label_key, truth_of};
pub use media::{Image, Signal};
pub use record::{Record, RecordId};
pub use schema::{Field, Kind, Role, Scale, Schema, Span};
pub use sets::DisjointSets;
pub use table::Table;
pub use value::{Missing, Value};
pub use view::{ImageView, SignalScale, SignalView, SpikeRule, TextView};
