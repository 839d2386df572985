//! The job of a grid case, and the observers that write its files.

pub mod arrays;
pub mod life;
pub mod plan;
pub mod recorder;
pub mod resume;
pub mod storage;
pub mod summary;
pub mod tables;
