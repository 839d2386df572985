//! `solver bench`. Each workload times whole steps through the code that a run uses, without set-up.

mod amoeba;
mod comparisons;
mod flow;
mod md;
mod output;
mod splitting;
mod timing;
mod wave;
mod workloads;

pub use timing::seconds_per_step;
pub use workloads::WORKLOADS;

use crate::comm::Communicator;
use crate::domain::{Machine, Placement};
use crate::error::{Error, Result, suggestion};
use serde::Serialize;
use serde_json::{Map, Value};
use std::path::Path;

/// Where, and on what grid, a workload runs.
struct Bench<'a> {
    comm: &'a Communicator,
    placement: Placement,
    /// Whether the command line's placement has a GPU.
    has_gpu: bool,
    points: [usize; 3],
    /// The EAM potential that the command line names.
    potential: Option<&'a Path>,
    systems: &'a [amoeba::TinkerSystem],
    /// The ranks that time separate systems of atoms at once, if `comm` is one of them alone.
    peers: Option<&'a Communicator>,
}

#[derive(Default, Serialize)]
pub struct Measurement {
    pub workload: &'static str,
    pub device: String,
    pub precision: &'static str,
    pub size: [usize; 3],
    pub seconds_per_step: f64,
    pub ns_per_point: f64,
    pub ranks: usize,
    pub blocks: usize,
    pub threads: usize,
    pub kernel: Option<String>,
    /// Further results of the workload, by name.
    #[serde(flatten)]
    pub figures: Map<String, Value>,
}

impl Measurement {
    /// The time of a step of a grid of `size`, or of `size[0]` atoms.
    fn new(machine: &Machine, precision: &'static str, size: [usize; 3], seconds_per_step: f64) -> Self {
        let (device, threads) = (machine.ranks[0].devices[0].clone(), machine.ranks[0].threads);
        let (ranks, blocks) = (machine.comm.size(), machine.blocks());
        Self { device, precision, size, ranks, blocks, threads, ..Self::default() }.with_time(seconds_per_step)
    }

    fn with_time(self, seconds_per_step: f64) -> Self {
        let ns_per_point = 1e9 * seconds_per_step / self.size.iter().product::<usize>() as f64;
        Self { seconds_per_step, ns_per_point, ..self }
    }

    fn with(mut self, name: &str, figure: f64) -> Self {
        self.figures.insert(name.into(), figure.into());
        self
    }
}

/// Measures the workloads with these `names`, or without names all that this job can run.
/// A name that has a dot or a slash is a file or a folder that a workload needs, and `points` replaces their grids.
/// Every rank calls this.
pub fn run(
    names: &[String],
    points: Option<[usize; 3]>,
    comm: &Communicator,
    placement: &Placement,
    report: &mut dyn FnMut(Measurement) -> Result<()>,
) -> Result<()> {
    let by_name = |name: &str| WORKLOADS.iter().find(|workload| workload.name.eq_ignore_ascii_case(name));
    let is_path = |name: &&String| name.contains(['.', '/']) || (by_name(name).is_none() && Path::new(name).is_dir());
    let (paths, names): (Vec<_>, Vec<_>) = names.iter().partition(is_path);
    let (mut files, mut systems) = (Vec::new(), Vec::new());
    for path in paths {
        match amoeba::TinkerSystem::find(comm, path.as_ref())? {
            Some(system) => systems.push(system),
            None => files.push(path),
        }
    }
    if let [_, second, ..] = files[..] {
        return Err(Error::input(format!("`{second}` is a second potential file, and the workloads take one")));
    }
    let find = |name: &&String| {
        let nearest = || suggestion(name, WORKLOADS.iter().map(|known| known.name));
        by_name(name).ok_or_else(|| Error::input(format!("unknown workload `{name}`{}", nearest())))
    };
    let named = names.iter().map(find).collect::<Result<Vec<_>>>()?;
    let (potential, has_gpu) = (files.first().map(Path::new), Machine::new(comm, placement)?.has_gpu());
    let (systems, placement) = (&systems, placement.clone());
    let mut bench = Bench { comm, potential, systems, placement, has_gpu, points: [0; 3], peers: None };
    let mut chosen = Vec::new();
    for workload in if names.is_empty() { WORKLOADS.iter().collect() } else { named } {
        match workload.needs.iter().find(|need| !(need.is_met)(&bench)).map(|need| need.what) {
            Some(need) if names.is_empty() => tracing::info!("leaving out {}, which needs {need}", workload.name),
            Some(need) => return Err(Error::input(format!("the workload {} needs {need}", workload.name))),
            None => chosen.push(workload),
        }
    }
    for workload in chosen {
        bench.points = points.unwrap_or(workload.points[usize::from(!has_gpu)]);
        let measurement = (workload.measure)(&bench).map_err(|error| error.at(workload.name))?;
        report(Measurement { workload: workload.name, ..measurement })?;
    }
    Ok(())
}
