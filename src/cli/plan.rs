//! `solver plan`: shows what a case would need on some cluster, without running it.

use super::console::print_once;
use super::lammps::ScriptArguments;
use super::placement::{MOST_DEVICES, PlacementArguments, count};
use crate::comm::{Communicator, Route};
use crate::domain::{DeviceModel, Machine};
use crate::error::{Error, Result};
use crate::job::grid::plan::Cluster;
use crate::tools::plan::measure_missing_rates;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// A .toml file, a built-in case's name, an astaroth.conf, an opencfd-scu.in or a LAMMPS script
    #[arg(required_unless_present = "script", conflicts_with = "script")]
    case: Option<PathBuf>,
    /// The number of MPI ranks
    #[arg(long, value_name = "N", default_value = "1", value_parser = count)]
    ranks: usize,
    /// The number of GPUs or CPU blocks that each rank has
    #[arg(long, value_name = "G", default_value = "1", value_parser = count)]
    devices_per_rank: usize,
    /// The number of ranks on each node
    #[arg(long, value_name = "N", default_value = "1", value_parser = count)]
    ranks_per_node: usize,
    /// Override one key of the case; repeatable
    #[arg(long = "set", value_name = "TABLE.KEY=VALUE")]
    overrides: Vec<String>,
    /// Print JSON, with sizes in bytes
    #[arg(long)]
    json: bool,
    /// Network cards on each node [default: one per device]
    #[arg(long, value_name = "N", value_parser = count, help_heading = "Prediction")]
    cards_per_node: Option<usize>,
    /// GB/s that one card carries in each direction [default: 25]
    #[arg(long, value_name = "GB/S", value_parser = rate, help_heading = "Prediction")]
    bandwidth: Option<f64>,
    /// Microseconds for a short message between nodes [default: 5]
    #[arg(long, value_name = "US", value_parser = latency, help_heading = "Prediction")]
    latency: Option<f64>,
    /// The model of GPU: A100, H100 or GH200 [default: H100]
    #[arg(long, value_name = "MODEL", value_parser = gpu, help_heading = "Prediction")]
    gpu: Option<&'static DeviceModel>,
    /// Nanoseconds per point or atom and step on one device [default: as on that GPU]
    #[arg(long, value_name = "NS", value_parser = rate, help_heading = "Prediction")]
    ns_per_point: Option<f64>,
    /// Measure the rates not given; start two ranks on two nodes to measure the network
    #[arg(long, help_heading = "Prediction")]
    pub measure: bool,
    #[command(flatten)]
    lammps: ScriptArguments,
    #[command(flatten)]
    placement: PlacementArguments,
}

pub fn rate(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number| (1e-9..=1e9).contains(number)).ok_or("give a plain number from 1e-9 to 1e9")
}

pub fn latency(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number| (0.0..=1e9).contains(number)).ok_or("give a plain number from 0 to 1e9")
}

fn gpu(text: &str) -> Result<&'static DeviceModel, String> {
    let known = DeviceModel::GPUS.into_iter().find(|model| model.name.eq_ignore_ascii_case(text));
    known.ok_or_else(|| format!("give one of {}", DeviceModel::GPUS.map(|model| model.name).join(", ")))
}

/// Refuses a planned or emulated job that is absurdly large, or that leaves a node partly filled.
pub fn check_layout(ranks: usize, devices_per_rank: usize, ranks_per_node: usize) -> Result<()> {
    if ranks.max(ranks_per_node) * devices_per_rank > MOST_DEVICES {
        return Err(Error::input(format!("a plan may have at most {MOST_DEVICES} devices")));
    }
    if ranks > ranks_per_node && !ranks.is_multiple_of(ranks_per_node) {
        let message = format!("--ranks {ranks} does not fill whole nodes of --ranks-per-node {ranks_per_node}");
        return Err(Error::input(message));
    }
    Ok(())
}

pub fn main(arguments: &Arguments, comm: &Communicator) -> Result<()> {
    let &Arguments { ranks, devices_per_rank, ranks_per_node, cards_per_node, json, .. } = arguments;
    check_layout(ranks, devices_per_rank, ranks_per_node)?;
    let placement = arguments.placement.apply(comm)?;
    let source = comm.on_root(|| arguments.lammps.source(arguments.case.as_deref()))?;
    let input = comm.agree(arguments.lammps.input(source, &arguments.overrides))?;
    comm.agree(input.check_files())?;
    input.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
    let mut cluster = Cluster {
        ranks,
        devices_per_rank,
        ranks_per_node,
        cards_per_node,
        device: arguments.gpu.unwrap_or(&DeviceModel::H100),
        seconds_per_point: arguments.ns_per_point.map(|nanoseconds| 1e-9 * nanoseconds),
        bandwidth: arguments.bandwidth.map(|gigabytes| 1e9 * gigabytes),
        latency: arguments.latency.map(|microseconds| 1e-6 * microseconds),
        lost_seconds_per_byte: 0.0,
        staged: placement.route != Some(Route::CudaAware),
        overlap: placement.overlap,
    };
    if arguments.measure {
        let misuse = || Error::input("--measure is for grids; `solver bench lj` times molecular dynamics");
        measure_missing_rates(&mut cluster, input.grid().ok_or_else(misuse)?, &Machine::new(comm, &placement)?)?;
    }
    let plan = input.plan(comm, cluster)?;
    print_once(comm, if json { plan.json } else { plan.text })
}
