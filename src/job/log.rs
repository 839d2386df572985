//! The lines that open and close a run's log.

use super::ending::Spread;
use super::grid::summary::{Layout, Memory, Summary};
use crate::device::selection::Request;
use crate::domain::Machine;
use crate::math::formula::AXES;
use crate::output::{PROGRAM, VERSION};
use crate::simulation::Simulation;
use crate::simulation::drift::percentage;
use bytesize::ByteSize;
use tracing::{debug, info, warn};

/// Further ranks are listed only at the level `debug`, and in JSON.
pub const RANKS_LISTED: usize = 16;

pub fn opening(simulation: &Simulation) {
    let (case, fields) = (&simulation.case, &simulation.stepper.fields);
    let (layout, geometry) = (Layout::of(fields), fields.geometry);
    let (physics, precision) = (case.physics.name(), case.precision.name());
    let points = product(&geometry.points[..geometry.dimensions]);
    info!("{PROGRAM} {VERSION}: {}, {physics} in {precision} on {points} points", case.name);
    info!(
        "layout: {} on {}, {}, ranks cut as {}; halos {}, {}",
        counted(layout.ranks, "rank"),
        counted(layout.hosts, "host"),
        counted(layout.blocks, "block"),
        product(&layout.rank_grid),
        layout.halo,
        if layout.overlap { "overlapped" } else { "not overlapped" }
    );
    for (rank, seat) in layout.seats.iter().enumerate() {
        let (slab, cut) =
            (fields.cut.slab(rank), |&axis: &usize| axis == fields.cut.axis || fields.cut.cut_axes()[axis]);
        let span = |axis: usize| format!("{} {} to {}", AXES[axis], slab.start[axis], slab.end[axis] - 1);
        let share = (0..3).filter(cut).map(span).collect::<Vec<_>>().join(", ");
        let (devices, threads) = (seat.devices.join(", "), counted(seat.threads, "thread"));
        let line = format!("rank {rank} on {}: {devices}; {threads}; {share}", seat.host);
        if rank < RANKS_LISTED { info!("{line}") } else { debug!("{line}") }
    }
    choices(&fields.machine);
    info!("memory: {} on the fullest device", ByteSize(Memory::fullest_device(fields)));

    case.warnings.iter().for_each(|warning| warn!("{warning}"));
}

/// What was chosen for the user.
pub fn choices(machine: &Machine) {
    if machine.has_gpu() && machine.seats.len() > 1 {
        info!("halos are {}: {}", machine.route.name(), machine.reason_for_route);
    }
    if machine.placement.devices == Request::Auto && !machine.has_gpu() {
        info!("no GPU was found, so the CPU is used");
    }
}

pub fn kernel(simulation: &Simulation) {
    if let Some(kernel) = simulation.stepper.kernel() {
        info!("kernel: {kernel}");
    }
}

pub fn closing(summary: &Summary) {
    let drifts: Vec<_> = summary.drifts.iter().map(|(name, drift)| format!("{name} {}", percentage(*drift))).collect();
    if !drifts.is_empty() {
        info!("drift: {}", drifts.join(", "));
    }
    if let (Some(seconds), Some(throughput)) = (summary.seconds_per_step, &summary.throughput) {
        info!(
            "throughput: {:.4} ms per step, {:.3} ns per point and step, {:.3e} points per second",
            1e3 * seconds,
            throughput.nanoseconds_per_point,
            throughput.points_per_second
        );
    }
    shares(summary.wall_seconds, &summary.phases);
}

pub fn shares(wall_seconds: f64, phases: &[(&str, Spread)]) {
    let share = |(name, seconds): &(&str, Spread)| {
        format!("{} {:.1}%", name.replace('_', " "), 100.0 * seconds.mean / wall_seconds)
    };
    let shares: Vec<_> = phases.iter().map(share).collect();
    info!("time: {wall_seconds:.2} s; {}", shares.join(", "));
}

/// Such as `24 x 16 x 20`.
pub fn product(lengths: &[usize]) -> String {
    lengths.iter().map(usize::to_string).collect::<Vec<_>>().join(" x ")
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
