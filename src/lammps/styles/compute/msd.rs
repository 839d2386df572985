//! `compute msd`: the mean square displacement since the compute was defined, along x, y and z and in total.

use super::{ComputeStyle, Evaluator, GlobalValues, Group, StyleContext, Words};
use crate::error::Result;
use crate::particles::AtomVector;

struct MeanSquareDisplacement {
    /// The compute's id, which names the column of the atoms' origins.
    id: String,
    group: Group,
    /// `com yes`: whether the motion of the centre of mass is subtracted.
    removes_drift: bool,
}

pub fn define(context: &mut StyleContext, words: &mut Words) -> Result<Box<dyn ComputeStyle>> {
    let mut removes_drift = false;
    while let Some(keyword) = words.keyword(&["com", "average"])? {
        match keyword {
            "com" => removes_drift = words.yes_or_no(keyword)?,
            _ => words.only(keyword, false)?,
        }
    }
    context.store_positions()?;
    Ok(Box::new(MeanSquareDisplacement { id: context.id.into(), group: context.group, removes_drift }))
}

impl ComputeStyle for MeanSquareDisplacement {
    fn values(&self, evaluator: &mut Evaluator) -> Result<GlobalValues> {
        evaluator.atoms.current()?;
        let (atoms, host) = (&evaluator.atoms, evaluator.atoms.host()?);
        let mass_and_move = |origin: &AtomVector| {
            let atom = Some(&host.atoms[host.index_of(origin.id)?]).filter(|atom| self.group.has(atom))?;
            let now = host.cell.unwrapped(atom.position, atom.image);
            Some((host.mass(atom), [0, 1, 2].map(|axis| now[axis] - origin.value[axis])))
        };
        let moves = || host.columns.get(&self.id).into_iter().flatten().filter_map(mass_and_move);
        let [x, y, z, mass, count] = atoms.sum(moves().map(|(m, [x, y, z])| [m * x, m * y, m * z, m, 1.0]));
        let drift = [x, y, z].map(|moment| if self.removes_drift && count > 0.0 { moment / mass } else { 0.0 });
        let squares = atoms.sum(moves().map(|(_, shift)| [0, 1, 2].map(|axis| (shift[axis] - drift[axis]).powi(2))));
        let [x, y, z] = squares.map(|sum| sum / count.max(1.0));
        Ok(GlobalValues { vector: vec![x, y, z, x + y + z], ..GlobalValues::default() })
    }
}
