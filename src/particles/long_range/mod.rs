//! The smooth part of the Coulomb sum of a periodic system, wave by wave or on a mesh.
//!
//! With the splitting g and S(k) the sum of q exp(i k.x), its energy over the Coulomb constant is
//! (2 pi / V) sum exp(-k^2 / 4 g^2) |S(k)|^2 / k^2 - (g / sqrt(pi)) sum q^2 - pi (sum q)^2 / (2 V g^2).
//! The last term is that of the uniform background which cancels a net charge. It goes as 1 / V, so each diagonal part
//! of its virial equals it.

mod accuracy;
mod charges;
mod net_force;
mod waves;

pub use accuracy::{LongRange, Method, Reciprocal};

use super::Settings;
use super::frame::FRAME;
use super::interactions::{Account, Part, TENSOR};
use super::pass::{Loop, Over};
use super::program::Program;
use super::registry::Slot;
use super::shape::CHARGE;
use super::system::System;
use crate::domain::Partition;
use crate::error::Result;
use crate::math::elementary::exp;
use crate::math::{Real, Vector};
use crate::particles::scene::Scene;
use accuracy::Resolution;
use charges::Charges;
use std::f64::consts::PI;
use waves::Waves;

/// What a solution is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Weight {
    Plain,
    /// The same, and the ranks also sum the energies that atoms have no share in.
    WithEnergy,
    /// Those and the virial.
    WithVirial,
    /// Each atom's energy becomes its share of this part of the virial.
    Virial(usize),
}

enum Sum {
    Waves(Box<Waves>),
    Mesh(Box<Charges>),
}

pub struct Solver {
    sum: Sum,
    /// 1, and then the two `coefficients` as far as they count for the latest solution.
    slots: Slot,
    /// Those of the terms outside the sum over waves: of an atom's q^2 in the self-energy, and of its q / V in the
    /// energy of the background.
    coefficients: [f64; 2],
    net_charge: f64,
    virial: [f64; 6],
    pub description: String,
}

/// The potential of a wave of unit charge, times the volume over the Coulomb constant, and the factors that make its
/// energy each part of its virial. `spread` is 1 / 4 g^2.
pub(super) fn kernel<R: Real>(wave: Vector<R>, spread: R) -> (R, [R; 6]) {
    let inverse = R::of(1.0) / wave.squared();
    let slope = R::of(-2.0) * (inverse + spread);
    let parts = TENSOR.map(|[a, b]| (wave[a] * wave[b]).mul_add(slope, R::of(f64::from(a == b))));
    (R::of(4.0 * PI) * exp(-wave.squared() * spread) * inverse, parts)
}

impl Solver {
    /// Adds the `loops` that give the atoms their forces.
    pub fn new(
        system: &mut System,
        wanted: &LongRange,
        settings: &Settings,
        loops: &mut Vec<(Part, Loop)>,
    ) -> Result<Self> {
        let LongRange { splitting, coulomb, net_charge, .. } = *wanted;
        let coefficients =
            [-coulomb * splitting / PI.sqrt(), -coulomb * PI * net_charge / (2.0 * splitting * splitting)];
        let slots = system.registry.allot(&[1.0, coefficients[0], coefficients[1]]);
        let outside = Program::record(|sketch| {
            let ([_, own, background], charge) = (sketch.parameters(slots), sketch.column(CHARGE));
            sketch.add_energy(Account::LongRange, charge * own.mul_add(charge, background / FRAME.volume(sketch)), 1.0);
        });
        let (sum, forces, resolution) = match wanted.resolution {
            Resolution::Waves(most) => {
                let (waves, forces) = Waves::new(system, wanted, most)?;
                let resolution = format!("{} wave vectors up to {most:?}", waves.count());
                (Sum::Waves(waves.into()), forces, resolution)
            }
            Resolution::Mesh { points: points @ [x, y, z], order } => {
                let (mesh, forces) = Charges::new(system, wanted, (points, order), settings, slots)?;
                (Sum::Mesh(mesh.into()), forces, format!("a mesh of {x} x {y} x {z} with splines of order {order}"))
            }
        };
        loops.extend([forces, Loop { over: Over::Turns(slots), program: outside }].map(|each| (Part::LongRange, each)));
        Ok(Self {
            sum,
            slots,
            coefficients,
            net_charge,
            virial: [0.0; 6],
            description: format!("Ewald splitting {:?}, {resolution}", splitting as f32),
        })
    }

    /// Adapts to new lists. Every rank calls this.
    pub fn follow(&mut self, system: &mut System, partition: &Partition) -> Result<()> {
        if let Sum::Mesh(charges) = &mut self.sum { charges.mesh.follow(system, partition) } else { Ok(()) }
    }

    /// Finds the potential of the present positions. Every rank calls this.
    pub fn solve(&mut self, system: &mut System, weight: Weight) -> Result<()> {
        let [_, background] = self.coefficients;
        let counted = match weight {
            Weight::Virial(..3) => [0.0, background],
            Weight::Virial(_) => [0.0; 2],
            _ => self.coefficients,
        };
        system.registry.set(self.slots.plus(1), &counted);
        let virial = match &mut self.sum {
            Sum::Waves(waves) => Some(waves.solve(system, weight)?),
            Sum::Mesh(mesh) => mesh.solve(system, weight)?,
        };
        if let Some(virial) = virial.filter(|_| weight == Weight::WithVirial) {
            self.virial = virial;
            self.virial[..3].iter_mut().for_each(|part| *part += background * self.net_charge / system.cell().volume());
        }
        Ok(())
    }

    /// The same, as the last thing before the pass that sums up the forces. Every rank calls this.
    pub fn solve_for_forces(&mut self, system: &mut System, weight: Weight) -> Result<()> {
        self.solve(system, weight)?;
        let Sum::Mesh(charges) = &self.sum else { return Ok(()) };
        charges.net_force.iter().try_for_each(|net_force| net_force.measure(system))
    }

    /// The memory of one block's mesh.
    pub fn bytes(&self, block: usize) -> usize {
        if let Sum::Mesh(charges) = &self.sum { charges.mesh.bytes(block) } else { 0 }
    }

    pub fn virial(&self) -> [f64; 6] {
        self.virial
    }
}
