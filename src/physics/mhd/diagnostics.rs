//! What MHD reports: its time series, its spectra, its derived fields, and the reductions of its fields and vectors.

use super::Mhd;
use super::equations::{MhdSwitches, POTENTIAL, VELOCITY};
use super::formulas::{MhdPoint, Times};
use super::quantities::{DerivedValue, Integrand, Quantity};
use crate::codegen::trace::Trace;
use crate::error::Result;
use crate::grid::{self, Spectrum, TracedPass, Tracer, runge_kutta};
use crate::math::{Precision, Real};
use crate::physics::diagnostics::{Report, find_quantity};
use crate::physics::{Diagnostics, Equations};

impl Mhd {
    /// The fields and the vectors that can be reduced, by name.
    fn quantities(&self) -> Vec<(&'static str, Quantity)> {
        let mut all: Vec<_> = self.terms.fields().into_iter().zip((0..).map(Quantity::Field)).collect();
        all.push(("u", Quantity::Stored(VELOCITY)));
        if self.terms.magnetic {
            all.extend([("a", Quantity::Stored(POTENTIAL)), ("b", Quantity::MagneticField)]);
        }
        all
    }

    fn trace_terms(&self, terms: &[DerivedValue], precision: Precision) -> TracedPass {
        self.trace(precision, |site| terms.iter().map(|&term| site.value(term)).collect())
    }
}

impl Equations for Mhd {
    fn derived(&self, precision: Precision) -> Vec<(String, grid::FieldTerm)> {
        let built_in = self.terms.named().into_iter().skip(self.terms.fields().len());
        let all = built_in.chain(self.settings.derived.keys().cloned().zip((0..).map(DerivedValue::Formula)));
        all.map(|(name, term)| (name, grid::FieldTerm::derived(self.trace_terms(&[term], precision)))).collect()
    }

    fn series(&self, precision: Precision) -> Diagnostics {
        let (MhdSwitches { magnetic, entropy, scalar, .. }, shear) = (self.terms, self.settings.shear.is_some());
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
        let integrals = integrals.into_iter().filter(|&(is_on, ..)| is_on);
        let integrals =
            integrals.map(|(_, name, integrand)| (DerivedValue::Integrand(integrand), Report::Integral(name)));
        // The length of the potential depends on the gauge, and the compression is only a means to the viscosity.
        let ranges = self.quantities().into_iter().filter(|(name, _)| !["a", "compression"].contains(name));
        let ranges = ranges.map(|(name, quantity)| (DerivedValue::Size(quantity), Report::Range(name)));
        let (terms, reports): (Vec<_>, _) = ranges.chain(integrals).unzip();
        Diagnostics::new(&self.geometry, self.trace_terms(&terms, precision), reports)
    }

    /// A helicity is a difference of squares: `4 l v.curl v = |v + l curl v|^2 - |v - l curl v|^2`.
    /// With `l` halfway between the shortest and the longest waves, neither kind loses more than a digit or two.
    fn spectra(&self, precision: Precision) -> Vec<Spectrum> {
        let (MhdSwitches { magnetic, scalar, .. }, geometry) = (self.terms, &self.geometry);
        let longest = (0..3).filter(|&a| geometry.active()[a]).map(|a| geometry.length(a)).fold(0.0, f64::max);
        let length = (geometry.smallest_spacing() * longest).sqrt() / 4.0;
        let energy = |root| (0..3).map(|axis| (DerivedValue::Component(root, axis), 1.0)).collect();
        let squares = |vector, l: f64| [0, 1, 2].map(|axis| (DerivedValue::WithCurl(vector, axis, l), 0.25 / l));
        let helicity = |vector| [length, -length].map(|l| squares(vector, l)).concat();
        let all = [
            (true, "kinetic_energy", energy(Quantity::RootOfKinetic)),
            (magnetic, "magnetic_energy", energy(Quantity::RootOfMagnetic)),
            (true, "kinetic_helicity", helicity(VELOCITY)),
            (magnetic, "magnetic_helicity", helicity(POTENTIAL)),
            (scalar, "scalar_power", vec![(DerivedValue::Size(Quantity::Field(self.terms.scalar_field())), 1.0)]),
        ];
        let spectrum = |(_, name, rows): (_, _, Vec<_>)| {
            let (terms, weights): (Vec<_>, _) = rows.into_iter().unzip();
            // An amplitude has the root of its point's share of a cell, so that the squares sum to integrals.
            let amplitudes =
                |site: &MhdPoint<Tracer>| terms.iter().map(|&term| site.value(term) * site.share().sqrt()).collect();
            Spectrum { name, terms: self.trace(precision, amplitudes), weights }
        };
        all.into_iter().filter(|&(is_on, ..)| is_on).map(spectrum).collect()
    }

    fn quantity(&self, name: &str, point: &Tracer) -> Result<[Trace; 2]> {
        let quantity = find_quantity(name, self.quantities(), "field or vector")?;
        let site = MhdPoint::new(self, point, Times::read(point).after);
        Ok([DerivedValue::Size(quantity), DerivedValue::ExpSquared(quantity)].map(|term| site.value(term)))
    }

    fn largest_cfl(&self) -> f64 {
        runge_kutta::largest_cfl(&self.geometry, self.terms.magnetic)
    }
}
