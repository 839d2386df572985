//! The simulation of a case on a grid: its fields on the devices, and its steps.

use super::drift::Baselines;
use super::health::Health;
use crate::case::GridCase;
use crate::comm::Communicator;
use crate::domain::{Machine, Placement};
use crate::error::Result;
use crate::grid::{FieldTerm, Fields, Reducer, Stepper};
use crate::output::checkpoint::{Change, Checkpoint};
use crate::physics::{Diagnostics, Equations};
use std::collections::HashMap;

/// The state of a case, spread over the ranks and their devices. Every rank calls the methods.
pub struct GridSimulation {
    pub case: GridCase,
    pub equations: Box<dyn Equations>,
    /// The compiled reduction of the series, and its columns.
    pub(super) series: Option<(Reducer, Diagnostics)>,
    pub health: Health,
    pub stepper: Stepper,
}

impl GridSimulation {
    /// Allocates and initialises the fields, for benchmarks and self-checks. Their grids and fields may be stand-ins,
    /// so the initial values are not checked against the walls.
    pub fn placed(case: &GridCase, comm: &Communicator, placement: &Placement) -> Result<Self> {
        let mut simulation = Self::allocated(case, comm, placement)?;
        case.initialize(&mut simulation.stepper)?;
        simulation.prepare().map(|()| simulation)
    }

    /// Allocates the fields, but does not initialise them.
    pub fn allocated(case: &GridCase, comm: &Communicator, placement: &Placement) -> Result<Self> {
        let equations = case.physics.equations(&case.geometry)?;
        let schedule = equations.schedule(case.precision, case.time.step_control.is_courant());
        let fields = Fields::new(Machine::new(comm, placement)?, case.geometry, schedule.shape, case.ranks)?;
        let mut stepper = Stepper::new(fields, &*equations, schedule, case.time.step_control);
        (stepper.min_dt, stepper.leapfrog.end) = (case.time.min_dt, case.time.end);
        stepper.locator = case.locator();
        let health = Health::new(case, Baselines::new());
        Ok(Self { case: case.clone(), equations, series: None, health, stepper })
    }

    /// Loads a `checkpoint`, since which the case has had these `changes`.
    pub fn resume(&mut self, checkpoint: &Checkpoint, changes: &[Change]) -> Result<()> {
        self.case.recall_initial_from(&checkpoint.header.case);
        self.stepper.fields.clear()?;
        checkpoint.load(&mut self.stepper.fields, self.case.fields_to_resume(&checkpoint.header, changes))?;
        let has_changed = |key: &str| {
            changes.iter().any(|change| matches!(change.key.strip_prefix(key), Some(".file" | ".checksum")))
        };
        self.case.fill_coefficients(&mut self.stepper.fields, has_changed)?;
        let is_same_model = !changes.iter().any(|change| self.case.physics.depends_on(&change.key));
        self.stepper.restore(checkpoint.header.position, is_same_model);
        self.health = Health::new(&self.case, checkpoint.header.invariants.clone());
        Ok(())
    }

    /// The stored or derived fields with these `names`, which the case has checked.
    pub fn terms(&self, names: &[String]) -> Vec<FieldTerm> {
        let known: HashMap<_, _> = self.equations.terms(self.case.precision).into_iter().collect();
        names.iter().map(|name| known[name].clone()).collect()
    }

    pub fn steps(&self) -> u64 {
        self.stepper.clock.step
    }

    /// Continues with the parameters of a `case` that differs from the current one in `key`.
    pub fn adopt(&mut self, case: GridCase, key: &str) -> Result<()> {
        let has_changed = |field: &str| key.to_lowercase().starts_with(&field.to_lowercase());
        case.fill_coefficients(&mut self.stepper.fields, has_changed)?;
        self.equations = case.physics.equations(&case.geometry)?;
        self.stepper.update(&*self.equations, case.time.step_control)?;
        (self.stepper.min_dt, self.stepper.leapfrog.end) = (case.time.min_dt, case.time.end);
        (self.series, self.health) = (None, Health::new(&case, Baselines::new()));
        self.case = case;
        Ok(())
    }

    /// Makes the monitors start again, after the fields have been set from outside.
    pub fn reset_monitors(&mut self) {
        self.health = Health::new(&self.case, Baselines::new());
    }

    /// Takes `count` steps without checking the conserved totals.
    pub fn step(&mut self, count: u64) -> Result<()> {
        self.discard_samples();
        self.advance(count, f64::INFINITY, f64::INFINITY)
    }

    /// Drops what the receivers have recorded in earlier steps, which would otherwise pile up.
    pub fn discard_samples(&mut self) {
        if self.steps() > 0 {
            self.stepper.take_samples();
        }
    }

    /// Compiles and tunes, and brings walls, auxiliary fields and old time levels up to date with what was set.
    pub fn prepare(&mut self) -> Result<()> {
        self.stepper.prepare(&*self.equations)
    }

    /// See [`Stepper::advance`].
    pub fn advance(&mut self, steps: u64, until: f64, end_time: f64) -> Result<()> {
        self.stepper.advance(&*self.equations, steps, until, end_time)
    }
}
