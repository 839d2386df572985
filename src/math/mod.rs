//! Arithmetic that knows nothing of grids, devices or ranks.

pub mod elementary;
pub mod erf;
pub mod exact_sum;
pub mod formula;
pub mod lanes;
pub mod pieces;
pub mod random;
pub mod real;
pub mod vector;
pub mod vector_pair;

pub use real::{Float, Precision, Real};
pub use vector::{Matrix, Vector};
