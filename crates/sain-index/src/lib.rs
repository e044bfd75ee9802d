//! Which records are near: the repository, its exact search, and its stored form.
//!
//! ```
//! use sain_core::{Column, RecordId, Table, record};
//! use sain_index::{Repository, Search};
//!
//! let table = Table::new([Column::numeric("age", [40.0, 55.0, 80.0]), Column::nominal("sex", ["f", "m", "m"])])?;
//! let repository = Repository::new(&table)?;
//! let matches = repository.search_one(&record! { "age" => 60, "sex" => "m" }, &Search::nearest(1))?;
//! assert_eq!((matches.hits[0].id, matches.hits[0].distance), (RecordId(1), 0.0625));
//! # Ok::<(), sain_core::Error>(())
//! ```

mod answer;
mod change;
mod collector;
mod engine;
mod familiarity;
mod groups;
mod json;
mod keys;
mod patients;
mod querying;
mod repository;
mod scan;
mod search;
mod segment;
mod shard;
mod store;

pub use answer::{Answer, Found};
pub use engine::Engine;
pub use familiarity::Familiarity;
pub use repository::Repository;
pub use search::{Hit, Matches, Search};
pub use shard::PartialAnswer;
pub use store::{Format, Indexed, Indexer, Writer, check_output, write_output};
