//! The quantities that are derived from the fields at a point, and their names.

use super::equations::{LNRHO, MhdState, MhdSwitches, POTENTIAL, VELOCITY};
use super::formulas::MhdPoint;
use crate::grid::GridPoint;
use crate::math::Real;
use crate::math::elementary::exp;
use crate::math::formula::AXES;
use crate::math::vector::each_axis;

#[derive(Clone, Copy)]
pub enum Quantity {
    Field(usize),
    /// A vector of three stored fields, given by the number of the first.
    Stored(usize),
    MagneticField,
    Vorticity,
    Current,
    /// The vectors whose squares are the kinetic and the magnetic energy density.
    RootOfKinetic,
    RootOfMagnetic,
}

#[derive(Clone, Copy)]
pub enum DerivedValue {
    /// A field, or the length of a vector.
    Size(Quantity),
    Component(Quantity, usize),
    /// The sum over the components of `exp(2 f)`.
    ExpSquared(Quantity),
    /// A component of a stored vector, plus this length times that of its curl.
    WithCurl(usize, usize, f64),
    Density,
    Temperature,
    Pressure,
    Divergence,
    /// A user's formula, by its place in `[mhd.derived]`.
    Formula(usize),
    /// A point's contribution to a volume integral.
    Integrand(Integrand),
}

#[derive(Clone, Copy)]
pub enum Integrand {
    Mass,
    ScalarMass,
    KineticEnergy,
    MagneticEnergy,
    ThermalEnergy,
    KineticHelicity,
    MagneticHelicity,
    CrossHelicity,
    CurrentHelicity,
    ReynoldsStress,
    MaxwellStress,
}

impl MhdSwitches {
    /// The stored fields, and then the derived ones.
    pub fn named(&self) -> Vec<(String, DerivedValue)> {
        let stored = self.fields().into_iter().zip((0..).map(|field| DerivedValue::Size(Quantity::Field(field))));
        let scalars = [
            ("rho", DerivedValue::Density),
            ("T", DerivedValue::Temperature),
            ("p", DerivedValue::Pressure),
            ("divu", DerivedValue::Divergence),
            ("u", DerivedValue::Size(Quantity::Stored(VELOCITY))),
        ];
        let mut all: Vec<_> = stored.chain(scalars).map(|(name, term)| (name.to_owned(), term)).collect();
        let magnetic = [("b", "b", Quantity::MagneticField), ("j", "j", Quantity::Current)];
        let magnetic = magnetic.into_iter().filter(|_| self.magnetic);
        for (name, prefix, vector) in magnetic.chain([("vorticity", "vorticity_", Quantity::Vorticity)]) {
            all.push((name.into(), DerivedValue::Size(vector)));
            all.extend((0..3).map(|axis| (format!("{prefix}{}", AXES[axis]), DerivedValue::Component(vector, axis))));
        }
        all
    }
}

impl<R: Real, P: GridPoint<Real = R>> MhdPoint<'_, P> {
    /// The fraction of the point's cell that lies within the walls.
    pub fn share(&self) -> R {
        self.mhd.geometry.share_of_cell(self, [[true; 2]; 3])
    }

    pub fn value(&self, term: DerivedValue) -> R {
        let state = self.state();
        let MhdState { at, coefficients: given, velocity: u, magnetic_field: b, .. } = &state;
        let (density, half, terms) = (exp(at.value(LNRHO)), R::of(0.5), self.mhd.terms);
        let current = || state.curl_of_field(at.vector_laplacian(POTENTIAL));
        let vector = |quantity| match quantity {
            Quantity::Stored(first) => at.vector(first),
            Quantity::MagneticField => *b,
            Quantity::Vorticity => at.curl(VELOCITY),
            Quantity::Current => current() * given.inverse_mu0,
            Quantity::RootOfKinetic => *u * (half * density).sqrt(),
            Quantity::RootOfMagnetic => *b * (half * given.inverse_mu0).sqrt(),
            Quantity::Field(_) => unreachable!("a field has no components"),
        };
        let per_volume = |integrand| match integrand {
            Integrand::Mass => density,
            Integrand::ScalarMass => density * at.value(terms.scalar_field()),
            Integrand::KineticEnergy => half * density * u.squared(),
            Integrand::MagneticEnergy => half * given.inverse_mu0 * b.squared(),
            Integrand::ThermalEnergy => density * given.internal_energy * state.temperature_ratio,
            Integrand::KineticHelicity => u.dot(vector(Quantity::Vorticity)),
            Integrand::MagneticHelicity => at.vector(POTENTIAL).dot(at.curl(POTENTIAL)),
            Integrand::CrossHelicity => u.dot(*b),
            Integrand::CurrentHelicity => given.inverse_mu0 * b.dot(current()),
            Integrand::ReynoldsStress => density * u[0] * u[1],
            Integrand::MaxwellStress => -(given.inverse_mu0 * b[0] * b[1]),
        };
        match term {
            DerivedValue::Size(Quantity::Field(field)) => at.value(field),
            DerivedValue::Size(quantity) => vector(quantity).squared().sqrt(),
            DerivedValue::Component(quantity, axis) => vector(quantity)[axis],
            DerivedValue::ExpSquared(Quantity::Field(field)) => exp(at.value(field) + at.value(field)),
            DerivedValue::ExpSquared(quantity) => each_axis!(a => exp(vector(quantity)[a])).squared(),
            DerivedValue::WithCurl(first, axis, length) => {
                at.curl(first)[axis].mul_add(R::of(length), at.value(first + axis))
            }
            DerivedValue::Density => density,
            DerivedValue::Temperature => state.temperature_ratio / given.inverse_t0,
            DerivedValue::Pressure if terms.entropy => {
                density * state.sound_speed_squared() / (given.theta_per_lnrho + R::of(1.0))
            }
            DerivedValue::Pressure => density * given.sound_speed_squared,
            DerivedValue::Divergence => at.first(VELOCITY, 0) + at.first(VELOCITY + 1, 1) + at.first(VELOCITY + 2, 2),
            DerivedValue::Formula(number) => {
                self.formula(self.mhd.settings.derived.values().nth(number).expect("it is listed"))
            }
            DerivedValue::Integrand(integrand) if self.mhd.geometry.ends.bounded.contains(&true) => {
                per_volume(integrand) * self.share()
            }
            DerivedValue::Integrand(integrand) => per_volume(integrand),
        }
    }
}
