//! Embedded-atom potentials in the funcfl and setfl formats of DYNAMO. Each rank reads them for itself.

use super::lines::{LineReader, integer, malformed, positive, quoted, real};
use crate::error::{Error, Result};
use crate::input::ensure;
use std::path::{Path, PathBuf};

/// The spline needs 5 points in a table, and resampling drops one.
const FEWEST_POINTS: usize = 6;
const MOST_POINTS: usize = 1 << 20;
const MOST_ELEMENTS: usize = 128;
/// The most values that the tables of all pairs of elements may have together.
const MOST_VALUES: usize = 1 << 25;
/// Hartree times Bohr radius in eV angstrom, to the digits with which funcfl tables were fitted.
const CHARGE_SQUARED: f64 = 27.2 * 0.529;

/// Tables of an embedded-atom potential. They start at 0, and have at least 5 points each.
#[derive(Clone, Debug, Default)]
pub struct EamTables {
    pub density_step: f64,
    pub distance_step: f64,
    pub cutoff: f64,
    /// Above this density the embedding energy goes on linearly.
    pub largest_density: f64,
    /// The embedding energy F of the density, by element.
    pub embedding: Vec<Vec<f64>>,
    /// What an atom adds to the density at a distance, by element.
    pub density: Vec<Vec<f64>>,
    /// The pair energy times the distance, for the elements (0, 0), (1, 0), (1, 1), (2, 0) and so on.
    pub pair: Vec<Vec<f64>>,
    /// The element of each type.
    pub elements: Vec<usize>,
}

#[derive(Clone, Debug)]
pub struct EamPotential {
    pub eam: EamTables,
    /// The mass of each atom type.
    pub masses: Vec<f64>,
    pub units: Tags,
}

/// Each file that has a `UNITS:` tag, and the units that it names.
type Tags = Vec<(PathBuf, String)>;

/// Finds a potential file: at `path`, or else by its name in a folder of `LAMMPS_POTENTIALS`.
pub fn find(path: &Path) -> PathBuf {
    let folders = std::env::var_os("LAMMPS_POTENTIALS").filter(|_| !path.exists());
    let in_folder = |folder: PathBuf| Some(folder.join(path.file_name()?)).filter(|found| found.is_file());
    folders.iter().flat_map(std::env::split_paths).find_map(in_folder).unwrap_or_else(|| path.into())
}

/// Reads the potential of `pair_style eam` from one funcfl file for each type.
pub fn funcfl(files: &[impl AsRef<Path>]) -> Result<EamPotential> {
    let (paths, elements) = distinct(files.iter().map(AsRef::as_ref));
    ensure(paths.len() <= MOST_ELEMENTS, format_args!("a potential may have at most {MOST_ELEMENTS} elements"))?;
    let mut units = Vec::new();
    let files = paths.iter().map(|path| read(path, 1, &mut units, Funcfl::read)).collect::<Result<Vec<_>>>()?;
    let densities = TableAxis::common(files.iter().map(|file| file.axes.densities));
    let distances = TableAxis::common(files.iter().map(|file| file.axes.distances));
    check_size(files.len(), distances.points)?;
    let largest = |of: fn(&TableAxes) -> f64| files.iter().map(|file| of(&file.axes)).fold(0.0, f64::max);
    let charges: Vec<_> = files.iter().map(|file| distances.sample(&file.charge, file.axes.distances)).collect();
    let pair =
        |(a, b): (usize, usize)| charges[a].iter().zip(&charges[b]).map(|(a, b)| CHARGE_SQUARED * a * b).collect();
    let masses = elements.iter().map(|&element| files[element].mass).collect();
    let eam = EamTables {
        density_step: densities.step,
        distance_step: distances.step,
        cutoff: largest(|axes| axes.cutoff),
        largest_density: largest(|axes| axes.densities.end()),
        embedding: files.iter().map(|file| densities.sample(&file.embedding, file.axes.densities)).collect(),
        density: files.iter().map(|file| distances.sample(&file.density, file.axes.distances)).collect(),
        pair: pairs(files.len()).map(pair).collect(),
        elements,
    };
    Ok(EamPotential { eam, masses, units })
}

/// Reads the potential of `pair_style eam/alloy`. `names` has the element of each type, and only those are kept.
pub fn setfl(path: &Path, names: &[impl AsRef<str>]) -> Result<EamPotential> {
    let mut units = Vec::new();
    let (eam, masses) = read(path, 3, &mut units, |lines| {
        let listed = read_elements(lines)?;
        let all = listed.join(" ");
        let index = |name: &str| {
            let absent = || Error::input(format!("the file has no element {}, only {all}", quoted(name)));
            let exact = listed.iter().position(|listed| listed == name);
            exact.or_else(|| listed.iter().position(|listed| listed.eq_ignore_ascii_case(name))).ok_or_else(absent)
        };
        let indices = names.iter().map(|name| index(name.as_ref())).collect::<Result<Vec<_>>>()?;
        let axes = TableAxes::read(lines)?;
        check_size(listed.len(), axes.distances.points)?;
        let (mut masses, mut embedding, mut density) = (Vec::new(), Vec::new(), Vec::new());
        for name in &listed {
            masses.push(read_mass(lines)?);
            embedding.push(read_table(lines, axes.densities, &format!("the embedding energy of {name}"))?);
            density.push(read_table(lines, axes.distances, &format!("the density of {name}"))?);
        }
        let pair = |(a, b): (usize, usize)| {
            read_table(lines, axes.distances, &format!("the pair energy of {} and {}", listed[a], listed[b]))
        };
        let pair = pairs(listed.len()).map(pair).collect::<Result<Vec<_>>>()?;
        let has_more = lines.next_content()? && lines.words().iter().all(|word| real(word, "").is_ok());
        ensure(!has_more, "numbers follow the last table, as in a file for eam/fs or adp, not eam/alloy")?;
        let (used, elements) = distinct(indices.iter().copied());
        let between = |a: usize, b: usize| pair[a.max(b) * (a.max(b) + 1) / 2 + a.min(b)].clone();
        let eam = EamTables {
            density_step: axes.densities.step,
            distance_step: axes.distances.step,
            cutoff: axes.cutoff,
            largest_density: axes.densities.end(),
            embedding: used.iter().map(|&index| embedding[index].clone()).collect(),
            density: used.iter().map(|&index| density[index].clone()).collect(),
            pair: pairs(used.len()).map(|(a, b)| between(used[a], used[b])).collect(),
            elements,
        };
        Ok((eam, indices.iter().map(|&index| masses[index]).collect()))
    })?;
    Ok(EamPotential { eam, masses, units })
}

/// The `items` without repeats, and the index of each item in that list.
fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> (Vec<T>, Vec<usize>) {
    let (mut different, mut indices) = (Vec::new(), Vec::new());
    for item in items {
        let index = different.iter().position(|known| *known == item);
        indices.push(index.unwrap_or(different.len()));
        different.extend(index.is_none().then_some(item));
    }
    (different, indices)
}

fn pairs(elements: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..elements).flat_map(|a| (0..=a).map(move |b| (a, b)))
}

fn check_size(elements: usize, points: usize) -> Result<()> {
    let message = format!("the pairs of {elements} elements at {points} distances make more than 2^25 values");
    ensure(pairs(elements).count() * points <= MOST_VALUES, message)
}

/// Opens a file with this number of title lines, adds its `UNITS:` tag to `units`, and lets `rest` read what follows.
fn read<T>(path: &Path, titles: usize, units: &mut Tags, rest: impl FnOnce(&mut LineReader) -> Result<T>) -> Result<T> {
    let path = find(path);
    let mut lines = LineReader::open(&path)?;
    let result = lines.titles(titles).and_then(|title| {
        let tag = title.split_whitespace().skip_while(|&word| word != "UNITS:").nth(1);
        units.extend(tag.map(|tag| (path, tag.to_lowercase())));
        rest(&mut lines)
    });
    result.map_err(|error| lines.locate(error))
}

/// The next line, which must have at least `count` words.
fn read_line<'a>(lines: &'a mut LineReader, count: usize, what: &str) -> Result<Vec<&'a str>> {
    if !lines.next_content()? {
        return Err(malformed(format!("the file ends before {what}")));
    }
    let words = lines.words();
    if words.len() < count {
        return Err(malformed(format!("expected {what}, not {}", quoted(lines.content()))));
    }
    Ok(words)
}

fn read_elements(lines: &mut LineReader) -> Result<Vec<String>> {
    let words = read_line(lines, 2, "the number of elements and their names")?;
    let count = integer(words[0], "the number of elements on the fourth line of a setfl file", 1..=MOST_ELEMENTS)?;
    ensure(words.len() == count + 1, format_args!("{count} elements have {} names", words.len() - 1))?;
    Ok(words[1..].iter().map(|&name| name.into()).collect())
}

fn read_mass(lines: &mut LineReader) -> Result<f64> {
    let words = read_line(lines, 2, "an element's atomic number and mass")?;
    if words[0].parse::<u32>().is_err() {
        let cause = "the file may have another eam style, or tables longer than it says";
        return Err(malformed(format!("expected an element's atomic number, not {}; {cause}", quoted(words[0]))));
    }
    positive(words[1], "an element's mass")
}

/// As in LAMMPS, a table starts on a new line, and what follows its last value on a line is passed over.
fn read_table(lines: &mut LineReader, axis: TableAxis, what: &str) -> Result<Vec<f64>> {
    let mut values = Vec::new();
    while values.len() < axis.points {
        if !lines.next_content()? {
            let (found, points) = (values.len(), axis.points);
            return Err(malformed(format!("the file ends after {found} of the {points} values of {what}")));
        }
        for word in lines.content().split_whitespace().take(axis.points - values.len()) {
            values.push(real(word, what)?);
        }
    }
    Ok(values)
}

/// The contents of one funcfl file.
struct Funcfl {
    mass: f64,
    axes: TableAxes,
    embedding: Vec<f64>,
    /// The effective charge Z(r). The pair energy is Z_a(r) Z_b(r) / r, in atomic units.
    charge: Vec<f64>,
    density: Vec<f64>,
}

impl Funcfl {
    fn read(lines: &mut LineReader) -> Result<Self> {
        let (mass, axes) = (read_mass(lines)?, TableAxes::read(lines)?);
        let embedding = read_table(lines, axes.densities, "the embedding energy")?;
        let charge = read_table(lines, axes.distances, "the effective charge")?;
        Ok(Self { mass, axes, embedding, charge, density: read_table(lines, axes.distances, "the density")? })
    }
}

/// The line `Nrho drho Nr dr cutoff`.
#[derive(Clone, Copy)]
struct TableAxes {
    densities: TableAxis,
    distances: TableAxis,
    cutoff: f64,
}

impl TableAxes {
    fn read(lines: &mut LineReader) -> Result<Self> {
        let words = read_line(lines, 5, "Nrho drho Nr dr cutoff")?;
        let axis = |words: &[&str], points, step| -> Result<_> {
            let points = integer(words[0], points, FEWEST_POINTS..=MOST_POINTS)?;
            Ok(TableAxis { points, step: positive(words[1], step)? })
        };
        let (densities, distances) = (axis(&words, "Nrho", "drho")?, axis(&words[2..], "Nr", "dr")?);
        ensure((densities.end() + distances.end()).is_finite(), "drho or dr is too large")?;
        Ok(Self { densities, distances, cutoff: positive(words[4], "the cutoff")? })
    }
}

/// The evenly spaced points of a table, which start at 0.
#[derive(Clone, Copy)]
struct TableAxis {
    points: usize,
    step: f64,
}

impl TableAxis {
    fn end(self) -> f64 {
        (self.points - 1) as f64 * self.step
    }

    /// An axis with the coarsest step and the longest range of the `axes`. As in LAMMPS, it stops one point short.
    fn common(axes: impl Iterator<Item = Self>) -> Self {
        let (step, end) = axes.fold((0.0, 0.0), |(step, end), axis| (axis.step.max(step), axis.end().max(end)));
        Self { points: (end / step).round() as usize, step }
    }

    /// Interpolates `values`, which lie on the axis `given`, to this axis by the cubic through the four nearest.
    /// Past the last value the result is constant.
    fn sample(self, values: &[f64], given: Self) -> Vec<f64> {
        let at = |point: usize| {
            // Counting from 1 gives the index the same rounding as in LAMMPS.
            let index = point as f64 * self.step / given.step + 1.0;
            let second = (index as usize).clamp(2, given.points - 2);
            let t = (index - second as f64).min(2.0);
            let weights = [
                -t * (t - 1.0) * (t - 2.0) / 6.0,
                (t * t - 1.0) * (t - 2.0) / 2.0,
                -t * (t + 1.0) * (t - 2.0) / 2.0,
                t * (t * t - 1.0) / 6.0,
            ];
            weights.iter().zip(&values[second - 2..]).map(|(weight, value)| weight * value).sum()
        };
        (0..self.points).map(at).collect()
    }
}
