//! The quantities that are derived from the fields at a point, and their names.

use super::Mhd;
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
    StoredVector(usize),
    MagneticField,
    Vorticity,
    Current,
    /// The vectors whose squares are the kinetic and the magnetic energy density.
    SqrtKineticEnergy,
    SqrtMagneticEnergy,
}

#[derive(Clone, Copy)]
pub enum DerivedValue {
    /// The value of a scalar field, or the magnitude of a vector.
    Size(Quantity),
    Component(Quantity, usize),
    /// The sum over the components of `exp(2 f)`, which gives the `rms_exp` of a reduction.
    ExpSquared(Quantity),
    /// For helicity spectra, a component of `v + l curl v`: the first field of `v`, the axis, and the length `l`.
    WithCurl(usize, usize, f64),
    Density,
    Temperature,
    Pressure,
    Divergence,
    /// A user's formula, by its place in `[mhd.derived]`.
    Formula(usize),
}
use DerivedValue::*;

impl MhdSwitches {
    /// The stored fields and then the derived ones, by name.
    pub fn named(&self) -> Vec<(String, DerivedValue)> {
        let stored = self.fields().into_iter().zip((0..).map(|field| Size(Quantity::Field(field))));
        let speed = Size(Quantity::StoredVector(VELOCITY));
        let scalars = [("rho", Density), ("T", Temperature), ("p", Pressure), ("divu", Divergence), ("u", speed)];
        let mut all: Vec<_> = stored.chain(scalars).map(|(name, term)| (name.to_owned(), term)).collect();
        let magnetic = [("b", "b", Quantity::MagneticField), ("j", "j", Quantity::Current)];
        let magnetic = magnetic.into_iter().filter(|_| self.magnetic);
        for (name, prefix, vector) in magnetic.chain([("vorticity", "vorticity_", Quantity::Vorticity)]) {
            all.push((name.into(), Size(vector)));
            all.extend((0..3).map(|axis| (format!("{prefix}{}", AXES[axis]), Component(vector, axis))));
        }
        all
    }
}

impl<R: Real, P: GridPoint<Real = R>> MhdPoint<'_, P> {
    /// The fraction of the point's cell that lies within the walls.
    pub fn cell_fraction(&self) -> R {
        self.mhd.geometry.share_of_cell(self, [[true; 2]; 3])
    }

    pub fn value(&self, term: DerivedValue) -> R {
        let state = self.state();
        let MhdState { at, coeffs, velocity: u, magnetic_field: b, .. } = &state;
        let (density, half, switches) = (exp(at.value(LNRHO)), R::of(0.5), self.mhd.switches);
        let vector = |quantity| match quantity {
            Quantity::StoredVector(first) => at.vector(first),
            Quantity::MagneticField => *b,
            Quantity::Vorticity => at.curl(VELOCITY),
            Quantity::Current => state.curl_of_field(at.vector_laplacian(POTENTIAL)) * coeffs.inverse_mu0,
            Quantity::SqrtKineticEnergy => *u * (half * density).sqrt(),
            Quantity::SqrtMagneticEnergy => *b * (half * coeffs.inverse_mu0).sqrt(),
            Quantity::Field(_) => unreachable!("a field has no components"),
        };
        let gamma = || coeffs.theta_per_lnrho + R::of(1.0);
        match term {
            Size(Quantity::Field(field)) => at.value(field),
            Size(quantity) => vector(quantity).squared().sqrt(),
            Component(quantity, axis) => vector(quantity)[axis],
            ExpSquared(Quantity::Field(field)) => exp(at.value(field) + at.value(field)),
            ExpSquared(quantity) => each_axis!(a => exp(vector(quantity)[a])).squared(),
            WithCurl(first, axis, length) => at.curl(first)[axis].mul_add(R::of(length), at.value(first + axis)),
            Density => density,
            Temperature => state.t_ratio / coeffs.inverse_t0,
            Pressure if switches.entropy => density * state.sound_speed_squared() / gamma(),
            Pressure => density * coeffs.sound_speed_squared,
            Divergence => at.first(VELOCITY, 0) + at.first(VELOCITY + 1, 1) + at.first(VELOCITY + 2, 2),
            Formula(number) => self.formula(self.mhd.settings.derived.values().nth(number).expect("it is listed")),
        }
    }

    /// The integrands of the series' volume integrals, by column.
    pub fn integrands(&self) -> Vec<(&'static str, R)> {
        let (state, Mhd { settings, switches, .. }) = (self.state(), self.mhd);
        let MhdState { at, coeffs, velocity: u, magnetic_field: b, .. } = &state;
        let (density, half, shear) = (exp(at.value(LNRHO)), R::of(0.5), settings.shear.is_some());
        let current = || state.curl_of_field(at.vector_laplacian(POTENTIAL));
        let all: [(bool, _, &dyn Fn() -> R); 11] = [
            (true, "mass", &|| density),
            (switches.scalar, "scalar_mass", &|| density * at.value(switches.scalar_field())),
            (true, "kinetic_energy", &|| half * density * u.squared()),
            (switches.magnetic, "magnetic_energy", &|| half * coeffs.inverse_mu0 * b.squared()),
            (switches.entropy, "thermal_energy", &|| density * coeffs.internal_energy * state.t_ratio),
            (true, "kinetic_helicity", &|| u.dot(at.curl(VELOCITY))),
            (switches.magnetic, "magnetic_helicity", &|| at.vector(POTENTIAL).dot(at.curl(POTENTIAL))),
            (switches.magnetic, "cross_helicity", &|| u.dot(*b)),
            (switches.magnetic, "current_helicity", &|| coeffs.inverse_mu0 * b.dot(current())),
            (shear, "reynolds_stress", &|| density * u[0] * u[1]),
            (shear && switches.magnetic, "maxwell_stress", &|| -(coeffs.inverse_mu0 * b[0] * b[1])),
        ];
        let has_walls = self.mhd.geometry.ends.bounded.contains(&true);
        let weighted = |value| if has_walls { value * self.cell_fraction() } else { value };
        all.into_iter().filter(|&(is_on, ..)| is_on).map(|(_, name, integrand)| (name, weighted(integrand()))).collect()
    }
}
