//! What waves report: their time series, their derived fields, and the reductions of a field.

use super::Wave;
use super::equations::{Differences, Numbers};
use crate::error::{Error, Result, suggestion};
use crate::grid::leapfrog::{PREVIOUS, SPEED, U, Wall};
use crate::grid::{self, Model, Pass, Point, Traced};
use crate::math::elementary::exp;
use crate::math::{Precision, Real};
use crate::physics::diagnostics::Report;
use crate::physics::{Diagnostics, Equations};

#[derive(Clone, Copy)]
pub enum Term {
    Field(usize),
    ExpSquared(usize),
    Speed,
    /// Half a step ago.
    Velocity,
    /// With the share of its cell that lies inside the reflecting faces.
    Energy,
    LevelBefore,
}

struct Evaluation<'a, const REACH: usize> {
    wave: &'a Wave,
    differences: Differences<REACH>,
    outputs: &'a [Term],
}

impl<const REACH: usize> Pass for Evaluation<'_, REACH> {
    fn evaluate<P: Point>(&self, point: &mut P) {
        for (output, &term) in self.outputs.iter().enumerate() {
            let value = self.value(point, term);
            point.store(output, value);
        }
    }
}

impl<const REACH: usize> Evaluation<'_, REACH> {
    /// Only ever traced, so it needs no inlining.
    fn value<R: Real, P: Point<Real = R>>(&self, point: &P, term: Term) -> R {
        let field = |field| point.load(field, [0; 3]);
        match term {
            Term::Field(own) => field(own),
            Term::ExpSquared(own) => exp(field(own) + field(own)),
            Term::Speed if self.differences.has_speed => field(SPEED),
            Term::Speed => Numbers::read(point).speed,
            Term::Velocity => (field(U) - field(PREVIOUS)) / Numbers::read(point).dt,
            Term::Energy => {
                let reflects = self.wave.storage.walls.faces.map(|ends| ends.map(|wall| wall != Wall::Absorbing));
                self.differences.energy(point) * self.wave.geometry.share_of_cell(point, reflects)
            }
            Term::LevelBefore => self.differences.level_before(point),
        }
    }
}

impl Wave {
    pub(super) fn trace(&self, outputs: &[Term], precision: Precision) -> Traced {
        with_differences!(self, differences => Traced::of(&Evaluation { wave: self, differences, outputs }, precision))
    }
}

impl Equations for Wave {
    fn series(&self, precision: Precision) -> Diagnostics {
        let terms = self.trace(&[Term::Field(U), Term::Energy], precision);
        Diagnostics::new(&self.geometry, terms, vec![Report::Range("u"), Report::Integral("energy")])
    }

    fn quantity(&self, name: &str, precision: Precision) -> Result<Diagnostics> {
        let Some(field) = self.fields().iter().position(|&own| own == name) else {
            return Err(Error::input(format!("this case has no field `{name}`{}", suggestion(name, self.fields()))));
        };
        let outputs = [Term::Field(field), Term::ExpSquared(field)];
        Ok(Diagnostics::of_quantity(&self.geometry, outputs, |all| self.trace(all, precision)))
    }

    fn derived(&self, precision: Precision) -> Vec<(String, grid::Term)> {
        let speed = (!self.storage.has_speed).then_some(("speed", Term::Speed));
        let all = [("velocity", Term::Velocity)].into_iter().chain(speed);
        all.map(|(name, term)| (name.into(), grid::Term::derived(self.trace(&[term], precision)))).collect()
    }

    fn largest_cfl(&self) -> f64 {
        self.longest_stride() / self.geometry.smallest_spacing()
    }
}
