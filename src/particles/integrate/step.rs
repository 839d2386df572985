//! Takes time steps, by going through their [phases](super::phases).
//!
//! Between nodes, a block that is split into interior and boundary atoms queues a step of velocity Verlet like this:
//!
//! ```text
//! own stream:   pack ghosts, copy status, forces of the lead | rest of the interior ......................| next step
//! side stream:                                               | move the lead, wait for ghosts, boundary |
//! ```
//!
//! The *lead* is the first few interior atoms. The GPU sums their forces while the hosts agree on the list trigger.

use super::phases::{self, AtomPhase, FeedbackPhase, ForcePart, StepPhase};
use crate::comm::InFlight;
use crate::error::Result;
use crate::particles::{AtomRange, Dynamics, PassHandle, Wanted};
use std::mem::take;

/// What the phases of a step leave for later ones.
#[derive(Default)]
struct StepState {
    /// The phases at the start of the next step that have been fused into kernels of this one.
    done_early: usize,
    has_new_lists: bool,
    ghosts: Option<InFlight>,
    /// Whether the leading atoms have had the early part of the next kernel, and whether the interior ones have had all.
    has_lead: bool,
    has_interior: bool,
    is_on_side_streams: bool,
    latest: Option<PassHandle>,
}

impl Dynamics {
    /// Takes the steps up to `end`. The devices may still be working on them when it returns.
    pub(super) fn step_to(&mut self, end: u64) -> Result<()> {
        let (phases, mut state) = (self.phases.clone(), StepState::default());
        while self.system.step < end {
            phases[take(&mut state.done_early)..]
                .iter()
                .try_for_each(|phase| self.run_phase(phase, &mut state, end))?;
            self.system.allow_graphs()?;
        }
        self.system.launch_graph()
    }

    fn run_phase(&mut self, phase: &StepPhase, state: &mut StepState, end: u64) -> Result<()> {
        let (go_on, is_split) =
            (self.system.step < end, self.system.blocks.iter().any(|block| block.store.interior > 0));
        let Self { system, forces, neighbors, integrator, .. } = self;
        let wanted = if integrator.feedback.moves_cell { Wanted::Virial } else { Wanted::Forces };
        match phase {
            StepPhase::InteriorAtoms(..) if state.ghosts.is_none() => {}
            StepPhase::InteriorAtoms(part, kernel) => {
                // The boundary atoms follow on the side stream, beside the interior ones, unless both would have totals.
                state.is_on_side_streams = is_split && !integrator.feedback.is_needed() && !forces.runs_beside();
                state.is_on_side_streams.then(|| system.fork()).transpose()?;
                if state.has_lead && *part == ForcePart::Whole {
                    state.is_on_side_streams.then(|| self.system.swap_streams());
                    self.launch(ForcePart::Late, kernel.at(go_on), AtomRange::Lead)?;
                    state.is_on_side_streams.then(|| self.system.swap_streams());
                }
                let range = if take(&mut state.has_lead) { AtomRange::AfterLead } else { AtomRange::Interior };
                self.launch(*part, kernel.at(go_on), range)?;
                state.has_interior = true;
                state.is_on_side_streams.then(|| self.system.swap_streams());
            }
            StepPhase::Atoms(part, kernel) => {
                let range = if take(&mut state.has_interior) { AtomRange::Boundary } else { AtomRange::All };
                state.latest = Some(self.launch(*part, kernel.at(go_on), range)?);
                state.done_early += usize::from(*part != ForcePart::Early && kernel.at(go_on) != kernel.phases);
                take(&mut state.is_on_side_streams).then(|| self.system.join()).transpose()?;
            }
            StepPhase::CheckLists => {
                system.launch_graph()?;
                state.has_new_lists = self.check_lists(end)?;
                self.looks_ahead().then(|| self.system.capture_graph()).transpose()?;
            }
            StepPhase::StartGhosts if take(&mut state.has_new_lists) => {}
            // The ghosts arrive sooner if nothing has to run meanwhile.
            StepPhase::StartGhosts if system.reduces_on_devices() && !is_split && !forces.runs_beside() => {
                neighbors.ghosts.refresh(system)?
            }
            StepPhase::StartGhosts => state.ghosts = neighbors.ghosts.start_update(system)?,
            StepPhase::ShareListTrigger => {
                let phases = self.phases.clone();
                state.has_lead = self.share_trigger(phases::forces_of(&phases).at(go_on), &mut state.ghosts)?
            }
            StepPhase::FinishGhosts => neighbors.ghosts.finish_update(system, state.ghosts.take())?,
            StepPhase::ForceStages => forces.run_stages(system, &mut neighbors.ghosts, wanted)?,
            StepPhase::Fork => system.fork()?,
            StepPhase::SideStages => {
                system.on_side_streams(|system| forces.run_stages(system, &mut neighbors.ghosts, wanted))?
            }
            StepPhase::Reduce => system.all_reduce(state.latest)?,
            StepPhase::Feedback(kernel) => {
                self.feed_back(kernel.at(go_on))?;
                state.done_early += usize::from(kernel.at(go_on) != kernel.phases);
            }
        }
        Ok(())
    }

    /// Queues a `part` of the kernel of these `phases` on a `range` of atoms. Unless boundary atoms are still to come,
    /// later kernels see the positions that it writes.
    pub(super) fn launch(&mut self, part: ForcePart, phases: &[AtomPhase], range: AtomRange) -> Result<PassHandle> {
        let (pass, age) = (self.integrator.kernel(&mut self.system, &self.forces, part, phases)?, self.age_of_lists());
        self.integrator.set_parameters(&mut self.system, &self.neighbors, &self.forces);
        // The load balancer times the first forces after each list build, which are computed in one launch.
        let is_timed = age == 0
            && self.system.exchanges_ghosts()
            && phases.contains(&AtomPhase::Forces)
            && part != ForcePart::Late;
        self.neighbors.balancer.is_timed |= is_timed;
        self.system.launch_on_atoms(pass, range, is_timed)?;
        if matches!(range, AtomRange::All | AtomRange::Boundary) {
            self.system.swap_positions(pass);
        }
        Ok(pass)
    }

    /// Queues these `phases` of the thermostats and barostats on every block.
    pub(super) fn feed_back(&mut self, phases: &[FeedbackPhase]) -> Result<()> {
        let pass = self.integrator.feedback_kernel(&mut self.system, &self.forces, phases)?;
        self.integrator.set_parameters(&mut self.system, &self.neighbors, &self.forces);
        self.system.gpus_first().try_for_each(|block| self.system.launch(block, pass, 0..1))
    }
}
