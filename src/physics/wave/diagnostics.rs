//! What waves report: their time series, their derived fields, and the reductions of a field.

use super::Wave;
use super::equations::{Differences, Numbers};
use crate::error::{Error, Result, suggestion};
use crate::grid::leapfrog::{PREVIOUS, SPEED, U, Wall};
use crate::grid::{self, Model, Moment, Pass, Point, Traced};
use crate::math::elementary::exp;
use crate::math::{Precision, Real};
use crate::physics::Diagnostics;
use crate::physics::diagnostics::Report;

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

    fn diagnostics(&self, rows: impl IntoIterator<Item = (Term, Report)>, precision: Precision) -> Diagnostics {
        let (outputs, reports): (Vec<_>, _) = rows.into_iter().unzip();
        Diagnostics::new(&self.geometry, self.trace(&outputs, precision), reports)
    }

    pub(super) fn derived_fields(&self, precision: Precision) -> Vec<(String, grid::Term)> {
        let speed = (!self.storage.has_speed).then_some(("speed", Term::Speed));
        let all = [("velocity", Term::Velocity)].into_iter().chain(speed);
        all.map(|(name, term)| (name.into(), grid::Term::derived(self.trace(&[term], precision)))).collect()
    }

    pub(super) fn series_columns(&self, precision: Precision) -> Diagnostics {
        self.diagnostics([(Term::Field(U), Report::Range("u")), (Term::Energy, Report::Integral("energy"))], precision)
    }

    pub(super) fn reductions_of(&self, name: &str, precision: Precision) -> Result<Diagnostics> {
        let Some(field) = self.fields().iter().position(|&own| own == name) else {
            return Err(Error::input(format!("this case has no field `{name}`{}", suggestion(name, self.fields()))));
        };
        let rows = [
            (Term::Field(field), Report::Totals),
            (Term::Field(field), Report::RootMean("rms", Moment::Square)),
            (Term::ExpSquared(field), Report::RootMean("rms_exp", Moment::Value)),
        ];
        Ok(self.diagnostics(rows, precision))
    }
}
