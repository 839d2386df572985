//! The program `solver`, started as users start it.

#[path = "../common/mod.rs"]
mod common;

mod amoeba;
mod command_line;
mod cray;
mod custom_kernels;
mod kernels;
mod md;
mod restarts;
mod studies;
