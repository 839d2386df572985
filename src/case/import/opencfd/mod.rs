//! Translates an `opencfd-scu.in`, and the files beside it, into the keys of a case file.

mod plate;
mod syntax;

use crate::case::resolve;
use crate::error::{Cause, Context, Error, Result, suggestion};
use crate::grid::GridGeometry;
use crate::input::array::{self, records};
use crate::input::document::{Document, file_value, refusal, table};
use crate::math::formula::AXES;
use crate::output::names;
use std::io::Read;
use std::path::PathBuf;
use syntax::{Line, Lines};
use toml::Value;

const NUMBERS: [(&str, &str); 6] = [
    ("RE", "flow.reynolds"),
    ("AMA", "flow.mach"),
    ("GAMMA", "flow.gamma"),
    ("PR", "flow.prandtl"),
    ("DT", "time.dt"),
    ("END_TIME", "time.end"),
];

const SCHEMES: [(&str, &str); 9] = [
    ("UP7", "upwind7"),
    ("WENO5", "weno5"),
    ("WENO7", "weno7"),
    ("WENO7_SYMBO", "weno7-symbo"),
    ("WENO7_SYMBO_LIM", "weno7-symbo-limited"),
    ("NND2", "nnd2"),
    ("OMP6_HR", "omp6-robust"),
    ("OMP6_LD", "omp6"),
    ("OMP6_CD8", "omp6-central"),
];

/// The points at a boundary face that OpenCFD-SCU's filter leaves alone.
const UNFILTERED: i64 = 6;

struct Importer<'a> {
    lines: Lines,
    document: &'a mut Document,
    points: [usize; 3],
    periodic: [bool; 3],
}

/// Translates the `text` and applies the `overrides`, each of which is `table.key=VALUE`.
pub fn import(text: &str, overrides: &[String], document: &mut Document) -> Result<()> {
    let points = |document: &Document| document.table.get("grid")?.get("points").cloned();
    translate(text, document)?;
    let imported = points(document);
    document.assign_all(overrides)?;
    // The binary files do not hold their shape, so another one with as many points would be read without complaint.
    let values = ["grid", "initial"].into_iter().filter_map(|key| document.table.get(key)?.as_table());
    if points(document) != imported && values.flat_map(toml::Table::values).any(Value::is_table) {
        let message = "the mesh and the initial state fit only GRID_3D; for another grid, write a case with its \
                       coordinates and with initial.from";
        return Err(document.locate(refusal("grid.points", message)));
    }
    Ok(())
}

/// Sets the case's keys. It skips those of the file that change no result here: the layout of the ranks, the boundary
/// closures that ghost cells replace, and the parameters of features that are refused or absent.
fn translate(text: &str, document: &mut Document) -> Result<()> {
    let mut lines = Lines::parse(text, &document.label)?;
    let size = lines.need("GRID_3D")?;
    let (points, periodic) = (size.integers::<3>()?, lines.need("IPERIODIC")?.flags()?);
    let axes_fit = points.iter().all(|count| (1..=GridGeometry::MOST_POINTS_PER_AXIS as i64).contains(count));
    let total: f64 = points.iter().map(|&count| count as f64).product();
    size.require(axes_fit && total <= 2e14, "each axis needs from 1 to 2^24 points, and all have fewer than 2^48")?;
    document.imply("physics", "flow")?;
    document.insert("grid.points", points.to_vec().into(), size.place)?;
    let mut importer = Importer { lines, document, points: points.map(|count| count as usize), periodic };
    importer.method()?;
    importer.events()?;
    let mesh = importer.mesh()?;
    let has_profile = importer.faces(&mesh)?;
    importer.start(has_profile)?;
    // If the last of two values is bad in itself, that is the more useful message.
    importer.lines.conflict.map_or(Ok(()), |conflict| resolve::case(document.clone()).and(Err(conflict)))
}

/// Reads the step in an `Opencfd.msg`: an int32, or digits that someone has typed. No int32 of a step reads as digits.
fn saved_step(path: &std::path::Path) -> Result<i32> {
    let mut bytes = Vec::new();
    array::plain_file(path)?.take(64).read_to_end(&mut bytes).or_input("cannot read it")?;
    let typed = String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').trim().parse().ok();
    let step = typed.or_else(|| bytes.try_into().ok().map(i32::from_le_bytes));
    step.ok_or_else(|| Error::input("it must hold just a step, as an int32 or in digits"))
}

impl Importer<'_> {
    fn set(&mut self, key: &str, value: impl Into<Value>, line: &Line) -> Result<()> {
        self.document.insert(key, value.into(), line.place.clone())
    }

    fn warn(&mut self, message: impl std::fmt::Display) {
        self.document.warnings.push(format!("{}: {message}", self.document.label));
    }

    /// The file with this `name` in the case's folder, if it is there.
    fn beside(&self, name: &str) -> Option<PathBuf> {
        Some(self.document.folder().join(name)).filter(|path| path.exists())
    }

    fn missing(&self, name: &str, remark: &str) -> Error {
        let cause = Cause::MissingFile(self.document.folder().join(name));
        Error::new(cause, format!("there is no {name}{remark} beside it")).at_place(&self.document.label)
    }

    fn flags<const N: usize>(&mut self, key: &str) -> Result<[bool; N]> {
        self.lines.take(key).map_or(Ok([false; N]), |line| line.flags())
    }

    fn refuse_flag(&mut self, key: &str, unsupported: bool, what: &str) -> Result<()> {
        let Some(line) = self.lines.take(key) else { return Ok(()) };
        if line.flags()? == [unsupported] { Err(line.unsupported(what)) } else { Ok(()) }
    }

    fn method(&mut self) -> Result<()> {
        self.refuse_flag("TEST", true, "TEST = 1, for which there is `solver bench`,")?;
        self.refuse_flag("INIT_STAT", false, "INIT_STAT = 0")?;
        for (theirs, ours) in NUMBERS {
            let line = self.lines.need(theirs)?;
            self.set(ours, line.reals::<1>()?[0], &line)?;
        }
        for (theirs, ours) in [("T_REF", "flow.reference_temperature"), ("EPSL_SW", "flow.splitting_epsilon")] {
            if let Some(line) = self.lines.take(theirs)
                && let [value] = line.reals()?
                && (value > 0.0 || theirs == "EPSL_SW")
            {
                self.set(ours, value.abs(), &line)?;
            }
        }
        let line = self.lines.need("SCHEME_INVIS")?;
        let word = line.word()?;
        let Some((_, scheme)) = SCHEMES.iter().find(|(theirs, _)| *theirs == word) else {
            let names = SCHEMES.map(|(name, _)| name);
            let (names, nearest) = (names.join(", "), suggestion(&word, names));
            return Err(line.refusal(format!("`{word:.40}` is not supported by this version{nearest}; it has {names}")));
        };
        self.set("flow.scheme", *scheme, &line)?;
        let ([is_wanted], is_possible) = (self.flags("CHARTERIC")?, word.contains("SYMBO"));
        if is_wanted && !is_possible {
            self.warn(format!("CHARTERIC has no effect on {word}, as in OpenCFD-SCU"));
        }
        let line = self.lines.need("SCHEME_VIS")?;
        let viscous = line.word()?;
        line.require(viscous == "CD6" || viscous == "CD8", format_args!("must be CD6 or CD8, not `{viscous:.40}`"))?;
        self.set("flow.viscous_order", if viscous == "CD6" { 6 } else { 8 }, &line)?;
        self.document.imply("flow.characteristic", is_wanted && is_possible)?;
        self.document.imply("flow.variants", "opencfd-scu")?;
        self.document.imply("flow.positivity", false)?;
        self.document.imply("time.land_on_end", false)
    }

    /// Sets the keys of the mesh, and returns the path of its file.
    fn mesh(&mut self) -> Result<PathBuf> {
        let with_metrics = self.beside("OCFD3d-Jacobi.dat");
        if with_metrics.is_some() {
            self.warn("the metrics are worked out from the coordinates in OCFD3d-Jacobi.dat; its own are not read");
        }
        let missing = || self.missing("OCFD3d-Mesh.dat", "");
        let path = with_metrics.or_else(|| self.beside("OCFD3d-Mesh.dat")).ok_or_else(missing)?;
        for axis in (0..3).filter(|&axis| self.points[axis] > 1) {
            self.document.imply(&format!("grid.{}", AXES[axis]), file_value(&path))?;
        }
        let one_sided = self.flags::<3>("JAC_BOUND")?;
        self.document.imply("grid.spacing", 1)?;
        self.document.imply("grid.one_sided", one_sided.to_vec()).map(|()| path)
    }

    /// Sets `[boundary]`, and returns whether the case has an inflow profile.
    fn faces(&mut self, mesh: &std::path::Path) -> Result<bool> {
        let outflow = |is_on: bool| plate::face("outflow", &[("non_reflecting", Some(is_on.into()))]);
        let mut faces = self.flags::<6>("NON_REFLETION")?.map(outflow).map(Value::Table);
        let line = self.lines.take("IBC");
        let has_profile = match line.as_ref().map(Line::integers).transpose()?.zip(line) {
            Some(([124], line)) => return Err(line.unsupported("IBC = 124, the blunt cone or lifting body,")),
            Some(([108], line)) => self.plate(&line, mesh, &mut faces)?,
            _ => false,
        };
        for axis in (0..3).filter(|&axis| !self.periodic[axis]) {
            self.document.imply(&format!("boundary.{}", AXES[axis]), faces[2 * axis..][..2].to_vec())?;
        }
        Ok(has_profile)
    }

    fn start(&mut self, has_profile: bool) -> Result<()> {
        let saved = self.beside("Opencfd.msg").map(|path| saved_step(&path).map_err(|error| error.at(path.display())));
        let name = saved.transpose()?.and_then(|step| step.try_into().ok()).map(names::opencfd_state);
        let path = match (self.beside(name.as_deref().unwrap_or("opencfd.dat")), name) {
            (Some(path), _) => path,
            (None, None) if has_profile => {
                self.warn("there is no opencfd.dat, so the flow starts as the inflow's profile");
                return Ok(());
            }
            (None, None) => return Err(self.missing("opencfd.dat", "")),
            (None, Some(name)) => return Err(self.missing(&name, ", which Opencfd.msg names,")),
        };
        let clock = array::plain_file(&path).and_then(|file| records::clock(&file));
        let (step, time) = clock.map_err(|error| error.at(path.display()))?;
        self.document.imply("time.first_step", step as i64)?;
        self.document.imply("time.start", time)?;
        records::FIELDS.iter().try_for_each(|field| self.document.imply(&format!("initial.{field}"), file_value(&path)))
    }

    /// Translates the periodic events: reports, saved fields, analyses and filters.
    fn events(&mut self) -> Result<()> {
        self.document.imply("output.opencfd", true)?;
        let mut saves = None;
        for (theirs, ours) in [("KSTEP_SHOW", "output.series.steps"), ("KSTEP_SAVE", "output.opencfd.steps")] {
            let Some(line) = self.lines.take(theirs) else { continue };
            let [steps] = line.integers()?;
            self.set(ours, steps, &line)?;
            saves = (theirs == "KSTEP_SAVE").then_some(steps);
        }
        for (_, line) in self.lines.take_all("ANA_EVENT") {
            match line.integers()? {
                // Every step is checked for values that are not finite and for negative temperatures.
                [100, _] => {}
                [101, steps] => {
                    self.set("flow.statistics.steps", steps, &line)?;
                    if self.beside("opencfd.average").is_some() {
                        self.warn("opencfd.average is not read, so the means start afresh");
                    }
                    saves.map_or(Ok(()), |steps| self.document.imply("output.streams.statistics.steps", steps))?;
                }
                [103, steps] => {
                    self.set("output.streams.q_criterion.steps", steps, &line)?;
                    self.document.imply("output.streams.q_criterion.fields", vec!["q_criterion"])?;
                }
                [code, _] => return Err(line.unsupported(format_args!("the event {code}, unlike 100, 101 and 103,"))),
            }
        }
        self.filters()
    }

    fn filters(&mut self) -> Result<()> {
        let mut filters = Vec::new();
        for (number, line) in self.lines.take_all("FILTER_NPARA") {
            let [steps, x, y, z, bounds @ .., kind] = line.integers::<11>()?;
            if kind != 2 {
                return Err(line.unsupported(format_args!("the filter {kind}, unlike the shock filter 2,")));
            }
            let [strength, threshold, end] = self.lines.need(&format!("FILTER_RPARA{number}"))?.reals()?;
            let within = |axis: usize| {
                let margin = if self.periodic[axis] || self.points[axis] == 1 { 0 } else { UNFILTERED };
                let (first, end) =
                    (bounds[2 * axis].max(margin), bounds[2 * axis + 1].min(self.points[axis] as i64 - margin));
                format!("(index_{0} >= {first}) * (index_{0} < {end})", AXES[axis])
            };
            let axes: Vec<_> = (0..3).filter(|&axis| [x, y, z][axis] == 1).map(|axis| AXES[axis]).collect();
            if !axes.is_empty() && strength != 0.0 {
                filters.push(table([
                    ("steps", Some(steps.into())),
                    ("strength", Some(strength.into())),
                    ("threshold", Some(threshold.into())),
                    ("end", Some(end.into())),
                    ("axes", Some(axes.into())),
                    ("where", Some([0, 1, 2].map(within).join(" * ").into())),
                ]));
                self.set("flow.filter", filters.clone(), &line)?;
            }
            if filters.len() > crate::physics::flow::input::MOST_FILTERS {
                break;
            }
        }
        Ok(())
    }
}
