//! Translates `IBC = 108`: a plate or a ramp under a given inflow profile, with a strip of blowing and suction.

use super::Importer;
use super::syntax::Line;
use crate::domain::Region;
use crate::error::{Error, Result};
use crate::input::array;
use crate::input::document::{file_value, table};
use crate::math::random::RandomKey;
use crate::physics::flow::input::profile;
use std::f64::consts::{PI, TAU};
use std::path::Path;
use toml::Value;

const MOST_MODES: i64 = 64;
/// Each mode of the blowing is weaker than the one before by this factor.
const MODE_DECAY: f64 = 1.25;

pub fn face(kind: &str, keys: &[(&str, Option<Value>)]) -> toml::Table {
    table([("kind", Some(kind.into()))].into_iter().chain(keys.iter().cloned()))
}

/// The formula of a sum of `count` sines whose weights add up to 1. `angle` gives the argument of each.
fn modes(count: i64, angle: impl Fn(f64) -> String) -> String {
    let weight = |mode: i64| MODE_DECAY.powi(-(mode as i32));
    let total: f64 = (1..=count).map(weight).sum();
    let terms: Vec<_> =
        (1..=count).map(|mode| format!("{:?} * sin({})", weight(mode) / total, angle(mode as f64))).collect();
    if terms.is_empty() { "1".into() } else { format!("({})", terms.join(" + ")) }
}

impl Importer<'_> {
    /// Sets three of the six `faces`, and returns whether the case has an inflow profile.
    pub(super) fn plate(&mut self, choice: &Line, mesh: &Path, faces: &mut [Value; 6]) -> Result<bool> {
        choice.require(!self.periodic[0] && !self.periodic[1], "a plate needs IPERIODIC = 0 along i and j")?;
        let (counts, numbers) = (self.lines.need("BC_NPARA")?, self.lines.need("BC_RPARA")?);
        let [across, in_time, reads_profile, is_slanted] = counts.integers()?;
        let [temperature, amplitude, begin, end, frequency, wall_begin, top_begin, span] = numbers.reals()?;
        if is_slanted != 0 {
            return Err(counts.unsupported("a fourth number other than 0"));
        }
        let most_modes = across.abs().max(in_time);
        counts.require(most_modes <= MOST_MODES, format_args!("there may be at most {MOST_MODES} modes"))?;
        let needs_span = amplitude != 0.0 && across != 0;
        numbers.require(!needs_span || span > 0.0, "the span, which is the eighth number, must be positive")?;

        let [nx, ny, _] = self.points;
        let row = |j: usize| {
            let x = array::binary(mesh, "x", self.points, &|_| Err(Error::input("it is not a mesh of OpenCFD-SCU")));
            x.and_then(|x| x.read(&Region::sized([0, j, 0], [nx, 1, 1]))).map_err(|error| error.at(mesh.display()))
        };
        let (bottom, top) = (row(0)?, row(ny - 1)?);

        let blowing = (amplitude != 0.0 && begin < end).then(|| {
            let angle = format!("({:?} * (x - ({begin:?})))", 10.0 * PI / (begin - end));
            let phase = |mode: f64| TAU * RandomKey::new(0).with(mode as u64).uniform();
            let spanwise = match across {
                ..0 => format!("sin({:?} * z)", -TAU * across as f64 / span),
                _ => modes(across, |mode| format!("{:?} * z + {:?}", TAU * mode / span, mode * phase(mode))),
            };
            let pulses = modes(if frequency > 0.0 { in_time } else { 0 }, |mode| format!("{:?} * t", mode * frequency));
            let streamwise = format!("{:?} * sin({angle}) * (1 - cos({angle}))", amplitude * 4.0 / 27f64.sqrt());
            format!("(x >= {begin:?}) * (x <= {end:?}) * {streamwise} * {spanwise} * {pulses}").into()
        });
        let temperature = (temperature > 0.0).then(|| temperature.into());
        let mut wall = face("wall", &[("temperature", temperature), ("v", blowing)]);
        if bottom.iter().any(|&x| x < wall_begin) {
            wall.insert("where".into(), format!("x >= {wall_begin:?}").into());
            wall.insert("otherwise".into(), "symmetry".into());
        }
        faces[2] = wall.into();

        let mut outer = [0.0, 1.0, 1.0, 0.0, 1.0];
        faces[0] = face("inflow", &[("u", Some(1.into()))]).into();
        if reads_profile == 1 {
            let missing = || counts.refusal("there is no flow1d-inlet.dat to read");
            let path = self.beside("flow1d-inlet.dat").ok_or_else(missing)?;
            outer = profile::rows(&path, Some(ny))?[ny - 1];
            self.set("flow.profile", file_value(&path), &counts)?;
            self.document.imply("flow.profile.by_index", true)?;
            faces[0] = face("inflow", &[("profile", Some(true.into()))]).into();
        }
        let [_, rho, u, v, heat] = outer.map(|value| Some(value.into()));
        let mut top_face = face("inflow", &[("rho", rho), ("u", u), ("v", v), ("t", heat)]);
        if let Some(first @ 1..) = top.as_slice().and_then(|top| top.iter().rposition(|&x| x <= top_begin)) {
            top_face.insert("where".into(), format!("index_x >= {first}").into());
            top_face.insert("otherwise".into(), faces[3].clone());
        }
        faces[3] = top_face.into();
        Ok(reads_profile == 1)
    }
}
