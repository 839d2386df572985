//! From a roll and a force field to a system that is ready to step.

use super::backend::MOST_NEIGHBORS;
use super::forces::{ForceBuilder, ForceField, Treatment};
use super::integrate::fixes::Fix;
use super::integrate::integrator::Integrator;
use super::integrate::minimize::MINIMIZER_COLUMNS;
use super::integrate::monte_carlo::Trials;
use super::neighbors::Neighbors;
use super::neighbors::balance::Balancer;
use super::neighbors::search::Reach;
use super::pass::Pass;
use super::registry::Registry;
use super::shape::{ANCHOR, POSITION, Shape};
use super::store::RECORD;
use super::system::System;
use super::topology::Topology;
use super::{Dynamics, Lists, Roll, Settings, transfer};
use crate::device::{Device, host};
use crate::domain::Machine;
use crate::error::{Cause, Error, ErrorKind, Result};
use crate::math::Precision;
use bytesize::ByteSize;
use std::rc::Rc;

impl Dynamics {
    /// Puts the atoms on the devices and computes their forces. Every rank calls this.
    pub fn new(
        machine: &Rc<Machine>,
        field: &ForceField,
        settings: &Settings,
        roll: &Roll,
        fixes: Vec<Box<dyn Fix>>,
    ) -> Result<Self> {
        match set_up(machine, field, settings, roll, fixes) {
            Err(error) if error.kind() == ErrorKind::System => machine.comm.or_abort(Err(error)),
            result => result,
        }
    }
}

fn set_up(
    machine: &Rc<Machine>,
    field: &ForceField,
    settings: &Settings,
    roll: &Roll,
    mut fixes: Vec<Box<dyn Fix>>,
) -> Result<Dynamics> {
    let (comm, cell) = (&machine.comm, roll.cell);
    let ForceBuilder {
        mut registry,
        columns: mut named,
        bonding,
        reads_charges,
        leaders,
        memory_factor,
        cutoffs,
        treatments,
        pending,
        ..
    } = ForceBuilder::of(field, comm, settings, roll)?;
    let massless = roll.atoms.iter().find(|atom| roll.mass(atom).is_nan());
    comm.agree(massless.map_or(Ok(()), |atom| Err(Error::input(format!("atom type {} has no mass", atom.kind + 1)))))?;

    fixes.iter_mut().for_each(|fix| fix.add_columns(&mut named));
    let topology = Topology::new(comm, roll, named.end(), bonding)?;
    let columns = topology.columns().end + if settings.minimizing { MINIMIZER_COLUMNS } else { 0 };
    let shape = Shape {
        arithmetic: settings.arithmetic,
        types: roll.types(),
        charged: reads_charges,
        links: topology.links,
        families: topology.families.clone(),
        named,
        columns,
    };

    let reach = reach(&mut registry, &cutoffs, roll.types(), settings.lists, treatments);
    let atoms = roll.atom_count(comm) as f64;
    let width = if reach.longest > 0.0 { reach.longest } else { (cell.volume() / atoms.max(1.0)).cbrt().min(4.0) };
    let expected = atoms / cell.volume() * 4.0 / 3.0 * std::f64::consts::PI * reach.longest.powi(3);
    let room = ((1.2 * expected) as usize + 8).min(MOST_NEIGHBORS);
    let bytes = atoms * bytes_per_atom(&shape, room) * memory_factor;
    comm.agree(check_memory(machine, &format!("{atoms} atoms and their neighbour lists"), bytes))?;

    let mut system = System::new(machine, shape, registry, (cell, atoms as usize), settings.step)?;
    system.width = width;
    let farthest = if reach.longest > 0.0 { reach.longest } else { cell.lengths().into_iter().fold(0.0, f64::max) };
    let integrator = Integrator::new(&mut system, roll, fixes, settings, farthest)?;
    let balancer = Balancer::new(&system, roll);
    transfer::load(&mut system, roll, &topology, &balancer.partition, settings.resumed.is_some())?;
    let mut neighbors = Neighbors::new(&mut system, balancer, reach, room, settings.resumed.is_some())?;

    let shape = system.shape.clone();
    if settings.resumed.is_some() {
        let back_from_anchors = system.compile(Pass::plain(|sketch| {
            sketch.put_vector(POSITION, sketch.vector(ANCHOR));
            sketch.put_vector(ANCHOR, sketch.vector(POSITION));
            shape.publish(sketch, sketch.vector(ANCHOR), None, |column| sketch.column(column));
        }))?;
        system.run(back_from_anchors)?;
    }
    let forces = pending.finish(&mut system, &mut neighbors.ghosts)?;
    neighbors.built.0 = settings.step.wrapping_sub(settings.resumed.unwrap_or(0));
    let trials =
        settings.monte_carlo.map(|wanted| Trials::new(&mut system, wanted, leaders.expect("its physics has them")));
    Dynamics::begin(system, neighbors, forces, integrator, trials.transpose()?, *settings)
}

fn reach(registry: &mut Registry, cutoffs: &[f64], types: usize, lists: Lists, special: [Treatment; 3]) -> Reach {
    let of_pair = |pair: usize| {
        Some(cutoffs.get(pair).map_or(0.0, |&cutoff| cutoff).max(lists.least_cutoff)).filter(|&cutoff| cutoff > 0.0)
    };
    let reaches: Vec<_> =
        (0..types * types).map(|pair| of_pair(pair).map_or(0.0, |cutoff| cutoff + lists.skin)).collect();
    Reach {
        table: registry.constant(
            Precision::F64,
            &reaches.iter().map(|&reach| [if reach > 0.0 { reach * reach } else { -1.0 }]).collect::<Vec<_>>(),
        ),
        shortest: reaches.iter().copied().fold(f64::INFINITY, f64::min),
        longest: reaches.iter().copied().fold(0.0, f64::max),
        counted: [0, 1, 2, 3].map(|rank| f64::from(rank == 0 || special[rank - 1] != Treatment::Excluded)),
        dropped: (0..3).filter(|&rank| special[rank] == Treatment::Dropped).map(|rank| 2 << rank).sum(),
    }
}

/// On a device, with lists of this many entries, and without ghosts.
fn bytes_per_atom(shape: &Shape, entries: usize) -> f64 {
    const FOR_SORTING: usize = 24;
    (2 * size_of::<f64>() * shape.columns
        + 2 * RECORD * (shape.planes() + 1)
        + size_of::<u32>() * (entries + shape.links)
        + FOR_SORTING) as f64
}

/// Whether the devices have room for so many `bytes` of `what`, shared evenly.
pub(super) fn check_memory(machine: &Machine, what: &str, bytes: f64) -> Result<()> {
    let blocks: usize = machine.seats.iter().map(|seat| seat.devices.len()).sum();
    let needed = bytes / blocks as f64;
    // The CPU beside a GPU gets few atoms.
    for device in machine.devices.iter().filter(|device| device.gpu().is_some() == machine.has_gpu()) {
        let free = if let Device::Gpu(gpu) = device { gpu.free_memory()? } else { host::free_memory() };
        if needed > free as f64 {
            return Err(Error::new(
                Cause::OutOfMemory,
                format!(
                    "{what} need {} on each of {blocks} device(s), and {} is free; about {} such devices would hold them",
                    ByteSize(needed as u64),
                    ByteSize(free),
                    (1.2 * needed * blocks as f64 / free as f64).ceil()
                ),
            ));
        }
    }
    Ok(())
}
