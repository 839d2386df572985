//! The Ewald sum of point charges on a mesh, which LAMMPS scripts get for `pppm`.

use super::EwaldSum;
use super::net_force::NetForce;
use crate::error::Result;
use crate::math::{Precision, Real};
use crate::particles::forces::context::{EnergySum, ForceContext};
use crate::particles::forces::mesh::splines::deconvolution;
use crate::particles::forces::mesh::{MeshSettings, MeshTransfer, ParticleMesh};
use crate::particles::forces::{Category, StageSetup, Wanted};
use crate::particles::pass::{Loop, Pass};
use crate::particles::program::{Sketch, Value};
use crate::particles::shape::CHARGE;
use crate::particles::{Compiled, Settings, System};

pub struct ChargeMesh {
    pub mesh: ParticleMesh,
    /// A minimisation has none, since it needs the exact gradient of the energy.
    pub net_force: Option<NetForce>,
    /// Stores each atom's splines and charge for `spread`.
    place: Compiled,
    spread: MeshTransfer,
    gather: MeshTransfer,
}

impl ChargeMesh {
    /// Also adds the loop that gives an atom its force and its `energy`.
    pub fn new(
        setup: &mut StageSetup,
        sum: &EwaldSum,
        points: [usize; 3],
        order: usize,
        settings: &Settings,
        energy: EnergySum,
    ) -> Result<Self> {
        let system = &mut *setup.system;
        let mesh_settings = MeshSettings {
            points,
            order,
            precision: Precision::F64,
            sets: 1,
            highest: 1,
            largest_source: sum.largest_charge,
            is_32_bit: false,
            splitting: sum.splitting,
            strength: sum.coulomb,
            deconvolution: |wave, count, order| deconvolution(wave / count as f64, order),
            drift: settings.lists.skin,
        };
        let mesh = ParticleMesh::new(system, mesh_settings)?;
        let (spread, gather) = (mesh.spreader(system, 0, 1)?, mesh.gatherer(system, 1, 1)?);
        let place = system.compile(Pass::plain(|kernel| {
            ParticleMesh::place(kernel, [&mesh]);
            kernel.own(spread.table).store(0, kernel.column(CHARGE));
        }))?;
        let force = |kernel: &Sketch| {
            let ([_, slopes @ ..], gradients) = (kernel.own(gather.table).first::<4>(), mesh.gradients(kernel));
            (gradients[0] * slopes[0]).plus(gradients[1], slopes[1]).plus(gradients[2], slopes[2])
                * -kernel.column(CHARGE)
        };
        let net_force = (!settings.minimizing).then(|| NetForce::new(system, setup.is_last, force)).transpose()?;
        let each = Loop::once(&mut system.registry, &|kernel| {
            kernel.add_force(force(kernel), Value::of(1.0));
            net_force.iter().for_each(|net_force| net_force.subtract(kernel));
            kernel.add_energy(energy, kernel.column(CHARGE) * kernel.own(gather.table).get(0), 0.5);
        });
        setup.loops.push((Category::Kspace, each));
        Ok(Self { mesh, net_force, place, spread, gather })
    }

    /// Finds the potential and its gradient at each atom. Returns the virial, if that is `wanted`.
    pub fn solve(&mut self, system: &mut System, wanted: Wanted) -> Result<Option<[f64; 6]>> {
        system.run(self.place)?;
        if wanted == Wanted::Forces {
            return self.mesh.solve(system, &self.spread, &self.gather).map(|()| None);
        }
        let virial = self.mesh.spread(system, &self.spread, wanted)?;
        self.mesh.gather(system, &self.gather).map(|()| virial)
    }
}
