//! [`MhdPoint`], at which the optional terms are traced, and the values of the case's formulas there.

use super::Mhd;
use super::equations::MhdState;
use super::options::HYPERDIFFUSIVITIES;
use super::term_formula::TermFormula;
use crate::grid::{GridPoint, parameters};
use crate::math::formula::{AXES, Function};
use crate::math::vector::each_axis;
use crate::math::{Real, Vector};

parameters! {
    pub struct Times from HYPERDIFFUSIVITIES.end => {
        /// The time of the fields that a stage reads, and of those that it writes.
        before,
        after,
        /// The offset of the [shear-periodic boundary](crate::grid::GridBoundary::ShearPeriodic).
        shear_offset,
    }
}

pub const SHEAR_OFFSET: usize = Times::END - 1;

/// A grid point at some time. It is only ever traced, so its methods need no inlining.
pub struct MhdPoint<'a, P: GridPoint> {
    pub mhd: &'a Mhd,
    point: &'a P,
    time: P::Real,
    /// A field, and a change of its value at this point alone, for finite differences of the source terms.
    perturbation: Option<(usize, P::Real)>,
}

impl<'a, R: Real, P: GridPoint<Real = R>> MhdPoint<'a, P> {
    pub fn new(mhd: &'a Mhd, point: &'a P, time: R) -> Self {
        Self { mhd, point, time, perturbation: None }
    }

    pub fn perturbed(&self, field: usize, by: R) -> Self {
        Self { perturbation: Some((field, by)), ..*self }
    }

    /// The tracer merges equal nodes, so a second call adds nothing to the kernel.
    #[inline(never)]
    pub fn state(&self) -> MhdState<'_, Self> {
        MhdState::new(self, self.mhd.switches, self.mhd.geometry.active())
    }

    pub fn coordinate(&self, axis: usize, index: R) -> R {
        let geometry = &self.mhd.geometry;
        index.mul_add(R::of(geometry.spacing[axis]), R::of(geometry.origin[axis]))
    }

    /// The indices of a point that may be a ghost, which takes those of its periodic image.
    pub fn wrapped_indices(&self) -> Vector<R> {
        let geometry = &self.mhd.geometry;
        each_axis!(a => match geometry.active()[a] && !geometry.ends.bounded[a] {
            true => Function::Mod.over([self.index(a), R::of(geometry.points[a] as f64), R::of(0.0)]),
            false => self.index(a),
        })
    }

    pub fn formula(&self, formula: &TermFormula) -> R {
        self.formula_at(formula, each_axis!(a => self.index(a)))
    }

    /// The value of a formula at the position of these `indices`.
    pub fn formula_at(&self, formula: &TermFormula, indices: Vector<R>) -> R {
        let number = self.mhd.settings.formulas().iter().position(|(_, listed)| std::ptr::eq(*listed, formula));
        if let Some(number) = number.filter(|_| formula.constant().is_some()) {
            return self.parameter(Times::END + number);
        }
        let named = self.mhd.switches.named();
        formula.over(&|name| match AXES.iter().position(|&axis| axis == name) {
            Some(axis) => self.coordinate(axis, indices[axis]),
            None if name == "t" => self.time,
            None => self.value(named.iter().find(|(known, _)| known == name).expect("the names were checked").1),
        })
    }
}

impl<P: GridPoint> GridPoint for MhdPoint<'_, P> {
    type Real = P::Real;

    fn load(&self, field: usize, offset: [i32; 3]) -> P::Real {
        match self.perturbation {
            Some((perturbed, by)) if perturbed == field && offset == [0; 3] => self.point.load(field, offset) + by,
            _ => self.point.load(field, offset),
        }
    }
    fn previous(&self, field: usize) -> P::Real {
        self.point.previous(field)
    }
    fn parameter(&self, slot: usize) -> P::Real {
        self.point.parameter(slot)
    }
    fn index(&self, axis: usize) -> P::Real {
        self.point.index(axis)
    }
    fn store(&mut self, _: usize, _: P::Real) {
        unreachable!("formulas only read");
    }
    fn speed(&mut self, _: P::Real) {
        unreachable!("formulas only read");
    }
}
