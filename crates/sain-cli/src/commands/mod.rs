//! One module per command, or per family of small ones.

pub(crate) mod inspect;
pub(crate) mod search;
pub(crate) mod store;
