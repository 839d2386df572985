//! `solver scale` on this machine, and `solver report`.

#[path = "../common/mod.rs"]
mod common;

mod report;
mod scale;
