//! What a flow reports: its time series, its derived fields, and the reductions of a field.

use super::gas::{Gas, dot};
use super::local_grid::LocalGrid;
use super::settings::GridKind;
use super::viscous::{Gradients, STRESSES};
use super::{FIELDS, Flow, StaticField, on_walls, statistics};
use crate::codegen::trace::Trace;
use crate::error::Result;
use crate::grid::{AveragingRule, FieldTerm, GridPoint, TracedPass, Tracer};
use crate::math::elementary::exp;
use crate::math::formula::AXES;
use crate::math::{Precision, Real};
use crate::physics::diagnostics::{Report, find_quantity};
use crate::physics::{Diagnostics, Equations, Physics};

/// A stored or derived field.
#[derive(Clone, Copy)]
enum FlowQuantity {
    Field(usize),
    Coordinate(usize),
    /// A quantity on walls, by its number among the [`on_walls::NAMES`].
    OnWalls(usize),
    Pressure,
    Mach,
    Divergence,
    Vorticity(usize),
    VorticitySize,
    QCriterion,
    Schlieren,
    Stress([usize; 2]),
    HeatFlux(usize),
}
use FlowQuantity::*;

/// The sum of a `term` over all pairs of axes.
fn sum_of_pairs<R: Real>(term: impl Fn(usize, usize) -> R) -> R {
    (0..9).fold(R::of(0.0), |sum, n| sum + term(n / 3, n % 3))
}

impl Flow {
    fn value<R: Real>(&self, point: &impl GridPoint<Real = R>, term: FlowQuantity) -> R {
        let grid = LocalGrid { flow: self, point };
        let (gas, gradients) = (Gas::read(point), Gradients::new(&grid, 0));
        let (state, vorticity, half) = (gradients.state, gradients.vorticity(), R::of(0.5));
        match term {
            Field(field) => point.load(field, [0; 3]),
            Coordinate(axis) => grid.coordinates([0; 3])[axis],
            OnWalls(number) => on_walls::values(&grid)[number],
            Pressure => state.pressure(&gas),
            Mach => dot(state.velocity, state.velocity).sqrt() / state.sound_speed(&gas),
            Divergence => gradients.divergence(),
            Vorticity(axis) => vorticity[axis],
            VorticitySize => dot(vorticity, vorticity).sqrt(),
            QCriterion => -half * sum_of_pairs(|i, j| gradients.grad_u(i, j) * gradients.grad_u(j, i)),
            Schlieren => dot(gradients.of_field[0], gradients.of_field[0]).sqrt(),
            Stress([i, j]) => gradients.stress(i, j),
            HeatFlux(axis) => -gradients.conduction(&gas, axis),
        }
    }

    fn derived_terms(&self) -> Vec<(String, FlowQuantity)> {
        let basic = [("p", Pressure), ("mach", Mach), ("divu", Divergence)];
        let for_pictures = [("vorticity", VorticitySize), ("q_criterion", QCriterion), ("schlieren", Schlieren)];
        let mut all: Vec<_> = basic.into_iter().chain(for_pictures).map(|(name, term)| (name.into(), term)).collect();
        all.extend((0..3).map(|axis| (format!("vorticity_{}", AXES[axis]), Vorticity(axis))));
        if self.settings.reynolds.is_some() {
            all.extend(STRESSES.map(|[i, j]| (format!("stress_{}{}", AXES[i], AXES[j]), Stress([i, j]))));
            all.extend((0..3).map(|axis| (format!("heat_flux_{}", AXES[axis]), HeatFlux(axis))));
        }
        if self.has_walls() {
            all.extend(on_walls::NAMES.map(String::from).into_iter().zip((0..).map(OnWalls)));
        }
        if matches!(self.settings.grid_kind, GridKind::Curved { .. }) {
            all.extend(AXES.map(String::from).into_iter().zip((0..).map(Coordinate)));
        }
        all
    }
}

impl Equations for Flow {
    fn series(&self, precision: Precision) -> Diagnostics {
        let ranges = FIELDS.into_iter().chain(["p", "mach"]).map(Report::Range);
        let conserved = ["mass", "momentum_x", "momentum_y", "momentum_z", "energy"];
        let forces = if self.has_walls() { on_walls::FORCES.as_flattened() } else { &[] };
        let integrals = [&conserved, &["kinetic_energy", "enstrophy", "dissipation"][..], forces].concat();
        let reports = ranges.chain(integrals.into_iter().map(Report::Integral)).collect();
        let traced = self.trace(precision, |grid| {
            let gradients = Gradients::new(grid, 0);
            let (state, vorticity) = (gradients.state, gradients.vorticity());
            let ranges = state.fields().into_iter().chain([Pressure, Mach].map(|term| self.value(grid.point, term)));
            let mut integrands = state.conserved(&Gas::read(grid.point)).to_vec();
            integrands.push(state.density * state.kinetic_energy());
            integrands.push(Trace::of(0.5) * state.density * dot(vorticity, vorticity));
            integrands.push(sum_of_pairs(|i, j| gradients.stress(i, j) * gradients.grad_u(i, j)));
            integrands.extend(&on_walls::forces(grid)[..forces.len()]);
            ranges.chain(integrands.into_iter().map(|integrand| integrand * grid.weight())).collect()
        });
        Diagnostics::new(&self.geometry, traced, reports)
    }

    fn quantity(&self, name: &str, point: &Tracer) -> Result<[Trace; 2]> {
        let stored = self.settings.fields().into_iter().map(String::from).zip((0..).map(Field));
        let value = self.value(point, find_quantity(name, stored.chain(self.derived_terms()), "field")?);
        Ok([value, exp(value + value)])
    }

    fn derived(&self, precision: Precision) -> Vec<(String, FieldTerm)> {
        let traced = |term| FieldTerm::derived(TracedPass::new(precision, |point| vec![self.value(point, term)]));
        self.derived_terms().into_iter().map(|(name, term)| (name, traced(term))).collect()
    }

    fn averaging_rule(&self, name: &str) -> AveragingRule {
        let sizes = (0..3).map(StaticField::InverseSpacing).chain([StaticField::InverseVolume]);
        let inverse_volume = sizes.filter_map(|size| self.numbering.of(size)).collect();
        statistics::averaging_rule(name, AveragingRule { inverse_volume, ..Default::default() })
    }

    /// The limit is that of the central difference of order 8.
    fn largest_cfl(&self) -> f64 {
        1.0
    }
}
