//! What can go wrong with an atom, and the messages that name it.

use super::backend::{MOST_NEIGHBORS, Status};
use super::program::{Sketch, Target, Value};
use super::shape::{ID, POSITION, VELOCITY};
use super::system::{Block, System};
use super::topology::ID_SHIFT;
use crate::error::{Error, Result};
use crate::math::Real;

#[derive(Clone, Copy)]
pub enum Fault {
    Outside = 1,
    TooFast,
    NotFinite,
}

/// Each check is a fault and the mask of the atoms that are free of it. A later one overrides an earlier one.
pub fn report(sketch: &Sketch, checks: impl IntoIterator<Item = (Fault, Value)>) {
    let code = |code, (fault, is_free): (Fault, Value)| Value::select(is_free, code, Value::of(f64::from(fault as u8)));
    sketch.put(Target::Fault, checks.into_iter().fold(Value::of(0.0), code));
}

/// The first message that a block of any rank has. Some block must have one, and every rank calls this.
fn first(system: &System, message: impl Fn(&Block) -> Option<Result<String>>) -> Error {
    let own = system.blocks.iter().find_map(message).map(|message| message.map_or_else(|error| error, Error::solution));
    let all = system.machine.comm.all_gather(own.map(Error::into_details));
    Error::from_details(all.into_iter().flatten().next().expect("a block has reported it"))
}

/// An atom's id, position and speed.
fn atom(values: &[f64]) -> String {
    let speed = values[VELOCITY..VELOCITY + 3].iter().map(|v| v * v).sum::<f64>().sqrt();
    let [x, y, z] = [0, 1, 2].map(|axis| values[POSITION + axis] as f32);
    format!("atom {} at ({x:?}, {y:?}, {z:?}) with speed {:?}", values[ID], speed as f32)
}

/// The nearest atom of the same block, since an overlap is the usual cause.
fn nearest(system: &System, block: &Block, row: usize) -> Result<String> {
    let (store, count) = (&block.store, block.store.owned);
    let mut positions = vec![0.0; 3 * count];
    store.columns.download(&store.stream, &mut positions, [POSITION, 0], count)?;
    let distance = |other: usize| {
        let difference = [0, 1, 2].map(|axis| positions[axis * count + other] - positions[axis * count + row]);
        system.cell().shortest(difference).iter().map(|d| d * d).sum::<f64>().sqrt()
    };
    let others = (0..count).filter(|&other| other != row).map(|other| (other, distance(other)));
    match others.min_by(|a, b| a.1.total_cmp(&b.1)).filter(|nearest| nearest.1 < system.width) {
        Some((other, distance)) => {
            Ok(format!("; atom {} is {:?} away", store.row(&system.shape, other)?[ID], distance as f32))
        }
        None => Ok(String::new()),
    }
}

/// Of a fault that has made this step the `halt`.
pub fn of_step(system: &System, halt: u64) -> Error {
    let describe = |block: &Block| {
        let (row, code) = ((block.status.fault >> 8) as usize, block.status.fault as u8);
        let (atom, step) = (atom(&block.store.row(&system.shape, row)?), halt - 1);
        if code == Fault::Outside as u8 {
            return Ok(format!("lost atom at step {step}: {atom} is beyond a fixed face of the box"));
        }
        let nearest = nearest(system, block, row)?;
        Ok(if code == Fault::TooFast as u8 {
            format!(
                "lost atom at step {step}: {atom} moves further than the neighbour lists reach{nearest}. \
                 Atoms may overlap, or the time step may be too long"
            )
        } else {
            format!(
                "the force at step {step} on {atom} is not finite{nearest}. \
                 Atoms may overlap, or a FENE bond may be stretched past its limit"
            )
        })
    };
    first(system, |block| (block.status.halt == halt && block.status.fault != Status::NONE).then(|| describe(block)))
}

pub fn of_missing_partner(system: &System) -> Error {
    let describe = |block: &Block| {
        let values = block.store.row(&system.shape, (block.status.missing >> 8) as usize)?;
        let partner = values[system.shape.first_link() + usize::from(block.status.missing as u8)] as u64 >> ID_SHIFT;
        Ok(format!(
            "at step {}, {} shares a bonded term with atom {partner}, which is more than {:?} away",
            system.step,
            atom(&values),
            system.width as f32
        ))
    };
    first(system, |block| (block.status.missing != Status::NONE).then(|| describe(block)))
}

pub fn of_crowd(system: &System) -> Error {
    let describe = |block: &Block| {
        let row = !block.status.longest as u32 as usize;
        Ok(format!(
            "at step {}, {} has more than {MOST_NEIGHBORS} neighbours, which is the limit{}. Atoms may overlap, or the cutoff may be too long",
            system.step,
            atom(&block.store.row(&system.shape, row)?),
            nearest(system, block, row)?
        ))
    };
    first(system, |block| (block.status.longest != Status::NONE).then(|| describe(block)))
}
