//! Energy minimisation by Polak-Ribiere conjugate gradients or steepest descent.

use crate::error::Result;
use crate::math::Real;
use crate::particles::Dynamics;
use crate::particles::faults;
use crate::particles::faults::Fault;
use crate::particles::forces::Wanted;
use crate::particles::pass::Pass;
use crate::particles::program::{Target, Value};
use crate::particles::registry::Slot;
use crate::particles::shape::{ANCHOR, FORCE, POSITION};
use crate::particles::system::Compiled;

/// The direction of the search, and the force at its start.
pub const MINIMIZER_COLUMNS: usize = 6;

#[derive(Clone, Copy, Debug)]
pub struct Goal {
    pub energy_tolerance: f64,
    pub force_tolerance: f64,
    pub most_iterations: u64,
    pub most_evaluations: u64,
    /// Conjugate gradients, or else steepest descent.
    pub conjugate: bool,
    /// The furthest that an atom moves along an axis in one iteration: `dmax`, 0.1 in LAMMPS.
    pub longest_move: f64,
}

/// What is known at one point of a line.
#[derive(Clone, Copy, Default)]
struct Point {
    /// In multiples of the direction.
    place: f64,
    energy: f64,
    /// The products of the forces with the direction, with themselves, and with those at the start.
    descent: f64,
    squared: f64,
    overlap: f64,
}

/// Every rank calls its methods. Fixes do not act.
pub struct Minimizer {
    pub iterations: u64,
    pub evaluations: u64,
    /// The first, the one before the last, and the last.
    pub energies: [f64; 3],
    /// The length of the vector of all forces, at first and now.
    pub force_norms: [f64; 2],
    goal: Goal,
    here: Point,
    /// The part of the old direction that stays in the next, and the place that the last search ended at.
    memory: f64,
    last_place: f64,
    /// A factor, and the squared trigger distance.
    slots: Slot,
    turn: Compiled,
    shift: Compiled,
    evaluate: Compiled,
}

impl Minimizer {
    /// The settings of `dynamics` must say `minimizing`.
    pub fn new(dynamics: &mut Dynamics, goal: Goal) -> Result<Self> {
        assert!(dynamics.settings.minimizing);
        dynamics.together(|dynamics| {
            let Dynamics { system, forces, .. } = dynamics;
            let (slots, shape) = (system.registry.allot(&[0.0; 2]), system.shape.clone());
            let (direction, start) = (shape.columns - MINIMIZER_COLUMNS, shape.columns - 3);
            let turn = system.compile(Pass::plain(|sketch| {
                let force = sketch.vector(FORCE);
                let turned = force.plus(sketch.vector(direction), sketch.parameter(slots));
                sketch.put_vector(direction, turned);
                sketch.put_vector(start, force);
                sketch.put(Target::Sum(0), force.dot(turned));
                sketch.put(Target::Largest(1), turned[0].abs().larger(turned[1].abs()).larger(turned[2].abs()));
            }))?;
            let shift = system.compile(Pass::plain(|sketch| {
                let [factor, threshold] = sketch.parameters(slots);
                let position = sketch.vector(POSITION).plus(sketch.vector(direction), factor);
                sketch.put_vector(POSITION, position);
                shape.publish(sketch, position, None, |column| sketch.column(column));
                let has_strayed = threshold.less((position - sketch.vector(ANCHOR)).squared());
                sketch.put(Target::Trigger, Value::select(has_strayed, Value::of(1.0), Value::of(0.0)));
            }))?;
            let evaluate = system.compile(forces.pass(|sketch| {
                let force = forces.gathered(sketch, 1);
                sketch.put_vector(FORCE, force);
                let sums = [
                    forces.gathered_energy(sketch),
                    force.dot(sketch.vector(direction)),
                    force.squared(),
                    force.dot(sketch.vector(start)),
                ];
                (0..).zip(sums).for_each(|(number, sum)| sketch.put(Target::Sum(number), sum));
                faults::report(sketch, [(Fault::NotFinite, force.squared().less(Value::of(f64::INFINITY)))]);
            }))?;
            let (iterations, evaluations, energies, force_norms, here) = Default::default();
            let mut minimizer = Self {
                iterations,
                evaluations,
                energies,
                force_norms,
                goal,
                here,
                memory: 0.0,
                last_place: 0.5,
                slots,
                turn,
                shift,
                evaluate,
            };
            minimizer.go_to(dynamics, 0.0)?;
            (minimizer.energies, minimizer.force_norms) =
                ([minimizer.here.energy; 3], [minimizer.here.squared.sqrt(); 2]);
            minimizer.evaluations = 0;
            Ok(minimizer)
        })
    }

    /// Makes one iteration, which counts as a step, unless the goal was met before. Gives the criterion that ends it.
    pub fn iterate(&mut self, dynamics: &mut Dynamics) -> Result<Option<&'static str>> {
        let goal = self.goal;
        if self.iterations >= goal.most_iterations {
            return Ok(Some("max iterations"));
        }
        if self.here.squared == 0.0 {
            return Ok(Some("forces are zero"));
        }
        let before = self.here;
        (self.iterations, dynamics.system.step) = (self.iterations + 1, dynamics.system.step + 1);
        let has_moved = dynamics.together(|dynamics| self.search(dynamics))?;
        let Point { energy, squared, overlap, .. } = self.here;
        (self.energies, self.force_norms[1]) = ([self.energies[0], before.energy, energy], squared.sqrt());
        let was_steepest = self.memory == 0.0;
        self.memory = if goal.conjugate && has_moved { ((squared - overlap) / before.squared).max(0.0) } else { 0.0 };
        let is_level =
            (energy - before.energy).abs() < goal.energy_tolerance * 0.5 * (energy.abs() + before.energy.abs() + 1e-8);
        let criteria = [
            (!has_moved && was_steepest, "linesearch alpha is zero"),
            (has_moved && is_level, "energy tolerance"),
            (squared.sqrt() < goal.force_tolerance, "force tolerance"),
            (self.evaluations >= goal.most_evaluations, "max force evaluations"),
            (self.iterations >= goal.most_iterations, "max iterations"),
        ];
        Ok(criteria.into_iter().find(|criterion| criterion.0).map(|criterion| criterion.1))
    }

    /// Goes to where the force along a new direction vanishes, by the secant, and backs off until the energy has
    /// fallen. Says whether it has.
    fn search(&mut self, dynamics: &mut Dynamics) -> Result<bool> {
        const LEAST_MOVE: f64 = 1e-13;
        dynamics.system.registry.set(self.slots, &[self.memory]);
        let [descent, largest, ..] = dynamics.system.totals(self.turn)?;
        if descent <= 0.0 && self.memory != 0.0 {
            self.memory = 0.0;
            return self.search(dynamics);
        }
        self.here.place = 0.0;
        let (start, furthest) = (self.here, self.goal.longest_move / largest);
        // Near a minimum the energy changes by less than its rounding, and the force decides.
        let noise = start.energy.abs() * if dynamics.system.shape.is_mixed() { 1e-6 } else { 1e-13 };
        let is_lower = |point: Point| {
            point.energy < start.energy - 1e-4 * point.place * descent
                || (point.energy <= start.energy + noise && point.descent.abs() < 0.9 * descent)
        };
        self.go_to(dynamics, (2.0 * self.last_place).min(furthest))?;
        let Point { place, descent: left, .. } = self.here;
        let secant = if left < descent { place * descent / (descent - left) } else { 4.0 * place }.min(furthest);
        if (secant - place).abs() > 0.05 * place {
            self.go_to(dynamics, secant)?;
        }
        while !is_lower(self.here) {
            if self.here.place * largest < LEAST_MOVE * self.goal.longest_move
                || self.evaluations >= self.goal.most_evaluations
            {
                return self.go_to(dynamics, 0.0).map(|()| false);
            }
            self.go_to(dynamics, 0.3 * self.here.place)?;
        }
        self.last_place = self.here.place;
        Ok(true)
    }

    fn go_to(&mut self, dynamics: &mut Dynamics, place: f64) -> Result<()> {
        let Dynamics { system, neighbors, settings, tally, .. } = dynamics;
        *tally = None;
        system.registry.set(self.slots, &[place - self.here.place, neighbors.threshold(system, settings.lists.skin)]);
        system.run(self.shift)?;
        let rebuild = system.look(None)?.halt.is_some();
        dynamics.prepare_forces(rebuild, Wanted::Energy)?;
        let Dynamics { system, forces, .. } = dynamics;
        let [energy, descent, squared, overlap, ..] = system.totals(self.evaluate)?;
        self.here = Point {
            place,
            energy: energy + forces.unshared(system.cell().volume()).total(),
            descent,
            squared,
            overlap,
        };
        self.evaluations += 1;
        Ok(())
    }
}
