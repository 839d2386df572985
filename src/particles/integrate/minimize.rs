//! Energy minimisation by Polak-Ribiere conjugate gradients or by steepest descent, with a secant line search.

use crate::error::Result;
use crate::math::Real;
use crate::particles::faults::{self, AtomFault};
use crate::particles::layout::{FORCE, POSITION, POSITION_AT_BUILD};
use crate::particles::neighbors::trigger_rebuild;
use crate::particles::{Dynamics, Pass, PassHandle, Slot, Target, Value, Wanted};

/// The last columns of a minimisation hold the direction of the line search, and the force at its start.
pub const MINIMIZER_COLUMNS: usize = 6;

/// The arguments of LAMMPS's `minimize`, `min_style` and `min_modify`.
#[derive(Clone, Copy, Debug)]
pub struct MinimizerSettings {
    pub energy_tolerance: f64,
    pub force_tolerance: f64,
    pub most_iterations: u64,
    pub most_evaluations: u64,
    /// Conjugate gradients if true, and steepest descent otherwise.
    pub conjugate: bool,
    /// The furthest that an atom moves along an axis in one iteration: `dmax`, 0.1 in LAMMPS.
    pub longest_move: f64,
}

/// One point of a line search. F is the vector of all forces, and h is the search direction.
#[derive(Clone, Copy, Default)]
struct LinePoint {
    /// The distance from the start of the line, in multiples of h.
    alpha: f64,
    energy: f64,
    /// F.h, which is -dE / d alpha.
    descent: f64,
    force_squared: f64,
    /// The product of F with the forces at the start of the line.
    overlap: f64,
}

/// Moves the atoms of a [`Dynamics`] to a minimum of the energy. Fixes do not act. Every rank calls each method.
pub struct Minimizer {
    pub iterations: u64,
    pub evaluations: u64,
    /// The initial energy, and those before and after the latest iteration.
    pub energies: [f64; 3],
    /// The initial and the current length of the vector of all forces.
    pub force_norms: [f64; 2],
    settings: MinimizerSettings,
    here: LinePoint,
    /// The next direction is F + beta h.
    beta: f64,
    /// Where the latest line search ended. The next one starts from twice that.
    last_alpha: f64,
    passes: LinePasses,
}

struct LinePasses {
    /// The factor on h, and the squared displacement that triggers a list build.
    slots: Slot,
    new_direction: PassHandle,
    displace: PassHandle,
    evaluate: PassHandle,
}

impl Minimizer {
    /// The settings of `dynamics` must say `minimizing`.
    pub fn new(dynamics: &mut Dynamics, settings: MinimizerSettings) -> Result<Self> {
        assert!(dynamics.settings.minimizing);
        let passes = dynamics.collectively(|Dynamics { system, forces, .. }| {
            let slots = system.registry.allot(&[0.0; 2]);
            let (direction, first_force) = (system.layout.columns - MINIMIZER_COLUMNS, system.layout.columns - 3);
            let new_direction = system.compile(Pass::plain(|kernel| {
                let force = kernel.vector(FORCE);
                let new = force.plus(kernel.vector(direction), kernel.parameter(slots));
                kernel.put_vector(direction, new);
                kernel.put_vector(first_force, force);
                kernel.put(Target::Sum(0), force.dot(new));
                kernel.put(Target::Largest(1), new[0].abs().larger(new[1].abs()).larger(new[2].abs()));
            }))?;
            let displace = system.compile(Pass::plain(|kernel| {
                let [factor, threshold] = kernel.parameters(slots);
                let position = kernel.vector(POSITION).plus(kernel.vector(direction), factor);
                system.layout.put_position(kernel, position);
                trigger_rebuild(kernel, position - kernel.vector(POSITION_AT_BUILD), threshold);
            }))?;
            let evaluate = system.compile(forces.pass(|kernel| {
                let force = forces.gathered(kernel, 1);
                kernel.put_vector(FORCE, force);
                let [descent, overlap] = [direction, first_force].map(|column| force.dot(kernel.vector(column)));
                kernel.put_sums([forces.gathered_energy(kernel), descent, force.squared(), overlap]);
                faults::report(kernel, [(AtomFault::NotFinite, force.squared().less(Value::of(f64::INFINITY)))]);
            }))?;
            Ok(LinePasses { slots, new_direction, displace, evaluate })
        })?;
        let (iterations, evaluations, energies, force_norms, here, beta) = Default::default();
        let mut new =
            Self { iterations, evaluations, energies, force_norms, settings, here, beta, last_alpha: 0.5, passes };
        dynamics.collectively(|dynamics| new.go_to(dynamics, 0.0))?;
        let LinePoint { energy, force_squared, .. } = new.here;
        Ok(Self { evaluations: 0, energies: [energy; 3], force_norms: [force_squared.sqrt(); 2], ..new })
    }

    /// Makes one iteration, which counts as a step, unless a limit has been reached. Returns the criterion that ends the
    /// minimisation, in LAMMPS's words, if one does.
    pub fn iterate(&mut self, dynamics: &mut Dynamics) -> Result<Option<&'static str>> {
        let (settings, before) = (self.settings, self.here);
        if self.iterations >= settings.most_iterations {
            return Ok(Some("max iterations"));
        }
        if before.force_squared == 0.0 {
            return Ok(Some("forces are zero"));
        }
        (self.iterations, dynamics.system.step) = (self.iterations + 1, dynamics.system.step + 1);
        let has_moved = dynamics.collectively(|dynamics| self.line_search(dynamics))?;
        let LinePoint { energy, force_squared, overlap, .. } = self.here;
        (self.energies, self.force_norms[1]) = ([self.energies[0], before.energy, energy], force_squared.sqrt());
        let (was_steepest, polak_ribiere) = (self.beta == 0.0, (force_squared - overlap) / before.force_squared);
        self.beta = if settings.conjugate && has_moved { polak_ribiere.max(0.0) } else { 0.0 };
        let has_converged = (energy - before.energy).abs()
            < settings.energy_tolerance * 0.5 * (energy.abs() + before.energy.abs() + 1e-8);
        let criteria = [
            (!has_moved && was_steepest, "linesearch alpha is zero"),
            (has_moved && has_converged, "energy tolerance"),
            (force_squared.sqrt() < settings.force_tolerance, "force tolerance"),
            (self.evaluations >= settings.most_evaluations, "max force evaluations"),
            (self.iterations >= settings.most_iterations, "max iterations"),
        ];
        Ok(criteria.into_iter().find_map(|(is_met, criterion)| is_met.then_some(criterion)))
    }

    /// Chooses a new direction, and goes to where a secant puts the zero of the force along it. From there it backtracks
    /// until the energy has fallen. Returns whether it has.
    fn line_search(&mut self, dynamics: &mut Dynamics) -> Result<bool> {
        const LEAST_MOVE: f64 = 1e-13;
        dynamics.system.registry.set(self.passes.slots, &[self.beta]);
        let [descent, largest, ..] = dynamics.system.totals(self.passes.new_direction)?;
        if descent <= 0.0 && self.beta != 0.0 {
            self.beta = 0.0;
            return self.line_search(dynamics);
        }
        self.here.alpha = 0.0;
        let (start, furthest) = (self.here, self.settings.longest_move / largest);
        // Armijo's condition holds, or the energy has changed by less than its rounding and the force has fallen.
        let noise = start.energy.abs() * if dynamics.system.layout.is_mixed() { 1e-6 } else { 1e-13 };
        let is_lower = |point: LinePoint| {
            point.energy < start.energy - 1e-4 * point.alpha * descent
                || (point.energy <= start.energy + noise && point.descent.abs() < 0.9 * descent)
        };
        self.go_to(dynamics, (2.0 * self.last_alpha).min(furthest))?;
        let LinePoint { alpha, descent: left, .. } = self.here;
        let secant = if left < descent { alpha * descent / (descent - left) } else { 4.0 * alpha }.min(furthest);
        if (secant - alpha).abs() > 0.05 * alpha {
            self.go_to(dynamics, secant)?;
        }
        while !is_lower(self.here) {
            let is_stuck = self.here.alpha * largest < LEAST_MOVE * self.settings.longest_move;
            if is_stuck || self.evaluations >= self.settings.most_evaluations {
                return self.go_to(dynamics, 0.0).map(|()| false);
            }
            self.go_to(dynamics, 0.3 * self.here.alpha)?;
        }
        self.last_alpha = self.here.alpha;
        Ok(true)
    }

    /// Moves the atoms to the point `alpha` of the line, and computes their forces there.
    fn go_to(&mut self, dynamics: &mut Dynamics, alpha: f64) -> Result<()> {
        let threshold = dynamics.neighbors.threshold(&dynamics.system);
        dynamics.known_energies = None;
        dynamics.system.registry.set(self.passes.slots, &[alpha - self.here.alpha, threshold]);
        dynamics.system.run(self.passes.displace)?;
        let rebuild = dynamics.system.sync_status(None)?.rebuild_step.is_some();
        dynamics.prepare_forces(rebuild, Wanted::Energy)?;
        let [energy, descent, force_squared, overlap, ..] = dynamics.system.totals(self.passes.evaluate)?;
        let energy = energy + dynamics.forces.unshared(&dynamics.system).total();
        self.here = LinePoint { alpha, energy, descent, force_squared, overlap };
        self.evaluations += 1;
        Ok(())
    }
}
