//! What MHD reports: its time series, its derived fields, and the reductions of its fields and vectors.

use super::Mhd;
use super::equations::{LNRHO, POTENTIAL, State, Terms, VELOCITY};
use crate::error::{Error, Result, suggestion};
use crate::grid::{self, Moment, Pass, Point, Traced};
use crate::math::elementary::exp;
use crate::math::formula::AXES;
use crate::math::vector::each_axis;
use crate::math::{Precision, Real};
use crate::physics::Diagnostics;
use crate::physics::diagnostics::Report;

#[derive(Clone, Copy)]
enum Quantity {
    Field(usize),
    /// Three fields, by the first.
    Stored(usize),
    MagneticField,
    Vorticity,
    Current,
}

#[derive(Clone, Copy)]
enum Term {
    /// A field, or the length of a vector.
    Size(Quantity),
    Component(Quantity, usize),
    /// The sum over the components of `exp(2 f)`.
    ExpSquared(Quantity),
    Density,
    Divergence,
    KineticEnergy,
    MagneticEnergy,
    ThermalEnergy,
    KineticHelicity,
    MagneticHelicity,
    CrossHelicity,
    CurrentHelicity,
    SignalSpeed,
}

struct Evaluation {
    terms: Terms,
    active: [bool; 3],
    outputs: Vec<Term>,
}

impl Pass for Evaluation {
    fn evaluate<P: Point>(&self, point: &mut P) {
        for (output, &term) in self.outputs.iter().enumerate() {
            let value = value(&State::new(point, self.terms, self.active), term);
            point.store(output, value);
        }
    }
}

/// Only ever traced, so it needs no inlining.
fn value<R: Real, P: Point<Real = R>>(state: &State<P>, term: Term) -> R {
    let State { at, given, velocity: u, magnetic_field: b, .. } = state;
    let (density, half) = (exp(at.value(LNRHO)), R::of(0.5));
    let current = || state.curl_of_field(at.vector_laplacian(POTENTIAL));
    let vector = |quantity| match quantity {
        Quantity::Stored(first) => at.vector(first),
        Quantity::MagneticField => *b,
        Quantity::Vorticity => at.curl(VELOCITY),
        Quantity::Current => current() * given.inverse_mu0,
        Quantity::Field(_) => unreachable!("a field has no components"),
    };
    match term {
        Term::Size(Quantity::Field(field)) => at.value(field),
        Term::Size(quantity) => vector(quantity).squared().sqrt(),
        Term::Component(quantity, axis) => vector(quantity)[axis],
        Term::ExpSquared(Quantity::Field(field)) => exp(at.value(field) + at.value(field)),
        Term::ExpSquared(quantity) => each_axis!(a => exp(vector(quantity)[a])).squared(),
        Term::Divergence => at.first(VELOCITY, 0) + at.first(VELOCITY + 1, 1) + at.first(VELOCITY + 2, 2),
        Term::Density => density,
        Term::KineticEnergy => half * density * u.squared(),
        Term::MagneticEnergy => half * given.inverse_mu0 * b.squared(),
        Term::ThermalEnergy => density * given.internal_energy * state.warmth.0,
        Term::KineticHelicity => u.dot(at.curl(VELOCITY)),
        Term::MagneticHelicity => at.vector(POTENTIAL).dot(at.curl(POTENTIAL)),
        Term::CrossHelicity => u.dot(*b),
        Term::CurrentHelicity => given.inverse_mu0 * b.dot(current()),
        Term::SignalSpeed => state.signal_speed(),
    }
}

impl Mhd {
    fn trace(&self, outputs: Vec<Term>, precision: Precision) -> Traced {
        Traced::of(&Evaluation { terms: self.terms, active: self.geometry.active(), outputs }, precision)
    }

    fn diagnostics(&self, rows: impl IntoIterator<Item = (Term, Report)>, precision: Precision) -> Diagnostics {
        let (outputs, reports) = rows.into_iter().unzip();
        Diagnostics::new(&self.geometry, self.trace(outputs, precision), reports)
    }

    fn quantities(&self) -> Vec<(&'static str, Quantity)> {
        let mut all: Vec<_> = self.terms.fields().into_iter().zip((0..).map(Quantity::Field)).collect();
        all.push(("u", Quantity::Stored(VELOCITY)));
        if self.terms.magnetic {
            all.extend([("a", Quantity::Stored(POTENTIAL)), ("b", Quantity::MagneticField)]);
        }
        all
    }

    pub(super) fn trace_speed(&self, precision: Precision) -> Traced {
        self.trace(vec![Term::SignalSpeed], precision)
    }

    pub(super) fn derived_fields(&self, precision: Precision) -> Vec<(String, grid::Term)> {
        let mut all = vec![("rho".to_owned(), Term::Density), ("divu".into(), Term::Divergence)];
        all.push(("u".into(), Term::Size(Quantity::Stored(VELOCITY))));
        let magnetic = [("b", "b", Quantity::MagneticField), ("j", "j", Quantity::Current)];
        let magnetic = magnetic.into_iter().filter(|_| self.terms.magnetic);
        for (name, prefix, vector) in magnetic.chain([("vorticity", "vorticity_", Quantity::Vorticity)]) {
            all.push((name.into(), Term::Size(vector)));
            all.extend((0..3).map(|axis| (format!("{prefix}{}", AXES[axis]), Term::Component(vector, axis))));
        }
        all.into_iter().map(|(name, term)| (name, grid::Term::derived(self.trace(vec![term], precision)))).collect()
    }

    pub(super) fn series_columns(&self, precision: Precision) -> Diagnostics {
        let Terms { magnetic, entropy, .. } = self.terms;
        let integrals = [
            (true, "mass", Term::Density),
            (true, "kinetic_energy", Term::KineticEnergy),
            (magnetic, "magnetic_energy", Term::MagneticEnergy),
            (entropy, "thermal_energy", Term::ThermalEnergy),
            (true, "kinetic_helicity", Term::KineticHelicity),
            (magnetic, "magnetic_helicity", Term::MagneticHelicity),
            (magnetic, "cross_helicity", Term::CrossHelicity),
            (magnetic, "current_helicity", Term::CurrentHelicity),
        ];
        let integrals = integrals.into_iter().filter(|row| row.0).map(|(_, name, term)| (term, Report::Integral(name)));
        // The length of the potential depends on the gauge.
        let ranges = self.quantities().into_iter().filter(|(name, _)| *name != "a");
        let ranges = ranges.map(|(name, quantity)| (Term::Size(quantity), Report::Range(name)));
        self.diagnostics(ranges.chain(integrals), precision)
    }

    pub(super) fn reductions_of(&self, name: &str, precision: Precision) -> Result<Diagnostics> {
        let known = self.quantities();
        let Some(&(_, quantity)) = known.iter().find(|(own, _)| *own == name) else {
            let nearest = suggestion(name, known.iter().map(|(name, _)| *name));
            return Err(Error::input(format!("this case has no field or vector `{name}`{nearest}")));
        };
        let rows = [
            (Term::Size(quantity), Report::Totals),
            (Term::Size(quantity), Report::RootMean("rms", Moment::Square)),
            (Term::ExpSquared(quantity), Report::RootMean("rms_exp", Moment::Value)),
        ];
        Ok(self.diagnostics(rows, precision))
    }
}
