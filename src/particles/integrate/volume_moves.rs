//! Barostats that change the volume between steps: by Monte Carlo trials (Aqvist and others, Chem. Phys. Lett. 384, 288,
//! 2004), or by stochastic cell rescaling.
//!
//! Each atom moves rigidly with its *anchor*, a nearby atom or itself, whose position is scaled with the cell. So stiff
//! bonds keep their lengths.

use super::phases::{AtomPhase, ForcePart};
use crate::domain::Cell;
use crate::error::Result;
use crate::math::random::RandomKey;
use crate::math::{Real, Vector};
use crate::particles::layout::{POSITION, POSITION_AT_BUILD};
use crate::particles::neighbors::trigger_rebuild;
use crate::particles::{
    AtomRange, CELL, DeviceSystem, Dynamics, FORCE_SUM, ForceContext, Loop, Over, Pass, PassHandle, Slot, Target,
    Value, VolumeMoveSettings, Wanted, gathered,
};

/// Keeps the barostat's random numbers apart from others with the same seed.
const STREAM: u64 = 0x701;
/// No move changes the volume by more than this fraction.
const LARGEST_FRACTION: f64 = 0.1;

#[derive(Clone, Copy)]
pub struct MoleculeAnchors {
    /// The family of bonded terms in which each atom has one term, whose only member is its anchor.
    pub family: usize,
    pub count: usize,
    /// d^2 U / d(ln V)^2 of the bonds between anchors.
    pub stiffness: f64,
}

#[derive(Clone, Copy)]
pub struct VolumeMoves {
    settings: VolumeMoveSettings,
    anchors: MoleculeAnchors,
    /// If present, stochastic cell rescaling chooses the moves, and all are accepted.
    rescaling: Option<CellRescaling>,
    /// The strain, and the squared displacement that triggers a list build.
    slots: Slot,
    scale_positions: PassHandle,
    /// The moves that were tried, and those that were accepted.
    pub counts: [u64; 2],
    /// What the accepted moves have added to the potential energy.
    work: f64,
}

impl VolumeMoves {
    pub fn new(system: &mut DeviceSystem, settings: VolumeMoveSettings, anchors: MoleculeAnchors) -> Result<Self> {
        let slots = system.registry.allot(&[0.0; 2]);
        let to_anchor =
            Loop::new(Over::Terms(anchors.family), &|kernel| kernel.add_force(kernel.offset(0), Value::of(1.0)));
        let scale_positions = system.compile(Pass::new([&to_anchor], |kernel| {
            let ([strain, threshold], pivot) = (kernel.parameters(slots), CELL.pivot(kernel));
            let [position, at_build] = [POSITION, POSITION_AT_BUILD].map(|column| kernel.vector(column));
            let position = position.plus(position + Vector(gathered(kernel, FORCE_SUM)) - pivot, strain);
            let at_build = at_build.plus(at_build - pivot, strain);
            system.layout.put_position(kernel, position);
            kernel.put_vector(POSITION_AT_BUILD, at_build);
            trigger_rebuild(kernel, position - at_build, threshold);
        }))?;
        Ok(Self { settings, anchors, rescaling: None, slots, scale_positions, counts: [0; 2], work: 0.0 })
    }
}

/// Stochastic cell rescaling (Bernetti and Bussi, J. Chem. Phys. 153, 114107, 2020): Berendsen's barostat, with the
/// noise that gives the volume the fluctuations of the isothermal-isobaric ensemble,
///
/// ```text
/// d ln V = m (P - P0) dt + sqrt(2 m kT / V) dW,
/// ```
///
/// where the mobility m is the compressibility over the coupling time. Atoms move with their anchors, as in a Monte Carlo
/// trial, so P is the pressure of the N anchors, N kT / V - dU/dV. That pressure is free of the vibrations of bonds to
/// hydrogen, and therefore one move can stand for many steps.
#[derive(Clone, Copy)]
struct CellRescaling {
    /// The rate of change of ln V for a unit of pressure.
    mobility: f64,
    /// Sums (anchor - atom) . force, by which the virial of the anchors exceeds that of the atoms.
    virial_excess: PassHandle,
}

impl CellRescaling {
    /// The change of the volume in one move, by Euler's method.
    fn volume_change(self, dynamics: &mut Dynamics, moves: &VolumeMoves, noise: RandomKey) -> Result<f64> {
        let (units, volume, target) = (dynamics.settings.units, dynamics.cell().volume(), moves.settings);
        let of_atoms: f64 = dynamics.energy_virial()?.virial[..3].iter().sum();
        let virial = of_atoms + dynamics.system.totals(self.virial_excess)?[0];
        let kt = units.boltzmann * target.temperature;
        // `excess` is the energy (P - P0) V, and `compliance` is the change of ln V for each unit of it.
        let excess = moves.anchors.count as f64 * kt + virial / 3.0 - target.pressure * volume / units.pressure;
        let compliance = self.mobility * target.every as f64 * dynamics.settings.dt * units.pressure / volume;
        // The bonds between anchors vibrate faster than the moves follow each other. Their share of P is therefore a
        // noise too, with a variance of kT times their stiffness, and the random term is made smaller by as much.
        let variance = kt * compliance * (2.0 - compliance * moves.anchors.stiffness).max(0.0);
        Ok(volume * (compliance * excess + variance.sqrt() * noise.normal()).exp_m1())
    }
}

impl Dynamics {
    /// Makes stochastic cell rescaling choose the moves of the volume, in place of Monte Carlo trials.
    pub fn rescale_cell(&mut self, mobility: f64) -> Result<()> {
        self.collectively(|Self { system, forces, volume_moves, .. }| {
            let moves = volume_moves.as_mut().expect("the settings have moves of the volume");
            let offset = forces.first_free_sum();
            let to_anchor = Loop::new(Over::Terms(moves.anchors.family), &|kernel| {
                (0..3).for_each(|axis| kernel.add(offset + axis, kernel.offset(0)[axis], Value::of(1.0)));
            });
            let loops = forces.loops.iter().map(|(_, each)| each).chain([&to_anchor]);
            let virial_excess = system.compile(Pass::new(loops, |kernel| {
                kernel.put(Target::Sum(0), Vector(gathered(kernel, offset)).dot(forces.gathered(kernel, 1)));
            }))?;
            moves.rescaling = Some(CellRescaling { mobility, virial_excess });
            Ok(())
        })
    }

    /// What moves of the volume have added to the potential energy since the set-up.
    pub fn work_of_volume_moves(&self) -> f64 {
        self.volume_moves.map_or(0.0, |moves| moves.work)
    }

    /// Makes a move of the volume if the current step has one. Returns the step of the next move.
    pub(super) fn move_volume(&mut self) -> Result<u64> {
        let Some(mut moves @ VolumeMoves { settings, .. }) = self.volume_moves else { return Ok(u64::MAX) };
        let (step, old, units) = (self.step(), *self.cell(), self.settings.units);
        if step.is_multiple_of(settings.every) {
            let key = RandomKey::new(settings.seed).with(STREAM).with(step);
            let largest = settings.largest_change.min(LARGEST_FRACTION * old.volume());
            let change = match moves.rescaling {
                Some(rescaling) => rescaling.volume_change(self, &moves, key.with(2))?.clamp(-largest, largest),
                None => largest * (2.0 * key.with(0).uniform() - 1.0),
            };
            let (growth, mut new, builds) = (1.0 + change / old.volume(), old, self.neighbors.builds);
            new.dilate(growth.cbrt());
            let before = self.energy_virial()?.total();
            let rebuild = self.scale_to(&moves, new)?;
            self.prepare_forces(rebuild, Wanted::Forces)?;
            let work = self.energy_virial()?.total() - before;
            // Metropolis's rule, with the probability (V' / V)^N exp(-(dU + P dV) / kT) for N anchors.
            let enthalpy = work + settings.pressure * change / units.pressure;
            let log_odds =
                moves.anchors.count as f64 * growth.ln() - enthalpy / (units.boltzmann * settings.temperature);
            let is_accepted = moves.rescaling.is_some() || key.with(1).uniform().ln() < log_odds;
            let rebuild = !is_accepted && self.scale_to(&moves, old)?;
            // After a rejection the old forces are still in their columns, unless a list build has dropped them.
            let has_lost_forces = !is_accepted && (rebuild || self.neighbors.builds > builds);
            if has_lost_forces {
                self.prepare_forces(rebuild, Wanted::Forces)?;
            }
            if is_accepted || has_lost_forces {
                self.launch(ForcePart::Whole, &[AtomPhase::Forces], AtomRange::All)?;
            }
            moves.counts = [moves.counts[0] + 1, moves.counts[1] + u64::from(is_accepted)];
            moves.work += if is_accepted { work } else { 0.0 };
            self.volume_moves = Some(moves);
        }
        Ok((step + 1).next_multiple_of(settings.every))
    }

    /// Moves the atoms into another `cell`, and returns whether they then need new lists.
    fn scale_to(&mut self, moves: &VolumeMoves, cell: Cell) -> Result<bool> {
        let strain = cell.lengths()[0] / self.cell().lengths()[0] - 1.0;
        self.system.set_cell(cell);
        let threshold = self.neighbors.threshold(&self.system);
        self.system.registry.set(moves.slots, &[strain, threshold]);
        self.system.run(moves.scale_positions)?;
        self.known_energies = None;
        Ok(self.system.sync_status(None)?.rebuild_step.is_some())
    }
}
