//! The functions of a group of atoms, which may name a region last.

use super::functions::exactly;
use crate::error::Result;
use crate::lammps::System;
use crate::lammps::language::words::look_up;
use crate::particles::Atom;

pub const FUNCTIONS: [&str; 8] = ["count", "mass", "charge", "gyration", "xcm", "vcm", "fcm", "bound"];
const AXES: [(&str, usize); 3] = [("x", 0), ("y", 1), ("z", 2)];
const BOUNDS: [(&str, (usize, f64)); 6] = [
    ("xmin", (0, -1.0)),
    ("xmax", (0, 1.0)),
    ("ymin", (1, -1.0)),
    ("ymax", (1, 1.0)),
    ("zmin", (2, -1.0)),
    ("zmax", (2, 1.0)),
];

impl System {
    pub(super) fn of_group(&mut self, name: &str, arguments: &[&str]) -> Result<f64> {
        let has_direction = FUNCTIONS[4..].contains(&name);
        let (needed, region) = arguments.split_at(arguments.len().min(1 + usize::from(has_direction)));
        let [group, direction] = if has_direction { exactly(name, needed)? } else { [needed[0], "x"] };
        let group = self.group(group)?;
        let region = (!region.is_empty()).then(|| self.region(exactly::<1>("the region", region)?[0])).transpose()?;
        if name == "count" && region.is_none() {
            return Ok(self.census(group)?.atoms);
        }
        self.present()?;
        let roll = self.roll()?;
        let is_chosen = |atom: &&Atom| group.has(atom) && region.as_ref().is_none_or(|own| own.has(atom.position));
        let chosen = || roll.atoms.iter().filter(is_chosen);
        let sum = |term: &dyn Fn(&Atom) -> f64| self.sum(chosen().map(|atom| [term(atom)]))[0];
        let mean = |term: &dyn Fn(&Atom) -> f64| match sum(&|atom| roll.mass(atom)) {
            0.0 => 0.0,
            mass => sum(&|atom| roll.mass(atom) * term(atom)) / mass,
        };
        let unwrapped = |atom: &Atom| roll.cell.unwrapped(atom.position, atom.image);
        if name == "bound" {
            let (axis, sign) = look_up("the direction", direction, &BOUNDS)?;
            return Ok(sign * self.largest(chosen().map(|atom| sign * atom.position[axis])));
        }
        let axis = look_up("the direction", direction, &AXES)?;
        Ok(match name {
            "count" => sum(&|_| 1.0),
            "mass" => sum(&|atom| roll.mass(atom)),
            "charge" => sum(&|atom| atom.charge),
            "xcm" => mean(&|atom| unwrapped(atom)[axis]),
            "vcm" => mean(&|atom| atom.velocity[axis]),
            "fcm" => sum(&|atom| atom.force[axis]),
            _ => {
                let center = [0, 1, 2].map(|a| mean(&|atom| unwrapped(atom)[a]));
                mean(&|atom| (0..3).map(|a| (unwrapped(atom)[a] - center[a]).powi(2)).sum()).sqrt()
            }
        })
    }
}
