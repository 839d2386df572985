//! One pass of a chain, and how far beyond a tile each of its stages must reach.

use crate::grid::traced::Access;
use crate::grid::{Geometry, Shape, Traced};
use std::collections::BTreeMap;
use std::ops::Range;

/// The number under which stages read the first temporary, as if it were a field.
pub const TEMPORARY: usize = 2 * Shape::MOST_FIELDS;

/// The points below and above a tile, along the link's axis.
pub type Margin = [usize; 2];

pub struct Link {
    /// Each stores the fields from its `first` on. For all but the last those are temporaries.
    pub(super) stages: Vec<Traced>,
    /// If there are several stages, they read other points along this axis only.
    pub(super) axis: usize,
    /// Whether later links read what it stores at other points, so that it needs halos and walls.
    pub(super) is_sent: bool,
    pub(super) interior: Option<Interior>,
}

/// A cheaper form of a link's last stage, for the points that lie on no bounded face.
pub(super) struct Interior {
    pub stage: Traced,
    /// By axis, the index of the last point if the axis is bounded.
    pub last: [Option<usize>; 3],
}

impl Link {
    /// The last of the `stages` stores the fields from `first` on, and may read them only at its own point. The
    /// temporaries are numbered in the order in which they are made.
    pub fn new(mut stages: Vec<Traced>, axis: usize, first: usize, is_sent: bool) -> Self {
        let (last, mut next) = (stages.len() - 1, TEMPORARY);
        for (number, stage) in stages.iter_mut().enumerate() {
            (stage.first, stage.in_place) = (if number == last { first } else { next }, true);
            next += stage.stores;
        }
        Self { stages, axis, is_sent, interior: None }
    }

    /// Lets a back end compute this `stage` in place of the last of several, away from the grid's bounded faces. There
    /// it must give the same bits, and it may read nothing that the last stage does not.
    pub fn with_interior(self, stage: Traced, geometry: &Geometry) -> Self {
        let reads: Vec<_> = self.last().graph.inputs().collect();
        let is_safe = |access| !matches!(access, &Access::Field { .. }) || reads.contains(&access);
        assert!(self.stages.len() > 1 && stage.graph.inputs().all(is_safe), "the interior must read no more");
        let stage = Traced { graph: stage.graph, ..*self.last() };
        let last = [0, 1, 2].map(|axis| geometry.ends.bounded[axis].then(|| geometry.points[axis] - 1));
        // Two forms in one kernel cost a GPU more than a few operations do.
        const LEAST_SAVING: usize = 50;
        let saves = stage.graph.nodes.len() + LEAST_SAVING <= self.last().graph.nodes.len();
        Self { interior: saves.then_some(Interior { stage, last }), ..self }
    }

    pub(super) fn last(&self) -> &Traced {
        &self.stages[self.stages.len() - 1]
    }

    pub fn stored(&self) -> Range<usize> {
        self.last().stored()
    }

    /// Where each stage must be computed, and where each field and temporary is read.
    pub(super) fn margins(&self) -> (Vec<Margin>, BTreeMap<usize, Margin>) {
        let (mut stages, mut read) = (vec![[0; 2]; self.stages.len()], BTreeMap::<usize, Margin>::new());
        for (number, stage) in self.stages.iter().enumerate().rev() {
            let own = read.range(stage.stored()).fold([0; 2], |most, (_, &margin)| widest(most, margin));
            stages[number] = own;
            for access in stage.graph.inputs() {
                let Access::Field { field, offset } = *access else { continue };
                let distance = offset[self.axis] as isize;
                let margin = [own[0].saturating_add_signed(-distance), own[1].saturating_add_signed(distance)];
                read.entry(field).and_modify(|known| *known = widest(*known, margin)).or_insert(margin);
            }
        }
        (stages, read)
    }

    /// Whether it stays within a block of `fields` with these `ghosts`, and no point reads what another writes.
    pub(super) fn fits(&self, fields: usize, ghosts: [usize; 3]) -> bool {
        if let [only] = &self.stages[..] {
            return only.fits(fields, ghosts);
        }
        let is_in_line = |stage: &Traced| {
            stage.graph.inputs().all(|access| match *access {
                Access::Field { field, offset } => {
                    let exists = field < fields
                        || (TEMPORARY..stage.first.max(TEMPORARY)).contains(&field)
                        || stage.first < TEMPORARY;
                    exists && (0..3).all(|axis| axis == self.axis || offset[axis] == 0)
                }
                Access::Parameter(_) | Access::Index(_) => true,
                _ => false,
            })
        };
        let made = TEMPORARY..self.stages[self.stages.len() - 2].stored().end;
        let is_readable = |(field, margin): (usize, Margin)| {
            let is_within =
                made.contains(&field) || (field < fields && margin.iter().all(|&own| own <= ghosts[self.axis]));
            is_within && (margin == [0; 2] || !self.stored().contains(&field))
        };
        self.stored().end <= fields
            && self.stages.iter().all(is_in_line)
            && self.margins().1.into_iter().all(is_readable)
    }
}

pub fn widest(first: Margin, second: Margin) -> Margin {
    [first[0].max(second[0]), first[1].max(second[1])]
}
