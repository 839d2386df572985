//! What MHD reports: its time series, its spectra, its derived fields, and the reductions of its fields and vectors.

use super::Setup;
use super::equations::{POTENTIAL, Terms, VELOCITY};
use super::passes::Work;
use super::quantities::{Integrand, Quantity, Term};
use crate::error::{Error, Result, suggestion};
use crate::grid::{self, Spectrum};
use crate::math::Precision;
use crate::physics::Diagnostics;
use crate::physics::diagnostics::Report;

impl Setup {
    fn quantities(&self) -> Vec<(&'static str, Quantity)> {
        let mut all: Vec<_> = self.terms.fields().into_iter().zip((0..).map(Quantity::Field)).collect();
        all.push(("u", Quantity::Stored(VELOCITY)));
        if self.terms.magnetic {
            all.extend([("a", Quantity::Stored(POTENTIAL)), ("b", Quantity::MagneticField)]);
        }
        all
    }

    pub fn derived_fields(&self, precision: Precision) -> Vec<(String, grid::Term)> {
        let built_in = self.terms.named().into_iter().skip(self.terms.fields().len());
        let all = built_in.chain(self.settings.derived.keys().cloned().zip((0..).map(Term::Formula)));
        all.map(|(name, term)| (name, grid::Term::derived(self.trace(Work::Terms(&[term]), precision)))).collect()
    }

    pub fn series_columns(&self, precision: Precision) -> Diagnostics {
        let (Terms { magnetic, entropy, scalar, .. }, shear) = (self.terms, self.settings.shear.is_some());
        let integrals = [
            (true, "mass", Integrand::Mass),
            (scalar, "scalar_mass", Integrand::ScalarMass),
            (true, "kinetic_energy", Integrand::KineticEnergy),
            (magnetic, "magnetic_energy", Integrand::MagneticEnergy),
            (entropy, "thermal_energy", Integrand::ThermalEnergy),
            (true, "kinetic_helicity", Integrand::KineticHelicity),
            (magnetic, "magnetic_helicity", Integrand::MagneticHelicity),
            (magnetic, "cross_helicity", Integrand::CrossHelicity),
            (magnetic, "current_helicity", Integrand::CurrentHelicity),
            (shear, "reynolds_stress", Integrand::ReynoldsStress),
            (shear && magnetic, "maxwell_stress", Integrand::MaxwellStress),
        ];
        let integrals = integrals.into_iter().filter(|row| row.0);
        let integrals = integrals.map(|(_, name, own)| (Term::Integrand(own), Report::Integral(name)));
        // The length of the potential depends on the gauge, and the compression is only a means to the viscosity.
        let ranges = self.quantities().into_iter().filter(|(name, _)| !["a", "compression"].contains(name));
        let ranges = ranges.map(|(name, quantity)| (Term::Size(quantity), Report::Range(name)));
        let (terms, reports): (Vec<_>, _) = ranges.chain(integrals).unzip();
        Diagnostics::new(&self.geometry, self.trace(Work::Terms(&terms), precision), reports)
    }

    /// A helicity is a difference of squares: `4 l v.curl v = |v + l curl v|^2 - |v - l curl v|^2`.
    /// With `l` halfway between the shortest and the longest waves, neither kind loses more than a digit or two.
    pub fn spectra(&self, precision: Precision) -> Vec<Spectrum> {
        let (Terms { magnetic, scalar, .. }, geometry) = (self.terms, &self.geometry);
        let longest = (0..3).filter(|&a| geometry.active()[a]).map(|a| geometry.length(a)).fold(0.0, f64::max);
        let length = (geometry.smallest_spacing() * longest).sqrt() / 4.0;
        let energy = |root| (0..3).map(|axis| (Term::Component(root, axis), 1.0)).collect();
        let squares = |vector, l: f64| [0, 1, 2].map(|axis| (Term::WithCurl(vector, axis, l), 0.25 / l));
        let helicity = |vector| [length, -length].map(|l| squares(vector, l)).concat();
        let all = [
            (true, "kinetic_energy", energy(Quantity::RootOfKinetic)),
            (magnetic, "magnetic_energy", energy(Quantity::RootOfMagnetic)),
            (true, "kinetic_helicity", helicity(VELOCITY)),
            (magnetic, "magnetic_helicity", helicity(POTENTIAL)),
            (scalar, "scalar_power", vec![(Term::Size(Quantity::Field(self.terms.scalar_field())), 1.0)]),
        ];
        let spectrum = |(_, name, rows): (_, _, Vec<_>)| {
            let (terms, weights): (Vec<_>, _) = rows.into_iter().unzip();
            Spectrum { name, terms: self.trace(Work::Amplitudes(&terms), precision), weights }
        };
        all.into_iter().filter(|row| row.0).map(spectrum).collect()
    }

    pub fn reductions_of(&self, name: &str, precision: Precision) -> Result<Diagnostics> {
        let known = self.quantities();
        let Some(&(_, quantity)) = known.iter().find(|(own, _)| *own == name) else {
            let nearest = suggestion(name, known.iter().map(|(name, _)| *name));
            return Err(Error::input(format!("this case has no field or vector `{name}`{nearest}")));
        };
        let terms = [Term::Size(quantity), Term::ExpSquared(quantity)];
        Ok(Diagnostics::of_quantity(&self.geometry, terms, |terms| self.trace(Work::Terms(terms), precision)))
    }
}
