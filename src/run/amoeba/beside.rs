//! Results where Tinker's users look for them, beside the coordinates. They replace nothing, and the output folder
//! has them too, so a failure is only a warning.

use crate::output::names;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;
use tracing::{info, warn};

/// Makes NAME.arc or NAME.dcd a symbolic link to the `trajectory`, which a resumed run cuts back and takes further.
pub fn link(xyz: &Path, trajectory: &Path) {
    let name = xyz.with_extension(trajectory.extension().unwrap_or_default());
    let linked = || {
        let (target, folder) = (fs::canonicalize(trajectory)?, fs::canonicalize(xyz)?.with_file_name(""));
        if fs::canonicalize(&name).is_ok_and(|known| known == target) {
            return Ok(());
        }
        let is_here = !xyz.is_symlink();
        std::os::unix::fs::symlink(target.strip_prefix(folder).ok().filter(|_| is_here).unwrap_or(&target), &name)
    };
    match linked() {
        Ok(()) => info!("{} is a link to {}", name.display(), trajectory.display()),
        Err(cause) => warn!("{} is left as it is ({cause}); the frames go to {}", name.display(), trajectory.display()),
    }
}

/// Copies the minimum in `folder` to the first version of NAME.xyz that is free.
pub fn next_version(xyz: &Path, folder: &Path) {
    let minimum = folder.join(names::LAST_XYZ);
    for name in (2..).map(|version| xyz.with_extension(format!("xyz_{version}"))) {
        let copy =
            |mut file| io::copy(&mut File::open(&minimum)?, &mut file).inspect_err(|_| drop(fs::remove_file(&name)));
        match File::create_new(&name).and_then(copy) {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {}
            Err(cause) => {
                return warn!("cannot write {} ({cause}); the minimum is in {}", name.display(), minimum.display());
            }
            Ok(_) => return info!("the minimum is in {}", name.display()),
        }
    }
}
