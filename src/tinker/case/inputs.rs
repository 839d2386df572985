//! The checksums of a case's files, and which changes of the case a resumed run can take.

use super::{AmoebaCase, AmoebaSetup};
use crate::comm::Communicator;
use crate::error::{Error, Result};
use crate::input::document::shortened;
use crate::output::checkpoint::{CaseValues, Change};
use crate::output::checksum_of_input;
use std::path::PathBuf;

const CHECKSUM: &str = ".checksum";
/// The keys of the files that hold the start of a run.
const START_FILES: [&str; 2] = ["amoeba.xyz", "amoeba.dyn"];

impl AmoebaCase {
    pub fn has_dynamics(&self) -> bool {
        self.time.is_some()
    }

    /// The number that the case gives for a key `table.name`.
    pub fn number(&self, key: &str) -> Option<f64> {
        let (table, name) = key.split_once('.')?;
        let value = self.document.table.get(table)?.get(name)?;
        value.as_float().or(value.as_integer().map(|whole| whole as f64))
    }

    /// The path of the coordinate file, as seen from the working directory.
    pub fn xyz_file(&self) -> Option<PathBuf> {
        Some(shortened(&self.folder).join(self.keys.xyz.as_ref()?))
    }

    /// The checksums of the files that `setup` has been loaded from. The `.xyz` and `.dyn` files are listed under their
    /// keys and the others under their names, so that all of them can move. Every rank calls this.
    pub fn inputs(&self, comm: &Communicator, setup: &AmoebaSetup) -> Result<CaseValues> {
        let start_files = [self.xyz_file(), self.keys.restart.as_ref().map(|name| shortened(&self.folder).join(name))];
        let mut inputs = CaseValues::new();
        for path in setup.files.iter().filter(|path| Some(*path) != self.document.path.as_ref()) {
            let key = match start_files.iter().position(|start| start.as_ref() == Some(path)) {
                Some(index) => START_FILES[index].to_owned(),
                None => format!("inputs.{}", path.file_name().unwrap_or_default().display()),
            };
            inputs.extend(checksum_of_input(comm, path)?.map(|checksum| (key + CHECKSUM, checksum.into())));
        }
        Ok(inputs)
    }
}

/// Drops the `changes` since the checkpoint's settings `then` that merely move a file, and refuses changes of the
/// initial state. The minimisation is part of that state once the dynamics `has_begun`.
pub fn filter_changes(changes: &mut Vec<Change>, then: &CaseValues, has_begun: bool) -> Result<()> {
    // The first release kept no checksums, so a path is all that it knows of the coordinates.
    let has_checksums = then.keys().any(|key| key.ends_with(CHECKSUM));
    changes.retain(|Change { key, from, to, .. }| match key.as_str() {
        "amoeba.xyz" => !has_checksums,
        "amoeba.dyn" | "amoeba.key" => from.is_none() || to.is_none(),
        _ => has_checksums || !key.ends_with(CHECKSUM),
    });
    // By default the first temperature follows the thermostat's.
    let has_new_temperature = changes.iter().any(|change| change.key == "amoeba.temperature");
    let is_of_start = |Change { key, from, to, .. }: &&Change| match key.as_str() {
        "amoeba.initial_temperature" => has_begun && !has_new_temperature,
        "amoeba.seed" => has_begun && from.is_some() && to.is_some(),
        key if key.starts_with("amoeba.minimize") => has_begun,
        key => START_FILES.iter().any(|start| key.starts_with(start)),
    };
    let advice = "which is the start of another run; that needs another --output, or --overwrite";
    changes.iter().find(is_of_start).map_or(Ok(()), |change| Err(Error::input(format!("{change}, {advice}"))))
}
