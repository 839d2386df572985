//! The text of a script: its lines, words and variables.

pub mod lines;
pub mod substitution;
pub mod variables;
pub mod words;
