//! What the equations of a case conserve or bound, in terms of the columns of its time series.
//!
//! A run watches these totals, and fails when one has drifted by more than `time.max_drift`.

use super::flow::{self, Condition};
use super::{Settings, wave};
use crate::grid::Geometry;
use serde::{Deserialize, Serialize};

/// A total that the exact solution keeps.
pub struct Invariant {
    pub name: String,
    pub law: Law,
    /// What to change in the case if it drifts.
    pub cure: &'static str,
    pub measure: Box<dyn Fn(&SeriesRow) -> Amount>,
}

#[derive(Clone, Copy)]
pub enum Law {
    Conserved,
    /// It may fall, but never exceeds its first value times this factor.
    AtMost(f64),
}

/// The value of an invariant, and the size of which its drift is a share.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Amount {
    pub total: f64,
    pub scale: f64,
}

/// What is remembered of an invariant. Checkpoints store it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Baseline {
    /// The step at which `first` was measured.
    pub step: u64,
    pub first: Amount,
    pub latest: Amount,
}

/// The diagnostics of one step, by name.
#[derive(Clone, Default)]
pub struct SeriesRow(pub Vec<(String, f64)>);

impl SeriesRow {
    pub fn value(&self, column: &str) -> f64 {
        self.0.iter().find(|(name, _)| name == column).expect("the series has this column").1
    }
}

impl Invariant {
    /// The sum of some `columns`, whose drift is a share of that sum.
    pub fn sum_of(name: &str, columns: &[&str], law: Law, cure: &'static str) -> Self {
        let columns: Vec<String> = columns.iter().map(|&column| column.into()).collect();
        let measure = move |row: &SeriesRow| {
            let total: f64 = columns.iter().map(|column| row.value(column)).sum();
            Amount { total, scale: total.abs() }
        };
        Self { name: name.into(), law, cure, measure: Box::new(measure) }
    }

    /// The signed share by which the latest value breaks the law. A total that starts at 0 has no scale, and no drift.
    pub fn drift(&self, &Baseline { first, latest, .. }: &Baseline) -> f64 {
        match self.law {
            _ if first.scale <= 0.0 => 0.0,
            Law::Conserved => (latest.total - first.total) / first.scale,
            Law::AtMost(factor) => ((latest.total / factor - first.total) / first.scale).max(0.0),
        }
    }
}

impl Settings {
    pub fn invariants(&self, geometry: &Geometry) -> Vec<Invariant> {
        match self {
            Self::Mhd(settings) => settings.invariants(),
            Self::Wave(settings) => of_wave(settings, geometry),
            Self::Flow(settings) => of_flow(settings, geometry),
            Self::Custom(system) => system.invariants(),
        }
    }

    /// The most steps between two measurements of the invariants, which makes their cost a few thousandths of a run.
    pub fn steps_between_drift_checks(&self) -> u64 {
        match self {
            Self::Wave(_) => 20_000,
            _ => 500,
        }
    }
}

/// Without sources, a wave keeps its energy between reflecting faces, and loses it through absorbing ones.
fn of_wave(settings: &wave::Settings, geometry: &Geometry) -> Vec<Invariant> {
    if !settings.survey.sources.is_empty() {
        return Vec::new();
    }
    // The series leaves out the absorbing layers. Each of their planes starts as a copy of its face, and may send the
    // energy of that face into the grid.
    let (law, cure) = match geometry.ends.layers.as_flattened().iter().sum::<usize>() {
        0 => (Law::Conserved, "try precision = \"f64\", or another time.cfl"),
        planes => (Law::AtMost(1.0 + planes as f64), "try a larger wave.absorbing_width, or a smaller time.cfl"),
    };
    vec![Invariant::sum_of("energy", &["energy"], law, cure)]
}

/// A box that no gas enters or leaves keeps its mass, and its energy too unless it is heated or driven.
fn of_flow(settings: &flow::Settings, geometry: &Geometry) -> Vec<Invariant> {
    const CURE: &str =
        "the grid does not resolve the flow at its walls; try more points there, or a lower flow.reynolds";
    let is_curved = matches!(settings.form, flow::Form::Curved { .. });
    let (mut keeps_mass, mut keeps_energy) = (true, settings.mass_flux.is_none());
    for axis in (0..3).filter(|&axis| geometry.ends.bounded[axis]) {
        for face in settings.faces[axis].iter().flatten() {
            keeps_mass &= face.sponge.is_none();
            for condition in face.conditions() {
                match condition {
                    Condition::Symmetry => {}
                    Condition::Wall(wall) => {
                        keeps_mass &= if is_curved { wall.is_at_rest() } else { !wall.moves_along(axis) };
                        keeps_energy &= wall.is_at_rest() && !wall.is_isothermal();
                    }
                    _ => keeps_mass = false,
                }
            }
        }
    }
    let totals = [("mass", keeps_mass), ("energy", keeps_mass && keeps_energy)];
    let kept = totals.into_iter().filter(|&(_, is_kept)| is_kept);
    kept.map(|(name, _)| Invariant::sum_of(name, &[name], Law::Conserved, CURE)).collect()
}
