//! The workloads of molecular dynamics: `in.lj` and `in.eam` of LAMMPS, and built-in cases, with more atoms.
//! Their size counts the cells of a lattice.

use super::timing::{REPEATS, median};
use super::{Bench, Measurement};
use crate::case::{CaseSource, builtin};
use crate::domain::Machine;
use crate::error::Result;
use crate::job::RankSpread;
use crate::lammps::{Script, ScriptSession};
use crate::particles::{Arithmetic, Dynamics};
use crate::simulation::MdDriver;
use std::rc::Rc;
use std::time::Instant;

pub(super) fn lennard_jones(bench: &Bench, arithmetic: Arithmetic) -> Result<Measurement> {
    let material = "mass 1 1.0
        pair_style lj/cut 2.5
        pair_coeff 1 1 1.0 1.0
        velocity all create 1.44 87287 loop geom
        neighbor 0.3 bin
        neigh_modify delay 0 every 20 check no";
    measure(bench, "units lj\nlattice fcc 0.8442", material, arithmetic)
}

pub(super) fn copper(bench: &Bench) -> Result<Measurement> {
    let material = format!(
        r#"pair_style eam
        pair_coeff 1 1 """{}"""
        velocity all create 1600.0 376847 loop geom
        neighbor 1.0 bin
        neigh_modify delay 5 every 1 check yes"#,
        bench.potential.expect("the workload needs it").display()
    );
    measure(bench, "units metal\nlattice fcc 3.615", &material, Arithmetic::F64)
}

/// Sets a crystal up by the commands for its `lattice` and its `material`, lets it melt, and then times it.
fn measure(bench: &Bench, lattice: &str, material: &str, arithmetic: Arithmetic) -> Result<Measurement> {
    let [nx, ny, nz] = bench.points;
    let text = format!(
        "{lattice}
        region box block 0 {nx} 0 {ny} 0 {nz}
        create_box 1 box
        create_atoms 1 box
        {material}
        fix 1 all nve
        timestep 0.005"
    );
    let overrides = ["script.log=none".into(), format!("precision={}", serde_json::json!(arithmetic))];
    measure_script(bench, CaseSource::text("bench", &text).into_script(), &overrides)
}

/// Times a built-in case whose box has `bench.points` cells of its lattice.
pub(super) fn built_in(bench: &Bench, name: &str, precision: &str) -> Result<Measurement> {
    let [nx, ny, nz] = bench.points;
    let overrides = [format!("md.region=box block 0 {nx} 0 {ny} 0 {nz}"), format!("precision={precision}")];
    measure_script(bench, builtin(name)?.source(), &overrides)
}

/// Times the first run of a case, after as many steps as one timing takes.
fn measure_script(bench: &Bench, source: CaseSource, overrides: &[String]) -> Result<Measurement> {
    const STEPS: u64 = 100;
    let script = Script::new(&source.document(overrides)?)?;
    let machine = Rc::new(Machine::new(bench.comm, &bench.placement)?);
    let (mut session, _) = ScriptSession::open(&script, &machine)?;
    session.step(STEPS)?;
    let measurement = time(bench, &machine, session.interpreter.system.dynamics(), script.arithmetic, STEPS)?;
    let rate = 1.0 / measurement.ns_per_point;
    Ok(measurement.with("giga_atom_steps_per_second", rate))
}

/// Times `steps` steps several times, and takes the median.
pub(super) fn time(
    bench: &Bench,
    machine: &Machine,
    dynamics: &mut Dynamics,
    arithmetic: Arithmetic,
    steps: u64,
) -> Result<Measurement> {
    let (comm, earlier_builds) = (bench.peers.unwrap_or(bench.comm), dynamics.statistics().list_builds);
    let time_steps = || {
        comm.barrier();
        let start = Instant::now();
        dynamics.advance(steps).map(|()| RankSpread::gather(comm, start.elapsed()).max / steps as f64)
    };
    let (seconds_per_step, statistics) = (median(time_steps)?, dynamics.statistics());
    let (atoms, builds) = (statistics.atoms.iter().sum::<u64>() as f64, statistics.list_builds - earlier_builds);
    let precision = if arithmetic == Arithmetic::Mixed { "mixed" } else { "f64" };
    Ok(Measurement::new(machine, precision, [atoms as usize, 1, 1], seconds_per_step)
        .with("steps_per_list", (REPEATS as u64 * steps) as f64 / builds.max(1) as f64)
        .with("bytes_per_atom", statistics.device_bytes.iter().sum::<u64>() as f64 / atoms))
}
