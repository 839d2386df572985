//! What LAMMPS and Tinker jobs share: the time series, the energy monitor, checkpoints and a part of the summary.

mod energy;
mod plan;
mod prediction;
mod resume;

pub use energy::ConservedEnergy;
pub use plan::{ParticlePlan, PlannedMemory};
pub use prediction::{ForceKind, StepWork};
pub use resume::{DumpProgress, ParticleJobState, ResumeState, find_start};

use super::{DueAt, JobContext, LoopTimers, Segment, Summary};
use crate::case::{CheckpointSettings, MaxDrift};
use crate::domain::{Clock, Machine};
use crate::error::{Error, Result};
use crate::output::checkpoint::{CaseValues, Change, particles, prune};
use crate::output::{CsvTable, Destination, Folder};
use crate::particles::{Arithmetic, EngineStatistics, HostAtoms};
use bytesize::ByteSize;
use energy::EnergyMonitor;
use serde::Serialize;
use serde_json::{Value, json};
use std::ops::Range;
use std::rc::Rc;

/// The destination of a job of particles, which cannot do without one.
pub fn destination<'a>(context: &JobContext<'a>) -> Result<&'a Destination> {
    context.destination.ok_or_else(|| Error::input("the demo has no particles; try `solver lj-melt`"))
}

/// The observers that every job of particles has. Every rank calls the methods.
pub struct ParticleObservers<'a> {
    pub machine: Rc<Machine>,
    pub folder: &'a Folder,
    pub energy: EnergyMonitor,
    /// Only rank 0 has the series.
    series: Option<CsvTable>,
    /// The rows that earlier jobs have left in the series, which count even if this one writes none.
    inherited_rows: u64,
    /// The latest row of the printed table, by name.
    pub latest: Vec<(String, f64)>,
    checkpoints_kept: usize,
    /// The changes to the case so far, which every checkpoint holds.
    changes: Vec<Change>,
    /// The engine's counters for the latest segment.
    pub statistics: EngineStatistics,
}

impl<'a> ParticleObservers<'a> {
    /// A `resumed` job takes the series back to its checkpoint.
    pub fn open<M>(
        machine: &Rc<Machine>,
        folder: &'a Folder,
        has_series: bool,
        checkpoints: Option<CheckpointSettings>,
        max_drift: MaxDrift,
        resumed: Option<&ResumeState<M>>,
    ) -> Result<Self> {
        let inherited_rows = resumed.map_or(0, |resumed| resumed.state.rows);
        let open = || CsvTable::open_particle_series(folder, inherited_rows);
        Ok(Self {
            machine: machine.clone(),
            folder,
            energy: EnergyMonitor::new(max_drift.limit(), resumed.and_then(ResumeState::energy_baseline)),
            series: machine.comm.agree((has_series && machine.comm.rank() == 0).then(open).transpose())?,
            inherited_rows,
            latest: Vec::new(),
            checkpoints_kept: checkpoints.unwrap_or(CheckpointSettings::DEFAULT).keep,
            changes: resumed.map_or(Vec::new(), |resumed| resumed.resumption.all_changes()),
            statistics: EngineStatistics::default(),
        })
    }

    /// Describes a run or a minimisation of at most these `steps`. If it `is_final`, no other follows it. The log gets
    /// what differs from the segment before: how the atoms are spread over the devices, and the long-range sum.
    pub fn begin_segment(
        &mut self,
        statistics: EngineStatistics,
        atoms: u64,
        steps: Range<u64>,
        is_resumed: bool,
        is_final: bool,
    ) -> Segment {
        if statistics.layout != self.statistics.layout {
            let memory = ByteSize(statistics.device_bytes.iter().copied().max().unwrap_or(0));
            tracing::info!("layout: {atoms} atoms, {}; {memory} on the fullest device", statistics.layout);
        }
        let is_new_sum = statistics.long_range != self.statistics.long_range;
        if let Some(sum) = statistics.long_range.as_ref().filter(|_| is_new_sum) {
            tracing::info!("long range: {sum}");
        }
        self.statistics = statistics;
        self.energy.begin_segment(atoms, &steps);
        let (end, saves_end_from) = (DueAt::step(steps.end), is_final.then_some(steps.start + 1));
        Segment { end, size: atoms, is_resumed, has_fixed_dt: true, saves_end_from, ..Segment::default() }
    }

    pub fn end_segment(&mut self, statistics: EngineStatistics) {
        (self.statistics, self.energy.baseline) = (statistics, None);
    }

    /// Adds the latest row to the series. Only rank 0 needs to call this.
    pub fn append_latest(&mut self, clock: Clock) -> Result<()> {
        self.series.iter_mut().try_for_each(|series| series.append_named(clock, &self.latest))
    }

    /// Puts the series and the record safely on disk, as the caller has done with its own files, and gives the state for
    /// a checkpoint. The caller adds the lengths of those files.
    pub fn checkpoint_state<M>(&self, front_end: M) -> Result<ParticleJobState<M>> {
        let (rows, record) = self.machine.comm.on_root(|| {
            let rows = self.series.as_ref().map_or(Ok(self.inherited_rows), CsvTable::sync)?;
            Ok((rows, Some(self.folder.record.end_epoch(self.checkpoints_kept)?)))
        })?;
        let (case, changes, energy) = (self.folder.settings.clone(), self.changes.clone(), self.energy.baseline);
        let (dumps, trajectories, texts) = Default::default();
        Ok(ParticleJobState { memory: front_end, case, changes, rows, dumps, trajectories, texts, record, energy })
    }

    /// Also removes old checkpoints. `steps`, the count over all segments and jobs, names the file.
    pub fn write_checkpoint(&self, steps: u64, atoms: &HostAtoms, state: &impl Serialize) -> Result<()> {
        particles::write(&self.machine.comm, self.folder, steps, atoms, state)?;
        self.machine.comm.on_root(|| prune(&self.folder.path, &self.folder.record, self.checkpoints_kept))
    }

    /// Fills in the speed, the machine and the phases. `remainder` names the phase of all time outside the step loop.
    pub fn summarize(&self, summary: &mut Summary, timers: &LoopTimers, remainder: &'static str) {
        let (comm, drift) = (&self.machine.comm, self.energy.largest_drift);
        summary.diagnostics = self.latest.clone();
        summary.results.extend([("energy_drift", json!(drift)), ("statistics", json!(self.statistics))]);
        summary.set_machine(&self.machine, self.statistics.device_bytes.iter().copied().max());
        summary.add_phase(comm, "stepping", timers.stepping);
        summary.add_phase(comm, "output", timers.observing);
        summary.add_phase(comm, "checkpoints", timers.saving);
        summary.add_phase(comm, remainder, summary.unassigned);
        if let Some(seconds) = summary.set_speed(comm, timers.steps, timers.stepping) {
            let (rate, milliseconds) = (timers.updates / (seconds * timers.steps as f64), 1e3 * seconds);
            summary.throughput = json!({ "atom_steps_per_second": rate, "nanoseconds_per_atom": 1e9 / rate });
            let remark = format!("throughput: {milliseconds:.4} ms per step, {rate:.3e} atom-steps per second");
            summary.remarks.push(remark);
        }
        let remark = |drift| format!("drift of the total energy: {drift:+.2e} of the kinetic and potential energies");
        summary.remarks.extend(drift.map(remark));
    }
}

/// The keys of the summary that describe a `case` of particles. If a finished run's folder has no record, `--resume`
/// recognises its case by the checksum.
pub fn problem(case: &CaseValues, precision: Arithmetic, units: &str, atoms: u64) -> Vec<(&'static str, Value)> {
    let values = [json!(resume::checksum(case)), json!(precision), json!(units), json!(atoms)];
    ["case_checksum", "precision", "units", "atoms"].into_iter().zip(values).collect()
}
