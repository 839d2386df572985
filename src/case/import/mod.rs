//! Readers that lower the input of other codes to the keys of a case.

pub mod astaroth;
pub mod opencfd;
