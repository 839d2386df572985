//! The equations of compressible MHD at one point.

use super::MhdSettings;
use crate::grid::operators::CentralDifferences;
use crate::grid::{GridGeometry, GridPoint, parameters, runge_kutta};
use crate::math::elementary::{exp, exp_pair};
use crate::math::vector::each_axis;
use crate::math::{Matrix, Real, Vector};

pub const LNRHO: usize = 0;
pub const VELOCITY: usize = 1;
pub const POTENTIAL: usize = 4;

/// The switches that shape the kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MhdSwitches {
    pub entropy: bool,
    pub magnetic: bool,
    pub upwind: bool,
    pub imposed_field: bool,
    pub forcing: bool,
    pub scalar: bool,
    pub shock: bool,
}

impl MhdSwitches {
    /// The evolved fields, and then those of the shock viscosity.
    pub fn fields(&self) -> Vec<&'static str> {
        let groups: [(bool, &[_]); 5] = [
            (true, &["lnrho", "ux", "uy", "uz"]),
            (self.magnetic, &["ax", "ay", "az"]),
            (self.entropy, &["ss"]),
            (self.scalar, &["cc"]),
            (self.shock, &["compression", "shock"]),
        ];
        groups.iter().filter(|(present, _)| *present).flat_map(|(_, names)| names.iter().copied()).collect()
    }

    /// The number of fields that the Runge-Kutta stages advance.
    pub fn evolved(&self) -> usize {
        self.scalar_field() + usize::from(self.scalar)
    }

    pub fn scalar_field(&self) -> usize {
        self.entropy_field() + usize::from(self.entropy)
    }

    #[inline(always)]
    pub fn entropy_field(&self) -> usize {
        if self.magnetic { POTENTIAL + 3 } else { POTENTIAL }
    }
}

parameters! {
    /// The coefficients of `[mhd]`, in the combinations that the equations use.
    pub struct Coefficients from runge_kutta::END => {
        sound_speed_squared,
        inverse_cp,
        /// `theta = ln(T / T0)` is linear in the entropy and in `lnrho`.
        theta_per_entropy,
        theta_per_lnrho,
        lnrho0,
        inverse_t0,
        /// The internal energy per unit mass at the reference temperature, `cv T0`.
        internal_energy,
        inverse_mu0,
        viscosity,
        bulk_viscosity,
        /// `nu / 3 + zeta`
        compressive_viscosity,
        resistivity,
        /// `eta / mu0`
        ohmic,
        conductivity,
        imposed_x,
        imposed_y,
        imposed_z,
        /// The signal speed that would limit the step as much as the viscosities and the resistivity do.
        diffusive_speed,
        /// The signal speed that would limit the step as much as heat conduction does, at unit density.
        conductive_speed,
    }
}

impl Coefficients<f64> {
    pub fn new(settings: &MhdSettings, geometry: &GridGeometry) -> Self {
        let (gamma, cp, mu0) = (settings.gamma.0, settings.cp.0, settings.mu0.0);
        let (nu, zeta, eta) = (settings.viscosity.0, settings.bulk_viscosity.0, settings.resistivity.0);
        let t0 = settings.reference_ln_temperature().exp();
        let [imposed_x, imposed_y, imposed_z] = settings.imposed_field.unwrap_or_default().map(|b| b.0);
        let diffusivity = (4.0 / 3.0 * nu + zeta).max(if settings.magnetic { eta } else { 0.0 });
        let diffusivity = diffusivity.max(settings.scalar.map_or(0.0, |scalar| scalar.diffusivity.0));
        let speed_per_diffusivity = runge_kutta::speed_per_diffusivity(geometry);
        Self {
            sound_speed_squared: settings.sound_speed.0.powi(2),
            inverse_cp: 1.0 / cp,
            theta_per_entropy: gamma / cp,
            theta_per_lnrho: gamma - 1.0,
            lnrho0: settings.lnrho0.0,
            inverse_t0: 1.0 / t0,
            internal_energy: cp / gamma * t0,
            inverse_mu0: 1.0 / mu0,
            viscosity: nu,
            bulk_viscosity: zeta,
            compressive_viscosity: nu / 3.0 + zeta,
            resistivity: eta,
            ohmic: eta / mu0,
            conductivity: settings.conductivity.0,
            imposed_x,
            imposed_y,
            imposed_z,
            diffusive_speed: speed_per_diffusivity * diffusivity,
            conductive_speed: speed_per_diffusivity * gamma * settings.conductivity.0 / cp,
        }
    }
}

impl<R: Real> Coefficients<R> {
    /// The part of `theta` that is due to the density.
    #[inline(always)]
    pub fn theta_of(&self, lnrho: R) -> R {
        self.theta_per_lnrho * (lnrho - self.lnrho0)
    }
}

/// The state of the gas and the magnetic field at a point. Quantities that the switches turn off are never used.
pub struct MhdState<'a, P: GridPoint> {
    switches: MhdSwitches,
    pub at: CentralDifferences<'a, P>,
    pub coeffs: Coefficients<P::Real>,
    pub velocity: Vector<P::Real>,
    pub magnetic_field: Vector<P::Real>,
    pub inverse_density: P::Real,
    /// The temperature over its reference value, `T / T0`, and the inverse of that.
    pub t_ratio: P::Real,
    pub inverse_t_ratio: P::Real,
}

pub struct MhdRates<R> {
    pub lnrho: R,
    pub velocity: Vector<R>,
    pub potential: Vector<R>,
    pub entropy: R,
}

impl<'a, R: Real, P: GridPoint<Real = R>> MhdState<'a, P> {
    #[inline(always)]
    pub fn new(point: &'a P, switches: MhdSwitches, active: [bool; 3]) -> Self {
        let (at, coeffs) = (CentralDifferences { point, active }, Coefficients::read(point));
        let lnrho = at.value(LNRHO);
        let mut magnetic_field = if switches.magnetic { at.curl(POTENTIAL) } else { Vector([R::of(0.0); 3]) };
        if switches.imposed_field {
            magnetic_field = magnetic_field + Vector([coeffs.imposed_x, coeffs.imposed_y, coeffs.imposed_z]);
        }
        let mut ratios = (R::of(1.0), R::of(1.0));
        if switches.entropy {
            let compression = coeffs.theta_of(lnrho);
            ratios = exp_pair(at.value(switches.entropy_field()).mul_add(coeffs.theta_per_entropy, compression));
        }
        let (t_ratio, inverse_t_ratio) = ratios;
        let (velocity, inverse_density) = (at.vector(VELOCITY), exp(-lnrho));
        Self { switches, at, coeffs, velocity, magnetic_field, inverse_density, t_ratio, inverse_t_ratio }
    }

    #[inline(always)]
    pub fn sound_speed_squared(&self) -> R {
        let reference = self.coeffs.sound_speed_squared;
        if self.switches.entropy { reference * self.t_ratio } else { reference }
    }

    /// `mu0 j = grad div A - laplacian A`
    #[inline(always)]
    pub fn curl_of_field(&self, laplacian_of_potential: Vector<R>) -> Vector<R> {
        self.at.grad_div(POTENTIAL) - laplacian_of_potential
    }

    /// The right-hand sides of the continuity, momentum, induction and entropy equations, as `docs/mhd.md` gives them.
    #[inline(always)]
    pub fn rates(&self) -> MhdRates<R> {
        let Self { switches, at, coeffs, velocity, magnetic_field, inverse_density, .. } = self;
        let (u, entropy, zero) = (*velocity, switches.entropy_field(), R::of(0.0));
        let grad_lnrho = at.grad(LNRHO);
        let grad_u: Matrix<R> = each_axis!(a => at.grad(VELOCITY + a));
        let div_u = grad_u.trace();
        // Twice the traceless rate of strain.
        let shear = each_axis!(a => each_axis!(b => match (a.min(b), a.max(b)) {
            (a, b) if a == b => div_u.mul_add(R::of(-2.0 / 3.0), grad_u[a][a] + grad_u[a][a]),
            (a, b) => grad_u[a][b] + grad_u[b][a],
        }));
        let grad_entropy = if switches.entropy { at.grad(entropy) } else { Vector([zero; 3]) };
        let grad_ln_pressure =
            if switches.entropy { grad_lnrho.plus(grad_entropy, coeffs.inverse_cp) } else { grad_lnrho };

        let mut rates = MhdRates {
            lnrho: -u.dot(grad_lnrho) - div_u,
            velocity: (-grad_u.times(u))
                .plus(grad_ln_pressure, -self.sound_speed_squared())
                .plus(at.vector_laplacian(VELOCITY) + shear.times(grad_lnrho), coeffs.viscosity)
                .plus(at.grad_div(VELOCITY), coeffs.compressive_viscosity),
            potential: Vector([zero; 3]),
            entropy: zero,
        };
        // The viscous heating per unit mass.
        let mut heating = (coeffs.bulk_viscosity * div_u).mul_add(div_u, coeffs.viscosity * half_of_square(shear));

        if switches.upwind {
            let speeds = each_axis!(a => u[a].abs());
            rates.lnrho = rates.lnrho + speeds.dot(at.upwinding(LNRHO));
            rates.velocity = rates.velocity + each_axis!(a => speeds.dot(at.upwinding(VELOCITY + a)));
        }
        if switches.magnetic {
            let laplacian = at.vector_laplacian(POTENTIAL);
            let curl = self.curl_of_field(laplacian);
            rates.velocity = rates.velocity.plus(curl.cross(*magnetic_field), coeffs.inverse_mu0 * *inverse_density);
            rates.potential = u.cross(*magnetic_field).plus(laplacian, coeffs.resistivity);
            heating = (coeffs.ohmic * *inverse_density).mul_add(curl.squared(), heating);
        }
        if switches.entropy {
            let grad_theta = (grad_lnrho * coeffs.theta_per_lnrho).plus(grad_entropy, coeffs.theta_per_entropy);
            let laplacian_of_theta =
                at.laplacian(entropy).mul_add(coeffs.theta_per_entropy, at.laplacian(LNRHO) * coeffs.theta_per_lnrho);
            let conduction = coeffs.conductivity * *inverse_density * (laplacian_of_theta + grad_theta.squared());
            rates.entropy = heating.mul_add(coeffs.inverse_t0 * self.inverse_t_ratio, conduction) - u.dot(grad_entropy);
        }
        rates
    }

    /// The speed that limits the step: the flow speed, the fast magnetosonic speed and the diffusive speed together.
    #[inline(always)]
    pub fn signal_speed(&self) -> R {
        let Self { switches, coeffs, inverse_density, .. } = self;
        let (mut wave_squared, mut diffusive) = (self.sound_speed_squared(), coeffs.diffusive_speed);
        if switches.magnetic {
            wave_squared = self.magnetic_field.squared().mul_add(coeffs.inverse_mu0 * *inverse_density, wave_squared);
        }
        if switches.entropy {
            diffusive = diffusive.larger(coeffs.conductive_speed * *inverse_density);
        }
        self.velocity.squared().sqrt() + wave_squared.sqrt() + diffusive
    }
}

/// Half the sum of the squares of a symmetric matrix's elements.
#[inline(always)]
fn half_of_square<R: Real>(matrix: Matrix<R>) -> R {
    let (diagonal, above) = (each_axis!(a => matrix[a][a]), each_axis!(a => matrix[a][(a + 1) % 3]));
    diagonal.squared().mul_add(R::of(0.5), above.squared())
}
