//! A system during a run, and what can be measured of it then and afterwards.

use super::computes::Values;
use super::system::{Mode, Run, System};
use crate::domain::{Cell, Machine};
use crate::error::{Error, Result};
use crate::particles::{
    Arithmetic, Category, Dynamics, EnergyVirial, Group, Lists, PerAtomEnergyVirial, Roll, Settings,
};
use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

#[derive(Clone, Copy)]
pub struct Census {
    pub atoms: f64,
    pub mass: f64,
}

#[derive(Default)]
pub struct Engine {
    /// It outlasts its run until atoms are moved, for what a script then asks of their energies.
    dynamics: Option<Dynamics>,
    /// Whether a live system would have `dynamics`.
    is_valid: bool,
    pub is_running: bool,
    /// Whether the roll is behind the devices.
    is_ahead: bool,
    /// That of the end of the latest run.
    tally: Option<EnergyVirial>,
    /// Whether a rehearsal has skipped a barostat's steps.
    pub cell_is_unknown: bool,
    /// That with which a resumed run began.
    pub first_cell: Option<Cell>,
    /// What computes have given at this step.
    pub values: HashMap<String, Rc<Values>>,
    pub columns: HashMap<String, Rc<Vec<Vec<f64>>>>,
    censuses: HashMap<Group, Census>,
}

/// A copy has nothing on the devices.
impl Clone for Engine {
    fn clone(&self) -> Self {
        Self {
            is_valid: self.is_valid,
            tally: self.tally.clone(),
            cell_is_unknown: self.cell_is_unknown,
            ..Self::default()
        }
    }
}

impl Engine {
    /// For a command that moves, adds or removes atoms.
    pub fn discard(&mut self) {
        (self.dynamics, self.is_valid) = (None, false);
    }

    /// Before each command.
    pub fn forget(&mut self) {
        self.values.clear();
        self.columns.clear();
        self.censuses.clear();
    }

    /// In a rehearsal, as if a run were under way.
    pub fn pretend(&mut self) {
        (self.is_valid, self.tally) = (true, Some(EnergyVirial::default()));
    }

    fn running(&mut self) -> Option<&mut Dynamics> {
        self.dynamics.as_mut().filter(|_| self.is_running)
    }

    fn valid(&mut self) -> Result<Option<&mut Dynamics>> {
        if self.is_valid { Ok(self.dynamics.as_mut()) } else { Err(not_computed()) }
    }
}

fn not_computed() -> Error {
    Error::input("the forces of these atoms have not been computed; put `run 0` before this")
}

/// Every rank calls these.
impl System {
    /// Puts the atoms on the devices. A run that goes on from a checkpoint has lists of the age `resumed`.
    pub fn launch(
        &mut self,
        machine: &Rc<Machine>,
        arithmetic: Arithmetic,
        run: &Run,
        resumed: Option<u64>,
    ) -> Result<()> {
        let before = self.engine.dynamics.take().filter(|_| run.continues).map(|own| own.age_of_lists());
        let reach = self.computes.values().map(|compute| compute.reach()).fold(0.0, f64::max);
        let settings = Settings {
            units: self.units,
            arithmetic,
            dt: self.clock.dt,
            lists: Lists { least_cutoff: reach, ..self.lists },
            step: self.clock.step,
            ramp: self.clock.ramp,
            resumed: resumed.or(before),
            first_cell: self.engine.first_cell.take(),
            minimizing: run.goal.is_some(),
            inner_steps: 1,
            monte_carlo: None,
        };
        let movers = self.fixes.iter().filter(|_| run.goal.is_none()).filter_map(|fix| fix.mover()).collect();
        let field = self.forces.force_field(&self.comm, self.roll()?, &settings)?;
        self.engine.dynamics = Some(Dynamics::new(machine, &field, &settings, self.roll()?, movers)?);
        drop(field);
        (self.engine.is_valid, self.engine.is_running) = (true, true);
        self.clock.started = (std::time::Instant::now(), self.clock.step);
        self.drive(|_| Ok(()))
    }

    /// Of the latest run.
    pub fn dynamics(&mut self) -> &mut Dynamics {
        self.engine.dynamics.as_mut().expect("a run has been launched")
    }

    /// Lets `work` take steps.
    pub fn drive<T>(&mut self, work: impl FnOnce(&mut Dynamics) -> Result<T>) -> Result<T> {
        let result = work(self.dynamics());
        self.engine.is_ahead = true;
        self.engine.values.clear();
        self.engine.columns.clear();
        let dynamics = self.engine.dynamics.as_ref().expect("it has just been used");
        self.clock.move_to(dynamics.step());
        self.fixes.iter_mut().filter(|fix| fix.moves()).zip(dynamics.fixes()).for_each(|(fix, own)| fix.follow(&**own));
        result
    }

    /// Ends a run, or skips it if the system is not live.
    pub fn land(&mut self) -> Result<()> {
        let has_barostat = self.has_barostat();
        if self.is_live() {
            self.present()?;
            self.engine.tally = Some(self.tally()?);
            self.engine.is_running = false;
        } else {
            self.engine.pretend();
            self.engine.cell_is_unknown |= has_barostat && self.mode == Mode::Rehearsal;
            self.clock.move_to(self.clock.span[1]);
        }
        let [steps, step] = [self.clock.career.steps, self.clock.step].map(|count| count as f64);
        self.clock.career.steps = self.recorded("the end of a run", steps)? as u64;
        self.clock.step = self.recorded("its last step", step)? as u64;
        self.clock.end_run();
        if has_barostat {
            let mut cell = self.cell()?;
            for value in cell.low.iter_mut().chain(&mut cell.high).chain(cell.tilt.iter_mut().flatten()) {
                *value = self.recorded("a barostat's box", *value)?;
            }
            self.roll_mut()?.cell = cell;
        }
        Ok(())
    }

    /// The roll, with the atoms as they are now.
    pub fn present(&mut self) -> Result<&Roll> {
        if let (true, Some(dynamics), Some(roll)) = (self.engine.is_ahead, &mut self.engine.dynamics, &mut self.roll) {
            dynamics.collect(roll)?;
            dynamics.collect_columns(roll)?;
            self.engine.is_ahead = false;
        }
        self.roll()
    }

    pub fn cell(&self) -> Result<Cell> {
        match self.engine.dynamics.as_ref().filter(|_| self.engine.is_running) {
            Some(dynamics) => Ok(*dynamics.cell()),
            None => Ok(self.roll()?.cell),
        }
    }

    pub fn atoms(&mut self) -> Result<u64> {
        Ok(self.census(Group::ALL)?.atoms as u64)
    }

    pub(super) fn census(&mut self, group: Group) -> Result<Census> {
        if let Some(known) = self.engine.censuses.get(&group) {
            return Ok(*known);
        }
        let roll = self.roll()?;
        let [atoms, mass] = self.sum(roll.atoms.iter().filter(|own| group.has(own)).map(|own| [1.0, roll.mass(own)]));
        Ok(*self.engine.censuses.entry(group).or_insert(Census { atoms, mass }))
    }

    pub(super) fn tally(&mut self) -> Result<EnergyVirial> {
        let latest = self.engine.tally.clone();
        self.engine.running().map_or(latest.ok_or_else(not_computed), Dynamics::tally)
    }

    /// The sum of m v_a v_b in units of energy, ordered as the virial.
    pub(super) fn kinetic(&mut self, group: Group) -> Result<[f64; 6]> {
        if let Some(dynamics) = self.engine.running() {
            return dynamics.kinetic(group);
        }
        self.check_masses()?;
        let roll = self.roll()?;
        let terms = roll.atoms.iter().filter(|own| group.has(own)).map(|own| dyad(own.velocity, roll.mass(own)));
        Ok(self.sum(terms).map(|sum| sum * self.units.inertia))
    }

    pub(super) fn shares(&mut self, parts: &[Category]) -> Result<Vec<PerAtomEnergyVirial>> {
        match (self.engine.valid()?, &self.roll) {
            (Some(dynamics), Some(roll)) => dynamics.shares(roll, parts),
            _ => Ok(Vec::new()),
        }
    }

    pub(super) fn distances(
        &mut self,
        group: Group,
        types: [Range<usize>; 2],
        cutoff: f64,
        bins: usize,
    ) -> Result<Vec<u64>> {
        self.engine.valid()?.map_or(Ok(vec![0; bins]), |dynamics| dynamics.distances(group, types, cutoff, bins))
    }
}

/// `factor` v_a v_b for xx, yy, zz, xy, xz and yz.
pub fn dyad([x, y, z]: [f64; 3], factor: f64) -> [f64; 6] {
    [x * x, y * y, z * z, x * y, x * z, y * z].map(|product| factor * product)
}
