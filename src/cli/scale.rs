//! `solver scale`: times a case on several numbers of ranks, by launching `solver trial` for each.

use super::console::print;
use super::lammps::ScriptArguments;
use super::placement::count;
use super::plan::{check_layout, latency, rate};
use crate::api::front_ends::CaseInput;
use crate::device::host;
use crate::device::selection::DeviceRequest;
use crate::domain::ClusterRates;
use crate::error::{Error, Result};
use crate::tools::scale::{
    EmulatedCluster, Launcher, ScalingMode, Study, StudyRun, StudySettings, Template, table, trial,
};
use clap::builder::RangedU64ValueParser;
use std::path::{Path, PathBuf};
use tracing::{info, warn};

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("mode").required(true)))]
pub struct Arguments {
    /// A .toml file, a built-in case's name, an astaroth.conf, an opencfd-scu.in or a LAMMPS script
    #[arg(required_unless_present = "script", conflicts_with = "script")]
    case: Option<PathBuf>,
    /// Keep the grid or the atoms as they are
    #[arg(long, group = "mode")]
    strong: bool,
    /// Give each rank the case's grid or atoms, by growing z, y and x in turn
    #[arg(long, group = "mode")]
    weak: bool,
    /// The numbers of ranks to time
    #[arg(long, value_name = "1,2,4", required = true, value_delimiter = ',', value_parser = count)]
    ranks: Vec<usize>,
    /// The folder of the study, which goes on if it is there [default: out/<case name>-strong or -weak]
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Override one key of the case; repeatable
    #[arg(long = "set", value_name = "TABLE.KEY=VALUE")]
    overrides: Vec<String>,
    /// The steps that each trial times, after its warm-up
    #[arg(long, value_name = "N", default_value = "50", value_parser = clap::value_parser!(u64).range(1..=1 << 40))]
    steps: u64,
    /// The trials at each number of ranks, whose median counts [default: 3, or what the study has]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=1000))]
    repeats: Option<usize>,
    /// The ranks that share a node [default: all; 1 with --emulate, --slurm or srun]
    #[arg(long, value_name = "N", value_parser = count)]
    ranks_per_node: Option<usize>,
    /// Each rank's devices: auto, gpu, cpu, or a list such as 0,1,2,3 or cpu,cpu
    #[arg(long, value_name = "LIST", default_value = "auto")]
    devices: DeviceRequest,
    /// CPU threads per rank [default: the rank's share of a full node]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
    /// How halos travel between the GPUs of different ranks: auto, staged or cuda-aware
    #[arg(long, value_name = "ROUTE", default_value = "auto")]
    halo: String,
    /// Exchange halos after computing, not during it
    #[arg(long)]
    no_overlap: bool,
    /// What starts the ranks; it gets `-n N` unless it holds {ranks} [default: mpirun; with --slurm, srun --mpi=pmix]
    #[arg(long, value_name = "COMMAND")]
    launcher: Option<String>,
    /// Submit a job for each number of ranks, and wait for them
    #[arg(long)]
    slurm: bool,
    /// A job script with the site's directives and modules
    #[arg(long, value_name = "JOB.sh", requires = "slurm")]
    template: Option<PathBuf>,
    /// Return once the jobs are submitted
    #[arg(long, requires = "slurm")]
    no_wait: bool,
    /// Print the commands or job scripts; start nothing and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Let one device play a rank of the job at each count, with a model of the network
    #[arg(long, help_heading = "Emulation")]
    emulate: bool,
    /// The number of GPUs or CPU blocks that each rank has [default: 1]
    #[arg(long, value_name = "G", value_parser = count, requires = "emulate", help_heading = "Emulation")]
    devices_per_rank: Option<usize>,
    /// GB/s that each device's network card carries in each direction [default: 25]
    #[arg(long, value_name = "GB/S", value_parser = rate, requires = "emulate", help_heading = "Emulation")]
    bandwidth: Option<f64>,
    /// Microseconds for a short message between nodes [default: 5]
    #[arg(long, value_name = "US", value_parser = latency, requires = "emulate", help_heading = "Emulation")]
    latency: Option<f64>,
    #[command(flatten)]
    lammps: ScriptArguments,
}

pub fn main(arguments: &Arguments) -> Result<()> {
    let study_run = arguments.study_run()?;
    let study = &study_run.study;
    if arguments.dry_run {
        return print(study_run.dry_run()?);
    }
    if study.shares_per_node > 1 {
        info!("each rank gets 1/{} of a node at every count", study.shares_per_node);
    }
    let path = study.folder.join(table::NAME);
    if !study_run.run(!arguments.no_wait)? {
        return print(format_args!("the jobs will write {}", path.display()));
    }
    let rows = table::gather(study)?;
    if rows.is_empty() {
        return Err(Error::input(study.unfit_counts().pop().unwrap_or_default()));
    }
    table::caveats(study, &rows).iter().for_each(|caveat| warn!("{caveat}"));
    print(format_args!("{}\nthe table is in {}; `solver report` plots it", table::text(study, &rows), path.display()))
}

impl Arguments {
    fn emulated_cluster(&self, case: &dyn CaseInput) -> Result<EmulatedCluster> {
        let cut = case.grid().map_or([None; 3], |grid| grid.ranks);
        let (ranks_per_node, devices_per_rank) = (self.ranks_per_node.unwrap_or(1), self.devices_per_rank.unwrap_or(1));
        self.ranks.iter().try_for_each(|&ranks| check_layout(ranks, devices_per_rank, ranks_per_node))?;
        let bandwidth = self.bandwidth.unwrap_or(ClusterRates::BANDWIDTH / 1e9);
        let latency = self.latency.unwrap_or(ClusterRates::LATENCY * 1e6);
        Ok(EmulatedCluster { ranks_per_node, devices_per_rank, bandwidth, latency, cut })
    }

    fn study_run(&self) -> Result<StudyRun> {
        let case = self.lammps.input(self.lammps.source(self.case.as_deref())?, &self.overrides)?;
        case.warnings().iter().for_each(|warning| warn!("{warning}"));
        let mut counts = self.ranks.clone();
        counts.sort_unstable();
        counts.dedup();

        let plugin = std::env::var("SLURM_MPI_TYPE").unwrap_or("pmix".into());
        let usual_launcher = if self.slurm { &format!("srun --mpi={plugin} --kill-on-bad-exit=1") } else { "mpirun" };
        let usual_launcher = Some(usual_launcher).filter(|_| !self.emulate || self.slurm);
        let launcher = self.launcher.as_deref().or(usual_launcher).map_or(Ok(Launcher::default()), Launcher::new)?;
        let emulate = self.emulate.then(|| self.emulated_cluster(&*case)).transpose()?;
        let template = Template::read(self.template.as_deref())?;
        let on_cluster = self.slurm || launcher.is_srun();
        let ranks_per_node = self.ranks_per_node.or(template.ranks_per_node()).or(on_cluster.then_some(1));
        let ranks_per_node = ranks_per_node.filter(|_| !self.emulate);

        let (mode, word) = if self.weak { (ScalingMode::Weak, "weak") } else { (ScalingMode::Strong, "strong") };
        let suffix = if self.emulate { "-emulated" } else { "" };
        let folder =
            self.output.clone().unwrap_or_else(|| Path::new("out").join(format!("{}-{word}{suffix}", case.name())));
        let Self { steps, threads, no_overlap, slurm, .. } = *self;
        let (devices, halo) = (self.devices.to_string(), self.halo.to_lowercase());
        let settings =
            StudySettings { mode, steps, ranks_per_node, devices, threads, halo, no_overlap, slurm, emulate };
        let mut study = Study::new(&folder, &*case, settings, counts[counts.len() - 1])?;
        study.repeats = self.repeats.unwrap_or(study.repeats);
        study.processors = (!on_cluster).then(host::processors);
        trial::placement(&study, None)?;
        Ok(StudyRun { cases: study.trial_cases(&*case, &counts)?, study, launcher, template })
    }
}
