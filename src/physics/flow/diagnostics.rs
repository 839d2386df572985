//! What a flow reports: its time series, its derived fields, and the reductions of a field.

use super::gas::{Gas, dot};
use super::settings::Form;
use super::space::LocalGrid;
use super::viscous::{Gradients, STRESSES};
use super::{FIELDS, Flow, StaticField, on_walls, statistics};
use crate::codegen::trace::Trace;
use crate::error::Result;
use crate::grid::{self, AveragingRule, GridPoint, TracedPass, Tracer};
use crate::math::elementary::exp;
use crate::math::formula::AXES;
use crate::math::{Precision, Real};
use crate::physics::diagnostics::{Report, find_quantity};
use crate::physics::{Diagnostics, Equations, Physics};

/// A quantity at a point that a flow can report.
#[derive(Clone, Copy)]
pub enum FlowQuantity {
    Field(usize),
    Coordinate(usize),
    /// A quantity on walls, by its number among the [`on_walls::NAMES`].
    OnWalls(usize),
    /// A force on walls, by its number among the [`on_walls::FORCES`].
    Force(usize),
    Conserved(usize),
    Pressure,
    Mach,
    Divergence,
    Vorticity(usize),
    VorticitySize,
    QCriterion,
    Schlieren,
    Stress([usize; 2]),
    HeatFlux(usize),
    KineticEnergy,
    Enstrophy,
    Dissipation,
}

impl Flow {
    pub(super) fn value<R: Real>(&self, point: &impl GridPoint<Real = R>, term: FlowQuantity) -> R {
        let space = LocalGrid { flow: self, point };
        let (gas, gradients) = (Gas::read(point), Gradients::new(&space, 0));
        let (state, vorticity, half) = (gradients.state, gradients.vorticity(), R::of(0.5));
        let pairs = |of: &dyn Fn(usize, usize) -> R| (0..9).fold(R::of(0.0), |sum, n| sum + of(n / 3, n % 3));
        match term {
            FlowQuantity::Field(field) => point.load(field, [0; 3]),
            FlowQuantity::Coordinate(axis) => space.coordinates([0; 3])[axis],
            FlowQuantity::OnWalls(number) => on_walls::values(&space)[number],
            FlowQuantity::Force(number) => on_walls::forces(&space)[number],
            FlowQuantity::Conserved(component) => state.conserved(&gas)[component],
            FlowQuantity::Pressure => state.pressure(&gas),
            FlowQuantity::Mach => dot(state.velocity, state.velocity).sqrt() / state.sound_speed(&gas),
            FlowQuantity::Divergence => gradients.divergence(),
            FlowQuantity::Vorticity(axis) => vorticity[axis],
            FlowQuantity::VorticitySize => dot(vorticity, vorticity).sqrt(),
            FlowQuantity::QCriterion => -half * pairs(&|i, j| gradients.shear(i, j) * gradients.shear(j, i)),
            FlowQuantity::Schlieren => dot(gradients.of[0], gradients.of[0]).sqrt(),
            FlowQuantity::Stress([i, j]) => gradients.stress(i, j),
            FlowQuantity::HeatFlux(axis) => -gradients.conduction(&gas, axis),
            FlowQuantity::KineticEnergy => state.density * state.kinetic_energy(),
            FlowQuantity::Enstrophy => half * state.density * dot(vorticity, vorticity),
            FlowQuantity::Dissipation => pairs(&|i, j| gradients.stress(i, j) * gradients.shear(i, j)),
        }
    }

    fn derived_terms(&self) -> Vec<(String, FlowQuantity)> {
        let plain = [
            ("p", FlowQuantity::Pressure),
            ("mach", FlowQuantity::Mach),
            ("divu", FlowQuantity::Divergence),
            ("vorticity", FlowQuantity::VorticitySize),
            ("q_criterion", FlowQuantity::QCriterion),
            ("schlieren", FlowQuantity::Schlieren),
        ];
        let mut all: Vec<_> = plain.map(|(name, term)| (name.to_owned(), term)).into();
        all.extend((0..3).map(|axis| (format!("vorticity_{}", AXES[axis]), FlowQuantity::Vorticity(axis))));
        if self.settings.reynolds.is_some() {
            all.extend(STRESSES.map(|[i, j]| (format!("stress_{}{}", AXES[i], AXES[j]), FlowQuantity::Stress([i, j]))));
            all.extend((0..3).map(|axis| (format!("heat_flux_{}", AXES[axis]), FlowQuantity::HeatFlux(axis))));
        }
        if self.has_walls() {
            all.extend(on_walls::NAMES.map(String::from).into_iter().zip((0..).map(FlowQuantity::OnWalls)));
        }
        if matches!(self.settings.form, Form::Curved { .. }) {
            all.extend(AXES.map(String::from).into_iter().zip((0..).map(FlowQuantity::Coordinate)));
        }
        all
    }
}

impl Equations for Flow {
    fn series(&self, precision: Precision) -> Diagnostics {
        let ranges = FIELDS
            .into_iter()
            .zip((0..).map(FlowQuantity::Field))
            .chain([("p", FlowQuantity::Pressure), ("mach", FlowQuantity::Mach)]);
        let conserved = ["mass", "momentum_x", "momentum_y", "momentum_z", "energy"]
            .into_iter()
            .zip((0..).map(FlowQuantity::Conserved));
        let others = [
            ("kinetic_energy", FlowQuantity::KineticEnergy),
            ("enstrophy", FlowQuantity::Enstrophy),
            ("dissipation", FlowQuantity::Dissipation),
        ];
        let forces = on_walls::FORCES.into_iter().zip((0..).map(FlowQuantity::Force)).filter(|_| self.has_walls());
        let ranges = ranges.map(|(name, term)| (term, Report::Range(name)));
        let integrals = conserved.chain(others).chain(forces).map(|(name, term)| (term, Report::Integral(name)));
        let (terms, reports): (Vec<_>, Vec<_>) = ranges.chain(integrals).unzip();
        let traced = self.trace(precision, |space| {
            let output = |(&term, report): (&FlowQuantity, &Report)| match report {
                Report::Range(_) => self.value(space.point, term),
                Report::Integral(_) => self.value(space.point, term) * space.weight(),
            };
            terms.iter().zip(&reports).map(output).collect()
        });
        Diagnostics::new(&self.geometry, traced, reports)
    }

    fn quantity(&self, name: &str, point: &Tracer) -> Result<[Trace; 2]> {
        let stored = self.settings.fields().into_iter().map(String::from).zip((0..).map(FlowQuantity::Field));
        let value = self.value(point, find_quantity(name, stored.chain(self.derived_terms()), "field")?);
        Ok([value, exp(value + value)])
    }

    fn derived(&self, precision: Precision) -> Vec<(String, grid::FieldTerm)> {
        let traced = |(name, term)| {
            (name, grid::FieldTerm::derived(TracedPass::new(precision, |at| vec![self.value(at, term)])))
        };
        self.derived_terms().into_iter().map(traced).collect()
    }

    fn pooling(&self, name: &str) -> AveragingRule {
        let sizes = (0..3).map(StaticField::InverseSpacing).chain([StaticField::InverseVolume]);
        let inverse_volume = sizes.filter_map(|size| self.slots.of(size)).collect();
        statistics::pooling(name, AveragingRule { inverse_volume, ..Default::default() })
    }

    /// The limit is that of the central difference of order 8.
    fn largest_cfl(&self) -> f64 {
        1.0
    }
}
