//! Properties of the readers.
