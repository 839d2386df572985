//! `solver report`: writes a page of plots about a run or a scaling study.

use super::console::print;
use crate::error::Result;
use crate::tools::report;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// The output folder of a run or a scaling study
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

pub fn main(arguments: &Arguments) -> Result<()> {
    print(format_args!("the report is in {}", report::write(&arguments.folder)?.display()))
}
