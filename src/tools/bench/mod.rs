//! `solver bench`. Each workload times whole steps through the code that a run uses, without set-up.

mod amoeba;
mod comparisons;
mod flow;
mod md;
mod output;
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

pub struct Workload {
    pub name: &'static str,
    pub summary: &'static str,
    needs: &'static [Need],
    /// The grid on GPUs, and on CPUs.
    points: [[usize; 3]; 2],
    measure: fn(&Bench) -> Result<Measurement>,
}

/// What a workload cannot run without.
#[derive(Clone, Copy)]
enum Need {
    Gpu,
    OneRank,
    SeveralRanks,
    Potential,
    Protein,
}

/// Where, and on what grid, a workload runs.
struct Bench<'a> {
    comm: &'a Communicator,
    placement: Placement,
    points: [usize; 3],
    /// The EAM potential that the command line names.
    file: Option<&'a Path>,
    systems: &'a [amoeba::TinkerSystem],
}

#[derive(Serialize)]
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
    /// What the workload finds besides its time.
    #[serde(flatten)]
    pub figures: Map<String, Value>,
}

impl Measurement {
    /// The time of a step of a grid of `size`, or of `size[0]` atoms.
    fn new(machine: &Machine, precision: &'static str, size: [usize; 3], seconds_per_step: f64) -> Self {
        Self {
            workload: "",
            device: machine.ranks[0].devices[0].clone(),
            precision,
            size,
            seconds_per_step,
            ns_per_point: 1e9 * seconds_per_step / size.iter().product::<usize>() as f64,
            ranks: machine.comm.size(),
            blocks: machine.blocks(),
            threads: machine.ranks[0].threads,
            kernel: None,
            figures: Map::new(),
        }
    }

    fn with(mut self, name: &str, figure: f64) -> Self {
        self.figures.insert(name.into(), figure.into());
        self
    }
}

impl Need {
    /// What is missing on `bench`, in words.
    fn unmet(self, bench: &Bench, has_gpu: bool) -> Option<&'static str> {
        let (ranks, has_potential, has_system) = (bench.comm.size(), bench.file.is_some(), !bench.systems.is_empty());
        match self {
            Self::Gpu => (!has_gpu).then_some("a GPU"),
            Self::OneRank => (ranks > 1).then_some("a single rank"),
            Self::SeveralRanks => (ranks == 1).then_some("two ranks or more"),
            Self::Potential => (!has_potential)
                .then_some("the file of a copper potential as a further argument, such as Cu_u3.eam of LAMMPS"),
            Self::Protein => {
                (!has_system).then_some("Tinker's .xyz file of DHFR, or its folder, as a further argument")
            }
        }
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
    mut report: impl FnMut(Measurement) -> Result<()>,
) -> Result<()> {
    let by_name = |name: &str| WORKLOADS.iter().find(|workload| workload.name.eq_ignore_ascii_case(name));
    let is_path = |name: &&String| name.contains(['.', '/']) || (by_name(name).is_none() && Path::new(name).is_dir());
    let (paths, names): (Vec<_>, Vec<_>) = names.iter().partition(is_path);
    let (mut files, mut systems) = (Vec::new(), Vec::new());
    for path in paths {
        match comm.agree(amoeba::TinkerSystem::find(path.as_ref()))? {
            Some(system) => systems.push(system),
            None => files.push(path),
        }
    }
    if let [_, second, ..] = files[..] {
        return Err(Error::input(format!("`{second}` is a second potential file, and the workloads take one")));
    }
    let file = files.first().map(Path::new);
    let find = |name: &&String| {
        let nearest = || suggestion(name, WORKLOADS.iter().map(|known| known.name));
        by_name(name).ok_or_else(|| Error::input(format!("unknown workload `{name}`{}", nearest())))
    };
    let named = names.iter().map(find).collect::<Result<Vec<_>>>()?;
    let has_gpu = Machine::new(comm, placement)?.has_gpu();
    let mut bench = Bench { comm, file, systems: &systems, placement: placement.clone(), points: [0; 3] };
    let mut chosen = Vec::new();
    for workload in if names.is_empty() { WORKLOADS.iter().collect() } else { named } {
        match workload.needs.iter().find_map(|need| need.unmet(&bench, has_gpu)) {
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
