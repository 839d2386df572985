//! Tinker's coordinate, key and parameter files, and the AMOEBA model that they describe. Each rank reads them for itself.
#![allow(unused)]

use crate::domain::Cell;
use crate::error::Result;
use crate::physics::amoeba::{Index, Model};
use std::path::{Path, PathBuf};

/// One frame of an `.xyz` or `.arc` file, in angstrom.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Geometry {
    /// The file, for messages.
    pub origin: String,
    pub title: String,
    pub names: Vec<String>,
    pub types: Vec<u32>,
    pub positions: Vec<[f64; 3]>,
    /// By atom, those that it is bonded to, in ascending order.
    pub neighbors: Vec<Vec<Index>>,
    /// Centred on the origin.
    pub cell: Option<Cell>,
}

impl Geometry {
    /// The first frame.
    pub fn read(path: &Path) -> Result<Self> {
        todo!()
    }

    /// Copies along the edges of the cell.
    pub fn replicate(&self, counts: [usize; 3]) -> Result<Self> {
        todo!()
    }
}

/// The frames of an archive.
pub struct Frames;

impl Frames {
    pub fn open(path: &Path) -> Result<Self> {
        todo!()
    }
}

impl Iterator for Frames {
    type Item = Result<Geometry>;

    fn next(&mut self) -> Option<Self::Item> {
        todo!()
    }
}

/// a, b, c, alpha, beta and gamma.
pub fn lattice(cell: &Cell) -> [f64; 6] {
    todo!()
}

/// The coordinate file that `name` stands for: `.xyz` is optional, and the highest version (`name.xyz_2`) is taken.
pub fn find_xyz(name: &Path) -> Result<PathBuf> {
    todo!()
}

/// The `explicit` key file, or else NAME.key beside the coordinates, or else tinker.key.
pub fn find_key(xyz: &Path, explicit: Option<&Path>) -> Result<Option<PathBuf>> {
    todo!()
}

/// The lines of a key file and of its parameter files.
#[derive(Clone, Debug, Default)]
pub struct Keywords;

impl Keywords {
    /// A key file and the parameter files that it names. The `extra` lines win over it: they are a name for messages
    /// and a text, whose `parameters` replace the key file's and are looked for from `folder`.
    pub fn read(key: Option<&Path>, extra: Option<(&str, &str)>, folder: &Path) -> Result<Self> {
        todo!()
    }

    /// Takes the built-in parameters of [`water`], unless a parameter file is named.
    pub fn or_water(self) -> Self {
        todo!()
    }

    /// The cell in effect, which a geometry needs before it is replicated.
    pub fn cell(&self, geometry: &Geometry) -> Result<Option<Cell>> {
        todo!()
    }
}

/// A value, and the file and line that gave it.
#[derive(Clone, Debug, PartialEq)]
pub struct Given<T> {
    pub value: T,
    pub place: String,
}

/// What the key says about dynamics and minimisation. Words are in lower case, and times in picoseconds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Control {
    pub integrator: Option<Given<String>>,
    pub thermostat: Option<Given<String>>,
    pub barostat: Option<Given<String>>,
    pub tau_temperature: Option<f64>,
    pub tau_pressure: Option<f64>,
    /// Per picosecond.
    pub friction: Option<f64>,
    /// Per atmosphere.
    pub compressibility: Option<f64>,
    pub random_seed: Option<u64>,
    /// As written: Tinker has read it as a time and as a count of inner steps.
    pub respa_inner: Option<Given<f64>>,
    /// In cubic angstrom.
    pub volume_move: Option<f64>,
    /// The mean number of steps between trials.
    pub volume_trial: Option<u64>,
    /// `molecular` or `atomic`.
    pub volume_scale: Option<Given<String>>,
    /// `aniso` or `semi`, where the cell is to change its shape.
    pub pressure_shape: Option<Given<String>>,
    /// Steps between removals of the overall motion, or 0 for none.
    pub remove_inertia: Option<u64>,
    pub list_buffer: Option<f64>,
    pub most_iterations: Option<u64>,
    pub printout: Option<u64>,
    /// Whether `dcd-archive` asks for DCD in place of an `.arc` file.
    pub is_dcd: bool,
    /// Whether `no-coord` asks for no trajectory.
    pub omits_coordinates: bool,
    /// Keywords that ask for further files, such as `save-velocity`.
    pub saves: Vec<Given<String>>,
}

/// A geometry's parameters.
#[derive(Clone, Debug)]
pub struct Assigned {
    pub model: Model,
    pub cell: Option<Cell>,
    pub atomic_numbers: Vec<u8>,
    pub control: Control,
    /// The key and parameter files.
    pub files: Vec<PathBuf>,
    pub warnings: Vec<String>,
}

pub fn assign(geometry: &Geometry, keywords: &Keywords) -> Result<Assigned> {
    todo!()
}

/// A cube of water at 0.997 g/cm^3, for [`Keywords::or_water`].
pub fn water(molecules: usize) -> Result<Geometry> {
    todo!()
}
