//! The life of a job: its folder, its resume, its loop, its stop and its summary.

pub mod deadline;
pub mod ending;
pub mod grid;
pub mod log;
pub mod particles;
pub mod progress;
pub mod resumed;
pub mod schedule;
pub mod stdout;
pub mod stop;
pub mod trace;
pub mod whole_file;

pub use whole_file::write_whole;
