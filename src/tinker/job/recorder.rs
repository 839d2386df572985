//! All that a job of AMOEBA writes: its table, series, trajectory, checkpoints and last state.

use crate::domain::Clock;
use crate::error::Result;
use crate::forcefield::amoeba::UNITS;
use crate::job::particles::{Baseline, Course, Energy, Past, State, log_failed_state};
use crate::job::stdout::show;
use crate::output::atoms::tinker::Labels;
use crate::output::atoms::{Dump, DumpSettings, DumpStyle, Frame, Length};
use crate::output::checkpoint::{Change, particles};
use crate::output::{Folder, Rows, names};
use crate::particles::Group;
use crate::tinker::case::{Format, Identity, Setup};
use crate::tinker::simulation::{AmoebaCheckpoint, AmoebaSimulation};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

/// The columns that are printed too, with their headings and digits.
const PRINTED: [(&str, &str, usize); 7] = [
    ("total", "E Total", 4),
    ("potential", "E Potential", 4),
    ("kinetic", "E Kinetic", 4),
    ("temperature", "Temp", 2),
    ("pressure", "Pres", 2),
    ("density", "Density", 4),
    ("rms_gradient", "G RMS", 6),
];

/// Every rank calls its methods.
pub struct Recorder<'a> {
    pub system: AmoebaSimulation,
    identity: Identity,
    folder: &'a Folder,
    changes: Vec<Change>,
    labels: Arc<Labels>,
    /// Rank 0 alone has it.
    series: Option<Rows>,
    trajectory: Option<Dump>,
    /// How far the trajectory of each format had got at the latest checkpoint.
    lengths: BTreeMap<u64, Length>,
    /// Whether the table of the present phase has begun.
    has_heading: bool,
    /// The last row.
    pub latest: Vec<(String, f64)>,
}

impl<'a> Recorder<'a> {
    pub fn trajectory(setup: &Setup) -> Option<&'static str> {
        setup.trajectory.map(|(_, format)| if format == Format::Dcd { names::TRAJECTORY } else { names::ARCHIVE })
    }

    /// The files of atoms that it will write.
    pub fn files(setup: &Setup) -> impl Iterator<Item = &'static str> {
        let trajectory = Self::trajectory(setup);
        let first = trajectory.filter(|&name| name == names::TRAJECTORY).map(|_| names::FIRST_XYZ);
        [trajectory, first, Some(names::LAST_XYZ), setup.method.map(|_| names::LAST_DYN)].into_iter().flatten()
    }

    /// Takes the files of an earlier job back to its checkpoint.
    pub fn open(
        system: AmoebaSimulation,
        identity: Identity,
        folder: &'a Folder,
        past: &Past<AmoebaCheckpoint>,
    ) -> Result<Self> {
        let (setup, comm, mut series) = (&system.setup, &system.machine.comm, None);
        let (rows, lengths) = past.state.as_ref().map(|own| (own.rows, own.dumps.clone())).unwrap_or_default();
        comm.on_root(|| {
            series = (!setup.series.is_empty()).then(|| Rows::open(folder, rows)).transpose()?;
            Ok(())
        })?;
        let own = setup.geometry.clone();
        let labels =
            Arc::new(Labels { title: own.title, names: own.names, types: own.types, neighbors: own.neighbors });
        let open = |((every, format), name): ((u64, Format), &str)| {
            let style = if format == Format::Dcd { DumpStyle::Dcd } else { DumpStyle::Tinker(labels.clone()) };
            let settings = DumpSettings::new(&folder.path, name, Group::ALL, style, every);
            let mut dump = Dump::new(DumpSettings { cell: own.cell.is_some(), ..settings }, &folder.record);
            let goes_on = setup.method.map_or(Ok(true), |method| past.continues(comm, &dump, method.dt, None))?;
            match lengths.get(&(format as u64)).filter(|_| goes_on) {
                Some(&length) => dump.reopen(comm, length),
                None => dump.open(comm),
            }
            .map(|()| dump)
        };
        let trajectory = setup.trajectory.zip(Self::trajectory(setup)).map(open).transpose()?;
        let (changes, latest) = (past.changes(), Vec::new());
        Ok(Self { system, identity, folder, changes, labels, series, trajectory, lengths, has_heading: false, latest })
    }

    /// Before a phase. A DCD file says nothing of atoms and bonds, so it gets a coordinate file beside it.
    pub fn begin(&mut self, is_resumed: bool) -> Result<()> {
        self.has_heading = false;
        let is_wanted =
            self.system.method().is_some() && Self::files(&self.system.setup).any(|name| name == names::FIRST_XYZ);
        let (machine, path) = (self.system.machine.clone(), self.folder.path.join(names::FIRST_XYZ));
        if is_wanted && !(is_resumed && machine.comm.on_root(|| Ok(path.exists()))?) {
            self.labels.write_xyz(
                &machine.comm,
                &machine.team,
                &self.folder.record.rewound(),
                &path,
                &self.system.whole_molecules()?,
            )?;
        }
        Ok(())
    }

    /// A minimisation that leads up to dynamics is printed, but is no part of the series.
    fn is_in_series(&self) -> bool {
        self.system.method().is_some() || self.system.setup.method.is_none()
    }

    pub fn has_row(&self, step: u64) -> bool {
        const ITERATIONS: [u64; 1] = [10];
        let intervals = if self.is_in_series() { &self.system.setup.series[..] } else { &ITERATIONS };
        step == 0 || intervals.iter().any(|&every| step.is_multiple_of(every))
    }

    /// Adds a row to the table and to the series.
    pub fn row(&mut self) -> Result<()> {
        let (values, Clock { step, time, dt }) = (self.system.measure()?, self.clock());
        let printed =
            PRINTED.iter().filter_map(|column| Some((column, values.iter().find(|own| own.0 == column.0)?.1)));
        let is_moving = self.system.method().is_some();
        let mut text = String::new();
        if !std::mem::replace(&mut self.has_heading, true) {
            let headings: String = printed.clone().map(|(column, _)| format!(" {:>14}", column.1)).collect();
            text = format!("\n{:>10}{headings}\n", if is_moving { "MD Step" } else { "Iteration" });
        }
        text += &printed.fold(format!("{step:10}"), |row, (column, value)| format!("{row} {value:14.*}", column.2));
        let moment = [("time", if is_moving { time } else { step as f64 }), ("dt", dt)];
        let named: Vec<_> = moment.iter().chain(&values).map(|&(name, value)| (name.to_owned(), value)).collect();
        let is_in_series = self.is_in_series();
        self.latest = named[moment.len()..].to_vec();
        self.system.machine.comm.on_root(|| {
            show(&(text + "\n"))?;
            self.series.iter_mut().filter(|_| is_in_series).try_for_each(|series| series.append(step, &named))
        })
    }

    /// Saves the state in which the solution has failed. That failure stays the run's, so any other is only logged.
    pub fn write_failed_state(&mut self) {
        let (machine, path) = (self.system.machine.clone(), self.folder.path.join(names::FAILED_XYZ));
        let write =
            |roll| self.labels.write_xyz(&machine.comm, &machine.team, &self.folder.record.rewound(), &path, &roll);
        log_failed_state(self.system.whole_molecules().and_then(write), &path);
    }

    /// Gives the path of the coordinates.
    pub fn last_state(&mut self) -> Result<PathBuf> {
        let (machine, roll, path) =
            (self.system.machine.clone(), self.system.whole_molecules()?, |name| self.folder.path.join(name));
        if self.system.method().is_some() {
            self.labels.write_dyn(
                &machine.comm,
                &machine.team,
                &self.folder.record.rewound(),
                &path(names::LAST_DYN),
                &roll,
                &UNITS,
            )?;
        }
        self.labels
            .write_xyz(&machine.comm, &machine.team, &self.folder.record.rewound(), &path(names::LAST_XYZ), &roll)
            .map(|()| path(names::LAST_XYZ))
    }
}

impl Course for Recorder<'_> {
    fn clock(&self) -> Clock {
        self.system.clock()
    }

    fn has_ended(&self) -> bool {
        self.system.has_ended()
    }

    fn advance(&mut self, steps: u64) -> Result<()> {
        let (setup, step) = (&self.system.setup, self.clock().step);
        let intervals = setup.series.iter().copied().chain(setup.trajectory.map(|own| own.0));
        self.system.advance(intervals.map(|every| every - step % every).fold(steps, u64::min))
    }

    /// As in Tinker, the first state is no frame.
    fn record(&mut self) -> Result<()> {
        let (Clock { step, time, dt }, machine) = (self.clock(), self.system.machine.clone());
        let has_moved = step > 0 && self.system.method().is_some();
        if let Some(dump) = self.trajectory.as_mut().filter(|own| has_moved && step.is_multiple_of(own.settings.every))
        {
            // A DCD file has the unit of time that goes with kcal/mol, g/mol and angstrom.
            let frame = Frame {
                roll: &self.system.whole_molecules()?,
                step,
                steps_made: step,
                time,
                dt: dt / UNITS.inertia.sqrt(),
                extras: &[],
            };
            dump.write(&machine.comm, &machine.team, &frame)?;
        }
        if self.has_row(step) { self.row() } else { Ok(()) }
    }

    fn energy(&mut self) -> Result<Option<Energy>> {
        self.system.conserved_energy()
    }

    fn checkpoint(&mut self, kept: usize, energy: Option<Baseline>) -> Result<()> {
        let (setup, comm, career) = (&self.system.setup, &self.system.machine.comm.clone(), self.system.total_steps());
        if let Some((dump, (_, format))) = self.trajectory.as_ref().zip(setup.trajectory) {
            dump.sync(comm)?;
            self.lengths.insert(format as u64, dump.length());
        }
        let rows = comm.on_root(|| self.series.as_ref().map_or(Ok(u64::MAX), |own| own.sync().map(|()| own.count)))?;
        let (roll, memory) = self.system.save(self.identity.clone())?;
        let record = Some(comm.on_root(|| self.folder.record.end_epoch(kept))?);
        let (case, changes, dumps) = (self.folder.settings.clone(), self.changes.clone(), self.lengths.clone());
        let state = State {
            memory,
            case,
            changes,
            rows,
            dumps,
            trajectories: BTreeMap::new(),
            texts: BTreeMap::new(),
            record,
            energy,
        };
        particles::write(comm, self.folder, career, kept, roll, &state)
    }
}
