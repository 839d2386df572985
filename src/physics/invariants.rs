//! What the equations of a case conserve or bound, in terms of the columns of its time series.
//!
//! A run watches these totals, and fails when one has drifted by more than `time.max_drift`.

use serde::{Deserialize, Serialize};

/// A total that the exact solution keeps.
pub struct Invariant {
    pub name: String,
    pub law: ConservationLaw,
    /// The advice in the error if the total drifts.
    pub cure: &'static str,
    pub measure: Box<dyn Fn(&SeriesRow) -> InvariantValue>,
}

#[derive(Clone, Copy)]
pub enum ConservationLaw {
    Conserved,
    /// The total may fall, but never exceeds its first value times this factor.
    AtMost(f64),
}

/// The value of an invariant, and the scale to which its drift is relative.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct InvariantValue {
    pub total: f64,
    pub scale: f64,
}

/// The first and the latest value of an invariant. Checkpoints store them.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct DriftBaseline {
    /// The step at which `first` was measured.
    pub step: u64,
    pub first: InvariantValue,
    pub latest: InvariantValue,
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
    /// The sum of some `columns`, whose drift is relative to that sum.
    pub fn sum_of(name: &str, columns: &[&str], law: ConservationLaw, cure: &'static str) -> Self {
        let columns: Vec<String> = columns.iter().map(|&column| column.into()).collect();
        let measure = move |row: &SeriesRow| {
            let total: f64 = columns.iter().map(|column| row.value(column)).sum();
            InvariantValue { total, scale: total.abs() }
        };
        Self { name: name.into(), law, cure, measure: Box::new(measure) }
    }

    /// The signed relative error of the latest value. A total that starts at 0 has no scale, and no drift.
    pub fn drift(&self, &DriftBaseline { first, latest, .. }: &DriftBaseline) -> f64 {
        match self.law {
            _ if first.scale <= 0.0 => 0.0,
            ConservationLaw::Conserved => (latest.total - first.total) / first.scale,
            ConservationLaw::AtMost(factor) => ((latest.total / factor - first.total) / first.scale).max(0.0),
        }
    }
}
