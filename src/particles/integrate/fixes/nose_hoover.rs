//! Velocity Verlet with a chain of Nose-Hoover thermostats, an isotropic barostat, or both.
//!
//! The equations are those of Martyna, Tobias and Klein (J. Chem. Phys. 101, 4177, 1994), split as by Tuckerman and
//! others (J. Phys. A 39, 5629, 2006), with the masses that LAMMPS gives the damping times.

use super::chain::{Coupling, Link};
use super::{Feedback, Fix, FixStep, GroupSums, NoseHooverBath, TracedAtom, TracedFeedback};
use crate::math::Real;
use crate::math::elementary::exp;
use crate::particles::{Group, Value};

/// The first variables are factors: the thermostat's on velocities in the first and in the second half of a step, the
/// barostat's on velocities in each half, and the barostat's on lengths in each half.
const THERMOSTAT_SCALES: [usize; 2] = [0, 1];
const BAROSTAT_SCALE: usize = 2;
const DILATION: usize = 3;
/// The piston's velocity, d ln(length) / dt.
const STRAIN_RATE: usize = 4;
/// The target kT at the end of the latest step, which the piston's chain keeps for the first half of the next.
const LATEST_KT: usize = 5;
/// Twice the kinetic energy at the end of the latest step, had the thermostat scaled all the atoms that it watches.
/// As in LAMMPS, the next step starts from this.
const LATEST_KINETIC: usize = 6;
/// The links of the atoms' chain start here, and those of the piston's chain follow them.
const LINKS: usize = 7;

/// LAMMPS's `fix nvt`, `npt` and `nph`. The *piston* is the barostat's degree of freedom, the strain of the cell.
#[derive(Default)]
pub struct NoseHoover {
    group: Group,
    temperature: Option<NoseHooverBath>,
    pressure: Option<NoseHooverBath>,
    variables: Vec<f64>,
    /// The number of watched atoms.
    members: f64,
    /// The volume and the atoms' kT at the start of the fix's first run, or 0 before that.
    first_volume: f64,
    first_kt: f64,
    /// As in LAMMPS, the masses of the barostat are chosen for the target kT at the start of each run.
    piston_kt: f64,
    energy: f64,
}

impl NoseHoover {
    pub fn new(group: Group, temperature: Option<NoseHooverBath>, pressure: Option<NoseHooverBath>) -> Self {
        let links: usize = [temperature, pressure].iter().flatten().map(|bath| bath.length).sum();
        let mut variables = vec![0.0; LINKS + 2 * links];
        variables[..STRAIN_RATE].fill(1.0);
        Self { group, temperature, pressure, variables, ..Self::default() }
    }

    /// The links of the atoms' chain, and those of the piston's.
    fn chains<'a, R>(&self, variables: &'a mut [R]) -> (&'a mut [Link<R>], &'a mut [Link<R>]) {
        variables[LINKS..].as_chunks_mut().0.split_at_mut(self.temperature.map_or(0, |bath| bath.length))
    }

    fn freedom(&self) -> f64 {
        (3.0 * self.members - 3.0).max(0.0)
    }

    fn is_partial_barostat(&self) -> bool {
        self.moves_cell() && self.group != Group::ALL
    }

    /// The piston's mass for all three axes together: W = 3 (N + 1) kT tau^2.
    fn piston_mass(&self, bath: &NoseHooverBath) -> f64 {
        3.0 * (self.members + 1.0) * self.piston_kt * bath.target.damping.powi(2)
    }

    fn target_kt(&self, fix: &TracedFeedback) -> Value {
        let of_bath = |bath: NoseHooverBath| fix.constant(fix.run.units.boltzmann) * fix.target(bath.target);
        self.temperature.map_or_else(|| fix.constant(self.first_kt), of_bath)
    }

    /// Advances the atoms' chain by one `half` of a step, and returns its factor on their velocities.
    fn thermostat_atoms(&self, fix: &mut TracedFeedback, half: usize, kinetic: Value) -> Value {
        let Some(bath) = self.temperature.filter(|_| self.freedom() > 0.0) else { return Value::of(1.0) };
        let (kt, mut variables) = (self.target_kt(fix), fix.variables.clone());
        let coupling = Coupling { freedom: fix.constant(self.freedom()), kt, kt_of_masses: kt };
        let scale = bath.half_step(fix, self.chains(&mut variables).0, coupling, kt, kinetic);
        variables[THERMOSTAT_SCALES[half]] = scale;
        fix.variables = variables;
        scale
    }

    fn thermostat_piston(&self, fix: &mut TracedFeedback, earlier_kt: Value) {
        let Some(bath) = self.pressure else { return };
        let (rate, mut variables) = (fix.variables[STRAIN_RATE], fix.variables.clone());
        let kinetic = fix.constant(self.piston_mass(&bath)) * rate * rate;
        let coupling =
            Coupling { freedom: Value::of(1.0), kt: variables[LATEST_KT], kt_of_masses: fix.constant(self.piston_kt) };
        variables[STRAIN_RATE] =
            rate * bath.half_step(fix, self.chains(&mut variables).1, coupling, earlier_kt, kinetic);
        fix.variables = variables;
    }

    /// Advances the piston's velocity by half a step. `kinetic` is twice the kinetic energy that the thermostat sees,
    /// and that in the pressure is larger by `excess`.
    fn kick_piston(&self, fix: &mut TracedFeedback, sums: &GroupSums, kinetic: Value, excess: Value) {
        let (Some(bath), FixStep { dt, units, .. }) = (self.pressure, fix.run) else { return };
        let outside = fix.constant(3.0 / units.pressure) * fix.target(bath.target) * sums.volume;
        let force = kinetic * fix.constant(1.0 + 1.0 / self.members.max(1.0)) + excess + sums.virial - outside;
        let rate = fix.variables[STRAIN_RATE] + fix.constant(dt / 2.0 / self.piston_mass(&bath)) * force;
        fix.variables[STRAIN_RATE] = rate * fix.constant(bath.drag_factor(dt));
    }

    fn kt_at(&self, now: &FixStep) -> f64 {
        self.temperature.map_or(self.first_kt, |bath| now.units.boltzmann * bath.target.at(now))
    }

    /// Scales the atom's position with the cell for half a step.
    fn dilate(&self, atom: &mut TracedAtom) {
        let dilation = atom.variable(DILATION);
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

    fn prepare(&mut self, now: &FixStep, members: f64, kinetic: f64, volume: f64, is_resumed: bool) {
        self.members = members;
        if self.first_volume == 0.0 {
            // Atoms at rest have no temperature to choose masses for, so 1 serves in reduced units and 300 K in others.
            let fallback = now.units.boltzmann * if now.units.boltzmann == 1.0 { 1.0 } else { 300.0 };
            let kt = kinetic / self.freedom();
            self.first_kt = if kt > 1e-6 * fallback && kt.is_finite() { kt } else { fallback };
            self.first_volume = volume;
        }
        self.variables[LATEST_KT] = self.kt_at(now);
        if !is_resumed || self.piston_kt == 0.0 {
            self.piston_kt = self.variables[LATEST_KT];
        }
        if !is_resumed || self.variables[LATEST_KINETIC] == 0.0 {
            self.variables[LATEST_KINETIC] = kinetic;
        }
    }

    fn variables(&self) -> Vec<f64> {
        self.variables.clone()
    }

    fn update(&mut self, variables: &[f64], now: &FixStep, volume: f64) {
        let (mut variables, kt) = (variables.to_vec(), self.kt_at(now));
        let (rate, (of_atoms, of_piston)) = (variables[STRAIN_RATE], self.chains(&mut variables));
        let of_thermostat =
            |bath: NoseHooverBath| bath.energy(of_atoms, Coupling { freedom: self.freedom(), kt, kt_of_masses: kt });
        let of_barostat = |bath: NoseHooverBath| {
            0.5 * self.piston_mass(&bath) * rate * rate
                + bath.target.at(now) * (volume - self.first_volume) / now.units.pressure
                + bath.energy(of_piston, Coupling { freedom: 1.0, kt, kt_of_masses: self.piston_kt })
        };
        self.energy = self.temperature.map_or(0.0, of_thermostat) + self.pressure.map_or(0.0, of_barostat);
        self.variables = variables;
    }

    fn before_step(&self, fix: &mut TracedFeedback, sums: &GroupSums) -> Value {
        let kinetic = fix.variables[LATEST_KINETIC];
        self.thermostat_piston(fix, fix.variables[LATEST_KT]);
        let scale = self.thermostat_atoms(fix, 0, kinetic);
        if self.moves_cell() {
            let cooled = kinetic * scale * scale;
            let present = sums.kinetic + sums.earlier_change + sums.kinetic_of_moved * (scale * scale - Value::of(1.0));
            self.kick_piston(
                fix,
                sums,
                cooled,
                if self.is_partial_barostat() { present - cooled } else { Value::of(0.0) },
            );
            let strain = fix.constant(fix.run.dt / 2.0) * fix.variables[STRAIN_RATE];
            fix.variables[BAROSTAT_SCALE] = exp(-strain * fix.constant(1.0 + 1.0 / self.members.max(1.0)));
            fix.variables[DILATION] = exp(strain);
            fix.dilation = Some(exp(strain) * exp(strain));
        }
        scale
    }

    fn after_step(&self, fix: &mut TracedFeedback, sums: &GroupSums) -> Value {
        let (earlier_kt, kt) = (fix.variables[LATEST_KT], self.target_kt(fix));
        fix.variables[LATEST_KT] = kt;
        let kinetic = if self.is_partial_barostat() { sums.kinetic + sums.earlier_change } else { sums.kinetic };
        self.kick_piston(fix, sums, kinetic, Value::of(0.0));
        let scale = self.thermostat_atoms(fix, 1, kinetic);
        self.thermostat_piston(fix, earlier_kt);
        fix.variables[LATEST_KINETIC] = kinetic * scale * scale;
        scale
    }

    fn between_steps(&self, fix: &mut TracedFeedback, sums: &GroupSums) {
        if !self.is_partial_barostat() {
            fix.variables[LATEST_KINETIC] = sums.kinetic;
        }
    }
}

impl Fix for NoseHoover {
    fn integrates(&self) -> Option<Group> {
        Some(self.group)
    }

    /// The order is that of stored checkpoints, of which some lack the last number.
    fn state(&self) -> Vec<f64> {
        let Self { variables, first_volume, first_kt, piston_kt, .. } = self;
        [
            &[variables[STRAIN_RATE], *first_volume, *first_kt],
            &variables[LINKS..],
            &[*piston_kt, variables[LATEST_KINETIC]],
        ]
        .concat()
    }

    fn restore(&mut self, state: &[f64]) {
        let ([.., rate, _, kinetic], links) = self.variables.split_first_chunk_mut::<LINKS>().expect("they come first");
        let (first, last) = ([rate, &mut self.first_volume, &mut self.first_kt], [&mut self.piston_kt, kinetic]);
        first.into_iter().chain(links).chain(last).zip(state).for_each(|(part, &value)| *part = value);
    }

    fn energy(&self) -> f64 {
        self.energy
    }

    fn before_forces(&self, atom: &mut TracedAtom) {
        let scale = atom.variable(THERMOSTAT_SCALES[0]) * atom.variable(BAROSTAT_SCALE);
        atom.within(self.group, |atom| {
            atom.velocity = atom.velocity * scale;
            atom.kick();
        });
        self.dilate(atom);
        atom.within(self.group, TracedAtom::drift);
        self.dilate(atom);
    }

    fn after_forces(&self, atom: &mut TracedAtom) {
        atom.within(self.group, |atom| {
            atom.kick();
            atom.velocity = atom.velocity * atom.variable(BAROSTAT_SCALE);
        });
    }

    fn after_feedback(&self, atom: &mut TracedAtom) {
        atom.within(self.group, |atom| atom.velocity = atom.velocity * atom.variable(THERMOSTAT_SCALES[1]));
    }

    fn feedback(&mut self) -> Option<&mut dyn Feedback> {
        Some(self)
    }
}
