//! The search against a plain scan and reference values, and the stored repository against a simple model.

mod bounds;
mod edge_cases;
mod exactness;
mod keys;
mod outputs;
mod random;
mod reference;
mod rich;
mod shards;
mod stored;
