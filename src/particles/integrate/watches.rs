//! The sums over atoms that thermostats and barostats answer to.
//!
//! A barostat that moves only some atoms still takes the pressure of all. As in LAMMPS, it finds the other atoms as the
//! fixes before it in the list have left them, within each half of a step. Their kinetic energy there follows from a
//! few more sums in the passes that a step has anyway.

use super::fixes::{Feedback, Fix, Moving, Seen};
use crate::comm::Communicator;
use crate::error::{Error, Result};
use crate::math::{Real, Vector};
use crate::particles::pass::MOST_SUMS;
use crate::particles::program::{Target, Value};
use crate::particles::{Group, Roll};

/// The totals of a pass are the trace of the virial, the gain from the kicks, and from here on two for each watch.
const FIRST_WATCH: usize = 2;
const MOST_WATCHES: usize = (MOST_SUMS - FIRST_WATCH) / 2;

struct Watch {
    /// That of its fix in the list.
    place: usize,
    group: Group,
    seen: Seen,
    /// Of a thermostat before the partial barostat: the sum of 2 m v.dv, with dv the next half kick.
    kick_work: f64,
}

pub struct Watches {
    /// One for each fix with feedback.
    all: Vec<Watch>,
    /// The place in the list of the barostat, if it moves only some atoms.
    pub partial_barostat: Option<usize>,
    /// What the next half kicks of the fixes before that add to the sum of m v^2, if no thermostat acts.
    kick_gain: f64,
    /// The factor from m v^2 to an energy.
    inertia: f64,
}

impl Watches {
    /// Every rank calls this.
    pub fn new(comm: &Communicator, roll: &Roll, fixes: &mut [Box<dyn Fix>], inertia: f64) -> Result<Self> {
        let (mut all, mut partial_barostat) = (Vec::new(), None);
        for (place, fix) in fixes.iter_mut().enumerate() {
            let moves_only_some = fix.integrates().is_some_and(|group| group != Group::ALL);
            let Some(feedback) = fix.feedback() else { continue };
            if moves_only_some && feedback.moves_cell() {
                partial_barostat = Some(place);
            }
            let group = feedback.watched();
            let mut members = [roll.atoms.iter().filter(|atom| group.has(atom)).count() as f64];
            comm.sum(&mut members);
            all.push(Watch { place, group, seen: Seen { members: members[0], ..Seen::default() }, kick_work: 0.0 });
        }
        if all.len() > MOST_WATCHES {
            return Err(Error::input(format!("at most {MOST_WATCHES} thermostats and barostats can act at once")));
        }
        Ok(Self { all, partial_barostat, kick_gain: 0.0, inertia })
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// The sums once the forces have acted, for the end of the step. `virial` is the atom's share of the trace, and
    /// `in_turn` its velocity when the partial barostat has had its turn.
    pub fn sum_after_forces(&self, atom: &Moving, virial: Value, in_turn: Vector<Value>) {
        let zero = Value::of(0.0);
        self.put(atom, [virial, zero], |watch| {
            let velocity = if Some(watch.place) == self.partial_barostat { in_turn } else { atom.velocity };
            [velocity.squared(), zero]
        });
    }

    /// The sums between two steps, for the start of the second.
    pub fn sum_between_steps(&self, atom: &Moving, fixes: &[Box<dyn Fix>]) {
        let (zero, squared, mut kicked) = (Value::of(0.0), atom.velocity.squared(), *atom);
        let earlier = &fixes[..self.partial_barostat.unwrap_or(0)];
        earlier.iter().filter_map(|fix| fix.integrates()).for_each(|group| kicked.within(group, Moving::kick));
        let gain = if earlier.is_empty() { zero } else { atom.mass * (kicked.velocity.squared() - squared) };
        self.put(atom, [zero, gain], |watch| match fixes[watch.place].integrates() {
            Some(own) if Some(watch.place) == self.partial_barostat => {
                [squared, atom.sketch.within(own, squared, zero)]
            }
            _ if watch.place < earlier.len() => {
                [squared, Value::of(2.0) * atom.velocity.dot(kicked.velocity - atom.velocity)]
            }
            _ => [squared, zero],
        });
    }

    /// `per_mass` gives the two terms of a watch. Without a partial barostat, only the first is summed.
    fn put(&self, atom: &Moving, [virial, gain]: [Value; 2], per_mass: impl Fn(&Watch) -> [Value; 2]) {
        if self.is_empty() {
            return;
        }
        atom.sketch.put(Target::Sum(0), virial);
        atom.sketch.put(Target::Sum(1), gain);
        for (number, watch) in self.all.iter().enumerate() {
            let terms = per_mass(watch).into_iter().take(if self.partial_barostat.is_some() { 2 } else { 1 });
            for (total, term) in self.totals_of(number).into_iter().zip(terms) {
                atom.sketch.put(Target::Sum(total), atom.sketch.within(watch.group, atom.mass * term, Value::of(0.0)));
            }
        }
    }

    /// The numbers of the two totals of one watch.
    fn totals_of(&self, number: usize) -> [usize; 2] {
        [FIRST_WATCH + number, FIRST_WATCH + self.all.len() + number]
    }

    /// Notes the totals of a pass. If it has found the virial, `unshared_virial` is the part that no atom has.
    pub fn see(&mut self, totals: &[f64; MOST_SUMS], unshared_virial: Option<f64>, volume: f64) {
        self.kick_gain = totals[1] * self.inertia;
        for number in 0..self.all.len() {
            let [kinetic, second] = self.totals_of(number).map(|total| totals[total] * self.inertia);
            let watch = &mut self.all[number];
            let virial = unshared_virial.map_or(watch.seen.virial, |unshared| unshared + totals[0]);
            watch.seen = Seen { kinetic, virial, volume, ..watch.seen };
            if Some(watch.place) == self.partial_barostat {
                watch.seen.own_kinetic = second;
            } else {
                watch.kick_work = second;
            }
        }
    }

    /// Lets each fix with feedback `act` on what it has seen, in the order of the list.
    pub fn show(&self, fixes: &mut [Box<dyn Fix>], mut act: impl FnMut(&mut dyn Feedback, &Seen)) {
        let mut earlier_change = self.kick_gain;
        for (fix, watch) in fixes.iter_mut().filter_map(|fix| fix.feedback()).zip(&self.all) {
            act(fix, &Seen { earlier_change, ..watch.seen });
            let cooling = fix.cooling();
            earlier_change += (cooling * cooling - 1.0) * watch.seen.kinetic + (cooling - 1.0) * watch.kick_work;
        }
    }
}
