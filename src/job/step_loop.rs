//! The step loop of all jobs: it takes a batch of steps, pauses to write output and check for a stop, and repeats.

use super::checkpoints::CheckpointPolicy;
use super::progress::Progress;
use super::stop::{StopMonitor, StopReason, TimedSteps};
use super::{Job, Occasion, Pause, Segment};
use crate::error::Result;
use crate::output::ArrayWriter;
use std::time::{Duration, Instant};

/// What the step loop has done on this rank, and how long that took.
#[derive(Default)]
pub struct LoopTimers {
    pub steps: u64,
    /// The sum, over the steps, of the number of points or atoms.
    pub updates: f64,
    /// The time in [`Job::advance`].
    pub stepping: Duration,
    /// The time in [`Job::observe`], and that of its longest call.
    pub observing: Duration,
    pub(super) longest_observation: Duration,
    /// The time in [`Job::save`] and [`Job::close`].
    pub saving: Duration,
    /// The longest time from the start of a checkpoint until it was safely on disk.
    pub(super) longest_checkpoint: Option<Duration>,
}

/// Every rank calls the methods.
pub struct StepLoop<'a> {
    monitor: StopMonitor<'a>,
    checkpoints: CheckpointPolicy,
    pub timers: LoopTimers,
    pub has_stepped: bool,
}

impl<'a> StepLoop<'a> {
    pub fn new(monitor: StopMonitor<'a>, checkpoints: CheckpointPolicy) -> Self {
        Self { monitor, checkpoints, timers: LoopTimers::default(), has_stepped: false }
    }

    /// Runs one segment after another. Gives the reason if the job has stopped before the end of the last.
    pub fn run(&mut self, job: &mut dyn Job) -> Result<Option<StopReason>> {
        while let Some(segment) = job.next_segment()? {
            if segment.resets_timers {
                self.timers = LoopTimers::default();
            }
            if let Some(reason) = self.run_segment(job, &segment).map_err(|error| job.locate(error))? {
                return Ok(Some(reason));
            }
        }
        Ok(None)
    }

    fn run_segment(&mut self, job: &mut dyn Job, segment: &Segment) -> Result<Option<StopReason>> {
        self.checkpoints.begin_segment(segment, job.clock());
        let mut progress = Progress::new(job.clock(), segment.end, segment.shows_bar);
        let (mut batch, mut is_new_step) = (TimedSteps::default(), !segment.is_resumed);
        let earlier_saving = self.timers.saving;
        loop {
            let (clock, has_ended) = (job.clock(), job.has_ended());
            // A checkpoint that is still being written holds the next one back.
            let is_checkpointing = job.background_writer().is_some_and(ArrayWriter::is_checkpointing);
            let save_at = self.checkpoints.next_by_wall_clock().filter(|_| !is_checkpointing);
            let decision = self.monitor.decide(batch, &self.timers, save_at)?;

            let stop = decision.stop.filter(|_| !has_ended && job.can_checkpoint());
            let mut occasion = if has_ended { Occasion::End } else { Occasion::MidSegment };
            if let Some(reason) = stop {
                progress.bar.finish_and_clear();
                tracing::info!("stopping at step {} for {}, with a checkpoint", clock.step, reason.name());
                occasion = Occasion::Stop;
            }
            let has_checkpoint = self.checkpoints.is_due(clock, occasion, decision.wants_checkpoint);
            self.write_output(job, Pause { occasion, is_new_step, has_checkpoint })?;
            if occasion != Occasion::MidSegment {
                return job.end_segment(stop.is_some(), self.timers.saving - earlier_saving).map(|()| stop);
            }

            progress.show(clock);
            let next = segment.end.or_sooner(job.next_output()).or_sooner(self.checkpoints.next());
            let start = Instant::now();
            job.advance(decision.steps.min(next.step - clock.step), next.time)?;
            batch = TimedSteps { steps: job.clock().step - clock.step, took: start.elapsed() };
            is_new_step = batch.steps > 0;
            self.has_stepped |= is_new_step;
            self.timers.steps += batch.steps;
            self.timers.updates += batch.steps as f64 * segment.size as f64;
            self.timers.stepping += batch.took;
        }
    }

    /// A conserved quantity that has drifted too far fails the job. Unless the solution has blown up, that leaves a
    /// checkpoint as a stop does, so that the user can continue with a wider limit.
    fn write_output(&mut self, job: &mut dyn Job, pause: Pause) -> Result<()> {
        let start = Instant::now();
        let drift = job.observe(pause)?;
        let took = start.elapsed();
        self.timers.observing += took;
        self.timers.longest_observation = self.timers.longest_observation.max(took);
        let Some(drift) = drift else { return self.save(job, pause) };
        if drift.is_resumable {
            let has_checkpoint = self.checkpoints.is_due(job.clock(), Occasion::Stop, false);
            self.save(job, Pause { occasion: Occasion::Stop, has_checkpoint, ..pause })?;
        }
        Err(drift.error)
    }

    fn save(&mut self, job: &mut dyn Job, pause: Pause) -> Result<()> {
        let start = Instant::now();
        job.save(pause)?;
        self.add_saving_time(job, start.elapsed(), pause.has_checkpoint);
        if pause.has_checkpoint {
            self.checkpoints.restart_wall_clock();
        }
        Ok(())
    }

    /// Completes the job's files, which can mean waiting for its last checkpoint.
    pub fn close(&mut self, job: &mut dyn Job) -> Result<()> {
        let start = Instant::now();
        let closed = job.close();
        self.add_saving_time(job, start.elapsed(), false);
        closed
    }

    fn add_saving_time(&mut self, job: &dyn Job, took: Duration, has_checkpoint: bool) {
        let in_foreground = has_checkpoint.then_some(took);
        let checkpoint = job.background_writer().map_or(in_foreground, |writer| writer.checkpoint_time);
        self.timers.saving += took;
        self.timers.longest_checkpoint = self.timers.longest_checkpoint.max(checkpoint);
    }
}
