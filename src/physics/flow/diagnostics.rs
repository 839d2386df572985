//! What a flow reports: its time series, its derived fields, and the reductions of a field.

use super::gas::{Gas, dot};
use super::settings::Form;
use super::space::Space;
use super::viscous::{Gradients, STRESSES};
use super::{FIELDS, Flow, Static, on_walls, statistics};
use crate::codegen::trace::Trace;
use crate::error::Result;
use crate::grid::{self, Point, Pooling, Traced, Tracer};
use crate::math::elementary::exp;
use crate::math::formula::AXES;
use crate::math::{Precision, Real};
use crate::physics::diagnostics::{Report, find_quantity};
use crate::physics::{Diagnostics, Equations, Physics};

/// A quantity at a point that a flow can report.
#[derive(Clone, Copy)]
pub enum Term {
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
    pub(super) fn value<R: Real>(&self, point: &impl Point<Real = R>, term: Term) -> R {
        let space = Space { flow: self, point };
        let (gas, gradients) = (Gas::read(point), Gradients::new(&space, 0));
        let (state, vorticity, half) = (gradients.state, gradients.vorticity(), R::of(0.5));
        let pairs = |of: &dyn Fn(usize, usize) -> R| (0..9).fold(R::of(0.0), |sum, n| sum + of(n / 3, n % 3));
        match term {
            Term::Field(field) => point.load(field, [0; 3]),
            Term::Coordinate(axis) => space.coordinates([0; 3])[axis],
            Term::OnWalls(number) => on_walls::values(&space)[number],
            Term::Force(number) => on_walls::forces(&space)[number],
            Term::Conserved(component) => state.conserved(&gas)[component],
            Term::Pressure => state.pressure(&gas),
            Term::Mach => dot(state.velocity, state.velocity).sqrt() / state.sound_speed(&gas),
            Term::Divergence => gradients.divergence(),
            Term::Vorticity(axis) => vorticity[axis],
            Term::VorticitySize => dot(vorticity, vorticity).sqrt(),
            Term::QCriterion => -half * pairs(&|i, j| gradients.shear(i, j) * gradients.shear(j, i)),
            Term::Schlieren => dot(gradients.of[0], gradients.of[0]).sqrt(),
            Term::Stress([i, j]) => gradients.stress(i, j),
            Term::HeatFlux(axis) => -gradients.conduction(&gas, axis),
            Term::KineticEnergy => state.density * state.kinetic_energy(),
            Term::Enstrophy => half * state.density * dot(vorticity, vorticity),
            Term::Dissipation => pairs(&|i, j| gradients.stress(i, j) * gradients.shear(i, j)),
        }
    }

    fn derived_terms(&self) -> Vec<(String, Term)> {
        let plain = [
            ("p", Term::Pressure),
            ("mach", Term::Mach),
            ("divu", Term::Divergence),
            ("vorticity", Term::VorticitySize),
            ("q_criterion", Term::QCriterion),
            ("schlieren", Term::Schlieren),
        ];
        let mut all: Vec<_> = plain.map(|(name, term)| (name.to_owned(), term)).into();
        all.extend((0..3).map(|axis| (format!("vorticity_{}", AXES[axis]), Term::Vorticity(axis))));
        if self.settings.reynolds.is_some() {
            all.extend(STRESSES.map(|[i, j]| (format!("stress_{}{}", AXES[i], AXES[j]), Term::Stress([i, j]))));
            all.extend((0..3).map(|axis| (format!("heat_flux_{}", AXES[axis]), Term::HeatFlux(axis))));
        }
        if self.has_walls() {
            all.extend(on_walls::NAMES.map(String::from).into_iter().zip((0..).map(Term::OnWalls)));
        }
        if matches!(self.settings.form, Form::Curved { .. }) {
            all.extend(AXES.map(String::from).into_iter().zip((0..).map(Term::Coordinate)));
        }
        all
    }
}

impl Equations for Flow {
    fn series(&self, precision: Precision) -> Diagnostics {
        let ranges =
            FIELDS.into_iter().zip((0..).map(Term::Field)).chain([("p", Term::Pressure), ("mach", Term::Mach)]);
        let conserved =
            ["mass", "momentum_x", "momentum_y", "momentum_z", "energy"].into_iter().zip((0..).map(Term::Conserved));
        let others = [
            ("kinetic_energy", Term::KineticEnergy),
            ("enstrophy", Term::Enstrophy),
            ("dissipation", Term::Dissipation),
        ];
        let forces = on_walls::FORCES.into_iter().zip((0..).map(Term::Force)).filter(|_| self.has_walls());
        let ranges = ranges.map(|(name, term)| (term, Report::Range(name)));
        let integrals = conserved.chain(others).chain(forces).map(|(name, term)| (term, Report::Integral(name)));
        let (terms, reports): (Vec<_>, Vec<_>) = ranges.chain(integrals).unzip();
        let traced = self.trace(precision, |space| {
            let output = |(&term, report): (&Term, &Report)| match report {
                Report::Range(_) => self.value(space.point, term),
                Report::Integral(_) => self.value(space.point, term) * space.weight(),
            };
            terms.iter().zip(&reports).map(output).collect()
        });
        Diagnostics::new(&self.geometry, traced, reports)
    }

    fn quantity(&self, name: &str, point: &Tracer) -> Result<[Trace; 2]> {
        let stored = self.settings.fields().into_iter().map(String::from).zip((0..).map(Term::Field));
        let value = self.value(point, find_quantity(name, stored.chain(self.derived_terms()), "field")?);
        Ok([value, exp(value + value)])
    }

    fn derived(&self, precision: Precision) -> Vec<(String, grid::Term)> {
        let traced =
            |(name, term)| (name, grid::Term::derived(Traced::new(precision, |at| vec![self.value(at, term)])));
        self.derived_terms().into_iter().map(traced).collect()
    }

    fn pooling(&self, name: &str) -> Pooling {
        let sizes = (0..3).map(Static::InverseSpacing).chain([Static::InverseVolume]);
        let inverse_volume = sizes.filter_map(|size| self.slots.of(size)).collect();
        statistics::pooling(name, Pooling { inverse_volume, ..Default::default() })
    }

    /// The limit is that of the central difference of order 8.
    fn largest_cfl(&self) -> f64 {
        1.0
    }
}
