//! The box and the atoms of a script, and the measurements that need all ranks.
//!
//! Commands and styles are written for real atoms. In a replay or a dry run the same code sees an empty list of atoms,
//! so its loops do nothing. Sums over the atoms are then NaN, so a test such as `sum == 0.0` refuses nothing.

use super::journal::{Journal, mismatch};
use super::styles::compute::GlobalValues;
use crate::comm::Communicator;
use crate::device::host;
use crate::domain::Cell;
use crate::error::{Cause, Error, Result, require};
use crate::particles::{Atom, Category, Dynamics, EnergyVirial, Group, HostAtoms, PerAtomEnergyVirial, Units};
use crate::simulation::MdSimulation;
use bytesize::ByteSize;
use std::collections::HashMap;
use std::rc::Rc;

/// The number of atoms in a group, and their total mass.
#[derive(Clone, Copy)]
pub struct Census {
    pub atoms: f64,
    pub mass: f64,
}

/// Results that hold until the next step or command. Those of computes are keyed by the compute's id.
#[derive(Clone, Default)]
pub struct ResultCache {
    pub global: HashMap<String, Rc<GlobalValues>>,
    pub per_atom: HashMap<String, Rc<Vec<Vec<f64>>>>,
    censuses: HashMap<Group, Census>,
}

/// Counts that are kept up to date, so that a script with a command for each atom does not take quadratic time.
#[derive(Clone, Default)]
pub struct KnownCounts {
    pub largest_molecule: Option<i64>,
    pub group_sizes: HashMap<Group, u64>,
}

/// Which results are available. A replay and a dry run keep track of this too.
#[derive(Clone, Copy, Default)]
struct Status {
    /// Whether there has been a run, so that its energies are known.
    has_energies: bool,
    /// Whether no atom has changed since that run, so that per-atom energies and pair distances are known too.
    has_forces: bool,
    /// Whether a dry run has skipped the steps of a barostat.
    is_cell_unknown: bool,
}

/// Where the atoms, and the values that are measured of them, come from.
#[derive(Clone, Copy, PartialEq)]
enum AtomSource {
    /// Real atoms. What the script measures of them goes into the journal.
    Live,
    /// An empty box on the way to the run of a checkpoint. Each measurement has the value that the journal holds.
    Replay,
    /// An empty box in which commands are checked. No measurement has a value.
    DryRun,
}

/// Every rank calls the methods that measure or change the atoms. A clone has nothing on the devices.
#[derive(Clone)]
pub struct Atoms {
    comm: Communicator,
    source: AtomSource,
    /// Once there is a box, a live script has a `simulation`, and the other sources have an `empty_box`.
    pub(super) simulation: Option<MdSimulation>,
    empty_box: Option<HostAtoms>,
    journal: Journal,
    status: Status,
    /// About how many atoms the commands have asked for, on all ranks together.
    pub(super) expected_count: f64,
    pub(super) counts: KnownCounts,
    pub(super) cache: ResultCache,
}

fn no_box() -> Error {
    Error::input("there is no box yet; create_box or read_data must come first")
}

fn not_computed() -> Error {
    Error::input("the forces of these atoms have not been computed; put `run 0` before this")
}

impl Atoms {
    /// The box, with this rank's atoms. During a run their positions and velocities are stale: see [`Self::current`].
    pub fn host(&self) -> Result<&HostAtoms> {
        self.simulation.as_ref().map(MdSimulation::atoms).or(self.empty_box.as_ref()).ok_or_else(no_box)
    }

    /// The box and this rank's atoms, to be changed between runs.
    pub fn host_mut(&mut self) -> Result<&mut HostAtoms> {
        self.simulation.as_mut().map(MdSimulation::atoms_mut).or(self.empty_box.as_mut()).ok_or_else(no_box)
    }

    /// The box and this rank's atoms at the current step.
    pub fn current(&mut self) -> Result<&HostAtoms> {
        self.simulation.as_mut().map(MdSimulation::current_atoms).transpose()?;
        self.host()
    }

    pub fn indices_where(&self, test: &dyn Fn(&Atom) -> bool) -> Result<Vec<usize>> {
        Ok(self.host()?.atoms.iter().enumerate().filter(|(_, atom)| test(atom)).map(|(index, _)| index).collect())
    }

    /// The current cell, which a barostat changes during a run.
    pub fn cell(&self) -> Result<Cell> {
        self.simulation.as_ref().map_or_else(|| Ok(self.host()?.cell), |simulation| Ok(simulation.cell()))
    }

    /// A `property` of the current cell, or NaN if only a real run can tell.
    pub fn cell_property(&self, property: fn(&Cell) -> f64) -> Result<f64> {
        if self.status.is_cell_unknown { Ok(f64::NAN) } else { Ok(property(&self.cell()?)) }
    }

    pub fn check_no_box(&self) -> Result<()> {
        require(self.host().is_err(), "this must come before the box is made; `clear` starts a new system")
    }

    pub fn set_box(&mut self, host: HostAtoms) {
        match self.source {
            AtomSource::Live => self.simulation = Some(MdSimulation::new(&self.comm, host)),
            AtomSource::Replay | AtomSource::DryRun => self.empty_box = Some(host.without_atoms()),
        }
    }

    /// Calls `make`, which finds the sites or the memory for new atoms. A replay and a dry run get the default instead.
    pub fn generate<T: Default>(&self, make: impl FnOnce() -> Result<T>) -> Result<T> {
        self.simulation.as_ref().map_or_else(|| Ok(T::default()), |_| make())
    }

    /// Drops the forces and the devices' copy of the atoms, after a command has moved, changed, added or removed some.
    pub fn invalidate_forces(&mut self) {
        self.status.has_forces = false;
        self.simulation.iter_mut().for_each(MdSimulation::release_devices);
    }

    /// Sends each atom to the rank that holds its id, after a command has added or removed some.
    pub fn redistribute(&mut self) -> Result<()> {
        self.invalidate_forces();
        (self.counts, self.cache) = Default::default();
        self.simulation.iter_mut().try_for_each(|simulation| simulation.atoms_mut().redistribute(&self.comm))
    }

    /// Refuses a further allocation of `bytes` that exceeds the free memory of all hosts. `what` is a plural noun.
    pub fn check_memory(&self, what: impl std::fmt::Display, bytes: f64) -> Result<()> {
        /// A smaller amount is not worth a message between the ranks.
        const NEGLIGIBLE: f64 = 1e6;
        if bytes < NEGLIGIBLE {
            return Ok(());
        }
        let hosts: HashMap<_, _> = self.comm.all_gather((host::name(), host::free_memory())).into_iter().collect();
        let (needed, free) = (ByteSize(bytes as u64), ByteSize(hosts.values().sum()));
        let shortage = format!("{what} need {needed}, but the hosts have {free} free");
        if bytes < free.0 as f64 { Ok(()) } else { Err(Error::new(Cause::OutOfMemory, shortage)) }
    }
}

/// Measurements over the atoms of all ranks.
impl Atoms {
    /// The totals of every rank's `terms`. Between runs no bit of them depends on the number of ranks.
    pub fn sum<const N: usize>(&self, terms: impl Iterator<Item = [f64; N]>) -> [f64; N] {
        match self.simulation.as_ref().map(MdSimulation::is_running) {
            None => [f64::NAN; N],
            Some(false) => self.comm.sum_in_order(terms),
            Some(true) => {
                let mut totals = terms.fold([0.0; N], |totals, term| std::array::from_fn(|n| totals[n] + term[n]));
                self.comm.sum(&mut totals);
                totals
            }
        }
    }

    /// The sums over a `group` of the `terms` of each atom, which are a function of the atom and its mass.
    pub fn sum_over<const N: usize>(&self, group: Group, terms: impl Fn(&Atom, f64) -> [f64; N]) -> Result<[f64; N]> {
        let host = self.host()?;
        Ok(self.sum(host.atoms.iter().filter(|atom| group.has(atom)).map(|atom| terms(atom, host.mass(atom)))))
    }

    /// The largest of every rank's `values`, or -1e20 as in LAMMPS if there are none.
    pub fn largest(&self, values: impl Iterator<Item = f64>) -> f64 {
        let of_ranks = |_| self.comm.gather_floats(&[values.fold(-1e20, f64::max)]);
        self.simulation.as_ref().map(of_ranks).into_iter().flatten().fold(f64::NAN, f64::max)
    }

    /// The sum of the `count`s of the ranks before this one, and the sum over all ranks.
    pub fn offset_and_total(&self, count: usize) -> [u64; 2] {
        let counts = self.comm.all_gather(count as u64);
        [counts[..self.comm.rank()].iter().sum(), counts.iter().sum()]
    }

    pub fn count(&mut self) -> Result<u64> {
        Ok(self.census(Group::ALL)?.atoms as u64)
    }

    pub fn census(&mut self, group: Group) -> Result<Census> {
        if let Some(known) = self.cache.censuses.get(&group) {
            return Ok(*known);
        }
        let [atoms, mass] = self.sum_over(group, |_, mass| [1.0, mass])?;
        Ok(*self.cache.censuses.entry(group).or_insert(Census { atoms, mass }))
    }

    /// The largest id of a molecule, or 0.
    pub fn largest_molecule(&mut self) -> Result<i64> {
        if let Some(known) = self.counts.largest_molecule {
            return Ok(known);
        }
        let largest = self.largest(self.host()?.atoms.iter().map(|atom| atom.molecule as f64)).max(0.0) as i64;
        Ok(*self.counts.largest_molecule.insert(largest))
    }

    /// The energies and the virial at the current step, or at the end of the latest run.
    pub fn energies(&mut self) -> Result<EnergyVirial> {
        let energies = self.simulation.as_mut().map_or(Ok(None), MdSimulation::energy_virial)?;
        self.status.has_energies.then(|| energies.unwrap_or_default()).ok_or_else(not_computed)
    }

    /// The sum of m v_a v_b over `group` in units of energy, in the order of the virial.
    pub(super) fn kinetic(&mut self, group: Group, units: &Units) -> Result<[f64; 6]> {
        self.simulation.as_mut().map_or(Ok([f64::NAN; 6]), |simulation| simulation.kinetic(group, units))
    }

    /// The energy and the virial that the terms of these `categories` give each of this rank's atoms.
    pub fn per_atom_energies(&mut self, categories: &[Category]) -> Result<Vec<PerAtomEnergyVirial>> {
        self.on_devices(|host, dynamics| dynamics.per_atom_energy_virial(host, categories))
    }

    /// Lets `work` use the forces and neighbour lists of the latest run. A replay and a dry run get the default.
    pub fn on_devices<T: Default>(&mut self, work: impl FnOnce(&HostAtoms, &mut Dynamics) -> Result<T>) -> Result<T> {
        match self.simulation.as_mut().map(MdSimulation::atoms_and_dynamics) {
            Some((host, Some(dynamics))) => work(host, dynamics),
            None if self.status.has_forces => Ok(T::default()),
            _ => Err(not_computed()),
        }
    }
}

/// What the interpreter needs to run, check and resume a script. Commands and styles have no use for it.
impl Atoms {
    pub(super) fn live(comm: &Communicator) -> Self {
        let (simulation, empty_box, journal, status, expected_count, counts, cache) = Default::default();
        let (comm, source) = (comm.clone(), AtomSource::Live);
        Self { comm, source, simulation, empty_box, journal, status, expected_count, counts, cache }
    }

    pub(super) fn replay(comm: &Communicator, journal: Journal) -> Self {
        Self { source: AtomSource::Replay, journal, ..Self::live(comm) }
    }

    /// The same box without its atoms.
    pub(super) fn dry_run(&self) -> Self {
        let (&Self { status, expected_count, .. }, empty_box) = (self, self.host().ok().map(HostAtoms::without_atoms));
        Self { source: AtomSource::DryRun, empty_box, status, expected_count, ..Self::live(&self.comm) }
    }

    /// Ends a replay with the `host` atoms of its checkpoint, which may be on any rank.
    pub(super) fn go_live(&mut self, host: HostAtoms) -> Result<()> {
        (self.source, self.empty_box) = (AtomSource::Live, None);
        self.set_box(host);
        self.redistribute()
    }

    /// Removes the box, and keeps the journal.
    pub(super) fn clear(&mut self) {
        *self = Self { source: self.source, journal: std::mem::take(&mut self.journal), ..Self::live(&self.comm) };
    }

    /// Notes that a run has begun, or has been skipped.
    pub(super) fn mark_forces_computed(&mut self) {
        (self.status.has_energies, self.status.has_forces) = (true, true);
    }

    /// Sets the cell that a barostat has left. A dry run has neither the run nor a journal to learn it from.
    pub(super) fn keep_barostat_cell(&mut self) -> Result<()> {
        let mut cell = self.cell()?;
        for value in cell.low.iter_mut().chain(&mut cell.high).chain(cell.tilt.iter_mut().flatten()) {
            *value = self.journaled("a barostat's box", *value)?;
        }
        self.status.is_cell_unknown = self.journal().is_none();
        self.host_mut().map(|host| host.cell = cell)
    }

    /// The journal, which a dry run does not keep.
    pub(super) fn journal(&mut self) -> Option<&mut Journal> {
        (self.source != AtomSource::DryRun).then_some(&mut self.journal)
    }

    /// Enters `value` in the journal under the label `what`, and returns it. A replay returns the recorded value.
    pub(super) fn journaled(&mut self, what: &str, value: f64) -> Result<f64> {
        Ok(self.recall(what)?.or_else(|| self.record(Some(what), value)).unwrap_or(value))
    }

    /// In a replay, the recorded value of the next measurement, which must have the label `what`.
    pub(super) fn recall(&mut self, what: &str) -> Result<Option<f64>> {
        if self.source != AtomSource::Replay {
            return Ok(None);
        }
        self.journal.entries_replayed += 1;
        match self.journal.entries.get(self.journal.entries_replayed - 1) {
            Some((then, bits)) if then == what => Ok(Some(f64::from_bits(*bits))),
            other => Err(mismatch(other.map(|(then, _)| then.as_str()), what)),
        }
    }

    /// Returns a measured `value` if the atoms are real, and then enters it in the journal if it has a label.
    pub(super) fn record(&mut self, what: Option<&str>, value: f64) -> Option<f64> {
        let value = Some(value).filter(|_| self.source == AtomSource::Live)?;
        self.journal.entries.extend(what.map(|what| (what.into(), value.to_bits())));
        Some(value)
    }
}
