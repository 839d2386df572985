//! Reads the files of an AMOEBA case, with a random seed that is new or else that of the run which the job resumes.

use crate::comm::Communicator;
use crate::error::Result;
use crate::job::particles::State;
use crate::output::checkpoint::particles;
use crate::output::{Destination, Earlier};
use crate::tinker::case::{Inheritance, Origin, Recipe, Setup};
use crate::tinker::files::describe_files;
use crate::tinker::simulation::AmoebaCheckpoint;
use std::path::Path;
use tracing::info;

/// Loads `recipe` for a job in `destination`, and logs the files that were read and the seed. Every rank calls this.
pub fn load(recipe: &Recipe, comm: &Communicator, destination: &Destination) -> Result<Setup> {
    let earlier = if destination.earlier == Earlier::Resume { inheritance(comm, &destination.path)? } else { None };
    let origin = comm.on_root(|| Ok(earlier.map_or_else(Origin::draw, Origin::Earlier)))?;
    let setup = comm.agree(recipe.load_from(origin))?;
    let files = (!setup.files.is_empty()).then(|| describe_files(&setup.files));
    files.into_iter().chain(setup.describe_seed()).for_each(|line| info!("{line}"));
    Ok(setup)
}

/// What a resumed run inherits, such as its seed: from the newest checkpoint in `folder`, or else from the resolved
/// case there.
fn inheritance(comm: &Communicator, folder: &Path) -> Result<Option<Inheritance>> {
    if let Some(saved) = particles::search::<State<AmoebaCheckpoint>>(comm, folder)?.found {
        return Ok(saved.state.memory.inheritance.or_else(|| Inheritance::of_settings(&saved.state.case)));
    }
    comm.on_root(|| {
        let mut copies = ["case.resolved.toml", "case.toml"].into_iter().map(|name| folder.join(name));
        let text = copies.find(|path| Destination::around(path).is_some()).map(std::fs::read_to_string);
        Ok(text.and_then(|text| Inheritance::of_case(&text.ok()?)))
    })
}
