//! Velocity Verlet with a chain of Nose-Hoover thermostats, an isotropic barostat, or both.
//!
//! The equations are those of Martyna, Tobias and Klein (J. Chem. Phys. 101, 4177, 1994), split as by Tuckerman and
//! others (J. Phys. A 39, 5629, 2006), with the masses that LAMMPS gives the damping times.

use super::{Feedback, Fix, Moment, Moving, PARAMETERS, Ramp, Seen};
use crate::domain::Cell;
use crate::particles::Group;

/// A target, the `length` of its chain of thermostats (3 in LAMMPS), and the `drag` on them (0).
#[derive(Clone, Copy, Debug)]
pub struct Bath {
    pub target: Ramp,
    pub length: usize,
    pub drag: f64,
}

impl Bath {
    fn slowing(&self, dt: f64) -> f64 {
        1.0 - dt * self.drag / self.target.damping
    }
}

/// The position and velocity of each thermostat.
struct Chain(Vec<[f64; 2]>);

/// What a chain holds at a temperature: so many degrees of freedom, with the thermal energy kT each.
#[derive(Clone, Copy)]
struct Load {
    freedom: f64,
    thermal: f64,
    /// The thermal energy that its masses are made for.
    tuned: f64,
    /// That of the half step before. As in LAMMPS, the upper thermostats of a chain start from its forces.
    earlier: f64,
}

impl Chain {
    fn mass(bath: &Bath, load: Load, link: usize) -> f64 {
        load.tuned * bath.target.damping.powi(2) * if link == 0 { load.freedom } else { 1.0 }
    }

    /// Advances by half a step, and gives the factor on the velocities whose doubled energy is `kinetic`.
    fn half_step(&mut self, bath: &Bath, load: Load, kinetic: f64, dt: f64) -> f64 {
        if self.0.is_empty() || load.freedom <= 0.0 {
            return 1.0;
        }
        let kick = |links: &mut [[f64; 2]], link: usize, kinetic: f64, thermal: f64, slowing: f64| {
            let excess = match link.checked_sub(1) {
                Some(below) => Self::mass(bath, load, below) * links[below][1].powi(2) - thermal,
                None => kinetic - load.freedom * load.thermal,
            };
            let damping = links.get(link + 1).map_or(1.0, |above| (-dt / 8.0 * above[1]).exp());
            links[link][1] =
                (links[link][1] * damping + dt / 4.0 * excess / Self::mass(bath, load, link)) * slowing * damping;
        };
        (0..self.0.len()).rev().for_each(|link| kick(&mut self.0, link, kinetic, load.earlier, bath.slowing(dt)));
        let factor = (-dt / 2.0 * self.0[0][1]).exp();
        self.0.iter_mut().for_each(|[position, velocity]| *position += dt / 2.0 * *velocity);
        (0..self.0.len()).for_each(|link| kick(&mut self.0, link, kinetic * factor * factor, load.thermal, 1.0));
        factor
    }

    fn energy(&self, bath: &Bath, load: Load) -> f64 {
        let of_link = |(link, [position, velocity]): (usize, &[f64; 2])| {
            Self::mass(bath, load, link)
                * (position * load.thermal / load.tuned / bath.target.damping.powi(2) + 0.5 * velocity * velocity)
        };
        self.0.iter().enumerate().map(of_link).sum()
    }
}

pub struct NoseHoover {
    group: Group,
    temperature: Option<Bath>,
    pressure: Option<Bath>,
    thermostats: Chain,
    /// Those of the barostat.
    piston_thermostats: Chain,
    /// d ln(length) / dt
    strain_rate: f64,
    /// The volume and the thermal energy at the start of its first run, or 0 before that.
    first: [f64; 2],
    /// As in LAMMPS, the masses of the barostat are made for the thermal energy at the start of each run.
    piston_thermal: f64,
    /// The target at the end of the latest step, which the barostat's thermostats keep for the first half of the next.
    latest_thermal: f64,
    /// Twice the kinetic energy at the end of the latest step, had the thermostat scaled all the atoms that it watches.
    /// As in LAMMPS, a barostat on a group starts the next step from this.
    latest_kinetic: f64,
    energy: f64,
    /// The factors of its next passes: on velocities by the thermostat and by the barostat, and on lengths.
    cooling: f64,
    slowing: f64,
    stretching: f64,
}

impl NoseHoover {
    pub fn new(group: Group, temperature: Option<Bath>, pressure: Option<Bath>) -> Self {
        let [thermostats, piston_thermostats] =
            [temperature, pressure].map(|bath| Chain(vec![[0.0; 2]; bath.map_or(0, |bath| bath.length)]));
        let (strain_rate, first, piston_thermal, latest_thermal, latest_kinetic, energy) = Default::default();
        Self {
            group,
            temperature,
            pressure,
            thermostats,
            piston_thermostats,
            strain_rate,
            first,
            piston_thermal,
            latest_thermal,
            latest_kinetic,
            energy,
            cooling: 1.0,
            slowing: 1.0,
            stretching: 1.0,
        }
    }

    fn load(&self, moment: &Moment, seen: &Seen) -> Load {
        let thermal = self.temperature.map_or(self.first[1], |bath| moment.units.boltzmann * bath.target.at(moment));
        Load { freedom: (3.0 * seen.members - 3.0).max(0.0), thermal, tuned: thermal, earlier: thermal }
    }

    fn is_partial_barostat(&self) -> bool {
        self.moves_cell() && self.group != Group::ALL
    }

    fn piston_load(&self) -> Load {
        Load { freedom: 1.0, thermal: self.latest_thermal, tuned: self.piston_thermal, earlier: self.latest_thermal }
    }

    /// Of all three axes together.
    fn piston_mass(&self, bath: &Bath, seen: &Seen) -> f64 {
        3.0 * (seen.members + 1.0) * self.piston_thermal * bath.target.damping.powi(2)
    }

    fn cool_atoms(&mut self, moment: &Moment, seen: &Seen, kinetic: f64) {
        let load = self.load(moment, seen);
        self.cooling = self.temperature.map_or(1.0, |bath| self.thermostats.half_step(&bath, load, kinetic, moment.dt));
    }

    fn cool_piston(&mut self, moment: &Moment, seen: &Seen, load: Load) {
        let Some(bath) = self.pressure else { return };
        let kinetic = self.piston_mass(&bath, seen) * self.strain_rate.powi(2);
        self.strain_rate *= self.piston_thermostats.half_step(&bath, load, kinetic, moment.dt);
    }

    /// `kinetic` is that of the thermostat. The pressure has an `excess` over it.
    fn push_piston(&mut self, moment: &Moment, seen: &Seen, kinetic: f64, excess: f64) {
        let Some(bath) = self.pressure else { return };
        let outside = 3.0 * bath.target.at(moment) * seen.volume / moment.units.pressure;
        let force = kinetic * (1.0 + 1.0 / seen.members) + excess + seen.virial - outside;
        self.strain_rate += moment.dt / 2.0 * force / self.piston_mass(&bath, seen);
        self.strain_rate *= bath.slowing(moment.dt);
    }

    fn note_energy(&mut self, moment: &Moment, seen: &Seen) {
        let load = self.load(moment, seen);
        let of_piston = |bath: Bath| {
            0.5 * self.piston_mass(&bath, seen) * self.strain_rate.powi(2)
                + bath.target.at(moment) * (seen.volume - self.first[0]) / moment.units.pressure
                + self.piston_thermostats.energy(&bath, self.piston_load())
        };
        self.energy = self.temperature.map_or(0.0, |bath| self.thermostats.energy(&bath, load))
            + self.pressure.map_or(0.0, of_piston);
    }

    fn stretch(&self, atom: &mut Moving) {
        let [.., stretching, _] = atom.parameters();
        for point in [&mut atom.position, &mut atom.anchor].into_iter().filter(|_| self.pressure.is_some()) {
            *point = atom.pivot.plus(*point - atom.pivot, stretching);
        }
    }
}

impl Feedback for NoseHoover {
    /// As in LAMMPS, a barostat takes the temperature of all atoms.
    fn watched(&self) -> Group {
        if self.moves_cell() { Group::ALL } else { self.group }
    }

    fn moves_cell(&self) -> bool {
        self.pressure.is_some()
    }

    fn prepare(&mut self, moment: &Moment, seen: &Seen, is_resumed: bool) {
        if self.first[0] == 0.0 {
            let resting = moment.units.boltzmann * if moment.units.boltzmann == 1.0 { 1.0 } else { 300.0 };
            let thermal = seen.kinetic / self.load(moment, seen).freedom;
            self.first = [seen.volume, if thermal > 1e-6 * resting && thermal.is_finite() { thermal } else { resting }];
        }
        self.latest_thermal = self.load(moment, seen).thermal;
        if !is_resumed || self.piston_thermal == 0.0 {
            self.piston_thermal = self.latest_thermal;
        }
        if !is_resumed || self.latest_kinetic == 0.0 {
            self.latest_kinetic = seen.kinetic;
        }
        self.note_energy(moment, seen);
    }

    fn before_step(&mut self, moment: &Moment, seen: &Seen, cell: &mut Cell) {
        let kinetic = if self.is_partial_barostat() { self.latest_kinetic } else { seen.kinetic };
        self.cool_piston(moment, seen, self.piston_load());
        self.cool_atoms(moment, seen, kinetic);
        if self.moves_cell() {
            let cooled = kinetic * self.cooling.powi(2);
            let present = seen.kinetic + seen.earlier_change + seen.own_kinetic * (self.cooling.powi(2) - 1.0);
            self.push_piston(moment, seen, cooled, if self.is_partial_barostat() { present - cooled } else { 0.0 });
            self.slowing = (-moment.dt / 2.0 * self.strain_rate * (1.0 + 1.0 / seen.members)).exp();
            self.stretching = (moment.dt / 2.0 * self.strain_rate).exp();
            cell.dilate(self.stretching.powi(2));
        }
    }

    fn after_step(&mut self, moment: &Moment, seen: &Seen) {
        let earlier = self.latest_thermal;
        self.latest_thermal = self.load(moment, seen).thermal;
        let kinetic = seen.kinetic + if self.is_partial_barostat() { seen.earlier_change } else { 0.0 };
        self.push_piston(moment, seen, kinetic, 0.0);
        self.cool_atoms(moment, seen, kinetic);
        self.cool_piston(moment, seen, Load { earlier, ..self.piston_load() });
        self.latest_kinetic = kinetic * self.cooling.powi(2);
        self.note_energy(moment, seen);
    }

    fn cooling(&self) -> f64 {
        self.cooling
    }
}

impl Fix for NoseHoover {
    fn integrates(&self) -> Option<Group> {
        Some(self.group)
    }

    fn state(&self) -> Vec<f64> {
        [
            &[self.strain_rate][..],
            &self.first,
            self.thermostats.0.as_flattened(),
            self.piston_thermostats.0.as_flattened(),
            &[self.piston_thermal],
            self.is_partial_barostat().then_some(self.latest_kinetic).as_slice(),
        ]
        .concat()
    }

    fn restore(&mut self, state: &[f64]) {
        let chains = [&mut self.thermostats, &mut self.piston_thermostats]
            .into_iter()
            .flat_map(|chain| chain.0.as_flattened_mut());
        let parts = [&mut self.strain_rate]
            .into_iter()
            .chain(&mut self.first)
            .chain(chains)
            .chain([&mut self.piston_thermal, &mut self.latest_kinetic]);
        parts.zip(state).for_each(|(part, &value)| *part = value);
    }

    fn energy(&self) -> f64 {
        self.energy
    }

    fn parameters(&self, _: &Moment) -> [f64; PARAMETERS] {
        [self.cooling, self.slowing, self.stretching, 0.0]
    }

    fn before_forces(&self, atom: &mut Moving) {
        let [cooling, slowing, ..] = atom.parameters();
        atom.within(self.group, |atom| {
            atom.velocity = atom.velocity * (cooling * slowing);
            atom.kick();
        });
        self.stretch(atom);
        atom.within(self.group, Moving::drift);
        self.stretch(atom);
    }

    fn after_forces(&self, atom: &mut Moving) {
        let [_, slowing, ..] = atom.parameters();
        atom.within(self.group, |atom| {
            atom.kick();
            atom.velocity = atom.velocity * slowing;
        });
    }

    fn after_feedback(&self, atom: &mut Moving) {
        let [cooling, ..] = atom.parameters();
        atom.within(self.group, |atom| atom.velocity = atom.velocity * cooling);
    }

    fn feedback(&mut self) -> Option<&mut dyn Feedback> {
        Some(self)
    }
}
