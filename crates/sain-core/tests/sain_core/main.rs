//! Tables and their operations.

mod operations;
