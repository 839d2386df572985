//! The page about a scaling study, which may still be going on.

use super::axis::{Axis, ValueRange, range};
use super::chart::{Bar, Chart, Curve, LineStyle, bars};
use super::page::Page;
use super::text::{duration, grid, grouped, number, percent, time_unit};
use crate::error::{Error, Result};
use crate::job::log::counted;
use crate::tools::scale::table::{self, ScalingRow};
use crate::tools::scale::trial::PHASES;
use crate::tools::scale::{ScalingMode, Study};

const WIDTH: f64 = 450.0;
const HEIGHT: f64 = 320.0;

/// Makes an axis that shows a range of values.
type AxisFor = fn(ValueRange) -> Axis;

/// The rows of a study, the baseline first.
struct StudyView<'a> {
    rows: &'a [ScalingRow],
    mode: ScalingMode,
    /// Whether the plots count GPUs, rather than ranks, which needs the same number of GPUs per rank.
    by_gpus: bool,
}

pub fn page(study: &Study) -> Result<Page> {
    let rows = table::rows(study);
    let (Some(base), Some(last)) = (rows.first(), rows.last()) else {
        return Err(Error::input(format!("no trial of the study in {} has been timed", study.folder.display())));
    };
    let (mode, uneven) = (study.settings.mode, table::uneven_hardware(&rows));
    let view = StudyView { rows: &rows, mode, by_gpus: base.gpus > 0 && uneven.is_none() };
    let (unit, per_rank) = (if study.has_atoms { "Atoms" } else { "Points" }, base.points / base.ranks);
    let (kind, growth) = match mode {
        ScalingMode::Strong if study.has_atoms => ("Strong", format!("{} atoms", grouped(base.points as i64))),
        ScalingMode::Strong => ("Strong", format!("A fixed grid of {} points", points(base))),
        ScalingMode::Weak => ("Weak", format!("{} {} per rank", grouped(per_rank as i64), unit.to_lowercase())),
    };
    let (title, largest) = (format!("{kind} scaling of {}", study.name), view.count_with_unit(last));
    let mut page = Page::new(&title, &format!("{growth}, on {} to {largest}: {}.", view.count(base), base.device));
    page.facts([
        (format!("Efficiency on {largest}"), percent(last.efficiency)),
        (format!("{} over {}", view.speedup_name(), view.count_with_unit(base)), format!("{:.2}×", last.speedup)),
        (format!("Time per step on {largest}"), duration(last.seconds_per_step)),
        (format!("{unit} per second on {largest}"), number(last.points_per_second, 3)),
    ]);
    table::caveats(study, &rows).iter().for_each(|caveat| page.warning(&format!("Note: {caveat}.")));

    page.named_figures(&[
        ("speed-up", view.speedup()),
        ("efficiency", view.efficiency()),
        ("time-per-step", view.time_per_step()),
        ("phases", view.phases()),
    ]);
    page.section("Measurements", |page| {
        view.table(page);
        Ok(())
    });
    page.section("Method", |page| {
        page.paragraph(&view.method(study));
        page.listing("The case", &study.case);
        Ok(())
    });
    Ok(page)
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
            curve("ideal", LineStyle::Reference, &|row| row.ranks as f64 / self.rows[0].ranks as f64),
            curve("measured", LineStyle::Measured, &|row| row.speedup),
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
        let x = Axis::counts(&counts).named(if self.by_gpus { "GPUs" } else { "MPI ranks" });
        Chart { title: title.into(), width: WIDTH, height: HEIGHT, x, y, curves, error_bars }.draw()
    }

    fn speedup(&self) -> String {
        let y_name = format!("throughput relative to {}", self.count_with_unit(&self.rows[0]));
        self.chart(self.speedup_name(), &y_name, logarithmic_axis, &|_, speedup| speedup)
    }

    fn efficiency(&self) -> String {
        let quantity = |row: &ScalingRow, speedup| 100.0 * speedup * self.rows[0].ranks as f64 / row.ranks as f64;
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
        bars("Shares of a step", WIDTH, HEIGHT, &names, &self.rows.iter().map(bar).collect::<Vec<_>>())
    }

    fn table(&self, page: &mut Page) {
        let has_gpus = self.rows[0].gpus > 0;
        let (hardware, cost) = if has_gpus { ("GPUs", "GPU-hours") } else { ("Threads", "Core-hours") };
        let cells = |row: &ScalingRow| {
            let (devices, hours) = if has_gpus { (row.gpus, row.gpu_hours) } else { (row.threads, row.core_hours) };
            let counts = [row.ranks, row.nodes, devices].map(|count| grouped(count as i64));
            let spread = (row.seconds_per_step_max - row.seconds_per_step_min) / row.seconds_per_step;
            let timing = [points(row), duration(row.seconds_per_step), percent(spread)];
            let scaling = [format!("{:.2}", row.speedup), percent(row.efficiency)];
            [&counts[..], &timing, &scaling, &[duration(3600.0 * row.run_hours), number(hours, 3)]].concat()
        };
        let timing = ["Ranks", "Nodes", hardware, "Size", "Time per step", "Spread"];
        let header = [&timing[..], &[self.speedup_name(), "Efficiency", "Whole run", cost]].concat();
        page.table(&header, &self.rows.iter().map(cells).collect::<Vec<_>>());
    }

    fn method(&self, study: &Study) -> String {
        let (steps, warm_up, baseline) =
            (study.settings.steps, study.warm_up_steps(), self.count_with_unit(&self.rows[0]));
        let repeats = self.rows.iter().map(|row| row.repeats);
        let (fewest, most) = (repeats.clone().min().unwrap_or(0), repeats.max().unwrap_or(0));
        format!(
            "Each trial took {warm_up} steps to warm up and then timed {steps} on the slowest rank, without output. \
             Points are the median of {}; whiskers, and the spread in the table, reach from the fastest to the slowest. \
             Speed-up is the throughput over that of {baseline}, the smallest count that was timed. \
             Efficiency is the speed-up over the growth in ranks. \
             The time and cost of the whole run are those of the case's steps at the measured rate.",
            if fewest == most { counted(most, "trial") } else { format!("{fewest} to {most} trials") }
        )
    }
}

fn axis_from_zero(span: ValueRange) -> Axis {
    Axis::linear(0.0, 1.1 * span.high, 5)
}

fn logarithmic_axis(span: ValueRange) -> Axis {
    Axis::logarithmic(span.low / 1.25, span.high * 1.25)
}
