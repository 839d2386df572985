//! The passes of MHD. The stage of the plain equations is compiled for the CPU; all others are traced and interpreted.

use super::Mhd;
use super::equations::{LNRHO, MhdState, MhdSwitches, POTENTIAL, VELOCITY};
use super::forcing::Kick;
use super::formulas::{MhdPoint, Times};
use super::options::RateSums;
use super::shock;
use super::walls::WallFace;
use crate::codegen::trace::Trace;
use crate::grid::operators::RADIUS;
use crate::grid::runge_kutta::Stage;
use crate::grid::{FusedStencil, GridPass, GridPoint, SchedulePhase, TracedPass, Tracer, WallPass};
use crate::math::Precision;
use crate::math::vector::each_axis;
use std::ops::{Range, RangeInclusive};

/// One Runge-Kutta stage of the equations without optional terms.
struct CompiledStage {
    switches: MhdSwitches,
    active: [bool; 3],
    stage: Stage,
    with_speed: bool,
}

impl GridPass for CompiledStage {
    #[inline(always)]
    fn evaluate<P: GridPoint>(&self, point: &mut P) {
        let Self { switches, stage, .. } = *self;
        let state = MhdState::new(point, switches, self.active);
        let rates = state.rates();
        if self.with_speed && stage.is_last() {
            let speed = state.signal_speed();
            point.speed(speed);
        }
        let mut velocity = each_axis!(a => stage.advance(point, VELOCITY + a, rates.velocity[a]));
        if switches.forcing && stage.is_last() {
            velocity = velocity + Kick::read(point).at(point);
        }
        point.store(LNRHO, stage.advance(point, LNRHO, rates.lnrho));
        each_axis!(a => point.store(VELOCITY + a, velocity[a]));
        if switches.magnetic {
            each_axis!(a => point.store(POTENTIAL + a, stage.advance(point, POTENTIAL + a, rates.potential[a])));
        }
        if switches.entropy {
            point.store(switches.entropy_field(), stage.advance(point, switches.entropy_field(), rates.entropy));
        }
    }
}

impl Mhd {
    /// Traces a pass over the fields as a stage leaves them, which stores these `values`.
    pub fn trace(&self, precision: Precision, values: impl FnOnce(&MhdPoint<Tracer>) -> Vec<Trace>) -> TracedPass {
        TracedPass::new(precision, |point| values(&MhdPoint::new(self, point, Times::read(point).after)))
    }

    /// Traces a stage with all the terms that the case has.
    fn traced_stage(&self, stage: Stage, with_speed: bool, precision: Precision) -> TracedPass {
        TracedPass::with_speed(precision, |point| {
            let local = MhdPoint::new(self, point, Times::read(point).before);
            let advanced = |(field, rate)| stage.advance(point, field, rate);
            let mut fields = RateSums(local.rates().into_iter().enumerate().map(advanced).collect());
            if self.switches.forcing && stage.is_last() {
                fields.accelerate(Kick::read(point).at(point));
            }
            (fields.0, (with_speed && stage.is_last()).then(|| local.signal_speed()))
        })
    }

    fn passes_per_stage(&self) -> usize {
        1 + if self.switches.shock { shock::PASSES } else { 0 }
    }

    /// The fields that a pass of a stage stores. Pass 0 is the update, and the others belong to the shock viscosity.
    fn fields_of_pass(&self, pass: usize) -> Range<usize> {
        let end = self.switches.evolved() + pass;
        if pass == 0 { 0..end } else { end - 1..end }
    }

    /// A Runge-Kutta stage: the update of the evolved fields, and then the passes of the shock viscosity.
    pub fn phase(&self, stage: Stage, with_speed: bool, precision: Precision) -> SchedulePhase {
        let plain = CompiledStage { switches: self.switches, active: self.geometry.active(), stage, with_speed };
        let update = match self.settings.has_optional_terms() {
            true => FusedStencil::double_buffered(self.traced_stage(stage, with_speed, precision)),
            false => FusedStencil::compiled(plain, precision),
        };
        let shock_field = |pass: usize| self.trace(precision, |point| vec![point.shock_field(pass - 1)]);
        let shock = |pass: usize| FusedStencil::in_place(shock_field(pass), self.fields_of_pass(pass).start);
        SchedulePhase::of_stencils([update].into_iter().chain((1..self.passes_per_stage()).map(shock)))
    }

    /// The walls for the fields of each pass: first the values on all faces, and then the ghosts, which need them.
    pub fn walls(&self, precision: Precision) -> Vec<WallPass> {
        let wall = |pass: usize, layers: RangeInclusive<i32>, face: WallFace| {
            let all = self.fields_of_pass(pass).flat_map(|field| layers.clone().map(move |n| (field, n)));
            let set: Vec<_> = all.filter(|&(field, n)| n > 0 || face.fixes(self, field)).collect();
            let values = |point: &MhdPoint<Tracer>| set.iter().map(|&(field, n)| face.value(point, field, n)).collect();
            let targets = set.iter().map(|&(field, n)| (field, face.outwards(n))).collect();
            let (axis, layer) = (face.axis, face.layer(&self.geometry));
            (!set.is_empty()).then(|| WallPass { axis, layer, values: self.trace(precision, values), targets })
        };
        let rounds = (0..self.passes_per_stage()).flat_map(|pass| [(pass, 0..=0), (pass, 1..=RADIUS as i32)]);
        let on_faces = rounds.flat_map(|round| WallFace::all(self).map(move |face| (round.clone(), face)));
        on_faces.filter_map(|((pass, layers), face)| wall(pass, layers, face)).collect()
    }
}
