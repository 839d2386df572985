//! `solver plan`.

use super::console::print;
use crate::case::{Case, Source};
use crate::error::Result;
use crate::run::plan::Plan;
use clap::builder::RangedU64ValueParser;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// A .toml file, a built-in case's name or an astaroth.conf
    case: PathBuf,
    /// The number of MPI ranks
    #[arg(long, value_name = "N", default_value = "1", value_parser = count())]
    ranks: usize,
    /// The number of GPUs or CPU blocks that each rank has
    #[arg(long, value_name = "G", default_value = "1", value_parser = count())]
    devices_per_rank: usize,
    /// Override one key of the case; repeatable
    #[arg(long = "set", value_name = "TABLE.KEY=VALUE")]
    overrides: Vec<String>,
    /// Print JSON, with sizes in bytes
    #[arg(long)]
    json: bool,
}

/// No axis has points for more blocks than this.
fn count() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=crate::grid::Geometry::MOST_POINTS_PER_AXIS)
}

pub fn main(arguments: &Arguments) -> Result<()> {
    let case = Case::new(Source::find(&arguments.case)?, &arguments.overrides)?;
    case.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    let plan = Plan::new(&case, arguments.ranks, arguments.devices_per_rank)?;
    if arguments.json { print(serde_json::to_string_pretty(&plan).expect("a plan is plain data")) } else { print(plan) }
}
