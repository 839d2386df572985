//! The traits by which [`run`](super::run) drives a grid case, a LAMMPS script or a Tinker command.
//!
//! Every rank calls every method, in the same order, and gets the same result.

use super::{DueAt, EarlierJob, JobLimits, LoopTimers, Resumption, Summary};
use crate::case::CheckpointSettings;
use crate::comm::Communicator;
use crate::domain::{Clock, Placement};
use crate::error::{Error, Result};
use crate::output::{ArrayWriter, Destination, Folder, FolderClaim};
use crate::simulation::health::DriftFailure;
use std::path::PathBuf;
use std::time::Duration;

/// Where a job runs, where it writes, and what may stop it.
pub struct JobContext<'a> {
    pub comm: &'a Communicator,
    pub placement: &'a Placement,
    /// Without a destination no file is written. Only a grid can run so, as the demo does.
    pub destination: Option<&'a Destination>,
    pub limits: &'a JobLimits,
}

/// A case that a job can run.
pub trait JobInput {
    /// The input files that are known before [`Self::prepare`] has read any.
    fn known_inputs(&self) -> Vec<PathBuf>;

    /// Finds the checkpoint to continue from, checks all input, and puts the state on the devices. It must change no
    /// file. There is an `earlier` job only under `--resume`.
    fn prepare(&self, context: &JobContext, earlier: Option<EarlierJob>) -> Result<JobStart<PreparedJob<'_>>>;
}

pub enum JobStart<T> {
    /// An earlier job has finished the run at this clock, and this one has nothing to add.
    AlreadyFinished(Clock),
    Ready(T),
}

/// A job whose input has been validated, but which has not yet taken over its output folder.
pub struct PreparedJob<'a> {
    pub claim: FolderClaim,
    pub resumption: Option<Resumption>,
    pub checkpoints: Option<CheckpointSettings>,
    /// An estimate, from which the job guesses how long before its time limit it has to stop.
    pub checkpoint_bytes_per_host: f64,
    pub open: Box<OpenJob<'a>>,
}

/// Opens a job's files in the folder that has been claimed for it.
type OpenJob<'a> = dyn FnOnce(Option<&'a Folder>) -> Result<Box<dyn Job + 'a>> + 'a;

/// A simulation with the observers that write its output. The methods stand in the order in which they are called.
pub trait Job {
    /// Does all that comes before the next segment of steps, such as a script's commands, and describes that segment.
    /// Gives `None` once the run is complete.
    fn next_segment(&mut self) -> Result<Option<Segment>>;

    fn clock(&self) -> Clock;

    /// Whether the current segment has reached its end, which a minimisation may do early.
    fn has_ended(&self) -> bool;

    /// Whether a checkpoint could hold the current state. If not, the next step will report why.
    fn can_checkpoint(&self) -> bool {
        true
    }

    /// Writes the rows and frames that are due at this step, and checks the quantities that must be conserved.
    fn observe(&mut self, pause: Pause) -> Result<Option<DriftFailure>>;

    /// Writes the checkpoint if `pause` has one, and a grid's snapshots, which can share its copy of the state.
    /// All output up to a checkpoint's step must be on disk before the checkpoint is.
    fn save(&mut self, pause: Pause) -> Result<()>;

    /// The writer that goes on after [`Self::save`] has returned, if the job saves in the background.
    fn background_writer(&self) -> Option<&ArrayWriter> {
        None
    }

    /// When the next output or check falls due.
    fn next_output(&self) -> DueAt;

    /// Takes this many `steps`, or fewer if the simulated time reaches `until`. A minimiser makes one iteration.
    fn advance(&mut self, steps: u64, until: f64) -> Result<()>;

    /// Writes what follows a segment that has ended or is being stopped, and in which [`Self::save`] has taken this time.
    fn end_segment(&mut self, _is_stopping: bool, _saving: Duration) -> Result<()> {
        Ok(())
    }

    /// Adds the place in the input to an error that has arisen within a segment.
    fn locate(&self, error: Error) -> Error {
        error
    }

    /// Writes the state in which the solution has failed with this `error`. Gives the file's path, if there is one.
    fn save_failed_state(&mut self, error: &Error) -> Result<Option<PathBuf>>;

    /// Completes the files, however the steps have ended.
    fn close(&mut self) -> Result<()> {
        Ok(())
    }

    /// Fills in the parts of the summary that depend on the kind of case.
    fn summarize(&mut self, summary: &mut Summary, timers: &LoopTimers);
}

/// A sequence of steps with fixed settings: all steps of a grid, or one `run` or `minimize` of particles.
#[derive(Clone, Copy, Default)]
pub struct Segment {
    pub end: DueAt,
    /// The number of points or atoms.
    pub size: u64,
    /// Whether the segment starts from a checkpoint, so that the output of its first step has been written.
    pub is_resumed: bool,
    /// Whether all steps have one length, so that intervals of time are rounded to whole numbers of steps.
    pub has_fixed_dt: bool,
    /// If the segment ends at this step or later, its end gets a checkpoint, so that a later job can extend the run.
    pub saves_end_from: Option<u64>,
    /// Whether a terminal gets a progress bar, which would be in the way of a thermo table.
    pub shows_bar: bool,
    /// Whether the summary's times and speeds leave the earlier segments out.
    pub resets_timers: bool,
}

/// A halt of the step loop, in which output is written.
#[derive(Clone, Copy)]
pub struct Pause {
    pub occasion: Occasion,
    /// False if this step's output has already been written, by this job or an earlier one.
    pub is_new_step: bool,
    pub has_checkpoint: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Occasion {
    /// More steps follow.
    MidSegment,
    /// The job stops before the end of the run, which a later job can resume.
    Stop,
    /// The segment has ended.
    End,
}
