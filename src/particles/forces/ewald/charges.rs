//! The Ewald sum of point charges on a mesh, which LAMMPS scripts get for `pppm`.
//!
//! The energy on a mesh changes a little when all atoms move together, so its gradient does not sum to zero. To keep
//! the total momentum, each atom gives up a share of the net force in proportion to its mass. That is the force of a
//! constraint on the centre of mass, which does no work while that is at rest (Skeel, Hardy and Phillips, J. Comput.
//! Phys. 225, 1, 2007).

use crate::error::Result;
use crate::math::{Real, Vector};
use crate::particles::forces::mesh::{MeshSettings, MeshTransfer, ParticleMesh, has_virial};
use crate::particles::layout::{CHARGE, MASS};
use crate::particles::{
    Category, DeviceSystem, EnergySum, ForceContext, KernelBuilder, Loop, Pass, PassHandle, StageSetup, TENSOR, Value,
    Wanted,
};

/// The components of the net force, and the total mass.
const NET_SUMS: usize = 4;

pub struct ChargeMesh {
    pub mesh: ParticleMesh,
    /// Sums the net force and the total mass. A minimisation has no such pass, since it needs the exact gradient.
    net_force: Option<PassHandle>,
    /// Stores each atom's splines and charge for `spread`.
    place: PassHandle,
    spread: MeshTransfer,
    gather: MeshTransfer,
}

impl ChargeMesh {
    /// Makes the mesh, and adds the loop that gives an atom its force and its `energy`.
    pub fn new(setup: &mut StageSetup, settings: MeshSettings, is_minimizing: bool, energy: EnergySum) -> Result<Self> {
        let system = &mut *setup.system;
        let mesh = ParticleMesh::new(system, settings)?;
        let (spread, gather) = (mesh.spreader(system, 0, 1)?, mesh.gatherer(system, 1, 1)?);
        let place = system.compile(Pass::plain(|kernel| {
            ParticleMesh::place(kernel, [&mesh]);
            kernel.own_row(spread.table).store(0, kernel.column(CHARGE));
        }))?;
        let force = |kernel: &KernelBuilder| {
            mesh.cartesian(kernel, kernel.own_row(gather.table).vector(1)) * -kernel.column(CHARGE)
        };
        let sum_net =
            |kernel: &KernelBuilder| kernel.put_sums(force(kernel).0.into_iter().chain([kernel.column(MASS)]));
        let net_force = (!is_minimizing).then(|| system.compile(Pass::plain(sum_net))).transpose()?;
        // They follow the virial among the resident parameters, so that one reduction takes both.
        let net_slots = system.registry.allot_resident(NET_SUMS);
        let net_force = net_force.map(|pass| system.keeping_totals(pass, net_slots));
        let force_loop = Loop::once(&mut system.registry, &|kernel| {
            kernel.add_force(force(kernel), Value::of(1.0));
            if net_force.is_some() {
                let [x, y, z, total_mass] = kernel.parameters(net_slots);
                kernel.add_force(Vector([x, y, z]), -kernel.column(MASS) / total_mass);
            }
            kernel.add_energy(energy, kernel.column(CHARGE) * kernel.own_row(gather.table).get(0), 0.5);
        });
        setup.loops.push((Category::Kspace, force_loop));
        Ok(Self { mesh, net_force, place, spread, gather })
    }

    /// What the atoms' shares from the latest solve lack of the `part` of the virial, per squared charge. The two differ by the
    /// rounding of the backward transform.
    pub fn missing_share(&self, system: &mut DeviceSystem, part: usize) -> Result<f64> {
        let pass = system.compile(Pass::plain(|kernel| {
            let (charge, potential) = (kernel.column(CHARGE), kernel.own_row(self.gather.table).get(0));
            kernel.put_sums([Value::of(0.5) * charge * potential, charge * charge]);
        }))?;
        let [shared, squares, ..] = system.totals(pass)?;
        Ok((system.registry.values[self.mesh.virial.0 + part] - shared) / squares)
    }

    /// Finds the potential and its gradient at each atom, and the virial if that or its shares are `wanted`. Before a force
    /// pass it `sums_net_force` too. Every rank calls this.
    pub fn solve(&mut self, system: &mut DeviceSystem, wanted: Wanted, sums_net_force: bool) -> Result<()> {
        system.run(self.place)?;
        if wanted == Wanted::Forces {
            self.mesh.solve(system, &self.spread, &self.gather)?;
        } else {
            self.mesh.spread(system, &self.spread, wanted)?;
            self.mesh.gather(system, &self.gather)?;
        }
        let net_force = self.net_force.filter(|_| sums_net_force);
        net_force.into_iter().try_for_each(|pass| system.run(pass))?;
        if has_virial(wanted) {
            system.all_reduce_sums(self.mesh.virial, TENSOR.len() + net_force.map_or(0, |_| NET_SUMS))
        } else {
            net_force.map_or(Ok(()), |pass| system.all_reduce(Some(pass)))
        }
    }
}
