//! Running means and covariances at each point, by the weighted form of Welford's update (West, Commun. ACM 22, 532,
//! 1979), which loses no digits to a large mean. They are stored fields, so a checkpoint holds them.

use super::gas::{COMPONENTS, FlowState, Gas};
use super::stages::Timing;
use super::{Condition, Flow, on_walls};
use crate::grid::{AveragingRule, FusedStencil, GridPoint, SchedulePhase, TEMPORARY, TracedPass, Tracer};
use crate::math::formula::number::{Count, Finite};
use crate::math::{Precision, Real};
use serde::{Deserialize, Serialize};

/// The keys of `[flow.statistics]`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RunningMeans {
    pub start: Finite,
    /// The number of steps from one sample to the next.
    pub steps: Count,
    /// The axes over which the stream `statistics` is averaged.
    pub axes: Vec<String>,
}

impl Default for RunningMeans {
    fn default() -> Self {
        Self { start: Finite(0.0), steps: Count(1), axes: Vec::new() }
    }
}

/// The numbers of the sampled quantities, after 0 to 4 for `rho`, `u`, `v`, `w` and `T`.
const PRESSURE: usize = 5;
const FRICTION: usize = 6;
const HEAT_FLUX: usize = 7;

/// A Reynolds average weights samples by time, and a Favre average by their density too.
#[derive(Clone, Copy, PartialEq)]
enum Weighting {
    Reynolds,
    Favre,
}
use Weighting::{Favre, Reynolds};

#[derive(Clone, Copy, PartialEq)]
enum Statistic {
    Time,
    Mean(Weighting, usize),
    Covariance(Weighting, [usize; 2]),
}
use Statistic::{Covariance, Mean, Time};

/// The running means by name, in the order of their fields, which follow the state.
const STATISTICS: [(&str, Statistic); 32] = [
    ("averaged_time", Time),
    ("mean_rho", Mean(Reynolds, 0)),
    ("mean_u", Mean(Reynolds, 1)),
    ("mean_v", Mean(Reynolds, 2)),
    ("mean_w", Mean(Reynolds, 3)),
    ("mean_T", Mean(Reynolds, 4)),
    ("mean_p", Mean(Reynolds, PRESSURE)),
    ("mean_wall_friction", Mean(Reynolds, FRICTION)),
    ("mean_wall_heat_flux", Mean(Reynolds, HEAT_FLUX)),
    ("reynolds_uu", Covariance(Reynolds, [1, 1])),
    ("reynolds_vv", Covariance(Reynolds, [2, 2])),
    ("reynolds_ww", Covariance(Reynolds, [3, 3])),
    ("reynolds_uv", Covariance(Reynolds, [1, 2])),
    ("reynolds_uw", Covariance(Reynolds, [1, 3])),
    ("reynolds_vw", Covariance(Reynolds, [2, 3])),
    ("variance_rho", Covariance(Reynolds, [0, 0])),
    ("variance_T", Covariance(Reynolds, [4, 4])),
    ("variance_p", Covariance(Reynolds, [PRESSURE, PRESSURE])),
    ("favre_u", Mean(Favre, 1)),
    ("favre_v", Mean(Favre, 2)),
    ("favre_w", Mean(Favre, 3)),
    ("favre_T", Mean(Favre, 4)),
    ("favre_uu", Covariance(Favre, [1, 1])),
    ("favre_vv", Covariance(Favre, [2, 2])),
    ("favre_ww", Covariance(Favre, [3, 3])),
    ("favre_uv", Covariance(Favre, [1, 2])),
    ("favre_uw", Covariance(Favre, [1, 3])),
    ("favre_vw", Covariance(Favre, [2, 3])),
    ("favre_uT", Covariance(Favre, [1, 4])),
    ("favre_vT", Covariance(Favre, [2, 4])),
    ("favre_wT", Covariance(Favre, [3, 4])),
    ("favre_TT", Covariance(Favre, [4, 4])),
];

pub fn names() -> impl Iterator<Item = &'static str> {
    STATISTICS.iter().map(|(name, _)| *name)
}

fn field(statistic: Statistic) -> usize {
    COMPONENTS + STATISTICS.iter().position(|(_, kept)| *kept == statistic).expect("it is kept")
}

/// How the running mean with this `name` is averaged along axes, given how a `plain` field is.
pub fn averaging_rule(name: &str, plain: AveragingRule) -> AveragingRule {
    let weight = |weighting| (weighting == Favre).then(|| field(Mean(Reynolds, 0)));
    match STATISTICS.iter().find(|(known, _)| *known == name) {
        Some(&(_, Mean(weighting, _))) => AveragingRule { weight: weight(weighting), ..plain },
        Some(&(_, Covariance(weighting, of))) => {
            let means = Some(of.map(|quantity| field(Mean(weighting, quantity))));
            AveragingRule { weight: weight(weighting), means, ..plain }
        }
        _ => plain,
    }
}

impl Flow {
    /// The running means after one more sample.
    fn updated_means<R: Real>(&self, point: &impl GridPoint<Real = R>) -> Vec<R> {
        let (old, weight) = (|statistic| point.load(field(statistic), [0; 3]), Timing::read(point).weight);
        let sample = |number| match number {
            PRESSURE => point.load(TEMPORARY, [0; 3]),
            FRICTION | HEAT_FLUX if !self.has_viscous_walls() => R::of(0.0),
            FRICTION | HEAT_FLUX => point.load(self.numbering.states[1] + number - FRICTION, [0; 3]),
            _ => point.load(number, [0; 3]),
        };
        let deviation = |weighting, number| sample(number) - old(Mean(weighting, number));
        // The fraction of the new sample in a Reynolds mean, and in a Favre mean.
        let by_time = weight / (old(Time) + weight);
        let by_mass = by_time * sample(0) / by_time.mul_add(deviation(Reynolds, 0), old(Mean(Reynolds, 0)));
        let share = |weighting| if weighting == Favre { by_mass } else { by_time };
        let updated = |&(_, statistic): &(&str, Statistic)| match statistic {
            Time => old(Time) + weight,
            Mean(weighting, of) => share(weighting).mul_add(deviation(weighting, of), old(statistic)),
            Covariance(weighting, [a, b]) => {
                let (share, product) = (share(weighting), deviation(weighting, a) * deviation(weighting, b));
                (R::of(1.0) - share) * share.mul_add(product, old(statistic))
            }
        };
        STATISTICS.iter().map(updated).collect()
    }

    pub(super) fn has_walls(&self) -> bool {
        self.faces_with(Condition::is_wall).next().is_some()
    }

    fn has_viscous_walls(&self) -> bool {
        self.settings.reynolds.is_some() && self.has_walls()
    }

    pub(super) fn sampling_phase(&self, precision: Precision) -> SchedulePhase {
        // The wall friction and heat flux read along all axes, so a separate stencil stores them in a spare state.
        let on_walls = || self.trace(precision, |grid| on_walls::values(grid)[..2].into());
        let on_walls = self.has_viscous_walls().then(|| FusedStencil::in_place(on_walls(), self.numbering.states[1]));
        let pressure = |point: &Tracer| vec![FlowState::load(point, 0, [0; 3]).pressure(&Gas::read(point))];
        let means = |point: &Tracer| self.updated_means(point);
        let stages = vec![TracedPass::new(precision, pressure), TracedPass::new(precision, means)];
        let update = FusedStencil::staged(stages, self.axes().next().unwrap_or(0), COMPONENTS);
        SchedulePhase { is_optional: true, ..SchedulePhase::of_stencils(on_walls.into_iter().chain([update])) }
    }
}
