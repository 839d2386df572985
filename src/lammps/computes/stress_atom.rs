//! `compute stress/atom`: each atom's stress times its volume, which is minus its share of the pressure.

use super::{Compute, column, parts};
use crate::error::Result;
use crate::lammps::System;
use crate::lammps::engine::dyad;
use crate::lammps::language::words::Words;
use crate::particles::{Category, Group};
use std::rc::Rc;

struct Stress {
    group: Group,
    parts: Vec<Category>,
    is_kinetic: bool,
}

pub fn define(system: &mut System, _: &str, group: Group, words: &mut Words) -> Result<Rc<dyn Compute>> {
    // It would matter only if it removed a mean flow, and none does.
    words.or_null(|words| system.thermometer(&words.word("the temperature compute")?))?;
    let (parts, is_kinetic) = parts(words, &["ke", "virial"])?;
    Ok(Rc::new(Stress { group, parts, is_kinetic }))
}

impl Compute for Stress {
    fn is_per_atom(&self) -> bool {
        true
    }

    fn columns(&self, system: &mut System) -> Result<Vec<Vec<f64>>> {
        system.present()?;
        let (shares, roll, units) = (system.shares(&self.parts)?, system.roll()?, system.units);
        let stress = |place: usize, component: usize| {
            let atom = &roll.atoms[place];
            let inertia = if self.is_kinetic { units.inertia * roll.mass(atom) } else { 0.0 };
            -units.pressure * (shares[place].virial[component] + dyad(atom.velocity, inertia)[component])
        };
        (0..6).map(|component| column(system, self.group, |place| stress(place, component))).collect()
    }
}
