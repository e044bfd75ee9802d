//! The `sain` binary, run as a user runs it.

mod evaluate;
mod explore;
mod models;
mod predict;
mod search;
mod store;
mod support;
mod usage;
