//! The AMOEBA workloads: a protein in water, and water alone.

use super::timing::REPEATS;
use super::{Bench, Measurement, md};
use crate::case::CaseSource;
use crate::comm::Communicator;
use crate::domain::Machine;
use crate::error::{Context, Error, Result};
use crate::particles::Arithmetic;
use crate::tinker::case::{AmoebaCase, DynamicsMethod};
use crate::tinker::files::XyzFrame;
use crate::tinker::job::nanoseconds_per_day;
use crate::tinker::simulation::AmoebaSimulation;
use std::path::{Path, PathBuf};
use std::rc::Rc;

const CASE: &str = r#"
physics = "amoeba"
time = { dt = 1, steps = 1e9 }

[amoeba]
integrator = "verlet"
temperature = 295
thermostat = "bussi"
seed = 1
keywords = [
    "ewald", "ewald-cutoff 7", "ewald-alpha 0.54459", "pewald-alpha 0.54459", "pme-order 5", "ppme-order 5",
    "vdw-cutoff 9", "polarization mutual", "polar-eps 0.00001", "polar-predict",
]
"#;

/// A system in Tinker's files that the command line names.
pub(super) struct TinkerSystem {
    xyz: PathBuf,
    atoms: usize,
    is_water: bool,
}

impl TinkerSystem {
    /// The system at `path`, if that is a coordinate file or a folder. A folder stands for the one such file in it.
    /// Every rank calls this.
    pub fn find(comm: &Communicator, path: &Path) -> Result<Option<Self>> {
        let Some(xyz) = comm.on_root(|| Self::coordinate_file(path))? else { return Ok(None) };
        let XyzFrame { share, neighbors, .. } = XyzFrame::read(comm, &xyz)?;
        let with_bonds = |count: usize| neighbors.iter().filter(|bonded| bonded.len() == count).count();
        let is_water = share.summed([with_bonds(1), with_bonds(2)]) == [2 * share.total / 3, share.total / 3];
        Ok(Some(Self { xyz, atoms: share.total, is_water }))
    }

    fn coordinate_file(path: &Path) -> Result<Option<PathBuf>> {
        let is_xyz = |path: &Path| path.extension().is_some_and(|end| end.to_string_lossy().starts_with("xyz"));
        let mut candidates = vec![path.to_owned()];
        if path.is_dir() {
            candidates = path.read_dir().or_input(path.display())?.flatten().map(|entry| entry.path()).collect();
        }
        candidates.retain(|path| is_xyz(path));
        match &candidates[..] {
            [xyz] => Ok(Some(xyz.clone())),
            _ if !path.is_dir() => Ok(None),
            all => Err(Error::input(format!("it has {} .xyz files, not one", all.len())).at(path.display())),
        }
    }

    fn xyz_override(&self) -> String {
        format!("amoeba.xyz={}", toml::Value::from(self.xyz.to_string_lossy().as_ref()))
    }
}

pub(super) fn protein(bench: &Bench, arithmetic: Arithmetic) -> Result<Measurement> {
    let given = bench.systems.iter().min_by_key(|given| given.is_water).expect("the workload needs it");
    measure(bench, vec![given.xyz_override()], arithmetic)
}

/// The product of `bench.points` is the number of molecules. A box from a file is tiled to about as many.
pub(super) fn water(bench: &Bench) -> Result<Measurement> {
    let molecules: f64 = bench.points.iter().map(|&count| count as f64).product();
    let Some(given) = bench.systems.iter().find(|given| given.is_water) else {
        let relaxed = "amoeba.minimize={ gradient = 5, iterations = 20 }".into();
        return measure(bench, vec![format!("amoeba.water={molecules:e}"), relaxed], Arithmetic::Mixed);
    };
    let wanted = 3.0 * molecules / given.atoms as f64;
    let side = wanted.cbrt().floor().max(1.0);
    let tilings = [0, 1, 2, 3].map(|longer| [0, 1, 2].map(|axis| side + f64::from(axis < longer)));
    let miss = |copies: &[f64; 3]| (copies.iter().product::<f64>() - wanted).abs();
    let copies = tilings.into_iter().min_by(|a, b| miss(a).total_cmp(&miss(b))).unwrap_or_default();
    measure(bench, vec![given.xyz_override(), format!("amoeba.replicate={copies:?}")], Arithmetic::Mixed)
}

/// Equilibrates with a thermostat, and then times steps at constant energy (NVE).
fn measure(bench: &Bench, mut overrides: Vec<String>, arithmetic: Arithmetic) -> Result<Measurement> {
    let machine = Rc::new(Machine::new(bench.comm, &bench.placement)?);
    let (warm_up, steps) = if machine.has_gpu() { (1000, 100) } else { (20, 10) };
    overrides.push(format!("amoeba.tau_temperature={}", warm_up / 20));
    overrides.push(format!("precision={}", serde_json::json!(arithmetic)));
    let case = CaseSource::text("bench", CASE).document(&overrides).and_then(AmoebaCase::new);
    let setup = Rc::new(bench.comm.agree(case)?.load(bench.comm)?);
    let mut system = AmoebaSimulation::new(&machine, &setup)?;
    system.relax()?;
    system.advance(warm_up)?;
    system.switch_to(DynamicsMethod::plain(1.0))?;
    // These steps fill the history from which the induced dipoles are predicted.
    system.advance(2 * steps)?;
    let earlier_iterations = system.dynamics().statistics().iterations;
    let measurement = system.md.drive(|dynamics| md::time(bench, &machine, dynamics, setup.arithmetic, steps))?;
    let iterations = system.dynamics().statistics().iterations - earlier_iterations;
    let ns_per_day = nanoseconds_per_day(1.0, measurement.seconds_per_step);
    let meshes = setup.model.electrostatics.iter().flat_map(|multipoles| multipoles.ewald);
    let mesh_points: usize = meshes.map(|ewald| ewald.points.iter().product::<usize>()).sum();
    Ok(measurement
        .with("ns_per_day", ns_per_day)
        .with("dipole_iterations_per_step", iterations as f64 / (REPEATS as u64 * steps) as f64)
        .with("temperature", system.value("temperature")?)
        .with("mesh_points", mesh_points as f64))
}
