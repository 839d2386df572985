//! Finds where a solution has gone wrong, and says so in words for an error message.
//!
//! These searches run once, on the host, after a failure. They find the same point on any layout, and every rank
//! calls them.

use super::Stepper;
use crate::codegen::trace::Trace;
use crate::error::Result;
use crate::grid::{FieldTerm, GridModel, GridPoint, OutputLattice, TracedPass};
use crate::math::real::with_float;
use crate::math::{Float, Real};
use std::cmp::Reverse;

/// Gives the position of the point (i, j, k) of a stretched or curved grid, if its coordinates can be read.
pub type Locator = Box<dyn Fn([usize; 3]) -> Option<[f64; 3]>>;

/// The most fields that a message lists. MHD evolves up to nine.
const MOST_FIELDS_SHOWN: usize = 9;

impl Stepper {
    /// Names a point, as in `index [3, 1], position [0.300000, 0.100000]`.
    pub fn describe(&self, index: [usize; 3]) -> String {
        self.fields.geometry.describe_at(index, self.locator.as_ref().and_then(|locate| locate(index)))
    }

    /// Names the point that limits the time step, with the values of the fields there.
    pub(super) fn fastest_place(&mut self, model: &dyn GridModel) -> Result<String> {
        let (index, _) = self.peak(&FieldTerm::derived(model.speed(self.fields.shape.precision)))?;
        let names: Vec<_> = model.fields().into_iter().take(MOST_FIELDS_SHOWN).collect();
        let terms: Vec<_> = (0..names.len()).map(FieldTerm::stored).collect();
        let values = self.view()?.probe(&[index], &terms)?;
        let state: Vec<_> = names.iter().zip(values).map(|(name, value)| format!("{name} = {value:.3e}")).collect();
        Ok(format!("{}, where {}", self.describe(index), state.join(", ")))
    }

    /// Says which field has the value of the greatest magnitude, and where. `names` are those of fields 0, 1, ...
    pub fn largest_value(&mut self, names: &[&str]) -> Result<String> {
        let peaks = (0..names.len()).map(|field| self.peak(&FieldTerm::stored(field))).collect::<Result<Vec<_>>>()?;
        let largest = names.iter().zip(peaks).max_by(|(_, (_, first)), (_, (_, second))| first.total_cmp(second));
        let (name, (index, size)) = largest.expect("every physics has a field");
        Ok(format!("|{name}| reaches {size:.3e} at {}", self.describe(index)))
    }

    /// Says where field 0 is least resolved.
    pub fn least_resolved_place(&mut self, model: &dyn GridModel) -> Result<String> {
        let active = self.fields.geometry.active();
        // The measure is the sum over the axes of the size of the second difference.
        let curvature = TracedPass::new(self.fields.shape.precision, |point| {
            let at = |axis: usize, distance: i32| point.load(0, [0, 1, 2].map(|a| i32::from(a == axis) * distance));
            let second = |axis: usize| (at(axis, 1) + at(axis, -1) - at(axis, 0) - at(axis, 0)).abs();
            vec![(0..3).filter(|&axis| active[axis]).fold(Trace::of(0.0), |sum, axis| sum + second(axis))]
        });
        let (index, _) = self.peak(&FieldTerm::derived(curvature))?;
        Ok(format!("{} is least smooth at {}", model.fields()[0], self.describe(index)))
    }

    /// The index and the magnitude of a term's value of the greatest magnitude. NaN is the greatest, and of equal
    /// values the first counts.
    pub fn peak(&mut self, term: &FieldTerm) -> Result<([usize; 3], f64)> {
        let view = self.view()?;
        let (geometry, comm) = (view.fields.geometry, &view.fields.machine.comm);
        let ([nx, ny, _], grid, lattice) = (geometry.points, geometry.region(), OutputLattice::whole(&geometry));
        // Non-negative floating-point numbers sort as their bits do.
        let bits = |value: f64| if value.is_nan() { f64::NAN.abs() } else { value.abs() }.to_bits();
        let mut greatest = (0, Reverse(usize::MAX));
        comm.agree(view.fields.lattice_pieces(lattice).try_for_each(|(block, piece)| {
            with_float!(view.fields.shape.precision, F => {
                for (index, value) in piece.points().zip(view.evaluate::<F>(block, term, &lattice, &piece)?) {
                    greatest = greatest.max((bits(value.widen()), Reverse(grid.position(index))));
                }
            });
            Ok(())
        }))?;
        let (size, Reverse(place)) = comm.all_gather(greatest).into_iter().max().expect("there is a rank");
        Ok(([place % nx, place / nx % ny, place / nx / ny], f64::from_bits(size)))
    }
}
