//! Readers that translate the input of other codes into the keys of a case.

pub mod astaroth;
pub mod opencfd;
