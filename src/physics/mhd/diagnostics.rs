//! What MHD reports: its time series, its spectra, its derived fields, and the reductions of its fields and vectors.

use super::Mhd;
use super::equations::{MhdSwitches, POTENTIAL, VELOCITY};
use super::formulas::{MhdPoint, Times};
use super::quantities::{DerivedValue, Quantity};
use crate::codegen::trace::Trace;
use crate::error::Result;
use crate::grid::{FieldTerm, Spectrum, Tracer, runge_kutta};
use crate::math::{Precision, Real};
use crate::physics::diagnostics::{Report, find_quantity};
use crate::physics::{Diagnostics, Equations};

impl Mhd {
    /// The fields and the vectors that can be reduced, by name.
    fn quantities(&self) -> Vec<(&'static str, Quantity)> {
        let mut all: Vec<_> = self.switches.fields().into_iter().zip((0..).map(Quantity::Field)).collect();
        all.push(("u", Quantity::StoredVector(VELOCITY)));
        if self.switches.magnetic {
            all.extend([("a", Quantity::StoredVector(POTENTIAL)), ("b", Quantity::MagneticField)]);
        }
        all
    }
}

impl Equations for Mhd {
    fn derived(&self, precision: Precision) -> Vec<(String, FieldTerm)> {
        let built_in = self.switches.named().into_iter().skip(self.switches.fields().len());
        let all = built_in.chain(self.settings.derived.keys().cloned().zip((0..).map(DerivedValue::Formula)));
        let traced = |term| FieldTerm::derived(self.trace(precision, |point| vec![point.value(term)]));
        all.map(|(name, term)| (name, traced(term))).collect()
    }

    fn series(&self, precision: Precision) -> Diagnostics {
        // `|A|` depends on the gauge, and the compression only serves to compute the shock viscosity.
        let ranges = self.quantities().into_iter().filter(|(name, _)| !["a", "compression"].contains(name));
        let ranges = ranges.map(|(name, quantity)| (DerivedValue::Size(quantity), Report::Range(name)));
        let (sizes, mut reports): (Vec<_>, Vec<_>) = ranges.unzip();
        let traced = self.trace(precision, |point| {
            let mut values: Vec<_> = sizes.iter().map(|&size| point.value(size)).collect();
            for (name, integrand) in point.integrands() {
                reports.push(Report::Integral(name));
                values.push(integrand);
            }
            values
        });
        Diagnostics::new(&self.geometry, traced, reports)
    }

    /// A helicity is a difference of squares: `4 l v.curl v = |v + l curl v|^2 - |v - l curl v|^2`.
    /// With `l` halfway between the shortest and the longest waves, neither kind loses more than a digit or two.
    fn spectra(&self, precision: Precision) -> Vec<Spectrum> {
        let (MhdSwitches { magnetic, scalar, .. }, geometry) = (self.switches, &self.geometry);
        let longest = (0..3).filter(|&a| geometry.active()[a]).map(|a| geometry.length(a)).fold(0.0, f64::max);
        let length = (geometry.smallest_spacing() * longest).sqrt() / 4.0;
        let energy = |root| (0..3).map(|axis| (DerivedValue::Component(root, axis), 1.0)).collect();
        let squares = |vector, l: f64| [0, 1, 2].map(|axis| (DerivedValue::WithCurl(vector, axis, l), 0.25 / l));
        let helicity = |vector| [length, -length].map(|l| squares(vector, l)).concat();
        let all = [
            (true, "kinetic_energy", energy(Quantity::SqrtKineticEnergy)),
            (magnetic, "magnetic_energy", energy(Quantity::SqrtMagneticEnergy)),
            (true, "kinetic_helicity", helicity(VELOCITY)),
            (magnetic, "magnetic_helicity", helicity(POTENTIAL)),
            (scalar, "scalar_power", vec![(DerivedValue::Size(Quantity::Field(self.switches.scalar_field())), 1.0)]),
        ];
        let spectrum = |(_, name, rows): (_, _, Vec<_>)| {
            let (values, weights): (Vec<_>, _) = rows.into_iter().unzip();
            // With the weight `sqrt(cell fraction)`, the squares of the amplitudes sum to integrals.
            let amplitudes = |point: &MhdPoint<Tracer>| {
                values.iter().map(|&term| point.value(term) * point.cell_fraction().sqrt()).collect()
            };
            Spectrum { name, terms: self.trace(precision, amplitudes), weights }
        };
        all.into_iter().filter(|&(is_on, ..)| is_on).map(spectrum).collect()
    }

    fn quantity(&self, name: &str, point: &Tracer) -> Result<[Trace; 2]> {
        let quantity = find_quantity(name, self.quantities(), "field or vector")?;
        let point = MhdPoint::new(self, point, Times::read(point).after);
        Ok([DerivedValue::Size(quantity), DerivedValue::ExpSquared(quantity)].map(|term| point.value(term)))
    }

    fn largest_cfl(&self) -> f64 {
        runge_kutta::largest_cfl(&self.geometry, self.switches.magnetic)
    }
}
