//! Point charges on a mesh.

use super::net_force::NetForce;
use super::{LongRange, Weight};
use crate::error::Result;
use crate::math::{Precision, Real};
use crate::particles::Settings;
use crate::particles::interactions::Account;
use crate::particles::mesh::splines::sharpening;
use crate::particles::mesh::{Design, Mesh, Sweep};
use crate::particles::pass::{Loop, Over, Pass};
use crate::particles::program::{Program, Sketch, Value};
use crate::particles::registry::Slot;
use crate::particles::scene::Scene;
use crate::particles::shape::CHARGE;
use crate::particles::system::{Compiled, System};

pub struct Charges {
    pub mesh: Mesh,
    /// A minimisation has none, since it needs the exact gradient of the energy.
    pub net_force: Option<NetForce>,
    place: Compiled,
    spread: Sweep,
    gather: Sweep,
}

impl Charges {
    /// The parameter `once` is 1.
    pub fn new(
        system: &mut System,
        wanted: &LongRange,
        (points, order): ([usize; 3], usize),
        settings: &Settings,
        once: Slot,
    ) -> Result<(Self, Loop)> {
        let design = Design {
            points,
            order,
            precision: Precision::F64,
            sets: 1,
            highest: 1,
            largest_source: wanted.largest_charge,
            is_rough: false,
            splitting: wanted.splitting,
            strength: wanted.coulomb,
            sharpening: |wave, count, order| sharpening(wave / count as f64, order),
            drift: settings.lists.skin,
        };
        let mesh = Mesh::new(system, design)?;
        let (spread, gather) = (mesh.spreader(system, 0, 1)?, mesh.gatherer(system, 1, 1)?);
        let place = system.compile(Pass::plain(|sketch| {
            Mesh::place(sketch, [&mesh]);
            sketch.own(spread.table).store(0, sketch.column(CHARGE));
        }))?;
        let force = |sketch: &Sketch| {
            let ([_, slopes @ ..], gradients) = (sketch.own(gather.table).first::<4>(), mesh.gradients(sketch));
            (gradients[0] * slopes[0]).plus(gradients[1], slopes[1]).plus(gradients[2], slopes[2])
                * -sketch.column(CHARGE)
        };
        let net_force = (!settings.minimizing).then(|| NetForce::new(system, force)).transpose()?;
        let program = Program::record(|sketch| {
            sketch.add_force(force(sketch), Value::of(1.0));
            net_force.iter().for_each(|net_force| net_force.subtract(sketch));
            sketch.add_energy(Account::LongRange, sketch.column(CHARGE) * sketch.own(gather.table).get(0), 0.5);
        });
        Ok((Self { mesh, net_force, place, spread, gather }, Loop { over: Over::Turns(once), program }))
    }

    /// Gives the virial, if the `weight` asks for it.
    pub fn solve(&mut self, system: &mut System, weight: Weight) -> Result<Option<[f64; 6]>> {
        system.run(self.place)?;
        if weight == Weight::Plain {
            return self.mesh.solve(system, &self.spread, &self.gather).map(|()| None);
        }
        let virial = self.mesh.spread(system, &self.spread, weight)?;
        self.mesh.gather(system, &self.gather).map(|()| virial)
    }
}
