//! Thermostats and barostats on the devices: the sums over atoms that they respond to, and the kernel that advances
//! their variables. Sums and variables are resident parameters, and every block computes the same bits from them.
//!
//! A *partial barostat* integrates only a group of atoms, but takes the pressure of all. As in LAMMPS, it sees the other
//! atoms as the fixes before it in the list have left them, within each half of a step. Their kinetic energy at that
//! point follows from a few more sums in the passes that a step has anyway.

use super::fixes::{Fix, FixSlots, FixStep, GroupSums, TracedAtom, TracedFeedback};
use super::phases::{FeedbackPhase, SumsPerStep};
use crate::error::{Error, Result};
use crate::math::{Real, Vector};
use crate::particles::forces::Forces;
use crate::particles::pass::MOST_SUMS;
use crate::particles::{Atom, CELL, DeviceSystem, Group, HostAtoms, Pass, Registry, Slot, Target, Value};
use std::cell::RefCell;

/// The totals of a pass are the trace of the virial, the kick gain, and from here on two for each watched group.
///
/// The *kick gain* is what the next half kicks of the fixes before a partial barostat add to the sum of m v^2, if no
/// thermostat acts. A group's first total is its sum of m v^2. Between steps, its second is the share of a partial
/// barostat's own atoms in that, or for a fix before that barostat the sum of 2 m v.dv, where dv is the next half kick.
const FIRST_OF_GROUPS: usize = 2;
const MOST_GROUPS: usize = (MOST_SUMS - FIRST_OF_GROUPS) / 2;

/// The group whose temperature one fix responds to.
struct WatchedGroup {
    /// The index of that fix in the list.
    fix: usize,
    group: Group,
    members: f64,
}

pub struct FeedbackSums {
    groups: Vec<WatchedGroup>,
    /// The index of the partial barostat in the list of fixes.
    pub partial_barostat: Option<usize>,
    pub moves_cell: bool,
    pub per_step: SumsPerStep,
    /// The resident totals of the sums after the forces, and of those between steps.
    pub after_forces: Slot,
    pub between_steps: Slot,
    /// The resident trace of the whole virial.
    virial: Slot,
    /// The progress of the ramps at the current step and at the next, and the trace of the virial that the host knows.
    pub from_host: Slot,
}

impl FeedbackSums {
    /// Every rank calls this.
    pub fn new(system: &mut DeviceSystem, host: &HostAtoms, fixes: &mut [Box<dyn Fix>]) -> Result<Self> {
        let (mut groups, mut partial_barostat, mut moves_cell) = (Vec::new(), None, false);
        let count = |is_counted: &dyn Fn(&Atom) -> bool| {
            let mut count = [host.atoms.iter().filter(|atom| is_counted(atom)).count() as f64];
            system.machine.comm.sum(&mut count);
            count[0]
        };
        for (index, fix) in fixes.iter_mut().enumerate() {
            let moves_only_some = fix.integrates().is_some_and(|group| group != Group::ALL);
            let Some(feedback) = fix.feedback() else { continue };
            if moves_only_some && feedback.moves_cell() {
                partial_barostat = Some(index);
            }
            moves_cell |= feedback.moves_cell();
            let group = feedback.watched();
            groups.push(WatchedGroup { fix: index, group, members: count(&|atom| group.has(atom)) });
        }
        if groups.len() > MOST_GROUPS {
            return Err(Error::input(format!("at most {MOST_GROUPS} thermostats and barostats can act at once")));
        }
        // A thermostat knows the kinetic energy that it leaves, unless another one scales some of its atoms too.
        let is_shared = |atom: &Atom| groups.iter().filter(|watched| watched.group.has(atom)).count() > 1;
        let per_step = match groups.len() {
            0 => SumsPerStep::None,
            fixes if partial_barostat.is_some() || fixes > 1 && count(&is_shared) > 0.0 => SumsPerStep::Two,
            _ => SumsPerStep::One,
        };
        let (registry, totals) = (&mut system.registry, FIRST_OF_GROUPS + 2 * groups.len());
        let [after_forces, between_steps, virial] =
            [totals, totals, 1].map(|count| registry.allot_resident(if groups.is_empty() { 0 } else { count }));
        let from_host = registry.allot(&[0.0; 3]);
        Ok(Self { groups, partial_barostat, moves_cell, per_step, after_forces, between_steps, virial, from_host })
    }

    pub fn is_needed(&self) -> bool {
        self.per_step != SumsPerStep::None
    }

    /// Traces the sums for the end of a step. `virial` is the atom's share of the trace, and `at_barostat` is its
    /// velocity just after the partial barostat has acted.
    pub fn sum_after_forces(&self, atom: &TracedAtom, virial: Value, at_barostat: Vector<Value>) {
        let zero = Value::of(0.0);
        self.put(atom, virial, zero, &|watched| {
            [if Some(watched.fix) == self.partial_barostat { at_barostat } else { atom.velocity }.squared(), zero]
        });
    }

    /// Traces the sums for the start of a step.
    pub fn sum_between_steps(&self, atom: &TracedAtom, fixes: &[Box<dyn Fix>]) {
        let (zero, squared, mut kicked) = (Value::of(0.0), atom.velocity.squared(), atom.clone());
        let earlier = &fixes[..self.partial_barostat.unwrap_or(0)];
        earlier.iter().filter_map(|fix| fix.integrates()).for_each(|group| kicked.within(group, TracedAtom::kick));
        let gain = if earlier.is_empty() { zero } else { atom.mass * (kicked.velocity.squared() - squared) };
        self.put(atom, zero, gain, &|watched| match fixes[watched.fix].integrates() {
            Some(moved) if Some(watched.fix) == self.partial_barostat => {
                [squared, atom.kernel.within(moved, squared, zero)]
            }
            _ if watched.fix < earlier.len() => {
                [squared, Value::of(2.0) * atom.velocity.dot(kicked.velocity - atom.velocity)]
            }
            _ => [squared, zero],
        });
    }

    /// `per_mass` gives the atom's two terms for a group. Without a partial barostat, only the first is summed.
    fn put(&self, atom: &TracedAtom, virial: Value, gain: Value, per_mass: &dyn Fn(&WatchedGroup) -> [Value; 2]) {
        atom.kernel.put(Target::Sum(0), virial);
        atom.kernel.put(Target::Sum(1), gain);
        for (number, watched) in self.groups.iter().enumerate() {
            let terms = per_mass(watched).into_iter().take(if self.partial_barostat.is_some() { 2 } else { 1 });
            for (total, term) in self.totals_of(number).into_iter().zip(terms) {
                let of_member = atom.kernel.within(watched.group, atom.mass * term, Value::of(0.0));
                atom.kernel.put(Target::Sum(total), of_member);
            }
        }
    }

    /// The indices of the two totals of one group.
    fn totals_of(&self, number: usize) -> [usize; 2] {
        [FIRST_OF_GROUPS + number, FIRST_OF_GROUPS + self.groups.len() + number]
    }

    /// Lets the fixes prepare on the host, from the fetched sums between steps and the trace of the whole `virial`.
    pub fn prepare(
        &self,
        registry: &mut Registry,
        fixes: &mut [Box<dyn Fix>],
        now: &FixStep,
        virial: f64,
        volume: f64,
        is_resumed: bool,
    ) {
        registry.set(self.virial, &[virial]);
        for (number, (fix, watched)) in fixes.iter_mut().filter_map(|fix| fix.feedback()).zip(&self.groups).enumerate()
        {
            let kinetic = now.units.inertia * registry.values[self.between_steps.0 + self.totals_of(number)[0]];
            fix.prepare(now, watched.members, kinetic, volume, is_resumed);
        }
    }

    /// Traces the `phases` for all fixes, in the order of their list. `now` is any step of the run.
    pub fn pass(
        &self,
        registry: &mut Registry,
        (fixes, slots): (&mut [Box<dyn Fix>], &[FixSlots]),
        forces: &Forces,
        now: FixStep,
        phases: &[FeedbackPhase],
    ) -> Pass {
        let registry = RefCell::new(registry);
        Pass::plain(|kernel| {
            let [progress, next_progress, host_virial] = kernel.parameters(self.from_host);
            let (volume, mut virial, one) = (CELL.volume(kernel), kernel.parameter(self.virial), Value::of(1.0));
            let traced =
                |watched: &WatchedGroup| TracedFeedback::load(kernel, &registry, slots[watched.fix], now, progress);
            let (mut all, mut dilation) = (Vec::from_iter(self.groups.iter().map(traced)), None);
            let inertia = all[0].constant(now.units.inertia);
            for &phase in phases {
                let first = if phase == FeedbackPhase::AfterStep { self.after_forces } else { self.between_steps };
                let total = |number: usize| kernel.parameter(first.plus(number));
                if phase == FeedbackPhase::AfterStep && self.moves_cell {
                    virial = total(0) + host_virial + forces.resident_virial(kernel, &mut registry.borrow_mut());
                    kernel.set_parameters(self.virial, [virial]);
                }
                let mut earlier_change = total(1) * inertia;
                let feedbacks = fixes.iter_mut().filter_map(|fix| fix.feedback());
                for (number, (fix, traced)) in feedbacks.zip(&mut all).enumerate() {
                    let [kinetic, second] = self.totals_of(number).map(|number| total(number) * inertia);
                    let sums = GroupSums { kinetic, virial, volume, kinetic_of_moved: second, earlier_change };
                    traced.progress = if phase == FeedbackPhase::BeforeStep { next_progress } else { progress };
                    let scale = match phase {
                        FeedbackPhase::BeforeStep => fix.before_step(traced, &sums),
                        FeedbackPhase::AfterStep => fix.after_step(traced, &sums),
                        FeedbackPhase::BetweenSteps => {
                            fix.between_steps(traced, &sums);
                            one
                        }
                    };
                    earlier_change = earlier_change + (scale * scale - one) * kinetic + (scale - one) * second;
                    dilation = dilation.into_iter().chain(traced.dilation.take()).reduce(|all, own| all * own);
                }
            }
            all.iter().for_each(TracedFeedback::store);
            dilation.into_iter().for_each(|factor| CELL.dilate(kernel, factor));
        })
    }
}
