//! The public simulation on a grid, which a program steps, reads and steers.

use super::{Case, Options};
use crate::comm::Communicator;
use crate::domain::{Global, Region};
use crate::error::{Error, Result, suggestion};
use crate::grid::Reducer;
use crate::math::formula::AXES;
use crate::physics::Diagnostics;
use crate::simulation::GridSimulation;
use ndarray::{Array2, Array3, ArrayView3};
use std::collections::hash_map::{Entry, HashMap};
use std::fmt;
use std::mem::discriminant;
use std::ops::{Bound, RangeBounds};

/// The state of a [`Case`] on a grid, spread over the ranks and their devices. It writes no files.
///
/// Every rank makes the same calls, in the same order and with the same arguments, and gets the
/// same results and errors. The [crate's documentation](crate) has an example.
pub struct Simulation {
    /// The compiled reductions of [`Self::reduce`], by name.
    reducers: HashMap<String, (Diagnostics, Reducer)>,
    grid: GridSimulation,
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
        shown.field("case", &self.grid.case.name).field("steps", &self.steps()).field("time", &self.time());
        shown.finish_non_exhaustive()
    }
}

impl Simulation {
    /// Allocates the fields and gives them their initial values.
    ///
    /// # Errors
    /// If the case is one of atoms, the devices are missing or too small, the grid is too thin for them, or an
    /// initial value cannot be read, is not finite, or contradicts the walls or the periods.
    pub fn new(case: &Case, communicator: &Communicator, options: &Options) -> Result<Self> {
        let misuse = || Error::input("the case has atoms and no grid; give it to `ParticleSimulation::new`");
        let case = case.0.grid().ok_or_else(misuse)?;
        let placement = communicator.agree(options.placement())?;
        let mut grid = GridSimulation::allocated(case, communicator, &placement)?;
        case.initialize(&mut grid.stepper)?;
        case.check_start(&mut grid.stepper)?;
        grid.prepare().map(|()| Self::around(grid))
    }

    /// Wraps a simulation that a tool has set up.
    pub(crate) fn around(grid: GridSimulation) -> Self {
        Self { reducers: HashMap::new(), grid }
    }

    /// Takes `count` steps. The case's `time.steps` and `time.end` do not limit them.
    ///
    /// # Errors
    /// Of kind [`Solution`](crate::ErrorKind::Solution) if a field ceases to be finite, the step falls below
    /// `time.min_dt`, or a conserved total drifts by more than `time.max_drift`. The totals are measured every 500
    /// steps (20,000 for waves), and compared with the first such measurement since a field or a parameter was set.
    pub fn step(&mut self, count: u64) -> Result<()> {
        self.grid.discard_samples();
        let last = self.steps().saturating_add(count);
        loop {
            self.grid.advance(last.min(self.grid.next_drift_check()) - self.steps(), f64::INFINITY, f64::INFINITY)?;
            if self.steps() == self.grid.next_drift_check() {
                self.grid.measure()?;
                self.grid.drift_failure()?.map_or(Ok(()), |failure| Err(failure.error))?;
            }
            if self.steps() >= last {
                return Ok(());
            }
        }
    }

    /// The simulated time.
    pub fn time(&self) -> f64 {
        self.grid.stepper.clock.time
    }

    /// The number of steps taken.
    pub fn steps(&self) -> u64 {
        self.grid.steps()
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
        self.grid.stepper.export_time_levels()?;
        self.grid.stepper.fields.load(self.field(name)?, &self.region([bounds(x), bounds(y), bounds(z)])?)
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
        let (field, region) = (self.field(name)?, self.region([bounds(x), bounds(y), bounds(z)])?);
        let (found, wanted) = (values.shape(), region.shape());
        let mismatch = format!("the array has the shape {found:?}, but the box has (nz, ny, nx) = {wanted:?}");
        let stepper = &mut self.grid.stepper;
        let fits =
            stepper.fields.machine.comm.agree(if found == wanted { Ok(()) } else { Err(Error::input(mismatch)) });
        fits.and_then(|()| stepper.fields_mut()?.store(field, &region, values)).map_err(|error| error.at(name))?;
        self.grid.reset_monitors();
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
        let mut case = self.grid.case.clone();
        case.set(key, value)?;
        let old = &self.grid.case;
        let [step_control, old_step_control] = [&case, old].map(|case| discriminant(&case.time.step_control));
        let changes = [
            (key.trim().to_lowercase().starts_with("initial"), "the initial state"),
            (case.precision != old.precision, "the precision"),
            ((case.grid(), case.ranks) != (old.grid(), old.ranks), "the grid"),
            (!case.physics.has_same_terms(&*old.physics), "which terms the equations have"),
            (case.physics.receivers().len() != old.physics.receivers().len(), "the number of receivers"),
            (step_control != old_step_control, "the choice between time.dt and time.cfl"),
        ];
        if let Some((_, what)) = changes.iter().find(|(changed, _)| *changed) {
            return Err(Error::input(format!("{what} cannot change during a simulation")).at_key(key));
        }
        let (old, state) = (old.clone(), self.grid.stepper.state());
        // Some values are found invalid only when they are applied to the fields, and the old case is then restored.
        self.grid.adopt(case, key).and_then(|()| self.grid.prepare()).or_else(|error| {
            self.grid.adopt(old, key)?;
            if let Some(state) = state {
                self.grid.stepper.restore(state, true);
            }
            self.grid.prepare().and(Err(error))
        })
    }

    /// Reduces a field over the whole grid, or one of MHD's vectors `u`, `a` and `b`, or any name in custom equations.
    ///
    /// # Errors
    /// If the case has no such field or vector.
    pub fn reduce(&mut self, name: &str) -> Result<Reductions> {
        self.grid.prepare()?;
        let (quantity, reducer) = match self.reducers.entry(name.to_owned()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                let quantity = Diagnostics::of_quantity(&*self.grid.equations, name, &self.grid.stepper.fields)?;
                let reducer = quantity.reducer(&self.grid.stepper.fields)?;
                unknown.insert((quantity, reducer))
            }
        };
        let values = quantity.values(&self.grid.stepper.reduce(reducer)?);
        let [min, max, sum, rms, rms_exp] = values.try_into().expect("a quantity has these five columns");
        Ok(Reductions { min, max, sum, rms, rms_exp })
    }

    /// What a wave's receivers have recorded in the latest [`Simulation::step`], which for the first includes step 0:
    /// the times, and the values as (samples, receivers).
    pub fn take_traces(&mut self) -> (Vec<f64>, Array2<f64>) {
        let samples = self.grid.stepper.take_samples().into_iter().map(|sample| (sample.time, sample.values));
        let all = self.grid.stepper.fields.machine.comm.on_root(|| Ok(samples.unzip()));
        let (times, rows): (Vec<f64>, Vec<Vec<f64>>) = all.expect("nothing here can fail");
        let shape = (times.len(), self.grid.case.physics.receivers().len());
        (times, Array2::from_shape_vec(shape, rows.concat()).expect("each receiver has a value"))
    }

    fn field(&self, name: &str) -> Result<usize> {
        let fields = self.grid.case.physics.fields();
        let number = fields.iter().position(|&known| known == name);
        number.ok_or_else(|| Error::input(format!("unknown field `{name}`{}", suggestion(name, fields))))
    }

    fn region(&self, ranges: [(usize, Option<usize>); 3]) -> Result<Region<Global>> {
        let mut size = self.grid.case.geometry.points;
        for (axis, (start, end)) in ranges.into_iter().enumerate() {
            let (points, name) = (size[axis], AXES[axis]);
            let end = end.unwrap_or(points);
            if start >= end || end > points {
                let range = format!("the range {start}..{end} along {name}");
                return Err(Error::input(format!("{range} is empty or leaves the grid's 0..{points}")));
            }
            size[axis] = end - start;
        }
        Ok(Region::sized(ranges.map(|(start, _)| start), size))
    }
}

/// The first index of a range and, if it has one, the first beyond it.
fn bounds(range: impl RangeBounds<usize>) -> (usize, Option<usize>) {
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
