//! The set-up of a run: from the host's atoms and a force field to a system on the devices that is ready to step.

use super::backend::MOST_NEIGHBORS;
use super::bonded_columns::BondedColumns;
use super::integrate::phases::Stages;
use super::integrate::{integrator::AtomIntegrator, minimize::MINIMIZER_COLUMNS, phases, volume_moves::VolumeMoves};
use super::layout::{AtomLayout, POSITION, POSITION_AT_BUILD};
use super::neighbors::{Neighbors, balance::Balancer, search::ListCutoffs};
use super::store::RECORD;
use super::{
    DeviceSystem, Dynamics, DynamicsSettings, EntryType, Fix, ForceBuilder, ForceField, HostAtoms, MomentumRemoval,
    Pass, transfer,
};
use crate::device::{Device, host};
use crate::domain::Machine;
use crate::error::{Cause, Error, ErrorKind, Result};
use bytesize::ByteSize;
use std::rc::Rc;

impl Dynamics {
    /// Puts the atoms on the devices and computes their forces. Every rank calls this.
    pub fn new(
        machine: &Rc<Machine>,
        field: &ForceField,
        settings: &DynamicsSettings,
        host: &HostAtoms,
        fixes: Vec<Box<dyn Fix>>,
    ) -> Result<Self> {
        let builder = ForceBuilder::of(field, &machine.comm, settings, host);
        match builder.and_then(|builder| set_up(machine, builder, fixes)) {
            Err(error) if error.kind() == ErrorKind::System => machine.comm.or_abort(Err(error)),
            result => result,
        }
    }
}

fn set_up(machine: &Rc<Machine>, mut builder: ForceBuilder, mut fixes: Vec<Box<dyn Fix>>) -> Result<Dynamics> {
    let ForceBuilder { comm, settings, host, .. } = builder;
    let massless = host.atoms.iter().find(|atom| host.mass(atom).is_nan());
    comm.agree(massless.map_or(Ok(()), |atom| Err(Error::input(format!("atom type {} has no mass", atom.kind + 1)))))?;

    let cutoffs = ListCutoffs::new(&mut builder);
    fixes.iter_mut().for_each(|fix| fix.add_columns(&mut builder.columns));
    let topology = BondedColumns::new(comm, host, builder.columns.end(), builder.bonding)?;
    let layout = AtomLayout {
        arithmetic: settings.arithmetic,
        types: host.types(),
        charged: builder.reads_charges,
        named: builder.columns,
        links: topology.links,
        families: topology.families.clone(),
        columns: topology.columns.end + if settings.minimizing { MINIMIZER_COLUMNS } else { 0 },
    };

    let atoms = host.atom_count(comm) as f64;
    let mean_neighbors = atoms / host.cell.volume() * 4.0 / 3.0 * std::f64::consts::PI * cutoffs.longest.powi(3);
    let capacity = ((1.2 * mean_neighbors) as usize + 8).min(MOST_NEIGHBORS);
    let bytes = atoms * bytes_per_atom(&layout, capacity) as f64 * builder.memory_factor;
    comm.agree(check_memory(machine, &format!("{atoms} atoms and their neighbour lists"), bytes))?;

    let mut system = DeviceSystem::new(machine, layout, builder.registry, host.cell, atoms as usize)?;
    // Without pair forces the ghost layer starts at the atoms' mean spacing, and grows until it holds the bonded partners.
    let spacing = (host.cell.volume() / atoms.max(1.0)).cbrt();
    let longest_edge = host.cell.lengths().into_iter().fold(0.0, f64::max);
    let [width, longest_move] =
        if cutoffs.longest > 0.0 { [cutoffs.longest; 2] } else { [spacing.min(4.0), longest_edge] };
    (system.step, system.ghost_width) = (settings.step, width);
    let integrator = AtomIntegrator::new(&mut system, host, fixes, settings, longest_move)?;
    let balancer = Balancer::new(&system, host);
    transfer::load(&mut system, host, &topology, &balancer.partition, settings.resumed.is_some())?;
    let stages = match &builder.forces.factories[..] {
        [] => Stages::None,
        _ if builder.forces.has_stage_before_forces || !system.has_side_streams() => Stages::BeforeForces,
        _ => Stages::BesideForces,
    };
    let mut neighbors =
        Neighbors::new(&mut system, balancer, cutoffs, capacity, settings, stages != Stages::BeforeForces)?;

    // A resumed run has rebuilt its old lists from the positions at their build. Now it gets its true positions back.
    if settings.resumed.is_some() {
        let swap_back = Pass::plain(|kernel| {
            system.layout.put_position(kernel, kernel.vector(POSITION_AT_BUILD));
            kernel.put_vector(POSITION_AT_BUILD, kernel.vector(POSITION));
        });
        system.compile(swap_back).and_then(|pass| system.run(pass))?;
    }
    builder.forces.make_stages(&mut system, &mut neighbors.ghosts)?;
    let anchors = || builder.anchors.expect("a force field that allows moves of the volume gives its anchors");
    let moves = settings.monte_carlo.map(|barostat| VolumeMoves::new(&mut system, barostat, anchors())).transpose()?;
    let removals = integrator.fixes.iter().filter_map(|fix| fix.removes());
    let mut dynamics = Dynamics {
        histogram: (system.registry.table(EntryType::I64, 1), system.registry.allot(&[0.0; 6])),
        removals: removals.map(|momentum| MomentumRemoval::new(&mut system, momentum)).collect::<Result<_>>()?,
        phases: phases::of_step(integrator.feedback.per_step, stages, settings.inner_steps).into(),
        list_check: Default::default(),
        system,
        neighbors,
        forces: builder.forces,
        integrator,
        volume_moves: moves,
        settings: *settings,
        known_energies: None,
        energy_at_cutoffs: 0.0,
    };
    dynamics.begin().map(|()| dynamics)
}

/// The device memory of one atom with a list of this `capacity`, without its ghosts.
fn bytes_per_atom(layout: &AtomLayout, capacity: usize) -> usize {
    const FOR_SORTING: usize = 24;
    let (columns, positions) = (2 * size_of::<f64>() * layout.columns, 2 * RECORD * (layout.planes() + 1));
    columns + positions + size_of::<u32>() * (capacity + layout.links) + FOR_SORTING
}

/// Fails unless this rank's devices have room for their even shares of `bytes`, which the message says `what` needs.
pub(super) fn check_memory(machine: &Machine, what: &str, bytes: f64) -> Result<()> {
    let (blocks, needed) = (machine.blocks(), bytes / machine.blocks() as f64);
    // A CPU beside a GPU gets few atoms, and is not checked.
    for device in machine.devices.iter().filter(|device| device.gpu().is_some() == machine.has_gpu()) {
        let free = if let Device::Gpu(gpu) = device { gpu.free_memory()? } else { host::free_memory() };
        if needed > free as f64 {
            let (enough, needed, free) = ((1.2 * bytes / free as f64).ceil(), ByteSize(needed as u64), ByteSize(free));
            let message = format!(
                "{what} need {needed} on each of {blocks} device(s), and {free} is free; about {enough} such devices would hold them"
            );
            return Err(Error::new(Cause::OutOfMemory, message));
        }
    }
    Ok(())
}
