//! The `sain` binary, run as a user runs it.

mod evaluate;
mod explain;
mod explore;
mod models;
mod patients;
mod predict;
mod risks;
mod search;
mod store;
mod study;
mod support;
mod usage;
mod visits;
