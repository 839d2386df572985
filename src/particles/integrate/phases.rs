//! A time step as a list of phases, which is made once for each run.
//!
//! Per-atom phases that follow each other are fused into one kernel, even from the end of one step to the start of the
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
    /// Sums the kinetic energies, to which thermostats and barostats respond at the start of the next step.
    KineticSums,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FusedPhases {
    pub phases: Vec<AtomPhase>,
    /// These phases followed by the first ones of the next step, if this kernel ends a step and nothing comes between.
    pub into_next_step: Option<Vec<AtomPhase>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StepPhase {
    /// Runs a kernel on the interior atoms while the ghosts are in flight.
    InteriorAtoms(FusedPhases),
    /// Runs a kernel on all atoms, or on the boundary atoms if the interior ones have had it.
    Atoms(FusedPhases),
    /// Counts the step, and rebuilds the neighbour lists if its positions need that.
    CheckLists,
    /// Starts to send the new positions to the ghosts, unless a list build has just sent them.
    StartGhosts,
    FinishGhosts,
    /// Runs the stages of the force field, such as a mesh sum.
    ForceStages,
    /// Waits for the sums of the latest kernel over all ranks.
    Reduce,
    /// Thermostats and barostats advance their own variables by half a step, and a barostat changes the cell.
    FeedbackBeforeStep,
    FeedbackAfterStep,
}

/// The phases of a step, for fixes that may need feedback and forces that may have stages.
pub fn of_step(has_feedback: bool, has_stages: bool, inner_steps: u64) -> Vec<StepPhase> {
    use {AtomPhase::*, StepPhase::*};
    let atoms = |phase| Atoms(FusedPhases { phases: vec![phase], into_next_step: None });
    let mut step = Vec::from_iter(has_feedback.then_some(FeedbackBeforeStep));
    step.push(atoms(FirstHalf));
    for _ in 1..inner_steps {
        step.extend([StartGhosts, FinishGhosts, atoms(InnerStep)]);
    }
    step.extend([CheckLists, StartGhosts, FinishGhosts]);
    step.extend(has_stages.then_some(ForceStages));
    step.extend([atoms(Forces), atoms(SecondHalf)]);
    if has_feedback {
        step.extend([atoms(SumsAfterForces), Reduce, FeedbackAfterStep, atoms(Thermostat), atoms(KineticSums), Reduce]);
    }
    overlap(fuse(step))
}

/// Joins the per-atom phases that follow each other.
fn fuse(mut step: Vec<StepPhase>) -> Vec<StepPhase> {
    step.dedup_by(|next, earlier| {
        let (StepPhase::Atoms(earlier), StepPhase::Atoms(next)) = (earlier, next) else { return false };
        earlier.phases.append(&mut next.phases);
        true
    });
    if let [StepPhase::Atoms(first), .., StepPhase::Atoms(last)] = &mut step[..] {
        last.into_next_step = Some([&last.phases[..], &first.phases].concat());
    }
    step
}

/// Where a kernel waits for nothing but the ghosts, lets the interior atoms go ahead.
fn overlap(mut step: Vec<StepPhase>) -> Vec<StepPhase> {
    for index in (0..step.len()).rev() {
        if let [StepPhase::FinishGhosts, StepPhase::Atoms(kernel), ..] = &step[index..] {
            step.insert(index, StepPhase::InteriorAtoms(kernel.clone()));
        }
    }
    step
}
