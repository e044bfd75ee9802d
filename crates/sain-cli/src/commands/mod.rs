//! One module per command, or per family of small ones.

pub(crate) mod cluster;
pub(crate) mod compare;
pub(crate) mod evaluate;
pub(crate) mod explain;
pub(crate) mod fit;
pub(crate) mod inspect;
pub(crate) mod join;
pub(crate) mod markers;
pub(crate) mod r#match;
pub(crate) mod predict;
pub(crate) mod search;
pub(crate) mod store;
pub(crate) mod visits;
