//! `report.html`: one page of plots about a run or a scaling study, which needs no other file and no script.
//!
//! The report knows no physics: it draws whatever columns, fields and phases the folder's files hold.

mod axis;
mod canvas;
mod chart;
mod fields;
mod heat_map;
mod page;
mod run;
mod series;
mod snapshot;
mod spectra;
mod study;
mod text;
mod traces;

use super::scale::Study;
use crate::error::{Context, Error, Result};
use crate::output::{PROGRAM, text_of, write_whole};
use std::fs;
use std::path::{Path, PathBuf};

/// Writes the page into `folder`, and gives its path.
pub fn write(folder: &Path) -> Result<PathBuf> {
    fs::read_dir(folder).or_input(format_args!("cannot read the folder {}", folder.display()))?;
    let path = folder.join("report.html");
    if path.symlink_metadata().is_ok() && !text_of(&path, 256).starts_with(&page::signature()) {
        return Err(Error::input(format!("{} was not written by {PROGRAM}, and is never replaced", path.display())));
    }
    let page = if Study::is_in(folder) { study::page(&Study::open(folder)?)? } else { run::page(folder)? };
    write_whole(&path, &page.finish()).map(|()| path)
}
