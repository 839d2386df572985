//! The terms that force fields are made of, and the models that put them together.

pub mod amoeba;
pub mod manybody;
pub mod multipole;
pub mod pair;
#[cfg(test)]
mod tests;
