//! `scaling.csv`: a row for each count of ranks that has been timed.

use super::Study;
use super::trial::{Provenance, TrialTiming};
use crate::error::{Context, Result};
use crate::job::log::{counted, format_size};
use crate::output::write_whole;
use serde::Serialize;

pub const NAME: &str = "scaling.csv";

#[derive(Serialize)]
pub struct ScalingRow {
    pub ranks: usize,
    pub seconds_per_step: f64,
    pub speedup: f64,
    pub efficiency: f64,
    pub gpu_hours: f64,
    pub core_hours: f64,
    pub run_hours: f64,
    pub computing_seconds: f64,
    pub halo_wait_seconds: f64,
    pub agreement_seconds: f64,
    pub start_up_seconds: f64,
    pub repeats: usize,
    pub seconds_per_step_min: f64,
    pub seconds_per_step_max: f64,
    pub nodes: usize,
    pub gpus: usize,
    pub threads: usize,
    pub nx: usize,
    pub ny: usize,
    pub nz: usize,
    pub points: usize,
    pub points_per_second: f64,
    /// 1 if one device has played the job, and 0 if the job has run.
    pub emulated: u8,
    /// The ranks over those of the baseline.
    #[serde(skip)]
    pub ideal_speedup: f64,
    #[serde(skip)]
    pub seconds_alone: Option<f64>,
    #[serde(skip)]
    modelled_seconds: f64,
    #[serde(skip)]
    pub provenance: Vec<Provenance>,
    #[serde(skip)]
    pub rank_grid: Vec<usize>,
    #[serde(skip)]
    pub device: String,
    #[serde(skip)]
    is_crowded: bool,
}

/// The rows of all counts that have been timed. The first is the baseline, unless [`is_against_shares`].
pub fn rows(study: &Study) -> Vec<ScalingRow> {
    let row = |ranks| ScalingRow::of(ranks, (1..).map_while(|repeat| study.timing(ranks, repeat)).collect());
    let mut rows: Vec<_> = study.counts().into_iter().filter_map(row).collect();
    let Some(&ScalingRow { ranks: baseline, points_per_second: base_rate, .. }) = rows.first() else { return rows };
    let is_against_shares = is_against_shares(&rows);
    for row in &mut rows {
        row.ideal_speedup = row.ranks as f64 / if is_against_shares { 1.0 } else { baseline as f64 };
        // The ratio of throughputs is the speed-up of a strong study, and the scaled speed-up of a weak one.
        row.speedup = match row.seconds_alone.filter(|_| is_against_shares) {
            Some(alone) => row.ideal_speedup * alone / row.seconds_per_step,
            None => row.points_per_second / base_rate,
        };
        row.efficiency = row.speedup / row.ideal_speedup;
    }
    rows
}

/// Whether each row's baseline is its own share of the points without cuts, as in an emulation without one rank.
pub fn is_against_shares(rows: &[ScalingRow]) -> bool {
    rows.first().is_some_and(|first| first.ranks > 1 && first.seconds_alone.is_some())
}

/// Rewrites `scaling.csv` from the trials' records, and gives its rows.
pub fn gather(study: &Study) -> Result<Vec<ScalingRow>> {
    let (rows, mut writer) = (rows(study), csv::Writer::from_writer(Vec::new()));
    if !rows.is_empty() {
        rows.iter().try_for_each(|row| writer.serialize(row)).or_system(NAME)?;
        write_whole(&study.folder.join(NAME), &String::from_utf8_lossy(&writer.into_inner().or_system(NAME)?))?;
    }
    Ok(rows)
}

impl ScalingRow {
    /// The row of one count. Its times are those of the median repeat, or the mean of the middle two,
    /// so that the phases add up.
    fn of(ranks: usize, mut repeats: Vec<TrialTiming>) -> Option<Self> {
        repeats.sort_unstable_by(|a, b| a.seconds_per_step.total_cmp(&b.seconds_per_step));
        let (fastest, slowest) = (repeats.first()?, repeats.last()?);
        let middle = [(repeats.len() - 1) / 2, repeats.len() / 2].map(|index| &repeats[index]);
        let median = |field: fn(&TrialTiming) -> f64| f64::midpoint(field(middle[0]), field(middle[1]));
        let &TrialTiming { points: [nx, ny, nz], nodes, gpus, threads, steps_of_case, .. } = fastest;
        let seconds_per_step = median(|timing| timing.seconds_per_step);
        let mut alone: Vec<_> = repeats.iter().filter_map(|timing| timing.seconds_alone).collect();
        alone.sort_unstable_by(f64::total_cmp);
        let median_alone = alone.get(alone.len() / 2).map(|&upper| upper.midpoint(alone[(alone.len() - 1) / 2]));
        let run_hours = steps_of_case * seconds_per_step / 3600.0;
        Some(Self {
            ranks,
            seconds_per_step,
            speedup: 1.0,
            efficiency: 1.0,
            gpu_hours: gpus as f64 * run_hours,
            core_hours: threads as f64 * run_hours,
            run_hours,
            computing_seconds: median(|timing| timing.phases[0]),
            halo_wait_seconds: median(|timing| timing.phases[1]),
            agreement_seconds: median(|timing| timing.phases[2]),
            start_up_seconds: median(|timing| timing.start_up_seconds),
            repeats: repeats.len(),
            seconds_per_step_min: fastest.seconds_per_step,
            seconds_per_step_max: slowest.seconds_per_step,
            nodes,
            gpus,
            threads,
            nx,
            ny,
            nz,
            points: nx * ny * nz,
            points_per_second: (nx * ny * nz) as f64 / seconds_per_step,
            emulated: fastest.seconds_alone.is_some().into(),
            ideal_speedup: 1.0,
            seconds_alone: median_alone,
            modelled_seconds: median(|timing| timing.modelled_seconds),
            provenance: repeats.iter().filter_map(|timing| timing.provenance.clone()).collect(),
            rank_grid: fastest.rank_grid.clone(),
            device: fastest.device.clone(),
            is_crowded: fastest.is_crowded,
        })
    }

    pub fn is_cut(&self) -> bool {
        self.rank_grid.iter().any(|&ranks| ranks > 1)
    }

    fn hardware(&self) -> String {
        let parts = [(self.gpus, "GPU"), (self.threads, "thread")].into_iter().filter(|&(count, _)| count > 0);
        parts.map(|(count, noun)| counted(count, noun)).collect::<Vec<_>>().join(" and ")
    }
}

/// The main columns, for a terminal.
pub fn text(study: &Study, rows: &[ScalingRow]) -> String {
    let line = |row: &ScalingRow| {
        let ScalingRow { ranks, seconds_per_step, speedup, efficiency, .. } = row;
        let grid = if study.has_atoms { counted(row.points, "atom") } else { format_size(&[row.nx, row.ny, row.nz]) };
        let hardware = row.hardware();
        let cut = if row.is_cut() { format!(", cut as {}", format_size(&row.rank_grid)) } else { String::new() };
        format!("\n{ranks:>6} {seconds_per_step:>17.4e} {speedup:>8.2} {efficiency:>11.3}  {grid} on {hardware}{cut}")
    };
    let baseline = if is_against_shares(rows) { "; the baseline is each share without cuts" } else { "" };
    let label = study.settings.emulate.map(|cluster| format!("emulated on one device: {cluster}{baseline}\n"));
    label.unwrap_or_default()
        + " ranks  seconds_per_step  speedup  efficiency"
        + &rows.iter().map(line).collect::<String>()
        + &modelled_mesh(rows).map_or(String::new(), |note| format!("\n{note}"))
}

/// Says what of an Ewald mesh was measured and what was modelled, if any of the `rows` has such a mesh.
pub fn modelled_mesh(rows: &[ScalingRow]) -> Option<String> {
    let share = |row: &ScalingRow| {
        format!("{:.0}% on {}", 100.0 * row.modelled_seconds / row.seconds_per_step, counted(row.ranks, "rank"))
    };
    let shares = Vec::from_iter(rows.iter().filter(|row| row.modelled_seconds > 0.0).map(share));
    let measured = "The spreading, the transforms and the gathering on the share's own Ewald mesh were measured.";
    let modelled = "The messages of the job's mesh were not sent: a model gave their part of a step as";
    (!shares.is_empty()).then(|| format!("{measured} {modelled} {}.", shares.join(", ")))
}

/// Warnings about trials that did not fit or are incomplete, and about hardware that makes the rows hard to compare.
pub fn caveats(study: &Study, rows: &[ScalingRow]) -> Vec<String> {
    let unfinished = study.counts().into_iter().filter(|&ranks| !study.is_done(ranks));
    let unfinished = unfinished.map(|ranks| {
        let folder = study.trial(ranks);
        let folder = folder.strip_prefix(&study.folder).expect("trials lie in their study").display();
        format!("the trials on {} are not complete; to leave them out, remove {folder}", counted(ranks, "rank"))
    });
    let crowded = rows.iter().filter(|row| row.is_crowded);
    let crowded = crowded.map(|row| format!("{} had fewer processors than threads", counted(row.ranks, "rank")));
    let wanted = study.settings.emulate.map_or([None; 3], |cluster| cluster.cut);
    let is_recut = |row: &&ScalingRow| {
        row.is_cut() && wanted.iter().zip(&row.rank_grid).any(|(wanted, &ranks)| wanted.is_some_and(|n| n != ranks))
    };
    let recut = rows.iter().filter(is_recut).map(|row| {
        format!("grid.ranks does not fit {} ranks, so they were cut as {}", row.ranks, format_size(&row.rank_grid))
    });
    let unfit = study.unfit_counts().into_iter();
    unfit.chain(unfinished).chain(recut).chain(crowded).chain(uneven_hardware(rows)).collect()
}

/// A warning if the hardware has not grown in step with the ranks, as the efficiency assumes.
pub fn uneven_hardware(rows: &[ScalingRow]) -> Option<String> {
    let base = rows.first()?;
    let grows = |row: &&ScalingRow| {
        [row.gpus, row.threads].map(|n| n * base.ranks) == [base.gpus, base.threads].map(|n| n * row.ranks)
    };
    let odd = rows.iter().find(|row| !grows(row))?;
    let describe = |row: &ScalingRow| format!("{} had {}", counted(row.ranks, "rank"), row.hardware());
    Some(format!("{} but {}, so the efficiency is per rank, not per device", describe(base), describe(odd)))
}
