//! Molecular dynamics, through the program.

mod cases;
mod derivatives;
mod dihedrals;
mod edits;
mod ensembles;
mod faults;
mod kills;
mod mesh;
mod mistakes;
mod reference;
mod restarts;
mod scripts;
mod set_up;
mod shared_files;
mod statistics;

use crate::common::{Outcome, Run, Sandbox, devices, halo};
use std::process::Command;

/// Ranks, and devices for each.
type Layout = (usize, usize);
const ALONE: Layout = (1, 1);

/// A Lennard-Jones crystal of `-var n` cells of four atoms along each edge, about to melt. It has no fix and no run.
const LIQUID: &str = "variable n index 4
variable density index 0.8
lattice fcc ${density}
region box block 0 $n 0 $n 0 $n
create_box 1 box
create_atoms 1 box
mass 1 1.0
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0
pair_modify shift yes
velocity all create 2.0 87287 loop geom
";

fn solver(sandbox: &Sandbox, (ranks, count): Layout, arguments: &str) -> Command {
    let arguments = format!("{arguments} --devices {} --threads 1", devices(count));
    if ranks == 1 { sandbox.solver(&arguments) } else { sandbox.mpirun(ranks, &format!("{arguments} {}", halo())) }
}

/// Writes `script` as `in.test`, whose results go into `out/test`.
fn prepared(sandbox: &Sandbox, layout: Layout, script: &str, arguments: &str) -> Command {
    sandbox.write("in.test", script);
    solver(sandbox, layout, &format!("in.test --overwrite {arguments}"))
}

#[track_caller]
fn run(sandbox: &Sandbox, layout: Layout, script: &str) -> Outcome {
    prepared(sandbox, layout, script, "").succeeds()
}

/// The lines that hold nothing but numbers.
fn rows(text: &str) -> Vec<Vec<f64>> {
    let row = |line: &str| line.split_whitespace().map(|word| word.parse().ok()).collect::<Option<Vec<f64>>>();
    text.lines().filter_map(row).filter(|row| !row.is_empty()).collect()
}

/// The rows of the last frame of a dump.
fn atoms(dump: &str) -> Vec<Vec<f64>> {
    rows(dump.rsplit_once("ITEM: ATOMS").unwrap().1)
}

/// The numbers of each line that a script has printed after `label`.
fn printed(outcome: &Outcome, label: &str) -> Vec<Vec<f64>> {
    outcome.stdout.lines().filter_map(|line| line.strip_prefix(label)).flat_map(rows).collect()
}

#[track_caller]
fn largest_difference(ours: &[Vec<f64>], theirs: &[Vec<f64>]) -> f64 {
    assert!(!ours.is_empty() && ours.iter().map(Vec::len).eq(theirs.iter().map(Vec::len)), "the shapes differ");
    let differences = ours.iter().flatten().zip(theirs.iter().flatten()).map(|(a, b)| (a - b).abs());
    differences.max_by(f64::total_cmp).unwrap()
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

fn variance(values: &[f64]) -> f64 {
    let center = mean(values);
    values.iter().map(|value| (value - center).powi(2)).sum::<f64>() / values.len() as f64
}
