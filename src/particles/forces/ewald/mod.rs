//! The reciprocal-space part of the Ewald sum of point charges, wave by wave or on a mesh.
//!
//! With the splitting parameter g and the structure factor S(k) = sum q exp(i k.x), its energy over the Coulomb constant is
//! (2 pi / V) sum exp(-k^2 / 4 g^2) |S(k)|^2 / k^2 - (g / sqrt(pi)) sum q^2 - pi (sum q)^2 / (2 V g^2).
//! The second term is the self energy. The last is that of the uniform background which cancels a net charge. It goes as
//! 1 / V, so each diagonal component of its virial equals it.

mod accuracy;
mod charges;
mod waves;

pub use accuracy::{EwaldSum, KspaceMethod, KspaceSettings};

use super::context::{EnergySum, ForceContext};
use super::mesh::{MeshSettings, splines::deconvolution};
use super::{Category, EnergyTerm, ForceBuilder, ForceStage, ForceTerm, ResidentVirial, StageSetup, TENSOR, Wanted};
use crate::domain::{MeshLoad, Partition};
use crate::error::Result;
use crate::math::elementary::exp;
use crate::math::{Precision, Real, Vector};
use crate::particles::layout::CHARGE;
use crate::particles::{CELL, DeviceSystem, DynamicsSettings, EngineStatistics, GhostAtoms, Loop, Slot};
use accuracy::Resolution;
use charges::ChargeMesh;
use std::f64::consts::PI;
use waves::WaveSum;

/// The tightest relative accuracies for which mixed precision has its mesh in f32, and sums its charges in 32 bits.
const TIGHTEST_FOR_F32: f64 = 5e-7;
const TIGHTEST_FOR_32_BITS: f64 = 5e-6;
/// Sums of 32 bits treat this many of the largest charges as one source, of which a point has room for four.
const CHARGES_PER_SOURCE: f64 = 16.0;
/// Such sums need at least this many mesh points per atom, and at most this volume per point. To fill a point, atoms
/// would have to be 256 times as dense as on average, and also number four in each cubic angstrom or sigma.
const FEWEST_POINTS_PER_ATOM: f64 = 4.0;
const COARSEST_FOR_32_BITS: f64 = 16.0;

impl ForceTerm for EwaldSum {
    fn build(&self, builder: &mut ForceBuilder) -> Result<()> {
        let (sum, settings) = (*self, *builder.settings);
        let energy = builder.energy(EnergyTerm { name: "kspace", category: Category::Kspace });
        builder.add_side_stage(move |setup| Ok(Box::new(EwaldStage::new(setup, &sum, &settings, energy)?)));
        Ok(())
    }
}

/// The influence function 4 pi exp(-k^2 / 4 g^2) / k^2 of a `wave`, and the factors that turn that wave's energy into
/// each component of its virial. `gaussian_width` is 1 / 4 g^2.
pub(super) fn influence<R: Real>(wave: Vector<R>, gaussian_width: R) -> (R, [R; 6]) {
    let inverse = R::of(1.0) / wave.squared();
    let slope = R::of(-2.0) * (inverse + gaussian_width);
    let factors = TENSOR.map(|[a, b]| (wave[a] * wave[b]).mul_add(slope, R::of(f64::from(a == b))));
    (R::of(4.0 * PI) * exp(-wave.squared() * gaussian_width) * inverse, factors)
}

enum Summation {
    Waves(Box<WaveSum>),
    Mesh(Box<ChargeMesh>),
}

struct EwaldStage {
    summation: Summation,
    /// The factor on an atom's q^2 in the self energy, and on its q / V in the energy of the background.
    coefficients: [f64; 2],
    /// The `coefficients` as kernel parameters. One that does not contribute to the latest [`Wanted`] is set to 0.
    slots: Slot,
    net_charge: f64,
    /// Whether the hosts add the waves of several blocks.
    waits_for_host: bool,
    description: String,
}

impl EwaldStage {
    fn new(mut setup: StageSetup, sum: &EwaldSum, settings: &DynamicsSettings, energy: EnergySum) -> Result<Self> {
        let EwaldSum { splitting, coulomb, net_charge, .. } = *sum;
        let (summation, resolution) = match sum.resolution {
            Resolution::Waves(kmax) => {
                let waves = WaveSum::new(&mut setup, sum, kmax, energy)?;
                let resolution = format!("{} wave vectors up to {kmax:?}", waves.count);
                (Summation::Waves(waves.into()), resolution)
            }
            Resolution::Mesh { points: points @ [x, y, z], order } => {
                let can_be_f32 = sum.relative_accuracy >= TIGHTEST_FOR_F32;
                let precision = if can_be_f32 { setup.system.layout.precision() } else { Precision::F64 };
                let is_32_bit = precision == Precision::F32
                    && sum.relative_accuracy >= TIGHTEST_FOR_32_BITS
                    && FEWEST_POINTS_PER_ATOM * sum.atoms <= (x * y * z) as f64
                    && sum.cell.volume() <= COARSEST_FOR_32_BITS * (x * y * z) as f64;
                let mesh = MeshSettings {
                    points,
                    order,
                    precision,
                    sets: 1,
                    highest: 1,
                    largest_source: sum.largest_charge * if is_32_bit { CHARGES_PER_SOURCE } else { 1.0 },
                    is_32_bit,
                    splitting,
                    strength: coulomb,
                    deconvolution: |wave, count, order| deconvolution(wave / count as f64, order),
                    drift: settings.lists.skin,
                };
                let mesh = ChargeMesh::new(&mut setup, mesh, settings.minimizing, energy)?;
                (Summation::Mesh(mesh.into()), format!("a mesh of {x} x {y} x {z} with splines of order {order}"))
            }
        };
        let coefficients =
            [-coulomb * splitting / PI.sqrt(), -coulomb * PI * net_charge / (2.0 * splitting * splitting)];
        let slots = setup.system.registry.allot(&coefficients);
        let corrections = Loop::once(&mut setup.system.registry, &|kernel| {
            let ([self_factor, background], charge) = (kernel.parameters(slots), kernel.column(CHARGE));
            kernel.add_energy(energy, charge * self_factor.mul_add(charge, background / CELL.volume(kernel)), 1.0);
        });
        setup.loops.push((Category::Kspace, corrections));
        let waits_for_host = matches!(summation, Summation::Waves(_)) && setup.system.all_blocks() > 1;
        let description = format!("Ewald splitting {:?}, {resolution}", splitting as f32);
        Ok(Self { summation, coefficients, slots, net_charge, waits_for_host, description })
    }

    fn solve(&mut self, system: &mut DeviceSystem, wanted: Wanted, sums_net_force: bool) -> Result<()> {
        let [_, background] = self.coefficients;
        let counted = match wanted {
            Wanted::VirialShare(..3) => [0.0, background],
            Wanted::VirialShare(_) => [0.0; 2],
            _ => self.coefficients,
        };
        system.registry.set(self.slots, &counted);
        let mesh = match &mut self.summation {
            Summation::Waves(waves) => return waves.solve(system, wanted),
            Summation::Mesh(mesh) => mesh,
        };
        mesh.solve(system, wanted, sums_net_force)?;
        if let Wanted::VirialShare(part) = wanted {
            let missing = mesh.missing_share(system, part)?;
            system.registry.set(self.slots, &[missing]);
        }
        Ok(())
    }
}

impl ForceStage for EwaldStage {
    fn lists_rebuilt(&mut self, system: &mut DeviceSystem, partition: &Partition) -> Result<()> {
        let Summation::Mesh(charges) = &mut self.summation else { return Ok(()) };
        charges.mesh.lists_rebuilt(system, partition)
    }

    fn run(&mut self, system: &mut DeviceSystem, _: &mut GhostAtoms, wanted: Wanted) -> Result<()> {
        self.solve(system, wanted, true)
    }

    fn measure(&mut self, system: &mut DeviceSystem, wanted: Wanted) -> Result<()> {
        self.solve(system, wanted, false)
    }

    fn mesh_loads(&self) -> Vec<MeshLoad> {
        if let Summation::Mesh(charges) = &self.summation { vec![charges.mesh.load(1.0, 1.0)] } else { Vec::new() }
    }

    fn resident_virial(&self) -> Option<ResidentVirial> {
        let components = match &self.summation {
            Summation::Waves(waves) => waves.virial,
            Summation::Mesh(charges) => charges.mesh.virial,
        };
        Some(ResidentVirial { components, per_volume: self.coefficients[1] * self.net_charge })
    }

    fn allows_look_ahead(&self) -> bool {
        !self.waits_for_host
    }

    fn bytes(&self, block: usize) -> usize {
        if let Summation::Mesh(charges) = &self.summation { charges.mesh.bytes(block) } else { 0 }
    }

    fn report(&self, statistics: &mut EngineStatistics) {
        let placement = if let Summation::Mesh(charges) = &self.summation { charges.mesh.placement() } else { None };
        let placement = placement.map_or(String::new(), |placement| format!(", transformed {placement}"));
        statistics.long_range = Some(self.description.clone() + &placement);
    }
}
