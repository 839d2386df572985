//! Velocity Verlet with a chain of Nose-Hoover thermostats, an isotropic barostat, or both.
//!
//! The equations are those of Martyna, Tobias and Klein (J. Chem. Phys. 101, 4177, 1994), split as by Tuckerman and
//! others (J. Phys. A 39, 5629, 2006), with the masses that LAMMPS gives the damping times.

use super::{Feedback, Fix, FixStep, GroupSums, PARAMETERS, Ramp, TracedAtom};
use crate::domain::Cell;
use crate::particles::Group;

/// A target temperature or pressure, with the `length` of its chain (3 in LAMMPS) and the `drag` on it (0).
#[derive(Clone, Copy, Debug)]
pub struct NoseHooverBath {
    pub target: Ramp,
    pub length: usize,
    pub drag: f64,
}

impl NoseHooverBath {
    fn drag_factor(&self, dt: f64) -> f64 {
        1.0 - dt * self.drag / self.target.damping
    }
}

/// A Nose-Hoover chain: the position and the velocity of each of its thermostats.
#[derive(Default)]
struct Chain(Vec<[f64; 2]>);

/// What a chain is coupled to: this many degrees of freedom, with the target `kt` each.
#[derive(Clone, Copy)]
struct Coupling {
    freedom: f64,
    kt: f64,
    kt_of_masses: f64,
    /// The target of the previous half step. As in LAMMPS, the upper thermostats start from the forces that it gave.
    earlier_kt: f64,
}

impl Chain {
    /// Q = kT tau^2, times the degrees of freedom for the first thermostat.
    fn mass(bath: &NoseHooverBath, coupling: Coupling, link: usize) -> f64 {
        coupling.kt_of_masses * bath.target.damping.powi(2) * if link == 0 { coupling.freedom } else { 1.0 }
    }

    /// Advances the chain by half a step. Returns the factor on the velocities, whose kinetic energy is `kinetic` / 2.
    fn half_step(&mut self, bath: &NoseHooverBath, coupling: Coupling, kinetic: f64, dt: f64) -> f64 {
        if self.0.is_empty() || coupling.freedom <= 0.0 {
            return 1.0;
        }
        let kick = |links: &mut [[f64; 2]], link: usize, kinetic: f64, kt: f64, drag: f64| {
            let excess = match link.checked_sub(1) {
                Some(below) => Self::mass(bath, coupling, below) * links[below][1].powi(2) - kt,
                None => kinetic - coupling.freedom * coupling.kt,
            };
            let damping = links.get(link + 1).map_or(1.0, |above| (-dt / 8.0 * above[1]).exp());
            links[link][1] =
                (links[link][1] * damping + dt / 4.0 * excess / Self::mass(bath, coupling, link)) * drag * damping;
        };
        let drag = bath.drag_factor(dt);
        (0..self.0.len()).rev().for_each(|link| kick(&mut self.0, link, kinetic, coupling.earlier_kt, drag));
        let factor = (-dt / 2.0 * self.0[0][1]).exp();
        self.0.iter_mut().for_each(|[position, velocity]| *position += dt / 2.0 * *velocity);
        (0..self.0.len()).for_each(|link| kick(&mut self.0, link, kinetic * factor * factor, coupling.kt, 1.0));
        factor
    }

    fn energy(&self, bath: &NoseHooverBath, coupling: Coupling) -> f64 {
        let of_link = |(link, [position, velocity]): (usize, &[f64; 2])| {
            Self::mass(bath, coupling, link)
                * (position * coupling.kt / coupling.kt_of_masses / bath.target.damping.powi(2)
                    + 0.5 * velocity * velocity)
        };
        self.0.iter().enumerate().map(of_link).sum()
    }
}

/// LAMMPS's `fix nvt`, `npt` and `nph`. The *piston* is the barostat's degree of freedom, the strain of the cell.
#[derive(Default)]
pub struct NoseHoover {
    group: Group,
    temperature: Option<NoseHooverBath>,
    pressure: Option<NoseHooverBath>,
    thermostats: Chain,
    piston_thermostats: Chain,
    /// The piston's velocity, d ln(length) / dt.
    strain_rate: f64,
    /// The volume and the atoms' kT at the start of the fix's first run, or 0 before that.
    first_volume: f64,
    first_kt: f64,
    /// As in LAMMPS, the masses of the barostat are chosen for the target kT at the start of each run.
    piston_kt: f64,
    /// The target kT at the end of the latest step, which the piston's chain keeps for the first half of the next.
    latest_kt: f64,
    /// Twice the kinetic energy at the end of the latest step, had the thermostat scaled all the atoms that it watches.
    /// As in LAMMPS, a barostat on a group starts the next step from this.
    latest_kinetic: f64,
    energy: f64,
    /// The factors for the next half step: those of the thermostat and the barostat on velocities, and that on lengths.
    thermostat_scale: f64,
    barostat_scale: f64,
    dilation: f64,
}

impl NoseHoover {
    pub fn new(group: Group, temperature: Option<NoseHooverBath>, pressure: Option<NoseHooverBath>) -> Self {
        let [thermostats, piston_thermostats] =
            [temperature, pressure].map(|bath| Chain(vec![[0.0; 2]; bath.map_or(0, |bath| bath.length)]));
        let unscaled = Self { thermostat_scale: 1.0, barostat_scale: 1.0, dilation: 1.0, ..Self::default() };
        Self { group, temperature, pressure, thermostats, piston_thermostats, ..unscaled }
    }

    fn coupling(&self, now: &FixStep, sums: &GroupSums) -> Coupling {
        let kt = self.temperature.map_or(self.first_kt, |bath| now.units.boltzmann * bath.target.at(now));
        Coupling { freedom: (3.0 * sums.members - 3.0).max(0.0), kt, kt_of_masses: kt, earlier_kt: kt }
    }

    fn is_partial_barostat(&self) -> bool {
        self.moves_cell() && self.group != Group::ALL
    }

    fn piston_coupling(&self) -> Coupling {
        Coupling { freedom: 1.0, kt: self.latest_kt, kt_of_masses: self.piston_kt, earlier_kt: self.latest_kt }
    }

    /// The piston's mass for all three axes together: W = 3 (N + 1) kT tau^2.
    fn piston_mass(&self, bath: &NoseHooverBath, sums: &GroupSums) -> f64 {
        3.0 * (sums.members + 1.0) * self.piston_kt * bath.target.damping.powi(2)
    }

    fn thermostat_atoms(&mut self, now: &FixStep, sums: &GroupSums, kinetic: f64) {
        let coupling = self.coupling(now, sums);
        self.thermostat_scale =
            self.temperature.map_or(1.0, |bath| self.thermostats.half_step(&bath, coupling, kinetic, now.dt));
    }

    fn thermostat_piston(&mut self, now: &FixStep, sums: &GroupSums, coupling: Coupling) {
        let Some(bath) = self.pressure else { return };
        let kinetic = self.piston_mass(&bath, sums) * self.strain_rate.powi(2);
        self.strain_rate *= self.piston_thermostats.half_step(&bath, coupling, kinetic, now.dt);
    }

    /// Advances the piston's velocity by half a step. `kinetic` is twice the kinetic energy that the thermostat sees,
    /// and that in the pressure is larger by `excess`.
    fn kick_piston(&mut self, now: &FixStep, sums: &GroupSums, kinetic: f64, excess: f64) {
        let Some(bath) = self.pressure else { return };
        let outside = 3.0 * bath.target.at(now) * sums.volume / now.units.pressure;
        let force = kinetic * (1.0 + 1.0 / sums.members) + excess + sums.virial - outside;
        self.strain_rate += now.dt / 2.0 * force / self.piston_mass(&bath, sums);
        self.strain_rate *= bath.drag_factor(now.dt);
    }

    fn update_energy(&mut self, now: &FixStep, sums: &GroupSums) {
        let coupling = self.coupling(now, sums);
        let of_piston = |bath: NoseHooverBath| {
            0.5 * self.piston_mass(&bath, sums) * self.strain_rate.powi(2)
                + bath.target.at(now) * (sums.volume - self.first_volume) / now.units.pressure
                + self.piston_thermostats.energy(&bath, self.piston_coupling())
        };
        self.energy = self.temperature.map_or(0.0, |bath| self.thermostats.energy(&bath, coupling))
            + self.pressure.map_or(0.0, of_piston);
    }

    /// Scales the atom's position with the cell for half a step.
    fn dilate(&self, atom: &mut TracedAtom) {
        let [.., dilation, _] = atom.parameters();
        for point in [&mut atom.position, &mut atom.position_at_build].into_iter().filter(|_| self.pressure.is_some()) {
            *point = atom.pivot.plus(*point - atom.pivot, dilation);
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

    fn prepare(&mut self, now: &FixStep, sums: &GroupSums, is_resumed: bool) {
        if self.first_volume == 0.0 {
            // Atoms at rest have no temperature to choose masses for, so 1 serves in reduced units and 300 K in others.
            let fallback = now.units.boltzmann * if now.units.boltzmann == 1.0 { 1.0 } else { 300.0 };
            let kt = sums.kinetic / self.coupling(now, sums).freedom;
            self.first_kt = if kt > 1e-6 * fallback && kt.is_finite() { kt } else { fallback };
            self.first_volume = sums.volume;
        }
        self.latest_kt = self.coupling(now, sums).kt;
        if !is_resumed || self.piston_kt == 0.0 {
            self.piston_kt = self.latest_kt;
        }
        if !is_resumed || self.latest_kinetic == 0.0 {
            self.latest_kinetic = sums.kinetic;
        }
        self.update_energy(now, sums);
    }

    fn before_step(&mut self, now: &FixStep, sums: &GroupSums, cell: &mut Cell) {
        let kinetic = if self.is_partial_barostat() { self.latest_kinetic } else { sums.kinetic };
        self.thermostat_piston(now, sums, self.piston_coupling());
        self.thermostat_atoms(now, sums, kinetic);
        if self.moves_cell() {
            let cooled = kinetic * self.thermostat_scale.powi(2);
            let present =
                sums.kinetic + sums.earlier_change + sums.kinetic_of_moved * (self.thermostat_scale.powi(2) - 1.0);
            self.kick_piston(now, sums, cooled, if self.is_partial_barostat() { present - cooled } else { 0.0 });
            self.barostat_scale = (-now.dt / 2.0 * self.strain_rate * (1.0 + 1.0 / sums.members)).exp();
            self.dilation = (now.dt / 2.0 * self.strain_rate).exp();
            cell.dilate(self.dilation.powi(2));
        }
    }

    fn after_step(&mut self, now: &FixStep, sums: &GroupSums) {
        let earlier_kt = self.latest_kt;
        self.latest_kt = self.coupling(now, sums).kt;
        let kinetic = sums.kinetic + if self.is_partial_barostat() { sums.earlier_change } else { 0.0 };
        self.kick_piston(now, sums, kinetic, 0.0);
        self.thermostat_atoms(now, sums, kinetic);
        self.thermostat_piston(now, sums, Coupling { earlier_kt, ..self.piston_coupling() });
        self.latest_kinetic = kinetic * self.thermostat_scale.powi(2);
        self.update_energy(now, sums);
    }

    fn velocity_scale(&self) -> f64 {
        self.thermostat_scale
    }
}

impl Fix for NoseHoover {
    fn integrates(&self) -> Option<Group> {
        Some(self.group)
    }

    /// The order is that of stored checkpoints.
    fn state(&self) -> Vec<f64> {
        let chains = self.thermostats.0.iter().chain(&self.piston_thermostats.0).flatten().copied();
        let last = [self.piston_kt].into_iter().chain(self.is_partial_barostat().then_some(self.latest_kinetic));
        [self.strain_rate, self.first_volume, self.first_kt].into_iter().chain(chains).chain(last).collect()
    }

    fn restore(&mut self, state: &[f64]) {
        let first = [&mut self.strain_rate, &mut self.first_volume, &mut self.first_kt];
        let chains = self.thermostats.0.iter_mut().chain(&mut self.piston_thermostats.0).flatten();
        let last = [&mut self.piston_kt, &mut self.latest_kinetic];
        first.into_iter().chain(chains).chain(last).zip(state).for_each(|(part, &value)| *part = value);
    }

    fn energy(&self) -> f64 {
        self.energy
    }

    fn parameters(&self, _: &FixStep) -> [f64; PARAMETERS] {
        [self.thermostat_scale, self.barostat_scale, self.dilation, 0.0]
    }

    fn before_forces(&self, atom: &mut TracedAtom) {
        let [thermostat_scale, barostat_scale, ..] = atom.parameters();
        atom.within(self.group, |atom| {
            atom.velocity = atom.velocity * (thermostat_scale * barostat_scale);
            atom.kick();
        });
        self.dilate(atom);
        atom.within(self.group, TracedAtom::drift);
        self.dilate(atom);
    }

    fn after_forces(&self, atom: &mut TracedAtom) {
        let [_, barostat_scale, ..] = atom.parameters();
        atom.within(self.group, |atom| {
            atom.kick();
            atom.velocity = atom.velocity * barostat_scale;
        });
    }

    fn after_feedback(&self, atom: &mut TracedAtom) {
        let [thermostat_scale, ..] = atom.parameters();
        atom.within(self.group, |atom| atom.velocity = atom.velocity * thermostat_scale);
    }

    fn feedback(&mut self) -> Option<&mut dyn Feedback> {
        Some(self)
    }
}
