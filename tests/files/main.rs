//! What a run leaves in its folder, and what it leaves alone.

#[path = "../common/mod.rs"]
mod common;

mod contents;
mod overwriting;
mod readers;
mod samples;
