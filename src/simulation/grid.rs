//! A case brought to life: its fields on the devices, and the means to step and inspect them.

use super::Options;
use super::drift::Baselines;
use super::health::{Health, SeriesMeter};
use crate::case::Case;
use crate::comm::Communicator;
use crate::domain::{Global, Machine, Placement, Region};
use crate::error::{Error, Result, suggestion};
use crate::grid::{Fields, Reducer, Stepper, Term};
use crate::job::grid::resume::Resumption;
use crate::math::formula::AXES;
use crate::physics::{Diagnostics, Equations, Settings};
use ndarray::{Array2, Array3, ArrayView3};
use std::collections::hash_map::{Entry, HashMap};
use std::fmt;
use std::mem::discriminant;
use std::ops::{Bound, RangeBounds};

/// The state of a [`Case`], spread over the ranks and their devices. It writes no files.
///
/// Every rank makes the same calls, in the same order and with the same arguments, and gets the
/// same results and errors. The [crate's documentation](crate) has an example.
pub struct Simulation {
    pub(crate) case: Case,
    pub(crate) equations: Box<dyn Equations>,
    reducers: HashMap<String, (Diagnostics, Reducer)>,
    pub(crate) series: Option<SeriesMeter>,
    pub(crate) health: Health,
    /// Whether [`Self::step`] watches the invariants.
    checks_drift: bool,
    pub(crate) stepper: Stepper,
}

/// A field, or the length of a vector, over all points. The bits do not depend on the layout.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Reductions {
    /// The least value.
    pub min: f64,
    /// The greatest value.
    pub max: f64,
    /// `Σ f`, without a volume factor.
    pub sum: f64,
    /// `√mean(f²)`
    pub rms: f64,
    /// `√mean(exp(2 f))`. For a vector, the three components' exponentials are added.
    pub rms_exp: f64,
}

impl fmt::Debug for Simulation {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut shown = out.debug_struct("Simulation");
        shown.field("case", &self.case.name).field("steps", &self.steps()).field("time", &self.time());
        shown.finish_non_exhaustive()
    }
}

impl Simulation {
    /// Allocates the fields and gives them their initial values.
    ///
    /// # Errors
    /// If the devices are missing or too small, the grid is too thin for them, or an initial value
    /// cannot be read, is not finite, or contradicts the walls or the periods.
    pub fn new(case: &Case, communicator: &Communicator, options: &Options) -> Result<Self> {
        let mut simulation = Self::allocated(case, communicator, &communicator.agree(options.placement())?)?;
        case.initialize(&mut simulation.stepper)?;
        case.check_start(&mut simulation.stepper)?;
        simulation.checks_drift = true;
        simulation.settle().map(|()| simulation)
    }

    /// For benchmarks and self-checks, whose grids and fields may be stand-ins: neither start nor drift is checked.
    pub(crate) fn placed(case: &Case, comm: &Communicator, placement: &Placement) -> Result<Self> {
        let mut simulation = Self::allocated(case, comm, placement)?;
        case.initialize(&mut simulation.stepper)?;
        simulation.settle().map(|()| simulation)
    }

    /// Brings walls, auxiliary fields and old time levels up to date with what was set from outside.
    fn settle(&mut self) -> Result<()> {
        if matches!(&self.case.physics, Settings::Mhd(own) if own.is_plain_box()) { Ok(()) } else { self.prepare() }
    }

    /// With fields that have no values yet.
    pub(crate) fn allocated(case: &Case, comm: &Communicator, placement: &Placement) -> Result<Self> {
        let equations = case.physics.equations(&case.geometry)?;
        let fields =
            Fields::new(Machine::new(comm, placement)?, case.geometry, case.physics.shape(case.precision), case.ranks)?;
        let mut stepper = Stepper::new(fields, &*equations, case.time.pace);
        (stepper.min_dt, stepper.leaps.end) = (case.time.min_dt, case.time.end);
        stepper.locator = case.locator();
        let (health, reducers) = (Health::new(case, Baselines::new()), HashMap::new());
        Ok(Self { case: case.clone(), equations, reducers, series: None, health, checks_drift: false, stepper })
    }

    pub(crate) fn resume(&mut self, resumption: &Resumption) -> Result<()> {
        resumption.log();
        self.case.recall_ancestor(&resumption.checkpoint.header.case);
        self.stepper.fields.clear()?;
        let (checkpoint, changes) = (&resumption.checkpoint, resumption.new_changes());
        checkpoint.load(&mut self.stepper.fields, self.case.fields_to_resume(&checkpoint.header, changes))?;
        let has_changed = |key: &str| {
            changes.iter().any(|change| matches!(change.key.strip_prefix(key), Some(".file" | ".checksum")))
        };
        self.case.fill_coefficients(&mut self.stepper.fields, has_changed)?;
        let is_same_model = !changes.iter().any(|change| self.case.physics.depends_on(&change.key));
        self.stepper.restore(resumption.checkpoint.header.position, is_same_model);
        self.health = Health::new(&self.case, resumption.checkpoint.header.invariants.clone());
        Ok(())
    }

    /// The stored or derived fields with these `names`, which the case has checked.
    pub(crate) fn terms(&self, names: &[String]) -> Vec<Term> {
        let known: HashMap<_, _> = self.equations.terms(self.case.precision).into_iter().collect();
        names.iter().map(|name| known[name].clone()).collect()
    }

    /// Takes `count` steps. The case's `time.steps` and `time.end` do not limit them.
    ///
    /// # Errors
    /// Of kind [`Solution`](crate::ErrorKind::Solution) if a field ceases to be finite, the step falls below
    /// `time.min_dt`, or a conserved total drifts by more than `time.max_drift`. The totals are measured every 500
    /// steps (20,000 for waves), and compared with the first such measurement since a field or a parameter was set.
    pub fn step(&mut self, count: u64) -> Result<()> {
        // Nobody will ask for what receivers heard in earlier calls.
        if self.steps() > 0 {
            self.stepper.take_samples();
        }
        if !self.checks_drift {
            return self.advance(count, f64::INFINITY, f64::INFINITY);
        }
        let last = self.steps().saturating_add(count);
        loop {
            self.advance(last.min(self.next_drift_check()) - self.steps(), f64::INFINITY, f64::INFINITY)?;
            if self.steps() == self.next_drift_check() {
                self.measure()?;
                self.drift_failure()?.map_or(Ok(()), |failure| Err(failure.error))?;
            }
            if self.steps() >= last {
                return Ok(());
            }
        }
    }

    /// The simulated time.
    pub fn time(&self) -> f64 {
        self.stepper.clock.time
    }

    /// The number of steps taken.
    pub fn steps(&self) -> u64 {
        self.stepper.clock.step
    }

    /// The box of a field with the global indices `x`, `y` and `z`, as an array of shape (nz, ny, nx).
    ///
    /// # Errors
    /// If there is no such field, or the box is empty or leaves the grid.
    pub fn read_field(
        &self,
        name: &str,
        x: impl RangeBounds<usize>,
        y: impl RangeBounds<usize>,
        z: impl RangeBounds<usize>,
    ) -> Result<Array3<f64>> {
        self.stepper.complete()?;
        self.stepper.fields.load(self.field(name)?, &self.region([ends(x), ends(y), ends(z)])?)
    }

    /// Replaces the box that [`Simulation::read_field`] would give.
    ///
    /// # Errors
    /// As for reading, and if `values` has another shape than the box or is not finite. The field
    /// is then left as it was.
    pub fn write_field(
        &mut self,
        name: &str,
        x: impl RangeBounds<usize>,
        y: impl RangeBounds<usize>,
        z: impl RangeBounds<usize>,
        values: ArrayView3<f64>,
    ) -> Result<()> {
        let (field, region) = (self.field(name)?, self.region([ends(x), ends(y), ends(z)])?);
        let (found, wanted) = (values.shape(), region.shape());
        let misfit =
            || Error::input(format!("the array has the shape {found:?}, but the box has (nz, ny, nx) = {wanted:?}"));
        let fits = self.stepper.fields.machine.comm.agree(if found == wanted { Ok(()) } else { Err(misfit()) });
        fits.and_then(|()| self.stepper.fields_mut()?.store(field, &region, values)).map_err(|error| error.at(name))?;
        self.health = Health::new(&self.case, Baselines::new());
        Ok(())
    }

    /// Changes a number of the case for the steps to come, with the arguments of [`Case::set`].
    /// Coefficient fields that come from formulas are computed again.
    ///
    /// # Errors
    /// If the value is not valid, or the key is one that shapes the simulation: a switch, the grid,
    /// the precision, the initial state, the number of receivers, or the choice between `time.dt` and `time.cfl`.
    /// The simulation then keeps its old value.
    pub fn set_parameter(&mut self, key: &str, value: &str) -> Result<()> {
        let mut case = self.case.clone();
        case.set(key, value)?;
        let old = &self.case;
        let changes = [
            (key.trim().to_lowercase().starts_with("initial"), "the initial state"),
            (case.precision != old.precision, "the precision"),
            ((case.grid(), case.ranks) != (old.grid(), old.ranks), "the grid"),
            (!case.physics.has_same_terms(&old.physics), "which terms the equations have"),
            (case.physics.receivers().len() != old.physics.receivers().len(), "the number of receivers"),
            (discriminant(&case.time.pace) != discriminant(&old.time.pace), "the choice between time.dt and time.cfl"),
        ];
        if let Some((_, what)) = changes.iter().find(|(changed, _)| *changed) {
            return Err(Error::input(format!("{key}: {what} cannot change during a simulation")));
        }
        let (old, position) = (old.clone(), self.stepper.position());
        // Some values prove bad only once the fields have them.
        self.adopt(case, key).and_then(|()| self.settle()).or_else(|error| {
            self.adopt(old, key)?;
            if let Some(position) = position {
                self.stepper.restore(position, true);
            }
            self.settle().and(Err(error))
        })
    }

    /// Takes the numbers of a `case` that differs in this `key`.
    fn adopt(&mut self, case: Case, key: &str) -> Result<()> {
        case.fill_coefficients(&mut self.stepper.fields, |own| key.to_lowercase().starts_with(&own.to_lowercase()))?;
        self.equations = case.physics.equations(&case.geometry)?;
        self.stepper.update(&*self.equations, case.time.pace)?;
        (self.stepper.min_dt, self.stepper.leaps.end) = (case.time.min_dt, case.time.end);
        (self.series, self.health) = (None, Health::new(&case, Baselines::new()));
        self.case = case;
        Ok(())
    }

    /// Reduces a field over the whole grid, or one of MHD's vectors `u`, `a` and `b`, or any name in custom equations.
    ///
    /// # Errors
    /// If the case has no such field or vector.
    pub fn reduce(&mut self, name: &str) -> Result<Reductions> {
        self.settle()?;
        let (quantity, reducer) = match self.reducers.entry(name.to_owned()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                let quantity = self.equations.quantity(name, self.case.precision)?;
                let reducer = quantity.reducer(&self.stepper.fields)?;
                unknown.insert((quantity, reducer))
            }
        };
        let values = quantity.values(&self.stepper.reduce(reducer)?);
        let [min, max, sum, rms, rms_exp] = values.try_into().expect("a quantity has these five columns");
        Ok(Reductions { min, max, sum, rms, rms_exp })
    }

    /// What a wave's receivers have recorded in the latest [`Simulation::step`], which for the first includes step 0:
    /// the times, and the values as (samples, receivers).
    pub fn take_traces(&mut self) -> (Vec<f64>, Array2<f64>) {
        let samples = self.stepper.take_samples().into_iter().map(|sample| (sample.time, sample.values));
        let all = self.stepper.fields.machine.comm.on_root(|| Ok(samples.unzip()));
        let (times, rows): (Vec<f64>, Vec<Vec<f64>>) = all.expect("nothing here can fail");
        let shape = (times.len(), self.case.physics.receivers().len());
        (times, Array2::from_shape_vec(shape, rows.concat()).expect("each receiver has a value"))
    }

    /// Compiles and tunes, so that the first step costs what the others do.
    pub(crate) fn prepare(&mut self) -> Result<()> {
        self.stepper.prepare(&*self.equations)
    }

    /// See [`Stepper::advance`].
    pub(crate) fn advance(&mut self, steps: u64, until: f64, wall: f64) -> Result<()> {
        self.stepper.advance(&*self.equations, steps, until, wall)
    }

    fn field(&self, name: &str) -> Result<usize> {
        let fields = self.case.physics.fields();
        let number = fields.iter().position(|&known| known == name);
        number.ok_or_else(|| Error::input(format!("unknown field `{name}`{}", suggestion(name, fields))))
    }

    fn region(&self, ranges: [(usize, Option<usize>); 3]) -> Result<Region<Global>> {
        let mut size = self.case.geometry.points;
        for (axis, (start, end)) in ranges.into_iter().enumerate() {
            let (points, name) = (size[axis], AXES[axis]);
            let end = end.unwrap_or(points);
            if start >= end || end > points {
                let message =
                    format!("the range {start}..{end} along {name} is empty or leaves the grid's 0..{points}");
                return Err(Error::input(message));
            }
            size[axis] = end - start;
        }
        Ok(Region::sized(ranges.map(|(start, _)| start), size))
    }
}

/// The first index of a range and, if it has one, the first beyond it.
fn ends(range: impl RangeBounds<usize>) -> (usize, Option<usize>) {
    let start = match range.start_bound() {
        Bound::Included(&first) => first,
        Bound::Excluded(&before) => before.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&last) => Some(last.saturating_add(1)),
        Bound::Excluded(&beyond) => Some(beyond),
        Bound::Unbounded => None,
    };
    (start, end)
}
