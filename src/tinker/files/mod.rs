//! Tinker's coordinate, key and parameter files, and the AMOEBA model that they describe.
//! Each rank reads its part of the coordinates and the whole of the other files, and assigns its own atoms' parameters.

mod bonds;
mod coincidence;
mod control;
mod cutoffs;
mod geometry;
mod keywords;
mod masses;
mod multipoles;
mod paths;
mod polarization;
mod record;
mod replicate;
mod restraints;
mod rows;
mod spelling;
mod structure;
mod table;
#[cfg(test)]
mod tests;
mod text;
mod torsion_torsions;
mod torsions;
mod unsupported;
mod valence;
mod van_der_waals;
mod vocabulary;
mod water;

pub use control::{KeyValue, RunControl};
pub use geometry::{FARTHEST, XyzFrame, XyzFrames, from_lattice};
pub use keywords::Keywords;
pub use paths::{describe_files, find_key, find_xyz, latest};
pub use replicate::copied;
pub use rows::SharedRows;
pub use water::water;

use crate::domain::Cell;
use crate::error::Result;
use crate::forcefield::amoeba::{AmoebaModel, AmoebaSite, UNITS};
use crate::forcefield::multipole::Electrostatics;
use std::path::PathBuf;
use structure::Structure;

/// The model and the settings that the key and parameter files give to a geometry.
#[derive(Clone, Debug)]
pub struct AssignedModel {
    pub model: AmoebaModel,
    pub cell: Option<Cell>,
    pub control: RunControl,
    /// The key and parameter files.
    pub files: Vec<PathBuf>,
    pub warnings: Vec<String>,
}

/// Every rank calls this, and gets the same warnings or the same error.
pub fn assign(geometry: &XyzFrame, keywords: &Keywords) -> Result<AssignedModel> {
    let system = Structure::new(geometry, keywords)?;
    let site = |atom| AmoebaSite { mass: system.masses[system.slot(atom)], group: atom, ..AmoebaSite::default() };
    let mut sites: Vec<_> = system.atoms().map(site).collect();
    let model = AmoebaModel {
        share: geometry.share.clone(),
        valence: valence::assign(&system)?,
        van_der_waals: van_der_waals::assign(&system, &mut sites)?,
        electrostatics: electrostatics(&system, &mut sites)?,
        restraints: restraints::assign(&system)?,
        neighbors: geometry.neighbors.clone(),
        sites,
    };
    let (control, files) = (RunControl::read(&system)?, keywords.files.clone());
    Ok(AssignedModel { model, cell: system.cell, control, files, warnings: system.warnings.into_inner() })
}

fn electrostatics(system: &Structure, sites: &mut [AmoebaSite]) -> Result<Option<Electrostatics>> {
    let keywords = system.keywords;
    let has_permanent = system.is_on("multipoleterm");
    if !(has_permanent || system.is_on("polarizeterm")) || !system.has_records("multipole") {
        return Ok(None);
    }
    multipoles::assign(system, sites)?;
    let (cutoff, ewald) = cutoffs::electrostatic(system)?;
    let polarization = polarization::assign(system, sites, cutoff)?;
    let electric = keywords.positive("electric")?.unwrap_or(UNITS.coulomb);
    let coulomb = electric / keywords.positive("dielectric")?.unwrap_or(1.0);
    let scales = keywords.scales("mpole", 12, "scale", [0.0, 0.0, 1.0, 1.0])?;
    let is_needed = has_permanent || polarization.is_some();
    Ok(is_needed.then_some(Electrostatics { coulomb, cutoff, ewald, has_permanent, scales, polarization }))
}
