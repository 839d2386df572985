//! All that an AMOEBA job writes: its printed table, series, trajectory, checkpoints and last state.

use super::is_in_last_phase;
use crate::case::MaxDrift;
use crate::domain::Clock;
use crate::error::Result;
use crate::forcefield::amoeba::UNITS;
use crate::job::particles::{ParticleJobState, ParticleObservers, ResumeState};
use crate::job::stdout::show;
use crate::output::atoms::tinker::TinkerLabels;
use crate::output::atoms::{DumpFrame, DumpLength, DumpSettings, DumpStyle, DumpWriter};
use crate::output::{Folder, names};
use crate::particles::Group;
use crate::tinker::case::{AmoebaSetup, ModelIdentity, TrajectoryFormat};
use crate::tinker::files::XyzFrame;
use crate::tinker::simulation::{AmoebaCheckpoint, AmoebaSimulation};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

/// The columns of the series that are printed too: the name, the heading and the digits after the point.
const PRINTED: [(&str, &str, usize); 7] = [
    ("total", "E Total", 4),
    ("potential", "E Potential", 4),
    ("kinetic", "E Kinetic", 4),
    ("temperature", "Temp", 2),
    ("pressure", "Pres", 2),
    ("density", "Density", 4),
    ("rms_gradient", "G RMS", 6),
];

pub type Resumed = ResumeState<AmoebaCheckpoint>;

/// The writer of the outputs. Every rank calls the methods.
pub struct AmoebaRecorder<'a> {
    pub shared: ParticleObservers<'a>,
    /// The model's identity, which every checkpoint holds.
    identity: ModelIdentity,
    labels: Arc<TinkerLabels>,
    trajectory: Option<DumpWriter>,
    /// How far the trajectory of each format had got at the latest checkpoint.
    lengths: BTreeMap<u64, DumpLength>,
    /// Whether the printed table of the current phase has its heading.
    has_heading: bool,
}

pub fn trajectory_name(setup: &AmoebaSetup) -> Option<&'static str> {
    setup.trajectory.map(|(_, format)| if format == TrajectoryFormat::Dcd { names::TRAJECTORY } else { names::ARCHIVE })
}

/// The names of the files of atoms that a job will write.
pub fn atom_files(setup: &AmoebaSetup) -> impl Iterator<Item = &'static str> {
    let trajectory = trajectory_name(setup);
    let first = trajectory.filter(|&name| name == names::TRAJECTORY).map(|_| names::FIRST_XYZ);
    [trajectory, first, Some(names::LAST_XYZ), setup.method.map(|_| names::LAST_DYN)].into_iter().flatten()
}

/// Whether the table has a row at the current step, even if the phase goes on.
pub fn has_row(simulation: &AmoebaSimulation) -> bool {
    // A minimisation that leads up to dynamics is printed at this interval, and is no part of the series.
    const ITERATIONS: [u64; 1] = [10];
    let intervals = if is_in_last_phase(simulation) { &simulation.setup.series[..] } else { &ITERATIONS };
    let step = simulation.clock().step;
    step == 0 || intervals.iter().any(|&every| step.is_multiple_of(every))
}

impl<'a> AmoebaRecorder<'a> {
    /// Opens the series and the trajectory. A `resumed` job takes them back to its checkpoint.
    pub fn open(
        simulation: &AmoebaSimulation,
        identity: ModelIdentity,
        max_drift: MaxDrift,
        folder: &'a Folder,
        resumed: Option<&Resumed>,
    ) -> Result<Self> {
        let (setup, machine, comm) = (&simulation.setup, &simulation.machine, &simulation.machine.comm);
        let has_series = !setup.series.is_empty();
        let shared = ParticleObservers::open(machine, folder, has_series, setup.checkpoints, max_drift, resumed)?;
        let lengths = resumed.map(|resumed| resumed.state.dumps.clone()).unwrap_or_default();
        let XyzFrame { share, title, names, types, neighbors, cell, .. } = setup.geometry.clone();
        let labels = Arc::new(TinkerLabels { title, total: share.total, names, types, neighbors });
        let mut trajectory = None;
        if let Some(((every, format), name)) = setup.trajectory.zip(trajectory_name(setup)) {
            let style =
                if format == TrajectoryFormat::Dcd { DumpStyle::Dcd } else { DumpStyle::Tinker(labels.clone()) };
            let settings = DumpSettings::new(&folder.path, name, Group::ALL, style, every);
            let settings = DumpSettings { cell: cell.is_some(), ..settings };
            let dump = trajectory.insert(DumpWriter::new(settings, &folder.record));
            let continued = resumed.zip(setup.method);
            let is_appended =
                continued.map_or(Ok(true), |(resumed, method)| resumed.continues(comm, dump, method.dt, None))?;
            match lengths.get(&(format as u64)).filter(|_| is_appended) {
                Some(&length) => dump.reopen(comm, length)?,
                None => dump.open(comm)?,
            }
        }
        Ok(Self { shared, identity, labels, trajectory, lengths, has_heading: false })
    }

    /// Starts a new table. A DCD file says nothing of atoms and bonds, so dynamics writes a coordinate file beside it.
    pub fn begin_phase(&mut self, simulation: &mut AmoebaSimulation, is_resumed: bool) -> Result<()> {
        self.has_heading = false;
        let is_wanted = simulation.method().is_some() && trajectory_name(&simulation.setup) == Some(names::TRAJECTORY);
        let exists = || Ok(self.shared.folder.path.join(names::FIRST_XYZ).exists());
        if is_wanted && !(is_resumed && simulation.machine.comm.on_root(exists)?) {
            self.write_xyz(simulation, names::FIRST_XYZ)?;
        }
        Ok(())
    }

    /// Writes the frame and the row that are due at this step. As in Tinker, the first state is no frame.
    pub fn observe(&mut self, simulation: &mut AmoebaSimulation) -> Result<()> {
        let Clock { step, time, dt } = simulation.clock();
        let has_moved = step > 0 && simulation.method().is_some();
        let is_due = |dump: &&mut DumpWriter| has_moved && step.is_multiple_of(dump.settings.every);
        if let Some(dump) = self.trajectory.as_mut().filter(is_due) {
            // A DCD file has the unit of time that goes with kcal/mol, g/mol and angstrom.
            let (host, dt) = (Arc::new(simulation.whole_molecules()?), dt / UNITS.inertia.sqrt());
            let frame = DumpFrame { atoms: host, step, steps_made: step, time, dt, extras: Vec::new() };
            dump.write(&simulation.machine, frame)?;
        }
        if has_row(simulation) { self.write_row(simulation) } else { Ok(()) }
    }

    /// Adds a row to the printed table and to the series.
    pub fn write_row(&mut self, simulation: &mut AmoebaSimulation) -> Result<()> {
        let (values, Clock { step, time, dt }) = (simulation.measure()?, simulation.clock());
        let is_dynamics = simulation.method().is_some();
        let mut heading = format!("\n{:>10}", if is_dynamics { "MD Step" } else { "Iteration" });
        let mut row = format!("{step:10}");
        for (column, title, digits) in PRINTED {
            if let Some((_, value)) = values.iter().find(|(name, _)| *name == column) {
                heading += &format!(" {title:>14}");
                row += &format!(" {value:14.digits$}");
            }
        }
        let has_heading = std::mem::replace(&mut self.has_heading, true);
        let text = if has_heading { row + "\n" } else { format!("{heading}\n{row}\n") };
        self.shared.latest = values.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        let clock = Clock { step, time: if is_dynamics { time } else { step as f64 }, dt };
        simulation.machine.comm.on_root(|| {
            show(&text)?;
            if is_in_last_phase(simulation) { self.shared.append_latest(clock) } else { Ok(()) }
        })
    }

    /// Puts the trajectory and the series safely on disk, and then writes a checkpoint.
    pub fn checkpoint(&mut self, simulation: &mut AmoebaSimulation) -> Result<()> {
        if let Some((dump, (_, format))) = self.trajectory.as_mut().zip(simulation.setup.trajectory) {
            dump.sync(&simulation.machine)?;
            self.lengths.insert(format as u64, dump.length());
        }
        let steps = simulation.total_steps();
        let (host, memory) = simulation.save(self.identity.clone())?;
        let state = ParticleJobState { dumps: self.lengths.clone(), ..self.shared.checkpoint_state(memory)? };
        self.shared.write_checkpoint(steps, host, &state)
    }

    /// Writes the last coordinates, and after dynamics the restart file. Gives the path of the coordinates.
    pub fn write_last_state(&self, simulation: &mut AmoebaSimulation) -> Result<PathBuf> {
        if simulation.method().is_some() {
            let host = simulation.whole_molecules()?;
            let (record, path) = (self.shared.folder.record.rewound(), self.shared.folder.path.join(names::LAST_DYN));
            self.labels.write_dyn(&simulation.machine, &record, &path, &host)?;
        }
        self.write_xyz(simulation, names::LAST_XYZ)
    }

    /// Writes the current coordinates to the file `name` of the folder, and gives its path.
    pub fn write_xyz(&self, simulation: &mut AmoebaSimulation, name: &str) -> Result<PathBuf> {
        let host = simulation.whole_molecules()?;
        let (record, path) = (self.shared.folder.record.rewound(), self.shared.folder.path.join(name));
        self.labels.write_xyz(&simulation.machine, &record, &path, &host).map(|()| path)
    }
}
