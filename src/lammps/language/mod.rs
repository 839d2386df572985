//! The text of a script: its lines, words and variables.

pub mod lines;
pub mod variables;
pub mod words;
