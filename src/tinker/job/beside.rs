//! Copies results to where Tinker's users look for them, beside the coordinates. Only rank 0 calls these functions.

use super::stages::dyn_beside;
use crate::error::{Context, Result};
use crate::output::atoms::{append_trajectory, recount_frames};
use crate::output::{Folder, identity, names};
use std::fs;
use std::path::{Path, PathBuf};
use tracing::{info, warn};

fn archive_beside(xyz: &Path, trajectory: &Path) -> PathBuf {
    xyz.with_extension(trajectory.extension().unwrap_or_default())
}

/// Makes NAME.arc or NAME.dcd a symbolic link to the `trajectory` while the stage runs, unless there is such a file.
pub fn link(xyz: &Path, trajectory: &Path) {
    let name = archive_beside(xyz, trajectory);
    if name.exists() && identity(&name) != identity(trajectory) {
        // The frames of an earlier attempt at this stage may just have been cut off.
        recount_frames(&name);
        return info!("the frames go to {}, and at the end they are added to {}", trajectory.display(), name.display());
    }
    let make = || {
        let (target, folder) = (fs::canonicalize(trajectory)?, fs::canonicalize(xyz)?.with_file_name(""));
        let is_here = !xyz.is_symlink();
        std::os::unix::fs::symlink(target.strip_prefix(folder).ok().filter(|_| is_here).unwrap_or(&target), &name)
    };
    match if name.exists() { Ok(()) } else { make() } {
        Ok(()) => info!("{} is a link to {}", name.display(), trajectory.display()),
        Err(cause) => warn!("{} is left as it is ({cause}); the frames go to {}", name.display(), trajectory.display()),
    }
}

/// Ends a stage of dynamics: adds the frames of its `trajectory` to NAME.arc or NAME.dcd, unless that is one of its
/// `inputs`, and leaves its last state in NAME.dyn.
pub fn end_stage(folder: &Folder, xyz: &Path, trajectory: Option<&Path>, inputs: &[PathBuf]) -> Result<()> {
    if let Some(trajectory) = trajectory {
        let name = archive_beside(xyz, trajectory);
        let is_trajectory = identity(&name) == identity(trajectory);
        let must_stay =
            (is_trajectory && !name.is_symlink()) || inputs.iter().any(|input| identity(input) == identity(&name));
        if name.is_file() && !must_stay {
            // A link to the trajectory of this stage or an earlier one becomes a file, which its user can rename or keep.
            if is_trajectory {
                let emptied = fs::remove_file(&name).and_then(|()| fs::File::create(&name));
                emptied.or_system(format_args!("cannot write {}", name.display()))?;
            } else if fs::read_link(&name).is_ok_and(|target| target.file_name() == trajectory.file_name()) {
                folder.record.replace_link_by_copy(&name)?;
            }
            if !append_trajectory(&folder.record.rewound(), trajectory, &name)? {
                warn!("{} holds other atoms, so the frames are only in {}", name.display(), trajectory.display());
            }
        }
    }
    let restart = dyn_beside(xyz);
    match folder.record.copy(&folder.path.join(names::LAST_DYN), &restart) {
        Ok(()) => info!("the next `dynamic` goes on from {}", restart.display()),
        // Without a NAME.dyn, as in a read-only folder, no later stage can start from the wrong state.
        Err(error) if !restart.exists() => warn!("{error}; the last state is in {}", folder.path.display()),
        Err(error) => return Err(error),
    }
    Ok(())
}

/// Copies the minimum in `folder` to the first free version of NAME.xyz. If the job `repeats_the_end` of an earlier
/// one, that job's copy is reused.
pub fn next_version(folder: &Folder, xyz: &Path, repeats_the_end: bool) {
    let minimum = folder.path.join(names::LAST_XYZ);
    let mut versions = (2..).map(|version| xyz.with_extension(format!("xyz_{version}")));
    let has_minimum = |name: &Path| folder.record.proves(name) && fs::read(name).ok() == fs::read(&minimum).ok();
    let is_free = |name: &PathBuf| name.symlink_metadata().is_err() || (repeats_the_end && has_minimum(name));
    let name = versions.find(is_free).expect("the versions never end");
    match folder.record.copy(&minimum, &name).or_system("there is no copy beside the coordinates") {
        Ok(()) => info!("the minimum is in {}", name.display()),
        Err(error) => warn!("{error}; the minimum is in {}", minimum.display()),
    }
}
