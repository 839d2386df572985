//! The public simulation of atoms, which a program steps, reads and steers.

use super::{Case, Options, front_ends};
use crate::case::CaseSource;
use crate::comm::Communicator;
use crate::domain::Machine;
use crate::error::{Error, Result};
use crate::particles::{Atom, HostAtoms};
use crate::simulation::MdDriver;
use ndarray::{Array2, ArrayView2};
use std::fmt;
use std::rc::Rc;

/// Molecular dynamics or AMOEBA, spread over the ranks and their devices. It writes no files.
///
/// Arrays have the shape (atoms, 3), with the atoms in the order of their ids, and every rank gets or gives all rows.
/// Values are in the units of the case. Every rank makes the same calls, in the same order and with the same arguments,
/// and gets the same results and errors.
///
/// ```
/// use slabwise::{Case, Communicator, Options, ParticleSimulation};
///
/// let mut case = Case::builtin("lj-melt")?;
/// case.set("constants.cells", "4")?;
/// let mut atoms = ParticleSimulation::new(&case, &Communicator::world()?, &Options::default())?;
///
/// atoms.step(50)?;
/// let (hot, velocities) = (atoms.thermo("temp")?, atoms.velocities()?);
/// atoms.set_velocities((0.5 * velocities).view())?;
/// assert!((atoms.thermo("temp")? - hot / 4.0).abs() < 1e-12);
///
/// atoms.command("fix bath all langevin 1.0 1.0 0.5 12345")?;
/// atoms.step(50)?;
/// assert_eq!((atoms.steps(), atoms.positions()?.dim()), (100, (256, 3)));
/// # Ok::<(), slabwise::Error>(())
/// ```
pub struct ParticleSimulation {
    driver: Box<dyn MdDriver>,
    comm: Communicator,
}

impl fmt::Debug for ParticleSimulation {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut shown = out.debug_struct("ParticleSimulation");
        shown.field("steps", &self.steps()).field("time", &self.time()).finish_non_exhaustive()
    }
}

impl ParticleSimulation {
    /// Sets `case` up as far as its first run with steps, which [`Self::step`] then takes. A minimisation before that
    /// run is carried out. What follows the run is left out, and so are the files of the case.
    ///
    /// # Errors
    /// If the case is one for a grid, one of its commands or files is not valid, or the devices are missing or too
    /// small.
    pub fn new(case: &Case, communicator: &Communicator, options: &Options) -> Result<Self> {
        let machine = Rc::new(Machine::new(communicator, &communicator.agree(options.placement())?)?);
        Ok(Self { driver: case.0.set_up_atoms(&machine)?, comm: communicator.clone() })
    }

    /// A simulation without a box or atoms, which [`Self::command`] sets up as a LAMMPS script would.
    ///
    /// # Errors
    /// If the devices are missing.
    pub fn empty(communicator: &Communicator, options: &Options) -> Result<Self> {
        let script = CaseSource::text("commands", "clear").into_script().document(&["script.log=none".into()])?;
        Self::new(&Case(front_ends::read(script, &[])?), communicator, options)
    }

    /// Carries out any lines of a LAMMPS script, `run` and `minimize` among them.
    ///
    /// # Errors
    /// If a line is not valid, fails or would write a file, or if the case is one of AMOEBA. None of the lines then has
    /// any effect.
    pub fn command(&mut self, lines: &str) -> Result<()> {
        self.driver.command(lines)
    }

    /// Takes `count` steps. The case's `time.steps` and `time.end` do not limit them.
    ///
    /// Calls in a row continue one run, whatever is read between them. After [`Self::command`] or a setter, the next
    /// step sets the devices up again, as a new `run` does.
    ///
    /// # Errors
    /// If the set-up is incomplete, or of kind [`Solution`](crate::ErrorKind::Solution) if the atoms blow up.
    pub fn step(&mut self, count: u64) -> Result<()> {
        self.driver.step(count)
    }

    /// The number of the current step.
    pub fn steps(&self) -> u64 {
        self.driver.clock().step
    }

    /// The simulated time.
    pub fn time(&self) -> f64 {
        self.driver.clock().time
    }

    /// The number of atoms on all ranks. Unlike [`Self::steps`], this communicates, so every rank must call it.
    pub fn atom_count(&self) -> usize {
        self.driver.md().map_or(0, |md| md.atoms().atom_count(&self.comm) as usize)
    }

    /// The three edge vectors of the box as rows, or `None` before there is a box or if no axis is periodic.
    pub fn cell(&self) -> Option<Array2<f64>> {
        let cell = self.driver.md()?.cell();
        cell.periodic.contains(&true).then(|| cell.edges().to_vec().into())
    }

    /// The positions, unwrapped: an atom that has crossed a periodic face is where it has got to, outside the box.
    ///
    /// # Errors
    /// If a device fails.
    pub fn positions(&mut self) -> Result<Array2<f64>> {
        self.gather(|atoms, atom| atoms.cell.unwrapped(atom.position, atom.image))
    }

    /// The velocities.
    ///
    /// # Errors
    /// If a device fails.
    pub fn velocities(&mut self) -> Result<Array2<f64>> {
        self.gather(|_, atom| atom.velocity)
    }

    /// The forces at the current positions. In molecular dynamics they include those of `fix langevin`, as in LAMMPS.
    ///
    /// # Errors
    /// If the set-up is incomplete, or the forces are not finite.
    pub fn forces(&mut self) -> Result<Array2<f64>> {
        self.driver.forces().map(Array2::from)
    }

    /// Replaces the positions, which may lie beyond periodic faces.
    ///
    /// # Errors
    /// If `positions` has another shape than (atoms, 3), or is not finite. Nothing then changes.
    pub fn set_positions(&mut self, positions: ArrayView2<f64>) -> Result<()> {
        self.scatter(positions, |atom, position| (atom.position, atom.image) = (position, [0; 3]))
            .map_err(|error| error.at("positions"))
    }

    /// Replaces the velocities.
    ///
    /// # Errors
    /// As for [`Self::set_positions`].
    pub fn set_velocities(&mut self, velocities: ArrayView2<f64>) -> Result<()> {
        self.scatter(velocities, |atom, velocity| atom.velocity = velocity).map_err(|error| error.at("velocities"))
    }

    /// The current value of a thermo keyword of LAMMPS, such as `pe`, `temp` or `press`, or of a formula such as
    /// `c_msd[4]`. As in LAMMPS, energies in `units lj` are per atom.
    ///
    /// AMOEBA has the columns of its series, and `pe`, `ke`, `etotal`, `temp`, `press` and `vol` for some of them.
    ///
    /// # Errors
    /// If there is no such value, or as for [`Self::forces`].
    pub fn thermo(&mut self, name: &str) -> Result<f64> {
        self.driver.thermo(name)
    }

    /// The text that has been held back since the last call: what `print` and `fix print` say, the thermo table, and
    /// remarks on the set-up. A simulation prints nothing by itself.
    pub fn take_output(&mut self) -> String {
        self.driver.take_output()
    }

    fn gather(&mut self, vector: fn(&HostAtoms, &Atom) -> [f64; 3]) -> Result<Array2<f64>> {
        self.driver.md_mut().map_or(Ok(Vec::new()), |md| md.gather(vector)).map(Array2::from)
    }

    /// Lets `set` give each atom its row of `values`.
    fn scatter(&mut self, values: ArrayView2<f64>, set: fn(&mut Atom, [f64; 3])) -> Result<()> {
        let counts = self.comm.all_gather(self.driver.md().map_or(0, |md| md.atoms().atoms.len()));
        let (found, wanted) = (values.dim(), (counts.iter().sum(), 3));
        self.comm.agree(match values.indexed_iter().find(|(_, value)| !value.is_finite()) {
            _ if found != wanted => Err(Error::input(format!("the array has the shape {found:?}, not {wanted:?}"))),
            Some(((row, _), value)) => Err(Error::input(format!("row {row} has the value {value}"))),
            None => Ok(()),
        })?;
        self.driver.suspend()?;
        let rows = values.rows().into_iter().skip(counts[..self.comm.rank()].iter().sum());
        let atoms = self.driver.md_mut().into_iter().flat_map(|md| &mut md.atoms_mut().atoms);
        atoms.zip(rows).for_each(|(atom, row)| set(atom, [row[0], row[1], row[2]]));
        Ok(())
    }
}
