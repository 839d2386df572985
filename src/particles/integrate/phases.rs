//! A time step as a list of phases, which is made once for each run.
//!
//! Phases of one kind that follow each other are fused into one kernel, even from the end of one step to the start of the
//! next. So velocity Verlet computes forces, kicks twice and drifts in a single launch.

/// Arithmetic on each atom. [`super::integrator`] traces any sequence of these phases into one kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AtomPhase {
    /// The first half of velocity Verlet: half a kick, and the drift to new positions.
    FirstHalf,
    /// One inner step of r-RESPA: a whole kick by the fast forces, and a drift.
    InnerStep,
    /// Sums the forces, and lets fixes add theirs.
    Forces,
    /// The second half of velocity Verlet: half a kick.
    SecondHalf,
    /// Sums the kinetic energies and the virial, to which thermostats and barostats respond at the end of the step.
    SumsAfterForces,
    /// Scales the velocities as the thermostats have chosen.
    Thermostat,
    /// Sums the kinetic energies between steps, where they do not follow from the thermostats' factors.
    KineticSums,
}

/// Arithmetic on the variables of thermostats and barostats. [`super::feedback`] traces it into a kernel of one thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FeedbackPhase {
    /// They advance by half a step, and a barostat changes the cell.
    BeforeStep,
    /// They respond to the [`AtomPhase::SumsAfterForces`], and advance by half a step.
    AfterStep,
    /// They take note of the [`AtomPhase::KineticSums`].
    BetweenSteps,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fused<Phase> {
    pub phases: Vec<Phase>,
    /// These phases followed by the first ones of the next step, if nothing that those need comes between.
    pub into_next_step: Option<Vec<Phase>>,
}

/// What a kernel does of the force pass and of the phases after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ForcePart {
    Whole,
    /// The loops that need no stage. They change no atom, and leave their sums for the `Late` part, which does the rest.
    Early,
    Late,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StepPhase {
    /// Runs a kernel on the interior atoms while the ghosts are in flight.
    InteriorAtoms(ForcePart, Fused<AtomPhase>),
    /// Runs a kernel on all atoms, or on the boundary atoms if the interior ones have had it.
    Atoms(ForcePart, Fused<AtomPhase>),
    /// Counts the step, and rebuilds the neighbour lists if its positions need that.
    CheckLists,
    /// Starts to send the new positions to the ghosts, unless a list build has just sent them.
    StartGhosts,
    /// Tells all blocks whether any needs new lists for this step, unless the host has asked.
    ShareListTrigger,
    FinishGhosts,
    /// Runs the stages of the force field.
    ForceStages,
    /// Marks the point from which the `SideStages` may run, beside the phases that come between.
    Fork,
    SideStages,
    /// Combines the sums of the latest kernel over all blocks.
    Reduce,
    Feedback(Fused<FeedbackPhase>),
}

/// How often in a step the atoms' kinetic energy is summed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SumsPerStep {
    None,
    One,
    Two,
}

/// When the stages of a force field run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stages {
    None,
    /// Between the arrival of the ghosts and the force pass.
    BeforeForces,
    /// At the same time as the loops of the other terms.
    BesideForces,
}

pub fn of_step(sums: SumsPerStep, stages: Stages, inner_steps: u64) -> Vec<StepPhase> {
    use {AtomPhase::*, FeedbackPhase::*, StepPhase::*};
    let atoms = |phase| Atoms(ForcePart::Whole, Fused { phases: vec![phase], into_next_step: None });
    let feedback = |phase| Feedback(Fused { phases: vec![phase], into_next_step: None });
    let mut step = Vec::from_iter((sums != SumsPerStep::None).then(|| feedback(BeforeStep)));
    step.push(atoms(FirstHalf));
    for _ in 1..inner_steps {
        step.extend([StartGhosts, FinishGhosts, atoms(InnerStep)]);
    }
    step.extend([CheckLists, StartGhosts, ShareListTrigger]);
    step.extend((stages == Stages::BesideForces).then_some(Fork));
    step.push(FinishGhosts);
    step.extend((stages == Stages::BeforeForces).then_some(ForceStages));
    step.extend([atoms(Forces), atoms(SecondHalf)]);
    if sums != SumsPerStep::None {
        step.extend([atoms(SumsAfterForces), Reduce, feedback(AfterStep), atoms(Thermostat)]);
    }
    if sums == SumsPerStep::Two {
        step.extend([atoms(KineticSums), Reduce, feedback(BetweenSteps)]);
    }
    let step = fuse(step);
    overlap(if stages == Stages::BesideForces { split_forces(step) } else { step })
}

/// The kernel of a `step` that sums the forces.
pub fn forces_of(step: &[StepPhase]) -> &Fused<AtomPhase> {
    let mut kernels =
        step.iter().filter_map(|phase| if let StepPhase::Atoms(_, kernel) = phase { Some(kernel) } else { None });
    kernels.find(|kernel| kernel.phases.contains(&AtomPhase::Forces)).expect("every step has forces")
}

/// Joins the per-atom phases that follow each other, and the kernels that end a step with those that begin the next.
fn fuse(mut step: Vec<StepPhase>) -> Vec<StepPhase> {
    use StepPhase::{Atoms, Feedback};
    fn join<Phase: Copy>(last: &mut Fused<Phase>, first: &Fused<Phase>) {
        last.into_next_step = Some([&last.phases[..], &first.phases].concat());
    }
    step.dedup_by(|next, earlier| {
        let (Atoms(_, earlier), Atoms(_, next)) = (earlier, next) else { return false };
        earlier.phases.append(&mut next.phases);
        true
    });
    match &mut step[..] {
        [Atoms(_, first), .., Atoms(_, last)] => join(last, first),
        [Feedback(first), .., Feedback(last)] => join(last, first),
        // The feedback of the next step does not depend on the scaling of the velocities, so it can go ahead of that.
        [Feedback(first), Atoms(_, second), .., Feedback(last_but_one), Atoms(_, last)] => {
            join(last_but_one, first);
            join(last, second);
        }
        _ => {}
    }
    step
}

/// Puts the side stages between the two parts of the force pass.
fn split_forces(step: Vec<StepPhase>) -> Vec<StepPhase> {
    let split = |phase| match phase {
        StepPhase::Atoms(_, kernel) if kernel.phases.contains(&AtomPhase::Forces) => {
            let [early, late] = [ForcePart::Early, ForcePart::Late].map(|part| StepPhase::Atoms(part, kernel.clone()));
            vec![early, StepPhase::SideStages, late]
        }
        phase => vec![phase],
    };
    step.into_iter().flat_map(split).collect()
}

/// Where a kernel waits for nothing but the ghosts, lets the interior atoms go ahead.
fn overlap(mut step: Vec<StepPhase>) -> Vec<StepPhase> {
    for index in (0..step.len()).rev() {
        if let [StepPhase::FinishGhosts, StepPhase::Atoms(part, kernel), ..] = &step[index..] {
            step.insert(index, StepPhase::InteriorAtoms(*part, kernel.clone()));
        }
    }
    step
}

impl<Phase> Fused<Phase> {
    /// The phases to run, if the steps `go_on` after this one.
    pub fn at(&self, go_on: bool) -> &[Phase] {
        self.into_next_step.as_ref().filter(|_| go_on).unwrap_or(&self.phases)
    }

    /// All sequences of phases that a run may need a kernel for.
    pub fn variants(&self) -> impl Iterator<Item = &[Phase]> {
        self.into_next_step.iter().chain([&self.phases]).map(Vec::as_slice)
    }
}
