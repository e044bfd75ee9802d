//! Finds a patient's most similar records exactly, infers a diagnosis, value or survival curve, and shows why.

#[cfg(feature = "io")]
mod condition;
pub mod prelude;

pub use sain_core::*;
pub use sain_encode as encode;
#[cfg(feature = "eval")]
pub use sain_eval as eval;
pub use sain_index as index;
#[cfg(feature = "infer")]
pub use sain_infer as infer;
#[cfg(feature = "io")]
pub use sain_io as io;
pub use sain_metric as metric;
#[cfg(feature = "stats")]
pub use sain_stats as stats;

#[cfg(feature = "io")]
pub use crate::condition::Condition;
