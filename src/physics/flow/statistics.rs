//! Running means and covariances at each point, by the weighted form of Welford's update (West, Commun. ACM 22, 532,
//! 1979), which loses no digits to a large mean. They are stored fields, so a checkpoint holds them.

use super::gas::{COMPONENTS, FlowState, Gas};
use super::stages::Timing;
use super::{Condition, Flow, on_walls};
use crate::grid::{AveragingRule, FusedStencil, GridPoint, SchedulePhase, TEMPORARY, TimeStep, TracedPass};
use crate::math::formula::number::{Count, Finite};
use crate::math::{Precision, Real};
use serde::{Deserialize, Serialize};

/// The keys of `[flow.statistics]`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RunningMeans {
    pub start: Finite,
    /// The steps from one sample to the next.
    pub steps: Count,
    /// The axes over which the stream `statistics` is averaged.
    pub axes: Vec<String>,
}

impl Default for RunningMeans {
    fn default() -> Self {
        Self { start: Finite(0.0), steps: Count(1), axes: Vec::new() }
    }
}

impl RunningMeans {
    pub(super) fn samples(&self, step: TimeStep) -> bool {
        step.end > self.start.0 && (step.number + 1).is_multiple_of(self.steps.0)
    }
}

/// The numbers of the sampled quantities that follow the five fields.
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
enum Measure {
    Time,
    Mean(Weighting, usize),
    Covariance(Weighting, [usize; 2]),
}
use Measure::{Covariance, Mean, Time};

/// The running means by name, in the order of their fields, which follow the state.
const MEASURES: [(&str, Measure); 32] = [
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
    MEASURES.iter().map(|(name, _)| *name)
}

fn field(measure: Measure) -> usize {
    COMPONENTS + MEASURES.iter().position(|(_, kept)| *kept == measure).expect("it is kept")
}

/// How the running mean with this `name` is averaged along axes, given how a `plain` field is.
pub fn pooling(name: &str, plain: AveragingRule) -> AveragingRule {
    let weight = |weighting| (weighting == Favre).then(|| field(Mean(Reynolds, 0)));
    match MEASURES.iter().find(|(known, _)| *known == name) {
        Some(&(_, Mean(weighting, _))) => AveragingRule { weight: weight(weighting), ..plain },
        Some(&(_, Covariance(weighting, of))) => AveragingRule {
            weight: weight(weighting),
            means: Some(of.map(|quantity| field(Mean(weighting, quantity)))),
            ..plain
        },
        _ => plain,
    }
}

impl Flow {
    /// The running means after one more sample.
    fn updated_means<R: Real>(&self, point: &impl GridPoint<Real = R>) -> Vec<R> {
        let (old, weight) = (|measure| point.load(field(measure), [0; 3]), Timing::read(point).weight);
        let sample = |number| match number {
            PRESSURE => point.load(TEMPORARY, [0; 3]),
            FRICTION | HEAT_FLUX if !self.has_viscous_walls() => R::of(0.0),
            FRICTION | HEAT_FLUX => point.load(self.slots.states[1] + number - FRICTION, [0; 3]),
            _ => point.load(number, [0; 3]),
        };
        let departure = |weighting, number| sample(number) - old(Mean(weighting, number));
        let plain = weight / (old(Time) + weight);
        let dense = plain * sample(0) / plain.mul_add(departure(Reynolds, 0), old(Mean(Reynolds, 0)));
        let share = |weighting| if weighting == Favre { dense } else { plain };
        let updated = |&(_, measure): &(&str, Measure)| match measure {
            Time => old(Time) + weight,
            Mean(weighting, of) => share(weighting).mul_add(departure(weighting, of), old(measure)),
            Covariance(weighting, [a, b]) => {
                let (share, product) = (share(weighting), departure(weighting, a) * departure(weighting, b));
                (R::of(1.0) - share) * share.mul_add(product, old(measure))
            }
        };
        MEASURES.iter().map(updated).collect()
    }

    pub(super) fn has_walls(&self) -> bool {
        self.faces().any(|(face, ..)| face.has(Condition::is_wall))
    }

    pub(super) fn has_viscous_walls(&self) -> bool {
        self.settings.reynolds.is_some() && self.has_walls()
    }

    pub(super) fn sampling_phase(&self, precision: Precision) -> SchedulePhase {
        // The friction and the heat flux read along all axes, so a stencil of their own puts them into a spare state.
        let on_walls = self.has_viscous_walls().then(|| self.trace(precision, |at| on_walls::values(at)[..2].to_vec()));
        let on_walls = on_walls.map(|pass| FusedStencil::in_place(pass, self.slots.states[1]));
        let pressure =
            TracedPass::new(precision, |point| vec![FlowState::load(point, 0, [0; 3]).pressure(&Gas::read(point))]);
        let stages = vec![pressure, TracedPass::new(precision, |point| self.updated_means(point))];
        let update = FusedStencil::staged(stages, self.axes().next().unwrap_or(0), COMPONENTS);
        SchedulePhase { is_optional: true, ..SchedulePhase::of_stencils(on_walls.into_iter().chain([update])) }
    }
}
