//! `solver scale` on this machine, and `solver report`.

mod report;
mod scale;
