//! The embedded-atom styles, whose coefficients are files of tables. The files give the atoms their masses too.

use super::{PairStyle, TypePairs};
use crate::error::{Result, require};
use crate::forcefield::manybody::EamTerm;
use crate::input::atom_files::potential::{self, EamPotential, EamTables};
use crate::lammps::System;
use crate::lammps::language::words::{Words, unsupported};
use crate::lammps::styles::force_field::check_types;
use crate::particles::ForceTerm;
use std::path::PathBuf;

#[derive(Clone)]
struct EamStyle {
    tables: EamTables,
    /// The funcfl file of each type, under `pair_style eam`. This is `None` if one setfl file has all types.
    funcfl_files: Option<Vec<Option<PathBuf>>>,
}

/// `pair_style eam`, which takes `pair_coeff I I FILE` for each type.
pub fn funcfl() -> Box<dyn PairStyle> {
    Box::new(EamStyle { tables: EamTables::default(), funcfl_files: Some(Vec::new()) })
}

/// `pair_style eam/alloy`, which takes one `pair_coeff * * FILE ELEMENT...`.
pub fn setfl() -> Box<dyn PairStyle> {
    Box::new(EamStyle { tables: EamTables::default(), funcfl_files: None })
}

impl PairStyle for EamStyle {
    fn read_coefficients(&mut self, system: &mut System, pairs: &TypePairs, words: &mut Words) -> Result<()> {
        let (types, name) = (system.atoms.host()?.types(), words.word("the potential file")?);
        let path = potential::find(&system.script.files.input(&system.comm, &name)?);
        system.script.files.inputs.insert(path.clone());
        let Some(files) = &mut self.funcfl_files else {
            let elements = words.rest();
            let is_complete = pairs.iter().count() == types * (types + 1) / 2 && elements.len() == types;
            require(is_complete, format_args!("give `* *`, the file, and the element of each of the {types} types"))?;
            let EamPotential { eam, masses, .. } = checked(system, potential::setfl(&path, &elements))?;
            (self.tables, system.atoms.host_mut()?.masses) = (eam, masses.into_iter().map(Some).collect());
            return Ok(());
        };
        let mass = checked(system, potential::funcfl(&[&path]))?.masses[0];
        files.resize(types, None);
        for [number, _] in pairs.iter().filter(|[a, b]| a == b) {
            (files[number], system.atoms.host_mut()?.masses[number]) = (Some(path.clone()), Some(mass));
        }
        // The tables cover the types up to the first that has no file yet.
        let paths: Vec<_> = files.iter().map_while(Clone::clone).collect();
        if !paths.is_empty() {
            self.tables = checked(system, potential::funcfl(&paths))?.eam;
        }
        Ok(())
    }

    fn check(&self, types: usize) -> Result<()> {
        check_types("pair", types, &|number| number < self.tables.elements.len())
    }

    fn cutoff(&self) -> f64 {
        self.tables.cutoff
    }

    fn term(&self, _dielectric: f64, _splitting: Option<f64>) -> Box<dyn ForceTerm + '_> {
        Box::new(EamTerm(&self.tables))
    }

    fn cloned(&self) -> Box<dyn PairStyle> {
        Box::new(self.clone())
    }
}

/// The `potential`, if every rank could read it and it is in the script's units.
fn checked(system: &System, potential: Result<EamPotential>) -> Result<EamPotential> {
    let potential = system.comm.agree(potential)?;
    match potential.units.iter().find(|(_, units)| units != system.setup.units.name) {
        Some((path, units)) => Err(unsupported(format_args!("converting {} from {units:.20} units", path.display()))),
        None => Ok(potential),
    }
}
