//! What can go wrong with an atom during a run, and the error messages that name the atom.

use super::backend::{BlockStatus, MOST_NEIGHBORS};
use super::bonded_columns::ID_SHIFT;
use super::layout::{ID, POSITION, VELOCITY};
use super::{AtomBlock, DeviceSystem, KernelBuilder, Target, Value};
use crate::error::{Error, Result};
use crate::math::{Real, Vector};

#[derive(Clone, Copy)]
pub enum AtomFault {
    /// The atom is beyond a fixed face of the cell when the lists are built.
    Outside = 1,
    /// The atom moves further in one step than the lists reach.
    TooFast,
    /// The force on the atom is infinite or NaN.
    NotFinite,
}

/// Traces `checks`, each a fault with the mask of the atoms that are free of it. The last one that fails is reported.
pub fn report(kernel: &KernelBuilder, checks: impl IntoIterator<Item = (AtomFault, Value)>) {
    let select =
        |code, (fault, is_free): (AtomFault, _)| Value::select(is_free, code, Value::of(f64::from(fault as u8)));
    kernel.put(Target::Fault, checks.into_iter().fold(Value::of(0.0), select));
}

type Describer<'a> = &'a dyn Fn(&AtomBlock) -> Result<String>;

/// Gives every rank the error of the first block that `has_failed`. There must be one, and every rank calls this.
fn first_error(system: &DeviceSystem, has_failed: &dyn Fn(&BlockStatus) -> bool, describe: Describer) -> Error {
    let failed = system.blocks.iter().find(|block| has_failed(&block.status));
    let error = failed.map(|block| describe(block).map_or_else(|error| error, Error::solution));
    let all = system.machine.comm.all_gather(error.map(Error::into_details));
    Error::from_details(all.into_iter().flatten().next().expect("a block has reported it"))
}

/// An atom's id, position and speed, in words.
fn describe_atom(system: &DeviceSystem, block: &AtomBlock, row: usize) -> Result<String> {
    let values = block.store.row(&system.layout, row)?;
    let speed = values[VELOCITY..VELOCITY + 3].iter().map(|v| v * v).sum::<f64>().sqrt();
    let [x, y, z] = [0, 1, 2].map(|axis| values[POSITION + axis] as f32);
    Ok(format!("atom {} at ({x:?}, {y:?}, {z:?}) with speed {:?}", values[ID], speed as f32))
}

/// Names the nearest atom of the block, if one is near, since overlapping atoms are the usual cause of a fault.
fn describe_nearest(system: &DeviceSystem, AtomBlock { store, .. }: &AtomBlock, row: usize) -> Result<String> {
    let mut positions = vec![0.0; 3 * store.owned];
    store.columns.download(&store.stream, &mut positions, [POSITION, 0], store.owned)?;
    let position = |row: usize| Vector([0, 1, 2].map(|axis| positions[axis * store.owned + row]));
    let distance = |to| Vector(system.cell().minimum_image((position(to) - position(row)).0)).squared().sqrt();
    let others = (0..store.owned).filter(|&other| other != row);
    let nearest = others.min_by(|&a, &b| distance(a).total_cmp(&distance(b)));
    let Some(other) = nearest.filter(|&other| distance(other) < system.ghost_width) else { return Ok(String::new()) };
    Ok(format!("; atom {} is {:?} away", store.row(&system.layout, other)?[ID], distance(other) as f32))
}

/// The error for an [`AtomFault`] in the step before `next_step`.
pub fn step_error(system: &DeviceSystem, next_step: u64) -> Error {
    first_error(system, &|status| status.rebuild_step == next_step && status.fault != BlockStatus::NONE, &|block| {
        let (row, code) = ((block.status.fault >> 8) as usize, block.status.fault as u8);
        let (atom, step) = (describe_atom(system, block, row)?, next_step - 1);
        if code == AtomFault::Outside as u8 {
            return Ok(format!("lost atom at step {step}: {atom} is beyond a fixed face of the box"));
        }
        let (what, cause) = if code == AtomFault::TooFast as u8 {
            let what = format!("lost atom at step {step}: {atom} moves further than the neighbour lists reach");
            (what, "the time step may be too long")
        } else {
            (format!("the force at step {step} on {atom} is not finite"), "a FENE bond may be stretched past its limit")
        };
        Ok(format!("{what}{}. Atoms may overlap, or {cause}", describe_nearest(system, block, row)?))
    })
}

/// The error for a bonded partner that lies beyond the widest ghost layer.
pub fn missing_partner_error(system: &DeviceSystem) -> Error {
    first_error(system, &|status| status.missing_partner != BlockStatus::NONE, &|block| {
        let missing = block.status.missing_partner as usize;
        let (row, link) = (missing >> 8, missing & 0xff);
        let partner = block.store.row(&system.layout, row)?[system.layout.first_link() + link] as u64 >> ID_SHIFT;
        let (step, atom, width) = (system.step, describe_atom(system, block, row)?, system.ghost_width as f32);
        let distance = format!("more than {width:?} away");
        Ok(format!("at step {step}, {atom} shares a bonded term with atom {partner}, which is {distance}"))
    })
}

pub fn crowding_error(system: &DeviceSystem) -> Error {
    first_error(system, &|status| status.list_overflow != BlockStatus::NONE, &|block| {
        let (step, row) = (system.step, !block.status.list_overflow as u32 as usize);
        let (atom, nearest) = (describe_atom(system, block, row)?, describe_nearest(system, block, row)?);
        let what = format!("{atom} has more than {MOST_NEIGHBORS} neighbours, which is the limit{nearest}");
        Ok(format!("at step {step}, {what}. Atoms may overlap, or the cutoff may be too long"))
    })
}
