//! A case with its files read and its defaults filled in.

use super::choice::MethodChooser;
use super::keys::{Amoeba, KeyFile, Minimization, Thermostat, Time, Trajectory, TrajectoryFormat};
use super::restart::Restart;
use super::velocities::{maxwell, without_inertia};
use super::{AmoebaCase, DynamicsMethod, Inheritance, PresentTerms, SeedSource, path_value};
use crate::case::{CheckpointSettings, OutputInterval, changes};
use crate::comm::Communicator;
use crate::device::host;
use crate::error::{Cause, Error, Result};
use crate::forcefield::amoeba::{AmoebaModel, UNITS};
use crate::input::document::{refusal, shortened, table, table_of};
use crate::math::formula::number::{Count, NonNegative, Positive, Whole};
use crate::output::checkpoint::CaseValues;
use crate::particles::Arithmetic;
use crate::tinker::files::{self as tinker, AssignedModel, Keywords, XyzFrame};
use bytesize::ByteSize;
use std::path::{Path, PathBuf};
use toml::{Table, Value};

/// The default number of steps between rows of the series, and between frames.
const USUAL_INTERVAL: u64 = 100;

/// The lists of atoms and of bonded terms hold this rank's share.
pub struct AmoebaSetup {
    pub name: String,
    pub arithmetic: Arithmetic,
    /// The atoms and their bonds, with the positions and the cell at the start.
    pub geometry: XyzFrame,
    pub model: AmoebaModel,
    pub terms: PresentTerms,
    /// The mass of all atoms, in g/mol.
    pub mass: f64,
    /// The minimisation before the dynamics, with its limit of iterations filled in.
    pub minimization: Option<Minimization>,
    /// The method of the dynamics, or `None` if the case only minimises.
    pub method: Option<DynamicsMethod>,
    /// What later jobs of the run must be given, if it has dynamics.
    pub inheritance: Option<Inheritance>,
    /// Whether molecules are written unwrapped, and not moved back into the cell.
    pub unwraps: bool,
    /// The intervals of the series in steps, of which there are none if no `series.csv` is wanted.
    pub series: Vec<u64>,
    /// The steps between frames, and their format.
    pub trajectory: Option<(u64, TrajectoryFormat)>,
    pub checkpoints: Option<CheckpointSettings>,
    pub files: Vec<PathBuf>,
    pub warnings: Vec<String>,
    /// The velocities of a `.dyn` file, unless an initial temperature replaces them.
    velocities: Option<Vec<[f64; 3]>>,
    temperature: f64,
    time: Option<Time>,
    resolved: Table,
}

/// The atoms, their velocities if a `.dyn` file has them, and their parameters.
type InitialSystem = (XyzFrame, Option<Vec<[f64; 3]>>, AssignedModel);

/// The size in bytes of the model for each of a rank's atoms.
pub const HOST_BYTES_PER_ATOM: f64 = 600.0;

impl AmoebaCase {
    /// Loads the case with a fixed default seed, so that benchmarks and studies repeat. Every rank calls this.
    pub fn load(&self, comm: &Communicator) -> Result<AmoebaSetup> {
        self.load_from(comm, SeedSource::Fixed)
    }

    /// Reads Tinker's files, and checks all that can be checked without a device. Every rank calls this.
    pub fn load_from(&self, comm: &Communicator, seed_source: SeedSource) -> Result<AmoebaSetup> {
        let (mut keys, mut files) = (self.keys.clone(), Vec::from_iter(self.document.path.clone()));
        let (geometry, velocities, assigned) = self.read_system(comm, &mut keys, &mut files)?;
        let AssignedModel { model, control, mut warnings, .. } = assigned;
        warnings.extend(self.document.warnings.iter().cloned());
        let locate = |error: Error| if error.key().is_some() { self.document.locate(error) } else { error };
        if keys.pressure.is_some() && geometry.cell.is_none() {
            return Err(locate(refusal("amoeba.pressure", "a constant pressure needs a periodic cell")));
        }
        let of_dynamics = control.refusal_of_dynamics.clone().or_else(|| self.refusal_of_colvars());
        let refused = control.refusal_of_motion.clone().or(of_dynamics.filter(|_| self.time.is_some()));
        comm.agree(refused.map_or(Ok(()), Err))?;
        let dt = self.time.and_then(|time| time.dt).map_or(UNITS.dt, |dt| dt.0);
        let time = self.time.map(|time| Time { dt: Some(Positive(dt)), ..time });
        let inheritance = time.map(|_| seed_source.choose_seed(&mut keys, control.random_seed));
        let choose = |inheritance| {
            let atoms = model.share.total;
            MethodChooser { keys: &mut keys, control: &control, inheritance, atoms, warnings: &mut warnings }.method(dt)
        };
        let method = inheritance.map(choose).transpose().map_err(locate)?;
        if let Some(minimization) = &mut keys.minimize {
            minimization.iterations.get_or_insert(Whole(control.most_iterations.unwrap_or(1_000_000)));
        }
        let velocities = velocities.filter(|_| keys.initial_temperature.is_none());
        if velocities.is_none() && method.is_some() {
            keys.initial_temperature.get_or_insert(NonNegative(keys.temperature.map_or(0.0, |kelvin| kelvin.0)));
        }

        let printout = control.printout.unwrap_or(if method.is_some() { USUAL_INTERVAL } else { 1 }).max(1);
        let frame_time = self.trajectory.and_then(|frames| Some(frames.time?.0));
        let usual_series = OutputInterval { steps: Some(printout), time: frame_time };
        let series = self.series.map(|schedule| if schedule.repeats() { schedule } else { usual_series });
        let is_omitted = method.is_none() || (control.omits_coordinates && self.is_command);
        let trajectory = self.trajectory.filter(|_| !is_omitted).map(|frames| {
            let usual = if control.is_dcd { TrajectoryFormat::Dcd } else { TrajectoryFormat::Arc };
            let every = OutputInterval::new(frames.steps, frames.time).in_steps(dt).into_iter().min();
            (every.unwrap_or(USUAL_INTERVAL), frames.format.unwrap_or(usual))
        });
        let unsaved = control.saves.iter().filter(|_| method.is_some());
        warnings.extend(unsaved.map(|line| format!("{}: the files of `{}` are not written", line.place, line.value)));

        let arithmetic = arithmetic(&model, self.arithmetic, &mut warnings);
        let or_false = |given: Option<Value>| given.or(Some(false.into()));
        let frames =
            |(steps, format)| toml_value(Trajectory { steps: Some(Count(steps)), time: None, format: Some(format) });
        let output = table([
            ("series", or_false(series.map(|keys| keys.table().into()))),
            ("trajectory", or_false(trajectory.map(frames))),
            ("checkpoints", or_false(self.checkpoints.map(|keys| keys.table().into()))),
        ]);
        let time_keys = |time: Time| Table::from_iter(table_of(&time).into_iter().chain(self.max_drift.entry())).into();
        Ok(AmoebaSetup {
            name: self.document.name.clone(),
            arithmetic,
            geometry,
            terms: PresentTerms::of(&model),
            mass: comm.sum_in_order(model.sites.iter().map(|site| [site.mass]))[0],
            model,
            minimization: keys.minimize,
            method,
            inheritance,
            unwraps: control.unwraps,
            series: series.map_or(Vec::new(), |schedule| schedule.in_steps(dt)),
            trajectory,
            checkpoints: self.checkpoints,
            files,
            warnings,
            velocities,
            temperature: keys.initial_temperature.map_or(0.0, |kelvin| kelvin.0),
            time,
            resolved: table([
                ("physics", Some("amoeba".into())),
                ("precision", Some(toml_value(arithmetic))),
                ("folder", Some(path_value(&self.folder))),
                ("amoeba", Some(toml_value(keys))),
                ("time", time.map(time_keys)),
                ("output", Some(output.into())),
            ]),
        })
    }

    /// No keyword turns on Tinker-HP's collective variables, but a file beside the coordinates does.
    fn refusal_of_colvars(&self) -> Option<Error> {
        let path = self.xyz_file()?.with_extension("colvars");
        let why = "Tinker-HP would bias the dynamics by this file, which is not supported; move it away to run without";
        path.exists().then(|| Error::new(Cause::Unsupported, why).at_place(path.display()))
    }

    /// Reads Tinker's files, and adds their paths to `files`. The key file that is found is entered in `keys`.
    fn read_system(&self, comm: &Communicator, keys: &mut Amoeba, files: &mut Vec<PathBuf>) -> Result<InitialSystem> {
        let (folder, copies) = (shortened(&self.folder), self.copies());
        let located = |key: &'static str| move |error: Error| self.document.locate(error.at_key(key));
        let times = copies.iter().map(|&count| count as f64).product::<f64>();
        let (xyz, molecules) = (keys.xyz.as_ref().map(|path| folder.join(path)), keys.water.map_or(0, |count| count.0));
        let mut geometry = match &xyz {
            Some(path) => XyzFrame::read(comm, path)?,
            None => check_memory(comm, 3.0 * molecules as f64)
                .and_then(|()| tinker::water(comm, molecules as usize))
                .map_err(located("amoeba.water"))?,
        };
        check_memory(comm, times * geometry.share.total as f64).map_err(located("amoeba.replicate"))?;

        let key = match (&keys.key, &xyz) {
            (Some(KeyFile::Named(path)), _) => Some(folder.join(path)),
            (Some(KeyFile::Sought(false)), _) | (_, None) => None,
            (_, Some(xyz)) => comm.agree(tinker::find_key(xyz, None))?,
        };
        let from_folder = |path: &Path| {
            let path = std::path::absolute(path).unwrap_or(path.into());
            KeyFile::Named(path.strip_prefix(&self.folder).unwrap_or(&path).into())
        };
        keys.key = Some(key.as_deref().map_or(KeyFile::Sought(false), from_folder));
        let parameters = keys.parameters.iter().map(Keywords::parameters_line);
        let ewald = (xyz.is_none() && key.is_none()).then(|| "ewald".into());
        let lines = keys.keywords.iter().cloned().chain(parameters).chain(ewald).collect::<Vec<_>>().join("\n");
        let label = format!("{}: amoeba.keywords", self.document.place("amoeba.keywords"));
        let extra = (!lines.is_empty()).then_some((&*label, &*lines));
        let mut keywords = comm.agree(Keywords::read(key.as_deref(), extra, &folder))?;
        if xyz.is_none() {
            keywords = keywords.or_water();
        }
        (geometry.cell, keywords.copies) = (keywords.cell(&geometry)?, Some(copies));

        let restart_file = keys.restart.as_ref().map(|path| folder.join(path));
        let read_restart = |path: &PathBuf| Restart::read(path, &geometry.share, geometry.cell.is_some());
        let restart = restart_file.as_ref().map(read_restart).transpose()?;
        let restart = restart.map(|Restart { cell, positions, velocities }| {
            (XyzFrame { cell, positions, ..geometry.clone() }, velocities)
        });
        let tiled = |geometry: XyzFrame| {
            if times > 1.0 { geometry.replicate(copies).map_err(located("amoeba.replicate")) } else { Ok(geometry) }
        };
        let mut geometry = tiled(geometry)?;
        let assigned = tinker::assign(&geometry, &keywords)?;
        if times > 1.0 && !assigned.model.restraints.is_empty() {
            return Err(located("amoeba.replicate")(Error::input("a system with restraints cannot be copied")));
        }
        geometry.cell = assigned.cell;
        files.extend(xyz.into_iter().chain(restart_file).chain(assigned.files.iter().cloned()));
        let Some((moved, velocities)) = restart else { return Ok((geometry, None, assigned)) };
        let velocities =
            tinker::copied(&moved.share, &geometry.share, |place| [velocities[place]], |_, given| given[0]);
        Ok((tiled(moved)?, Some(velocities), assigned))
    }
}

fn toml_value(value: impl serde::Serialize) -> Value {
    Value::try_from(value).expect("it came from TOML")
}

/// Fails unless each rank has room for its share of the parameters of so many `atoms`.
fn check_memory(comm: &Communicator, atoms: f64) -> Result<()> {
    let needed = ByteSize((atoms / comm.size() as f64 * HOST_BYTES_PER_ATOM) as u64);
    let free = ByteSize(host::free_memory());
    let message = format!("each rank needs about {needed} for the parameters of {atoms} atoms, and {free} is free");
    comm.agree(if needed <= free { Ok(()) } else { Err(Error::new(Cause::OutOfMemory, message)) })
}

/// The arithmetic in which `model` is computed: the `wanted` one, unless that is mixed and the model has no cutoff.
pub fn arithmetic(model: &AmoebaModel, wanted: Arithmetic, warnings: &mut Vec<String>) -> Arithmetic {
    let lacks_cutoff = model.van_der_waals.iter().any(|vdw| vdw.cutoff.is_none())
        || model.electrostatics.iter().any(|multipoles| multipoles.cutoff.is_none());
    if wanted == Arithmetic::Mixed && lacks_cutoff {
        warnings.push("mixed precision needs cutoffs, so this system is computed in f64".into());
        return Arithmetic::F64;
    }
    wanted
}

impl AmoebaSetup {
    /// A case file that repeats the run from any folder.
    pub fn resolved(&self) -> String {
        self.resolved.to_string()
    }

    /// Makes the resolved case name a `copy` of its `.dyn` file, if it has one.
    pub fn name_dyn(&mut self, copy: &Path) {
        self.resolved["amoeba"].get_mut("dyn").into_iter().for_each(|name| *name = path_value(copy));
    }

    /// All values that could make two jobs of a run differ, by dotted key. A drawn seed is left out, as jobs inherit it.
    pub fn settings(&self) -> CaseValues {
        let mut all = changes::flattened(&self.resolved);
        all.remove("folder");
        if all.remove("amoeba.seed_is_drawn").is_some() {
            all.remove("amoeba.seed");
        }
        all
    }

    /// The step at which the run ends, if its time step has had the current length since `step` and `time`.
    pub fn last_step(&self, (step, time): (u64, f64)) -> u64 {
        let Some(Time { dt: Some(Positive(dt)), steps, end }) = self.time else { return 0 };
        // A quotient that rounding has lifted just past a whole number is that number.
        let by_end = end.map(|end| step + ((end.0 * (1.0 - 1e-12) - time) / dt).ceil().min((1u64 << 53) as f64) as u64);
        steps.map(|steps| steps.0).into_iter().chain(by_end).min().unwrap_or(0)
    }

    /// The degrees of freedom that the temperature leaves out, one for each conserved component of momentum.
    pub fn constraints(&self) -> u64 {
        match (self.method.and_then(|method| Some(method.heat?.kind)), self.model.share.total) {
            (Some(Thermostat::NoseHoover), _) => 3,
            (thermostat, _) if thermostat == Some(Thermostat::Langevin) || !self.model.restraints.is_empty() => 0,
            (_, atoms) if atoms == 1 || self.geometry.cell.is_some() => 3,
            (_, 2) => 5,
            _ => 6,
        }
    }

    /// The velocities of this rank's atoms when the dynamics starts from these `positions`. Every rank calls this.
    pub fn velocities(&self, positions: &[[f64; 3]]) -> Vec<[f64; 3]> {
        let seed = self.method.map_or(0, |method| method.seed);
        let (model, constraints) = (&self.model, self.constraints());
        let removes_inertia = self.method.and_then(|method| self.inertia_interval(method)).is_some();
        match &self.velocities {
            None => maxwell(model, positions, self.temperature, constraints, seed),
            // Without a cell the forces conserve angular momentum, so removing it once at the start is enough.
            Some(given) if constraints > 3 && removes_inertia => without_inertia(given, model, positions, true),
            Some(given) => given.clone(),
        }
    }

    /// The steps between removals of the total momentum, unless friction or restraints keep it from being conserved.
    pub fn inertia_interval(&self, method: DynamicsMethod) -> Option<u64> {
        let is_isolated = self.model.restraints.is_empty() && self.constraints() > 0;
        Some(method.remove_inertia).filter(|&steps| steps > 0 && is_isolated)
    }

    /// The log's line on the seed, if the run uses random numbers.
    pub fn describe_seed(&self) -> Option<String> {
        let is_used = self.temperature > 0.0 || self.method?.heat.is_some();
        let Inheritance { seed, is_drawn, .. } = self.inheritance.filter(|_| is_used)?;
        let advice = format!(", drawn at random; `randomseed {seed}` or the run's case.toml repeats the run");
        Some(format!("random seed: {seed}{}", if is_drawn { &advice } else { "" }))
    }

    pub fn describe_velocities(&self) -> String {
        match self.velocities {
            Some(_) => "with the velocities of the .dyn file".into(),
            None if self.temperature == 0.0 => "from rest".into(),
            None => format!("with Maxwell's velocities at {} K", self.temperature),
        }
    }
}
