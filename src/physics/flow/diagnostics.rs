//! What a flow reports: its time series, its derived fields, and the reductions of a field.

use super::gas::{Gas, dot};
use super::settings::Form;
use super::space::Space;
use super::viscous::{Gradients, STRESSES};
use super::{FIELDS, Flow, Static, on_walls, statistics};
use crate::error::{Error, Result, suggestion};
use crate::grid::{self, Pass, Point, Pooling, Traced};
use crate::math::elementary::exp;
use crate::math::formula::AXES;
use crate::math::{Precision, Real};
use crate::physics::diagnostics::Report;
use crate::physics::{Diagnostics, Equations, Physics};

#[derive(Clone, Copy)]
pub enum Term {
    One,
    Field(usize),
    Coordinate(usize),
    /// By its place among the [`on_walls::NAMES`].
    OnWalls(usize),
    /// By its place among the [`on_walls::FORCES`].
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
    LimitingRate,
    /// From a pressure that is held in its place.
    Temperature,
}

#[derive(Clone, Copy)]
pub enum Output {
    Plain(Term),
    /// Times [`Space::weight`].
    Weighted(Term),
    ExpSquared(Term),
}

struct Evaluation<'a>(&'a Flow, &'a [Output]);

impl Pass for Evaluation<'_> {
    fn evaluate<P: Point>(&self, point: &mut P) {
        let Self(flow, outputs) = *self;
        for (number, &output) in outputs.iter().enumerate() {
            let value = match output {
                Output::Plain(term) => flow.value(point, term),
                Output::Weighted(term) => flow.value(point, term) * Space { flow, point: &*point }.weight(),
                Output::ExpSquared(term) => exp(flow.value(point, term) + flow.value(point, term)),
            };
            point.store(number, value);
        }
    }
}

impl Flow {
    fn value<R: Real>(&self, point: &impl Point<Real = R>, term: Term) -> R {
        let space = Space { flow: self, point };
        let (gas, gradients) = (Gas::read(point), Gradients::new(&space, 0));
        let (state, vorticity, half) = (gradients.state, gradients.vorticity(), R::of(0.5));
        let pairs = |of: &dyn Fn(usize, usize) -> R| (0..9).fold(R::of(0.0), |sum, n| sum + of(n / 3, n % 3));
        match term {
            Term::One => R::of(1.0),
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
            Term::LimitingRate => space.limiting_rate(&state),
            Term::Temperature => state.temperature / (gas.gas_constant * state.density),
        }
    }

    pub(super) fn trace(&self, outputs: &[Output], precision: Precision) -> Traced {
        Traced::of(&Evaluation(self, outputs), precision)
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
        let ranges = ranges.map(|(name, term)| (Output::Plain(term), Report::Range(name)));
        let integrals =
            conserved.chain(others).chain(forces).map(|(name, term)| (Output::Weighted(term), Report::Integral(name)));
        let (outputs, reports): (Vec<_>, _) = ranges.chain(integrals).unzip();
        Diagnostics::new(&self.geometry, self.trace(&outputs, precision), reports)
    }

    fn quantity(&self, name: &str, precision: Precision) -> Result<Diagnostics> {
        let stored = self.settings.fields().into_iter().map(String::from);
        let known: Vec<_> = stored.zip((0..).map(Term::Field)).chain(self.derived_terms()).collect();
        let Some(&(_, term)) = known.iter().find(|(own, _)| own == name) else {
            let nearest = suggestion(name, known.iter().map(|(own, _)| own.as_str()));
            return Err(Error::input(format!("this case has no field `{name}`{nearest}")));
        };
        let outputs = [Output::Plain(term), Output::ExpSquared(term)];
        Ok(Diagnostics::of_quantity(&self.geometry, outputs, |all| self.trace(all, precision)))
    }

    fn derived(&self, precision: Precision) -> Vec<(String, grid::Term)> {
        let traced = |(name, term)| (name, grid::Term::derived(self.trace(&[Output::Plain(term)], precision)));
        self.derived_terms().into_iter().map(traced).collect()
    }

    fn pooling(&self, name: &str) -> Pooling {
        let sizes = (0..3).map(Static::InverseSpacing).chain([Static::InverseVolume]);
        let inverse_volume = sizes.filter_map(|own| self.slots.of(own)).collect();
        statistics::pooling(name, Pooling { inverse_volume, ..Default::default() })
    }

    /// That of the central difference of order 8.
    fn largest_cfl(&self) -> f64 {
        1.0
    }
}
