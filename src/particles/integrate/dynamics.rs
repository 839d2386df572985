//! The steps of a particle system.

use super::fixes::{Fix, MomentumRemoval};
use super::integrator::{Integrator, Stage};
use super::monte_carlo::Trials;
use crate::domain::Cell;
use crate::error::{ErrorKind, Result};
use crate::particles::forces::EnergyVirial;
use crate::particles::forces::Forces;
use crate::particles::forces::Wanted;
use crate::particles::neighbors::Neighbors;
use crate::particles::observe::Counting;
use crate::particles::system::{Compiled, System};
use crate::particles::{Lists, Settings};

/// A particle system on the devices, for one run. Every rank calls each method that takes `&mut self`,
/// and gets the same result or error.
pub struct Dynamics {
    pub(in crate::particles) system: System,
    pub(in crate::particles) neighbors: Neighbors,
    pub(in crate::particles) forces: Forces,
    pub(in crate::particles) integrator: Integrator,
    pub(in crate::particles) trials: Option<Trials>,
    removals: Vec<MomentumRemoval>,
    pub(in crate::particles) settings: Settings,
    /// By stage, once compiled.
    passes: [Option<Compiled>; 7],
    /// That of the present positions, once known.
    pub(in crate::particles) tally: Option<EnergyVirial>,
    /// Found with the tally: see [`Self::continuous_potential`].
    pub(in crate::particles) energy_at_cutoffs: f64,
    pub(in crate::particles) counting: Counting,
    pub(in crate::particles) dangerous_builds: u64,
    /// The age that the last lists reached.
    lifetime: u64,
}

impl Dynamics {
    pub(in crate::particles) fn begin(
        mut system: System,
        neighbors: Neighbors,
        forces: Forces,
        integrator: Integrator,
        trials: Option<Trials>,
        settings: Settings,
    ) -> Result<Self> {
        let counting = Counting::new(&mut system.registry);
        let removed = integrator.fixes.iter().filter_map(|fix| fix.removes());
        let removals = removed.map(|wanted| MomentumRemoval::new(&mut system, wanted)).collect::<Result<_>>()?;
        let mut dynamics = Self {
            counting,
            system,
            neighbors,
            forces,
            integrator,
            trials,
            removals,
            settings,
            passes: [None; 7],
            tally: None,
            energy_at_cutoffs: 0.0,
            dangerous_builds: 0,
            lifetime: 0,
        };
        dynamics.forces.lists_rebuilt(&mut dynamics.system, &dynamics.neighbors.balancer.partition)?;
        dynamics.prepare_forces(false, Wanted::Forces)?;
        if settings.resumed.is_none() {
            dynamics.run(Stage::Setup)?;
        }
        dynamics.system.look(None)?;
        if dynamics.integrator.has_feedback() {
            let virial = dynamics.integrator.moves_cell.then(|| dynamics.tally()).transpose()?;
            dynamics.watch(Stage::Watch, virial.map(|tally| tally.virial[..3].iter().sum()))?;
            dynamics
                .integrator
                .feed_back(settings.step, |fix, moment, seen| fix.prepare(moment, seen, settings.resumed.is_some()));
        }
        // Nothing is compiled while steps are timed.
        if settings.ramp[1] > settings.step && !settings.minimizing {
            let inner = if dynamics.integrator.has_feedback() { Stage::Answer } else { Stage::Through };
            [Stage::Open, Stage::Close, inner]
                .into_iter()
                .chain((settings.inner_steps > 1).then_some(Stage::Inner))
                .try_for_each(|stage| dynamics.pass(stage).map(drop))?;
        }
        Ok(dynamics)
    }

    pub fn step(&self) -> u64 {
        self.system.step
    }

    pub fn cell(&self) -> &Cell {
        self.system.cell()
    }

    /// With their present state.
    pub fn fixes(&self) -> &[Box<dyn Fix>] {
        &self.integrator.fixes
    }

    /// The steps since the lists were built.
    pub fn age_of_lists(&self) -> u64 {
        self.system.step.wrapping_sub(self.neighbors.built.0)
    }

    /// How long this rank has waited for messages, and for the other ranks to agree.
    pub fn waits(&self) -> [std::time::Duration; 2] {
        self.system.waits.each_ref().map(std::cell::Cell::get)
    }

    /// Those of the kernels that a GPU would have needed so far.
    #[cfg(test)]
    pub fn kernel_sources(&self) -> Vec<String> {
        use crate::particles::gpu::source::{fixed, of_pass};
        let shape = &self.system.shape;
        fixed(shape)
            .into_iter()
            .chain(self.system.passes.iter().map(|pass| of_pass(shape, pass, 1 + pass.loops.len() % 2)))
            .map(|source| source.text)
            .chain(self.system.other_sources.clone())
            .collect()
    }

    /// Returns when the devices have made these steps.
    pub fn advance(&mut self, steps: u64) -> Result<()> {
        self.together(|dynamics| {
            let end = dynamics.system.step + steps;
            while dynamics.system.step < end {
                let next_trial = dynamics.try_volume()?;
                dynamics.tally = None;
                let intervals = dynamics.removals.iter().map(|removal| removal.wanted.every);
                let next_removals = intervals.map(|every| (dynamics.system.step + 1).next_multiple_of(every));
                dynamics.stretch(next_removals.fold(end.min(next_trial), u64::min))?;
                dynamics.remove_momenta()?;
            }
            dynamics.system.look(None).map(drop)
        })
    }

    /// Lets the fixes that are due stop the overall motion, and shows thermostats the kinetic energy that is left.
    fn remove_momenta(&mut self) -> Result<()> {
        let (step, mut has_acted) = (self.system.step, false);
        for removal in self.removals.iter().filter(|removal| step.is_multiple_of(removal.wanted.every)) {
            removal.run(&mut self.system)?;
            has_acted = true;
        }
        if has_acted && self.integrator.has_feedback() { self.watch(Stage::Watch, None) } else { Ok(()) }
    }

    /// Ranks agree on faults of the input and the solution as they find them. Any other ends the job.
    pub(in crate::particles) fn together<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        match work(self) {
            Err(error) if error.kind() == ErrorKind::System => self.system.machine.comm.or_abort(Err(error)),
            result => result,
        }
    }

    /// Gets ready for the force pass at new positions, with new lists or the old ones.
    pub(in crate::particles) fn prepare_forces(&mut self, rebuild: bool, wanted: Wanted) -> Result<()> {
        let Self { system, neighbors, forces, .. } = self;
        if rebuild {
            neighbors.rebuild(system)?;
            forces.lists_rebuilt(system, &neighbors.balancer.partition)?;
        } else {
            neighbors.ghosts.refresh(system)?;
        }
        forces.run_stages(system, &mut neighbors.ghosts, wanted)
    }

    fn may_rebuild(&self, age: u64) -> bool {
        let Lists { every, delay, .. } = self.settings.lists;
        age >= delay && age.is_multiple_of(every)
    }

    fn pass(&mut self, stage: Stage) -> Result<Compiled> {
        match self.passes[stage as usize] {
            Some(pass) => Ok(pass),
            None => {
                let pass = self.system.compile(self.integrator.pass(&self.system, &self.forces, stage))?;
                Ok(*self.passes[stage as usize].insert(pass))
            }
        }
    }

    pub(in crate::particles) fn run(&mut self, stage: Stage) -> Result<Compiled> {
        let (pass, age) = (self.pass(stage)?, self.age_of_lists());
        let threshold = if self.may_rebuild(age + 1) {
            self.neighbors.threshold(&self.system, self.settings.lists.skin)
        } else {
            f64::INFINITY
        };
        self.integrator.arm(&mut self.system, threshold);
        let timed =
            age == 0 && self.system.all_blocks() > 1 && matches!(stage, Stage::Setup | Stage::Close | Stage::Through);
        self.neighbors.balancer.is_timed |= timed;
        self.system.run_timed(pass, timed)?;
        if matches!(stage, Stage::Open | Stage::Through) {
            for _ in 1..self.settings.inner_steps {
                self.neighbors.ghosts.refresh(&mut self.system)?;
                self.run(Stage::Inner)?;
            }
            self.system.step += 1;
        }
        Ok(pass)
    }

    /// Runs a stage, and shows its totals to the fixes.
    fn watch(&mut self, stage: Stage, unshared_virial: Option<f64>) -> Result<()> {
        let pass = self.run(stage)?;
        let totals = self.system.look(Some(pass))?.totals;
        self.integrator.watches.see(&totals, unshared_virial, self.system.cell().volume());
        Ok(())
    }

    /// Steps up to `end`, or once if a fix must answer.
    ///
    /// A lone block does not wait to hear whether each step needs new lists. Steps are queued up to where the last
    /// lists would have ended; if a pass calls for lists before that, the later ones do nothing and are queued again.
    fn stretch(&mut self, end: u64) -> Result<()> {
        let (check, answers) = (self.settings.lists.check, self.integrator.has_feedback());
        let looks_ahead = self.system.all_blocks() == 1 && self.forces.allows_look_ahead();
        let mut cell = *self.system.cell();
        self.integrator.feed_back(self.system.step + 1, |fix, moment, seen| fix.before_step(moment, seen, &mut cell));
        self.system.set_cell(cell);
        self.run(Stage::Open)?;
        let mut unheard = false;
        loop {
            let (age, is_due) = (self.age_of_lists(), self.may_rebuild(self.age_of_lists()));
            let mut rebuild = is_due && !check;
            unheard |= is_due;
            let is_expected = age.checked_sub(self.lifetime).is_some_and(|late| late.is_multiple_of(2));
            if unheard && (rebuild || !looks_ahead || answers || is_expected || self.system.step == end) {
                unheard = false;
                if let Some(halt) = self.system.look(None)?.halt {
                    (self.system.step, rebuild) = (halt, true);
                    self.lifetime = self.age_of_lists();
                    self.dangerous_builds +=
                        u64::from(self.lifetime > 1 && !(1..self.lifetime).any(|age| self.may_rebuild(age)));
                }
            }
            self.prepare_forces(rebuild, if self.integrator.moves_cell { Wanted::Virial } else { Wanted::Forces })?;
            if answers {
                self.watch(Stage::Close, Some(self.forces.unshared_virial(self.cell().volume())[..3].iter().sum()))?;
                self.integrator.feed_back(self.system.step, |fix, moment, seen| fix.after_step(moment, seen));
                return self.watch(Stage::Answer, None);
            }
            if self.system.step == end {
                return self.run(Stage::Close).map(drop);
            }
            self.run(Stage::Through)?;
        }
    }
}
