//! The page about a scaling study, which may still be going on.

use super::axis::{Axis, ValueRange, range};
use super::chart::{Bar, Chart, Curve, LineStyle, bars};
use super::page::Page;
use super::text::{duration, grid, grouped, number, percent, time_unit};
use crate::error::{Error, Result};
use crate::job::log::counted;
use crate::tools::scale::table::{self, ScalingRow};
use crate::tools::scale::trial::{PHASES, Provenance};
use crate::tools::scale::{EmulatedCluster, ScalingMode, Study};
use std::collections::BTreeSet;

const WIDTH: f64 = 450.0;
const HEIGHT: f64 = 320.0;

/// Makes an axis that shows a range of values.
type AxisFor = fn(ValueRange) -> Axis;

/// The rows of a study, the baseline first.
struct StudyView<'a> {
    rows: &'a [ScalingRow],
    mode: ScalingMode,
    emulated: Option<EmulatedCluster>,
    /// Whether the plots count GPUs, rather than ranks, which needs the same number of GPUs per rank.
    by_gpus: bool,
}

/// The page, and its plots as SVG images with their names.
pub fn page(study: &Study) -> Result<(Page, Vec<(&'static str, String)>)> {
    let rows = table::rows(study);
    let (Some(base), Some(last)) = (rows.first(), rows.last()) else {
        return Err(Error::input(format!("no trial of the study in {} has been timed", study.folder.display())));
    };
    let (mode, uneven) = (study.settings.mode, table::uneven_hardware(&rows));
    let emulated = study.settings.emulate;
    let view = StudyView { rows: &rows, mode, emulated, by_gpus: base.gpus > 0 && uneven.is_none() };
    let (unit, per_rank) = (if study.has_atoms { "Atoms" } else { "Points" }, base.points / base.ranks);
    let (kind, growth) = match mode {
        ScalingMode::Strong if study.has_atoms => ("Strong", format!("{} atoms", grouped(base.points as i64))),
        ScalingMode::Strong => ("Strong", format!("A fixed grid of {} points", points(base))),
        ScalingMode::Weak => ("Weak", format!("{} {} per rank", grouped(per_rank as i64), unit.to_lowercase())),
    };
    let label = if emulated.is_some() { ", emulated" } else { "" };
    let (title, largest) = (format!("{kind} scaling of {}{label}", study.name), view.count_with_unit(last));
    let smallest = if rows.len() > 1 { format!("{} to ", view.count(base)) } else { String::new() };
    let mut page = Page::new(&title, &format!("{growth}, on {smallest}{largest}: {}.", base.device));
    if let Some(cluster) = emulated {
        page.warning(&format!("These results are emulated: one device played a rank of each job, on {cluster}."));
    }
    page.facts([
        (format!("Efficiency on {largest}"), percent(last.efficiency)),
        (format!("{} over {}", view.speedup_name(), view.baseline()), format!("{:.2}×", last.speedup)),
        (format!("Time per step on {largest}"), duration(last.seconds_per_step)),
        (format!("{unit} per second on {largest}"), number(last.points_per_second, 3)),
    ]);
    table::caveats(study, &rows).iter().for_each(|caveat| page.warning(&format!("Note: {caveat}.")));

    let plots = vec![
        ("speed-up", view.speedup()),
        ("efficiency", view.efficiency()),
        ("time-per-step", view.time_per_step()),
        ("phases", view.phases()),
    ];
    page.named_figures(&plots);
    page.section("Measurements", |page| {
        view.table(page);
        Ok(())
    });
    page.section("Method", |page| {
        page.paragraph(&view.method(study));
        page.paragraph(&view.emulation(study.has_atoms));
        page.paragraph(&view.provenance());
        page.listing("The case", &study.case);
        Ok(())
    });
    Ok((page, plots))
}

fn points(row: &ScalingRow) -> String {
    let lengths = [row.nx, row.ny, row.nz];
    grid(&lengths[..1 + lengths.iter().rposition(|&length| length > 1).unwrap_or(0)])
}

impl StudyView<'_> {
    fn count(&self, row: &ScalingRow) -> usize {
        if self.by_gpus { row.gpus } else { row.ranks }
    }

    fn count_with_unit(&self, row: &ScalingRow) -> String {
        counted(self.count(row), if self.by_gpus { "GPU" } else { "rank" })
    }

    /// The ranks or GPUs that have a speed-up of 1.
    fn baseline(&self) -> String {
        let first = &self.rows[0];
        let count = (self.count(first) as f64 / first.ideal_speedup).round() as usize;
        counted(count, if self.by_gpus { "GPU" } else { "rank" })
    }

    /// A label of a plot, with the network if that was emulated.
    fn labelled(&self, text: &str) -> String {
        self.emulated.map_or(text.into(), |cluster| format!("{text}, emulated at {}", cluster.wire()))
    }

    fn speedup_name(&self) -> &'static str {
        if self.mode == ScalingMode::Weak { "Scaled speed-up" } else { "Speed-up" }
    }

    /// Plots `quantity(row, speed-up)` against the ranks or GPUs, for the measured and for the ideal speed-up.
    fn chart(&self, title: &str, y_name: &str, y: AxisFor, quantity: &dyn Fn(&ScalingRow, f64) -> f64) -> String {
        let x = |row: &ScalingRow| self.count(row) as f64;
        let curve = |name: &str, style, speedup: &dyn Fn(&ScalingRow) -> f64| {
            let points = self.rows.iter().map(|row| (x(row), quantity(row, speedup(row)))).collect();
            Curve { name: name.into(), points, style }
        };
        let curves = vec![
            curve("ideal", LineStyle::Reference, &|row| row.ideal_speedup),
            curve(if self.emulated.is_some() { "emulated" } else { "measured" }, LineStyle::Measured, &|row| {
                row.speedup
            }),
        ];
        let error_bar = |row: &ScalingRow| {
            let at = |seconds: f64| quantity(row, row.speedup * row.seconds_per_step / seconds);
            (x(row), ValueRange { low: at(row.seconds_per_step_min), high: at(row.seconds_per_step_max) })
        };
        let error_bars: Vec<_> = self.rows.iter().map(error_bar).collect();
        let ends = error_bars.iter().flat_map(|(_, bar)| [bar.low, bar.high]);
        let values = curves[0].points.iter().map(|&(_, ideal)| ideal).chain(ends);
        let y = y(range(values).unwrap_or(ValueRange { low: 1.0, high: 1.0 })).named(y_name);
        let counts: Vec<_> = self.rows.iter().map(x).collect();
        let x = Axis::counts(&counts).named(&self.labelled(if self.by_gpus { "GPUs" } else { "MPI ranks" }));
        Chart { title: title.into(), width: WIDTH, height: HEIGHT, x, y, curves, error_bars }.draw()
    }

    fn speedup(&self) -> String {
        let y_name = format!("throughput relative to {}", self.baseline());
        self.chart(self.speedup_name(), &y_name, logarithmic_axis, &|_, speedup| speedup)
    }

    fn efficiency(&self) -> String {
        let quantity = |row: &ScalingRow, speedup| 100.0 * speedup / row.ideal_speedup;
        self.chart("Parallel efficiency", "per cent", axis_from_zero, &quantity)
    }

    fn time_per_step(&self) -> String {
        let (size, unit) = time_unit(self.rows.iter().map(|row| row.seconds_per_step).fold(f64::INFINITY, f64::min));
        let y = if self.mode == ScalingMode::Weak { axis_from_zero } else { logarithmic_axis };
        self.chart("Time per step", unit, y, &|row, speedup| row.seconds_per_step * row.speedup / speedup / size)
    }

    fn phases(&self) -> String {
        let bar = |row: &ScalingRow| {
            let seconds = [row.computing_seconds, row.halo_wait_seconds, row.agreement_seconds];
            let parts = seconds.map(|part| part / seconds.iter().sum::<f64>()).to_vec();
            Bar { name: self.count_with_unit(row), parts, error_bar: None, remark: duration(row.seconds_per_step) }
        };
        let names = PHASES.map(|name| name.replace('_', " "));
        bars(&self.labelled("Shares of a step"), WIDTH, HEIGHT, &names, &self.rows.iter().map(bar).collect::<Vec<_>>())
    }

    fn table(&self, page: &mut Page) {
        let has_gpus = self.rows[0].gpus > 0;
        let (hardware, cost) = if has_gpus { ("GPUs", "GPU-hours") } else { ("Threads", "Core-hours") };
        let has_cuts = self.rows.iter().any(ScalingRow::is_cut);
        let cells = |row: &ScalingRow| {
            let (devices, hours) = if has_gpus { (row.gpus, row.gpu_hours) } else { (row.threads, row.core_hours) };
            let counts = [row.ranks, row.nodes, devices].map(|count| grouped(count as i64));
            let spread = (row.seconds_per_step_max - row.seconds_per_step_min) / row.seconds_per_step;
            let timing = [points(row), duration(row.seconds_per_step), percent(spread)];
            let scaling = [format!("{:.2}", row.speedup), percent(row.efficiency)];
            let alone = Vec::from_iter(row.seconds_alone.map(duration));
            let cut = Vec::from_iter(has_cuts.then(|| grid(&row.rank_grid)));
            let whole_run = [duration(3600.0 * row.run_hours), number(hours, 3)];
            [&counts[..], &cut, &timing, &alone, &scaling, &whole_run].concat()
        };
        let (counts, timing) = (["Ranks", "Nodes", hardware], ["Size", "Time per step", "Spread"]);
        let cut = Vec::from_iter(has_cuts.then_some("Cut"));
        let alone = Vec::from_iter(self.emulated.map(|_| "Share without cuts"));
        let scaling = [self.speedup_name(), "Efficiency", "Whole run", cost];
        let header = [&counts[..], &cut, &timing, &alone, &scaling].concat();
        page.table(&header, &self.rows.iter().map(cells).collect::<Vec<_>>());
    }

    fn method(&self, study: &Study) -> String {
        let (steps, warm_up, baseline) = (study.settings.steps, study.warm_up_steps(), self.baseline());
        let baseline = match table::is_against_shares(self.rows) {
            true => format!("{baseline}, at the rate at which one device stepped that row's share without cuts"),
            false => format!("{baseline}, the smallest count that was timed"),
        };
        let repeats = self.rows.iter().map(|row| row.repeats);
        let (fewest, most) = (repeats.clone().min().unwrap_or(0), repeats.max().unwrap_or(0));
        format!(
            "Each trial took {warm_up} steps to warm up and then timed {steps} on the slowest rank, without output. \
             Points are the median of {}; whiskers, and the spread in the table, reach from fastest to slowest. \
             Speed-up is the throughput over that of {baseline}. \
             Efficiency is the speed-up over the growth in ranks. \
             The time and cost of the whole run are those of the case's steps at the measured rate.",
            if fewest == most { counted(most, "trial") } else { format!("{fewest} to {most} trials") }
        )
    }

    fn emulation(&self, has_atoms: bool) -> String {
        let Some(EmulatedCluster { devices_per_rank: devices, .. }) = self.emulated else { return String::new() };
        const OF_GRID: &str = "One process took the share of the rank with the most halos, and got each of its own \
            messages back as its neighbour's. Where a cut axis has walls or absorbing layers, it also took that of a \
            corner rank, and the slower counts. Computing, packing and unpacking were measured. The network was a \
            model, without contention or noise, and the time steps were shortened.";
        const OF_ATOMS: &str = "One process took a rank's share of the atoms as a periodic system. Its ghosts and \
            migrating atoms went as messages to the neighbouring ranks, and came back as theirs. Computing, list \
            builds, packing and unpacking were measured. The network was a model, without contention or noise.";
        let mut text = if has_atoms { OF_ATOMS } else { OF_GRID }.to_owned();
        text.extend(table::modelled_mesh(self.rows).map(|note| format!(" {note}")));
        if self.rows[0].gpus > 0 {
            text += " MPI carried only each message's envelope, since it would copy a message to its own rank with the \
                     thread that drives the GPU. A copy on the device, or for staged halos the pinned buffer itself, \
                     stood for the network card's DMA, so cuda-aware halos needed no CUDA-aware MPI. Halos within a \
                     node were read at the speed of the GPU's own memory, not that of NVLink.";
        }
        if devices > 1 {
            text += &format!(
                " The rank's {devices} blocks shared one device, so the network was made {devices} times as slow, and \
                 the times were divided by {devices}."
            );
        }
        text
    }

    /// The program and the machine of the trials, as far as their records name them.
    fn provenance(&self) -> String {
        let all = || self.rows.iter().flat_map(|row| &row.provenance);
        let listed = |names: BTreeSet<&str>| Vec::from_iter(names).join(", ");
        let distinct = |name: fn(&Provenance) -> &str| listed(all().map(name).collect());
        let hosts = listed(all().flat_map(|trial| &trial.hosts).map(String::as_str).collect());
        let devices = listed(self.rows.iter().map(|row| row.device.as_str()).collect());
        let facts = [
            ("Commit", distinct(|trial| &trial.commit)),
            ("Devices", devices),
            ("Processors", distinct(|trial| &trial.processor)),
            ("Hosts", hosts),
            ("MPI", distinct(|trial| &trial.mpi)),
            ("Halos", listed(all().flat_map(|trial| trial.route.split_terminator(", ")).collect())),
        ];
        let known = facts.into_iter().filter(|(_, value)| !value.is_empty());
        known.map(|(name, value)| format!("{name}: {value}.")).collect::<Vec<_>>().join(" ")
    }
}

fn axis_from_zero(span: ValueRange) -> Axis {
    Axis::linear(0.0, 1.1 * span.high, 5)
}

fn logarithmic_axis(span: ValueRange) -> Axis {
    Axis::logarithmic(span.low / 1.25, span.high * 1.25)
}
