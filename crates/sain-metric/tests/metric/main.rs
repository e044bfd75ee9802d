//! The laws and closed forms of the distances.

mod laws;
