//! Readers that know no physics: documents that remember their lines, text, arrays, meshes and data files.

pub mod array;
pub mod atom_files;
pub mod columns;
pub mod document;
pub mod duration;
pub mod fortran;
pub mod grid;
pub mod initial;
pub mod mesh;
pub mod reader;
pub mod text;
pub mod vectors;

/// Fails with this `message`, as an error in the input, unless the condition `holds`.
pub fn ensure(holds: bool, message: impl std::fmt::Display) -> crate::error::Result<()> {
    if holds { Ok(()) } else { Err(crate::error::Error::input(message)) }
}
