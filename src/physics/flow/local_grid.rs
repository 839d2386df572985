//! The grid around a point: its coordinates, the faces and the volume of its cell, and derivatives.
//!
//! On a rectilinear grid all face areas count as 1, and the volume for the fluxes along an axis is its spacing.

use super::Flow;
use super::conditions::Face;
use super::gas::{FlowState, Gas, along};
use super::numbering::StaticField;
use super::settings::{GridKind, Variants};
use super::sparse::SparseComponent::{Value, Zero};
use super::sparse::SparseVector;
use super::stages::Timing;
use crate::grid::{GridPoint, Parameters, parameters};
use crate::math::Real;
use crate::math::formula::{Formula, Function};
use std::array::from_fn;

parameters! {
    pub struct Spacing from Gas::END => {
        inverse_x, inverse_y, inverse_z,
        /// The factor on WENO's epsilon along each axis.
        epsilon_x, epsilon_y, epsilon_z,
    }
}

pub struct LocalGrid<'a, P> {
    pub flow: &'a Flow,
    pub point: &'a P,
}

impl<R: Real, P: GridPoint<Real = R>> LocalGrid<'_, P> {
    pub fn stored(&self, wanted: StaticField, offset: [i32; 3]) -> Option<R> {
        self.flow.numbering.of(wanted).map(|field| self.point.load(field, offset))
    }

    pub fn is_curved(&self) -> bool {
        matches!(self.flow.settings.grid_kind, GridKind::Curved { .. })
    }

    /// The area vector of the face across `axis`, at the point that lies `distance` along that axis.
    pub fn area(&self, axis: usize, distance: i32) -> SparseVector<R> {
        if !self.is_curved() {
            return SparseVector::axis(axis);
        }
        let part = |component| self.stored(StaticField::Area { axis, component }, along(axis, distance));
        SparseVector(from_fn(|component| part(component).map_or(Zero, Value)))
    }

    /// The factor that turns a difference of fluxes along `axis` into a rate, at a `distance` along that axis.
    pub fn inverse_volume(&self, axis: usize, distance: i32) -> R {
        let Spacing { inverse_x, inverse_y, inverse_z, .. } = Spacing::read(self.point);
        let stored = [StaticField::InverseVolume, StaticField::InverseSpacing(axis)];
        let stored = stored.into_iter().find_map(|quantity| self.stored(quantity, along(axis, distance)));
        stored.unwrap_or([inverse_x, inverse_y, inverse_z][axis])
    }

    pub fn epsilon_scale(&self, axis: usize) -> R {
        let Spacing { epsilon_x, epsilon_y, epsilon_z, .. } = Spacing::read(self.point);
        [epsilon_x, epsilon_y, epsilon_z][axis]
    }

    /// The quadrature weight: the volume of the cell's part within the box, in cell volumes of the unmapped grid.
    pub fn weight(&self) -> R {
        let geometry = &self.flow.geometry;
        let scaled = |weight, quantity: &StaticField| {
            let unmapped: f64 = match *quantity {
                StaticField::InverseVolume => geometry.spacing.iter().product(),
                StaticField::InverseSpacing(axis) => geometry.spacing[axis],
                _ => return weight,
            };
            weight / (R::of(unmapped) * self.stored(*quantity, [0; 3]).expect("it is among them"))
        };
        self.flow.numbering.statics.iter().fold(geometry.share_of_cell(self.point, [[true; 2]; 3]), scaled)
    }

    /// The Cartesian gradient, from the derivatives with respect to the indices that `slope` gives for each axis.
    pub fn gradient(&self, slope: impl Fn(usize) -> R) -> [R; 3] {
        let add = |sum, axis| self.area(axis, 0).mul_add(self.inverse_volume(axis, 0) * slope(axis), sum);
        self.flow.axes().fold(SparseVector([Zero; 3]), add).dense()
    }

    /// `|u·S| + c |S|`, for the face `S` across `axis`.
    pub fn fastest(&self, axis: usize, state: &FlowState<R>) -> R {
        let (area, sound) = (self.area(axis, 0), state.sound_speed(&Gas::read(self.point)));
        area.length().mul_add(sound, Value(area.dot(state.velocity).abs())).value()
    }

    /// `Σ (|u| + c) / h`
    pub fn convective_rate(&self, state: &FlowState<R>) -> R {
        let add = |sum, axis| self.fastest(axis, state).mul_add(self.inverse_volume(axis, 0), sum);
        self.flow.axes().fold(R::of(0.0), add)
    }

    /// The inverse of the longest stable step at this point, with convection and diffusion.
    pub fn limiting_rate(&self, state: &FlowState<R>) -> R {
        // The first derivative of order 8 multiplies a wave by up to 1.731, and the scheme damps rates up to 2.51.
        const DIFFUSION: f64 = 1.731 * 1.731 / 2.51;
        let (gas, settings, convective) = (Gas::read(self.point), &self.flow.settings, self.convective_rate(state));
        if settings.reynolds.is_none() {
            return convective;
        }
        let add = |sum, axis| {
            let inverse = self.area(axis, 0).length().times(self.inverse_volume(axis, 0)).value();
            inverse.mul_add(inverse, sum)
        };
        let diffusivity = gas.diffusivity * gas.viscosity_at(settings.viscosity, state.temperature) / state.density;
        (R::of(DIFFUSION) * self.flow.axes().fold(R::of(0.0), add)).mul_add(diffusivity, convective)
    }

    /// The global indices of the point at an `offset`. Along a periodic axis, a ghost has the index of its image.
    fn indices(&self, offset: [i32; 3]) -> [R; 3] {
        let geometry = &self.flow.geometry;
        from_fn(|axis| {
            let index = self.point.index(axis) + R::of(offset[axis].into());
            let period = R::of(geometry.points[axis] as f64);
            if geometry.ends.bounded[axis] { index } else { Function::Mod.over([index, period, period]) }
        })
    }

    pub fn coordinates(&self, offset: [i32; 3]) -> [R; 3] {
        let (geometry, indices) = (&self.flow.geometry, self.indices(offset));
        let uniform = |axis: usize| R::of(geometry.origin[axis]) + indices[axis] * R::of(geometry.spacing[axis]);
        from_fn(|axis| self.stored(StaticField::Coordinate(axis), offset).unwrap_or_else(|| uniform(axis)))
    }

    pub fn value(&self, formula: &Formula, offset: [i32; 3], time: R) -> R {
        let variables = [&self.coordinates(offset)[..], &[time], &self.indices(offset)].concat();
        formula.over(&|number| variables[number])
    }

    /// The distance, in points, from this point to a `face`.
    pub fn distance(&self, Face { axis, side, .. }: Face) -> R {
        let index = self.point.index(axis);
        if side == 0 { index } else { R::of((self.flow.geometry.points[axis] - 1) as f64) - index }
    }

    pub fn time_before(&self) -> R {
        Timing::read(self.point).before
    }

    pub fn time_after(&self) -> R {
        Timing::read(self.point).after
    }
}

impl Flow {
    pub(super) fn write_spacing(&self, parameters: &mut Parameters) {
        let geometry = &self.geometry;
        let [inverse_x, inverse_y, inverse_z] = geometry.spacing.map(f64::recip);
        // OpenCFD-SCU reconstructs fluxes through the whole section of the grid.
        let span = |axis: usize| match self.settings.grid_kind {
            _ if !geometry.active()[axis] => 1.0,
            GridKind::Curved { .. } => (geometry.points[axis] - 1) as f64,
            GridKind::Rectilinear { .. } => (geometry.points[axis] - 1) as f64 * geometry.spacing[axis],
        };
        let [epsilon_x, epsilon_y, epsilon_z] = from_fn(|axis| match self.settings.variants {
            Variants::Textbook => 1.0,
            Variants::OpencfdScu => (span((axis + 1) % 3) * span((axis + 2) % 3)).powi(-2),
        });
        Spacing { inverse_x, inverse_y, inverse_z, epsilon_x, epsilon_y, epsilon_z }.write(parameters);
    }
}
