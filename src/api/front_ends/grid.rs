//! The front end for cases on a grid, whatever their physics.

use super::trial::{StepTimes, Trial, TrialResult, grown};
use super::{CaseInput, PlanReport, emulated};
use crate::case::{CaseSource, GridCase};
use crate::comm::Communicator;
use crate::domain::{ProcessGrid, RankCounts};
use crate::error::{Error, Result};
use crate::grid::StepTimers;
use crate::input::document::Document;
use crate::job::grid::plan::{Cluster, GridPlan};
use crate::job::{self, JobContext, Summary, log};
use crate::simulation::GridSimulation;
use std::time::{Duration, Instant};
use toml::{Table, Value};

impl CaseInput for GridCase {
    fn document(&self) -> &Document {
        &self.document
    }

    fn warnings(&self) -> &[String] {
        &self.warnings
    }

    fn check_files(&self) -> Result<()> {
        GridCase::check_files(self)
    }

    fn grid(&self) -> Option<&GridCase> {
        Some(self)
    }

    fn run(&self, context: &JobContext) -> Result<Summary> {
        job::run(self, context)
    }

    fn plan(&self, _: &Communicator, cluster: Cluster) -> Result<PlanReport> {
        GridPlan::new(self, cluster).map(PlanReport::of)
    }

    fn study_case(&self, _: bool) -> Result<String> {
        self.check_files().map(|()| timed_part(self).to_string())
    }

    fn trial_case(&self, counts: RankCounts, is_weak: bool) -> Result<Option<String>> {
        let (mut table, ranks) = (timed_part(self), counts.ranks);
        if is_weak && ranks > 1 {
            let refusal = |need: &str| Error::input(format!("a weak study grows the grid, so {need}"));
            if let Some(key) = self.array_keys().first() {
                return Err(refusal(&format!("{key} needs formulas in place of arrays")));
            }
            // The spacing is unchanged, so the time step remains stable.
            let is_uniform = |axis| self.mesh.as_ref().is_none_or(|mesh| mesh.can_grow(axis));
            let can_grow = [0, 1, 2].map(|axis| self.geometry.active()[axis] && is_uniform(axis));
            if can_grow == [false; 3] {
                return Err(refusal("it needs an axis that is neither stretched nor curved"));
            }
            let points = grown(self.geometry.points, can_grow, ranks).map(|length| length as i64);
            table["grid"]["points"] = Value::from(points[..self.geometry.dimensions].to_vec());
        }
        let text = table.to_string();
        let case = GridCase::new(CaseSource::text(&self.name, &text), &[])?;
        let load = case.shape().load(&case.geometry);
        ProcessGrid::nominal(&load, &counts, case.ranks)?;
        Ok(Some(text))
    }

    fn time_trial(&self, trial: &Trial) -> Result<TrialResult> {
        time_steps(self, trial, 1.0)
    }

    fn emulate_trial(&self, counts: RankCounts, trial: &Trial) -> Result<TrialResult> {
        emulated::time_trial(self, counts, trial)
    }
}

/// Times a `case` whose time steps are `step_factor` times as long as those of the user's case.
pub(super) fn time_steps(case: &GridCase, trial: &Trial, step_factor: f64) -> Result<TrialResult> {
    let began = Instant::now();
    let mut simulation = match GridSimulation::allocated(case, trial.comm, trial.placement) {
        Ok(simulation) => simulation,
        Err(error) => return TrialResult::of_failed_start(error),
    };
    case.initialize(&mut simulation.stepper)?;
    simulation.case.name = trial.name.into();
    log::opening_of_grid(&simulation);
    simulation.prepare()?;
    let start_up = began.elapsed();
    simulation.step(trial.warm_up_steps)?;

    trial.comm.barrier();
    simulation.stepper.timers = Default::default();
    // A pass may take several steps. One that is cut short costs nearly as much as a whole one, which would bias the rate.
    let steps = trial.steps.next_multiple_of(simulation.stepper.fields.decomposition.steps_per_pass as u64);
    simulation.step(steps)?;
    let StepTimers { stepping, halo_wait, agreement } = simulation.stepper.timers;
    let [stepping, halo_wait, agreement] =
        [stepping, halo_wait, agreement].map(|time| time.mul_f64(trial.steps as f64 / steps as f64));
    let steps_of_case = case.time.steps_of_length(simulation.stepper.clock.dt / step_factor);
    let (size, seconds_alone) = (case.geometry.points, None);
    let rank_grid = simulation.stepper.fields.decomposition.process_grid.ranks[..case.geometry.dimensions].to_vec();
    Ok(TrialResult::Timed(StepTimes {
        size,
        rank_grid,
        start_up,
        stepping,
        halo_wait,
        agreement,
        modelled: Duration::ZERO,
        steps_of_case,
        seconds_alone,
    }))
}

/// The resolved case without what a trial has no use for: its output, and its `grid.ranks`.
fn timed_part(case: &GridCase) -> Table {
    let mut table: Table = case.resolved().parse().expect("a resolved case is TOML");
    table["output"] = toml::toml! { series = false snapshots = false checkpoints = false }.into();
    table["grid"].as_table_mut().expect("a case has a grid").remove("ranks");
    table["time"].as_table_mut().expect("a case has a step").retain(|key, _| key != "first_step");
    table
}
