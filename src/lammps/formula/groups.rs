//! The functions of a group of atoms, such as `count(group)` and `xcm(group, x)`. A further argument names a region.

use super::functions::exactly;
use super::{Evaluator, FormulaValue};
use crate::error::Result;
use crate::lammps::language::words::look_up;
use crate::particles::Atom;

const AXES: [(&str, usize); 3] = [("x", 0), ("y", 1), ("z", 2)];
const BOUNDS: [(&str, usize); 6] = [("xmin", 0), ("xmax", 0), ("ymin", 1), ("ymax", 1), ("zmin", 2), ("zmax", 2)];

pub fn total(evaluator: &mut Evaluator, name: &str, arguments: &[&str]) -> Result<FormulaValue> {
    evaluator.measured(name, &|evaluator| measure(evaluator, name, arguments[0], "x", &arguments[1..]))
}

pub fn along_axis(evaluator: &mut Evaluator, name: &str, arguments: &[&str]) -> Result<FormulaValue> {
    let [group, direction] = exactly(name, &arguments[..arguments.len().min(2)])?;
    evaluator.measured(name, &|evaluator| measure(evaluator, name, group, direction, &arguments[2..]))
}

fn measure(evaluator: &mut Evaluator, name: &str, group: &str, direction: &str, region: &[&str]) -> Result<f64> {
    let Evaluator { setup, atoms, .. } = evaluator;
    let group = setup.group(group)?;
    let region = (!region.is_empty()).then(|| setup.region(exactly::<1>("the region", region)?[0])).transpose()?;
    if name == "count" && region.is_none() {
        return Ok(atoms.census(group)?.atoms);
    }
    atoms.current()?;
    let host = atoms.host()?;
    let chosen =
        || host.atoms.iter().filter(|atom| group.has(atom) && region.iter().all(|region| region.has(atom.position)));
    let sum = |term: &dyn Fn(&Atom) -> f64| atoms.sum(chosen().map(|atom| [term(atom)]))[0];
    let mass_weighted = |term: &dyn Fn(&Atom) -> f64| match sum(&|atom| host.mass(atom)) {
        0.0 => 0.0,
        mass => sum(&|atom| host.mass(atom) * term(atom)) / mass,
    };
    let unwrapped = |atom: &Atom| host.cell.unwrapped(atom.position, atom.image);
    let axis = look_up("the direction", direction, if name == "bound" { &BOUNDS } else { &AXES })?;
    Ok(match name {
        "count" => sum(&|_| 1.0),
        "mass" => sum(&|atom| host.mass(atom)),
        "charge" => sum(&|atom| atom.charge),
        "xcm" => mass_weighted(&|atom| unwrapped(atom)[axis]),
        "vcm" => mass_weighted(&|atom| atom.velocity[axis]),
        "fcm" => sum(&|atom| atom.force[axis]),
        "bound" if direction.ends_with("max") => atoms.largest(chosen().map(|atom| atom.position[axis])),
        "bound" => -atoms.largest(chosen().map(|atom| -atom.position[axis])),
        _ => {
            let center = [0, 1, 2].map(|a| mass_weighted(&|atom| unwrapped(atom)[a]));
            mass_weighted(&|atom| (0..3).map(|a| (unwrapped(atom)[a] - center[a]).powi(2)).sum()).sqrt()
        }
    })
}
