//! Walls, which lie on the first and the last layer of an axis.
//!
//! The ghosts of a field that the wall fixes are odd about the wall, and those of a free field are even. The
//! temperature is continued in the same way, and the pressure beyond the wall follows from hydrostatic balance.

use super::Mhd;
use super::equations::{LNRHO, POTENTIAL, VELOCITY};
use super::formulas::MhdPoint;
use super::options::OptionalTerms;
use super::term_formula::TermFormula;
use crate::grid::operators::RADIUS;
use crate::grid::{GridGeometry, GridPoint};
use crate::math::elementary::exp;
use crate::math::formula::{AXES, Function};
use crate::math::vector::each_axis;
use crate::math::{Real, Vector};
use serde::Deserialize;

/// The conditions on one impermeable wall. Without a temperature or a heat flux it is insulating.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MhdWall {
    pub velocity: Slip,
    pub magnetic: MagneticWall,
    pub temperature: Option<TermFormula>,
    /// The heat that enters the box, per unit area and time.
    pub flux: Option<TermFormula>,
    /// The value of the passive scalar. Without one, none of the scalar passes the wall.
    pub scalar: Option<TermFormula>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Slip {
    #[default]
    StressFree,
    NoSlip,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum MagneticWall {
    /// A perfect conductor: the tangential vector potential is 0, so the magnetic field has no normal component.
    #[default]
    #[serde(alias = "perfect-conductor")]
    Conductor,
    /// The normal component of the vector potential is 0, and the magnetic field has no tangential one.
    #[serde(alias = "normal")]
    NormalField,
}

impl MhdWall {
    pub(super) fn formulas(&self) -> impl Iterator<Item = (&str, &TermFormula)> {
        let all = [("temperature", &self.temperature), ("flux", &self.flux), ("scalar", &self.scalar)];
        all.into_iter().filter_map(|(name, formula)| Some((name, formula.as_ref()?)))
    }
}

/// A face of the box that has a wall. `side` is 0 at the low end of the axis, and 1 at the high end.
#[derive(Clone, Copy)]
pub struct WallFace {
    pub axis: usize,
    pub side: usize,
}

/// For m = 1 to 3, the weights by distance, and their divisor, that integrate a degree-7 polynomial from -m to m.
const QUADRATURES: [([f64; RADIUS + 1], f64); RADIUS] = [
    ([4688.0, 1503.0, -72.0, 5.0], 3780.0),
    ([664.0, 1224.0, 342.0, -8.0], 945.0),
    ([272.0, 27.0, 216.0, 41.0], 140.0),
];

/// A ghost's temperature is at least this fraction of the wall's, however steep the gradient.
const COLDEST: f64 = 0.1;

impl WallFace {
    pub fn all(mhd: &Mhd) -> impl Iterator<Item = Self> {
        let bounded = (0..3).filter(|&axis| mhd.geometry.ends.bounded[axis]);
        bounded.flat_map(|axis| [0, 1].map(|side| Self { axis, side }))
    }

    pub fn wall(self, mhd: &Mhd) -> &MhdWall {
        &mhd.settings.walls[self.axis].as_ref().expect("a bounded axis has walls")[self.side]
    }

    pub fn key(self, name: &str) -> String {
        format!("boundary.{}[{}].{name}", AXES[self.axis], self.side)
    }

    /// The global index of the wall along its axis.
    pub fn layer(self, geometry: &GridGeometry) -> usize {
        self.side * (geometry.points[self.axis] - 1)
    }

    /// The offset along the axis of the point that lies this many `layers` beyond the wall.
    pub fn outwards(self, layers: i32) -> i32 {
        if self.side == 0 { -layers } else { layers }
    }

    /// Whether the wall sets a field on itself.
    pub fn fixes(self, mhd: &Mhd, field: usize) -> bool {
        let wall = self.wall(mhd);
        match mhd.switches.fields()[field] {
            "ux" | "uy" | "uz" => field == VELOCITY + self.axis || wall.velocity == Slip::NoSlip,
            "ax" | "ay" | "az" => (field == POTENTIAL + self.axis) == (wall.magnetic == MagneticWall::NormalField),
            "ss" => wall.temperature.is_some(),
            "cc" => wall.scalar.is_some(),
            _ => false,
        }
    }

    /// The value of a field this many `layers` beyond the wall, or with 0 layers the one that the wall fixes.
    pub fn value<P: GridPoint>(self, point: &MhdPoint<P>, field: usize, layers: i32) -> P::Real {
        let line = WallNormalLine { point, face: self, wall: self.wall(point.mhd) };
        let MhdWall { temperature, flux, scalar, .. } = line.wall;
        let is_heated = temperature.is_some() || flux.is_some();
        let is_mirror = !is_heated && line.acceleration(0).is_none();
        match (point.mhd.switches.fields()[field], layers, temperature, scalar) {
            ("ss", 0, Some(temperature), _) => {
                let theta = ln(line.formula(temperature, 0) * point.state().coeffs.inverse_t0);
                line.entropy(theta, line.load(LNRHO, 0))
            }
            ("cc", 0, _, Some(value)) => line.formula(value, 0),
            (_, 0, ..) => Real::of(0.0),
            ("lnrho", ..) if !is_mirror => line.lnrho(layers),
            ("ss", ..) if !is_mirror => line.entropy(line.theta(layers), line.lnrho(layers)),
            _ => line.reflected(field, layers),
        }
    }
}

/// The line of points across a wall. A point is named by the number `n` of layers that it lies beyond the wall, and
/// only those with `n <= 0` can be loaded.
struct WallNormalLine<'a, P: GridPoint> {
    point: &'a MhdPoint<'a, P>,
    face: WallFace,
    wall: &'a MhdWall,
}

impl<R: Real, P: GridPoint<Real = R>> WallNormalLine<'_, P> {
    fn offset(&self, n: i32) -> [i32; 3] {
        each_axis!(a => if a == self.face.axis { self.face.outwards(n) } else { 0 }).0
    }

    fn load(&self, field: usize, n: i32) -> R {
        self.point.load(field, self.offset(n))
    }

    fn formula(&self, formula: &TermFormula, n: i32) -> R {
        let offset = Vector(self.offset(n).map(|distance| R::of(distance.into())));
        self.point.formula_at(formula, self.point.wrapped_indices() + offset)
    }

    fn reflected(&self, field: usize, n: i32) -> R {
        let image = self.load(field, -n.abs());
        let is_odd = n > 0 && self.face.fixes(self.point.mhd, field);
        if is_odd { self.load(field, 0).mul_add(R::of(2.0), -image) } else { image }
    }

    /// `ln(T / T0)`
    fn theta(&self, n: i32) -> R {
        let (Mhd { switches, geometry, .. }, coeffs) = (self.point.mhd, self.point.state().coeffs);
        if !switches.entropy {
            return R::of(0.0);
        }
        let entropy = |n| self.load(switches.entropy_field(), n);
        let inside = |n| entropy(n).mul_add(coeffs.theta_per_entropy, coeffs.theta_of(self.load(LNRHO, n)));
        let (on_wall, image) = (exp(inside(0)), exp(inside(-n.abs())));
        let temperature_ratio = match (&self.wall.temperature, &self.wall.flux) {
            (Some(_), _) if n > 0 => on_wall.mul_add(R::of(2.0), -image),
            (_, Some(flux)) if n > 0 => {
                let gradient = self.formula(flux, 0) * coeffs.inverse_t0 / coeffs.conductivity;
                gradient.mul_add(R::of(f64::from(2 * n) * geometry.spacing[self.face.axis]), image)
            }
            _ => return inside(-n.abs()),
        };
        ln(temperature_ratio.larger(on_wall * R::of(COLDEST)))
    }

    fn entropy(&self, theta: R, lnrho: R) -> R {
        let coeffs = self.point.state().coeffs;
        (theta - coeffs.theta_of(lnrho)) / coeffs.theta_per_entropy
    }

    /// The acceleration along the axis by gravity and rotation, if the case has either.
    fn acceleration(&self, n: i32) -> Option<R> {
        let (settings, axis) = (&self.point.mhd.settings, self.face.axis);
        let velocity = each_axis!(a => self.reflected(VELOCITY + a, n));
        let coriolis = settings.rotation.map(|_| OptionalTerms::read(self.point).coriolis(velocity)[axis]);
        settings.gravity.iter().map(|gravity| self.formula(&gravity[axis], n)).chain(coriolis).reduce(R::add)
    }

    /// The `lnrho` of the `m`th ghost, from the hydrostatic balance `d ln p / dx = rho a / p` between the ghost and its
    /// mirror image, where `ln p = lnrho + theta`.
    fn lnrho(&self, m: i32) -> R {
        let (Mhd { switches, geometry, .. }, coeffs) = (self.point.mhd, self.point.state().coeffs);
        let gamma = if switches.entropy { coeffs.theta_per_lnrho + R::of(1.0) } else { R::of(1.0) };
        let ((weights, divisor), reach) = (QUADRATURES[m as usize - 1], RADIUS as i32);
        let step = f64::from(self.face.outwards(1)) * geometry.spacing[self.face.axis] / divisor;
        let weight = |n: i32| R::of(step * weights[n.unsigned_abs() as usize]);
        let term = |n: i32| Some(weight(n) * self.acceleration(n)? * exp(-self.theta(n)));
        let rise = (-reach..=reach).filter_map(term).reduce(R::add).map(|sum| sum * gamma / coeffs.sound_speed_squared);
        self.load(LNRHO, -m) + rise.into_iter().fold(self.theta(-m) - self.theta(m), R::add)
    }
}

fn ln<R: Real>(x: R) -> R {
    Function::Ln.over([x; 3])
}
