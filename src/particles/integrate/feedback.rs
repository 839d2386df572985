//! The sums over atoms that thermostats and barostats respond to.
//!
//! A *partial barostat* integrates only a group of atoms, but takes the pressure of all. As in LAMMPS, it sees the other
//! atoms as the fixes before it in the list have left them, within each half of a step. Their kinetic energy at that
//! point follows from a few more sums in the passes that a step has anyway.

use super::fixes::{Feedback, Fix, GroupSums, TracedAtom};
use crate::comm::Communicator;
use crate::error::{Error, Result};
use crate::math::{Real, Vector};
use crate::particles::pass::MOST_SUMS;
use crate::particles::{Group, HostAtoms, Target, Value};

/// The totals of a pass are the trace of the virial, the `kick_gain`, and from here on two for each watched group.
const FIRST_OF_GROUPS: usize = 2;
const MOST_GROUPS: usize = (MOST_SUMS - FIRST_OF_GROUPS) / 2;

/// The group whose temperature one fix responds to.
struct WatchedGroup {
    /// The index of that fix in the list.
    fix: usize,
    group: Group,
    sums: GroupSums,
    /// The sum of 2 m v.dv, where dv is the next half kick, if the fix comes before the partial barostat.
    kick_work: f64,
}

pub struct FeedbackSums {
    groups: Vec<WatchedGroup>,
    /// The index of the partial barostat in the list of fixes.
    pub partial_barostat: Option<usize>,
    /// What the next half kicks of the fixes before that barostat add to the sum of m v^2, if no thermostat acts.
    kick_gain: f64,
    /// The factor from m v^2 to an energy.
    inertia: f64,
}

impl FeedbackSums {
    /// Every rank calls this.
    pub fn new(comm: &Communicator, host: &HostAtoms, fixes: &mut [Box<dyn Fix>], inertia: f64) -> Result<Self> {
        let (mut groups, mut partial_barostat) = (Vec::new(), None);
        for (index, fix) in fixes.iter_mut().enumerate() {
            let moves_only_some = fix.integrates().is_some_and(|group| group != Group::ALL);
            let Some(feedback) = fix.feedback() else { continue };
            if moves_only_some && feedback.moves_cell() {
                partial_barostat = Some(index);
            }
            let group = feedback.watched();
            let mut members = [host.atoms.iter().filter(|atom| group.has(atom)).count() as f64];
            comm.sum(&mut members);
            let sums = GroupSums { members: members[0], ..GroupSums::default() };
            groups.push(WatchedGroup { fix: index, group, sums, kick_work: 0.0 });
        }
        if groups.len() > MOST_GROUPS {
            return Err(Error::input(format!("at most {MOST_GROUPS} thermostats and barostats can act at once")));
        }
        Ok(Self { groups, partial_barostat, kick_gain: 0.0, inertia })
    }

    pub fn is_needed(&self) -> bool {
        !self.groups.is_empty()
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

    /// Keeps the `totals` of a pass. The virial is kept only if `unshared_virial` gives the part that they lack.
    pub fn record(&mut self, totals: &[f64; MOST_SUMS], unshared_virial: Option<f64>, volume: f64) {
        self.kick_gain = totals[1] * self.inertia;
        for number in 0..self.groups.len() {
            let [kinetic, second] = self.totals_of(number).map(|total| totals[total] * self.inertia);
            let WatchedGroup { fix, sums, kick_work, .. } = &mut self.groups[number];
            let virial = unshared_virial.map_or(sums.virial, |unshared| unshared + totals[0]);
            *sums = GroupSums { kinetic, virial, volume, ..*sums };
            *if Some(*fix) == self.partial_barostat { &mut sums.kinetic_of_moved } else { kick_work } = second;
        }
    }

    /// Lets each fix with feedback `respond` to the sums of its group, in the order of the list.
    pub fn distribute(&self, fixes: &mut [Box<dyn Fix>], mut respond: impl FnMut(&mut dyn Feedback, &GroupSums)) {
        let mut earlier_change = self.kick_gain;
        for (fix, watched) in fixes.iter_mut().filter_map(|fix| fix.feedback()).zip(&self.groups) {
            respond(fix, &GroupSums { earlier_change, ..watched.sums });
            let scale = fix.velocity_scale();
            earlier_change += (scale * scale - 1.0) * watched.sums.kinetic + (scale - 1.0) * watched.kick_work;
        }
    }
}
