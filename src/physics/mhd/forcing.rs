//! Helical forcing: a plane wave added to the velocity once per step
//! (Brandenburg, Astrophys. J. 550, 824, 2001).

use super::equations::Coefficients;
use super::settings::{self, Convention};
use super::shell::Shell;
use crate::error::Result;
use crate::grid::{GridGeometry, GridPoint, TimeStep, parameters, sheared_offset};
use crate::input::document::{refusal, require};
use crate::math::elementary::sin_cos_of_turns;
use crate::math::formula::number::{NonNegative, Positive};
use crate::math::random::RandomKey;
use crate::math::vector::each_axis;
use crate::math::{Real, Vector};
use std::f64::consts::TAU;

parameters! {
    /// The kick: one step's change of velocity, `re cos(angle) - im sin(angle)`. The angle, in turns, is `phase +
    /// kx i + ky j + kz k` at the point with the indices (i, j, k).
    pub struct Kick from Coefficients::END => { kx, ky, kz, phase, re_x, re_y, re_z, im_x, im_y, im_z, }
}

impl<R: Real> Kick<R> {
    #[inline(always)]
    pub fn at(self, point: &impl GridPoint<Real = R>) -> Vector<R> {
        let turns = Vector([self.kx, self.ky, self.kz]).dot(each_axis!(a => point.index(a))) + self.phase;
        let (sin, cos) = sin_cos_of_turns(turns);
        (Vector([self.re_x, self.re_y, self.re_z]) * cos).plus(Vector([self.im_x, self.im_y, self.im_z]), -sin)
    }
}

/// A forcing mode, as in [`settings::GivenMode`], but with its phase in turns.
#[derive(Clone, Copy)]
struct ForcingMode {
    k: Vector<f64>,
    phase: f64,
    re: Vector<f64>,
    im: Vector<f64>,
}

enum ForcingModes {
    Given(ForcingMode),
    Random(Shell),
}

pub struct Forcing {
    settings: settings::ForcingSettings,
    geometry: GridGeometry,
    modes: ForcingModes,
    /// The size of the kick, divided by the square root of the time step.
    amplitude: f64,
}

impl Forcing {
    pub fn new(settings: &settings::ForcingSettings, sound_speed: f64, geometry: &GridGeometry) -> Result<Self> {
        require(settings.helicity.0.abs() <= 1.0, "mhd.forcing.helicity", "must be from -1 to 1")?;
        let (modes, wave_number) = match (settings.mode, settings.kmin, settings.kmax) {
            (Some(mode), None, None) => {
                let [k, re, im] = [mode.k, mode.re, mode.im].map(|vector| Vector(vector.map(|part| part.0)));
                let is_whole = k.0.iter().all(|k| k.fract() == 0.0);
                require(is_whole, "mhd.forcing.mode.k", "must be whole numbers, which count waves across the box")?;
                let message = "a given mode has the helicity of its `re` and `im`";
                require(settings.helicity.0 == 0.0, "mhd.forcing.helicity", message)?;
                (ForcingModes::Given(ForcingMode { k, phase: mode.phase.0 / TAU, re, im }), mode.kaver.0)
            }
            (None, Some(NonNegative(kmin)), Some(Positive(kmax))) => {
                let largest = Shell::LARGEST_RADIUS;
                require(kmax <= largest, "mhd.forcing.kmax", format_args!("must be at most {largest}"))?;
                let shell = Shell::new(kmin, kmax, geometry.points);
                let message = format!("the grid resolves no integer wave vector with a length from {kmin} to {kmax}");
                require(shell.count() > 0, "mhd.forcing.kmax", message)?;
                let wave_number = match settings.convention {
                    Convention::Textbook => 0.5 * (kmax + kmin) * TAU / geometry.length(0),
                    Convention::Astaroth => 0.5 * (kmax - kmin),
                };
                (ForcingModes::Random(shell), wave_number)
            }
            _ => return Err(refusal("mhd.forcing", "give either `kmin` and `kmax`, or `mode`")),
        };
        let amplitude = settings.magnitude.0 * sound_speed * (wave_number * sound_speed).sqrt();
        Ok(Self { settings: settings.clone(), geometry: *geometry, modes, amplitude })
    }

    /// The kick of one step. It depends on the step alone, so the forcing has no state to save. The `shear_offset` is
    /// that of a shearing box at the end of the step, in units of the box's length along y.
    pub fn kick(&self, step: TimeStep, shear_offset: f64) -> Kick<f64> {
        if step.time + step.dt <= self.settings.start.0 {
            return Kick::default();
        }
        let ForcingMode { k, phase, re, im } = match &self.modes {
            ForcingModes::Given(mode) => ForcingMode { k: sheared(mode.k, shear_offset), ..*mode },
            ForcingModes::Random(shell) => self.draw(shell, self.key(step), shear_offset),
        };
        let [kx, ky, kz] = [0, 1, 2].map(|axis| k[axis] / self.geometry.intervals(axis) as f64);
        let scale = self.amplitude * step.dt.sqrt();
        let [[re_x, re_y, re_z], [im_x, im_y, im_z]] = [re, im].map(|part| (part * scale).0);
        Kick { kx, ky, kz, phase, re_x, re_y, re_z, im_x, im_y, im_z }
    }

    fn key(&self, step: TimeStep) -> RandomKey {
        let settings::Hold { steps, time } = self.settings.hold.unwrap_or_default();
        let by_steps = steps.map_or(if time.is_some() { 0 } else { step.number }, |steps| step.number / steps.0);
        let by_time = time.map_or(0, |time| (step.time / time.0) as u64);
        RandomKey::new(self.settings.seed.0).with(by_steps).with(by_time)
    }

    fn draw(&self, shell: &Shell, key: RandomKey, shear_offset: f64) -> ForcingMode {
        let k = sheared(Vector(shell.vector(key.with(0).below(shell.count())).map(|k| k as f64)), shear_offset);
        let (phase, angle) = (key.with(1).uniform(), TAU * key.with(2).uniform());
        let sigma = self.settings.helicity.0;
        let norm = 1.0 / (1.0 + sigma * sigma).sqrt();
        match self.settings.convention {
            Convention::Textbook => {
                let along = unit(each_axis!(a => k[a] / self.geometry.length(a)));
                let across = perpendicular(along, angle);
                ForcingMode { k, phase, re: across * norm, im: along.cross(across) * (sigma * norm) }
            }
            Convention::Astaroth => {
                let e = perpendicular(k, angle);
                let norm = norm / (k.squared() - each_axis!(a => k[a] * e[a]).squared()).sqrt();
                ForcingMode { k, phase, re: unit(k).cross(k.cross(e)) * (sigma * norm), im: k.cross(e) * norm }
            }
        }
    }
}

/// The nearest wave vector that is shear-periodic at this shear offset.
fn sheared(Vector([kx, ky, kz]): Vector<f64>, shear_offset: f64) -> Vector<f64> {
    Vector([kx + sheared_offset(ky, shear_offset), ky, kz])
}

fn unit(vector: Vector<f64>) -> Vector<f64> {
    vector * (1.0 / vector.squared().sqrt())
}

/// The unit vector at `angle` in the plane perpendicular to `k`.
fn perpendicular(k: Vector<f64>, angle: f64) -> Vector<f64> {
    let other = if k[1] == 0.0 && k[2] == 0.0 { [0.0, 1.0, 0.0] } else { [1.0, 0.0, 0.0] };
    let first = unit(k.cross(Vector(other)));
    (first * angle.cos()).plus(unit(k.cross(first)), angle.sin())
}
