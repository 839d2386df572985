//! Follows the invariants of a run, and says when one has drifted by more than `time.max_drift`.

use crate::physics::invariants::{DriftBaseline, Invariant, SeriesRow};
use std::collections::BTreeMap;

/// The largest relative drift in one step. Truncation errors build up slowly, so a faster drift is an instability.
const FASTEST_DRIFT: f64 = 0.01;

/// The first and the latest value of each invariant, by its name.
pub type Baselines = BTreeMap<String, DriftBaseline>;

/// The monitor sees only global sums, so all ranks come to the same verdict.
pub struct DriftMonitor {
    pub(super) invariants: Vec<Invariant>,
    baselines: Baselines,
    /// The baselines of a checkpoint, until the first row after it.
    inherited: Baselines,
    /// The step of the latest row.
    observed_at: u64,
    /// Whether an invariant has drifted faster than [`FASTEST_DRIFT`] since the row before that.
    has_jumped: bool,
}

/// An invariant that is beyond the limit.
pub struct ExcessDrift {
    /// What has drifted, and how far.
    pub cause: String,
    pub cure: &'static str,
    /// Whether the invariant has jumped, or is off by more than its whole size. No run should continue from there.
    pub has_blown_up: bool,
}

impl DriftMonitor {
    /// An invariant that has no `inherited` baseline takes one from the first row.
    pub fn new(invariants: Vec<Invariant>, inherited: Baselines) -> Self {
        Self { invariants, baselines: Baselines::new(), inherited, observed_at: 0, has_jumped: false }
    }

    pub fn baselines(&self) -> &Baselines {
        &self.baselines
    }

    /// Updates the baselines with the `row` of the series at `step`.
    pub fn observe(&mut self, step: u64, row: &SeriesRow) {
        let steps = step - std::mem::replace(&mut self.observed_at, step);
        self.has_jumped = false;
        for invariant in &self.invariants {
            let now = (invariant.measure)(row);
            // A diagnostic of typed equations may be NaN or infinite, which a checkpoint could not store.
            if !(now.total.is_finite() && now.scale.is_finite()) {
                continue;
            }
            // A resumed job may change a coefficient, and so the energy of the same fields. The baseline shifts alike.
            let carry_over = |mut stored: DriftBaseline| {
                stored.first.total += now.total - stored.latest.total;
                stored.first.scale += now.scale - stored.latest.scale;
                DriftBaseline { latest: now, ..stored }
            };
            let fresh = DriftBaseline { step, first: now, latest: now };
            let start = self.inherited.remove(&invariant.name).map_or(fresh, carry_over);
            let baseline = self.baselines.entry(invariant.name.clone()).or_insert(start);
            let before = invariant.drift(baseline);
            baseline.latest = now;
            self.has_jumped |= (invariant.drift(baseline) - before).abs() > FASTEST_DRIFT * steps as f64;
        }
    }

    fn measured(&self) -> impl Iterator<Item = (&Invariant, &DriftBaseline)> {
        self.invariants.iter().filter_map(|invariant| Some((invariant, self.baselines.get(&invariant.name)?)))
    }

    /// Each invariant's name and signed drift, in the latest row.
    pub fn drifts(&self) -> Vec<(String, f64)> {
        self.measured().map(|(invariant, baseline)| (invariant.name.clone(), invariant.drift(baseline))).collect()
    }

    /// The first invariant that is beyond the `limit` in the latest row.
    pub fn excess(&self, limit: f64) -> Option<ExcessDrift> {
        let beyond = |limit: f64| self.measured().find(|(invariant, baseline)| invariant.drift(baseline).abs() > limit);
        let blown_up = beyond(limit + 1.0);
        let (invariant, baseline) = blown_up.or_else(|| beyond(limit))?;
        let (DriftBaseline { step, first, latest }, drift) = (baseline, invariant.drift(baseline));
        let change = if drift < 0.0 { "fallen" } else { "grown" };
        let (name, first, latest, drift) = (&invariant.name, first.total, latest.total, percentage(drift));
        let cause = format!(
            "{name} has {change} from {first:.6e} at step {step} to {latest:.6e}, which the equations do not allow: \
             a drift of {drift}, beyond time.max_drift = {limit}"
        );
        Some(ExcessDrift { cause, cure: invariant.cure, has_blown_up: self.has_jumped || blown_up.is_some() })
    }
}

/// Formats a share, such as `-5.31%`, or `+2.1e-7%`.
pub fn percentage(share: f64) -> String {
    match 100.0 * share {
        0.0 => "0%".into(),
        percent if (0.01..1e4).contains(&percent.abs()) => format!("{percent:+.2}%"),
        percent => format!("{percent:+.1e}%"),
    }
}
