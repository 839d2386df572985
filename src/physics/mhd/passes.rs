//! The passes of MHD. The stage of the plain equations is compiled for the CPU; all others are traced and interpreted.

use super::Setup;
use super::equations::{LNRHO, POTENTIAL, State, Terms, VELOCITY};
use super::forcing::Kick;
use super::formulas::{Site, Times};
use super::options::Sums;
use super::quantities::Term;
use super::shock;
use super::walls::Face;
use crate::grid::operators::RADIUS;
use crate::grid::runge_kutta::Stage;
use crate::grid::{FusedStencil, Pass, Phase, Point, Traced, Wall};
use crate::math::vector::each_axis;
use crate::math::{Precision, Real};
use std::ops::{Range, RangeInclusive};

/// One stage of a step, without optional terms.
struct Substep {
    terms: Terms,
    active: [bool; 3],
    stage: Stage,
    with_speed: bool,
}

impl Pass for Substep {
    #[inline(always)]
    fn evaluate<P: Point>(&self, point: &mut P) {
        let Self { terms, stage, .. } = *self;
        let state = State::new(point, terms, self.active);
        let rates = state.rates();
        if self.with_speed && stage.is_last() {
            let speed = state.signal_speed();
            point.speed(speed);
        }
        let mut velocity = each_axis!(a => stage.advance(point, VELOCITY + a, rates.velocity[a]));
        if terms.forcing && stage.is_last() {
            velocity = velocity + Kick::read(point).at(point);
        }
        point.store(LNRHO, stage.advance(point, LNRHO, rates.lnrho));
        each_axis!(a => point.store(VELOCITY + a, velocity[a]));
        if terms.magnetic {
            each_axis!(a => point.store(POTENTIAL + a, stage.advance(point, POTENTIAL + a, rates.potential[a])));
        }
        if terms.entropy {
            point.store(terms.entropy_field(), stage.advance(point, terms.entropy_field(), rates.entropy));
        }
    }
}

/// What a traced pass computes.
#[derive(Clone, Copy)]
pub enum Work<'a> {
    Stage {
        stage: Stage,
        with_speed: bool,
    },
    Shock(usize),
    /// Fields, each so many layers beyond a wall.
    Wall(Face, &'a [(usize, i32)]),
    Terms(&'a [Term]),
    /// Each times the root of its point's share of a cell, so that squares sum to integrals.
    Amplitudes(&'a [Term]),
}

impl Pass for (&Setup, Work<'_>) {
    fn evaluate<P: Point>(&self, point: &mut P) {
        let ((setup, work), times, mut speed) = (*self, Times::read(point), None);
        let site = Site::new(setup, point, if let Work::Stage { .. } = work { times.before } else { times.after });
        let values = match work {
            Work::Stage { stage, with_speed } => {
                let advanced = |(field, rate)| stage.advance(point, field, rate);
                let mut fields = Sums(site.rates().into_iter().enumerate().map(advanced).collect());
                if setup.terms.forcing && stage.is_last() {
                    fields.accelerate(Kick::read(point).at(point));
                }
                speed = (with_speed && stage.is_last()).then(|| site.signal_speed());
                fields.0
            }
            Work::Shock(pass) => vec![site.shock_field(pass)],
            Work::Wall(face, all) => all.iter().map(|&(field, layers)| face.value(&site, field, layers)).collect(),
            Work::Terms(terms) => terms.iter().map(|&term| site.value(term)).collect(),
            Work::Amplitudes(terms) => terms.iter().map(|&term| site.value(term) * site.share().sqrt()).collect(),
        };
        values.into_iter().enumerate().for_each(|(output, value)| point.store(output, value));
        speed.into_iter().for_each(|speed| point.speed(speed));
    }
}

impl Setup {
    pub fn trace(&self, work: Work, precision: Precision) -> Traced {
        Traced::of(&(self, work), precision)
    }

    fn passes_per_stage(&self) -> usize {
        1 + if self.terms.shock { shock::PASSES } else { 0 }
    }

    /// The fields that this pass of a stage stores.
    fn stored(&self, pass: usize) -> Range<usize> {
        let end = self.terms.evolved() + pass;
        if pass == 0 { 0..end } else { end - 1..end }
    }

    /// A Runge-Kutta stage: the update of the evolved fields, and then the passes of the shock viscosity.
    pub fn phase(&self, stage: Stage, with_speed: bool, precision: Precision) -> Phase {
        let update = match self.settings.has_options() {
            true => FusedStencil::double_buffered(self.trace(Work::Stage { stage, with_speed }, precision)),
            false => FusedStencil::compiled(
                Substep { terms: self.terms, active: self.geometry.active(), stage, with_speed },
                precision,
            ),
        };
        let shock =
            |pass| FusedStencil::in_place(self.trace(Work::Shock(pass - 1), precision), self.stored(pass).start);
        Phase::of_stencils([update].into_iter().chain((1..self.passes_per_stage()).map(shock)))
    }

    /// For the fields of each pass, first the values on all faces and then the ghosts, which need those.
    pub fn walls(&self, precision: Precision) -> Vec<Wall> {
        let wall = |pass: usize, layers: RangeInclusive<i32>, face: Face| {
            let all = self.stored(pass).flat_map(|field| layers.clone().map(move |n| (field, n)));
            let values: Vec<_> = all.filter(|&(field, n)| n > 0 || face.fixes(self, field)).collect();
            (!values.is_empty()).then(|| Wall {
                axis: face.axis,
                layer: face.layer(&self.geometry),
                values: self.trace(Work::Wall(face, &values), precision),
                targets: values.iter().map(|&(field, n)| (field, face.outwards(n))).collect(),
            })
        };
        let rounds = (0..self.passes_per_stage()).flat_map(|pass| [(pass, 0..=0), (pass, 1..=RADIUS as i32)]);
        rounds
            .flat_map(|(pass, layers)| Face::all(self).filter_map(move |face| wall(pass, layers.clone(), face)))
            .collect()
    }
}
