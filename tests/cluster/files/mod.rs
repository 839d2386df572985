//! What a run leaves in its folder, and what it leaves alone.

mod contents;
mod overwriting;
mod readers;
mod samples;
