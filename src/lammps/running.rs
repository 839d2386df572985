//! The runs and minimisations of a system: their launch, their steps, the sampling by fixes, and their end.

use super::{Run, System};
use crate::domain::{Clock, Machine};
use crate::error::Result;
use crate::job::particles::ConservedEnergy;
use crate::particles::{Arithmetic, Dynamics, DynamicsSettings, Group, MinimizerSettings, NeighborSettings};
use crate::simulation::MdSimulation;
use std::rc::Rc;

/// Every rank calls these methods, after the interpreter has handed it an `Action::Run`.
impl System {
    /// Puts the atoms on the devices and computes their forces. A run that continues from a checkpoint has neighbour
    /// lists of this `age`, in steps.
    pub fn launch(&mut self, machine: &Rc<Machine>, arithmetic: Arithmetic, run: &Run, age: Option<u64>) -> Result<()> {
        let Self { comm, setup, atoms, first_cell, .. } = self;
        let simulation = atoms.simulation.as_mut().expect("only real atoms are launched");
        let kept_lists = simulation.dynamics().filter(|_| run.keeps_lists).map(Dynamics::age_of_lists);
        let reach = setup.computes.values().map(|compute| compute.reach(setup)).fold(0.0, f64::max);
        let lists = NeighborSettings { least_cutoff: reach, ..setup.lists };
        let settings = DynamicsSettings {
            step: setup.clock.step,
            ramp: setup.clock.ramp,
            resumed: age.or(kept_lists),
            first_cell: first_cell.take(),
            minimizing: run.minimization.is_some(),
            ..DynamicsSettings::new(setup.units, arithmetic, setup.clock.dt, lists)
        };
        let acting = setup.fixes.iter().filter(|_| run.minimization.is_none());
        let fixes = Vec::from_iter(acting.filter_map(|fix| fix.on_devices(setup.clock.noise_offset.unwrap_or(0))));
        let has_steps = run.minimization.is_none() && setup.clock.span[1] > setup.clock.step;
        if has_steps && age.is_none() && fixes.iter().all(|fix| fix.integrates().is_none()) {
            tracing::warn!("no fix integrates, so no atom will move in this run");
        }
        simulation.start(|host| {
            Dynamics::new(machine, &setup.forces.force_field(comm, host, &settings)?, &settings, host, fixes)
        })?;
        atoms.mark_forces_computed();
        setup.clock.start_stopwatch();
        self.update_from_devices(Ok(()))
    }

    /// Makes the run that has been launched a minimisation, which may take the iterations that its clock has left.
    pub fn start_minimizer(&mut self, criteria: MinimizerSettings) -> Result<()> {
        let most_iterations = self.setup.clock.span[1] - self.setup.clock.step;
        let outcome = self.simulation().start_minimizer(MinimizerSettings { most_iterations, ..criteria });
        self.update_from_devices(outcome)
    }

    /// Takes `steps` steps, or one iteration of a minimisation.
    pub fn advance(&mut self, steps: u64) -> Result<()> {
        let outcome = self.simulation().advance(steps);
        self.update_from_devices(outcome)
    }

    /// Brings the clock and the fixes' states up to date, even if the `outcome` of the devices' work is a failure.
    fn update_from_devices(&mut self, outcome: Result<()>) -> Result<()> {
        self.atoms.cache.global.clear();
        self.atoms.cache.per_atom.clear();
        if let Some(dynamics) = self.atoms.simulation.as_ref().and_then(MdSimulation::dynamics) {
            self.setup.clock.move_to(dynamics.step());
            let acting = self.setup.fixes.iter_mut().filter(|fix| fix.acts_on_atoms);
            for (fix, launched) in acting.zip(dynamics.fixes()) {
                (fix.state, fix.reservoir_energy) = (launched.state(), launched.energy());
            }
        }
        outcome
    }

    /// Whether the run has reached its last step, or the minimisation a stopping criterion.
    pub fn has_run_ended(&self) -> bool {
        let clock = self.setup.clock;
        let criterion = self.atoms.simulation.as_ref().and_then(MdSimulation::stop_criterion);
        if clock.is_minimizing { criterion.is_some() } else { clock.step == clock.span[1] }
    }

    pub fn simulation(&mut self) -> &mut MdSimulation {
        self.atoms.simulation.as_mut().expect("a run has been launched")
    }

    pub fn dynamics(&mut self) -> &mut Dynamics {
        self.simulation().dynamics_mut().expect("a run has been launched")
    }

    /// Ends a run. A replay or a dry run skips to its end, without a launch.
    pub fn finish_run(&mut self) -> Result<()> {
        let Self { setup, atoms, .. } = self;
        match atoms.simulation.as_mut() {
            Some(simulation) => simulation.finish()?,
            None => setup.clock.move_to(setup.clock.span[1]),
        }
        atoms.mark_forces_computed();
        let mut journaled = |what, count: u64| atoms.journaled(what, count as f64).map(|known| known as u64);
        setup.clock.totals.steps = journaled("the end of a run", setup.clock.totals.steps)?;
        setup.clock.step = journaled("its last step", setup.clock.step)?;
        setup.clock.end_run();
        if setup.has_barostat() { atoms.keep_barostat_cell() } else { Ok(()) }
    }

    pub fn clock(&self) -> Clock {
        Clock { step: self.setup.clock.step, time: self.setup.clock.time(), dt: self.setup.clock.dt }
    }

    /// Whether a thermo row is due at the current step. The last step of a run gets one in any case.
    pub fn has_thermo_row(&self) -> bool {
        let (clock, every) = (self.setup.clock, self.setup.thermo.every);
        clock.step == clock.span[0] || (every > 0 && clock.step.is_multiple_of(every))
    }

    /// The first step after the current one that has a thermo row, or at which a fix needs [`Self::sample`].
    pub fn next_row_or_sample(&self) -> u64 {
        let next = self.setup.clock.step + 1;
        let row = next.checked_next_multiple_of(self.setup.thermo.every).unwrap_or(u64::MAX);
        self.setup.fixes.iter().map(|fix| fix.style.next_sample(&fix.state, next)).fold(row, u64::min)
    }

    /// Calls the fixes that sample or print at this step. None does in a minimisation.
    pub fn sample(&mut self) -> Result<()> {
        let (step, is_minimizing) = (self.setup.clock.step, self.setup.clock.is_minimizing);
        for index in 0..self.setup.fixes.len() {
            let evaluator = &mut self.output_evaluator();
            let fix = &evaluator.setup.fixes[index];
            if !is_minimizing && fix.style.next_sample(&fix.state, step) == step {
                let (state, text) = fix.sample(evaluator)?;
                self.setup.fixes[index].state = state;
                self.script.files.pending_text.extend(text);
            }
        }
        Ok(())
    }

    /// The energy that the current run must conserve: `econserve`, without the jumps of pairs that cross a cutoff.
    /// There is none in a minimisation, nor with a thermostat or another fix that does work on the atoms.
    pub fn conserved_energy(&mut self) -> Result<Option<ConservedEnergy>> {
        if self.setup.clock.is_minimizing || !self.setup.fixes.iter().all(|fix| fix.style.conserves_energy()) {
            return Ok(None);
        }
        let kinetic = 0.5 * self.output_evaluator().kinetic(Group::ALL)?[..3].iter().sum::<f64>();
        let total = self.dynamics().continuous_potential()? + kinetic + self.setup.reservoir_energy();
        Ok(Some(ConservedEnergy { total, kinetic }))
    }
}
