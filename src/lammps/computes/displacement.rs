//! `compute msd`: the mean square displacement since it was defined, along x, y and z and in all.

use super::{Compute, Values};
use crate::error::Result;
use crate::lammps::System;
use crate::lammps::language::words::Words;
use crate::particles::{AtomVector, Group};
use std::rc::Rc;

struct Displacement {
    id: String,
    group: Group,
    /// `com yes`
    removes_drift: bool,
}

pub fn define(system: &mut System, id: &str, group: Group, words: &mut Words) -> Result<Rc<dyn Compute>> {
    let mut removes_drift = false;
    while let Some(keyword) = words.keyword(&["com", "average"])? {
        match keyword {
            "com" => removes_drift = words.yes(keyword)?,
            _ => words.only(keyword, false)?,
        }
    }
    let roll = system.roll()?;
    let atoms = roll.atoms.iter().filter(|atom| group.has(atom));
    let marks =
        atoms.map(|atom| AtomVector { id: atom.id, value: roll.cell.unwrapped(atom.position, atom.image) }).collect();
    system.roll_mut()?.columns.insert(id.into(), marks);
    Ok(Rc::new(Displacement { id: id.into(), group, removes_drift }))
}

impl Compute for Displacement {
    fn values(&self, system: &mut System) -> Result<Values> {
        system.present()?;
        let roll = system.roll()?;
        let moved = |mark: &AtomVector| {
            let atom = Some(&roll.atoms[roll.place(mark.id)?]).filter(|atom| self.group.has(atom))?;
            let now = roll.cell.unwrapped(atom.position, atom.image);
            Some((roll.mass(atom), [0, 1, 2].map(|axis| now[axis] - mark.value[axis])))
        };
        let moves = || roll.columns.get(&self.id).into_iter().flatten().filter_map(moved);
        let [x, y, z, mass, atoms] = system.sum(moves().map(|(m, [x, y, z])| [m * x, m * y, m * z, m, 1.0]));
        let drift = [x, y, z].map(|moment| if self.removes_drift && atoms > 0.0 { moment / mass } else { 0.0 });
        let squares = system.sum(moves().map(|(_, own)| [0, 1, 2].map(|axis| (own[axis] - drift[axis]).powi(2))));
        let [x, y, z] = squares.map(|sum| sum / atoms.max(1.0));
        Ok(Values { vector: vec![x, y, z, x + y + z], ..Values::default() })
    }
}
