//! The public case, of any physics.

use super::front_ends::{self, CaseInput};
use crate::case::{CaseSource, builtin};
use crate::error::Result;
use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::Path;
use std::sync::Arc;

/// What to simulate: equations on a grid for a [`Simulation`](crate::Simulation), or atoms and their force field for a
/// [`ParticleSimulation`](crate::ParticleSimulation).
///
/// ```
/// let mut case = slabwise::Case::builtin("orszag-tang")?;
/// case.set("grid.points", "[128, 128]")?;
/// assert!(case.set("mhd.viscosity", "-1").is_err());
/// # Ok::<(), slabwise::Error>(())
/// ```
#[derive(Clone)]
pub struct Case(pub(crate) Arc<dyn CaseInput>);

// A case never changes in place: `set` replaces it whole.
impl UnwindSafe for Case {}
impl RefUnwindSafe for Case {}

impl fmt::Debug for Case {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("Case").field("name", &self.0.name()).field("keys", &self.0.document().table).finish()
    }
}

impl Case {
    /// Reads a case file, a LAMMPS script, an Astaroth configuration if the name ends in `.conf`, or an
    /// `opencfd-scu.in`.
    ///
    /// # Errors
    /// If the file, or an array that it names, cannot be read or is not valid. The commands of a script and the files
    /// of a force field are checked by [`ParticleSimulation::new`](crate::ParticleSimulation::new).
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Self::checked(CaseSource::read(path.as_ref())?)
    }

    /// Reads the text of a case file. Its paths are relative to the working directory.
    ///
    /// # Errors
    /// As for [`Case::read`].
    pub fn from_toml(text: &str) -> Result<Self> {
        Self::checked(CaseSource::text("case", text))
    }

    /// One of the cases that `solver cases` lists.
    ///
    /// # Errors
    /// If there is none of that name.
    pub fn builtin(name: &str) -> Result<Self> {
        Self::checked(builtin(name)?.source())
    }

    /// Overrides one key, such as `mhd.viscosity`. `value` is TOML, or else a bare string.
    ///
    /// # Errors
    /// If the case would not be valid. It is then left as it was.
    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let mut document = self.0.document().clone();
        document.set(key, value, format!("set {key}={value}"))?;
        self.0 = front_ends::read(document, &[])?;
        Ok(())
    }

    /// What the case holds that will have no effect, such as the unused keys of an `astaroth.conf`.
    pub fn warnings(&self) -> &[String] {
        self.0.warnings()
    }

    fn checked(source: CaseSource) -> Result<Self> {
        let input = front_ends::read(source.document(&[])?, &[])?;
        input.check_files().map(|()| Self(input))
    }
}
